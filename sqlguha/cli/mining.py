"""The commands that read a task or data."""

import re
import shutil
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import sqlguha
from sqlguha.cli import console
from sqlguha.cli.options import (
    DEFAULT_STORE,
    BasketOption,
    ExcludeOption,
    QueryOption,
    SetOption,
    SourceOption,
    StoreOption,
    TableOption,
    TargetOption,
    WithOption,
    source_keys,
    task_settings,
)
from sqlguha.errors import InputError, SqlguhaError, TaskError
from sqlguha.render.formats import json_lines
from sqlguha.resources import bundled
from sqlguha.store.listings import LISTINGS

_FACTS = ("status", "run_id", "store", "stopped_at", "seconds", "notes", "row_count")
_SOURCE_KEY = re.compile(r"source\.(?!url|path|table|query)")


class Summary(StrEnum):
    text = "text"
    json = "json"


def _alone(**options: Any) -> Iterator["sqlguha.Run | SqlguhaError"]:
    try:
        yield sqlguha.mine(**options)
    except SqlguhaError as error:
        yield error


def _entry(run: "sqlguha.Run | SqlguhaError") -> dict[str, Any]:
    if isinstance(run, SqlguhaError):
        return {"status": "failed", "error": str(run)}
    return {name: getattr(run, name) for name in _FACTS} | {"rule_count": len(run)}


def mine(
    files: Annotated[
        list[str],
        typer.Argument(metavar="TASK.toml... | DATA", help="Data needs --target or --basket."),
    ],
    target: TargetOption = None,
    exclude: ExcludeOption = None,
    changes: WithOption = None,
    source: SourceOption = None,
    store: StoreOption = DEFAULT_STORE,
    table: TableOption = None,
    query: QueryOption = None,
    basket: BasketOption = None,
    settings: SetOption = None,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default all cores.")
    ] = None,
    form: Annotated[
        Summary, typer.Option("--format", help="json is for schedulers.")
    ] = Summary.text,
) -> None:
    """Mine each task, store its rules and print the best."""
    are_tasks = [file.lower().endswith(".toml") for file in files]
    if not target and not (all(are_tasks) or basket or "basket" in str([settings, changes])):
        raise InputError("Data needs --target COLUMN or --basket; a task's name ends in .toml.")
    if (target or exclude or not all(are_tasks)) and (any(are_tasks) or source):
        raise InputError(
            "--target and --exclude go with data alone, as in: sqlguha mine loans.csv --target y. "
            """To change a task, use --with, as in: --with 'succedent=["y"]'"""
        )
    keys = source_keys(source if all(are_tasks) else files, table, query, basket, settings)
    tasks = [*files] if all(are_tasks) else [None]
    statuses, entries = [console.DONE], []
    bar = console.Bar()
    options: dict[str, Any] = {"source": keys, "store": store, "threads": threads, "progress": bar}
    options["settings"] = task_settings(changes)
    if all(are_tasks):
        outcomes = sqlguha.mine_all(files, **options)
    else:
        outcomes = _alone(target=target, exclude=exclude, **options)
    for number, task in enumerate(tasks):
        with bar.showing():
            run = next(outcomes)
        entries.append({"task": task, **_entry(run)})
        if isinstance(run, SqlguhaError):
            statuses.append(console.complain(run))
            if not task and isinstance(run, TaskError) and _SOURCE_KEY.search(str(run)):
                console.say("Without a task file, give a source.KEY as --set KEY=VALUE.")
            continue
        if form is Summary.text:
            heading = "\n" * bool(number) + f"{task}\n" if len(tasks) > 1 else ""
            typer.echo(heading + run.summary())
        statuses.append(console.STOPPED if run.status == "incomplete" else console.DONE)
    if form is Summary.json:
        rows = (
            [entry.get(name) for name in ("task", *_FACTS, "rule_count", "error")]
            for entry in entries
        )
        typer.echo("\n".join(json_lines(["task", *_FACTS, "rule_count", "error"], rows)))
    severity = [console.DONE, console.STOPPED, console.BAD_INPUT, console.FAILED]
    raise typer.Exit(max(statuses, key=severity.index))


def init(
    data: Annotated[list[str], typer.Argument(metavar="DATA")],
    target: TargetOption = None,
    exclude: ExcludeOption = None,
    changes: WithOption = None,
    procedure: Annotated[str, typer.Option(metavar="NAME", help=", ".join(LISTINGS))] = "4ft",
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
