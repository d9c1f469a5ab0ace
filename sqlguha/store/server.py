"""A store in PostgreSQL, MySQL or SQLite.

DuckDB works out each view of a run, and its rows go into an indexed table, with a view of the
public name on top. So the views are defined once, and need nothing that an engine may lack.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from typing import Any
from zlib import crc32

import numpy as np
import sqlalchemy as sa

from sqlguha.db.engine import Session, connect
from sqlguha.db.spelling import name
from sqlguha.errors import InputError, StoreError, listing
from sqlguha.remote.addresses import Address
from sqlguha.remote.alchemy import connected, engine_for
from sqlguha.remote.database import reason
from sqlguha.store import schema, writer
from sqlguha.store.record import Record

_INTERNAL = [
    f"guha_{own}"
    for own in [
        "categories",
        "literals",
        "cedents",
        "rules",
        "correlations",
        "findings",
        "subjects",
        "deductions",
        "definitions",
        "origins",
        "readings",
        "inputs",
        "ties",
    ]
]
"""The tables from which rules are loaded again."""
_FORMAT = "guha_format"
_PATIENCE = 600
"""Seconds to wait for other runs to finish writing."""
_PORTION = 20_000
_LARGEST = sys.float_info.max
"""MySQL has no infinity."""
_TYPES: dict[str, Any] = {
    "double": sa.Double,
    "boolean": sa.Boolean,
    "timestamp": sa.DateTime,
    "decimal": sa.Numeric(38, 0),
    "varchar": sa.Text().with_variant(sa.Text(1 << 24), "mysql", "mariadb"),
}


@cache
def _shapes() -> dict[str, dict[str, Any]]:
    """The columns and types of each relation that is copied."""
    with closing(connect()) as connection:
        schema.migrate(session := Session(connection), 0)
        return {own: session.types(f"from {own}") for own in (*schema.views(session), *_INTERNAL)}


class Server:
    def __init__(self, address: Address) -> None:
        url, self._secrets = address.url(), address.secrets
        self.label = str(address)
        self._schema, self._prefix = (str(url.query.get(key, "")) for key in ("schema", "prefix"))
        self._kind = url.get_backend_name().replace("mariadb", "mysql")
        if self._kind not in ("postgresql", "mysql", "sqlite"):
            raise InputError("A store is a DuckDB file, or a URL of PostgreSQL, MySQL or SQLite.")
        if not all(
            re.fullmatch(r"([a-z_][a-z0-9_]{0,24})?", x) for x in (self._schema, self._prefix)
        ):
            raise InputError("Give a store's schema and prefix as up to 25 of a-z, 0-9 and _.")
        if self._kind == "sqlite" and (self._schema or not url.database):
            raise InputError(
                "An SQLite store is a file with no schema: sqlite:///my.db?prefix=guha_"
            )
        self.file = url.database if self._kind == "sqlite" else None
        url = url.difference_update_query(["schema", "prefix"])
        url = url.update_query_dict({"timeout": str(_PATIENCE)} if self.file else {})
        self._engine = engine_for(url, self._secrets)

    def _table(self, own: str) -> str:
        return self._prefix + (own if own.startswith("guha_") else f"guha_all_{own}")

    def _qualified(self, table: str) -> str:
        quote = self._engine.dialect.identifier_preparer.quote_identifier
        return ".".join(map(quote, filter(None, [self._schema, table])))

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with connected(self._engine, f"the store {self.label}", self._secrets) as connection:
                yield connection
        except (sa.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise StoreError(
                f"The store {self.label} failed: {reason(error, self._secrets)}"
            ) from None

    def _existing(self, connection: sa.Connection) -> set[str]:
        """The store's own tables and views. Refuses names that someone else has taken."""
        inspector, within = sa.inspect(connection), self._schema or None
        names: set[str] = set()
        if not within or within in inspector.get_schema_names():
            names = {*inspector.get_table_names(within), *inspector.get_view_names(within)}
        own = {x for own in _shapes() for x in (self._table(own), self._prefix + own)}
        if self._table(_FORMAT) in names:
            query = f"select max(version) from {self._qualified(self._table(_FORMAT))}"
            schema.check_format(connection.exec_driver_sql(query).scalar() or 0, self.label)
            return names & {*own, self._table(_FORMAT)}
        if taken := sorted(x for x in names if x.lower() in own):
            raise InputError(
                f"{self.label} has {listing(taken)} already, which sqlguha did not make. "
                "Add ?schema=guha or ?prefix=guha_ to the store's URL."
            )
        return set()

    def check(self) -> None:
        with self._connection() as connection:
            self._existing(connection)

    def write(self, record: Record) -> int:
        """Runs take turns under a lock that ends with the connection."""
        with closing(connect()) as local, self._connection() as connection:
            writer.write(Session(local), record, "memory")
            self._lock(connection)
            self._create(connection, self._existing(connection))
            runs = self._qualified(self._table("runs"))
            run_id = (
                connection.exec_driver_sql(f"select max(run_id) from {runs}").scalar() or 0
            ) + 1
            for own, types in _shapes().items():
                columns = ", ".join(self._sent(column, kind) for column, kind in types.items())
                local.execute(
                    f"select {columns} from (select * replace ({run_id} as run_id) from {own})"
                )
                while rows := local.fetchmany(_PORTION):
                    self._insert(connection, self._qualified(self._table(own)), rows)
            connection.commit()
        return int(run_id)

    def delete(self, runs: Sequence[int]) -> None:
        with self._connection() as connection:
            self._lock(connection)
            for table in self._existing(connection) & {self._table(own) for own in _shapes()}:
                which = f"run_id in ({', '.join(map(str, runs))})"
                connection.exec_driver_sql(f"delete from {self._qualified(table)} where {which}")
            connection.commit()

    def _lock(self, connection: sa.Connection) -> None:
        if self._kind == "sqlite":
            connection.exec_driver_sql("begin immediate")
            return
        connection.execution_options(isolation_level="READ COMMITTED")
        key = crc32(b"sqlguha")
        if self._kind == "postgresql":
            connection.exec_driver_sql(f"select pg_advisory_xact_lock({key})")
        elif not connection.exec_driver_sql(f"select get_lock('{key}', {_PATIENCE})").scalar():
            raise StoreError(f"Other runs have held the store {self.label} for {_PATIENCE} s.")

    def _create(self, connection: sa.Connection, existing: set[str]) -> None:
        """MySQL commits each definition, so the mark comes first, and a later run can finish."""
        within, dialect = self._schema or None, self._engine.dialect
        if within and within not in sa.inspect(connection).get_schema_names():
            connection.execute(sa.schema.CreateSchema(within))
        # The default collations would merge categories.
        exact = "utf8mb4_nopad_bin" if getattr(dialect, "is_mariadb", False) else "utf8mb4_0900_bin"
        options: dict[str, Any] = {
            f"{dialect.name}_engine": "InnoDB",
            f"{dialect.name}_collate": exact,
        }
        tables = sa.MetaData(schema=within)
        for own, types in {_FORMAT: {"version": None}, **_shapes()}.items():
            columns = (
                sa.Column(column, _column_type(column, kind)) for column, kind in types.items()
            )
            table = sa.Table(
                self._table(own), tables, *columns, **(options if self._kind == "mysql" else {})
            )
            if keys := [table.c[key] for key in ("run_id", "rule_id") if key in types]:
                sa.Index(f"{table.name}_key", *keys)
            if table.name not in existing:
                table.create(connection)
                if own == _FORMAT:
                    connection.execute(table.insert(), {"version": schema.current_format()})
            if not own.startswith("guha_") and self._prefix + own not in existing:
                view, rows = self._qualified(self._prefix + own), self._qualified(table.name)
                connection.exec_driver_sql(f"create view {view} as select * from {rows}")

    def _sent(self, column: str, kind: Any) -> str:
        if kind.id == "double" and self._kind == "mysql":
            return f"case when isinf({name(column)}) then {_LARGEST!r} else {name(column)} end"
        return name(column) + "::varchar" * (kind.id in ("timestamp", "decimal"))

    def _insert(self, connection: sa.Connection, table: str, rows: list[tuple[Any, ...]]) -> None:
        if self._engine.driver == "psycopg":
            driver: Any = connection.connection.driver_connection
            with driver.cursor() as cursor, cursor.copy(f"copy {table} from stdin") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            marks = ", ".join(["?" if self._kind == "sqlite" else "%s"] * len(rows[0]))
            connection.exec_driver_sql(f"insert into {table} values ({marks})", rows)

    def read(self, own: str, runs: Iterable[int] | None) -> Iterator[Mapping[str, Any]]:
        """A relation's rows in portions, as columns of text."""
        which = "" if runs is None else f" where run_id in ({', '.join(map(str, runs))})"
        query = f"select * from {self._qualified(self._table(own))}{which}"
        with self._connection() as connection:
            if self._table(own) not in self._existing(connection):
                return
            result = connection.execution_options(stream_results=True).exec_driver_sql(query)
            for rows in result.partitions(_PORTION):
                yield {
                    f"c{place}": np.array([_as_text(value) for value in column], object)
                    for place, column in enumerate(zip(*rows, strict=True))
                }


