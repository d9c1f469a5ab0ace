"""One transaction on a server store: its locks, and its rows, which go by column name."""

import sqlite3
import sys
import time
from collections.abc import Collection, Sequence
from typing import Any
from zlib import crc32

import numpy as np
import sqlalchemy as sa
from duckdb.sqltypes import DuckDBPyType

from sqlguha.engines.local import Session
from sqlguha.engines.spelling import name
from sqlguha.errors import StoreError
from sqlguha.store import waiting
from sqlguha.store.layout import Layout, is_sent_as_text
from sqlguha.store.schema import Columns

PATIENCE = 600
"""Seconds to wait for a lock."""
_LOCK = crc32(b"sqlguha")
_PORTION = 20_000
_LARGEST = sys.float_info.max
"""MySQL has no infinity."""


class Link:
    """Its methods know a table or view by the name that it has in a DuckDB store."""

    def __init__(self, connection: sa.Connection, layout: Layout, label: str) -> None:
        self.connection = connection
        self.layout = layout
        self.label = label
        self.notice = waiting.for_store(label, PATIENCE)

    def run(self, sql: str) -> sa.CursorResult[Any]:
        with self.notice.if_slow():
            return self.connection.exec_driver_sql(sql)

    def begin(self, *, writing: bool) -> None:
        """Writers take turns, under a lock that ends with the connection."""
        if self.layout.engine == "sqlite":
            self._begin_in_sqlite(writing)
            return
        self.connection.execution_options(isolation_level="READ COMMITTED")
        if self.layout.engine == "postgresql":
            self.run(f"set local lock_timeout = '{PATIENCE}s'")
            if writing:
                self.run(f"select pg_advisory_xact_lock({_LOCK})")
            return
        self.run(f"set session lock_wait_timeout = {PATIENCE}")
        if writing and not self.run(f"select get_lock('{_LOCK}', {PATIENCE})").scalar():
            raise self._held()

    def _begin_in_sqlite(self, writing: bool) -> None:
        """SQLite's own wait is deaf to signals. So it is short, and every lock is taken now."""
        self.run("pragma busy_timeout = 200")
        if not writing:
            self.run("begin")
        locking = "begin exclusive" if writing else "select count(*) from sqlite_master"
        deadline = time.monotonic() + PATIENCE
        with self.notice.if_slow():
            while time.monotonic() < deadline:
                try:
                    self.connection.exec_driver_sql(locking).close()
                    return
                except sa.exc.OperationalError as error:
                    if not _is_busy(error.orig):
                        raise
                time.sleep(0.05)
        raise self._held()

    def _held(self) -> StoreError:
        return StoreError(
            f"Another run or program has held the store {self.label} for {PATIENCE} s."
        )

    def names(self) -> set[str]:
        """Of all the tables and views in the store's schema, whoever made them."""
        inspector = sa.inspect(self.connection)
        within = self.layout.schema
        if within and within not in inspector.get_schema_names():
            return set()
        # In this order, no view that another run is making can be seen without its table.
        return {*inspector.get_view_names(within), *inspector.get_table_names(within)}

    def columns(self, relation: str) -> list[str]:
        with self.run(f"select * from {self.layout.quoted_table(relation)} where 1 = 0") as result:
            return list(result.keys())

    def delete(self, relation: str, runs: Collection[int]) -> None:
        self.run(f"delete from {self.layout.quoted_table(relation)} where {_among(runs)}")

    def download(
        self,
        relation: str,
        columns: Sequence[str],
        runs: Collection[int],
        session: Session,
        table: str,
    ) -> None:
        """Add the rows of some runs to a DuckDB table, which gives them their types."""
        selected = ", ".join(map(self.layout.quote, columns))
        query = f"select {selected} from {self.layout.quoted_table(relation)} where {_among(runs)}"
        streamed = {"stream_results": True}
        with self.notice.if_slow():
            result = self.connection.exec_driver_sql(query, execution_options=streamed)
        for rows in result.partitions(_PORTION):
            portion = {
                column: np.array([_as_text(value) for value in values], object)
                for column, values in zip(columns, zip(*rows, strict=True), strict=True)
            }
            with session.lend("portion", portion):
                session.run(f"insert into {table} by name from portion")

    def upload(self, relation: str, columns: Columns, session: Session, run_id: int) -> None:
        """Add the rows of a DuckDB store's only run, under a given id."""
        selected = ", ".join(self._sent(column, kind) for column, kind in columns.items())
        of_run = f"select * replace ({run_id} as run_id) from {relation}"
        result = session.connection.execute(f"select {selected} from ({of_run})")
        named = ", ".join(map(self.layout.quote, columns))
        while rows := result.fetchmany(_PORTION):
            with self.notice.if_slow():
                self._insert(f"{self.layout.quoted_table(relation)} ({named})", rows)

    def _sent(self, column: str, kind: DuckDBPyType) -> str:
        value = name(column)
        if kind.id in ("double", "float") and self.layout.engine == "mysql":
            return f"case when isinf({value}) then sign({value}) * {_LARGEST!r} else {value} end"
        return f"{value}::varchar" if is_sent_as_text(kind) else value

    def _insert(self, target: str, rows: list[tuple[Any, ...]]) -> None:
        if self.connection.dialect.driver == "psycopg":
            driver: Any = self.connection.connection.driver_connection
            with driver.cursor() as cursor, cursor.copy(f"copy {target} from stdin") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            mark = "?" if self.layout.engine == "sqlite" else "%s"
            marks = ", ".join([mark] * len(rows[0]))
            self.connection.exec_driver_sql(f"insert into {target} values ({marks})", rows)


def _is_busy(error: BaseException | None) -> bool:
    return isinstance(error, sqlite3.Error) and error.sqlite_errorname.startswith("SQLITE_BUSY")


def _among(runs: Collection[int]) -> str:
    return f"run_id in ({', '.join(map(str, runs))})"


def _as_text(value: object) -> str | None:
    if value is None:
        return None
    if value == _LARGEST:
        return "inf"
    if value == -_LARGEST:
        return "-inf"
    return str(value)
