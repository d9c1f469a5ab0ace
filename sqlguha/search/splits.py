"""Rules whose literals may stand on either side: grow each conjunction once, then split it.

The rules AB ⇒ C, AC ⇒ B and A ⇒ BC all have the count of the node ABC as their cell a. Their
margins are the counts of earlier nodes, so a split needs no counting:

    a = N(ABC)    r = N(AB)    k = N(C)    m = N(root)        for AB ⇒ C

A node's terms move to the succedent one at a time, and only ever from left to right, so that each
split is reached once: from ABC ⇒ ∅ come BC ⇒ A, AC ⇒ B and AB ⇒ C, and from AC ⇒ B only A ⇒ BC.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, chunks, pick, spread, stack_padded
from sqlguha.logic.cedents import Cedent, Choice, Part
from sqlguha.logic.literals import Attribute
from sqlguha.logic.tables import Table
from sqlguha.search.levels import Nodes
from sqlguha.search.terms import Terms

_AT_ONCE = 1 << 17


def pooled(antecedent: Cedent, succedent: Cedent) -> Cedent | None:
    """One cedent for both sides, if they are plain conjunctions with enough literals in common."""
    parts = [*antecedent.parts, *succedent.parts]
    if len(parts) != 2 or any(part.disjunctive for part in parts):
        return None
    first, second = parts
    are_same = first.choices is second.choices
    listed = first.choices if are_same else (*first.choices, *second.choices)
    if not all(map(_is_plain, listed)):
        return None
    pool = listed if are_same else _merged(listed)
    if pool is None:
        return None
    longest = antecedent.longest + succedent.longest
    return Cedent((Part(pool, 0, longest),), 0, longest)


def _is_plain(choice: Choice) -> bool:
    """Whether its literals go with any others: none is `remaining`, `required` or in a class."""
    all_basic = all(choice.literals.values())
    return all_basic and not choice.required and not choice.classes


def _merged(listed: Sequence[Choice]) -> tuple[Choice, ...] | None:
    """One choice for each attribute, or None if pooling would not pay.

    It pays if both sides list at least half of the attributes, and a quarter of the literals.
    """
    merged: dict[Attribute, Choice] = {}
    for choice in listed:
        first = merged.get(choice.attribute, choice)
        merged[choice.attribute] = first._replace(literals=first.literals | choice.literals)
    pool = tuple(merged.values())
    literals = sum(len(choice.literals) for choice in pool)
    shared_literals = sum(len(choice.literals) for choice in listed) - literals
    shared_attributes = len(listed) - len(pool)
    if 2 * shared_attributes < len(pool) or 4 * shared_literals < literals:
        return None
    return pool


@dataclass(frozen=True)
class Split:
    """Rules, with their tables."""

    root: Array
    """(rules,): the place of each one's root, which is its condition."""
    tables: Table
    antecedent: Array
    """(rules, terms)"""
    succedent: Array
    """(rules, terms)"""
    length: int
    """Of the longest rules."""

    def __len__(self) -> int:
        return len(self.root)

    @staticmethod
    def joined(pieces: list["Split"]) -> "Split":
        return Split(
            np.concatenate([piece.root for piece in pieces]),
            Table.joined([piece.tables for piece in pieces]),
            stack_padded([piece.antecedent for piece in pieces]),
            stack_padded([piece.succedent for piece in pieces]),
            pieces[-1].length,
        )


@dataclass(frozen=True)
class _Divisions:
    """Nodes of one level, each divided in two. All have as many terms in their succedent."""

    node: Array
    """(divisions,): the whole conjunction, as a place in this level."""
    antecedent_node: Array
    succedent_node: Array
    """Each part is a conjunction too. These are their places in the levels of their lengths."""
    movable_from: Array
    """Only the node's terms from this position on may still move to the succedent."""

    def take(self, places: Array) -> "_Divisions":
        return _Divisions(
            self.node[places],
            self.antecedent_node[places],
            self.succedent_node[places],
            self.movable_from[places],
        )


class _Barred(NamedTuple):
    """For each side, whether each term of the pool is one that the side does not list."""

    antecedent: Array
    succedent: Array


