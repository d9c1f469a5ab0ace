"""Growing a cedent term by term, from short to long, and dropping what has become too rare.

This is Apriori. A *node* is a cedent that has been counted, and a *level* has the nodes with the
same number of terms. A node survives if its count is at least its *need*. With a need of 10:

    level 1    A 40    B 30    C 25    D 5 ✗
    level 2    AB 20   AC 12   BC 8 ✗               D is not tried again
    level 3    ABC is not counted: its subset BC did not survive

A candidate joins two *siblings*, nodes that differ only in their last term, such as AB and AC.
Every node extends a *root*: the part of the rule that was fixed before, such as its succedent. The
nodes of many roots are grown together, each against its own root's need.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from sqlguha.arrays import Array, chunks, pick, side_by_side, stack_padded, values_in
from sqlguha.progress import LimitReached, Watch
from sqlguha.search.partners import Pairing, Partners, TargetRuns
from sqlguha.search.terms import Menu, Terms

CHUNK = 1 << 21
"""Candidates counted at a time."""
_IN_CACHE = 1 << 15
_UNCOUNTED = -1


@dataclass(frozen=True)
class Nodes:
    """Cedents, each of which extends a root."""

    root: Array
    """(nodes,): the place of each one's root."""
    terms: Array
    """(nodes, width): the required terms, and then the free ones."""
    count: Array
    """(nodes,): rows on which both root and cedent are true."""
    subsets: Array | None = None
    """(free terms, nodes): each node's place in the level before, when its jth free term is left
    out. So the last row has its parent."""
    mark: Array | None = None
    """(nodes,): what a `Pruner` has noted of each."""

    def __len__(self) -> int:
        return len(self.root)

    def take(self, places: Array) -> "Nodes":
        """Some of the nodes, without their subsets."""
        mark = None if self.mark is None else self.mark[places]
        return Nodes(self.root[places], pick(self.terms, places), self.count[places], mark=mark)

    @staticmethod
    def joined(pieces: list["Nodes"]) -> "Nodes":
        """The nodes of all pieces, without their subsets."""
        empty = np.zeros(0, np.int32)
        marks = [piece.mark for piece in pieces if piece.mark is not None]
        return Nodes(
            np.concatenate([empty, *(piece.root for piece in pieces)]),
            stack_padded([piece.terms for piece in pieces]),
            np.concatenate([empty, *(piece.count for piece in pieces)], dtype=np.int64),
            mark=np.concatenate(marks) if marks else None,
        )


class Pruner(Protocol):
    """Drops nodes for reasons other than their counts. What extends a dropped node goes with it."""

    def marks(self, nodes: Nodes) -> Array:
        """Of nodes that have no free term."""

    def judged(self, nodes: Nodes, minimal: Array, of_subsets: Array) -> tuple[Array, Array]:
        """The nodes' marks, and whether each survives. `of_subsets` has their subsets' marks."""

    def may_grow(self, nodes: Nodes) -> Array:
        """Whether each survivor is worth a further term."""


@dataclass(frozen=True)
class Search:
    """What stays the same while a rule's cedents are grown one after another."""

    terms: Terms
    count: Callable[[Array], Array]
    """From a matrix of terms to the count of each row's conjunction."""
    partners: Callable[[int], Partners | None]
    """Which rare items are together in at least so many baskets."""
    watch: Watch
    memory: int
    """Bytes that the candidates kept for the next level may take."""

    def check_memory(self, pieces: list[Nodes]) -> None:
        # Joining the pieces doubles them, and the next level adds its own indexes.
        bytes_per_node = 80 + 24 * pieces[-1].terms.shape[1]
        if sum(map(len, pieces)) * bytes_per_node > self.memory:
            raise LimitReached(self.memory_limit)

    @property
    def memory_limit(self) -> str:
        return f"the {self.memory / 1e9:.2g} GB that candidates may take (limits.memory)"


