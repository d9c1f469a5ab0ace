"""CSV files and sheets. CleverCSV finds the delimiter and DuckDB parses; this finds the table."""

import csv
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import constant, constants
from sqlguha.errors import listing, plural, refusal
from sqlguha.sources.base import as_number
from sqlguha.sources.cells import Style, publish_typed
from sqlguha.sources.census import trimmed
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
_LONG_LINE = 20_000
_FAULTS = {
    "MISSING COLUMNS": "too few cells",
    "TOO MANY COLUMNS": "too many cells",
    "LINE SIZE OVER MAXIMUM": "more than the limit of 2 MB",
}
_OR_BASKETS = (
    'If each line is a basket of items, add --basket lines, or basket = "lines" under [source].'
)
_TOTALS = [
    spelt + end
    for word in ("Total", "Totals", "Grand total", "Sum")
    for spelt in dict.fromkeys((word, word.title(), word.lower(), word.upper()))
    for end in ("", ":")
]


@dataclass(frozen=True)
class _Layout:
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
        layouts = [*map(self._inspect, self.files, self._copies)]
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
        return Style(None, [c for c in columns if c.casefold() in with_numbers], columns)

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
        first, names, has_header = self._find_table(file, head)
        if title := sum(map(any, head[:first])):
            self.notes.append(f"{file}: skipped {plural(title, 'line')} above the table.")
        start = first + 1 if has_header else first
        return _Layout(file, copy, delimiter, (self.spec.skip or 0) + start, names, head[start:])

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
            if having[stored] == max(having.values()) and _splits_evenly(lines, stored):
                return stored
        return _delimiter(lines)

    def _has_stored_names(self, header: list[str]) -> bool:
        return any(map(self.earlier_reading, header))

    def _find_table(self, file: Path, head: list[list[str]]) -> tuple[int, list[str], bool]:
        """The table's first line, the names of its columns, and whether that line holds them."""
        given = self.spec.columns
        reach = [max((i + 1 for i, cell in enumerate(row) if cell), default=0) for row in head]
        widths = sorted(filter(None, reach))
        if not widths:
            if given:
                return len(head), given, False
            raise refusal("source.path", f"{file} is empty. Give a file with a header and rows.")
        usual = widths[len(widths) // 2]
        first = next(i for i, row in enumerate(head) if _starts_table(row, reach[i], usual, given))
        if self.spec.skip is not None:
            first = next(i for i, row in enumerate(head) if any(row))
        if given:
            if len(head[first]) < len(given) or usual > len(given):
                raise refusal(
                    "source.columns",
                    f"names {len(given)} columns, but {file} has {len(head[first])}. Name each.",
                )
            return first, given, _folded(head[first][: len(given)]) == _folded(given)
        header = head[first][: max(reach[first:])]
        names = [cell or f"column{place}" for place, cell in enumerate(header, 1)]
        is_confirmed = self.spec.skip is not None or self._has_stored_names(header)
        if not is_confirmed and _looks_like_data(header, head[first + 1 :]):
            raise refusal(
                "source.columns",
                f"{file} seems to have no header: it starts with {listing(header, 4)}. Name the "
                "columns with --set columns=NAME,NAME, or confirm that header with --set skip="
                f"{first}. {_OR_BASKETS}",
            )
        if twice := {name for name in names if _folded(names).count(name.casefold()) > 1}:
            raise refusal(
                "source.columns",
                f"{file} has more than one column named {listing(sorted(twice))}. Rename one, or "
                f"replace the header with --set columns=NAME,NAME --set skip={first + 1}.",
            )
        return first, names, True

    def _read(self, layout: _Layout, columns: Sequence[str]) -> str:
        """Fills `cells`, and returns a query for the same cells in the user's own file."""
        fields = [f"f{place}" for place in range(len(layout.names))]
        field_of = dict(zip(_folded(layout.names), fields, strict=True))
        filled = ", ".join(f"case when {trimmed(field)} <> '' then 1 end" for field in fields)
        # Files joined end to end repeat their header.
        header = " and ".join(f"f{i} = {constant(name)}" for i, name in enumerate(layout.names))
        options = (
            f"auto_detect = false, header = false, skip = {layout.skip},"
            f" delim = {constant(layout.delimiter)}, quote = '\"', escape = '\"', comment = '',"
            f" hive_partitioning = false, columns = {dict.fromkeys(fields, 'varchar')}"
        )
        rejects = f"store_rejects = true, rejects_limit = {_MOST_REJECTS}"
        reader = f"read_csv({as_it_is(layout.copy.path)}, {options}, {rejects})"
        maybe_total = f"f0 in ({constants(_TOTALS)})"
        cells = [field_of[column] for column in _folded(columns)]
        kept = f"coalesce({filled}) is not null"
        if len(fields) > 1:
            kept += f" and ({header}) is not true"
        self.engine.run(
            f"insert into cells select {', '.join(cells)}, {maybe_total} from {reader} where {kept}"
        )
        self._refuse_rejects(layout)
        if len(fields) > 1 and self.engine.row("select count_if(maybe_total) from cells")[0] == 1:
            numbers = (f"try_cast(replace({field}, ',', '.') as double)" for field in fields[1:])
            sums = " or ".join(
                f"abs(sum({x}) / nullif(sum({x}) filter ({maybe_total}), 0) - 2) < 1e-6"
                for x in numbers
            )
            if self.engine.row(f"select count(*) > 3 and ({sums}) from {reader}")[0]:
                self.engine.run("delete from cells where maybe_total")
                kept += f" and ({maybe_total}) is not true"
                self._with_total.add(layout.file)
                self.notes.append(f"{layout.file}: skipped a row that totals the others.")
        if not self.earlier:  # or else its rows may yet be numbered
            layout.copy.path.unlink()
        named = ", ".join(f"{normalised(cell)} as t{number}" for number, cell in enumerate(cells))
        original = f"read_csv({as_it_is(layout.file)}, {options}, ignore_errors = true)"
        return f"select {named}\nfrom {original}\nwhere {kept}"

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
                    f"the file, with --set delimiter=MARK or --set skip=LINES. {_OR_BASKETS}",
                )


