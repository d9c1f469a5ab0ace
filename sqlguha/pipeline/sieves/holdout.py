"""Trying the rules on rows that the search never saw. Those that fail are marked, not dropped."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from sqlguha.errors import plural
from sqlguha.pipeline.retrying import retried
from sqlguha.pipeline.samples import sample_of
from sqlguha.pipeline.sieves.base import Sieve, with_note
from sqlguha.pipeline.sieves.correction import promise
from sqlguha.pipeline.stages import Bound, Job, Outcome, SearchPlan
from sqlguha.quantifiers import corrections
from sqlguha.task.model import HoldoutSpec


class Holdout(Sieve):
    def __init__(self, bound: Bound, holdout: HoldoutSpec) -> None:
        super().__init__(bound)
        self._holdout = holdout

    def before(self, plan: SearchPlan) -> SearchPlan:
        """Splitting drops the data's own table, so only the plan's tables exist from here on."""
        has_columns = self.bound.data.attributes or plan.table.ranked
        if not has_columns:
            return plan
        holdout = self._holdout
        searched, held_out = plan.table.split(self.bound.engine, holdout.share, holdout.seed)
        return replace(plan, table=searched, held_out=held_out)

    def after(self, job: Job, outcome: Outcome) -> Outcome:
        """Tests on the holdout are always corrected, for the number of rules that are tried."""
        bound = self.bound
        held_out = job.plan.held_out
        rules = outcome.rules
        if held_out is None or not len(rules):
            return outcome
        bound.watch.stage("confirming")
        ratio = Fraction(held_out.rows, job.plan.table.rows)
        true, again = retried(bound.pattern, rules, sample_of(bound, held_out), ratio, bound.watch)
        figures = again.key_figures()
        promised = ""
        if self.alpha:
            assert again.p_value is not None
            method = self.task.correction
            if method in ("none", "layered"):
                method = "holm"
            adjusted = corrections.adjusted(method, np.where(true, again.p_value, 1), len(rules))
            true = true & corrections.passes(adjusted, self.alpha)
            figures |= {"p_value": again.p_value, "adjusted_p_value": adjusted}
            promised = f" There, {promise(method, self.alpha, len(rules))}."
        return with_note(
            replace(outcome, rules=replace(rules, confirmed=true, on_holdout=figures)),
            f"{plural(int(true.sum()), 'rule')} also held on the {plural(held_out.rows, 'row')} "
            f"that the search never saw; the column `confirmed` marks them.{promised}",
        )
