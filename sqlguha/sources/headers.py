"""Finding the delimiter, the table and its header in the first lines of a CSV file.

A table starts at the first row that is about as wide as most, so a title above it is passed over:

>>> head = [["Sales in May"], [], ["shop", "sold"], ["north", "12"], ["south", "7"]]
>>> find_table(Path("sales.csv"), head, SourceSpec(), lambda header: False)
Table(first=2, names=['shop', 'sold'], has_header=True)
"""

import csv
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from sqlguha.errors import listing, refusal
from sqlguha.sources.base import as_number
from sqlguha.sources.text import DELIMITERS
from sqlguha.task.model import SourceSpec

OR_BASKETS = (
    'If each line is a basket of items, add --basket lines, or basket = "lines" under [source].'
)
_LONG_LINE = 20_000

Row = list[str]


class Table(NamedTuple):
    first: int
    """The place of its first row."""
    names: list[str]
    has_header: bool
    """Its first row holds the names, and no data."""


def detect_delimiter(lines: list[str]) -> str:
    """DuckDB's own sniffer takes decimal commas for delimiters, and the header for a title."""
    short_lines = [line for line in lines if len(line) < _LONG_LINE]
    sample = "".join(short_lines if short_lines else lines[:2])
    present = [mark for mark in DELIMITERS if mark in sample]
    if not present:
        return ","
    if len(present) == 1:
        return present[0]
    from clevercsv import Detector  # slow to import, and other sources do without

    dialect = Detector().detect(sample, delimiters=present)
    if dialect and dialect.delimiter:
        return dialect.delimiter
    return ","


def splits_evenly(lines: list[str], delimiter: str) -> bool:
    """Whether nearly all lines have the same number of cells. A title may have fewer."""
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    lines_of_width = Counter(len(row) for row in rows if "".join(row).strip())
    widest = max(lines_of_width, default=0)
    return lines_of_width[widest] >= 0.9 * lines_of_width.total()


def find_table(
    file: Path, head: list[Row], spec: SourceSpec, is_known: Callable[[Row], bool]
) -> Table:
    """`head` has the file's first rows. `is_known` tells whether a stored run had such a header."""
    given = spec.columns
    widths = sorted(_width(row) for row in head if any(row))
    if not widths:
        if given:
            return Table(len(head), given, has_header=False)
        raise refusal("source.path", f"{file} is empty. Give a file with a header and rows.")
    usual_width = widths[len(widths) // 2]
    if spec.skip is None:
        starts = [_starts_table(row, usual_width, given) for row in head]
    else:
        starts = [any(row) for row in head]
    first = starts.index(True)
    first_row = head[first]
    if given:
        if len(first_row) < len(given) or usual_width > len(given):
            raise refusal(
                "source.columns",
                f"names {len(given)} columns, but {file} has {len(first_row)}. Name each.",
            )
        return Table(first, given, has_header=folded(first_row[: len(given)]) == folded(given))
    header = first_row[: max(map(_width, head[first:]))]
    is_confirmed = spec.skip is not None or is_known(header)
    if not is_confirmed and _looks_like_data(header, head[first + 1 :]):
        raise refusal(
            "source.columns",
            f"{file} seems to have no header: it starts with {listing(header, 4)}. Name the "
            "columns with --set columns=NAME,NAME, or confirm that header with --set skip="
            f"{first}. {OR_BASKETS}",
        )
    names = [cell or f"column{place}" for place, cell in enumerate(header, 1)]
    uses = Counter(folded(names))
    if twice := {name for name in names if uses[name.casefold()] > 1}:
        raise refusal(
            "source.columns",
            f"{file} has more than one column named {listing(sorted(twice))}. Rename one, or "
            f"replace the header with --set columns=NAME,NAME --set skip={first + 1}.",
        )
    return Table(first, names, has_header=True)


def folded(names: Sequence[str]) -> list[str]:
    return [name.casefold() for name in names]


def _width(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return max((place for place, cell in enumerate(row, 1) if cell), default=0)


def _starts_table(row: Row, usual_width: int, given_names: list[str] | None) -> bool:
    """A title fills few cells. Without a header, though, so may a row of data."""
    if _width(row) >= usual_width:
        return True
    if given_names:
        return any(row) and len(row) >= len(given_names)
    filled = sum(map(bool, row))
    return filled > max(2, usual_width / 2)


def _looks_like_data(header: Row, rows: list[Row]) -> bool:
    """Whether most names are values of their own column, or fractions above numbers."""

    def is_value(place: int, name: str) -> bool:
        below = [row[place] for row in rows if place < len(row) and row != header]
        return name in below or (as_number(name) is not None and not name.isdigit())

    values = sum(is_value(place, name) for place, name in enumerate(header) if name)
    return len(header) > 1 and 2 * values >= len(header)
