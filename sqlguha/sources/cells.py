"""Giving a type to each column of a text file, by all of its values and not by a sample."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from sqlguha.db.engine import Engine, Session
from sqlguha.db.spelling import constant, constants, name
from sqlguha.errors import listing, refusal
from sqlguha.logic.scales import MARKERS
from sqlguha.sources.base import as_number
from sqlguha.sources.local import Loaded
from sqlguha.task.model import SourceSpec

# A leading zero makes a code, and a double would merge integers of more than 15 digits.
_INTEGER = r"[+-]?(0|[1-9]\d{0,17})"
_GROUPING = {".": ", '\u00a0\u202f", ",": ". '\u00a0\u202f"}


def _decimal(mark: str) -> str:
    whole = rf"0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{_GROUPING[mark]}]\d{{3}}){{1,4}}"
    return rf"(?i)[+-]?((({whole})([{mark}]\d+)?|[{mark}]\d+)(e[+-]?\d{{1,2}})?|inf(inity)?)"


_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d. %m. %Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_SHORT_DAYS = ("%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d-%b-%y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ISO_MOMENT = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
_TIME = r"([01]?\d|2[0-3])(:[0-5]\d:[0-5]\d|\.[0-5]\d\.[0-5]\d)|([01]\d|2[0-3]):[0-5]\d"
_UNIT = "[ \u00a0]?[$€£¥%][ \u00a0]?"
_STRAYS, _AMONG = 3, 20
"""So few texts among so many numbers or dates are more likely slips than categories."""


def trimmed(text: str) -> str:
    """Plain `trim` is twice as quick, and takes every kind of space, but no tab."""
    return f"trim(trim({text}), ' \t')"


@dataclass(frozen=True)
class _Census:
    """Counts over a column's distinct values, apart from those that are unknown."""

    padded: bool
    tabbed: bool
    has_markers: bool
    total: int
    integers: int
    with_point: int
    """Those that can be read as numbers with a decimal point."""
    with_comma: int
    datelike: int
    truths: int
    times: int
    amounts: int
    """Those that are digits with a currency or per cent sign."""


def publish_typed(
    engine: Engine,
    spec: SourceSpec,
    columns: Sequence[str],
    kept: Collection[str],
    unclear: str,
    origin: str,
) -> Loaded:
    """Turn the table `cells` into `source`. `origin` reads the same cells from the user's files.

    The `kept` columns keep their type. The `unclear` marks may set off decimals or thousands.
    """
    typed_ones = [number for number, column in enumerate(columns) if column not in kept]
    found = engine.each(lambda session, number: _census(session, spec, number), typed_ones)
    censuses = dict(zip(typed_ones, list(found), strict=True))
    for number, census in censuses.items():
        if census.amounts == census.total > _AMONG and (sql := _drop_unit(engine, spec, number)):
            origin = f"select * replace ({sql} as t{number}) from ({origin})"
            censuses[number] = _census(engine, spec, number)
    # A column whose numbers all look like 1,234 follows the columns that leave no doubt.
    marks = {
        "." if census.with_point == census.total else ","
        for census in censuses.values()
        if max(census.with_point, census.with_comma) == census.total
        and census.with_point != census.with_comma
    }
    mark = spec.decimal or (marks.pop() if len(marks) == 1 else None)
    selected, bare, doubts, types = [], [], dict[str, str](), engine.types("from cells")
    for number, column in enumerate(columns):
        sql = cell = f"t{number}"
        if number in censuses:
            census = censuses[number]
            typed = _Column(engine, spec, number, census)
            special = typed.number(mark, unclear) or typed.moment() or typed.time() or typed.truth()
            sql = special or typed.text()
            cell = trimmed(cell) if census.tabbed else f"trim({cell})" if census.padded else cell
            doubts |= {column: typed.doubt} if typed.doubt else {}
        elif types[cell].id == "varchar":
            sql, cell = _unless_listed(cell, spec), trimmed(cell)
        selected.append(f"{sql} as {name(column)}")
        bare.append(f"{cell} as t{number}")
    query = f"select {', '.join(selected)} from (select {', '.join(bare)} from "
    engine.run(f"create table source as {query}cells); drop table cells")
    return Loaded(doubts=doubts, recipe=f"{query}({origin}))")


