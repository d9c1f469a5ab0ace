"""Which items each basket has: the sparse half of a table of baskets."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, changes, chunks, mix, spread

RARE = 1 / 16
"""Below this share of the baskets, following an item's occurrences beats reading all its bits."""
_AT_ONCE = 1 << 18


class ByItem(NamedTuple):
    """The occurrences of the rare items, item after item."""

    starts: Array
    places: Array
    following: Array
    """How many commoner items the same basket has."""


@dataclass(frozen=True)
class Occurrences:
    ranks: Array
    """Basket after basket, the items in each, rarest first."""
    lengths: Array
    attributes: Array
    """The attribute of each rank."""
    rare: int
    """The ranks below this are those of rare items."""

    @staticmethod
    def slab(baskets: Array, ranks: Array, size: int, kind: np.dtype) -> tuple[Array, Array]:
        """`ranks` and `lengths` of `size` baskets. An item that is repeated in one counts once."""
        bits = int(ranks.max(initial=0)).bit_length()
        keys = baskets.astype(np.promote_types(np.uint32, np.min_scalar_type(size << bits)))
        keys <<= bits
        keys |= ranks.astype(keys.dtype, copy=False)
        keys.sort()
        if not (new := changes(keys)).all():
            keys = keys[new]
        ends = np.searchsorted(keys, np.arange(1, size + 1, dtype=keys.dtype) << bits)
        return (keys & (1 << bits) - 1).astype(kind), np.diff(ends, prepend=0).astype(np.int32)

    @classmethod
    def of_slabs(
        cls, slabs: Iterable[tuple[Array, Array]], attributes: Array, counts: Array
    ) -> "Occurrences":
        """`counts` ascend, and are roughly each rank's baskets."""
        ranks, lengths = map(np.concatenate, zip(*slabs, strict=True))
        return cls(ranks, lengths, attributes, int(np.searchsorted(counts, RARE * len(lengths))))

    @cached_property
    def ends(self) -> Array:
        return np.cumsum(self.lengths, dtype=np.int64)

    @cached_property
    def counts(self) -> Array:
        """The baskets that have each rank."""
        total = np.zeros(len(self.attributes), np.int64)
        for _, ranks in self._portions():
            total += np.bincount(self.ranks[ranks], minlength=len(total))
        return total

    def _portions(self) -> Iterable[tuple[slice, slice]]:
        """Runs of baskets, each with its run of occurrences."""
        for span in chunks(self.lengths, max(_AT_ONCE, 4 * len(self.attributes))):
            start = self.ends[span.start] - self.lengths[span.start]
            yield span, slice(int(start), int(self.ends[span.stop - 1]))

    @cached_property
    def by_item(self) -> ByItem:
        starts = np.cumsum([0, *self.counts[: self.rare]])
        places = np.empty(starts[-1], np.min_scalar_type(-len(self.ranks) - 1))
        following = np.empty(starts[-1], np.min_scalar_type(self.lengths.max()))
        cursor = starts[:-1].copy()
        for baskets, span in self._portions():
            counts = np.bincount(self.ranks[span], minlength=self.rare)[: self.rare]
            order = np.argsort(self.ranks[span], kind="stable")[: counts.sum()]
            lasts = np.repeat(self.ends[baskets] - 1 - span.start, self.lengths[baskets])
            targets = spread(cursor, counts)[1]
            places[targets], following[targets] = order + span.start, lasts[order] - order
            cursor += counts
        return ByItem(starts, places, following)

    def of(self, attributes: Array) -> dict[str, Array]:
        """The columns `basket` and `item` for the occurrences of some attributes."""
        wanted = np.isin(self.attributes, attributes)[self.ranks]
        baskets = np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)
        return {"basket": baskets[wanted], "item": self.attributes[self.ranks[wanted]]}

    def signatures(self) -> Array:
        """A hash of each basket's items."""
        totals = np.cumsum(mix(self.attributes.astype(np.uint64) + np.uint64(1))[self.ranks])
        totals = np.append(np.uint64(0), totals)
        return np.asarray(totals[self.ends] - totals[self.ends - self.lengths])

    def among(self, kept: Array) -> "Occurrences":
        """Only the marked baskets."""
        ranks = self.ranks[np.repeat(kept, self.lengths)]
        return replace(self, ranks=ranks, lengths=self.lengths[kept])
