"""Tables of small integer codes: the form in which rows are counted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from sqlguha.arrays import Array, chunks
from sqlguha.db.engine import Engine, Session
from sqlguha.db.spelling import balanced, unsigned

_SAMPLE = 1 << 16
_WORTH_COLLAPSING = 0.6
"""Equal rows are merged if that is expected to leave at most this share of them."""
_MOST_GROUPS = 8_000_000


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

    def where(
        self, engine: Engine, suffix: str, attribute: int, kept: Array, rows: int
    ) -> "CodeTable":
        """A copy of the rows, `rows` in all, whose slot in one attribute is marked as kept."""
        name, slots = f"{self.name}_{suffix}", ", ".join(map(str, np.flatnonzero(kept)))
        [stored] = engine.row(
            f"create table {name} as from {self.name} where c{attribute} in ({slots})"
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
            [stored] = engine.row(f"create table {name} as {query}")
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

    def histograms(self, engine: Engine) -> list[Array]:
        """For each attribute, the number of rows in each slot."""

        def margins(session: Session, span: slice) -> list[Array]:
            cube = self.cube(session, range(span.start, span.stop), np.int64)
            return [
                np.moveaxis(cube, axis, 0).reshape(n, -1).sum(axis=1)
                for axis, n in enumerate(cube.shape)
            ]

        spans = list(chunks(np.log2(self.sizes), 13))
        return [histogram for found in engine.each(margins, spans) for histogram in found]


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
    origin: str | CodeTable,
    slots: Sequence[str],
    sizes: Sequence[int],
    rows: int,
) -> CodeTable:
    """Store the expressions `slots` over a relation, merging equal rows where that pays."""
    if isinstance(origin, CodeTable):
        relation, stored, count, weighted = (
            origin.name,
            origin.stored,
            origin.count,
            origin.weighted,
        )
    else:
        relation, stored, count, weighted = origin, rows, "count(*)", False
    columns = [f"{sql} as c{attribute}" for attribute, sql in enumerate(slots)]
    query = f"select {', '.join([*columns, 'w' if weighted else 'true'])} from {relation}"
    if slots and stored > 4 * _SAMPLE:
        keys, unpacked = _packed(slots, sizes)
        if _expected_groups(engine, relation, keys, stored) < min(
            _WORTH_COLLAPSING * stored, _MOST_GROUPS
        ):
            query = (
                f"select {unpacked}, w::{'integer' if rows < 1 << 31 else 'bigint'} as w"
                f" from (select {keys}, {count} as w from {relation} group by all)"
            )
    [stored] = engine.row(f"create table {name} as {query}")
    return CodeTable(name, rows, stored, [np.arange(size) for size in sizes])


def _packed(slots: Sequence[str], sizes: Sequence[int]) -> tuple[str, str]:
    """Select lists that pack slots into a few integers, which group faster, and unpack them."""
    bits = np.array([max(1, (size - 1).bit_length()) for size in sizes])
    keys, unpacked = [], []
    for key, span in enumerate(chunks(bits, 62)):
        shift, fields = 0, []
        for attribute in range(span.start, span.stop):
            width = int(bits[attribute])
            fields.append(f"({slots[attribute]})::bigint * {1 << shift}")
            field = f"((k{key} >> {shift}) & {(1 << width) - 1})"
            unpacked.append(f"{field}::{unsigned(sizes[attribute])} as c{attribute}")
            shift += width
        keys.append(f"{balanced('|', fields)} as k{key}")
    return ", ".join(keys), ", ".join(unpacked)


def _expected_groups(engine: Engine, relation: str, keys: str, rows: int) -> float:
    """A power law from the first rows, whose exponent is their share of unique ones."""
    distinct, unique = engine.row(
        "select count(*), count_if(n = 1) from (select count(*) as n, * from"
        f" (select {keys} from (from {relation} limit {_SAMPLE})) group by all)"
    )
    return float(distinct * (rows / _SAMPLE) ** (unique / distinct))
