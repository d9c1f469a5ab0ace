"""The far tail of a rank correlation between two columns with heavy ties.

If both columns are 97% zeros, a correlation in effect counts the few rows on which neither is.
That count has a Poisson tail, which the normal curve understates a thousandfold at z = 5.

Keep the ranks a₁ … a_m of one column, and draw each row's rank B of the other at random from that
column. The sum Σ aᵢ·Bᵢ is a little more spread than under a shuffle, and its cumulant generating
function is known: K(t) = Σ log E exp(t·aᵢ·B). Its tail comes from the saddlepoint formula
r* = w + log(u/w)/w, with the continuity correction for a sum that moves in steps.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array

BINS = 16
_ITERATIONS = 60
_AT_ONCE = 1 << 10
_LEAST_Z = 0.5
"""The formula is unstable near the mean, where no test passes anyway."""
_STEEPEST = 1e4
"""The largest t that is tried."""
_FEW = 100_000
"""So many tails are worked out one by one in less time than it takes to import SciPy."""
_erfc = np.vectorize(math.erfc, otypes=[float])


class Scores(NamedTuple):
    """The ranks of one column in each of some samples, with mean 0 and variance 1."""

    values: Array
    """Of shape (samples, BINS). Neighbouring ranks share a bin, but equal ones are never split."""
    shares: Array
    """The share of the sample's rows in each bin."""
    widest_gap: Array
    """Between neighbouring ranks."""

    def take(self, samples: Array) -> "Scores":
        return Scores(*(column[samples] for column in self))


def normal_tail(z: Array) -> Array:
    """The chance that a standard normal value is at least z."""
    if z.size <= _FEW:
        return np.asarray(_erfc(z / math.sqrt(2)) / 2)
    from scipy.special import ndtr  # slow to import, and most tasks do without

    return np.asarray(ndtr(-z))


def upper_tail(z: Array, rows: Array, x: Scores, y: Scores) -> Array:
    """The chance of at least z standard deviations, if the columns are independent."""
    tail = np.ones(len(z))
    far = np.flatnonzero(z >= _LEAST_Z)
    for start in range(0, len(far), _AT_ONCE):
        portion = far[start : start + _AT_ONCE]
        x_scores = x.take(portion)
        y_scores = y.take(portion)
        # Either column may be the one that is drawn, and both ways err on the safe side.
        drawing_y = tail_of_draws(z[portion], rows[portion], kept=x_scores, drawn=y_scores)
        drawing_x = tail_of_draws(z[portion], rows[portion], kept=y_scores, drawn=x_scores)
        tail[portion] = np.minimum(drawing_y, drawing_x)
    return tail


class _Cumulants(NamedTuple):
    """K(t), K′(t) and K″(t), for each sample."""

    value: Array
    slope: Array
    curvature: Array


def tail_of_draws(z: Array, rows: Array, kept: Scores, drawn: Scores) -> Array:
    """The chance of at least z standard deviations, if each row's second score is `drawn`."""
    cumulants = _cumulant_function(rows, kept, drawn)
    observed = z * np.sqrt(rows)
    t = _saddlepoint(cumulants, observed, first_guess=observed / rows)
    at_saddle = cumulants(t)
    w = np.sqrt(2 * np.maximum(t * observed - at_saddle.value, 1e-12))
    step = kept.widest_gap * drawn.widest_gap
    u = -np.expm1(-t * step) / step * np.sqrt(np.maximum(at_saddle.curvature, 1e-100))
    chernoff_bound = np.exp(-w * w / 2)
    return np.asarray(np.minimum(normal_tail(w + np.log(u / w) / w), chernoff_bound))


def _cumulant_function(rows: Array, kept: Scores, drawn: Scores) -> Callable[[Array], _Cumulants]:
    """Arrays with three axes are of shape (samples, kept bins, drawn bins)."""
    products = kept.values[:, :, None] * drawn.values[:, None, :]
    rows_in_bin = kept.shares * rows[:, None]
    with np.errstate(divide="ignore"):
        log_shares = np.log(drawn.shares)[:, None, :]

    def over_rows(of_bins: Array) -> Array:
        return np.asarray((rows_in_bin * of_bins).sum(axis=1))

    def cumulants(t: Array) -> _Cumulants:
        exponents = t[:, None, None] * products + log_shares
        peak = exponents.max(axis=2)  # taken out of the sum, which would overflow
        weights = np.exp(exponents - peak[:, :, None])
        total = weights.sum(axis=2)
        mean = (weights * products).sum(axis=2) / total
        variance = (weights * (products - mean[:, :, None]) ** 2).sum(axis=2) / total
        return _Cumulants(over_rows(peak + np.log(total)), over_rows(mean), over_rows(variance))

    return cumulants


def _saddlepoint(
    cumulants: Callable[[Array], _Cumulants], observed: Array, first_guess: Array
) -> Array:
    """Solve K′(t) = observed, by Newton's steps for as long as they stay within what is known."""
    low = np.zeros(len(observed))
    high = np.full(len(observed), _STEEPEST)
    t = first_guess
    for _ in range(_ITERATIONS):
        at_t = cumulants(t)
        excess = at_t.slope - observed
        if (np.abs(excess) <= 1e-7 * observed).all():
            break
        low = np.where(excess < 0, t, low)
        high = np.where(excess < 0, high, t)
        by_newton = t - excess / np.maximum(at_t.curvature, 1e-100)
        by_halving = np.minimum((low + high) / 2, 2 * t)
        is_within = (low <= by_newton) & (by_newton <= np.minimum(high, 2 * t))
        t = np.where(is_within, by_newton, by_halving)
    return t
