"""IMPL: a conjunction that implies a disjunction, always or nearly so."""

import math
from collections.abc import Iterator

from sqlguha.errors import Problem
from sqlguha.procedures.classical import OR_4FT, Classical
from sqlguha.quantifiers.measures import Kind
from sqlguha.task.automatic import ALPHA, Keys, Material
from sqlguha.task.fitting import disjunctions
from sqlguha.task.model import PartSpec, Task


class Impl(Classical):
    name = "impl"
    quantifier_class = Kind.IMPLICATIONAL
    drafts_guided = False  # the scout seeks strong groups, and not certain ones
    adjective = "implicational"
    examples = "founded_implication or a critical implication"

    def with_defaults(self, task: Task) -> Task:
        succedent: PartSpec
        if task.succedent.parts:
            parts = [_disjunctive(part) for part in task.succedent.parts]
            succedent = task.succedent.model_copy(update={"parts": parts})
        else:
            succedent = _disjunctive(task.succedent)
        return task.model_copy(update={"succedent": succedent})

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        yield from disjunctions(task, "antecedent", f'Use "and", {OR_4FT}')
        (key, first), *others = task.succedent.keyed_parts("succedent")
        cause = "the succedent of impl is one disjunction."
        if others:
            yield Problem("succedent.parts", f"{cause} Merge the parts, {OR_4FT}")
        elif first.connective == "and" and first.length and first.length[1] > 1:
            yield Problem(f"{key}.connective", f'{cause} Use "or", {OR_4FT}')

    def drafted_quantifiers(self, material: Material) -> Keys:
        """A confidence of 0.9 says nothing of a succedent that is so frequent anyway."""
        shares = material.goal_shares()
        if not material.goals:
            shares = [item.rows[0] / item.total for item in material.items]
        halfway_to_certain = (1 + max(shares, default=0)) / 2
        least = max(0.9, math.ceil(halfway_to_certain * 1000) / 1000)
        return {"lower_critical_implication": {"p": least, "alpha": ALPHA}}


def _disjunctive(part: PartSpec) -> PartSpec:
    if part.given("connective"):
        return part
    return part.model_copy(update={"connective": "or"})


PROCEDURE = Impl()
