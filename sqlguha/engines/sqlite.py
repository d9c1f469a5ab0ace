"""SQLite, whose columns get their type from their values.

Dates are ISO texts of one length, cast to BLOB so that a result tells them from other text.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from enum import IntFlag
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sqlguha.engines.alchemy import Alchemy
from sqlguha.engines.database import Abilities, Costs, Rows
from sqlguha.engines.dialect import Dialect, Typed
from sqlguha.engines.registry import Connector, register
from sqlguha.errors import listing
from sqlguha.logic.scales import MARKERS, Value
from sqlguha.logic.times import HOUR, SECOND

if TYPE_CHECKING:
    from sqlalchemy import URL


class _Held(IntFlag):
    """The kinds of value that a column holds. Blanks are of no kind."""

    NOTHING = 0
    INTEGER = 1
    REAL = 2
    DAY = 4
    MOMENT = 8
    TIME = 16
    TEXT = 32
    BLOB = 64
    WRITTEN_NUMBER = 128
    """A number that is stored as text."""


_FAMILIES = {
    "numbers": _Held.INTEGER | _Held.REAL | _Held.WRITTEN_NUMBER,
    "dates": _Held.DAY | _Held.MOMENT,
    "times": _Held.TIME,
}
"""The kinds of value that can share a type."""
_MOST_STRAYS = 3
"""Up to so many different texts in a column of numbers or dates may be slips, not categories."""
_MANY_VALUES = 20
"""That is said only of a column with more different numbers or dates than this."""
_ISO_DATE = "'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"
_PART_FORMATS = {
    "year": "%Y",
    "quarter": "%m",
    "month": "%m",
    "day": "%d",
    "weekday": "%w",
    "hour": "%H",
}


class SqliteDialect(Dialect):
    def constant(self, value: Value) -> str:
        if isinstance(value, datetime):
            return f"cast('{value.isoformat(' ', 'microseconds')}' as blob)"
        if isinstance(value, date):
            return f"cast('{value}' as blob)"
        if isinstance(value, float):
            return _exact(value)
        if isinstance(value, str):
            return "'" + value.replace("'", "''").replace("\0", "' || char(0) || '") + "'"
        return super().constant(value)

    def as_text(self, sql: str) -> str:
        return f"(cast({sql} as text) collate binary)"

    def readable(self, column: Typed) -> str:
        if column.kind in ("date", "timestamp"):
            return f"cast({column.sql} as text)"
        return column.sql

    def has_fraction(self, column: Typed) -> str:
        if column.kind == "timestamp":
            return f"substr(cast({column.sql} as text), 12) <> '00:00:00.000000'"
        return super().has_fraction(column)

    def date_part(self, value: str, part: str) -> str:
        # strftime would round a moment just before midnight up into the next day.
        to_the_second = f"substr(cast({value} as text), 1, 19)"
        number = f"cast(strftime('{_PART_FORMATS[part]}', {to_the_second}) as integer)"
        if part == "quarter":
            return f"(({number} + 2) / 3)"
        if part == "weekday":  # strftime counts from 0 for Sunday
            return f"(({number} + 6) % 7 + 1)"
        return number


def _exact(value: float) -> str:
    """SQLite can misread a decimal by its last bit, but it scales by powers of two exactly.

    >>> _exact(0.75)
    '(3 * 1.0 / 4)'
    """
    if math.isinf(value):
        return "9e999" if value > 0 else "(-9e999)"
    numerator, denominator = value.as_integer_ratio()
    excess_bits = abs(numerator).bit_length() - 53
    if excess_bits > 0:
        return _scaled(numerator >> excess_bits, "*", excess_bits)
    return _scaled(numerator, "/", denominator.bit_length() - 1)


def _scaled(number: int, operator: str, bits: int) -> str:
    """A number times, or over, 2 to the power `bits`, in factors that fit an integer."""
    whole_factors, last_bits = divmod(bits, 62)
    factors = [1 << 62] * whole_factors + [1 << last_bits]
    steps = "".join(f" {operator} {factor}" for factor in factors)
    return f"({number} * 1.0{steps})"


class _Column(NamedTuple):
    """What a look at all of a column's values has shown."""

    sql: str
    held: _Held
    stores_text: bool
    """Some value, if only a blank one, is stored as text or as a BLOB."""
    declared_type: str


