"""What every source of rows offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.dialect import Dialect, Typed, Values
from sqlguha.engines.local import Engine
from sqlguha.sources.readings import ColumnReading, Reading
from sqlguha.sources.values import Wanted, column_finder, declared_text
from sqlguha.task.model import SourceSpec
from sqlguha.task.request import Request


class Placement(NamedTuple):
    """Where a database's rows are counted, in it or in a local copy, and why."""

    count_in: str
    reason: str


class Source(ABC):
    """Rows, which are only ever read."""

    description: str
    columns: list[str]
    lists: Sequence[str] = ()
    """The columns that hold lists of plain values."""
    files: Sequence[Path] = ()
    placement: Placement | None = None
    """Set where there is a choice of where to count."""

    def __init__(self, engine: Engine, spec: SourceSpec) -> None:
        self.engine = engine
        self.spec = spec
        self.notes: list[str] = []
        self.reading: dict[str, object] = {}
        """What was found out about how to read it. A run stores this, as JSON, for new data."""
        self.found = Reading()
        """The part of that which concerns text and baskets."""
        self.earlier: Reading | None = None
        """If it is read for a stored run, how that run's source was. Set before any other use."""
        self.unmet: set[str] | None = None
        """The `missing_values` that none of its columns has, if it has looked for them."""

    def earlier_reading(self, column: str) -> ColumnReading | None:
        """How the stored run read a column, if there is such a run and it had the column."""
        if self.earlier is None:
            return None
        stored_name = column_finder(self.earlier.columns)(column)
        return self.earlier.columns.get(stored_name or "")

    def stays_text(self, column: str) -> bool:
        """Whether the user declares it to be text, or a stored run had it so."""
        earlier = self.earlier_reading(column)
        if earlier and earlier.type == "text":
            return True
        return bool(self.spec.text) and column in declared_text(self.spec, self.columns)

    def row_numbers(self, rows: int) -> Array:
        """The number from 1 that each row has in the source, where empty rows count too."""
        return np.arange(1, rows + 1)

    @abstractmethod
    def values(self, request: Request, wanted: list[Wanted]) -> Values:
        """Give each attribute a column of `vals`, with NULL for unknown, or else a problem."""

    @abstractmethod
    def recipe(self) -> tuple[list[str], Dialect, str]:
        """Remarks, a dialect, and a query in it for `vals` that needs nothing of sqlguha's."""

    def prefer_pushing(self) -> None:  # noqa: B027
        """Only a few queries will follow, which do not repay a copy of the rows."""

    def close(self) -> None:  # noqa: B027
        """Let go of whatever was held open."""


def as_number(text: str) -> Decimal | None:
    """The number that a text spells, if it is within the range of a double.

    >>> as_number("-2.50"), as_number("n/a"), as_number("1e999")
    (Decimal('-2.50'), None, None)
    """
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() and -325 < number.adjusted() < 309 else None


def where_known(dialect: Dialect, column: Typed, missing: Sequence[str], then: str = "") -> str:
    """SQL for the column, or for `then`, that is NULL for empty text, NaN and the `missing`."""
    value = then or column.sql
    unknown = dialect.constants_for(column, _unknown_values(column, missing))
    unknown += dialect.not_a_number(column)
    if not unknown:
        return value
    return f"case when {column.sql} not in ({', '.join(unknown)}) then {value} end"


def _unknown_values(column: Typed, missing: Sequence[str]) -> Sequence[str | date | Decimal]:
    """The values of the column's own type that stand for unknown."""
    if column.kind == "nested":
        return []
    if column.kind == "text":
        is_never_empty = column.sql_type in ("BOOLEAN", "TIME")
        if is_never_empty and not missing:
            return []
        return ["", *missing]
    if column.kind == "timestamp":
        return _moments_among(missing)
    if column.kind == "date":
        return [moment.date() for moment in _moments_among(missing) if moment.time() == time()]
    return [number for number in map(as_number, missing) if number is not None]


def _moments_among(texts: Sequence[str]) -> list[datetime]:
    moments = []
    for text in texts:
        with suppress(ValueError):
            moments.append(datetime.fromisoformat(text).replace(tzinfo=None))
    return moments
