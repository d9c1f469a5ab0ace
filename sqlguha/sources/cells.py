"""Giving a type to each column of text, by all of its values and not by a sample.

A column becomes the first of these that all its known values can be read as: numbers, dates, times
of day or durations, true and false. Otherwise it stays text. If it can be read in two ways, as
01/02/2024 can, it stays text with a doubt, which reaches the user only if a task needs the column.

New data for a stored run keeps the types that the run had, and the run's spellings wherever its
own values leave a choice.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from sqlguha.engines.local import Engine, Session
from sqlguha.engines.spelling import constant, constants, name
from sqlguha.errors import listing, plural
from sqlguha.sources import moments, numerals
from sqlguha.sources.base import Source, as_number
from sqlguha.sources.census import (
    MANY_VALUES,
    Cells,
    Column,
    Conversion,
    Doubt,
    Formula,
    is_truth,
    trimmed,
    unchanged,
)
from sqlguha.sources.numerals import Marks
from sqlguha.sources.readings import ColumnReading, Reading
from sqlguha.task.model import SourceSpec

_NOUNS = {
    "number": "numbers",
    "date": "dates",
    "time": "times of day",
    "duration": "durations",
    "truth": "true and false",
}


@dataclass(frozen=True)
class Style:
    """What a file says about its cells, beside their text."""

    delimiter: str | None = None
    with_numbers: Collection[str] = ()
    """The columns in which it holds fractions as numbers."""
    with_strings: Collection[str] = ()
    """Those in which it may hold digits as text."""
    first_rows: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Some cells of the columns that are not read, which may yet show the decimal mark."""


@dataclass(frozen=True)
class Outcome:
    """What becomes of a column."""

    cell: str
    """SQL for its trimmed text."""
    value: Formula
    """From that text to its typed value."""
    reading: ColumnReading | None = None
    notes: Sequence[str] = ()
    doubt: str | None = None


class Published(NamedTuple):
    """What became known while the table `source` was made."""

    doubts: dict[str, str]
    """By the name of the column."""
    recipe: str
    """A query for `source` that reads the user's files."""


