"""The ranks of two columns among the rows of each of many conditions, for correlations.

Conditions on the same set of attributes share one pass. Each row works out its *cell*, a number
for its slots in those attributes, and joins a list of the conditions that are true in that cell.
With two slots in Sex and three in Town, the cell is `sex + 2 · town`, and the list `members` is:

    id  condition                    cells
    0   Sex(0) ∧ Town(1)             2
    1   Sex(1) ∧ Town(0, 2)          1, 5
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np

from sqlguha.arrays import Array, chunks, group_rows, pick, spread
from sqlguha.codes.table import CodeTable
from sqlguha.engines.local import Engine, Session
from sqlguha.engines.spelling import balanced
from sqlguha.errors import refusal
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.tables import Points

Result = TypeVar("Result")
_ROWS = 1 << 18
"""Rows that one query should give: enough to repay its planning."""
_MOST_CELLS = 1 << 24
_IN_CACHE = 1 << 16


class _Job(NamedTuple):
    """The conditions of one query."""

    places: Array
    """(conditions,): where each is among all of them."""
    sets: Array
    """(sets, width): the attributes of each set, in which -1 stands for none."""
    set_of: Array
    """(conditions,)"""


class _Ranked(NamedTuple):
    """A column of ranks."""

    column: int
    size: int
    """The highest rank plus 1."""

    @property
    def bits(self) -> int:
        return self.size.bit_length()


class _Cells(NamedTuple):
    """How the rows find a job's conditions. The cells of its sets are numbered on end."""

    sets: dict[str, Array]
    """A table with each set's first cell, `origin`, and its stride `s<n>` for each attribute."""
    members: dict[str, Array]
    """A table of each `cell` with the `id` of each condition that is true in it."""
    sql: str
    """A row's cell in a set."""


