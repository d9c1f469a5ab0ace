"""A store in PostgreSQL, MySQL or SQLite.

The server holds the same tables as a file. DuckDB works out each view of a run, and those rows go
into an indexed table too. So the views are defined once, and need nothing that an engine may lack.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from sqlguha.engines.addresses import Address
from sqlguha.engines.alchemy import connected, engine_for
from sqlguha.engines.database import reason
from sqlguha.engines.local import Engine, Session
from sqlguha.errors import InputError, SqlguhaError, StoreError
from sqlguha.store import files, schema, writer
from sqlguha.store.backend import Supply
from sqlguha.store.contents import Contents, relations
from sqlguha.store.hosts import HOSTS
from sqlguha.store.layout import Layout
from sqlguha.store.link import Link
from sqlguha.store.mirror import Mirror
from sqlguha.store.record import Record
from sqlguha.store.upgrading import bring_up_to_date

_NAME = re.compile(r"([a-z_][a-z0-9_]{0,24})?")


class Server:
    """The `Backend` of a database behind a URL."""

    def __init__(self, address: Address) -> None:
        url = address.url()
        schema_name = str(url.query.get("schema", ""))
        prefix = str(url.query.get("prefix", ""))
        host = HOSTS.get(url.get_backend_name())
        if host is None:
            raise InputError("A store is a DuckDB file, or a URL of PostgreSQL, MySQL or SQLite.")
        if not _NAME.fullmatch(schema_name) or not _NAME.fullmatch(prefix):
            raise InputError("Give a store's schema and prefix as up to 25 of a-z, 0-9 and _.")
        if host.is_file and (schema_name or not url.database):
            raise InputError(
                "An SQLite store is a file with no schema: sqlite:///my.db?prefix=guha_"
            )
        self.label = str(address)
        self.file = url.database if host.is_file else None
        self._secrets = address.secrets
        self._engine = engine_for(url.difference_update_query(["schema", "prefix"]), self._secrets)
        self._layout = Layout(host, self._engine.dialect, schema_name or None, prefix)

    def check(self, engine: Engine, sources: Sequence[Path]) -> None:
        if self.file and not Path(self.file).exists():  # connecting would create it
            if not os.access(Path(self.file).parent, os.W_OK):
                raise InputError(
                    f"Cannot create the store {self.label}: its folder is not writable."
                )
            return
        with self._transaction(writing=False) as link:
            Contents(link)

    def save(self, engine: Engine, record: Record) -> int:
        try:
            return self._write(record)
        except SqlguhaError as error:
            raise files.rescue(record, error, Path("rules.duckdb"), same_folder=True) from None

    def _write(self, record: Record) -> int:
        with schema.scratch_session() as session:
            writer.write(session, record, "memory")
            with self._transaction(writing=True) as link:
                contents = Contents(link)
                bring_up_to_date(link, contents)
                run_id = max(contents.runs(), default=0) + 1
                for relation, columns in relations().items():
                    link.upload(relation, columns, session, run_id)
        return run_id

    def delete(self, runs: Sequence[int]) -> None:
        with self._transaction(writing=True) as link:
            for relation in Contents(link).holding_runs():
                link.delete(relation, runs)

    def open(self, session: Session) -> Supply:
        return Mirror(session, self._reading)

    @contextmanager
    def _reading(self) -> Iterator[Contents]:
        """This needs only the right to SELECT, whatever the store's format."""
        with self._transaction(writing=False) as link:
            yield Contents(link)

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Link]:
        try:
            with connected(self._engine, f"the store {self.label}", self._secrets) as connection:
                link = Link(connection, self._layout, self.label)
                link.begin(writing=writing)
                yield link
                connection.commit()
        except (sa.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise StoreError(
                f"The store {self.label} failed: {reason(error, self._secrets)}"
            ) from None
