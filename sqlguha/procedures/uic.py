"""UIC-Miner: `antecedent raises categories / condition`, above all for rare categories."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

from sqlguha.errors import Problem, refusal, suggest
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.evidence.distributions import RaisingEvidence
from sqlguha.miners.distribution import RaisingMiner
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.procedures import viewing
from sqlguha.procedures.base import TableSql
from sqlguha.procedures.family import SIGNIFICANCE_REMARK
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.single import WITH_COUNTS, SingleProcedure
from sqlguha.procedures.storage import DistributionStorage
from sqlguha.procedures.subjects import HISTOGRAM_REMARK, HistogramSpec, check_size, histogram_of
from sqlguha.progress import Watch
from sqlguha.quantifiers import distributions
from sqlguha.render import phrases, pictures
from sqlguha.render.account import Account
from sqlguha.task.automatic import Keys, Material
from sqlguha.task.fitting import out_of_place
from sqlguha.task.model import Task


class Uic(SingleProcedure):
    name = "uic"
    cedent_keys = ("antecedent", "condition")
    sections = {"histogram": HistogramSpec}
    gauges = distributions.of_raised()
    storage = DistributionStorage(parts=2)
    listing = Listing(
        view="uic_rules",
        strength="score",
        compared="score",
        shown=("score", "lift", "counts"),
        meanings={
            "score": "how much the weighted categories are raised",
            "lift": "how many times more often that is than usual",
        },
    )
    remarks = {
        "score": "the weighted categories are this much above their usual share",
        **HISTOGRAM_REMARK,
        **SIGNIFICANCE_REMARK,
    }

    def subjects(self, task: Task) -> dict[str, str | None]:
        return {"histogram.attribute": histogram_of(task).attribute}

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        histogram = histogram_of(task)
        if histogram.given("step"):
            yield from out_of_place(task, ["histogram.step"])
        if not histogram.weights:
            yield Problem("histogram.weights", "is missing. Weigh the categories: { rare = 1 }.")

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> RaisingMiner:
        check_size("histogram", pattern, sample)
        [target] = pattern.subjects
        weights = histogram_of(pattern.task).weights or {}
        for name in weights:
            if sample.rows and name not in target.categories:
                remedy = suggest(name, target.categories)
                raise refusal("histogram.weights", f"{target.name} has no {name!r}. {remedy}")
        return RaisingMiner(pattern, sample, weights, level, watch)

    def drafted_pattern(self, material: Material) -> Keys:
        target = material.target
        rarest = target.categories[target.rows.index(min(target.rows[:-1]))]
        raised = material.goals[0].target.categories or [rarest]
        return {
            "histogram": {"attribute": target.name, "weights": dict.fromkeys(raised, 1)},
            "antecedent": material.cedent(1, 2),
        }

    def drafted_effect(self) -> Keys:
        return {"score": 0.5}

    def view_query(self) -> str:
        columns = [
            "first_name as attribute",
            "label as target",
            *viewing.texts(*self.cedent_keys),
            "counts",
            *self.gauges,
        ]
        text = f"ltrim(concat(antecedent_text.text, ' raises ', label, {viewing.UNDER_CONDITION}))"
        return self.view_sql(columns, WITH_COUNTS, self.cedent_keys, text)

    def sentence(self, rule: Account) -> str:
        row = rule.row
        condition = rule.cedents["condition"]
        group = phrases.counted(rule, rule.cedents["antecedent"], condition, count=row["n"])
        verb = "has" if row["hits"] == 1 else "have"
        claim = f"Of the {group}, {row['hits']:,} {verb} {row['target']}"
        if row["lift"] is None:
            return f"{claim}."
        whole = phrases.counted(rule, condition)
        return f"{claim}, which is {row['lift']:.2f} times the share among all {whole}."

    def picture(self, rule: Account) -> pictures.Picture:
        sides = [f"these {rule.run.unit}s", "all that they are compared with"]
        return pictures.of_histograms(rule.counts, sides)

    def tables_sql(self, plain: TableSql, cedents: Mapping[str, str]) -> list[TableSql]:
        return [plain.within(plain.antecedent), plain]

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return RaisingEvidence(judge, pattern.subjects, self.listing.strength)


PROCEDURE = Uic()
