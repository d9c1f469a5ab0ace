"""A query's result from another database, with the same values in DuckDB."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sqlguha.engines.database import Database
from sqlguha.engines.dialect import Typed
from sqlguha.engines.local import Engine

_DIGITS = r"^-?(\d*)\.?(\d*?)0*(?:E([+-]\d+))?$"


@contextmanager
def copy_columns(
    engine: Engine, database: Database, query: str, columns: Mapping[str, Typed]
) -> Iterator[str]:
    """Yields a relation that can be read until the block ends."""
    plain = ("integer", "float", "date", "timestamp")
    types = {name: c.sql_type if c.kind in plain else "VARCHAR" for name, c in columns.items()}
    types |= {name: "BIGINT" for name, column in columns.items() if column.kind == "time"}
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


def _decimal_type(engine: Engine, relation: str, column: str) -> str:
    """Wide enough for every value, or else a double. A database's decimals need have no scale."""
    whole, scale, odd = engine.row(
        "select max(len(d.whole) + power), max(len(d.fraction) - power), bool_or(d.whole = '')"
        " from (select d, coalesce(try_cast(d.power as integer), 0) as power from"
        f" (select regexp_extract({column}, '{_DIGITS}', ['whole', 'fraction', 'power']) as d"
        f" from {relation} where {column} is not null))"
    )
    whole, scale = max(whole or 0, 1), max(scale or 0, 0)
    return "double" if odd or whole + scale > 37 else f"decimal({whole + scale}, {scale})"
