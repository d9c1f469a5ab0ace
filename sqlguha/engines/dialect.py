"""How an engine spells SQL. A dialect only makes text, so it needs no connection.

Every query that may be sent to a source takes from its dialect whatever engines spell
differently: names, constants, casts, row limits, and operators beyond the four of arithmetic.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from sqlguha.engines import spelling
from sqlguha.logic.scales import Value
from sqlguha.logic.times import MICROSECOND, SECOND

Kind = Literal["integer", "decimal", "float", "date", "timestamp", "time", "text", "nested"]
"""A `time`, of the day or as a duration, is a whole number of microseconds."""
_MOST_CUTS_ADDED_UP = 16
"""Up to so many cuts, DuckDB compares with each of them sooner than it finds one by halving."""
_MOST_CUTS_SPELT_OUT = 48
"""Beyond so many, it takes longer to plan a comparison with each than to halve a list of them."""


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


class Values(ABC):
    """A source's values, and the means to query them, in DuckDB or in another database."""

    vals: str
    """What to write after FROM: a relation with a column for each attribute."""
    dialect: "Dialect"

    @abstractmethod
    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """The result of a query."""

    def row(self, sql: str) -> tuple[Any, ...]:
        """The result of a query that gives one row."""
        return self.rows(sql)[0]

    def first_rows(self, query: str, count: int) -> list[tuple[Any, ...]]:
        """At most so many rows of a query's result."""
        return self.rows(self.dialect.limited(query, count))


class Dialect:
    """The usual SQL. An engine overrides what it spells otherwise, or has a quicker way for."""

    quotes = ('"', '"')
    """The marks before and after a name."""
    has_lists = False
    """It can split text into a list of items, and search such a list."""

    # Names and constants

    def name(self, identifier: str) -> str:
        opening, closing = self.quotes
        return opening + identifier.replace(closing, closing * 2) + closing

    def constant(self, value: Value) -> str:
        if isinstance(value, float):
            return f"cast('{value!r}' as double precision)"
        return spelling.constant(value)

    def constants_for(self, column: Typed, values: Iterable[Value]) -> list[str]:
        """Constants that compare with a column as the user means: 0.1 is the column's own 0.1."""
        if column.kind == "time":
            values = [_in_microseconds(value) for value in values]
        if column.kind == "float":
            with np.errstate(over="ignore"):
                values = [_as_float(value, column.sql_type) for value in values]
        return [self.constant(value) for value in values]

    def not_a_number(self, column: Typed) -> list[str]:
        """The constants for NaN: one if the column can hold it, and otherwise none."""
        return []

    # Casts

    def cast(self, sql: str, sql_type: Literal["date", "time"]) -> str:
        return f"cast({sql} as {sql_type})"

    def narrowed(self, sql: str, size: int) -> str:
        """A number below `size`, in a type that suits it."""
        return f"({sql})"

    def widened(self, sql: str) -> str:
        """A 64-bit integer."""
        return f"cast({sql} as bigint)"

    def as_double(self, sql: str) -> str:
        """A number of any type, in double precision."""
        return f"cast({sql} as double precision)"

    def as_text(self, sql: str) -> str:
        """Values of any type as text that is compared byte by byte."""
        return f"cast({sql} as varchar(4000))"

    def readable(self, column: Typed) -> str:
        """The column in a form that prints as DuckDB reads it."""
        return column.sql

    # Operators and tests

    def bitwise_or(self, operands: Sequence[str]) -> str:
        return spelling.balanced("|", operands)

    def remainder(self, dividend: str, divisor: int) -> str:
        """It binds as tightly as a product does."""
        return f"{dividend} % {divisor}"

    def is_finite(self, column: Typed) -> str:
        if column.kind == "float":
            return f"{column.sql} - {column.sql} = 0"
        return "1 = 1"

    def has_fraction(self, column: Typed) -> str:
        """Of a unit, of a day, or of a time's second."""
        if column.kind == "time":
            return f"{self.remainder(column.sql, SECOND)} <> 0"
        if column.kind == "timestamp":
            return f"{column.sql} <> {self.cast(column.sql, 'date')}"
        return f"{column.sql} <> round({column.sql})"

    def date_part(self, value: str, part: str) -> str:
        """A number; weekdays run from 1 for Monday."""
        field = "isodow" if part == "weekday" else part
        return f"cast(extract({field} from {value}) as integer)"

    # Sorting values into categories

    def cuts_passed(self, value: str, cuts: Sequence[str], operator: str, before: int = 0) -> str:
        """`before`, plus the number of the ascending cuts that the value passes, found by halving.

        >>> Dialect().cuts_passed("x", ["10", "20"], ">=")
        'case when x >= 20 then 2 else case when x >= 10 then 1 else 0 end end'
        """
        if not cuts:
            return str(before)
        half = len(cuts) // 2
        above = self.cuts_passed(value, cuts[half + 1 :], operator, before + half + 1)
        below = self.cuts_passed(value, cuts[:half], operator, before)
        return f"case when {value} {operator} {cuts[half]} then {above} else {below} end"

    def place_of_text(self, value: str, texts: Sequence[str]) -> str:
        """The value's place among the texts, or else their number."""
        cases = [f"when {self.constant(text)} then {place}" for place, text in enumerate(texts)]
        return f"case {value} {' '.join(cases)} else {len(texts)} end"

    # Whole queries

    def limited(self, query: str, rows: int) -> str:
        """A SELECT, cut off after so many rows."""
        return f"{query} limit {rows}"

    def values_at(self, relation: str, value: str, places: Sequence[int], known: int) -> str:
        """A query for the values at some places, counted from 0, of the `known` ones in order.

        Each of its rows has a value and that value's reach. The value at a place is the one with
        the least reach above that place.
        """
        hit = " or ".join(f"reach - n <= {place} and {place} < reach" for place in places)
        return (
            f"select v, reach from (select {value} as v, count(*) as n,"
            f" sum(count(*)) over (order by {value}) as reach from {relation}"
            f" where {value} is not null group by {value}) t where {hit} order by reach"
        )


