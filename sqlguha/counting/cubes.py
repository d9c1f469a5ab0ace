"""The cube plan: one GROUP BY answers every coefficient, sign and unknown of its attributes.

`Age(<30) ∧ Town(Brno)` and `¬Age(30–39) ∧ Town(Brno, Zlín)` have the same *set* of attributes, so
both are read off the cube of Age × Town. For a job, this plan

1. answers the sets that it can from cubes that it has kept;
2. covers the other sets with a few larger blocks of attributes (`blocks`);
3. has the table sum a cube for each block, and reads the answers off it (`cube`).

Once pruning has left no atom that tells two slots apart, they can be merged, for smaller cubes.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sqlguha.arrays import Array, pick
from sqlguha.codes.table import CodeTable, with_other_slots
from sqlguha.counting.blocks import cover, expected_cover
from sqlguha.counting.cube import Cube, CubeAtoms
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine, Session
from sqlguha.engines.spelling import unsigned
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.sums import ROWS, Summed

MOST_CELLS = 1 << 24
"""In one cube, and in one attribute's matrix of atoms × slots."""
_KEPT_BYTES = 128 << 20


class AttributeSets(NamedTuple):
    """The distinct sets of attributes among a job's conjunctions."""

    members: Array
    """(sets, attributes), Boolean."""
    set_of: Array
    """(conjunctions,): the set of each."""


class _Merge(NamedTuple):
    """How one attribute's slots can be merged."""

    old_slot: Array
    """(new slots,): one of the old slots that each stands for."""
    new_slot: Array
    """(old slots,)"""


class _BlockCubes(NamedTuple):
    attributes: tuple[int, ...]
    cubes: dict[Summed, Cube]
    """Empty while the block has not been summed."""

    @property
    def nbytes(self) -> int:
        return sum(cube.sums.nbytes for cube in self.cubes.values())


