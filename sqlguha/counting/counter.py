"""One way to count conjunctions, which gives each job to the cheaper plan."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, group_rows, pick, side_by_side, translate
from sqlguha.codes.table import CodeTable
from sqlguha.counting.batches import Batches
from sqlguha.counting.cubes import MOST_CELLS, Cubes
from sqlguha.counting.fingerprints import fingerprints
from sqlguha.counting.points import Sampler
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine
from sqlguha.errors import listing, refusal
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.literals import Attribute
from sqlguha.progress import Watch

_LEAST_ROWS, _LEAST_WORK, _MOST_DIVISIONS = 200_000, 3e8, 2
_MOST_SET_CELLS = 1 << 26
"""Planning cubes takes a matrix of sets × attributes; past this size it is done in pieces."""


class Outlook(NamedTuple):
    seconds: float | None
    """Infinite if the plan cannot do the job; None if only the search itself can tell."""
    sql: str


class SqlCounter:
    def __init__(
        self,
        engine: Engine,
        table: CodeTable,
        attributes: Sequence[Attribute],
        atoms: Atoms,
        counting: str,
        watch: Watch,
    ) -> None:
        self._engine, self._table = engine, table
        self._attributes, self._atoms = attributes, atoms
        self._owners = (atoms.attribute + 1).astype(np.min_scalar_type(len(attributes)))
        self._live = np.arange(1, len(atoms))
        self._within: dict[int, SqlCounter] = {}
        self._counting, self._watch = counting, watch
        self.batches = Batches(engine, table, atoms)
        self.cubes = Cubes(engine, table, atoms)
        self.used: set[str] = set()
        """The names of the plans that have done any counting."""

    def narrow(self, live: Array) -> None:
        self._live = live
        self.batches.narrow(live)
        self.cubes.narrow(live)
        for counter in self._within.values():
            counter.narrow(live)

    def fingerprints(self, groups: Sequence[Array], rough: bool) -> list[Array]:
        table = self._table.head(self._engine, 1024) if rough else self._table
        return fingerprints(self._engine, table, self._atoms, groups)

    def sampler(self, conjunctions: Array) -> Sampler:
        return Sampler(self._engine, self._table, self._atoms, conjunctions)

    def rare_items(self) -> Array:
        return np.zeros(len(self._atoms), bool)

    def pairs(self, least: int) -> Array:
        return np.zeros((2, 0), np.intp)

    def count(self, conjunctions: Array) -> Array:
        if not (filled := conjunctions.any(axis=0)).all():
            conjunctions = conjunctions.T[filled].T
        if not self._table.rows or not len(conjunctions):
            return np.zeros(len(conjunctions), np.int64)
        if conjunctions.shape[1] < 2:
            # Single atoms were counted when the attributes were made.
            return np.asarray(self._atoms.rows[conjunctions.sum(axis=1)])
        for place, column in enumerate(conjunctions.T):
            if self._is_selective(int(column[0]), len(column)) and (column == column[0]).all():
                others = side_by_side(conjunctions[:, :place], conjunctions[:, place + 1 :])
                return self._counter_within(int(column[0])).count(others)
        counts = self._by_cubes(conjunctions, np.zeros((1, 0), np.int32))
        return self._otherwise(conjunctions) if counts is None else counts[:, 0]

    def tabulate(self, conjunctions: Array, cells: Array) -> Array:
        if len(conjunctions) and (counts := self._by_cubes(conjunctions, cells)) is not None:
            return counts
        rows, own = np.divmod(np.arange(len(conjunctions) * len(cells)), len(cells))
        return self.count(pick(conjunctions, rows, *cells[own].T)).reshape(-1, len(cells))

    def _by_cubes(self, conjunctions: Array, cells: Array) -> Array | None:
        """Nothing, if the job is better done another way."""
        if self._counting == "batches":
            return None
        first = side_by_side(conjunctions, np.tile(cells[0], (len(conjunctions), 1)))
        set_of, members = group_rows(translate(self._owners, first))
        if len(members) * len(self._attributes) > _MOST_SET_CELLS:
            if self._counting != "cubes":
                return None
            halves = np.array_split(conjunctions, 2)
            return np.concatenate([self.tabulate(half, cells) for half in halves])
        sets = np.zeros((len(members), len(self._attributes) + 1), bool)
        np.put_along_axis(sets, members, True, axis=1)
        job = Workload.of(first, self._atoms, self._live, len(cells))
        if not self._takes_cubes(job, set_of, sets[:, 1:]):
            return None
        self.used.add(self.cubes.name)
        return self.cubes.count(conjunctions, cells, set_of, sets[:, 1:], self._watch.advance)

    def _otherwise(self, conjunctions: Array) -> Array:
        self.used.add(self.batches.name)
        return self.batches.count(conjunctions, self._watch.advance)

    def _is_selective(self, atom: int, conjunctions: int) -> bool:
        """Whether to set an atom's rows apart when every conjunction of a job has that atom."""
        if atom in self._within:
            return True
        stored = self._table.stored
        large = stored >= _LEAST_ROWS or stored * conjunctions >= _LEAST_WORK
        worthwhile = large and len(self._within) < _MOST_DIVISIONS
        return bool(worthwhile and 0 < self._atoms.rows[atom] <= self._table.rows / 2)

    def _counter_within(self, atom: int) -> "SqlCounter":
        if atom not in self._within:
            attribute = int(self._atoms.attribute[atom])
            [true] = self._atoms.truth(np.array([atom]), self._table.codes[attribute])
            rows = int(self._atoms.rows[atom])
            table = self._table.where(self._engine, f"in{atom}", attribute, true, rows)
            atoms = self._atoms.recounted(table.code_rows(self._engine, len(table.codes)), rows)
            inner = SqlCounter(
                self._engine, table, self._attributes, atoms, self._counting, self._watch
            )
            inner.narrow(self._live)
            inner.used = self.used
            self._within[atom] = inner
        return self._within[atom]

    def outlook(self, work: Workload, largest: list[int]) -> dict[str, Outlook]:
        """What each plan would make of a job whose largest set of attributes is the one given."""
        sets = np.zeros((1, len(self._attributes)), bool)
        sets[0, largest] = True
        fits = not self.cubes.oversized(sets)
        return {
            "batches": Outlook(self.batches.cost(work), self.batches.sql(max(2, len(largest)))),
            "cubes": Outlook(self.cubes.cost(work) if fits else inf, self.cubes.sql(largest)),
        }

    def _takes_cubes(self, job: Workload, set_of: Array, sets: Array) -> bool:
        """Decide, and make the cube plan ready if it is chosen."""
        if oversized := self.cubes.oversized(sets):
            if self._counting == "cubes":
                names = listing(self._attributes[number].name for number in oversized)
                raise refusal(
                    "counting",
                    f'"cubes" would need more than {MOST_CELLS:,} cells for {names}. '
                    'Use "auto" or "batches".',
                )
            return False
        waiting = np.ones(len(sets), bool)
        for _, answered in self.cubes.kept_for(sets):
            waiting[answered] = False
        if not waiting.any():
            return True
        # The blocks that cover the longest sets answer most shorter ones too.
        lengths = sets.sum(axis=1)
        commonest = np.bincount(lengths[waiting]).argmax()
        work = _workload(sets[waiting & (lengths >= commonest)], len(set_of))
        if self._counting == "auto" and self.batches.cost(job) < self.cubes.cost(work):
            return False
        self.cubes.prepare(work, sets)
        return True


def _workload(sets: Array, conjunctions: int) -> Workload:
    uses = sets.sum(axis=0)
    common = uses == len(sets)
    attributes = np.flatnonzero((uses > 0) & ~common).tolist()
    length = float(uses.sum() / len(sets))
    return Workload(conjunctions, length, len(sets), attributes, np.flatnonzero(common).tolist())
