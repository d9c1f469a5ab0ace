"""Keeping only the rules that follow from no other."""

from dataclasses import replace

from sqlguha.pipeline.sieves.base import Sieve, for_every_rule
from sqlguha.pipeline.stages import Job, Outcome, SearchPlan


class Prime(Sieve):
    def before(self, plan: SearchPlan) -> SearchPlan:
        return for_every_rule(plan)

    def after(self, job: Job, outcome: Outcome) -> Outcome:
        rules, deductions = job.miner.primes(outcome.rules)
        return replace(outcome, rules=rules, deductions=deductions)
