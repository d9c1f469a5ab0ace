"""The same thresholds for more or fewer rows."""

import math
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction

from sqlguha.quantifiers.custom import Setting

_COUNTING_ROWS = ("base", "ceiling", "a", "b", "c", "d", "n", "smallest", "largest", "hits")


def rescaled(
    quantifiers: Mapping[str, Setting], ratio: Fraction, nested: Collection[str] = ()
) -> dict[str, Setting]:
    """For `ratio` times the rows: thresholds that count rows follow, and the others stay.

    `nested` are the keys that hold further quantifiers.

    >>> rescaled({"base": Decimal(50), "lift": Decimal(2)}, Fraction(1, 3))
    {'base': Decimal('16'), 'lift': Decimal('2')}
    """
    result = dict(quantifiers)
    for name, setting in quantifiers.items():
        is_ceiling = name == "ceiling"
        if isinstance(setting, Decimal) and name in _COUNTING_ROWS:
            result[name] = _scaled(setting, ratio, is_ceiling)
        elif isinstance(setting, Mapping) and name in nested:
            result[name] = rescaled(setting, ratio)
        elif isinstance(setting, Mapping) and _bounds_rows(name, setting):
            result[name] = {
                end: _scaled(count, ratio, is_ceiling or end == "max")
                for end, count in setting.items()
                if isinstance(count, Decimal)
            }
    return result


def _bounds_rows(name: str, ends: Mapping[str, Setting]) -> bool:
    """χ² grows with the rows as a count does, unless it is a test."""
    return name in (*_COUNTING_ROWS, "chi_square") and "alpha" not in ends


def _scaled(count: Decimal, ratio: Fraction, is_upper_end: bool) -> Decimal:
    """Rounded in the rule's favour. A lower end never rises."""
    exact = Fraction(count) * ratio
    if is_upper_end:
        return Decimal(math.ceil(exact))
    return min(count, Decimal(max(1, math.floor(exact))))
