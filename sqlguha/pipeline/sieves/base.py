"""What a sieve is."""

from abc import ABC, abstractmethod
from dataclasses import replace
from fractions import Fraction

from sqlguha.logic.rules import RuleSet
from sqlguha.pipeline.stages import Bound, Job, Outcome, SearchPlan
from sqlguha.task.model import Limits


class Sieve(ABC):
    """It holds no state: what `before` leaves for `after` is in the plan."""

    def __init__(self, bound: Bound) -> None:
        self.bound = bound
        self.task = bound.task

    def before(self, plan: SearchPlan) -> SearchPlan:
        """May set α, split the rows, or ask the search to prune for it."""
        return plan

    @abstractmethod
    def after(self, job: Job, outcome: Outcome) -> Outcome:
        """The outcome with some rules dropped or marked. `job.miner` can count further."""

    @property
    def alpha(self) -> Fraction | None:
        """The smallest α among the task's statistical tests, or None if it has none."""
        return min(self.bound.procedure.levels(self.task).values(), default=None)


def for_every_rule(plan: SearchPlan) -> SearchPlan:
    """Have the search give all true rules, and not only the best or the first.

    A low `limits.rules` then does not stop it. `RuleLimit` applies that to the rules that are kept.
    """
    return replace(plan, needs_every_rule=True, most=max(plan.most, Limits().rules))


def with_note(outcome: Outcome, note: str) -> Outcome:
    return replace(outcome, notes=[*outcome.notes, note])


def keeping(outcome: Outcome, rules: RuleSet) -> Outcome:
    """With only some of its rules, and what follows from those."""
    if outcome.deductions is None:
        return replace(outcome, rules=rules)
    return replace(outcome, rules=rules, deductions=outcome.deductions.of_primes(rules.keys))
