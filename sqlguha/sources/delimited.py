"""CSV files and sheets.

`headers` finds the delimiter and the table in a file's first lines. DuckDB then parses the whole
file into the table `cells`, as text, and `cells.publish_typed` gives each column its type.
"""

import csv
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import constant, constants
from sqlguha.errors import plural, refusal
from sqlguha.sources.cells import Style, publish_typed
from sqlguha.sources.census import trimmed
from sqlguha.sources.headers import OR_BASKETS, detect_delimiter, find_table, folded, splits_evenly
from sqlguha.sources.local import Loaded, LocalSource
from sqlguha.sources.text import (
    DELIMITERS,
    Copy,
    as_it_is,
    head_of,
    is_workbook,
    long_cells,
    normalised,
    refuse_unlike,
    remark_on,
    transcribe,
)
from sqlguha.task.model import SourceSpec

_MOST_REJECTS = 10_000
_FAULTS = {
    "MISSING COLUMNS": "too few cells",
    "TOO MANY COLUMNS": "too many cells",
    "LINE SIZE OVER MAXIMUM": "more than the limit of 2 MB",
}
_TOTALS = [
    spelt + end
    for word in ("Total", "Totals", "Grand total", "Sum")
    for spelt in dict.fromkeys((word, word.title(), word.lower(), word.upper()))
    for end in ("", ":")
]
"""The first cell of a row that may total the others."""
_MAYBE_TOTAL = f"f0 in ({constants(_TOTALS)})"


@dataclass(frozen=True)
class _Layout:
    """Where the table is in one file."""

    file: Path
    copy: Copy
    delimiter: str
    skip: int
    """The lines before the first row of data."""
    names: list[str]
    first_rows: list[list[str]]


