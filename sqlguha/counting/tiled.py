"""Conjunctions answered on all rows, by joining a table of tiles once for each of their atoms.

A *batch* is the conjunctions of one query. For those of two atoms, with ranks `x0` and `x1`:

    select id, sum(bit_count(t0.w0 & t1.w0) + bit_count(t0.w1 & t1.w1) + …)
    from batch cross join spans s
    join tiles t0 on t0.key = s.key + x0
    join tiles t1 on t1.key = s.key + x1
    group by id

A join's cost is shared by all the words of a tile, and a tile in which an atom is never true has
no row, so the join skips it. For other sums the same joins return the ANDed words themselves,
whose bits select the numbers to add.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, pick, run_bounds, translate
from sqlguha.codes.table import CodeTable
from sqlguha.counting.tiles import (
    BATCH,
    KEYS,
    popcounts,
    selected_sums,
    shared_bits,
    words_in_tile,
    write_tiles,
)
from sqlguha.engines.local import Engine, Session
from sqlguha.logic.atoms import Atoms

_SPARE_WORDS = 8_000_000
"""As many idle ANDs cost about as much as planning one more query."""
_LEAST_PAIRS = 20_000
"""Fewer pairs of a conjunction and a span do not repay a query of their own."""
_MOST_RETURNED = 1 << 21
"""Words that one query may return."""


class _Batch(NamedTuple):
    places: Array
    """(conjunctions,): where each is in the job."""
    ranks: Array
    """(conjunctions, length): the ranks of their atoms, with no zeros."""
    spans: range


class _Tiled:
    """A table of tiles, which is written when it is first needed, and the batches that join it."""

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms, name: str) -> None:
        self._engine = engine
        self._table = table
        self._atoms = atoms
        self._name = name
        self.live = np.arange(1, len(atoms))
        """The atoms that have tiles, or will have."""
        self.words = words_in_tile(table.stored)
        """In a tile."""
        self.spans = ceil(table.stored / (64 * self.words))
        self.is_written = False
        self._ranks = np.zeros(len(atoms), np.int32)
        """(atoms,): 0 for those without tiles."""

    def narrow(self, live: Array) -> None:
        if not self.is_written:
            self.live = live

    def _write(self, leading: int | None) -> None:
        """Atoms that skip most tiles get the lowest ranks, and so are joined first."""
        is_not_leading = self._atoms.attribute[self.live] != leading
        ranked = self.live[np.lexsort((self._atoms.rows[self.live], is_not_leading))]
        self.spans = write_tiles(
            self._engine, self._table, self._atoms, ranked, self.words, leading, self._name
        )
        self._ranks[ranked] = np.arange(1, len(ranked) + 1)
        self.is_written = True

    def _ranked(self, conjunctions: Array) -> Array:
        """Each conjunction's ranks in ascending order, so with any zeros first."""
        return np.sort(translate(self._ranks, conjunctions), axis=1)

    def _batches(self, ranks: Array, lengths: Array, least_length: int, most: int) -> list[_Batch]:
        """Batches of at `most` so many conjunctions, for those that are not too short."""
        spans_in_reach = max(1, KEYS // max(1, len(self.live)))
        reaches = [
            range(start, min(start + spans_in_reach, self.spans))
            for start in range(0, self.spans, spans_in_reach)
        ]
        batches = []
        for places, length in self._by_length(lengths, least_length):
            last = ranks[:, -length:]
            # A shorter conjunction repeats its last atom, which changes nothing.
            filled = np.where(last, last, last[:, -1:])
            idle_threads = self._engine.threads // len(reaches)
            worthwhile = len(places) * self.spans // _LEAST_PAIRS
            parts = max(min(idle_threads, worthwhile), ceil(len(places) / most))
            for part in np.array_split(places, min(len(places), parts)):
                of_part = pick(filled, part)
                batches += [_Batch(part, of_part, spans) for spans in reaches]
        return batches

    def _by_length(self, lengths: Array, least_length: int) -> Iterator[tuple[Array, int]]:
        """Places to answer together, and their length. A few short ones go along with longer."""
        of_length = np.bincount(lengths).tolist()
        longest = len(of_length) - 1
        while longest >= least_length:
            shortest = longest
            idle_words = 0
            while shortest > least_length:
                repeats = of_length[shortest - 1] * (longest - shortest + 1)
                idle_words += repeats * self.spans * self.words
                if idle_words > _SPARE_WORDS:
                    break
                shortest -= 1
            places = np.flatnonzero((lengths >= shortest) & (lengths <= longest))
            if len(places):
                yield places, longest
            longest = shortest - 1

    def _joined(self, length: int, spans: range) -> str:
        """The FROM clause that gives each conjunction its tiles `t0`, `t1`, … in each span `s`."""
        stride = len(self.live) + 1
        reach = f"between {spans.start * stride} and {spans.stop * stride - 1}"
        tiles = f"(from {self._name}_tiles where key {reach})"
        joins = "".join(f"\njoin {tiles} t{i} on t{i}.key = s.key + x{i}" for i in range(length))
        return f"from batch cross join (from {self._name}_spans where key {reach}) s{joins}"

    @staticmethod
    def _ask(session: Session, batch: _Batch, query: str) -> list[Array]:
        ids = np.arange(len(batch.places), dtype=np.uint16)
        ranks = {f"x{i}": column for i, column in enumerate(batch.ranks.T)}
        with session.lend("batch", {"id": ids, **ranks}):
            return session.arrays(query)


class CountingTiles(_Tiled):
    """Counts bits. The rows may be in any order, and the spans carry their weights."""

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        super().__init__(engine, table, atoms, table.name)

    def count(self, conjunctions: Array, advance: Callable[[float], None]) -> Array:
        if not self.is_written:
            self._write(self._leading(conjunctions))
        ranks = self._ranked(conjunctions)
        lengths = np.count_nonzero(ranks, axis=1)
        rows_of_rank = np.zeros(len(self.live) + 1, np.int64)
        rows_of_rank[0] = self._table.rows
        rows_of_rank[self._ranks[self.live]] = self._atoms.rows[self.live]
        counts = np.where(lengths < 2, rows_of_rank[ranks[:, -1]], 0)
        batches = self._batches(ranks, lengths, least_length=2, most=BATCH)

        def work(session: Session, batch: _Batch) -> tuple[Array, Array]:
            ids, totals = self._ask(session, batch, self.sql(batch.ranks.shape[1], batch.spans))
            return batch.places[ids], totals

        for done, (places, totals) in enumerate(self._engine.each(work, batches), 1):
            counts[places] += totals
            advance(done / len(batches))
        return counts

    def _leading(self, conjunctions: Array) -> int | None:
        """An attribute that nearly every conjunction has. Sorting by it empties many tiles."""
        attribute_of = self._atoms.attribute
        entries = attribute_of[self.live].max() + 2
        uses = np.bincount(attribute_of[conjunctions].ravel() + 1, minlength=entries)[1:]
        if uses.max() >= 0.9 * len(conjunctions):
            return int(uses.argmax())
        return None

    def sql(self, length: int, spans: range) -> str:
        """The query for a batch of conjunctions of one length."""
        total = popcounts(length, self.words)
        if self._table.weighted:
            total += " * s.weight"
        return f"select id, sum({total})::bigint\n{self._joined(length, spans)}\ngroup by id"


class SummingTiles(_Tiled):
    """Adds up columns. Each stored row has one bit, at its number in the table."""

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        super().__init__(engine, table.unweighted(), atoms, f"{table.name}_summing")

    def sums(
        self, conjunctions: Array, addends: Sequence[Array], advance: Callable[[float], None]
    ) -> list[Array]:
        """Each of the `addends` has a number for each stored row."""
        if not self.is_written:
            self._write(leading=None)
        ranks = self._ranked(conjunctions)
        lengths = np.count_nonzero(ranks, axis=1)
        sums = [np.where(lengths, 0, column.sum()) for column in addends]
        most = min(BATCH, max(1, _MOST_RETURNED // (self.spans * self.words)))
        batches = self._batches(ranks, lengths, least_length=1, most=most)

        def work(session: Session, batch: _Batch) -> list[Array]:
            return self._batch_sums(session, batch, addends)

        for done, of_batch in enumerate(self._engine.each(work, batches), 1):
            places = batches[done - 1].places
            for of_job, totals in zip(sums, of_batch, strict=True):
                of_job[places] += totals
            advance(done / len(batches))
        return sums

    def _batch_sums(self, session: Session, batch: _Batch, addends: Sequence[Array]) -> list[Array]:
        length = batch.ranks.shape[1]
        anded = [f"{bits} as b{n}" for n, bits in enumerate(shared_bits(length, self.words))]
        query = (
            f"select id, s.key // {len(self.live) + 1} as span, {', '.join(anded)}"
            f"\n{self._joined(length, batch.spans)}"
        )
        ids, spans, *columns = self._ask(session, batch, query)
        words = np.column_stack(columns)  # (pairs of a conjunction and a span, words)
        by_span = np.flatnonzero(words.any(axis=1))
        by_span = by_span[np.argsort(spans[by_span], kind="stable")]

        sums = [np.zeros(len(batch.places), column.dtype) for column in addends]
        rows_in_span = 64 * self.words
        for start, stop in pairwise(run_bounds(spans[by_span]).tolist()):
            pairs = by_span[start:stop]
            first_row = int(spans[pairs[0]]) * rows_in_span
            in_span = [column[first_row : first_row + rows_in_span] for column in addends]
            for of_batch, totals in zip(sums, selected_sums(words[pairs], in_span), strict=True):
                of_batch[ids[pairs]] += totals
        return sums
