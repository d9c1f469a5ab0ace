"""The program `sqlguha`: its list of commands, and how it starts and ends."""

import atexit
import gc
import io
import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from typer.core import TyperCommand, TyperOption

import sqlguha
from sqlguha.cli import comparing, console, drafting, listing, mining, reviewing, signals
from sqlguha.errors import InputError, SqlguhaError

if TYPE_CHECKING:
    from typer._click import Context

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Importing makes many objects and no garbage, and Python's default looks them over every 700."""

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class _Command(TyperCommand):
    def parse_args(self, ctx: "Context", args: list[str]) -> list[str]:
        """Of an option that is given twice, Typer would silently take the last."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and times > 1:
                raise InputError(f"{option.opts[0]} is given twice. Give it once.")
        return super().parse_args(ctx, args)


for command in (
    mining.mine,
    drafting.init,
    drafting.explain,
    drafting.example,
    listing.runs,
    listing.rules,
    listing.sql,
    listing.why,
    reviewing.show,
    comparing.check,
    comparing.diff,
    reviewing.apply,
    reviewing.report,
    reviewing.export,
    reviewing.delete,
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
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # every command closes what it opened, so a last collection is waste
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # rules hold ∧ and ⇒
    try:
        with signals.heeded():
            app(prog_name="sqlguha")
    except KeyboardInterrupt:
        sys.exit(signals.INTERRUPTED)
    except SqlguhaError as error:
        sys.exit(console.complain(error))
    except Exception:
        signals.exit_if_stopping()
        raise
