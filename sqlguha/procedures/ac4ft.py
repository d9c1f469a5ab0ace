"""Ac4ft-Miner: action rules, whose four-fold table differs once some literals change."""

from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import TypeVar

from sqlguha.errors import Problem
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.logic.cedents import Choice, count_rules
from sqlguha.logic.rules import ROLES
from sqlguha.miners.changes import ChangesMiner
from sqlguha.miners.fourfold import FourfoldMiner
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.procedures import paired, viewing
from sqlguha.procedures.base import TableSql
from sqlguha.procedures.paired import PAIR_REMARKS, PairedProcedure
from sqlguha.procedures.storage import FourfoldPairStorage
from sqlguha.progress import Watch
from sqlguha.quantifiers import distributions
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.distributions import Gauges
from sqlguha.render import phrases, pictures
from sqlguha.render.account import Account
from sqlguha.task.automatic import Keys, Material
from sqlguha.task.fitting import disjunctions
from sqlguha.task.model import CedentSpec, PartSpec, Task
from sqlguha.task.outline import CedentPlan, usual_length

_SIDES_OF_RULE = ("antecedent", "succedent")
_FLEXIBLE = ("flexible_antecedent", "flexible_succedent")
_CHANGING_ROLES = ("antecedent_before", "antecedent_after", "succedent_before", "succedent_after")
_Part = TypeVar("_Part", bound=PartSpec)


class Ac4ft(PairedProcedure):
    name = "ac4ft"
    cedent_keys = (*ROLES, *_FLEXIBLE)
    changing_keys = _FLEXIBLE
    sections = dict.fromkeys(_FLEXIBLE, CedentSpec)
    sides = ChangesMiner.names
    group_roles = ("antecedent", "condition", "antecedent_before")
    second_roles = ("antecedent_after", "succedent_after")
    storage = FourfoldPairStorage()
    listing = paired.fourfold_listing("ac4ft_rules")
    remarks = {"flexible_antecedent": "what could be changed", **PAIR_REMARKS}

    @property
    def gauges(self) -> Gauges:
        return distributions.of_fourfolds()

    def table_problems(self, quantifiers: Mapping[str, Setting]) -> list[Problem]:
        return paired.fourfold_problems(quantifiers)

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        if not task.given(*_FLEXIBLE):
            yield Problem(_FLEXIBLE[0], "is missing. List the attributes that can be changed.")
        for key in _FLEXIBLE:
            yield from disjunctions(task, key)

    def cedent_plans(self, task: Task) -> list[CedentPlan]:
        """A flexible cedent gives two: as it is before the change, and after."""
        plans = [CedentPlan(key, key, task.cedent(key), _length(task, key)) for key in ROLES]
        for side, key in zip(_SIDES_OF_RULE, _FLEXIBLE, strict=True):
            spec = task.cedent(key)
            plans.append(CedentPlan(f"{side}_before", key, spec, _length(task, key)))
            plans.append(CedentPlan(f"{side}_after", key, _changed(spec), _length(task, key)))
        return plans

    def candidates(self, pattern: Pattern) -> int:
        """A flexible literal counts once for each other literal that it may become."""
        cedents = pattern.cedents
        changes: dict[int, Counter[bool]] = {}
        for side in _SIDES_OF_RULE:
            after = {one.attribute: one.literals for one in cedents[f"{side}_after"].choices}
            for choice in cedents[f"{side}_before"].choices:
                targets = after.get(choice.attribute, {})
                by_basic = changes.setdefault(id(choice), Counter())
                for literal, basic in choice.literals.items():
                    by_basic[basic] += len(targets) - 1 if literal in targets else len(targets)

        def ways(choice: Choice, basic: bool) -> int:
            if id(choice) in changes:
                return changes[id(choice)][basic]
            return choice.ways(basic)

        before = [cedent for role, cedent in cedents.items() if role not in self.second_roles]
        return count_rules(before, ways)

    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> ChangesMiner:
        miner = ChangesMiner(pattern, lambda one: FourfoldMiner(one, sample, None, watch), level)
        miner.succedent_changes = bool(pattern.task.given("flexible_succedent"))
        return miner

    def drafted_pattern(self, material: Material) -> Keys:
        plainest = material.groupings()[0]
        return {
            "antecedent": material.cedent(0, 1, plainest),
            "flexible_antecedent": {"literals": [plainest.name]},
            "succedent": material.succedent(),
        }

    def drafted_effect(self) -> Keys:
        return {"difference": {"confidence": 0.1}}

    def view_query(self) -> str:
        roles = (*ROLES, *_CHANGING_ROLES)
        columns = [*viewing.texts(*roles), *paired.fourfold_columns()]
        antecedent, succedent = map(_text_with_change, _SIDES_OF_RULE)
        text = f"ltrim(concat({antecedent}, ' ⇒ ', {succedent}, {viewing.UNDER_CONDITION}))"
        return self.view_sql(columns, paired.both_tables("guha_measured"), roles, text)

    def sentence(self, rule: Account) -> str:
        cedents = rule.cedents
        states = []
        for when, table in zip(self.sides, rule.tables, strict=True):
            rows = phrases.those(cedents[f"antecedent_{when}"])
            outcome = phrases.outcome(cedents["succedent"], cedents[f"succedent_{when}"])
            states.append(f"{rows}, {outcome} in {phrases.share(table)}")
        before, after = states
        group = phrases.counted(rule, cedents["condition"], cedents["antecedent"])
        return f"Take the {group}. In {before}; in {after}."

    def picture(self, rule: Account) -> pictures.Picture:
        return pictures.of_fourfolds(dict(zip(self.sides, rule.tables, strict=True)), rule.run.unit)

    def tables_sql(self, plain: TableSql, cedents: Mapping[str, str]) -> list[TableSql]:
        return [
            plain._replace(
                antecedent=f"{plain.antecedent} and {cedents[f'antecedent_{when}']}",
                succedent=f"{plain.succedent} and {cedents[f'succedent_{when}']}",
            )
            for when in self.sides
        ]

    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        return paired.fourfold_evidence(pattern, judge, self.sides)


def _length(task: Task, key: str) -> tuple[int, int]:
    """A stable cedent may be empty where a flexible one can stand for it."""
    if key == "antecedent":
        return 0, 2
    if key == "succedent":
        may_be_empty = bool(task.given("flexible_succedent"))
    else:
        may_be_empty = not task.given(key)
    return (0, 1) if may_be_empty else usual_length(key)


def _changed(spec: _Part) -> _Part:
    """What flexible literals may become: their `to`, or else any that they could generate."""
    literals = [one.model_copy(update={"categories": one.to}) for one in spec.literals]
    changes: Keys = {"literals": literals}
    if isinstance(spec, CedentSpec) and spec.parts:
        changes["parts"] = [_changed(part) for part in spec.parts]
    return spec.model_copy(update=changes)


def _text_with_change(side: str) -> str:
    change = f"'[' || {side}_before_text.text || ' → ' || {side}_after_text.text || ']'"
    return f"concat_ws(' ∧ ', {side}_text.text, {change})"


PROCEDURE = Ac4ft()
