"""Rows as a text table, CSV or JSON. No value can steer a terminal, or become a formula."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain

from rich.cells import cell_len

Rows = Iterable[Sequence[object]]

_LEAST_P_VALUE = 1e-300
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
FORMULA = r"'*[=+\-@\t\r]"
"""How a text begins that a spreadsheet would run, unless it is just a `NUMBER`.

Leading quotes count too, so that taking one quote off always gives the value back.
"""
NUMBER = r"[+-]?\d+(\.\d+)?"
_FORMULA = re.compile(FORMULA)
_NUMBER = re.compile(NUMBER)


def printable(text: str) -> str:
    r"""One line, with the characters that could steer a terminal spelt out.

    >>> print(printable("a\x1b[2J\n"))
    a\x1b[2J\n
    """
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class Figure(str):
    """A number that is already written out. A table aligns it as it does numbers."""


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal | Figure) and not isinstance(value, bool)


def shown(value: object, column: str = "") -> str:
    """A cell's text. A p-value is never 0, though it may be too small for a float.

    >>> shown(0.0, "gap"), shown(2.5e-9, "p_value"), shown(0.0, "adjusted_p_value")
    ('0.000', '2.5e-09', '<1e-300')
    """
    if isinstance(value, float):
        if "p_value" in column and 0 <= value < _LEAST_P_VALUE:
            return f"<{_LEAST_P_VALUE}"
        is_ordinary = value == 0 or 0.01 <= abs(value) < 1e12
        return f"{value:.3f}" if is_ordinary else f"{value:.3g}"
    return "" if value is None else printable(str(value))


def table_lines(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    """Aligned columns. Nothing is cut short, so a long last column may run on."""
    rows = list(rows)
    cells = [[printable(column) for column in columns]]
    cells += [list(map(shown, row, columns)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(_is_number(row[place]) for row in rows) for place in range(len(columns))]
    for line in cells:
        aligned = []
        for cell, width, is_numeric in zip(line, widths, numeric, strict=True):
            padding = " " * (width - cell_len(cell))
            aligned.append(padding + cell if is_numeric else cell + padding)
        yield "  ".join(aligned).rstrip()


def _not_a_formula(value: object) -> object:
    """
    >>> [_not_a_formula(text) for text in ("=1+1", "'=1+1", "-3", "a=b")]
    ["'=1+1", "''=1+1", '-3', 'a=b']
    """
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def csv_lines(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for row in chain([columns], rows):
        writer.writerow([_not_a_formula(value) for value in row])
        yield buffer.getvalue().removesuffix("\r\n")
        buffer.seek(0)
        buffer.truncate()


def _for_json(value: object) -> object:
    """JSON has no infinity and no NaN."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _for_json(item) for key, item in value.items()}
    return value


def json_array_lines(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    """One array of objects, each on a line of its own.

    >>> list(json_array_lines(["a", "a"], [(1, 2), (3, 4)]))
    ['[', '{"a": 1, "a_1": 2},', '{"a": 3, "a_1": 4}', ']']
    """
    keys = _distinct(columns)
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    # Each line is held back until it is known whether a comma must follow.
    held = "["
    for number, row in enumerate(rows):
        yield f"{held}," if number else held
        text = encode(dict(zip(keys, map(_for_json, row), strict=True)))
        held = _CONTROL.sub(lambda found: json.dumps(found[0])[1:-1], text)
    yield held
    yield "]"


def _distinct(names: Sequence[str]) -> list[str]:
    """A query may give two columns one name, and an object would keep only the last."""
    distinct: list[str] = []
    for name in names:
        key = name
        copy = 0
        while key in distinct:
            copy += 1
            key = f"{name}_{copy}"
        distinct.append(key)
    return distinct
