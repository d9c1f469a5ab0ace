"""Deciding each attribute's categories: as the task declares them, or from the data."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

from sqlguha.attributes import ranges, slots
from sqlguha.attributes.ranges import Extent
from sqlguha.attributes.slots import Encoding
from sqlguha.attributes.spellings import merged_by_case, remarks
from sqlguha.engines.dialect import Values
from sqlguha.logic.scales import Scale, Value, label
from sqlguha.logic.times import as_time
from sqlguha.sources.base import as_number
from sqlguha.sources.values import DATE_PARTS, Wanted
from sqlguha.task.values import spelt

MANY = 20
"""A column of numbers, dates or times with more values than this is cut into quantiles."""
AUTOMATIC_QUANTILES = 5
MOST_CATEGORIES = 50_000
_SAMPLE = 100_000
_IDENTIFYING = "too many different values, as in an identifier. Name a column to use it anyway."
_AS_UNKNOWN = "If that means unknown, add --set missing_values=VALUE."
_AUTOMATIC = 'cut into quantiles. To choose ranges, add --with "attributes.NAME.cuts=[10, 20]"'
_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id|key|no|nr|number|index|row)$|[a-z]I[dD]$|^(?i:id)[\W_]")


class Unusable(Exception):
    """An attribute cannot be made. The message gives the cause and the remedy."""


def define(session: Values, wanted: Wanted, extent: Extent) -> Encoding:
    spec = wanted.spec
    if wanted.kind == "nested":
        remedy = "Pick a plain value from it with sql."
        if wanted.is_list:
            remedy = f'If they are items, add basket = {{ item = "{wanted.name}" }} to [source].'
        raise Unusable(f"it holds {wanted.sql_type} values. {remedy}")
    if (spec.groups or spec.order) and not (wanted.stored and wanted.doubt):
        return _listed(session, wanted, extent)
    if wanted.doubt and not spec.each_value:
        raise Unusable(wanted.doubt)
    if spec.cuts or spec.quantiles or spec.bins:
        return _ranged(session, wanted, extent)
    if spec.date_part and (values := DATE_PARTS[spec.date_part]):
        encoding = _one_each(session, wanted, values)
        encoding.declared = True
        return encoding
    if wanted.kind == "text":
        return _from_text(session, wanted, extent)
    if spec.each_value or spec.date_part:
        return _one_each(session, wanted, _distinct(session, wanted))
    return _from_numbers(session, wanted, extent)


def _one_each(session: Values, wanted: Wanted, values: Sequence[Any]) -> Encoding:
    values = [wanted.value_of(value) for value in values]
    codes = {value: code for code, value in enumerate(values)}
    return slots.of_values(session.dialect, wanted, codes, [label(value) for value in values])


def _distinct(session: Values, wanted: Wanted, among: str = "") -> list[Any]:
    rows = session.rows(
        f"select distinct {wanted.sql} from {among or session.vals} where {wanted.sql} is not null"
        f" limit {MOST_CATEGORIES + 1}"
    )
    if len(rows) > MOST_CATEGORIES:
        raise Unusable(
            f"it has more than the limit of {MOST_CATEGORIES:,} different values. "
            "Merge them with groups, quantiles or sql."
        )
    return sorted(value for (value,) in rows)


def _head(session: Values, wanted: Wanted, rows: int) -> str:
    return (
        f"(select {wanted.sql} from {session.vals} where {wanted.sql} is not null limit {rows}) t"
    )


def _from_text(session: Values, wanted: Wanted, extent: Extent) -> Encoding:
    optional = not (wanted.named or wanted.declared)
    # The first rows are enough to refuse a column of unique texts, however long the table.
    if extent.known > _SAMPLE:
        _distinct(session, wanted, _head(session, wanted, _SAMPLE))
    values = _distinct(session, wanted)
    if optional and len(values) > 2:
        unique = len(values) == extent.known and _IDENTIFIER.search(wanted.name)
        if unique or len(values) > max(MANY, extent.known / 2):
            raise Unusable(_IDENTIFYING)
    if wanted.order:
        places = {value: place for place, value in enumerate(wanted.order)}
        values.sort(key=lambda value: places.get(value, len(places)))
    merged = _merged(session, wanted) if wanted.merge_case else {value: value for value in values}
    names = [value for value in values if merged[value] == value]
    codes = {name: code for code, name in enumerate(names)}
    category_of = {value: codes[merged[value]] for value in values}
    encoding = slots.of_values(session.dialect, wanted, category_of, names)
    encoding.notes += remarks(names, "categories")
    return encoding


def _merged(session: Values, wanted: Wanted) -> dict[str, str]:
    _distinct(session, wanted)  # refuses too many
    query = f"select {wanted.sql}, count(*) from {session.vals} where {wanted.sql} is not null"
    return merged_by_case(dict(session.rows(f"{query} group by {wanted.sql}")))


def _from_numbers(session: Values, wanted: Wanted, extent: Extent) -> Encoding:
    integers = wanted.kind == "integer" and extent.known > 0
    if integers and extent.known > 2 and not (wanted.named or wanted.declared):
        numbering = extent.high - extent.low + 1 == extent.known > MANY
        if numbering or _IDENTIFIER.search(wanted.name):
            [distinct] = session.row(f"select count(distinct {wanted.sql}) from {session.vals}")
            if distinct == extent.known or distinct > max(MANY, extent.known / 2):
                raise Unusable(_IDENTIFYING)
    if integers and extent.high - extent.low < MANY:
        # Values that no row has are dropped later, which saves a pass over the rows.
        return _one_each(session, wanted, range(extent.low, extent.high + 1))
    for among in (_head(session, wanted, 2048), session.vals):
        values = session.rows(
            f"select distinct {wanted.sql} from {among} where {wanted.sql} is not null"
            f" limit {MANY + 1}"
        )
        if len(values) > MANY:
            encoding = _ranged(session, wanted, extent)
            encoding.notes.append(_AUTOMATIC)
            return encoding
    return _one_each(session, wanted, sorted(value for (value,) in values))


def _ranged(session: Values, wanted: Wanted, extent: Extent) -> Encoding:
    spec = wanted.spec
    left = spec.closed == "left"
    if wanted.kind == "text":
        if extent.known:
            some = _distinct(session, wanted, _head(session, wanted, MOST_CATEGORIES))
            example = next((text for text in some if as_number(text) is None), some[0])
            raise Unusable(
                f"ranges need numbers, dates or times, but it holds text such as {example[:40]!r}. "
                f'{_AS_UNKNOWN} Or convert it, with sql = "…" in its attribute.'
            )
        # A column without a single value has no type of its own.
        first_cut = label(spec.cuts[0]) if spec.cuts else "0"
        some_value: Value
        if _as_bound(first_cut) is not None:
            wanted.kind, wanted.sql_type, some_value = "float", "DOUBLE", 0.0
        elif as_time(first_cut) is not None:
            wanted.kind, wanted.sql_type, some_value = "time", "INTERVAL", 0
        else:
            wanted.kind, wanted.sql_type, some_value = (
                "timestamp",
                "TIMESTAMP",
                datetime(2000, 1, 1),
            )
        zero = session.dialect.constant(some_value)
        wanted.sql = f"nullif({zero}, {zero})"
    whole = ranges.is_whole(session, wanted)
    if spec.cuts:
        cuts = [_typed(wanted, cut, "cuts") for cut in spec.cuts]
        if any(low >= high for low, high in pairwise(cuts)):
            raise Unusable(f"cuts {spelt(spec.cuts)} do not ascend. Sort them, each once.")
    elif spec.bins:
        cuts = ranges.equal_widths(session, wanted, spec.bins, left, whole)
    else:
        cuts = ranges.quantiles(
            session, wanted, extent, spec.quantiles or AUTOMATIC_QUANTILES, left
        )
    asked = spec.quantiles or spec.bins or len(cuts) + 1
    fewer = (
        f"its values allow {len(cuts) + 1} ranges, not {asked}." if len(cuts) + 1 < asked else ""
    )
    if fewer and spec.labels and extent.known:
        raise Unusable(f"{fewer} Ask for fewer, or give cuts in place of quantiles or bins.")
    whole = whole and all(map(_is_whole, cuts))
    encoding = slots.of_ranges(session.dialect, wanted, Scale(tuple(cuts), left, whole))
    if fewer and extent.known:
        encoding.notes.append(fewer)
    return encoding


def _is_whole(cut: Any) -> bool:
    if isinstance(cut, date):
        return not isinstance(cut, datetime) or cut.time() == time()
    if isinstance(cut, timedelta) or cut in (math.inf, -math.inf):
        return False
    return bool(cut == int(cut))


def _listed(session: Values, wanted: Wanted, extent: Extent) -> Encoding:
    spec = wanted.spec
    key = "groups" if spec.groups else "order"
    groups = spec.groups or {label(value): [value] for value in spec.order or ()}
    categories = list(dict.fromkeys([*groups, *filter(None, [spec.other])]))
    category_of: dict[Any, int] = {}
    for code, values in enumerate(groups.values()):
        for value in values:
            typed = _typed(wanted, value, key) if extent.known else label(value)
            if category_of.setdefault(typed, code) != code:
                raise Unusable(f"{key} has {spelt(value)} more than once. List each just once.")
    if not extent.known:
        category_of = {}
    elif wanted.kind == "integer":
        category_of = {int(v): code for v, code in category_of.items() if _is_whole(v)}
    elif wanted.kind == "text" and wanted.merge_case:
        folded = {value.casefold(): code for value, code in category_of.items()}
        known = (value for value in _distinct(session, wanted) if value.casefold() in folded)
        category_of = {value: folded[value.casefold()] for value in known}
    other = categories.index(spec.other) if spec.other else slots.UNKNOWN
    encoding = slots.of_values(session.dialect, wanted, category_of, categories, other)
    encoding.declared = True
    return encoding


def _typed(wanted: Wanted, value: Any, key: str) -> Any:
    """A value from the task, as one of the column's own."""
    if wanted.kind == "text":
        return label(value).lower() if wanted.sql_type == "BOOLEAN" else label(value)
    if wanted.kind == "time":
        amount = as_time(label(value))
        if amount is None:
            raise Unusable(
                f'it holds times, but {key} has {spelt(value)}. Write times as "8:30" or "2 days".'
            )
        return amount
    if wanted.kind not in ("date", "timestamp"):
        number = value if isinstance(value, Decimal) else _as_bound(label(value))
        if number is None:
            raise Unusable(f"it holds numbers, but {key} has {spelt(value)}. List numbers.")
        return number
    try:
        moment = datetime.fromisoformat(label(value) if isinstance(value, date | str) else "")
    except ValueError:
        raise Unusable(
            f"it holds dates, but {key} has {spelt(value)}. Write dates as 2024-01-31."
        ) from None
    if moment.tzinfo:
        moment = moment.astimezone(_time_zone(wanted.zone)).replace(tzinfo=None)
    if wanted.kind == "date" and moment.time() != time():
        raise Unusable(f"it holds days, but {key} has {spelt(value)}. Leave out the time.")
    return moment.date() if wanted.kind == "date" else moment


def _time_zone(name: str | None) -> tzinfo | None:
    if name is None or name == "UTC":
        return UTC
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def _as_bound(text: str) -> Decimal | float | None:
    """Any number that a column can hold, including the infinite ones and the extremes of floats."""
    if (number := as_number(text)) is not None:
        return number
    try:
        extreme = float(text)
    except ValueError:
        return None
    return None if math.isnan(extreme) else extreme
