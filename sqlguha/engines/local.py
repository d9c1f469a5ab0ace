"""DuckDB connections, and the scratch database in which a run does its work.

A `Session` runs SQL on one connection. The `Engine` is the session that owns the scratch database,
and it opens further sessions on that for work that runs side by side.
"""

import errno
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from threading import TIMEOUT_MAX, Lock, Timer
from typing import Any, Self, TypeVar
from weakref import WeakSet

import duckdb
import numpy as np
from duckdb.sqltypes import DuckDBPyType
from threadpoolctl import threadpool_limits

from sqlguha.arrays import Array
from sqlguha.engines.dialect import DUCKDB, Values
from sqlguha.engines.folders import scratch_folder
from sqlguha.engines.registry import Connector, register
from sqlguha.engines.spelling import constant
from sqlguha.errors import SqlguhaError
from sqlguha.progress import LimitReached, Watch

Connection = duckdb.DuckDBPyConnection
Relation = duckdb.DuckDBPyRelation
Item = TypeVar("Item")
Result = TypeVar("Result")

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}
_connections: WeakSet[Connection] = WeakSet()
_connections_lock = Lock()


def connect(path: str = ":memory:", *, read_only: bool = False) -> Connection:
    connection = duckdb.connect(path, read_only=read_only, config=_SETTINGS)
    # Without the second setting, a table name could resolve to a Python variable of ours.
    connection.execute("set enable_progress_bar = false; set python_enable_replacements = false")
    with _connections_lock:
        _connections.add(connection)
    return connection


def interrupt_all() -> None:
    """End the query that each connection is running. Any thread may call this."""
    with _connections_lock:
        connections = list(_connections)
    for connection in connections:
        with suppress(duckdb.Error):  # it is closed
            connection.interrupt()


def reason(error: BaseException) -> str:
    """DuckDB's message on one line, without its echo of the statement."""
    message, *_ = re.split(r"\n\s*\n?(?:LINE \d+:|Possible (?:fix|[Ss]olution))", str(error))
    without_kind = re.sub(r"^[\w /]+ Error: ", "", message)
    return " ".join(without_kind.split()).rstrip(".") + "."


def pass_on_ctrl_c(error: BaseException | None) -> None:
    """DuckDB takes the signal for itself, and raises a plain RuntimeError."""
    if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
        raise KeyboardInterrupt from None


