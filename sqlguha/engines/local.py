"""DuckDB connections, and the scratch database in which a run does its work."""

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
from threadpoolctl import threadpool_limits

from sqlguha.arrays import Array
from sqlguha.engines.dialect import DUCKDB
from sqlguha.engines.folders import scratch_folder
from sqlguha.engines.spelling import constant
from sqlguha.errors import SqlguhaError
from sqlguha.progress import LimitReached, Watch

Connection = duckdb.DuckDBPyConnection
Relation = duckdb.DuckDBPyRelation
Item = TypeVar("Item")
Result = TypeVar("Result")

_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False}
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
    text = re.split(r"\n\s*\n?(?:LINE \d+:|Possible (?:fix|[Ss]olution))", str(error))[0]
    return " ".join(re.sub(r"^[\w /]+ Error: ", "", text).split()).rstrip(".") + "."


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


class Session:
    """Runs SQL on one connection."""

    dialect = DUCKDB

    def __init__(self, connection: Connection, vals: str = "vals") -> None:
        self.connection, self.vals = connection, vals
        self.watch: Watch | None = None

    def _fetched(self, sql: str, fetch: Callable[[Connection], Result]) -> Result:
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

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]

    def arrays(self, sql: str) -> list[Array]:
        """The columns of a result that has no NULL."""
        return [np.asarray(column) for column in self._fetched(sql, Connection.fetchnumpy).values()]

    def relations(self) -> set[tuple[str, str]]:
        """The kind and name of each table and view."""
        kind = "if(table_type = 'VIEW', 'view', 'table')"
        return set(self.rows(f"select {kind}, table_name from information_schema.tables"))

    def types(self, sql: str) -> dict[str, Any]:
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
        # Our statements name their joins in the best order, and planning them must be quick.
        self.run(
            f"set temp_directory = {constant(self.folder)}; set global TimeZone = 'UTC';"
            "set perfect_ht_threshold = 20; set enable_external_file_cache = false;"
            "set preserve_insertion_order = false;"
            "set disabled_optimizers = 'join_order, build_side_probe_side, join_filter_pushdown,"
            " compressed_materialization, common_subplan, partial_aggregate_pushdown';"
            + (f"set memory_limit = '{memory // 2}B';" if memory else "")
            + (f"set threads = {min(threads, os.cpu_count() or 1)}" if threads else "")
        )
        self.threads: int = self.row("select current_setting('threads')")[0]
        self._pool = ThreadPoolExecutor(self.threads)
        self._closed = False
        self._sessions: list[Session] = []
        self._idle: SimpleQueue[Session] = SimpleQueue()

    def keep_to(self, watch: Watch) -> None:
        """Until the watch's limits are lifted, a query that meets one raises LimitReached."""
        for session in (self, *self._sessions):
            session.watch = watch

        def interrupt() -> None:
            for session in (self, *self._sessions) if watch.is_limited and not self._closed else ():
                session.connection.interrupt()

        if watch.left is not None:
            timer = Timer(min(watch.left + 0.01, TIMEOUT_MAX), interrupt)
            timer.daemon = True
            timer.start()
            self._cleanup.callback(timer.cancel)

    def meanwhile(self, work: Callable[[Session], Result]) -> Future[Result]:
        """Start work that the run does not wait for yet."""
        return self._pool.submit(
            work, Session(self._cleanup.enter_context(closing(self.connection.cursor())))
        )

    def each(
        self, work: Callable[[Session, Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Do many small pieces of work side by side; DuckDB gives a small query just one core."""
        if len(items) < 2:
            yield from (work(self, item) for item in items)
            return
        while len(self._sessions) < min(self.threads, len(items)):
            session = Session(self.connection.cursor())
            session.run("set enable_progress_bar = false")
            session.watch = self.watch
            self._sessions.append(session)
            self._idle.put(session)

        def borrow(item: Item) -> Result:
            session = self._idle.get()
            try:
                return work(session, item)
            finally:
                self._idle.put(session)

        # With enough pieces to go round, one thread to a query saves merging partial results.
        plenty = len(items) >= 3 * self.threads
        if plenty:
            self.run("set threads = 1")
        try:
            yield from self._pool.map(borrow, items)
        finally:
            if plenty and not self._closed:
                self.connection.execute(f"set threads = {self.threads}")

    def __enter__(self) -> Self:
        # We keep every core busy ourselves; BLAS's own threads would spin beside ours.
        self._blas = threadpool_limits(1, "blas")
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._closed = True
        self._pool.shutdown(wait=False, cancel_futures=True)
        for session in self._sessions:
            session.connection.interrupt()
        self._pool.shutdown()
        for session in (*self._sessions, self):
            session.connection.close()
        self._cleanup.close()
        self._blas.restore_original_limits()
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
