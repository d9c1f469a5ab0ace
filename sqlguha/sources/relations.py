"""Tables, views, queries and relations of another DuckDB database."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import duckdb

from sqlguha.engines import inputs
from sqlguha.engines.database import no_table
from sqlguha.engines.local import Connection, Engine, Relation, is_one_query
from sqlguha.engines.spelling import name
from sqlguha.errors import listing, refusal
from sqlguha.sources.frames import REGISTERED
from sqlguha.sources.local import Loaded
from sqlguha.sources.typed import TypedSource
from sqlguha.task.model import SourceSpec


class _Table(NamedTuple):
    catalog: str
    schema: str
    name: str

    @property
    def spellings(self) -> list[tuple[str, ...]]:
        """The ways to name it, from the longest to the shortest."""
        return [(self.catalog, self.schema, self.name), (self.schema, self.name), (self.name,)]

    @property
    def usual_name(self) -> str:
        return self.name if self.schema == "main" else f"{self.schema}.{self.name}"


class DuckDbSource(TypedSource):
    """A relation of another DuckDB database. Its rows are streamed over, once."""

    def __init__(
        self,
        engine: Engine,
        spec: SourceSpec,
        origin: Connection | Relation,
        description: str,
        owned: bool = False,
    ) -> None:
        """A connection is `owned` if it was opened for this source, which then closes it."""
        super().__init__(engine, spec)
        self._origin = "source"
        """What the user's own query would select from."""
        self._owned = origin if owned and isinstance(origin, Connection) else None
        self.is_relation = isinstance(origin, Relation)
        self.description = f"{description}, {spec.table}" if spec.table else description
        try:
            if self._owned:
                inputs.log_files(self._owned)
            self._relation = origin if isinstance(origin, Relation) else self._select(origin)
            self._describe_relation()
            self.files = inputs.read_by(self._relation)
        except BaseException:
            self.close()
            raise

    def _describe_relation(self) -> None:
        names = list(self._relation.columns)
        if twice := {column for column in names if names.count(column) > 1}:
            raise refusal("source.query", f"gives {listing(twice)} twice. Rename one with AS.")
        # As a subquery, it has names that differ in more than letter case.
        self._relation = self._relation.project("*")
        self.describe(names, dict(zip(self._relation.columns, self._relation.types, strict=True)))
        for column, kind in self._types.items():
            if kind.id == "enum":
                [(_, values)] = kind.children
                self.orders[column] = cast("list[str]", values)

    def _select(self, connection: Connection) -> Relation:
        query = self.spec.query
        if query is None:
            return self._select_table(connection, self.spec.table)
        if not is_one_query(connection, query):
            raise refusal("source.query", "is not a single SELECT. Sources are only ever read.")
        self._origin = f"({query.strip().rstrip(';')}\n)"
        return connection.sql(query)

    def _select_table(self, connection: Connection, wanted: str | None) -> Relation:
        """A database's only table need not be named."""
        rows = connection.execute(
            "select table_catalog, table_schema, table_name from information_schema.tables"
        ).fetchall()
        tables = [_Table(*row) for row in rows]
        if wanted is None:
            if len(tables) != 1:
                names = [table.name for table in tables]
                raise refusal("source.table", str(no_table(None, "", names)))
            wanted = tables[0].name
        for table in tables:
            for parts in table.spellings:
                if ".".join(parts).casefold() != wanted.casefold():
                    continue
                self._origin = ".".join(map(name, parts))
                try:
                    return connection.sql(f"from {self._origin}")
                except duckdb.CatalogException:  # it is in a schema off the search path
                    continue
        names = [table.usual_name for table in tables]
        raise refusal("source.table", str(no_table(wanted, wanted, names)))

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        rows = self._relation.project(self.selected(columns))
        self.engine.connection.register("stream", rows.__arrow_c_stream__())
        self.engine.run("create table copied as from stream")
        if self._owned:
            self.files = list(dict.fromkeys([*self.files, *inputs.logged_files(self._owned)]))
        self.close()
        remark = REGISTERED if self._origin == "source" else f"For DuckDB: {self.description}."
        return replace(self.converted("copied", columns, self._origin), remark=remark)

    def close(self) -> None:
        if self._owned:
            self._owned.close()