def is_disk_full(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_one_query(connection: Connection, sql: str) -> bool:
    """Whether the text is a single statement that only reads. Raises if it does not parse."""
    types = [statement.type for statement in connection.extract_statements(sql)]
    return types in ([duckdb.StatementType.SELECT], [duckdb.StatementType.EXPLAIN])


class Session(Values):
    """Runs SQL on one connection."""

    dialect = DUCKDB

    def __init__(self, connection: Connection, vals: str = "vals") -> None:
        self.connection = connection
        self.vals = vals
        self.watch: Watch | None = None

    def _fetched(self, sql: str, fetch: Callable[[Connection], Result]) -> Result:
        """Run a statement within the watch's limits, and take its result with `fetch`."""
        if not self.watch or not self.watch.is_limited:
            return fetch(self.connection.execute(sql))
        self.watch.check()
        try:
            return fetch(self.connection.execute(sql))
        except duckdb.InterruptException:
            self.watch.check()
            raise
        except duckdb.OutOfMemoryException as error:
            raise LimitReached("the memory that DuckDB may take (limits.memory)") from error

    def run(self, sql: str) -> None:
        self._fetched(sql, lambda _: None)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._fetched(sql, Connection.fetchall)

    def arrays(self, sql: str) -> list[Array]:
        """The columns of a result that has no NULL."""
        columns = self._fetched(sql, Connection.fetchnumpy)
        return [np.asarray(column) for column in columns.values()]

    def relations(self) -> set[tuple[str, str]]:
        """The kind and name of each table and view, but for those of attached databases.

        Another thread may have one attached for a moment, as for a new store.
        """
        found = self.rows(
            "select if(table_type = 'VIEW', 'view', 'table'), table_name"
            " from information_schema.tables where table_catalog in ('memory', 'temp')"
        )
        return set(found)

    def types(self, sql: str) -> dict[str, DuckDBPyType]:
        """The names and types of a query's columns, without running it."""
        relation = self.connection.sql(sql)
        return dict(zip(relation.columns, relation.types, strict=True))

    @contextmanager
    def lend(self, name: str, columns: Mapping[str, Array]) -> Iterator[None]:
        """Make arrays readable as a table for a while."""
        self.connection.register(name, dict(columns))
        try:
            yield
        finally:
            self.connection.unregister(name)


class Engine(Session):
    """An in-memory database that spills to a private temporary folder."""

    def __init__(self, memory: int | None = None, threads: int | None = None) -> None:
        super().__init__(connect())
        self._cleanup = ExitStack()
        self.folder = self._cleanup.enter_context(scratch_folder())
        self.run(_scratch_settings(self.folder, memory, threads))
        self.threads: int = self.row("select current_setting('threads')")[0]
        self._pool = ThreadPoolExecutor(self.threads)
        self._closed = False
        self._workers: list[Session] = []
        """The sessions that `each` lends out."""
        self._idle: SimpleQueue[Session] = SimpleQueue()

    def keep_to(self, watch: Watch) -> None:
        """Until the watch's limits are lifted, a query that meets one raises LimitReached."""
        for session in (self, *self._workers):
            session.watch = watch

        def interrupt() -> None:
            if watch.is_limited and not self._closed:
                for session in (self, *self._workers):
                    session.connection.interrupt()

        if watch.left is not None:
            timer = Timer(min(watch.left + 0.01, TIMEOUT_MAX), interrupt)
            timer.daemon = True
            timer.start()
            self._cleanup.callback(timer.cancel)

    def meanwhile(self, work: Callable[[Session], Result]) -> Future[Result]:
        """Start work that the run does not wait for yet."""
        connection = self._cleanup.enter_context(closing(self.connection.cursor()))
        return self._pool.submit(work, Session(connection))

    def each(
        self, work: Callable[[Session, Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Do many small pieces of work side by side; DuckDB gives a small query just one core."""
        if len(items) < 2:
            yield from (work(self, item) for item in items)
            return
        self._open_workers(min(self.threads, len(items)))

        def on_idle_worker(item: Item) -> Result:
            session = self._idle.get()
            try:
                return work(session, item)
            finally:
                self._idle.put(session)

        # With enough pieces to go round, one thread to a query saves merging partial results.
        has_plenty = len(items) >= 3 * self.threads
        if has_plenty:
            self.run("set threads = 1")
        try:
            yield from self._pool.map(on_idle_worker, items)
        finally:
            if has_plenty and not self._closed:
                self.connection.execute(f"set threads = {self.threads}")

    def _open_workers(self, count: int) -> None:
        while len(self._workers) < count:
            session = Session(self.connection.cursor())
            session.run("set enable_progress_bar = false")
            session.watch = self.watch
            self._workers.append(session)
            self._idle.put(session)

    def __enter__(self) -> Self:
        # We keep every core busy ourselves; BLAS's own threads would spin beside ours.
        self._blas = threadpool_limits(1, "blas")
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close()
        self._explain(error)

    def _close(self) -> None:
        self._closed = True
        self._pool.shutdown(wait=False, cancel_futures=True)
        for session in self._workers:
            session.connection.interrupt()
        self._pool.shutdown()
        for session in (*self._workers, self):
            session.connection.close()
        self._cleanup.close()
        self._blas.restore_original_limits()

    def _explain(self, error: BaseException | None) -> None:
        """Raise in the user's terms what DuckDB, or the machine, has failed with."""
        pass_on_ctrl_c(error)
        if is_disk_full(error):
            remedy = "Free some space there, or set TMPDIR to another folder."
            raise SqlguhaError(
                f"Cannot write to {Path(self.folder).parent}: {error}. {remedy}"
            ) from error
        if isinstance(error, duckdb.OutOfMemoryException | MemoryError):
            raise SqlguhaError(
                f"Out of memory: {reason(error)} Use fewer attributes, or allow more memory, "
                "as with --with limits.memory=8GB"
            ) from error
        if isinstance(error, duckdb.Error):
            raise SqlguhaError(f"DuckDB failed: {reason(error)}") from error


def _scratch_settings(folder: str, memory: int | None, threads: int | None) -> str:
    statements = [
        f"set temp_directory = {constant(folder)}",
        "set global TimeZone = 'UTC'",
        "set perfect_ht_threshold = 20",
        "set enable_external_file_cache = false",
        "set preserve_insertion_order = false",
        # Our statements name their joins in the best order, and planning them must be quick.
        "set disabled_optimizers = 'join_order, build_side_probe_side, join_filter_pushdown,"
        " compressed_materialization, common_subplan, partial_aggregate_pushdown'",
    ]
    if memory:
        statements.append(f"set memory_limit = '{memory // 2}B'")  # the other half is for arrays
    if threads:
        statements.append(f"set threads = {min(threads, os.cpu_count() or 1)}")
    return "; ".join(statements)


register(Connector(name="duckdb", dialect=DUCKDB, connect=None, schemes=("duckdb",), is_file=True))
