"""Counting on baskets: each conjunction goes to the plan that suits its items."""

from collections.abc import Sequence

import numpy as np

from sqlguha.arrays import Array, pick, values_in
from sqlguha.codes.baskets import BasketTable
from sqlguha.counting.companions import frequent_pairs
from sqlguha.counting.counter import Outlook, SqlCounter
from sqlguha.counting.flags import ItemFlags
from sqlguha.counting.points import Sampler
from sqlguha.counting.projections import Projections
from sqlguha.counting.workload import Workload
from sqlguha.engines.local import Engine
from sqlguha.errors import refusal
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.literals import Attribute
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
        self._baskets, self._all_attributes, items = table, len(attributes), table.items
        rank_of = np.full(len(attributes) + 1, -1)
        rank_of[items.attributes] = np.arange(len(items.attributes))
        self._ranks = rank_of[atoms.attribute]
        self._rare = (self._ranks >= 0) & (self._ranks < items.rare) & ~atoms.inverted
        self._projections = Projections(
            engine, ItemFlags(engine, table, atoms, self._ranks, self._rare)
        )
        self.narrow(self._live)

    def narrow(self, live: Array) -> None:
        super().narrow(live[~self._rare[live]])

    def rare_items(self) -> Array:
        return np.asarray(self._rare)

    def pairs(self, least: int) -> Array:
        items = self._baskets.items
        return np.asarray(items.attributes[frequent_pairs(self._engine, items, least)])

    def fingerprints(self, groups: Sequence[Array], rough: bool) -> list[Array]:
        return super().fingerprints(groups, False)

    def sampler(self, conjunctions: Array) -> Sampler:
        used = values_in(self._atoms.attribute[conjunctions] + 1, self._all_attributes + 1) - 1
        if len(used) > MOST_PIVOTED:
            message = (
                f"has over {MOST_PIVOTED:,} frequent items, the limit in correl. "
                "Ask for commoner ones, with --with quantifiers.base=NUMBER"
            )
            raise refusal("condition", message)
        table = self._baskets.pivoted(self._engine, used, self._all_attributes)
        return Sampler(self._engine, table, self._atoms, conjunctions)

    def outlook(self, work: Workload, largest: list[int]) -> dict[str, Outlook]:
        return {"batches": Outlook(None, self.batches.sql(max(2, len(largest))))}

    def _is_selective(self, atom: int, conjunctions: int) -> bool:
        return False

    def _by_cubes(self, conjunctions: Array, cells: Array) -> Array | None:
        has_items = (self._ranks[conjunctions] >= 0).any() or (self._ranks[cells] >= 0).any()
        return None if has_items else super()._by_cubes(conjunctions, cells)

    def count(self, conjunctions: Array) -> Array:
        if conjunctions.shape[1] < 2 or not len(conjunctions):
            return super().count(conjunctions)
        is_led, counts = self._rare[conjunctions].any(axis=1), np.empty(len(conjunctions), np.int64)
        if len(led := np.flatnonzero(is_led)):
            self.used.add(self.batches.name)
            counts[led] = self._projections.count(pick(conjunctions, led), self._watch.advance)
        if len(rest := np.flatnonzero(~is_led)):
            counts[rest] = super().count(pick(conjunctions, rest))
        return counts
