"""Change: `segment: what moved / condition`, the segments that did not follow the whole."""

from collections.abc import Iterator
from datetime import date
from fractions import Fraction

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import Problem
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.evidence.moves import ChangeEvidence
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.moves import Changes, Subject
from sqlguha.logic.rules import RuleSet
from sqlguha.logic.sketch import Sketch
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.miners.periods import centred_ranks
from sqlguha.miners.segments import SegmentMiner
from sqlguha.procedures import change_sql, change_words, viewing
from sqlguha.procedures.base import Overview, Select
from sqlguha.procedures.between import (
    BetweenSpec,
    aggregate_of,
    between_of,
    between_problems,
    rows_named,
    subject_of,
)
from sqlguha.procedures.change_storage import ChangeStorage
from sqlguha.procedures.figuring import FiguresSql, RuleSql
from sqlguha.procedures.guided import Guided
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.metrics import MetricSpec, metric_columns, metric_of, metric_problems
from sqlguha.procedures.standing import Standing
from sqlguha.progress import Watch
from sqlguha.quantifiers import bounds, segments
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.departures import Departures
from sqlguha.quantifiers.effects import ADDITIVE, Effects
from sqlguha.quantifiers.segments import TEST, SegmentJudge
from sqlguha.render.account import Account
from sqlguha.render.pictures import Picture
from sqlguha.scouting.aims import Aim
from sqlguha.scouting.rows import Rows
from sqlguha.task.automatic import ALPHA, Keys, Material, to_two_digits, undraftable
from sqlguha.task.model import Task
from sqlguha.task.outline import MetricColumn

_LEAST_BASE = 5
_RESTATING = 0.95
"""An attribute restates the periods if it accounts for so much of their variance."""
_UNCLIPPED = 0.99
"""The scout sees so many of the rows' amounts as they are, and the others cut down to those."""


