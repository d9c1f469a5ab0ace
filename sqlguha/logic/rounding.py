"""Round values: those that a person would choose for a cut."""

import math
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from sqlguha.logic.scales import Value

_STEPS_OF_TIME = [
    timedelta(days=1),
    timedelta(hours=6),
    timedelta(hours=1),
    timedelta(minutes=15),
    timedelta(minutes=1),
    timedelta(seconds=1),
]


def roundest(low: Value, high: Value) -> Value:
    """The roundest value that is above `low`, and at most `high`.

    >>> [str(roundest(*ends)) for ends in [(59, 63), (-2, 7), (0.8413, 0.8587), (368, 371)]]
    ['60', '0', '0.85', '370']
    >>> str(roundest(date(2024, 2, 20), date(2024, 3, 9)))
    '2024-03-01'
    """
    if isinstance(high, date) and isinstance(low, date):
        return next((moment for moment in _round_moments(high) if moment > low), high)
    if isinstance(high, timedelta) and isinstance(low, timedelta):
        rounded = (high - high % step for step in _STEPS_OF_TIME)
        return next((amount for amount in rounded if amount > low), high)
    if isinstance(high, int) and isinstance(low, int):
        return int(_roundest_number(Fraction(low), Fraction(high)))
    if isinstance(high, int | float | Decimal):
        return _roundest_number(Fraction(str(low)), Fraction(str(high)))
    return high


def _roundest_number(low: Fraction, high: Fraction) -> Decimal:
    """Tries multiples of 100, 50, 10, 5, 1, 0.5 and so on. Of several, the middle one."""
    if low < 0 <= high:
        return Decimal(0)
    # No window holds two multiples of a step that is longer than itself, so start just above that.
    exponent = math.floor(math.log10(high - low)) + 1
    while True:
        for times, power in (1, exponent), (5, exponent - 1):
            step = times * Fraction(10) ** power
            first = math.floor(low / step) + 1
            last = math.floor(high / step)
            if first <= last:
                return Decimal(f"{(first + last) // 2 * times}e{power}")
        exponent -= 1


def _round_moments(moment: date) -> Iterator[date]:
    """The start of its year, its quarter, its month, and so on."""
    day = moment
    if isinstance(moment, datetime):
        day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    yield day.replace(month=1, day=1)
    yield day.replace(month=day.month - (day.month - 1) % 3, day=1)
    yield day.replace(day=1)
    for step in _STEPS_OF_TIME:
        yield moment - (moment - day) % step


def digits(value: Value) -> float:
    """How far a cut is from being round: its significant digits, with a last 5 taken as half.

    >>> [digits(value) for value in (0, 400, 450, Decimal("0.85"), 412, date(2024, 3, 1))]
    [0, 1, 1.5, 1.5, 3, 2]
    """
    if isinstance(value, date):
        moments = list(_round_moments(value))
        return min(moments.index(value), 4) if value in moments else 4
    if isinstance(value, timedelta):
        return min(sum(bool(value % step) for step in _STEPS_OF_TIME), 4)
    if not isinstance(value, int | float | Decimal) or not value or not math.isfinite(value):
        return 0
    significant = Decimal(str(value)).normalize().as_tuple().digits
    if len(significant) > 1 and significant[-1] == 5:
        return len(significant) - 0.5
    return len(significant)
