"""Rules whose literals may stand on either side: grow each conjunction once, then split it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from sqlguha.arrays import Array, chunks, pick, spread, stack_padded
from sqlguha.logic.cedents import Cedent, Choice, Part
from sqlguha.logic.literals import Attribute
from sqlguha.logic.tables import Table
from sqlguha.search.levels import Nodes
from sqlguha.search.terms import Terms

_AT_ONCE = 1 << 17


def pooled(antecedent: Cedent, succedent: Cedent) -> Cedent | None:
    """One cedent for both sides, if they are plain conjunctions of mostly the same literals."""
    parts = [*antecedent.parts, *succedent.parts]
    if len(parts) != 2 or any(part.disjunctive for part in parts):
        return None
    same = parts[0].choices is parts[1].choices
    listed = parts[0].choices if same else (*parts[0].choices, *parts[1].choices)
    if any(c.required or c.classes or not all(c.literals.values()) for c in listed):
        return None
    if not same:
        merged: dict[Attribute, Choice] = {}
        for choice in listed:
            first = merged.get(choice.attribute, choice)
            merged[choice.attribute] = first._replace(literals=first.literals | choice.literals)
        pool = tuple(merged.values())
        literals = sum(len(choice.literals) for choice in pool)
        shared = sum(len(choice.literals) for choice in listed) - literals
        if 2 * (len(listed) - len(pool)) < len(pool) or 4 * shared < literals:
            return None
        listed = pool
    longest = antecedent.longest + succedent.longest
    return Cedent((Part(listed, 0, longest),), 0, longest)


@dataclass(frozen=True)
class Split:
    root: Array
    tables: Table
    antecedent: Array
    succedent: Array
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
class _Cuts:
    """Nodes of one level, each with its succedent and its antecedent as nodes of earlier levels."""

    node: Array
    antecedent: Array
    succedent: Array
    following: Array
    """Only terms from this position on may still move to the succedent."""

    def take(self, places: Array) -> "_Cuts":
        return _Cuts(*(column[places] for column in vars(self).values()))


class Splitter:
    def __init__(
        self,
        terms: Terms,
        antecedent: Cedent,
        succedent: Cedent,
        sift: Callable[[Table], tuple[Array, Array]],
    ) -> None:
        """`sift` gives the positions of the hopeful tables, and of those that may have a hopeful
        one among the rules with a longer succedent."""
        self._size, self._sides, self._sift = len(terms), (antecedent, succedent), sift
        self._barred: list[Array] = []
        """For each side, the terms that it does not list; nothing if they list the same."""
        if antecedent.parts[0].choices is not succedent.parts[0].choices:
            for cedent in self._sides:
                own = {literal for choice in cedent.choices for literal in choice.literals}
                barred = np.array([False, *(x not in own for x in terms.literal_list)])
                self._barred.append(barred[terms.literals[:, 0]])
        self._levels: list[Nodes] = []
        self._bases = np.zeros(0, np.intp)
        """Each root's place in the first level."""
        self._keys: dict[int, Array] = {}

    def splits(self, pieces: Iterable[Nodes]) -> Iterator[Split]:
        """`pieces` are all the nodes of the pooled cedent, from the empty one on."""
        self._levels, self._keys, held = [], {}, list[Nodes]()
        for piece in pieces:
            width = piece.terms.shape[1]
            if width > len(self._levels):
                links = [nodes.subsets for nodes in held if nodes.subsets is not None]
                subsets = np.hstack(links) if links else None
                self._levels.append(replace(Nodes.joined(held), subsets=subsets))
                held = []
            if not width:
                self._bases = np.zeros(int(piece.root.max()) + 1, np.intp)
                self._bases[piece.root] = np.arange(len(piece))
            held.append(piece)
            every = np.arange(len(piece))
            cuts = _Cuts(every, every, self._bases[piece.root], np.zeros_like(every))
            yield from self._cut([*self._levels, piece], cuts, 0)

    def _cut(self, levels: list[Nodes], cuts: _Cuts, moved: int) -> Iterator[Split]:
        """The rules with so many terms moved to the succedent, and those with more."""
        nodes, kept = levels[-1], len(levels) - 1 - moved
        (antecedent, succedent), (left, right) = self._sides, (levels[kept], levels[moved])
        if _admits(antecedent, kept) and _admits(succedent, moved):
            a, root = nodes.count[cuts.node], nodes.root[cuts.node]
            r, k = left.count[cuts.antecedent], right.count[cuts.succedent]
            tables = Table.of_margins(a, r, k, levels[0].count[self._bases[root]])
            hopeful, fertile = self._sift(tables)
            if self._barred:
                terms = pick(left.terms, cuts.antecedent[hopeful])
                hopeful = hopeful[~self._barred[0][terms].any(axis=1)]
            yield Split(
                root[hopeful],
                tables.take(hopeful),
                pick(left.terms, cuts.antecedent[hopeful]),
                pick(right.terms, cuts.succedent[hopeful]),
                kept + moved,
            )
            cuts = cuts.take(fertile) if moved < succedent.longest else cuts
        if moved < succedent.longest and kept > antecedent.shortest:
            sizes = kept + moved - cuts.following
            for span in chunks(sizes, _AT_ONCE):
                owners, positions = spread(cuts.following[span], sizes[span])
                further = self._moved(levels, cuts, owners + span.start, positions, moved)
                yield from self._cut(levels, further, moved + 1)

    def _moved(
        self, levels: list[Nodes], cuts: _Cuts, owners: Array, positions: Array, moved: int
    ) -> _Cuts:
        node, subsets = cuts.node[owners], levels[-1 - moved].subsets
        assert subsets is not None
        term = levels[-1].terms.T.take(positions * len(levels[-1]) + node)
        antecedent = subsets.take((positions - moved) * subsets.shape[1] + cuts.antecedent[owners])
        if moved + 2 == len(levels):
            succedent = node
        else:
            wanted = cuts.succedent[owners] * self._size + term
            succedent = self._found(moved + 1, wanted)
        further = _Cuts(node, antecedent, succedent, positions + 1)
        return further.take(np.flatnonzero(~self._barred[1][term])) if self._barred else further

    def _found(self, width: int, keys: Array) -> Array:
        """The nodes of a finished level, given their parent and last term as one key."""
        if width not in self._keys:
            level = self._levels[width]
            assert level.subsets is not None
            self._keys[width] = level.subsets[-1].astype(np.int64) * self._size + level.terms[:, -1]
        own = self._keys[width]
        if own[-1] > len(keys):
            return np.searchsorted(own, keys)
        places = np.empty(own[-1] + 1, np.intp)
        places[own] = np.arange(len(own))
        return np.asarray(places[keys])


def _admits(cedent: Cedent, length: int) -> bool:
    return max(cedent.shortest, cedent.parts[0].shortest) <= length <= cedent.longest
