"""The evidence of tables whose cells all count rows.

The square root of a count has a standard error of ½, however large the count is. So the tables
that chance could give in place of one lie in a ball around its square roots.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from sqlguha.arrays import Array
from sqlguha.evidence.base import Evidence, asks_for_rows
from sqlguha.quantifiers import drift
from sqlguha.quantifiers.drift import Allowance, Rates

_MOST_CELLS_IN_PAIRS = 8
_MOST_CELLS_ALONE = 64


class CountEvidence(Evidence):
    @abstractmethod
    def rates(self, tables: Array) -> Rates:
        """The shares that make up the rule's own measure."""

    @abstractmethod
    def without_effect(self, tables: Array) -> Array:
        """The nearest tables that would show nothing."""

    def changed(self, old: Array, new: Array, allowance: Allowance, in_any_way: bool) -> Array:
        def watched(tables: Array) -> Rates:
            if in_any_way:
                return Rates.joined(self.rates(tables), _shares_of_cells(tables)).either_way()
            return self.rates(tables).either_way()

        return drift.fell(watched(old), watched(new), allowance)

    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        before, after = self.advantages(old, new)
        off_shape = [bool(missed) and not asks_for_rows(missed) for missed in self.misses(new)]
        is_weaker = ~(after >= before) | np.array(off_shape, bool)
        return np.asarray(is_weaker & self.changed(old, new, allowance, in_any_way=False))

    def variants(self, tables: Array, ratio: float, deviations: float) -> Iterator[Array]:
        roots = np.sqrt(tables * ratio)
        radius = deviations * np.sqrt(1 + ratio) / 2
        fading = np.sqrt(np.nan_to_num(self.without_effect(tables)) * ratio) - roots
        # Past the table that shows nothing lies the opposite effect, which could pass again.
        distance = np.linalg.norm(fading, axis=1, keepdims=True)
        yield _as_counts(roots + _unit(fading) * np.minimum(radius, distance))
        shrinking = -roots
        both = _unit(fading) + _unit(shrinking)
        for direction in shrinking, both, -fading, *_axes(tables.shape[1]):
            yield _as_counts(roots + _unit(direction) * radius)


def independent(tables: Array, shape: Sequence[int]) -> Array:
    """The tables with the same margins in which rows and columns are independent.

    >>> independent(np.array([[2, 0, 0, 2]]), (2, 2))
    array([[1., 1., 1., 1.]])
    """
    grid = tables.reshape(len(tables), *shape).astype(float)
    across = grid.sum(axis=2, keepdims=True)
    down = grid.sum(axis=1, keepdims=True)
    total = np.maximum(across.sum(axis=1, keepdims=True), 1)
    return np.asarray((across * down / total).reshape(tables.shape))


def _shares_of_cells(tables: Array) -> Rates:
    return Rates(tables, np.broadcast_to(tables.sum(axis=1, keepdims=True), tables.shape))


def _unit(directions: Array) -> Array:
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    return np.asarray(directions / np.maximum(lengths, 1e-12))


def _as_counts(roots: Array) -> Array:
    return np.asarray(np.rint(np.maximum(roots, 0) ** 2), np.int64)


def _axes(width: int) -> Iterator[Array]:
    """Directions in which one cell moves, and in a small table also those in which two do."""
    if width > _MOST_CELLS_ALONE:
        return
    most_moved = 2 if width <= _MOST_CELLS_IN_PAIRS else 1
    for moved in range(1, most_moved + 1):
        for cells in combinations(range(width), moved):
            for signs in product((-1, 1), repeat=moved):
                direction = np.zeros((1, width))
                direction[0, list(cells)] = signs
                yield direction
