"""The commands that help to write a task."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

import sqlguha
from sqlguha.cli import console
from sqlguha.cli.options import (
    BasketOption,
    BetweenOption,
    ExcludeOption,
    MetricOption,
    QueryOption,
    SetOption,
    SourceOption,
    TableOption,
    TargetOption,
    WithOption,
    source_keys,
    task_settings,
)
from sqlguha.errors import InputError
from sqlguha.procedures import registry
from sqlguha.resources import bundled


def init(
    data: Annotated[list[str], typer.Argument(metavar="DATA")],
    target: TargetOption = None,
    metric: MetricOption = None,
    between: BetweenOption = None,
    exclude: ExcludeOption = None,
    changes: WithOption = None,
    procedure: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"{', '.join(registry.names())}. For a target, 4ft."),
    ] = None,
    table: TableOption = None,
    query: QueryOption = None,
    basket: BasketOption = None,
    settings: SetOption = None,
) -> None:
    """Print a commented task, drafted from the data."""
    with console.Bar().showing() as progress:
        keys = source_keys(data, table, query, basket, settings)
        text = sqlguha.init(
            keys,
            target=target,
            metric=metric,
            between=between,
            exclude=exclude,
            settings=task_settings(changes),
            procedure=procedure,
            progress=progress,
        )
    typer.echo(text, nl=False)


def explain(
    task: Annotated[str, typer.Argument(metavar="TASK.toml")],
    changes: WithOption = None,
    source: SourceOption = None,
    table: TableOption = None,
    query: QueryOption = None,
    basket: BasketOption = None,
    settings: SetOption = None,
) -> None:
    """Count a task's candidates and estimate its cost, without mining."""
    keys = source_keys(source, table, query, basket, settings)
    with console.Bar().showing() as progress:
        explanation = sqlguha.explain(
            task, source=keys, settings=task_settings(changes), progress=progress
        )
    typer.echo(str(explanation))


def example(folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path()) -> None:
    """Copy out the examples: invented loans and orders, and some tasks."""
    further_tasks = [file.name for file in bundled("examples").glob("loans-*.toml")]
    names = ["loans.toml", "loans.csv", "orders.csv", *further_tasks]
    if taken := [name for name in names if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists already. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(bundled("examples") / name, folder / name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    console.say(f"Now run: sqlguha mine {folder / names[0]}")
