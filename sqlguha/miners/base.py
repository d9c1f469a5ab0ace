"""What all procedures have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.errors import plural
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import Attribute, Literal, View
from sqlguha.logic.rules import Hypotheses
from sqlguha.logic.tables import Table
from sqlguha.miners.best import Best
from sqlguha.progress import LimitReached, Watch
from sqlguha.quantifiers.distributions import Gauges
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

    def tally(self, terms: Terms, view: View, probes: Sequence[Literal] = ()) -> Tally:
        views = dict.fromkeys([view, *[View.SURE, View.POSSIBLE] * self.has_unknowns])
        return Tally(terms, self.attributes, list(views), self.counter, probes)


class Procedure(ABC, Generic[Found]):
    """Grows cedents whose count, in one view, reaches a floor."""

    thresholds: list[str]
    """The task's quantifiers, as it spells them."""
    gauges: Gauges
    """The measures of one table of counts, if its rules have such tables."""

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
        self._menus = menus or cedents
        self._host: Procedure[Any] | None = None
        self._added: Mapping[str, str] = {}
        self.stopped_at: str | None = None
        """The limit that ended the search early."""

    def serve(self, host: "Procedure[Any]", added: Mapping[str, str]) -> None:
        """Share another's terms and counter, and extend some roles by further cedents of its."""
        self._host, self._added = host, added

    @cached_property
    def terms(self) -> Terms:
        return self._host.terms if self._host else Terms(self._menus, self.viable)

    @cached_property
    def tally(self) -> Tally:
        if self._host:
            return self._host.tally
        return self.sample.tally(self.terms, self.view, self.probes())

    @cached_property
    def search(self) -> Search:
        memory = self.task.limits.memory // 4 if self.task.limits.memory else _CANDIDATE_BYTES
        return Search(self.terms, self.count, self.tally.partners, self.watch, memory)

    def probes(self) -> list[Literal]:
        """Further literals to count."""
        return []

    @property
    @abstractmethod
    def blocker(self) -> str:
        """The threshold that stopped the candidates that came closest to being rules."""

    @abstractmethod
    def pieces(self) -> Iterator[Found]:
        """The true rules; first of all an empty piece."""

    @abstractmethod
    def retried(self, rules: Hypotheses) -> tuple[Array, Found]:
        """Whether each of some rules, found on other rows, holds on these; and its figures here."""

    @abstractmethod
    def misses(self, tables: Array) -> Array:
        """The first threshold that each table misses, as the task spells it; or else empty.

        The tables are as they are stored, one a row. Nothing is counted.
        """

    @abstractmethod
    def ranking(self, found: Found, by: str) -> tuple[Array, Array]:
        """Each rule's value of a measure, and its size."""

    def aim_above(self, by: str, value: float, size: int) -> None:
        """Rules that rank below these figures are no longer wanted."""

    def completed(self, found: Found) -> Found:
        """With the figures that only the rules that are kept need."""
        return found

    def for_storing(self, found: Found) -> Found:
        """The last step, on the rules that every sieve has kept."""
        return found

    def advice(self, found: Found) -> list[str]:
        """Notes on how far the rules can be trusted."""
        return []

    def viable(self, literal: Literal) -> bool:
        attribute = literal.attribute
        return literal.atom(self.view).rows(attribute.rows, attribute.total) >= self.floor

    def count(self, terms: Array) -> Array:
        return self.tally.count(self.tally.formulas(terms, self.view))

    def mine_best(self, k: int, by: str) -> Found:
        best = Best[Found](k, lambda found: self.ranking(found, by), self._may_repeat())
        try:
            for piece in self.pieces():
                best.add(piece)
                if best.last and best.last[0] > -np.inf:
                    self.aim_above(by, *best.last)
        except LimitReached as limit:
            self.stopped_at = str(limit)
        assert best.rules is not None
        return self.completed(best.rules)

    def mine(self, most: int) -> Found:
        pieces: list[Found] = []
        found, room = 0, self.task.limits.memory // 16 if self.task.limits.memory else np.inf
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
                # Joining and storing them takes several times their size.
                if (room := room - piece.size) < 0:
                    raise LimitReached("the memory that rules may take (limits.memory)")
        except LimitReached as limit:
            self.stopped_at = str(limit)
        return self.completed(self._joined(pieces))

    def conditions(self, size: int = _CONTEXTS) -> Iterator[tuple[Nodes, bool]]:
        if self.sample.rows:
            nothing = np.zeros((1, 0), np.int32)
            whole = Nodes(np.zeros(1, np.int32), nothing, np.array([self.sample.rows]))
            yield from self.grown("condition", whole, np.array([self.floor]), size)

    def grown(
        self, role: str, roots: Nodes, needs: Array, size: int = _CONTEXTS
    ) -> Iterator[tuple[Nodes, bool]]:
        """Cedents in portions, each with whether it is the only one."""
        levels = self.levels(role, roots.terms, roots.count, needs)
        for number, nodes in enumerate(gathered(levels, size)):
            for places in np.array_split(np.arange(len(nodes)), max(1, len(nodes) // size)):
                yield nodes.take(places), not number and len(nodes) < size

    def levels(
        self, role: str, roots: Array, counts: Array, needs: Array, last: bool = False
    ) -> Iterator[Nodes]:
        """The cedents under each root. If `last`, nothing else will be grown."""
        narrow = self.tally.narrow if last and not self._host else None
        levels = Growth(self.search, role, roots, counts, needs).levels(narrow)
        if role not in self._added:
            yield from levels
            return
        for nodes in gathered(levels, _CONTEXTS):
            both = side_by_side(pick(roots, nodes.root), nodes.terms)
            growth = Growth(self.search, self._added[role], both, nodes.count, needs[nodes.root])
            for more in growth.levels():
                terms = side_by_side(pick(nodes.terms, more.root), more.terms)
                yield Nodes(nodes.root[more.root], terms, more.count)

    def _passed(self, what: str, length: int | np.integer, only: bool) -> None:
        """The search has reached a `length`. If these are the `only` ones that are grown, the
        true rules among all shorter ones have been yielded."""
        if only and length > 1 and not self._host and self.terms.length.max() < 2:
            self.watch.finished(
                f"level {length - 1} ({what} of up to {plural(int(length) - 1, 'literal')})"
            )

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


class Tabulating(Procedure[Found]):
    """A procedure whose rules each have one table of counts, so that two can be compared."""

    subjects: Sequence[Attribute] = ()
    label = ""
    width: int
    """How many of a table's columns are counts of its own rows. Any others describe the source."""

    @abstractmethod
    def cells_of(self, found: Found) -> Array:
        """One row for each rule."""

    @abstractmethod
    def tables_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        """The cells of any rules, on the rows where further formulas are true.

        Under `known`, those may only say that further attributes are known.
        """

    @abstractmethod
    def passes(self, tables: Array) -> Array:
        """The positions of the tables on which every quantifier holds."""

    @abstractmethod
    def named_cells(self, tables: Array) -> dict[str, Array]:
        """What a custom quantifier sees."""

    @abstractmethod
    def differences(self, first: Array, second: Array) -> Table:
        """The four-fold tables by which `significance` tests that two tables differ."""

    @abstractmethod
    def gap(self, first: Array, second: Array) -> Array:
        """How far two tables are apart, from 0 to 1."""


def rule_limit(most: int) -> str:
    return f"the limit of {most:,} rules (limits.rules)"
