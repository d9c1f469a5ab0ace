"""How an engine spells the SQL that finds categories and sorts rows into them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, Protocol

import numpy as np

from sqlguha.engines import spelling
from sqlguha.logic.scales import Value
from sqlguha.logic.times import MICROSECOND, SECOND

Kind = Literal["integer", "decimal", "float", "date", "timestamp", "time", "text", "nested"]
"""A `time`, of the day or as a duration, is a whole number of microseconds."""


@dataclass
class Typed:
    """An expression whose values compare and group as they would in Python."""

    sql: str = ""
    kind: Kind = "text"
    sql_type: str = ""
    """DuckDB's name for its type."""
    order: list[str] | None = None
    """An enum's values."""
    written: str | None = None
    """SQL for the values as text, where `sql` reads that text as numbers or times."""
    doubt: str | None = None
    """Why it is text, if it may not be meant as text; with the remedy."""

    @property
    def is_list(self) -> bool:
        """Whether it holds lists of plain values."""
        return bool(re.fullmatch(r"(?!STRUCT|MAP|UNION)([^\[]*|ENUM.*\))\[\d*\]", self.sql_type))


class Values(Protocol):
    """Runs queries on `vals`: a relation with a column for each attribute."""

    @property
    def vals(self) -> str: ...

    @property
    def dialect(self) -> "Dialect": ...

    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...

    def row(self, sql: str) -> tuple[Any, ...]: ...


class Dialect:
    """Standard SQL. An engine overrides what it spells otherwise, or has a quicker way for."""

    def name(self, identifier: str) -> str:
        return spelling.name(identifier)

    def constant(self, value: Value) -> str:
        if isinstance(value, float):
            return f"cast('{value!r}' as double precision)"
        return spelling.constant(value)

    def own(self, column: Typed, values: Iterable[Any]) -> list[str]:
        """Constants that compare with a column as the user means: 0.1 is the column's own 0.1."""
        if column.kind == "time":
            values = [x // MICROSECOND if isinstance(x, timedelta) else x for x in values]
        if column.kind == "float":
            single = column.sql_type == "FLOAT"
            with np.errstate(over="ignore"):
                values = [float(np.float32(value) if single else value) for value in values]
        return [self.constant(value) for value in values]

    def narrowed(self, sql: str, size: int) -> str:
        """A number below `size`, in a type that suits it."""
        return f"({sql})"

    def widened(self, sql: str) -> str:
        """A 64-bit integer."""
        return f"cast({sql} as bigint)"

    def cuts_passed(self, value: str, cuts: Sequence[str], operator: str, before: int = 0) -> str:
        """Counts the ascending cuts that the value passes, by halving."""
        if not cuts:
            return str(before)
        half = len(cuts) // 2
        above = self.cuts_passed(value, cuts[half + 1 :], operator, before + half + 1)
        below = self.cuts_passed(value, cuts[:half], operator, before)
        return f"case when {value} {operator} {cuts[half]} then {above} else {below} end"

    def place_of_text(self, value: str, texts: Sequence[str]) -> str:
        """The value's place among the texts, or else their number."""
        cases = " ".join(f"when {self.constant(text)} then {n}" for n, text in enumerate(texts))
        return f"case {value} {cases} else {len(texts)} end"

    def not_a_number(self, column: Typed) -> list[str]:
        """NaN as a constant, where the column can hold it."""
        return []

    def is_finite(self, column: Typed) -> str:
        return f"{column.sql} - {column.sql} = 0" if column.kind == "float" else "1 = 1"

    def has_fraction(self, column: Typed) -> str:
        """Of a unit, of a day, or of a time's second."""
        if column.kind == "time":
            return f"{column.sql} % {SECOND} <> 0"
        whole = "cast({} as date)" if column.kind == "timestamp" else "round({})"
        return f"{column.sql} <> {whole.format(column.sql)}"

    def values_at(self, values: Values, value: str, places: Sequence[int], known: int) -> list[Any]:
        """The values at the given places, counted from 0, of the `known` ones in order."""
        hit = " or ".join(f"reach - n <= {place} and {place} < reach" for place in places)
        found = values.rows(
            f"select v, reach from (select {value} as v, count(*) as n,"
            f" sum(count(*)) over (order by {value}) as reach from {values.vals}"
            f" where {value} is not null group by {value}) t where {hit} order by reach"
        )
        return [next(v for v, reach in found if place < reach) for place in places]

    def date_part(self, value: str, part: str) -> str:
        """A number; weekdays run from 1 for Monday."""
        return f"cast(extract({'isodow' if part == 'weekday' else part} from {value}) as integer)"


class DuckDb(Dialect):
    def narrowed(self, sql: str, size: int) -> str:
        return f"({sql})::{spelling.unsigned(size)}"

    def cuts_passed(self, value: str, cuts: Sequence[str], operator: str, before: int = 0) -> str:
        if not 0 < len(cuts) <= 16:
            return super().cuts_passed(value, cuts, operator, before)
        passed = [f"({value} {operator} {cut})::utinyint" for cut in cuts]  # with no branch
        return spelling.balanced("+", passed) + (f"::integer + {before}" if before else "")

    def place_of_text(self, value: str, texts: Sequence[str]) -> str:
        # An enum cannot spell NUL.
        odd = "".join(
            f" when {self.constant(t)} then {n}" for n, t in enumerate(texts) if "\0" in t
        )
        plain = spelling.constants(f"\x01{n}" if "\0" in t else t for n, t in enumerate(texts))
        found = f"coalesce(enum_code(try_cast({value} as enum({plain}))), {len(texts)})"
        return f"case {value}{odd} else {found} end" if odd else found

    def not_a_number(self, column: Typed) -> list[str]:
        return ["'nan'::double"] * (column.kind == "float")

    def is_finite(self, column: Typed) -> str:
        is_exact = column.kind in ("integer", "decimal", "time")
        return "true" if is_exact else f"isfinite({column.sql})"

    def as_amount(self, column: Typed) -> Typed:
        """A time of day or an interval, which is given as its text, as an amount of time."""
        value = column.sql.removesuffix("::varchar")
        if column.sql_type == "INTERVAL":
            return Typed(
                f"round(epoch(({value})::interval) * {SECOND})::bigint", "time", "INTERVAL"
            )
        if column.sql_type in ("TIME", "TIME_NS", "TIME WITH TIME ZONE"):
            return Typed(f"epoch_us(({value})::time)", "time", "TIME")
        return column

    def values_at(self, values: Values, value: str, places: Sequence[int], known: int) -> list[Any]:
        shares = [(place + 0.5) / known for place in places]
        return list(values.row(f"select quantile_disc({value}, {shares}::double[]) from vals")[0])


DUCKDB = DuckDb()
