"""Finding the cuts of quantiles and of equal-width bins."""

import math
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from sqlguha.engines.dialect import Values
from sqlguha.sources.values import Wanted


class Extent(NamedTuple):
    """How many rows have a value; and for integers, the least and the greatest."""

    known: int
    low: Any
    high: Any


def extents(session: Values, attributes: Sequence[Wanted]) -> tuple[int, list[Extent]]:
    """The number of rows and each attribute's extent. Parquet may answer from its statistics.

    Where the task declares the categories, all that matters is whether there is any value.
    """
    declared = [w.sql for w in attributes if w.spec.given("cuts", "groups", "order")]
    counted = ", ".join(f"count({value})" for value in declared)
    early = (
        session.row(f"select {counted} from (select * from {session.vals} limit 64) t")
        if declared
        else ()
    )
    seen = {value for value, count in zip(declared, early, strict=True) if count}
    selected = ["count(*)"]
    for wanted in attributes:
        ends = "min({0}), max({0})" if wanted.kind == "integer" else "null, null"
        measures = "1, null, null" if wanted.sql in seen else f"count({{0}}), {ends}"
        selected.append(measures.format(wanted.sql))
    rows, *found = session.row(f"select {', '.join(selected)} from {session.vals}")
    return rows, [Extent(*found[place : place + 3]) for place in range(0, len(found), 3)]


def is_whole(session: Values, wanted: Wanted) -> bool:
    """Decided by the values, so that integers get the same labels in a column of floats."""
    if wanted.kind in ("integer", "date"):
        return True
    fraction = session.dialect.has_fraction(wanted)
    return not session.rows(f"select 1 from {session.vals} where {fraction} limit 1")


def quantiles(session: Values, wanted: Wanted, extent: Extent, parts: int, left: bool) -> list[Any]:
    """Cuts between neighbouring values, each as near to its share of the rows as ties allow.

    Equal values stay together and no range is empty, so there may be fewer ranges than `parts`.
    """
    if not extent.known:
        return []
    value = wanted.sql
    places = [part * extent.known // parts for part in range(1, parts)]
    pivots = session.dialect.values_at(session, value, places, extent.known)
    around = ", ".join(
        f"count(case when {value} < {p} then 1 end), count(case when {value} <= {p} then 1 end),"
        f" max(case when {value} < {p} then {value} end),"
        f" min(case when {value} > {p} then {value} end)"
        for p in session.dialect.own(wanted, pivots)
    )
    found = session.row(f"select {around} from {session.vals}")
    cuts = set()
    for part, pivot in enumerate(pivots, 1):
        below, through, before, after = found[4 * part - 4 : 4 * part]
        gaps = [(below, before, pivot), (through, pivot, after)]
        if gaps := [gap for gap in gaps if None not in gap]:
            _, low, high = min(gaps, key=lambda gap: abs(gap[0] * parts - part * extent.known))
            cuts.add(high if left else low)
    return sorted(map(wanted.value_of, cuts))


def equal_widths(session: Values, wanted: Wanted, parts: int, left: bool, whole: bool) -> list[Any]:
    """Cuts that split the span of the finite values evenly.

    Among whole numbers, days or seconds a cut moves to the whole one that separates the same rows.
    """
    value = wanted.sql
    finite = session.dialect.is_finite(wanted)
    low, high = session.row(f"select min({value}), max({value}) from {session.vals} where {finite}")
    if low == high:
        return []
    low = wanted.value_of(low)
    high = wanted.value_of(high)
    rounding = math.ceil if left else math.floor
    shares = [Fraction(part, parts) for part in range(1, parts)]
    if isinstance(low, date | timedelta):
        unit = timedelta(seconds=1) if isinstance(low, timedelta) else timedelta(days=1)
        if not whole:
            unit = timedelta(microseconds=1)
        return sorted({low + rounding((high - low) // unit * share) * unit for share in shares})
    low, high = Fraction(str(low)), Fraction(str(high))
    cuts = [low + (high - low) * share for share in shares]
    if whole:
        return sorted(set(map(rounding, cuts)))
    # Labels stay short, at the price of moving a cut by at most a millionth of a bin.
    digits = 6 - math.floor(math.log10((high - low) / parts))
    return [Decimal(round(cut * Fraction(10) ** digits)).scaleb(-digits) for cut in cuts]
