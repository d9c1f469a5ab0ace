"""The connection that all engines share which are reached through SQLAlchemy.

SQLAlchemy is slow to import and files do without it, so each function imports it for itself.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from sqlguha.engines import registry
from sqlguha.engines.addresses import Address
from sqlguha.engines.database import Database, Rows, missing_driver, no_table, reason
from sqlguha.errors import InputError, suggest

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, Engine

_PORTION = 10_000
"""The rows that are held at a time while a result is copied."""


class ResultColumn(NamedTuple):
    """What a driver says of a column of a result."""

    name: str
    type_code: object
    width: int | None


def engine_of(origin: object) -> "Engine":
    """The caller's own SQLAlchemy Engine, or a new one for an `Address`."""
    import sqlalchemy as sa

    if isinstance(origin, Address):
        return engine_for(origin.url(), origin.secrets)
    assert isinstance(origin, sa.Engine)
    return origin


def engine_for(url: "URL", secrets: Sequence[str]) -> "Engine":
    import sqlalchemy as sa

    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError as error:
        raise missing_driver(_driver_with(error.name or "")) from None
    except sa.exc.NoSuchModuleError:
        schemes = [scheme for known in registry.connectors() for scheme in known.schemes]
        remedy = suggest(url.drivername, schemes)
        raise InputError(
            f"SQLAlchemy knows no {url.drivername!r}. Install its dialect. {remedy}"
        ) from None
    except (sa.exc.ArgumentError, ValueError, TypeError) as error:
        raise InputError(f"The URL is not valid: {reason(error, secrets)}") from None


def _driver_with(module: str) -> registry.Driver:
    for connector in registry.connectors():
        if connector.driver and connector.driver.module == module:
            return connector.driver
    return registry.Driver(module, package=module)


def connected(engine: "Engine", description: str, secrets: Sequence[str]) -> "Connection":
    import sqlalchemy as sa

    try:
        return engine.connect()
    except (sa.exc.SQLAlchemyError, TypeError) as error:
        raise InputError(
            f"Cannot connect to {description}: {reason(error, secrets)} "
            "Check the host, the database, the user and the password."
        ) from None


class Alchemy(Database):
    """A subclass adds its `dialect`, its `abilities` and its `types`."""

    def __init__(self, origin: object) -> None:
        """`origin` is an `Address` or an SQLAlchemy Engine."""
        import sqlalchemy as sa

        if isinstance(origin, Address):
            address = origin
            self._engine = engine_for(self._url_to_read(address.url()), address.secrets)
        else:
            self._engine = engine_of(origin)
            address = Address(self._engine.url.render_as_string(hide_password=False))
        self.description = str(address)
        self.secrets = address.secrets
        self.faults = (sa.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error)
        self._connection = connected(self._engine, self.description, self.secrets)
        self._connection.execution_options(no_parameters=True)  # so that % is no placeholder
        try:
            with self.guarded():
                self._begin()
        except BaseException:
            self.close()
            raise

    def _url_to_read(self, url: "URL") -> "URL":
        """The URL, with any options that keep the connection from writing."""
        return url

    def _begin(self) -> None:
        """Start the transaction in which everything is read."""

    def close(self) -> None:
        with suppress(*self.faults):  # if it was dropped, there is nothing to roll back
            self._connection.close()

    def table(self, name: str | None) -> str:
        """The name is tried whole, then as schema.table, and then in any letter case.

        With no name, a database's only table is meant.
        """
        import sqlalchemy as sa

        quoted = self.dialect.name
        whole_name = name or ""
        schema, _, table = whole_name.rpartition(".")
        with self.guarded():
            inspector = sa.inspect(self._connection)
            if name and inspector.has_table(name):
                return quoted(name)
            if schema and schema not in inspector.get_schema_names():
                schema = ""
                table = whole_name
            if schema and inspector.has_table(table, schema):
                return f"{quoted(schema)}.{quoted(table)}"
            tables = inspector.get_table_names(schema or None)
            views = inspector.get_view_names(schema or None)
        choices = tables + views
        matches = choices
        if name is not None:
            matches = [choice for choice in choices if choice.casefold() == table.casefold()]
        if len(matches) != 1:
            raise no_table(name, table, choices)
        if schema:
            return f"{quoted(schema)}.{quoted(matches[0])}"
        return quoted(matches[0])

    def names(self, relation: str) -> list[str]:
        return [column.name for column in self._described(relation, ["*"])]

    def _described(self, relation: str, expressions: Sequence[str]) -> list[ResultColumn]:
        """Without reading a row."""
        query = f"select {', '.join(expressions)} from {relation} where 1 = 0"
        with self.guarded(), self._connection.exec_driver_sql(query) as result:
            assert result.cursor
            described = result.cursor.description or ()
            # The places are those of Python's database API, whose entries a driver may cut short.
            return [
                ResultColumn(entry[0], entry[1], entry[3] if len(entry) > 3 else None)
                for entry in described
            ]

    def _fetch(self, sql: str) -> Rows:
        result = self._connection.exec_driver_sql(sql)
        return result.all() if result.returns_rows else []

    def _stream(self, sql: str) -> Iterator[Rows]:
        options = {"stream_results": True}
        with self._connection.exec_driver_sql(sql, execution_options=options) as result:
            try:
                yield from result.partitions(_PORTION)
            except GeneratorExit:
                self._cancel()  # or closing the result would read it to its end
                raise
