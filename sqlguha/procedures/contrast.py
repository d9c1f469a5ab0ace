"""Contrast: `antecedent ⇒ high metric / condition`, the groups in which a number is high or low."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import InputError, Problem
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.evidence.contrasts import ContrastEvidence
from sqlguha.logic.contrasts import Comparison, Contrasts, over
from sqlguha.logic.rules import RuleSet
from sqlguha.logic.sketch import Sketch
from sqlguha.miners.contrast.addends import capped_values, normal_scores
from sqlguha.miners.contrast.miner import ContrastMiner
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.procedures import contrast_words, viewing
from sqlguha.procedures.contrast_storage import ContrastStorage
from sqlguha.procedures.figuring import FiguresSql, RuleSql
from sqlguha.procedures.guided import Guided
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.metrics import MetricSpec, metric_columns, metric_of, metric_problems
from sqlguha.procedures.standing import Standing
from sqlguha.progress import Watch
from sqlguha.quantifiers import contrasting
from sqlguha.quantifiers.contrasting import NORMAL_SCORES, WELCH, WILCOXON
from sqlguha.quantifiers.custom import Setting
from sqlguha.render.account import Account
from sqlguha.render.pictures import Picture
from sqlguha.scouting.aims import Aim
from sqlguha.task.automatic import ALPHA, Keys, Material
from sqlguha.task.model import Task
from sqlguha.task.outline import MetricColumn

_WORTH_TELLING = 0.1
"""In standard deviations."""
_ALIKE = 0.9


def comparison_of(task: Task) -> Comparison:
    """A paired metric is compared with 0, unless the task says otherwise."""
    metric = metric_of(task)
    baseline = None if isinstance(metric.against, str) else metric.against + 0.0
    if metric.minus and not metric.given("against"):
        baseline = 0.0
    columns = tuple(column.name for column in metric_columns(task))
    return Comparison(columns, baseline, metric.direction)


def _are_alike(values: Array, scores: Array) -> bool:
    """Whether the two would lead a scout to the same groups."""
    if not len(scores) or np.ptp(scores) == 0 or np.ptp(values) == 0:
        return True
    return bool(np.corrcoef(values, scores)[0, 1] >= _ALIKE)


class Contrast(Guided):
    name = "contrast"
    cedent_keys = ("antecedent", "condition")
    sections = {"metric": MetricSpec}
    usual_test = WELCH
    storage = ContrastStorage()
    listing = Listing(
        view="contrast_rules",
        strength="score",
        compared="difference",
        shown=("mean", "rest_mean", "score"),
        meanings={
            "score": "how far its mean lies from that of all, times the root of its {unit}s",
            "mean": "of the metric, in its {unit}s",
            "difference": "its mean, less the number that it is compared with",
        },
        signed=("difference", "shift"),
    )
    contributed = ("n", "mean")
    remarks = {
        "antecedent": "the groups to look at",
        "metric": "the number to look at; direction is higher, lower or either",
        "effect_size": "the group lies so many standard deviations away, on its test's scale",
        NORMAL_SCORES: "a test of ranks; with the correction, the chance of any false rule",
        WILCOXON: "Wilcoxon's test; with the correction, the chance of any false rule",
        WELCH: "a t-test; with the correction, the chance of any false rule",
    }
    cost_remark = "That is for the counts. Summing the metric, and any test of ranks, adds to it."

    def metrics(self, task: Task) -> list[MetricColumn]:
        return metric_columns(task)

    def quantifier_problems(self, task: Task) -> list[Problem]:
        return contrasting.problems(task.quantifiers, self.name)

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        yield from metric_problems(task, ("direction", "against", "minus"))
        if NORMAL_SCORES in task.quantifiers and comparison_of(task).baseline is not None:
            remedy = f'Use {WELCH} or {WILCOXON}, or set against = "rest" under [metric].'
            message = f"compares a group only with the rest. {remedy}"
            yield Problem(f"quantifiers.{NORMAL_SCORES}", message)

    def levels(self, task: Task) -> dict[str, Fraction]:
        return contrasting.levels(task.quantifiers)

    def ranking_measures(self) -> list[str]:
        return list(contrasting.MEASURES)

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> ContrastMiner:
        return ContrastMiner(pattern, sample, comparison_of(pattern.task), level, watch)

    def rescaled(self, task: Task, ratio: Fraction) -> dict[str, Setting]:
        return super().rescaled(task, ratio) | contrasting.rescaled_sums(task.quantifiers, ratio)

    def aims(self, pattern: Pattern, sketch: Sketch) -> list[Aim]:
        """The values lead to the best scores, and ranks to what a skewed metric would hide."""
        comparison = comparison_of(pattern.task)
        values, *subtracted = sketch.values
        if subtracted:
            values = values - subtracted[0]
        known = ~np.isnan(values)
        higher = None if comparison.direction == "lower" else ()
        lower = None if comparison.direction == "higher" else ()
        scales = [capped_values(values[known])]
        if contrasting.rank_test(pattern.task.quantifiers):
            scores = normal_scores(values[known])
            if not _are_alike(scales[0], scores):
                scales.append(scores)
        aims = []
        for scale in scales:
            aimed_at = np.zeros(sketch.rows)
            aimed_at[known] = scale
            aims.append(Aim(aimed_at, known, higher, lower, comparison.name))
        return aims

    def drafted(self, material: Material) -> Keys:
        """Unless the user names a test, it has the one that holds up best for its comparison."""
        if material.metric is None or material.opening is None:
            raise InputError('Say which number to look at: --metric COLUMN, or metric="amount".')
        comparison = comparison_of(material.opening)
        test = NORMAL_SCORES
        if comparison.baseline is not None:
            test = WILCOXON if len(comparison.columns) > 1 else WELCH
        tests = {} if set(material.given_quantifiers) & set(contrasting.TESTS) else {test: ALPHA}
        return {
            "metric": {"column": material.metric, "direction": "either"},
            "antecedent": material.widest_antecedent(),
            "quantifiers": {"base": material.base, "effect_size": _WORTH_TELLING, **tests},
        }

    def weaker_quantifiers(self, base: int) -> list[Keys]:
        return [{"base": base, "effect_size": _WORTH_TELLING}]

    def view_query(self) -> str:
        metric = "concat(metric_column, ' − ' || nullif(minus_column, ''))"
        group = "coalesce(antecedent_text.text, 'true')"
        is_capped = "capped_mean <> mean or capped_rest_mean <> rest_mean"
        columns = [
            "stored.run_id",
            f"{viewing.RULE_ID} as rule_id",
            *viewing.texts("antecedent", "condition"),
            f"{metric} as metric",
            "case side when 1 then 'higher' when -1 then 'lower' else 'neither' end as side",
            "n, total, mean, rest_n, rest_mean",
            "case when has_baseline then baseline end as baseline",
            "shift, score, difference, effect_size",
            *viewing.P_VALUES,
            "confirmed",
            f"case when {is_capped} then capped_mean end as capped_mean",
            f"case when {is_capped} then capped_rest_mean end as capped_rest_mean",
            "has_blanks",
            *viewing.lengths("antecedent", "condition"),
            f"concat({group}, ' ⇒ ', claim, {viewing.UNDER_CONDITION}) as rule",
        ]
        source = "guha_contrasts stored left join guha_tests using (run_id, rule_key)"
        return viewing.query(columns, source, self.cedent_keys)

    def standing(self, rules: RuleSet) -> Standing:
        """On the scale of the values, a group's own spread counts too, so no outlier leads."""
        assert isinstance(rules, Contrasts)
        figures = rules.figures
        share = over(figures.n, figures.n + figures.rest_n)
        rows = figures.n
        squared_error = over(figures.group_variance, figures.n)
        if rules.comparison.baseline is None:
            rows = rows * (1 - share)
            squared_error = squared_error + over(figures.rest_variance, figures.rest_n)
        z = np.abs(figures.distance) * np.sqrt(rows)
        t = over(np.abs(rules.comparison.difference(figures)), np.sqrt(squared_error))
        is_ranked = ~np.isnan(figures.scaled_variance)
        size = np.nan_to_num(np.where(is_ranked, z, np.fmin(z, t))) + 1e-9 * figures.n
        strength = np.where(figures.side < 0, -size, size)
        # A group that lies against the task's direction comes after all that do not.
        strength *= np.where(rules.comparison.oriented(figures.side) < 0, 1e-6, 1)
        is_against_rest = rules.comparison.baseline is None
        return Standing(strength, np.zeros(len(rules), np.intp), share if is_against_rest else None)

    def sentence(self, rule: Account) -> str:
        return contrast_words.sentence(rule)

    def picture(self, rule: Account) -> Picture:
        return contrast_words.picture(rule)

    def figures_sql(self, rule: RuleSql) -> FiguresSql:
        comparison = comparison_of(rule.task)
        doubles = [rule.dialect.as_double(rule.measured[name]) for name in comparison.columns]
        value = " - ".join(doubles)
        inside = rule.antecedent
        outside = f"not ({rule.antecedent})"
        sums = {
            "n": f"count(case when {inside} then 1 end)",
            "total": f"coalesce(sum(case when {inside} then {value} end), 0)",
            "rest_n": f"count(case when {outside} then 1 end)",
            "rest_total": f"coalesce(sum(case when {outside} then {value} end), 0)",
        }
        score = {"higher": "shift", "lower": "(0 - shift)", "either": "abs(shift)"}
        figures = {
            "n": "n",
            "total": "total",
            "mean": "total / nullif(n, 0)",
            "rest_mean": "rest_total / nullif(rest_n, 0)",
            "shift": "mean - (total + rest_total) / nullif(n + rest_n, 0)",
            "score": f"sqrt(n) * {score[comparison.direction]}",
        }
        return FiguresSql(rule.condition, sums, figures)

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return ContrastEvidence(judge, comparison_of(pattern.task))


PROCEDURE = Contrast()
