"""CF-Miner: `histogram / condition`, the conditions under which categories are spread notably."""

from collections.abc import Iterator
from fractions import Fraction

from sqlguha.errors import Problem
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.evidence.distributions import HistogramEvidence
from sqlguha.miners.distribution import HistogramMiner
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.procedures import viewing
from sqlguha.procedures.family import SIGNIFICANCE_REMARK
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.single import WITH_COUNTS, SingleProcedure
from sqlguha.procedures.storage import DistributionStorage
from sqlguha.procedures.subjects import HISTOGRAM_REMARK, HistogramSpec, check_size, histogram_of
from sqlguha.progress import Watch
from sqlguha.quantifiers import distributions
from sqlguha.render import phrases, pictures
from sqlguha.render.account import Account
from sqlguha.render.words import percent
from sqlguha.task.automatic import Keys, Material
from sqlguha.task.fitting import out_of_place
from sqlguha.task.model import Task


class Cf(SingleProcedure):
    name = "cf"
    cedent_keys = ("condition",)
    sections = {"histogram": HistogramSpec}
    gauges = distributions.of_histograms()
    storage = DistributionStorage()
    listing = Listing(
        view="cf_rules",
        strength="distance",
        compared="distance",
        shown=("distance", "counts"),
        meanings={
            "distance": "the share of its {unit}s that must move to give the spread without its "
            "condition"
        },
    )
    remarks = {
        "distance": "this share of the rows lies otherwise than in the whole table",
        **HISTOGRAM_REMARK,
        **SIGNIFICANCE_REMARK,
    }

    def subjects(self, task: Task) -> dict[str, str | None]:
        return {"histogram.attribute": histogram_of(task).attribute}

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        if histogram_of(task).given("weights"):
            yield from out_of_place(task, ["histogram.weights"])

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> HistogramMiner:
        check_size("histogram", pattern, sample)
        return HistogramMiner(pattern, sample, histogram_of(pattern.task).step, level, watch)

    def drafted_pattern(self, material: Material) -> Keys:
        target = material.target
        return {"histogram": {"attribute": target.name}, "condition": material.cedent(1, 2)}

    def drafted_effect(self) -> Keys:
        return {"distance": 0.2}

    def view_query(self) -> str:
        columns = ["first_name as attribute", *viewing.texts("condition"), "counts", *self.gauges]
        text = f"concat(label, {viewing.UNDER_CONDITION})"
        return self.view_sql(columns, WITH_COUNTS, self.cedent_keys, text)

    def sentence(self, rule: Account) -> str:
        row = rule.row
        group = phrases.counted(rule, rule.cedents["condition"], count=row["n"])
        whole = phrases.counted(rule)
        return (
            f"Among the {group}, the values of {row['attribute']} are spread as {row['counts']}; "
            f"{percent(row['distance'])} of them would have to move to match all {whole}."
        )

    def picture(self, rule: Account) -> pictures.Picture:
        return pictures.of_histograms(rule.counts, [f"these {rule.run.unit}s"])

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return HistogramEvidence(judge, pattern.subjects, self.listing.strength)


PROCEDURE = Cf()
