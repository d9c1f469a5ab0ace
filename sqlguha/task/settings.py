"""Changes that a caller lays over a task: `--with quantifiers.base=20`, or `settings=`."""

import json
import tomllib
from collections.abc import Mapping
from decimal import Decimal

from sqlguha.errors import InputError
from sqlguha.logic.scales import label

Settings = Mapping[str, object]
"""Each key is a key of the task, with dots between its tables."""

_EXAMPLE = "as in --with quantifiers.base=20"


def path_of(key: str) -> list[str]:
    """
    >>> path_of('attributes."net pay".cuts')
    ['attributes', 'net pay', 'cuts']
    """
    try:
        table: object = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        table = None
    path = []
    while isinstance(table, dict) and len(table) == 1:
        [(step, table)] = table.items()
        path.append(step)
    if table != 0:
        raise InputError(
            f"{key!r} is no key of a task. Join its parts by dots, {_EXAMPLE}, and put a part "
            "that holds other signs in double quotes. A list is set as a whole."
        )
    return path


def read_setting(text: str) -> tuple[str, object]:
    """`KEY=VALUE` from a command line, where text needs no quotes.

    >>> read_setting("quantifiers={base=3}"), read_setting("keep=prime")
    (('quantifiers', {'base': 3}), ('keep', 'prime'))
    """
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--with takes KEY=VALUE, {_EXAMPLE}.")
    try:
        return key, tomllib.loads(f"value = {value}", parse_float=Decimal)["value"]
    except tomllib.TOMLDecodeError as error:
        if value.startswith(("[", "{")):
            raise InputError(
                f"The value of --with {key} is not valid TOML: {error}. Put the whole option in "
                """single quotes, and text in double ones: --with 'antecedent=["age", "job"]'"""
            ) from None
        return key, value


def lay_over(task: dict[str, object], settings: Settings) -> None:
    """A value, even a whole table, takes the place of the one that is there."""
    for key, value in settings.items():
        *tables, last = path_of(key)
        holder = task
        for depth, table in enumerate(tables):
            inner = holder.get(table)
            if depth == 0 and isinstance(inner, list):  # a cedent's short form
                inner = {"literals": inner}
            elif inner is None:
                inner = {}
            if not isinstance(inner, dict):
                whole = ".".join(tables[: depth + 1])
                raise InputError(
                    f"Cannot set {key}, as {whole} is not a table. Set it as a whole: "
                    f'--with "{whole}={{…}}"'
                )
            holder[table] = inner
            holder = inner
        holder[last] = value


def toml(value: object, equals: str = " = ", padding: str = " ") -> str:
    """A value on one line.

    >>> toml({"base": 3, "a b": ["x", 0.5]})
    '{ base = 3, "a b" = ["x", 0.5] }'
    """
    if isinstance(value, Mapping):
        entries = [
            f"{toml_key(key)}{equals}{toml(item, equals, padding)}" for key, item in value.items()
        ]
        return "{" + padding + ", ".join(entries) + padding + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(toml(item, equals, padding) for item in value) + "]"
    if isinstance(value, Decimal):
        return label(value)
    # JSON's strings, numbers and Booleans are valid TOML, apart from a raw DEL.
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def toml_key(key: str) -> str:
    return key if key.isidentifier() and key.isascii() else toml(key)
