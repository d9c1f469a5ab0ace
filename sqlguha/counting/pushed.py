"""Counting cubes in the source, where that returns fewer rows than grouping it whole."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from sqlguha.arrays import Array
from sqlguha.codes.remote import RemoteCodes
from sqlguha.counting.blocks import expected_cover
from sqlguha.counting.counter import SqlCounter
from sqlguha.counting.cubes import MOST_CELLS
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.literals import Attribute
from sqlguha.progress import Watch


class PushedCounter(SqlCounter):
    def __init__(
        self,
        engine: Engine,
        table: RemoteCodes,
        attributes: Sequence[Attribute],
        atoms: Atoms,
        counting: str,
        watch: Watch,
        forecast: Callable[[], Workload],
    ) -> None:
        super().__init__(engine, table, attributes, atoms, counting, watch)
        self._remote, self._forecast, self._fetched = table, forecast, False

    @cached_property
    def _cubes_are_smaller(self) -> bool:
        remote = self._remote
        blocks, _, cells = expected_cover(
            self._forecast(), np.array(remote.sizes), remote.block_cells
        )
        return 1.3 * blocks * cells < remote.expected_groups  # the shorter levels add a little

    @cached_property
    def _local(self) -> SqlCounter:
        self._fetched, table = True, self._remote.fetch(self._engine, {})
        local = SqlCounter(
            self._engine, table, self._attributes, self._atoms, self._counting, self._watch
        )
        local.narrow(self._live)
        local.used = self.used
        return local

    def narrow(self, live: Array) -> None:
        super().narrow(live)
        if self._fetched:
            self._local.narrow(live)

    def _is_selective(self, atom: int, conjunctions: int) -> bool:
        return False

    def _takes_cubes(self, job: Workload, set_of: Array, sets: Array) -> bool:
        sizes = np.array(self._remote.sizes)
        too_large = (sets @ np.log(sizes)).max() > np.log(MOST_CELLS)
        if self._fetched or too_large or self.cubes.oversized(sets):
            return False
        return self._counting == "cubes" or self._cubes_are_smaller

    def _otherwise(self, conjunctions: Array) -> Array:
        return self._local.count(conjunctions)
