"""Two-sided p-values, for many rules at a time. SciPy takes longer to import than they take."""

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers.saddlepoint import normal_tail
from sqlguha.quantifiers.tails import fisher_tail, log_factorial

_ROUNDING = 1e-7
"""Tables whose chances differ by no more than this share are equally likely."""
_UNDERFLOW = -800
"""No sum of chances whose logarithms are below this is more than 0 as a float."""


def normal_two_sided(z: Array) -> Array:
    """
    >>> normal_two_sided(np.array([0, -1.96])).round(3).tolist()
    [1.0, 0.05]
    """
    return 2 * normal_tail(np.abs(z))


def fisher_two_sided(table: Table, highest: float = 1) -> Array:
    """The chance of the tables with the same margins that are no likelier.

    One that is surely above `highest` is not worked out, and is given as 1.

    >>> (fisher_two_sided(Table(*np.array([[3, 0], [1, 2], [1, 5], [3, 1]]))) * 70).round(6)
    array([34. ,  7.5])
    """
    table = table.astype(float)
    upper = Table(*np.where(table.determinant < 0, _mirrored(table), table))
    log_chance = _log_chance(upper)
    is_zero = log_chance < _UNDERFLOW
    wanted = np.flatnonzero((log_chance <= np.log(highest) + _ROUNDING) & ~is_zero)
    upper = upper.take(wanted)

    opposite = _likeliest_below(upper, log_chance[wanted] + _ROUNDING)
    exists = np.flatnonzero(np.minimum(opposite.a, opposite.d) >= 0)
    both_tails = fisher_tail(upper)
    both_tails[exists] += fisher_tail(_mirrored(opposite.take(exists)))
    p_values = np.where(is_zero, 0.0, 1.0)
    p_values[wanted] = np.minimum(both_tails, 1)
    return p_values


def _mirrored(table: Table) -> Table:
    return Table(table.b, table.a, table.d, table.c)


def _with_a(table: Table, a: Array) -> Table:
    return Table.of_margins(a, table.r, table.k, table.m)


def _log_chance(table: Table) -> Array:
    of_margins = sum(log_factorial(margin) for margin in (table.r, table.s, table.k, table.l))
    return np.asarray(of_margins - log_factorial(table.m) - sum(map(log_factorial, table)))


def _likeliest_below(table: Table, most: Array) -> Table:
    """Below the mode, the last table whose log chance is at most `most`; found by halving.

    If there is none, it has a cell of −1.
    """
    mode = np.floor((table.r + 1) * (table.k + 1) / (table.m + 2))
    fits = table.a - np.minimum(table.a, table.d) - 1
    too_likely = np.minimum(mode + 1, table.a)
    while len(pending := np.flatnonzero(too_likely - fits > 1)):
        middle = (fits[pending] + too_likely[pending]) // 2
        is_fit = _log_chance(_with_a(table.take(pending), middle)) <= most[pending]
        fits[pending[is_fit]] = middle[is_fit]
        too_likely[pending[~is_fit]] = middle[~is_fit]
    return _with_a(table, fits)