class Typist:
    """Types the columns of one source, and records in it how they were read."""

    def __init__(self, source: Source, style: Style) -> None:
        self._source = source
        self._style = style
        self._engine: Engine = source.engine
        self._spec: SourceSpec = source.spec
        self._earlier = source.earlier or Reading()
        self._shown_mark: str | None = None

    def outcomes(self, relation: str, sql_of: Mapping[str, str]) -> dict[str, Outcome]:
        """`sql_of` has the columns' names, and their text in the relation."""
        cells = [self._cells(relation, column, sql) for column, sql in sql_of.items()]
        counted = list(self._engine.each(Column.counted, cells))
        columns = {
            title: self._without_unit(title, replace(column, session=self._engine))
            for title, column in zip(sql_of, counted, strict=True)
        }
        if self._spec.date_format and columns:
            moments.check_format(next(iter(columns.values())), self._spec.date_format)
        self._shown_mark = self._find_shown_mark(list(columns.values()))
        outcomes = {title: self._outcome(title, column) for title, column in columns.items()}
        self._record(outcomes)
        return outcomes

    def _cells(self, relation: str, column: str, sql: str) -> Cells:
        has_numbers = column in self._style.with_numbers
        has_strings = column in self._style.with_strings
        return Cells(relation, sql, self._spec.missing_values, has_numbers, has_strings)

    def _without_unit(self, title: str, column: Column) -> Column:
        census = column.census
        earlier = self._source.earlier_reading(title)
        was_number = earlier is not None and earlier.type == "number"
        all_are_amounts = census.total > MANY_VALUES and census.amounts == census.total
        if all_are_amounts or (was_number and census.amounts):
            return numerals.without_unit(column)
        return column

    def _find_shown_mark(self, columns: list[Column]) -> str | None:
        """A column's reading should not depend on which others a task happens to use."""
        if shown := numerals.shown_mark(columns):
            return shown
        if not any(map(_fits_either_mark, columns)):
            return None
        unread = [
            Cells(f"unnest([{constants(texts)}]) t (cell)", "cell", self._spec.missing_values)
            for texts in self._style.first_rows.values()
            if texts
        ]
        return numerals.shown_mark([*columns, *self._engine.each(Column.counted, unread)])

    def _marks(self, earlier: ColumnReading | None) -> Marks:
        """The stored decimal mark counts only if the file is written as the run's was."""
        delimiter = self._style.delimiter
        marks = Marks(given=self._spec.decimal, shown=self._shown_mark, delimiter=delimiter)
        if _differ(self._earlier.delimiter, delimiter):
            return marks
        if _differ(self._earlier.shown_decimal, self._shown_mark):
            return marks
        if earlier and earlier.decimal:
            return replace(marks, earlier=earlier.decimal)
        return replace(marks, earlier=self._earlier.decimal)

    def _outcome(self, title: str, column: Column) -> Outcome:
        earlier = self._source.earlier_reading(title)
        notes: list[str] = []
        try:
            if not column.census.total:
                conversion = None
            elif earlier:
                column, conversion = self._as_earlier(column, earlier, notes)
            else:
                conversion = self._afresh(column, notes)
        except Doubt as doubt:
            return replace(self._as_text(column), doubt=str(doubt))
        if conversion is None:
            reading = ColumnReading(type="text") if column.census.total else None
            return replace(self._as_text(column), reading=reading, notes=notes)
        if conversion.note:
            notes.append(conversion.note)
        value = conversion.value
        if column.census.markers:
            value = partial(_of_known, conversion.value, column.cells)
        return Outcome(_trimmed_if_needed(column), value, conversion.reading, notes)

    def _as_text(self, column: Column) -> Outcome:
        value: Formula = unchanged
        if column.census.markers:
            value = partial(unless_listed, self._spec.missing_values)
        return Outcome(_trimmed_if_needed(column), value)

    def _afresh(self, column: Column, notes: list[str]) -> Conversion | None:
        """The first type that fits all values, for a column that no stored run has typed."""
        given = self._spec.date_format
        all_are_numbers = column.census.with_point == column.census.total
        if given and all_are_numbers and moments.spells_digits(column, given):
            return moments.as_dates(column, given, None)
        if numbers := numerals.as_numbers(column, self._marks(None)):
            codes = numerals.codes_among(column, numbers)
            if not codes or self._spec.decimal:
                return numbers
            notes.append(
                f"read as text, as {codes[0]!r} and {codes[1]!r} seem to be codes. If they are "
                "numbers, add --set decimal=" + (numbers.reading.decimal or ".")
            )
            return None
        return (
            moments.as_dates(column, given or self._earlier.date_format, None)
            or moments.as_times(column, None)
            or _as_truths(column)
        )

    def _as_earlier(
        self, column: Column, earlier: ColumnReading, notes: list[str]
    ) -> tuple[Column, Conversion | None]:
        """Values of another kind are unknown, as long as they are the lesser part."""
        if earlier.type == "number" and (seconds := moments.as_seconds(column)):
            return column, seconds
        fits = self._fit(column, earlier)
        if strays := column.examples(f"not {fits('v')}"):
            unfit, known = _rows_that_miss(column, fits)
            nouns = _NOUNS[earlier.type]
            if unfit > known / 2:
                raise Doubt(
                    f"the run had {nouns} in it, but {unfit:,} of {plural(known, 'value')} here "
                    f"are not, such as {listing(strays)}. {_remedy(earlier)}"
                )
            notes.append(
                f"unknown in {plural(unfit, 'row')} with values such as {listing(strays)}, since "
                f"the run had {nouns} in it."
            )
            column = column.restricted(fits)
        if earlier.type == "number":
            return column, numerals.as_numbers(column, self._marks(earlier))
        if earlier.type == "date":
            return column, moments.as_dates(column, self._spec.date_format, earlier)
        if earlier.type == "truth":
            return column, _as_truths(column)
        return column, moments.as_times(column, earlier)

    def _fit(self, column: Column, earlier: ColumnReading) -> Formula:
        """The test for a value of the stored type, in the spelling that most values here have."""
        if earlier.type == "number":
            if column.census.integers == column.census.total:
                return lambda _: "true"
            mark = numerals.likeliest_mark(column, self._marks(earlier))
            return partial(column.cells.is_number, mark=mark)
        if earlier.type == "date":
            counts = moments.counted_spellings(column, self._spec.date_format, earlier)
            return max(counts, key=counts.__getitem__).fits
        if earlier.type == "truth":
            return is_truth
        times = column.count(moments.is_time("v"))
        durations = column.count(moments.is_duration("v"))
        return moments.is_time if times >= durations else moments.is_duration

    def _record(self, outcomes: Mapping[str, Outcome]) -> None:
        reading = self._source.found
        reading.decimal = self._spec.decimal or self._shown_mark
        reading.shown_decimal = self._shown_mark
        reading.date_format = self._spec.date_format
        for title, outcome in outcomes.items():
            if outcome.reading:
                reading.columns[title] = outcome.reading
            self._source.notes += [f"{title} — {note}" for note in outcome.notes]


