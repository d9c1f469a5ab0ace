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
    metrics = {summed: f"({sql})" for summed, sql in values.items() if summed != ROWS}
    counted = f"from {relation} where {weight} > 0"
    figures = ["count(*)", f"coalesce(sum({weight}::hugeint), 0)"]
    figures += [_profile(summed, value, weight) for summed, value in metrics.items()]
    stored, rows, *profiles = engine.row(f"select {', '.join(figures)} {counted}")
    if rows >= _MOST_ROWS:
        raise InputError(f"The weights add up to {rows:,}, which is too many rows to count.")

    columns = ["*", f"{weight}::bigint as w"]
    for (summed, value), profile in zip(metrics.items(), profiles, strict=True):
        _check_metric(summed, **profile)
        kind = "bigint" if summed.whole else "double"
        columns.append(f"({_stored_total(summed, value, weight)})::{kind} as {summed.column}")
    name = f"{relation}_summed"
    engine.run(f"create or replace view {name} as select {', '.join(columns)} {counted}")
    return CodeTable(name, rows, stored, [], summed=with_weight(list(metrics), rows, stored))


def _stored_total(summed: Summed, value: str, weight: str) -> str:
    """SQL for a value times its row's weight, in a type that is wide enough to check it."""
    wide = "hugeint" if summed.whole else "double"
    return f"coalesce({value}::{wide}, 0) * {weight}::{wide}"


def _profile(summed: Summed, value: str, weight: str) -> str:
    """An SQL aggregate for the figures that `_check_metric` takes."""
    magnitude = f"coalesce(sum(abs({_stored_total(summed, value, weight)})), 0)"
    fractions = f"count(*) filter ({value}::double <> floor({value}::double))"
    return f"{{magnitude: {magnitude}, fractions: {fractions}}}"


def _check_weights(engine: Engine, relation: str, weight: str) -> None:
    is_sound = f"{weight} >= 0 and isfinite({weight}) and {weight} = floor({weight})"
    unsound = engine.rows(f"select {weight} from {relation} where ({is_sound}) is not true limit 1")
    for (value,) in unsound:
        shown = "blank" if value is None else value
        raise InputError(f"A weight must be a whole number, 0 or more, and one is {shown}.")


def _check_metric(summed: Summed, magnitude: float, fractions: int) -> None:
    """`magnitude` is the sum of the absolute values, which no other sum can exceed."""
    if not isfinite(magnitude):
        raise InputError(f"Cannot sum {summed.column}: its total is not a finite number.")
    if summed.whole and fractions:
        raise InputError(f"Cannot sum {summed.column} exactly: not all its values are whole.")
    if summed.whole and magnitude >= _MOST_WHOLE:
        raise InputError(f"Cannot sum {summed.column} exactly: its total needs more than 63 bits.")
