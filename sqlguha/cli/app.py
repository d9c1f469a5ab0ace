"""The commands. The library loads on first use, which keeps `--help` quick."""

import io
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

import sqlguha
from sqlguha.cli import comparing, console, listing, mining, reviewing
from sqlguha.errors import InputError, SqlguhaError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class _Command(TyperCommand):
    """Of an option that is given twice, Typer would silently take the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and times > 1:
                raise InputError(f"{option.opts[0]} is given twice. Give it once.")
        return super().parse_args(ctx, args)


for command in (
    *(mining.mine, mining.init, mining.explain, mining.example),
    *(listing.runs, listing.rules, listing.sql, listing.why),
    *(reviewing.show, comparing.check, comparing.diff, reviewing.apply),
    *(reviewing.report, reviewing.export, reviewing.delete),
):
    app.command(cls=_Command)(command)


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
