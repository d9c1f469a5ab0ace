"""Rank statistics of many samples at once, from counts of their pairs of values.

A sample is the rows that meet one condition, and a point is a pair of values of the columns x and
y. The points of all samples lie in one array, sorted by sample, so a sum for each sample is one
`reduceat`. Here one sample has the points (0, 0), (1, 2), (2, 1) and (3, 3):

>>> keys = np.array([0b00_00, 0b01_10, 0b10_01, 0b11_11])
>>> ranks = Ranks(Points(keys, weights=None, x_bits=2, y_bits=2))
>>> ranks.spearman().coefficient.tolist(), ranks.kendall().coefficient.round(2).tolist()
([0.8], [0.67])
"""

from fractions import Fraction
from functools import cache, cached_property
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, changes, renumber, spread
from sqlguha.logic.tables import Points
from sqlguha.quantifiers import saddlepoint
from sqlguha.quantifiers.saddlepoint import BINS, Scores

EXACT_UP_TO = 8
"""Samples this small get the permutation distribution, and larger ones the normal."""


class Statistic(NamedTuple):
    coefficient: Array
    """NaN where a column is constant."""
    upper: Array
    """The chance of a value at least this high, if the columns are independent."""
    lower: Array
    z: Array
    """In standard deviations; NaN where the chances are exact."""


class _Moments(NamedTuple):
    """What Kendall's statistic needs of groups of n rows: n(n − 1), and two multiples of it."""

    pairs: Array
    """Ordered ones, so twice the usual number."""
    triples: Array
    spread: Array

    @staticmethod
    def of(n: Array) -> "_Moments":
        pairs = n * (n - 1)
        return _Moments(pairs, pairs * (n - 2), pairs * (2 * n + 5))


class _Ties(NamedTuple):
    """The groups of equal values of one column, sample by sample, in ascending order."""

    of_point: Array
    """The group of each point."""
    size: Array
    """The rows in each group."""
    rank: Array
    """Twice the mid-rank, less m + 1: a whole number, and 0 on average."""
    bounds: Array
    """Where each sample's groups start, and where the last ones end."""

    def total(self, of_groups: Array) -> Array:
        """The sum for each sample."""
        return np.asarray(np.add.reduceat(of_groups, self.bounds[:-1]))

    def squared_ranks(self) -> Array:
        return self.total(self.size * self.rank * self.rank)

    def moments(self) -> _Moments:
        return _Moments(*map(self.total, _Moments.of(self.size)))

    def untied_share(self) -> Array:
        """The variance of each sample's ranks, as a share of what it would be without ties."""
        return np.asarray(1 - self.total(self.size**3) / self.total(self.size) ** 3)

    def scores(self, samples: Array) -> Scores:
        """Of some samples, in none of which the column is constant."""
        group_counts = np.diff(self.bounds)[samples]
        owners, groups = spread(self.bounds[samples], group_counts)
        size = self.size[groups]
        rank = self.rank[groups]
        rows = np.bincount(owners, size)

        quantile = (rank / rows[owners] + 1) / 2
        bins = owners * BINS + (quantile * BINS).astype(np.intp)
        rows_in_bin = np.bincount(bins, size, len(samples) * BINS).reshape(-1, BINS)
        rank_sums = np.bincount(bins, size * rank, len(samples) * BINS).reshape(-1, BINS)
        mean_ranks = rank_sums / np.maximum(rows_in_bin, 1)
        deviation = np.sqrt((mean_ranks * rank_sums).sum(axis=1) / rows)

        gaps = np.diff(rank, prepend=rank[0])  # negative where a new sample starts
        widest_gap = np.maximum.reduceat(gaps, np.cumsum(group_counts) - group_counts)
        return Scores(
            values=mean_ranks / deviation[:, None],
            shares=rows_in_bin / rows[:, None],
            widest_gap=widest_gap / deviation,
        )

    def sizes_in(self, sample: int) -> tuple[int, ...]:
        return tuple(map(int, self.size[self.bounds[sample] : self.bounds[sample + 1]]))


