"""The store as a DuckDB file, which is held only for as long as it takes to check or write it."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import duckdb

from sqlguha.engines.local import Engine, Session, reason
from sqlguha.engines.spelling import constant, name
from sqlguha.errors import InputError, SqlguhaError, StoreError
from sqlguha.store import schema, waiting, writer
from sqlguha.store.backend import Supply
from sqlguha.store.record import Record

PATIENCE = 10.0
"""Seconds to wait for another program to let go of the store."""
_SIGNS_OF_A_LOCK = ("lock", "conflict", "in use", "already")


class StoreBusy(StoreError):
    """Another program, or another connection of this one, holds the store."""


class FileStore:
    """The `Backend` of a DuckDB file."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.label = str(file)

    def check(self, engine: Engine, sources: Sequence[Path]) -> None:
        file = self.file
        if not file.exists():
            if not os.access(file.parent, os.W_OK) or not file.parent.is_dir():
                raise InputError(
                    f"Cannot create the store {file}: {file.parent} is no writable folder."
                )
            _start_blank(engine)
            return
        if any(file.samefile(source) for source in sources):
            raise InputError(
                f"{file} is the source, which is never written to. Choose another store."
            )
        if not file.is_file() or not os.access(file, os.W_OK):
            raise InputError(f"The store {file} is not a writable file. Choose another store.")
        with _attached(engine, file, read_only=True):
            schema.catalog_of(engine, self.label)

    def save(self, engine: Engine, record: Record) -> int:
        try:
            return _write(engine, self.file, record)
        except SqlguhaError as error:
            # Unless the file is merely held, its disk may be the cause.
            is_folder_fit = isinstance(error, StoreBusy)
            raise rescue(record, error, self.file, same_folder=is_folder_fit) from None

    def delete(self, runs: Sequence[int]) -> None:
        """Clears every table of runs that the file has, whatever format or procedure made it."""
        of_runs = f"run_id in ({', '.join(map(str, runs))})"
        with Engine() as engine, _attached(engine, self.file, read_only=False):
            tables = engine.rows(
                "select table_name from duckdb_tables() semi join (from duckdb_columns() where"
                " column_name = 'run_id') using (table_oid) where table_name like 'guha%'"
            )
            deletions = [f"delete from {name(table)} where {of_runs}" for (table,) in tables]
            engine.run("; ".join(["begin", *deletions, "commit"]))

    def open(self, session: Session) -> Supply:
        _attach(session, self.file, read_only=True)
        catalog = schema.catalog_of(session, self.label)
        if catalog.is_empty:
            return _WholeFile(has_runs=False)
        schema.bring_up_to_date_in_memory(session, catalog)
        return _WholeFile(has_runs=bool(session.rows("from runs limit 1")))


@dataclass(frozen=True)
class _WholeFile:
    has_runs: bool

    def need(self, query: str | None, run: int | None = None) -> None:
        """DuckDB reads the attached file by itself."""


def rescue(record: Record, error: SqlguhaError, like: Path, *, same_folder: bool) -> StoreError:
    """Keep a run that its store refused in a new file, and give the error that says where.

    The file is named after `like`, and lies beside it or else in a new temporary folder.
    """
    file_name = f"{like.stem}-{record.started_at:%Y%m%d-%H%M%S}-{os.getpid()}{like.suffix}"
    folder = like.parent
    try:
        if not same_folder:
            folder = Path(tempfile.mkdtemp(prefix="sqlguha-saved-"))
        with Engine() as engine:  # a failed write can leave the run's own engine unusable
            _write(engine, folder / file_name, record)
    except (SqlguhaError, OSError):
        if folder != like.parent:
            shutil.rmtree(folder, ignore_errors=True)
        return StoreError(f"{error} Its earlier runs are intact. Free some space, and mine again.")
    return StoreError(f"{error} The run was saved in {folder / file_name} instead.")


def _write(engine: Engine, file: Path, record: Record) -> int:
    run_id = None
    try:
        if not file.exists():
            _create(engine, file.resolve())
        with _attached(engine, file, read_only=False):
            run_id = writer.write(engine, record, str(file))
    except (duckdb.Error, OSError) as error:
        if run_id is None:  # else it is committed, and safe in the store's log
            raise StoreError(f"Cannot write the store {file}: {reason(error)}") from error
    assert run_id is not None
    return run_id


def _attach(session: Session, file: Path, *, read_only: bool) -> None:
    """Make the store the session's default database."""
    mode = "read_only" if read_only else "read_write"
    statement = f"attach {constant(str(file.absolute()))} as store (type duckdb, {mode})"
    with waiting.for_store(str(file), PATIENCE).if_slow():
        _run_when_free(session, statement, file)
    session.run("use store")


def _run_when_free(session: Session, statement: str, file: Path) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            session.run(statement)
            return
        except duckdb.Error as error:
            cause = reason(error)
        is_empty = file.is_file() and file.stat().st_size == 0
        if is_empty or "not a valid DuckDB" in cause:
            raise InputError(f"{file} is not a sqlguha store. Choose another store.")
        if not any(sign in cause.lower() for sign in _SIGNS_OF_A_LOCK):
            raise StoreError(f"Cannot open the store {file}: {cause}")
        if time.monotonic() > deadline:
            raise StoreBusy(f"Another program holds the store {file}. Close it there. {cause}")
        time.sleep(0.05)


@contextmanager
def _attached(session: Session, file: Path, *, read_only: bool) -> Iterator[None]:
    _attach(session, file, read_only=read_only)
    try:
        yield
    finally:
        session.run("use memory; detach store")


def _create(engine: Engine, file: Path) -> None:
    """The file appears whole or not at all, and never in place of another run's."""
    blank = _start_blank(engine).result()
    with tempfile.TemporaryDirectory(prefix=".sqlguha-", dir=file.parent) as folder:
        draft = shutil.copy(blank, folder)
        try:
            os.link(draft, file)
        except OSError:  # it exists by now, or the file system has no links
            if not file.exists():
                Path(draft).rename(file)


_blanks: WeakKeyDictionary[Engine, Future[Path]] = WeakKeyDictionary()


def _start_blank(engine: Engine) -> Future[Path]:
    """A store with no run, made in the engine's scratch folder while the mining goes on."""
    if engine not in _blanks:
        _blanks[engine] = engine.meanwhile(partial(_make_blank, folder=engine.folder))
    return _blanks[engine]


def _make_blank(session: Session, folder: str) -> Path:
    """The old storage version lets DuckDB 1.4 clients read the file."""
    file = Path(folder, "blank.duckdb")
    session.run(
        f"attach {constant(str(file))} as blank (storage_version 'v1.4.0'); use blank; begin"
    )
    schema.migrate(session, 0)
    session.run("commit; use memory; detach blank")
    return file
