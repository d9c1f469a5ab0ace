"""The batch plan: atoms packed 64 rows to a word, conjunctions counted by AND and popcount.

Table `tiles` has a row for each atom and each run of 2,048 source rows, with 32 words as its
columns. A batch of candidates joins it once per atom. A join's cost is thus shared by 32 words,
the work follows the candidates exactly, and a tile in which an atom is never true has no row,
so the join skips it.
"""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, group_rows, pick
from sqlguha.counting.workload import Workload
from sqlguha.db.codes import CodeTable
from sqlguha.db.engine import Engine, Session
from sqlguha.db.spelling import balanced
from sqlguha.logic.atoms import Atoms

_WORDS = 32
_KEYS = 1 << 15
"""Tiles in reach of one query: few enough to stay in cache, in DuckDB's perfect hash join."""
_BATCH = 1 << 16
_LEAST_PAIRS = 20_000
"""Fewer pairs of candidate and tile do not repay a query of their own."""


class _Batch(NamedTuple):
    places: Array
    atoms: Array
    tiles: range


class Batches:
    name = "batches"

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        self._engine, self._table, self._atoms = engine, table, atoms
        self._live = np.arange(1, len(atoms))
        self._words = min(_WORDS, max(1, ceil(table.stored / 64)))
        self._tiles = ceil(table.stored / (64 * self._words))
        self._ranks: Array | None = None

    def narrow(self, live: Array) -> None:
        if self._ranks is None:
            self._live = live

    def cost(self, work: Workload) -> float:
        """Estimated seconds on two cores."""
        words = self._tiles * self._words
        seconds = 0.003 + work.conjunctions * (2e-7 + words * (0.5 + 0.25 * work.length) * 1e-9)
        if self._ranks is None:
            attributes = len(work.attributes) + len(work.common)
            seconds += 0.01 + self._table.stored * (40 + 12 * attributes) * 1e-9
        return seconds

    def count(self, conjunctions: Array, advance: Callable[[float], None]) -> Array:
        ranks = self._pack(conjunctions) if self._ranks is None else self._ranks
        # In one order of atoms, a conjunction that several rules share is counted once.
        numbers, distinct = group_rows(np.sort(ranks[conjunctions], axis=1))
        lengths = np.count_nonzero(distinct, axis=1)
        rows = np.zeros(len(self._live) + 1, np.int64)
        rows[ranks[self._live]], rows[0] = self._atoms.rows[self._live], self._table.rows
        counts = np.where(lengths < 2, rows[distinct[:, -1]], 0)
        batches = [
            batch
            for length in range(2, distinct.shape[1] + 1)
            for batch in self._batches(distinct[:, -length:], np.flatnonzero(lengths == length))
        ]
        for done, (places, found) in enumerate(self._engine.each(self._count_batch, batches), 1):
            counts[places] += found
            advance(done / len(batches))
        return np.asarray(counts[numbers])

    def _batches(self, atoms: Array, places: Array) -> list[_Batch]:
        if not len(places):
            return []
        step = max(1, _KEYS // max(1, len(self._live)))
        ranges = [range(t, min(t + step, self._tiles)) for t in range(0, self._tiles, step)]
        busy = min(self._engine.threads // len(ranges), len(places) * self._tiles // _LEAST_PAIRS)
        parts = np.array_split(places, min(len(places), max(busy, ceil(len(places) / _BATCH))))
        picked = [(part, pick(atoms, part)) for part in parts]
        return [_Batch(part, columns, tiles) for part, columns in picked for tiles in ranges]

    def _count_batch(self, session: Session, batch: _Batch) -> tuple[Array, Array]:
        columns = {f"x{i}": column for i, column in enumerate(batch.atoms.T)}
        with session.lend("batch", {"id": np.arange(len(batch.places), dtype=np.int32), **columns}):
            ids, counts = session.arrays(self.sql(len(columns), batch.tiles))
        return batch.places[ids], counts

    def sql(self, length: int, tiles: range | None = None) -> str:
        """The query for a batch of conjunctions of one length."""
        tiles, stride = tiles or range(self._tiles), len(self._live) + 1
        joined = range(length)
        popcounts = [
            f"bit_count({' & '.join(f't{i}.w{word}' for i in joined)})::smallint"
            for word in range(self._words)
        ]
        reach = f"between {tiles.start * stride} and {tiles.stop * stride - 1}"
        joins = "".join(
            f"\njoin (from tiles where key {reach}) t{i} on t{i}.key = s.key + x{i}" for i in joined
        )
        total = balanced("+", popcounts) + (" * s.weight" if self._table.weighted else "")
        return (
            f"select id, sum({total})::bigint"
            f"\nfrom batch cross join (from spans where key {reach}) s{joins}\ngroup by id"
        )

    def _pack(self, first: Array) -> Array:
        """Write `tiles` and `spans`. Returns each atom's number there; the sparsest come first."""
        engine, atoms, live = self._engine, self._atoms, self._live
        attributes = np.unique(atoms.attribute[live]).tolist()
        uses = np.bincount(atoms.attribute[first].ravel() + 1, minlength=max(attributes) + 2)[1:]
        leading = sorted(attributes, key=lambda attribute: -uses[attribute])[:2]
        self._number_rows(attributes, leading)
        order = np.lexsort((atoms.rows[live], ~np.isin(atoms.attribute[live], leading)))
        ranks = np.zeros(len(atoms), np.int32)
        ranks[live[order]] = np.arange(1, len(live) + 1)
        words, stride = self._words, len(live) + 1
        sizes = [len(codes) for codes in self._table.codes]
        offsets = np.cumsum([1, *sizes])
        slots = ["0 as slot", *(f"c{a}::integer + {offsets[a]}" for a in attributes)]
        packed = " union all ".join(
            f"select {slot}, word, bit_or(bit) as bits from numbered group by all" for slot in slots
        )
        # Slots never overlap, so XOR unites them; with slot 0, all rows, it complements them.
        pivoted = ", ".join(
            f"bit_xor(case when word % {words} = {w} then bits else 0 end) as w{w}"
            for w in range(words)
        )
        with engine.lend("members", self._members(ranks, offsets)):
            engine.run(
                f"create table tiles as select word // {words} * {stride} + atom as key, {pivoted}"
                f" from ({packed}) join members using (slot) group by key order by key;"
                f"create table spans as select distinct word // {words} * {stride} as key, weight"
                " from numbered order by key; drop table numbered"
            )
        self._tiles = engine.row(f"select max(key) // {stride} + 1 from spans")[0]
        self._ranks = ranks
        return ranks

    def _number_rows(self, attributes: list[int], leading: list[int]) -> None:
        """Give each row a word and a bit. Sorting by the most used attributes empties tiles."""
        table, columns = self._table, ", ".join(f"c{attribute}" for attribute in attributes)
        rows = f"select {columns}, 0 as power from {table.name}"
        if table.weighted:
            # A row of weight 5 goes once among those of weight 1, and once among those of weight 4.
            rows = (
                f"select {columns}, power::integer as power from {table.name}"
                f" cross join range({table.rows.bit_length()}) powers(power) where (w >> power) & 1"
            )
        order = ", ".join(["power", *(f"c{attribute}" for attribute in leading)])
        self._engine.run(
            f"create table numbered as select {columns}, 1::bigint << power as weight,"
            " (place >> 6)::integer as word, case when place & 63 = 63"
            " then -9223372036854775807 - 1 else 1::bigint << (place & 63) end as bit"
            # The gap after each weight keeps two of them from sharing a tile.
            f" from (select *, row_number() over (order by {order}) - 1"
            f" + power * {64 * self._words} as place from ({rows}))"
        )

    def _members(self, ranks: Array, offsets: Array) -> dict[str, Array]:
        """Pairs of an atom and a slot whose rows it lists."""
        slots_of: dict[tuple[int, int], list[int]] = {}
        for attribute, codes in enumerate(self._table.codes):
            for slot, code in enumerate(codes.tolist(), int(offsets[attribute])):
                slots_of.setdefault((attribute, code), []).append(slot)
        pairs = []
        for number in self._live.tolist():
            attribute, codes, inverted = self._atoms[number]
            slots = [slot for code in codes for slot in slots_of.get((attribute, code), ())]
            pairs += [(ranks[number], slot) for slot in slots + [0] * inverted]
        atom, slot = np.array(pairs, np.int32).reshape(-1, 2).T.copy()
        return {"atom": atom, "slot": slot}
