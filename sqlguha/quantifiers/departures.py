"""The test that a segment moved as the other rows did.

A segment can depart from them in a few ways. Each has a test that no outlier can sway, and the
p-value is the least of theirs times their number.

| Aggregate | Ways |
|---|---|
| count | its share of the rows (Fisher's test) |
| sum | its share of the rows that are not 0; their values (`RankShift`) |
| mean | its share of the rows; their values |
| ratio | the two ways of the sum of its denominator; the rows' own ratios |

A way can be real and yet leave the figure alone. When counts of things grow, the ranks of small
and large ones draw apart, though each total follows the whole. So the plain sums must *bear a way
out*, as far as their skew lets them tell. That only ever raises a p-value.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.moves import SEGMENT, Sums
from sqlguha.logic.tables import Table
from sqlguha.quantifiers.effects import ADDITIVE, apart, moved, over
from sqlguha.quantifiers.shifts import RankShift
from sqlguha.quantifiers.two_sided import fisher_two_sided, normal_two_sided

_SIGNS = np.array([1, -1])
"""Of the segment and the rest in a difference."""
_BEYOND_CHANCE = 2
_SLACK = 2.5
"""Both are in standard errors."""
_LEAST_WEIGHT = 0.25
_ROUNDING = 1e-12


class Way(ABC):
    """Arrays have the shape (rules,)."""

    def __init__(self, z: Array) -> None:
        self._z = z
        self.borne_out = np.full(len(z), np.inf)
        """The most standard errors that the plain sums allow."""
        self.bearing = np.ones(len(z))
        """From −1 to 1: which way a rise moves the segment's effect, and how much it matters."""

    @property
    def z(self) -> Array:
        """Positive for a rise."""
        return np.asarray(np.sign(self._z) * np.minimum(np.abs(self._z), self.borne_out))

    def p_values(self, highest: float) -> Array:
        """Those above `highest` may be given as 1."""
        p_values = self._own_p_values(highest)
        limited = np.flatnonzero((p_values <= highest) & np.isfinite(self.borne_out))
        least = normal_two_sided(self.borne_out[limited])
        p_values[limited] = np.maximum(p_values[limited], least)
        return p_values

    def limit(self, z: Array, skew: Array) -> None:
        """To what a z-score of plain sums bears out, unless that is NaN.

        The `skew` is the values' variance over the square of their mean. Values and their ranks
        correlate by about 1/√(1 + skew). So the more skew there is, the less plain sums can tell,
        until they only must not point clearly the other way.
        """
        allowed = z * np.sign(self._z) * np.sqrt(1 + skew) + _SLACK * np.sqrt(skew)
        self.borne_out = np.fmin(self.borne_out, np.maximum(allowed, 0))

    @abstractmethod
    def estimate(self) -> tuple[Array, Array]:
        """How far the segment departs, whatever the number of rows; and the standard error."""

    @abstractmethod
    def _own_p_values(self, highest: float) -> Array: ...


class _Size(Way):
    def __init__(self, rows: Array) -> None:
        """`rows` has the shape (rules, segment and rest, periods)."""
        self._rows = rows
        table = self._table = Table(*rows[:, :, ::-1].reshape(len(rows), 4).T)
        spread = np.sqrt(over(table.r * table.s * table.k * table.l, table.m))
        super().__init__(np.nan_to_num(over(table.determinant, spread)))

    def estimate(self) -> tuple[Array, Array]:
        """Anscombe's angle of a share has a variance that does not depend on that share."""
        wholes = self._rows.sum(axis=1)
        angles = np.arcsin(np.sqrt((self._rows[:, SEGMENT] + 3 / 8) / (wholes + 3 / 4)))
        return moved(angles), np.sqrt(over(np.ones(1), 4 * wholes).sum(axis=1))

    def _own_p_values(self, highest: float) -> Array:
        return fisher_two_sided(Table(*np.rint(self._table)), highest)