def _delimiter(lines: list[str]) -> str:
    """DuckDB's own sniffer takes decimal commas for delimiters, and the header for a title."""
    sample = "".join(line for line in lines if len(line) < _LONG_LINE) or "".join(lines[:2])
    if len(present := [mark for mark in DELIMITERS if mark in sample]) < 2:
        return present[0] if present else ","
    from clevercsv import Detector  # slow to import, and other sources do without

    dialect = Detector().detect(sample, delimiters=present)
    return (dialect and dialect.delimiter) or ","


def _splits_evenly(lines: list[str], delimiter: str) -> bool:
    """Whether nearly all lines have the same number of cells. A title may have fewer."""
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    return widths[max(widths, default=0)] >= 0.9 * widths.total()


def _folded(names: Sequence[str]) -> list[str]:
    return [name.casefold() for name in names]


def _starts_table(row: list[str], reach: int, usual: int, given: list[str] | None) -> bool:
    """A title fills few cells. Without a header, though, so may a row of data."""
    if given:
        return reach >= usual or (reach > 0 and len(row) >= len(given))
    return reach >= usual or sum(map(bool, row)) > max(2, usual / 2)


def _looks_like_data(header: list[str], rows: list[list[str]]) -> bool:
    """Whether most names are values of their own column, or fractions above numbers."""

    def is_value(place: int, name: str) -> bool:
        below = [row[place] for row in rows if place < len(row) and row != header]
        return name in below or (as_number(name) is not None and not name.isdigit())

    return 2 * sum(is_value(i, name) for i, name in enumerate(header) if name) >= len(header) > 1
