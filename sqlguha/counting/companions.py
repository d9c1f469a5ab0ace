"""The items that share baskets with rare ones. The work follows the occurrences.

In the baskets {0, 2}, {1, 2} and {0, 1, 2}, item 0 occurs twice. Its *companions* are item 2 the
first time, and items 1 and 2 the second time:

>>> items = Occurrences(np.array([0, 2, 1, 2, 0, 1, 2]), np.array([2, 2, 3]), np.arange(3), rare=2)
>>> companions = Companions(items, leads=np.array([0]))
>>> occurrences, ranks = companions.others()
>>> companions.baskets().tolist(), occurrences.tolist(), ranks.tolist()
([0, 2], [0, 1, 1], [2, 1, 2])
"""

from collections.abc import Iterator

import numpy as np

from sqlguha.arrays import Array, changes, chunks, spread
from sqlguha.codes.occurrences import Occurrences
from sqlguha.engines.local import Engine, Session

_IN_CACHE = 1 << 17
_MOST_CELLS = 1 << 22
"""In a table of leads × items."""


class Companions:
    """For some rare items, the leads, each of their occurrences and the rest of its basket."""

    def __init__(self, items: Occurrences, leads: Array) -> None:
        self._items = items
        first_entries = items.by_item.starts[leads]
        lead, entries = spread(first_entries, items.counts[leads])
        self._entries = entries
        """(occurrences,): where each is in `by_item`."""
        self.lead = lead
        """(occurrences,): the place of each one's item among the leads."""
        self.number = entries - first_entries[lead]
        """(occurrences,): which of its lead's baskets each is in, counted from 0."""

    def baskets(self) -> Array:
        """(occurrences,): the basket of each."""
        return self._items.baskets_of(self._items.by_item.places[self._entries])

    def others(self, all_of_them: bool = False) -> tuple[Array, Array]:
        """Pairs of an occurrence and the rank of an item in its basket; by default a commoner."""
        by_item = self._items.by_item
        # A basket lists its items rarest first, so the commoner ones follow the occurrence.
        starts = by_item.places[self._entries].astype(np.intp) + 1
        counts = by_item.following[self._entries].astype(np.intp)
        if all_of_them:
            ends = starts + counts
            counts = self._items.lengths[self.baskets()]
            starts = ends - counts
        occurrences, places = spread(starts, counts)
        return occurrences, self._items.ranks.take(places)


def runs_of_leads(items: Occurrences, leads: Array, extra: Array | int = 0) -> Iterator[slice]:
    """Runs whose companions, with each lead's `extra` load, fit in cache; as does leads × items."""
    _ = items.by_item  # made once, before the threads ask for it
    mean_length = len(items.ranks) / len(items.lengths)
    loads = items.counts[leads] * (1 + mean_length / 2) + extra
    least_load = _IN_CACHE * len(items.attributes) / _MOST_CELLS
    return chunks(np.maximum(loads, least_load), _IN_CACHE)


def frequent_pairs(engine: Engine, items: Occurrences, least: int, weights: Array | None) -> Array:
    """(2, pairs): the ranks of rare items that are together in `least` baskets or more."""
    leads = np.flatnonzero(items.weighed(weights)[: items.rare] >= least)
    all_items = len(items.attributes)

    def work(session: Session, run: slice) -> Array:
        companions = Companions(items, leads[run])
        occurrences, ranks = companions.others()
        lead_keys = (companions.lead * all_items).astype(np.int32)
        keys = lead_keys.take(occurrences) + ranks.astype(np.int32)
        if weights is None:
            frequent = _repeated(keys, least)
        else:
            distinct, key_of = np.unique(keys, return_inverse=True)
            totals = np.bincount(key_of, weights[companions.baskets()][occurrences])
            frequent = distinct[totals >= least]
        lead, other = np.divmod(frequent, all_items)
        return np.array([leads[run][lead], other])[:, other < items.rare]

    runs = list(runs_of_leads(items, leads))
    return np.hstack([np.zeros((2, 0), np.intp), *engine.each(work, runs)])


def _repeated(keys: Array, least: int) -> Array:
    """The keys that occur at least so many times. Sorts them in place.

    >>> _repeated(np.array([5, 3, 5, 8, 5, 3]), 2).tolist()
    [3, 5]
    """
    keys.sort()
    later = keys[least - 1 :]
    often = later[later == keys[: len(later)]]
    return np.asarray(often[changes(often)])