class Ranks:
    """Ranks taken anew within each sample that has any point."""

    def __init__(self, points: Points) -> None:
        keys = points.keys
        self._keys = keys
        self._weights = points.weights
        value_bits = points.x_bits + points.y_bits
        self._starts = np.flatnonzero(changes(keys >> value_bits))
        self._point_counts = np.diff(self._starts, append=len(keys))
        self.samples = keys[self._starts] >> value_bits
        """The number that each sample has in the keys."""
        self.m = self._point_counts if self._weights is None else self._total(self._weights)
        """The rows of each sample."""

        # The keys are in order of sample and x already. For y they are built anew, without x.
        self._x = self._ties(np.cumsum(changes(keys >> points.y_bits)) - 1)
        y_keys = np.repeat(np.arange(len(self.m)) << points.y_bits, self._point_counts)
        y_keys |= keys & ((1 << points.y_bits) - 1)
        y_groups, _ = renumber(y_keys, len(self.m) << points.y_bits)
        self._y = self._ties(y_groups)

    def _total(self, of_points: Array) -> Array:
        """The sum for each sample."""
        return np.asarray(np.add.reduceat(of_points, self._starts))

    def _weighted(self, of_points: Array) -> Array:
        if self._weights is None:
            return of_points
        return np.asarray(of_points * self._weights)

    def _ties(self, group_of_point: Array) -> _Ties:
        size = np.bincount(group_of_point, self._weights).astype(float)
        group_ends = np.cumsum(size)
        sample_ends = np.cumsum(self.m)
        bounds = np.append(0, np.searchsorted(group_ends, sample_ends) + 1)
        # A rank is twice the distance from the middle of the sample to the middle of the group.
        # The array is large, and so is changed in place.
        rank = group_ends
        rank *= 2
        rank -= size
        rank -= np.repeat(2.0 * sample_ends - self.m, np.diff(bounds))
        return _Ties(group_of_point, size, rank, bounds)

    @cached_property
    def _ranks_of_points(self) -> tuple[Array, Array]:
        return self._x.rank[self._x.of_point], self._y.rank[self._y.of_point]

    def spearman(self) -> Statistic:
        """ρ on mid-ranks, with z = ρ·√(m − 1)."""
        x_ranks, y_ranks = self._ranks_of_points
        products = self._total(self._weighted(x_ranks * y_ranks))
        with np.errstate(all="ignore"):
            rho = products / np.sqrt(self._x.squared_ranks() * self._y.squared_ranks())
        return self._tested(rho, rho * np.sqrt(self.m - 1), products, "spearman")

    def kendall(self) -> Statistic:
        """τ_b, with z = S / √Var S and the variance corrected for ties.

        S is the pairs of rows that x and y order alike, less those they order in opposite ways.
        """
        whole = _Moments.of(self.m.astype(float))
        x_ties = self._x.moments()
        y_ties = self._y.moments()
        s = self._kendalls_s(whole.pairs - x_ties.pairs - y_ties.pairs)
        with np.errstate(all="ignore"):
            variance = (whole.spread - x_ties.spread - y_ties.spread) / 18
            variance += x_ties.pairs * y_ties.pairs / (2 * whole.pairs)
            variance += x_ties.triples * y_ties.triples / (9 * whole.triples)
            tau = 2 * s / np.sqrt((whole.pairs - x_ties.pairs) * (whole.pairs - y_ties.pairs))
            return self._tested(tau, s / np.sqrt(variance), s, "kendall")

    def _kendalls_s(self, pairs_less_ties: Array) -> Array:
        """Given the ordered pairs of rows, less those tied in x and those tied in y."""
        untied_pairs = (pairs_less_ties + self._tied_in_both()) / 2
        return np.asarray(untied_pairs - 2 * self._discordant())

    def signed_squares(self, method: str) -> list[Fraction]:
        """ρ·|ρ| or τ·|τ| of each sample, exactly. It is slow, and only for settling near ties."""
        if method == "spearman":
            x_ranks, y_ranks = map(_unbounded, self._ranks_of_points)
            tops = self._total(self._weighted(x_ranks * y_ranks))
            x_spreads = self._total(self._weighted(x_ranks * x_ranks))
            y_spreads = self._total(self._weighted(y_ranks * y_ranks))
        else:
            pairs = _Moments.of(self.m.astype(float)).pairs
            untied_x = pairs - self._x.moments().pairs
            untied_y = pairs - self._y.moments().pairs
            tops = _unbounded(2 * self._kendalls_s(untied_x + untied_y - pairs))
            x_spreads = _unbounded(untied_x)
            y_spreads = _unbounded(untied_y)
        return [
            Fraction(top * abs(top), max(1, bottom))
            for top, bottom in zip(tops, x_spreads * y_spreads, strict=True)
        ]

    def _tied_in_both(self) -> Array:
        """The ordered pairs of rows of each sample that have the same x and the same y."""
        starts = np.flatnonzero(changes(self._keys))
        equal_rows = np.add.reduceat(self._weighted(np.ones(len(self._keys))), starts)
        pairs = equal_rows * (equal_rows - 1)
        return np.asarray(np.add.reduceat(pairs, np.searchsorted(starts, self._starts)))

    def rank_equivalence(self) -> Statistic:
        """1 where x and y rank every row alike, −1 where in reverse, and otherwise NaN."""
        x_ranks, y_ranks = self._ranks_of_points
        is_alike = np.logical_and.reduceat(x_ranks == y_ranks, self._starts)
        is_reverse = np.logical_and.reduceat(x_ranks == -y_ranks, self._starts)
        # Constant columns are both at once.
        coefficient = np.where(is_alike != is_reverse, np.where(is_alike, 1.0, -1.0), np.nan)
        untested = np.zeros(len(self.m))
        return Statistic(coefficient, untested, untested, np.full(len(self.m), np.nan))

    def effective_rows(self) -> Array:
        """How many rows without ties would tell as much as each sample does."""
        return np.asarray(self.m * np.minimum(self._x.untied_share(), self._y.untied_share()))

    def far_tail(self, statistic: Statistic, samples: Array) -> Array:
        """For some samples, a chance of a value so far out on its side, that holds under ties.

        It is 0 where the statistic's own chances are exact.
        """
        tail = np.zeros(len(samples))
        is_approximate = ~np.isnan(statistic.z[samples])
        samples = samples[is_approximate]
        if not len(samples):
            return tail
        z = statistic.z[samples]
        x_scores = self._x.scores(samples)
        y_scores = self._y.scores(samples)
        # With y reversed, a lower tail is an upper one.
        y_scores = y_scores._replace(values=y_scores.values * np.sign(z)[:, None])
        rows = self.m[samples].astype(float)
        tail[is_approximate] = saddlepoint.upper_tail(np.abs(z), rows, x_scores, y_scores)
        return tail

    def _discordant(self) -> Array:
        """Pairs that x and y order in opposite ways, counted one bit of y's rank at a time.

        The points are in order of x. Among those whose higher bits agree, a 1 before a 0 is such a
        pair; moving all the zeros to the front keeps the next round's groups together.
        """
        bits = int(np.diff(self._y.bounds).max() - 1).bit_length()
        # A point's key is its sample, followed by the rank of its y within the sample.
        offsets = (np.arange(len(self.m)) << bits) - self._y.bounds[:-1]
        keys = self._y.of_point + np.repeat(offsets, self._point_counts)
        keys = keys.astype(np.min_scalar_type(len(self.m) << bits))
        weights = self._weights
        discordant = np.zeros(len(self.m))
        for bit in reversed(range(bits)):
            is_one = (keys & (1 << bit)) != 0
            group_starts = np.flatnonzero(changes(keys >> (bit + 1)))
            pairs = _ones_before_zeros(is_one, weights, group_starts)
            sample_of_group = (keys[group_starts] >> bits).astype(np.intp)
            discordant += np.bincount(sample_of_group, pairs, len(discordant))
            zeros_first = np.argsort(is_one, kind="stable")
            keys = keys[zeros_first]
            if weights is not None:
                weights = weights[zeros_first]
        return discordant

    def _tested(self, coefficient: Array, z: Array, raw: Array, method: str) -> Statistic:
        """`raw` is the whole number behind the coefficient, by which permutations are compared."""
        from scipy.special import ndtr  # slow to import, and most tasks do without

        upper = ndtr(-z)
        lower = ndtr(z)
        is_small = self.m <= EXACT_UP_TO
        for sample in np.flatnonzero(is_small & ~np.isnan(coefficient)).tolist():
            # Swapping the columns changes nothing, so one order serves both in the cache.
            ties = sorted([self._x.sizes_in(sample), self._y.sizes_in(sample)])
            possible = _permuted(method, *ties)
            upper[sample] = (len(possible) - possible.searchsorted(raw[sample])) / len(possible)
            lower[sample] = possible.searchsorted(raw[sample], "right") / len(possible)
        return Statistic(np.clip(coefficient, -1, 1), upper, lower, np.where(is_small, np.nan, z))