class Sqlite(Alchemy):
    dialect = SqliteDialect()
    abilities = Abilities(
        has_snapshot=True,
        costs=Costs(copy_row=1.0, copy_value=0.3, group_row=0.8, group_value=0.15, scan_row=0.7),
    )

    def _url_to_read(self, url: "URL") -> "URL":
        """SQLite would otherwise create a file that is not there."""
        if not url.database:
            return url
        uri = Path(url.database).resolve().as_uri()
        return url.set(database=uri).update_query_dict({"mode": "ro", "uri": "true"})

    def _begin(self) -> None:
        driver = self._connection.connection.driver_connection
        assert driver is not None
        self._driver = driver
        # Python handles Ctrl-C only while it runs code of its own.
        driver.set_progress_handler(lambda: 0, 1_000_000)
        if not driver.in_transaction:
            self._fetch("begin")

    def close(self) -> None:
        if not self._connection.closed and not self._connection.invalidated:
            self._driver.set_progress_handler(None, 0)
        super().close()

    def _recover(self, error: BaseException) -> None:
        """The connection stays usable. Ctrl-C, though, reaches us as an error of the driver."""
        if str(getattr(error, "orig", error)) == "interrupted":
            raise KeyboardInterrupt from None

    def _fetch(self, sql: str) -> Rows:
        rows = super()._fetch(sql)
        return (
            [_date_in(cell) if isinstance(cell, bytes) else cell for cell in row] for row in rows
        )

    def files(self, relation: str) -> list[Path]:
        return [Path(file) for _, _, file in self.rows("pragma database_list") if file]

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        self._described(relation, expressions)  # refuses faulty SQL before any row is read
        typist = _Typist(self, relation, unknown)
        return [typist.typed(column) for column in typist.survey(expressions)]


def _date_in(blob: bytes) -> date:
    text = blob.decode()
    if len(text) == len("2024-01-31"):
        return date.fromisoformat(text)
    return datetime.fromisoformat(text)


