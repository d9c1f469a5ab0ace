"""Merging equal rows into one: the keys to group them by, and whether it pays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, chunks
from sqlguha.engines.dialect import Dialect, Values
from sqlguha.engines.spelling import unsigned

SAMPLE_ROWS = 1 << 16
MOST_GROUPS = 8_000_000
_WORTH_IT = 0.6
"""Equal rows are merged if that is expected to leave at most this share of them."""
_BITS_IN_KEY = 62


class _Field(NamedTuple):
    """Where one attribute's slot is in the keys."""

    key: int
    shift: int
    mask: int


class Packing:
    """Slots packed into a few integers, the keys, which group faster than many columns.

    With 3 slots in `c0` and 5 in `c1`, the one key is `c0 * 1 | c1 * 4`: two bits, then three.
    """

    def __init__(self, slots: Sequence[str], sizes: Sequence[int], dialect: Dialect) -> None:
        """`slots` has SQL for each attribute's slot, and `sizes` how many slots it has."""
        widths = np.array([max(1, (size - 1).bit_length()) for size in sizes], int)
        self._fields: list[_Field] = []
        keys = []
        for key, span in enumerate(chunks(widths, _BITS_IN_KEY)):
            shift = 0
            shifted = []
            for slot, width in zip(slots[span], widths[span].tolist(), strict=True):
                shifted.append(f"{dialect.widened(slot)} * {1 << shift}")
                self._fields.append(_Field(key, shift, mask=(1 << width) - 1))
                shift += width
            keys.append(dialect.bitwise_or(shifted))
        if not keys:
            keys.append(dialect.widened("0"))
        self.names = [f"k{key}" for key in range(len(keys))]
        self.keys = ", ".join(f"{sql} as k{key}" for key, sql in enumerate(keys))
        """A select list that makes the keys."""
        self.unpacked: list[str] = []
        """DuckDB's SQL for the columns `c0`, `c1`, … from the keys."""
        for attribute, (field, size) in enumerate(zip(self._fields, sizes, strict=True)):
            slot = f"((k{field.key} >> {field.shift}) & {field.mask})"
            self.unpacked.append(f"{slot}::{unsigned(size)} as c{attribute}")

    def unpack(self, keys: Sequence[Array]) -> list[Array]:
        """From an array for each key to an array of slots for each attribute."""
        return [(keys[field.key] >> field.shift) & field.mask for field in self._fields]


def expected_groups(values: Values, packing: Packing, rows: int) -> float:
    """How many different rows of slots there are, judging by the first ones."""
    sample = values.dialect.limited(f"select {packing.keys} from {values.vals}", SAMPLE_ROWS)
    distinct, unique = values.row(
        "select count(*), count(case when n = 1 then 1 end) from (select count(*) as n from"
        f" ({sample}) t group by {', '.join(packing.names)}) g"
    )
    return extrapolated(distinct, unique, max(1, rows / SAMPLE_ROWS))


def extrapolated(distinct: int, unique: int, times: float) -> float:
    """The distinct rows in so many times a sample: a power law of its share of unique ones.

    >>> extrapolated(100, 0, 16), extrapolated(100, 50, 16), extrapolated(100, 100, 16)
    (100.0, 400.0, 1600.0)
    """
    return float(distinct * times ** (unique / max(distinct, 1)))


def worth_collapsing(groups: float, rows: int) -> bool:
    """Whether to merge so many rows into so many groups."""
    return groups < min(_WORTH_IT * rows, max(MOST_GROUPS, rows / 3))
