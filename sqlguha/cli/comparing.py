"""The commands that set a run against other data or another run."""

from typing import Annotated

import typer

import sqlguha
from sqlguha.cli import console
from sqlguha.cli.console import Format
from sqlguha.cli.options import (
    DEFAULT_STORE,
    FormatOption,
    OutputOption,
    QueryOption,
    RunOption,
    SetOption,
    StoreOption,
    TableOption,
    new_source,
)

_SHOWN = 10


def check(
    source: Annotated[
        str | None, typer.Option(metavar="NEW", help="By default the run's own, as it is now.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    run: RunOption = None,
    table: TableOption = None,
    query: QueryOption = None,
    settings: SetOption = None,
    form: FormatOption = Format.table,
    output: OutputOption = None,
) -> None:
    """Judge a run's rules on other data. Exits with 4 if any no longer holds."""
    with sqlguha.Store(store) as opened:
        checked = opened.check(given := new_source(source, table, query, settings), run)
        if output:
            opened.write(checked.rules, output, given)
    if form is Format.table:
        typer.echo(str(checked))
    else:
        console.show(checked.rules, form)
    raise typer.Exit(console.BROKEN if checked.failed else console.DONE)


def diff(
    old: Annotated[int, typer.Argument(metavar="RUN")],
    new: Annotated[int, typer.Argument(metavar="RUN")],
    store: StoreOption = DEFAULT_STORE,
    by: Annotated[
        str | None, typer.Option(metavar="MEASURE", help="By default confidence.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help=f"Of each kind; by default {_SHOWN} in a table, else all."
        ),
    ] = None,
    form: FormatOption = Format.table,
) -> None:
    """List the rules that are new, gone, stronger or weaker in the second run."""
    with sqlguha.Store(store) as opened:
        if form is not Format.table:
            console.show(opened.diff(old, new, by=by, limit=limit), form)
            return
        changes = opened.diff(old, new, by=by, limit=limit or _SHOWN)
        totals = dict(changes.project("change, total").fetchall())
        kinds = ("new", "gone", "stronger", "weaker")
        typer.echo(
            f"From run {old} to run {new}: {', '.join(f'{totals.get(k, 0):,} {k}' for k in kinds)}."
        )
        if totals:
            typer.echo()
            console.show(changes.project("* exclude (total)"), form)
        for run in (
            opened.runs().filter(f"run_id in ({old}, {new}) and status <> 'complete'").fetchall()
        ):
            console.say(f"Run {run[0]} is incomplete, so a rule that it lacks may yet be true.")
