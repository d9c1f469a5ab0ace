"""The batch plan: atoms packed 64 rows to a word, conjunctions counted by AND and popcount.

A batch of candidates joins the table of tiles once per atom. A join's cost is shared by all the
words of a tile, the work follows the candidates exactly, and a tile in which an atom is never true
has no row, so the join skips it.
"""

from collections.abc import Callable, Iterator
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, distinct_sets, pick, translate
from sqlguha.codes.table import CodeTable
from sqlguha.counting.flags import ColumnFlags
from sqlguha.counting.projections import Projections
from sqlguha.counting.tiles import BATCH, KEYS, popcounts, words_in_tile, write_tiles
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine, Session
from sqlguha.logic.atoms import Atoms

_MOST_FETCHED = 200_000_000
"""Projections hold a byte for each row and attribute."""
_SPARE_WORDS = 8_000_000
"""As many idle ANDs cost about as much as planning one more query."""
_LEAST_PAIRS = 20_000
"""Fewer pairs of candidate and tile do not repay a query of their own."""


def _distinct(conjunctions: Array) -> tuple[Array, Array]:
    """So that a conjunction that several rules share is counted once."""
    hashes = np.zeros(len(conjunctions), np.int64)
    for column in conjunctions.T:
        hashes = hashes * 1_000_003 + column
    hashes.sort()
    repeats = np.count_nonzero(hashes[1:] == hashes[:-1])
    if repeats < len(hashes) / 20:  # too few to repay the grouping
        return np.arange(len(hashes)), conjunctions
    return distinct_sets(conjunctions)


class _Batch(NamedTuple):
    places: Array
    atoms: Array
    tiles: range


