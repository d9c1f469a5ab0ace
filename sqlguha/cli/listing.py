"""The commands that list what a store holds."""

import re
from typing import Annotated

import typer

import sqlguha
from sqlguha.cli import console
from sqlguha.cli.console import Format
from sqlguha.cli.options import (
    DEFAULT_STORE,
    ByOption,
    FormatOption,
    RunOption,
    StoreOption,
    WhereOption,
)
from sqlguha.errors import InputError, plural
from sqlguha.resources import bundled

_TABLE_ROWS = 20
_TESTED = ("p_value", "adjusted_p_value", "confirmed")
"""The columns that a table shows only if they are filled."""
_ID_OR_COUNT = re.compile(r"rule_id|[abcdn][12]?")


def runs(store: StoreOption = DEFAULT_STORE, form: FormatOption = Format.table) -> None:
    """List the stored runs."""
    brief = "run_id, started_at, status, row_count, candidate_count, rule_count, name, source"
    with sqlguha.Store(store) as opened:
        console.show(opened.runs().project(brief if form is Format.table else "*"), form)


def rules(
    store: StoreOption = DEFAULT_STORE,
    run: RunOption = None,
    where: WhereOption = None,
    by: ByOption = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help=f"By default {_TABLE_ROWS} in a table, else all."),
    ] = None,
    form: FormatOption = Format.table,
) -> None:
    """List the rules of a run."""
    with sqlguha.Store(store) as opened:
        if form is Format.table:
            _show_rules_briefly(opened, run, where, by, limit)
        else:
            console.show(opened.rules(run, where=where, by=by, limit=limit), form)


def _show_rules_briefly(
    store: "sqlguha.Store", run: int | None, where: str | None, by: str | None, limit: int | None
) -> None:
    """With only as many rules and columns as a terminal has room for."""
    most = _TABLE_ROWS if limit is None else limit
    chosen = store.rules(run, where=where, by=by, limit=most)
    columns = [column for column in chosen.columns if _ID_OR_COUNT.fullmatch(column)]
    columns += store.procedure(run).listing.shown
    columns += [column for column in _TESTED if column in chosen.columns]
    sorted_by = store.order(run, by).column
    if sorted_by not in (*columns, "rule"):
        columns.append(sorted_by)
    columns.append("rule")
    count = console.show(chosen.project(", ".join(columns)), Format.table, optional=_TESTED)
    if by and count and not chosen.filter(f"{sorted_by} is not null").fetchall():
        console.say(f"These rules have no {sorted_by}, so they are not in its order.")
    if count == most and limit is None:
        console.say(f"The first {plural(most, 'rule')}; --limit or --format csv gives more.")


def why(
    rule: Annotated[str, typer.Argument(metavar="RULE", help="Its text, or its rule_id.")],
    store: StoreOption = DEFAULT_STORE,
    run: RunOption = None,
) -> None:
    """Show the prime rule from which a left-out rule follows."""
    with sqlguha.Store(store) as opened:
        answer = opened.why(rule, run)
    typer.echo(console.harmless(str(answer)))


def sql(
    query: Annotated[str | None, typer.Argument(metavar="SELECT")] = None,
    named: Annotated[
        str | None, typer.Option(metavar="NAME", help="A ready-made query; `list` names them.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    form: FormatOption = Format.table,
) -> None:
    """Query the store's views: runs, rules, rule_literals and more."""
    if (query is None) == (named is None):
        raise InputError('Give a query, as in: sqlguha sql "select * from rules", or --named NAME.')
    if named == "list":
        _list_ready_made_queries()
        return
    with sqlguha.Store(store) as opened:
        rows = opened.named(named) if named else opened.sql(query or "")
        console.show(rows, form)


def _list_ready_made_queries() -> None:
    """Each is described by the comment in its file."""
    for file in sorted((bundled("sql") / "queries").glob("*.sql")):
        lines = file.read_text("utf-8").splitlines()
        comment = [line.removeprefix("-- ") for line in lines if line.startswith("-- ")]
        typer.echo(f"{file.stem}: {' '.join(comment)}")
