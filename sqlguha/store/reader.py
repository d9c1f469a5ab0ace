"""Reading a store."""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any, Self

import duckdb
import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Relation, is_one_query, pass_on_ctrl_c, reason
from sqlguha.engines.spelling import constants, name
from sqlguha.errors import InputError, listing, suggest
from sqlguha.store import arguments, ordering, schema, writer
from sqlguha.store.access import Access
from sqlguha.store.listings import LISTINGS
from sqlguha.store.loading import StoredRun, load_run
from sqlguha.store.ordering import Order
from sqlguha.store.record import Record
from sqlguha.store.why import RULE_ID, Why, why

_KEY = "('0x' || rule_id[2:])::bigint"
_MOST_ROWS = 2**61
"""DuckDB refuses a LIMIT much beyond this."""
_BY_RULE = ("guha_tests", "guha_cells", "guha_fourfolds", "guha_distributions")


def rows_of(relation: Relation) -> Iterator[tuple[Any, ...]]:
    """The rows of a user's query, which can still fail while it runs."""
    # Python gets a moment with a time zone only through pytz, which is not a dependency.
    zoned = any("TIME ZONE" in str(kind) for kind in relation.types)
    selected = (
        f"#{place}::varchar" if "TIME ZONE" in str(kind) else f"#{place}"
        for place, kind in enumerate(relation.types, 1)
    )
    try:
        yield from (relation.project(", ".join(selected)) if zoned else relation).iter_rows()
    except (duckdb.Error, RuntimeError) as error:
        pass_on_ctrl_c(error)
        raise InputError(f"The query failed: {reason(error)}") from None


def records(relation: Relation) -> list[dict[str, Any]]:
    return [dict(zip(relation.columns, row, strict=True)) for row in rows_of(relation)]


