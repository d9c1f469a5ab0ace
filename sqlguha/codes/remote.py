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
from sqlguha.logic.sums import ROWS, Summed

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


def _alias(summed: Summed) -> str:
    """A name for its addend that no engine reserves."""
    return f"adds_{summed.column}"


@dataclass
class _Seen:
    """What the source has answered so far, and must answer again if its rows have not changed."""

    histograms: dict[int, list[int]] = field(default_factory=dict)
    """For each attribute, the rows in each slot up to the last that has any."""
    checksums: list[object] = field(default_factory=list)
    magnitudes: list[list[float]] = field(default_factory=list)
    """With each checksum, the sums of the metrics' absolute values."""


@dataclass(frozen=True, kw_only=True)
class RemoteCodes(CodeTable):
    """Each cube is one GROUP BY in the source, and must agree with all that was seen before."""

    values: RemoteValues
    slots: Sequence[str]
    """For each attribute, the SQL for a row's slot."""
    slot_counts: Sequence[int]
    """All the slots that each expression can give, in use or not."""
    seen: _Seen = field(default_factory=_Seen)
    addend_sql: Mapping[Summed, str] = field(default_factory=dict)
    """For each summed column, the SQL for what a row adds."""

    def with_values(self, values: Sequence[str]) -> "RemoteCodes":
        """The same rows, with these expressions as `x0`, `x1`, and so on."""
        columns = {f"x{place}": sql for place, sql in enumerate(values)}
        return replace(self.with_columns(columns), valued=len(values))

    def with_columns(self, columns: Mapping[str, str]) -> "RemoteCodes":
        """The same rows, with a further column for each expression."""
        if not columns:
            return self
        selected = ", ".join(f"{sql} as {name}" for name, sql in columns.items())
        relation = f"(select vals.*, {selected} from {self.values.vals}) vals"
        return replace(self, values=RemoteValues(self.values.database, relation))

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

    def _grouped(
        self, packing: Packing, measured: Mapping[str, Typed], metrics: Sequence[Summed] = ()
    ) -> str:
        """A query for each different row of keys and measured values, with its count and sums."""
        addends = [f"{self.addend_sql[one]} as {_alias(one)}" for one in metrics]
        inner = ", ".join([packing.keys, *measured, *addends])
        groups = ", ".join([*packing.names, *measured])
        readable = map(self.values.dialect.readable, measured.values())
        selected = ", ".join([*packing.names, *readable, "count(*)", *map(self._total, metrics)])
        return (
            f"select {selected}\nfrom (select {inner} from {self.values.vals}) t\ngroup by {groups}"
        )

    def _total(self, metric: Summed) -> str:
        total = f"coalesce(sum({_alias(metric)}), 0)"
        return self.values.dialect.widened(total) if metric.whole else total

    def grouping(self, attributes: Sequence[int]) -> str:
        return self._grouped(self._packing(attributes), {})

    def cubes(
        self, session: Session, attributes: Sequence[int], kinds: Mapping[Summed, DTypeLike]
    ) -> dict[Summed, Array]:
        packing = self._packing(attributes)
        metrics = [summed for summed in kinds if summed != ROWS]
        answer = self.values.rows(self._grouped(packing, {}, metrics))
        key_count = len(packing.names)
        columns = np.array(answer, object).reshape(-1, key_count + 1 + len(metrics)).T
        *keys, rows = columns[: key_count + 1].astype(np.int64)
        slots = packing.unpack(keys)
        for attribute, slot_of_group in zip(attributes, slots, strict=True):
            self._confirm_histogram(attribute, np.bincount(slot_of_group, rows))
        totals = dict(zip([ROWS, *metrics], columns[key_count:], strict=True))
        cubes = {}
        for summed, kind in kinds.items():
            cube = np.zeros([len(self.codes[attribute]) for attribute in attributes], kind)
            of_groups = totals[summed].astype(summed.dtype)
            cube[tuple(slots)] = of_groups if attributes else of_groups.sum()
            cubes[summed] = cube
        return cubes

    @cached_property
    def expected_groups(self) -> float:
        """How many different rows of codes there are."""
        return expected_groups(self.values, self._packing(range(len(self.slots))), self.rows)

    def fetch_values(self, engine: Engine) -> CodeTable:
        """A local table of each different row of codes and of the metrics' values."""
        values = {name: Typed(name, "float", "DOUBLE") for name in self.value_columns}
        return replace(self.fetch(engine, values, "fetched_values"), valued=self.valued)

    def fetch(
        self, engine: Engine, measured: Mapping[str, Typed], name: str = "fetched"
    ) -> CodeTable:
        """A local table of each different row of codes, and of measured values, with its sums."""
        database = self.values.database
        packing = self._packing(range(len(self.slots)))
        query = self._grouped(packing, measured, self.metrics)
        columns = {key: Typed(key, "integer", "BIGINT") for key in packing.names}
        columns.update(measured)
        columns["w"] = Typed("w", "integer", "BIGINT")
        for column, is_whole in self.metrics:
            whole = Typed(column, "integer", "BIGINT")
            columns[column] = whole if is_whole else Typed(column, "float", "DOUBLE")
        sums = [metric.column for metric in self.metrics]
        selected = ", ".join([*packing.unpacked, *measured, "w", *sums])
        with copy_columns(engine, database, query, columns) as copied:
            [stored] = engine.row(
                f"create or replace table {name} as select {selected} from {copied}"
            )
        [rows] = engine.row(f"select coalesce(sum(w), 0) from {name}")
        if rows != self.rows:
            raise changed(database.description)
        summed = with_weight(self.metrics, self.rows, stored)
        table = CodeTable(name, self.rows, stored, self.codes, sent=query, summed=summed)
        table = replace(table, divisible=not self.metrics)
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
        sums = [f"sum({square})", *(f"coalesce(sum(abs({x})), 0)" for x in self.value_columns)]
        columns = ", ".join([f"{row_number} as k", *self.value_columns])
        checksum, *magnitudes = self.values.row(
            f"select {', '.join(sums)} from (select {columns} from {self.values.vals}) t"
        )
        self.seen.checksums.append(checksum)
        self.seen.magnitudes.append([float(magnitude) for magnitude in magnitudes])
        first, last = self.seen.magnitudes[0], self.seen.magnitudes[-1]
        if checksum != self.seen.checksums[0] or not np.allclose(first, last, 1e-10, atol=0):
            raise changed(self.values.database.description)

    def _confirm_histogram(self, attribute: int, histogram: Array) -> None:
        rows = np.trim_zeros(histogram, "b").tolist()
        if self.seen.histograms.setdefault(attribute, rows) != rows:
            raise changed(self.values.database.description)
