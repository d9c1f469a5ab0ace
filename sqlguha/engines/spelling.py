"""Names and values as DuckDB SQL, so that users' text stays text."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from sqlguha.arrays import Array
from sqlguha.logic.scales import Value


def name(identifier: str) -> str:
    """
    >>> print(name('a"b'))
    "a""b"
    """
    return '"' + identifier.replace('"', '""') + '"'


def constant(value: Value) -> str:
    """
    >>> print(constants(["O'Neil", -2, 0.1, Decimal("1.50"), date(2024, 1, 2)]))
    'O''Neil', (-2), '0.1'::double, (1.50), date '2024-01-02'
    """
    if isinstance(value, str):
        return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
    if isinstance(value, datetime):
        return f"timestamp '{value}'"
    if isinstance(value, date):
        return f"date '{value}'"
    if isinstance(value, float):
        return f"'{value!r}'::double"
    if isinstance(value, Decimal):
        return f"({value:f})"
    return f"({value})"


def constants(values: Iterable[Value]) -> str:
    return ", ".join(map(constant, values))


def balanced(operator: str, operands: Sequence[str]) -> str:
    """Join operands as a shallow tree, which plans faster than a chain and never gets too deep.

    >>> balanced("+", "abcd")
    '((a + b) + (c + d))'
    """
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    left = balanced(operator, operands[:half])
    right = balanced(operator, operands[half:])
    return f"({left} {operator} {right})"


def unsigned(size: int) -> str:
    """The narrowest type for the numbers below `size`."""
    if size <= 1 << 8:
        return "utinyint"
    if size <= 1 << 16:
        return "usmallint"
    return "uinteger"


class Flattened(NamedTuple):
    """An array in the form in which DuckDB can read it."""

    columns: dict[str, Array]
    """One-dimensional, to be lent as a table."""
    sql: str
    """Puts a row's cells together again, as nested lists."""


def lists(prefix: str, array: Array, cast: str = "") -> Flattened:
    """The array's first axis runs over the rows.

    >>> import numpy as np
    >>> lists("n", np.zeros((5, 2, 2))).sql
    '[[n_0_0, n_0_1], [n_1_0, n_1_1]]'
    """
    if array.ndim == 1:
        return Flattened({prefix: array.copy()}, prefix + cast)
    columns: dict[str, Array] = {}
    elements = []
    for place in range(array.shape[1]):
        element = lists(f"{prefix}_{place}", array[:, place], cast)
        columns.update(element.columns)
        elements.append(element.sql)
    return Flattened(columns, f"[{', '.join(elements)}]")