def _as_text(value: object) -> str | None:
    return None if value is None else "inf" if value == _LARGEST else str(value)


def _column_type(column: str, kind: Any) -> Any:
    if column in ("rule_id", "premise_id", "prime_id"):
        return sa.String(17)
    return _TYPES.get(kind and kind.id, sa.BigInteger)


class Mirror:
    """Copies into an empty DuckDB database what a query needs of the runs that a server has now."""

    def __init__(self, session: Session, server: Server) -> None:
        self._session, self._server = session, server
        schema.migrate(session, 0)
        views = schema.views(session)
        for view in views:
            session.run(f"create table copy_of_{view} as from {view} limit 0")
        for view in views:
            session.run(f"drop view {view}; alter table copy_of_{view} rename to {view}")
        self._copy("runs", None)
        self.runs = {run_id for (run_id,) in session.rows("select run_id from runs")}
        self._copied = {own: set(self.runs if own == "runs" else ()) for own in _shapes()}

    def need(self, query: str | None, run: int | None = None) -> None:
        """The relations that a query names, or all; for one run, or all."""
        for own, copied in self._copied.items():
            runs = (self.runs if run is None else {run}) - copied
            if runs and (query is None or re.search(rf"\b{own}\b", query, re.IGNORECASE)):
                self._copy(own, runs)
                copied |= runs

    def _copy(self, own: str, runs: set[int] | None) -> None:
        for columns in self._server.read(own, runs):
            with self._session.lend("portion", columns):
                self._session.run(f"insert into {own} from portion")
