"""What a sieve is."""

from abc import ABC, abstractmethod
from dataclasses import replace
from fractions import Fraction

from sqlguha.logic.rules import RuleSet
from sqlguha.pipeline.stages import Bound, Job, Outcome, Plan
from sqlguha.task.model import Limits


class Sieve(ABC):
    """It holds no state: what `before` leaves for `after` is in the plan."""

    def __init__(self, bound: Bound) -> None:
        self.bound = bound
        self.task = bound.task

    def before(self, plan: Plan) -> Plan:
        """May set α, split the rows, or ask the search to prune for it."""
        return plan

    @abstractmethod
    def after(self, job: Job, outcome: Outcome) -> Outcome:
        """The job's miner can still count."""

    @property
    def alpha(self) -> Fraction | None:
        """That of the task's statistical tests, if it has any."""
        return min(self.bound.procedure.levels(self.task).values(), default=None)


def for_every_rule(plan: Plan) -> Plan:
    """`limits.rules` is about the rules that are kept, so a low one does not stop the search."""
    return replace(plan, needs_every_rule=True, most=max(plan.most, Limits().rules))


def with_note(outcome: Outcome, note: str) -> Outcome:
    return replace(outcome, notes=[*outcome.notes, note])


def keeping(outcome: Outcome, rules: RuleSet) -> Outcome:
    """With only some of its rules, and what follows from those."""
    if outcome.deductions is None:
        return replace(outcome, rules=rules)
    return replace(outcome, rules=rules, deductions=outcome.deductions.of_primes(rules.keys))
