"""The items that share baskets with rare ones. The work follows the occurrences."""

from collections.abc import Iterator

import numpy as np

from sqlguha.arrays import Array, changes, chunks, spread
from sqlguha.codes.occurrences import Occurrences
from sqlguha.engines.local import Engine, Session

_IN_CACHE = 1 << 17
_MOST_CELLS = 1 << 22


class Companions:
    """For some rare items, the leads, each of their occurrences and the rest of its basket."""

    def __init__(self, items: Occurrences, leads: Array) -> None:
        self._items, index = items, items.by_item
        self.lead, self._held = spread(index.starts[leads], items.counts[leads])
        """For each occurrence, its place among the leads."""
        self.number = self._held - index.starts[leads][self.lead]
        """Which of the lead's baskets it is."""

    def baskets(self) -> Array:
        items = self._items
        return np.searchsorted(items.ends, items.by_item.places[self._held], side="right")

    def others(self, all_of_them: bool = False) -> tuple[Array, Array]:
        """Pairs of an occurrence and the rank of an item in its basket; by default a commoner."""
        items, index = self._items, self._items.by_item
        starts = index.places[self._held].astype(np.intp) + 1
        counts = index.following[self._held].astype(np.intp)
        if all_of_them:
            lengths = items.lengths[self.baskets()]
            starts, counts = starts + counts - lengths, lengths
        owners, places = spread(starts, counts)
        return owners, items.ranks.take(places)


def blocks(items: Occurrences, leads: Array, extra: Array | int = 0) -> Iterator[slice]:
    """Runs of leads whose companions fit in cache, as does a table of leads × items."""
    _ = items.by_item  # made once, before the threads ask for it
    work = items.counts[leads] * (1 + len(items.ranks) / len(items.lengths) / 2) + extra
    return chunks(np.maximum(work, _IN_CACHE * len(items.attributes) / _MOST_CELLS), _IN_CACHE)


def frequent_pairs(engine: Engine, items: Occurrences, least: int) -> Array:
    """Two rows of ranks: the rare items that are together in `least` baskets or more."""
    leads, size = np.flatnonzero(items.counts[: items.rare] >= least), len(items.attributes)

    def work(session: Session, span: slice) -> Array:
        companions = Companions(items, leads[span])
        owners, keys = companions.others()
        keys = (companions.lead * size).astype(np.int32).take(owners) + keys.astype(np.int32)
        keys.sort()
        later = keys[least - 1 :]
        often = later[later == keys[: len(later)]]
        lead, other = np.divmod(often[changes(often)], size)
        return np.array([leads[span][lead], other])[:, other < items.rare]

    return np.hstack([np.zeros((2, 0), np.intp), *engine.each(work, list(blocks(items, leads)))])