class Cubes:
    """The plan that counts by cubes, for one table of codes."""

    name = "cubes"

    def __init__(self, engine: Engine, table: CodeTable, atoms: Atoms) -> None:
        self._engine = engine
        self._atoms = atoms
        self._use(table)
        self.narrow(np.arange(1, len(atoms)))

    def _use(self, table: CodeTable) -> None:
        self._table = table
        self._sizes = np.array(table.sizes, np.int64)
        self._block_cells = table.block_cells
        self._kept: deque[_BlockCubes] = deque()
        self._forget_slots()

    def narrow(self, live: Array) -> None:
        """Only these atoms will be asked for from now on."""
        owners = self._atoms.attribute[live]
        self._live_of = [live[owners == attribute] for attribute in range(len(self._sizes))]
        self._forget_slots()

    def _forget_slots(self) -> None:
        """Drop what was worked out from the live atoms and the table's slots."""
        self._truth: dict[int, Array] = {}
        self._known_merges: list[_Merge] | None = None

    def _truth_matrix(self, attribute: int) -> Array:
        """Where an attribute's live atoms are true, of shape (those atoms, slots)."""
        if attribute not in self._truth:
            codes = self._table.codes[attribute]
            self._truth[attribute] = self._atoms.truth(self._live_of[attribute], codes)
        return self._truth[attribute]

    def _truth_of(self, atoms: Array) -> Array:
        """The rows of that matrix for some atoms of one attribute. Its live atoms ascend."""
        attribute = int(self._atoms.attribute[atoms[0]])
        rows = np.searchsorted(self._live_of[attribute], atoms)
        return np.asarray(self._truth_matrix(attribute)[rows])

    def _too_wide(self, attribute: int) -> bool:
        return bool(len(self._live_of[attribute]) * self._sizes[attribute] > MOST_CELLS)

    def _merges(self) -> list[_Merge]:
        if self._known_merges is None:
            self._known_merges = [self._merge(attribute) for attribute in range(len(self._sizes))]
        return self._known_merges

    def _merge(self, attribute: int) -> _Merge:
        """Slots merge if they have the same pattern: the same live atoms are true in them."""
        size = int(self._sizes[attribute])
        if self._too_wide(attribute):
            patterns: Sequence[object] = range(size)
        elif len(self._live_of[attribute]):
            patterns = [slot.tobytes() for slot in self._truth_matrix(attribute).T]
        else:
            patterns = [None] * size
        numbers: dict[object, int] = {}
        new_slot = np.array([numbers.setdefault(pattern, len(numbers)) for pattern in patterns])
        _, old_slot = np.unique(new_slot, return_index=True)
        return _Merge(old_slot, new_slot)

    def _merged_sizes(self) -> Array:
        return np.array([len(merge.old_slot) for merge in self._merges()], np.int64)

    def oversized(self, sets: Array) -> list[int]:
        """The attributes of a set whose cube would not fit, if there is one.

        Here and below, `sets` is Boolean, of shape (sets, attributes).
        """
        sizes = self._merged_sizes()
        for attribute in np.flatnonzero(sets.any(axis=0)).tolist():
            if self._too_wide(attribute):
                return [attribute]
        largest = sets[np.argmax(sets @ np.log(sizes))]
        if prod(sizes[largest].tolist()) > MOST_CELLS:
            return list(np.flatnonzero(largest).tolist())
        return []

    def cost(self, work: Workload) -> float:
        """Estimated seconds on two cores."""
        return min(self._cost(work, self._sizes), self._cost_after_merging(work))

    def _cost(self, work: Workload, sizes: Array) -> float:
        expected = expected_cover(work, sizes, self._block_cells)
        columns = len(work.summed)
        scanning = self._table.stored * (1.2 * columns + 0.45 * expected.width) * 1e-9
        query = 1e-3 + scanning + expected.cells * columns * 4e-8
        planning = work.sets * len(work.attributes) * 4e-10
        reading = work.conjunctions * columns * 6e-8
        return expected.blocks * (query + planning) + reading

    def _cost_after_merging(self, work: Workload) -> float:
        sizes = self._merged_sizes()
        per_row = 2.5 * len(sizes) + 3.5 * np.count_nonzero(sizes < self._sizes)
        rewriting = 0.006 + self._table.stored * float(per_row) * 1e-9
        return rewriting + self._cost(work, sizes)

    def prepare(self, work: Workload, sets: Array) -> None:
        """Rewrite the table with slots merged, if this job repays that or needs it."""
        sizes = self._merged_sizes()
        needed = (sets @ np.log(self._sizes)).max() > np.log(MOST_CELLS)
        pays = self._cost_after_merging(work) < self._cost(work, self._sizes)
        if not (needed or pays) or not (sizes < self._sizes).any():
            return
        table = self._table
        slots = []
        codes = []
        for attribute, merge in enumerate(self._merges()):
            slots.append(_new_slot_sql(attribute, merge.new_slot))
            codes.append(table.codes[attribute][merge.old_slot])
        name = f"{table.name}_merged"
        merged = with_other_slots(self._engine, name, table, slots, sizes.tolist())
        self._use(replace(merged, codes=codes))

    def unanswered(self, sets: Array, summed: Sequence[Summed]) -> Array:
        """(sets,), Boolean: whether no cube that is kept covers the set."""
        waiting = np.ones(len(sets), bool)
        for _, answered in self._kept_for(sets, summed):
            waiting[answered] = False
        return waiting

    def _kept_for(self, sets: Array, summed: Sequence[Summed]) -> list[tuple[_BlockCubes, Array]]:
        """Blocks that were summed earlier, each with the places of the sets that it can answer."""
        useful = []
        waiting = np.arange(len(sets))
        set_bits = np.packbits(sets, axis=1).T  # (bytes, waiting sets)
        for block in reversed(self._kept):
            if not block.cubes.keys() >= set(summed):
                continue
            outside = np.ones(sets.shape[1], bool)
            outside[list(block.attributes)] = False
            covered = ~(set_bits & np.packbits(outside)[:, None]).any(axis=0)
            if covered.any():
                useful.append((block, waiting[covered]))
                waiting = waiting[~covered]
                set_bits = set_bits[:, ~covered]
        return useful

    def sums(
        self,
        conjunctions: Array,
        cells: Array,
        sets: AttributeSets,
        summed: Sequence[Summed],
        advance: Callable[[float], None],
    ) -> list[Array]:
        """For each column, the sum of each conjunction with each row of `cells`.

        Those are further conjunctions, all of the same attributes, such as a histogram's bars.

        Each has the shape (conjunctions, cells).
        """
        blocks, shares = self._assign(sets, summed)
        sums = [np.empty((len(conjunctions), len(cells)), column.dtype) for column in summed]
        atoms = CubeAtoms(self._atoms.attribute, self._truth_of)

        def work(session: Session, number: int) -> _BlockCubes | None:
            """Answer one block's share. Returns its cubes if they are new."""
            block = blocks[number]
            is_new = not block.cubes
            if is_new:
                block = self._query_block(session, block.attributes, summed)
            asked = pick(conjunctions, shares[number])
            for column, answers in zip(summed, sums, strict=True):
                answers[shares[number]] = block.cubes[column].answer(asked, cells, atoms)
            return block if is_new else None

        room = _KEPT_BYTES
        for done, new in enumerate(self._table.each(self._engine, work, range(len(blocks))), 1):
            if new and room > new.nbytes:
                room -= new.nbytes
                self._kept.append(new)
            advance(done / len(blocks))
        excess = sum(block.nbytes for block in self._kept) - _KEPT_BYTES
        while excess > 0:
            excess -= self._kept.popleft().nbytes
        return sums

    def _assign(
        self, sets: AttributeSets, summed: Sequence[Summed]
    ) -> tuple[list[_BlockCubes], list[Array]]:
        """Kept and new blocks, each with its share: the places of the conjunctions it answers."""
        blocks: list[_BlockCubes] = []
        block_of_set = np.full(len(sets.members), -1, np.int32)
        for kept, answered in self._kept_for(sets.members, summed):
            block_of_set[answered] = len(blocks)
            blocks.append(kept)
        waiting = np.flatnonzero(block_of_set < 0)
        for new in cover(sets.members[waiting], self._sizes, self._block_cells):
            block_of_set[waiting[new.sets]] = len(blocks)
            blocks.append(_BlockCubes(new.attributes, {}))
        # A narrow type lets NumPy sort by radix.
        block_of = block_of_set.astype(np.min_scalar_type(len(blocks)))[sets.set_of]
        ends = np.cumsum(np.bincount(block_of, minlength=len(blocks)))
        return blocks, np.split(np.argsort(block_of, kind="stable"), ends[:-1])

    def _query_block(
        self, session: Session, attributes: tuple[int, ...], summed: Sequence[Summed]
    ) -> _BlockCubes:
        kinds = {column: self._exact_type(column) for column in summed}
        arrays = self._table.cubes(session, attributes, kinds)
        cubes = {column: Cube(attributes, sums, column.dtype) for column, sums in arrays.items()}
        return _BlockCubes(attributes, cubes)

    def _exact_type(self, column: Summed) -> DTypeLike:
        """The quickest type that loses nothing in adding up a column."""
        if column != ROWS:
            return column.dtype
        return np.float32 if self._table.rows < 1 << 24 else np.float64

    def sql(self, block: Sequence[int]) -> str:
        """The query for one cube of counts."""
        return self._table.grouping(block)


def _new_slot_sql(attribute: int, new_slot: Array) -> str:
    """
    >>> _new_slot_sql(4, np.array([0, 1, 0]))
    '([0, 1, 0]::utinyint[])[c4::integer + 1]'
    """
    size = int(new_slot.max()) + 1
    if size == len(new_slot):
        return f"c{attribute}"
    if size == 1:
        return "0"
    return f"({new_slot.tolist()}::{unsigned(size)}[])[c{attribute}::integer + 1]"
