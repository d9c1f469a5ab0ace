"""The database engines that can hold a server store, and all in which they differ."""

import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast
from zlib import crc32

import sqlalchemy as sa

from sqlguha.store.waiting import Notice

if TYPE_CHECKING:
    import psycopg

Row = tuple[object, ...]
_WRITERS_LOCK = crc32(b"sqlguha")


class Host(ABC):
    """A subclass states the abilities in which its engine departs from these."""

    is_file = False
    """The database is a local file, which has no schemas."""
    has_infinity = True
    views_follow_tables = False
    """A view of `select *` shows the columns that its table gains later."""
    placeholder = "%s"

    @abstractmethod
    def begin(
        self, connection: sa.Connection, notice: Notice, patience: float, *, writing: bool
    ) -> bool:
        """Start a transaction, in which no lock is awaited for more than `patience` seconds.

        Writers take turns, under a lock that ends with the connection. Returns False if the
        turn did not come. A long wait is announced by the `notice`.
        """

    def table_options(self, dialect: sa.Dialect) -> dict[str, str]:
        """Keywords for each of SQLAlchemy's tables."""
        return {}

    def insert(self, connection: sa.Connection, target: str, rows: Sequence[Row]) -> None:
        """`target` is a table, followed by the list of the columns that the rows fill."""
        placeholders = ", ".join(self.placeholder for _ in rows[0])
        connection.exec_driver_sql(f"insert into {target} values ({placeholders})", rows)


class Postgres(Host):
    def begin(
        self, connection: sa.Connection, notice: Notice, patience: float, *, writing: bool
    ) -> bool:
        connection.execution_options(isolation_level="READ COMMITTED")
        with notice.if_slow():
            connection.exec_driver_sql(f"set local lock_timeout = '{patience}s'")
            if writing:
                connection.exec_driver_sql(f"select pg_advisory_xact_lock({_WRITERS_LOCK})")
        return True  # a lock that times out raises the server's own error

    def insert(self, connection: sa.Connection, target: str, rows: Sequence[Row]) -> None:
        """By COPY, which is much quicker, if the driver is the one that we know."""
        if connection.dialect.driver != "psycopg":
            super().insert(connection, target, rows)
            return
        driver = cast("psycopg.Connection[Row]", connection.connection.driver_connection)
        with driver.cursor() as cursor, cursor.copy(f"copy {target} from stdin") as copy:
            for row in rows:
                copy.write_row(row)


class MySql(Host):
    has_infinity = False

    def begin(
        self, connection: sa.Connection, notice: Notice, patience: float, *, writing: bool
    ) -> bool:
        connection.execution_options(isolation_level="READ COMMITTED")
        with notice.if_slow():
            connection.exec_driver_sql(f"set session lock_wait_timeout = {patience}")
            if not writing:
                return True
            locking = f"select get_lock('{_WRITERS_LOCK}', {patience})"
            return bool(connection.exec_driver_sql(locking).scalar())

    def table_options(self, dialect: sa.Dialect) -> dict[str, str]:
        # The default collations would merge categories.
        is_mariadb = getattr(dialect, "is_mariadb", False)
        collation = "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"
        return {f"{dialect.name}_engine": "InnoDB", f"{dialect.name}_collate": collation}


class Sqlite(Host):
    is_file = True
    views_follow_tables = True
    placeholder = "?"

    def begin(
        self, connection: sa.Connection, notice: Notice, patience: float, *, writing: bool
    ) -> bool:
        """SQLite's own wait is deaf to signals. So it is short, and every lock is taken now."""
        connection.exec_driver_sql("pragma busy_timeout = 200")
        if writing:
            locking = "begin exclusive"
        else:
            connection.exec_driver_sql("begin")
            locking = "select count(*) from sqlite_master"
        deadline = time.monotonic() + patience
        with notice.if_slow():
            while time.monotonic() < deadline:
                try:
                    connection.exec_driver_sql(locking).close()
                    return True
                except sa.exc.OperationalError as error:
                    if not _is_busy(error.orig):
                        raise
                time.sleep(0.05)
        return False


def _is_busy(error: BaseException | None) -> bool:
    return isinstance(error, sqlite3.Error) and error.sqlite_errorname.startswith("SQLITE_BUSY")


HOSTS: dict[str, Host] = {
    "postgresql": Postgres(),
    "mysql": MySql(),
    "mariadb": MySql(),
    "sqlite": Sqlite(),
}
"""By the name that starts a URL."""
