"""The cube plan: one GROUP BY answers every coefficient, sign and unknown of its attributes."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from sqlguha.arrays import Array, pick
from sqlguha.codes.table import CodeTable, write_codes
from sqlguha.counting.blocks import cover, expected_cover
from sqlguha.counting.cube import Cube
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine, Session
from sqlguha.engines.spelling import unsigned
from sqlguha.logic.atoms import Atoms

MOST_CELLS = 1 << 24
"""In one cube, and in one attribute's matrix of atoms × slots."""
_KEPT_BYTES = 128 << 20


class Cubes:
    name = "cubes"

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        self._engine, self._atoms = engine, atoms
        self._float = np.float32 if table.rows < 1 << 24 else np.float64  # exact either way
        self._use(table)
        self.narrow(np.arange(1, len(atoms)))

    def _use(self, table: CodeTable) -> None:
        self._table = table
        self._sizes = np.array(table.sizes, np.int64)
        self._cells = table.block_cells
        self._kept: deque[Cube] = deque()

    def narrow(self, live: Array) -> None:
        """Find the slots that no remaining atom tells apart; merged, they make smaller cubes."""
        owners = self._atoms.attribute[live]
        self._live = [live[owners == attribute] for attribute in range(len(self._sizes))]
        self._truth: dict[int, Array] = {}
        self._merges: list[tuple[Array, Array]] | None = None

    def _matrix(self, attribute: int) -> Array:
        if attribute not in self._truth:
            codes = self._table.codes[attribute]
            self._truth[attribute] = self._atoms.truth(self._live[attribute], codes)
        return self._truth[attribute]

    def _too_wide(self, attribute: int) -> bool:
        return bool(len(self._live[attribute]) * self._sizes[attribute] > MOST_CELLS)

    def _merged(self) -> list[tuple[Array, Array]]:
        """For each attribute: one old slot for each new one, and the new slot of each old one."""
        if self._merges is None:
            self._merges = []
            for attribute, size in enumerate(self._sizes.tolist()):
                if self._too_wide(attribute):
                    patterns: Sequence[object] = range(size)
                elif len(self._live[attribute]):
                    patterns = [slot.tobytes() for slot in self._matrix(attribute).T]
                else:
                    patterns = [None] * size
                numbers: dict[object, int] = {}
                new = np.array([numbers.setdefault(p, len(numbers)) for p in patterns])
                self._merges.append((np.unique(new, return_index=True)[1], new))
        return self._merges

    def _merged_sizes(self) -> Array:
        return np.array([len(old) for old, _ in self._merged()], np.int64)

    def oversized(self, sets: Array) -> list[int]:
        """The attributes of a set whose cube would not fit, if there is one."""
        sizes = self._merged_sizes()
        wide = [a for a in np.flatnonzero(sets.any(axis=0)).tolist() if self._too_wide(a)]
        largest = sets[np.argmax(sets @ np.log(sizes))]
        too_large = prod(sizes[largest].tolist()) > MOST_CELLS
        return wide[:1] or (np.flatnonzero(largest).tolist() if too_large else [])

    def cost(self, work: Workload) -> float:
        """Estimated seconds on two cores."""
        return min(self._cost(work, self._sizes), self._cost_after_merging(work))

    def _cost(self, work: Workload, sizes: Array) -> float:
        blocks, width, cells = expected_cover(work, sizes, self._cells)
        query = 1e-3 + self._table.stored * (1.2 + 0.45 * width) * 1e-9 + cells * 4e-8
        planning = work.sets * len(work.attributes) * 4e-10
        return blocks * (query + planning) + work.conjunctions * 6e-8

    def _cost_after_merging(self, work: Workload) -> float:
        sizes = self._merged_sizes()
        per_row = 2.5 * len(sizes) + 3.5 * np.count_nonzero(sizes < self._sizes)
        return 0.006 + self._table.stored * float(per_row) * 1e-9 + self._cost(work, sizes)

    def prepare(self, work: Workload, sets: Array) -> None:
        """Rewrite the table with slots merged, if this job repays that or needs it."""
        sizes, table = self._merged_sizes(), self._table
        needed = (sets @ np.log(self._sizes)).max() > np.log(MOST_CELLS)
        pays = self._cost_after_merging(work) < self._cost(work, self._sizes)
        if (needed or pays) and (sizes < self._sizes).any():
            slots = [_looked_up(a, new) for a, (_, new) in enumerate(self._merged())]
            name = f"{table.name}_merged"
            merged = write_codes(self._engine, name, table, slots, sizes.tolist())
            codes = [c[old] for c, (old, _) in zip(table.codes, self._merged(), strict=True)]
            self._use(replace(merged, codes=codes))
            self._truth, self._merges = {}, None

    def kept_for(self, sets: Array) -> list[tuple[Cube, Array]]:
        """Cubes counted earlier, each with the sets that it can answer."""
        waiting, found = np.arange(len(sets)), []
        bits = np.packbits(sets, axis=1).T
        for cube in reversed(self._kept):
            outside = np.ones(sets.shape[1], bool)
            outside[list(cube.attributes)] = False
            covered = ~(bits & np.packbits(outside)[:, None]).any(axis=0)
            if covered.any():
                found.append((cube, waiting[covered]))
                waiting, bits = waiting[~covered], bits[:, ~covered]
        return found

    def count(
        self,
        conjunctions: Array,
        cells: Array,
        set_of: Array,
        sets: Array,
        advance: Callable[[float], None],
    ) -> Array:
        """The count of each conjunction with each row of `cells`.

        `sets` holds the sets of attributes, and `set_of` says which each conjunction has.
        """
        jobs: list[tuple[Cube | tuple[int, ...], Array]] = [*self.kept_for(sets)]
        job_of = np.full(len(sets), -1, np.int32)
        for job, (_, answered) in enumerate(jobs):
            job_of[answered] = job
        waiting = np.flatnonzero(job_of < 0)
        for block, answered in cover(sets[waiting], self._sizes, self._cells):
            job_of[waiting[answered]] = len(jobs)
            jobs.append((block, answered))
        job_of = job_of.astype(np.min_scalar_type(len(jobs)))[set_of]  # narrow, for radix sort
        ends = np.cumsum(np.bincount(job_of, minlength=len(jobs)))
        shares = np.split(np.argsort(job_of, kind="stable"), ends[:-1])
        counts = np.empty((len(conjunctions), len(cells)), np.int64)
        room = _KEPT_BYTES

        def work(session: Session, job: int) -> Cube | None:
            held = jobs[job][0]
            if isinstance(held, Cube):
                cube = held
            else:
                cube = Cube(held, self._table.cube(session, held, self._float))
            asked = pick(conjunctions, shares[job])
            counts[shares[job]] = cube.answer(asked, cells, self._atoms.attribute, self._truth_of)
            return None if cube is held else cube

        for done, cube in enumerate(self._table.each(self._engine, work, range(len(jobs))), 1):
            if cube and room > cube.counts.nbytes:
                room -= cube.counts.nbytes
                self._kept.append(cube)
            advance(done / len(jobs))
        excess = sum(cube.counts.nbytes for cube in self._kept) - _KEPT_BYTES
        while excess > 0:
            excess -= self._kept.popleft().counts.nbytes
        return counts

    def _truth_of(self, atoms: Array) -> Array:
        attribute = int(self._atoms.attribute[atoms[0]])
        return np.asarray(self._matrix(attribute)[np.searchsorted(self._live[attribute], atoms)])

    def sql(self, block: Sequence[int]) -> str:
        """The query for one cube."""
        return self._table.grouping(block)


def _looked_up(attribute: int, new: Array) -> str:
    """SQL for an attribute's new slot."""
    size = int(new.max()) + 1
    if size == len(new):
        return f"c{attribute}"
    return f"({new.tolist()}::{unsigned(size)}[])[c{attribute}::integer + 1]" if size > 1 else "0"
