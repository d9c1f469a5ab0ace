"""SQLite, whose columns get their type from their values.

Dates are ISO texts of one length, cast to BLOB so that a result tells them from other text.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

from sqlguha.engines.alchemy import Alchemy
from sqlguha.engines.database import Costs
from sqlguha.engines.dialect import Typed
from sqlguha.errors import listing
from sqlguha.logic.scales import MARKERS, Value
from sqlguha.logic.times import HOUR, SECOND

_ISO = "'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"
_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "weekday": "%w"}
_INTEGER, _REAL, _DAY, _MOMENT, _TIME, _TEXT, _BLOB, _WRITTEN = (1 << bit for bit in range(8))
"""The kinds of value in a column. `_WRITTEN` goes with a number that is held as text."""
_FAMILIES = {"numbers": _INTEGER | _REAL | _WRITTEN, "dates": _DAY | _MOMENT, "times": _TIME}
_STRAYS, _AMONG = 3, 20
"""So few texts among so many numbers or dates are more likely slips than categories."""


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

    def files(self, relation: str) -> list[Path]:
        return [Path(file) for _, _, file in self.rows("pragma database_list") if file]

    def as_text(self, sql: str) -> str:
        return f"(cast({sql} as text) collate binary)"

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
        blank = ", ".join(self.constant(text.upper()) for text in ["", *MARKERS, *unknown])
        if mixed:
            census = ", ".join(f"sum(distinct {_kind(expressions[n], blank)})" for n in mixed)
            [sums] = self.rows(f"select {census} from {relation}")
            for place, kinds in zip(mixed, sums, strict=True):
                found[place] = kinds
        declared = self._declared(relation, expressions)
        return [
            self._typed(relation, sql, found[place], declared[place], blank, place in mixed)
            for place, sql in enumerate(expressions)
        ]

    def _declared(self, relation: str, expressions: Sequence[str]) -> list[str]:
        """A temporary view, which lives in this connection only, reveals the declared types."""
        self.rows(f"create temp view sqlguha as select {', '.join(expressions)} from {relation}")
        declared = self.rows("select upper(type) from pragma_table_info('sqlguha', 'temp')")
        self.rows("drop view temp.sqlguha")
        return [name for (name,) in declared]

    def _typed(
        self, relation: str, sql: str, found: int, declared: str, blank: str, mixed: bool
    ) -> Typed:
        """`found` has the bits of its kinds of value. It is `mixed` if any is a text or a BLOB."""
        as_text = Typed(self.as_text(sql), "text", "VARCHAR")
        families = [name for name, kinds in _FAMILIES.items() if found & kinds]
        if found & _TEXT and len(families) == 1:
            return replace(as_text, doubt=self._doubt(relation, sql, blank, families[0]))
        if not found or found & _TEXT or len(families) > 1:
            return as_text
        if found & _BLOB:
            return as_text if families == ["numbers"] else Typed("null", "nested", "BLOB")
        if found == _TIME:
            return Typed(_microseconds(sql, blank), "time", "TIME", written=as_text.sql)
        if found & _WRITTEN:
            return self._written_numbers(relation, as_text.sql, found, blank) or as_text
        number = f"case when typeof({sql}) <> 'text' then {sql} end" if mixed else sql
        moment = f"case when upper(trim({sql})) not in ({blank}) then {sql} end"
        if found == _DAY:
            return Typed(f"cast({moment} as blob)", "date", "DATE")
        if found & _MOMENT:
            # strftime brings a moment to UTC, but keeps only its milliseconds.
            exact = f"{sql} glob '*:??.[0-9][0-9][0-9][0-9][0-9][0-9]'"
            text = (
                f"case when {exact} then replace({moment}, 'T', ' ')"
                f" else strftime('%Y-%m-%d %H:%M:%f', {moment}) || '000' end"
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

    def _written_numbers(self, relation: str, text: str, found: int, blank: str) -> Typed | None:
        """None if texts that differ would become one number, as the codes 3.1 and 3.10 would."""
        known = f"case when upper(trim({text})) not in ({blank}) then trim({text}) end"
        number = f"cast({known} as numeric)"
        [(spellings, numbers, has_fraction)] = self.rows(
            f"select count(distinct {known}), count(distinct {number}),"
            f" max(typeof({number}) = 'real') from {relation}"
        )
        if numbers < spellings:
            return None
        if has_fraction or found & _REAL:
            return Typed(f"({number} + 0.0)", "float", "DOUBLE", written=text)
        return Typed(number, "integer", "BIGINT", written=text)

    def _doubt(self, relation: str, sql: str, blank: str, family: str) -> str | None:
        """Names the few values that keep a column from being numbers, dates or times."""
        values = f"select distinct {self.as_text(sql)} from {relation} where {_kind(sql, blank)}"
        strays = [text for (text,) in self.rows(f"{values} = {_TEXT} limit {_STRAYS + 1}")]
        is_code = family == "numbers" and any(text.strip().isdigit() for text in strays)
        if len(strays) > _STRAYS or is_code:
            return None
        if len(self.rows(f"{values} not in (0, {_TEXT}) limit {_AMONG + 1}")) <= _AMONG:
            return None
        return (
            f"it holds {family}, but also {listing(sorted(strays))}. Correct the data, or make "
            'such values unknown with missing_values = ["…"] under [source].'
        )


def _kind(sql: str, blank: str) -> str:
    """The bit for a value's kind, or 0 if it is blank."""
    digits = f"ltrim(trim({sql}), '+-')"
    # A comparison with a number converts the text only if all of it is one. A leading zero makes
    # a code, and so do more digits than the number would keep.
    is_number = (
        f"cast({sql} as numeric) = {sql} and {digits} not glob '0[0-9]*'"
        f" and (length({digits}) <= 18 or {digits} glob '*.*')"
    )
    # SQLite itself accepts 30 February, the year 0 and the hour 24, which Python does not.
    day = f"substr({sql}, 1, 10)"
    is_date = (
        f"{sql} glob {_ISO} and date({sql}) is not null and date({day}, '+0 days') = {day}"
        f" and {day} >= '0001' and substr({sql}, 12, 2) <> '24'"
    )
    after_hours = f"ltrim({sql}, '0123456789')"
    is_time = (
        f"instr({sql}, ':') between 2 and 4 and {sql} not glob '*[^0-9:.]*'"
        f" and ({after_hours} glob ':[0-5][0-9]' or {after_hours} glob ':[0-5][0-9]:[0-5][0-9]'"
        f" or {after_hours} glob ':[0-5][0-9]:[0-5][0-9].[0-9]*')"
    )
    return (
        f"case typeof({sql}) when 'integer' then {_INTEGER} when 'real' then {_REAL}"
        f" when 'null' then 0 when 'blob' then {_BLOB}"
        f" else case when upper(trim({sql})) in ({blank}) then 0"
        f" when {is_number} then {_WRITTEN} when {is_time} then {_TIME}"
        f" when {is_date} then case length({sql}) when 10 then {_DAY} else {_MOMENT} end"
        f" else {_TEXT} end end"
    )


def _microseconds(sql: str, blank: str) -> str:
    """Of a text such as 8:30 or 08:30:15.5. A cast reads as far as the number goes."""
    rest = f"substr({sql}, instr({sql}, ':') + 1)"
    seconds = f"cast({rest} as integer) * 60 + cast(substr({rest}, 4) as real)"
    amount = f"cast({sql} as integer) * {HOUR} + cast(round(({seconds}) * {SECOND}) as integer)"
    return f"case when upper(trim({sql})) not in ({blank}) then {amount} end"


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
