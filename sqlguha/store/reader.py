"""Reading a store."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb

from sqlguha.db.engine import Relation, Session, connect, is_one_query, pass_on_ctrl_c, reason
from sqlguha.db.spelling import name
from sqlguha.errors import InputError, listing, suggest
from sqlguha.store import schema, targets, writer
from sqlguha.store.files import attach
from sqlguha.store.listings import LISTINGS
from sqlguha.store.record import Record
from sqlguha.store.why import RULE_ID, Why, why

if TYPE_CHECKING:
    from sqlguha.store.server import Mirror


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
    """A store, open for reading. No run can be added to a file until it is closed."""

    def __init__(self, path: str | os.PathLike[str] | None = "rules.duckdb") -> None:
        self._session = Session(connect())
        self._mirror: Mirror | None = None
        if path is None:
            return
        try:
            store = targets.locate(path)
            file = store if isinstance(store, Path) else store.file
            if file and not Path(file).is_file():
                raise InputError(f"There is no store {file}. Mine first, or name another store.")
            if isinstance(store, Path):
                attach(self._session, store, read_only=True)
                has_runs = bool(schema.format_of(self._session, str(store)))
            else:
                from sqlguha.store import server  # loads SQLAlchemy, which files do without

                self._mirror = server.Mirror(self._session, store)
                has_runs = bool(self._mirror.runs)
            if not has_runs:
                raise InputError(f"The store {targets.label(store)} holds no run. Mine first.")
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
        self._need(query)
        return self._relation(query)

    def _need(self, query: str | None, run: int | None = None) -> None:
        if self._mirror:
            self._mirror.need(query, run)

    def _relation(self, query: str) -> Relation:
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
        by: str | None = None,
        limit: int | None = None,
    ) -> Relation:
        """The rules of a run, by default the latest, from the highest `by` down."""
        run, procedure = self._run(run)
        view, strength, size, _ = LISTINGS[procedure]
        if by and by not in (columns := self._relation(f"from {view}").columns):
            raise InputError(f"Rules have no column {by!r} to sort by. {suggest(by, columns)}")
        self._need(view, run)
        self._need(where or "")
        return self._relation(
            f"from {view} where run_id = {run} and ({where or 'true'}\n)"
            f" order by {name(by) if by else strength} desc, {size} desc, rule_id"
            + ("" if limit is None else f" limit {int(limit)}")
        )

    def procedure(self, run: int | None = None) -> str:
        """That of a run, by default the latest."""
        return self._run(run)[1]

    def why(self, rule: str, run: int | None = None) -> Why:
        """How a rule, given by its text or its id, follows from the prime rules of a run."""
        run = self._run(run)[0]
        self._need(None, run)
        self._need("rules" if RULE_ID.search(rule) else "")
        return why(self._session, run, rule)

    def _run(self, run: int | None) -> tuple[int, str]:
        found = dict(self._session.rows("select run_id, procedure from runs order by 1 desc"))
        if run is not None and run not in found:
            raise InputError(f"There is no run {run}. The latest are {listing(map(str, found))}.")
        run = max(found) if run is None else int(run)
        return run, found[run]

    def close(self) -> None:
        self._session.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
