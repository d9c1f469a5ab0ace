"""The ranks of a metric, taken anew among the rows of each whole or group.

The stored rows are sorted once, and equal values share a *tie*. The ranks within any set of rows
then follow from how many of those rows each tie has:

    value      3    3    5    8    8
    tie        0    0    1    2    2
    in set     1    1    0    1    0      ties have 2, 0 and 1 rows
    rank      1.5  1.5        3
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, changes, group_rows
from sqlguha.logic.numbers import Numbers
from sqlguha.miners.contrast.sides import Sides
from sqlguha.progress import Watch
from sqlguha.quantifiers import locations
from sqlguha.search.tally import Tally

_BYTES_OF_BITS = 128 << 20


class RankSums(NamedTuple):
    """Of ranks less their mean, within each rule's whole."""

    group: Array
    """(rules, 3): the sums of the powers 0 to 2."""
    whole: Array
    """(rules, 5): of the powers 0 to 4."""
    low: Array
    high: Array


class SignedRanks(NamedTuple):
    """Of the distances from a fixed number, within each group. Rows at that number have no rank."""

    total: Array
    squares: Array
    tails: locations.Tails


class _Ranked(NamedTuple):
    """One whole."""

    ranks: Array
    """(ties,): less their mean."""
    powers: list[float]
    low: float
    high: float


def _midranks(rows: Array) -> Array:
    """Of ties that have so many rows."""
    return np.asarray(np.cumsum(rows) - (rows - 1) / 2)


class SortedRows:
    """The stored rows that have a value, in ascending order of it."""

    def __init__(self, numbers: Numbers, sql: str, watch: Watch) -> None:
        self._numbers = numbers
        self._watch = watch
        values = numbers.array(sql)
        self._stored = len(values)
        known = np.count_nonzero(~np.isnan(values))
        self._order = np.argsort(values)[:known].astype(np.int32)  # NaN comes last
        values = values[self._order]
        is_new = changes(values)
        self._values = values[is_new]
        """(ties,)"""
        self._ties = np.cumsum(is_new, dtype=np.int32) - 1
        self._weights = numbers.weights()[self._order]
        self._codes = lru_cache(None)(self._sorted_codes)

    def _sorted_codes(self, attribute: int) -> Array:
        codes = self._numbers.codes(attribute)
        return np.asarray(codes.astype(np.min_scalar_type(codes.max(initial=0)))[self._order])

    @cached_property
    def _everywhere(self) -> _Ranked:
        return self._ranked(np.arange(len(self._order)))

    def overall_ranks(self) -> Array:
        """(stored rows,): among all rows and less their mean, with 0 for unknown."""
        ranks = np.zeros(self._stored)
        ranks[self._order] = self._everywhere.ranks[self._ties]
        return ranks

    def with_overall_ranks(self, group: Array) -> RankSums:
        """For groups whose whole is all the rows, and whose sums are known."""
        _, powers, low, high = self._everywhere
        ones = np.ones(len(group))
        return RankSums(group, np.outer(ones, powers), low * ones, high * ones)

    def _ranked(self, places: Array) -> _Ranked:
        rows = np.bincount(self._ties[places], self._weights[places], len(self._values))
        ranks = _midranks(rows) - (rows.sum() + 1) / 2
        squares = ranks * ranks
        weighted = rows * squares
        powers = [rows.sum(), 0, weighted.sum(), weighted @ ranks, weighted @ squares]
        in_use = ranks[rows > 0]
        return _Ranked(ranks, powers, in_use.min(initial=0), in_use.max(initial=0))

    def rank_sums(self, tally: Tally, sides: Sides) -> RankSums:
        rules = len(sides.group)
        sums = RankSums(np.zeros((rules, 3)), np.zeros((rules, 5)), *np.zeros((2, rules)))
        bits = _Bits(tally, self._codes, len(self._order))
        for same_whole, whole in self._wholes(bits, sides):
            ranked = self._ranked(bits.places(whole))
            sums.whole[same_whole] = ranked.powers
            sums.low[same_whole] = ranked.low
            sums.high[same_whole] = ranked.high
            for rule in same_whole.tolist():
                self._watch.check()
                places = bits.places(bits.of(sides.group[rule]))
                weights = self._weights[places]
                ranks = ranked.ranks[self._ties[places]]
                weighted = weights * ranks
                sums.group[rule] = weights.sum(), weighted.sum(), weighted @ ranks
        return sums

    def _wholes(self, bits: "_Bits", sides: Sides) -> Iterator[tuple[Array, Array]]:
        """The bits of each, after the rules that share it."""
        if sides.possible is not None:
            for rule, possible in enumerate(sides.possible):
                rest = bits.of(sides.whole[rule]) & ~bits.of(possible)
                yield np.array([rule]), rest | bits.of(sides.group[rule])
            return
        numbers, wholes = group_rows(np.sort(sides.whole, axis=1))
        ends = np.cumsum(np.bincount(numbers))
        by_whole = np.split(np.argsort(numbers, kind="stable"), ends[:-1])
        for rules, whole in zip(by_whole, wholes, strict=False):
            yield rules, bits.of(whole)

    def signed_ranks(self, tally: Tally, groups: Array, baseline: float) -> SignedRanks:
        away = self._values - baseline
        _, tie_of_distance = np.unique(np.abs(away), return_inverse=True)
        signs = np.sign(away)
        bits = _Bits(tally, self._codes, len(self._order))
        totals = np.zeros(len(groups))
        squares = np.zeros(len(groups))
        exact = {}
        for rule, formulas in enumerate(groups):
            self._watch.check()
            places = bits.places(bits.of(formulas))
            ties = self._ties[places]
            weights = self._weights[places] * (signs[ties] != 0)
            distances = tie_of_distance[ties]
            ranks = _midranks(np.bincount(distances, weights))[distances] * signs[ties]
            totals[rule] = weights @ ranks
            squares[rule] = weights @ (ranks * ranks)
            rows = int(self._weights[places].sum())
            if rows <= locations.MOST_FOR_EXACT_SIGNS:
                zeros = rows - int(weights.sum())
                exact[rule] = locations.exact_signed_rank(np.repeat(ranks, weights), zeros)
        tails = locations.signed_rank(totals, squares)
        for rule, both in exact.items():
            if both:
                tails.upper[rule], tails.lower[rule] = both
        return SignedRanks(totals, squares, tails)


class _Bits:
    """The sorted rows on which formulas are true, packed into bytes."""

    def __init__(self, tally: Tally, codes: Callable[[int], Array], rows: int) -> None:
        self._tally = tally
        self._count = rows
        self._all = np.packbits(np.ones(self._count, bool))

        @lru_cache(_BYTES_OF_BITS // max(1, len(self._all)))
        def of_formula(formula: int) -> Array:
            return np.packbits(tally.truth(formula, codes))

        self._of_formula = of_formula

    def of(self, formulas: Array) -> Array:
        bits = self._all
        if self._count:
            for formula in formulas[~self._tally.is_always_true(formulas)].tolist():
                bits = bits & self._of_formula(formula)
        return bits

    def places(self, bits: Array) -> Array:
        return np.flatnonzero(np.unpackbits(bits, count=self._count).view(bool))
