"""Dropping rules during the search, so that they use up neither `limits.rules` nor memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlguha.arrays import Array
from sqlguha.logic.rules import RuleSet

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
    are_counted: bool = True
    """No branch was pruned, so these are all."""
