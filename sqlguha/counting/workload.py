"""What a plan needs to know of a counting job to estimate its cost."""

from dataclasses import dataclass
from math import inf

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.sums import ROWS, Summed

_SAMPLED = 500


@dataclass(frozen=True)
class Workload:
    conjunctions: float
    length: float
    """Atoms in a conjunction, on average."""
    sets: float
    """Distinct sets of attributes."""
    attributes: list[int]
    """Those in use, apart from the common ones."""
    common: list[int]
    """The attributes that every conjunction has, such as a lone succedent."""
    share: float = 1
    """The share of the rows on which a conjunction's lead, its rarest atom, is true, on average."""
    pairs: float = inf
    """Of a conjunction's lead and another of its atoms, at most."""
    summed: tuple[Summed, ...] = (ROWS,)
    """The columns whose sums are wanted."""

    @classmethod
    def of(
        cls,
        conjunctions: Array,
        atoms: Atoms,
        live: Array,
        times: int = 1,
        summed: tuple[Summed, ...] = (ROWS,),
    ) -> "Workload":
        """What batches need to know, judged by a sample. Each conjunction is asked so many `times`.

        `live` lists the atoms that may still be asked for.
        """
        sample = conjunctions[:: len(conjunctions) // _SAMPLED + 1]
        rarest = sample[np.arange(len(sample)), atoms.rows[sample].argmin(axis=1)]
        # A lead meets only commoner atoms. One that is seen just once may stand for many unseen.
        leads, times_seen = np.unique(rarest, return_counts=True)
        commoner = len(live) - np.searchsorted(np.sort(atoms.rows[live]), atoms.rows[leads])
        share_seen = max(0.05, 1 - np.count_nonzero(times_seen == 1) / len(sample))
        return cls(
            conjunctions=len(conjunctions) * times,
            length=np.count_nonzero(sample) / len(sample),
            sets=0,
            attributes=np.unique(atoms.attribute[live]).tolist(),
            common=[],
            share=float(atoms.rows[rarest].mean() / atoms.rows[0]),
            pairs=float(commoner.sum() / share_seen),
            summed=summed,
        )

    @classmethod
    def of_sets(cls, sets: Array, conjunctions: int, summed: tuple[Summed, ...]) -> "Workload":
        """What cubes need to know. `sets` is Boolean, of shape (sets, attributes)."""
        uses = sets.sum(axis=0)
        is_common = uses == len(sets)
        return cls(
            conjunctions=conjunctions,
            length=float(uses.sum() / len(sets)),
            sets=len(sets),
            attributes=np.flatnonzero((uses > 0) & ~is_common).tolist(),
            common=np.flatnonzero(is_common).tolist(),
            summed=summed,
        )
