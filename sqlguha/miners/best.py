"""The k best rules: by a measure, then by size, then by id."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.rules import Hypotheses

Found = TypeVar("Found", bound=Hypotheses)


class Ranking(NamedTuple):
    """One entry for each rule."""

    values: Array
    sizes: Array


class Rank(NamedTuple):
    value: float
    size: int


class Best(Generic[Found]):
    """Holds at most k rules, however many it is shown."""

    def __init__(self, k: int, ranking: Callable[[Found], Ranking], repeats: bool = False) -> None:
        """With `repeats`, a rule may be shown twice."""
        self._k = k
        self._ranking = ranking
        self._repeats = repeats
        self._held: Found | None = None
        self.last: Rank | None = None
        """That of the kth best, once there are so many."""

    @property
    def rules(self) -> Found:
        """Best first. At least an empty set must have been added."""
        assert self._held is not None
        return self._held

    def add(self, rules: Found) -> None:
        if self._held is not None and not len(rules):
            return
        if len(rules) > self._k and not self._repeats:
            rules = self._contenders(rules)
        if self._held is not None:
            rules = self._held.followed_by([rules])
        _, by_id = np.unique(rules.keys, return_index=True)
        values, sizes = self._ranked(rules)
        best = by_id[np.lexsort((-sizes[by_id], -values[by_id]))[: self._k]]
        self._held = rules.take(best)
        if len(best) == self._k:
            self.last = Rank(float(values[best[-1]]), int(sizes[best[-1]]))

    def _ranked(self, rules: Found) -> Ranking:
        """An undefined value ranks last."""
        values, sizes = self._ranking(rules)
        return Ranking(np.where(np.isnan(values), -np.inf, values), sizes)

    def _contenders(self, rules: Found) -> Found:
        """The k best and all that tie with them. That saves working out the others' ids."""
        values, sizes = self._ranked(rules)
        kth_value = np.partition(values, -self._k)[-self._k]
        high = np.flatnonzero(values >= kth_value)
        kth = high[np.lexsort((sizes[high], values[high]))[-self._k]]
        return rules.take(high[(values[high] > kth_value) | (sizes[high] >= sizes[kth])])
