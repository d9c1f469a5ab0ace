"""Text files with one basket a line.

    tea,jam
    tea,bun,"cheese, blue"

This finds the separator and any header. `attributes.baskets` splits the lines into items.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sqlguha.arrays import Array
from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import constant
from sqlguha.errors import listing
from sqlguha.sources.local import Loaded, LocalSource
from sqlguha.sources.longform import refuse_long_table
from sqlguha.sources.readings import Reading
from sqlguha.sources.text import (
    DELIMITERS,
    as_it_is,
    head_of,
    is_workbook,
    long_cells,
    normalised,
    remark_on,
    transcribe,
)
from sqlguha.task.model import SourceSpec

ITEM = "item"
_LONGEST_LINE = 1 << 24
_QUOTED = '"[^"]*"'
_NUMBERS = re.compile(r" *\d+( +\d+)+\s*")


class _Start(NamedTuple):
    """Where the items of a file begin."""

    skip: int
    """The number of lines before the first basket."""
    keyed: bool = False
    """Each line's first cell names the basket, and is no item."""


class LinesSource(LocalSource):
    """Its one column holds each line, whose items stand between the `separator`s."""

    def __init__(self, engine: Engine, spec: SourceSpec, files: Sequence[Path]) -> None:
        super().__init__(engine, spec)
        self.files = files
        self.description = ", ".join(map(str, files))
        self.columns = [ITEM]
        self._copies = [transcribe(engine, spec, file).path for file in files]
        self._heads = [head_of(copy, spec.skip) for copy in self._copies]
        self._first_lines = [line for head in self._heads for line in head if line.strip()]

    @cached_property
    def separator(self) -> str:
        """Not found on opening, since it depends on how a stored run's files were read."""
        if all(map(is_workbook, self.files)):
            return "\t"
        if self.spec.delimiter:
            if not any(self._lines_with([self.spec.delimiter]).values()):
                self.notes.append(
                    f"delimiter = {self.spec.delimiter!r} is in no line, so each line is one item."
                )
            return self.spec.delimiter
        commonest = self._commonest_mark()
        return self._recalled_mark(commonest, self.earlier) if self.earlier else commonest

    def _commonest_mark(self) -> str:
        """Spaces separate only numbers, or the items of a file that has no other mark."""
        lines = self._first_lines
        if 2 * sum(bool(_NUMBERS.fullmatch(line)) for line in lines) > len(lines):
            return " "
        marks = DELIMITERS[::-1]  # in a tie the comma loses, as it may be part of an item
        bare = [re.sub(_QUOTED, "", line) for line in lines]
        having = {mark: sum(mark in line for line in bare) for mark in marks}
        if 2 * max(having.values()) < len(lines):
            having = self._lines_with(marks)
        if not any(having.values()):
            return " "
        return max(having, key=having.__getitem__)

    def _lines_with(self, marks: list[str]) -> dict[str, int]:
        """How many of all the lines have each mark outside quotes."""
        bare = f"regexp_replace({ITEM}, {constant(_QUOTED)}, '', 'g')"
        counts = (f"count(*) filter (contains({bare}, {constant(mark)}))" for mark in marks)
        readers = (f"from {_reader(copy, self.spec.skip or 0)}" for copy in self._copies)
        row = self.engine.row(f"select {', '.join(counts)} from ({' union all '.join(readers)})")
        return dict(zip(marks, row, strict=True))

    def _recalled_mark(self, commonest: str, earlier: Reading) -> str:
        """The stored run's separator, unless the commonest here gives more of the run's items."""
        known_items = set(earlier.items.names if earlier.items else ())
        stored = earlier.delimiter or ","

        def cells(mark: str) -> list[str]:
            return [cell for row in _split(self._first_lines, mark) for cell in row if cell]

        known_by_stored = sum(cell in known_items for cell in cells(stored))
        known_by_commonest = sum(cell in known_items for cell in cells(commonest))
        if earlier.delimiter is None:
            changes = known_by_commonest >= known_by_stored
        elif commonest == " ":  # nearly all must be known, or `whole milk` is split to find `milk`
            changes = known_by_commonest > max(known_by_stored, 0.9 * len(cells(commonest)))
        elif known_by_stored == 0 and known_by_commonest == 0:
            changes = not any(stored in line for line in self._first_lines)
        else:
            changes = known_by_commonest > known_by_stored
        return commonest if changes else stored

    @cached_property
    def _starts(self) -> list[_Start]:
        return list(map(self._start, self.files, self._heads))

    def _start(self, file: Path, head: list[str]) -> _Start:
        if self.spec.skip is not None:
            return _Start(self.spec.skip)
        rows = _split(head, self.separator)
        first = next((number for number, row in enumerate(rows) if any(row)), len(rows))
        first_row = rows[first] if first < len(rows) else [""]
        keyed = not _is_numbered(first_row) and len(first_row) > 2
        if _is_header(first_row, rows[first + 1 :], keyed):
            column = ", and the first column" if keyed else ""
            self.notes.append(f"{file}: skipped the header {listing(first_row, 2)}{column}.")
            return _Start(first + 1, keyed)
        if head and re.fullmatch('"?sep=."?', head[0].strip()):  # as Excel writes
            return _Start(1)
        filled_rows = [row for row in rows if any(row)]
        if self.separator != " " and not self.earlier:
            refuse_long_table(file, filled_rows)
        if _first_stands_apart(filled_rows):
            self.notes.append(
                f"{file}: {listing(filter(None, first_row), 2)} counts as a basket. If it is a "
                f"title or a header, add --set skip={first + 1}"
            )
        return _Start(0)

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        self.found.delimiter = self.separator
        self.unmet = set(self.spec.missing_values)  # until they are met among the items
        baskets = f"from {self._lines(self._copies)} where {self._is_filled()}"
        self.engine.run(f"create view source as {baskets}")
        recipe = (
            f"select {normalised(ITEM)} as {ITEM} from {self._lines(self.files)}"
            f" where {self._is_filled()}"
        )
        return Loaded(recipe=recipe, remark=remark_on(self.spec, self.files))

    def row_numbers(self, rows: int) -> Array:
        numbered = f"(select *, row_number() over () as n from {self._lines(self._copies)})"
        [numbers] = self.engine.arrays(
            f"select n from {numbered} where {self._is_filled()} order by n"
        )
        return numbers

    @property
    def _mark(self) -> str:
        """The separator in a regular expression."""
        return f"\\x{{{ord(self.separator):x}}}"

    def _is_filled(self) -> str:
        """SQL for whether a line has an item."""
        filled = constant(f'[^{self._mark} \t"]')
        return f"regexp_matches({ITEM}, {filled})"

    def _lines(self, files: Sequence[Path]) -> str:
        """SQL for a relation of the files' lines, without their headers and keys."""
        without_key = f"""regexp_replace({ITEM}, '^("[^"]*"|[^{self._mark}]*)', '') as {ITEM}"""
        readers = (
            f"select {without_key if start.keyed else ITEM} from {_reader(file, start.skip)}"
            for file, start in zip(files, self._starts, strict=True)
        )
        return f"({' union all '.join(readers)})"


