"""CSV files. DuckDB finds the delimiter and parses; this module finds the table in the file."""

import csv
import glob
import gzip
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from sqlguha.db.engine import Engine
from sqlguha.db.spelling import constant
from sqlguha.errors import TaskError, listing, plural, refusal
from sqlguha.sources.base import Loaded, Source, as_number
from sqlguha.sources.cells import publish_typed, trimmed
from sqlguha.task.model import SourceSpec

_DIALECT = "header = false, quote = '\"', escape = '\"', comment = ''"
_HEAD_ROWS = 200
_MOST_REJECTS = 10_000


@dataclass(frozen=True)
class _Layout:
    file: Path
    readable: Path
    """The file itself, or its UTF-8 copy."""
    delimiter: str
    skip: int
    """The lines before the first row of data."""
    names: list[str]


class DelimitedSource(Source):
    """One or more CSV files with the same columns. Every cell is read as text, then typed."""

    def __init__(self, engine: Engine, spec: SourceSpec, files: Sequence[Path]) -> None:
        super().__init__(engine, spec)
        self.files, self.description = files, ", ".join(map(str, files))
        self._layouts = [self._inspect(number, file) for number, file in enumerate(files)]
        self.columns = self._layouts[0].names
        for layout in self._layouts[1:]:
            if odd := set(_folded(layout.names)) ^ set(_folded(self.columns)):
                raise refusal(
                    "source.path",
                    f"only one of {files[0]} and {layout.file} has {listing(sorted(odd))}. "
                    "Give files with the same columns.",
                )

    def load(self, columns: Sequence[str]) -> Loaded:
        declared = ", ".join(f"t{number} varchar" for number in range(len(columns)))
        self.engine.run(f"create table cells ({declared})")
        for layout in self._layouts:
            self._read(layout, columns)
        doubts = publish_typed(self.engine, self.spec, columns, self._layouts[0].delimiter)
        return Loaded(doubts=doubts)

    def _inspect(self, number: int, file: Path) -> _Layout:
        spec, readable = self.spec, file
        try:
            if spec.encoding:
                readable = Path(self.engine.folder, f"{number}.csv")
                with _open(file, spec.encoding) as text, readable.open("w", encoding="utf-8") as to:
                    shutil.copyfileobj(text, to)
            with _open(readable, "utf-8-sig") as text:
                lines = list(islice(text, spec.skip or 0, (spec.skip or 0) + _HEAD_ROWS))
            if any("\0" in line for line in lines):
                raise UnicodeError
            delimiter = spec.delimiter or self._delimiter(readable)
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            head = [[cell.strip() for cell in row] for row in rows]
        except UnicodeError:
            raise self._undecodable(file) from None
        except (OSError, EOFError, csv.Error) as error:
            raise refusal("source.path", f"cannot read {file}: {error}. Is it CSV?") from None
        first, names, has_header = self._find_table(file, head)
        if title := sum(map(any, head[:first])):
            self.notes.append(f"{file}: skipped {plural(title, 'line')} above the table.")
        return _Layout(file, readable, delimiter, (spec.skip or 0) + first + has_header, names)

    def _delimiter(self, file: Path) -> str:
        [delimiter] = self.engine.row(
            f"select delimiter from sniff_csv({_pattern(file)}, {_DIALECT}, all_varchar = true,"
            f" skip = {self.spec.skip or 0}, sample_size = 2048, null_padding = true,"
            " ignore_errors = true, strict_mode = false, parallel = false)"
        )
        return str(delimiter)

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
                f"{first}.",
            )
        if twice := {name for name in names if _folded(names).count(name.casefold()) > 1}:
            raise refusal(
                "source.columns",
                f"{file} has more than one column named {listing(sorted(twice))}. Rename one, or "
                f"replace the header with columns = […] and skip = {first + 1}.",
            )
        return first, names, True

    def _read(self, layout: _Layout, columns: Sequence[str]) -> None:
        fields = [f"f{place}" for place in range(len(layout.names))]
        field_of = dict(zip(_folded(layout.names), fields, strict=True))
        filled = ", ".join(f"nullif({trimmed(field)}, '')" for field in fields)
        # Files joined end to end repeat their header.
        header = " and ".join(f"f{i} = {constant(name)}" for i, name in enumerate(layout.names))
        self.engine.run(
            f"insert into cells select {', '.join(field_of[c] for c in _folded(columns))}"
            f" from read_csv({_pattern(layout.readable)}, {_DIALECT}, auto_detect = false,"
            " hive_partitioning = false,"
            f" delim = {constant(layout.delimiter)}, skip = {layout.skip},"
            f" columns = {dict.fromkeys(fields, 'varchar')},"
            f" store_rejects = true, rejects_limit = {_MOST_REJECTS})"
            f" where coalesce({filled}) is not null"
            + (f" and ({header}) is not true" if len(fields) > 1 else "")
        )
        rejects = self.engine.rows(
            "select line, error_type, csv_line from reject_errors order by 1"
        )
        self.engine.run("drop table reject_errors; drop table reject_scans")
        for line, kind, text in rejects:
            if "ENCODING" in kind:
                raise self._undecodable(layout.file)
            if text.replace(layout.delimiter, "").strip() or len(rejects) == _MOST_REJECTS:
                fault = {"MISSING COLUMNS": "too few cells", "TOO MANY COLUMNS": "too many cells"}
                raise refusal(
                    "source.path",
                    f"line {line} of {layout.file} has {fault.get(kind, 'an unclosed quote')} for "
                    f"{plural(len(fields), 'column')} split at {layout.delimiter!r}: "
                    f"{text.strip()[:80]!r}. Fix or remove the line, or set delimiter or skip.",
                )

    def _undecodable(self, file: Path) -> TaskError:
        return refusal(
            "source.encoding",
            f"{file} is not {self.spec.encoding or 'UTF-8'} text. Save it as CSV UTF-8, or give "
            'its encoding, such as "cp1250", "cp1252" or "utf-16".',
        )


def _open(file: Path, encoding: str) -> TextIO:
    if file.suffix == ".gz":
        return gzip.open(file, "rt", encoding=encoding)
    return file.open(encoding=encoding)


def _pattern(file: Path) -> str:
    return constant(glob.escape(str(file.absolute())))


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
