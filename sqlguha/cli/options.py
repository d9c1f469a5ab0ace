"""The options that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated

import typer

from sqlguha.cli.console import Format
from sqlguha.errors import InputError

DEFAULT_STORE = "rules.duckdb"
_LIST_KEYS = ("columns", "missing_values", "text")

StoreOption = Annotated[
    str, typer.Option(metavar="FILE|URL", help="The DuckDB file or database that holds runs.")
]
RunOption = Annotated[int | None, typer.Option(metavar="ID", help="By default the latest.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]
SourceOption = Annotated[
    str | None, typer.Option(metavar="DATA", help="A file or URL to use in place of the task's.")
]
TargetOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="What to find rules for; COLUMN=VALUE for one category."),
]
MetricOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="A number: where is it high or low?")
]
BetweenOption = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN=A,B", help="Two periods: why did the metric's total, or the rows, change?"
    ),
]
ExcludeOption = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column or item to leave out.")
]
WithOption = Annotated[
    list[str] | None,
    typer.Option(
        "--with", metavar="KEY=VALUE", help="Any key of the task, such as quantifiers.base=20."
    ),
]
TableOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="A table or view of a database.")
]
QueryOption = Annotated[
    str | None, typer.Option(metavar="SQL", help="A query in place of a table.")
]
BasketOption = Annotated[
    str | None,
    typer.Option(
        metavar="FORM",
        help="Read baskets: lines, columns (one an item), ID,ITEM (two columns) or a list column.",
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Any key of [source], such as encoding=cp1250 or missing_values=?,none.",
    ),
]


WhereOption = Annotated[
    str | None, typer.Option(metavar="SQL", help='A filter, such as "lift > 2".')
]
ByOption = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Sort by this, strongest first; add asc or desc."),
]
LimitOption = Annotated[int | None, typer.Option(min=0, metavar="N", help="Only so many rules.")]
OutputOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write all rows to a .csv, .json, .parquet or .xlsx file."),
]


def source_keys(
    path: str | list[str] | None,
    table: str | None,
    query: str | None,
    basket: str | None,
    settings: list[str] | None,
) -> dict[str, object]:
    """The keys of `[source]` that the options give. `settings` are those of --set."""
    keys = {"path": path, "table": table, "query": query, "basket": _basket_form(basket)}
    keys.update(map(_source_setting, settings or ()))
    return {key: value for key, value in keys.items() if value is not None}


def _basket_form(option: str | None) -> object:
    """
    >>> _basket_form("lines"), _basket_form("products"), _basket_form("shop, receipt, product")
    ('lines', {'item': 'products'}, {'id': ['shop', 'receipt'], 'item': 'product'})
    """
    if option is None or option in ("lines", "columns"):
        return option
    *ids, item = map(str.strip, option.split(","))
    return {"id": ids, "item": item} if ids else {"item": item}


def _source_setting(setting: str) -> tuple[str, object]:
    """The key and the value of a --set. The value is TOML, or else plain text.

    >>> [_source_setting(text) for text in ("skip=2", "sheet=2024", "text=zip,code")]
    [('skip', 2), ('sheet', '2024'), ('text', ['zip', 'code'])]
    """
    key, equals, text = setting.partition("=")
    if not equals:
        raise InputError("--set takes KEY=VALUE, as in --set encoding=cp1250.")
    key = key.removeprefix("source.").strip()
    if key == "sheet":
        return key, text
    try:
        value = tomllib.loads(f"v = {text}")["v"]
    except tomllib.TOMLDecodeError:
        value = text.replace("\\t", "\t")
    if key in _LIST_KEYS and not isinstance(value, list):
        return key, [item.strip() for item in text.split(",")]
    return key, value


def new_source(
    source: str | None, table: str | None, query: str | None, settings: list[str] | None
) -> dict[str, object] | None:
    """The source on which to try stored rules, or None for the run's own."""
    return source_keys(source, table, query, None, settings) or None


def task_settings(changes: list[str] | None) -> dict[str, object]:
    """The keys of the task that --with sets."""
    if not changes:
        return {}
    from sqlguha.task.settings import read_setting  # loads NumPy, which `--help` does without

    return dict(map(read_setting, changes))
