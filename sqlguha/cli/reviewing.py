"""The commands that take stored rules further."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import sqlguha
from sqlguha.cli import console
from sqlguha.cli.console import Format
from sqlguha.cli.options import (
    DEFAULT_STORE,
    ByOption,
    FormatOption,
    LimitOption,
    OutputOption,
    QueryOption,
    RunOption,
    SetOption,
    SourceOption,
    StoreOption,
    TableOption,
    WhereOption,
    new_source,
)
from sqlguha.errors import plural

_FIRINGS_SHOWN = 50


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
            # In a file the query must stay exact, so nothing is spelt out or stripped as colour.
            typer.echo(console.harmless(query) if sys.stdout.isatty() else query, color=True)
        else:
            typer.echo(str(opened.show(rule_id, run, source=source, rows=rows)))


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
    unconfirmed: Annotated[
        bool, typer.Option("--unconfirmed", help="Also apply rules that failed their holdout.")
    ] = False,
    table: TableOption = None,
    query: QueryOption = None,
    settings: SetOption = None,
    form: FormatOption = Format.table,
    output: OutputOption = None,
) -> None:
    """List which rules fire for each row."""
    given = new_source(source, table, query, settings)
    with sqlguha.Store(store) as opened:
        fired = opened.apply(
            given, run, key=key, where=where, by=by, limit=limit, unconfirmed=unconfirmed
        )
        if output:
            opened.write(fired, output, given)
        elif form is not Format.table:
            console.show(fired, form)
        else:
            shown = console.show(fired.limit(_FIRINGS_SHOWN), form)
            if shown == _FIRINGS_SHOWN:
                console.say(f"The first {_FIRINGS_SHOWN}; --output or --format csv gives them all.")
        for note in _notes_on_firings(opened, run, where, unconfirmed):
            console.say(note)


def _notes_on_firings(
    store: "sqlguha.Store", run: int | None, where: str | None, unconfirmed: bool
) -> Iterator[str]:
    from sqlguha.render.account import CASES  # `--help` does without NumPy

    run = store.run_id(run)
    [(missing, held_out)] = store.sql(
        f"select missing, holdout_rows from runs where run_id = {run}"
    ).fetchall()
    blanks = f"from categories where run_id = {run} and category is null and row_count > 0"
    if missing in CASES and store.sql(blanks).fetchall():
        yield (
            f"The figures are each rule's {CASES[missing]}, with blanks filled in; "
            "`sqlguha show RULE_ID` gives the observed ones."
        )
    if held_out and not unconfirmed:
        chosen = store.rules(run, where=where)
        [(failed,)] = chosen.aggregate("count(*) filter (not confirmed)").fetchall()
        if failed:
            yield (
                f"Left out {plural(failed, 'rule')} that failed the holdout; --unconfirmed "
                "applies such rules too."
            )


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
