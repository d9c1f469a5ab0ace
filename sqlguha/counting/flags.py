"""Where atoms are true among the rows of another atom, their lead.

A *flag* is a Boolean that says this of one atom on one of a lead's rows. If the lead is true on
rows 2, 5 and 9, and the atom on rows 1, 5 and 9, their pair has the flags 0, 1, 1. `projections`
asks for the flags of many pairs at once, and packs them into bits.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, chunks, spread
from sqlguha.codes.baskets import BasketTable
from sqlguha.codes.table import CodeTable
from sqlguha.counting.companions import Companions, runs_of_leads
from sqlguha.engines.local import Engine
from sqlguha.logic.atoms import Atoms

_IN_CACHE = 1 << 21


class FlagRequest(NamedTuple):
    """Pairs of a lead and an atom, and where in one long array each pair's flags are wanted."""

    leads: Array
    """(leads,), distinct."""
    lead_of: Array
    """(pairs,): the place of each pair's lead in `leads`."""
    atoms: Array
    """(pairs,)"""
    starts: Array
    """(pairs + 1,): the last is the length of the array."""


class Flags(ABC):
    leads: Array
    """(atoms,): each atom's number as a lead. A conjunction is led by its lowest."""
    rows: Array
    """(leads,): on how many stored rows each is true."""

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        self._engine = engine
        self._table = table
        self._atoms = atoms
        self._columns: dict[int, Array] = {}
        """For each attribute that has been fetched, each stored row's slot."""

    def _fetch(self, atoms: Array) -> None:
        attributes = np.unique(self._atoms.attribute[atoms]).tolist()
        new = [attribute for attribute in attributes if attribute not in self._columns]
        columns = list(self._engine.each(self._table.column, new))
        self._columns.update(zip(new, columns, strict=True))

    @abstractmethod
    def prepare(self, leads: Array, atoms: Array, flags: Array) -> Iterator[slice]:
        """Get ready for pairs of these leads and atoms, with so many `flags` for each lead.

        Returns runs of the leads, for which threads may then ask side by side.
        """

    @abstractmethod
    def flags(self, request: FlagRequest) -> Array:
        """The long array. It is false in any gaps between the pairs."""

    @abstractmethod
    def rows_of(self, lead: int) -> Array:
        """The stored rows on which a lead is true, in the order of its flags."""


class _TrueSlots(NamedTuple):
    """The slots in which an atom is true."""

    mask: Array
    listed: list[int]

    def among(self, slots: Array) -> Array:
        """Whether each of the slots is one of these. Comparing is quicker than looking up."""
        listed = self.listed
        if len(listed) == 1:
            return np.asarray(slots == listed[0])
        if listed and listed[-1] - listed[0] == len(listed) - 1:
            return (slots >= listed[0]) & (slots <= listed[-1])
        return self.mask.take(slots)


class ColumnFlags(Flags):
    """Flags from whole columns of slots, for a table without weights. Any atom can lead."""

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        super().__init__(engine, table, atoms)
        # Rarest first. Atom 0 comes after any other that is true on every row.
        self._atom_of_lead = np.lexsort((np.arange(len(atoms)) == 0, atoms.rows))
        self.leads = np.argsort(self._atom_of_lead)
        self.rows = atoms.rows[self._atom_of_lead]
        self._true_slots: dict[int, _TrueSlots] = {}

    def prepare(self, leads: Array, atoms: Array, flags: Array) -> Iterator[slice]:
        self._learn(np.unique(np.append(self._atom_of_lead[leads], atoms)))
        return chunks(flags + self._table.stored, _IN_CACHE)

    def _learn(self, atoms: Array) -> None:
        """Fetch the atoms' columns, and find their slots."""
        self._fetch(atoms)
        for atom in set(atoms.tolist()) - self._true_slots.keys():
            attribute = self._atoms.attribute[atom]
            is_item = attribute >= len(self._table.codes)
            codes = np.arange(2) if is_item else self._table.codes[attribute]
            mask = self._atoms.truth_of_one(atom, codes)
            self._true_slots[atom] = _TrueSlots(mask, np.flatnonzero(mask).tolist())

    def rows_of(self, lead: int) -> Array:
        atom = int(self._atom_of_lead[lead])
        if not atom:
            return np.arange(self._table.stored)
        if atom not in self._true_slots:
            self._learn(np.array([atom]))
        column = self._columns[self._atoms.attribute[atom]]
        return np.flatnonzero(self._true_slots[atom].among(column))

    def flags(self, request: FlagRequest) -> Array:
        flags = np.zeros(request.starts[-1], bool)
        for place, lead in enumerate(request.leads.tolist()):
            rows = self.rows_of(lead)
            pairs = np.flatnonzero(request.lead_of == place)
            atoms = request.atoms[pairs]
            attributes = self._atoms.attribute[atoms].tolist()
            starts = request.starts[pairs].tolist()
            slots = {a: self._columns[a].take(rows) for a in set(attributes)}
            for atom, attribute, start in zip(atoms.tolist(), attributes, starts, strict=True):
                flags[start : start + len(rows)] = self._true_slots[atom].among(slots[attribute])
        return flags


