"""The commands. The library loads on first use, which keeps `--help` quick."""

import io
import sys
from typing import Annotated

import typer

import sqlguha
from sqlguha.cli import comparing, console, listing, mining, reviewing
from sqlguha.errors import SqlguhaError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    *(mining.mine, mining.init, mining.explain, mining.example),
    *(listing.runs, listing.rules, listing.sql, listing.why),
    *(reviewing.show, comparing.check, comparing.diff, reviewing.apply),
    *(reviewing.report, reviewing.export, reviewing.delete),
):
    app.command()(command)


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

    Exit status: 0 done, 1 failed, 2 bad task or input, 3 stopped at a limit, 4 rules that
    no longer hold.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # rules hold ∧ and ⇒
    try:
        with console.heeding_signals():
            app(prog_name="sqlguha")
    except KeyboardInterrupt:
        sys.exit(console.INTERRUPTED)
    except SqlguhaError as error:
        sys.exit(console.complain(error))
    except Exception:
        console.exit_if_stopping()
        raise
