"""Allowing for the number of tests, so that chance is unlikely to give even one rule."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import plural
from sqlguha.logic.rules import RuleSet
from sqlguha.logic.scales import label
from sqlguha.pipeline.sieves.base import Sieve, for_every_rule, with_note
from sqlguha.pipeline.stages import Bound, Job, Outcome, SearchPlan
from sqlguha.quantifiers import corrections

_ANY_FALSE = "the chance of even one false rule"
_FALSE_SHARE = "the expected share of false rules"
_PROMISES = {
    "bonferroni": ("Bonferroni's correction", _ANY_FALSE),
    "holm": ("Holm's correction", _ANY_FALSE),
    "layered": ("A layered correction", _ANY_FALSE),
    "fdr": ("Benjamini and Hochberg's correction", _FALSE_SHARE),
    "fdr_by": ("Benjamini and Yekutieli's correction", _FALSE_SHARE),
}
_WORTH_A_WARNING = Fraction(1, 10)
"""There is a warning if α × candidates is at least this."""


class Correction(Sieve):
    def before(self, plan: SearchPlan) -> SearchPlan:
        """The search tests at the highest level that the correction could let pass."""
        assert self.alpha
        plan = for_every_rule(plan)
        if layers := self.bound.layers:
            return replace(plan, level=self.alpha / layers.least_charge)
        method = self.task.correction
        level = corrections.highest_level(method, self.alpha, self.bound.candidates, plan.most)
        return replace(plan, level=level)

    def after(self, job: Job, outcome: Outcome) -> Outcome:
        rules = outcome.rules
        assert self.alpha
        assert rules.p_value is not None
        method = self.task.correction
        if layers := self.bound.layers:
            adjusted = np.minimum(rules.p_value * layers.charges(rules), 1)
        else:
            adjusted = corrections.adjusted(method, rules.p_value, self.bound.candidates)
        kept = np.flatnonzero(corrections.passes(adjusted, self.alpha))
        outcome = replace(outcome, rules=replace(rules, adjusted_p_value=adjusted).take(kept))
        if not len(kept):
            return outcome
        return with_note(outcome, f"{promise(method, self.alpha, self.bound.candidates)}.")


class WarningOfChance(Sieve):
    """In place of a correction: it keeps every rule, and says how many may be false."""

    def after(self, job: Job, outcome: Outcome) -> Outcome:
        warning = self._warning()
        if warning and len(outcome.rules):
            return with_note(outcome, warning)
        return outcome

    def _warning(self) -> str | None:
        is_weakened = self.bound.request.weakened
        if self.alpha is None:
            untested = "These rules are unconfirmed: they were not tested against chance."
            return untested if is_weakened else None
        expected = self.alpha * self.bound.candidates
        by_chance = f"chance alone could give up to about {plural(max(1, round(expected)), 'rule')}"
        if self.task.is_guided:  # it picks the best of far more candidates than it counts
            by_chance = "chance alone could give any of them"
        if is_weakened:
            return f"These rules are unconfirmed: with no correction, {by_chance}."
        if expected < _WORTH_A_WARNING:
            return None
        return (
            f"Without a correction, {by_chance} at this α. To rule that out, put "
            'correction = "holm" at the top of the task, or add --with correction=holm.'
        )


def bonferroni_levels(bound: Bound, rules: RuleSet) -> Array:
    """(rules,): the part of a corrected task's α that each rule has to itself."""
    alpha = min(bound.procedure.levels(bound.task).values())
    if bound.layers:
        return np.asarray(float(alpha) / bound.layers.charges(rules))
    return np.full(len(rules), float(alpha / max(1, bound.candidates)))


def promise(method: str, alpha: Fraction, tests: int) -> str:
    """
    >>> promise("holm", Fraction(1, 20), 3)
    "Holm's correction for 3 tests keeps the chance of even one false rule within 0.05"
    """
    name, what = _PROMISES[method]
    if method == "layered":
        return f"{name} keeps {what} within {label(float(alpha))}"
    return f"{name} for {plural(tests, 'test')} keeps {what} within {label(float(alpha))}"
