"""The far tail of a group's sum, if its rows are drawn at random from a whole.

The normal curve will not do there. If 97% of the values are 0, a group's sum in effect counts its
few others, and so has a Poisson tail. If they are log-normal, the tail is that of the largest.

The whole is known by four moments and its highest value. Of all distributions that have those, one
on three points makes high sums likeliest: it has the greatest E exp(t·X) for every t > 0. Its
points are those of the Gauss–Radau rule that ends in the highest value. The tail of its sums comes
from `saddlepoint`, and so errs on the safe side.
"""

from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.quantifiers.saddlepoint import Scores, normal_tail, tail_of_draws

_LEAST_Z = 0.5
"""Nearer to the mean the formula is unstable, and the normal curve is good enough."""
_AT_ONCE = 1 << 14
_TINY = 1e-9


class Shapes(NamedTuple):
    """The distributions of some wholes, each scaled to mean 0 and variance 1."""

    rows: Array
    third: Array
    fourth: Array
    """The means of these powers."""
    low: Array
    high: Array
    """No value lies beyond these."""

    @classmethod
    def of(cls, powers: Array, low: Array | float, high: Array | float) -> "Shapes":
        """`powers` is (wholes, 5): the sums of the powers 0 to 4 of values that vary."""
        rows = powers[:, 0]
        mean, second, third, fourth = (powers[:, 1:] / rows[:, None]).T
        deviation = np.sqrt(second - mean**2)
        skew = (third - 3 * mean * second + 2 * mean**3) / deviation**3
        central = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
        kurtosis = np.maximum(central / deviation**4, 1 + skew**2)
        reach = (rows * kurtosis) ** 0.25  # one value further out would exceed the fourth moment
        lowest = np.maximum((low - mean) / deviation, -reach)
        highest = np.minimum((high - mean) / deviation, reach)
        return cls(rows, skew, kurtosis, lowest, highest)

    def take(self, places: Array) -> "Shapes":
        return Shapes(*(column[places] for column in self))

    def mirrored(self, where: Array) -> "Shapes":
        """With the values of some negated."""
        return self._replace(
            third=np.where(where, -self.third, self.third),
            low=np.where(where, -self.high, self.low),
            high=np.where(where, -self.low, self.high),
        )


def tail_in_a_group(z: Array, group_rows: Array, shapes: Shapes) -> Array:
    """The chance that a random group's mean lies as far out as `z` says, on that side."""
    is_majority = 2 * group_rows > shapes.rows  # then the tail is that of the other rows
    share = np.where(is_majority, shapes.rows - group_rows, group_rows) / shapes.rows
    deviation = np.sqrt(share * (1 - share))
    membership = Scores(
        values=np.column_stack([1 - share, -share]) / deviation[:, None],
        shares=np.column_stack([share, 1 - share]),
        widest_gap=1 / deviation,
    )
    return _tail(np.abs(z), shapes.rows, membership, shapes.mirrored((z < 0) != is_majority))


def tail_of_a_mean(z: Array, draws: Array, shapes: Shapes) -> Array:
    """The same for the mean of so many independent draws."""
    ones = np.ones((len(z), 1))
    return _tail(np.abs(z), draws, Scores(ones, ones, ones[:, 0]), shapes.mirrored(z < 0))


def _tail(z: Array, rows: Array, weights: Scores, shapes: Shapes) -> Array:
    tail = normal_tail(z)
    far = np.flatnonzero(z >= _LEAST_Z)
    for start in range(0, len(far), _AT_ONCE):
        some = far[start : start + _AT_ONCE]
        drawn = _worst_case(shapes.take(some))
        with np.errstate(all="ignore"):
            tail[some] = tail_of_draws(z[some], rows[some], weights.take(some), drawn)
    return np.nan_to_num(tail, nan=1.0)


def _worst_case(shapes: Shapes) -> Scores:
    """Three points with the given moments, of which the last is the highest value.

    Weighted by their distance from that, the other two have a known mean, variance and skew.

    >>> normal = Shapes(*np.array([[1000], [0], [3], [-3], [3]], float))
    >>> points = _worst_case(normal)
    >>> [float((points.shares * points.values**k).sum().round(6)) + 0 for k in range(5)]
    [1.0, 0.0, 1.0, 0.0, 3.0]
    """
    top = np.maximum(shapes.high, _TINY) * (1 + _TINY)
    mean = -1 / top
    second = 1 - shapes.third / top
    third = shapes.third - shapes.fourth / top
    variance = np.maximum(second - mean**2, _TINY**2)
    lean = (third - 3 * mean * second + 2 * mean**3) / variance
    lean = np.where(variance > _TINY / 10, lean, 0)  # a whole of two values has just one more point
    spread = np.sqrt(lean**2 + 4 * variance)
    lower = mean + (lean - spread) / 2
    upper = np.minimum(mean + (lean + spread) / 2, top * (1 - _TINY))
    weight_of_lower = (1 + lean / spread) / 2
    lower_share = weight_of_lower * top / (top - lower)
    upper_share = np.minimum((1 - weight_of_lower) * top / (top - upper), 1 - lower_share)
    top_share = np.maximum(1 - lower_share - upper_share, 0)
    return Scores(
        values=np.column_stack([lower, upper, top]),
        shares=np.maximum(np.column_stack([lower_share, upper_share, top_share]), 0),
        widest_gap=shapes.high - shapes.low,  # the values may have no step but this one
    )
