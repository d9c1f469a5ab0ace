"""Growing a cedent term by term, from short to long, and dropping what has become too rare."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from sqlguha.arrays import Array, chunks, pick, side_by_side, stack_padded, values_in
from sqlguha.progress import LimitReached, Watch
from sqlguha.search.partners import Partners, Runs
from sqlguha.search.terms import Menu, Terms

CHUNK = 1 << 21
"""Candidates counted at a time."""
_IN_CACHE = 1 << 15


@dataclass(frozen=True)
class Nodes:
    """Cedents, each of which extends a root: the part of a rule that was fixed before."""

    root: Array
    terms: Array
    count: Array
    """Rows on which both root and cedent are true."""
    subsets: Array | None = None
    """Row j has each node's place in the level before, when its jth free term is left out."""

    def __len__(self) -> int:
        return len(self.root)

    def take(self, places: Array) -> "Nodes":
        return Nodes(self.root[places], pick(self.terms, places), self.count[places])

    @staticmethod
    def joined(pieces: list["Nodes"]) -> "Nodes":
        none = np.zeros(0, np.int32)
        return Nodes(
            np.concatenate([none, *(piece.root for piece in pieces)]),
            stack_padded([piece.terms for piece in pieces]),
            np.concatenate([none, *(piece.count for piece in pieces)], dtype=np.int64),
        )


@dataclass(frozen=True)
class Search:
    """What stays the same while a rule's cedents are grown one after another."""

    terms: Terms
    count: Callable[[Array], Array]
    partners: Callable[[int], Partners | None]
    """Which rare items are together in at least so many baskets."""
    watch: Watch
    memory: int
    """Bytes that the candidates kept for the next level may take."""

    def check_memory(self, pieces: list[Nodes]) -> None:
        # Joining the pieces doubles them, and the next level adds its own indexes.
        if sum(map(len, pieces)) * (80 + 24 * pieces[-1].terms.shape[1]) > self.memory:
            raise LimitReached(self.memory_limit)

    @property
    def memory_limit(self) -> str:
        return f"the {self.memory / 1e9:.2g} GB that candidates may take (limits.memory)"


