"""The commands that take stored rules further."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import sqlguha
from sqlguha.cli import console
from sqlguha.cli.console import Format
from sqlguha.cli.options import (
    DEFAULT_STORE,
    ByOption,
    FormatOption,
    LimitOption,
    QueryOption,
    RunOption,
    SetOption,
    SourceOption,
    StoreOption,
    TableOption,
    WhereOption,
    source_keys,
)
from sqlguha.errors import plural

OutputOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write all rows to a .csv, .json, .parquet or .xlsx file."),
]
_SHOWN = 10


def show(
    rule_id: Annotated[str, typer.Argument(metavar="RULE_ID")],
    store: StoreOption = DEFAULT_STORE,
    run: Annotated[
        int | None, typer.Option(metavar="ID", help="By default the latest with it.")
    ] = None,
    source: SourceOption = None,
    rows: Annotated[int, typer.Option(min=0, metavar="N", help="With 0, no source is read.")] = 5,
    sql: Annotated[
        bool, typer.Option("--sql", help="Print a query that returns its counts.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw it: .png, .svg, .pdf.")
    ] = None,
) -> None:
    """Explain one rule, with its table, its rows and its counterexamples."""
    with sqlguha.Store(store) as opened:
        if plot:
            opened.protect(plot)
            opened.show(rule_id, run, rows=0).plot(plot)
        if sql:
            query = opened.query(rule_id, run, source=source)
            typer.echo(console.harmless(query) if sys.stdout.isatty() else query, color=True)
        else:
            typer.echo(str(opened.show(rule_id, run, source=source, rows=rows)))


def _given(
    source: str | None, table: str | None, query: str | None, settings: list[str] | None
) -> Any:
    return source_keys(source, table, query, None, settings) or None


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
        checked = opened.check(given := _given(source, table, query, settings), run)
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


def apply(
    source: Annotated[
        str | None, typer.Option(metavar="DATA", help="By default the run's own.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    run: RunOption = None,
    key: Annotated[str | None, typer.Option(metavar="COLUMN", help="Names the rows.")] = None,
    where: WhereOption = None,
    by: ByOption = None,
    limit: LimitOption = None,
    table: TableOption = None,
    query: QueryOption = None,
    settings: SetOption = None,
    form: FormatOption = Format.table,
    output: OutputOption = None,
) -> None:
    """List which rules fire for each row."""
    given = _given(source, table, query, settings)
    with sqlguha.Store(store) as opened:
        fired = opened.apply(given, run, key=key, where=where, by=by, limit=limit)
        if output:
            opened.write(fired, output, given)
        elif form is not Format.table:
            console.show(fired, form)
        elif console.show(fired.limit(5 * _SHOWN), form) == 5 * _SHOWN:
            console.say(f"The first {5 * _SHOWN}; --output or --format csv gives them all.")


def report(
    output: Annotated[Path, typer.Option(metavar="FILE.html")] = Path("report.html"),
    store: StoreOption = DEFAULT_STORE,
    run: RunOption = None,
    where: WhereOption = None,
    by: ByOption = None,
    limit: LimitOption = None,
) -> None:
    """Write a run as one web page that works offline."""
    with sqlguha.Store(store) as opened:
        opened.report(output, run, where=where, by=by, limit=limit)
    console.say(f"Wrote {output}.")


def export(
    file: Annotated[Path, typer.Argument(help="Ends in .csv, .json, .jsonl, .parquet or .xlsx.")],
    store: StoreOption = DEFAULT_STORE,
    run: RunOption = None,
    where: WhereOption = None,
    by: ByOption = None,
    limit: LimitOption = None,
) -> None:
    """Write a run's rules, with every column, to a file."""
    with sqlguha.Store(store) as opened:
        opened.export(file, run, where=where, by=by, limit=limit)
    console.say(f"Wrote {file}.")


def delete(
    runs: Annotated[list[int], typer.Argument(metavar="RUN...")], store: StoreOption = DEFAULT_STORE
) -> None:
    """Remove runs from the store for good."""
    sqlguha.delete(*runs, store=store)
    console.say(f"Deleted {plural(len(set(runs)), 'run')}.")
