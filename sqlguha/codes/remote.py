"""Category codes that exist only as expressions in another database."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sqlguha.arrays import Array
from sqlguha.codes.table import CodeTable, Packing, expected_groups
from sqlguha.engines.copying import copy_columns
from sqlguha.engines.database import Database
from sqlguha.engines.dialect import Typed
from sqlguha.engines.local import Engine, Item, Result, Session
from sqlguha.errors import changed


@dataclass(frozen=True)
class RemoteValues:
    dialect: Database
    vals: str

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.dialect.rows(sql)

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]


@dataclass(frozen=True, kw_only=True)
class RemoteCodes(CodeTable):
    """Each cube is one GROUP BY in the source, and must agree with all that was seen before."""

    values: RemoteValues
    slots: Sequence[str]
    slot_counts: Sequence[int]
    """All the slots that each expression can give, in use or not."""
    seen: dict[int | str, Any] = field(default_factory=dict)
    """What must not change: each attribute's rows in each slot, and a checksum."""

    @property
    def block_cells(self) -> int:
        return min(1 << 20, max(1 << 10, self.rows // 64))

    def each(
        self, engine: Engine, work: Callable[[Session, Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """One at a time: a snapshot belongs to one connection."""
        return (work(engine, item) for item in items)

    def _packing(self, attributes: Sequence[int]) -> Packing:
        slots, sizes = (
            [self.slots[a] for a in attributes],
            [self.slot_counts[a] for a in attributes],
        )
        return Packing(slots, sizes, self.values.dialect)

    def _grouped(self, packing: Packing, more: Mapping[str, Typed]) -> str:
        inner = ", ".join([packing.keys, *more])
        keys = [*packing.names, *more]
        shown = [*packing.names, *map(self.values.dialect.readable, more.values())]
        return (
            f"select {', '.join(shown)}, count(*)\nfrom (select {inner} from {self.values.vals}) t"
            f"\ngroup by {', '.join(keys)}"
        )

    def grouping(self, attributes: Sequence[int]) -> str:
        return self._grouped(self._packing(attributes), {})

    def cube(self, session: Session, attributes: Sequence[int], kind: DTypeLike) -> Array:
        packing = self._packing(attributes)
        found = np.array(self.values.rows(self._grouped(packing, {})), np.int64)
        *keys, rows = found.reshape(-1, len(packing.names) + 1).T
        slots = packing.unpack(keys)
        for attribute, column in zip(attributes, slots, strict=True):
            self._confirm(attribute, np.trim_zeros(np.bincount(column, rows), "b").tolist())
        counts = np.zeros([len(self.codes[attribute]) for attribute in attributes], kind)
        counts[tuple(slots)] = rows
        return counts

    @cached_property
    def expected_groups(self) -> float:
        """How many different rows of codes there are."""
        return expected_groups(self.values, self._packing(range(len(self.slots))), self.rows)

    def fetch(self, engine: Engine, measured: Mapping[str, Typed]) -> CodeTable:
        """The count of each different row of codes, and of further values, in one query."""
        packing = self._packing(range(len(self.slots)))
        keys = {name: Typed(name, "integer", "BIGINT") for name in packing.names}
        columns = keys | dict(measured) | {"w": Typed("w", "integer", "BIGINT")}
        query, database = self._grouped(packing, measured), self.values.dialect
        with copy_columns(engine, database, query, columns) as copied:
            selected = ", ".join([*packing.unpacked, *measured, "w"])
            [stored] = engine.row(
                f"create or replace table fetched as select {selected} from {copied}"
            )
        if engine.row("select coalesce(sum(w), 0) from fetched")[0] != self.rows:
            raise changed(database.description)
        table = CodeTable("fetched", self.rows, stored, self.codes, sent=query)
        if 0 in self.seen:
            whole = CodeTable("fetched", self.rows, stored, [*map(np.arange, self.slot_counts)])
            for attribute, histogram in enumerate(whole.histograms(engine)):
                self._confirm(attribute, np.trim_zeros(histogram, "b").tolist())
        return table

    def check_unchanged(self) -> None:
        """Without a snapshot, compare a checksum that ties each row's codes together."""
        if not self.values.dialect.has_snapshot:
            widened = self.values.dialect.widened
            terms = (
                f"{widened(slot)} * {pow(48271, n + 1, 999983)}"
                for n, slot in enumerate(self.slots)
            )
            row = f"select ({' + '.join(terms)}) % 999983 as k from {self.values.vals}"
            self._confirm("sum", self.values.row(f"select sum(k * k % 1000003) from ({row}) t"))

    def _confirm(self, subject: int | str, found: object) -> None:
        if self.seen.setdefault(subject, found) != found:
            raise changed(self.values.dialect.description)
