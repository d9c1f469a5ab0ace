"""What a plan needs to know of a counting job to estimate its cost."""

from dataclasses import dataclass
from math import inf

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
    pairs: float = inf
    """Of a conjunction's rarest atom and another of its atoms, at most."""

    @classmethod
    def of(cls, conjunctions: Array, atoms: Atoms, live: Array, times: int = 1) -> "Workload":
        """What batches need to know, judged by a sample."""
        sample = conjunctions[:: len(conjunctions) // 500 + 1]
        length = np.count_nonzero(sample) / len(sample)
        rarest = sample[np.arange(len(sample)), atoms.rows[sample].argmin(axis=1)]
        share = float(atoms.rows[rarest].mean() / atoms.rows[0])
        # The rarest atom meets only commoner ones; one seen just once may stand for many.
        leads, seen = np.unique(rarest, return_counts=True)
        commoner = len(live) - np.searchsorted(np.sort(atoms.rows[live]), atoms.rows[leads])
        pairs = float(commoner.sum() / max(0.05, 1 - np.count_nonzero(seen == 1) / len(sample)))
        attributes = np.unique(atoms.attribute[live]).tolist()
        return cls(len(conjunctions) * times, length, 0, attributes, [], share, pairs)