class Reader(Access):
    """Queries on a store, which stays open for reading until it is closed."""

    _kept = count()

    @classmethod
    def in_memory(cls, record: Record, run_id: int) -> Self:
        """A store of one run."""
        store = cls(None)
        writer.write(store.session, record, "memory", run_id)
        return store

    @classmethod
    def rules_of(cls, record: Record, run_id: int) -> Relation:
        """A run's rules, in its own order. For one query, making the views would take longest."""
        session = cls(None).session
        schema.migrate(session, 0, with_views=False)
        writer.write(session, record, "memory", run_id)
        ids = constants(f"r{key:016x}" for key in record.rules.keys.tolist())
        order = f"order by list_position([{ids}]::varchar[], rule_id)"
        return session.connection.sql(
            schema.with_views(f"from {LISTINGS[record.procedure].view} {order}")
        )

    def sql(self, query: str) -> Relation:
        """A DuckDB relation: call `fetchall()`, `df()`, `pl()` or `to_arrow_table()` on it."""
        self._need(arguments.text("query", query, "select * from rules"))
        return self._relation(query)

    def _relation(self, query: str) -> Relation:
        connection = self.session.connection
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
        if arguments.text("query", query, "frontier") not in queries:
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
        """The rules of a run, by default the latest, with the strongest by `by` first.

        `by` is a column, which `asc` or `desc` may follow, as in "lift asc".
        """
        run, procedure = self.resolve(run)
        if limit is None:
            return self._chosen(run, where, by, None)
        keys = self.keys(run, where, by, limit)
        return self.ordered(self.some(LISTINGS[procedure].view, run, keys), run, by)

    def _chosen(self, run: int, where: str | None, by: str | None, limit: int | None) -> Relation:
        run, procedure = self.resolve(run)
        view = LISTINGS[procedure].view
        if where is not None:
            self._need(arguments.text("where", where, "lift > 2"))
        self._need(view, run)
        chosen = self._relation(f"from {view} where run_id = {run} and ({where or 'true'}\n)")
        ordered = self.ordered(chosen, run, by)
        if limit is None:
            return ordered
        return ordered.limit(min(arguments.whole_number("limit", limit), _MOST_ROWS))

    def order(self, run: int | None, by: str | None) -> Order:
        """How a run's rules are listed: by default as the run ranked them. `str` gives words."""
        run, procedure = self.resolve(run)
        if by is not None and arguments.text("by", by, "lift"):
            return ordering.asked_for(
                by, self._relation(f"from {LISTINGS[procedure].view}").columns
            )
        [task] = self.session.row(f"select task from runs where run_id = {run}")
        top = json.loads(task).get("top") or {}
        return ordering.as_mined(LISTINGS[procedure], top.get("by"))

    def ordered(self, rules: Relation, run: int, by: str | None) -> Relation:
        procedure = self.resolve(run)[1]
        return rules.order(self.order(run, by).sql(LISTINGS[procedure]))

    def keys(self, run: int, where: str | None, by: str | None, limit: int | None) -> Array:
        """Of the chosen rules, in order. Their texts are not made unless they are asked about."""
        found = rows_of(self._chosen(run, where, by, limit).project(_KEY))
        return np.fromiter((key for (key,) in found), np.int64)

    def measured(self, run: int, measure: str) -> str:
        """A query for each rule's key and its value of a measure."""
        self._need(view := LISTINGS[self.resolve(run)[1]].view, run)
        rest = f"{name(measure)}::double from {view} where run_id = {run}"
        return schema.with_views(f"select rule_id, {rest}", keyed=True)

    def numeric_columns(self, view: str) -> list[str]:
        types = self.session.types(f"select * exclude (run_id) from {view}")
        return [c for c, kind in types.items() if kind.id in ("double", "bigint", "integer")]

    def keep(self, query: str) -> str:
        """The name of a temporary table with a query's rows."""
        table = f"kept_{next(self._kept)}"
        self.session.run(f"create temp table {table} as {query}")
        return table

    def narrowed(self, view: str, run: int, keys: Array) -> str:
        """A query for a view's rows of some rules, which makes the texts of no others."""
        with self.session.lend("lent", {"key": keys}):
            wanted = self.keep("from lent")
        self._need(view, run)
        table = LISTINGS[self.resolve(run)[1]].table
        numbers = ", ".join(c for c in self.session.types(f"from {table}") if c.endswith("_no"))
        of_rules = f"where run_id = {run} and rule_key in (from {wanted})"
        tables = {ruled: f"from main.{ruled} {of_rules}" for ruled in (table, *_BY_RULE)}
        used = f"select unnest([{numbers}]) from {table}"
        of_cedents = f"where run_id = {run} and cedent_no in ({used})"
        tables["guha_cedents"] = f"from main.guha_cedents {of_cedents}"
        return schema.with_views(f"from {view}", tables)

    def some(self, view: str, run: int, keys: Array) -> Relation:
        return self.session.connection.sql(self.narrowed(view, run, keys))

    def find(self, rule_id: str, run: int | None) -> tuple[int, Array]:
        """The given run, or else the latest that has the rule; and the rule's key."""
        rule_id = arguments.text("rule_id", rule_id, "r27538a1c0b9e44fb").strip().lower()
        if not RULE_ID.fullmatch(rule_id):
            raise InputError(f"{rule_id[:40]!r} is no rule_id. `sqlguha rules` lists them.")
        key = int(rule_id[1:], 16)
        runs = self.session.rows("select run_id, procedure from runs order by 1 desc")
        for own, procedure in runs if run is None else [self.resolve(run)]:
            self._need(table := LISTINGS[procedure].table, own)
            if self.session.rows(f"from {table} where run_id = {own} and rule_key = {key}"):
                return own, np.array([key])
        where = "this store" if run is None else f"run {run}"
        raise InputError(f"There is no rule {rule_id} in {where}. `sqlguha rules` lists them.")

    def load(self, run: int, keys: Array | None = None) -> StoredRun:
        table = LISTINGS[self.resolve(run)[1]].table
        self._need(None, run)
        return load_run(self.session, run, table, keys)

    def source_paths(self) -> list[tuple[str, str]]:
        """The folder and the pattern of each file that a run was mined from."""
        found = self.sql(
            "select coalesce(folder, '.'), task from runs left join guha_origins using (run_id)"
        )
        sources = [
            (folder, json.loads(task).get("source", {})) for folder, task in found.fetchall()
        ]
        return [(folder, path) for folder, source in sources for path in source.get("path") or ()]

    def why(self, rule: str, run: int | None = None) -> Why:
        """How a rule, given by its text or its id, follows from the prime rules of a run."""
        arguments.text("rule", rule, "x(a) ⇒ y(b)")
        run = self.resolve(run)[0]
        self._need(None, run)
        self._need("rules" if RULE_ID.search(rule) else "")
        return why(self.session, run, rule)

    def resolve(self, run: int | None) -> tuple[int, str]:
        found = dict(self.session.rows("select run_id, procedure from runs order by 1 desc"))
        run = max(found) if run is None else arguments.whole_number("run", run)
        if run not in found:
            raise InputError(f"There is no run {run}. The latest are {listing(map(str, found))}.")
        return run, found[run]
