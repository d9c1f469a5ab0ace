"""Rank statistics of many samples at once, from counts of their pairs of values."""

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


class _Ties(NamedTuple):
    """The groups of equal values of one column, sample by sample, in ascending order."""

    of_point: Array
    size: Array
    rank: Array
    """Twice the mid-rank, less m + 1: a whole number, and 0 on average."""
    bounds: Array
    """Where each sample's groups start, and where the last ones end."""

    def total(self, values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, self.bounds[:-1]))

    def untied_share(self) -> Array:
        """The variance of each sample's ranks, as a share of what it would be without ties."""
        return np.asarray(1 - self.total(self.size**3) / self.total(self.size) ** 3)

    def scores(self, samples: Array) -> Scores:
        """Of some samples, in none of which the column is constant."""
        lengths = np.diff(self.bounds)[samples]
        owners, groups = spread(self.bounds[samples], lengths)
        size, rank = self.size[groups], self.rank[groups]
        rows = np.bincount(owners, size)
        bins = owners * BINS + ((rank / rows[owners] + 1) / 2 * BINS).astype(np.intp)
        in_bin = np.bincount(bins, size, len(samples) * BINS).reshape(-1, BINS)
        sums = np.bincount(bins, size * rank, len(samples) * BINS).reshape(-1, BINS)
        means = sums / np.maximum(in_bin, 1)
        deviation = np.sqrt((means * sums).sum(axis=1) / rows)
        gaps = np.diff(rank, prepend=rank[0])  # negative where a new sample starts
        widest = np.maximum.reduceat(gaps, np.cumsum(lengths) - lengths)
        return Scores(means / deviation[:, None], in_bin / rows[:, None], widest / deviation)

    def sizes_in(self, sample: int) -> tuple[int, ...]:
        return tuple(map(int, self.size[self.bounds[sample] : self.bounds[sample + 1]]))