def _in_microseconds(value: Value) -> Value:
    return value // MICROSECOND if isinstance(value, timedelta) else value


def _as_float(value: Value, sql_type: str) -> float:
    """A number, rounded as a column of single or double precision would round it."""
    assert isinstance(value, int | float | Decimal)
    if sql_type == "FLOAT":
        return float(np.float32(value))
    return float(value)


class DuckDbDialect(Dialect):
    """Every run needs this one, since files, frames and copied rows are all read by DuckDB."""

    has_lists = True

    def not_a_number(self, column: Typed) -> list[str]:
        return ["'nan'::double"] if column.kind == "float" else []

    def narrowed(self, sql: str, size: int) -> str:
        return f"({sql})::{spelling.unsigned(size)}"

    def is_finite(self, column: Typed) -> str:
        if column.kind in ("integer", "decimal", "time"):
            return "true"
        return f"isfinite({column.sql})"

    def cuts_passed(self, value: str, cuts: Sequence[str], operator: str, before: int = 0) -> str:
        if len(cuts) > _MOST_CUTS_SPELT_OUT:
            steps = [1 << bit for bit in reversed(range(len(cuts).bit_length()))]
            passes = f"coalesce({value} {operator} [{', '.join(cuts)}][passed + step], false)"
            halving = f"lambda passed, step: passed + step * {passes}::integer"
            return f"list_reduce({steps}, {halving}, 0) + {before}"
        if not 0 < len(cuts) <= _MOST_CUTS_ADDED_UP:
            return super().cuts_passed(value, cuts, operator, before)
        passed = spelling.balanced("+", [f"({value} {operator} {cut})::utinyint" for cut in cuts])
        if before:
            return f"{passed}::integer + {before}"
        return passed

    def place_of_text(self, value: str, texts: Sequence[str]) -> str:
        """By a cast to an enum, which is one look-up however many texts there are."""
        members = list(texts)
        cases = ""
        for place, text in enumerate(texts):
            if "\0" in text:  # an enum cannot spell NUL, so a filler keeps the text's place
                members[place] = f"\x01{place}"
                cases += f" when {self.constant(text)} then {place}"
        enum = f"enum({spelling.constants(members)})"
        looked_up = f"coalesce(enum_code(try_cast({value} as {enum})), {len(texts)})"
        if cases:
            return f"case {value}{cases} else {looked_up} end"
        return looked_up

    def values_at(self, relation: str, value: str, places: Sequence[int], known: int) -> str:
        shares = [(place + 0.5) / known for place in places]
        reaches = [place + 1 for place in places]
        quantiles = f"quantile_disc({value}, {shares}::double[])"
        return f"select unnest({quantiles}), unnest({reaches}) from {relation}"

    def as_amount(self, column: Typed) -> Typed:
        """A time of day or an interval, which is given as its text, as an amount of time."""
        value = column.sql.removesuffix("::varchar")
        if column.sql_type == "INTERVAL":
            microseconds = f"round(epoch(({value})::interval) * {SECOND})::bigint"
            return Typed(microseconds, "time", "INTERVAL")
        if column.sql_type in ("TIME", "TIME_NS", "TIME WITH TIME ZONE"):
            return Typed(f"epoch_us(({value})::time)", "time", "TIME")
        return column

    def each_of(self, values: str) -> str:
        """Gives a row for each element of a list."""
        return f"unnest({values})"

    def has_any(self, values: str, constants: Sequence[str]) -> str:
        """Whether a list holds one of the constants."""
        return f"list_has_any({values}, [{', '.join(constants)}])"


DUCKDB = DuckDbDialect()
