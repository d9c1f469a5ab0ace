"""Category codes that exist only as expressions in another database."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sqlguha.arrays import Array
from sqlguha.codes.merging import Packing, expected_groups
from sqlguha.codes.table import CodeTable, with_weight
from sqlguha.engines.copying import copy_columns
from sqlguha.engines.database import Database
from sqlguha.engines.dialect import Typed, Values
from sqlguha.engines.local import Engine, Item, Result, Session
from sqlguha.errors import changed

# The checksum's multiplier and its two primes, small enough that no step overflows 64 bits.
_MULTIPLIER = 48_271
_ROW_PRIME = 999_983
_SQUARE_PRIME = 1_000_003


class RemoteValues(Values):
    """Values that stay in their database."""

    def __init__(self, database: Database, vals: str) -> None:
        self.database = database
        self.dialect = database.dialect
        self.vals = vals

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.database.rows(sql)


@dataclass
class _Seen:
    """What the source has answered so far, and must answer again if its rows have not changed."""

    histograms: dict[int, list[int]] = field(default_factory=dict)
    """For each attribute, the rows in each slot up to the last that has any."""
    checksums: list[object] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class RemoteCodes(CodeTable):
    """Each cube is one GROUP BY in the source, and must agree with all that was seen before."""

    values: RemoteValues
    slots: Sequence[str]
    """For each attribute, the SQL for a row's slot."""
    slot_counts: Sequence[int]
    """All the slots that each expression can give, in use or not."""
    seen: _Seen = field(default_factory=_Seen)

    @property
    def block_cells(self) -> int:
        """Cubes are smaller than local ones, since each of their cells crosses the network."""
        return min(1 << 20, max(1 << 10, self.rows // 64))

    def each(
        self, engine: Engine, work: Callable[[Session, Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """One at a time: a snapshot belongs to one connection."""
        return (work(engine, item) for item in items)

    def _packing(self, attributes: Sequence[int]) -> Packing:
        slots = [self.slots[attribute] for attribute in attributes]
        sizes = [self.slot_counts[attribute] for attribute in attributes]
        return Packing(slots, sizes, self.values.dialect)

    def _grouped(self, packing: Packing, measured: Mapping[str, Typed]) -> str:
        """A query for each different row of keys and measured values, with its count."""
        inner = ", ".join([packing.keys, *measured])
        groups = ", ".join([*packing.names, *measured])
        readable = map(self.values.dialect.readable, measured.values())
        selected = ", ".join([*packing.names, *readable])
        return (
            f"select {selected}, count(*)\nfrom (select {inner} from {self.values.vals}) t"
            f"\ngroup by {groups}"
        )

    def grouping(self, attributes: Sequence[int]) -> str:
        return self._grouped(self._packing(attributes), {})

    def cube(self, session: Session, attributes: Sequence[int], kind: DTypeLike) -> Array:
        packing = self._packing(attributes)
        groups = np.array(self.values.rows(self._grouped(packing, {})), np.int64)
        *keys, rows = groups.reshape(-1, len(packing.names) + 1).T
        slots = packing.unpack(keys)
        for attribute, slot_of_group in zip(attributes, slots, strict=True):
            self._confirm_histogram(attribute, np.bincount(slot_of_group, rows))
        counts = np.zeros([len(self.codes[attribute]) for attribute in attributes], kind)
        counts[tuple(slots)] = rows
        return counts

    @cached_property
    def expected_groups(self) -> float:
        """How many different rows of codes there are."""
        return expected_groups(self.values, self._packing(range(len(self.slots))), self.rows)

    def fetch(self, engine: Engine, measured: Mapping[str, Typed]) -> CodeTable:
        """A local table of each different row of codes, and of measured values, with its count."""
        database = self.values.database
        packing = self._packing(range(len(self.slots)))
        query = self._grouped(packing, measured)
        columns = {name: Typed(name, "integer", "BIGINT") for name in packing.names}
        columns.update(measured)
        columns["w"] = Typed("w", "integer", "BIGINT")
        selected = ", ".join([*packing.unpacked, *measured, "w"])
        with copy_columns(engine, database, query, columns) as copied:
            [stored] = engine.row(
                f"create or replace table fetched as select {selected} from {copied}"
            )
        [rows] = engine.row("select coalesce(sum(w), 0) from fetched")
        if rows != self.rows:
            raise changed(database.description)
        summed = with_weight((), self.rows, stored)
        table = CodeTable("fetched", self.rows, stored, self.codes, sent=query, summed=summed)
        if self.seen.histograms:
            with_every_slot = replace(table, codes=[np.arange(size) for size in self.slot_counts])
            for attribute, histogram in enumerate(with_every_slot.histograms(engine)):
                self._confirm_histogram(attribute, histogram)
        return table

    def check_unchanged(self) -> None:
        """Without a snapshot, compare a checksum that ties each row's codes together.

        The first call only notes it. Each row's codes make one number, and these are squared
        before they are added up, so that two rows cannot swap a code unnoticed.
        """
        if self.values.database.abilities.has_snapshot:
            return
        dialect = self.values.dialect
        terms = [
            f"{dialect.widened(slot)} * {pow(_MULTIPLIER, place, _ROW_PRIME)}"
            for place, slot in enumerate(self.slots, 1)
        ]
        row_number = dialect.remainder(f"({' + '.join(terms)})", _ROW_PRIME)
        square = dialect.remainder("k * k", _SQUARE_PRIME)
        [checksum] = self.values.row(
            f"select sum({square}) from (select {row_number} as k from {self.values.vals}) t"
        )
        self.seen.checksums.append(checksum)
        if checksum != self.seen.checksums[0]:
            raise changed(self.values.database.description)

    def _confirm_histogram(self, attribute: int, histogram: Array) -> None:
        rows = np.trim_zeros(histogram, "b").tolist()
        if self.seen.histograms.setdefault(attribute, rows) != rows:
            raise changed(self.values.database.description)