class _Values(Way):
    def __init__(self, rows: Array, ranks: Array, squares: Array) -> None:
        self.ranks = RankShift(rows, ranks, squares)
        super().__init__(self.ranks.z)

    def estimate(self) -> tuple[Array, Array]:
        return self.ranks.shift, self.ranks.error

    def _own_p_values(self, highest: float) -> Array:
        return self.ranks.p_values()


class Departures:
    """Tests some rules' tables, which must have all their sums."""

    def __init__(self, tables: Array, aggregate: str, is_within: bool = False) -> None:
        """If it `is_within`, the whole is a wider segment, and not what the means are of."""
        sums = Sums(*map(apart, Sums.of(tables)))
        self._rows = sums.rows.sum(axis=2)
        self.ways: list[Way]
        if aggregate == "count":
            self.ways = [_Size(sums.rows)]
        elif aggregate in ADDITIVE:
            self.ways = _of_sum(sums)
        else:
            self.ways = _of_ratio(sums, aggregate == "mean", is_within)

    def p_values(self, highest: float = 1, along: "Departures | None" = None) -> Array:
        """Those above `highest` may be given as 1.

        With `along`, a way counts only where it points as it does in those other tables.
        """
        of_ways = np.array([way.p_values(highest) for way in self.ways])
        if along:
            pairs = zip(self.ways, along.ways, strict=True)
            of_ways[np.array([way.z * other.z <= 0 for way, other in pairs])] = 1
        return np.asarray(np.minimum(of_ways.min(axis=0) * len(self.ways), 1))

    @cached_property
    def strengths(self) -> Array:
        """(ways, rules): z-scores, with the sign and the weight of their bearing on the effect."""
        return np.array([way.z * way.bearing for way in self.ways])

    @cached_property
    def leading(self) -> Array:
        """The place of each rule's strongest way."""
        return np.asarray(np.abs(self.strengths).argmax(axis=0))

    @property
    def strength(self) -> Array:
        return np.asarray(self.strengths[self.leading, np.arange(len(self._rows))])

    @property
    def departure(self) -> Array:
        """The strength for each row, which does not grow with their number."""
        return over(self.strength, np.sqrt(_effective(self._rows)))


class _Move(NamedTuple):
    """Of a logarithm, in the segment beyond the rest."""

    size: Array
    error: Array

    @property
    def z(self) -> Array:
        """One outlier gives the logarithm an error of 1 and any size, so the size is capped."""
        return np.asarray(2 * np.tanh(self.size / 2) / self.error)


def _effective(rows: Array) -> Array:
    """So many rows, against a known value, tell as much as a segment against the rest."""
    return over(rows.prod(axis=1), rows.sum(axis=1))


def _pooled(sums: Array) -> Array:
    return np.asarray(sums.sum(axis=(1, 2)))


def _proportional_ways(sums: Sums, total: Array, squares: Array, values: _Values) -> list[Way]:
    """The size and the values of a sum. In logarithms, their moves add up to that of the sum."""
    is_of_one_sign = np.abs(_pooled(np.sign(total))) == len(_SIGNS) ** 2
    amounts = np.where(is_of_one_sign[:, None, None], np.abs(total), np.nan)
    of_sum = moved(np.log(amounts)) @ _SIGNS
    # Beside an outlier, rounding can take all of the other rows' squares. They are at least this.
    sum_variance = _pooled(np.maximum(squares / amounts**2, 1 / np.maximum(sums.ranked, 1)))

    def split(rows: Array) -> tuple[_Move, _Move]:
        """Into the moves of the number of some rows, and of the sum for each."""
        rows = np.maximum(rows, 1)
        of_rows = moved(np.log(rows)) @ _SIGNS
        variance = _pooled(1 / rows)
        left = np.maximum(sum_variance - variance, _ROUNDING * sum_variance)
        return _Move(of_rows, np.sqrt(variance)), _Move(of_sum - of_rows, np.sqrt(left))

    def if_undone(own: _Move, other: _Move) -> Array:
        """The sum itself must tell, where the other way has clearly undone over half of this."""
        is_opposed = other.z * np.sign(own.size) < -_BEYOND_CHANCE
        is_undone = is_opposed & (over(of_sum, own.size) < 0.5)
        return np.where(is_undone, _Move(of_sum, np.sqrt(sum_variance)).z, np.nan)

    of_size, of_values = split(sums.ranked)
    _, with_zeros = split(sums.rows)
    skew = (of_values.error / of_size.error) ** 2
    level = np.where(total[:, SEGMENT].sum(axis=1) < 0, -1.0, 1.0)
    size = _Size(sums.ranked)
    size.limit(if_undone(of_size, of_values), skew)
    size.bearing = level
    values.limit(level * if_undone(of_values, of_size), skew)
    values.limit(level * with_zeros.z, skew)
    return [size, values]


