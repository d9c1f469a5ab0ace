"""Reading text as numbers: which mark sets off the decimals, and when digits are a code.

1,5 can only be one and a half, and 1,234.5 can only have a decimal point. 1,234 can be read in both
ways, so a column of such values takes its mark from `Marks`, or else the user is asked.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from sqlguha.engines.spelling import constant, constants
from sqlguha.errors import listing
from sqlguha.sources.base import as_number
from sqlguha.sources.census import (
    GROUPING,
    UNIT,
    Column,
    Conversion,
    Doubt,
    Formula,
    is_stored_fraction,
    matches,
    trimmed,
    unchanged,
)
from sqlguha.sources.readings import ColumnReading

_OTHER = {".": ",", ",": "."}


@dataclass(frozen=True)
class Marks:
    """What is known about a column's decimal mark, apart from its own values."""

    given: str | None = None
    """By the user, who is never overruled."""
    earlier: str | None = None
    """The one with which a stored run read it."""
    shown: str | None = None
    """By the file's other columns."""
    delimiter: str | None = None
    """The file's. One that is split at semicolons is likely to have decimal commas."""


def shown_mark(columns: Iterable[Column]) -> str | None:
    """The decimal mark of the columns that can be read in only one way, if they agree."""
    marks = set()
    for column in columns:
        fitting = _fitting_marks(column)
        if len(fitting) == 1 and not column.cells.has_numbers:
            marks.add(fitting[0])
    return marks.pop() if len(marks) == 1 else None


def without_unit(column: Column) -> Column:
    """Turn `$1,200` into `1,200`, unless the column mixes signs."""
    sign = f"nullif(trim(regexp_extract(v, {constant(UNIT)})), '')"
    if column.row(f"count(distinct {sign})")[0] > 1:
        return column
    cell = column.cells.sql
    listed = f"{trimmed(cell)} in ({constants(['', *column.cells.missing_values])})"
    bare = f"case when {listed} then {cell} else regexp_replace({cell}, {constant(UNIT)}, '') end"
    return Column.counted(column.session, replace(column.cells, sql=bare))


def likeliest_mark(column: Column, marks: Marks) -> str:
    """For a column that has other values beside numbers."""
    if marks.given:
        return marks.given
    if column.census.with_point == column.census.with_comma:
        return marks.earlier or "."
    return "." if column.census.with_point > column.census.with_comma else ","


def as_numbers(column: Column, marks: Marks) -> Conversion | None:
    """None if some value is no number. Raises a Doubt if the column is unclear."""
    census = column.census
    if census.integers == census.total:
        return Conversion(_typed(column, unchanged, "bigint"), ColumnReading(type="number"))
    fitting = [mark for mark in _fitting_marks(column) if marks.given in (None, mark)]
    if not fitting:
        mark = likeliest_mark(column, marks)
        count = census.with_point if mark == "." else census.with_comma
        code = matches("v", r"\d+")
        column.suspect("numbers", count, f"not {column.cells.is_number('v', mark)} and not {code}")
        return None
    note = None
    if len(fitting) == 1:
        [mark] = fitting
    else:
        mark, note = _settled_mark(column, marks)
    respelt = _respelt(column, mark)
    number = f"({respelt('v')})::double"
    whole, marked = column.row(
        f"bool_and({number} = round({number}) and abs({number}) < 1e15),"
        f" bool_or({_is_marked(column, 'v')})"
    )
    value = _typed(column, respelt, "double::bigint" if whole else "double")
    return Conversion(value, ColumnReading(type="number", decimal=mark if marked else None), note)


