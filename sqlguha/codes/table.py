"""Tables of small integer codes: the form in which rows are counted."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from sqlguha.arrays import Array, chunks
from sqlguha.engines.dialect import DUCKDB, Dialect, Values
from sqlguha.engines.local import Engine, Item, Result, Session
from sqlguha.engines.spelling import balanced, unsigned

_SAMPLE = 1 << 16
_WORTH_IT = 0.6
"""Equal rows are merged if that is expected to leave at most this share of them."""
MOST_GROUPS = 8_000_000


@dataclass(frozen=True)
class CodeTable:
    """A table with a column of slots `c0`, `c1`, … for each attribute."""

    name: str
    rows: int
    """The rows of the source."""
    stored: int
    """The rows of this table. If they are fewer, column `w` says how many each stands for."""
    codes: Sequence[Array]
    """For each attribute, the code of each slot."""
    ranked: Sequence[int] = ()
    """Further columns hold the ranks of values, or 0 if unknown. This has the highest of each."""
    sent: str | None = None
    """The query with which another database counted these rows."""
    key: str = "rowid"
    """The column that numbers the stored rows from 0."""

    @property
    def weighted(self) -> bool:
        return self.stored < self.rows

    @property
    def count(self) -> str:
        """The aggregate that counts the source's rows."""
        return "sum(w)::bigint" if self.weighted else "count(*)"

    @property
    def sizes(self) -> list[int]:
        return [len(codes) for codes in self.codes]

    @property
    def block_cells(self) -> int:
        """How large a cube should be, to balance the passes over the rows against the cells."""
        return min(1 << 20, max(1 << 15, self.stored // 4))

    def each(
        self, engine: Engine, work: Callable[[Session, Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Do pieces of work that each count a cube."""
        return engine.each(work, items)

    def where(
        self, engine: Engine, suffix: str, attribute: int, kept: Array, rows: int
    ) -> "CodeTable":
        """A copy of the rows, `rows` in all, whose slot in one attribute is marked as kept."""
        name, slots = f"{self.name}_{suffix}", ", ".join(map(str, np.flatnonzero(kept)))
        [stored] = engine.row(
            f"create or replace table {name} as from {self.name} where c{attribute} in ({slots})"
        )
        return replace(self, name=name, rows=rows, stored=stored)

    def head(self, engine: Engine, most: int) -> "CodeTable":
        """A copy of some of the stored rows, without their weights."""
        [stored] = engine.row(f"create or replace table head as from {self.name} limit {most}")
        return replace(self, name="head", rows=stored, stored=stored)

    def split(self, engine: Engine, share: float, seed: int) -> tuple["CodeTable", "CodeTable"]:
        """The rows to search, and a random share to hold out, whatever their order.

        Equal rows are numbered, and each draws its lot from its codes and its number.
        """
        columns = [f"c{column}" for column in range(len(self.codes) + len(self.ranked))]
        listed, lot = ", ".join(columns), f"hash(hash({seed}, {', '.join(columns)}, i))"
        engine.run(
            f"create table lots as select *, len(list_filter(range(w), lambda i:"
            f" {lot} < {int(share * 2**64)}::ubigint)) as held"
            f" from (select {listed}, {self.count} as w from {self.name} group by all)"
        )
        parts = []
        for name, weight in ("searched", "w - held"), ("held_out", "held"):
            query = f"select {listed}, {weight} as w from lots where {weight} > 0"
            [stored] = engine.row(f"create or replace table {name} as {query}")
            [rows] = engine.row(f"select coalesce(sum(w), 0) from {name}")
            parts.append(replace(self, name=name, rows=rows, stored=stored))
        engine.run(f"drop table lots; drop table {self.name}")
        return parts[0], parts[1]

    def grouping(self, attributes: Sequence[int]) -> str:
        """A query for the rows in each cell. One integer key lets DuckDB group without hashing."""
        sizes = [*self.sizes, *(highest + 1 for highest in self.ranked)]
        cell, _ = _folded([(f"c{a}", sizes[a]) for a in attributes] or [("0", 1)])
        return f"select {cell} as cell, {self.count} as w\nfrom {self.name} group by cell"

    def cube(self, session: Session, attributes: Sequence[int], kind: DTypeLike) -> Array:
        """Counts of rows, with an axis for each attribute and an entry for each slot."""
        shape = [len(self.codes[attribute]) for attribute in attributes]
        cells, found = session.arrays(self.grouping(attributes))
        counts = np.zeros(prod(shape), kind)
        counts[cells] = found
        return counts.reshape(shape)

    def column(self, session: Session, attribute: int) -> Array:
        """Each stored row's slot."""
        return self._in_order(session, f"c{attribute}")

    def weights(self, session: Session) -> Array | None:
        return self._in_order(session, "w") if self.weighted else None

    def _in_order(self, session: Session, column: str) -> Array:
        places, slots = session.arrays(f"select {self.key}::integer, {column} from {self.name}")
        ordered = np.empty_like(slots)
        ordered[places] = slots
        return ordered

    def code_rows(self, engine: Engine, attributes: int) -> list[dict[int, int]]:
        """For each of so many attributes, the number of rows that have each code."""
        return [
            defaultdict(int, enumerate(np.bincount(codes, rows).astype(np.int64).tolist()))
            for codes, rows in zip(self.codes, self.histograms(engine), strict=True)
        ]

    def histograms(self, engine: Engine) -> list[Array]:
        """For each attribute, the number of rows in each slot."""

        def margins(session: Session, span: slice) -> list[Array]:
            cube = self.cube(session, range(span.start, span.stop), np.int64)
            return [
                np.moveaxis(cube, axis, 0).reshape(n, -1).sum(axis=1)
                for axis, n in enumerate(cube.shape)
            ]

        spans = list(chunks(np.log2(self.sizes), 13))
        return [histogram for found in self.each(engine, margins, spans) for histogram in found]


def _folded(digits: Sequence[tuple[str, int]]) -> tuple[str, int]:
    """One number from digits and their bases, worked out in the narrowest types, which are fastest.

    >>> _folded([("x", 2), ("y", 3)])
    ('(x::utinyint * 3 + y::utinyint)', 6)
    """
    if len(digits) == 1:
        return digits[0]
    half = len(digits) // 2
    (high, above), (low, below) = _folded(digits[:half]), _folded(digits[half:])
    kind = unsigned(above * below + 1)
    return f"({high}::{kind} * {below} + {low}::{kind})", above * below


def write_codes(
    engine: Engine,
    name: str,
    origin: CodeTable,
    slots: Sequence[str],
    sizes: Sequence[int],
    key: str | None = None,
) -> CodeTable:
    """Store the expressions `slots` over a relation.

    Equal rows are merged where that pays, unless a column `key` tells them apart.
    """
    relation, rows, stored = origin.name, origin.rows, origin.stored
    columns = [f"{sql} as c{attribute}" for attribute, sql in enumerate(slots)]
    query = (
        f"select {', '.join([*columns, 'w' if origin.weighted else key or 'true'])} from {relation}"
    )
    if slots and not key and stored > 4 * _SAMPLE:
        packing = Packing(slots, sizes, DUCKDB)
        groups = expected_groups(Session(engine.connection, relation), packing, stored)
        if worth_collapsing(groups, stored):
            weight = f"{origin.count}::{'integer' if rows < 1 << 31 else 'bigint'} as w"
            query = (
                f"select {', '.join(packing.unpacked)}, w"
                f" from (select {packing.keys}, {weight} from {relation} group by all)"
            )
    [stored] = engine.row(f"create or replace table {name} as {query}")
    return CodeTable(name, rows, stored, [np.arange(size) for size in sizes], key=key or "rowid")


class Packing:
    """Slots packed into a few integers, which group faster."""

    def __init__(self, slots: Sequence[str], sizes: Sequence[int], dialect: Dialect) -> None:
        bits = np.array([max(1, (size - 1).bit_length()) for size in sizes], int)
        self._fields: list[tuple[int, int, int]] = []
        keys = []
        for key, span in enumerate(chunks(bits, 62)):
            shift, fields = 0, []
            for slot, width in zip(slots[span], bits[span].tolist(), strict=True):
                fields.append(f"{dialect.widened(slot)} * {1 << shift}")
                self._fields.append((key, shift, (1 << width) - 1))
                shift += width
            keys.append(balanced("|", fields))
        self.names = [f"k{key}" for key in range(len(keys) or 1)]
        self.keys = ", ".join(
            f"{sql} as k{key}" for key, sql in enumerate(keys or [dialect.widened("0")])
        )
        self.unpacked = [
            f"((k{key} >> {shift}) & {mask})::{unsigned(size)} as c{attribute}"
            for attribute, ((key, shift, mask), size) in enumerate(
                zip(self._fields, sizes, strict=True)
            )
        ]
        """For DuckDB."""

    def unpack(self, keys: Sequence[Array]) -> list[Array]:
        return [(keys[key] >> shift) & mask for key, shift, mask in self._fields]


def expected_groups(values: Values, packing: Packing, rows: int) -> float:
    """How many different rows of slots there are, judging by the first ones."""
    distinct, unique = values.row(
        "select count(*), count(case when n = 1 then 1 end) from (select count(*) as n from"
        f" (select {packing.keys} from {values.vals} limit {_SAMPLE}) t"
        f" group by {', '.join(packing.names)}) g"
    )
    return extrapolated(distinct, unique, max(1, rows / _SAMPLE))


def extrapolated(distinct: int, unique: int, times: float) -> float:
    """The distinct rows in so many times a sample: a power law of its share of unique ones."""
    return float(distinct * times ** (unique / max(distinct, 1)))


def worth_collapsing(groups: float, rows: int) -> bool:
    return groups < min(_WORTH_IT * rows, max(MOST_GROUPS, rows / 3))
