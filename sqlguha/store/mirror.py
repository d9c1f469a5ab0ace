"""Reading a server store through DuckDB, with the same views as a file."""

from sqlguha.engines.local import Session
from sqlguha.store import schema
from sqlguha.store.server import Server


class Mirror:
    """Copies into an empty DuckDB database what a query needs of the runs that a server has now."""

    def __init__(self, session: Session, server: Server) -> None:
        self._session = session
        self._server = server
        with server.reading() as contents:
            self.runs = set(contents.runs())
        schema.migrate(session, 0)
        tables = schema.table_columns(schema.current_format())
        self._copied: dict[str, set[int]] = {table: set() for table in tables}
        self.need("runs")

    def need(self, query: str | None, run: int | None = None) -> None:
        """The tables that a query reads, or all; for one run, or all."""
        runs = self.runs if run is None else {run}
        named = self._copied.keys() if query is None else schema.names_behind(query)
        lacking = {
            table: runs - copied
            for table, copied in self._copied.items()
            if table in named and not runs <= copied
        }
        if lacking:
            self._copy(lacking)

    def _copy(self, lacking: dict[str, set[int]]) -> None:
        session = self._session
        session.run("attach ':memory:' as fetched; use fetched")
        try:
            with self._server.reading() as contents:
                contents.load(session, set().union(*lacking.values()), lacking)
            for table, runs in lacking.items():
                rows = f"from {table} where run_id in {sorted(runs)}"
                session.run(f"insert into memory.{table} by name {rows}")
                self._copied[table] |= runs
        finally:
            session.run("use memory; detach fetched")