class Change(Guided):
    name = "change"
    cedent_keys = ("antecedent", "condition")
    sections = {"metric": MetricSpec, "between": BetweenSpec}
    usual_test = TEST
    blanks_join_the_rest = True
    contributed = ("n1", "n2", "excess", "score")
    storage = ChangeStorage()
    listing = Listing(
        view="change_rules",
        strength="score",
        compared="departure",
        shown=("value1", "value2", "effect", "excess", "score"),
        meanings={
            "effect": "its part of the whole's change",
            "excess": "that effect, less what it would be had the segment followed the whole",
            "score": "the size of the excess, weighed so that small segments can compete",
            "departure": "how far its {unit}s moved ahead of the others or behind them, in "
            "standard deviations of one {unit}; no extreme value sways it",
        },
        signed=segments.SIGNED,
    )
    remarks = {
        "metric": 'add aggregate = "mean", or per = "COLUMN" for a ratio of sums',
        "between": "the two periods; each may list several categories",
        "base": "the least rows of a segment, in both periods together",
        TEST: "it did not move as the rest did; with the correction, the chance of any false rule",
    }

    # Its tasks.

    def subjects(self, task: Task) -> dict[str, str | None]:
        return {"between.attribute": between_of(task).attribute}

    def periods(self, task: Task) -> list[str]:
        return [*between_of(task).before, *between_of(task).after]

    def metrics(self, task: Task) -> list[MetricColumn]:
        columns = metric_columns(task)
        if aggregate_of(task) == "count":
            return [column._replace(must_vary=False) for column in columns]
        return columns

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        metric = metric_of(task)
        needs_column = bool(metric.given("per") or metric.aggregate == "mean")
        if metric.given("aggregate") and metric.aggregate == "sum":
            needs_column = True
        yield from metric_problems(task, ("aggregate", "per"), is_needed=needs_column)
        if metric.per and metric.aggregate != "sum":
            yield Problem("metric.per", "makes a ratio of sums. Remove it, or remove aggregate.")
        yield from between_problems(task)
        try:
            segments.check_defined(task.top.by if task.top else None, aggregate_of(task))
        except ValueError as error:
            yield Problem("top.by", str(error))

    def quantifier_problems(self, task: Task) -> list[Problem]:
        return list(segments.problems(task.quantifiers, aggregate_of(task)))

    def levels(self, task: Task) -> dict[str, Fraction]:
        alpha = bounds.significance_level(task.quantifiers)
        return {} if alpha is None else {TEST: alpha}

    def ranking_measures(self) -> list[str]:
        return list(segments.MEASURES)

    def rescaled(self, task: Task, ratio: Fraction) -> dict[str, Setting]:
        amounts = segments.rescaled(task.quantifiers, aggregate_of(task), ratio)
        return super().rescaled(task, ratio) | amounts

    def drafted(self, material: Material) -> Keys:
        between = material.between
        if between is None:
            raise undraftable(self.name, "two periods, as in --between month=may,jun")
        periods = {"before": list(between.before), "after": list(between.after)}
        section = {"attribute": between.attribute, **periods}
        keys: Keys = {"between": section}
        if material.metric is not None:
            keys = {"metric": {"column": material.metric}} | keys
        return keys | {
            "antecedent": material.widest_antecedent(),
            "quantifiers": {
                "base": _base(material, BetweenSpec.model_validate(section)),
                TEST: ALPHA,
            },
        }

    # Mining.

    def candidates(self, pattern: Pattern) -> int:
        """This is the first step to see the categories, so it also refuses unfit periods."""
        if pattern.subjects:
            _subject(pattern)
        return super().candidates(pattern)

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> SegmentMiner:
        judge = SegmentJudge(pattern.task.quantifiers, aggregate_of(pattern.task), level)
        return SegmentMiner(pattern, sample, lambda: _subject(pattern), judge, watch)

    def scouted_rows(self, pattern: Pattern) -> Literal:
        before, after = _subject(pattern).periods
        return before._replace(coefficient=tuple(sorted(before.coefficient + after.coefficient)))

    def idle_attributes(self, pattern: Pattern, sketch: Sketch) -> dict[Attribute, str]:
        """Such as the date beside the month, whose every range would be new or gone."""
        subject = _subject(pattern)
        is_later = sketch.rows_of(subject.periods[1])
        attributes = [choice.attribute for choice in pattern.cedents["antecedent"].choices]
        rows = Rows(sketch, attributes, Aim(is_later, np.ones(sketch.rows, bool)))
        return {
            attribute: f"it only tells which {subject.attribute.name} a row is in."
            for attribute in attributes
            if rows.explained(attribute) >= _RESTATING or _dates_divide(attribute, sketch, is_later)
        }

    def aims(self, pattern: Pattern, sketch: Sketch) -> list[Aim]:
        """Segments whose excess is large, and, for the test, those whose share or ranks moved."""
        subject = _subject(pattern)
        is_known = ~np.isnan([np.zeros(sketch.rows), *sketch.values]).any(axis=0)
        if subject.aggregate == "sum":
            is_known &= sketch.values[0] != 0
        periods = [sketch.rows_of(period) & is_known for period in subject.periods]
        if not all(rows.any() for rows in periods):
            return []
        counted = periods[0] | periods[1]
        shares = Aim(periods[1], counted, (), (), subject.attribute.name)
        if subject.aggregate == "count":
            return [shares]
        ranks, excesses = (Aim(one, counted, (), ()) for one in _per_row(subject, sketch, periods))
        task = pattern.task
        if TEST not in task.quantifiers:
            aims = [excesses]
        elif subject.aggregate == "sum" and not task.top:  # the test has just these two ways
            aims = [shares, ranks]
        else:
            aims = [shares, ranks, excesses]
        return [aim for aim in aims if aim.values.any()]

    # With stored rules.

    def view_query(self) -> str:
        columns = [
            "stored.run_id",
            f"{viewing.RULE_ID} as rule_id",
            *viewing.texts("antecedent", "condition"),
            "aggregate, metric, what.attribute, period1, period2",
            "n1 + n2 as n, n1, n2, value1, value2, change, unexpected",
            "effect, mix, rate, excess, score, departure, share1, share2, whole1, whole2",
            *viewing.P_VALUES,
            "confirmed",
            *viewing.lengths("antecedent", "condition"),
            "concat(coalesce(antecedent_text.text, 'true'), ': ', label,"
            f" {viewing.UNDER_CONDITION}) as rule",
        ]
        source = (
            "guha_changes stored join guha_change_subjects what using (run_id)"
            " join guha_subjects using (run_id) left join guha_tests using (run_id, rule_key)"
        )
        return viewing.query(columns, source, ["antecedent", "condition"])

    def standing(self, rules: RuleSet) -> Standing:
        assert isinstance(rules, Changes)
        aggregate = rules.subject.aggregate
        strength = Departures(rules.tables, aggregate).strength
        subject, _ = rules.distinct["condition"]
        return Standing(strength, subject, Effects(rules.tables, aggregate).share)

    def sentence(self, rule: Account) -> str:
        return change_words.sentence(rule)

    def overview(self, select: Select, run_id: int) -> Overview | None:
        return change_words.overview(select, run_id)

    def picture(self, rule: Account) -> Picture:
        return change_words.picture(rule)

    def figures_sql(self, rule: RuleSql) -> FiguresSql:
        return change_sql.figures_sql(rule)

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return ChangeEvidence(judge, aggregate_of(pattern.task))


