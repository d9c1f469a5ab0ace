"""A query's result from another database, with the same values in DuckDB."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sqlguha.engines.database import Database
from sqlguha.engines.dialect import Typed
from sqlguha.engines.local import Engine

_DIGITS = r"^-?(\d*)\.?(\d*?)0*(?:E([+-]\d+))?$"
"""A decimal's whole part, its fraction without the last zeros, and its power of ten."""
_MOST_DIGITS = 37


@contextmanager
def copy_columns(
    engine: Engine, database: Database, query: str, columns: Mapping[str, Typed]
) -> Iterator[str]:
    """Yields a relation that can be read until the block ends."""
    types = {name: _type_in_spool(column) for name, column in columns.items()}
    with database.spooled(engine, query, types) as spool:
        selected = []
        for name, column in columns.items():
            if column.kind == "decimal":
                selected.append(f"{name}::{_decimal_type(engine, spool, name)} as {name}")
            elif column.sql_type == "TIMESTAMPTZ":
                selected.append(f"timezone('UTC', {name}) as {name}")
            else:
                selected.append(name)
        yield f"(select {', '.join(selected)} from {spool})"


def _type_in_spool(column: Typed) -> str:
    """Decimals are read as text first, since their digits decide their type."""
    if column.kind == "time":
        return "BIGINT"
    if column.kind in ("integer", "float", "date", "timestamp"):
        return column.sql_type
    return "VARCHAR"


def _decimal_type(engine: Engine, relation: str, column: str) -> str:
    """Wide enough for every value, or else a double. A database's decimals need have no scale."""
    whole_digits, scale, has_non_number = engine.row(
        "select max(len(d.whole) + power), max(len(d.fraction) - power), bool_or(d.whole = '')"
        " from (select d, coalesce(try_cast(d.power as integer), 0) as power from"
        f" (select regexp_extract({column}, '{_DIGITS}', ['whole', 'fraction', 'power']) as d"
        f" from {relation} where {column} is not null))"
    )
    whole_digits = max(whole_digits or 0, 1)
    scale = max(scale or 0, 0)
    if has_non_number or whole_digits + scale > _MOST_DIGITS:
        return "double"
    return f"decimal({whole_digits + scale}, {scale})"
