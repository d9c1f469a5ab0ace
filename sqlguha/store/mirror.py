"""Reading a server store through DuckDB, with the same views as a file."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from sqlguha.engines.local import Session
from sqlguha.engines.spelling import name
from sqlguha.store import schema, views
from sqlguha.store.contents import Contents, tables

Reading = Callable[[], AbstractContextManager[Contents]]
"""Starts a transaction that reads the server."""


class Mirror:
    """The `Supply` of a server store. It sees the runs that the server had when it was made.

    A table's rows are copied when a query first needs them, and the views work on those. A view
    that rests on a procedure which is not registered here is copied like a table.
    """

    def __init__(self, session: Session, reading: Reading) -> None:
        self._session = session
        self._reading = reading
        schema.migrate(session, 0)
        with reading() as contents:
            self._runs = set(contents.runs())
            self._underivable = contents.underivable_views(known=views.queries())
            for view in self._underivable:
                session.run(f"drop view if exists {name(view)}")
                contents.load_copy(session, [], view)
        self.has_runs = bool(self._runs)
        self._copied_runs = {table: set[int]() for table in (*tables(), *self._underivable)}
        self.need("runs")

    def need(self, query: str | None, run: int | None = None) -> None:
        runs = self._runs if run is None else {run}
        needed = set(self._copied_runs)
        if query is not None:
            needed &= schema.names_behind(query)
        lacking = {}
        for table, copied in self._copied_runs.items():
            if table in needed and not runs <= copied:
                lacking[table] = runs - copied
        if lacking:
            self._copy(lacking)

    def _copy(self, lacking: dict[str, set[int]]) -> None:
        """The rows pass through a second database, in which they can be migrated."""
        session = self._session
        session.run("attach ':memory:' as fetched; use fetched")
        try:
            with self._reading() as contents:
                contents.load(session, set().union(*lacking.values()), lacking)
                for view in self._underivable.intersection(lacking):
                    contents.load_copy(session, lacking[view], view)
            for table, runs in lacking.items():
                rows = f"from {name(table)} where run_id in {sorted(runs)}"
                session.run(f"insert into memory.{name(table)} by name {rows}")
                self._copied_runs[table] |= runs
        finally:
            session.run("use memory; detach fetched")