class _Typist:
    """Gives the columns of one relation the types that their values show."""

    def __init__(self, database: Sqlite, relation: str, unknown: Sequence[str]) -> None:
        self._database = database
        self._dialect = database.dialect
        self._relation = relation
        blanks = ["", *MARKERS, *unknown]
        # SQLite's `upper` knows only ASCII, so it must be the one to change both sides.
        self._blanks = ", ".join(f"upper({self._dialect.constant(text)})" for text in blanks)

    def survey(self, expressions: Sequence[str]) -> list[_Column]:
        """In at most two passes over the rows."""
        # Text sorts above numbers, so one quick pass finds the columns that need no closer look.
        quick = [f"typeof(max({sql})), max(typeof({sql}) = 'real')" for sql in expressions]
        [answers] = self._database.rows(f"select {', '.join(quick)} from {self._relation}")
        held: dict[str, _Held] = {}
        with_text = []
        for sql, highest, has_real in zip(expressions, answers[::2], answers[1::2], strict=True):
            if highest in ("text", "blob"):
                with_text.append(sql)
            else:
                held[sql] = _Held.INTEGER if highest == "integer" else _Held.NOTHING
                if has_real:
                    held[sql] |= _Held.REAL
        if with_text:
            # Each kind is one bit, so the sum of the different ones is their union.
            census = [f"sum(distinct {self._kind_of(sql)})" for sql in with_text]
            [unions] = self._database.rows(f"select {', '.join(census)} from {self._relation}")
            held.update(zip(with_text, map(_Held, unions), strict=True))
        declared_types = self._declared_types(expressions)
        return [
            _Column(sql, held[sql], sql in with_text, declared_type)
            for sql, declared_type in zip(expressions, declared_types, strict=True)
        ]

    def _declared_types(self, expressions: Sequence[str]) -> list[str]:
        """A temporary view, which lives in this connection only, reveals them."""
        run = self._database.rows
        view = "sqlguha_declared_types"
        run(f"create temp view {view} as select {', '.join(expressions)} from {self._relation}")
        declared = run(f"select upper(type) from pragma_table_info('{view}', 'temp')")
        run(f"drop view temp.{view}")
        return [name for (name,) in declared]

    def typed(self, column: _Column) -> Typed:
        """A column whose values are not all of one family is text."""
        sql = column.sql
        held = column.held
        text = Typed(self._dialect.as_text(sql), "text", "VARCHAR")
        families = [name for name, kinds in _FAMILIES.items() if held & kinds]
        if _Held.TEXT in held and len(families) == 1:
            return replace(text, doubt=self._doubt(sql, families[0]))
        if not held or _Held.TEXT in held or len(families) > 1:
            return text
        if _Held.BLOB in held:  # beside numbers it is a stray value; otherwise, binary data
            return text if families == ["numbers"] else Typed("null", "nested", "BLOB")
        if families == ["times"]:
            microseconds = self._unless_blank(sql, _microseconds(sql))
            return Typed(microseconds, "time", "TIME", written=text.sql)
        if families == ["dates"]:
            return self._dates(column)
        if _Held.WRITTEN_NUMBER in held:
            return self._written_numbers(text, held)
        return self._numbers(column)

    def _unless_blank(self, sql: str, then: str) -> str:
        return f"case when upper(trim({sql})) not in ({self._blanks}) then {then} end"

    def _dates(self, column: _Column) -> Typed:
        known = self._unless_blank(column.sql, column.sql)
        if column.held == _Held.DAY:
            return Typed(f"cast({known} as blob)", "date", "DATE")
        # strftime brings a moment to UTC, but keeps only its milliseconds.
        has_microseconds = f"{column.sql} glob '*:??.[0-9][0-9][0-9][0-9][0-9][0-9]'"
        text = (
            f"case when {has_microseconds} then replace({known}, 'T', ' ')"
            f" else strftime('%Y-%m-%d %H:%M:%f', {known}) || '000' end"
        )
        return Typed(f"cast({text} as blob)", "timestamp", "TIMESTAMP")

    def _numbers(self, column: _Column) -> Typed:
        sql = column.sql
        number = sql
        if column.stores_text:  # all of that text is blank
            number = f"case when typeof({sql}) <> 'text' then {sql} end"
        if _Held.REAL in column.held:
            return Typed(f"({number} + 0.0)", "float", "DOUBLE")
        other_numbers = f"select 1 from {self._relation} where {number} not in (0, 1)"
        may_be_truth = column.declared_type.startswith("BOOL")
        if may_be_truth and not self._database.first_rows(other_numbers, 1):
            words = f"case {sql} when 0 then 'false' when 1 then 'true' end"
            return Typed(words, "text", "BOOLEAN")
        return Typed(number, "integer", "BIGINT")

    def _written_numbers(self, text: Typed, held: _Held) -> Typed:
        """They stay text if two would become one number, as the codes 3.1 and 3.10 would."""
        known = self._unless_blank(text.sql, f"trim({text.sql})")
        number = f"cast({known} as numeric)"
        [(spellings, numbers, has_fraction)] = self._database.rows(
            f"select count(distinct {known}), count(distinct {number}),"
            f" max(typeof({number}) = 'real') from {self._relation}"
        )
        if numbers < spellings:
            return text
        if has_fraction or _Held.REAL in held:
            return Typed(f"({number} + 0.0)", "float", "DOUBLE", written=text.sql)
        return Typed(number, "integer", "BIGINT", written=text.sql)

    def _doubt(self, sql: str, family: str) -> str | None:
        """Names the few values that keep a column from being numbers, dates or times."""

        def values_of_kind(test: str, most: int) -> list[str]:
            query = (
                f"select distinct {self._dialect.as_text(sql)} from {self._relation}"
                f" where {self._kind_of(sql)} {test}"
            )
            return [str(text) for (text,) in self._database.first_rows(query, most)]

        strays = values_of_kind(f"= {_Held.TEXT}", _MOST_STRAYS + 1)
        # Digits that are no number, such as 007, show that the column holds labels.
        has_labels = family == "numbers" and any(text.strip().isdigit() for text in strays)
        if len(strays) > _MOST_STRAYS or has_labels:
            return None
        of_the_family = values_of_kind(f"not in ({_Held.NOTHING}, {_Held.TEXT})", _MANY_VALUES + 1)
        if len(of_the_family) <= _MANY_VALUES:
            return None
        return (
            f"it holds {family}, but also {listing(sorted(strays))}. Correct the data, or make "
            'such values unknown with missing_values = ["…"] under [source].'
        )

    def _kind_of(self, sql: str) -> str:
        """SQL for the bit of `_Held` that one value has."""
        day_or_moment = f"case length({sql}) when 10 then {_Held.DAY} else {_Held.MOMENT} end"
        return (
            f"case typeof({sql}) when 'integer' then {_Held.INTEGER} when 'real' then {_Held.REAL}"
            f" when 'null' then {_Held.NOTHING} when 'blob' then {_Held.BLOB}"
            f" else case when upper(trim({sql})) in ({self._blanks}) then {_Held.NOTHING}"
            f" when {_test_for_number(sql)} then {_Held.WRITTEN_NUMBER}"
            f" when {_test_for_time(sql)} then {_Held.TIME}"
            f" when {_test_for_date(sql)} then {day_or_moment}"
            f" else {_Held.TEXT} end end"
        )


