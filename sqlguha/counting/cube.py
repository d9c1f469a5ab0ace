"""Reading the counts of conjunctions off a cube of grouped counts."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from sqlguha.arrays import Array, any_in_row, pick, values_in

_ALWAYS_DENSE, _NEVER_DENSE, _CELLS_PER_ANSWER = 1 << 17, 1 << 23, 24


@dataclass(frozen=True)
class Cube:
    attributes: tuple[int, ...]
    counts: Array
    """One axis for each attribute, one entry for each slot. Floats, so that BLAS can add them."""

    def answer(
        self,
        conjunctions: Array,
        extra: Array,
        attribute_of: Array,
        truth: Callable[[Array], Array],
    ) -> Array:
        """Count conjunctions of atoms of these attributes, each with every row of `extra`.

        Each axis is multiplied by a 0/1 matrix of atoms × slots, after which a conjunction is one
        cell. Where that would make far more cells than answers, the conjunctions are split first.
        """
        used = np.union1d(values_in(conjunctions, len(attribute_of)), extra)
        owners = attribute_of[used]
        atoms = [used[owners == attribute] for attribute in self.attributes]
        if idle := tuple(axis for axis, own in enumerate(atoms) if not len(own)):
            return self._without(idle).answer(conjunctions, extra, attribute_of, truth)
        cells = prod(len(own) + 1 for own in atoms)
        affordable = min(
            _NEVER_DENSE, max(_ALWAYS_DENSE, _CELLS_PER_ANSWER * len(conjunctions) * len(extra))
        )
        if cells <= affordable or len(conjunctions) == 1:
            return self._multiplied(conjunctions, extra, atoms, len(attribute_of), truth)
        counts = np.empty((len(conjunctions), len(extra)), np.int64)
        atoms = [own for own in atoms if own[0] not in extra]
        inside = self._split(conjunctions, max(atoms, key=len), len(attribute_of), atoms)
        for places in np.flatnonzero(inside), np.flatnonzero(~inside):
            counts[places] = self.answer(pick(conjunctions, places), extra, attribute_of, truth)
        return counts

    @staticmethod
    def _split(conjunctions: Array, longest: Array, size: int, atoms: list[Array]) -> Array:
        """Parts those that use an axis from those that do not; failing that, halves an axis."""
        for chosen in (*sorted(atoms, key=len, reverse=True), longest[: len(longest) // 2]):
            marked = np.zeros(size, bool)
            marked[chosen] = True
            inside = any_in_row(marked[conjunctions])
            if not inside.all():
                break
        return inside

    def _without(self, axes: tuple[int, ...]) -> "Cube":
        counts = self.counts
        for axis in reversed(axes):
            shape = counts.shape
            stacked = counts.reshape(prod(shape[:axis]), shape[axis], -1)
            counts = np.einsum("ijk->ik", stacked).reshape(shape[:axis] + shape[axis + 1 :])
        return Cube(tuple(a for axis, a in enumerate(self.attributes) if axis not in axes), counts)

    def _multiplied(
        self,
        conjunctions: Array,
        extra: Array,
        atoms: list[Array],
        size: int,
        truth: Callable[[Array], Array],
    ) -> Array:
        # Axes that shrink go first, so no step is larger than the first or the last.
        order = np.argsort(
            [(len(own) + 1) / n for own, n in zip(atoms, self.counts.shape, strict=True)]
        )
        counts = self.counts.transpose(order)
        offsets, stride = np.zeros(size, np.intp), 1
        for axis in order:
            matrix = np.ones((len(atoms[axis]) + 1, self.counts.shape[axis]), counts.dtype)
            matrix[1:] = truth(atoms[axis])
            counts = counts.reshape(matrix.shape[1], -1).T @ matrix.T
        for axis in order[::-1]:
            offsets[atoms[axis]] = np.arange(1, len(atoms[axis]) + 1) * stride
            stride *= len(atoms[axis]) + 1
        cells = np.zeros(len(conjunctions), np.intp)
        for column in conjunctions.T:
            cells += offsets[column]
        return np.asarray(counts.ravel()[cells[:, None] + offsets[extra].sum(axis=1)], np.int64)