class DelimitedSource(LocalSource):
    """One or more CSV files with the same columns. Every cell is read as text, then typed."""

    def __init__(self, engine: Engine, spec: SourceSpec, files: Sequence[Path]) -> None:
        super().__init__(engine, spec)
        self.files = files
        self.description = ", ".join(map(str, files))
        self._copies = [transcribe(engine, spec, file) for file in files]
        self._with_total: set[Path] = set()

    @cached_property
    def _layouts(self) -> list[_Layout]:
        """Not found on opening, since they depend on how a stored run's files were read."""
        layouts = list(map(self._inspect, self.files, self._copies))
        refuse_unlike({layout.file: layout.names for layout in layouts})
        return layouts

    @cached_property
    def columns(self) -> list[str]:  # type: ignore[override]
        return self._layouts[0].names

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        declared = ", ".join(f"t{number} varchar" for number in range(len(columns)))
        self.engine.run(f"create table cells ({declared}, maybe_total boolean)")
        origin = " union all ".join([self._read(layout, columns) for layout in self._layouts])
        self.found.delimiter = self._layouts[0].delimiter
        doubts, recipe = publish_typed(self, columns, verbatim, self._style(columns), origin)
        return Loaded(doubts=doubts, recipe=recipe, remark=remark_on(self.spec, self.files))

    def _style(self, columns: Sequence[str]) -> Style:
        first = self._layouts[0]
        if not any(map(is_workbook, self.files)):
            unread = {
                column: [row[place] for row in first.first_rows if place < len(row)]
                for place, column in enumerate(first.names)
                if column not in columns
            }
            return Style(first.delimiter, first_rows=unread)
        with_numbers = {
            column.casefold()
            for layout in self._layouts
            for place, column in enumerate(layout.names)
            if place in layout.copy.with_numbers
        }
        return Style(
            with_numbers=[column for column in columns if column.casefold() in with_numbers],
            with_strings=columns,
        )

    def row_numbers(self, rows: int) -> Array:
        passed_over: list[int] = []
        before = 0
        for layout in self._layouts:
            places, count = self._passed_over(layout)
            passed_over += [before + place for place in places]
            before += count
        return np.delete(np.arange(1, before + 1), passed_over)

    def _passed_over(self, layout: _Layout) -> tuple[list[int], int]:
        """The places below the header that hold no row of data, and the number of all places."""
        places = []
        count = 0
        header = layout.names if len(layout.names) > 1 else None
        totals = _TOTALS if layout.file in self._with_total else ()
        with long_cells(), layout.copy.path.open(encoding="utf-8") as text:
            records = csv.reader(text, delimiter=layout.delimiter, skipinitialspace=True)
            for count, row in enumerate(islice(records, layout.skip, None), 1):
                is_header = row[: len(layout.names)] == header
                if not "".join(row).strip() or is_header or row[0] in totals:
                    places.append(count - 1)
        return places, count

    def _inspect(self, file: Path, copy: Copy) -> _Layout:
        lines = head_of(copy.path, self.spec.skip)
        try:
            with long_cells():
                delimiter = self._delimiter(file, lines)
                rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
                head = [[cell.strip() for cell in row] for row in rows]
        except csv.Error as error:
            raise refusal("source.path", f"cannot read {file}: {error}. Is it CSV?") from None
        table = find_table(file, head, self.spec, self._has_stored_names)
        if title_lines := sum(map(any, head[: table.first])):
            self.notes.append(f"{file}: skipped {plural(title_lines, 'line')} above the table.")
        start = table.first + 1 if table.has_header else table.first
        skip = (self.spec.skip or 0) + start
        return _Layout(file, copy, delimiter, skip, table.names, head[start:])

    def _delimiter(self, file: Path, lines: list[str]) -> str:
        """A stored run's serves, unless more lines have another."""
        if is_workbook(file):
            return "\t"
        if self.spec.delimiter:
            return self.spec.delimiter
        if self.earlier and (stored := self.earlier.delimiter):
            if self._has_stored_names([line.strip(' "\n') for line in lines[:1]]):
                return stored  # it has just one column, whose cells may have decimal commas
            having = {mark: sum(mark in line for line in lines) for mark in (stored, *DELIMITERS)}
            if having[stored] == max(having.values()) and splits_evenly(lines, stored):
                return stored
        return detect_delimiter(lines)

    def _has_stored_names(self, header: list[str]) -> bool:
        return any(map(self.earlier_reading, header))

    def _read(self, layout: _Layout, columns: Sequence[str]) -> str:
        """Fills `cells`, and returns a query for the same cells in the user's own file."""
        fields = [f"f{place}" for place in range(len(layout.names))]
        field_of = dict(zip(folded(layout.names), fields, strict=True))
        cells = [field_of[column] for column in folded(columns)]
        options = (
            f"auto_detect = false, header = false, skip = {layout.skip},"
            f" delim = {constant(layout.delimiter)}, quote = '\"', escape = '\"', comment = '',"
            f" hive_partitioning = false, columns = {dict.fromkeys(fields, 'varchar')}"
        )
        rejects = f"store_rejects = true, rejects_limit = {_MOST_REJECTS}"
        reader = f"read_csv({as_it_is(layout.copy.path)}, {options}, {rejects})"
        is_data = _is_data(fields, layout.names)
        self.engine.run(
            f"insert into cells select {', '.join(cells)}, {_MAYBE_TOTAL} from {reader}"
            f" where {is_data}"
        )
        self._refuse_rejects(layout)
        if self._has_row_of_totals(reader, fields):
            self.engine.run("delete from cells where maybe_total")
            is_data += f" and ({_MAYBE_TOTAL}) is not true"
            self._with_total.add(layout.file)
            self.notes.append(f"{layout.file}: skipped a row that totals the others.")
        if not self.earlier:  # or else its rows may yet be numbered
            layout.copy.path.unlink()
        named = ", ".join(f"{normalised(cell)} as t{number}" for number, cell in enumerate(cells))
        original = f"read_csv({as_it_is(layout.file)}, {options}, ignore_errors = true)"
        return f"select {named}\nfrom {original}\nwhere {is_data}"

    def _has_row_of_totals(self, reader: str, fields: list[str]) -> bool:
        """Whether just one row is called a total, and sums the others in some column."""
        if len(fields) < 2:
            return False
        [called_total] = self.engine.row("select count_if(maybe_total) from cells")
        if called_total != 1:
            return False
        numbers = (f"try_cast(replace({field}, ',', '.') as double)" for field in fields[1:])
        # With its total, a column adds up to twice that total.
        adds_up = " or ".join(
            f"abs(sum({number}) / nullif(sum({number}) filter ({_MAYBE_TOTAL}), 0) - 2) < 1e-6"
            for number in numbers
        )
        return bool(self.engine.row(f"select count(*) > 3 and ({adds_up}) from {reader}")[0])

    def _refuse_rejects(self, layout: _Layout) -> None:
        """DuckDB sets aside the lines that it cannot split. Only empty ones may stay there."""
        rejects = self.engine.rows(
            "select line, error_type, csv_line from reject_errors order by 1"
        )
        self.engine.run("drop table reject_errors; drop table reject_scans")
        for line, kind, text in rejects:
            if text.replace(layout.delimiter, "").strip() or len(rejects) == _MOST_REJECTS:
                raise refusal(
                    "source.path",
                    f"line {line} of {layout.file} has {_FAULTS.get(kind, 'an unclosed quote')} "
                    f"for {plural(len(layout.names), 'column')} split at {layout.delimiter!r}: "
                    f"{text.strip()[:80]!r}. Fix or remove the line, or say how to read "
                    f"the file, with --set delimiter=MARK or --set skip=LINES. {OR_BASKETS}",
                )


def _is_data(fields: list[str], names: list[str]) -> str:
    """SQL for whether a line is neither empty nor a header, as joined files have several."""
    filled = ", ".join(f"case when {trimmed(field)} <> '' then 1 end" for field in fields)
    is_filled = f"coalesce({filled}) is not null"
    if len(fields) < 2:
        return is_filled
    is_header = " and ".join(
        f"{field} = {constant(name)}" for field, name in zip(fields, names, strict=True)
    )
    return f"{is_filled} and ({is_header}) is not true"
