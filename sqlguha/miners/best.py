"""The k best rules: by a measure, then by size, then by id."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.rules import Hypotheses

Found = TypeVar("Found", bound=Hypotheses)
DIVERSE_POOL = 50_000


class Best(Generic[Found]):
    """Holds at most k rules, however many it is shown."""

    def __init__(
        self, k: int, ranking: Callable[[Found], tuple[Array, Array]], repeats: bool = False
    ) -> None:
        """`ranking` gives each rule's measure and size. With `repeats`, a rule may come twice."""
        self._k, self._ranking, self._repeats = k, ranking, repeats
        self.rules: Found | None = None
        self.last: tuple[float, int] | None = None
        """The measure and size of the kth best, once there are so many."""

    def _ranked(self, found: Found) -> tuple[Array, Array]:
        values, sizes = self._ranking(found)
        return np.where(np.isnan(values), -np.inf, values), sizes

    def add(self, found: Found) -> None:
        if self.rules is not None and not len(found):
            return
        if len(found) > self._k and not self._repeats:  # ids are costly, and only settle ties
            values, sizes = self._ranked(found)
            kept = np.flatnonzero(values >= np.partition(values, -self._k)[-self._k])
            kth = kept[np.lexsort((sizes[kept], values[kept]))[-self._k]]
            found = found.take(kept[(values[kept] > values[kth]) | (sizes[kept] >= sizes[kth])])
        found = found if self.rules is None else self.rules.followed_by([found])
        firsts = np.unique(found.keys, return_index=True)[1]
        values, sizes = (column[firsts] for column in self._ranked(found))
        order = np.lexsort((-sizes, -values))[: self._k]
        self.rules = found.take(firsts[order])
        if len(order) == self._k:
            self.last = float(values[order[-1]]), int(sizes[order[-1]])


def diverse(ranked: Found, rows_of: Callable[[int], Array], weights: Array | None, k: int) -> Found:
    """Each rule in turn is taken if at least half of its rows are covered by none before it.

    `rows_of` gives a rule's rows as packed bits.
    """

    def total(bits: Array) -> int:
        if weights is None:
            return int(np.bitwise_count(bits).sum())
        return int(weights @ np.unpackbits(bits.view(np.uint8), count=len(weights)))

    chosen: list[int] = []
    uncovered = np.array(~np.uint64(0))
    for rule in range(len(ranked)):
        rows = rows_of(rule)
        if (new := rows & uncovered).any() and 2 * total(new) >= total(rows):
            chosen.append(rule)
            uncovered = uncovered & ~rows
            if len(chosen) == k:
                break
    return ranked.take(np.array(chosen, np.intp))
