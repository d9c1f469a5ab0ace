"""What all procedures have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import Attribute, Literal, View
from sqlguha.logic.rules import Hypotheses
from sqlguha.progress import LimitReached, Watch
from sqlguha.search.levels import Growth, Nodes, Search, gathered
from sqlguha.search.tally import Counter, Tally
from sqlguha.search.terms import Terms
from sqlguha.task.model import Task

Found = TypeVar("Found", bound=Hypotheses)
_CANDIDATE_BYTES = 2_000_000_000
_CONTEXTS = 1 << 14
"""So many conditions or succedents are taken on to rules before more are grown."""


@dataclass(frozen=True)
class Sample:
    """The rows to search or to confirm on. The attributes describe the whole source."""

    attributes: Sequence[Attribute]
    rows: int
    counter: Callable[[Atoms], Counter]

    @property
    def has_unknowns(self) -> bool:
        return any(attribute.unknown for attribute in self.attributes)

    def tally(self, terms: Terms, views: Sequence[View], probes: Sequence[Literal] = ()) -> Tally:
        return Tally(terms, self.attributes, views, self.counter, probes)


class Procedure(ABC, Generic[Found]):
    """Grows cedents whose count, in one view, reaches a floor."""

    tally: Tally
    thresholds: list[str]
    """The task's quantifiers, as it spells them."""

    def __init__(
        self,
        task: Task,
        cedents: Mapping[str, Cedent],
        sample: Sample,
        view: View,
        floor: int,
        watch: Watch,
        menus: Mapping[str, Cedent] | None = None,
    ) -> None:
        """`menus` are the cedents to grow, where they are not the task's own."""
        self.task, self.cedents, self.sample, self.watch = task, cedents, sample, watch
        self.view, self.floor = view, floor
        self.terms = Terms(menus or cedents, self.viable)
        memory = task.limits.memory // 2 if task.limits.memory else _CANDIDATE_BYTES
        self.search = Search(
            self.terms, self.count, lambda n: self.tally.partners(n), watch, memory
        )
        self.stopped_at: str | None = None
        """The limit that ended the search early."""

    @property
    @abstractmethod
    def blocker(self) -> str:
        """The threshold that stopped the candidates that came closest to being rules."""

    @abstractmethod
    def pieces(self) -> Iterator[Found]:
        """The true rules; first of all an empty piece."""

    @abstractmethod
    def retried(self, found: Found, sample: Sample) -> tuple[Array, dict[str, Array]]:
        """Whether each rule holds on other rows too, and its figures there."""

    def advice(self, found: Found) -> list[str]:
        """Notes on how far the rules can be trusted."""
        return []

    def viable(self, literal: Literal) -> bool:
        attribute = literal.attribute
        return literal.atom(self.view).rows(attribute.rows, attribute.total) >= self.floor

    def count(self, terms: Array) -> Array:
        return self.tally.count(self.tally.formulas(terms, self.view))

    def mine(self, most: int) -> Found:
        pieces: list[Found] = []
        found = 0
        try:
            for piece in self.pieces():
                pieces.append(piece)
                found += len(piece)
                if found > most and self._may_repeat():
                    pieces = [self._joined(pieces)]
                    found = len(pieces[0])
                if found > most:
                    pieces[-1] = pieces[-1].take(np.arange(len(pieces[-1]) - found + most))
                    raise LimitReached(rule_limit(most))
        except LimitReached as limit:
            self.stopped_at = str(limit)
        return self._joined(pieces)

    def conditions(self) -> Iterator[tuple[Nodes, bool]]:
        if self.sample.rows:
            nothing, rows = np.zeros((1, 0), np.int32), np.array([self.sample.rows])
            yield from self.grown("condition", nothing, rows, np.array([self.floor]))

    def grown(
        self, role: str, roots: Array, counts: Array, needs: Array
    ) -> Iterator[tuple[Nodes, bool]]:
        """Cedents in portions, each with whether it is the only one."""
        levels = Growth(self.search, role, roots, counts, needs).levels()
        for number, nodes in enumerate(gathered(levels, _CONTEXTS)):
            for places in np.array_split(np.arange(len(nodes)), max(1, len(nodes) // _CONTEXTS)):
                yield nodes.take(places), not number and len(nodes) < _CONTEXTS

    def _may_repeat(self) -> bool:
        """An attribute listed in two parts of one cedent lets the search reach a rule twice."""
        parted = (cedent for cedent in self.cedents.values() if len(cedent.parts) > 1)
        listed = ([choice.attribute for choice in cedent.choices] for cedent in parted)
        return any(len(set(attributes)) < len(attributes) for attributes in listed)

    def _joined(self, pieces: list[Found]) -> Found:
        found = pieces[0].followed_by(pieces[1:])
        if self._may_repeat():
            return found.take(np.sort(np.unique(found.keys, return_index=True)[1]))
        return found


def rule_limit(most: int) -> str:
    return f"the limit of {most:,} rules (limits.rules)"
