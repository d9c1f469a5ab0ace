"""A store of one test's own, in a file or on a server."""

from uuid import uuid4

import duckdb
import pytest

SERVERS = ["sqlite", "postgresql", "mysql"]
everywhere = pytest.mark.parametrize("engine", ["duckdb", *SERVERS], indirect=True)
on_servers = pytest.mark.parametrize("engine", SERVERS, indirect=True)


class ScratchStore:
    """It does not exist until a run is added at its `url`."""

    def __init__(self, engine, folder):
        self.engine = engine
        self.is_file = engine.name == "duckdb"
        self.prefix = f"p{uuid4().hex[:8]}_"
        if self.is_file:
            self.url = folder / "rules.duckdb"
            self.read_only_url = self.url
        else:
            self.url = f"{engine.admin_url}?prefix={self.prefix}"
            self.read_only_url = f"{engine.source['url']}?prefix={self.prefix}"

    def client(self, view, columns="*"):
        """A view or table, as the database's own client reads it."""
        if self.is_file:
            with duckdb.connect(self.url, read_only=True) as connection:
                return connection.sql(f"select {columns} from {view}").fetchall()
        if self.engine.name == "mysql":
            columns = columns.replace('"', "`")
        rows = self.engine.run(f"select {columns} from {self.prefix}{view}")
        return [tuple(row) for row in rows]