class Batches:
    name = "batches"

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        self._engine, self._table, self._atoms = engine, table, atoms
        self._live = np.arange(1, len(atoms))
        self._words = words_in_tile(table.stored)
        self._tiles = ceil(table.stored / (64 * self._words))
        self._ranks: Array | None = None
        self._projections = Projections(engine, ColumnFlags(engine, table, atoms))

    def narrow(self, live: Array) -> None:
        if self._ranks is None:
            self._live = live

    def cost(self, work: Workload) -> float:
        """Estimated seconds on two cores."""
        return min(self._cost_on_all_rows(work), self._cost_projected(work))

    def _cost_projected(self, work: Workload) -> float:
        table = self._table
        if table.weighted or table.stored * len(work.attributes) > _MOST_FETCHED:
            return inf
        rows, live = table.stored * work.share, len(self._live)
        pairs = min(work.conjunctions * (work.length - 1), work.pairs, live * live / 2)
        packing = (
            pairs * (2e-6 + rows * (0.15 + 0.1 * work.length) * 1e-9) + live * table.stored * 2e-9
        )
        each = 3e-7 + (rows / 64 + 8) * (0.5 + 0.5 * work.length) * 1e-9
        return 0.004 + 0.002 * work.length + packing + work.conjunctions * each

    def _cost_on_all_rows(self, work: Workload) -> float:
        words = self._tiles * self._words
        seconds = 0.003 + work.length * (0.001 + self._words * 1.5e-4)
        seconds += work.conjunctions * (2e-7 + words * (0.8 + 0.5 * work.length) * 1e-9)
        if self._ranks is None:
            attributes = len(work.attributes) + len(work.common)
            seconds += 0.006 + self._table.stored * (20 + 14 * attributes) * 1e-9
        return seconds * (1.5 if self._table.weighted else 1)

    def count(self, conjunctions: Array, advance: Callable[[float], None]) -> Array:
        if not conjunctions.any():
            return np.full(len(conjunctions), self._table.rows)
        numbers, distinct = _distinct(conjunctions)
        work = Workload.of(distinct, self._atoms, self._live)
        if self._cost_projected(work) < self._cost_on_all_rows(work):
            return np.asarray(self._projections.count(distinct, advance)[numbers])
        ranks = self._pack(distinct) if self._ranks is None else self._ranks
        distinct = np.sort(translate(ranks, distinct), axis=1)
        lengths = np.count_nonzero(distinct, axis=1)
        rows = np.zeros(len(self._live) + 1, np.int64)
        rows[ranks[self._live]], rows[0] = self._atoms.rows[self._live], self._table.rows
        counts = np.where(lengths < 2, rows[distinct[:, -1]], 0)
        batches = [
            batch for alike in self._by_length(distinct, lengths) for batch in self._batches(*alike)
        ]
        for done, (places, found) in enumerate(self._engine.each(self._count_batch, batches), 1):
            counts[places] += found
            advance(done / len(batches))
        return np.asarray(counts[numbers])

    def _by_length(self, atoms: Array, lengths: Array) -> Iterator[tuple[Array, Array]]:
        """Atoms and places to count with one query each. A few short ones go along with longer."""
        tally = np.bincount(lengths).tolist()
        longest = len(tally) - 1
        while longest > 1:
            shortest, idle = longest, 0
            while shortest > 2:
                idle += tally[shortest - 1] * (longest - shortest + 1) * self._tiles * self._words
                if idle > _SPARE_WORDS:
                    break
                shortest -= 1
            places = np.flatnonzero((lengths >= shortest) & (lengths <= longest))
            if len(places):
                columns = atoms[:, -longest:]
                yield np.where(columns, columns, columns[:, -1:]), places
            longest = shortest - 1

    def _batches(self, atoms: Array, places: Array) -> list[_Batch]:
        step = max(1, KEYS // max(1, len(self._live)))
        ranges = [range(t, min(t + step, self._tiles)) for t in range(0, self._tiles, step)]
        busy = min(self._engine.threads // len(ranges), len(places) * self._tiles // _LEAST_PAIRS)
        parts = np.array_split(places, min(len(places), max(busy, ceil(len(places) / BATCH))))
        picked = [(part, pick(atoms, part)) for part in parts]
        return [_Batch(part, columns, tiles) for part, columns in picked for tiles in ranges]

    def _count_batch(self, session: Session, batch: _Batch) -> tuple[Array, Array]:
        columns = {f"x{i}": column for i, column in enumerate(batch.atoms.T)}
        with session.lend(
            "batch", {"id": np.arange(len(batch.places), dtype=np.uint16), **columns}
        ):
            ids, counts = session.arrays(self.sql(len(columns), batch.tiles))
        return batch.places[ids], counts

    def sql(self, length: int, tiles: range | None = None) -> str:
        """The query for a batch of conjunctions of one length."""
        tiles, stride = tiles or range(self._tiles), len(self._live) + 1
        joined = range(length)
        reach = f"between {tiles.start * stride} and {tiles.stop * stride - 1}"
        within = f"(from {self._table.name}_tiles where key {reach})"
        joins = "".join(f"\njoin {within} t{i} on t{i}.key = s.key + x{i}" for i in joined)
        total = popcounts(length, self._words) + (" * s.weight" if self._table.weighted else "")
        return (
            f"select id, sum({total})::bigint"
            f"\nfrom batch cross join (from {self._table.name}_spans where key {reach}) s{joins}"
            "\ngroup by id"
        )

    def _pack(self, first: Array) -> Array:
        """Make the tiles. Returns each atom's rank; those that skip most tiles come first."""
        atoms, live = self._atoms, self._live
        owners = atoms.attribute[live]
        uses = np.bincount(atoms.attribute[first].ravel() + 1, minlength=owners.max() + 2)[1:]
        # Sorting the rows by an attribute that nearly every candidate has empties many tiles.
        leading = int(uses.argmax()) if uses.max() >= 0.9 * len(first) else None
        ranked = live[np.lexsort((atoms.rows[live], owners != leading))]
        self._tiles = write_tiles(
            self._engine, self._table, atoms, ranked, self._words, leading, self._table.name
        )
        self._ranks = np.zeros(len(atoms), np.int32)
        self._ranks[ranked] = np.arange(1, len(live) + 1)
        return self._ranks