class Growth:
    """All cedents of a menu that keep each root's count at or above that root's need.

    The needs may be raised while the levels are read.
    """

    def __init__(
        self, search: Search, role: str, roots: Array, counts: Array, needs: Array
    ) -> None:
        self._search, self._terms, self._role = search, search.terms, role
        self._menu: Menu = search.terms.menus[role]
        self._roots, self._counts, self._needs = roots, counts, needs

    @cached_property
    def _partners(self) -> Partners | None:
        return self._search.partners(int(self._needs.min()))

    def levels(self, narrow: Callable[[Array], None] | None = None) -> Iterator[Nodes]:
        """Yield the complete cedents in pieces. `narrow` is told early which terms remain."""
        alive = np.flatnonzero(self._counts >= self._needs)
        bases = Nodes(
            alive.astype(np.int32), np.zeros((len(alive), 0), np.int32), self._counts[alive]
        )
        for group in self._menu.required:
            bases, _ = self._attach(bases, group)
        yield from self._complete(bases)
        level, parent = self._attach(bases, self._menu.free)
        if not len(level):
            return
        if narrow:
            used = (self._roots[alive], bases.terms, level.terms)
            narrow(values_in(np.concatenate([t.ravel() for t in used]), len(self._terms)))
        level = replace(level, subsets=parent[None])
        yield from self._complete(level)
        yield from self._deepen(level, level.count < bases.count[parent])

    def _attach(self, nodes: Nodes, group: Array) -> tuple[Nodes, Array]:
        """Try the terms of a group on every node. Returns the survivors and their parents."""
        sizes = len(group) * (self._lengths(nodes.terms) < self._menu.cedent.longest)
        fixed = side_by_side(pick(self._roots, nodes.root), nodes.terms)
        zeros = np.zeros_like(sizes)
        partners = self._partners if fixed.shape[1] and sizes.any() else None
        runs = Runs(zeros, sizes, zeros, group, fixed, partners, len(self._terms))
        pieces, parents = [], [np.zeros(0, np.intp)]
        for span in self._portions(runs.sizes, nodes.terms.shape[1] + 1):
            parent, place = runs.pairs(span)
            term = group[place]
            fits = self._terms.compatible(term, pick(fixed, parent))
            fits &= self._has_room(nodes, parent, term)
            survivors, kept = self._counted(nodes, parent[fits], term[fits])
            pieces.append(survivors)
            parents.append(parent[fits][kept])
            self._search.check_memory(pieces)
        return Nodes.joined(pieces), np.concatenate(parents)

    def _deepen(self, level: Nodes, minimal: Array) -> Iterator[Nodes]:
        """Join each node with its later siblings, as Apriori does, until none is left.

        A node is `minimal` if each of its terms takes away some row. Any other node, and all that
        extend it, have the rows of their rarest subset, and need no count (Bastide et al., 2000).
        """
        terms, longest, subsets = self._terms, self._menu.cedent.longest, level.subsets
        assert subsets is not None
        while subsets.shape[1]:
            last, width = level.terms[:, -1], level.terms.shape[1] + 1
            family = subsets[-1].astype(np.int64) * len(terms)
            starts = _run_ends(family + terms.block[last])
            sizes = (_run_ends(family) - starts) * (self._lengths(level.terms) < longest)
            sizes *= level.count >= self._needs[level.root]
            partners = self._partners if sizes.any() else None
            runs = Runs(starts, sizes, family, family + last, last[:, None], partners, len(terms))
            join = self._joiner(level, subsets[:-1], runs)
            pieces, links, flags = [], [np.zeros((len(subsets) + 1, 0), np.int32)], [minimal[:0]]
            for span in self._portions(runs.sizes, width):
                steps = chunks(runs.sizes[span], _IN_CACHE)
                found = np.hstack([join(span.start + s.start, span.start + s.stop) for s in steps])
                least = level.count[found].min(axis=0)
                hopeful = least >= self._needs[level.root[found[-1]]]
                known = np.where(minimal[found].all(axis=0) & hopeful, -1, least)
                survivors, kept = self._counted(level, found[-1], last[found[-2]], known)
                survivors = replace(survivors, subsets=found[:, kept])
                yield from self._complete(survivors)
                if width < longest:
                    pieces.append(survivors)
                    links.append(found[:, kept])
                    flags.append(survivors.count < least[kept])
                    self._search.check_memory(pieces)
            level, subsets, minimal = Nodes.joined(pieces), np.hstack(links), np.hstack(flags)

    def _joiner(self, level: Nodes, others: Array, runs: Runs) -> Callable[[int, int], Array]:
        """A function from a run of nodes to their candidates, each given by all its subsets.

        The last subset is the node and the one before its sibling. The rest are looked up, and a
        candidate is dropped if one of them did not survive.
        """
        terms, last, keys = self._terms, level.terms[:, -1], runs.keys
        simple = terms.keys.shape[1] == 1 and len(self._menu.cedent.parts) == 1

        def join(first: int, stop: int) -> Array:
            node, sibling = runs.pairs(slice(first, stop))
            if not simple:
                some, term = level.take(np.arange(first, stop)), last[sibling]
                fits = terms.compatible(term, last[node, None])
                fits &= self._has_room(some, node - first, term)
                node, sibling = node[fits], sibling[fits]
            found = [sibling, node]
            for other in others:
                wanted = other[found[-1]].astype(np.int64) * len(terms) + last[found[-2]]
                found.insert(-2, np.searchsorted(keys, wanted))
                known = keys.take(found[-3], mode="clip") == wanted
                if not known.all():
                    found = [subset[known] for subset in found]
            return np.array(found, np.int32)

        return join

    def _portions(self, sizes: Array, level: int) -> Iterator[slice]:
        total, done = int(sizes.sum()), 0
        if total:
            self._search.watch.stage(f"{self._role.replace('_', ' ')}s, level {level}")
            for span in chunks(sizes, CHUNK):
                start, done = done, done + int(sizes[span].sum())
                self._search.watch.portion(start / total, done / total)
                yield span

    def _counted(
        self, nodes: Nodes, parent: Array, term: Array, known: Array | None = None
    ) -> tuple[Nodes, Array]:
        """Counts that are `known` already are not negative."""
        root, grown = nodes.root[parent], pick(nodes.terms, parent, term)
        if known is None or (known < 0).all():
            counts = self._search.count(side_by_side(pick(self._roots, root), grown))
        else:
            counts, asked = known, np.flatnonzero(known < 0)
            counts[asked] = self._search.count(
                side_by_side(pick(self._roots, root[asked]), pick(grown, asked))
            )
        kept = np.flatnonzero(counts >= self._needs[root])
        return Nodes(root, grown, counts).take(kept), kept

    def _lengths(self, terms: Array, part: int | None = None) -> Array:
        lengths = self._terms.length
        if part is not None:
            lengths = lengths * (self._terms.part == part)
        return np.asarray(lengths[terms].sum(axis=1))

    def _has_room(self, nodes: Nodes, parent: Array, term: Array) -> Array:
        cedent, added = self._menu.cedent, self._terms.length[term]
        fits: Array = self._lengths(nodes.terms)[parent] + added <= cedent.longest
        for place, part in enumerate(cedent.parts):
            if not part.disjunctive and part.longest < min(cedent.longest, len(part.choices)):
                full = self._lengths(nodes.terms, place) >= part.longest
                fits &= ~(full[parent] & (self._terms.part[term] == place))
        return fits

    def _complete(self, nodes: Nodes) -> Iterator[Nodes]:
        """The nodes that are long enough, and have a basic literal in each of their parts."""
        cedent, terms = self._menu.cedent, self._terms
        complete = self._lengths(nodes.terms) >= cedent.shortest
        for place, part in enumerate(cedent.parts):
            lengths = self._lengths(nodes.terms, place)
            basic = (terms.basic & (terms.part == place))[nodes.terms].any(axis=1)
            complete &= (lengths >= part.shortest) & (basic | (lengths == 0))
        if complete.any():
            yield nodes if complete.all() else nodes.take(np.flatnonzero(complete))


class _Joinable(Protocol):
    def __len__(self) -> int: ...

    @staticmethod
    def joined(pieces: list[Any]) -> Any: ...


Piece = TypeVar("Piece", bound=_Joinable)


def gathered(pieces: Iterator[Piece], least: int) -> Iterator[Piece]:
    """The same pieces, joined to a size of at least `least` where there are enough."""
    held: list[Piece] = []
    stop = None
    try:
        for piece in pieces:
            held.append(piece)
            if sum(map(len, held)) >= least:
                joined, held = piece.joined(held) if len(held) > 1 else piece, []
                yield joined
    except LimitReached as limit:
        stop = limit
    if held:
        yield held[0].joined(held)
    if stop:
        raise stop


def _run_ends(keys: Array) -> Array:
    """For each position in sorted keys, the position after the last equal key."""
    ends = np.append(np.flatnonzero(keys[1:] != keys[:-1]) + 1, len(keys))
    return np.repeat(ends, np.diff(ends, prepend=0))
