"""The types of a task's values. Each check's message gives the value received and the remedy."""

import numbers
import re
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from os import PathLike
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, PlainValidator

from sqlguha.errors import suggest
from sqlguha.logic.scales import Value, label
from sqlguha.quantifiers import custom
from sqlguha.quantifiers.custom import Formula

_MOST_SPELT = 12
_BASKET_KEYS = ("id", "item", "separator")


def spelt(value: object) -> str:
    """A value roughly as a task file has it."""
    if isinstance(value, list | tuple):
        items = [spelt(item) for item in value[:_MOST_SPELT]]
        if len(value) > _MOST_SPELT:
            items.append("…")
        return f"[{', '.join(items)}]"
    if isinstance(value, Mapping):
        return "a table"
    if ":/" in str(value):
        return "a URL"  # it may hold a password
    return label(value) if isinstance(value, bool | Decimal | date) else repr(value)[:80]


def _number(value: object) -> Decimal:
    """The decimal number that the user typed, not the nearest binary fraction."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal):
        raise ValueError(f"got {spelt(value)}. Give a number, without quotes.")
    number = Decimal(str(value if isinstance(value, numbers.Integral | Decimal) else float(value)))
    if not number.is_finite() or abs(number.adjusted()) > 100:
        raise ValueError(f"got {spelt(value)}. Give a finite number of ordinary size.")
    return number


def _value(value: object) -> Value:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return label(value)
    if isinstance(value, str | bool | date):
        return value
    if isinstance(value, numbers.Real | Decimal):
        return _number(value)
    raise ValueError(f"got {spelt(value)}. Give a text, a number, a date, a time, true or false.")


def _setting(value: object) -> object:
    if isinstance(value, bool | Formula):
        return value
    if isinstance(value, Mapping):
        return {str(key): _setting(item) for key, item in value.items()}
    return _number(value)


def formulas(settings: object) -> object:
    """The same quantifiers, with each custom one marked as such."""
    if not isinstance(settings, Mapping):
        return settings
    marked = {key: formulas(setting) for key, setting in settings.items()}
    given = marked.get(custom.KEY)
    if custom.KEY in marked and not isinstance(given, Formula):
        if not (isinstance(given, str) or callable(given)):
            raise ValueError(f'custom got {spelt(given)}. Give SQL, such as "a > 2 * b".')
        marked[custom.KEY] = Formula(given)
    return marked


def mode_name(value: object) -> object:
    """A shell strips the quotes from missing="false"."""
    return "false" if value is False else value


def _is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _range(value: object) -> tuple[int, int]:
    if not isinstance(value, list | tuple) or len(value) != 2 or not all(map(_is_whole, value)):
        raise ValueError(
            f"got {spelt(value)}. Give two whole numbers, [least, most], as in [1, 3]."
        )
    least, most = value
    if not 0 <= least <= most:
        raise ValueError(f"got {spelt(value)}. Give [least, most] with 0 ≤ least ≤ most.")
    return int(least), int(most)


def _listed(value: object) -> list[object]:
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if isinstance(item, PathLike) else item for item in items]


def _texts(value: object) -> object:
    if not isinstance(value, Iterable) or isinstance(value, str | Mapping):
        return value
    return [label(_value(item)) for item in value]


def _text_keys(value: object) -> object:
    if not isinstance(value, Mapping):
        return value
    return {label(_value(key)): item for key, item in value.items()}


def _bytes(value: object) -> int:
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])(I?)B", str(value).upper())
    if size:
        amount, prefix, binary = size.groups()
        step = 1024 if binary else 1000
        value = int(float(amount) * step ** {"M": 2, "G": 3, "T": 4}[prefix])
    if not isinstance(value, int) or value < 100_000_000:
        raise ValueError(f'got {spelt(value)}. Give a size of "100MB" or more, such as "4GB".')
    return value


def _basket(value: object) -> object:
    if value is None or (isinstance(value, str) and value in ("lines", "columns")):
        return value
    if not isinstance(value, Mapping) or "item" not in value:
        raise ValueError(
            f'got {spelt(value)}. Give "lines" for one basket a line, "columns" for one column an '
            'item, or the columns that hold them: { id = "receipt", item = "product" }.'
        )
    for key in value.keys() - set(_BASKET_KEYS):
        raise ValueError(f"has no key {key!r}. {suggest(str(key), _BASKET_KEYS)}")
    ids = _listed(value.get("id", []))
    texts = [*ids, value["item"], value.get("separator", ",")]
    if not all(isinstance(text, str) and text for text in texts):
        raise ValueError("needs text in quotes for id, item and separator. An id may list several.")
    if value["item"] in ids or (ids and "separator" in value):
        raise ValueError("has an id, so each row is one item of another column, with no separator.")
    if "id" in value:
        return {**value, "id": ids}
    return dict(value)


Basket = Annotated[Any, PlainValidator(_basket)]
Cell = Annotated[Any, PlainValidator(_value)]
Setting = Annotated[Any, PlainValidator(_setting)]
Range = Annotated[tuple[int, int], BeforeValidator(_range)]
OneOrMore = Annotated[list[str], BeforeValidator(_listed)]
Labels = Annotated[list[str], BeforeValidator(_texts)]
Groups = Annotated[dict[str, list[Cell]], BeforeValidator(_text_keys)]
Weights = Annotated[dict[str, Annotated[Any, PlainValidator(_number)]], BeforeValidator(_text_keys)]
Bytes = Annotated[int, BeforeValidator(_bytes)]
