"""Whether to count in the source, or to copy its rows out and count them here."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlguha.attributes.categories import AUTOMATIC_QUANTILES, MANY
from sqlguha.codes.remote import RemoteValues
from sqlguha.codes.table import MOST_GROUPS, extrapolated
from sqlguha.sources.base import Placement
from sqlguha.sources.values import Wanted

_SAMPLE = 10_000
_SORT = 12
"""Finding quantiles costs about as much as so many plain passes."""
_TOO_MANY_TO_COPY = 200_000_000


def place(
    values: RemoteValues, wanted: Sequence[Wanted], count_in: str, baskets: bool
) -> Placement:
    database = values.dialect
    if baskets:
        return Placement("local", "as baskets always are")
    if count_in != "auto":
        return Placement(count_in, "as set")
    if not database.can_count:
        return Placement("local", "as sqlguha does not know this engine's SQL")
    if not database.costs:
        return Placement("source", "where the work is spread over the executors")
    columns = ", ".join(one.sql for one in wanted) or "1"
    sample = values.rows(f"select {columns} from {values.vals} limit {_SAMPLE}")
    if len(sample) < _SAMPLE or not wanted:
        return Placement("local", f"as {len(sample):,} rows are copied sooner than queried")
    started = time.perf_counter()
    [rows] = values.row(f"select count(*) from {values.vals}")
    again = time.perf_counter() - started  # what each pass costs if the source is a slow query
    if rows > _TOO_MANY_TO_COPY:
        return Placement("source", f"as {rows:,} rows are too many to copy")
    codes, passes = zip(*map(_roughly, wanted, zip(*sample, strict=True)), strict=True)
    repeats = Counter(Counter(zip(*codes, strict=True)).values())
    groups = min(extrapolated(repeats.total(), repeats[1], rows / _SAMPLE), rows)
    copied, grouped, scanned = database.costs
    local = rows * (copied[0] + copied[1] * len(wanted)) / 1e6
    source = rows * (grouped[0] + grouped[1] * len(wanted) + scanned * sum(passes)) / 1e6
    source += groups * (copied[0] + 2 * copied[1] + grouped[0]) / 1e6
    local, source = local + again, source + again * (2 + sum(passes))
    reason = (
        f"by cost: copying {rows:,} rows would take about {local:.2g} s, and grouping them into "
        f"about {float(f'{groups:.2g}'):,.0f} counts about {source:.2g} s"
    )
    return Placement("source" if source < local and groups < MOST_GROUPS else "local", reason)


def _roughly(wanted: Wanted, values: Sequence[Any]) -> tuple[Sequence[Any], float]:
    """The sample's categories, and how many passes over the source it takes to define them."""
    spec, known = wanted.spec, sorted(value for value in values if value is not None)
    distinct = len(set(known))
    if spec.groups or spec.order or spec.date_part:
        return values, 0
    if wanted.kind in ("text", "nested") or spec.each_value or wanted.measured:
        return values, 1 + distinct / MANY
    if distinct <= MANY and not spec.given("cuts", "quantiles", "bins"):
        return values, 0.3 if wanted.kind == "integer" else 1
    parts = len(spec.cuts) + 1 if spec.cuts else spec.quantiles or spec.bins or AUTOMATIC_QUANTILES
    codes = [x if x is None else bisect_left(known, x) * parts // len(known) for x in values]
    return codes, 0 if spec.cuts else 1 if spec.bins else 3 + _SORT * distinct / len(values)
