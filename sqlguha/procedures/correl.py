"""CORREL: `(x corr y) / condition`, two columns whose ranks go together."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product

import numpy as np

from sqlguha.errors import Problem
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.evidence.correlations import CorrelationEvidence
from sqlguha.logic.cedents import Cedent, Choice, count_rules
from sqlguha.logic.findings import Correlations
from sqlguha.logic.rules import RuleSet
from sqlguha.miners.correlation import CorrelationMiner, Pair
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.procedures import viewing
from sqlguha.procedures.base import Procedure
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.standing import Standing
from sqlguha.procedures.storage import CorrelationStorage
from sqlguha.progress import Watch
from sqlguha.quantifiers import correlational
from sqlguha.quantifiers.correlational import Direction, RankJudge
from sqlguha.render import phrases, pictures
from sqlguha.render.account import Account
from sqlguha.task.automatic import ALPHA, Keys, Material, undraftable
from sqlguha.task.fitting import disjunctions
from sqlguha.task.model import Spec, Task
from sqlguha.task.values import OneOrMore


class CorrelationSpec(Spec):
    """The columns that CORREL compares: each of `x` with each of `y`."""

    x: OneOrMore = []
    y: OneOrMore = []
    direction: Direction = "positive"


def _section(task: Task) -> CorrelationSpec:
    return task.section("correlation", CorrelationSpec)


def _sides(task: Task) -> dict[str, list[str]]:
    return {"correlation.x": _section(task).x, "correlation.y": _section(task).y}


class Correl(Procedure):
    name = "correl"
    cedent_keys = ("condition",)
    sections = {"correlation": CorrelationSpec}
    usual_test = "spearman"
    storage = CorrelationStorage()
    listing = Listing(
        view="correl_rules",
        strength="coefficient",
        compared="coefficient",
        shown=("coefficient",),
        meanings={"coefficient": "from −1 (opposite order) to 1 (the same order)"},
        signed=("coefficient",),
    )
    remarks = {
        "correlation": "each x is ranked against each y",
        "spearman": "Spearman's test; with the correction, the chance of any false rule",
    }
    cost_remark = (
        "That finds the conditions. Ranking adds a pass for each pair and each set of attributes."
    )

    def measured(self, task: Task) -> list[tuple[str, str]]:
        return [(key, name) for key, names in _sides(task).items() for name in names]

    def quantifier_problems(self, task: Task) -> list[Problem]:
        return correlational.problems(task.quantifiers, self.name)

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        for key, names in _sides(task).items():
            if not names:
                yield Problem(key, "is missing. Name a numeric column, or some.")
        yield from disjunctions(task, "condition")

    def levels(self, task: Task) -> dict[str, Fraction]:
        return correlational.levels(task.quantifiers)

    def ranking_measures(self) -> list[str]:
        return ["coefficient", "n"]

    def candidates(self, pattern: Pattern) -> int:
        return sum(_conditions_of(pair, pattern.cedents["condition"]) for pair in _pairs(pattern))

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> CorrelationMiner:
        task = pattern.task
        judge = RankJudge(task.quantifiers, _section(task).direction, level, task.is_corrected)
        return CorrelationMiner(pattern, sample, _pairs(pattern), judge, watch)

    def drafted(self, material: Material) -> Keys:
        numeric = list(material.numeric)
        if len(numeric) < 2 or not material.has_target_and_predictors:
            raise undraftable(self.name, "two numeric columns")
        return {
            "correlation": {"x": numeric[:-1], "y": numeric[1:], "direction": "either"},
            "condition": material.cedent(0, 1),
            "quantifiers": {"base": material.base, "spearman": ALPHA},
        }

    def view_query(self) -> str:
        columns = [
            "stored.run_id",
            f"{viewing.RULE_ID} as rule_id",
            "x, y",
            *viewing.texts("condition"),
            "n, method, coefficient",
            *viewing.P_VALUES,
            "confirmed",
            *viewing.lengths("condition"),
            f"concat(x, ' corr ', y, {viewing.UNDER_CONDITION}) as rule",
        ]
        source = "guha_correlations stored left join guha_tests using (run_id, rule_key)"
        return viewing.query(columns, source, ["condition"])

    def standing(self, rules: RuleSet) -> Standing:
        assert isinstance(rules, Correlations)
        return Standing.of_measure(np.abs(rules.coefficient), rules.n, rules.pair)

    def sentence(self, rule: Account) -> str:
        row = rule.row
        group = phrases.counted(rule, rule.cedents["condition"], count=row["n"])
        if row["n"] < rule.run.rows:  # the store does not say whether the two columns have blanks
            group += ", counting only those with both values"
        way = "rises" if row["coefficient"] > 0 else "falls"
        figure = f"rank correlation {row['coefficient']:.2f}"
        return f"Among the {group}, {row['y']} {way} as {row['x']} rises ({figure})."

    def picture(self, rule: Account) -> pictures.Picture:
        return pictures.of_correlation(rule.row["x"], rule.row["y"], rule.row["coefficient"])

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return CorrelationEvidence(judge)


def _pairs(pattern: Pattern) -> list[Pair]:
    """Each pair of different columns once, whichever comes first. None, if no data was read."""
    section = _section(pattern.task)
    measured = pattern.measured
    places = {name: place for place, name in enumerate(measured)}
    pairs: dict[frozenset[str], Pair] = {}
    for x, y in product(section.x, section.y):
        if x != y and x in measured and y in measured:
            pair = Pair((x, y), (places[x], places[y]), measured[x] | measured[y])
            pairs.setdefault(frozenset((x, y)), pair)
    return list(pairs.values())


def _conditions_of(pair: Pair, condition: Cedent) -> int:
    def literals(choice: Choice, basic: bool) -> int:
        return 0 if choice.attribute in pair.barred else choice.ways(basic)

    return count_rules([condition], literals)


PROCEDURE = Correl()