class Ranks:
    """Ranks taken anew within each sample that has any point."""

    def __init__(self, points: Points) -> None:
        keys, self._weights = points.keys, points.weights
        self._starts = np.flatnonzero(changes(keys >> (points.x_bits + points.y_bits)))
        self.samples = keys[self._starts] >> (points.x_bits + points.y_bits)
        self._lengths = np.diff(self._starts, append=len(keys))
        self.m = self._lengths if self._weights is None else self._total(self._weights)
        self._keys = keys
        self._x = self._ties(np.cumsum(changes(keys >> points.y_bits)) - 1)
        by_y = np.repeat(np.arange(len(self.m)) << points.y_bits, self._lengths)
        by_y |= keys & ((1 << points.y_bits) - 1)
        self._y = self._ties(renumber(by_y, len(self.m) << points.y_bits)[0])

    def _total(self, of_points: Array) -> Array:
        return np.asarray(np.add.reduceat(of_points, self._starts))

    def _weighted(self, values: Array) -> Array:
        return values if self._weights is None else values * self._weights

    def _ties(self, of_point: Array) -> _Ties:
        size = np.bincount(of_point, self._weights).astype(float)
        reach, ends = np.cumsum(size), np.cumsum(self.m)
        bounds = np.append(0, np.searchsorted(reach, ends) + 1)
        reach *= 2
        reach -= size
        reach -= np.repeat(2.0 * ends - self.m, np.diff(bounds))
        return _Ties(of_point, size, reach, bounds)

    @cached_property
    def _ranks(self) -> tuple[Array, Array]:
        return self._x.rank[self._x.of_point], self._y.rank[self._y.of_point]

    def spearman(self) -> Statistic:
        """ρ on mid-ranks, with z = ρ·√(m − 1)."""
        products = self._total(self._weighted(np.multiply(*self._ranks)))
        x, y = (ties.total(ties.size * ties.rank * ties.rank) for ties in (self._x, self._y))
        with np.errstate(all="ignore"):
            rho = products / np.sqrt(x * y)
        return self._tested(rho, rho * np.sqrt(self.m - 1), products, "spearman")

    def kendall(self) -> Statistic:
        """τ_b, with z = S / √Var S and the variance corrected for ties."""
        m = self.m.astype(float)
        x, y = (np.array([t.total(h) for h in _moments(t.size)]) for t in (self._x, self._y))
        whole = np.array(_moments(m))
        starts = np.flatnonzero(changes(self._keys))
        same = np.add.reduceat(self._weighted(np.ones(len(self._keys))), starts)
        both = np.add.reduceat(same * (same - 1), np.searchsorted(starts, self._starts))
        s = (whole[0] - x[0] - y[0] + both) / 2 - 2 * self._discordant()
        with np.errstate(all="ignore"):
            variance = (whole[2] - x[2] - y[2]) / 18 + x[0] * y[0] / (2 * whole[0])
            variance += x[1] * y[1] / (9 * whole[1])
            tau = 2 * s / np.sqrt((whole[0] - x[0]) * (whole[0] - y[0]))
            return self._tested(tau, s / np.sqrt(variance), s, "kendall")

    def rank_equivalence(self) -> Statistic:
        """1 where R = Q on every row, −1 where R is Q reversed, and otherwise NaN."""
        x, y = self._ranks
        same, reverse = (np.logical_and.reduceat(x == q, self._starts) for q in (y, -y))
        untested = np.zeros(len(self.m))
        coefficient = np.where(same != reverse, 2.0 * same - 1, np.nan)
        return Statistic(coefficient, untested, untested, untested + np.nan)

    def effective_rows(self) -> Array:
        """How many rows without ties would tell as much as each sample does."""
        return np.asarray(self.m * np.minimum(self._x.untied_share(), self._y.untied_share()))

    def far_tail(self, statistic: Statistic, samples: Array) -> Array:
        """For some samples, a chance of a value so far out on its side, that holds under ties.

        It is 0 where the statistic's own chances are exact.
        """
        tail = np.zeros(len(samples))
        approximate = ~np.isnan(statistic.z[samples])
        samples = samples[approximate]
        if len(samples):
            z, y = statistic.z[samples], self._y.scores(samples)
            y = y._replace(values=y.values * np.sign(z)[:, None])
            x, rows = self._x.scores(samples), self.m[samples].astype(float)
            tail[approximate] = saddlepoint.upper_tail(np.abs(z), rows, x, y)
        return tail

    def _discordant(self) -> Array:
        """Pairs that x and y order in opposite ways, counted one bit of y's rank at a time.

        The points are in order of x. Among those whose higher bits agree, a 1 before a 0 is such a
        pair; moving all the zeros to the front keeps the next round's groups together.
        """
        bits = int(np.diff(self._y.bounds).max() - 1).bit_length()
        offsets = (np.arange(len(self.m)) << bits) - self._y.bounds[:-1]
        values = self._y.of_point + np.repeat(offsets, self._lengths)
        values = values.astype(np.min_scalar_type(len(self.m) << bits))
        weights, total = self._weights, np.zeros(len(self.m))
        for bit in reversed(range(bits)):
            one = values & (1 << bit) != 0
            ones, zeros = (one, ~one) if weights is None else (weights * one, weights * ~one)
            starts = np.flatnonzero(changes(values >> (bit + 1)))
            passed = np.cumsum(ones)
            earlier = passed[starts] - ones[starts]
            passed *= zeros
            pairs = np.add.reduceat(passed, starts)
            pairs -= earlier * np.add.reduceat(zeros, starts, dtype=np.int64)
            total += np.bincount((values[starts] >> bits).astype(np.intp), pairs, len(total))
            order = np.argsort(one, kind="stable")
            values, weights = values[order], None if weights is None else weights[order]
        return total

    def _tested(self, coefficient: Array, z: Array, raw: Array, method: str) -> Statistic:
        from scipy.special import ndtr  # slow to import, and most tasks do without

        upper, lower = ndtr(-z), ndtr(z)
        for sample in np.flatnonzero((self.m <= EXACT_UP_TO) & ~np.isnan(coefficient)).tolist():
            sizes = sorted([self._x.sizes_in(sample), self._y.sizes_in(sample)])
            null = _permuted(method, *sizes)
            upper[sample] = (len(null) - null.searchsorted(raw[sample])) / len(null)
            lower[sample] = null.searchsorted(raw[sample], "right") / len(null)
        z = np.where(self.m <= EXACT_UP_TO, np.nan, z)
        return Statistic(np.clip(coefficient, -1, 1), upper, lower, z)


def _moments(n: Array) -> list[Array]:
    pairs = n * (n - 1)
    return [pairs, pairs * (n - 2), pairs * (2 * n + 5)]


@cache
def _orders(m: int) -> Array:
    return np.array(list(permutations(range(m)))).T.copy()


@cache
def _permuted(method: str, *ties: tuple[int, ...]) -> Array:
    """The statistic under every order of y, ascending, given the sizes of the groups of ties."""
    x, y = (np.repeat(2 * np.cumsum(t) - t - sum(t), t).astype(np.int16) for t in ties)
    shuffled = y[_orders(len(y))]
    if method == "spearman":
        terms = list(x[:, None] * shuffled)
    else:
        pairs = [(i, j) for i, j in combinations(range(len(x)), 2) if x[i] < x[j]]
        terms = [np.sign(shuffled[j] - shuffled[i]) for i, j in pairs]
    return np.sort(np.sum(terms, axis=0, dtype=np.int16), kind="stable")