def _test_for_number(text: str) -> str:
    """A leading zero makes a code, and so do more digits than the number would keep."""
    digits = f"ltrim(trim({text}), '+-')"
    # A comparison with a number converts the text only if all of it is one.
    return (
        f"cast({text} as numeric) = {text} and {digits} not glob '0[0-9]*'"
        f" and (length({digits}) <= 18 or {digits} glob '*.*')"
    )


def _test_for_date(text: str) -> str:
    """SQLite itself accepts 30 February, the year 0 and the hour 24, which Python does not."""
    day = f"substr({text}, 1, 10)"
    return (
        f"{text} glob {_ISO_DATE} and date({text}) is not null and date({day}, '+0 days') = {day}"
        f" and {day} >= '0001' and substr({text}, 12, 2) <> '24'"
    )


def _test_for_time(text: str) -> str:
    """Hours may have three digits, since a duration is written in the same way."""
    after_hours = f"ltrim({text}, '0123456789')"
    return (
        f"instr({text}, ':') between 2 and 4 and {text} not glob '*[^0-9:.]*'"
        f" and ({after_hours} glob ':[0-5][0-9]' or {after_hours} glob ':[0-5][0-9]:[0-5][0-9]'"
        f" or {after_hours} glob ':[0-5][0-9]:[0-5][0-9].[0-9]*')"
    )


def _microseconds(text: str) -> str:
    """Of a text such as 8:30 or 08:30:15.5. A cast reads as far as the number goes."""
    after_hours = f"substr({text}, instr({text}, ':') + 1)"
    seconds = f"cast({after_hours} as integer) * 60 + cast(substr({after_hours}, 4) as real)"
    return f"cast({text} as integer) * {HOUR} + cast(round(({seconds}) * {SECOND}) as integer)"


register(
    Connector(
        name="sqlite",
        dialect=Sqlite.dialect,
        connect=Sqlite,
        schemes=("sqlite",),
        is_file=True,
    )
)
