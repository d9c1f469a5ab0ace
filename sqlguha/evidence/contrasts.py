"""The evidence of contrast rules.

A skewed metric misleads in two ways. A sample that happens to lack the rare large values has too
small a variance, and one that has them too large a mean. So two samples of a group are both given
the larger of their variances. That is widened by how far the smaller sample lies from their common
mean, so k rows never make more than about √k standard errors, however far out they are.
"""

from collections.abc import Iterator

import numpy as np

from sqlguha.arrays import Array
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.logic.contrasts import Comparison, Figures, over
from sqlguha.quantifiers import contrasting, locations
from sqlguha.quantifiers.drift import Allowance
from sqlguha.quantifiers.locations import Moments

_BETWEEN_SCALES = 0.05
"""Each sample ranks its own values, which alone can move a distance by this share."""
_SAFE_Z = 0.8
"""A dependable test may take a z-score for only this share of what the normal curve does."""


def _squared_error(old: Moments, new: Moments) -> Array:
    """Of the difference of two samples' means. NaN if one is empty."""
    rows = old.n + new.n
    between = (old.mean - new.mean) ** 2 * over(np.maximum(old.n, new.n), rows) ** 2
    variance = np.nan_to_num(np.fmax(old.variance, new.variance)) + between
    return over(variance * rows, old.n * new.n)


def _group(figures: Figures) -> Moments:
    return Moments(figures.n, figures.mean, figures.group_variance)


def _rest(figures: Figures) -> Moments:
    return Moments(figures.rest_n, figures.rest_mean, figures.rest_variance)


class ContrastEvidence(Evidence):
    """A rule's advantage is on the scale of its test: in ranks, or else in the metric's unit."""

    def __init__(self, judge: TableJudge, comparison: Comparison) -> None:
        super().__init__(judge)
        self._comparison = comparison
        self._has_rest = comparison.baseline is None
        self._is_ranked = contrasting.rank_test(self.task.quantifiers) is not None

    def sizes(self, tables: Array) -> Array:
        return Figures.of(tables).n

    def effects(self, tables: Array) -> Array:
        figures = Figures.of(tables)
        return figures.distance if self._is_ranked else self._comparison.difference(figures)

    def _error_in_values(self, old: Figures, new: Figures) -> Array:
        squared = _squared_error(_group(old), _group(new))
        if self._has_rest:
            squared = squared + _squared_error(_rest(old), _rest(new))
        return np.asarray(np.sqrt(squared))

    def _error_on_scale(self, old: Figures, new: Figures) -> Array:
        """A few rows may agree by chance, so a group gets at least 1/√n of its whole's variance."""

        def scaled(figures: Figures) -> Moments:
            variance = np.fmax(figures.scaled_variance, over(np.array(1.0), np.sqrt(figures.n)))
            return Moments(figures.n, figures.distance, variance)

        def scaled_rest(figures: Figures) -> Moments:
            return Moments(figures.rest_n, figures.distance, figures.scaled_rest_variance)

        squared = _squared_error(scaled(old), scaled(new))
        if self._has_rest:
            squared = squared + _squared_error(scaled_rest(old), scaled_rest(new))
        return np.asarray(np.sqrt(squared))

    def _moves(self, old: Array, new: Array, allowance: Allowance) -> list[Array]:
        """For the means, and for the ranks if any: 1 or −1 where they moved beyond chance."""
        before = Figures.of(old)
        after = Figures.of(new)
        tests = 2 if self._is_ranked else 1
        deviations = Allowance(tests * allowance.candidates).deviations()
        move = self._comparison.difference(after) - self._comparison.difference(before)
        margin = deviations * self._error_in_values(before, after)
        moves = [np.where(np.abs(move) > margin, np.sign(move), 0)]
        if self._is_ranked:
            move = after.distance - before.distance
            margin = deviations * self._error_on_scale(before, after)
            margin += _BETWEEN_SCALES * np.abs(before.distance)
            moves.append(np.where(np.abs(move) > margin, np.sign(move), 0))
        return moves

    def changed(self, old: Array, new: Array, allowance: Allowance, in_any_way: bool) -> Array:
        if not in_any_way:
            return np.asarray(np.any(self._moves(old, new, allowance), axis=0))
        shared = Allowance(3 * allowance.candidates)
        before = Figures.of(old)
        after = Figures.of(new)
        changed = np.any(self._moves(old, new, shared), axis=0)
        for one, other in (_group(before), _group(after)), (_share(before), _share(after)):
            margin = shared.deviations() * np.sqrt(_squared_error(one, other))
            changed |= np.abs(one.mean - other.mean) > margin
        return np.asarray(changed)

    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        before, after = self.advantages(old, new)
        sign = np.where(self.effects(old) < 0, -1, 1)
        has_fallen = np.any([sign * move < 0 for move in self._moves(old, new, allowance)], axis=0)
        return np.asarray((after < before) & has_fallen)

    def variants(self, tables: Array, ratio: float, deviations: float) -> Iterator[Array]:
        """With the fewest rows and the most, each with the lowest mean and the highest."""
        old = Figures.of(tables)
        # A group may owe its place in the run to lacking the rare values that the rest has.
        old = old._replace(group_variance=np.fmax(old.group_variance, old.rest_variance))
        scaled = self._resized(old, old.n * ratio, ratio)
        in_values = deviations * self._error_in_values(old, scaled)
        if self._is_ranked:
            on_scale = deviations * self._error_on_scale(old, scaled)
        else:
            difference = self._comparison.difference(old)
            on_scale = in_values * over(np.abs(old.distance), np.abs(difference))
        for more in -1, 1:
            root = np.sqrt(scaled.n) + more * deviations * np.sqrt(1 + ratio) / 2
            resized = self._resized(old, np.maximum(root, 0) ** 2, ratio)
            for higher in -1, 1:
                yield self._moved(resized, higher * in_values, higher * on_scale).matrix()

    @staticmethod
    def _resized(figures: Figures, n: Array, ratio: float) -> Figures:
        return figures._replace(
            n=n,
            total=figures.mean * n,
            rest_n=figures.rest_n * ratio,
            rest_total=figures.rest_total * ratio,
        )

    def _moved(self, figures: Figures, in_values: Array, on_scale: Array) -> Figures:
        """With other means. A test that this turns round gets a p-value of 1."""
        moved = figures._replace(
            total=figures.total + in_values * figures.n,
            capped_mean=figures.capped_mean + in_values,
            distance=figures.distance + on_scale,
        )
        rows = moved.n
        baseline = self._comparison.baseline
        if baseline is None:
            rows = over(rows * moved.rest_n, rows + moved.rest_n)
            by_means = locations.welch(_group(moved), _rest(moved))
        else:
            by_means = locations.one_sample(_group(moved), baseline)
        by_ranks = locations.normal(_SAFE_Z * moved.distance * np.sqrt(rows))
        sides = 2 if self._comparison.direction == "either" else 1
        return moved._replace(
            welch_p=sides * by_means.towards(figures.side),
            rank_p=sides * by_ranks.towards(figures.side),
        )


def _share(figures: Figures) -> Moments:
    """Of the whole's rows that are in the group."""
    rows = figures.n + figures.rest_n
    share = over(figures.n, rows)
    return Moments(rows, share, share * (1 - share))
