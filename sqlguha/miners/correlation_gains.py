"""Setting a correlation under one condition against that under a shorter one."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, distinct_sets, pick
from sqlguha.logic.literals import View
from sqlguha.logic.tables import Points, Table
from sqlguha.quantifiers import tails
from sqlguha.quantifiers.correlational import Direction
from sqlguha.quantifiers.quadrants import Quadrants
from sqlguha.quantifiers.ranks import Ranks, Statistic
from sqlguha.quantifiers.thresholds import excess
from sqlguha.search.tally import Result, Tally


class CorrelationGains(NamedTuple):
    """For one pair of columns. The conditions `own` and `general` are rows of formulas."""

    tally: Tally
    columns: tuple[int, int]
    method: str
    direction: Direction

    def improves(self, own: Array, general: Array, n: Array, coefficient: Array) -> Array:
        """`n` and `coefficient` are the rules' own."""
        numbers, conditions = distinct_sets(general)
        rows = np.zeros(len(conditions), np.int64)
        others = np.full(len(conditions), np.nan)
        for places, pieces in self._digested(conditions, self._figures):
            for samples, m, values in pieces:
                rows[places[samples]] = m
                others[places[samples]] = values

        def settle(close: Array) -> Array:
            signs = np.zeros(len(close))
            # Rank equivalence is 1 or −1, which floats hold exactly.
            has_other_rows = (rows[numbers[close]] > n[close]) & (self.method != "rank_equivalence")
            asked = close[has_other_rows]
            if len(asked):
                gain = self._exact(pick(own, asked)) - self._exact(pick(general, asked))
                signs[has_other_rows] = np.sign(gain)
            return signs

        # A generalisation with more rows has no coefficient only if they are not ranked alike.
        general_strength = np.nan_to_num(self._strength(others[numbers]))
        return excess(self._strength(coefficient) - general_strength, 0, settle) > 0

    def p_values(self, own: Array, general: Array, coefficient: Array) -> Array:
        """Of Fisher's test that a rule's rows lie in its two quadrants more often than others."""
        numbers, conditions = distinct_sets(general)
        middles = np.zeros((len(conditions), 2), np.int64)
        whole = np.zeros((len(conditions), 2), np.int64)
        for places, quadrants in self._quadrants(conditions):
            middles[places] = quadrants.middles()
            whole[places] = quadrants.counts(middles[places])
        inside = np.zeros((len(own), 2), np.int64)
        for places, quadrants in self._quadrants(own):
            inside[places] = quadrants.counts(middles[numbers[places]])
        rest = whole[numbers] - inside

        is_negative = coefficient < 0
        for counts in inside, rest:
            counts[is_negative] = counts[is_negative, ::-1]
        sides = 2 if self.direction == "either" else 1
        return np.asarray(np.minimum(sides * tails.fisher_tail(Table(*inside.T, *rest.T)), 1))

    def _strength(self, coefficients: Array) -> Array:
        if self.direction == "either":
            return np.asarray(np.abs(coefficients))
        return coefficients if self.direction == "positive" else -coefficients

    def _figures(self, points: Points) -> tuple[Array, Array, Array]:
        ranks = Ranks(points)
        statistic: Statistic = getattr(ranks, self.method)()
        return ranks.samples, ranks.m, statistic.coefficient

    def _exact(self, conditions: Array) -> Array:
        """Fractions in the order of the strengths: their squares, with their signs."""

        def squares(points: Points) -> tuple[Array, list[Fraction]]:
            ranks = Ranks(points)
            return ranks.samples, ranks.signed_squares(self.method)

        exact = np.zeros(len(conditions), object)
        for places, pieces in self._digested(conditions, squares):
            for samples, values in pieces:
                exact[places[samples]] = values
        return self._strength(exact)

    def _quadrants(self, conditions: Array) -> Iterator[tuple[Array, Quadrants]]:
        for places, pieces in self._digested(conditions, Quadrants):
            for quadrants in pieces:
                yield places[quadrants.samples], quadrants

    def _digested(
        self, conditions: Array, digest: Callable[[Points], Result]
    ) -> Iterator[tuple[Array, list[Result]]]:
        sampler = self.tally.sampler(conditions, View.SURE)  # which leaves formulas as they are
        return sampler.each(*self.columns, self.tally.count(conditions), digest)
