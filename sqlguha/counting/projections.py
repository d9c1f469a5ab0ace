"""Conjunctions that hold a rare item, counted among the baskets of that item alone.

A conjunction's rarest item is its lead. Each pair of a lead and another atom has a bit for each of
the lead's baskets, so a conjunction is an AND of a few short runs of tiles.
"""

from collections.abc import Callable
from math import ceil

import numpy as np

from sqlguha.arrays import Array, changes, chunks, pick, spread, values_in
from sqlguha.counting.batches import BATCH, KEYS, popcounts
from sqlguha.counting.companions import Companions, blocks
from sqlguha.db.baskets import BasketTable
from sqlguha.db.engine import Engine, Session
from sqlguha.logic.atoms import Atoms


class Projections:
    def __init__(self, engine: Engine, table: BasketTable, atoms: Atoms, ranks: Array) -> None:
        """`ranks` has the item of each atom, or else -1."""
        self._engine, self._table, self._atoms, self._ranks = engine, table, atoms, ranks
        self._items = table.items
        self._pairs = np.zeros(0, np.int64)
        """Ascending: a lead's rank times the number of atoms, plus an atom."""
        self._starts, self._tiles = np.zeros(1, np.intp), np.zeros((0, 1), np.uint64)
        self._columns: dict[int, Array] = {}

    def count(self, leads: Array, atoms: Array, advance: Callable[[float], None]) -> Array:
        """For each lead, its baskets in which all the atoms of the same row are true."""
        order = np.argsort(leads, kind="stable")
        keys = np.array([leads[order] * len(self._atoms) + column[order] for column in atoms.T])
        pairs = np.searchsorted(self._pairs, keys)
        if not len(self._pairs) or (self._pairs.take(pairs, mode="clip") != keys).any():
            wanted = np.sort(np.append(self._pairs, keys))
            self._pack(wanted[changes(wanted)])
            pairs = np.searchsorted(self._pairs, keys)
        # Each pair weighs on the first conjunction that has it.
        firsts = np.zeros(len(self._pairs), np.intp)
        firsts[pairs.T[::-1].ravel()] = np.repeat(np.arange(len(order))[::-1], len(pairs))
        used = values_in(pairs, len(self._pairs))
        weights = np.bincount(firsts[used], np.diff(self._starts)[used], len(order)) + KEYS / BATCH
        shares = max(ceil(weights.sum() / KEYS), self._engine.threads * (weights.sum() > KEYS / 4))
        spans = list(chunks(weights, min(KEYS, weights.sum() / shares + weights.max())))
        counts = np.empty(len(order), np.int64)

        def work(session: Session, span: slice) -> None:
            ids, found = self._count_batch(session, pairs[:, span])
            counts[order[span][ids]] = found

        for done, _ in enumerate(self._engine.each(work, spans), 1):
            advance(done / len(spans))
        return counts

    def _count_batch(self, session: Session, pairs: Array) -> list[Array]:
        used = values_in(pairs, len(self._pairs))
        sizes = np.diff(self._starts)[used]
        words = pick(self._tiles, spread(self._starts[used], sizes)[1]).view(np.int64)
        tiles = {"key": np.arange(len(words), dtype=np.int32)}
        tiles |= {f"w{n}": column for n, column in enumerate(words.T)}
        firsts = np.zeros(len(self._pairs), np.int32)
        firsts[used] = np.cumsum(sizes) - sizes
        batch = {f"x{n}": firsts[column] for n, column in enumerate(pairs)}
        batch["id"] = np.arange(pairs.shape[1], dtype=np.uint16)
        batch["tiles"] = self._starts[pairs[0] + 1] - self._starts[pairs[0]]
        joins = "".join(f" join tiles t{n} on t{n}.key = x{n} + tile" for n in range(len(pairs)))
        with session.lend("tiles", tiles), session.lend("batch", batch):
            return session.arrays(
                f"select id, sum({popcounts(len(pairs), words.shape[1])})::bigint"
                f" from (select *, unnest(range(tiles))::integer as tile from batch){joins}"
                " group by id"
            )

    def _pack(self, pairs: Array) -> None:
        lead_of, atom_of = np.divmod(pairs, len(self._atoms))
        baskets = self._items.counts[lead_of]
        words = int(np.clip(2 ** round(np.log2(1 + baskets.mean() / 128)), 2, 16))
        self._pairs = pairs
        self._starts = np.append(0, np.cumsum(baskets // (64 * words) + 1))
        self._tiles = np.empty((self._starts[-1], words), np.uint64)
        firsts = np.append(np.flatnonzero(changes(lead_of)), len(pairs))
        leads = lead_of[firsts[:-1]]
        for attribute in np.unique(self._atoms.attribute[atom_of[self._ranks[atom_of] < 0]]):
            if attribute not in self._columns:
                self._columns[attribute] = self._table.column(self._engine, attribute)
        _ = self._items.by_item  # made once, before the threads ask for it

        def work(session: Session, span: slice) -> None:
            first, stop = firsts[span.start], firsts[span.stop]
            starts = self._starts[first : stop + 1]
            lead = np.searchsorted(leads[span], lead_of[first:stop])
            bits = self._bits(
                leads[span], lead, atom_of[first:stop], (starts - starts[0]) * 64 * words
            )
            packed = np.packbits(bits, bitorder="little").view(np.uint64)
            self._tiles[starts[0] : starts[-1]] = packed.reshape(-1, words)

        bits = np.diff(self._starts[firsts]) * 64 * words
        list(self._engine.each(work, list(blocks(self._items, leads, bits / 32))))

    def _bits(self, leads: Array, lead: Array, atoms: Array, starts: Array) -> Array:
        """A flag for each basket of each pair's lead; a pair's flags begin at its `starts`."""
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
            own, attribute = np.flatnonzero(atoms == atom), self._atoms.attribute[atom]
            [true] = self._atoms.truth(np.array([atom]), self._table.codes[attribute])
            pair, held = spread((np.cumsum(counts) - counts)[lead[own]], counts[lead[own]])
            slots = self._columns[attribute][baskets[held]]
            bits[starts[own][pair] + companions.number[held]] = true[slots]
        return bits
