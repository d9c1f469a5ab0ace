"""A fine grid of round cuts, among which a guided search chooses.

The sorted values are sampled at even steps. The sample is divided into windows of about equal mass,
and each window gives its roundest value as a cut. A value that fills a window by itself, such as
the 0 of a column that is mostly 0, gets a range of its own and takes no windows from the others.
No cut depends on any other column.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sqlguha.attributes.survey import Extent
from sqlguha.engines.dialect import Values
from sqlguha.logic.rounding import roundest
from sqlguha.logic.scales import Value
from sqlguha.sources.values import Wanted

_SAMPLED = 1000
_ROWS_IN_A_RANGE = 22
_FEWEST_RANGES = 8
MOST_RANGES = 240
_FEW_INTEGERS = 100_000


def grid(values: Values, wanted: Wanted, extent: Extent) -> list[Value]:
    """Cuts that each belong to the range above them. No range is empty."""
    times_sampled = _sampled(values, wanted, extent)
    ordered = sorted(times_sampled)
    ranges = min(MOST_RANGES, max(_FEWEST_RANGES, extent.known // _ROWS_IN_A_RANGE))
    edges = _edges([times_sampled[value] for value in ordered], ranges)
    return [roundest(ordered[low], ordered[high]) for low, high in pairwise(edges)]


def _sampled(values: Values, wanted: Wanted, extent: Extent) -> Counter[Value]:
    """The finite values at every so many places of the sorted column, with how often each came."""
    step = math.ceil(max(1, extent.known) / _SAMPLED)
    value = wanted.sql
    dialect = values.dialect
    known = f"from {values.vals} where {value} is not null and {dialect.is_finite(wanted)}"
    repeats_much = wanted.kind == "date" or (
        wanted.kind == "integer" and extent.high - extent.low < _FEW_INTEGERS
    )
    if repeats_much:  # then it is quicker to sort each value just once
        reach = dialect.widened(f"sum(count(*)) over (order by {value})")
        runs = f"select {value} as v, count(*) as n, {reach} as reach {known} group by {value}"
    else:
        runs = f"select {value} as v, 1 as n, row_number() over (order by {value}) as reach {known}"
    has_a_sampled_place = f"{dialect.remainder('(reach - 1)', step)} < n"
    times_sampled: Counter[Value] = Counter()
    for found, rows, last in values.rows(
        f"select v, n, reach from ({runs}) t where {has_a_sampled_place}"
    ):
        before = int(last) - int(rows)
        times_sampled[wanted.value_of(found)] += (int(last) - 1) // step - (before - 1) // step
    return times_sampled


def _edges(masses: Sequence[int], ranges: int) -> list[int]:
    """The places, among different values with these masses, at which windows meet.

    >>> _edges([1] * 9, 4), _edges([90, 1, 1, 1, 1, 1, 1, 1, 1], 4)
    ([0, 2, 4, 6, 8], [0, 1, 3, 6, 8])
    """
    if len(masses) <= ranges:
        return list(range(len(masses)))
    capped = np.array(masses, float)
    for _ in range(8):  # each round leaves more of the windows to the light values
        capped = np.minimum(capped, capped.sum() / ranges)
    window_of = np.ceil(np.cumsum(capped) * ranges / capped.sum() - 1e-9)
    starts = np.flatnonzero(np.diff(window_of)) + 1
    heavy = np.flatnonzero(capped < masses)
    edges = np.concatenate([[0, len(masses) - 1], starts, heavy - 1, heavy, heavy + 1])
    return [int(edge) for edge in np.unique(edges.clip(0, len(masses) - 1))]
