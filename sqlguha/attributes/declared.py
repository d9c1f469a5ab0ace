"""A value that a task declares, as a cut or in a group, in the type of its column."""

import math
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

from sqlguha.attributes.categorisation import Unusable
from sqlguha.logic.scales import Value, label
from sqlguha.logic.times import as_time
from sqlguha.sources.base import as_number
from sqlguha.sources.values import Wanted
from sqlguha.task.values import spelt


def in_type_of(wanted: Wanted, value: Value, key: str) -> Value:
    """`key` is where the attribute's declaration has the value, for messages."""
    if wanted.kind == "text":
        text = label(value)
        return text.lower() if wanted.sql_type == "BOOLEAN" else text
    culprit = f"{key} has {spelt(value)}"
    if wanted.kind == "time":
        amount = as_time(label(value))
        if amount is None:
            raise Unusable(f'it holds times, but {culprit}. Write times as "8:30" or "2 days".')
        return amount
    if wanted.kind in ("date", "timestamp"):
        return _as_date(wanted, value, culprit)
    number = value if isinstance(value, Decimal) else as_any_number(label(value))
    if number is None:
        raise Unusable(f"it holds numbers, but {culprit}. List numbers.")
    return number


def _as_date(wanted: Wanted, value: Value, culprit: str) -> date:
    text = label(value) if isinstance(value, date | str) else ""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise Unusable(f"it holds dates, but {culprit}. Write dates as 2024-01-31.") from None
    if moment.tzinfo:
        moment = moment.astimezone(_time_zone(wanted.zone)).replace(tzinfo=None)
    if wanted.kind == "timestamp":
        return moment
    if moment.time() != time():
        raise Unusable(f"it holds days, but {culprit}. Leave out the time.")
    return moment.date()


def _time_zone(name: str | None) -> tzinfo | None:
    if name is None or name == "UTC":
        return UTC
    if name[0] in "+-":
        return datetime.strptime(name, "%z").tzinfo
    return ZoneInfo(name)


def as_any_number(text: str) -> Decimal | float | None:
    """Any number that a column can hold, including the infinite ones and the extremes of floats."""
    number = as_number(text)
    if number is not None:
        return number
    try:
        extreme = float(text)
    except ValueError:
        return None
    return None if math.isnan(extreme) else extreme


def is_whole_value(value: Value) -> bool:
    """Whether it is a whole number or a whole day.

    >>> [is_whole_value(value) for value in (Decimal("3.0"), 2.5, math.inf, datetime(2024, 1, 2))]
    [True, False, False, True]
    """
    if isinstance(value, datetime):
        return value.time() == time()
    if isinstance(value, date):
        return True
    if isinstance(value, timedelta | str) or value in (math.inf, -math.inf):
        return False
    return value == int(value)


def as_integer(value: Value) -> int:
    """A whole number, whichever type a task or a driver gave it in."""
    assert isinstance(value, int | float | Decimal)
    return int(value)