def _stem_and_number(name: str) -> tuple[str, int]:
    """
    >>> _stem_and_number("Item 12"), _stem_and_number("tea")
    (('Item ', 12), ('tea', 0))
    """
    [(stem, digits), *_] = re.findall(r"(?s)^(.*?)(\d{0,9})$", name)
    return stem, int(digits or 0)


def _is_numbered(names: list[str]) -> bool:
    """Whether they differ only in a number that counts up.

    >>> _is_numbered(["Item 1", "Item 2"]), _is_numbered(["Receipt", "Item 1"])
    (True, False)
    """
    stem, last = _stem_and_number(names[-1])
    first = last + 1 - len(names)
    return first >= 0 and names == [f"{stem}{number}" for number in range(first, last + 1)]


def _is_header(row: list[str], below: list[list[str]], keyed: bool) -> bool:
    """Whether a row is the header of a padded export, and not a basket of numbered items.

    That is `Item 1,Item 2`, or, if it is `keyed`, `Receipt,Item 1,Item 2`.
    """
    first_item = 1 if keyed else 0
    names = row[first_item:]
    stem, _ = _stem_and_number(names[-1])
    if not _is_numbered(names) or names[0] not in (f"{stem}0", f"{stem}1"):
        return False
    longest = max(map(len, below), default=0)
    if not 1 < longest <= len(row):
        return False
    items = (cell for basket in below for cell in basket[first_item:])
    return not any(re.fullmatch(rf"{re.escape(stem)}\d+", item) for item in items)


def _first_stands_apart(rows: list[list[str]]) -> bool:
    """Whether the first row shares no cell with another, though nine rows in ten do."""
    rows_with = Counter(cell for row in rows for cell in set(row) if cell)
    apart = [all(rows_with[cell] < 2 for cell in row) for row in rows]
    return len(apart) > 10 * sum(apart) and apart[0]


def _reader(file: Path, skip: int) -> str:
    """SQL for a file's whole lines."""
    return (
        f"read_csv({as_it_is(file)}, auto_detect = false, header = false, skip = {skip},"
        " delim = chr(0), quote = '', escape = '', comment = '',"
        f" max_line_size = {_LONGEST_LINE}, buffer_size = {_LONGEST_LINE},"
        f" hive_partitioning = false, columns = {{'{ITEM}': 'varchar'}})"
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    with long_cells():
        return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)]
