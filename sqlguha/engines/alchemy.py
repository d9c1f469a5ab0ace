"""Any database that SQLAlchemy reaches. Those that sqlguha knows better have subclasses."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from sqlguha.engines.database import NO_TEXT, Database, missing_driver, no_table, reason
from sqlguha.engines.dialect import Kind, Typed
from sqlguha.errors import InputError, suggest

_PACKAGES = {"psycopg": ("psycopg[binary]", "postgresql"), "pymysql": ("pymysql", "mysql")}
_KINDS: dict[type, tuple[Kind, str]] = {
    str: ("text", "VARCHAR"),
    int: ("integer", "HUGEINT"),
    float: ("float", "DOUBLE"),
    Decimal: ("decimal", "DECIMAL"),
    date: ("date", "DATE"),
    **dict.fromkeys((bytes, list, dict), ("nested", "binary or nested")),
}


def engine_for(url: sa.URL, secrets: Sequence[str]) -> sa.Engine:
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError as error:
        raise missing_driver(*_PACKAGES.get(error.name or "", (error.name or "", None))) from None
    except sa.exc.NoSuchModuleError:
        remedy = suggest(
            url.drivername, ["postgresql", "mysql", "mariadb", "sqlite", "duckdb", "sc"]
        )
        raise InputError(
            f"SQLAlchemy knows no {url.drivername!r}. Install its dialect. {remedy}"
        ) from None
    except (sa.exc.ArgumentError, ValueError, TypeError) as error:
        raise InputError(f"The URL is not valid: {reason(error, secrets)}") from None


def connected(engine: sa.Engine, description: str, secrets: Sequence[str]) -> sa.Connection:
    try:
        return engine.connect()
    except (sa.exc.SQLAlchemyError, TypeError) as error:
        raise InputError(
            f"Cannot connect to {description}: {reason(error, secrets)} "
            "Check the host, the database, the user and the password."
        ) from None


class Alchemy(Database):
    """Knowing nothing of the engine, it types columns by their values and lets DuckDB count."""

    can_count = False

    def __init__(self, engine: sa.Engine, description: str, secrets: Sequence[str]) -> None:
        self.description, self.secrets, self._engine = description, secrets, engine
        self.faults = (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error)
        self._connection = connected(engine, description, secrets)
        self._connection.execution_options(no_parameters=True)  # so that % is no placeholder
        try:
            with self.guarded():
                self._begin()
        except BaseException:
            self.close()
            raise

    def _begin(self) -> None:
        """Start the transaction in which everything is read."""

    @property
    def _driver(self) -> Any:
        return self._connection.connection.driver_connection

    def close(self) -> None:
        with suppress(*self.faults):  # if it was dropped, there is nothing to roll back
            self._connection.close()

    def name(self, identifier: str) -> str:
        preparer = self._engine.dialect.identifier_preparer
        opening, closing = preparer.initial_quote, preparer.final_quote
        return opening + identifier.replace(closing, closing * 2) + closing

    def table(self, name: str | None) -> str:
        with self.guarded():
            inspector = sa.inspect(self._connection)
            schema, _, bare = (name or "").rpartition(".")
            if name and inspector.has_table(name):
                return self.name(name)
            if schema and schema not in inspector.get_schema_names():
                schema, bare = "", name or ""
            if schema and inspector.has_table(bare, schema):
                return f"{self.name(schema)}.{self.name(bare)}"
            names = inspector.get_table_names(schema or None) + inspector.get_view_names(
                schema or None
            )
        alike = [n for n in names if name is None or n.casefold() == bare.casefold()]
        if len(alike) == 1:
            return ".".join(map(self.name, filter(None, [schema, alike[0]])))
        raise no_table(name, bare, names)

    def _described(self, relation: str, expressions: Sequence[str]) -> Sequence[Any]:
        query = f"select {', '.join(expressions)} from {relation} where 1 = 0"
        with self.guarded(), self._connection.exec_driver_sql(query) as result:
            assert result.cursor
            return list(result.cursor.description or ())

    def names(self, relation: str) -> list[str]:
        return [column[0] for column in self._described(relation, ["*"])]

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        return [self._typed_by_values(relation, sql) for sql in expressions]

    def _first_values(self, relation: str, sql: str, condition: str) -> list[Any]:
        with self.guarded():
            rows = next(self._stream(f"select {sql} from {relation} where {condition}"), [])
        return [value for (value,) in rows]

    def _typed_by_values(self, relation: str, sql: str) -> Typed:
        values = self._first_values(relation, sql, f"{sql} is not null")
        kinds = {type(value) for value in values}
        if kinds == {int} and self._first_values(relation, sql, f"{sql} <> floor({sql})"):
            kinds = {Decimal}  # some drivers give an integer for each whole number
        if len(kinds) > 1:
            kinds -= {int}
        kind = kinds.pop() if kinds else str
        if kind is bool:
            true = sa.true().compile(dialect=self._engine.dialect)
            # Some engines pad the shorter word to the length of the longer.
            words = f"case when {sql} = {true} then 'true' when {sql} <> {true} then 'false' end"
            return Typed(f"trim({words})", "text", "BOOLEAN")
        if issubclass(kind, datetime):
            is_zoned = any(value.tzinfo for value in values)
            return Typed(sql, "timestamp", "TIMESTAMPTZ" if is_zoned else "TIMESTAMP")
        if issubclass(kind, timedelta):
            doubt = "sqlguha cannot order this engine's durations. Make numbers of them with sql."
            return Typed(sql, "text", NO_TEXT, doubt=doubt)
        return Typed(sql, *_KINDS.get(kind, ("text", NO_TEXT)))

    def _rows(self, sql: str) -> Iterable[Sequence[Any]]:
        result = self._connection.exec_driver_sql(sql)
        return result.all() if result.returns_rows else []

    def _stream(self, sql: str) -> Iterator[Iterable[Sequence[Any]]]:
        options = {"stream_results": True}
        with self._connection.exec_driver_sql(sql, execution_options=options) as result:
            try:
                yield from result.partitions(10_000)
            except GeneratorExit:
                self._cancel()  # or closing the result would read it to its end
                raise
