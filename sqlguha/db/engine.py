"""DuckDB connections, and the scratch database in which a run does its work."""

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, Self, TypeVar

import duckdb
import numpy as np
from threadpoolctl import threadpool_limits

from sqlguha.arrays import Array
from sqlguha.db.dialect import DUCKDB
from sqlguha.db.spelling import constant
from sqlguha.errors import SqlguhaError

Connection = duckdb.DuckDBPyConnection
Relation = duckdb.DuckDBPyRelation
Item = TypeVar("Item")
Result = TypeVar("Result")

_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False}


def connect(path: str = ":memory:", *, read_only: bool = False) -> Connection:
    connection = duckdb.connect(path, read_only=read_only, config=_SETTINGS)
    # Without the second setting, a table name could resolve to a Python variable of ours.
    connection.execute("set enable_progress_bar = false; set python_enable_replacements = false")
    return connection


def reason(error: BaseException) -> str:
    """DuckDB's message on one line, without its echo of the statement."""
    text = re.split(r"\n\s*\n?(?:LINE \d+:|Possible (?:fix|[Ss]olution))", str(error))[0]
    return " ".join(re.sub(r"^[\w /]+ Error: ", "", text).split()).rstrip(".") + "."


def pass_on_ctrl_c(error: BaseException | None) -> None:
    """DuckDB takes the signal for itself, and raises a plain RuntimeError."""
    if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
        raise KeyboardInterrupt from None


def is_one_query(connection: Connection, sql: str) -> bool:
    """Whether the text is a single statement that only reads. Raises if it does not parse."""
    types = [statement.type for statement in connection.extract_statements(sql)]
    return types in ([duckdb.StatementType.SELECT], [duckdb.StatementType.EXPLAIN])


class Session:
    """Runs SQL on one connection."""

    dialect = DUCKDB

    def __init__(self, connection: Connection, vals: str = "vals") -> None:
        self.connection, self.vals = connection, vals

    def run(self, sql: str) -> None:
        self.connection.execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]

    def arrays(self, sql: str) -> list[Array]:
        """The columns of a result that has no NULL."""
        return [np.asarray(column) for column in self.connection.execute(sql).fetchnumpy().values()]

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

    def __init__(self, memory: int | None = None) -> None:
        super().__init__(connect())
        self._folder = tempfile.TemporaryDirectory(prefix="sqlguha-")
        self.folder = self._folder.name
        # Our statements name their joins in the best order, and planning them must be quick.
        self.run(
            f"set temp_directory = {constant(self.folder)}; set global TimeZone = 'UTC';"
            "set perfect_ht_threshold = 20; set enable_external_file_cache = false;"
            "set preserve_insertion_order = false;"
            "set disabled_optimizers = 'join_order, build_side_probe_side, join_filter_pushdown,"
            " compressed_materialization, common_subplan, partial_aggregate_pushdown';"
            + (f"set memory_limit = '{memory}B'" if memory else "")
        )
        self.threads: int = self.row("select current_setting('threads')")[0]
        self._pool = ThreadPoolExecutor(self.threads)
        self._closed = False
        self._sessions: list[Session] = []
        self._idle: SimpleQueue[Session] = SimpleQueue()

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
                self.run(f"set threads = {self.threads}")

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
        self._folder.cleanup()
        self._blas.restore_original_limits()
        pass_on_ctrl_c(error)
        if isinstance(error, duckdb.OutOfMemoryException):
            raise SqlguhaError(
                f"Out of memory: {reason(error)} Raise limits.memory, or use fewer attributes."
            ) from error
        if isinstance(error, duckdb.Error):
            raise SqlguhaError(f"DuckDB failed: {reason(error)}") from error
