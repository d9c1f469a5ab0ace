"""Tests of what one literal adds to a rule.

The rows of the rule without the literal fall in two: the rule's `own`, on which the literal is
true, and the `rest`. If the literal is irrelevant, it has split them at random. Every test here
rests on Fisher's exact test of that split, and so holds its level however skewed or sparse the
counts are. Each takes J four-fold tables for each rule, as cells of shape (rules, J), and gives the
least of their p-values, times J.
"""

from collections.abc import Sequence

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import cellwise, tails
from sqlguha.quantifiers.saddlepoint import normal_tail


def of_shares(fourfolds: Table) -> Array:
    """That a / (a + b) is above c / (c + d) in one of each rule's tables."""
    return _least(_fisher(fourfolds))


def of_dependence(own: Array, rest: Array, shape: Sequence[int]) -> Array:
    """That in `own` some cell has more of its row in a K×L table, and some more of its column.

    A literal that only shifts the rows' totals, or only the columns', meets just one of the two.
    """
    grids = [tables.reshape(len(tables), *shape) for tables in (own, rest)]
    within_rows = _fisher(cellwise.raised(*grids))
    within_columns = _fisher(cellwise.raised(*(grid.swapaxes(1, 2) for grid in grids)))
    by_rows = _least(within_rows.reshape(own.shape))
    return np.asarray(np.maximum(by_rows, _least(within_columns.reshape(own.shape))))


def of_gaps(own: Table, rest: Table) -> Array:
    """That a / (a + b) − c / (c + d) is positive in `own`, and greater than in `rest`.

    The literal must raise the first share or lower the second, by Fisher's test. One that raises
    both alike would pass that, so the two gaps must differ by a normal test as well.
    """
    first_rises = _fisher(Table(own.a, own.b, rest.a, rest.b))
    second_falls = _fisher(Table(own.d, own.c, rest.d, rest.c))
    p_values = np.maximum(2 * np.minimum(first_rises, second_falls), _wider(own, rest))
    return _least(np.where(own.astype(float).determinant > 0, p_values, 1))


def _wider(own: Table, rest: Table) -> Array:
    """Each share gains a hit and a miss, as Agresti and Caffo advise, so that none is 0 or 1."""
    signed_shares = [
        (own.a, own.b, 1),
        (own.c, own.d, -1),
        (rest.a, rest.b, -1),
        (rest.c, rest.d, 1),
    ]
    difference = np.zeros(own.a.shape)
    variance = np.zeros(own.a.shape)
    for hits, misses, sign in signed_shares:
        rows = hits + misses + 2
        share = (hits + 1) / rows
        difference += sign * share
        variance += share * (1 - share) / rows
    return normal_tail(difference / np.sqrt(variance))


def _fisher(fourfolds: Table) -> Array:
    """The one-sided p-values of cells of any shape; 1 unless ad > bc."""
    p_values = np.ones(fourfolds.a.shape)
    is_raised = fourfolds.astype(float).determinant > 0
    p_values[is_raised] = tails.fisher_tail(Table(*(cell[is_raised] for cell in fourfolds)))
    return p_values


def _least(p_values: Array) -> Array:
    return np.asarray(np.minimum(p_values.min(axis=1, initial=1) * max(1, p_values.shape[1]), 1))
