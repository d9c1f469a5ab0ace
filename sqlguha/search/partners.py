"""Pairing nodes with the terms to try on them, at a cost that follows the baskets' contents.

Among thousands of rare items almost no two are often together, so their pairs are never listed.
"""

from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, spread


class Partners(NamedTuple):
    """For each term that is a rare item, a run of the rare terms that are often with it."""

    rare: Array
    starts: Array
    counts: Array
    terms: Array

    @classmethod
    def of_items(cls, item_of: Array, pairs: Array) -> "Partners":
        """`item_of` has each term's rare item, or else -1; `pairs` has two rows of items."""
        order = np.argsort(item_of, kind="stable")
        one, other = np.hstack([pairs, pairs[::-1]])[:, np.argsort(pairs.ravel(), kind="stable")]
        low, high = (np.searchsorted(item_of[order], other + step) for step in (0, 1))
        pair, places = spread(low, high - low)
        starts, stops = (np.searchsorted(one[pair], item_of + step) for step in (0, 1))
        return cls(item_of >= 0, starts, stops - starts, order[places])


class Runs:
    """Each node is to be paired with a run of targets, whose sorted keys are a family plus a term.

    A node that holds a rare item skips the rare targets that are not among its partners.
    """

    def __init__(
        self,
        starts: Array,
        sizes: Array,
        families: Array,
        keys: Array,
        held: Array,
        partners: Partners | None,
        terms: int,
    ) -> None:
        self._starts, self._whole, self._families = starts, sizes, families
        self.keys, self.sizes, self._partners = keys, sizes, partners
        """`sizes` says how many pairs each node gives at most."""
        if partners:
            counts = np.where(partners.rare, partners.counts, len(keys))[held]
            self._anchors = held[np.arange(len(held)), counts.argmin(axis=1)]
            self._common = np.flatnonzero(~partners.rare[keys % terms])
            self._first = np.searchsorted(self._common, starts)
            self._commons = np.searchsorted(self._common, starts + sizes) - self._first
            self.sizes = np.minimum(sizes, self._commons + counts.min(axis=1))

    def pairs(self, span: slice) -> tuple[Array, Array]:
        """The nodes of a span and their targets, in ascending order."""
        skips, partners = self.sizes[span] < self._whole[span], self._partners
        nodes, targets = spread(self._starts[span], self._whole[span] * ~skips)
        nodes += span.start
        if not partners or not skips.any():
            return nodes, targets
        some = np.flatnonzero(skips) + span.start
        owners, common = spread(self._first[some], self._commons[some])
        anchors = self._anchors[some]
        own, places = spread(partners.starts[anchors], partners.counts[anchors])
        own = some[own]
        wanted = self._families[own] + partners.terms[places]
        found = np.searchsorted(self.keys, wanted)
        there = (self.keys.take(found, mode="clip") == wanted) & (found >= self._starts[own])
        nodes = np.concatenate([nodes, some[owners], own[there]])
        targets = np.concatenate([targets, self._common[common], found[there]])
        packed = np.sort(nodes << 32 | targets)
        return packed >> 32, packed & 0xFFFFFFFF
