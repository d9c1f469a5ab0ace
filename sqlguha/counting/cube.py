"""Reading the sums of conjunctions off a cube: an array with an axis for each of some attributes.

Here attribute 0 has two slots and attribute 1 has three. Atom 1 is true in the first slot of
attribute 0, and atom 2 in the last two slots of attribute 1:

>>> cube = Cube((0, 1), np.array([[1.0, 2, 3], [10, 20, 30]]), np.int64)
>>> truth = {1: [True, False], 2: [False, True, True]}
>>> atoms = CubeAtoms(np.array([-1, 0, 1]), lambda some: np.array([truth[n] for n in some]))
>>> conjunctions = np.array([[1, 2], [2, 0], [0, 0]])
>>> cube.answer(conjunctions, np.zeros((1, 0), int), atoms).tolist()
[[5], [55], [66]]
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sqlguha.arrays import Array, any_in_row, pick, values_in

# Limits on the cells of the array that has every combination of the atoms in use.
_ALWAYS_DENSE = 1 << 17
_NEVER_DENSE = 1 << 23
_CELLS_PER_ANSWER = 24


class CubeAtoms(NamedTuple):
    """What a cube needs to know of the atoms."""

    attribute: Array
    """(atoms,): the attribute of each."""
    truth: Callable[[Array], Array]
    """From some atoms of one attribute to where they are true, of shape (those atoms, slots)."""


@dataclass(frozen=True)
class Cube:
    attributes: tuple[int, ...]
    sums: Array
    """An axis for each attribute and an entry for each slot. Floats, which BLAS can add, unless
    they would round whole numbers."""
    answer_type: DTypeLike

    def answer(self, conjunctions: Array, extra: Array, atoms: CubeAtoms) -> Array:
        """The sum for each conjunction with each row of `extra`, of shape (conjunctions, extra).

        Each axis is multiplied by a 0/1 matrix of atoms × slots, after which a conjunction is one
        cell. Where that would make far more cells than answers, the conjunctions are split first.
        """
        used = np.union1d(values_in(conjunctions, len(atoms.attribute)), extra)
        owners = atoms.attribute[used]
        axis_atoms = [used[owners == attribute] for attribute in self.attributes]
        idle_axes = [axis for axis, on_axis in enumerate(axis_atoms) if not len(on_axis)]
        if idle_axes:
            return self._without(idle_axes).answer(conjunctions, extra, atoms)

        cells = prod(len(on_axis) + 1 for on_axis in axis_atoms)
        answers = len(conjunctions) * len(extra)
        affordable = min(_NEVER_DENSE, max(_ALWAYS_DENSE, _CELLS_PER_ANSWER * answers))
        if cells <= affordable or len(conjunctions) == 1:
            return self._multiplied(conjunctions, extra, axis_atoms, atoms)

        sums = np.empty((len(conjunctions), len(extra)), self.answer_type)
        splittable = [on_axis for on_axis in axis_atoms if on_axis[0] not in extra]
        in_first_part = _split(conjunctions, splittable, len(atoms.attribute))
        for places in np.flatnonzero(in_first_part), np.flatnonzero(~in_first_part):
            sums[places] = self.answer(pick(conjunctions, places), extra, atoms)
        return sums

    def _without(self, axes: list[int]) -> "Cube":
        """The cube summed over some of its axes."""
        sums = self.sums
        for axis in reversed(axes):
            before = sums.shape[:axis]
            after = sums.shape[axis + 1 :]
            stacked = sums.reshape(prod(before), sums.shape[axis], -1)
            sums = np.einsum("ijk->ik", stacked).reshape(before + after)
        attributes = tuple(a for axis, a in enumerate(self.attributes) if axis not in axes)
        return Cube(attributes, sums, self.answer_type)

    def _multiplied(
        self, conjunctions: Array, extra: Array, axis_atoms: list[Array], atoms: CubeAtoms
    ) -> Array:
        """Turn each axis of slots into one of atoms, whose entry 0 stands for no atom."""
        slots = self.sums.shape
        entries = [len(on_axis) + 1 for on_axis in axis_atoms]
        # Axes that shrink go first, so no step is larger than the first or the last.
        order = np.argsort([new / old for new, old in zip(entries, slots, strict=True)])
        sums = self.sums.transpose(order)
        for axis in order:
            matrix = np.ones((entries[axis], slots[axis]), sums.dtype)
            matrix[1:] = atoms.truth(axis_atoms[axis])
            # This uses up the first axis, and puts its replacement last.
            sums = sums.reshape(slots[axis], -1).T @ matrix.T

        # In the flattened result, a conjunction's cell is the sum of its atoms' offsets.
        offsets = np.zeros(len(atoms.attribute), np.intp)
        stride = 1
        for axis in order[::-1]:
            offsets[axis_atoms[axis]] = np.arange(1, entries[axis]) * stride
            stride *= entries[axis]
        cells = np.zeros(len(conjunctions), np.intp)
        for column in conjunctions.T:
            cells += offsets[column]
        extra_offsets = offsets[extra].sum(axis=1)
        return np.asarray(sums.ravel()[cells[:, None] + extra_offsets], self.answer_type)


def _split(conjunctions: Array, axis_atoms: list[Array], all_atoms: int) -> Array:
    """Whether each conjunction is in the first of two parts that each need fewer cells.

    Parts those that use an axis from those that do not; failing that, halves the longest axis.
    """
    longest_first = sorted(axis_atoms, key=len, reverse=True)
    longest = longest_first[0]
    for chosen in (*longest_first, longest[: len(longest) // 2]):
        is_chosen = np.zeros(all_atoms, bool)
        is_chosen[chosen] = True
        has_chosen = any_in_row(is_chosen[conjunctions])
        if not has_chosen.all():
            break
    return has_chosen
