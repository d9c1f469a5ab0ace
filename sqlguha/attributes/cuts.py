"""Finding the cuts of quantiles and of equal-width bins.

A cut belongs to the range above it if ranges are `closed_left`, and otherwise to the one below.
"""

import math
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple, TypeVar

from sqlguha.engines.dialect import Values
from sqlguha.logic.rounding import roundest
from sqlguha.logic.scales import Value
from sqlguha.sources.values import Wanted

_Moment = TypeVar("_Moment", date, timedelta)


class _Gap(NamedTuple):
    """The space between two neighbouring values, where a cut can go."""

    rows_below: int
    low: Value
    high: Value


def quantiles(
    values: Values, wanted: Wanted, known: int, parts: int, closed_left: bool
) -> list[Value]:
    """Cuts between neighbouring values, each as near to its share of the rows as ties allow.

    Equal values stay together and no range is empty, so there may be fewer ranges than `parts`.
    To halve 1 2 2 2 2 3 4 5, the pivot is the 2 in the middle. The gap before the 2s has one row
    below it and the gap after them five, which is nearer to four. So the ranges are <3 and ≥3.
    """
    if not known:
        return []
    pivots = _values_at(values, wanted, [part * known // parts for part in range(1, parts)], known)
    cuts = set()
    for part, gaps in enumerate(_gaps_beside(values, wanted, pivots), 1):
        if gaps:
            misses = [abs(gap.rows_below * parts - part * known) for gap in gaps]
            nearest = gaps[misses.index(min(misses))]
            low, high = map(wanted.value_of, (nearest.low, nearest.high))
            if wanted.rounded and not {low, high} & {-math.inf, math.inf}:
                high = roundest(low, high)
            cuts.add(high if closed_left else low)
    return sorted(cuts)


def _values_at(values: Values, wanted: Wanted, places: Sequence[int], known: int) -> list[Value]:
    """The values at some places, counted from 0, among the `known` ones in order."""
    rows = values.rows(values.dialect.values_at(values.vals, wanted.sql, places, known))
    by_reach = sorted(rows, key=lambda row: row[1])
    return [next(value for value, reach in by_reach if place < reach) for place in places]


def _gaps_beside(values: Values, wanted: Wanted, pivots: Sequence[Value]) -> list[list[_Gap]]:
    """For each pivot, the gaps before and after it. The least and greatest value lack one."""
    value = wanted.sql
    selected = []
    for pivot_sql in values.dialect.constants_for(wanted, pivots):
        selected += [
            f"count(case when {value} < {pivot_sql} then 1 end)",
            f"count(case when {value} <= {pivot_sql} then 1 end)",
            f"max(case when {value} < {pivot_sql} then {value} end)",
            f"min(case when {value} > {pivot_sql} then {value} end)",
        ]
    answers = values.row(f"select {', '.join(selected)} from {values.vals}")
    gaps_of_pivots = []
    for number, pivot in enumerate(pivots):
        rows_below, rows_up_to, previous, following = answers[4 * number : 4 * number + 4]
        gaps = []
        if previous is not None:
            gaps.append(_Gap(rows_below, previous, pivot))
        if following is not None:
            gaps.append(_Gap(rows_up_to, pivot, following))
        gaps_of_pivots.append(gaps)
    return gaps_of_pivots


def equal_widths(
    values: Values, wanted: Wanted, parts: int, closed_left: bool, whole: bool
) -> Sequence[Value]:
    """Cuts that split the span of the finite values evenly.

    Among whole numbers, days or seconds a cut moves to the whole one that separates the same rows.
    """
    value = wanted.sql
    is_finite = values.dialect.is_finite(wanted)
    least, greatest = values.row(
        f"select min({value}), max({value}) from {values.vals} where {is_finite}"
    )
    if least == greatest:
        return []
    low = wanted.value_of(least)
    high = wanted.value_of(greatest)
    rounding = math.ceil if closed_left else math.floor
    shares = [Fraction(part, parts) for part in range(1, parts)]
    if isinstance(low, timedelta) and isinstance(high, timedelta):
        unit = timedelta(seconds=1) if whole else timedelta(microseconds=1)
        return _in_steps_of(unit, low, high, shares, rounding)
    if isinstance(low, date) and isinstance(high, date):
        unit = timedelta(days=1) if whole else timedelta(microseconds=1)
        return _in_steps_of(unit, low, high, shares, rounding)

    start = Fraction(str(low))
    span = Fraction(str(high)) - start
    cuts = [start + span * share for share in shares]
    if whole:
        return sorted({rounding(cut) for cut in cuts})
    # Labels stay short, at the price of moving a cut by at most a millionth of a bin.
    digits = 6 - math.floor(math.log10(span / parts))
    return [Decimal(round(cut * Fraction(10) ** digits)).scaleb(-digits) for cut in cuts]


def _in_steps_of(
    unit: timedelta,
    low: _Moment,
    high: _Moment,
    shares: Sequence[Fraction],
    rounding: Callable[[Fraction], int],
) -> list[_Moment]:
    steps = (high - low) // unit
    return sorted({low + rounding(steps * share) * unit for share in shares})
