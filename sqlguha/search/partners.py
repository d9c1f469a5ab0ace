"""Pairing nodes with the terms to try on them, at a cost that follows the baskets' contents.

Among thousands of rare items almost no two are often together, so their pairs are never listed.
Two rare items that are often together are *partners*. Below, terms 1 to 3 are rare items, of which
only 1 and 3 are partners, and term 4 is common. A node that holds term 1 skips term 2:

>>> partners = Partners.of_items(np.array([-1, 10, 20, 30, -1]), pairs=np.array([[10], [30]]))
>>> terms = np.array([2, 3, 4])
>>> runs = TargetRuns(terms, families=np.array([0]), starts=np.array([0]), sizes=np.array([3]))
>>> nodes, targets = Pairing(runs, np.array([[1]]), partners).pairs(slice(0, 1))
>>> terms[targets].tolist()
[3, 4]
"""

from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, spread


class Partners(NamedTuple):
    """For each term that is a rare item, a run of the rare terms that are often with it."""

    rare: Array
    """(terms,): whether each is a rare item."""
    starts: Array
    """(terms,): where each one's run begins."""
    counts: Array
    """(terms,): how long its run is."""
    terms: Array
    """The runs."""

    @classmethod
    def of_items(cls, item_of: Array, pairs: Array) -> "Partners":
        """`item_of` has each term's rare item, or else -1. `pairs` has the shape (2, pairs).

        Several terms may have the same item, in different cedents.
        """
        terms_by_item = np.argsort(item_of, kind="stable")
        sorted_items = item_of[terms_by_item]
        both_ways = np.hstack([pairs, pairs[::-1]])
        items, partner_items = both_ways[:, np.argsort(pairs.ravel(), kind="stable")]
        pair_of, places = spread(*_runs_of(partner_items, sorted_items))
        starts, counts = _runs_of(item_of, items[pair_of])
        return cls(item_of >= 0, starts, counts, terms_by_item[places])


def _runs_of(wanted: Array, ordered: Array) -> tuple[Array, Array]:
    """Where each wanted integer starts among the ordered ones, and how often it is there."""
    starts = np.searchsorted(ordered, wanted)
    return starts, np.searchsorted(ordered, wanted + 1) - starts


class TargetRuns(NamedTuple):
    """For each node, a run of *targets* to pair it with: its later siblings, or plain terms."""

    keys: Array
    """(targets,), ascending: each one's family plus its term."""
    families: Array
    """(nodes,): the family of each node's targets, a multiple of the number of terms."""
    starts: Array
    """(nodes,)"""
    sizes: Array
    """(nodes,)"""


class Pairing:
    """Pairs nodes with their targets. One that holds a rare item skips those it seldom meets."""

    def __init__(self, runs: TargetRuns, held: Array, partners: Partners | None) -> None:
        """`held` is a matrix of terms that each node has."""
        self._runs = runs
        self._partners = partners
        self.keys = runs.keys
        self.sizes = runs.sizes
        """(nodes,): how many pairs each gives at most."""
        if partners is None:
            return
        partner_counts = np.where(partners.rare, partners.counts, len(runs.keys))[held]
        self._anchors = held[np.arange(len(held)), partner_counts.argmin(axis=1)]
        """(nodes,): of each node's terms, the one with the fewest partners."""
        target_terms = runs.keys % len(partners.rare)
        self._common = np.flatnonzero(~partners.rare[target_terms])
        """The targets that are not rare items, which no node may skip."""
        self._common_starts = np.searchsorted(self._common, runs.starts)
        common_stops = np.searchsorted(self._common, runs.starts + runs.sizes)
        self._common_sizes = common_stops - self._common_starts
        self.sizes = np.minimum(runs.sizes, self._common_sizes + partner_counts.min(axis=1))

    def pairs(self, span: slice) -> tuple[Array, Array]:
        """The nodes of a span and their targets, as two arrays of places, in ascending order."""
        runs = self._runs
        skips = self.sizes[span] < runs.sizes[span]
        nodes, targets = spread(runs.starts[span], np.where(skips, 0, runs.sizes[span]))
        nodes += span.start
        if self._partners is None or not skips.any():
            return nodes, targets
        skipping = np.flatnonzero(skips) + span.start
        common_nodes, common_targets = self._with_common(skipping)
        rare_nodes, rare_targets = self._with_partners(skipping, self._partners)
        nodes = np.concatenate([nodes, common_nodes, rare_nodes])
        targets = np.concatenate([targets, common_targets, rare_targets])
        packed = np.sort(nodes << 32 | targets)
        return packed >> 32, packed & 0xFFFFFFFF

    def _with_common(self, nodes: Array) -> tuple[Array, Array]:
        """The pairs of some nodes with their targets that are not rare."""
        owners, places = spread(self._common_starts[nodes], self._common_sizes[nodes])
        return nodes[owners], self._common[places]

    def _with_partners(self, nodes: Array, partners: Partners) -> tuple[Array, Array]:
        """The pairs of some nodes with their targets that are partners of their anchors."""
        runs = self._runs
        anchors = self._anchors[nodes]
        owners, places = spread(partners.starts[anchors], partners.counts[anchors])
        nodes = nodes[owners]
        wanted = runs.families[nodes] + partners.terms[places]
        targets = np.searchsorted(runs.keys, wanted)
        exists = runs.keys.take(targets, mode="clip") == wanted
        in_run = exists & (targets >= runs.starts[nodes])
        return nodes[in_run], targets[in_run]
