"""Judging rules on other rows than those that they were found on."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from sqlguha.arrays import Array
from sqlguha.logic.rules import Hypotheses, RuleSet
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.procedures import registry
from sqlguha.progress import Watch
from sqlguha.search.terms import Terms


class Retried(NamedTuple):
    true: Array
    """Whether each rule meets every quantifier."""
    rules: RuleSet
    """With their new counts."""


def retried(
    pattern: Pattern, rules: Hypotheses, sample: Sample, ratio: Fraction, watch: Watch
) -> Retried:
    """The sample has `ratio` times as many rows."""
    task = pattern.task
    procedure = registry.named(task.procedure)
    changes: dict[str, object] = {
        "quantifiers": procedure.rescaled(task, ratio),
        "drop_idle_categories": False,
    }
    if task.holdout:  # tests on it are always corrected, and need p-values fit for that
        changes["correction"] = "holm"
    miner = procedure.miner(
        replace(pattern, task=task.model_copy(update=changes)), sample, None, watch
    )
    miner.terms = Terms.given(rules.literals, rules.terms)
    true, counted = miner.retried(rules)
    return Retried(true, miner.for_storing(counted))
