"""Binomial and hypergeometric tails, compared with α in floats and, when close, in integers."""

from collections.abc import Callable
from fractions import Fraction
from math import comb, lgamma, log, tau

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers.measures import MEASURES

_SMALL_LOG_FACTORIALS = np.array([lgamma(n + 1) for n in range(256)])


def binomial_tail(x: Array, n: Array, p: Fraction) -> Array:
    """P(X ≥ x) for X ~ Binomial(n, p)."""
    from scipy.special import betainc  # slow to import, and most tasks do without

    return np.where(x > 0, betainc(np.maximum(x, 1), n - x + 1, float(p)), 1.0)


def binomial_tail_at_most(x: Array, n: Array, p: Fraction, alpha: Fraction) -> Array:
    """Whether P(X ≥ x) ≤ α for X ~ Binomial(n, p).

    >>> binomial_tail_at_most(np.array([2, 1]), np.array([2, 2]), Fraction(1, 10), Fraction(1, 100))
    array([ True, False])
    """
    tail = binomial_tail(x, n, p)
    close = np.flatnonzero(np.abs(tail - float(alpha)) <= 1e-9 * float(alpha))
    verdicts: Array = tail <= float(alpha)
    verdicts[close] = _exactly(lambda x, n: _binomial_tail(x, n, p) <= alpha, x[close], n[close])
    return verdicts


def _binomial_tail(x: int, n: int, p: Fraction) -> Fraction:
    if p == Fraction(1, 2) and 2 * x == n + 1:
        return p  # by symmetry; the one tie that large tables really meet
    hit, miss = p.numerator, p.denominator - p.numerator
    term = total = hit**n
    for i in range(n, x, -1):
        term = term * i * miss // ((n - i + 1) * hit)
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


def _log_chance(t: Table) -> tuple[Array, Array]:
    """The logarithms of a table's hypergeometric probability, and of m!."""
    whole = log_factorial(t.m)
    margins = sum(log_factorial(n) for n in (t.r, t.s, t.k, t.l))
    return margins - whole - sum(log_factorial(n) for n in t), whole


def fisher_tail(table: Table) -> Array:
    """The one-sided p-value. The sum runs down whichever tail has falling terms.

    >>> fisher_tail(Table(*np.array([[3, 1, 0], [1, 3, 2], [1, 3, 2], [3, 1, 2]]))) * 70
    array([17., 69., 70.])
    """
    t = table.astype(float)
    upper, least = t.determinant > 0, np.minimum(t.a, t.d) == 0
    t = Table(*np.where(upper | least, t, [t.b + 1, t.a - 1, t.d - 1, t.c + 1]))
    total, pending = np.ones(len(upper)), np.flatnonzero(~least)
    (a, b, c, d), term = t.take(pending), np.ones(len(pending))
    while len(pending):
        for _ in range(4):
            a, d = a + 1, d + 1
            term, b, c = term * b * c / (a * d), b - 1, c - 1
            total[pending] += term
        going = np.flatnonzero(term > 1e-14)
        pending, term, (a, b, c, d) = pending[going], term[going], Table(a, b, c, d).take(going)
    tail = np.exp(_log_chance(t)[0]) * total
    return np.where(least, 1.0, np.where(upper, tail, 1 - tail))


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
    t = table.astype(float)
    logarithm, whole = _log_chance(t)
    term = total = np.exp(np.minimum(logarithm - np.log(float(alpha)), 1.0))  # in units of α
    slack = 1e-12 + 4e-15 * whole
    verdicts, close = np.zeros(len(term), bool), np.zeros(len(term), bool)
    pending = np.arange(len(term))
    while len(pending):
        ratio = t.b * t.c / ((t.a + 1) * (t.d + 1))
        rest = term * ratio / (1 - ratio)
        below, above = total + rest < 1 - slack, total > 1 + slack
        stuck = ~(below | above) & (rest <= slack)
        verdicts[pending[below]] = True
        close[pending[stuck]] = True
        going = np.flatnonzero(~(below | above | stuck))
        term = term[going] * ratio[going]
        total, slack, pending, t = total[going] + term, slack[going], pending[going], t.take(going)
        t = Table(t.a + 1, t.b - 1, t.c - 1, t.d + 1)
    verdicts[close] = _exactly(lambda *cells: _fisher(*cells) <= alpha, *table.take(close))
    return verdicts


def _fisher(a: int, b: int, c: int, d: int) -> Fraction:
    # Mirror the table so that its first row is its smallest margin, which keeps the numbers short.
    a, b, c, d = min(
        (a, b, c, d), (a, c, b, d), (d, c, b, a), (d, b, c, a), key=lambda t: sum(t[:2])
    )
    term = total = comb(a + c, a) * comb(b + d, b)
    for i in range(min(b, c)):
        term = term * (b - i) * (c - i) // ((a + i + 1) * (d + i + 1))
        total += term
    return Fraction(total, comb(a + b + c + d, a + b))


def _exactly(decide: Callable[..., bool], *columns: Array) -> Array:
    """Decide each distinct row once, on Python's integers."""
    if not len(columns[0]):
        return np.zeros(0, bool)
    distinct, numbers = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    return np.array([decide(*map(int, row)) for row in distinct])[numbers.ravel()]
