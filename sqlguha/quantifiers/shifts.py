"""Whether a segment's ranks moved as those of the other rows did, from sums alone.

Each row is ranked within its own period. So a whole that grows, by a factor or by an amount, moves
no rank, and the largest outlier is just one more row. The statistic is a difference of
differences: the shift of the segment's mean rank, less that of the rest.

Its tail is not taken from the normal curve, which is far too thin where most values are tied and
one period is much the smaller. It is Chernoff's bound for dealing a group's rows to the periods at
random, with the worst ranks that the group's variance allows. With many rows that bound is some ten
times too high. So the normal tail at the root of its exponent is taken if it is lower, for a shift
that is one row less, as would bound a binomial tail.
"""

from functools import cached_property

import numpy as np

from sqlguha.arrays import Array
from sqlguha.quantifiers.effects import moved, over
from sqlguha.quantifiers.two_sided import normal_two_sided

_SIGNS = np.array([1, -1])
"""Of the segment and the rest in the statistic."""
_STEP = 0.5
"""Between the ranks of a metric that has two values."""
_ROUNDING = 1e-9


class RankShift:
    """The arguments have the shape (rules, segment and rest, periods). Ranks lie within ±½."""

    def __init__(self, rows: Array, ranks: Array, squares: Array) -> None:
        self._rows = rows
        self._means = over(ranks, rows)
        self._variances = _variance(rows, ranks, squares)
        self._group_rows = rows.sum(axis=2)
        self._group_means = over(ranks.sum(axis=2), self._group_rows)
        self._group_variances = _variance(self._group_rows, ranks.sum(axis=2), squares.sum(axis=2))
        self._whole_shift = moved(over(ranks.sum(axis=1), rows.sum(axis=1)))
        self._period_variances = _variance(rows.sum(axis=1), ranks.sum(axis=1), squares.sum(axis=1))
        totals = (sums.sum(axis=(1, 2)) for sums in (rows, ranks, squares))
        self._spread = np.sqrt(_variance(*totals))

    @cached_property
    def _unlikeness(self) -> Array:
        """How far apart the ranks of the segment and of the rest lie, in level and in spread."""
        in_level = self._group_means @ _SIGNS
        in_spread = np.sqrt(self._group_variances) @ _SIGNS
        return np.asarray(np.abs(in_level) + np.abs(in_spread))

    @property
    def gap(self) -> Array:
        """How much higher the segment ranks than the rest, in standard deviations of one row."""
        return over(self._group_means @ _SIGNS, self._spread)

    @cached_property
    def shift(self) -> Array:
        """NaN if a group has no row in a period.

        The rows under a condition can move together against the others. That moves ranks in the
        middle further than those at the ends, so some of it is no difference between the groups.
        """
        shift = moved(self._means) @ _SIGNS
        in_common = np.abs(self._whole_shift) * np.fmin(1, over(self._unlikeness, self._spread))
        return np.asarray(np.sign(shift) * np.maximum(np.abs(shift) - in_common - _ROUNDING, 0))

    def _error(self, variances: Array) -> Array:
        """Of the shift, if rows vary so much in each group and period, or as in their group.

        A rank also varies with the other rows of its period. That cancels out only if the groups
        are alike: a segment whose values are all equal has no variance, and yet its rank moves.
        """
        pooled = over(self._group_variances[..., None], self._rows).sum(axis=2)
        separate = over(variances, self._rows).sum(axis=2)
        of_others = over(self._unlikeness[:, None], self._rows.sum(axis=1)).sum(axis=1)
        return np.asarray(np.sqrt(np.fmax(pooled, separate).sum(axis=1) + of_others))

    @property
    def error(self) -> Array:
        """The shift's standard error, however large the true shift is."""
        return self._error(self._variances)

    @cached_property
    def _null_error(self) -> Array:
        """If the groups moved alike. Then a period with fewer ties has more variance in both."""
        of_periods = over(self._period_variances, self._spread[:, None] ** 2)
        return self._error(self._group_variances[..., None] * of_periods[:, None])

    @cached_property
    def z(self) -> Array:
        return np.asarray(np.nan_to_num(over(self.shift, self._null_error)))

    def p_values(self) -> Array:
        """Two-sided."""
        sizes = np.abs(self.z)
        by_chernoff = 2 * np.exp(-(self._roots(sizes) ** 2) / 2)
        one_row = _STEP * over(np.ones(1), self._rows).sum(axis=(1, 2))
        one_row_less = np.fmax(sizes - over(one_row, self._null_error), 0)
        return np.asarray(np.minimum(by_chernoff, normal_two_sided(self._roots(one_row_less))))

    def _roots(self, sizes: Array) -> Array:
        """Of twice the exponent in Chernoff's bound on so many standard errors.

        Of the two groups, the one with the heavier tail stands for both.
        """
        later = over(self._rows[..., 1], self._group_rows)
        smaller = np.minimum(later, 1 - later)
        # The rows of the smaller period make the tail, by lying above their group's mean or below.
        way = np.sign(self.z)[:, None] * _SIGNS * np.where(later < 0.5, 1, -1)
        reach = 0.5 - way * self._group_means
        strain = over(sizes[:, None] * reach, self._group_rows * self._null_error[:, None])
        return np.asarray(sizes * np.sqrt(_thinness(smaller, strain).min(axis=1)))


def _variance(rows: Array, total: Array, squares: Array) -> Array:
    return np.asarray(np.maximum(over(squares, rows) - over(total, rows) ** 2, 0))


def _thinness(share: Array, strain: Array) -> Array:
    """The exponent of a binomial tail from `share` to `share + strain`, over the normal curve's.

    It is least at 1 − share, which is Kearns and Saul's bound for any weights.

    >>> _thinness(np.array([0.5, 0.01, 0.01]), np.array([0.3, 1e-9, 0.1])).round(3).tolist()
    [1.0, 1.0, 0.335]
    """
    step = np.minimum(strain, 1 - 2 * share)
    with np.errstate(all="ignore"):
        divergence = (share + step) * np.log1p(step / share)
        divergence += (1 - share - step) * np.log1p(-step / (1 - share))
        thinness = 2 * share * (1 - share) * divergence / step**2
    return np.where(step > 1e-4 * share, thinness, 1.0)
