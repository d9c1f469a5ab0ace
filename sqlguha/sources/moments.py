"""Reading text as dates, times of day and durations.

A column is dates if one spelling fits all its values. 13/01/2024 beside 01/02/2024 leaves only
day/month/year. If two spellings fit and give different dates, the user is asked for the format.
"""

import math
from dataclasses import dataclass
from datetime import date

import duckdb

from sqlguha.engines.spelling import constant, constants
from sqlguha.errors import refusal
from sqlguha.sources.census import DATELIKE, MOST_STRAYS, Column, Conversion, Doubt, matches
from sqlguha.sources.readings import ColumnReading

_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d. %m. %Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_SHORT_DAYS = ("%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d-%b-%y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_HOUR_CODES = ("%H", "%I", "%-H", "%-I", "%X", "%c", "%T")
_ISO_MOMENT = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
_VERSION = r"(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d?\d?)"
_FORESIGHT = 20
"""A year of two digits lies at most so many years ahead."""
_LAST_SHORT_YEAR = 2068
"""DuckDB reads 68 as this, and 69 as 1969."""

_MINUTES = r":[0-5]\d(:[0-5]\d(\.\d+)?)?"
_DOTTED_CLOCK = r"([01]?\d|2[0-3])\.[0-5]\d\.[0-5]\d"
_HALF_DAY_CLOCK = rf"(0?[1-9]|1[0-2]){_MINUTES} ?[AaPp][Mm]"
_CLOCK = rf"([01]?\d|2[0-3]){_MINUTES}"
_WHOLE_DAYS = r"-?\d{1,5} days?"
_DURATION = rf"({_WHOLE_DAYS},? \+?)?-?\d{{1,7}}{_MINUTES}|{_WHOLE_DAYS}"


@dataclass(frozen=True)
class Spelling:
    """One way to write dates."""

    format: str | None
    """None for ISO 8601."""
    given: bool = False
    """By the user or by a stored run, and so not in doubt."""

    def parsed(self, text: str) -> str:
        """A timestamp, or NULL if the text is not spelt in this way."""
        if self.format is None:
            moment = f"try_cast({text} as timestamptz)"
            return f"(case when {matches(text, _ISO_MOMENT)} then {moment} end)::timestamp"
        if any(code in self.format for code in _HOUR_CODES):
            formats = [self.format]
        else:
            formats = [self.format + time for time in _TIMES]
        return f"try_strptime({text}, [{constants(formats)}])::timestamp"

    def fits(self, text: str) -> str:
        """SQL for whether a text is spelt in this way."""
        if self.format is None or self.given:
            return f"{self.parsed(text)} is not null"
        # The year's digits are counted, since DuckDB would take the 3 of 1.2.3 for a year.
        year = r".*[-./]\d\d( .*)?" if "%y" in self.format else r".*\d{4}.*"
        return f"({matches(text, year)} and {self.parsed(text)} is not null)"


def check_format(column: Column, date_format: str) -> None:
    try:
        column.session.run(f"select try_strptime('', {constant(date_format)})")
    except duckdb.Error:
        raise refusal(
            "source.date_format", f'got {date_format!r}. Give a format such as "%d/%m/%Y".'
        ) from None


def spells_digits(column: Column, date_format: str) -> bool:
    """Whether numbers such as 930705 are dates. Every digit must be there: 5314 is not 53-1-4."""
    spelt = constant(date_format)
    return not column.examples(f"strftime(try_strptime(v, {spelt}), {spelt}) is distinct from v")


def counted_spellings(
    column: Column, given: str | None, earlier: ColumnReading | None
) -> dict[Spelling, int]:
    """How many values fit each spelling that may be the column's. The likelier come first."""
    if given:
        spellings = [Spelling(given, given=True), Spelling(None)]
    else:
        spellings = [Spelling(None), *_fitting_one_value(column)]
        if earlier and earlier.date_format:
            spellings.insert(0, Spelling(earlier.date_format, given=True))
    counts = ", ".join(f"count(*) filter ({spelling.fits('v')})" for spelling in spellings)
    return dict(zip(spellings, column.row(counts), strict=True))


def as_dates(column: Column, given: str | None, earlier: ColumnReading | None) -> Conversion | None:
    """`given` is a format from the user, and `earlier` is how a stored run read the column."""
    census = column.census
    expected = bool(given or earlier)
    if not expected and census.datelike <= census.total / 2:
        return None
    counts = counted_spellings(column, given, earlier)
    fitting = [spelling for spelling, count in counts.items() if count == census.total]
    if not expected and _are_versions(column, fitting):
        return None
    if not fitting:
        best = max(counts, key=counts.__getitem__)
        most_strays = MOST_STRAYS if given else math.inf
        column.suspect("dates", counts[best], f"not {best.fits('v')}", most_strays)
        return None
    spelling, *rivals = fitting
    if rivals and not spelling.given:
        differ = (f"{spelling.parsed('v')} <> {rival.parsed('v')}" for rival in rivals)
        if unclear := column.examples(" or ".join(differ)):
            choices = " or ".join(f"--set date_format={choice.format}" for choice in fitting)
            raise Doubt(
                f"in dates such as {unclear[0]!r} either the day or the month may come first. "
                f"Give source.date_format, with {choices}"
            )
    return _dates(column, spelling, earlier.years if earlier else None)


def _fitting_one_value(column: Column) -> list[Spelling]:
    """Parsing is slow, so only the formats that fit the first or last value are tried on all."""
    datelike = matches("v", DATELIKE)
    samples = column.row(f"min(v) filter ({datelike}), max(v) filter ({datelike})")
    if samples[0] is None:
        return []
    spellings = [Spelling(day) for day in (*_DAYS, *_SHORT_DAYS)]
    tests = ", ".join(f"bool_or({spelling.fits('v')})" for spelling in spellings)
    fitted = column.session.row(f"select {tests} from unnest([{constants(samples)}]) t (v)")
    return [spelling for spelling, fits in zip(spellings, fitted, strict=True) if fits]


def _are_versions(column: Column, fitting: list[Spelling]) -> bool:
    """1.2.10 is a version, unless the column pads its days and months, or has many days."""
    if fitting and "." not in (fitting[0].format or ""):
        return False
    if column.count(matches("v", _VERSION)) < column.census.datelike:
        return False
    if not fitting:
        return True
    short = matches("v", r"(.*\.)?\d(\..*)?")
    unpadded, days = column.row(f"bool_or({short}), count(distinct day({fitting[0].parsed('v')}))")
    return bool(unpadded and days <= 12)


def _dates(column: Column, spelling: Spelling, earlier: tuple[int, int] | None) -> Conversion:
    """`earlier` has the first and last year of the column in a stored run."""
    parsed = spelling.parsed("v")
    timed, years = column.row(
        f"bool_or({parsed} <> date_trunc('day', {parsed})), list(distinct year({parsed}))"
    )
    cast = "" if timed else "::date"
    if "%y" not in (spelling.format or ""):
        reading = ColumnReading(
            type="date", date_format=spelling.format, years=(min(years), max(years))
        )
        return Conversion(lambda text: spelling.parsed(text) + cast, reading)
    this_year = date.today().year
    last = last_year(years, earlier or (), this_year)
    meant = [_at_most(year, last) for year in years]
    span = min(meant), max(meant)

    def value(text: str) -> str:
        moment = spelling.parsed(text)
        return f"({moment} - to_years(if(year({moment}) > {last}, 100, 0))){cast}"

    note = None
    if span[0] < 2000 or span[1] > this_year:
        note = (
            f"its two-digit years are read as {span[0]} to {span[1]}. If that is wrong, write "
            "them with four digits."
        )
    reading = ColumnReading(type="date", date_format=spelling.format, years=span)
    return Conversion(value, reading, note)


def last_year(years: list[int], known: tuple[int, ...], this_year: int) -> int:
    """Where the century of some two-digit years ends: so that they, and the `known`, lie close.

    Births in 30, 55 and 99 are all past, and cards that expire in 25 and 31 are not.

    >>> last_year([2030, 2055, 1999], (), 2027), last_year([2025, 2031], (), 2027)
    (2029, 2047)
    """

    def spread(last: int) -> int:
        meant = [*(_at_most(year, last) for year in years), *known]
        return max(meant) - min(meant)

    latest = min(max([this_year + _FORESIGHT, *known]), _LAST_SHORT_YEAR)
    return min(range(latest, min(this_year, latest) - 1, -1), key=spread)


def _at_most(year: int, last: int) -> int:
    """The year, or the one a century before if it is past the `last`."""
    return year - 100 if year > last else year


def is_time(text: str) -> str:
    """Italian and Finnish spreadsheets write 18.00.00."""
    return matches(text, f"{_CLOCK}|{_DOTTED_CLOCK}|{_HALF_DAY_CLOCK}")


def is_duration(text: str) -> str:
    """Hours and minutes, as in 26:30 or 26:30:00; pandas writes 1 days 02:30:00."""
    return matches(text, _DURATION)


def as_times(column: Column, earlier: ColumnReading | None) -> Conversion | None:
    """Times of day, or durations if any is not within a day."""
    census = column.census
    total = census.total
    if not census.timelike or total - census.timelike > MOST_STRAYS:
        return None
    tests = [is_time("v"), is_duration("v")]
    tests += [matches("v", pattern) for pattern in (_CLOCK, _VERSION, _WHOLE_DAYS)]
    counts = ", ".join(f"count_if({test})" for test in tests)
    times, durations, plain_clocks, versions, whole_days = column.row(counts)
    are_whole_days = durations > 0 and whole_days == durations  # "30 days" may name a plan
    if not earlier and (versions == total or are_whole_days):
        return None
    was_duration = earlier is not None and earlier.type == "duration"
    if durations == total and (was_duration or times < total):
        return Conversion(_duration, ColumnReading(type="duration"))
    if times == total:
        value = _plain_time if plain_clocks == total else _time
        return Conversion(value, ColumnReading(type="time"))
    misfit = f"not ({is_time('v')} or {is_duration('v')})"
    column.suspect("times", max(times, durations), misfit)
    return None


def as_seconds(column: Column) -> Conversion | None:
    """For a stored run that took a workbook's durations for numbers of seconds."""
    if not column.cells.has_strings or column.census.timelike < column.census.total:
        return None
    if column.examples(f"not {is_duration('v')}"):
        return None
    return Conversion(lambda text: f"epoch({_duration(text)})", ColumnReading(type="number"))


def _plain_time(text: str) -> str:
    return f"({text})::time"


def _time(text: str) -> str:
    formats = constants(["%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p", "%H.%M.%S"])
    spelt = f"try_strptime(replace({text}, ' ', ''), [{formats}])::time"
    return f"coalesce({spelt}, try_cast({text} as time))"


def _duration(text: str) -> str:
    """In microseconds alone, so that 1 day and 24:00 are one value."""
    return f"to_microseconds(epoch_us(translate({text}, ',+', '')::interval))"
