"""The test `significance` of histograms, K×L tables and pairs of tables.

χ² is far too lenient on sparse cells, just where a correction for many tests needs it. So each
cell is set against the others by Fisher's exact test, and the least of the J p-values, times J, is
the table's. That holds its level for any counts.

The histogram (30, 10) against (10, 30) gives two four-fold tables, (30, 10, 10, 30) and
(10, 30, 30, 10). The first has p = 0.000007, so the two histograms have twice that.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import tails

KEY = "significance"
_CELLS_AT_ONCE = 1 << 18


class _RaisedCells(NamedTuple):
    """Of a portion of the rules, the cells that hold more rows than independence would give."""

    rules: Array
    """The rule of each such cell."""
    fourfolds: Table
    tests: int
    """J: the number of tests in each rule, whether their cells are raised or not."""


@dataclass(frozen=True)
class CellTest:
    fourfolds: Callable[..., Table]
    """From tables, one a row, to J four-fold tables for each, as cells of shape (tables, J)."""

    def holds(self, alpha: Fraction, *tables: Array) -> Array:
        verdicts = np.zeros(len(tables[0]), bool)
        for cells in self._raised_cells(tables):
            is_significant = tails.fisher_at_most(cells.fourfolds, alpha / cells.tests)
            verdicts[cells.rules[is_significant]] = True
        return verdicts

    def p_values(self, *tables: Array) -> Array:
        """
        >>> test = CellTest(lambda first, second: between(first, second, [2]))
        >>> test.p_values(np.array([[30, 10]]), np.array([[10, 30]])).round(6).tolist()
        [1.5e-05]
        """
        least = np.ones(len(tables[0]))
        for cells in self._raised_cells(tables):
            np.minimum.at(least, cells.rules, tails.fisher_tail(cells.fourfolds) * cells.tests)
        return least

    def _raised_cells(self, tables: Sequence[Array]) -> Iterator[_RaisedCells]:
        rule_count, width = tables[0].shape
        step = max(1, _CELLS_AT_ONCE // max(1, width))
        for start in range(0, rule_count, step):
            portion = [side[start : start + step].astype(np.int64) for side in tables]
            fourfolds = self.fourfolds(*portion)
            rules, tests = np.nonzero(fourfolds.astype(float).determinant > 0)
            positive = Table(*(cell[rules, tests] for cell in fourfolds))
            yield _RaisedCells(rules + start, positive, fourfolds.a.shape[1])


def raised(first: Array, second: Array) -> Table:
    """For each category: is its share higher in the first histogram than in the second?"""
    first_others = first.sum(axis=-1, keepdims=True) - first
    second_others = second.sum(axis=-1, keepdims=True) - second
    return Table(first, first_others, second, second_others)


def between(first: Array, second: Array, shape: Sequence[int]) -> Table:
    """Do two histograms differ, or two K×L tables within one of their rows?

    A share that is lower in one of two categories is higher in the other, so those need no
    test of their own for it.
    """
    grids = [table.reshape(len(table), -1, shape[-1]) for table in (first, second)]
    higher = Table(*(cell.reshape(first.shape) for cell in raised(*grids)))
    if shape[-1] == 2:
        return higher
    lower = Table(higher.b, higher.a, higher.d, higher.c)
    return Table(*(np.hstack(cells) for cells in zip(higher, lower, strict=True)))


def dependent(cells: Array, shape: Sequence[int]) -> Table:
    """For each cell of a K×L table: does it hold more rows than its margins give?"""
    grid = cells.reshape(len(cells), *shape)
    across = grid.sum(axis=2, keepdims=True)
    down = grid.sum(axis=1, keepdims=True)
    total = across.sum(axis=1, keepdims=True)
    fourfolds = Table.of_margins(grid, across, down, total)
    return Table(*(cell.reshape(cells.shape) for cell in fourfolds))
