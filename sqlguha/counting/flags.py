"""Where atoms are true among the rows of another atom, their lead."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from sqlguha.arrays import Array, chunks, spread
from sqlguha.codes.baskets import BasketTable
from sqlguha.codes.table import CodeTable
from sqlguha.counting.companions import Companions, blocks
from sqlguha.engines.local import Engine
from sqlguha.logic.atoms import Atoms

_IN_CACHE = 1 << 21


class Flags(ABC):
    leads: Array
    """Each atom's number as a lead. A conjunction is led by its lowest."""
    rows: Array
    """The rows of each lead."""

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        self._engine, self._table, self._atoms = engine, table, atoms
        self._columns: dict[int, Array] = {}

    def _fetch(self, atoms: Array) -> None:
        attributes = np.unique(self._atoms.attribute[atoms]).tolist()
        new = [a for a in attributes if a not in self._columns]
        self._columns.update(
            zip(new, list(self._engine.each(self._table.column, new)), strict=True)
        )

    @abstractmethod
    def prepare(self, leads: Array, atoms: Array, flags: Array) -> Iterator[slice]:
        """Runs of the leads, each of which has so many flags, that threads may ask for at once."""

    @abstractmethod
    def flags(self, leads: Array, lead: Array, atoms: Array, starts: Array) -> Array:
        """For each pair of `leads[lead]` and an atom, a flag a row, from its `starts` on."""


class ColumnFlags(Flags):
    """Any atom can lead."""

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        super().__init__(engine, table, atoms)
        self._order = np.lexsort((np.arange(len(atoms)) == 0, atoms.rows))
        self.leads, self.rows = np.argsort(self._order), atoms.rows[self._order]
        self._truth: dict[int, tuple[Array, list[int]]] = {}

    def prepare(self, leads: Array, atoms: Array, flags: Array) -> Iterator[slice]:
        used = np.unique(np.append(self._order[leads], atoms))
        self._fetch(used)
        for atom in set(used.tolist()) - self._truth.keys():
            attribute, known = self._atoms.attribute[atom], self._table.codes
            codes = known[attribute] if attribute < len(known) else np.arange(2)  # or an item's
            [true] = self._atoms.truth(np.array([atom]), codes)
            self._truth[atom] = true, np.flatnonzero(true).tolist()
        return chunks(flags + self._table.stored, _IN_CACHE)

    def _holds(self, atom: int, slots: Array) -> Array:
        true, listed = self._truth[atom]
        if len(listed) == 1:
            return np.asarray(slots == listed[0])
        if listed and listed[-1] - listed[0] == len(listed) - 1:
            return (slots >= listed[0]) & (slots <= listed[-1])
        return true.take(slots)

    def flags(self, leads: Array, lead: Array, atoms: Array, starts: Array) -> Array:
        flags, attribute_of = np.zeros(starts[-1], bool), self._atoms.attribute
        for place, own in enumerate(self._order[leads].tolist()):
            rows = np.flatnonzero(self._holds(own, self._columns[attribute_of[own]]))
            pairs = np.flatnonzero(lead == place)
            owners = attribute_of[atoms[pairs]].tolist()
            slots = {attribute: self._columns[attribute].take(rows) for attribute in set(owners)}
            for atom, owner, start in zip(
                atoms[pairs].tolist(), owners, starts[pairs].tolist(), strict=True
            ):
                flags[start : start + len(rows)] = self._holds(atom, slots[owner])
        return flags


class ItemFlags(Flags):
    """Only rare items lead, and the work follows their occurrences."""

    def __init__(
        self, engine: Engine, table: BasketTable, atoms: Atoms, ranks: Array, rare: Array
    ) -> None:
        """`ranks` has the item of each atom, or else -1."""
        super().__init__(engine, table, atoms)
        self._items, self._ranks = table.items, ranks
        self.leads, self.rows = np.where(rare, ranks, table.items.rare), table.items.counts

    def prepare(self, leads: Array, atoms: Array, flags: Array) -> Iterator[slice]:
        self._fetch(atoms[self._ranks[atoms] < 0])
        return blocks(self._items, leads, flags / 32)

    def flags(self, leads: Array, lead: Array, atoms: Array, starts: Array) -> Array:
        companions, size = Companions(self._items, leads), len(self._items.attributes)
        bits, ranks = np.zeros(starts[-1], bool), self._ranks[atoms]
        inverted = self._atoms.inverted[atoms] & (ranks >= 0)
        for own in np.flatnonzero((ranks >= 0) & ~inverted), np.flatnonzero(inverted):
            if len(own):
                owners, others = companions.others(bool((ranks[own] < leads[lead[own]]).any()))
                origin = np.zeros(len(leads) * size, np.min_scalar_type(starts[-1]))
                origin[lead[own] * size + ranks[own]] = starts[own] + 1
                found = origin.take((companions.lead * size).take(owners) + others)
                hits = np.flatnonzero(found != 0)
                bits[companions.number.take(owners.take(hits)) - 1 + found.take(hits)] = True
        counts = self._items.counts[leads]
        bits[spread(starts[:-1][inverted], counts[lead[inverted]])[1]] ^= True
        baskets = companions.baskets() if (ranks < 0).any() else ranks
        for atom in np.unique(atoms[ranks < 0]):
            own, attribute = np.flatnonzero(atoms == atom), int(self._atoms.attribute[atom])
            [true] = self._atoms.truth(np.array([atom]), self._table.codes[attribute])
            pair, held = spread((np.cumsum(counts) - counts)[lead[own]], counts[lead[own]])
            slots = self._columns[attribute][baskets[held]]
            bits[starts[own][pair] + companions.number[held]] = true[slots]
        return bits