class Sampler:
    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms, conditions: Array) -> None:
        """`conditions` is a matrix of conjunctions of atoms."""
        self._engine = engine
        self._table = table
        if not conditions.shape[1]:
            conditions = np.zeros((len(conditions), 1), np.int32)
        by_attribute = np.argsort(atoms.attribute[conditions], axis=1)
        self._conditions = np.take_along_axis(conditions, by_attribute, axis=1)
        self._set_of, sets = group_rows(atoms.attribute[self._conditions] + 1)
        self._sets = sets - 1
        self._sizes = np.array([*table.sizes, 1])
        """The slots of each attribute. The last entry is for attribute -1."""

        true_slots = [np.zeros(1, np.intp)] * len(atoms)
        for atom in np.unique(conditions[conditions > 0]).tolist():
            codes = table.codes[atoms.attribute[atom]]
            true_slots[atom] = np.flatnonzero(atoms.truth_of_one(atom, codes))
        self._slots = np.concatenate(true_slots)
        """Atom after atom, the slots in which each is true."""
        self._slot_counts = np.array([len(slots) for slots in true_slots])
        self._cell_counts = self._slot_counts[self._conditions].prod(axis=1, dtype=float)
        """(conditions,): in how many cells each is true."""
        cells_of_set = self._sizes[self._sets].prod(axis=1, dtype=float)
        if self._cell_counts.max(initial=0) > _MOST_CELLS or cells_of_set.max(initial=0) > 1e12:
            raise refusal(
                "condition",
                f"a condition covers over {_MOST_CELLS:,} combinations of categories. "
                "Shorten it, or group the categories.",
            )

    def each(
        self, x: int, y: int, rows: Array, digest: Callable[[Points], Result]
    ) -> Iterator[tuple[Array, list[Result]]]:
        """Digest the conditions that have `rows`, in groups. Yields each group's places, too.

        `x` and `y` are ranked columns of the table. A group is digested in any number of pieces.
        """
        first = self._ranked(x)
        second = self._ranked(y)

        def work(session: Session, job: _Job) -> list[Result]:
            cells = self._cells(job)
            query = self._query(job, cells.sql, first, second)
            with session.lend("sets", cells.sets), session.lend("members", cells.members):
                columns = session.arrays(query)
            weights = columns[1] if len(columns) > 1 else None
            pieces = _in_order(Points(columns[0], weights, first.bits, second.bits))
            return [digest(points) for points in pieces]

        # A point's key has the bits of a condition's id and of both ranks.
        id_bits = min(20, 63 - first.bits - second.bits)
        jobs = list(self._jobs(rows, most=1 << id_bits))
        for job, results in zip(jobs, self._engine.each(work, jobs), strict=True):
            yield job.places, results

    def _ranked(self, number: int) -> _Ranked:
        return _Ranked(len(self._table.codes) + number, self._table.ranked[number] + 1)

    def _query(self, job: _Job, cell: str, x: _Ranked, y: _Ranked) -> str:
        """SQL for the keys of a job's points, and for their weights unless those are all 1."""
        table = self._table
        attributes = [a for a in job.sets[0].tolist() if a >= 0]
        cube_cells = prod(self._sizes[attributes].tolist()) * x.size * y.size
        grouping_pays = len(job.sets) == 1 and cube_cells < min(table.stored / 2, _MOST_CELLS)
        weight = ", w" if grouping_pays or table.weighted else ""
        if grouping_pays:
            cube = table.grouping([*attributes[::-1], x.column, y.column])
            rows = (
                f"select cell // {x.size * y.size} as cell, cell // {y.size} % {x.size} as x,"
                f" cell % {y.size} as y, w from ({cube})"
            )
        else:
            rows = (
                f"select {cell} as cell, c{x.column} as x, c{y.column} as y{weight}"
                f" from {table.name}"
            )
            if len(job.sets) > 1:
                rows += " cross join sets"
        return (
            f"select (id * {1 << x.bits} + x) * {1 << y.bits} + y{weight}"
            f" from ({rows}) join members using (cell) where x > 0 and y > 0"
        )

    def _jobs(self, rows: Array, most: int) -> Iterator[_Job]:
        """The conditions that have `rows`, set after set, and at `most` so many to a job."""
        places = np.flatnonzero(rows)
        places = places[np.argsort(self._set_of[places], kind="stable")]
        stored = self._table.stored
        room = max(_ROWS, stored)
        # A condition's load is the stored rows that it returns, or the cells that it lists.
        loads = np.maximum(rows[places] * (stored / self._table.rows), self._cell_counts[places])
        loads = np.maximum(loads, room / most)
        set_starts = np.flatnonzero(np.diff(self._set_of[places])) + 1
        by_set = np.split(np.arange(len(places)), set_starts)
        # Every set costs a pass over the rows, whatever its conditions select.
        set_loads = np.array([max(stored, loads[of_set].sum()) for of_set in by_set])
        for some_sets in chunks(set_loads, room):
            of_sets = np.concatenate(by_set[some_sets])
            for run in chunks(loads[of_sets], room * 1.001):
                of_job = places[of_sets[run]]
                set_numbers, set_of = np.unique(self._set_of[of_job], return_inverse=True)
                yield _Job(of_job, self._sets[set_numbers], set_of)

    def _cells(self, job: _Job) -> _Cells:
        sizes = self._sizes[job.sets]
        strides = np.cumprod(sizes, axis=1) // sizes  # (sets, width)
        cells_of_set = sizes.prod(axis=1)
        origins = np.cumsum(cells_of_set) - cells_of_set

        # Each atom in turn multiplies a condition's cells by the slots in which it is true.
        ids = np.arange(len(job.places))
        cells = origins[job.set_of]
        first_slots = np.cumsum(self._slot_counts) - self._slot_counts
        for atoms, stride in zip(pick(self._conditions, job.places).T, strides.T, strict=True):
            earlier, slot_places = spread(first_slots[atoms[ids]], self._slot_counts[atoms[ids]])
            ids = ids[earlier]
            cells = cells[earlier] + self._slots[slot_places] * stride[job.set_of[ids]]

        attributes = np.unique(job.sets[job.sets >= 0]).tolist()
        stride_of = {a: ((job.sets == a) * strides).sum(axis=1) for a in attributes}
        if len(job.sets) > 1:
            digits = ["origin", *(f"c{a} * s{a}" for a in attributes)]
        elif attributes:
            digits = [f"c{a}::bigint * {stride_of[a][0]}" for a in attributes]
        else:
            digits = ["0"]
        return _Cells(
            sets={"origin": origins} | {f"s{a}": stride_of[a] for a in attributes},
            members={"cell": cells, "id": ids},
            sql=balanced("+", digits),
        )


def _in_order(unsorted: Points) -> Iterator[Points]:
    """Sorted, and in pieces of whole conditions that are small enough to stay in cache."""
    keys, weights, x_bits, y_bits = unsorted
    if weights is None:
        keys = np.sort(keys)
    else:
        order = np.argsort(keys)
        keys = keys[order]
        weights = weights[order].astype(np.int64)
    rank_bits = x_bits + y_bits
    first_ids = np.unique(keys[::_IN_CACHE] >> rank_bits)
    starts = np.searchsorted(keys, first_ids << rank_bits).tolist()
    for start, stop in pairwise([*starts, len(keys)]):
        weights_of_piece = None if weights is None else weights[start:stop]
        yield Points(keys[start:stop], weights_of_piece, x_bits, y_bits)
