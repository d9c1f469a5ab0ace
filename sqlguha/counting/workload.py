"""What a plan needs to know of a counting job to estimate its cost."""

from dataclasses import dataclass

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.atoms import Atoms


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
    """The share of the rows on which a conjunction's rarest atom is true, on average."""

    @classmethod
    def of(cls, conjunctions: Array, atoms: Atoms, live: Array, times: int = 1) -> "Workload":
        """What batches need to know, judged by a sample."""
        sample = conjunctions[:: len(conjunctions) // 500 + 1]
        length = np.count_nonzero(sample) / len(sample)
        share = float(atoms.rows[sample].min(axis=1).mean() / atoms.rows[0])
        return cls(
            len(conjunctions) * times,
            length,
            0,
            np.unique(atoms.attribute[live]).tolist(),
            [],
            share,
        )
