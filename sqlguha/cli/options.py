"""The options that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from sqlguha.cli.console import Format
from sqlguha.errors import InputError

DEFAULT_STORE = "rules.duckdb"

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
) -> dict[str, Any]:
    keys: dict[str, Any] = {"path": path, "table": table, "query": query, "basket": basket}
    if basket not in (None, "lines", "columns"):
        *ids, item = map(str.strip, str(basket).split(","))
        keys["basket"] = {"id": ids, "item": item} if ids else {"item": item}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        key = key.removeprefix("source.").strip()
        if not equals:
            raise InputError("--set takes KEY=VALUE, as in --set encoding=cp1250.")
        try:
            keys[key] = tomllib.loads(f"v = {value}")["v"]
        except tomllib.TOMLDecodeError:
            keys[key] = value.replace("\\t", "\t")
        if key == "sheet":
            keys[key] = value
        if key in ("columns", "missing_values", "text") and not isinstance(keys[key], list):
            keys[key] = [item.strip() for item in value.split(",")]
    return {key: value for key, value in keys.items() if value is not None}


def new_source(
    source: str | None, table: str | None, query: str | None, settings: list[str] | None
) -> Any:
    return source_keys(source, table, query, None, settings) or None


def task_settings(changes: list[str] | None) -> dict[str, object]:
    if not changes:
        return {}
    from sqlguha.task.settings import read_setting  # loads NumPy, which `--help` does without

    return dict(map(read_setting, changes))
