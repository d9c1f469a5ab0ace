"""Keeping only the rules to which every literal adds something.

A *generalisation* of a rule lacks some of its literals. `A ∧ B ⇒ C` has three: `A ⇒ C`, `B ⇒ C`
and `⇒ C`. A rule is *productive* if it is stronger than all of them. It is *significant* if each
literal's gain also passes a test. The miner says what stronger means, and which test fits.

A disjunction is dropped as a whole, since dropping one of its literals would narrow the rule.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from math import comb

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side, spread
from sqlguha.errors import plural, refusal
from sqlguha.logic.rules import RuleSet
from sqlguha.miners.screening import Screen
from sqlguha.pipeline.samples import sample_of
from sqlguha.pipeline.sieves.base import Sieve, for_every_rule, with_note
from sqlguha.pipeline.sieves.correction import bonferroni_levels
from sqlguha.pipeline.stages import Job, Outcome, SearchPlan
from sqlguha.procedures.base import SomeMiner

_RULE_BY_RULE = ("none", "bonferroni", "layered")
"""The corrections whose verdict on a rule does not depend on the other rules."""
_UNCORRECTED_LEVEL = 0.05
_ROUNDING = 1 + 1e-9
"""Rounding must not fail a p-value that lies exactly on its level."""
_CELLS_AT_ONCE = 1 << 20
_KEPT = {
    "productive": "Only productive rules are kept: each is stronger than all its shorter forms.",
    "significant": "Only significant rules are kept: each literal adds more than chance would.",
}

_Question = Callable[[RuleSet, dict[str, Array], Array], Array]
"""Given rules, a generalisation of each and the formulas to count it within: which rules pass."""


class Productive(Sieve):
    def before(self, plan: SearchPlan) -> SearchPlan:
        """Holm's and the FDR corrections adjust a p-value by all the others, so they come first."""
        self._check_procedure(plan)
        if self.task.correction not in _RULE_BY_RULE or self.task.is_guided:
            return for_every_rule(plan)
        level = None
        if self.task.keep == "significant":
            level = float(plan.level) if plan.level else _UNCORRECTED_LEVEL
        return replace(plan, screen=Screen(self._kept, level))

    def _check_procedure(self, plan: SearchPlan) -> None:
        bound = self.bound
        miner = bound.procedure.miner(
            bound.pattern, sample_of(bound, plan.table), None, bound.watch
        )
        if not miner.generalised_roles:
            cause = f"{self.task.procedure} cannot compare a rule with a shorter one"
            raise refusal("keep", f'{cause}, so none is {self.task.keep}. Use "all".')

    def after(self, job: Job, outcome: Outcome) -> Outcome:
        rules = outcome.rules
        if job.plan.screen:
            left_out = self._screened_out(job)
            is_to_blame = job.miner.dropped.rules > 0 and not outcome.found
        elif len(rules):
            self.bound.watch.stage("generalising")
            outcome = replace(outcome, rules=rules.take(self._kept(job.miner, rules)))
            left_out = _left_out(len(rules) - len(outcome.rules))
            is_to_blame = not len(outcome.rules)
        else:
            return outcome
        if not len(outcome.rules):
            return replace(outcome, unproductive=is_to_blame)
        return with_note(outcome, f"{_KEPT[self.task.keep]}{left_out}")

    def _screened_out(self, job: Job) -> str:
        """Under a correction, it is not known which of them would have been true."""
        dropped = job.miner.dropped
        if self.task.is_corrected or job.miner.may_repeat():
            return ""
        is_partial = dropped.has_pruned or job.plan.best or job.miner.stopped_at
        return _left_out(dropped.rules, is_exact=not is_partial)

    def _kept(self, miner: SomeMiner, rules: RuleSet) -> Array:
        """Most rules fail without one literal, so the many other generalisations come last."""
        sifting = _Sifting(miner, rules)
        sifting.ask(miner.improves, dropped=1)
        if self.task.keep == "significant":

            def is_significant(some: RuleSet, general: dict[str, Array], within: Array) -> Array:
                p_values = miner.improvement_p_values(some, general, within)
                return np.asarray(p_values <= self._levels(some) * _ROUNDING)

            sifting.ask(is_significant, dropped=1)
        for dropped in range(2, sifting.longest + 1):
            sifting.ask(miner.improves, dropped)
        return np.flatnonzero(sifting.alive)

    def _levels(self, rules: RuleSet) -> Array:
        if self.task.is_corrected:
            return bonferroni_levels(self.bound, rules)
        return np.full(len(rules), _UNCORRECTED_LEVEL)


