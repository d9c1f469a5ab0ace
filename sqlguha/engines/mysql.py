"""MySQL and MariaDB. Text is compared as bytes, since their collations merge values."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from sqlguha.engines.alchemy import Alchemy
from sqlguha.engines.database import Costs, Reading
from sqlguha.engines.dialect import Typed
from sqlguha.logic.scales import Value

_TEXT = "cast(convert({} using utf8mb4) as binary)"
_TINY, _BIT, _STRING = 1, 16, 254
_DATE = "case when month({0}) > 0 and day({0}) > 0 then {0} end"  # 0000-00-00 is no date
_IN_UTC = (
    "timestampadd(microsecond, nullif(unix_timestamp({}), 0) * 1000000,"
    " timestamp '1970-01-01 00:00:00.000000')"
)
_MICROSECONDS = (
    "(if({0} < time '00:00:00', -1, 1) * cast(((hour({0}) * 60 + minute({0})) * 60"
    " + second({0})) * 1000000 + microsecond({0}) as signed))"
)
_OTHER: Reading = (_TEXT, "text", "VARCHAR")
_BINARY: Reading = ("null", "nested", "binary")
# The protocol's codes for column types.
_TYPES: dict[int, Reading] = {
    **dict.fromkeys((_TINY, 2, 3, 9), ("{}", "integer", "BIGINT")),
    **dict.fromkeys((13, _BIT), ("({} + 0)", "integer", "HUGEINT")),
    8: ("{}", "integer", "HUGEINT"),
    4: ("({} + 0e0)", "float", "FLOAT"),
    5: ("{}", "float", "DOUBLE"),
    **dict.fromkeys((0, 246), ("{}", "decimal", "DECIMAL")),
    **dict.fromkeys((10, 14), (_DATE, "date", "DATE")),
    12: (_DATE, "timestamp", "TIMESTAMP"),
    7: (_IN_UTC, "timestamp", "TIMESTAMP"),
    11: (_MICROSECONDS, "time", "TIME"),
    **dict.fromkeys((245, 255), ("null", "nested", "JSON or geometry")),
}


class MySql(Alchemy):
    can_count = True
    has_snapshot = False  # InnoDB gives one, but a view or query may reach other tables
    costs = Costs(copied=(2.0, 1.0), grouped=(1.0, 0.1), scanned=0.4)

    def _begin(self) -> None:
        [(self._id,)] = self._rows("select connection_id()")
        self._connection.rollback()
        self._rows("set transaction isolation level repeatable read")
        self._rows("start transaction with consistent snapshot, read only")

    def _cancel(self) -> None:
        with self._engine.connect() as other:
            other.exec_driver_sql(f"kill query {self._id}")

    def _rows(self, sql: str) -> Iterable[Sequence[Any]]:
        rows = super()._rows(sql)
        return ([x.decode() if isinstance(x, bytes) else x for x in row] for row in rows)

    def constant(self, value: Value) -> str:
        if isinstance(value, str):
            return f"_binary x'{value.encode().hex()}'"
        if isinstance(value, float):
            return (
                f"({math.copysign(sys.float_info.max, value) if math.isinf(value) else value:.17e})"
            )
        return super().constant(value)

    def widened(self, sql: str) -> str:
        return f"cast({sql} as signed)"

    def as_text(self, sql: str) -> str:
        return _TEXT.format(sql)

    def readable(self, column: Typed) -> str:
        return f"convert({column.sql} using utf8mb4)" if column.kind == "text" else column.sql

    def date_part(self, value: str, part: str) -> str:
        return f"(weekday({value}) + 1)" if part == "weekday" else f"{part}({value})"

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        charsets = ", ".join(f"charset(min({sql}))" for sql in expressions)
        [binary] = self.rows(f"select {charsets} from {relation} where 1 = 0")
        described, found = self._described(relation, expressions), []
        for sql, (_, code, _, width, *_), charset in zip(
            expressions, described, binary, strict=True
        ):
            template, kind, sql_type = _TYPES.get(code, _BINARY if charset == "binary" else _OTHER)
            typed = Typed(template.format(sql), kind, sql_type)
            # BOOLEAN is only a name for TINYINT(1), which can hold other numbers too.
            flag = code in (_TINY, _BIT) and width == 1
            if flag and not self.rows(
                f"select 1 from {relation} where {typed.sql} not in (0, 1) limit 1"
            ):
                cases = f"when 0 then {self.constant('false')} when 1 then {self.constant('true')}"
                typed = Typed(f"case {typed.sql} {cases} end", "text", "BOOLEAN")
            elif code == _STRING and kind == "text":
                typed.order = self._enum(relation, sql)
            found.append(typed)
        return found

    def _enum(self, relation: str, sql: str) -> list[str] | None:
        """The protocol calls an enum a string, but as a number it gives its place."""
        some = f"(select {sql} as v from {relation} limit 1000) some_rows"
        if not self.rows(f"select 1 from {some} where v + 0 <> concat(v) + 0 limit 1"):
            return None
        places = f"select distinct {sql} + 0, {_TEXT.format(sql)} from {relation}"
        return [label for _, label in sorted(self.rows(f"{places} where {sql} is not null"))]
