"""What CF, UIC and KL share: each rule has one histogram or K×L table."""

from sqlguha.errors import Problem
from sqlguha.logic.findings import Distributions
from sqlguha.logic.rules import RuleSet
from sqlguha.procedures.family import FamilyProcedure
from sqlguha.procedures.standing import Standing
from sqlguha.quantifiers import bounds
from sqlguha.quantifiers.distributions import Gauges
from sqlguha.task.model import Task

WITH_COUNTS = "join guha_drawn using (run_id, rule_key)"
"""Adds each rule's measures, and its table as the text `counts`."""


class SingleProcedure(FamilyProcedure):
    gauges: Gauges
    """Its measures, for their names and limits. Each is a column of its view."""

    def quantifier_problems(self, task: Task) -> list[Problem]:
        return list(bounds.problems(task.quantifiers, self.gauges))

    def ranking_measures(self) -> list[str]:
        return list(self.gauges)

    def standing(self, rules: RuleSet) -> Standing:
        assert isinstance(rules, Distributions)
        return Standing.of_measure(rules.measures[self.listing.strength], rules.measures["n"])
