"""SD4ft-Miner: a 4ft rule whose four-fold table differs between two sets of rows."""

from collections.abc import Mapping
from fractions import Fraction

from sqlguha.errors import Problem
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.logic.rules import ROLES, Rules
from sqlguha.miners.fourfold import FourfoldMiner
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.miners.sets import SETS, SetsMiner
from sqlguha.procedures import paired, viewing
from sqlguha.procedures.differing import (
    IN_SETS,
    SET_COLUMNS,
    SET_REMARKS,
    SET_SECTIONS,
    SetsProcedure,
)
from sqlguha.procedures.storage import FourfoldPairStorage
from sqlguha.progress import Watch
from sqlguha.quantifiers import distributions
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.distributions import Gauges
from sqlguha.render import phrases, pictures
from sqlguha.render.account import Account
from sqlguha.task.automatic import Keys, Material


class Sd4ft(SetsProcedure):
    name = "sd4ft"
    cedent_keys = (*ROLES, *SETS)
    sections = SET_SECTIONS
    storage = FourfoldPairStorage()
    listing = paired.fourfold_listing("sd4ft_rules")
    remarks = SET_REMARKS

    @property
    def gauges(self) -> Gauges:
        return distributions.of_fourfolds()

    def table_problems(self, quantifiers: Mapping[str, Setting]) -> list[Problem]:
        return paired.fourfold_problems(quantifiers)

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> SetsMiner[Rules]:
        return self.sets_miner(pattern, lambda one: FourfoldMiner(one, sample, None, watch), level)

    def drafted_pattern(self, material: Material) -> Keys:
        return {
            "antecedent": material.cedent(1, 2, material.groupings()[0]),
            "succedent": material.succedent(),
            **self.drafted_sets(material),
        }

    def drafted_effect(self) -> Keys:
        return {"difference": {"confidence": 0.1}}

    def view_query(self) -> str:
        columns = [*viewing.texts(*ROLES), *SET_COLUMNS, *paired.fourfold_columns()]
        text = f"ltrim(concat({viewing.IF_THEN}, {IN_SETS}, {viewing.UNDER_CONDITION}))"
        return self.view_sql(columns, paired.both_tables("guha_measured"), self.cedent_keys, text)

    def sentence(self, rule: Account) -> str:
        group = phrases.counted(rule, rule.cedents["condition"], rule.cedents["antecedent"])
        outcome = phrases.outcome(rule.cedents["succedent"])
        first_set, second_set = self.set_phrases(rule)
        first_share, second_share = map(phrases.share, rule.tables)
        return (
            f"Take the {group}. {outcome} in {first_share} of {first_set}, "
            f"and in {second_share} of {second_set}."
        )

    def picture(self, rule: Account) -> pictures.Picture:
        tables = dict(zip(self.set_names(rule), rule.tables, strict=True))
        return pictures.of_fourfolds(tables, rule.run.unit)

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return paired.fourfold_evidence(pattern, judge, self.sides)


PROCEDURE = Sd4ft()
