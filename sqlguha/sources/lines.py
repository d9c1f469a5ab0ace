"""Text files with one basket a line."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from sqlguha.db.engine import Engine
from sqlguha.db.spelling import constant
from sqlguha.errors import listing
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

ITEM = "item"
_LONGEST_LINE = 1 << 24


class LinesSource(LocalSource):
    """Its one column holds each line, whose items stand between the `separator`s."""

    def __init__(self, engine: Engine, spec: SourceSpec, files: Sequence[Path]) -> None:
        super().__init__(engine, spec)
        self.files, self.description, self.columns = files, ", ".join(map(str, files)), [ITEM]
        self._copies = [transcribe(engine, spec, file) for file in files]
        heads = []
        for copy in self._copies:
            with copy.open(encoding="utf-8") as text:
                heads.append(list(islice(text, spec.skip or 0, (spec.skip or 0) + HEAD_ROWS)))
        bare = [re.sub('"[^"]*"', "", line) for head in heads for line in head]
        lines = {mark: sum(mark in line for line in bare) for mark in reversed(DELIMITERS)}
        found = max(lines, key=lines.__getitem__) if any(lines.values()) else " "
        self.separator = "\t" if all(map(is_workbook, files)) else spec.delimiter or found
        self._starts = [self._start(file, head) for file, head in zip(files, heads, strict=True)]

    def _start(self, file: Path, head: list[str]) -> tuple[int, bool]:
        """The lines to skip, and whether each line's first cell is no item.

        Padded exports have a header such as `Item 1,Item 2`, or `Receipt,Item 1,Item 2`.
        """
        if self.spec.skip is not None:
            return self.spec.skip, False
        cells = csv.reader((line[: 1 << 16] for line in head), delimiter=self.separator)
        rows = [[cell.strip() for cell in row] for row in cells]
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
            column = ", and the first column" * keyed
            self.notes.append(f"{file}: skipped the header {listing(header, 2)}{column}.")
            return first + 1, keyed
        if re.fullmatch('"?sep=."?', "".join(head[:1]).strip()):  # as Excel writes
            return 1, False
        seen = Counter(cell for row in rows for cell in set(row) if cell)
        alone = [all(seen[cell] < 2 for cell in row) for row in rows if any(row)]
        if alone[:1] == [True] and len(alone) > 10 * sum(alone):
            self.notes.append(
                f"{file}: {listing(filter(None, header), 2)} counts as a basket. If it is a title "
                f"or a header, set source.skip = {first + 1}."
            )
        return 0, False

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        self.engine.run(f"create view source as {self._lines(self._copies)}")
        recipe = f"select {normalised(ITEM)} as {ITEM} {self._lines(self.files)}"
        return Loaded(recipe=recipe, remark=remark_on(self.spec, self.files))

    def _lines(self, files: Sequence[Path]) -> str:
        mark = f"\\x{{{ord(self.separator):x}}}"
        rest = f"""regexp_replace({ITEM}, '^("[^"]*"|[^{mark}]*)', '') as {ITEM}"""
        readers = (
            f"select {rest if keyed else ITEM} from read_csv({as_it_is(file)}, auto_detect = false,"
            f" header = false, skip = {skip}, delim = chr(0), quote = '', escape = '',"
            f" comment = '', max_line_size = {_LONGEST_LINE}, buffer_size = {_LONGEST_LINE},"
            f" hive_partitioning = false, columns = {{'{ITEM}': 'varchar'}})"
            for file, (skip, keyed) in zip(files, self._starts, strict=True)
        )
        filled = constant(f'[^{mark} \t"]')
        return f"from ({' union all '.join(readers)}) where regexp_matches({ITEM}, {filled})"
