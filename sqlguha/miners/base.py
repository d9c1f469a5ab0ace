"""What all miners have in common: growing cedents, and collecting the true rules.

A miner searches one shape of rule. It grows only the cedents that hold on at least `floor` rows,
and hands over the true rules in `pieces` as it finds them, so that a limit can stop it at any time.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.errors import plural
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.deductions import Deductions
from sqlguha.logic.literals import Literal, View
from sqlguha.logic.rules import Hypotheses, RuleSet
from sqlguha.miners.best import Best, Ranking
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.miners.screening import Dropped, Noting, Screen
from sqlguha.progress import LimitReached, Watch
from sqlguha.search.levels import Growth, Nodes, Pruner, Search, gathered
from sqlguha.search.pruning import IdleTerms
from sqlguha.search.tally import Tally
from sqlguha.search.terms import Terms

Found = TypeVar("Found", bound=RuleSet)
_CANDIDATE_BYTES = 2_000_000_000
_PORTION = 1 << 14
"""Conditions and succedents come in groups of about this size. Each is searched before the next."""


class Portion(NamedTuple):
    """Some of the cedents of one role."""

    nodes: Nodes
    is_all: bool
    """It is the role's only portion."""


class Host(Protocol):
    """A miner whose terms and counter others share."""

    @property
    def terms(self) -> Terms: ...

    @property
    def tally(self) -> Tally: ...

    @property
    def screen(self) -> Screen | None: ...

    @property
    def dropped(self) -> Dropped: ...


def no_terms(rules: int = 0) -> Array:
    """(rules, 0): an empty cedent for each rule. It holds on every row."""
    return np.zeros((rules, 0), np.int32)


