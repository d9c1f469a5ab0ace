"""One transaction on a server store, and the rows that go up and down in it, by column name."""

import sys
from collections.abc import Collection, Sequence

import numpy as np
import sqlalchemy as sa
from duckdb.sqltypes import DuckDBPyType

from sqlguha.engines.local import Session
from sqlguha.engines.spelling import name
from sqlguha.errors import StoreError
from sqlguha.store import waiting
from sqlguha.store.hosts import Row
from sqlguha.store.layout import Layout, duckdb_type, is_sent_as_text
from sqlguha.store.schema import Columns

PATIENCE = 600
"""Seconds to wait for a lock."""
_ROWS_AT_ONCE = 20_000
_LARGEST = sys.float_info.max
"""Stands for infinity on a host that has none."""


class Link:
    """Its methods know a table or view by the name that it has in a DuckDB store."""

    def __init__(self, connection: sa.Connection, layout: Layout, label: str) -> None:
        self.connection = connection
        self.layout = layout
        self.label = label
        self.notice = waiting.for_store(label, PATIENCE)

    def begin(self, *, writing: bool) -> None:
        if not self.layout.host.begin(self.connection, self.notice, PATIENCE, writing=writing):
            raise StoreError(
                f"Another run or program has held the store {self.label} for {PATIENCE} s."
            )

    def run(self, sql: str) -> None:
        with self.notice.if_slow():
            self.connection.exec_driver_sql(sql)

    def numbers(self, query: str) -> list[int]:
        """The result of a query for one column of whole numbers, without its NULLs."""
        with self.notice.if_slow():
            values = self.connection.exec_driver_sql(query).scalars()
        return [value for value in values if value is not None]

    def names(self) -> set[str]:
        """Of all the tables and views in the store's schema, whoever made them."""
        inspector = sa.inspect(self.connection)
        schema = self.layout.schema
        if schema and schema not in inspector.get_schema_names():
            return set()
        # In this order, no view that another run is making can be seen without its table.
        return {*inspector.get_view_names(schema), *inspector.get_table_names(schema)}

    def columns(self, relation: str) -> list[str]:
        """Of the table that holds a relation's rows."""
        return self._columns_of(self.layout.quoted_table(relation))

    def shown_columns(self, view: str) -> list[str]:
        """Of the server's own view, on top of that table."""
        return self._columns_of(self.layout.quoted_view(view))

    def _columns_of(self, quoted: str) -> list[str]:
        no_rows = f"select * from {quoted} where 1 = 0"
        with self.notice.if_slow(), self.connection.exec_driver_sql(no_rows) as result:
            return list(result.keys())

    def types(self, relation: str) -> dict[str, str]:
        """A DuckDB type for each column of the table that holds a relation's rows."""
        inspector = sa.inspect(self.connection)
        columns = inspector.get_columns(self.layout.table(relation), self.layout.schema)
        return {column["name"]: duckdb_type(column["type"]) for column in columns}

    def delete(self, relation: str, runs: Collection[int]) -> None:
        self.run(f"delete from {self.layout.quoted_table(relation)} where {_among(runs)}")

    def download(
        self,
        relation: str,
        columns: Sequence[str],
        runs: Collection[int],
        session: Session,
        table: str,
    ) -> None:
        """Add the rows of some runs to a DuckDB table, which gives them their types."""
        selected = ", ".join(map(self.layout.quote, columns))
        query = f"select {selected} from {self.layout.quoted_table(relation)} where {_among(runs)}"
        streamed = {"stream_results": True}
        with self.notice.if_slow():
            result = self.connection.exec_driver_sql(query, execution_options=streamed)
        for rows in result.partitions(_ROWS_AT_ONCE):
            by_column = zip(*rows, strict=True)
            portion = {
                column: np.array([_as_text(value) for value in values], object)
                for column, values in zip(columns, by_column, strict=True)
            }
            with session.lend("portion", portion):
                session.run(f"insert into {name(table)} by name from portion")

    def upload(self, relation: str, columns: Columns, session: Session, run_id: int) -> None:
        """Add the rows of a DuckDB store's only run, under a given id."""
        selected = ", ".join(self._as_sent(column, kind) for column, kind in columns.items())
        of_run = f"select * replace ({run_id} as run_id) from {relation}"
        result = session.connection.execute(f"select {selected} from ({of_run})")
        listed = ", ".join(map(self.layout.quote, columns))
        while rows := result.fetchmany(_ROWS_AT_ONCE):
            with self.notice.if_slow():
                self._insert(f"{self.layout.quoted_table(relation)} ({listed})", rows)

    def _as_sent(self, column: str, kind: DuckDBPyType) -> str:
        """DuckDB's SQL for a column's values, in a form that the host takes."""
        value = name(column)
        if kind.id in ("double", "float") and not self.layout.host.has_infinity:
            return f"case when isinf({value}) then sign({value}) * {_LARGEST!r} else {value} end"
        if is_sent_as_text(kind):
            return f"{value}::varchar"
        return value

    def _insert(self, target: str, rows: Sequence[Row]) -> None:
        self.layout.host.insert(self.connection, target, rows)


def _among(runs: Collection[int]) -> str:
    return f"run_id in ({', '.join(map(str, runs))})"


def _as_text(value: object) -> str | None:
    if value is None:
        return None
    if value == _LARGEST:
        return "inf"
    if value == -_LARGEST:
        return "-inf"
    return str(value)
