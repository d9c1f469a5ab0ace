"""The tests of a contrast, from the sums of its two sides.

Under a correction a p-value must be *dependable* far out in its tail, where the usual formulas can
be many times too small. It is then raised to the tail of `quantifiers.draws`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.contrasts import over
from sqlguha.logic.sums import Summed
from sqlguha.miners.contrast.addends import POWERS, SCORE_POWERS, Survey
from sqlguha.miners.contrast.ranks import RankSums, SortedRows
from sqlguha.miners.contrast.sides import Sides, Sums, moments
from sqlguha.quantifiers import draws, locations
from sqlguha.quantifiers.locations import Tails
from sqlguha.search.tally import Tally

RANK_POWERS = Summed("rank1", whole=False), Summed("rank2", whole=False)
"""Of the ranks among all rows."""
_SIGNED_RANK_VARIANCE = 1.5
"""The most that one row adds to the variance of a `distance` of signed ranks, times the rows²."""


class OnScale(NamedTuple):
    """A test of ranks or of normal scores. The other fields are as in `Figures`."""

    tails: Tails
    distance: Array
    variance: Array
    rest_variance: Array


class Tester:
    """Only the tails that are at most `level` can matter, so no others are made dependable."""

    def __init__(self, tally: Tally, survey: Survey, is_dependable: bool, level: float) -> None:
        self._tally = tally
        self._survey = survey
        self._is_dependable = is_dependable
        self._level = level

    def _hopeful(self, tails: Tails, z: Array) -> Array:
        return np.flatnonzero((np.minimum(*tails) <= self._level) & np.isfinite(z))

    def welch(self, sides: Sides, sums: Sums, baseline: float | None) -> Tails:
        """`sums` begin with the rows and two `POWERS`, whose centre is the `baseline`, if any."""
        group = moments(sums.group)
        if baseline is None:
            tails = locations.welch(group, moments(sums.rest, sums.whole[:, 2]))
        else:
            tails = locations.one_sample(group, 0)
        if not self._is_dependable:
            return tails

        if baseline is None:
            z = _z(sums)
        else:
            z = over(group.mean, np.sqrt(over(_variance(sums.whole), group.n)))
        hopeful = self._hopeful(tails, z)
        columns = [self._survey.counted, *POWERS]
        powers = sides.take(hopeful).sums_of_whole(self._tally, columns)
        shapes = draws.Shapes.of(powers, *self._survey.centred_range)
        z = z[hopeful]
        if baseline is None:
            return tails.raised(hopeful, z, draws.tail_in_a_group(z, group.n[hopeful], shapes))
        # The whole may itself lack the rarest values, so its thin tail is not relied on.
        by_draws = draws.tail_of_a_mean(z, group.n[hopeful], shapes)
        return tails.raised(hopeful, z, np.maximum(by_draws, locations.normal(np.abs(z)).upper))

    def normal_scores(self, sides: Sides, sums: Sums) -> OnScale:
        """`sums` have the rows and two `SCORE_POWERS`. This test is always dependable."""

        def shapes(rules: Array) -> draws.Shapes:
            columns = [self._survey.counted, *SCORE_POWERS]
            powers = sides.take(rules).sums_of_whole(self._tally, columns)
            return draws.Shapes.of(powers, *self._survey.score_range)

        return _on_scale(self._raised(locations.normal(_z(sums)), sums, shapes), sums)

    def rank_sum(self, sides: Sides, rows: SortedRows) -> OnScale:
        ranked = self._rank_sums(sides, rows)
        sums = Sums(ranked.group, ranked.whole[:, :3])
        group_rows, excess, _ = ranked.group.T
        tails = locations.rank_sum(excess, group_rows, sums.whole[:, 0], _variance(sums.whole))

        def shapes(rules: Array) -> draws.Shapes:
            return draws.Shapes.of(ranked.whole[rules], ranked.low[rules], ranked.high[rules])

        if self._is_dependable:
            tails = self._raised(tails, sums, shapes)
        return _on_scale(tails, sums)

    def _rank_sums(self, sides: Sides, rows: SortedRows) -> RankSums:
        """The ranks among all rows are summed as any column is. Others are taken anew."""
        if sides.possible is None and self._tally.is_always_true(sides.whole).all():
            sums = sides.sums(self._tally, [self._survey.counted, *RANK_POWERS])
            return rows.with_overall_ranks(sums.group)
        return rows.rank_sums(self._tally, sides)

    def signed_rank(self, sides: Sides, rows: SortedRows, n: Array, baseline: float) -> OnScale:
        total, squares, tails = rows.signed_ranks(self._tally, sides.group, baseline)
        if self._is_dependable:
            safe = locations.safe_signed_rank(total, squares)
            tails = tails.raised(np.arange(len(total)), total, safe)
        distance = np.nan_to_num(over(total, np.sqrt(squares * n)))
        variance = np.full(len(total), _SIGNED_RANK_VARIANCE)
        return OnScale(tails, distance, variance, np.zeros(len(total)))

    def _raised(self, tails: Tails, sums: Sums, shapes: Callable[[Array], draws.Shapes]) -> Tails:
        z = _z(sums)
        hopeful = self._hopeful(tails, z)
        far_tail = draws.tail_in_a_group(z[hopeful], sums.group[hopeful, 0], shapes(hopeful))
        return tails.raised(hopeful, z[hopeful], far_tail)


def _variance(sums: Array) -> Array:
    """Divided by the rows."""
    rows, _, variance = moments(sums)
    return over(variance * (rows - 1), rows)


def _z(sums: Sums) -> Array:
    """How far each group's sum lies from that of a random group, in standard errors."""
    group_rows, first, _ = sums.group[:, :3].T
    whole = moments(sums.whole)
    error = locations.standard_error(group_rows, whole.n, _variance(sums.whole))
    return over(first - group_rows * whole.mean, error)


def _on_scale(tails: Tails, sums: Sums) -> OnScale:
    group = moments(sums.group)
    rest = moments(sums.rest, sums.whole[:, 2])
    unit = _variance(sums.whole)
    distance = over(group.mean - rest.mean, np.sqrt(unit))
    return OnScale(tails, distance, over(group.variance, unit), over(rest.variance, unit))
