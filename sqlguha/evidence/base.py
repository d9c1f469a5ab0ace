"""What `check` and `diff` ask about a rule's counts. Nothing here reads a source.

`tables` have a row for each rule, as `RuleSet.matrix` gives them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.rules import Hypotheses
from sqlguha.quantifiers.drift import Allowance
from sqlguha.task.model import Task


class TableJudge(Protocol):
    """The part of a miner that needs no rows."""

    task: Task

    def misses(self, tables: Array) -> Array: ...

    def measure(self, tables: Array, name: str) -> Array: ...

    def hides_gains(self, rules: Hypotheses) -> Array: ...


class Evidence(ABC):
    def __init__(self, judge: TableJudge) -> None:
        self.task = judge.task
        self._judge = judge

    def misses(self, tables: Array) -> Array:
        """The first threshold that each table misses, or else empty."""
        return self._judge.misses(tables)

    def measure(self, tables: Array, name: str) -> Array:
        """The values by which `top` ranks."""
        return self._judge.measure(tables, name)

    def hides_gains(self, rules: Hypotheses) -> Array:
        """Whether it takes more than each rule's own counts to say that it is productive."""
        return self._judge.hides_gains(rules)

    @abstractmethod
    def sizes(self, tables: Array) -> Array:
        """The rows of the group that each rule is about; of the smaller, if it has two."""

    @abstractmethod
    def effects(self, tables: Array) -> Array:
        """How far each table is from showing nothing, with a sign if it has a direction."""

    def advantages(self, old: Array, new: Array) -> tuple[Array, Array]:
        """The old and the new effects, with the sign that makes the old speak for their rules."""
        before = self.effects(old)
        sign = np.where(before < 0, -1, 1)
        return before * sign, self.effects(new) * sign

    @abstractmethod
    def changed(self, old: Array, new: Array, allowance: Allowance, in_any_way: bool) -> Array:
        """Whether the rule's own measure, or else anything in its table, moved beyond chance."""

    @abstractmethod
    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        """Whether the new table speaks less for the rule than the old, beyond chance."""

    def refuted(self, tables: Array) -> Array:
        """Whether the task admits no exception, and the table has one."""
        return np.zeros(len(tables), bool)

    @abstractmethod
    def variants(self, tables: Array, ratio: float, deviations: float) -> Iterator[Array]:
        """Tables that chance could give on `ratio` times the rows, far off in many directions."""


def asks_for_rows(threshold: str) -> bool:
    """Whether a threshold, as a task spells it, is missed for want of rows alone.

    >>> [asks_for_rows(x) for x in ("first = { base = 9 }", "significance = 0.05", "lift = 2")]
    [True, True, False]
    """
    return is_base(threshold) or threshold.startswith("significance")


def is_base(threshold: str) -> bool:
    _, _, innermost = threshold.rpartition("{ ")
    return innermost.startswith("base = ")
