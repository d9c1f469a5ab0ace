"""Times of day and durations. Both are amounts of time, which SQL sees as microseconds."""

import re
from datetime import timedelta
from decimal import Decimal

MICROSECOND = timedelta(microseconds=1)
SECOND = 1_000_000
HOUR = 3600 * SECOND
_DAY = 24 * HOUR
_UNITS = {
    "year": 365 * _DAY + _DAY // 4,
    "month": 30 * _DAY,
    "mon": 30 * _DAY,
    "week": 7 * _DAY,
    "day": _DAY,
    "hour": HOUR,
    "minute": 60 * SECOND,
    "second": SECOND,
}
_PART = re.compile(
    rf"([+-]?)(?:(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(_UNITS)})s?"
    r"|(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?) *"
)
"""A sign, and then a number with its unit, or hours and minutes with optional seconds."""


def spelt_time(amount: timedelta) -> str:
    """As DuckDB prints a time of day or an interval.

    >>> [spelt_time(timedelta(hours=hours)) for hours in (0, 8.5, 26, 48, -26)]
    ['00:00:00', '08:30:00', '1 day 02:00:00', '2 days', '-1 day -02:00:00']
    """
    sign = "-" if amount < timedelta() else ""
    amount = abs(amount)
    minutes, seconds = divmod(amount.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    clock = f"{sign}{hours:02}:{minutes:02}:{seconds:02}"
    if amount.microseconds:
        clock += f".{amount.microseconds:06}".rstrip("0")
    if not amount.days:
        return clock
    days = f"{sign}{amount.days} {'day' if amount.days == 1 else 'days'}"
    if amount.seconds or amount.microseconds:
        return f"{days} {clock}"
    return days


def as_time(text: str) -> timedelta | None:
    """The amount of time that a label or a task spells, if it does.

    >>> [str(as_time(text)) for text in ("8:30", "1 day 02:00:00", "90 minutes", "8")]
    ['8:30:00', '1 day, 2:00:00', '1:30:00', 'None']
    """
    text = text.strip().lower()
    unread = _PART.sub("", text)
    if not text or unread:
        return None
    microseconds = Decimal()
    for sign, number, unit, hours, minutes, seconds in _PART.findall(text):
        if unit:
            part = Decimal(number) * _UNITS[unit]
        else:
            past_the_hour = int(minutes) * 60 + Decimal(seconds if seconds else 0)
            part = int(hours) * HOUR + past_the_hour * SECOND
        microseconds += -part if sign == "-" else part
    if abs(microseconds) >= 2**63:
        return None
    return round(microseconds) * MICROSECOND