def codes_among(column: Column, numbers: Conversion) -> list[str]:
    """Values which show that a column holds codes, though all of it can be read as numbers.

    Strings are codes if two of them spell one number. In a CSV file that may be a slip, as in 2.5
    and 2.50, so there the column must count as sections and versions do: 3.1 or 3.9, and 3.10.
    """
    if column.cells.has_strings:
        twins = column.session.rows(
            f"select min(v), max(v) from {column.values} where {numbers.value('v')} is not null"
            f" group by {numbers.value('v')} having min(v) <> max(v) order by 1 limit 1"
        )
        if twins:
            return list(twins[0])
    if not column.census.tens or column.count("not " + matches("v", r"\d+(\.(0|[1-9]\d*))?")):
        return []
    pairs = column.session.rows(
        f"select early.v, tenth.v from {column.values} early join {column.values} tenth"
        " on tenth.v = early.v[:-2] || '10' where early.v[-2:] in ('.1', '.9') order by 1 limit 1"
    )
    return list(pairs[0]) if pairs else []


def _fitting_marks(column: Column) -> list[str]:
    """The decimal marks with which every value is a number."""
    counts = {".": column.census.with_point, ",": column.census.with_comma}
    return [mark for mark, count in counts.items() if count == column.census.total]


def _is_marked(column: Column, text: str) -> str:
    """SQL for whether a number was written with a point or a comma, and not by us."""
    marked = f"regexp_matches({text}, '[.,]')"
    if column.cells.has_numbers:
        return f"({marked} and not {is_stored_fraction(text)})"
    return marked


def _settled_mark(column: Column, marks: Marks) -> tuple[str, str | None]:
    """The decimal mark of a column whose numbers all look like 1,234 or 1.234, and a note.

    Other columns can confirm that its mark sets off decimals. To make its values a thousand times
    as large takes a sign of that in the column itself.
    """
    unclear = column.examples(_is_marked(column, "v"))
    if not unclear:
        return ".", None
    if marks.earlier:
        return marks.earlier, None
    written = "." if "." in unclear[0] else ","
    if marks.shown == written:
        return written, None
    if marks.shown is None and written == "." and marks.delimiter != ";":
        return ".", None
    if marks.shown and _sets_off_thousands(column, written, marks.delimiter):
        return _OTHER[written], None
    if written == "." and marks.delimiter in (",", None):
        return ".", (
            f"the point in {unclear[0]!r} is read as a decimal point, though other columns have "
            "decimal commas. If it sets off thousands, add --set decimal=,"
        )
    raise Doubt(
        f"in {listing(unclear, 2)} the mark may set off decimals or thousands. Give the decimal "
        "mark, source.decimal, with --set decimal=. or --set decimal=,"
    )


def _sets_off_thousands(column: Column, written: str, delimiter: str | None) -> bool:
    """Whether the column itself shows that the `written` mark sets off thousands.

    980 beside 1.250 does: decimals would be 980.000 and 1.250, or else 980 and 1.25. So does a
    comma for which the cell had to be quoted.
    """
    if written == delimiter:
        return True
    marked = _is_marked(column, "v")
    bare, padded = column.row(
        f"bool_or(not {marked} and v <> '0'), bool_or({marked} and ends_with(v, '0'))"
    )
    return bool(bare and padded)


def _respelt(column: Column, mark: str) -> Formula:
    """A number as SQL spells it."""
    if mark == "." and not column.examples(matches("v", f".*[{GROUPING[mark]}].*")):
        return unchanged

    def respelt(text: str) -> str:
        translated = f"translate({text}, {constant(mark + GROUPING[mark])}, '.')"
        if column.cells.has_numbers:
            return f"case when {is_stored_fraction(text)} then {text} else {translated} end"
        return translated

    return respelt


def _typed(column: Column, respelt: Formula, cast: str) -> Formula:
    """`missing_values = [-200]` also covers a cell spelt -200.0."""
    numbers = map(as_number, column.cells.missing_values)
    listed = constants(number for number in numbers if number is not None)

    def value(text: str) -> str:
        number = f"({respelt(text)})::{cast}"
        return f"case when {number} not in ({listed}) then {number} end" if listed else number

    return value
