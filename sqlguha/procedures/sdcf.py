"""SDCF-Miner: a histogram that differs between two sets of rows."""

from fractions import Fraction

from sqlguha.logic.findings import Distributions
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.miners.sets import SetsMiner
from sqlguha.procedures import cf
from sqlguha.procedures.differing import SET_REMARKS, SET_SECTIONS, DistributionSetsProcedure
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.paired import GAP_MEANING
from sqlguha.procedures.subjects import HISTOGRAM_REMARK
from sqlguha.progress import Watch
from sqlguha.render import pictures
from sqlguha.render.account import Account
from sqlguha.task.automatic import Keys, Material


class Sdcf(DistributionSetsProcedure):
    name = "sdcf"
    plain = cf.PROCEDURE
    sections = {**SET_SECTIONS, **plain.sections}
    listing = Listing(
        view="sdcf_rules",
        strength="gap",
        compared="gap",
        shown=("gap", "counts1", "counts2"),
        meanings=GAP_MEANING,
        size="n1 + n2",
        group="n1 + n2",
    )
    remarks = SET_REMARKS | HISTOGRAM_REMARK

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> SetsMiner[Distributions]:
        return self.sets_miner(
            pattern, lambda one: self.plain.miner(one, sample, None, watch), level
        )

    def drafted_pattern(self, material: Material) -> Keys:
        return {
            "histogram": {"attribute": material.target.name},
            "condition": material.cedent(0, 1, material.groupings()[0]),
            **self.drafted_sets(material),
        }

    def drafted_effect(self) -> Keys:
        return {"difference": {"distance": 0.1}}

    def view_query(self) -> str:
        return self.view_sql_with(["first_name as attribute"])

    def picture(self, rule: Account) -> pictures.Picture:
        return pictures.of_histograms(rule.counts, self.set_names(rule))


PROCEDURE = Sdcf()
