"""The conditions under which two columns rise or fall together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, any_in_row, group_rows, pick, side_by_side
from sqlguha.logic.findings import Correlations
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import Columns, Hypotheses
from sqlguha.logic.tables import Points
from sqlguha.miners.base import Miner, no_terms
from sqlguha.miners.correlation_gains import CorrelationGains
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.progress import Watch
from sqlguha.quantifiers.correlational import RankJudge
from sqlguha.quantifiers.ranks import Ranks
from sqlguha.search.tally import Sampler


class Pair(NamedTuple):
    names: tuple[str, str]
    columns: tuple[int, int]
    """Their places among the ranked columns."""
    barred: frozenset[Attribute]
    """The attributes that are one of the two, and so cannot be in the condition."""


class CorrelationMiner(Miner[Correlations]):
    generalised_roles = ("condition",)
    prunes_idle_terms = True
    empty_rule_has_strength = True

    def __init__(
        self,
        pattern: Pattern,
        sample: Sample,
        pairs: Sequence[Pair],
        judge: RankJudge,
        watch: Watch,
    ) -> None:
        super().__init__(pattern, sample, judge.base, watch)
        self._pairs = pairs
        self._judge = judge
        self.thresholds = judge.thresholds

    @property
    def blocker(self) -> str:
        return self._judge.blocker

    def misses(self, tables: Array) -> Array:
        return self._judge.misses(tables[:, 0], tables[:, 1])

    def measure(self, tables: Array, name: str) -> Array:
        return self.sizes(tables) if name == "n" else np.abs(tables[:, 1])

    def sizes(self, tables: Array) -> Array:
        return tables[:, 0]

    def completed(self, rules: Correlations) -> Correlations:
        if self._judge.methods == ["rank_equivalence"]:  # it is no statistical test
            return replace(rules, p_value=None)
        return rules

    def pieces(self) -> Iterator[Correlations]:
        names = [pair.names for pair in self._pairs]
        yield self._rules(no_terms(), names, np.zeros(0, np.int32), _blank_figures(0))
        for conditions, _ in self.conditions():
            self.watch.stage("correlations")
            sampler = self.tally.sampler(conditions.terms, self.view)
            for number, pair in enumerate(self._pairs):
                self.watch.portion(number / len(names), (number + 1) / len(names))
                rows = np.where(self._are_barred(conditions.terms, pair), 0, conditions.count)
                true, figures = self._judged(sampler, pair, rows)
                places = np.full(len(true), number, np.int32)
                yield self._rules(conditions.terms, names, places, figures).take(
                    np.flatnonzero(true)
                )
            self.reached("conditions", np.count_nonzero(conditions.terms[-1]))

    def retried(self, rules: Hypotheses) -> tuple[Array, Correlations]:
        """A dependence that has changed its sign does not hold."""
        assert isinstance(rules, Correlations)
        condition_numbers, conditions = group_rows(rules.cedents["condition"])
        sampler = self.tally.sampler(conditions, self.view)
        rows = self.count(conditions)
        by_names = {pair.names: pair for pair in self._pairs}
        true = np.zeros(len(rules), bool)
        figures = _blank_figures(len(rules))
        for number, names in enumerate(rules.pairs):
            of_pair = np.flatnonzero(rules.pair == number)
            asked = condition_numbers[of_pair]
            asked_rows = np.where(np.isin(np.arange(len(rows)), asked), rows, 0)
            passed, of_conditions = self._judged(sampler, by_names[names], asked_rows)
            true[of_pair] = passed[asked]
            for name, column in of_conditions.items():
                figures[name][of_pair] = column[asked]
        true &= figures["coefficient"] * rules.coefficient > 0
        again = self._rules(rules.cedents["condition"], rules.pairs, rules.pair, figures)
        return true, self.completed(again)

    def improves(self, rules: Correlations, general: Mapping[str, Array], within: Array) -> Array:
        verdicts = np.zeros(len(rules), bool)
        for places, gains, own, others in self._by_pair(rules, general, within):
            verdicts[places] = gains.improves(
                own, others, rules.n[places], rules.coefficient[places]
            )
        return verdicts

    def improvement_p_values(
        self, rules: Correlations, general: Mapping[str, Array], within: Array
    ) -> Array:
        p_values = np.ones(len(rules))
        for places, gains, own, others in self._by_pair(rules, general, within):
            p_values[places] = gains.p_values(own, others, rules.coefficient[places])
        return p_values

    def _by_pair(
        self, rules: Correlations, general: Mapping[str, Array], within: Array
    ) -> Iterator[tuple[Array, CorrelationGains, Array, Array]]:
        """The places of each pair's rules, with their own and general conditions as formulas."""
        own = self.tally.formulas(rules.cedents["condition"], self.view)
        others = side_by_side(self.tally.formulas(general["condition"], self.view), within)
        columns = {pair.names: pair.columns for pair in self._pairs}
        for number in np.unique(rules.pair).tolist():
            places = np.flatnonzero(rules.pair == number)
            of_pair = columns[rules.pairs[number]]
            gains = CorrelationGains(self.tally, of_pair, rules.method, self._judge.direction)
            yield places, gains, pick(own, places), pick(others, places)

    def _are_barred(self, conditions: Array, pair: Pair) -> Array:
        """Whether each condition has a literal on one of the two columns."""
        literals = self.terms.literal_list
        of_literal = np.array([False, *(one.attribute in pair.barred for one in literals)])
        of_term = any_in_row(of_literal[self.terms.literals])
        return any_in_row(of_term[conditions])

    def _judged(self, sampler: Sampler, pair: Pair, rows: Array) -> tuple[Array, Columns]:
        """The verdict and the figures of each condition. Those with no `rows` are passed over."""

        def judged(points: Points) -> tuple[Array, Array, Columns]:
            ranks = Ranks(points)
            return ranks.samples, *self._judge.verdicts(ranks)

        true = np.zeros(len(rows), bool)
        figures = _blank_figures(len(rows))
        done = 0
        for places, pieces in sampler.each(*pair.columns, rows, judged):
            for samples, passed, of_samples in pieces:
                true[places[samples]] = passed
                for name, column in of_samples.items():
                    figures[name][places[samples]] = column
            done += len(places)
            self.watch.advance(done / len(rows))
        return true, figures

    def _rules(
        self, conditions: Array, pairs: Sequence[tuple[str, str]], pair: Array, figures: Columns
    ) -> Correlations:
        return Correlations(
            self.terms.literal_list,
            self.terms.literals,
            {"condition": conditions},
            pairs=pairs,
            method=self._judge.methods[0],
            pair=pair,
            n=figures["n"],
            coefficient=figures["coefficient"],
            effective_rows=figures["effective_rows"],
            p_value=figures["p_value"],
        )


def _blank_figures(size: int) -> Columns:
    return {
        "n": np.zeros(size, np.int64),
        "coefficient": np.full(size, np.nan),
        "p_value": np.ones(size),
        "effective_rows": np.zeros(size),
    }
