"""The measures of a change: a segment's part in it, and how far that is from following the whole.

A whole goes from 100 to 150, and a segment of it from 20 to 50. The segment's `effect` is 30. Had
it followed the whole, that would be 10, so its `excess` is 20.
"""

from functools import cached_property

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.moves import SEGMENT, WHOLE, Sums

ADDITIVE = ("count", "sum")
"""The aggregates whose value for a whole is the sum of those for its parts."""
COUNTS = ("n", "n1", "n2")
AMOUNTS = ("value1", "value2", "change", "unexpected", "effect", "excess", "score")
OF_SHARES = ("mix", "rate")
"""Only means and ratios have these."""
_CANCELLED = 1e-12
"""A difference that is so small a part of its terms is taken for their rounding."""


def over(top: Array, bottom: Array) -> Array:
    """NaN where the bottom is 0."""
    return np.asarray(top / np.where(bottom == 0, np.nan, bottom))


def less(first: Array, second: Array) -> Array:
    """The difference, which is exactly 0 if it is within rounding.

    >>> less(np.array([0.1 + 0.2, 1]), np.array([0.3, 0.5])).tolist()
    [0.0, 0.5]
    """
    difference = first - second
    return np.where(np.abs(difference) <= _CANCELLED * np.abs(first), 0.0, difference)


def apart(sums: Array) -> Array:
    """One of the `Sums`, with the rest in the place of the whole."""
    return np.stack([sums[:, SEGMENT], less(sums[:, WHOLE], sums[:, SEGMENT])], axis=1)


def moved(values: Array) -> Array:
    """From the first period to the second, which are the last axis."""
    return np.asarray(values[..., 1] - values[..., 0])


class Effects:
    """Each measure is a property of shape (rules,), with NaN where it is undefined."""

    def __init__(self, tables: Array, aggregate: str) -> None:
        self._sums = Sums.of(tables)
        self._is_additive = aggregate in ADDITIVE

    def named(self, measure: str) -> Array:
        return np.asarray(getattr(self, measure))

    @cached_property
    def _values(self) -> Array:
        """(rules, segment and whole, periods)"""
        sums = self._sums
        return sums.total if self._is_additive else over(sums.total, sums.denominator)

    @cached_property
    def _shares(self) -> Array:
        """(rules, periods): the segment's, of the denominator."""
        return over(self._sums.denominator[:, SEGMENT], self._sums.denominator[:, WHOLE])

    @property
    def n(self) -> Array:
        return np.asarray(self.n1 + self.n2)

    @property
    def n1(self) -> Array:
        return self._sums.rows[:, SEGMENT, 0]

    @property
    def n2(self) -> Array:
        return self._sums.rows[:, SEGMENT, 1]

    @property
    def share(self) -> Array:
        """Of the rows of both periods."""
        return over(self.n, self._sums.rows[:, WHOLE].sum(axis=1))

    @property
    def share1(self) -> Array:
        return self._shares[:, 0]

    @property
    def share2(self) -> Array:
        return self._shares[:, 1]

    @property
    def value1(self) -> Array:
        return self._values[:, SEGMENT, 0]

    @property
    def value2(self) -> Array:
        return self._values[:, SEGMENT, 1]

    @property
    def whole1(self) -> Array:
        return self._values[:, WHOLE, 0]

    @property
    def whole2(self) -> Array:
        return self._values[:, WHOLE, 1]

    @property
    def change(self) -> Array:
        return moved(self._values[:, SEGMENT])

    @property
    def unexpected(self) -> Array:
        """What the segment did beyond the trend of the other rows."""
        rest = apart(self._sums.total)[:, 1]
        if not self._is_additive:
            rest = over(rest, apart(self._sums.denominator)[:, 1])
        return np.asarray(self.value2 - self.value1 * over(rest[:, 1], rest[:, 0]))

    @cached_property
    def effect(self) -> Array:
        """Those of segments that make up the whole add up to its change."""
        if self._is_additive:
            return self.change
        parts = over(self._sums.total[:, SEGMENT], self._sums.denominator[:, WHOLE])
        return np.asarray(moved(parts) - moved(self._shares) * self._values[:, WHOLE].mean(axis=1))

    @property
    def rate(self) -> Array:
        if self._is_additive:
            return np.full(len(self.n), np.nan)
        return np.asarray(self._shares.mean(axis=1) * np.nan_to_num(self.change))

    @property
    def mix(self) -> Array:
        return less(self.effect, self.rate)

    @cached_property
    def excess(self) -> Array:
        """The effect, less what it would be had the segment followed the whole."""
        if self._is_additive:
            return less(self.value2, self.value1 * over(self.whole2, self.whole1))
        return less(self.effect, self._shares.mean(axis=1) * moved(self._values[:, WHOLE]))

    @property
    def signed_score(self) -> Array:
        return over(self.excess, np.sqrt(np.maximum(self.share * (1 - self.share), 0)))

    @property
    def score(self) -> Array:
        return np.abs(self.signed_score)