def _of_sum(sums: Sums) -> list[Way]:
    """More rows of small values matter less than more rows of large ones."""
    values = _Values(sums.ranked, sums.ranks, sums.rank_squares)
    size, _ = ways = _proportional_ways(sums, sums.total, sums.squares, values)
    mean_rank = over(sums.ranks[:, SEGMENT].sum(axis=1), sums.ranked[:, SEGMENT].sum(axis=1))
    size.bearing *= np.clip(1 + 2 * size.bearing * np.nan_to_num(mean_rank), _LEAST_WEIGHT, 1)
    return ways


def _scatter(sums: Sums, ratios: Array) -> Array:
    """Σ(x − ratio·d)², less what may be rounding."""
    scatter = sums.squares - 2 * ratios * sums.products + ratios**2 * sums.denominator_squares
    return np.asarray(np.maximum(scatter - _ROUNDING * sums.squares, 0))


def _error_of_ratios(sums: Sums) -> Array:
    """Of a sum or difference of the groups' ratios."""
    scatter = _scatter(sums, over(sums.total, sums.denominator))
    return np.asarray(np.sqrt(_pooled(over(scatter, sums.denominator**2))))


def _z_of_ratios(sums: Sums, signs: Array) -> Array:
    """Of such a difference. NaN if no row differs from its group's ratio."""
    return over(_pooled(over(sums.total, sums.denominator) * signs), _error_of_ratios(sums))


def _of_ratio(sums: Sums, is_mean: bool, is_within: bool) -> list[Way]:
    values = _Values(sums.ranked, sums.ranks, sums.rank_squares)
    # An outlier would raise the mean of all rows, but can raise that of only one group.
    typical = np.median(np.abs(over(sums.total, sums.denominator)).reshape(-1, 4), axis=1)
    skew = over(_error_of_ratios(sums) ** 2, typical**2 * _pooled(1 / np.maximum(sums.rows, 1)))
    values.limit(_z_of_ratios(sums, -np.outer(_SIGNS, _SIGNS)), skew)

    mix: list[Way] = [_Size(sums.rows)]
    if not is_mean:
        per_row = _Values(sums.ranked, sums.denominator_ranks, sums.denominator_rank_squares)
        mix = _proportional_ways(sums, sums.denominator, sums.denominator_squares, per_row)
    if not is_within:
        _weigh_by_gap(mix, sums, values)
    return [*mix, values]


def _weigh_by_gap(mix: list[Way], sums: Sums, values: _Values) -> None:
    """A share that moves changes a mean only if the segment's own differs from the rest's.

    A segment that is new or gone is told of all the same.
    """
    both_periods = Sums(*(one.sum(axis=2, keepdims=True) for one in sums))
    root = np.sqrt(_effective(both_periods.rows[:, :, 0]))
    of_ranks = np.nan_to_num(values.ranks.gap * root)
    of_values = np.nan_to_num(_z_of_ratios(both_periods, _SIGNS[:, None]))
    z = np.where(np.abs(of_values) > np.abs(of_ranks), of_values, of_ranks)
    is_in_both = sums.rows[:, SEGMENT].all(axis=1)
    weight = np.clip(np.nan_to_num(over(np.abs(z), root)), _LEAST_WEIGHT, 1)
    for way in mix:
        way.borne_out = np.where(is_in_both, np.minimum(way.borne_out, np.abs(z)), way.borne_out)
        way.bearing = np.where(z < 0, -weight, weight)
