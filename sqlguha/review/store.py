"""The store as users see it: its queries, and all that can be done with a run."""

import os
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sqlguha.arrays import Array
from sqlguha.db.engine import Relation
from sqlguha.errors import InputError, plural
from sqlguha.logic.tables import CELL_NAMES
from sqlguha.report.exporting import export
from sqlguha.report.files import replacing
from sqlguha.review.protecting import protect
from sqlguha.review.publishing import page
from sqlguha.store.listings import LISTINGS
from sqlguha.store.loading import StoredRun
from sqlguha.store.reader import Reader, records

# These load all that mining needs, which the commands that only list rules do without.
if TYPE_CHECKING:
    from sqlguha.review.checking import Check
    from sqlguha.review.showing import Shown

File = str | os.PathLike[str]
REPORTED, _ATTRIBUTES = 5_000, 60
_MOST_DRAWN_CELLS = 500_000


class Store(Reader):
    """A store, open for reading. No run can be added to a file until it is closed.

    A `run` is by default the latest. A `source` is anything that `mine` takes as one.
    """

    def _counts(self, run: int, keys: Array) -> dict[str, list[tuple[Any, ...]]]:
        found = defaultdict(list)
        cells = self.some("rule_counts", run, keys).order("side, position, column_position")
        for rule_id, *cell in cells.project(
            "rule_id, side, category, column_category, row_count"
        ).fetchall():
            found[rule_id].append(tuple(cell))
        return found

    def show(
        self, rule_id: str, run: int | None = None, *, source: Any = None, rows: int = 5
    ) -> "Shown":
        """A rule of the latest run that has it. Its `rows` are read from the run's source."""
        from sqlguha.review import showing

        run, keys = self.find(rule_id, run)
        stored = self.load(run, keys)
        [row] = records(self.some(LISTINGS[stored.procedure].view, run, keys))
        counts = self._counts(run, keys)[row["rule_id"]] if stored.subjects else []
        shown = showing.stored_parts(stored, row, counts)
        return showing.with_rows(shown, stored, source, rows) if rows else shown

    def query(self, rule_id: str, run: int | None = None, *, source: Any = None) -> str:
        """SQL, in the source's own dialect, that returns a rule's counts."""
        from sqlguha.review import showing

        run, keys = self.find(rule_id, run)
        stored, tables = self.load(run, keys), None
        if LISTINGS[stored.procedure].view == "rules":
            [cells] = self.some("rule_cells", run, keys).project(", ".join(CELL_NAMES)).fetchall()
            [table] = self.some("rules", run, keys).project("a, b, c, d").fetchall()
            tables = np.array(cells).reshape(3, 3, 2, 1), np.array(table)
        return showing.query_of(stored, source, tables)

    def check(self, source: Any, run: int | None = None, *, strict: bool = False) -> "Check":
        """Judge a run's rules on other rows, with the categories that it stored.

        With `strict`, a rule fails if it misses a threshold, by however little.
        """
        from sqlguha.review.checking import check

        return check(self, run, source, strict)

    def apply(
        self,
        source: Any,
        run: int | None = None,
        *,
        key: str | None = None,
        where: str | None = None,
        by: str | None = None,
        limit: int | None = None,
    ) -> Relation:
        """A row for each of the source's rows and each chosen rule that fires for it.

        A row goes by its column `key`, by its basket's id, or else by its number from 1.
        """
        from sqlguha.review.applying import firings, tabled

        run, procedure = self.resolve(run)
        listing, keys = LISTINGS[procedure], self.keys(run, where, by, limit)
        columns = f"rule_id, {'succedent, ' * (listing.view == 'rules')}{listing.shown}, rule"
        chosen = self.some(listing.view, run, keys).project(columns)
        return tabled(chosen, keys, firings(self.load(run, keys), source, key), key or "row")

    def diff(
        self,
        old: int,
        new: int,
        *,
        by: str | None = None,
        limit: int | None = None,
        strict: bool = False,
    ) -> Relation:
        """The rules that are `new`, `gone`, `reversed`, `stronger` or `weaker` in the later run.

        `limit` keeps so many of each kind, those that changed most; `total` counts them all.
        With `strict`, a difference is listed even if chance could explain it.
        """
        from sqlguha.review.diffing import diff

        return diff(self, old, new, by, limit, strict)

    def export(
        self,
        file: File,
        run: int | None = None,
        *,
        where: str | None = None,
        by: str | None = None,
        limit: int | None = None,
    ) -> None:
        """Write a run's rules to a .csv, .json, .jsonl, .parquet or .xlsx file."""
        self.write(self.rules(run, where=where, by=by, limit=limit), file)

    def write(self, rows: Relation, file: File, source: Any = None) -> None:
        """Export the result of any query. Neither a run's source nor `source` is overwritten."""
        self.protect(file, source)
        export(rows, file)

    def protect(self, file: File, source: Any = None) -> None:
        """Refuse to write over the store, or over data that was mined."""
        protect(self, file, source)

    def report(
        self,
        file: File,
        run: int | None = None,
        *,
        where: str | None = None,
        by: str | None = None,
        limit: int | None = None,
    ) -> None:
        """Write one HTML page that works offline, with the first `limit` rules, or 5,000."""
        self.protect(file)
        if Path(file).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report is a web page. End the name {file} in .html.")
        run, procedure = self.resolve(run)
        listing = LISTINGS[procedure]
        [cells] = self.sql(
            f"select product(size) from guha_subjects where run_id = {run}"
        ).fetchall()[0]
        keys = self.keys(
            run,
            where,
            by,
            min(REPORTED if limit is None else limit, int(_MOST_DRAWN_CELLS // (cells or 1))),
        )
        stored, [facts] = self.load(run, keys), records(self.runs().filter(f"run_id = {run}"))
        rows = records(self.ordered(self.some(listing.view, run, keys), run, by))
        chosen = f"those where {where}, " * bool(where)
        selection = (
            f"This page shows only {len(rows):,} of the {facts['rule_count']:,}: {chosen}from the "
            f"highest {by or stored.task.get('top', {}).get('by') or listing.strength} down. "
            "Filters and sorting reach only those; `sqlguha export` gives them all."
        )
        facts["candidates"] = plural(int(facts["candidate_count"]), "possible pattern")
        counts = self._counts(run, keys) if stored.subjects else {}
        partial = selection * (len(rows) < facts["rule_count"])
        text = page(stored, facts, rows, counts, self._attributes(stored), partial)
        with replacing(file) as draft:
            draft.write_text(text, "utf-8")

    def _attributes(self, run: StoredRun) -> list[tuple[Any, ...]]:
        """Each with its commonest categories and its unknown rows; of items, only the commonest."""
        return self.sql(f"""
            select attribute, coalesce(array_to_string(counts[:8], ', '), '')
                || if(len(counts) > 8, ', …', ''), unknown
            from (
                select attribute, sum(row_count) filter (category is null) as unknown,
                    max(row_count) filter (category = 'present') as baskets,
                    list(format('{{}} ({{:,}})', category, row_count) order by -row_count, position)
                        filter (category is not null) as counts
                from categories where run_id = {run.run_id} group by attribute
            ) order by baskets desc nulls first, attribute limit {_ATTRIBUTES}
        """).fetchall()
