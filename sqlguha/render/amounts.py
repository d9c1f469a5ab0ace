"""Sums, means and their changes, written as a reader would say them."""

import math

_DIGITS = 3
_MOST_DIGITS = 12
_MINUS = "−"


def amount(value: float | None, digits: int = _DIGITS) -> str:
    """With so many significant digits at least, and with one decimal if it is under 10,000.

    >>> [amount(x) for x in (1234.5, 8979446.2, 3.14159, -0.012345, 40.0, 0, 2.5e-9, None)]
    ['1,234.5', '8,979,446', '3.14', '−0.0123', '40', '0', '2.5e-09', 'none']
    """
    if value is None or math.isnan(value):
        return "none"
    size = abs(value)
    if size == 0:
        return "0"
    if 1e-6 <= size < 1e15:
        whole_digits = math.floor(math.log10(size)) + 1
        decimals = max(digits - whole_digits, 1 if size < 10_000 else 0)
        text = f"{size:,.{decimals}f}"
        if decimals:
            text = text.rstrip("0").rstrip(".")
    else:
        text = f"{size:.{digits}g}"
    return _MINUS + text if value < 0 else text


def signed(value: float | None) -> str:
    """
    >>> signed(1234.5), signed(-3), signed(0)
    ('+1,234.5', '−3', '0')
    """
    if value is not None and value > 0:
        return f"+{amount(value)}"
    return amount(value)


def alike(*values: float | None) -> list[str]:
    """With enough digits that values which differ also read differently.

    >>> alike(5.8779, 5.8812, 7)
    ['5.878', '5.881', '7']
    """
    distinct = len({amount(value, _MOST_DIGITS) for value in values})
    for digits in range(_DIGITS, _MOST_DIGITS + 1):
        texts = [amount(value, digits) for value in values]
        if len(set(texts)) >= distinct:
            break
    return texts


def relative(before: float | None, after: float | None) -> str | None:
    """The change as a percentage. It has none unless it starts above 0 and ends at 0 or more.

    >>> relative(80, 90), relative(80, 0), relative(1e6, 1e6 + 1), relative(2, 50), relative(-5, 5)
    ('+12.5%', '−100%', '+<0.1%', '+2,400%', None)
    """
    if before is None or after is None or not (before > 0 and after >= 0):
        return None
    if after == before:
        return "0%"
    sign = "+" if after > before else _MINUS
    percent = abs(after / before - 1) * 100
    if percent < 0.05:
        return f"{sign}<0.1%"
    if after < before and 99.95 <= percent < 100:
        return f"{sign}>99.9%"
    return f"{sign}{f'{percent:,.1f}'.removesuffix('.0')}%"
