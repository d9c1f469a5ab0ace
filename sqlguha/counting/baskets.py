"""Counting on baskets: each conjunction goes to the plan that suits its items.

In `caviar ∧ bread ∧ Day(Monday)`, caviar is a rare item, so only its few baskets are looked at, by
projections. `bread ∧ Day(Monday)` has only a common item, and goes to batches. Cubes can take a
job that has no item at all.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlguha.arrays import Array, pick, values_in
from sqlguha.codes.baskets import BasketTable
from sqlguha.counting.companions import frequent_pairs
from sqlguha.counting.counter import Outlook, SqlCounter
from sqlguha.counting.fingerprints import fingerprints
from sqlguha.counting.flags import ItemFlags
from sqlguha.counting.points import Sampler
from sqlguha.counting.projections import Projections
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine
from sqlguha.errors import refusal
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.literals import Attribute
from sqlguha.logic.sums import ROWS, Summed
from sqlguha.progress import Watch

MOST_PIVOTED = 2_000


class BasketCounter(SqlCounter):
    def __init__(
        self,
        engine: Engine,
        table: BasketTable,
        attributes: Sequence[Attribute],
        atoms: Atoms,
        counting: str,
        watch: Watch,
    ) -> None:
        super().__init__(engine, table, attributes[: len(table.codes)], atoms, counting, watch)
        self._baskets = table
        self._all_attributes = len(attributes)
        items = table.items
        rank_of_attribute = np.full(len(attributes) + 1, -1)  # the last is for atom 0
        rank_of_attribute[items.attributes] = np.arange(len(items.attributes))
        self._ranks = rank_of_attribute[atoms.attribute]
        """(atoms,): the rank of each one's item, or -1 if it is not about an item."""
        self._rare = (self._ranks >= 0) & (self._ranks < items.rare) & ~atoms.inverted
        """(atoms,): whether each says that a rare item is present."""
        flags = ItemFlags(engine, table, atoms, self._ranks, self._rare)
        self._projections = Projections(engine, flags)
        self.narrow(self._live)

    def narrow(self, live: Array) -> None:
        super().narrow(live[~self._rare[live]])

    def rare_items(self) -> Array:
        return np.asarray(self._rare)

    @cached_property
    def _weights(self) -> Array | None:
        return self._baskets.weights(self._engine)

    def pairs(self, least: int) -> Array:
        items = self._baskets.items
        ranks = frequent_pairs(self._engine, items, least, self._weights)
        return np.asarray(items.attributes[ranks])

    def fingerprints(self, groups: Sequence[Array], rough: bool) -> list[Array]:
        """Never rough. Weights make no difference to which formulas have the same rows."""
        return fingerprints(self._engine, self._baskets.unweighted(), self._atoms, groups)

    def sampler(self, conjunctions: Array) -> Sampler:
        # Atom 0 has attribute -1.
        used = values_in(self._atoms.attribute[conjunctions] + 1, self._all_attributes + 1) - 1
        if len(used) > MOST_PIVOTED:
            message = (
                f"has over {MOST_PIVOTED:,} frequent items, the limit for ranking. "
                "Ask for commoner ones, with --with quantifiers.base=NUMBER"
            )
            raise refusal("condition", message)
        table = self._baskets.pivoted(self._engine, used, self._all_attributes)
        return Sampler(self._engine, table, self._atoms, conjunctions)

    def outlook(self, work: Workload, largest: list[int]) -> dict[str, Outlook]:
        return {"batches": Outlook(None, self.batches.sql(max(2, len(largest))))}

    def _is_selective(self, atom: int, conjunctions: int) -> bool:
        return False

    def _by_cubes(
        self, conjunctions: Array, cells: Array, summed: tuple[Summed, ...]
    ) -> list[Array] | None:
        has_items = (self._ranks[conjunctions] >= 0).any() or (self._ranks[cells] >= 0).any()
        if has_items:
            return None
        return super()._by_cubes(conjunctions, cells, summed)

    def _otherwise(self, conjunctions: Array) -> Array:
        if not self._table.weighted:
            return super()._otherwise(conjunctions)
        # Tiles of items have one bit for each basket, so the weight is added up as a metric is.
        self.used.add(self.batches.name)
        [counts] = self.batches.sums(conjunctions, (ROWS,), self._watch.advance)
        return counts

    def _sums(self, conjunctions: Array, summed: tuple[Summed, ...]) -> list[Array]:
        are_known = conjunctions.shape[1] < 2 and summed == (ROWS,)
        if are_known or not len(conjunctions):
            return super()._sums(conjunctions, summed)
        sums = [np.empty(len(conjunctions), column.dtype) for column in summed]
        has_rare_item = self._rare[conjunctions].any(axis=1)
        for places, plan in (
            (np.flatnonzero(has_rare_item), self._by_projections),
            (np.flatnonzero(~has_rare_item), super()._sums),
        ):
            if len(places):
                answers = plan(pick(conjunctions, places), summed)
                for of_all, of_these in zip(sums, answers, strict=True):
                    of_all[places] = of_these
        return sums

    def _by_projections(self, conjunctions: Array, summed: tuple[Summed, ...]) -> list[Array]:
        self.used.add(self.batches.name)
        sums = {}
        if ROWS in summed and not self._table.weighted:
            sums[ROWS] = self._projections.count(conjunctions, self._watch.advance)
        stated = [column for column in summed if column not in sums]
        if stated:
            addends = self.batches.addends(stated)
            added = self._projections.sums(conjunctions, addends, self._watch.advance)
            sums.update(zip(stated, added, strict=True))
        return [sums[column] for column in summed]