def _left_out(rules: int, is_exact: bool = True) -> str:
    """
    >>> _left_out(1), _left_out(1200, is_exact=False)
    (' That left out 1 true rule.', ' That left out at least 1,200 true rules.')
    """
    if not rules:
        return ""
    at_least = "" if is_exact else "at least "
    return f" That left out {at_least}{plural(rules, 'true rule')}."


class _Sifting:
    """Sets rules against their generalisations, and asks no more of a rule once it has failed."""

    def __init__(self, miner: SomeMiner, rules: RuleSet) -> None:
        self._miner = miner
        self._rules = rules
        self._terms = side_by_side(*(rules.cedents[role] for role in miner.generalised_roles))
        self._lengths = np.count_nonzero(self._terms, axis=1)
        cells_of_rule = rules.take(np.arange(1)).matrix().shape[1]
        self._at_once = max(1, _CELLS_AT_ONCE // max(1, cells_of_rule))
        self.alive = np.ones(len(rules), bool)

    @property
    def longest(self) -> int:
        """The most terms that a rule which is still alive has to drop."""
        return int(self._lengths[self.alive].max(initial=0))

    def ask(self, question: _Question, dropped: int) -> None:
        """For every way to drop so many terms. The fewer rules are left, the more ways at once."""
        ways_by_length = np.array([comb(length, dropped) for length in range(self.longest + 1)])
        ways = np.zeros(len(self._rules), np.int64)
        ways[self.alive] = ways_by_length[self._lengths[self.alive]]
        all_masks = _masks(dropped)
        done = 0
        while len(waiting := np.flatnonzero(self.alive & (ways > done))):
            ways_left = ways[waiting] - done
            step = min(max(1, self._at_once // len(waiting)), int(ways_left.max()))
            masks = np.fromiter(islice(all_masks, step), np.int64)
            owners, chosen = spread(np.zeros_like(waiting), np.minimum(ways_left, step))
            for start in range(0, len(owners), self._at_once):
                span = slice(start, start + self._at_once)
                self._ask_once(question, waiting[owners[span]], masks[chosen[span]])
            done += step

    def _ask_once(self, question: _Question, places: Array, masks: Array) -> None:
        """Bit j of a rule's mask drops the jth of its terms. A dropped term leaves a 0 behind."""
        self._miner.watch.check()
        terms = pick(self._terms, places)
        dropped = np.zeros_like(terms)
        for place, column in enumerate(terms.T):
            dropped[:, place] = column * (masks & 1)
            masks = masks >> (column > 0)
        remaining = terms - dropped

        rules = self._rules.take(places)
        general = dict(rules.cedents)
        start = 0
        for role in self._miner.generalised_roles:
            stop = start + general[role].shape[1]
            general[role] = remaining[:, start:stop]
            start = stop
        passes = question(rules, general, self._miner.tally.known(dropped))
        self.alive[places[~passes]] = False


def _masks(bits: int) -> Iterator[int]:
    """The numbers with so many bits set, ascending. So those for a shorter rule come first.

    >>> [f"{mask:b}" for mask in islice(_masks(2), 4)]
    ['11', '101', '110', '1001']
    """
    mask = (1 << bits) - 1
    while True:
        yield mask
        # The top bit of the lowest run of ones moves up, and the run's others go to the bottom.
        lowest = mask & -mask
        carried = mask + lowest
        mask = carried | ((mask ^ carried) // lowest >> 2)
