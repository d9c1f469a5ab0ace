"""Values as labels, and numbers, dates or times cut into ranges."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from sqlguha.logic.times import as_time, spelt_time

Value = bool | int | float | Decimal | datetime | date | timedelta | str
MARKERS = ("NA", "N/A", "#N/A", "NULL", "NAN", "?")
"""Unknown among numbers or dates, in any letter case; categories in a text column."""


def label(value: Value) -> str:
    """The one spelling of a value, whatever type it arrived in.

    >>> [label(v) for v in (3, 3.0, Decimal("3.50"), 1e-7, True, datetime(2024, 1, 2))]
    ['3', '3', '3.5', '0.0000001', 'true', '2024-01-02']
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        if not number.is_finite() or abs(number.adjusted()) > 40:
            return str(float(number))
        text = f"{number:f}" if number else "0"
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, datetime) and value.time() == time() and not value.tzinfo:
        return str(value.date())
    return spelt_time(value) if isinstance(value, timedelta) else str(value)


def read_cut(text: str) -> Decimal | datetime | timedelta:
    """The cut that has a label.

    >>> [type(read_cut(text)).__name__ for text in ("-1.5", "inf", "2024-01-02", "2 days")]
    ['Decimal', 'Decimal', 'datetime', 'timedelta']
    """
    if text[4:5] == text[7:8] == "-":
        return datetime.fromisoformat(text)
    amount = as_time(text)
    return Decimal(text) if amount is None else amount


@dataclass(frozen=True)
class Scale:
    """n ascending cuts, which make n + 1 ranges; the outer two are unbounded."""

    cuts: tuple[Any, ...]
    closed_left: bool = True
    whole: bool = False
    """Cuts and values are all whole numbers or days, so both ends of a range can be inclusive."""

    def span(self, first: int, last: int) -> str:
        """The label of ranges `first` to `last` taken together.

        >>> [Scale((30, 40, 50), whole=True).span(i, i) for i in range(4)]
        ['<30', '30–39', '40–49', '≥50']
        >>> [Scale((1.5, 2, 3), closed_left=False).span(*s) for s in [(0, 0), (1, 2), (3, 3)]]
        ['≤1.5', '>1.5–3', '>3']
        """
        if first == 0 and last == len(self.cuts):
            return "any"
        if first == 0:
            return ("<" if self.closed_left else "≤") + label(self.cuts[last])
        if last == len(self.cuts):
            return ("≥" if self.closed_left else ">") + label(self.cuts[first - 1])
        low, high = self.cuts[first - 1], self.cuts[last]
        step = timedelta(days=1) if isinstance(low, date) else 1
        if self.closed_left:
            ends = label(low), label(high - step) if self.whole else "<" + label(high)
        else:
            ends = label(low + step) if self.whole else ">" + label(low), label(high)
        if ends[0] == ends[1]:
            return ends[0]
        return (" to " if "-" in "".join(ends) else "–").join(ends)
