"""Text files with one basket a line."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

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
        found = self._commonest_mark()
        return self._recalled_mark(found, self.earlier) if self.earlier else found

    def _commonest_mark(self) -> str:
        """Spaces separate only numbers, or the items of a file that has no other mark."""
        lines = self._first_lines
        if 2 * sum(bool(_NUMBERS.fullmatch(line)) for line in lines) > len(lines):
            return " "
        marks = DELIMITERS[::-1]
        bare = [re.sub(_QUOTED, "", line) for line in lines]
        having = {mark: sum(mark in line for line in bare) for mark in marks}
        if 2 * max(having.values()) < len(lines):
            having = self._lines_with(marks)
        return max(having, key=having.__getitem__) if any(having.values()) else " "

    def _lines_with(self, marks: list[str]) -> dict[str, int]:
        """How many of all the lines have each mark outside quotes."""
        bare = f"regexp_replace({ITEM}, {constant(_QUOTED)}, '', 'g')"
        counts = (f"count(*) filter (contains({bare}, {constant(mark)}))" for mark in marks)
        readers = (f"from {_reader(copy, self.spec.skip or 0)}" for copy in self._copies)
        found = self.engine.row(f"select {', '.join(counts)} from ({' union all '.join(readers)})")
        return dict(zip(marks, found, strict=True))

    def _recalled_mark(self, found: str, earlier: Reading) -> str:
        """The stored run's separator, unless the one found here gives more of the run's items."""
        known = set(earlier.items.names if earlier.items else ())
        stored = earlier.delimiter or ","

        def cells(mark: str) -> list[str]:
            return [cell for row in _split(self._first_lines, mark) for cell in row if cell]

        before = sum(cell in known for cell in cells(stored))
        after = sum(cell in known for cell in cells(found))
        if earlier.delimiter is None:
            return stored if before > after else found
        if found == " ":  # or `whole milk` would be split, to find `milk`
            return found if after > max(before, 0.9 * len(cells(found))) else stored
        is_absent = not any(stored in line for line in self._first_lines)
        return found if after > before or (after == before == 0 and is_absent) else stored

    @cached_property
    def _starts(self) -> list[tuple[int, bool]]:
        return [*map(self._start, self.files, self._heads)]

    def _start(self, file: Path, head: list[str]) -> tuple[int, bool]:
        """The lines to skip, and whether each line's first cell is no item.

        Padded exports have a header such as `Item 1,Item 2`, or `Receipt,Item 1,Item 2`.
        """
        if self.spec.skip is not None:
            return self.spec.skip, False
        rows = _split(head, self.separator)
        first = next((number for number, row in enumerate(rows) if any(row)), len(rows))
        header, *others = rows[first:] or [[""]]
        stem, last = re.findall(r"(?s)^(.*?)(\d{0,9})$", header[-1])[0]
        names = [f"{stem}{n}" for n in range(int(last or 0), -1, -1)[: len(header)]][::-1]
        keyed = header != names and len(header) > 2 and header[1:] == names[1 - len(header) :]
        items = (cell for row in others for cell in row[keyed:])
        if (
            (keyed or header == names)
            and 1 < max(map(len, others), default=0) <= len(header)
            and header[keyed] in (f"{stem}0", f"{stem}1")
            and not any(re.fullmatch(rf"{re.escape(stem)}\d+", cell) for cell in items)
        ):
            column = ", and the first column" if keyed else ""
            self.notes.append(f"{file}: skipped the header {listing(header, 2)}{column}.")
            return first + 1, keyed
        if re.fullmatch('"?sep=."?', "".join(head[:1]).strip()):  # as Excel writes
            return 1, False
        if self.separator != " " and not self.earlier:
            refuse_long_table(file, [row for row in rows if any(row)])
        seen = Counter(cell for row in rows for cell in set(row) if cell)
        alone = [all(seen[cell] < 2 for cell in row) for row in rows if any(row)]
        if alone[:1] == [True] and len(alone) > 10 * sum(alone):
            self.notes.append(
                f"{file}: {listing(filter(None, header), 2)} counts as a basket. If it is a title "
                f"or a header, add --set skip={first + 1}"
            )
        return 0, False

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
        filled = constant(f'[^{self._mark} \t"]')
        return f"regexp_matches({ITEM}, {filled})"

    def _lines(self, files: Sequence[Path]) -> str:
        rest = f"""regexp_replace({ITEM}, '^("[^"]*"|[^{self._mark}]*)', '') as {ITEM}"""
        readers = (
            f"select {rest if keyed else ITEM} from {_reader(file, skip)}"
            for file, (skip, keyed) in zip(files, self._starts, strict=True)
        )
        return f"({' union all '.join(readers)})"


def _reader(file: Path, skip: int) -> str:
    return (
        f"read_csv({as_it_is(file)}, auto_detect = false, header = false, skip = {skip},"
        " delim = chr(0), quote = '', escape = '', comment = '',"
        f" max_line_size = {_LONGEST_LINE}, buffer_size = {_LONGEST_LINE},"
        f" hive_partitioning = false, columns = {{'{ITEM}': 'varchar'}})"
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    with long_cells():
        return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)]
