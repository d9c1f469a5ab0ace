"""Binomial and hypergeometric tails, compared with α in floats and, when close, in integers.

Fisher's p-value is the chance of a table's a or more, among all tables with its margins. The next
such table has one row more in a and in d, and one less in b and in c. Its chance is that of the
table before, times bc / ((a + 1)(d + 1)). So the tail is summed term by term.
"""

from collections.abc import Callable
from fractions import Fraction
from math import comb, lgamma, log, tau

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers.measures import MEASURES

_SMALL_LOG_FACTORIALS = np.array([lgamma(n + 1) for n in range(256)])
_NEGLIGIBLE = 1e-14
_TERMS_BETWEEN_CHECKS = 4


def binomial_tail(x: Array, n: Array, p: Fraction) -> Array:
    """P(X ≥ x) for X ~ Binomial(n, p)."""
    from scipy.special import betainc  # slow to import, and most tasks do without

    return np.where(x > 0, betainc(np.maximum(x, 1), n - x + 1, float(p)), 1.0)


def binomial_tail_at_most(x: Array, n: Array, p: Fraction, alpha: Fraction) -> Array:
    """Whether P(X ≥ x) ≤ α for X ~ Binomial(n, p).

    >>> binomial_tail_at_most(np.array([2, 1]), np.array([2, 2]), Fraction(1, 10), Fraction(1, 100))
    array([ True, False])
    """

    def holds_exactly(hits: int, trials: int) -> bool:
        return _exact_binomial_tail(hits, trials, p) <= alpha

    tail = binomial_tail(x, n, p)
    verdicts: Array = tail <= float(alpha)
    close = np.flatnonzero(np.abs(tail - float(alpha)) <= 1e-9 * float(alpha))
    verdicts[close] = _on_integers(holds_exactly, x[close], n[close])
    return verdicts


def _exact_binomial_tail(x: int, n: int, p: Fraction) -> Fraction:
    if p == Fraction(1, 2) and 2 * x == n + 1:
        return p  # by symmetry; the one tie that large tables really meet
    hit_weight = p.numerator
    miss_weight = p.denominator - p.numerator
    term = hit_weight**n
    total = term
    for hits in range(n, x, -1):
        term = term * hits * miss_weight // ((n - hits + 1) * hit_weight)
        total += term
    return Fraction(total, p.denominator**n)


def log_factorial(n: Array) -> Array:
    """log n! of whole numbers: from a table, or beyond it by Stirling's series.

    SciPy has this as `gammaln`, but takes longer to import than a small task takes to mine.
    """
    tabled = len(_SMALL_LOG_FACTORIALS)
    from_table = _SMALL_LOG_FACTORIALS[np.minimum(n, tabled - 1).astype(np.intp)]
    large = np.maximum(n, tabled).astype(float)
    inverse = 1 / large
    series = inverse * (1 / 12 - inverse * inverse / 360)
    stirling = (large + 0.5) * np.log(large) - large + (log(tau) / 2 + series)
    return np.where(n < tabled, from_table, stirling)


def _log_chance(table: Table, log_orders: Array) -> Array:
    """The logarithm of a table's hypergeometric probability. `log_orders` is that of m!."""
    of_margins = sum(log_factorial(margin) for margin in (table.r, table.s, table.k, table.l))
    of_cells = sum(log_factorial(cell) for cell in table)
    return np.asarray(of_margins - log_orders - of_cells)


