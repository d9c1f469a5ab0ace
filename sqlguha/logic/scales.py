"""Values as labels, and numbers, dates or times cut into ranges."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal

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
        return _number_label(Decimal(str(value)))
    if isinstance(value, datetime) and value.time() == time() and not value.tzinfo:
        return str(value.date())
    if isinstance(value, timedelta):
        return spelt_time(value)
    return str(value)


def _number_label(number: Decimal) -> str:
    """With no exponent unless it is extreme, and no zeros at the end of a fraction."""
    if not number.is_finite() or abs(number.adjusted()) > 40:
        return str(float(number))
    if not number:
        return "0"
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def read_cut(text: str) -> Decimal | datetime | timedelta:
    """The cut that has a label.

    >>> [type(read_cut(text)).__name__ for text in ("-1.5", "inf", "2024-01-02", "2 days")]
    ['Decimal', 'Decimal', 'datetime', 'timedelta']
    """
    is_date = text[4:5] == text[7:8] == "-"
    if is_date:
        return datetime.fromisoformat(text)
    amount = as_time(text)
    return Decimal(text) if amount is None else amount


@dataclass(frozen=True)
class Scale:
    """n ascending cuts, which make n + 1 ranges; the outer two are unbounded."""

    cuts: tuple[Value, ...]
    closed_left: bool = True
    """A cut belongs to the range above it, and not to the one below."""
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
        start = self._start_label(self.cuts[first - 1])
        end = self._end_label(self.cuts[last])
        if start == end:
            return start
        # A dash would be hard to tell from a minus, or from the hyphens of a date.
        joint = " to " if "-" in start + end else "–"
        return start + joint + end

    def _start_label(self, cut: Value) -> str:
        if self.closed_left:
            return label(cut)
        return label(_stepped(cut, 1)) if self.whole else ">" + label(cut)

    def _end_label(self, cut: Value) -> str:
        if not self.closed_left:
            return label(cut)
        return label(_stepped(cut, -1)) if self.whole else "<" + label(cut)


def _stepped(cut: Value, steps: int) -> Value:
    """So many days, or whole numbers, further on."""
    if isinstance(cut, date):
        return cut + timedelta(days=steps)
    assert isinstance(cut, int | float | Decimal), "only numbers and days can be whole"
    return cut + steps
