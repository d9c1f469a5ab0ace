"""Remembering counts. The generalisations of a rule were mostly counted on the way to it."""

import numpy as np

from sqlguha.arrays import Array, mix, pick
from sqlguha.search.tally import Tally

_SLOTS = 1 << 22
_BYTES_OF_SLOT = 16


class Recall:
    """Counts as a tally does. A conjunction's hash picks its one slot, so memory stays fixed."""

    def __init__(self, tally: Tally, memory: int) -> None:
        """It takes no more bytes than `memory`."""
        self._tally = tally
        slots = max(1, min(_SLOTS, memory // _BYTES_OF_SLOT))
        self._hashes = np.zeros(slots, np.uint64)
        self._counts = np.zeros(slots, np.int64)

    def count(self, formulas: Array, repeats: bool = False) -> Array:
        of_formula = mix(np.arange(int(formulas.max(initial=0)) + 1, dtype=np.uint64))
        hashes = np.ones(len(formulas), np.uint64)  # 0 is left for an empty slot
        for column in formulas.T:
            hashes += of_formula[column]
        slots = (hashes % np.uint64(len(self._hashes))).astype(np.intp)
        counts = self._counts[slots]
        new = np.flatnonzero(self._hashes[slots] != hashes)
        if len(new):
            counts[new] = self._tally.count(pick(formulas, new), repeats)
            self._hashes[slots[new]] = hashes[new]
            holders = new[self._hashes[slots[new]] == hashes[new]]  # several may want one slot
            self._counts[slots[holders]] = counts[holders]
        return counts
