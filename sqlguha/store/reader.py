"""Reading a store."""

import os
from typing import Any, Self

import duckdb

from sqlguha.db.engine import Relation, Session, connect, is_one_query, pass_on_ctrl_c, reason
from sqlguha.db.spelling import name
from sqlguha.errors import InputError, listing, suggest
from sqlguha.store import schema, writer
from sqlguha.store.files import attach, store_path
from sqlguha.store.record import Record


def rows_of(relation: Relation) -> list[tuple[Any, ...]]:
    """The rows of a user's query, which can still fail while it runs."""
    # Python gets a moment with a time zone only through pytz, which is not a dependency.
    zoned = any("TIME ZONE" in str(kind) for kind in relation.types)
    selected = (
        f"#{place}::varchar" if "TIME ZONE" in str(kind) else f"#{place}"
        for place, kind in enumerate(relation.types, 1)
    )
    try:
        return (relation.project(", ".join(selected)) if zoned else relation).fetchall()
    except (duckdb.Error, RuntimeError) as error:
        pass_on_ctrl_c(error)
        raise InputError(f"The query failed: {reason(error)}") from None


class Store:
    """A store, open for reading. No run can be added to it until it is closed."""

    def __init__(self, path: str | os.PathLike[str] | None = "rules.duckdb") -> None:
        self._session = Session(connect())
        if path is None:
            return
        try:
            file = store_path(path)
            if not file.is_file():
                raise InputError(f"There is no store {file}. Mine first, or name another store.")
            attach(self._session, file, read_only=True)
            if not schema.format_of(self._session, str(file)):
                raise InputError(f"The store {file} holds no run. Mine first.")
        except BaseException:
            self.close()
            raise

    @classmethod
    def in_memory(cls, record: Record, run_id: int) -> Self:
        """A store of one run."""
        store = cls(None)
        writer.write(store._session, record, "memory", run_id)
        return store

    def sql(self, query: str) -> Relation:
        """A DuckDB relation: call `fetchall()`, `df()`, `pl()` or `to_arrow_table()` on it."""
        connection = self._session.connection
        try:
            if not is_one_query(connection, query):
                raise InputError("Give a single SELECT: the store is open for reading only.")
            relation = connection.sql(query)
            _ = relation.columns  # binds the query, so that a wrong name is reported here
        except duckdb.Error as error:
            raise InputError(f"The query failed: {reason(error)}") from None
        return relation

    def named(self, query: str) -> Relation:
        """The result of a ready-made query."""
        queries = schema.ready_made_queries()
        if query not in queries:
            raise InputError(f"No ready-made query {query!r}. {suggest(query, queries)}")
        return self.sql(queries[query])

    def runs(self) -> Relation:
        return self.sql("from runs order by run_id")

    def rules(
        self,
        run: int | None = None,
        *,
        where: str | None = None,
        by: str = "lift",
        limit: int | None = None,
    ) -> Relation:
        """The rules of a run, by default the latest, from the highest `by` down."""
        ids = [
            run_id for (run_id,) in self._session.rows("select run_id from runs order by 1 desc")
        ]
        if run is not None and run not in ids:
            raise InputError(f"There is no run {run}. The latest are {listing(map(str, ids))}.")
        if by not in (columns := self.sql("from rules").columns):
            raise InputError(f"Rules have no column {by!r} to sort by. {suggest(by, columns)}")
        return self.sql(
            f"from rules where run_id = {int(ids[0] if run is None else run)}"
            f" and ({where or 'true'}\n) order by {name(by)} desc, a desc, rule_id"
            + ("" if limit is None else f" limit {int(limit)}")
        )

    def close(self) -> None:
        self._session.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