def _subject(pattern: Pattern) -> Subject:
    [attribute] = pattern.subjects
    return subject_of(pattern.task, attribute)


def _base(material: Material, between: BetweenSpec) -> int:
    """The usual one is a share of all rows, of which the two periods may have few."""
    for attribute in material.attributes:
        if attribute.name == between.attribute and attribute.total:
            rows = rows_named([*between.before, *between.after], attribute)
            base = max(min(material.base, _LEAST_BASE), material.base * rows // attribute.total)
            return to_two_digits(base)
    return material.base


def _dates_divide(attribute: Attribute, sketch: Sketch, is_later: Array) -> bool:
    """Whether it has ranges of dates, of which the two periods share at most the one between."""
    if not attribute.scale or not any(isinstance(cut, date) for cut in attribute.scale.cuts):
        return False
    codes = sketch.codes[attribute.number]
    known = sketch.known(attribute)
    first, second = codes[known & ~is_later], codes[known & is_later]
    if not len(first) or not len(second):
        return False
    return bool(first.max() <= second.min() or second.max() <= first.min())


def _per_row(subject: Subject, sketch: Sketch, periods: list[Array]) -> tuple[Array, Array]:
    """What each row adds to its segments' shift in rank, and to their excess."""
    x = sketch.values[0]
    d = sketch.values[1] if subject.aggregate == "ratio" else np.ones(sketch.rows)
    ranks = np.zeros(sketch.rows)
    excesses = np.zeros(sketch.rows)
    for sign, rows in zip((-1, 1), periods, strict=True):
        ranked = rows & (d != 0)
        ranks[ranked] = sign * centred_ranks(x[ranked] / d[ranked]) / max(1, ranked.sum())
        amounts = _clipped(x[rows])
        total = amounts.sum()
        if subject.aggregate not in ADDITIVE:
            weights = _clipped(d[rows])
            if weights.sum():
                excesses[rows] = sign * (amounts - total / weights.sum() * weights) / weights.sum()
        elif total:  # the excess, over the whole's second value
            excesses[rows] = sign * amounts / total
    return ranks * sketch.rows, excesses * sketch.rows


def _clipped(values: Array) -> Array:
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return values
    limit = np.quantile(sizes, _UNCLIPPED, method="lower")
    return np.asarray(np.clip(values, -limit, limit))


PROCEDURE = Change()
