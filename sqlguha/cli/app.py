"""The commands. The library loads on first use, which keeps `--help` quick."""

import io
import re
import shutil
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

import sqlguha
from sqlguha.cli import console
from sqlguha.cli.console import Format
from sqlguha.errors import InputError, SqlguhaError, TaskError, plural
from sqlguha.resources import bundled
from sqlguha.store.listings import LISTINGS

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

DEFAULT_STORE = "rules.duckdb"
_TABLE_ROWS = 20
_SOURCE_KEY = re.compile(r"source\.(?!url|path|table|query)")
_TESTED = ("p_value", "adjusted_p_value", "confirmed")
_BRIEF = re.compile(r"rule_id|[abcdn][12]?")

StoreOption = Annotated[
    str, typer.Option(metavar="FILE|URL", help="The DuckDB file or database that holds runs.")
]
RunOption = Annotated[int | None, typer.Option(metavar="ID", help="By default the latest.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]
SourceOption = Annotated[
    str | None, typer.Option(metavar="DATA", help="A file or URL to use in place of the task's.")
]
TargetOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column to find rules for.")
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


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"sqlguha {sqlguha.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Mine GUHA association rules with SQL, and query them with SQL.

    Exit status: 0 done, 1 failed, 2 bad task or input, 3 stopped at a limit.
    """


def _source(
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
        if key in ("columns", "missing_values") and not isinstance(keys[key], list):
            keys[key] = [item.strip() for item in value.split(",")]
    return {key: value for key, value in keys.items() if value is not None}


@app.command()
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
    keys = _source(source if all(are_tasks) else files, table, query, basket, settings)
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


@app.command()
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
        keys = _source(data, table, query, basket, settings)
        text = sqlguha.init(keys, target=target, procedure=procedure, progress=progress)
    typer.echo(text, nl=False)


@app.command()
def explain(
    task: Annotated[str, typer.Argument(metavar="TASK.toml")],
    source: SourceOption = None,
    table: TableOption = None,
    query: QueryOption = None,
    basket: BasketOption = None,
    settings: SetOption = None,
) -> None:
    """Count a task's candidates and estimate its cost, without mining."""
    keys = _source(source, table, query, basket, settings)
    with console.progress_bar() as progress:
        explanation = sqlguha.explain(task, source=keys, progress=progress)
    typer.echo(str(explanation))


@app.command()
def runs(store: StoreOption = DEFAULT_STORE, form: FormatOption = Format.table) -> None:
    """List the stored runs."""
    brief = "run_id, started_at, status, row_count, candidate_count, rule_count, name, source"
    with sqlguha.Store(store) as opened:
        console.show(opened.runs().project(brief if form is Format.table else "*"), form)


@app.command()
def rules(
    store: StoreOption = DEFAULT_STORE,
    run: RunOption = None,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help='A filter, such as "lift > 2".')
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Sort by this, highest first.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help=f"By default {_TABLE_ROWS} in a table, else all."),
    ] = None,
    form: FormatOption = Format.table,
) -> None:
    """List the rules of a run."""
    with sqlguha.Store(store) as opened:
        if form is not Format.table:
            console.show(opened.rules(run, where=where, by=by, limit=limit), form)
            return
        most = _TABLE_ROWS if limit is None else limit
        found = opened.rules(run, where=where, by=by, limit=most)
        shown = LISTINGS[opened.procedure(run)].shown.split(", ")
        columns = [*filter(_BRIEF.fullmatch, found.columns), *shown]
        columns += [column for column in _TESTED if column in found.columns]
        columns += [by] if by and by not in (*columns, "rule") else []
        count = console.show(found.project(", ".join([*columns, "rule"])), form, _TESTED)
        if count == most and limit is None:
            console.say(f"The first {plural(most, 'rule')}; --limit or --format csv gives more.")


@app.command()
def why(
    rule: Annotated[str, typer.Argument(metavar="RULE", help="Its text, or its rule_id.")],
    store: StoreOption = DEFAULT_STORE,
    run: RunOption = None,
) -> None:
    """Show the prime rule from which a left-out rule follows."""
    with sqlguha.Store(store) as opened:
        answer = opened.why(rule, run)
    typer.echo(console.harmless(str(answer)))


@app.command()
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
        for file in sorted((bundled("sql") / "queries").glob("*.sql")):
            comment = (x[3:] for x in file.read_text("utf-8").splitlines() if x.startswith("-- "))
            typer.echo(f"{file.stem}: {' '.join(comment)}")
        return
    with sqlguha.Store(store) as opened:
        console.show(opened.named(named) if named else opened.sql(query or ""), form)


@app.command()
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


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # rules hold ∧ and ⇒
    try:
        app(prog_name="sqlguha")
    except SqlguhaError as error:
        sys.exit(console.complain(error))
