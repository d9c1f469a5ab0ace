"""Python objects as typed columns. Every value has a say in the type, and none is changed by it."""

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from sqlguha.logic.scales import MARKERS, Value, label

if TYPE_CHECKING:
    import pyarrow as pa

_BASKET_TYPES = (list, tuple, set, frozenset, np.ndarray)
_BLANK_TYPES = ("NoneType", "NAType", "NaTType")
"""By name, so that pandas need not be there."""


def is_basket(value: object) -> TypeGuard[Iterable[object]]:
    return isinstance(value, _BASKET_TYPES)


def is_blank(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    if isinstance(value, Decimal):
        return value.is_nan()
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    return type(value).__name__ in _BLANK_TYPES


def _plain(value: object) -> object:
    """A NumPy scalar as the Python value that it prints as; a blank as None."""
    if is_blank(value):
        return None
    if isinstance(value, np.floating):
        return float(str(value))
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.timedelta64):
        return value.astype("timedelta64[us]").item()
    return value.item() if isinstance(value, np.generic) else value


def _as_text(value: object) -> str:
    return label(value) if isinstance(value, Value) else str(value)


def item_names(basket: Iterable[object]) -> list[str]:
    """The items of a basket as text, without the blanks.

    >>> item_names(["jam", 2.0, None, float("nan")])
    ['jam', '2']
    """
    if isinstance(basket, np.ndarray) and not basket.ndim:
        basket = [basket.item()]
    names = []
    for item in basket:
        if isinstance(item, str):
            names.append(item)
        elif (value := _plain(item)) is not None:
            names.append(_as_text(value))
    return names


def typed_column(values: Sequence[object], missing: Collection[str]) -> "pa.Array":
    """Values of several kinds become text, unless the texts among them all mean unknown.

    >>> typed_column([1, "NA", 2.5], ()).to_pylist(), typed_column([1, "a"], ()).to_pylist()
    ([1.0, None, 2.5], ['1', 'a'])
    """
    import pyarrow as pa

    if _kinds_of(values) in ({str}, {bool}, {date}):
        return pa.array(values)
    values = list(map(_plain, values))
    texts = {value for value in values if isinstance(value, str)}
    without_texts = [None if isinstance(value, str) else value for value in values]
    kinds = _kinds_of(without_texts)
    if kinds and all(text.upper() in ("", *MARKERS) or text in missing for text in texts):
        with suppress(pa.ArrowException, OverflowError):
            if (typed := _of_one_kind(without_texts, kinds)) is not None:
                return typed
    labels = [None if value is None else _as_text(value) for value in values]
    return pa.array(labels, pa.large_string())


def _kinds_of(values: Iterable[object]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _of_one_kind(values: Sequence[object], kinds: set[type]) -> "pa.Array | None":
    """The values as one Arrow type, if one holds all their `kinds`."""
    import pyarrow as pa

    if all(issubclass(kind, _BASKET_TYPES) for kind in kinds):
        return _lists([value if is_basket(value) else None for value in values])
    if kinds <= {int, float, Decimal}:
        return _numbers(values, kinds)
    if all(issubclass(kind, date) for kind in kinds) and kinds != {date}:
        return _moments(values)
    if kinds in ({bool}, {date}, {time}, {dict}, {bytes}):
        return pa.array(values)
    if all(issubclass(kind, timedelta) for kind in kinds):
        return pa.array(values, pa.duration("us"))
    return None


def _lists(baskets: Sequence[Iterable[object] | None]) -> "pa.Array":
    """Items of one kind keep it, and others become text."""
    import pyarrow as pa

    kinds = {type(item) for basket in baskets if basket is not None for item in basket}
    if len(kinds) == 1 and issubclass(kinds.pop(), str | int | float | dict | list | np.number):
        with suppress(pa.ArrowException, OverflowError):
            lists = [None if basket is None else list(basket) for basket in baskets]
            return pa.array(lists, from_pandas=True)
    names = [None if basket is None else item_names(basket) for basket in baskets]
    return pa.array(names, pa.large_list(pa.large_string()))


def _numbers(values: Sequence[object], kinds: set[type]) -> "pa.Array | None":
    """As they are, or as decimals, or as doubles: the first that keeps all the values apart."""
    import pyarrow as pa

    if Decimal not in kinds:
        # Arrow refuses what it cannot hold exactly, such as 2**70 or a fraction beside 2**60.
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    exact = [None if value is None else Decimal(str(value)) for value in values]
    if all(value is None or value.is_finite() for value in exact):
        with suppress(pa.ArrowException):
            decimals = pa.array(exact)
            if pa.types.is_decimal128(decimals.type):
                return decimals
    floats = [None if value is None else float(value) for value in exact]
    return pa.array(floats) if len(set(floats)) == len(set(exact)) else None


def _moments(values: Sequence[object]) -> "pa.Array":
    """Moments that share a time zone keep it. Those of several zones are brought to UTC."""
    import pyarrow as pa

    moments = [
        datetime.combine(value, time()) if type(value) is date else value for value in values
    ]
    zones = {pa.timestamp("us", zone).tz for zone in _zones(moments)}
    return pa.array(moments, pa.timestamp("us", zones.pop() if len(zones) == 1 else UTC))


def _zones(moments: Sequence[object]) -> Iterable[object]:
    """Each time zone once, by its identity, since some kinds of time zone cannot be hashed."""
    zones = (moment.tzinfo for moment in moments if isinstance(moment, datetime))
    return {id(zone): zone for zone in zones}.values()
