"""MySQL and MariaDB. Text is compared as bytes, since their collations merge values."""

import math
import sys
from collections.abc import Sequence
from enum import IntEnum

from sqlguha.engines.alchemy import Alchemy, ResultColumn
from sqlguha.engines.database import Abilities, Costs, Rows, TypeReading
from sqlguha.engines.dialect import Dialect, Typed
from sqlguha.engines.registry import Connector, Driver, register
from sqlguha.logic.scales import Value


class _Code(IntEnum):
    """The protocol's codes for the types of columns."""

    DECIMAL = 0
    TINY = 1
    SHORT = 2
    LONG = 3
    FLOAT = 4
    DOUBLE = 5
    TIMESTAMP = 7
    LONGLONG = 8
    INT24 = 9
    DATE = 10
    TIME = 11
    DATETIME = 12
    YEAR = 13
    NEWDATE = 14
    BIT = 16
    JSON = 245
    NEWDECIMAL = 246
    STRING = 254
    GEOMETRY = 255


_TEXT = "cast(convert({} using utf8mb4) as binary)"
_DATE = "case when month({0}) > 0 and day({0}) > 0 then {0} end"  # 0000-00-00 is no date
_IN_UTC = (
    "timestampadd(microsecond, nullif(unix_timestamp({}), 0) * 1000000,"
    " timestamp '1970-01-01 00:00:00.000000')"
)
_MICROSECONDS = (
    "(if({0} < time '00:00:00', -1, 1) * cast(((hour({0}) * 60 + minute({0})) * 60"
    " + second({0})) * 1000000 + microsecond({0}) as signed))"
)
_OTHER = TypeReading(_TEXT, "text", "VARCHAR")
_BINARY = TypeReading("null", "nested", "binary")
_TYPES: dict[object, TypeReading] = {
    _Code.TINY: TypeReading("{}", "integer", "BIGINT"),
    _Code.SHORT: TypeReading("{}", "integer", "BIGINT"),
    _Code.INT24: TypeReading("{}", "integer", "BIGINT"),
    _Code.LONG: TypeReading("{}", "integer", "BIGINT"),
    _Code.LONGLONG: TypeReading("{}", "integer", "HUGEINT"),
    _Code.YEAR: TypeReading("({} + 0)", "integer", "HUGEINT"),
    _Code.BIT: TypeReading("({} + 0)", "integer", "HUGEINT"),
    _Code.FLOAT: TypeReading("({} + 0e0)", "float", "FLOAT"),
    _Code.DOUBLE: TypeReading("{}", "float", "DOUBLE"),
    _Code.DECIMAL: TypeReading("{}", "decimal", "DECIMAL"),
    _Code.NEWDECIMAL: TypeReading("{}", "decimal", "DECIMAL"),
    _Code.DATE: TypeReading(_DATE, "date", "DATE"),
    _Code.NEWDATE: TypeReading(_DATE, "date", "DATE"),
    _Code.DATETIME: TypeReading(_DATE, "timestamp", "TIMESTAMP"),
    _Code.TIMESTAMP: TypeReading(_IN_UTC, "timestamp", "TIMESTAMP"),
    _Code.TIME: TypeReading(_MICROSECONDS, "time", "TIME"),
    _Code.JSON: TypeReading("null", "nested", "JSON or geometry"),
    _Code.GEOMETRY: TypeReading("null", "nested", "JSON or geometry"),
}


class MySqlDialect(Dialect):
    quotes = ("`", "`")

    def constant(self, value: Value) -> str:
        if isinstance(value, str):
            return f"_binary x'{value.encode().hex()}'"
        if isinstance(value, float):
            if math.isinf(value):  # MySQL has no infinity
                value = math.copysign(sys.float_info.max, value)
            return f"({value:.17e})"
        return super().constant(value)

    def widened(self, sql: str) -> str:
        return f"cast({sql} as signed)"

    def as_double(self, sql: str) -> str:
        return f"cast({sql} as double)"

    def as_text(self, sql: str) -> str:
        return _TEXT.format(sql)

    def readable(self, column: Typed) -> str:
        if column.kind == "text":
            return f"convert({column.sql} using utf8mb4)"
        return column.sql

    def date_part(self, value: str, part: str) -> str:
        if part == "weekday":
            return f"(weekday({value}) + 1)"
        return f"{part}({value})"


class MySql(Alchemy):
    dialect = MySqlDialect()
    abilities = Abilities(
        has_snapshot=False,  # InnoDB gives one, but a view or query may reach other tables
        costs=Costs(copy_row=2.0, copy_value=1.0, group_row=1.0, group_value=0.1, scan_row=0.4),
    )

    def _begin(self) -> None:
        [(self._connection_id,)] = self._fetch("select connection_id()")
        self._connection.rollback()
        self._fetch("set transaction isolation level repeatable read")
        self._fetch("start transaction with consistent snapshot, read only")

    def _cancel(self) -> None:
        with self._engine.connect() as second_connection:
            second_connection.exec_driver_sql(f"kill query {self._connection_id}")

    def _fetch(self, sql: str) -> Rows:
        """Text is compared as bytes, and so arrives as bytes."""
        rows = super()._fetch(sql)
        return (
            [cell.decode() if isinstance(cell, bytes) else cell for cell in row] for row in rows
        )

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        selected = ", ".join(f"charset(min({sql}))" for sql in expressions)
        [charsets] = self.rows(f"select {selected} from {relation} where 1 = 0")
        columns = self._described(relation, expressions)
        return [
            self._typed(relation, sql, column, charset)
            for sql, column, charset in zip(expressions, columns, charsets, strict=True)
        ]

    def _typed(self, relation: str, sql: str, column: ResultColumn, charset: str) -> Typed:
        fallback = _BINARY if charset == "binary" else _OTHER
        typed = _TYPES.get(column.type_code, fallback).of(sql)
        # BOOLEAN is only a name for TINYINT(1), which can hold other numbers too.
        may_be_truth = column.type_code in (_Code.TINY, _Code.BIT) and column.width == 1
        other_numbers = f"select 1 from {relation} where {typed.sql} not in (0, 1)"
        if may_be_truth and not self.first_rows(other_numbers, 1):
            false = self.dialect.constant("false")
            true = self.dialect.constant("true")
            words = f"case {typed.sql} when 0 then {false} when 1 then {true} end"
            return Typed(words, "text", "BOOLEAN")
        if column.type_code == _Code.STRING and typed.kind == "text":
            typed.order = self._enum_labels(relation, sql)
        return typed

    def _enum_labels(self, relation: str, sql: str) -> list[str] | None:
        """The protocol calls an enum a string, but as a number it gives its place."""
        some_rows = f"(select {sql} as v from {relation} limit 1000) some_rows"
        if not self.first_rows(f"select 1 from {some_rows} where v + 0 <> concat(v) + 0", 1):
            return None
        places = self.rows(
            f"select distinct {sql} + 0, {_TEXT.format(sql)} from {relation}"
            f" where {sql} is not null"
        )
        return [label for _, label in sorted(places)]


register(
    Connector(
        name="mysql",
        dialect=MySql.dialect,
        connect=MySql,
        schemes=("mysql", "mariadb"),
        driver=Driver("pymysql", package="pymysql", extra="mysql"),
    )
)
