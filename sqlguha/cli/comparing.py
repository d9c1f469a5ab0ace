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
    strict: Annotated[
        bool, typer.Option("--strict", help="A rule fails if it misses a threshold at all.")
    ] = False,
    form: FormatOption = Format.table,
    output: OutputOption = None,
) -> None:
    """Judge a run's rules on other data. Exits with 4 if any fails."""
    with sqlguha.Store(store) as opened:
        given = new_source(source, table, query, settings)
        checked = opened.check(given, run, strict=strict)
        if output:
            opened.write(checked.rules, output, given)
    if form is Format.table:
        typer.echo(str(checked))
    else:
        console.show(checked.rules, form)
        if checked.held + checked.failed + checked.unclear == 0:
            console.say(str(checked))
        if given is None:
            for note in checked.notes:
                console.say(note)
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
    strict: Annotated[
        bool, typer.Option("--strict", help="List every difference, even one within chance.")
    ] = False,
    form: FormatOption = Format.table,
) -> None:
    """List the rules that are new, gone, reversed, stronger or weaker in the second run."""
    with sqlguha.Store(store) as opened:
        if form is Format.table:
            _describe_changes(opened, old, new, by, limit or _SHOWN, strict)
        else:
            console.show(opened.diff(old, new, by=by, limit=limit, strict=strict), form)


def _describe_changes(
    store: "sqlguha.Store", old: int, new: int, by: str | None, limit: int, strict: bool
) -> None:
    """How many rules changed in each way, and the first of each."""
    from sqlguha.results.diffing import CHANGES, differences  # `--help` does without DuckDB

    changes, notes = differences(store, old, new, by, limit, strict)
    totals = dict(changes.project("change, total").fetchall())
    kinds = [kind for kind in CHANGES if kind != "reversed" or kind in totals]
    counts = ", ".join(f"{totals.get(kind, 0):,} {kind}" for kind in kinds)
    typer.echo(f"From run {old} to run {new}: {counts}.")
    for note in notes:
        typer.echo(console.harmless(f"- {note}"))
    if totals:
        typer.echo()
        console.show(changes.project("* exclude (total)"), Format.table)
    incomplete = store.runs().filter(f"run_id in ({old}, {new}) and status <> 'complete'")
    for (run,) in incomplete.project("run_id").fetchall():
        console.say(f"Run {run} is incomplete, so a rule that it lacks may yet be true.")
