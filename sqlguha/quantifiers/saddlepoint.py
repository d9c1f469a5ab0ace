"""The far tail of a rank correlation between two columns with heavy ties.

If both columns are 97% zeros, a correlation in effect counts the few rows on which neither is.
That count has a Poisson tail, which the normal curve understates a thousandfold at z = 5.

Keep the ranks a₁ … a_m of one column, and draw each row's rank B of the other at random from that
column. The sum Σ aᵢ·Bᵢ is a little more spread than under a shuffle, and its cumulant generating
function is known: K(t) = Σ log E exp(t·aᵢ·B). Its tail comes from the saddlepoint formula
r* = w + log(u/w)/w, with the continuity correction for a sum that moves in steps.
"""

from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array

BINS = 16
_ITERATIONS = 60
_AT_ONCE = 1 << 10
_LEAST_Z = 0.5
"""The formula is unstable near the mean, where no test passes anyway."""
_STEEPEST = 1e4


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


def upper_tail(z: Array, rows: Array, x: Scores, y: Scores) -> Array:
    """The chance of at least z standard deviations, if the columns are independent."""
    tail = np.ones(len(z))
    far = np.flatnonzero(z >= _LEAST_Z)
    for start in range(0, len(far), _AT_ONCE):
        some = far[start : start + _AT_ONCE]
        one, other = x.take(some), y.take(some)
        # Either column may be the one that is drawn, and both ways err on the safe side.
        tails = _tail(z[some], rows[some], one, other), _tail(z[some], rows[some], other, one)
        tail[some] = np.minimum(*tails)
    return tail


class _Cumulants(NamedTuple):
    value: Array
    slope: Array
    curvature: Array


def _tail(z: Array, rows: Array, kept: Scores, drawn: Scores) -> Array:
    from scipy.special import ndtr  # slow to import, and most tasks do without

    products = kept.values[:, :, None] * drawn.values[:, None, :]
    counts = kept.shares * rows[:, None]
    with np.errstate(divide="ignore"):
        log_shares = np.log(drawn.shares)[:, None, :]

    def cumulants(t: Array) -> _Cumulants:
        exponents = t[:, None, None] * products + log_shares
        peak = exponents.max(axis=2)
        weights = np.exp(exponents - peak[:, :, None])
        total = weights.sum(axis=2)
        mean = (weights * products).sum(axis=2) / total
        variance = (weights * (products - mean[:, :, None]) ** 2).sum(axis=2) / total
        of_bins = peak + np.log(total), mean, variance
        return _Cumulants(*((counts * of_bin).sum(axis=1) for of_bin in of_bins))

    # Solve K′(t) = the sum, by Newton's steps for as long as they stay within what is known.
    observed = z * np.sqrt(rows)
    low, high = np.zeros(len(z)), np.full(len(z), _STEEPEST)
    t = observed / rows
    for _ in range(_ITERATIONS):
        k = cumulants(t)
        excess = k.slope - observed
        if (np.abs(excess) <= 1e-7 * observed).all():
            break
        low, high = np.where(excess < 0, t, low), np.where(excess < 0, high, t)
        stepped = t - excess / np.maximum(k.curvature, 1e-100)
        halved = np.minimum((low + high) / 2, 2 * t)
        t = np.where((low <= stepped) & (stepped <= np.minimum(high, 2 * t)), stepped, halved)
    k = cumulants(t)
    w = np.sqrt(2 * np.maximum(t * observed - k.value, 1e-12))
    step = kept.widest_gap * drawn.widest_gap
    u = -np.expm1(-t * step) / step * np.sqrt(np.maximum(k.curvature, 1e-100))
    chernoff = np.exp(-w * w / 2)
    return np.asarray(np.minimum(ndtr(-w - np.log(u / w) / w), chernoff))
