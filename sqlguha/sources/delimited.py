"""CSV files and sheets. CleverCSV finds the delimiter and DuckDB parses; this finds the table."""

import csv
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from sqlguha.db.engine import Engine
from sqlguha.db.spelling import constant, constants
from sqlguha.errors import listing, plural, refusal
from sqlguha.sources.base import as_number
from sqlguha.sources.cells import publish_typed, trimmed
from sqlguha.sources.local import Loaded, LocalSource
from sqlguha.sources.text import (
    DELIMITERS,
    HEAD_ROWS,
    as_it_is,
    is_workbook,
    normalised,
    remark_on,
    transcribe,
)
from sqlguha.task.model import SourceSpec

_MOST_REJECTS = 10_000
_FAULTS = {"MISSING COLUMNS": "too few cells", "TOO MANY COLUMNS": "too many cells"}
_OR_BASKETS = 'If each line is a basket of items, set basket = "lines".'
_TOTALS = [
    spelt + end
    for word in ("Total", "Totals", "Grand total", "Sum")
    for spelt in dict.fromkeys((word, word.title(), word.lower(), word.upper()))
    for end in ("", ":")
]


@dataclass(frozen=True)
class _Layout:
    file: Path
    copy: Path
    delimiter: str
    skip: int
    """The lines before the first row of data."""
    names: list[str]


class DelimitedSource(LocalSource):
    """One or more CSV files with the same columns. Every cell is read as text, then typed."""

    def __init__(self, engine: Engine, spec: SourceSpec, files: Sequence[Path]) -> None:
        super().__init__(engine, spec)
        self.files, self.description = files, ", ".join(map(str, files))
        self._layouts = [self._inspect(file) for file in files]
        self.columns = self._layouts[0].names
        for layout in self._layouts[1:]:
            if odd := set(_folded(layout.names)) ^ set(_folded(self.columns)):
                raise refusal(
                    "source.path",
                    f"only one of {files[0]} and {layout.file} has {listing(sorted(odd))}. "
                    "Give files with the same columns.",
                )

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        declared = ", ".join(f"t{number} varchar" for number in range(len(columns)))
        self.engine.run(f"create table cells ({declared}, maybe_total boolean)")
        origin = " union all ".join([self._read(layout, columns) for layout in self._layouts])
        marks = ".," if self._layouts[0].delimiter == ";" else ","
        loaded = publish_typed(self.engine, self.spec, columns, verbatim, marks, origin)
        return replace(loaded, remark=remark_on(self.spec, self.files))

    def _inspect(self, file: Path) -> _Layout:
        spec, copy = self.spec, transcribe(self.engine, self.spec, file)
        try:
            with copy.open(encoding="utf-8") as text:
                lines = list(islice(text, spec.skip or 0, (spec.skip or 0) + HEAD_ROWS))
            delimiter = "\t" if is_workbook(file) else spec.delimiter or _delimiter(lines)
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            head = [[cell.strip() for cell in row] for row in rows]
        except csv.Error as error:
            raise refusal("source.path", f"cannot read {file}: {error}. Is it CSV?") from None
        first, names, has_header = self._find_table(file, head)
        if title := sum(map(any, head[:first])):
            self.notes.append(f"{file}: skipped {plural(title, 'line')} above the table.")
        return _Layout(file, copy, delimiter, (spec.skip or 0) + first + has_header, names)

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
        if self.spec.skip is None and _looks_like_data(header, head[first + 1 :]):
            raise refusal(
                "source.columns",
                f"{file} seems to have no header: it starts with {listing(header, 4)}. Name the "
                "columns with columns = […], or confirm that header with skip = "
                f"{first}. {_OR_BASKETS}",
            )
        if twice := {name for name in names if _folded(names).count(name.casefold()) > 1}:
            raise refusal(
                "source.columns",
                f"{file} has more than one column named {listing(sorted(twice))}. Rename one, or "
                f"replace the header with columns = […] and skip = {first + 1}.",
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
        reader = f"read_csv({as_it_is(layout.copy)}, {options}, {rejects})"
        maybe_total, cells = (
            f"f0 in ({constants(_TOTALS)})",
            [field_of[c] for c in _folded(columns)],
        )
        kept = f"coalesce({filled}) is not null" + f" and ({header}) is not true" * (
            len(fields) > 1
        )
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
                self.notes.append(f"{layout.file}: skipped a row that totals the others.")
        layout.copy.unlink()
        named = ", ".join(f"{normalised(cell)} as t{number}" for number, cell in enumerate(cells))
        own = f"read_csv({as_it_is(layout.file)}, {options}, ignore_errors = true)"
        return f"select {named}\nfrom {own}\nwhere {kept}"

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
                    f"{text.strip()[:80]!r}. Fix or remove the line, or set delimiter or skip. "
                    + _OR_BASKETS,
                )


def _delimiter(lines: list[str]) -> str:
    """DuckDB's own sniffer takes decimal commas for delimiters, and the header for a title."""
    sample = "".join(lines)
    if len(present := [mark for mark in DELIMITERS if mark in sample]) < 2:
        return present[0] if present else ","
    from clevercsv import Detector  # slow to import, and other sources do without

    dialect = Detector().detect(sample, delimiters=present)
    return (dialect and dialect.delimiter) or ","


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
