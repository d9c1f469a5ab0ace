"""The result of mining one task."""

from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING

from sqlguha.api.store import Store
from sqlguha.engines.local import Relation
from sqlguha.errors import InputError
from sqlguha.render.files import File
from sqlguha.render.pages import render
from sqlguha.results.summary import best_rules, notes_of, summary
from sqlguha.store.record import Record
from sqlguha.store.why import Why

if TYPE_CHECKING:
    import pandas

    from sqlguha.results.checking import Check
    from sqlguha.results.showing import Shown


class Run:
    """Its queries see the store's views with this run alone, and never hold the store's file."""

    def __init__(self, record: Record, run_id: int, store: str | None, data: object = None) -> None:
        """`data` is the source, if that was a Python object."""
        self._record = record
        self._data = data
        self.run_id = run_id
        self.store = store
        self.status = record.status
        """`complete`, or `incomplete` if a limit stopped the search."""
        self.row_count = record.row_count
        self.candidate_count = record.candidate_count
        self.stopped_at = record.stopped_at
        self.seconds = record.seconds
        self.notes = notes_of(record)

    @cached_property
    def _views(self) -> Store:
        return Store.in_memory(self._record, self.run_id)

    def __len__(self) -> int:
        return len(self._record.rules)

    def __repr__(self) -> str:
        return f"<Run {self.run_id}: {len(self):,} rules, {self.status}>"

    def __str__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """What the command line prints."""
        return str(summary(self._record, self.run_id, self.store))

    def _repr_html_(self) -> str:
        return render("run.html", summary=summary(self._record, self.run_id, self.store))

    def show(self, rule_id: str, *, source: object = None, rows: int = 5) -> "Shown":
        """One rule in words, with its table and some of its rows."""
        return self._views.show(rule_id, source=self._data if source is None else source, rows=rows)

    def query(self, rule_id: str, *, source: object = None) -> str:
        """SQL, in the source's own dialect, that returns a rule's counts."""
        return self._views.query(rule_id, source=self._data if source is None else source)

    def check(self, source: object, *, strict: bool = False) -> "Check":
        """Judge the rules on other rows; `strict` is as in `Store.check`."""
        return self._views.check(source, strict=strict)

    def apply(
        self,
        source: object,
        *,
        key: str | None = None,
        where: str | None = None,
        by: str | None = None,
        limit: int | None = None,
        unconfirmed: bool = False,
    ) -> Relation:
        """Which rules fire for each row, as in `Store.apply`."""
        return self._views.apply(
            source, key=key, where=where, by=by, limit=limit, unconfirmed=unconfirmed
        )

    def export(
        self,
        file: File,
        *,
        where: str | None = None,
        by: str | None = None,
        limit: int | None = None,
    ) -> None:
        """Write the rules to a .csv, .json, .jsonl, .parquet or .xlsx file."""
        self._views.export(file, where=where, by=by, limit=limit)

    def report(
        self,
        file: File,
        *,
        where: str | None = None,
        by: str | None = None,
        limit: int | None = None,
    ) -> None:
        """Write one HTML page that works offline, with the first `limit` rules, or 5,000."""
        self._views.report(file, where=where, by=by, limit=limit)

    def sql(self, query: str) -> Relation:
        """A DuckDB relation: call `fetchall()`, `df()`, `pl()` or `to_arrow_table()` on it."""
        return self._views.sql(query)

    def rules(
        self, *, where: str | None = None, by: str | None = None, limit: int | None = None
    ) -> Relation:
        """The rules, strongest first: by `by`, or else as the run itself ranked them."""
        return self._views.rules(where=where, by=by, limit=limit)

    def best(self, count: int = 10) -> Relation:
        """The first findings: strong rules, each of which adds something to those before it."""
        if not isinstance(count, Integral) or count < 0:
            raise InputError("best takes a whole number of rules, as in best(10).")
        return best_rules(self._record, self.run_id, count)

    def why(self, rule: str) -> Why:
        """How a rule, given by its text or its id, follows from the prime rules."""
        return self._views.why(rule)

    def to_pandas(self) -> "pandas.DataFrame":
        """All the rules, in the order of `rules()`."""
        frame: pandas.DataFrame = self.rules().df()
        return frame