def _unbounded(whole_numbers: Array) -> Array:
    """As Python's integers."""
    return whole_numbers.astype(np.int64).astype(object)


def _ones_before_zeros(is_one: Array, weights: Array | None, group_starts: Array) -> Array:
    """For each group of points, the pairs of its rows in which a 1 comes before a 0."""
    ones = is_one
    zeros = ~is_one
    if weights is not None:
        ones = weights * ones
        zeros = weights * zeros
    ones_so_far = np.cumsum(ones)
    ones_in_earlier_groups = ones_so_far[group_starts] - ones[group_starts]
    ones_so_far *= zeros
    pairs = np.add.reduceat(ones_so_far, group_starts)
    pairs -= ones_in_earlier_groups * np.add.reduceat(zeros, group_starts, dtype=np.int64)
    return np.asarray(pairs)


@cache
def _orders(m: int) -> Array:
    """Of shape (m, m!): every order of m rows."""
    return np.array(list(permutations(range(m)))).T.copy()


def _ranks_of_rows(ties: tuple[int, ...]) -> Array:
    """Ascending, and centred as in `_Ties`, given the sizes of the groups of equal values."""
    of_groups = 2 * np.cumsum(ties) - ties - sum(ties)
    return np.repeat(of_groups, ties).astype(np.int16)


@cache
def _permuted(method: str, x_ties: tuple[int, ...], y_ties: tuple[int, ...]) -> Array:
    """The statistic under every order of y, ascending, given the sizes of the groups of ties."""
    x_ranks = _ranks_of_rows(x_ties)
    shuffled = _ranks_of_rows(y_ties)[_orders(len(x_ranks))]
    if method == "spearman":
        terms = list(x_ranks[:, None] * shuffled)
    else:
        terms = [
            np.sign(shuffled[later] - shuffled[earlier])
            for earlier, later in combinations(range(len(x_ranks)), 2)
            if x_ranks[earlier] < x_ranks[later]
        ]
    return np.sort(np.sum(terms, axis=0, dtype=np.int16), kind="stable")