def fisher_tail(table: Table) -> Array:
    """The one-sided p-value. The sum runs down whichever tail has falling terms.

    >>> fisher_tail(Table(*np.array([[3, 1, 0], [1, 3, 2], [1, 3, 2], [3, 1, 2]]))) * 70
    array([17., 69., 70.])
    """
    given = table.astype(float)
    is_upper = given.determinant > 0
    is_certain = np.minimum(given.a, given.d) == 0  # no table with these margins has a smaller a
    # The lower tail starts at a − 1, and is the upper tail of that table with its columns swapped.
    lower_start = [given.b + 1, given.a - 1, given.d - 1, given.c + 1]
    start = Table(*np.where(is_upper | is_certain, given, lower_start))

    total = np.ones(len(is_upper))  # in units of the first term
    pending = np.flatnonzero(~is_certain)
    term = np.ones(len(pending))
    current = start.take(pending)
    while len(pending):
        for _ in range(_TERMS_BETWEEN_CHECKS):
            following = _next_table(current)
            term = term * current.b * current.c / (following.a * following.d)
            total[pending] += term
            current = following
        going = np.flatnonzero(term > _NEGLIGIBLE)
        pending = pending[going]
        term = term[going]
        current = current.take(going)

    tail = np.exp(_log_chance(start, log_factorial(start.m))) * total
    p_values = np.where(is_upper, tail, 1 - tail)
    return np.where(is_certain, 1.0, p_values)


def _next_table(table: Table) -> Table:
    return Table(table.a + 1, table.b - 1, table.c - 1, table.d + 1)


def chi_square_tail(table: Table) -> Array:
    """The one-sided p-value, from the normal distribution of φ·√m."""
    from scipy.special import ndtr  # slow to import, and most tasks do without

    z = MEASURES["phi"].values(table) * np.sqrt(table.m)
    return np.where(np.isnan(z), 1.0, ndtr(-z))


def fisher_at_most(table: Table, alpha: Fraction) -> Array:
    """Whether the one-sided Fisher p-value is at most α, for tables with ad > bc.

    The tail's terms fall ever faster, so a partial sum and a geometric series enclose it. Terms
    are added only while α lies between the two, which for most tables is never.

    >>> table = Table(*np.array([[3], [1], [1], [3]]))
    >>> [bool(fisher_at_most(table, Fraction(n, 700))[0]) for n in (169, 170)]
    [False, True]
    """

    def holds_exactly(a: int, b: int, c: int, d: int) -> bool:
        return _exact_fisher_tail(a, b, c, d) <= alpha

    current = table.astype(float)
    log_orders = log_factorial(current.m)
    # Terms are in units of α. One above 1 settles the matter, so they are capped against overflow.
    term = np.exp(np.minimum(_log_chance(current, log_orders) - np.log(float(alpha)), 1.0))
    total = term
    rounding = 1e-12 + 4e-15 * log_orders
    verdicts = np.zeros(len(term), bool)
    too_close = np.zeros(len(term), bool)
    pending = np.arange(len(term))
    while len(pending):
        ratio = current.b * current.c / ((current.a + 1) * (current.d + 1))
        most_to_come = term * ratio / (1 - ratio)
        is_below = total + most_to_come < 1 - rounding
        is_decided = is_below | (total > 1 + rounding)
        is_stuck = ~is_decided & (most_to_come <= rounding)
        verdicts[pending[is_below]] = True
        too_close[pending[is_stuck]] = True

        going = np.flatnonzero(~(is_decided | is_stuck))
        pending = pending[going]
        term = term[going] * ratio[going]
        total = total[going] + term
        rounding = rounding[going]
        current = _next_table(current.take(going))
    verdicts[too_close] = _on_integers(holds_exactly, *table.take(too_close))
    return verdicts


def _exact_fisher_tail(a: int, b: int, c: int, d: int) -> Fraction:
    # Mirror the table so that its first row is its smallest margin, which keeps the numbers short.
    mirrors = [(a, b, c, d), (a, c, b, d), (d, c, b, a), (d, b, c, a)]
    a, b, c, d = min(mirrors, key=lambda cells: cells[0] + cells[1])
    term = comb(a + c, a) * comb(b + d, b)
    total = term
    for moved in range(min(b, c)):
        term = term * (b - moved) * (c - moved) // ((a + moved + 1) * (d + moved + 1))
        total += term
    return Fraction(total, comb(a + b + c + d, a + b))


def _on_integers(decide: Callable[..., bool], *columns: Array) -> Array:
    """Decide each distinct row once, on Python's integers."""
    if not len(columns[0]):
        return np.zeros(0, bool)
    distinct, numbers = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    verdicts = np.array([decide(*map(int, row)) for row in distinct])
    return verdicts[numbers.ravel()]
