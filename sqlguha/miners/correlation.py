"""CORREL: the conditions under which two columns rise or fall together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, any_in_row, group_rows
from sqlguha.logic.cedents import Cedent, Choice, count_rules
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import Correlations, Hypotheses
from sqlguha.logic.tables import Points
from sqlguha.miners.base import Procedure, Sample
from sqlguha.miners.trial import search_view
from sqlguha.progress import Watch
from sqlguha.quantifiers.correlational import RankJudge
from sqlguha.quantifiers.ranks import Ranks
from sqlguha.search.tally import Sampler
from sqlguha.task.model import Task


class Pair(NamedTuple):
    names: tuple[str, str]
    columns: tuple[int, int]
    """Their places among the ranked columns."""
    barred: frozenset[Attribute]
    """The attributes that are one of the two, and so cannot be in the condition."""

    def candidates(self, condition: Cedent) -> int:
        def literals(choice: Choice, basic: bool) -> int:
            return 0 if choice.attribute in self.barred else choice.ways(basic)

        return count_rules([condition], literals)


class Correl(Procedure[Correlations]):
    def __init__(
        self,
        task: Task,
        cedents: Mapping[str, Cedent],
        pairs: Sequence[Pair],
        sample: Sample,
        level: Fraction | None,
        watch: Watch,
    ) -> None:
        self._pairs = pairs
        direction = task.correlation.direction
        self._judge = RankJudge(task.quantifiers, direction, level, task.is_corrected)
        self.thresholds = self._judge.thresholds
        view = search_view(task.missing, sample)
        super().__init__(task, cedents, sample, view, self._judge.base, watch)

    @property
    def blocker(self) -> str:
        return self._judge.blocker

    def misses(self, tables: Array) -> Array:
        """A row holds n, the coefficient and the effective rows."""
        return self._judge.misses(tables[:, 0], tables[:, 1])

    def ranking(self, found: Correlations, by: str) -> tuple[Array, Array]:
        return np.abs(found.figures[by]), found.figures["n"]

    def completed(self, found: Correlations) -> Correlations:
        return replace(found, figures=self._reported(found.figures))

    def _reported(self, figures: dict[str, Array]) -> dict[str, Array]:
        tested = self._judge.methods != ["rank_equivalence"]
        return {name: column for name, column in figures.items() if tested or name != "p_value"}

    def pieces(self) -> Iterator[Correlations]:
        terms, names = self.terms, [pair.names for pair in self._pairs]
        none = {"condition": np.zeros((0, 0), np.int32)}
        empty = Correlations(
            terms.literal_list, terms.literals, none, names, self._judge.methods[0]
        )
        yield empty.with_figures(pair=np.zeros(0, np.int32), **_blank(0))
        for conditions, _ in self.conditions():
            self.watch.stage("correlations")
            sampler = self.tally.sampler(conditions.terms, self.view)
            for number, pair in enumerate(self._pairs):
                self.watch.portion(number / len(names), (number + 1) / len(names))
                barred = np.array([False, *(x.attribute in pair.barred for x in empty.literals)])
                free = ~any_in_row(any_in_row(barred[terms.literals])[conditions.terms])
                true, figures = self._judged(sampler, self._judge, pair, conditions.count * free)
                found = replace(empty, cedents={"condition": conditions.terms}, figures=figures)
                found = found.with_figures(pair=np.full(len(true), number, np.int32))
                yield found.take(np.flatnonzero(true))
            self._passed("conditions", np.count_nonzero(conditions.terms[-1]), True)

    def _judged(
        self, sampler: Sampler, judge: RankJudge, pair: Pair, rows: Array
    ) -> tuple[Array, dict[str, Array]]:
        """The verdict and the figures of each condition. Those with no `rows` are passed over."""

        def digest(points: Points) -> tuple[Array, Array, dict[str, Array]]:
            ranks = Ranks(points)
            return ranks.samples, *judge.verdicts(ranks)

        true, figures, done = np.zeros(len(rows), bool), _blank(len(rows)), 0
        for places, pieces in sampler.each(*pair.columns, rows, digest):
            for samples, passed, found in pieces:
                true[places[samples]] = passed
                for name, column in found.items():
                    figures[name][places[samples]] = column
            done += len(places)
            self.watch.advance(done / len(rows))
        return true, figures

    def retried(self, rules: Hypotheses) -> tuple[Array, Correlations]:
        """A dependence that has changed its sign does not hold."""
        judge, tally, names = self._judge, self.tally, [pair.names for pair in self._pairs]
        found = Correlations(
            rules.literals,
            rules.terms,
            rules.cedents,
            names,
            judge.methods[0],
            figures=rules.figures,
        )
        numbers, conditions = group_rows(found.cedents["condition"])
        sampler = tally.sampler(conditions, self.view)
        rows = tally.count(tally.formulas(conditions, self.view))
        true, figures = np.zeros(len(found), bool), _blank(len(found))
        for number, pair in enumerate(self._pairs):
            own = np.flatnonzero(found.figures["pair"] == number)
            asked = np.isin(np.arange(len(rows)), numbers[own])
            passed, again = self._judged(sampler, judge, pair, rows * asked)
            true[own] = passed[numbers[own]]
            for name, column in again.items():
                figures[name][own] = column[numbers[own]]
        true &= figures["coefficient"] * found.figures["coefficient"] > 0
        return true, self.completed(
            replace(found, figures={"pair": found.figures["pair"], **figures})
        )


def _blank(size: int) -> dict[str, Array]:
    return {
        "n": np.zeros(size, np.int64),
        "coefficient": np.full(size, np.nan),
        "p_value": np.ones(size),
        "effective_rows": np.zeros(size),
    }
