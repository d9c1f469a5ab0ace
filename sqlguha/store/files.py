"""The store as a file, which is held only for as long as it takes to check or write it."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import duckdb

from sqlguha.engines.local import Engine, Session, reason
from sqlguha.engines.spelling import constant, name
from sqlguha.errors import InputError, StoreError
from sqlguha.store import schema, waiting, writer
from sqlguha.store.record import Record

PATIENCE = 10.0
"""Seconds to wait for another program to let go of the store."""


class StoreBusy(StoreError):
    """Another program, or another connection of this one, holds the store."""


def attach(session: Session, path: Path, *, read_only: bool) -> None:
    """Make the store the session's default database."""
    options = "read_only" if read_only else "read_write"
    statement = f"attach {constant(str(path.absolute()))} as store (type duckdb, {options})"
    with waiting.for_store(str(path), PATIENCE).if_slow():
        _run_when_free(session, statement, path)
    session.run("use store")


def _run_when_free(session: Session, statement: str, path: Path) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            session.run(statement)
            return
        except duckdb.Error as error:
            cause = reason(error)
        if "not a valid DuckDB" in cause or (path.is_file() and not path.stat().st_size):
            raise InputError(f"{path} is not a sqlguha store. Choose another store.")
        if not any(sign in cause.lower() for sign in ("lock", "conflict", "in use", "already")):
            raise StoreError(f"Cannot open the store {path}: {cause}")
        if time.monotonic() > deadline:
            raise StoreBusy(f"Another program holds the store {path}. Close it there. {cause}")
        time.sleep(0.05)


@contextmanager
def _attached(session: Session, path: Path, *, read_only: bool) -> Iterator[None]:
    attach(session, path, read_only=read_only)
    try:
        yield
    finally:
        session.run("use memory; detach store")


def _blank(session: Session, folder: str) -> Path:
    """A store with no run. The old storage version lets DuckDB 1.4 clients read the file."""
    path = Path(folder, "blank.duckdb")
    session.run(
        f"attach {constant(str(path))} as blank (storage_version 'v1.4.0'); use blank; begin"
    )
    schema.migrate(session, 0)
    session.run("commit; use memory; detach blank")
    return path


_blanks: WeakKeyDictionary[Engine, Future[Path]] = WeakKeyDictionary()


def _start_blank(engine: Engine) -> Future[Path]:
    if engine not in _blanks:
        _blanks[engine] = engine.meanwhile(partial(_blank, folder=engine.folder))
    return _blanks[engine]


def _create(engine: Engine, path: Path) -> None:
    """The file appears whole or not at all, and never in place of another run's."""
    blank = _start_blank(engine).result()
    with tempfile.TemporaryDirectory(prefix=".sqlguha-", dir=path.parent) as folder:
        draft = shutil.copy(blank, folder)
        try:
            os.link(draft, path)
        except OSError:  # it exists by now, or the file system has no links
            if not path.exists():
                Path(draft).rename(path)


def check_writable(session: Engine, path: Path, sources: Sequence[Path]) -> None:
    """Refuse an unfit store before any time is spent on mining."""
    if not path.exists():
        if not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
            raise InputError(
                f"Cannot create the store {path}: {path.parent} is no writable folder."
            )
        _start_blank(session)
    elif any(path.samefile(source) for source in sources):
        raise InputError(f"{path} is the source, which is never written to. Choose another store.")
    elif not path.is_file() or not os.access(path, os.W_OK):
        raise InputError(f"The store {path} is not a writable file. Choose another store.")
    else:
        with _attached(session, path, read_only=True):
            schema.format_of(session, str(path))


def save(session: Engine, path: Path, record: Record) -> int:
    run_id = None
    try:
        if not path.exists():
            _create(session, path.resolve())
        with _attached(session, path, read_only=False):
            run_id = writer.write(session, record, str(path))
    except (duckdb.Error, OSError) as error:
        if run_id is None:  # else it is committed, and safe in the store's log
            raise StoreError(f"Cannot write the store {path}: {reason(error)}") from error
    assert run_id is not None
    return run_id


def delete(path: Path, runs: Sequence[int]) -> None:
    which = f"run_id in ({', '.join(map(str, runs))})"
    with Engine() as session, _attached(session, path, read_only=False):
        tables = session.rows(
            "select table_name from duckdb_tables() semi join (from duckdb_columns() where"
            " column_name = 'run_id') using (table_oid) where table_name like 'guha%'"
        )
        deletions = "".join(f"delete from {name(table)} where {which};" for (table,) in tables)
        session.run(f"begin; {deletions} commit")
