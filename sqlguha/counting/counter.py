"""One way to count conjunctions, which gives each job to the cheaper plan."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, group_rows
from sqlguha.counting.batches import Batches
from sqlguha.counting.cubes import MOST_CELLS, Cubes
from sqlguha.counting.workload import Workload
from sqlguha.db.codes import CodeTable
from sqlguha.db.engine import Engine
from sqlguha.errors import listing, refusal
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.literals import Attribute
from sqlguha.progress import Watch

_MOST_SET_CELLS = 1 << 26
"""Planning cubes takes a matrix of sets × attributes; past this size it is done in pieces."""


class Outlook(NamedTuple):
    seconds: float
    """Infinite if the plan cannot do the job."""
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
        self._attributes, self._atoms = attributes, atoms
        self._counting, self._watch = counting, watch
        self.batches = Batches(engine, table, atoms)
        self.cubes = Cubes(engine, table, atoms)
        self.used: set[str] = set()
        """The names of the plans that have done any counting."""

    def narrow(self, live: Array) -> None:
        self.batches.narrow(live)
        self.cubes.narrow(live)

    def count(self, conjunctions: Array) -> Array:
        conjunctions = conjunctions[:, conjunctions.any(axis=0)]
        if conjunctions.shape[1] < 2 or not self._atoms.rows[0]:
            # Single atoms were counted when the attributes were made.
            return np.asarray(self._atoms.rows[conjunctions.sum(axis=1)])
        if self._counting != "batches":
            set_of, members = group_rows((self._atoms.attribute + 1)[conjunctions])
            if len(members) * len(self._attributes) <= _MOST_SET_CELLS:
                sets = np.zeros((len(members), len(self._attributes) + 1), bool)
                np.put_along_axis(sets, members, True, axis=1)
                if self._takes_cubes(set_of, sets[:, 1:]):
                    self.used.add(self.cubes.name)
                    return self.cubes.count(conjunctions, set_of, sets[:, 1:], self._watch.advance)
            elif self._counting == "cubes":
                return np.concatenate(
                    [self.count(half) for half in np.array_split(conjunctions, 2)]
                )
        self.used.add(self.batches.name)
        return self.batches.count(conjunctions, self._watch.advance)

    def outlook(self, work: Workload, largest: list[int]) -> dict[str, Outlook]:
        """What each plan would make of a job whose largest set of attributes is the one given."""
        sets = np.zeros((1, len(self._attributes)), bool)
        sets[0, largest] = True
        fits = not self.cubes.oversized(sets)
        return {
            "batches": Outlook(self.batches.cost(work), self.batches.sql(max(2, len(largest)))),
            "cubes": Outlook(self.cubes.cost(work) if fits else inf, self.cubes.sql(largest)),
        }

    def _takes_cubes(self, set_of: Array, sets: Array) -> bool:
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
        work = _workload(sets[waiting], len(set_of))
        whole = replace(work, length=float(sets.sum(axis=1).mean()))
        if self._counting == "auto" and self.batches.cost(whole) < self.cubes.cost(work):
            return False
        self.cubes.prepare(work, sets)
        return True


def _workload(sets: Array, conjunctions: int) -> Workload:
    uses = sets.sum(axis=0)
    common = uses == len(sets)
    attributes = np.flatnonzero((uses > 0) & ~common).tolist()
    length = float(uses.sum() / len(sets))
    return Workload(conjunctions, length, len(sets), attributes, np.flatnonzero(common).tolist())