class ItemFlags(Flags):
    """Flags from the occurrences of items, which the work follows. Only rare items lead."""

    def __init__(
        self, engine: Engine, table: BasketTable, atoms: Atoms, ranks: Array, rare: Array
    ) -> None:
        """For each atom, `ranks` has its item or else -1, and `rare` whether it can lead."""
        super().__init__(engine, table, atoms)
        self._items = table.items
        self._ranks = ranks
        self.leads = np.where(rare, ranks, table.items.rare)
        self.rows = table.items.counts

    def prepare(self, leads: Array, atoms: Array, flags: Array) -> Iterator[slice]:
        self._fetch(atoms[self._ranks[atoms] < 0])
        return runs_of_leads(self._items, leads, flags / 32)

    def rows_of(self, lead: int) -> Array:
        return Companions(self._items, np.array([lead])).baskets()

    def flags(self, request: FlagRequest) -> Array:
        flags = np.zeros(request.starts[-1], bool)
        companions = Companions(self._items, request.leads)
        is_item = self._ranks[request.atoms] >= 0
        is_absence = self._atoms.inverted[request.atoms] & is_item
        # An item's presence and its absence may both be asked for, so they are marked apart.
        for pairs in np.flatnonzero(is_item & ~is_absence), np.flatnonzero(is_absence):
            if len(pairs):
                self._mark_presence(flags, request, pairs, companions)
        baskets_of_lead = self._items.counts[request.leads]
        _, of_absences = spread(
            request.starts[:-1][is_absence], baskets_of_lead[request.lead_of[is_absence]]
        )
        flags[of_absences] ^= True
        if not is_item.all():
            self._mark_columns(flags, request, np.unique(request.atoms[~is_item]), companions)
        return flags

    def _mark_presence(
        self, flags: Array, request: FlagRequest, pairs: Array, companions: Companions
    ) -> None:
        """For some pairs, set the flag of each of the lead's baskets that has the other item."""
        items = len(self._items.attributes)
        lead_of = request.lead_of[pairs]
        ranks = self._ranks[request.atoms[pairs]]
        has_rarer = bool((ranks < request.leads[lead_of]).any())
        occurrences, companion_ranks = companions.others(all_of_them=has_rarer)
        # A table of leads × items: where the pair's flags start, plus 1; or 0 if it is not asked.
        starts = np.zeros(len(request.leads) * items, np.min_scalar_type(request.starts[-1]))
        starts[lead_of * items + ranks] = request.starts[pairs] + 1
        start_of = starts.take((companions.lead * items).take(occurrences) + companion_ranks)
        asked = np.flatnonzero(start_of != 0)
        flags[companions.number.take(occurrences.take(asked)) - 1 + start_of.take(asked)] = True

    def _mark_columns(
        self, flags: Array, request: FlagRequest, atoms: Array, companions: Companions
    ) -> None:
        """Set the flags of atoms that are about ordinary attributes."""
        baskets = companions.baskets()
        counts = self._items.counts[request.leads]
        first_occurrence = np.cumsum(counts) - counts
        for atom in atoms:
            pairs = np.flatnonzero(request.atoms == atom)
            lead_of = request.lead_of[pairs]
            attribute = int(self._atoms.attribute[atom])
            true_slots = self._atoms.truth_of_one(atom, self._table.codes[attribute])
            pair, occurrences = spread(first_occurrence[lead_of], counts[lead_of])
            slots = self._columns[attribute][baskets[occurrences]]
            flags[request.starts[pairs][pair] + companions.number[occurrences]] = true_slots[slots]