class _Level(NamedTuple):
    """Nodes that survived, sorted by parent and then by last term; or a piece of those."""

    nodes: Nodes
    subsets: Array
    """As in `Nodes`."""
    minimal: Array
    """(nodes,): whether each of a node's free terms takes away some row."""

    def where(self, wanted: Array) -> "_Level":
        if wanted.all():
            return self
        places = np.flatnonzero(wanted)
        return _Level(self.nodes.take(places), self.subsets[:, places], self.minimal[places])

    @staticmethod
    def joined(pieces: list["_Level"]) -> "_Level":
        return _Level(
            Nodes.joined([piece.nodes for piece in pieces]),
            np.hstack([piece.subsets for piece in pieces]),
            np.hstack([piece.minimal for piece in pieces]),
        )


class Growth:
    """All cedents of a menu that keep each root's count at or above that root's need."""

    def __init__(
        self,
        search: Search,
        role: str,
        roots: Array,
        counts: Array,
        needs: Array,
        pruner: Pruner | None = None,
    ) -> None:
        """`roots` is a matrix of terms, and `counts` and `needs` have an entry for each row.

        The caller may raise the needs, in place, while it reads the levels.
        """
        self._search = search
        self._terms = search.terms
        self._role = role
        self._menu: Menu = search.terms.menus[role]
        self._roots = roots
        self._counts = counts
        self._needs = needs
        self._pruner = pruner

    @cached_property
    def _partners(self) -> Partners | None:
        return self._search.partners(int(self._needs.min()))

    def levels(self, narrow: Callable[[Array], None] | None = None) -> Iterator[Nodes]:
        """Yield the complete cedents in pieces. `narrow` is told early which terms remain."""
        alive = np.flatnonzero(self._counts >= self._needs)
        no_terms = np.zeros((len(alive), 0), np.int32)
        # A base has one term from each required group, and no free term.
        bases = Nodes(alive.astype(np.int32), no_terms, self._counts[alive])
        for group in self._menu.required:
            bases, _ = self._attach(bases, group)
        if self._pruner:
            bases = replace(bases, mark=self._pruner.marks(bases))
        yield from self._complete(bases)

        nodes, parents = self._attach(bases, self._menu.free)
        if not len(nodes):
            return
        if narrow:
            used = [self._roots[alive].ravel(), bases.terms.ravel(), nodes.terms.ravel()]
            narrow(values_in(np.concatenate(used), len(self._terms)))
        level = self._pruned(
            _Level(nodes, parents[None], nodes.count < bases.count[parents]), bases
        )
        yield from self._complete(replace(level.nodes, subsets=level.subsets))
        yield from self._deepen(self._growing(level))

    def _pruned(self, level: _Level, before: Nodes) -> _Level:
        """`before` is the level that has the subsets."""
        if not self._pruner:
            return level
        assert before.mark is not None
        marks, survives = self._pruner.judged(
            level.nodes, level.minimal, before.mark[level.subsets]
        )
        return level._replace(nodes=replace(level.nodes, mark=marks)).where(survives)

    def _growing(self, level: _Level) -> _Level:
        return level.where(self._pruner.may_grow(level.nodes)) if self._pruner else level

    def _attach(self, nodes: Nodes, group: Array) -> tuple[Nodes, Array]:
        """Try the terms of a group on every node. Returns the survivors and their parents."""
        can_grow = self._lengths(nodes.terms) < self._menu.cedent.longest
        sizes = np.where(can_grow, len(group), 0)
        held = side_by_side(pick(self._roots, nodes.root), nodes.terms)
        zeros = np.zeros_like(sizes)
        runs = TargetRuns(keys=group, families=zeros, starts=zeros, sizes=sizes)
        partners = self._partners if held.shape[1] and sizes.any() else None
        pairing = Pairing(runs, held, partners)

        pieces = []
        parents_of_pieces = [np.zeros(0, np.intp)]
        for span in self._portions(pairing.sizes, level=nodes.terms.shape[1] + 1):
            parents, places = pairing.pairs(span)
            added = group[places]
            fits = self._terms.compatible(added, pick(held, parents))
            fits &= self._has_room(nodes, parents, added)
            parents = parents[fits]
            survivors, kept = self._counted(nodes, parents, added[fits])
            pieces.append(survivors)
            parents_of_pieces.append(parents[kept])
            self._search.check_memory(pieces)
        return Nodes.joined(pieces), np.concatenate(parents_of_pieces)

    def _deepen(self, level: _Level) -> Iterator[Nodes]:
        """Join each node with its later siblings, level after level, until none is left."""
        while True:
            width = level.nodes.terms.shape[1] + 1
            pairing = self._siblings(level)
            pieces: list[_Level] = []
            for span in self._portions(pairing.sizes, level=width):
                piece = self._pruned(self._grown(level, pairing, span), level.nodes)
                yield from self._complete(replace(piece.nodes, subsets=piece.subsets))
                if width < self._menu.cedent.longest:
                    pieces.append(self._growing(piece))
                    self._search.check_memory([kept.nodes for kept in pieces])
            if not any(len(piece.nodes) for piece in pieces):
                return
            level = _Level.joined(pieces)

    def _siblings(self, level: _Level) -> Pairing:
        """Pairs each node that may still grow with its siblings from later blocks of terms."""
        nodes = level.nodes
        last_terms = nodes.terms[:, -1]
        families = level.subsets[-1].astype(np.int64) * len(self._terms)
        starts = _run_ends(families + self._terms.block[last_terms])
        can_grow = self._lengths(nodes.terms) < self._menu.cedent.longest
        can_grow &= nodes.count >= self._needs[nodes.root]  # a need may have been raised
        sizes = np.where(can_grow, _run_ends(families) - starts, 0)
        runs = TargetRuns(families + last_terms, families, starts, sizes)
        partners = self._partners if sizes.any() else None
        return Pairing(runs, last_terms[:, None], partners)

    def _grown(self, level: _Level, pairing: Pairing, span: slice) -> _Level:
        """The survivors among the candidates of a span of nodes.

        A candidate with a subset that is not minimal has the rows of its rarest subset, and needs
        no count (Bastide et al., 2000). Nor does one whose rarest subset is now below the need.
        """
        nodes = level.nodes
        steps = [
            slice(span.start + step.start, span.start + step.stop)
            for step in chunks(pairing.sizes[span], _IN_CACHE)
        ]
        subsets = np.hstack([self._candidates(level, pairing, step) for step in steps])
        siblings, parents = subsets[-2:]
        rarest = nodes.count[subsets].min(axis=0)
        is_hopeful = rarest >= self._needs[nodes.root[parents]]
        needs_count = level.minimal[subsets].all(axis=0) & is_hopeful
        known = np.where(needs_count, _UNCOUNTED, rarest)
        survivors, kept = self._counted(nodes, parents, nodes.terms[:, -1][siblings], known)
        return _Level(survivors, subsets[:, kept], survivors.count < rarest[kept])

    def _candidates(self, level: _Level, pairing: Pairing, span: slice) -> Array:
        """(free terms + 1, candidates): those of a span of nodes, each given by all its subsets.

        The last subset is the node itself, and the one before is its sibling. The others are looked
        up, and a candidate is dropped if one of them did not survive.
        """
        last_terms = level.nodes.terms[:, -1]
        parents, siblings = pairing.pairs(span)
        # With one part and no classes, any two terms of different blocks go together.
        any_pair_fits = self._terms.keys.shape[1] == 1 and len(self._menu.cedent.parts) == 1
        if not any_pair_fits:
            added = last_terms[siblings]
            of_span = level.nodes.take(np.arange(span.start, span.stop))
            fits = self._terms.compatible(added, last_terms[parents, None])
            fits &= self._has_room(of_span, parents - span.start, added)
            parents = parents[fits]
            siblings = siblings[fits]

        keys = pairing.keys
        others: list[Array] = []
        for without_term in level.subsets[:-1]:
            # This subset is a child of the parent's own subset, with the sibling's term added.
            family = without_term[parents].astype(np.int64) * len(self._terms)
            wanted = family + last_terms[siblings]
            others.append(np.searchsorted(keys, wanted))
            survived = keys.take(others[-1], mode="clip") == wanted
            if not survived.all():
                others = [places[survived] for places in others]
                siblings = siblings[survived]
                parents = parents[survived]
        return np.array([*others, siblings, parents], np.int32)

    def _portions(self, sizes: Array, level: int) -> Iterator[slice]:
        """Spans of nodes with few enough candidates to count at a time. Reports the progress."""
        total = int(sizes.sum())
        if not total:
            return
        watch = self._search.watch
        watch.stage(f"{self._role.replace('_', ' ')}s, level {level}")
        done = 0
        for span in chunks(sizes, CHUNK):
            size = int(sizes[span].sum())
            watch.portion(done / total, (done + size) / total)
            done += size
            yield span

    def _counted(
        self, nodes: Nodes, parents: Array, added: Array, known: Array | None = None
    ) -> tuple[Nodes, Array]:
        """The survivors among parents that each have a term added, and their places among those.

        `known` has each one's count, or else `_UNCOUNTED`. It is filled in.
        """
        roots = nodes.root[parents]
        terms = pick(nodes.terms, parents, added)
        if known is None or (known == _UNCOUNTED).all():
            counts = self._search.count(side_by_side(pick(self._roots, roots), terms))
        else:
            asked = np.flatnonzero(known == _UNCOUNTED)
            conjunctions = side_by_side(pick(self._roots, roots[asked]), pick(terms, asked))
            counts = known
            counts[asked] = self._search.count(conjunctions)
        kept = np.flatnonzero(counts >= self._needs[roots])
        return Nodes(roots, terms, counts).take(kept), kept

    def _lengths(self, terms: Array, part: int | None = None) -> Array:
        """The literals in each row of terms, or only those of one part."""
        of_term = self._terms.length
        if part is not None:
            of_term = np.where(self._terms.part == part, of_term, 0)
        return np.asarray(of_term[terms].sum(axis=1))

    def _has_room(self, nodes: Nodes, parents: Array, added: Array) -> Array:
        """Whether each parent stays within the cedent's lengths, and its parts', with its term."""
        cedent = self._menu.cedent
        lengths = self._lengths(nodes.terms)[parents] + self._terms.length[added]
        fits: Array = lengths <= cedent.longest
        for place, part in enumerate(cedent.parts):
            if not part.disjunctive and part.longest < min(cedent.longest, len(part.choices)):
                is_full = self._lengths(nodes.terms, place) >= part.longest
                fits &= ~(is_full[parents] & (self._terms.part[added] == place))
        return fits

    def _complete(self, nodes: Nodes) -> Iterator[Nodes]:
        """The nodes that are long enough, and have a basic literal in each of their parts."""
        cedent = self._menu.cedent
        is_complete = self._lengths(nodes.terms) >= cedent.shortest
        for place, part in enumerate(cedent.parts):
            lengths = self._lengths(nodes.terms, place)
            is_basic_term = self._terms.basic & (self._terms.part == place)
            has_basic = is_basic_term[nodes.terms].any(axis=1)
            is_complete &= (lengths >= part.shortest) & (has_basic | (lengths == 0))
        if is_complete.any():
            yield nodes if is_complete.all() else nodes.take(np.flatnonzero(is_complete))


class _Joinable(Protocol):
    def __len__(self) -> int: ...

    def joined(self, pieces: list[Self]) -> Self: ...


Piece = TypeVar("Piece", bound=_Joinable)


def gathered(pieces: Iterator[Piece], least: int) -> Iterator[Piece]:
    """The same pieces, joined to a size of at least `least` where there are enough.

    If a limit stops the search, what is held is handed over first.
    """
    held: list[Piece] = []
    stop = None
    try:
        for piece in pieces:
            held.append(piece)
            if sum(map(len, held)) >= least:
                joined = piece.joined(held) if len(held) > 1 else piece
                held = []
                yield joined
    except LimitReached as limit:
        stop = limit
    if held:
        yield held[0].joined(held)
    if stop:
        raise stop


def _run_ends(keys: Array) -> Array:
    """For each place in sorted keys, the place after the last equal key.

    >>> _run_ends(np.array([4, 4, 9])).tolist()
    [2, 2, 3]
    """
    ends = np.append(np.flatnonzero(keys[1:] != keys[:-1]) + 1, len(keys))
    return np.repeat(ends, np.diff(ends, prepend=0))
