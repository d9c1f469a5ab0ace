"""One way to sum columns over conjunctions, which gives each job to the cheaper plan.

With atom 1 for `Sex(F)` and atom 2 for `Town(Brno)`,

    counter.sums(np.array([[1, 2], [2, 0]]), [ROWS, pay])

gives two arrays: how many women in Brno and people in Brno there are, and what each group is paid.
`count` is the same with `ROWS` alone.

Each job takes the first of these ways that suits it:

1. The counts of single atoms are known already.
2. If every conjunction has the same rare atom, its rows are set apart, for a counter of their own.
3. Cubes, if they fit and are expected to be cheaper.
4. Batches, which can do any job.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, group_rows, pick, side_by_side, translate
from sqlguha.codes.table import CodeTable
from sqlguha.counting.batches import Batches
from sqlguha.counting.cubes import MOST_CELLS, AttributeSets, Cubes
from sqlguha.counting.fingerprints import fingerprints
from sqlguha.counting.points import Sampler
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine
from sqlguha.errors import listing, refusal
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.literals import Attribute
from sqlguha.logic.sums import ROWS, Summed
from sqlguha.progress import Watch

# Setting an atom's rows apart pays on so many rows, or rows × conjunctions, and for so many atoms.
_LEAST_ROWS = 200_000
_LEAST_WORK = 3e8
_MOST_SET_APART = 2

_MOST_SET_CELLS = 1 << 26
"""Planning cubes takes a matrix of sets × attributes; past this size it is done in pieces."""
_ROUGH_ROWS = 1024
_NO_CELLS = np.zeros((1, 0), np.int32)
"""A single cell, which adds no atom to a conjunction."""


class Outlook(NamedTuple):
    """What one plan would make of a job."""

    seconds: float | None
    """Infinite if the plan cannot do the job; None if only the search itself can tell."""
    sql: str


class SqlCounter:
    """The `Counter` of `search.tally`, which describes its methods, on a table of codes."""

    def __init__(
        self,
        engine: Engine,
        table: CodeTable,
        attributes: Sequence[Attribute],
        atoms: Atoms,
        counting: str,
        watch: Watch,
    ) -> None:
        """`counting` is the name of the plan to use, or "auto"."""
        self._engine = engine
        self._table = table
        self._attributes = attributes
        self._atoms = atoms
        self._counting = counting
        self._watch = watch
        self._owners = (atoms.attribute + 1).astype(np.min_scalar_type(len(attributes)))
        """(atoms,): the attribute of each, counted from 1, so that atom 0 has 0."""
        self._live = np.arange(1, len(atoms))
        """The atoms that may still be asked for."""
        self._within: dict[int, SqlCounter] = {}
        """A counter for the rows of each atom that has been set apart."""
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
        table = self._table.head(self._engine, _ROUGH_ROWS) if rough else self._table
        return fingerprints(self._engine, table, self._atoms, groups)

    def sampler(self, conjunctions: Array) -> Sampler:
        return Sampler(self._engine, self._table, self._atoms, conjunctions)

    def rare_items(self) -> Array:
        return np.zeros(len(self._atoms), bool)

    def pairs(self, least: int) -> Array:
        return np.zeros((2, 0), np.intp)

    def count(self, conjunctions: Array) -> Array:
        [counts] = self._sums(conjunctions, (ROWS,))
        return counts

    def sums(self, conjunctions: Array, summed: Sequence[Summed]) -> list[Array]:
        for column in summed:
            if column != ROWS and column not in self._table.summed:
                raise ValueError(f"{self._table.name} has no summed column {column.column}")
        if len(set(summed)) < len(summed):
            raise ValueError("a summed column is asked for twice")
        if not summed:
            return []
        return self._sums(conjunctions, tuple(summed))

    def _sums(self, conjunctions: Array, summed: tuple[Summed, ...]) -> list[Array]:
        filled = conjunctions.any(axis=0)
        if not filled.all():
            conjunctions = conjunctions.T[filled].T
        if not self._table.rows or not len(conjunctions):
            return [np.zeros(len(conjunctions), column.dtype) for column in summed]
        if conjunctions.shape[1] < 2 and summed == (ROWS,):
            # Single atoms were counted when the attributes were made.
            return [self._atoms.rows[conjunctions.sum(axis=1)]]
        if not conjunctions.shape[1]:
            conjunctions = np.zeros((len(conjunctions), 1), np.int32)  # the plans need a column

        for place, atoms in enumerate(conjunctions.T):
            first = int(atoms[0])
            if self._is_selective(first, len(atoms)) and (atoms == first).all():
                others = side_by_side(conjunctions[:, :place], conjunctions[:, place + 1 :])
                return self._counter_within(first)._sums(others, summed)

        tables = self._by_cubes(conjunctions, _NO_CELLS, summed)
        if tables is not None:
            return [table[:, 0] for table in tables]
        return self._by_batches(conjunctions, summed)

    def tabulate(self, conjunctions: Array, cells: Array) -> Array:
        if len(conjunctions):
            tables = self._by_cubes(conjunctions, cells, (ROWS,))
            if tables is not None:
                return tables[0]
        conjunction, cell = np.divmod(np.arange(len(conjunctions) * len(cells)), len(cells))
        counts = self.count(pick(conjunctions, conjunction, *cells[cell].T))
        return counts.reshape(-1, len(cells))

    def _by_cubes(
        self, conjunctions: Array, cells: Array, summed: tuple[Summed, ...]
    ) -> list[Array] | None:
        """For each column, sums of shape (conjunctions, cells); or None, to use batches."""
        if self._counting == "batches":
            return None
        # All cells have the same attributes, so the first can stand for them in planning.
        with_a_cell = side_by_side(conjunctions, np.tile(cells[0], (len(conjunctions), 1)))
        set_of, owners = group_rows(translate(self._owners, with_a_cell))
        if len(owners) * len(self._attributes) > _MOST_SET_CELLS:
            if self._counting != "cubes":
                return None
            return self._by_cubes_in_halves(conjunctions, cells, summed)
        is_owner = np.zeros((len(owners), len(self._attributes) + 1), bool)
        np.put_along_axis(is_owner, owners, True, axis=1)
        sets = AttributeSets(is_owner[:, 1:], set_of)
        job = Workload.of(with_a_cell, self._atoms, self._live, len(cells), summed)
        if not self._takes_cubes(job, sets.set_of, sets.members):
            return None
        self.used.add(self.cubes.name)
        return self.cubes.sums(conjunctions, cells, sets, summed, self._watch.advance)

    def _by_cubes_in_halves(
        self, conjunctions: Array, cells: Array, summed: tuple[Summed, ...]
    ) -> list[Array] | None:
        halves = []
        for half in np.array_split(conjunctions, 2):
            tables = self._by_cubes(half, cells, summed)
            if tables is None:
                return None
            halves.append(tables)
        return [np.concatenate(both) for both in zip(*halves, strict=True)]

    def _takes_cubes(self, job: Workload, set_of: Array, sets: Array) -> bool:
        """Decide, and make the cube plan ready if it is chosen."""
        oversized = self.cubes.oversized(sets)
        if oversized and self._counting == "cubes":
            names = listing(self._attributes[number].name for number in oversized)
            raise refusal(
                "counting",
                f'"cubes" would need more than {MOST_CELLS:,} cells for {names}. '
                'Use "auto" or "batches".',
            )
        if oversized:
            return False
        waiting = self.cubes.unanswered(sets, job.summed)
        if not waiting.any():
            return True
        # The blocks that cover the longest sets answer most shorter ones too.
        lengths = sets.sum(axis=1)
        commonest = np.bincount(lengths[waiting]).argmax()
        work = Workload.of_sets(sets[waiting & (lengths >= commonest)], len(set_of), job.summed)
        if self._counting == "auto" and self.batches.cost(job) < self.cubes.cost(work):
            return False
        self.cubes.prepare(work, sets)
        return True

    def _by_batches(self, conjunctions: Array, summed: tuple[Summed, ...]) -> list[Array]:
        """Batches have two ways: bits are counted for `ROWS`, and select the addends of metrics."""
        sums = {}
        if ROWS in summed:
            sums[ROWS] = self._otherwise(conjunctions)
        metrics = tuple(column for column in summed if column != ROWS)
        if metrics:
            self.used.add(self.batches.name)
            of_metrics = self.batches.sums(conjunctions, metrics, self._watch.advance)
            sums.update(zip(metrics, of_metrics, strict=True))
        return [sums[column] for column in summed]

    def _otherwise(self, conjunctions: Array) -> Array:
        """The counts of a job that cubes did not take."""
        self.used.add(self.batches.name)
        return self.batches.count(conjunctions, self._watch.advance)

    def _is_selective(self, atom: int, conjunctions: int) -> bool:
        """Whether to set an atom's rows apart when every conjunction of a job has that atom."""
        if atom in self._within:
            return True
        stored = self._table.stored
        is_large = stored >= _LEAST_ROWS or stored * conjunctions >= _LEAST_WORK
        if not is_large or self._table.is_heavy or len(self._within) >= _MOST_SET_APART:
            return False
        return bool(0 < self._atoms.rows[atom] <= self._table.rows / 2)

    def _counter_within(self, atom: int) -> "SqlCounter":
        """A counter for the rows on which an atom is true."""
        if atom not in self._within:
            attribute = int(self._atoms.attribute[atom])
            true_slots = self._atoms.truth_of_one(atom, self._table.codes[attribute])
            rows = int(self._atoms.rows[atom])
            table = self._table.where(self._engine, f"in{atom}", attribute, true_slots, rows)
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
        cube_seconds = inf if self.cubes.oversized(sets) else self.cubes.cost(work)
        return {
            "batches": Outlook(self.batches.cost(work), self.batches.sql(max(2, len(largest)))),
            "cubes": Outlook(cube_seconds, self.cubes.sql(largest)),
        }
