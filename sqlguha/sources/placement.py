"""Whether to count in the source, or to copy its rows out and count them here.

Copying costs time for each row. Counting in the source costs a few passes over the rows to find
the categories, one to group the rows by them, and a copy of the groups. A sample shows roughly how
many passes and groups there will be.
"""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from sqlguha.codes.merging import MOST_GROUPS, extrapolated
from sqlguha.codes.remote import RemoteValues
from sqlguha.engines.database import Costs
from sqlguha.logic.scales import Value
from sqlguha.sources.base import Placement
from sqlguha.sources.values import Wanted

_SAMPLE = 10_000
_TOO_MANY_TO_COPY = 200_000_000


class Preview(NamedTuple):
    """What a sample shows of the work of making one attribute."""

    categories: Sequence[Hashable]
    """For each row of the sample, something that is equal where the category will be."""
    passes: float
    """How many passes over the source it takes to find the categories."""


Previewer = Callable[[Wanted, Sequence[Value | None]], Preview]
"""From an attribute, and its values in a sample."""


class _Work(NamedTuple):
    rows: int
    columns: int
    passes: float
    groups: float
    """The different rows of categories."""
    seconds_to_start: float
    """What each pass costs before it does anything, which matters if the source is a slow query."""

    def seconds_to_copy(self, costs: Costs) -> float:
        each_row = costs.copy_row + costs.copy_value * self.columns
        return self.rows * each_row / 1e6 + self.seconds_to_start

    def seconds_to_group(self, costs: Costs) -> float:
        each_row = costs.group_row + costs.group_value * self.columns + costs.scan_row * self.passes
        # A group is copied as two values: its key and its count.
        each_group = costs.copy_row + 2 * costs.copy_value + costs.group_row
        microseconds = self.rows * each_row + self.groups * each_group
        return microseconds / 1e6 + self.seconds_to_start * (2 + self.passes)


def place(
    values: RemoteValues, wanted: Sequence[Wanted], count_in: str, baskets: bool, preview: Previewer
) -> Placement:
    abilities = values.database.abilities
    if baskets:
        return Placement("local", "as baskets always are")
    if count_in != "auto":
        return Placement(count_in, "as set")
    if not abilities.can_count:
        return Placement("local", "as sqlguha does not know this engine's SQL")
    if not abilities.costs:
        return Placement("source", "where the work is spread over the executors")
    return _by_cost(values, wanted, abilities.costs, preview)


def _by_cost(
    values: RemoteValues, wanted: Sequence[Wanted], costs: Costs, preview: Previewer
) -> Placement:
    selected = ", ".join(one.sql for one in wanted) if wanted else "1"
    sample = values.first_rows(f"select {selected} from {values.vals}", _SAMPLE)
    if len(sample) < _SAMPLE or not wanted:
        return Placement("local", f"as {len(sample):,} rows are copied sooner than queried")
    started = time.perf_counter()
    [rows] = values.row(f"select count(*) from {values.vals}")
    seconds_to_start = time.perf_counter() - started
    if rows > _TOO_MANY_TO_COPY:
        return Placement("source", f"as {rows:,} rows are too many to copy")

    columns = zip(*sample, strict=True)
    previews = [preview(one, column) for one, column in zip(wanted, columns, strict=True)]
    passes = sum(one.passes for one in previews)
    work = _Work(rows, len(wanted), passes, _expected_groups(previews, rows), seconds_to_start)
    copying = work.seconds_to_copy(costs)
    grouping = work.seconds_to_group(costs)
    round_groups = float(f"{work.groups:.2g}")
    reason = (
        f"by cost: copying {rows:,} rows would take about {copying:.2g} s, and grouping them into "
        f"about {round_groups:,.0f} counts about {grouping:.2g} s"
    )
    if grouping < copying and work.groups < MOST_GROUPS:
        return Placement("source", reason)
    return Placement("local", reason)


def _expected_groups(previews: Sequence[Preview], rows: int) -> float:
    rows_in_group = Counter(zip(*(one.categories for one in previews), strict=True))
    unique = sum(count == 1 for count in rows_in_group.values())
    return min(extrapolated(len(rows_in_group), unique, rows / _SAMPLE), rows)
