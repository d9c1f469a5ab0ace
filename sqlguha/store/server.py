"""A store in PostgreSQL, MySQL or SQLite.

The server holds the same tables as a file. DuckDB works out each view of a run, and those rows go
into an indexed table too. So the views are defined once, and need nothing that an engine may lack.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import sqlalchemy as sa

from sqlguha.engines.addresses import Address
from sqlguha.engines.alchemy import connected, engine_for
from sqlguha.engines.database import reason
from sqlguha.engines.local import Session, connect
from sqlguha.errors import InputError, StoreError
from sqlguha.store import schema, writer
from sqlguha.store.contents import Contents, relations
from sqlguha.store.layout import Layout
from sqlguha.store.link import Link
from sqlguha.store.record import Record
from sqlguha.store.upgrading import bring_up_to_date

_NAME = re.compile(r"([a-z_][a-z0-9_]{0,24})?")


class Server:
    def __init__(self, address: Address) -> None:
        url = address.url()
        self._secrets = address.secrets
        self.label = str(address)
        within = str(url.query.get("schema", ""))
        prefix = str(url.query.get("prefix", ""))
        backend = url.get_backend_name()
        if backend not in ("postgresql", "mysql", "mariadb", "sqlite"):
            raise InputError("A store is a DuckDB file, or a URL of PostgreSQL, MySQL or SQLite.")
        if not _NAME.fullmatch(within) or not _NAME.fullmatch(prefix):
            raise InputError("Give a store's schema and prefix as up to 25 of a-z, 0-9 and _.")
        if backend == "sqlite" and (within or not url.database):
            raise InputError(
                "An SQLite store is a file with no schema: sqlite:///my.db?prefix=guha_"
            )
        self.file = url.database if backend == "sqlite" else None
        self._engine = engine_for(url.difference_update_query(["schema", "prefix"]), self._secrets)
        self._layout = Layout(self._engine.dialect, within or None, prefix)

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

    @contextmanager
    def reading(self) -> Iterator[Contents]:
        """This needs only the right to SELECT, whatever the store's format."""
        with self._transaction(writing=False) as link:
            yield Contents(link)

    def check(self) -> None:
        with self._transaction(writing=False) as link:
            Contents(link)

    def write(self, record: Record) -> int:
        with closing(connect()) as connection:
            session = Session(connection)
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
            contents = Contents(link)
            for relation in (*contents.tables, *schema.view_columns()):
                if contents.has(relation):
                    link.delete(relation, runs)
