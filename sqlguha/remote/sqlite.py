"""SQLite, whose columns get their type from their values.

Dates are ISO texts of one length, cast to BLOB so that a result tells them from other text.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

from sqlguha.db.dialect import Typed
from sqlguha.logic.scales import MARKERS, Value
from sqlguha.remote.alchemy import Alchemy
from sqlguha.remote.database import Costs

_ISO = "'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"
_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "weekday": "%w"}
_INTEGER, _REAL, _DAY, _MOMENT, _TEXT, _BLOB = (1 << bit for bit in range(6))


class Sqlite(Alchemy):
    can_count = has_snapshot = True
    costs = Costs(copied=(1.0, 0.3), grouped=(0.8, 0.15), scanned=0.7)

    def _begin(self) -> None:
        self._held = self._driver
        # Python handles Ctrl-C only while it runs code of its own.
        self._held.set_progress_handler(lambda: 0, 1_000_000)
        if not self._held.in_transaction:
            self._rows("begin")

    def close(self) -> None:
        if not self._connection.closed and not self._connection.invalidated:
            self._held.set_progress_handler(None, 0)
        super().close()

    def _recover(self, error: BaseException) -> None:
        if str(getattr(error, "orig", error)) == "interrupted":
            raise KeyboardInterrupt from None

    def _rows(self, sql: str) -> Iterable[Sequence[Any]]:
        def read(text: str) -> date:
            return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)

        rows = super()._rows(sql)
        return ([read(x.decode()) if isinstance(x, bytes) else x for x in row] for row in rows)

    def constant(self, value: Value) -> str:
        if isinstance(value, date):
            text = value.isoformat(" ", "microseconds") if isinstance(value, datetime) else value
            return f"cast('{text}' as blob)"
        if isinstance(value, float):
            return _exact(value)
        if isinstance(value, str):
            return "'" + value.replace("'", "''").replace("\0", "' || char(0) || '") + "'"
        return super().constant(value)

    def readable(self, column: Typed) -> str:
        return f"cast({column.sql} as text)" if column.kind in ("date", "timestamp") else column.sql

    def has_fraction(self, column: Typed) -> str:
        if column.kind == "timestamp":
            return f"substr(cast({column.sql} as text), 12) <> '00:00:00.000000'"
        return super().has_fraction(column)

    def date_part(self, value: str, part: str) -> str:
        # strftime would round a moment just before midnight up into the next day.
        moment = f"substr(cast({value} as text), 1, 19)"
        number = f"cast(strftime('{_PARTS.get(part, '%m')}', {moment}) as integer)"
        return {"quarter": f"(({number} + 2) / 3)", "weekday": f"(({number} + 6) % 7 + 1)"}.get(
            part, number
        )

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        self._described(relation, expressions)
        # Text sorts above numbers, so one quick pass finds the columns that need no closer look.
        quick = ", ".join(f"typeof(max({x})), max(typeof({x}) = 'real')" for x in expressions)
        [highest] = self.rows(f"select {quick} from {relation}")
        found = [
            {"integer": _INTEGER, "real": _REAL}.get(kind, 0) | _REAL * bool(real)
            for kind, real in zip(highest[::2], highest[1::2], strict=True)
        ]
        mixed = [place for place, kind in enumerate(highest[::2]) if kind in ("text", "blob")]
        if mixed:
            blank = ", ".join(self.constant(text.upper()) for text in ["", *MARKERS, *unknown])
            census = ", ".join(_census(expressions[place], blank) for place in mixed)
            for place, kinds in zip(
                mixed, self.rows(f"select {census} from {relation}")[0], strict=True
            ):
                found[place] = kinds
        columns = zip(expressions, found, self._declared(relation, expressions), strict=True)
        return [
            self._typed(relation, *column, place in mixed) for place, column in enumerate(columns)
        ]

    def _declared(self, relation: str, expressions: Sequence[str]) -> list[str]:
        """A temporary view, which lives in this connection only, reveals the declared types."""
        self.rows(f"create temp view sqlguha as select {', '.join(expressions)} from {relation}")
        declared = self.rows("select upper(type) from pragma_table_info('sqlguha', 'temp')")
        self.rows("drop view temp.sqlguha")
        return [name for (name,) in declared]

    def _typed(self, relation: str, sql: str, found: int, declared: str, mixed: bool) -> Typed:
        number = f"case when typeof({sql}) <> 'text' then {sql} end" if mixed else sql
        if not found or found & _TEXT or (found & (_INTEGER | _REAL) and found >= _DAY):
            return Typed(f"(cast({sql} as text) collate binary)", "text", "VARCHAR")
        if found & _BLOB:
            return Typed("null", "nested", "BLOB")
        if found == _DAY:
            return Typed(
                f"case when {sql} glob {_ISO} then cast({sql} as blob) end", "date", "DATE"
            )
        if found & _MOMENT:
            # strftime brings a moment to UTC, but keeps only its milliseconds.
            exact = f"{sql} glob '*:??.[0-9][0-9][0-9][0-9][0-9][0-9]'"
            text = (
                f"case when {exact} then replace({sql}, 'T', ' ') when {sql} glob {_ISO}"
                f" then strftime('%Y-%m-%d %H:%M:%f', {sql}) || '000' end"
            )
            return Typed(f"cast({text} as blob)", "timestamp", "TIMESTAMP")
        if found & _REAL:
            return Typed(f"({number} + 0.0)", "float", "DOUBLE")
        odd = f"select 1 from {relation} where {number} not in (0, 1) limit 1"
        if declared.startswith("BOOL") and not self.rows(odd):
            return Typed(
                f"case {sql} when 0 then 'false' when 1 then 'true' end", "text", "BOOLEAN"
            )
        return Typed(number, "integer", "BIGINT")


def _census(sql: str, blank: str) -> str:
    """An aggregate with a bit for each kind of value that is not blank."""
    return (
        f"sum(distinct case typeof({sql}) when 'integer' then {_INTEGER} when 'real' then {_REAL}"
        f" when 'null' then 0 when 'blob' then {_BLOB} else case when upper({sql}) in ({blank})"
        f" then 0 when {sql} not glob {_ISO} or date({sql}) is null then {_TEXT}"
        f" when length({sql}) = 10 then {_DAY} else {_MOMENT} end end)"
    )


def _exact(value: float) -> str:
    """SQLite can misread a decimal by its last bit, but it scales by powers of two exactly.

    >>> _exact(0.75)
    '(3 * 1.0 / 4)'
    """
    if math.isinf(value):
        return "9e999" if value > 0 else "(-9e999)"
    top, bottom = value.as_integer_ratio()
    shift = max(0, abs(top).bit_length() - 53)
    operator, bits = ("*", shift) if shift else ("/", bottom.bit_length() - 1)
    factors = [1 << 62] * (bits // 62) + [1 << bits % 62]
    return f"({top >> shift} * 1.0" + "".join(f" {operator} {factor}" for factor in factors) + ")"
