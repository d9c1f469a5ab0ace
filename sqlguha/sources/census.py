"""The distinct values of a column of text, and which of them are spelt as what.

One query counts how many of the values look like integers, numbers, dates and so on. For a column
with the cells `1`, `2`, `2`, `3,5` and `NA`, the census has total = 3, integers = 2,
with_point = 2, with_comma = 3 and markers = 1. Only `with_comma` reaches the total, so the column
can only be numbers with a decimal comma.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from sqlguha.engines.local import Session
from sqlguha.engines.spelling import constant, constants
from sqlguha.errors import listing
from sqlguha.logic.scales import MARKERS
from sqlguha.sources.readings import ColumnReading

Formula = Callable[[str], str]
"""From SQL for a text, to SQL for something about that text."""

# A leading zero makes a code, and a double would merge integers of more than 15 digits.
_INTEGER = r"[+-]?(0|[1-9]\d{0,17})"
_EXPONENT = r"e(-\d{1,3}|\+?([0-2]?\d?\d|30[0-7]))"
GROUPING = {".": ", '\u00a0\u202f", ",": ". '\u00a0\u202f"}
"""The thousands separators that go with each decimal mark."""
UNIT = "[ \u00a0]?[$€£¥%][ \u00a0]?"
_DIGITS = r"[+-]?\d[\d.,' \x{a0}]*"
DATELIKE = r"(\d{1,4}[-/. ] ?\w{1,9}[-/. ]|[A-Za-z]{3,9} \d\d?,) ?\d.*"
_TIMELIKE = r"-?\d+(:\d\d.*|\.\d\d\.\d\d| days?(,? [+-]?\d+:.*)?)"
MOST_STRAYS = 3
MANY_VALUES = 20
"""So few texts among so many numbers or dates are more likely slips than categories."""


class Doubt(Exception):
    """A column can be read in two ways, or only in part. The message has the cause and remedy."""


class Conversion(NamedTuple):
    """One way to read a column."""

    value: Formula
    reading: ColumnReading
    note: str | None = None


def unchanged(text: str) -> str:
    return text


def trimmed(text: str) -> str:
    """Plain `trim` is twice as quick, and takes every kind of space, but no tab."""
    return f"trim(trim({text}), ' \t')"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {constant(pattern)})"


def is_truth(text: str) -> str:
    """Spreadsheets write TRUE, pandas True and databases true."""
    return f"lower({text}) in ('true', 'false')"


def is_stored_fraction(text: str) -> str:
    """Whether it is spelt as we spell a fraction that a workbook or JSON holds as a number."""
    return matches(text, r"-?\d+(\.\d+|(\.\d+)?e[+-]?\d+)")


class Census(NamedTuple):
    """Counts over a column's distinct values, apart from those that are unknown."""

    padded: int
    """Those with spaces at an end."""
    tabbed: int
    """Those with a tab at an end."""
    markers: int
    """The spellings of unknown, such as NA. They are in none of the counts below."""
    total: int
    integers: int
    with_point: int
    """Those that can be read as numbers with a decimal point."""
    with_comma: int
    datelike: int
    truths: int
    timelike: int
    amounts: int
    """Those that are digits with a currency or per cent sign."""
    tens: int
    """Those that end in .10, as a code may."""


@dataclass(frozen=True)
class Cells:
    """A column of text."""

    relation: str
    sql: str
    """Its text in the relation."""
    missing_values: list[str]
    has_numbers: bool = False
    """The file holds some of its cells as numbers, whose spelling here is our own."""
    has_strings: bool = False
    """The file holds some as text and says so, which a CSV file cannot."""
    only: Formula | None = None
    """If set, any value that does not meet it is unknown."""

    @property
    def distinct(self) -> str:
        """A query for the distinct cells `raw`, and for `v`: trimmed, and NULL if unknown."""
        return (
            f"select raw, {self.known('t')} as v from (select raw, {trimmed('raw')} as t"
            f" from (select distinct {self.sql} as raw from {self.relation}))"
        )

    def known(self, text: str) -> str:
        """A trimmed cell among numbers or dates, or NULL if it is unknown."""
        tests = [f"upper({text}) not in ({constants(['', *MARKERS])})"]
        if self.missing_values:
            tests.append(f"{text} not in ({constants(self.missing_values)})")
        if self.only:
            tests.append(self.only(text))
        return f"case when {' and '.join(tests)} then {text} end"

    def is_number(self, text: str, mark: str) -> str:
        """SQL for whether a text is a number with that decimal mark."""
        whole = rf"0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{GROUPING[mark]}]\d{{3}}){{1,4}}"
        digits = rf"({whole})([{mark}]\d+)?|[{mark}]\d+"
        spelt = matches(text, rf"(?i)[+-]?(({digits})({_EXPONENT})?|inf(inity)?)")
        return f"({spelt} or {is_stored_fraction(text)})" if self.has_numbers else spelt


@dataclass(frozen=True)
class Column:
    """Answers questions about a column's distinct known values, which its queries call `v`."""

    session: Session
    cells: Cells
    census: Census

    @classmethod
    def counted(cls, session: Session, cells: Cells) -> Self:
        """Take the census of some cells."""
        counts = {
            "padded": "count_if(raw <> trim(raw))",
            "tabbed": f"count_if(trim(raw) <> {trimmed('raw')})",
            "markers": "count_if(v is null and raw is not null)",
            "total": "count(v)",
        }
        tests = {
            "integers": matches("v", _INTEGER),
            "with_point": cells.is_number("v", "."),
            "with_comma": cells.is_number("v", ","),
            "datelike": matches("v", DATELIKE),
            "truths": is_truth("v"),
            "timelike": matches("v", _TIMELIKE),
            "amounts": matches("v", f"-?{UNIT}{_DIGITS}|{_DIGITS}{UNIT}"),
            "tens": "ends_with(v, '.10')",
        }
        counts |= {field: f"count_if({test})" for field, test in tests.items()}
        row = session.row(f"select {', '.join(counts.values())} from ({cells.distinct})")
        census = Census(**{field: count or 0 for field, count in zip(counts, row, strict=True)})
        return cls(session, cells, census)

    def restricted(self, only: Formula) -> Self:
        """The column in which every value that fails a test is unknown."""
        return self.counted(self.session, replace(self.cells, only=only))

    @property
    def values(self) -> str:
        return f"(select v from ({self.cells.distinct}) where v is not null)"

    def row(self, aggregates: str) -> tuple[Any, ...]:
        return self.session.row(f"select {aggregates} from {self.values}")

    def count(self, condition: str) -> int:
        return int(self.row(f"count(*) filter ({condition})")[0])

    def examples(self, condition: str) -> list[str]:
        """The first few values that meet a condition."""
        query = f"select v from {self.values} where {condition} order by v limit {MOST_STRAYS}"
        return [value for (value,) in self.session.rows(query)]

    def suspect(self, nouns: str, fitting: int, misfit: str, most: float = MOST_STRAYS) -> None:
        """Raises a Doubt if many values are such `nouns`, and at `most` so many are not.

        `fitting` is the number of values that are, and `misfit` is SQL that finds the others.
        """
        if fitting <= MANY_VALUES or self.census.total - fitting > most:
            return
        if strays := self.examples(misfit):
            raise Doubt(
                f"it holds {nouns}, but also {listing(strays)}. Correct the file, or list such "
                "values in source.missing_values, with --set missing_values=VALUE,VALUE."
            )
