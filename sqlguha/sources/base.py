"""What every source of rows offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.dialect import Dialect, Typed, Values
from sqlguha.engines.local import Engine
from sqlguha.sources.readings import ColumnReading, Reading
from sqlguha.sources.values import Wanted, column_finder, declared_text
from sqlguha.task.model import SourceSpec
from sqlguha.task.request import Request


class Placement(NamedTuple):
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
        self.engine, self.spec = engine, spec
        self.notes: list[str] = []
        self.reading: dict[str, Any] = {}
        """What was found out about how to read it. A run stores this, as JSON, for new data."""
        self.found = Reading()
        """The part of that which concerns text and baskets."""
        self.earlier: Reading | None = None
        """If it is read for a stored run, how that run's source was. Set before any other use."""
        self.unmet: set[str] | None = None
        """The `missing_values` that none of its columns has, if it has looked for them."""

    def earlier_reading(self, column: str) -> ColumnReading | None:
        columns = self.earlier.columns if self.earlier else {}
        return columns.get(column_finder(columns)(column) or "")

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
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() and -325 < number.adjusted() < 309 else None


def where_known(dialect: Dialect, column: Typed, missing: Sequence[str], then: str = "") -> str:
    """SQL for the column, or for `then`, that is NULL for empty text, NaN and the `missing`."""
    listed: list[Any] = []
    if column.kind == "text":
        listed = ["", *missing] if missing or column.sql_type not in ("BOOLEAN", "TIME") else []
    elif column.kind in ("date", "timestamp"):
        for text in missing:
            with suppress(ValueError):
                moment = datetime.fromisoformat(text).replace(tzinfo=None)
                days = [moment.date()] * (moment.time() == time())
                listed += days if column.kind == "date" else [moment]
    elif column.kind != "nested":
        listed = [number for text in missing if (number := as_number(text)) is not None]
    unknown, value = dialect.own(column, listed) + dialect.not_a_number(column), then or column.sql
    return (
        f"case when {column.sql} not in ({', '.join(unknown)}) then {value} end"
        if unknown
        else value
    )