def publish_typed(
    source: Source, columns: Sequence[str], kept: Collection[str], style: Style, origin: str
) -> Published:
    """Turn the table `cells`, whose columns are t0, t1 and so on, into the table `source`.

    The `kept` columns keep their type. `origin` is a query for the same cells in the user's files.
    """
    engine = source.engine
    missing_values = source.spec.missing_values
    types = engine.types("from cells")
    cell_of = {column: f"t{number}" for number, column in enumerate(columns)}
    texts = {column: cell for column, cell in cell_of.items() if types[cell].id == "varchar"}
    untyped = {
        column: cell
        for column, cell in texts.items()
        if column not in kept and not source.stays_text(column)
    }
    outcomes = Typist(source, style).outcomes("cells", untyped)
    trimmed_cells = []
    typed_values = []
    for column, cell in cell_of.items():
        if column in outcomes:
            outcome = outcomes[column]
        elif column in texts:
            outcome = Outcome(trimmed(cell), partial(unless_listed, missing_values))
        else:
            outcome = Outcome(cell, unchanged)
        trimmed_cells.append(f"{outcome.cell} as {cell}")
        typed_values.append(f"{outcome.value(cell)} as {name(column)}")
    _note_idle_settings(source)
    source.unmet = _unmet(engine, list(texts.values()), missing_values)

    def typed_from(relation: str) -> str:
        inner = f"select {', '.join(trimmed_cells)} from {relation}"
        return f"select {', '.join(typed_values)} from ({inner})"

    engine.run(f"create table source as {typed_from('cells')}; drop table cells")
    return Published(doubts_of(outcomes), typed_from(f"({origin})"))


def doubts_of(outcomes: Mapping[str, Outcome]) -> dict[str, str]:
    return {column: outcome.doubt for column, outcome in outcomes.items() if outcome.doubt}


def unless_listed(missing_values: Sequence[str], cell: str) -> str:
    """SQL for a cell, or NULL if it is empty or one of the missing values."""
    return f"case when {cell} not in ({constants(['', *missing_values])}) then {cell} end"


def _fits_either_mark(column: Column) -> bool:
    """Whether it has numbers such as 1,234, and nothing that says what their mark means."""
    census = column.census
    return census.with_point == census.with_comma and census.with_point > census.integers


def _differ(then: str | None, now: str | None) -> bool:
    return then is not None and now is not None and then != now


def _of_known(value: Formula, cells: Cells, text: str) -> str:
    return value(cells.known(text))


def _trimmed_if_needed(column: Column) -> str:
    if column.census.tabbed:
        return trimmed(column.cells.sql)
    if column.census.padded:
        return f"trim({column.cells.sql})"
    return column.cells.sql


def _as_truths(column: Column) -> Conversion | None:
    if column.census.truths < column.census.total:
        return None
    return Conversion(lambda text: f"({text})::boolean", ColumnReading(type="truth"))


def _rows_that_miss(column: Column, fits: Formula) -> tuple[int, int]:
    """How many rows have a value that does not fit, and how many have any."""
    cells = column.cells
    unfit, known = column.session.row(
        f"select sum(n) filter (not {fits('v')}), sum(n) from ("
        f" select {cells.known(trimmed(cells.sql))} as v, count(*) as n from {cells.relation}"
        " group by all) where v is not null"
    )
    return unfit, known


def _remedy(earlier: ColumnReading) -> str:
    if earlier.type == "date":
        return "If they are dates, give their format, as in --set date_format=%d/%m/%Y"
    return "Write the column as the run had it, or mine the new data afresh."


def _note_idle_settings(source: Source) -> None:
    spec = source.spec
    readings = source.found.columns.values()
    if spec.decimal and all(reading.decimal is None for reading in readings):
        source.notes.append(
            f"decimal = {spec.decimal!r} changed nothing: no column that was read has numbers "
            "with that decimal mark."
        )
    if spec.date_format and all(reading.date_format != spec.date_format for reading in readings):
        source.notes.append(
            f"date_format = {spec.date_format!r} changed nothing: no column that was read has "
            "all its values in that format."
        )


def _unmet(session: Session, cells: Sequence[str], missing_values: Sequence[str]) -> set[str]:
    """Those of the missing values that no cell has."""
    unmet = set(missing_values)
    if not cells:
        return unmet
    for value in missing_values:
        tests = [f"{trimmed(cell)} = {constant(value)}" for cell in cells]
        if (number := as_number(value)) is not None:
            numbers = (f"try_cast(replace({cell}, ',', '.') as double)" for cell in cells)
            tests.append(f"{constant(float(number))} in ({', '.join(numbers)})")
        if session.rows(f"select 1 from cells where {' or '.join(tests)} limit 1"):
            unmet.discard(value)
    return unmet
