"""Giving a relation its summed columns, before its codes are written.

For a table of counts `n`, and the mean and variance of `pay`:

    origin = with_sums(engine, "vals", {
        ROWS: "n",
        Summed("paid", whole=True): "pay is not null",
        Summed("pay_sum", whole=False): "pay",
        Summed("pay_squares", whole=False): "pay * pay",
    })
    table = write_codes(engine, "codes", origin, slots, sizes)
"""

from collections.abc import Mapping
from math import isfinite

from sqlguha.codes.table import CodeTable, with_weight
from sqlguha.engines.local import Engine
from sqlguha.errors import InputError
from sqlguha.logic.sums import ROWS, Summed

_MOST_ROWS = 1 << 53
"""Counts pass through double precision, which is exact up to here."""
_MOST_WHOLE = 1 << 63


def with_sums(engine: Engine, relation: str, values: Mapping[Summed, str]) -> CodeTable:
    """A view of a relation, with a new column for each of the `values`, and no codes yet.

    Each value is SQL for what one source row adds; a blank adds nothing. That of `ROWS` is the
    row's weight, by which the others are multiplied. Rows of weight 0 are left out, so any
    numbering of the rows must come after that.

    Refuses values whose sums could be wrong. After that no plan has to watch for overflow.
    """
    weight = f"({values.get(ROWS, 1)})"
    if ROWS in values:
        _check_weights(engine, relation, weight)
    totals = {
        summed: _stored_total(summed, sql, weight)
        for summed, sql in values.items()
        if summed != ROWS
    }
    counted = f"from {relation} where {weight} > 0"
    figures = ["count(*)", f"coalesce(sum({weight}::hugeint), 0)"]
    figures += [f"coalesce(sum(abs({sql})), 0)" for sql in totals.values()]
    stored, rows, *magnitudes = engine.row(f"select {', '.join(figures)} {counted}")
    if rows >= _MOST_ROWS:
        raise InputError(f"The weights add up to {rows:,}, which is too many rows to count.")

    columns = ["*", f"{weight}::bigint as w"]
    for (summed, sql), magnitude in zip(totals.items(), magnitudes, strict=True):
        _check_magnitude(summed, magnitude)
        columns.append(f"({sql})::{'bigint' if summed.whole else 'double'} as {summed.column}")
    name = f"{relation}_summed"
    engine.run(f"create or replace view {name} as select {', '.join(columns)} {counted}")
    return CodeTable(name, rows, stored, [], summed=with_weight(list(totals), rows, stored))


def _stored_total(summed: Summed, sql: str, weight: str) -> str:
    """SQL for a value times its row's weight, in a type that is wide enough to check it."""
    wide = "hugeint" if summed.whole else "double"
    return f"coalesce(({sql})::{wide}, 0) * {weight}::{wide}"


def _check_weights(engine: Engine, relation: str, weight: str) -> None:
    is_sound = f"{weight} >= 0 and isfinite({weight}) and {weight} = floor({weight})"
    unsound = engine.rows(f"select {weight} from {relation} where ({is_sound}) is not true limit 1")
    for (value,) in unsound:
        shown = "blank" if value is None else value
        raise InputError(f"A weight must be a whole number, 0 or more, and one is {shown}.")


def _check_magnitude(summed: Summed, magnitude: float) -> None:
    """`magnitude` is the sum of the absolute values, which no other sum can exceed."""
    if not isfinite(magnitude):
        raise InputError(f"Cannot sum {summed.column}: its total is not a finite number.")
    if summed.whole and magnitude >= _MOST_WHOLE:
        raise InputError(f"Cannot sum {summed.column} exactly: its total needs more than 63 bits.")
