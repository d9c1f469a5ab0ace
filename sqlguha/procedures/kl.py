"""KL-Miner: `rows × columns / condition`, the conditions under which two attributes depend."""

from collections.abc import Iterator
from fractions import Fraction

from sqlguha.errors import Problem
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.evidence.distributions import CrossTableEvidence
from sqlguha.logic.literals import Attribute
from sqlguha.miners.distribution import CrossTableMiner
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.procedures import viewing
from sqlguha.procedures.family import SIGNIFICANCE_REMARK
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.single import WITH_COUNTS, SingleProcedure
from sqlguha.procedures.storage import DistributionStorage
from sqlguha.procedures.subjects import (
    TABLE_REMARK,
    TableSpec,
    check_size,
    table_of,
    table_problems,
)
from sqlguha.progress import Watch
from sqlguha.quantifiers import distributions
from sqlguha.render import phrases, pictures
from sqlguha.render.account import Account
from sqlguha.render.words import joined
from sqlguha.task.automatic import Keys, Material
from sqlguha.task.model import Task

NAME_COLUMNS = ["first_name as row_attribute", "second_name as column_attribute"]


class Kl(SingleProcedure):
    name = "kl"
    cedent_keys = ("condition",)
    sections = {"table": TableSpec}
    gauges = distributions.of_tables()
    storage = DistributionStorage()
    listing = Listing(
        view="kl_rules",
        strength="cramers_v",
        compared="cramers_v",
        shown=("chi_square", "cramers_v", "kendall"),
        meanings={
            "cramers_v": "dependence, from 0 to 1",
            "chi_square": "how far the counts are from independence",
            "kendall": "from −1 (opposite order) to 1 (the same order)",
        },
        lower_is_stronger=("conditional_entropy",),
    )
    remarks = {"cramers_v": "dependence, from 0 to 1", **TABLE_REMARK, **SIGNIFICANCE_REMARK}

    def subjects(self, task: Task) -> dict[str, str | None]:
        return {"table.rows": table_of(task).rows, "table.columns": table_of(task).columns}

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        return table_problems(task)

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> CrossTableMiner:
        check_size("table", pattern, sample)
        return CrossTableMiner(pattern, sample, level, watch)

    def drafted_pattern(self, material: Material) -> Keys:
        target = material.target
        crossed = crossed_attribute(material)
        return {
            "table": {"rows": crossed.name, "columns": target.name},
            "condition": material.cedent(0, 2, crossed),
        }

    def drafted_effect(self) -> Keys:
        return {"cramers_v": 0.2}

    def view_query(self) -> str:
        columns = [*NAME_COLUMNS, *viewing.texts("condition"), "counts", *self.gauges]
        text = f"concat(label, {viewing.UNDER_CONDITION})"
        return self.view_sql(columns, WITH_COUNTS, self.cedent_keys, text)

    def sentence(self, rule: Account) -> str:
        group = phrases.counted(rule, rule.cedents["condition"], count=rule.row["n"])
        both = joined(rule.run.subjects)
        dependence = rule.row["cramers_v"]
        if dependence is None:
            return f"Among the {group}, {both} show no dependence."
        return f"Among the {group}, {both} show a dependence of {dependence:.2f} (Cramér's V)."

    def picture(self, rule: Account) -> pictures.Picture:
        return pictures.of_tables(rule.counts, [""])

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return CrossTableEvidence(judge, pattern.subjects, self.listing.strength)


def crossed_attribute(material: Material) -> Attribute:
    """What a draft crosses with the target. The plainest attribute is left to make sets of."""
    plainest, *others = material.groupings()
    return others[0] if others else plainest


PROCEDURE = Kl()
