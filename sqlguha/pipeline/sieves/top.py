"""Keeping no more than so many rules: the best, or else the first."""

from dataclasses import replace

import numpy as np

from sqlguha.arrays import Array
from sqlguha.counting.coverage import Coverage
from sqlguha.errors import plural
from sqlguha.logic.literals import covering_view
from sqlguha.logic.rules import RuleSet
from sqlguha.miners.base import rule_limit
from sqlguha.miners.best import Best
from sqlguha.pipeline.sieves.base import Sieve, keeping
from sqlguha.pipeline.stages import Bound, Job, Outcome, SearchPlan
from sqlguha.task.model import TopSpec

DIVERSE_POOL = 50_000
"""Diverse rules are chosen among so many of the best."""


class Top(Sieve):
    def __init__(self, bound: Bound, top: TopSpec) -> None:
        super().__init__(bound)
        self._top = top
        self._by = top.by or bound.procedure.listing.strength
        self._pool = max(top.k, DIVERSE_POOL) if top.diverse else top.k

    def before(self, plan: SearchPlan) -> SearchPlan:
        if plan.needs_every_rule:
            return plan
        return replace(plan, best=(self._pool, self._by))

    def after(self, job: Job, outcome: Outcome) -> Outcome:
        best = Best[RuleSet](self._pool, lambda rules: job.miner.ranking(rules, self._by))
        best.add(outcome.rules)
        rules = best.rules
        if not len(rules):
            return keeping(outcome, rules)
        note = f"Only the best {plural(self._top.k, 'rule')} by {self._by} are kept"
        if self._top.diverse:
            note += ", of those with half their rows covered by no better one"
            if len(rules) == self._pool:
                note += f", among the best {self._pool:,}"
            rules = self._diverse(job, rules)
        return replace(keeping(outcome, rules), notes=[f"{note}.", *outcome.notes])

    def _diverse(self, job: Job, ranked: RuleSet) -> RuleSet:
        """Each rule in turn is taken if at least half of its rows are covered by none before it."""
        engine = self.bound.engine
        table = job.plan.table
        roles = ranked.cedents.keys() - set(self.bound.procedure.second_roles)
        coverage = Coverage(engine, table, ranked, roles, covering_view(self.task.missing))
        weights = table.weights(engine)
        chosen: list[int] = []
        uncovered = np.array(~np.uint64(0))
        for rule in range(len(ranked)):
            rows = coverage.rows_of(rule)
            new_rows = rows & uncovered
            if new_rows.any() and 2 * _total(new_rows, weights) >= _total(rows, weights):
                chosen.append(rule)
                uncovered = uncovered & ~rows
                if len(chosen) == self._top.k:
                    break
        return ranked.take(np.array(chosen, np.intp))


class RuleLimit(Sieve):
    """Keeps the first `limits.rules` rules, after a search that was let go past that limit."""

    def after(self, job: Job, outcome: Outcome) -> Outcome:
        most = self.task.limits.rules
        if len(outcome.rules) <= most:
            return outcome
        first = keeping(outcome, outcome.rules.take(np.arange(most)))
        return replace(first, stopped_at=rule_limit(most))


def _total(bits: Array, weights: Array | None) -> int:
    """The total weight of the stored rows whose bits are set."""
    if weights is None:
        return int(np.bitwise_count(bits).sum())
    return int(weights @ np.unpackbits(bits.view(np.uint8), count=len(weights)))
