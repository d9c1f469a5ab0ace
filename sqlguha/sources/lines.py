"""Text files with one basket a line."""

import glob
import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from sqlguha.db.engine import Engine
from sqlguha.db.spelling import constant
from sqlguha.errors import listing
from sqlguha.sources.local import Loaded, LocalSource
from sqlguha.sources.text import DELIMITERS, HEAD_ROWS, is_workbook, transcribe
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
        self._skips = [self._skip(file, head) for file, head in zip(files, heads, strict=True)]

    def _skip(self, file: Path, head: list[str]) -> int:
        """Padded exports begin with a line such as `Item 1,Item 2`."""
        if self.spec.skip is not None:
            return self.spec.skip
        rows = [[cell.strip('" \n') for cell in line.split(self.separator)] for line in head]
        first = next((number for number, row in enumerate(rows) if any(row)), len(rows))
        header, *others = rows[first:] or [[""]]
        stem, number = re.findall(r"^(.*?)(\d*)$", header[-1])[0]
        numbered = [f"{stem}{n}" for n in range(int(number[-9:] or 0), -1, -1)[: len(header)]]
        if (
            len(header) > 1
            and (stem or {len(row) for row in others if any(row)} == {len(header)})
            and header[::-1] == numbered
            and 0 < max(map(len, others), default=0) <= len(header)
            and not any(stem and cell.startswith(stem) for row in others for cell in row)
            and not any(cell.isdigit() and not stem for row in others for cell in row)
        ):
            self.notes.append(f"{file}: skipped the header {listing(header, 2)}.")
            return first + 1
        return 0

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        readers = (
            f"from read_csv({constant(glob.escape(str(copy)))}, auto_detect = false,"
            f" header = false, skip = {skip}, delim = '\\0', quote = '', escape = '', comment = '',"
            f" max_line_size = {_LONGEST_LINE}, buffer_size = {_LONGEST_LINE},"
            f" hive_partitioning = false, columns = {{'{ITEM}': 'varchar'}})"
            for copy, skip in zip(self._copies, self._skips, strict=True)
        )
        filled = constant(f'[^\\x{{{ord(self.separator):x}}} \t"\u00a0]')
        self.engine.run(
            f"create view source as from ({' union all '.join(readers)})"
            f" where regexp_matches({ITEM}, {filled})"
        )
        return Loaded()