class Splitter:
    """Turns the levels of a search into rules, without counting anything anew."""

    def __init__(
        self,
        terms: Terms,
        antecedent: Cedent,
        succedent: Cedent,
        screen: Callable[[Table], tuple[Array, Array]],
    ) -> None:
        """`screen` gives two sets of places among some tables: those that may be of a true rule
        ("hopeful"), and those from which moving more terms may still lead to one ("fertile").
        """
        self._all_terms = len(terms)
        self._antecedent = antecedent
        self._succedent = succedent
        self._screen = screen
        self._barred: _Barred | None = None
        if antecedent.parts[0].choices is not succedent.parts[0].choices:
            self._barred = _Barred(_unlisted(terms, antecedent), _unlisted(terms, succedent))
        self._levels: list[Nodes] = []
        """The finished levels. The nth has the nodes of n terms."""
        self._empty_node = np.zeros(0, np.intp)
        """(roots,): each one's place in level 0."""
        self._keys: dict[int, Array] = {}
        """For finished levels, each node's parent and last term as one number."""

    def splits(self, pieces: Iterable[Nodes]) -> Iterator[Split]:
        """`pieces` are all the nodes of the pooled cedent, from the empty one on."""
        self._levels = []
        self._keys = {}
        unfinished: list[Nodes] = []
        for piece in pieces:
            width = piece.terms.shape[1]
            if width > len(self._levels):
                self._levels.append(_level_of(unfinished))
                unfinished = []
            if not width:
                self._empty_node = np.zeros(int(piece.root.max()) + 1, np.intp)
                self._empty_node[piece.root] = np.arange(len(piece))
            unfinished.append(piece)
            every = np.arange(len(piece))
            nothing_moved = _Divisions(
                node=every,
                antecedent_node=every,
                succedent_node=self._empty_node[piece.root],
                movable_from=np.zeros_like(every),
            )
            yield from self._divide([*self._levels, piece], nothing_moved, moved=0)

    def _divide(self, levels: list[Nodes], divisions: _Divisions, moved: int) -> Iterator[Split]:
        """The rules with so many terms moved to the succedent, and those with more.

        The last of the `levels` has the nodes that are divided.
        """
        width = len(levels) - 1
        kept = width - moved
        succedent_can_grow = moved < self._succedent.longest
        if _admits(self._antecedent, kept) and _admits(self._succedent, moved):
            split, fertile = self._rules(levels, divisions, moved)
            yield split
            if succedent_can_grow:
                divisions = divisions.take(fertile)
        if succedent_can_grow and kept > self._antecedent.shortest:
            movable = width - divisions.movable_from
            for span in chunks(movable, _AT_ONCE):
                owners, positions = spread(divisions.movable_from[span], movable[span])
                further = self._move(levels, divisions, owners + span.start, positions, moved)
                yield from self._divide(levels, further, moved + 1)

    def _rules(self, levels: list[Nodes], divisions: _Divisions, moved: int) -> tuple[Split, Array]:
        """The hopeful rules among the divisions, and the places of the fertile ones."""
        nodes = levels[-1]
        antecedents = levels[-1 - moved]
        succedents = levels[moved]
        roots = nodes.root[divisions.node]
        tables = Table.of_margins(
            a=nodes.count[divisions.node],
            r=antecedents.count[divisions.antecedent_node],
            k=succedents.count[divisions.succedent_node],
            m=levels[0].count[self._empty_node[roots]],
        )
        hopeful, fertile = self._screen(tables)
        if self._barred:
            terms = pick(antecedents.terms, divisions.antecedent_node[hopeful])
            hopeful = hopeful[~self._barred.antecedent[terms].any(axis=1)]
        split = Split(
            roots[hopeful],
            tables.take(hopeful),
            pick(antecedents.terms, divisions.antecedent_node[hopeful]),
            pick(succedents.terms, divisions.succedent_node[hopeful]),
            length=len(levels) - 1,
        )
        return split, fertile

    def _move(
        self,
        levels: list[Nodes],
        divisions: _Divisions,
        owners: Array,
        positions: Array,
        moved: int,
    ) -> _Divisions:
        """For each of the `owners` among the divisions, move its node's term at one position."""
        nodes = levels[-1]
        # (terms, nodes): the place, one level down, of each antecedent without one of its terms.
        subsets = levels[-1 - moved].subsets
        assert subsets is not None
        node = divisions.node[owners]
        # `take` on the flattened matrix is quicker than indexing by row and column.
        term = nodes.terms.T.take(positions * len(nodes) + node)
        # All the terms that have moved stood further left, so in the antecedent it has shifted.
        in_antecedent = positions - moved
        antecedent = subsets.take(
            in_antecedent * subsets.shape[1] + divisions.antecedent_node[owners]
        )
        if moved + 1 == len(levels) - 1:  # all terms have moved
            succedent = node
        else:
            succedent = self._children(moved + 1, divisions.succedent_node[owners], term)
        further = _Divisions(node, antecedent, succedent, positions + 1)
        if self._barred:
            return further.take(np.flatnonzero(~self._barred.succedent[term]))
        return further

    def _children(self, width: int, parents: Array, last_terms: Array) -> Array:
        """The places of nodes in the finished level of that width.

        Each one is there, as every part of a frequent conjunction is frequent. A level is in the
        order of its nodes' parents and then of their last terms, so its keys ascend.
        """
        if width not in self._keys:
            level = self._levels[width]
            assert level.subsets is not None
            families = level.subsets[-1].astype(np.int64) * self._all_terms
            self._keys[width] = families + level.terms[:, -1]
        keys = self._keys[width]
        wanted = parents * self._all_terms + last_terms
        if keys[-1] > len(wanted):  # a table of every key would cost more than it saves
            return np.asarray(np.searchsorted(keys, wanted))
        place_of_key = np.empty(keys[-1] + 1, np.intp)
        place_of_key[keys] = np.arange(len(keys))
        return np.asarray(place_of_key[wanted])


def _level_of(pieces: list[Nodes]) -> Nodes:
    """The pieces joined, with their subsets."""
    subsets = [piece.subsets for piece in pieces if piece.subsets is not None]
    return replace(Nodes.joined(pieces), subsets=np.hstack(subsets) if subsets else None)


def _unlisted(terms: Terms, cedent: Cedent) -> Array:
    """(terms,): whether each is a literal that the cedent does not list."""
    listed = {literal for choice in cedent.choices for literal in choice.literals}
    unlisted = [literal not in listed for literal in terms.literal_list]
    of_literal = np.array([False, *unlisted])  # literals are numbered from 1
    return np.asarray(of_literal[terms.literals[:, 0]])


def _admits(cedent: Cedent, length: int) -> bool:
    return max(cedent.shortest, cedent.parts[0].shortest) <= length <= cedent.longest
