"""Questions about a column's values, whose answers decide its categories."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlguha.attributes.categorisation import Unusable
from sqlguha.engines.dialect import Values
from sqlguha.logic.scales import Value
from sqlguha.sources.values import Wanted

MOST_CATEGORIES = 50_000
_GLANCE = 64
"""So many rows are looked at to see whether a column has any value."""


class Extent(NamedTuple):
    known: int
    """How many rows have a value."""
    low: int = 0
    high: int = 0
    """The least and the greatest value, in a column of integers."""


class Extents(NamedTuple):
    rows: int
    of_attributes: list[Extent]


def extents(values: Values, attributes: Sequence[Wanted], declared: Sequence[Wanted]) -> Extents:
    """In one query, which Parquet may answer from its statistics.

    For the attributes whose categories are all `declared`, it only matters whether there is any
    value. If their first rows have one, `known` is given as 1.
    """
    seen = _with_an_early_value(values, declared)
    selected = ["count(*)"]
    for wanted in attributes:
        value = wanted.sql
        if value in seen:
            selected.append("1, null, null")
        elif wanted.kind == "integer":
            selected.append(f"count({value}), min({value}), max({value})")
        else:
            selected.append(f"count({value}), null, null")
    rows, *answers = values.row(f"select {', '.join(selected)} from {values.vals}")
    triples = zip(answers[0::3], answers[1::3], answers[2::3], strict=True)
    return Extents(rows, [Extent(known, low or 0, high or 0) for known, low, high in triples])


def _with_an_early_value(values: Values, attributes: Sequence[Wanted]) -> set[str]:
    if not attributes:
        return set()
    columns = [wanted.sql for wanted in attributes]
    selected = ", ".join(f"count({column})" for column in columns)
    first_rows = values.dialect.limited(f"select * from {values.vals}", _GLANCE)
    counts = values.row(f"select {selected} from ({first_rows}) t")
    return {column for column, count in zip(columns, counts, strict=True) if count}


def some_distinct(values: Values, wanted: Wanted, most: int, head: int | None) -> list[Value]:
    """At most so many different values, sorted. With a `head`, among that many first values."""
    value = wanted.sql
    relation = values.vals
    if head is not None:
        known = f"select {value} from {relation} where {value} is not null"
        relation = f"({values.dialect.limited(known, head)}) t"
    query = f"select distinct {value} from {relation} where {value} is not null"
    return sorted(one for (one,) in values.first_rows(query, most))


def distinct(values: Values, wanted: Wanted, head: int | None = None) -> list[Value]:
    """All the different values, sorted. Refuses more than can be categories."""
    different = some_distinct(values, wanted, MOST_CATEGORIES + 1, head)
    if len(different) > MOST_CATEGORIES:
        raise Unusable(
            f"it has more than the limit of {MOST_CATEGORIES:,} different values. "
            "Merge them with groups, quantiles or sql."
        )
    return different


def distinct_texts(values: Values, wanted: Wanted, head: int | None = None) -> list[str]:
    """As `distinct`, for a column of text."""
    return [str(text) for text in distinct(values, wanted, head)]


def is_whole(values: Values, wanted: Wanted) -> bool:
    """Decided by the values, so that integers get the same labels in a column of floats."""
    if wanted.kind in ("integer", "date"):
        return True
    has_fraction = values.dialect.has_fraction(wanted)
    return not values.first_rows(f"select 1 from {values.vals} where {has_fraction}", 1)
