"""The commands that read a task or data."""

import re
import shutil
from pathlib import Path
from typing import Annotated

import typer

import sqlguha
from sqlguha.cli import console
from sqlguha.cli.options import (
    DEFAULT_STORE,
    BasketOption,
    QueryOption,
    SetOption,
    SourceOption,
    StoreOption,
    TableOption,
    TargetOption,
    source_keys,
)
from sqlguha.errors import InputError, SqlguhaError, TaskError
from sqlguha.resources import bundled
from sqlguha.store.listings import LISTINGS

_SOURCE_KEY = re.compile(r"source\.(?!url|path|table|query)")


def mine(
    files: Annotated[
        list[str],
        typer.Argument(metavar="TASK.toml... | DATA", help="Data needs --target or --basket."),
    ],
    target: TargetOption = None,
    source: SourceOption = None,
    store: StoreOption = DEFAULT_STORE,
    table: TableOption = None,
    query: QueryOption = None,
    basket: BasketOption = None,
    settings: SetOption = None,
) -> None:
    """Mine each task, store its rules and print the best."""
    are_tasks = [file.lower().endswith(".toml") for file in files]
    if target is None and not (all(are_tasks) or basket or "basket" in str(settings)):
        raise InputError("Data needs --target COLUMN or --basket; a task's name ends in .toml.")
    if (target is not None or not all(are_tasks)) and (any(are_tasks) or source):
        raise InputError("--target goes with data alone, as in: sqlguha mine loans.csv --target y")
    keys = source_keys(source if all(are_tasks) else files, table, query, basket, settings)
    statuses = [console.DONE]
    for number, task in enumerate(files if all(are_tasks) else [None]):
        try:
            with console.progress_bar() as progress:
                run = sqlguha.mine(task, source=keys, target=target, store=store, progress=progress)
        except SqlguhaError as error:
            statuses.append(console.complain(error))
            if not task and isinstance(error, TaskError) and _SOURCE_KEY.search(str(error)):
                console.say("Without a task file, give a source.KEY as --set KEY=VALUE.")
            continue
        heading = "\n" * bool(number) + f"{task}\n" if task and len(files) > 1 else ""
        typer.echo(heading + run.summary())
        statuses.append(console.STOPPED if run.status == "incomplete" else console.DONE)
    severity = [console.DONE, console.STOPPED, console.BAD_INPUT, console.FAILED]
    raise typer.Exit(max(statuses, key=severity.index))


def init(
    data: Annotated[list[str], typer.Argument(metavar="DATA")],
    target: TargetOption = None,
    procedure: Annotated[str, typer.Option(metavar="NAME", help=", ".join(LISTINGS))] = "4ft",
    table: TableOption = None,
    query: QueryOption = None,
    basket: BasketOption = None,
    settings: SetOption = None,
) -> None:
    """Print a commented task, drafted from the data."""
    with console.progress_bar() as progress:
        keys = source_keys(data, table, query, basket, settings)
        text = sqlguha.init(keys, target=target, procedure=procedure, progress=progress)
    typer.echo(text, nl=False)


def explain(
    task: Annotated[str, typer.Argument(metavar="TASK.toml")],
    source: SourceOption = None,
    table: TableOption = None,
    query: QueryOption = None,
    basket: BasketOption = None,
    settings: SetOption = None,
) -> None:
    """Count a task's candidates and estimate its cost, without mining."""
    keys = source_keys(source, table, query, basket, settings)
    with console.progress_bar() as progress:
        explanation = sqlguha.explain(task, source=keys, progress=progress)
    typer.echo(str(explanation))


def example(folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path()) -> None:
    """Copy out the example: synthetic loans, and a task for each procedure."""
    names = ["loans.toml", "loans.csv", *(f.name for f in bundled("examples").glob("loans-*.toml"))]
    if taken := [name for name in names if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists already. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(bundled("examples") / name, folder / name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    console.say(f"Now run: sqlguha mine {folder / names[0]}")
