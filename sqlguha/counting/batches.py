"""The batch plan: atoms packed 64 rows to a word, and conjunctions answered by ANDing the words.

    Sex(F)        1 0 1 1 0 1
    Town(Brno)    1 1 0 1 0 0
    both          1 0 0 1 0 0      the count is 2; a sum adds the first and the fourth row

The work follows the conjunctions exactly, so this plan wins on many attributes and long rules.
Each job is done on all rows (`tiled`), or among the rows of each conjunction's rarest atom
(`projections`), whichever is expected to be cheaper.
"""

from collections.abc import Callable, Sequence
from math import inf

import numpy as np

from sqlguha.arrays import Array, distinct_sets
from sqlguha.codes.table import CodeTable
from sqlguha.counting.flags import ColumnFlags
from sqlguha.counting.projections import Projections
from sqlguha.counting.tiled import CountingTiles, SummingTiles
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.sums import ROWS, Summed

_MOST_FETCHED = 200_000_000
"""Projections hold a byte for each row and attribute."""
_SECONDS_PER_ADDEND = 1e-9


class Batches:
    """The plan that counts by batches of bits, for one table of codes."""

    name = "batches"

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        self._engine = engine
        self._table = table
        self._atoms = atoms
        self._counting = CountingTiles(engine, table, atoms)
        self._summing = SummingTiles(engine, table, atoms)
        self._projections = Projections(engine, ColumnFlags(engine, table, atoms))
        self._addends: dict[Summed, Array] = {}

    def narrow(self, live: Array) -> None:
        """Only these atoms will be asked for from now on."""
        self._counting.narrow(live)
        self._summing.narrow(live)

    def count(self, conjunctions: Array, advance: Callable[[float], None]) -> Array:
        if not conjunctions.any():
            return np.full(len(conjunctions), self._table.rows)
        numbers, distinct = _distinct(conjunctions)
        if self._projects(distinct, (ROWS,)):
            counts = self._projections.count(distinct, advance)
        else:
            counts = self._counting.count(distinct, advance)
        return np.asarray(counts[numbers])

    def sums(
        self, conjunctions: Array, summed: tuple[Summed, ...], advance: Callable[[float], None]
    ) -> list[Array]:
        """For each of some columns that the table states, the sum for each conjunction."""
        addends = self.addends(summed)
        if not conjunctions.any():
            return [np.full(len(conjunctions), column.sum()) for column in addends]
        numbers, distinct = _distinct(conjunctions)
        if self._projects(distinct, summed):
            sums = self._projections.sums(distinct, addends, advance)
        else:
            sums = self._summing.sums(distinct, addends, advance)
        return [totals[numbers] for totals in sums]

    def addends(self, summed: Sequence[Summed]) -> list[Array]:
        """For each column, what each stored row adds to its sums. Each is fetched once."""
        for column in summed:
            if column not in self._addends:
                self._addends[column] = self._table.addends(self._engine, column)
        return [self._addends[column] for column in summed]

    def sql(self, length: int) -> str:
        """The query that counts a batch of conjunctions of one length, on all rows."""
        return self._counting.sql(length, range(self._counting.spans))

    def cost(self, work: Workload) -> float:
        """Estimated seconds on two cores."""
        if self._table.is_heavy and work.summed != (ROWS,):
            return inf  # it would fetch every addend
        return min(self._cost_on_all_rows(work), self._cost_projected(work))

    def _projects(self, conjunctions: Array, summed: tuple[Summed, ...]) -> bool:
        work = Workload.of(conjunctions, self._atoms, self._counting.live, summed=summed)
        return self._cost_projected(work) < self._cost_on_all_rows(work)

    def _cost_projected(self, work: Workload) -> float:
        stored = self._table.stored
        # A projection sizes a lead's bits by its count. With weights, that is not its stored rows.
        if self._table.weighted or stored * len(work.attributes) > _MOST_FETCHED:
            return inf
        lead_rows = stored * work.share
        live = len(self._counting.live)
        pairs = min(work.conjunctions * (work.length - 1), work.pairs, live * live / 2)
        per_pair = 2e-6 + lead_rows * (0.15 + 0.1 * work.length) * 1e-9
        packing = pairs * per_pair + live * stored * 2e-9
        per_conjunction = 3e-7 + (lead_rows / 64 + 8) * (0.5 + 0.5 * work.length) * 1e-9
        planning = 0.004 + 0.002 * work.length
        return planning + packing + work.conjunctions * per_conjunction + _adding(work, lead_rows)

    def _cost_on_all_rows(self, work: Workload) -> float:
        stored = self._table.stored
        tiles = self._counting if work.summed == (ROWS,) else self._summing
        words = tiles.spans * tiles.words
        planning = 0.003 + work.length * (0.001 + tiles.words * 1.5e-4)
        per_conjunction = 2e-7 + words * (0.8 + 0.5 * work.length) * 1e-9
        seconds = planning + work.conjunctions * per_conjunction
        if not tiles.is_written:
            attributes = len(work.attributes) + len(work.common)
            seconds += 0.006 + stored * (20 + 14 * attributes) * 1e-9
        if self._table.weighted:
            seconds *= 1.5
        return seconds + _adding(work, stored)


def _adding(work: Workload, rows: float) -> float:
    """The seconds that a job's metrics add, if each conjunction goes through so many rows."""
    metrics = sum(column != ROWS for column in work.summed)
    return work.conjunctions * rows * metrics * _SECONDS_PER_ADDEND


def _distinct(conjunctions: Array) -> tuple[Array, Array]:
    """`(numbers, distinct)`, where `distinct[numbers[i]]` has the atoms of conjunction i.

    If few of them repeat, they are all kept.
    """
    hashes = np.zeros(len(conjunctions), np.int64)
    for column in conjunctions.T:
        hashes = hashes * 1_000_003 + column
    hashes.sort()
    repeats = np.count_nonzero(hashes[1:] == hashes[:-1])
    if repeats < len(hashes) / 20:  # too few to repay the grouping
        return np.arange(len(hashes)), conjunctions
    return distinct_sets(conjunctions)