def _unless_listed(cell: str, spec: SourceSpec) -> str:
    return f"case when {cell} not in ({constants(['', *spec.missing_values])}) then {cell} end"


def _distinct(spec: SourceSpec, number: int) -> str:
    """A query for a column's distinct cells `raw`, and for `v`: trimmed, and NULL if unknown."""
    unknown = constants(["", *MARKERS])
    listed = constants(["", *spec.missing_values])
    return (
        f"select raw, case when upper(t) not in ({unknown}) and t not in ({listed}) then t end as v"
        f" from (select raw, {trimmed('raw')} as t"
        f" from (select distinct t{number} as raw from cells))"
    )


def _matches(pattern: str) -> str:
    return f"regexp_full_match(v, {constant(pattern)})"


_DATELIKE = _matches(r"(\d{1,4}[-/. ] ?\w{1,9}[-/. ]|[A-Za-z]{3,9} \d\d?,) ?\d.*")


def _census(session: Session, spec: SourceSpec, number: int) -> _Census:
    tests = [_matches(_INTEGER), _matches(_decimal(".")), _matches(_decimal(",")), _DATELIKE]
    digits = r"[+-]?\d[\d.,' \x{a0}]*"
    tests += ["lower(v) in ('true', 'false')", _matches(_TIME)]
    tests += [_matches(f"-?{_UNIT}{digits}|{digits}{_UNIT}")]
    row = session.row(
        f"select bool_or(raw <> trim(raw)), bool_or(trim(raw) <> {trimmed('raw')}),"
        " bool_or(v is null and raw is not null), count(v),"
        f" {', '.join(f'count_if({test})' for test in tests)} from ({_distinct(spec, number)})"
    )
    return _Census(bool(row[0]), bool(row[1]), bool(row[2]), *(count or 0 for count in row[3:]))


def _drop_unit(engine: Engine, spec: SourceSpec, number: int) -> str | None:
    """Turn `$1,200` into `1,200`, unless the column mixes signs. Returns the SQL that does."""
    sign = f"trim(regexp_extract(v, {constant(_UNIT)}))"
    if engine.row(f"select count(distinct {sign}) from ({_distinct(spec, number)})")[0] > 1:
        return None
    cell = f"t{number}"
    listed = f"{trimmed(cell)} in ({constants(['', *spec.missing_values])})"
    sql = f"case when {listed} then {cell} else regexp_replace({cell}, {constant(_UNIT)}, '') end"
    engine.run(f"update cells set {cell} = {sql}")
    return sql


