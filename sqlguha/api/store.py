"""The store as users see it: its queries, and all that can be done with a run."""

from typing import TYPE_CHECKING

import numpy as np

from sqlguha import arguments
from sqlguha.engines.local import Relation
from sqlguha.errors import InputError
from sqlguha.logic.rules import FILLING_MODES
from sqlguha.logic.tables import CELL_NAMES
from sqlguha.render.files import File, output_path, replacing
from sqlguha.store.reader import MOST_ROWS, Reader

# Each method imports what it needs, so that the commands that only list rules start quickly.
if TYPE_CHECKING:
    from sqlguha.results.checking import Check
    from sqlguha.results.showing import Shown


def _flag(argument: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_):
        raise arguments.wrong_type(argument, "True or False", value)
    return bool(value)


def _both(where: str | None, test: str) -> str:
    """A caller's filter, narrowed by a further test."""
    if where is None or not arguments.text("where", where, example="lift > 2"):
        return test
    return f"({where}\n) and {test}"


class Store(Reader):
    """A store, open for reading. No run can be added to a file until it is closed.

    A `run` is by default the latest. A `source` is anything that `mine` takes as one.
    """

    def show(
        self, rule_id: str, run: int | None = None, *, source: object = None, rows: int = 5
    ) -> "Shown":
        """A rule of the latest run that has it. Its `rows` are read from the run's source."""
        from sqlguha.results import showing
        from sqlguha.results.accounts import accounts_of

        rows = min(arguments.whole_number("rows", rows), MOST_ROWS)
        run, keys = self.find(rule_id, run)
        stored = self.load(run, keys)
        [rule] = accounts_of(self, stored)
        if not rows:
            return showing.stored_parts(stored, rule)
        return showing.with_rows(stored, rule, source, rows)

    def query(self, rule_id: str, run: int | None = None, *, source: object = None) -> str:
        """SQL, in the source's own dialect, that returns a rule's counts."""
        from sqlguha.results.queries import FilledIn, query_of

        run, keys = self.find(rule_id, run)
        stored = self.load(run, keys)
        filled_in = None
        if stored.missing in FILLING_MODES:
            [cells] = (
                self.rows_of_rules("rule_cells", run, keys)
                .project(", ".join(CELL_NAMES))
                .fetchall()
            )
            [table] = self.rows_of_rules("rules", run, keys).project("a, b, c, d").fetchall()
            filled_in = FilledIn(np.array(cells).reshape(3, 3, 2, 1), np.array(table))
        return query_of(stored, source, filled_in)

    def check(self, source: object, run: int | None = None, *, strict: bool = False) -> "Check":
        """Judge a run's rules on other rows, with the categories that it stored.

        With `strict`, a rule fails if it misses a threshold, by however little.
        """
        from sqlguha.results.checking import check

        return check(self, run, source, _flag("strict", strict))

    def apply(
        self,
        source: object,
        run: int | None = None,
        *,
        key: str | None = None,
        where: str | None = None,
        by: str | None = None,
        limit: int | None = None,
        unconfirmed: bool = False,
    ) -> Relation:
        """A row for each of the source's rows and each chosen rule that fires for it.

        A row goes by its column `key`, by its basket's id, or else by its number from 1.
        Rules that failed their holdout are left out, unless `unconfirmed` asks for them.
        """
        from sqlguha.results.applying import firings, tabled

        unconfirmed = _flag("unconfirmed", unconfirmed)
        if key is not None:
            arguments.text("key", key, example="id")
        run = self.run_id(run)
        listing = self.procedure(run).listing
        columns = ["rule_id", "succedent"] if listing.is_if_then else ["rule_id"]
        columns += listing.shown
        [held_out] = self.session.row(f"select holdout_rows from runs where run_id = {run}")
        if held_out:
            columns.append("confirmed")
            if not unconfirmed:
                where = _both(where, "confirmed")
        keys = self.keys(run, where, by, limit)
        chosen = self.rows_of_rules(listing.view, run, keys).project(", ".join([*columns, "rule"]))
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
        from sqlguha.results.diffing import differences

        old = arguments.whole_number("old", old)
        new = arguments.whole_number("new", new)
        if by is not None:
            arguments.text("by", by, example="lift")
        if limit is not None:
            limit = min(arguments.whole_number("limit", limit), MOST_ROWS)
        return differences(self, old, new, by, limit, _flag("strict", strict)).changes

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

    def write(self, rows: Relation, file: File, source: object = None) -> None:
        """Export the result of any query. Neither a run's source nor `source` is overwritten."""
        from sqlguha.results.exporting import export

        if not isinstance(rows, Relation):
            raise arguments.wrong_type("rows", "the result of a query, such as rules()", rows)
        self.protect(file, source)
        export(rows, file)

    def protect(self, file: File, source: object = None) -> None:
        """Refuse to write over the store, or over data that was mined."""
        from sqlguha.results.protecting import protect

        protect(self, output_path(file), source)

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
        from sqlguha.results.publishing import page

        self.protect(file)
        if output_path(file).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report is a web page. End the name {file} in .html.")
        if limit is not None:
            limit = arguments.whole_number("limit", limit)
        text = page(self, self.run_id(run), where, by, limit)
        with replacing(file) as draft:
            draft.write_text(text, "utf-8")
