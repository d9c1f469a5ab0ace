"""Dropping rules during the search, so that they use up neither `limits.rules` nor memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlguha.arrays import Array
from sqlguha.logic.rules import RuleSet
from sqlguha.search.levels import Nodes, Pruner

if TYPE_CHECKING:
    from sqlguha.miners.base import Miner


@dataclass(frozen=True)
class Screen:
    """It keeps only productive rules, so a miner need not find any others."""

    kept: Callable[["Miner[Any]", RuleSet], Array]
    """The places of those to keep, among true rules that have not been `completed`."""
    level: float | None = None
    """If each literal must pass a test, a level that no rule's own exceeds."""


@dataclass
class Dropped:
    """What a screen has kept out of a search's result."""

    rules: int = 0
    has_pruned: bool = False
    """Some branch was ended early, so there may be more."""


@dataclass(frozen=True)
class Noting:
    """A pruner that notes whether it has ended any branch."""

    pruner: Pruner
    dropped: Dropped

    def marks(self, nodes: Nodes) -> Array:
        return self.pruner.marks(nodes)

    def judged(self, nodes: Nodes, minimal: Array, of_subsets: Array) -> tuple[Array, Array]:
        marks, survives = self.pruner.judged(nodes, minimal, of_subsets)
        return marks, self._noted(survives)

    def may_grow(self, nodes: Nodes) -> Array:
        return self._noted(self.pruner.may_grow(nodes))

    def _noted(self, goes_on: Array) -> Array:
        if not goes_on.all():
            self.dropped.has_pruned = True
        return goes_on
