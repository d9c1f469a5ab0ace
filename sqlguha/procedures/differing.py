"""What SD4ft, SDCF and SDKL share: a plain procedure's table, on two sets of rows."""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Self

from pydantic import model_validator

from sqlguha.errors import Problem
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.evidence.distributions import DistributionPairEvidence
from sqlguha.logic.cedents import count_rules
from sqlguha.miners.base import Found
from sqlguha.miners.inputs import Pattern
from sqlguha.miners.sets import SETS, RestMiner, SetsMiner
from sqlguha.miners.tabulating import Tabulating
from sqlguha.procedures import viewing
from sqlguha.procedures.base import TableSql
from sqlguha.procedures.paired import PAIR_REMARKS, PairedProcedure, both_tables, in_pairs
from sqlguha.procedures.single import SingleProcedure
from sqlguha.procedures.storage import DistributionPairStorage
from sqlguha.quantifiers import bounds
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.distributions import Gauges
from sqlguha.render import phrases
from sqlguha.render.account import Account
from sqlguha.render.words import percent
from sqlguha.task.automatic import Keys, Material
from sqlguha.task.model import CedentSpec, Task


class SecondSetSpec(CedentSpec):
    """A cedent, or with `rest` all the rows outside the first set."""

    rest: bool = False

    @model_validator(mode="after")
    def _alone(self) -> Self:
        for key in "literals", "parts", "length":
            self._at_most_one("rest", key)
        return self


SET_SECTIONS = {"first_set": CedentSpec, "second_set": SecondSetSpec}
SET_REMARKS = {
    "first_set": "the group to compare",
    "second_set": "all other rows; or literals, as in the first set",
    **PAIR_REMARKS,
}
SET_COLUMNS = [
    "coalesce(first_set_text.text, 'true') as first_set",
    "case when second_set_no is null then 'the rest'"
    " else coalesce(second_set_text.text, 'true') end as second_set",
]
IN_SETS = "' in ', first_set, ' vs ', second_set"
"""Arguments of `concat`."""


def _is_against_the_rest(task: Task) -> bool:
    return task.section("second_set", SecondSetSpec).rest


class SetsProcedure(PairedProcedure):
    sides = SetsMiner.names
    group_roles = ("antecedent", "condition", "first_set")
    second_roles = ("second_set",)

    def cedent_keys_of(self, task: Task) -> tuple[str, ...]:
        if _is_against_the_rest(task):
            return tuple(key for key in self.cedent_keys if key != "second_set")
        return self.cedent_keys

    def candidates(self, pattern: Pattern) -> int:
        """The two sets may share attributes, but must not be the same."""
        if _is_against_the_rest(pattern.task):
            return super().candidates(pattern)
        cedents = list(pattern.cedents.values())
        twins = [list(pattern.cedents).index(role) for role in SETS]
        return count_rules(cedents, twins=twins) - count_rules(cedents, twins=twins, same=True)

    def sets_miner(
        self,
        pattern: Pattern,
        plain_miner: Callable[[Pattern], Tabulating[Found]],
        level: Fraction | None,
    ) -> SetsMiner[Found]:
        if _is_against_the_rest(pattern.task):
            return RestMiner(pattern, plain_miner, level)
        return SetsMiner(pattern, plain_miner, level)

    def drafted_sets(self, material: Material) -> Keys:
        """Each category of the plainest attribute, against the rest."""
        plainest = material.groupings()[0]
        return {"first_set": {"literals": [plainest.name]}, "second_set": {"rest": True}}

    def set_phrases(self, rule: Account) -> tuple[str, str]:
        first = phrases.those(rule.cedents["first_set"])
        if "second_set" in rule.cedents:
            return first, phrases.those(rule.cedents["second_set"])
        return first, "the others"

    def set_names(self, rule: Account) -> list[str]:
        return [rule.row[role] for role in SETS]

    def tables_sql(self, plain: TableSql, cedents: Mapping[str, str]) -> list[TableSql]:
        first = cedents["first_set"]
        second = cedents.get("second_set", f"not ({first})")
        return [plain.within(first), plain.within(second)]


class DistributionSetsProcedure(SetsProcedure):
    """The histogram or the K×L table of a `plain` procedure, on two sets."""

    plain: SingleProcedure
    cedent_keys = ("condition", *SETS)
    storage = DistributionPairStorage()

    @property
    def gauges(self) -> Gauges:
        return self.plain.gauges

    def subjects(self, task: Task) -> dict[str, str | None]:
        return self.plain.subjects(task)

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        yield from self.plain.layout_problems(task)

    def table_problems(self, quantifiers: Mapping[str, Setting]) -> list[Problem]:
        return list(bounds.problems(quantifiers, self.gauges))

    def view_sql_with(self, name_columns: list[str]) -> str:
        """`name_columns` name the subjects."""
        columns = [
            *name_columns,
            *viewing.texts("condition"),
            *SET_COLUMNS,
            *in_pairs(["counts", *self.gauges]),
            "gap",
        ]
        text = f"concat(label, {IN_SETS}, {viewing.UNDER_CONDITION})"
        return self.view_sql(columns, both_tables("guha_drawn"), self.cedent_keys, text)

    def sentence(self, rule: Account) -> str:
        first, second = self.set_phrases(rule)
        return (
            f"Among the {phrases.counted(rule, rule.cedents['condition'])}, "
            f"{' against '.join(rule.run.subjects)} differs between {first} and {second}: "
            f"{percent(rule.row['gap'])} of either group would have to move to make the two alike."
        )

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return DistributionPairEvidence(judge, pattern.subjects, self.listing.strength)
