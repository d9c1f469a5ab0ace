"""A table of baskets: columns for their ordinary attributes, and the occurrences of their items.

Each item is an attribute too, with slot 0 for present and slot 1 for absent. There may be millions
of items, so they have no columns; one is made only when it is asked for.
"""

from dataclasses import dataclass, replace

import numpy as np

from sqlguha.arrays import Array, changes, mix
from sqlguha.codes.occurrences import Occurrences
from sqlguha.codes.table import CodeTable, with_weight
from sqlguha.engines.local import Engine, Session


@dataclass(frozen=True, kw_only=True)
class BasketTable(CodeTable):
    """Column `basket` numbers the rows from 0. The items' attributes follow those of `codes`."""

    items: Occurrences

    def column(self, session: Session, attribute: int) -> Array:
        if attribute < len(self.codes):
            return super().column(session, attribute)
        [rank] = np.flatnonzero(self.items.attributes == attribute)
        occurrences = np.flatnonzero(self.items.ranks == int(rank))
        slots = np.ones(self.stored, np.uint8)
        slots[self.items.baskets_of(occurrences)] = 0
        return slots

    def code_rows(self, engine: Engine, attributes: int) -> list[dict[int, int]]:
        present = np.zeros(attributes, np.int64)
        present[self.items.attributes] = self.items.weighed(self.weights(engine))
        of_items = [{0: rows, 1: self.rows - rows} for rows in present[len(self.codes) :].tolist()]
        return [*super().code_rows(engine, attributes), *of_items]

    def split(self, engine: Engine, share: float, seed: int) -> tuple[CodeTable, CodeTable]:
        hashes = self.items.signatures()
        for column in range(len(self.codes) + len(self.ranked)):
            hashes = mix(hashes) + self.in_order(engine, f"c{column}")
        for value in self.value_columns:
            hashes = mix(hashes) + self.in_order(engine, f"hash({value})")
        for metric in self.metrics:
            hashes = mix(hashes) + self.in_order(engine, f"hash({self.per_source_row(metric)})")
        weights = self.weights(engine)
        if weights is None:
            held = _drawn(hashes, share, seed)
            searched = ~held
        else:
            copies_held = _drawn(np.repeat(hashes, weights), share, seed)
            held = np.add.reduceat(copies_held, np.cumsum(weights) - weights, dtype=np.int64)
            searched = weights - held
        return self._among(engine, "searched", searched), self._among(engine, "held_out", held)

    def _among(self, engine: Engine, name: str, copies: Array) -> "BasketTable":
        """A table with so many `copies` of each basket; without weights, 0 or 1."""
        baskets = np.flatnonzero(copies)
        stored = rows = len(baskets)
        kept = {"basket": baskets, "new": np.arange(stored)}
        replaced = ["new as basket"]
        if self.weighted:
            rows = int(copies.sum())
            kept["copies"] = copies[baskets]
            replaced.append("copies as w")
            replaced += [f"{self.per_source_row(m)} * copies as {m.column}" for m in self.metrics]
        with engine.lend("kept", kept):
            engine.run(
                f"create or replace table {name} as select t.* replace ({', '.join(replaced)})"
                f" from {self.name} t join kept using (basket)"
            )
        return replace(
            self,
            name=name,
            rows=rows,
            stored=stored,
            summed=with_weight(self.metrics, rows, stored),
            items=self.items.among(copies.astype(bool, copy=False)),
        )

    def pivoted(self, engine: Engine, used: Array, attributes: int) -> CodeTable:
        """An ordinary table, with columns for the `used` attributes and the ranked values.

        There are so many `attributes` in all, and the ranked values' columns follow theirs.
        """
        name = f"{self.name}_pivoted"
        first_item = len(self.codes)
        items = used[used >= first_item]
        columns = [f"c{attribute}" for attribute in range(first_item)]
        columns += [f"coalesce(c{item}_, 1) as c{item}" for item in items]
        columns += [f"c{first_item + n} as c{attributes + n}" for n in range(len(self.ranked))]
        columns += [summed.column for summed in self.summed]
        presence = ["basket"]
        presence += [f"min(case item when {a} then 0::utinyint end) as c{a}_" for a in items]
        by_basket = f"select {', '.join(presence)} from occurrences group by 1"
        with engine.lend("occurrences", self.items.of(items)):
            engine.run(
                f"create or replace table {name} as select {', '.join(columns)} from {self.name}"
                f" left join ({by_basket}) using (basket)"
            )
        codes = [*self.codes, *[np.arange(2)] * (attributes - first_item)]
        return CodeTable(name, self.rows, self.stored, codes, self.ranked, summed=self.summed)


def _drawn(hashes: Array, share: float, seed: int) -> Array:
    """Whether each row is held out, by a lot from its hash and its number among its equals."""
    order = np.argsort(hashes)
    ordered = hashes[order]
    places = np.arange(len(hashes), dtype=np.uint64)
    first_equal = np.maximum.accumulate(places * changes(ordered))
    lots = mix(mix(mix(ordered + np.uint64(1)) + np.uint64(seed)) + (places - first_equal))
    held = np.empty(len(hashes), bool)
    held[order] = lots < np.uint64(min(int(share * 2**64), 2**64 - 1))
    return held
