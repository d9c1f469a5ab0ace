"""Which items each basket has: the sparse half of a table of baskets.

Items are numbered from the rarest on; an item's number is its *rank*. An *occurrence* is one item
in one basket. The baskets {2, 0}, {} and {1, 2} are held as:

>>> ranks, lengths = Occurrences.slab(
...     baskets=np.array([0, 0, 2, 2]), ranks=np.array([2, 0, 1, 2]), size=3, kind=np.dtype("u1")
... )
>>> ranks.tolist(), lengths.tolist()
([0, 2, 1, 2], [2, 0, 2])
>>> items = Occurrences(ranks, lengths, attributes=np.array([7, 5, 6]), rare=2)
>>> items.counts.tolist(), items.weighed(np.array([10, 1, 3])).tolist()
([1, 1, 2], [10, 3, 13])
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, changes, chunks, mix, spread

RARE = 1 / 16
"""Below this share of the baskets, following an item's occurrences beats reading all its bits."""
_AT_ONCE = 1 << 18


class ByItem(NamedTuple):
    """The occurrences of the rare items, item after item, and each item's basket after basket."""

    starts: Array
    """(rare items + 1,): where each item's run begins in the other two arrays."""
    places: Array
    """Each occurrence's place in `Occurrences.ranks`."""
    following: Array
    """How many commoner items the same basket has."""


class _Portion(NamedTuple):
    baskets: slice
    occurrences: slice


@dataclass(frozen=True)
class Occurrences:
    ranks: Array
    """(occurrences,): basket after basket, the items in each, rarest first."""
    lengths: Array
    """(baskets,): how many items each has."""
    attributes: Array
    """(items,): the attribute of each rank."""
    rare: int
    """The ranks below this are those of rare items."""

    @staticmethod
    def slab(baskets: Array, ranks: Array, size: int, kind: np.dtype) -> tuple[Array, Array]:
        """`ranks` and `lengths` of `size` baskets, from pairs of a basket and a rank in any order.

        An item that is repeated in one basket counts once.
        """
        rank_bits = int(ranks.max(initial=0)).bit_length()
        keys = baskets.astype(np.promote_types(np.uint32, np.min_scalar_type(size << rank_bits)))
        keys <<= rank_bits
        keys |= ranks.astype(keys.dtype, copy=False)
        keys.sort()
        is_new = changes(keys)
        if not is_new.all():
            keys = keys[is_new]
        ends = np.searchsorted(keys, np.arange(1, size + 1, dtype=keys.dtype) << rank_bits)
        rank_mask = (1 << rank_bits) - 1
        return (keys & rank_mask).astype(kind), np.diff(ends, prepend=0).astype(np.int32)

    @classmethod
    def of_slabs(
        cls, slabs: Iterable[tuple[Array, Array]], attributes: Array, counts: Array
    ) -> "Occurrences":
        """`counts` ascend, and are roughly each rank's baskets."""
        ranks, lengths = map(np.concatenate, zip(*slabs, strict=True))
        rare = int(np.searchsorted(counts, RARE * len(lengths)))
        return cls(ranks, lengths, attributes, rare)

    @cached_property
    def ends(self) -> Array:
        """(baskets,): the place after each basket's last occurrence."""
        return np.cumsum(self.lengths, dtype=np.int64)

    def baskets_of(self, places: Array) -> Array:
        """The basket of the occurrence at each place."""
        return np.searchsorted(self.ends, places, side="right")

    @cached_property
    def counts(self) -> Array:
        """(items,): the stored baskets that have each rank."""
        counts = np.zeros(len(self.attributes), np.int64)
        for portion in self._portions():
            counts += np.bincount(self.ranks[portion.occurrences], minlength=len(counts))
        return counts

    def weighed(self, weights: Array | None) -> Array:
        """(items,): the total weight of the baskets that have each rank."""
        if weights is None:
            return self.counts
        totals = np.zeros(len(self.attributes), np.int64)
        for baskets, occurrences in self._portions():
            repeated = np.repeat(weights[baskets], self.lengths[baskets])
            totals += np.bincount(self.ranks[occurrences], repeated, len(totals)).astype(np.int64)
        return totals

    def _portions(self) -> Iterator[_Portion]:
        """Runs of baskets that keep temporary arrays small."""
        for baskets in chunks(self.lengths, max(_AT_ONCE, 4 * len(self.attributes))):
            start = self.ends[baskets.start] - self.lengths[baskets.start]
            stop = self.ends[baskets.stop - 1]
            yield _Portion(baskets, slice(int(start), int(stop)))

    @cached_property
    def by_item(self) -> ByItem:
        """A counting sort of the occurrences by rank, a portion at a time."""
        starts = np.cumsum([0, *self.counts[: self.rare]])
        places = np.empty(starts[-1], np.min_scalar_type(-len(self.ranks) - 1))
        following = np.empty(starts[-1], np.min_scalar_type(self.lengths.max()))
        next_free = starts[:-1].copy()
        for baskets, occurrences in self._portions():
            ranks = self.ranks[occurrences]
            counts = np.bincount(ranks, minlength=self.rare)[: self.rare]
            order = np.argsort(ranks, kind="stable")[: counts.sum()]
            last_places = self.ends[baskets] - 1 - occurrences.start
            last_in_basket = np.repeat(last_places, self.lengths[baskets])
            _, targets = spread(next_free, counts)
            places[targets] = order + occurrences.start
            following[targets] = last_in_basket[order] - order
            next_free += counts
        return ByItem(starts, places, following)

    def of(self, attributes: Array) -> dict[str, Array]:
        """The columns `basket` and `item` for the occurrences of some attributes."""
        wanted = np.isin(self.attributes, attributes)[self.ranks]
        baskets = np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)
        return {"basket": baskets[wanted], "item": self.attributes[self.ranks[wanted]]}

    def signatures(self) -> Array:
        """(baskets,): a hash of each basket's items, which is the sum of their own hashes."""
        item_hashes = mix(self.attributes.astype(np.uint64) + np.uint64(1))
        running = np.append(np.uint64(0), np.cumsum(item_hashes[self.ranks]))
        return np.asarray(running[self.ends] - running[self.ends - self.lengths])

    def among(self, kept: Array) -> "Occurrences":
        """Only the baskets that are true in `kept`."""
        ranks = self.ranks[np.repeat(kept, self.lengths)]
        return replace(self, ranks=ranks, lengths=self.lengths[kept])
