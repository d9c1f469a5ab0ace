"""The command that mines."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Annotated, TypeAlias

import typer

import sqlguha
from sqlguha.cli import console
from sqlguha.cli.options import (
    DEFAULT_STORE,
    BasketOption,
    BetweenOption,
    ExcludeOption,
    MetricOption,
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
from sqlguha.render.formats import json_array_lines

Outcome: TypeAlias = "sqlguha.Run | SqlguhaError"

_RUN_FACTS = ("status", "run_id", "store", "stopped_at", "seconds", "notes", "row_count")
_JSON_KEYS = ("task", *_RUN_FACTS, "rule_count", "error")
_SOURCE_KEY = re.compile(r"source\.(?!url|path|table|query)")
"""In an error, a key of `[source]` that has no option of its own."""
_SEVERITY = [console.DONE, console.STOPPED, console.BAD_INPUT, console.FAILED]
"""A batch exits with the last of these that any of its tasks had."""


class Summary(StrEnum):
    text = "text"
    json = "json"


def mine(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="TASK.toml... | DATA",
            help="Data needs --target, --metric, --between or --basket.",
        ),
    ],
    target: TargetOption = None,
    metric: MetricOption = None,
    between: BetweenOption = None,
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
    is_task = [file.lower().endswith(".toml") for file in files]
    are_tasks = all(is_task)
    other_options = [*(settings or ()), *(changes or ())]
    has_baskets = bool(basket) or any("basket" in option for option in other_options)
    has_question = bool(target) or metric is not None or between is not None
    if not (are_tasks or has_question or has_baskets):
        raise InputError(
            "Data needs --target COLUMN, --metric COLUMN, --between COLUMN=A,B or --basket; "
            "a task's name ends in .toml."
        )
    asks_of_data = has_question or exclude or not are_tasks
    if asks_of_data and (any(is_task) or source):
        raise InputError(
            "--target, --metric, --between and --exclude go with data alone, as in: "
            "sqlguha mine loans.csv --target y. "
            """To change a task, use --with, as in: --with 'succedent=["y"]'"""
        )
    keys = source_keys(source if are_tasks else files, table, query, basket, settings)
    task_changes = task_settings(changes)
    bar = console.Bar()

    def mine_data() -> Iterator[Outcome]:
        try:
            yield sqlguha.mine(
                source=keys,
                target=target,
                metric=metric,
                between=between,
                exclude=exclude,
                settings=task_changes,
                store=store,
                threads=threads,
                progress=bar,
            )
        except SqlguhaError as error:
            yield error

    if are_tasks:
        outcomes = sqlguha.mine_all(
            files, source=keys, settings=task_changes, store=store, threads=threads, progress=bar
        )
        raise typer.Exit(_report(files, outcomes, bar, form))
    raise typer.Exit(_report([None], mine_data(), bar, form))


def _report(
    tasks: Sequence[str | None], outcomes: Iterator[Outcome], bar: console.Bar, form: Summary
) -> int:
    """Print each outcome as it comes, and return the exit status. A drawn-up task is None."""
    statuses = []
    entries = []
    for number, task in enumerate(tasks):
        with bar.showing():
            outcome = next(outcomes)  # this is what mines
        entries.append(_entry(task, outcome))
        if isinstance(outcome, SqlguhaError):
            statuses.append(console.complain(outcome))
            if not task and isinstance(outcome, TaskError) and _SOURCE_KEY.search(str(outcome)):
                console.say("Without a task file, give a source.KEY as --set KEY=VALUE.")
            continue
        if form is Summary.text:
            if number > 0:
                typer.echo()
            if len(tasks) > 1:
                typer.echo(task)
            typer.echo(outcome.summary())
        statuses.append(console.STOPPED if outcome.status == "incomplete" else console.DONE)
    if form is Summary.json:
        typer.echo("\n".join(json_array_lines(_JSON_KEYS, entries)))
    return max(statuses, key=_SEVERITY.index)


def _entry(task: str | None, outcome: Outcome) -> list[object]:
    """A task's value for each of the `_JSON_KEYS`."""
    facts: dict[str, object] = {"task": task}
    if isinstance(outcome, SqlguhaError):
        facts |= {"status": "failed", "error": str(outcome)}
    else:
        facts |= {name: getattr(outcome, name) for name in _RUN_FACTS}
        facts["rule_count"] = len(outcome)
    return [facts.get(key) for key in _JSON_KEYS]
