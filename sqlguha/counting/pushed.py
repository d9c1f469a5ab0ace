"""Counting cubes in the source, where that returns fewer rows than grouping it whole.

Once a job comes that such cubes do not suit, the source's different rows of codes are fetched with
their counts. That job and all later ones are then counted here.
"""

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
from sqlguha.logic.sums import Summed
from sqlguha.progress import Watch

_WITH_SHORTER_LEVELS = 1.3
"""The forecast is of the search's last level; the cubes of the earlier ones add a little."""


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
        self._remote = table
        self._forecast = forecast
        self._local: SqlCounter | None = None
        """The counter for the fetched rows, once they have been fetched."""

    @cached_property
    def _cubes_are_smaller(self) -> bool:
        """Whether all the search's cubes have fewer cells than the source has different rows."""
        remote = self._remote
        cover = expected_cover(self._forecast(), np.array(remote.sizes), remote.block_cells)
        return _WITH_SHORTER_LEVELS * cover.blocks * cover.cells < remote.expected_groups

    def _fetch(self) -> SqlCounter:
        table = self._remote.fetch(self._engine, {})
        local = SqlCounter(
            self._engine, table, self._attributes, self._atoms, self._counting, self._watch
        )
        local.narrow(self._live)
        local.used = self.used
        return local

    def narrow(self, live: Array) -> None:
        super().narrow(live)
        if self._local is not None:
            self._local.narrow(live)

    def _is_selective(self, atom: int, conjunctions: int) -> bool:
        """Rows cannot be set apart in a database that is only read."""
        return False

    def _takes_cubes(self, job: Workload, set_of: Array, sets: Array) -> bool:
        if self._local is not None:
            return False
        log_cells = sets @ np.log(self._remote.sizes)
        if log_cells.max() > np.log(MOST_CELLS) or self.cubes.oversized(sets):
            return False
        return self._counting == "cubes" or self._cubes_are_smaller

    def _by_batches(self, conjunctions: Array, summed: tuple[Summed, ...]) -> list[Array]:
        if self._local is None:
            self._local = self._fetch()
        return self._local.sums(conjunctions, summed)
