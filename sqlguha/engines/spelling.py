"""Names and values as DuckDB SQL, so that users' text stays text."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal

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
    if isinstance(value, date):
        return f"{'timestamp' if isinstance(value, datetime) else 'date'} '{value}'"
    if isinstance(value, float):
        return f"'{value!r}'::double"
    return f"({value:f})" if isinstance(value, Decimal) else f"({value})"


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
    left, right = balanced(operator, operands[:half]), balanced(operator, operands[half:])
    return f"({left} {operator} {right})"


def unsigned(size: int) -> str:
    """The narrowest type for the numbers below `size`."""
    return "utinyint" if size <= 256 else "usmallint" if size <= 65536 else "uinteger"


def lists(prefix: str, array: Array, cast: str = "") -> tuple[dict[str, Array], str]:
    """An array's cells as columns, and SQL that puts each row's together as nested lists."""
    if array.ndim == 1:
        return {prefix: array.copy()}, prefix + cast
    inner = [lists(f"{prefix}_{n}", array[:, n], cast) for n in range(array.shape[1])]
    columns = {name: column for own, _ in inner for name, column in own.items()}
    return columns, f"[{', '.join(sql for _, sql in inner)}]"
