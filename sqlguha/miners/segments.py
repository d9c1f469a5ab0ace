"""The segments that did not move as the whole did, between two periods.

Segments are grown like any antecedent, on their rows in both periods together, so one that is new
or gone survives. Their totals are summed first. The squares and ranks that the test needs are
summed only for those that meet every other quantifier, or, if the task has no test, that are kept.

A row on which a segment is unknown belongs to the rest. So the whole is the same for every segment
under one condition.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.errors import InputError
from sqlguha.logic.moves import SEGMENT, WHOLE, Changes, Subject, Sums, paired, side_of
from sqlguha.logic.rules import Hypotheses
from sqlguha.miners.base import Miner, no_terms
from sqlguha.miners.breakdown import Carver, are_mirrors
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.miners.periods import PLAIN, PeriodSums
from sqlguha.progress import Watch
from sqlguha.quantifiers import segments
from sqlguha.quantifiers.departures import Departures
from sqlguha.quantifiers.effects import ADDITIVE, Effects
from sqlguha.quantifiers.segments import SegmentJudge
from sqlguha.search.tally import Tally

_AT_ONCE = 1 << 16
_DETAILS = [name for name in Sums._fields if name not in PLAIN]
_ROUNDING = 1e-9


class SegmentMiner(Miner[Changes]):
    generalised_roles = ("antecedent",)

    def __init__(
        self,
        pattern: Pattern,
        sample: Sample,
        subject: Callable[[], Subject],
        judge: SegmentJudge,
        watch: Watch,
    ) -> None:
        """The `subject` is found only if there are rows to count."""
        super().__init__(pattern, sample, judge.floor, watch)
        self._find_subject = subject
        self._judge = judge
        self._aggregate = judge.aggregate
        self.thresholds = judge.thresholds
        top = self.task.top
        self._tests_at_once = judge.needs_details or bool(top and top.by == segments.DEPARTURE)
        self._bar: tuple[str, float] | None = None
        """A measure, and the value below which no rule is wanted."""

    @cached_property
    def _subject(self) -> Subject:
        return self._find_subject()

    @cached_property
    def _sums(self) -> PeriodSums:
        return PeriodSums(self.sample, self._subject, self.view)

    @cached_property
    def tally(self) -> Tally:
        return self._sums.tally(self.terms)

    def count(self, terms: Array) -> Array:
        return self._sums.rows(self.tally, self.tally.formulas(terms, self.view))

    # Judging tables.

    @property
    def blocker(self) -> str:
        return self._judge.blocker

    def misses(self, tables: Array) -> Array:
        return self._judge.misses(tables)

    def measure(self, tables: Array, name: str) -> Array:
        values = segments.measured(tables, self._aggregate, name)
        return np.abs(values) if name in segments.SIGNED else values

    def sizes(self, tables: Array) -> Array:
        return Effects(tables, self._aggregate).n

    def aim_above(self, by: str, value: float, size: int) -> None:
        if by != segments.DEPARTURE:
            self._bar = by, value

    # Searching.

    def pieces(self) -> Iterator[Changes]:
        yield self._true({"antecedent": no_terms(), "condition": no_terms()})
        self._check_whole()
        for conditions, are_all in self.conditions():
            needs = np.full(len(conditions), self.floor)
            for antecedents, _ in self.grown("antecedent", conditions, needs, _AT_ONCE):
                under = pick(conditions.terms, antecedents.root)
                yield self._true({"antecedent": antecedents.terms, "condition": under})
                if len(antecedents):
                    self.reached("segments", np.count_nonzero(antecedents.terms[-1]), are_all)

    def retried(self, rules: Hypotheses) -> tuple[Array, Changes]:
        self._check_whole()
        counted = self.completed(self._counted(rules.cedents))
        true = np.zeros(len(rules), bool)
        hopeful = self._judge.hopeful(counted.tables)
        passing = hopeful[self._judge.passing(counted.tables[hopeful])]
        true[passing[~are_mirrors(counted.take(passing))]] = True
        return true, counted

    def completed(self, rules: Changes) -> Changes:
        if rules.p_value is not None:
            return rules
        return self._with_p_values(self._detailed(rules))

    def _true(self, cedents: dict[str, Array]) -> Changes:
        rules = self._counted(cedents)
        rules = rules.take(self._judge.hopeful(rules.tables))
        if self._bar:
            by, value = self._bar
            is_wanted = self.measure(rules.tables, by) >= value
            # A segment's complement is needed to tell that it is a mirror image.
            is_wanted |= np.count_nonzero(rules.cedents["antecedent"], axis=1) == 1
            rules = rules.take(np.flatnonzero(is_wanted))
        if self._tests_at_once:
            rules = self._detailed(rules)
            rules = self._with_p_values(rules.take(self._judge.passing(rules.tables)))
        return rules.take(np.flatnonzero(~are_mirrors(rules)))

    def _counted(self, cedents: dict[str, Array]) -> Changes:
        tables = self._tables(cedents, PLAIN)
        terms = self.terms
        return Changes(
            terms.literal_list, terms.literals, cedents, subject=self._subject, tables=tables
        )

    def _detailed(self, rules: Changes) -> Changes:
        return replace(rules, tables=rules.tables + self._tables(rules.cedents, _DETAILS))

    def _with_p_values(self, rules: Changes) -> Changes:
        return replace(rules, p_value=Departures(rules.tables, self._aggregate).p_values())

    def _tables(self, cedents: Mapping[str, Array], wanted: Sequence[str]) -> Array:
        if not len(cedents["condition"]):  # so the first piece needs no tally
            nothing = np.zeros((0, len(Sums._fields), 2))
            return paired(nothing, nothing)
        wholes = self._sums_of([cedents["condition"]], wanted, repeats=True)
        return paired(self._sums_of(list(cedents.values()), wanted), wholes)

    def _sums_of(
        self,
        cedents: Sequence[Array],
        wanted: Sequence[str],
        within: Array | None = None,
        repeats: bool = False,
    ) -> Array:
        formulas = self.tally.formulas(side_by_side(*cedents), self.view)
        if within is not None:
            formulas = side_by_side(formulas, within)
        return self._sums.of(self.tally, formulas, wanted, repeats)

    def _check_whole(self) -> None:
        """Refuses periods that no segment could be compared in."""
        subject = self._subject
        [whole] = self._sums_of([no_terms(1)], Sums._fields)
        sums = Sums(*whole)
        for period, name in enumerate(subject.period_names):
            where = f"where {subject.attribute.name} is {name}"
            if self.task.holdout:
                where += " on one side of the holdout"
            if not sums.rows[period]:
                if subject.columns:
                    where += f" has a value for {' and '.join(subject.columns)}"
                else:
                    where += " is there"
                raise InputError(
                    f"No row {where}, so there is nothing to compare. Choose another period."
                )
            if subject.aggregate == "ratio" and not sums.denominator[period]:
                raise InputError(
                    f"{subject.columns[1]} adds up to 0 {where}, so there is no ratio. "
                    "Choose another period, or remove metric.per to compare the sums."
                )
        rounding = 1e-13 * math.sqrt(sums.rows[0] * sums.squares[0])
        if subject.aggregate in ADDITIVE and abs(sums.total[0]) <= rounding:
            raise InputError(
                f"The {subject.metric} is 0 where {subject.attribute.name} is "
                f"{subject.period_names[0]}, so the whole has no growth that a segment could "
                'follow. Compare means instead, with metric.aggregate = "mean".'
            )

    # Comparing a rule with shorter ones.

    def improves(self, rules: Changes, general: Mapping[str, Array], within: Array) -> Array:
        wanted = PLAIN if self._judge.level is None else Sums._fields
        wider = self._sums_of(list(general.values()), wanted, within, repeats=True)
        own = self._judge.strengths(rules.tables)
        of_wider = self._judge.strengths(paired(wider, side_of(rules.tables, WHOLE)))
        return np.asarray(np.abs(own) * (1 - _ROUNDING) > np.maximum(of_wider * np.sign(own), 0))

    def improvement_p_values(
        self, rules: Changes, general: Mapping[str, Array], within: Array
    ) -> Array:
        """The rule's own test, with the wider segment for the whole."""
        wider = self._sums_of(list(general.values()), Sums._fields, within, repeats=True)
        tables = rules.tables if rules.p_value is not None else self._detailed(rules).tables
        own = side_of(tables, SEGMENT)
        narrowing = self.narrowing(rules, general)
        if narrowing is not None:
            own = self._sums_of(list(rules.cedents.values()), Sums._fields, narrowing)
        inside = Departures(paired(own, wider), self._aggregate, is_within=True)
        return inside.p_values(along=Departures(tables, self._aggregate))

    # The last steps.

    def for_storing(self, rules: Changes) -> Changes:
        is_searching = bool(self.cedents["antecedent"].parts)
        if not is_searching or not self.sample.rows:
            return rules
        condition = self._summarised_condition(rules)
        if condition is None:
            return rules
        carver = Carver(self._sums, self._judge, self.view)
        return replace(rules, breakdown=carver.breakdown(rules, condition))

    def _summarised_condition(self, rules: Changes) -> Array | None:
        """The empty one if the task allows that, and otherwise the one with the most rows."""
        cedent = self.cedents["condition"]
        is_required = any(choice.required for choice in cedent.choices)
        if not (cedent.shortest or is_required or any(part.shortest for part in cedent.parts)):
            return np.zeros(0, np.int32)
        if not len(rules):
            if "condition" not in self.terms.menus:  # they were given, and cannot be grown
                return None
            shortest = next((nodes for nodes, _ in self.conditions() if len(nodes)), None)
            return shortest.terms[shortest.count.argmax()] if shortest else None
        rows = Sums.of(rules.tables).rows[:, WHOLE].sum(axis=1)
        return np.asarray(rules.cedents["condition"][np.lexsort((rules.keys, -rows))[0]])
