"""A table of baskets: columns for their ordinary attributes, and the occurrences of their items."""

from dataclasses import dataclass, replace

import numpy as np

from sqlguha.arrays import Array, changes, mix
from sqlguha.codes.occurrences import Occurrences
from sqlguha.codes.table import CodeTable
from sqlguha.engines.local import Engine, Session


@dataclass(frozen=True, kw_only=True)
class BasketTable(CodeTable):
    """Column `basket` numbers the rows from 0. The items' attributes follow those of `codes`."""

    items: Occurrences

    def column(self, session: Session, attribute: int) -> Array:
        if attribute < len(self.codes):
            return super().column(session, attribute)
        [rank] = np.flatnonzero(self.items.attributes == attribute)
        absent, places = np.ones(self.rows, np.uint8), np.flatnonzero(self.items.ranks == int(rank))
        absent[np.searchsorted(self.items.ends, places, side="right")] = 0
        return absent

    def code_rows(self, engine: Engine, attributes: int) -> list[dict[int, int]]:
        present = np.zeros(attributes, np.int64)
        present[self.items.attributes] = self.items.counts
        own = ({0: n, 1: self.rows - n} for n in present[len(self.codes) :].tolist())
        return [*super().code_rows(engine, attributes), *own]

    def split(self, engine: Engine, share: float, seed: int) -> tuple[CodeTable, CodeTable]:
        hashes = self.items.signatures()
        for column in range(len(self.codes) + len(self.ranked)):
            hashes = mix(hashes) + self._in_order(engine, f"c{column}")
        order, places = np.argsort(hashes), np.arange(self.rows, dtype=np.uint64)
        repeats = places - np.maximum.accumulate(places * changes(hashes[order]))
        held = np.empty(self.rows, bool)
        lots = mix(mix(mix(hashes[order] + np.uint64(1)) + np.uint64(seed)) + repeats)
        held[order] = lots < np.uint64(min(int(share * 2**64), 2**64 - 1))
        return self._among(engine, "searched", ~held), self._among(engine, "held_out", held)

    def _among(self, engine: Engine, name: str, kept: Array) -> "BasketTable":
        baskets = np.flatnonzero(kept)
        with engine.lend("kept", {"basket": baskets, "new": np.arange(len(baskets))}):
            engine.run(
                f"create or replace table {name} as select t.* replace (new as basket)"
                f" from {self.name} t join kept using (basket)"
            )
        rows = len(baskets)
        return replace(self, name=name, rows=rows, stored=rows, items=self.items.among(kept))

    def pivoted(self, engine: Engine, used: Array, attributes: int) -> CodeTable:
        """An ordinary table, with columns for the `used` attributes and the ranked values."""
        first, name = len(self.codes), f"{self.name}_pivoted"
        items = used[used >= first]
        columns = [f"c{a}" for a in range(first)] + [f"coalesce(c{a}_, 1) as c{a}" for a in items]
        columns += [f"c{first + n} as c{attributes + n}" for n in range(len(self.ranked))]
        flags = "".join(f", min(case item when {a} then 0::utinyint end) as c{a}_" for a in items)
        with engine.lend("occurrences", self.items.of(items)):
            engine.run(
                f"create or replace table {name} as select {', '.join(columns)} from {self.name}"
                f" left join (select basket{flags} from occurrences group by 1) using (basket)"
            )
        codes = [*self.codes, *[np.arange(2)] * (attributes - first)]
        return CodeTable(name, self.rows, self.stored, codes, self.ranked)