class Miner(ABC, Generic[Found]):
    """Searches one sample for the true rules of one shape."""

    thresholds: list[str]
    """The task's quantifiers, as it spells them."""

    def __init__(
        self,
        pattern: Pattern,
        sample: Sample,
        floor: int,
        watch: Watch,
        menus: Mapping[str, Cedent] | None = None,
    ) -> None:
        """`menus` are the cedents to grow, where they are not the pattern's own."""
        self.task = pattern.task
        self.cedents = pattern.cedents
        self.sample = sample
        self.view: View = sample.search_view(pattern.task.missing)
        self.floor = floor
        self.watch = watch
        self.stopped_at: str | None = None
        """The limit that ended the search early."""
        self.screen: Screen | None = None
        """If set before the search, only the rules that it keeps are collected."""
        self.dropped = Dropped()
        self._menus = menus or pattern.cedents
        self._host: Host | None = None
        self._extensions: Mapping[str, str] = {}

    # What each miner says for itself. `tables` have a row for each rule, as `RuleSet.matrix` has.

    @abstractmethod
    def pieces(self) -> Iterator[Found]:
        """The true rules, a piece at a time.

        The first piece must be empty, and come before any counting. It is the result if a limit
        stops the search at once.
        """

    @abstractmethod
    def retried(self, rules: Hypotheses) -> tuple[Array, Found]:
        """Count rules that were found on other rows. `self.terms` must be those of the rules.

        Gives (rules,) whether each is true here, and the rules with their new counts.
        """

    @abstractmethod
    def misses(self, tables: Array) -> Array:
        """The first threshold that each table misses, as the task spells it; or else empty."""

    @abstractmethod
    def measure(self, tables: Array, name: str) -> Array:
        """The values by which `top.by` ranks."""

    @abstractmethod
    def sizes(self, tables: Array) -> Array:
        """The rows that each rule rests on, which settle ties in a ranking."""

    @property
    @abstractmethod
    def blocker(self) -> str:
        """The threshold that stopped the candidates that came closest to being rules."""

    def ranking(self, rules: Found, by: str) -> Ranking:
        tables = rules.matrix()
        return Ranking(self.measure(tables, by), self.sizes(tables))

    def probes(self) -> list[Literal]:
        """Further literals to count."""
        return []

    def aim_above(self, by: str, value: float, size: int) -> None:
        """Rules that rank below these figures are no longer wanted."""

    def completed(self, rules: Found) -> Found:
        """Add the costly figures, such as p-values, once the search has chosen its rules."""
        return rules

    def primes(self, rules: Found) -> tuple[Found, Deductions]:
        """The rules that follow from no other, and how the others follow from them."""
        raise NotImplementedError(f"{self.task.procedure} says that it deduces, but does not.")

    generalised_roles: tuple[str, ...] = ()
    """The cedents from which a generalisation drops literals."""

    prunes_idle_terms = False
    """A term of those that takes no row from the rest of its rule never makes it stronger."""

    empty_rule_has_strength = False
    """It is not merely what a rule's own figures are set against, as a base rate is."""

    def hides_gains(self, rules: Hypotheses) -> Array:
        """(rules,): whether it takes more than a rule's own counts to say that it is productive."""
        terms = side_by_side(*(rules.cedents[role] for role in self.generalised_roles))
        most_shown = 0 if self.empty_rule_has_strength else 1
        return np.asarray(np.count_nonzero(terms, axis=1) > most_shown)

    def improves(self, rules: Found, general: Mapping[str, Array], within: Array) -> Array:
        """(rules,): whether each is strictly stronger than the rule with the cedents `general`.

        That one is counted on the rows where the formulas `within` are true, which say that the
        dropped attributes are known. `general` has every role, with a 0 for each dropped term.
        The rules may not have been `completed`, and one may occur several times.
        """
        raise NotImplementedError(f"{self.task.procedure} generalises, but cannot compare.")

    def improvement_p_values(
        self, rules: Found, general: Mapping[str, Array], within: Array
    ) -> Array:
        """(rules,): of a test that, among the rows of `general`, each rule's own are stronger.

        `general` lacks just one literal, and `within` is as in `improves`.
        """
        raise NotImplementedError(f"{self.task.procedure} generalises, but cannot compare.")

    def narrowing(self, rules: Found, general: Mapping[str, Array]) -> Array | None:
        """Formulas that pick each rule's rows from those of `general`, if its counts will not do.

        Under `delete`, A ∨ B is true where A is true and B is unknown. Such a row counts for the
        rule, but not for a generalisation that drops the disjunction, and so for no test of it.
        """
        if self.view not in (View.SURE, View.POSSIBLE):
            return None
        dropped = [rules.cedents[role] - general[role] for role in self.generalised_roles]
        terms = side_by_side(*dropped)
        if not (self.tally.blurred[terms] & (self.terms.length[terms] > 1)).any():
            return None
        return self.tally.formulas(terms, View.KNOWN)

    def for_storing(self, rules: Found) -> Found:
        """The last step, on the rules that every sieve has kept."""
        return rules

    def advice(self, rules: Found) -> list[str]:
        """Notes on how far the rules can be trusted."""
        return []

    # Collecting rules.

    def mine(self, most: int) -> Found:
        """Every true rule, or the first `most` that are found."""
        pieces: list[Found] = []
        count = 0
        # Joining and storing rules takes several times their size.
        memory = self.task.limits.memory
        room = memory // 16 if memory else math.inf
        try:
            for piece in self._screened_pieces():
                pieces.append(piece)
                count += len(piece)
                if count > most and self.may_repeat():
                    pieces = [self._joined(pieces)]
                    count = len(pieces[0])
                if count > most:
                    excess = count - most
                    pieces[-1] = pieces[-1].take(np.arange(len(pieces[-1]) - excess))
                    raise LimitReached(rule_limit(most))
                room -= piece.size
                if room < 0:
                    raise LimitReached("the memory that rules may take (limits.memory)")
        except LimitReached as limit:
            self.stopped_at = str(limit)
        return self.completed(self._joined(pieces))

    def mine_best(self, k: int, by: str) -> Found:
        """The k best true rules. Each one that is found raises the bar for the rest."""
        best = Best[Found](k, lambda rules: self.ranking(rules, by), self.may_repeat())
        try:
            for piece in self._screened_pieces():
                best.add(piece)
                if best.last and best.last.value > -math.inf:
                    self.aim_above(by, best.last.value, best.last.size)
        except LimitReached as limit:
            self.stopped_at = str(limit)
        return self.completed(best.rules)

    def _screened_pieces(self) -> Iterator[Found]:
        for piece in self.pieces():
            if self.screen is None or not len(piece):
                yield piece
                continue
            kept = self.screen.kept(self, piece)
            self.dropped.rules += len(piece) - len(kept)
            yield piece.take(kept)

    def may_repeat(self) -> bool:
        """An attribute listed in two parts of one cedent lets the search reach a rule twice."""
        for cedent in self.cedents.values():
            if len(cedent.parts) > 1:
                attributes = [choice.attribute for choice in cedent.choices]
                if len(set(attributes)) < len(attributes):
                    return True
        return False

    def _joined(self, pieces: list[Found]) -> Found:
        rules = pieces[0].followed_by(pieces[1:])
        if not self.may_repeat():
            return rules
        _, firsts = np.unique(rules.keys, return_index=True)
        return rules.take(np.sort(firsts))

    # Growing cedents.

    def serve(self, host: Host, extensions: Mapping[str, str]) -> None:
        """Act as one side of a `PairMiner`, and share its terms and its tally.

        `extensions` maps a role to the host's role whose terms are added to it, as in
        `{"condition": "first_set"}`. Call this before `terms` or `tally` is read.
        """
        self._host = host
        self._extensions = extensions

    @cached_property
    def terms(self) -> Terms:
        if self._host:
            return self._host.terms
        return Terms(self.menus(), self.viable)

    def menus(self) -> Mapping[str, Cedent]:
        """The cedents to grow."""
        return self._menus

    @cached_property
    def tally(self) -> Tally:
        if self._host:
            return self._host.tally
        view = self.view
        generalises = self.task.keep in ("productive", "significant")
        if generalises and view is not View.ABSENT and self.sample.has_unknowns:
            view = View.KNOWN  # it brings the other views with it, and the guards
        return self.sample.tally(self.terms, view, self.probes())

    @cached_property
    def search(self) -> Search:
        memory = self.task.limits.memory // 4 if self.task.limits.memory else _CANDIDATE_BYTES
        # The tally can be costly to make, and a search of empty cedents never asks for it.
        return Search(
            self.terms, self.count, lambda least: self.tally.partners(least), self.watch, memory
        )

    def viable(self, literal: Literal) -> bool:
        attribute = literal.attribute
        return literal.atom(self.view).rows(attribute.rows, attribute.total) >= self.floor

    def count(self, terms: Array) -> Array:
        """(conjunctions,): how many source rows meet each row of `terms`."""
        return self.tally.count(self.tally.formulas(terms, self.view))

    def conditions(self, size: int = _PORTION) -> Iterator[Portion]:
        if not self.sample.rows:
            return
        all_rows = Nodes(np.zeros(1, np.int32), no_terms(1), np.array([self.sample.rows]))
        yield from self.grown("condition", all_rows, np.array([self.floor]), size)

    def grown(
        self, role: str, roots: Nodes, needs: Array, size: int = _PORTION
    ) -> Iterator[Portion]:
        """The cedents that hold on as many of each root's rows as it `needs`, `size` at a time."""
        levels = self.levels(role, roots.terms, roots.count, needs)
        for number, nodes in enumerate(gathered(levels, size)):
            is_all = number == 0 and len(nodes) < size
            for places in np.array_split(np.arange(len(nodes)), max(1, len(nodes) // size)):
                yield Portion(nodes.take(places), is_all)

    def levels(
        self,
        role: str,
        roots: Array,
        counts: Array,
        needs: Array,
        is_last: bool = False,
        pruner: Pruner | None = None,
    ) -> Iterator[Nodes]:
        """A role's cedents under each root, the shortest first.

        `roots` is (roots, terms), and `counts` and `needs` are (roots,). The caller may raise
        `needs` in place meanwhile. If this search `is_last`, the counter may drop unused atoms.
        The `pruner` serves only under a screen.
        """
        if self.prunes_idle_terms and role in self.generalised_roles:
            pruner = pruner or IdleTerms()
        if pruner and self._may_prune():
            pruner = Noting(pruner, (self._host or self).dropped)
        else:
            pruner = None
        narrow = self.tally.narrow if is_last and not self._host else None
        levels = Growth(self.search, role, roots, counts, needs, pruner).levels(narrow)
        if role not in self._extensions:
            yield from levels
            return
        extension = self._extensions[role]
        for nodes in gathered(levels, _PORTION):
            stems = side_by_side(pick(roots, nodes.root), nodes.terms)
            growth = Growth(self.search, extension, stems, nodes.count, needs[nodes.root])
            for added in growth.levels():
                terms = side_by_side(pick(nodes.terms, added.root), added.terms)
                yield Nodes(nodes.root[added.root], terms, added.count)

    def _may_prune(self) -> bool:
        """Only where the search's counts show how a rule compares with its generalisations."""
        if (self._host or self).screen is None:
            return False
        if self.view in (View.KNOWN, View.ABSENT) or not self.sample.has_unknowns:
            return True
        has_blurred_disjunction = (self.tally.blurred & (self.terms.length > 1)).any()
        return self.task.missing == "delete" and not has_blurred_disjunction

    def reached(self, what: str, length: int | np.integer, is_all: bool = True) -> None:
        """Note that every rule shorter than `length` has been yielded, for a stopped run to say.

        That is so only if the cedents at hand are all that the search grows, which `is_all` says.
        """
        has_disjunctions = self.terms.length.max() > 1
        if is_all and length > 1 and not self._host and not has_disjunctions:
            finished = int(length) - 1
            self.watch.finished(f"level {finished} ({what} of up to {plural(finished, 'literal')})")


def rule_limit(most: int) -> str:
    return f"the limit of {most:,} rules (limits.rules)"
