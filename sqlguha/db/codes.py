"""Tables of small integer codes: the form in which rows are counted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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

    @property
    def weighted(self) -> bool:
        return self.stored < self.rows

    @property
    def count(self) -> str:
        """The aggregate that counts the source's rows."""
        return "sum(w)::bigint" if self.weighted else "count(*)"

    def histograms(self, engine: Engine) -> list[Array]:
        """For each attribute, the number of rows in each slot."""

        def histogram(session: Session, attribute: int) -> Array:
            slots, counts = session.arrays(
                f"select c{attribute}, {self.count} from {self.name} group by 1"
            )
            found = np.zeros(len(self.codes[attribute]), np.int64)
            found[slots] = counts
            return found

        return list(engine.each(histogram, range(len(self.codes))))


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
    """Select lists that pack slots into a few integers, which group faster, and that unpack them."""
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
    """Extrapolates from the first rows by a power law, whose exponent is their share of unique ones."""
    distinct, unique = engine.row(
        "select count(*), count_if(n = 1) from (select count(*) as n, * from"
        f" (select {keys} from (from {relation} limit {_SAMPLE})) group by all)"
    )
    return float(distinct * (rows / _SAMPLE) ** (unique / distinct))
