"""The ranks of two columns among the rows of each of many conditions.

Conditions on the same attributes share one pass: each row works out its cell of those attributes,
and joins a list of the conditions that are true in that cell.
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
    places: Array
    sets: Array
    """The attributes of each set, in which -1 stands for none."""
    set_of: Array


class Sampler:
    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms, conditions: Array) -> None:
        self._engine, self._table = engine, table
        conditions = conditions if conditions.shape[1] else np.zeros((len(conditions), 1), np.int32)
        order = np.argsort(atoms.attribute[conditions], axis=1)
        self._atoms = np.take_along_axis(conditions, order, axis=1)
        self._set_of, sets = group_rows(atoms.attribute[self._atoms] + 1)
        self._sets, self._sizes = sets - 1, np.array([*table.sizes, 1])
        slots = [np.zeros(1, np.intp)] * len(atoms)
        for atom in np.unique(conditions[conditions > 0]).tolist():
            [true] = atoms.truth(np.array([atom]), table.codes[atoms.attribute[atom]])
            slots[atom] = np.flatnonzero(true)
        self._slots, self._widths = np.concatenate(slots), np.array([len(s) for s in slots])
        self._cells = self._widths[self._atoms].prod(axis=1, dtype=float)
        spans = self._sizes[self._sets].prod(axis=1, dtype=float)
        if self._cells.max(initial=0) > _MOST_CELLS or spans.max(initial=0) > 1e12:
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
        table, first = self._table, len(self._table.codes)
        (x, x_size), (y, y_size) = ((first + c, table.ranked[c] + 1) for c in (x, y))
        x_bits, y_bits = x_size.bit_length(), y_size.bit_length()

        def work(session: Session, job: _Job) -> list[Result]:
            sets, members, cell = self._lent(job)
            attributes = [a for a in job.sets[0].tolist() if a >= 0]
            cells = prod(self._sizes[attributes].tolist()) * x_size * y_size
            if len(job.sets) == 1 and cells < min(table.stored / 2, _MOST_CELLS):
                rows = (
                    f"select cell // {x_size * y_size} as cell, cell // {y_size} % {x_size} as x,"
                    f" cell % {y_size} as y, w from ({table.grouping([*attributes[::-1], x, y])})"
                )
                weight = ", w"
            else:
                weight, each_set = ", w" * table.weighted, " cross join sets" * (len(job.sets) > 1)
                rows = f"select {cell} as cell, c{x} as x, c{y} as y{weight}"
                rows += f" from {table.name}{each_set}"
            with session.lend("sets", sets), session.lend("members", members):
                keys, *weights = session.arrays(
                    f"select (id * {1 << x_bits} + x) * {1 << y_bits} + y{weight}"
                    f" from ({rows}) join members using (cell) where x > 0 and y > 0"
                )
            return [digest(points) for points in _in_order(keys, weights, x_bits, y_bits)]

        jobs = list(self._jobs(rows, 1 << min(20, 63 - x_bits - y_bits)))
        for job, results in zip(jobs, self._engine.each(work, jobs), strict=True):
            yield job.places, results

    def _jobs(self, rows: Array, most: int) -> Iterator[_Job]:
        places = np.flatnonzero(rows)
        places = places[np.argsort(self._set_of[places], kind="stable")]
        stored, room = self._table.stored, max(_ROWS, self._table.stored)
        work = np.maximum(rows[places] * (stored / self._table.rows), self._cells[places])
        work = np.maximum(work, room / most)
        sets = np.split(np.arange(len(places)), np.flatnonzero(np.diff(self._set_of[places])) + 1)
        # Every set costs a pass over the rows, whatever its conditions select.
        for several in chunks(np.array([max(stored, work[s].sum()) for s in sets]), room):
            among = np.concatenate(sets[several])
            for span in chunks(work[among], room * 1.001):
                some = places[among[span]]
                numbers, set_of = np.unique(self._set_of[some], return_inverse=True)
                yield _Job(some, self._sets[numbers], set_of)

    def _lent(self, job: _Job) -> tuple[dict[str, Array], dict[str, Array], str]:
        """The tables `sets` and `members` of a job, and SQL for a row's cell in a set."""
        sizes = self._sizes[job.sets]
        strides = np.cumprod(sizes, axis=1) // sizes
        spans = sizes.prod(axis=1)
        sets = {"origin": np.cumsum(spans) - spans}
        owners, cells = np.arange(len(job.places)), sets["origin"][job.set_of]
        firsts = np.cumsum(self._widths) - self._widths
        for atoms, stride in zip(pick(self._atoms, job.places).T, strides.T, strict=True):
            own, slots = spread(firsts[atoms[owners]], self._widths[atoms[owners]])
            owners = owners[own]
            cells = cells[own] + self._slots[slots] * stride[job.set_of[owners]]
        members = {"cell": cells, "id": owners}
        attributes = np.unique(job.sets[job.sets >= 0]).tolist()
        sets |= {f"s{a}": ((job.sets == a) * strides).sum(axis=1) for a in attributes}
        if len(job.sets) == 1:
            digits = [f"c{a}::bigint * {sets[f's{a}'][0]}" for a in attributes] or ["0"]
        else:
            digits = ["origin", *(f"c{a} * s{a}" for a in attributes)]
        return sets, members, balanced("+", digits)


def _in_order(keys: Array, weights: list[Array], x_bits: int, y_bits: int) -> Iterator[Points]:
    """Sorted, and in pieces of whole conditions that are small enough to stay in cache."""
    if weights:
        order = np.argsort(keys)
        keys, weights = keys[order], [weights[0][order].astype(np.int64)]
    else:
        keys = np.sort(keys)
    shift = x_bits + y_bits
    starts = np.searchsorted(keys, np.unique(keys[::_IN_CACHE] >> shift) << shift).tolist()
    for start, stop in pairwise([*starts, len(keys)]):
        yield Points(keys[start:stop], weights[0][start:stop] if weights else None, x_bits, y_bits)