class _Column:
    """Tries readings of one column. Each returns its SQL, or None if it does not fit."""

    def __init__(self, engine: Engine, spec: SourceSpec, number: int, census: _Census) -> None:
        self._engine, self._spec, self._census = engine, spec, census
        self._values = f"(select v from ({_distinct(spec, number)}) where v is not null)"
        self._cell = f"t{number}"
        self._known = self._cell
        if census.has_markers:
            self._known = (
                f"case when upper({self._cell}) not in ({constants(['', *MARKERS])})"
                f" then {self.text()} end"
            )
        self.doubt: str | None = None

    def text(self) -> str:
        return _unless_listed(self._cell, self._spec) if self._census.has_markers else self._cell

    def time(self) -> str | None:
        """Italian and Finnish spreadsheets write 18.00.00."""
        if not 0 < self._census.times == self._census.total or self.doubt:
            return None
        return f"replace({self._known}, '.', ':')::time"

    def truth(self) -> str | None:
        """Spreadsheets write TRUE, pandas True and databases true."""
        return (
            f"({self._known})::boolean" if 0 < self._census.truths == self._census.total else None
        )

    def number(self, file_mark: str | None, marks: str) -> str | None:
        census = self._census
        counts = {".": census.with_point, ",": census.with_comma}
        fits = [mark for mark, count in counts.items() if count == census.total]
        if not census.total:
            return None
        if census.integers == census.total:
            return self._without_listed(f"({self._known})::bigint")
        if self._spec.decimal:
            fits = [mark for mark in fits if mark == self._spec.decimal]
        if not fits:
            mark: str = self._spec.decimal or ("." if counts["."] >= counts[","] else ",")
            codes = _matches(r"\d+")
            self._suspect(
                "numbers", counts[mark], f"not {_matches(_decimal(mark))} and not {codes}"
            )
            return None
        if len(fits) > 1 and file_mark is None:
            unclear = self._examples(_matches(f".*[{marks}].*"))
            if unclear:
                self.doubt = (
                    f"in {listing(unclear, 2)} the mark may set off decimals or thousands. "
                    'Give the decimal mark as source.decimal = "." or ",".'
                )
                return None
        mark = fits[0] if len(fits) == 1 else file_mark or "."
        number = "({})::double"
        if mark == "," or self._examples(_matches(f".*[{_GROUPING[mark]}].*")):
            number = f"translate({{}}, {constant(mark + _GROUPING[mark])}, '.')::double"
        each = number.format("v")
        [whole] = self._row(f"bool_and({each} = round({each}) and abs({each}) < 1e15)")
        return self._without_listed(number.format(self._known) + "::bigint" * whole)

    def _without_listed(self, sql: str) -> str:
        """`missing_values = [-200]` also covers a cell spelt -200.0."""
        listed = [n for text in self._spec.missing_values if (n := as_number(text)) is not None]
        return f"case when {sql} not in ({constants(listed)}) then {sql} end" if listed else sql

    def moment(self) -> str | None:
        census, given = self._census, self._spec.date_format
        if not census.total or not (given or census.datelike > census.total / 2):
            return None
        readings = self._readings()
        counted = ", ".join(f"count({reading.format('v')})" for reading in readings)
        counts = dict(zip(readings, self._row(counted), strict=True))
        fits = [reading for reading in readings if counts[reading] == census.total]
        if not fits:
            best = max(readings, key=counts.__getitem__)
            self._suspect("dates", counts[best], f"{best.format('v')} is null", always=not given)
            return None
        first = fits[0].format("v")
        differ = " or ".join(f"{first} <> {other.format('v')}" for other in fits)
        if not given and (unclear := self._examples(differ)):
            self.doubt = (
                f"in dates such as {unclear[0]!r} either the day or the month may come first. "
                'Set source.date_format = "%d/%m/%Y" or "%m/%d/%Y", to match the file.'
            )
            return None
        [timed] = self._row(f"bool_or({first} <> date_trunc('day', {first}))")
        return fits[0].format(self._known) + ("" if timed else "::date")

    def _readings(self) -> list[str]:
        """Templates of SQL that read `{0}` as a timestamp, or as NULL."""
        iso = f"regexp_full_match({{0}}, {constant(_ISO_MOMENT).replace('{4}', '{{4}}')})"
        readings = [f"(case when {iso} then try_cast({{0}} as timestamptz) end)::timestamp"]
        if given := self._spec.date_format:
            spelt = constant(given).replace("{", "{{").replace("}", "}}")
            try:
                self._engine.run(f"select try_strptime('', {constant(given)})")
            except duckdb.Error:
                raise refusal(
                    "source.date_format", f'got {given!r}. Give a format such as "%d/%m/%Y".'
                ) from None
            return [f"try_strptime({{0}}, {spelt})::timestamp", *readings]
        [sample] = self._row(f"min(v) filter ({_DATELIKE})")
        full_year = f"regexp_matches({constant(sample)}, '\\d{{4}}')"
        days = _DAYS if self._engine.row(f"select {full_year}")[0] else _SHORT_DAYS
        formats = [f"[{constants(day + time for time in _TIMES)}]" for day in days]
        # Parsing is slow, so only the formats that fit one value are tried on all.
        fitting = self._engine.row(
            "select " + ", ".join(f"try_strptime({constant(sample)}, {f})" for f in formats)
        )
        return readings + [
            f"try_strptime({{0}}, {f})" for f, fit in zip(formats, fitting, strict=True) if fit
        ]

    def _suspect(self, kind: str, fitting: int, misfit: str, always: bool = False) -> None:
        strays = self._census.total - fitting
        if fitting > _AMONG and (always or strays <= _STRAYS) and (odd := self._examples(misfit)):
            self.doubt = (
                f"it holds {kind}, but also {listing(odd)}. Correct the file, or list such values "
                "in source.missing_values."
            )

    def _row(self, aggregates: str) -> tuple[Any, ...]:
        return self._engine.row(f"select {aggregates} from {self._values}")

    def _examples(self, condition: str) -> list[str]:
        query = f"select v from {self._values} where {condition} order by v limit {_STRAYS}"
        return [value for (value,) in self._engine.rows(query)]
