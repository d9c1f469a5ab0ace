"""The categories of a column in which a task names periods, though it declares no attribute."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from itertools import pairwise

from sqlguha.attributes.categorisation import Unusable
from sqlguha.sources.values import Wanted
from sqlguha.task.model import AttributeSpec

_YEAR_MONTH_OR_DAY = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?")


def spec_for_periods(wanted: Wanted) -> AttributeSpec:
    """Dates are cut where each period begins and ends. Other values are a category each."""
    if wanted.kind not in ("date", "timestamp"):
        return AttributeSpec(each_value=True)
    spans = sorted({(_span(name), name) for name in wanted.periods})
    for ((_, end), name), ((start, _), other) in pairwise(spans):
        if start < end:
            raise Unusable(f"the periods {name} and {other} overlap. Keep each day to one of them.")
    cuts = sorted({day for span, _ in spans for day in span})
    names = {start: name for (start, _), name in spans}
    labels = [f"before {cuts[0]}", *(names.get(cut, f"from {cut}") for cut in cuts)]
    return AttributeSpec(cuts=cuts, labels=labels)


def _span(name: str) -> Sequence[date]:
    """The first day of a period, and the first after it.

    >>> [str(_span(name)[1]) for name in ("2024", "2024-12", "2024-02-28")]
    ['2025-01-01', '2025-01-01', '2024-02-29']
    """
    if found := _YEAR_MONTH_OR_DAY.fullmatch(name):
        year, month, day = found.groups()
        with suppress(ValueError, OverflowError):
            start = date(int(year), int(month or 1), int(day or 1))
            if day:
                return start, start + timedelta(days=1)
            if month:
                return start, (start + timedelta(days=31)).replace(day=1)
            return start, start.replace(year=start.year + 1)
    raise Unusable(
        f"it holds dates, and {name!r} is no year, month or day, such as 2024, 2024-05 or "
        "2024-05-31. For other periods, declare an attribute with date_part or cuts."
    )
