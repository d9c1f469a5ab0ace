"""The values that the steps of a run hand on."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from sqlguha.attributes.data import Data
from sqlguha.codes.table import CodeTable
from sqlguha.engines.local import Engine
from sqlguha.logic.deductions import Deductions
from sqlguha.logic.layers import Layers
from sqlguha.logic.rules import Hypotheses, RuleSet
from sqlguha.logic.short_lists import Giveaway
from sqlguha.logic.sketch import Sketch
from sqlguha.miners.inputs import Pattern
from sqlguha.miners.screening import Screen
from sqlguha.procedures.base import Procedure, SomeMiner
from sqlguha.progress import Watch
from sqlguha.task.model import Task
from sqlguha.task.request import Request


@dataclass(frozen=True)
class Prepared:
    """A task, and its source as a table of codes."""

    request: Request
    data: Data
    engine: Engine
    """The scratch database that holds the table."""
    watch: Watch


@dataclass(frozen=True)
class Bound(Prepared):
    """A valid task, whose names have been found in the data."""

    procedure: Procedure
    pattern: Pattern
    candidates: int
    notes: Sequence[str]
    layers: Layers | None = None
    """Set under the layered correction."""

    @property
    def task(self) -> Task:
        return self.request.task


@dataclass(frozen=True)
class SearchPlan:
    """How to search. Each sieve may change it beforehand."""

    table: CodeTable
    """The rows to search."""
    most: int
    """How many rules the search may find."""
    held_out: CodeTable | None = None
    level: Fraction | None = None
    """Replaces the α of each statistical test."""
    needs_every_rule: bool = False
    """A sieve must see all true rules, so the search may not skip those that rank low."""
    best: tuple[int, str] | None = None
    """If only the best rules are wanted: how many, and by which measure."""
    screen: Screen | None = None
    """Drops rules while the search runs."""


@dataclass(frozen=True)
class Scouted:
    """What the scout of a guided search has found."""

    proposals: Hypotheses
    sketch: Sketch
    giveaways: Sequence[Giveaway]
    notes: Sequence[str]
    stopped_at: str | None = None


@dataclass(frozen=True)
class Job:
    """A search that is ready to start."""

    bound: Bound
    plan: SearchPlan
    miner: SomeMiner
    scouted: Scouted | None = None
    """Set in a guided search. The miner then has only the terms of these candidates."""


@dataclass(frozen=True)
class Outcome:
    """The rules of a search, as far as the sieves have kept them."""

    rules: RuleSet
    found: int
    """How many there were before any sieve."""
    stopped_at: str | None
    """The limit that cut them short."""
    deductions: Deductions | None = None
    """Set if they are only the prime rules."""
    notes: Sequence[str] = ()
    unproductive: bool = False
    """`keep` has dropped every rule that came so far."""
