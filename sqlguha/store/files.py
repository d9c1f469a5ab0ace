"""The store as a file, which is held only for as long as it takes to check or write it."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from sqlguha.db.engine import Session, connect, reason
from sqlguha.db.spelling import constant, name
from sqlguha.errors import InputError, StoreError
from sqlguha.store import schema, writer
from sqlguha.store.record import Record

PATIENCE = 10.0
"""Seconds to wait for another program to let go of the store."""


class StoreBusy(StoreError):
    """Another program, or another connection of this one, holds the store."""


def attach(session: Session, path: Path, *, read_only: bool) -> None:
    """Make the store the session's default database."""
    # The old storage version lets DuckDB 1.4 clients read the file.
    options = "read_only" if read_only else "storage_version 'v1.4.0'"
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            session.run(
                f"attach {constant(str(path.absolute()))} as store (type duckdb, {options})"
            )
            break
        except duckdb.Error as error:
            cause = reason(error)
        if "not a valid DuckDB" in cause:
            raise InputError(f"{path} is not a sqlguha store. Choose another store.")
        if not any(sign in cause.lower() for sign in ("lock", "conflict", "in use", "already")):
            raise StoreError(f"Cannot open the store {path}: {cause}")
        if time.monotonic() > deadline:
            raise StoreBusy(f"Another program holds the store {path}. Close it there. {cause}")
        time.sleep(0.05)
    session.run("use store")


@contextmanager
def _attached(session: Session, path: Path, *, read_only: bool) -> Iterator[None]:
    attach(session, path, read_only=read_only)
    try:
        yield
    finally:
        session.run("use memory; detach store")


def check_writable(session: Session, path: Path, sources: Sequence[Path]) -> None:
    """Refuse an unfit store before any time is spent on mining."""
    if not path.exists():
        if not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
            raise InputError(
                f"Cannot create the store {path}: {path.parent} is no writable folder."
            )
    elif any(path.samefile(source) for source in sources):
        raise InputError(f"{path} is the source, which is never written to. Choose another store.")
    elif not path.is_file() or not os.access(path, os.W_OK):
        raise InputError(f"The store {path} is not a writable file. Choose another store.")
    else:
        with _attached(session, path, read_only=True):
            schema.format_of(session, str(path))


def save(session: Session, path: Path, record: Record) -> int:
    try:
        with _attached(session, path, read_only=False):
            return writer.write(session, record, str(path))
    except duckdb.Error as error:
        raise StoreError(f"Cannot write the store {path}: {reason(error)}") from error


def delete(path: Path, runs: Sequence[int]) -> None:
    query = "select table_name from duckdb_columns() join duckdb_tables() using (database_name, table_name)"
    try:
        with (
            closing(connect()) as connection,
            _attached(session := Session(connection), path, read_only=False),
        ):
            tables = session.rows(
                f"{query} where database_name = 'store' and column_name = 'run_id' and table_name like 'guha%'"
            )
            which = f"run_id in ({', '.join(map(str, runs))})"
            session.run(
                f"begin; {''.join(f'delete from {name(t)} where {which};' for (t,) in tables)} commit"
            )
    except duckdb.Error as error:
        raise StoreError(f"Cannot write the store {path}: {reason(error)}") from error
