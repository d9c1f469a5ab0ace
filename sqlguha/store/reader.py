"""Reading a store."""

import json
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Self

import duckdb
import numpy as np

from sqlguha import arguments
from sqlguha.arrays import Array
from sqlguha.engines.local import Relation, is_one_query, reason
from sqlguha.engines.relations import rows_of
from sqlguha.engines.spelling import constants, name
from sqlguha.errors import InputError, listing, suggest
from sqlguha.procedures import registry
from sqlguha.procedures.viewing import KEY_OF_ID
from sqlguha.store import ordering, schema, views, writer
from sqlguha.store.access import Access
from sqlguha.store.loading import StoredRun, load_run
from sqlguha.store.ordering import Order
from sqlguha.store.record import Record
from sqlguha.store.why import RULE_ID, Why, why

if TYPE_CHECKING:
    from sqlguha.procedures.base import Procedure

MOST_ROWS = 2**61
"""No database takes a LIMIT much beyond this."""


class Reader(Access):
    """Queries on a store, which stays open for reading until it is closed."""

    _table_numbers = count()

    @classmethod
    def in_memory(cls, record: Record, run_id: int) -> Self:
        """A store of one run."""
        store = cls(None)
        writer.write(store.session, record, "memory", run_id)
        return store

    @classmethod
    def without_views(cls, record: Record, run_id: int) -> Self:
        """The same with only the view `runs`, which saves most of the time."""
        store = cls(None)
        schema.migrate(store.session, 0, with_views=False)
        store.session.run(f"create view runs as {views.common()['runs']}")
        writer.write(store.session, record, "memory", run_id)
        return store

    @classmethod
    def rules_of(cls, record: Record, run_id: int) -> Relation:
        """A run's rules, in its own order."""
        session = cls.without_views(record, run_id).session
        ids = constants(f"r{key:016x}" for key in record.rules.keys.tolist())
        order = f"order by list_position([{ids}]::varchar[], rule_id)"
        procedure = registry.named(record.procedure)
        query = f"from {procedure.listing.view} {order}"
        return session.connection.sql(views.inlined(query, procedure))

    def sql(self, query: str) -> Relation:
        """A DuckDB relation: call `fetchall()`, `df()`, `pl()` or `to_arrow_table()` on it."""
        self._fetch_for(arguments.text("query", query, example="select * from rules"))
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
        if arguments.text("query", query, example="frontier") not in queries:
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
        run = self.run_id(run)
        if limit is None:
            return self._chosen(run, where, by, None)
        keys = self.keys(run, where, by, limit)
        return self.ordered(
            self.rows_of_rules(self.procedure(run).listing.view, run, keys), run, by
        )

    def _chosen(self, run: int, where: str | None, by: str | None, limit: int | None) -> Relation:
        view = self.procedure(run).listing.view
        if where is not None:
            self._fetch_for(arguments.text("where", where, example="lift > 2"))
        self._fetch_for(view, run)
        # The line break ends any comment in the user's text.
        chosen = self._relation(f"from {view} where run_id = {run} and ({where or 'true'}\n)")
        ordered = self.ordered(chosen, run, by)
        if limit is None:
            return ordered
        return ordered.limit(min(arguments.whole_number("limit", limit), MOST_ROWS))

    def order(self, run: int | None, by: str | None) -> Order:
        """How a run's rules are listed: by default as the run ranked them. `str` gives words."""
        run = self.run_id(run)
        listed = self.procedure(run).listing
        if by is not None and arguments.text("by", by, example="lift"):
            return ordering.asked_for(listed, by, self._relation(f"from {listed.view}").columns)
        [task] = self.session.row(f"select task from runs where run_id = {run}")
        top = json.loads(task).get("top") or {}
        # It may have been ranked by a measure that is not registered now.
        is_known = top.get("by") in self.procedure(run).ranking_measures()
        return ordering.as_mined(listed, top["by"] if is_known else None)

    def ordered(self, rules: Relation, run: int, by: str | None) -> Relation:
        return rules.order(self.order(run, by).sql(self.procedure(run).listing))

    def keys(self, run: int, where: str | None, by: str | None, limit: int | None) -> Array:
        """Those of the rules that `rules` would list, in order.

        It is quick, since a rule's text is put together only if `where` or `by` names it.
        """
        rows = rows_of(self._chosen(run, where, by, limit).project(KEY_OF_ID))
        return np.fromiter((key for (key,) in rows), np.int64)

    def query_for_measure(self, run: int, measure: str) -> str:
        """A query for each rule's key and its value of a measure."""
        view = self.procedure(run).listing.view
        self._fetch_for(view, run)
        query = f"select rule_id, {name(measure)}::double from {view} where run_id = {run}"
        return views.inlined(query, self.procedure(run), keyed=True)

    def numeric_columns(self, view: str) -> list[str]:
        types = self.session.types(f"select * exclude (run_id) from {view}")
        numeric = ("double", "bigint", "integer")
        return [column for column, kind in types.items() if kind.id in numeric]

    def temporary_table(self, query: str) -> str:
        """The name of a temporary table with a query's rows."""
        table = f"kept_{next(self._table_numbers)}"
        self.session.run(f"create temp table {table} as {query}")
        return table

    def query_for_rules(self, view: str, run: int, keys: Array) -> str:
        """A query for a view's rows of some rules, which makes the texts of no others."""
        with self.session.lend("lent", {"key": keys}):
            wanted = self.temporary_table("from lent")
        self._fetch_for(view, run)
        storage = self.procedure(run).storage
        of_rules = f"where run_id = {run} and rule_key in (from {wanted})"
        by_rule = [storage.table, *storage.details, "guha_tests"]
        narrow_tables = {table: f"from main.{table} {of_rules}" for table in by_rule}
        numbers = ", ".join(f"{role}_no" for role in storage.roles)
        # Without `main.`, this reads the narrow table that stands in for the stored one.
        used = f"select unnest([{numbers}]) from {storage.table}"
        narrow_tables["guha_cedents"] = (
            f"from main.guha_cedents where run_id = {run} and cedent_no in ({used})"
        )
        return views.inlined(f"from {view}", self.procedure(run), narrow_tables)

    def rows_of_rules(self, view: str, run: int, keys: Array) -> Relation:
        return self.session.connection.sql(self.query_for_rules(view, run, keys))

    def find(self, rule_id: str, run: int | None) -> tuple[int, Array]:
        """The given run, or else the latest that has the rule; and the rule's key."""
        rule_id = arguments.text("rule_id", rule_id, example="r27538a1c0b9e44fb").strip().lower()
        if not RULE_ID.fullmatch(rule_id):
            raise InputError(f"{rule_id[:40]!r} is no rule_id. `sqlguha rules` lists them.")
        key = int(rule_id[1:], 16)
        if run is None:
            known = registry.names()
            runs = [one for one, procedure in self._procedures.items() if procedure in known]
        else:
            runs = [self.run_id(run)]
        for run_id in runs:
            table = self.procedure(run_id).storage.table
            self._fetch_for(table, run_id)
            if self.session.rows(f"from {table} where run_id = {run_id} and rule_key = {key}"):
                return run_id, np.array([key])
        where = "this store" if run is None else f"run {run}"
        raise InputError(f"There is no rule {rule_id} in {where}. `sqlguha rules` lists them.")

    def load(self, run: int, keys: Array | None = None) -> StoredRun:
        procedure = self.procedure(run)
        self._fetch_for(None, run)
        return load_run(self.session, run, procedure, keys)

    def why(self, rule: str, run: int | None = None) -> Why:
        """How a rule, given by its text or its id, follows from the prime rules of a run."""
        arguments.text("rule", rule, example="x(a) ⇒ y(b)")
        run = self.run_id(run)
        self._fetch_for(None, run)
        if RULE_ID.search(rule):  # the id may be that of another run's rule
            self._fetch_for("rules")
        return why(self.session, run, rule)

    @cached_property
    def _procedures(self) -> dict[int, str]:
        """The name of each run's procedure, from the latest run back."""
        return dict(self.session.rows("select run_id, procedure from runs order by 1 desc"))

    def run_id(self, run: int | None) -> int:
        """The given run if the store has it, or else by default the latest."""
        runs = self._procedures
        run = max(runs) if run is None else arguments.whole_number("run", run)
        if run not in runs:
            raise InputError(f"There is no run {run}. The latest are {listing(map(str, runs))}.")
        return run

    def procedure(self, run: int | None) -> "Procedure":
        run = self.run_id(run)
        procedure = self._procedures[run]
        if procedure not in registry.names():
            raise InputError(
                f"Run {run} was mined by the procedure {procedure!r}, which is not registered. "
                "Register it first, or query its view with `sqlguha sql`."
            )
        return registry.named(procedure)
