"""Tables of small integer codes: the form in which rows are counted.

A table has a column of slots for each attribute, and states which further columns can be summed.
Four source rows, with `pay` as a summed column, may be stored as two:

    sex  town  pay            c0  c1   w  pay
    F    Brno   10             0   0   3   45
    F    Brno   15     →       1   1   1   20
    F    Brno   20
    M    Zlín   20

Here `rows` is 4, `stored` is 2, and `summed` lists `ROWS`, which is `w`, and `pay`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from sqlguha.arrays import Array, chunks
from sqlguha.codes.merging import (
    SAMPLE_ROWS,
    Packing,
    expected_groups,
    worth_collapsing,
)
from sqlguha.engines.dialect import DUCKDB
from sqlguha.engines.local import Engine, Item, Result, Session
from sqlguha.engines.spelling import unsigned
from sqlguha.logic.sums import ROWS, Summed

_BITS_IN_HISTOGRAM_CUBE = 13
"""Attributes share a pass for their histograms while their cube has at most 2¹³ cells."""
_MOST_ADDENDS = 16_000_000
"""In all the metrics of a table that is copied, fetched, or grouped by all its slots."""


@dataclass(frozen=True)
class CodeTable:
    """A table with a column of slots `c0`, `c1`, … for each attribute."""

    name: str
    rows: int
    """The rows of the source: the sum of the weights."""
    stored: int
    """The rows of this table."""
    codes: Sequence[Array]
    """For each attribute, the code of each slot."""
    ranked: Sequence[int] = ()
    """Further columns hold the ranks of values, or 0 if unknown. This has the highest of each."""
    valued: int = 0
    """So many further columns, `x0`, `x1`, …, hold the values of metrics, or NULL if unknown."""
    sent: str | None = None
    """The query with which another database counted these rows."""
    key: str = "rowid"
    """The column that numbers the stored rows from 0."""
    summed: tuple[Summed, ...] = ()
    """The columns that can be summed. Without `ROWS` among them, every weight is 1."""
    divisible: bool = True
    """The source rows behind each stored row agree in every summed column, so can be parted."""

    @property
    def weighted(self) -> bool:
        return ROWS in self.summed

    @property
    def metrics(self) -> list[Summed]:
        """The summed columns other than the weight."""
        return [summed for summed in self.summed if summed != ROWS]

    @property
    def is_heavy(self) -> bool:
        """Its metrics are too many numbers to hold in memory, so are worked out in each pass."""
        return self.stored * len(self.metrics) > _MOST_ADDENDS

    @property
    def value_columns(self) -> list[str]:
        return [f"x{place}" for place in range(self.valued)]

    @property
    def sizes(self) -> list[int]:
        """How many slots each attribute has."""
        return [len(codes) for codes in self.codes]

    @property
    def block_cells(self) -> int:
        """How large a cube should be, to balance the passes over the rows against the cells."""
        return min(1 << 20, max(1 << 15, self.stored // 4))

    def total(self, summed: Summed) -> str:
        """The SQL aggregate for the sum of a column."""
        if summed == ROWS and not self.weighted:
            return "count(*)"
        if summed.whole:
            return f"sum({summed.column})::bigint"
        return f"fsum({summed.column})"

    def per_source_row(self, metric: Summed) -> str:
        """SQL for a metric's value in each of the source rows behind a stored row."""
        if not self.divisible:
            raise ValueError(f"{self.name} has merged rows that differ in {metric.column}")
        if not self.weighted:
            return metric.column
        return f"({metric.column} {'//' if metric.whole else '/'} w)"

    def each(
        self, engine: Engine, work: Callable[[Session, Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Do pieces of work that each count a cube."""
        return engine.each(work, items)

    def unweighted(self) -> Self:
        """The same stored rows, each taken once, with nothing to sum."""
        return replace(self, rows=self.stored, summed=())

    def where(
        self, engine: Engine, suffix: str, attribute: int, kept: Array, rows: int
    ) -> "CodeTable":
        """A copy of the rows, `rows` in all, whose slot in one attribute is true in `kept`."""
        name = f"{self.name}_{suffix}"
        slots = ", ".join(map(str, np.flatnonzero(kept)))
        [stored] = engine.row(
            f"create or replace table {name} as from {self.name} where c{attribute} in ({slots})"
        )
        return self._copied(name, rows, stored)

    def head(self, engine: Engine, most: int) -> "CodeTable":
        """A copy of some of the stored rows, without their weights."""
        [stored] = engine.row(f"create or replace table head as from {self.name} limit {most}")
        return self.unweighted()._copied("head", stored, stored)

    def _copied(self, name: str, rows: int, stored: int) -> "CodeTable":
        """The description of a new table that has these columns, and some of the rows."""
        summed = with_weight(self.metrics, rows, stored)
        return replace(self, name=name, rows=rows, stored=stored, key="rowid", summed=summed)

    def split(self, engine: Engine, share: float, seed: int) -> tuple["CodeTable", "CodeTable"]:
        """The rows to search, and a random share to hold out, whatever their order.

        Equal rows are numbered, and each draws its lot from its contents and its number. This
        table is dropped.
        """
        slots = [f"c{column}" for column in range(len(self.codes) + len(self.ranked))]
        slots += self.value_columns
        values = {f"{metric.column}_each": self.per_source_row(metric) for metric in self.metrics}
        grouped = ", ".join([*slots, *(f"{sql} as {name}" for name, sql in values.items())])
        lot = f"hash(hash({seed}, {', '.join([*slots, *values])}, i))"
        engine.run(
            f"create table lots as select *, len(list_filter(range(w), lambda i:"
            f" {lot} < {int(share * 2**64)}::ubigint)) as held"
            f" from (select {grouped}, {self.total(ROWS)} as w from {self.name} group by all)"
        )

        def part(name: str, weight: str) -> CodeTable:
            totals = [f"{m.column}_each * ({weight}) as {m.column}" for m in self.metrics]
            columns = ", ".join([*slots, *totals, f"{weight} as w"])
            query = f"select {columns} from lots where {weight} > 0"
            [stored] = engine.row(f"create or replace table {name} as {query}")
            [rows] = engine.row(f"select coalesce(sum(w), 0) from {name}")
            return self._copied(name, rows, stored)

        searched = part("searched", "w - held")
        held_out = part("held_out", "held")
        engine.run(f"drop table lots; drop table {self.name}")
        return searched, held_out

    def grouping(self, attributes: Sequence[int]) -> str:
        """A query for the number of rows in each cell of a cube."""
        return self._summing(attributes, [ROWS])

    def _summing(self, attributes: Sequence[int], summed: Sequence[Summed]) -> str:
        """A query for the sums in each cell. One integer key lets DuckDB group without hashing."""
        sizes = [*self.sizes, *(highest + 1 for highest in self.ranked)]
        cell = "0"
        if attributes:
            cell, _ = _folded([(f"c{attribute}", sizes[attribute]) for attribute in attributes])
        totals = ", ".join(f"{self.total(one)} as {one.column}" for one in summed)
        return f"select {cell} as cell, {totals}\nfrom {self.name} group by cell"

    def cube(self, session: Session, attributes: Sequence[int], kind: DTypeLike) -> Array:
        """Counts of rows, with an axis for each attribute and an entry for each slot."""
        return self.cubes(session, attributes, {ROWS: kind})[ROWS]

    def cubes(
        self, session: Session, attributes: Sequence[int], kinds: Mapping[Summed, DTypeLike]
    ) -> dict[Summed, Array]:
        """As `cube`, for several summed columns in one pass, each held in the given type."""
        shape = [len(self.codes[attribute]) for attribute in attributes]
        cells, *columns = session.arrays(self._summing(attributes, list(kinds)))
        cubes = {}
        for (summed, kind), totals in zip(kinds.items(), columns, strict=True):
            flat = np.zeros(prod(shape), kind)
            flat[cells] = totals
            cubes[summed] = flat.reshape(shape)
        return cubes

    def column(self, session: Session, attribute: int) -> Array:
        """Each stored row's slot."""
        return self.in_order(session, f"c{attribute}")

    def weights(self, session: Session) -> Array | None:
        """Each stored row's weight, unless that is always 1."""
        return self.in_order(session, ROWS.column) if self.weighted else None

    def addends(self, session: Session, summed: Summed) -> Array:
        """What each stored row adds to a sum. The table must state the column."""
        return self.in_order(session, summed.column).astype(summed.dtype, copy=False)

    def in_order(self, session: Session, sql: str) -> Array:
        """An expression's value in each stored row. DuckDB returns them in any order."""
        places, values = session.arrays(f"select {self.key}::integer, {sql} from {self.name}")
        ordered = np.empty_like(values)
        ordered[places] = values
        return ordered

    def code_rows(self, engine: Engine, attributes: int) -> list[dict[int, int]]:
        """For each of so many attributes, the number of rows that have each code."""
        code_rows: list[dict[int, int]] = []
        for codes, slot_rows in zip(self.codes, self.histograms(engine), strict=True):
            rows = np.bincount(codes, slot_rows).astype(np.int64)
            code_rows.append(defaultdict(int, enumerate(rows.tolist())))
        return code_rows

    def histograms(self, engine: Engine) -> list[Array]:
        """For each attribute, the number of rows in each slot."""

        def margins(session: Session, span: slice) -> list[Array]:
            cube = self.cube(session, range(span.start, span.stop), np.int64)
            return [
                np.moveaxis(cube, axis, 0).reshape(size, -1).sum(axis=1)
                for axis, size in enumerate(cube.shape)
            ]

        spans = list(chunks(np.log2(self.sizes), _BITS_IN_HISTOGRAM_CUBE))
        histograms = []
        for of_span in self.each(engine, margins, spans):
            histograms += of_span
        return histograms


def with_weight(metrics: Sequence[Summed], rows: int, stored: int) -> tuple[Summed, ...]:
    """The summed columns for a writer to state, once it has written the column `w`.

    No weight is below 1, so if they add up to the stored rows, all are 1. The weight is then left
    out, because counting rows is quicker than adding ones.
    """
    if rows == stored:
        return tuple(metrics)
    return (ROWS, *metrics)


def _folded(digits: Sequence[tuple[str, int]]) -> tuple[str, int]:
    """One number from digits and their bases, worked out in the narrowest types, which are fastest.

    Returns its SQL and its base.

    >>> _folded([("x", 2), ("y", 3)])
    ('(x::utinyint * 3 + y::utinyint)', 6)
    """
    if len(digits) == 1:
        return digits[0]
    half = len(digits) // 2
    high, high_base = _folded(digits[:half])
    low, low_base = _folded(digits[half:])
    base = high_base * low_base
    kind = unsigned(base + 1)
    return f"({high}::{kind} * {low_base} + {low}::{kind})", base


def write_codes(
    engine: Engine,
    name: str,
    origin: CodeTable,
    slots: Sequence[str],
    sizes: Sequence[int],
    key: str | None = None,
    merge: bool = True,
    values: Sequence[str] = (),
) -> CodeTable:
    """Store the expressions `slots` over `origin`, with all of its summed columns.

    Equal rows are merged where that pays, unless a column `key` tells them apart. A table that has
    metrics and is to be `split` must not `merge`. Rows also stay apart if they have `values`.
    """
    merged = None
    if merge and slots and not key and not values:
        merged = _merging_query(engine, origin, slots, sizes)
    query = _copying_query(origin, slots, values, key) if merged is None else merged
    [stored] = engine.row(f"create or replace table {name} as {query}")
    return CodeTable(
        name,
        origin.rows,
        stored,
        codes=[np.arange(size) for size in sizes],
        valued=len(values),
        key=key or "rowid",
        summed=with_weight(origin.metrics, origin.rows, stored),
        divisible=origin.divisible and (merged is None or not origin.metrics),
    )


def merged_if_it_pays(engine: Engine, table: CodeTable) -> CodeTable:
    """The table, or a copy with a row for each different row of slots, and without its values."""
    slots = [f"c{attribute}" for attribute in range(len(table.codes))]
    query = _merging_query(engine, table, slots, table.sizes) if slots else None
    if query is None:
        return table
    name = f"{table.name}_merged"
    [stored] = engine.row(f"create or replace table {name} as {query}")
    return replace(table._copied(name, table.rows, stored), valued=0, divisible=False)


def with_other_slots(
    engine: Engine, name: str, origin: CodeTable, slots: Sequence[str], sizes: Sequence[int]
) -> CodeTable:
    """As `write_codes`, but a table that `is_heavy` is not copied row by row."""
    if not origin.is_heavy:
        return write_codes(engine, name, origin, slots, sizes)
    engine.run(
        f"create or replace view {name}_view as {_copying_query(origin, slots, (), origin.key)}"
    )
    codes = [np.arange(size) for size in sizes]
    viewed = CodeTable(
        f"{name}_view", origin.rows, origin.stored, codes, key=origin.key, summed=origin.summed
    )
    return merged_if_it_pays(engine, replace(viewed, divisible=origin.divisible))


def _copying_query(
    origin: CodeTable, slots: Sequence[str], values: Sequence[str], key: str | None
) -> str:
    columns = [f"{sql} as c{attribute}" for attribute, sql in enumerate(slots)]
    columns += [f"{sql} as x{place}" for place, sql in enumerate(values)]
    columns += [summed.column for summed in origin.summed]
    if key:
        columns.append(key)
    elif not origin.summed:
        columns.append("true")  # there may be no slots, and a table needs a column
    return f"select {', '.join(columns)} from {origin.name}"


def _merging_query(
    engine: Engine, origin: CodeTable, slots: Sequence[str], sizes: Sequence[int]
) -> str | None:
    """Nothing, if merging would not pay."""
    if origin.stored <= 4 * SAMPLE_ROWS:
        return None
    packing = Packing(slots, sizes, DUCKDB)
    groups = expected_groups(Session(engine.connection, origin.name), packing, origin.stored)
    if not worth_collapsing(groups, origin.stored):
        return None
    if groups * len(origin.metrics) > _MOST_ADDENDS / 4:  # grouping holds each several times over
        return None
    weight_type = "integer" if origin.rows < 1 << 31 else "bigint"
    totals = [f"{origin.total(ROWS)}::{weight_type} as w"]
    totals += [f"{origin.total(metric)} as {metric.column}" for metric in origin.metrics]
    columns = [*packing.unpacked, "w", *(metric.column for metric in origin.metrics)]
    grouped = f"select {packing.keys}, {', '.join(totals)} from {origin.name} group by all"
    return f"select {', '.join(columns)} from ({grouped})"
