"""ASSOC: two conjunctions that occur together more than they would by themselves."""

from collections.abc import Iterator

from sqlguha.errors import Problem
from sqlguha.procedures.classical import OR_4FT, Classical
from sqlguha.quantifiers.measures import Kind
from sqlguha.task.automatic import ALPHA, Keys, Material
from sqlguha.task.fitting import disjunctions
from sqlguha.task.model import Task


class Assoc(Classical):
    name = "assoc"
    quantifier_class = Kind.ASSOCIATIONAL
    adjective = "associational"
    examples = "fisher, chi_square or simple_deviation"

    def layout_problems(self, task: Task) -> Iterator[Problem]:
        for key in "antecedent", "succedent":
            yield from disjunctions(task, key, f'Use "and", {OR_4FT}')

    def drafted_quantifiers(self, material: Material) -> Keys:
        return {"fisher": ALPHA}


PROCEDURE = Assoc()
