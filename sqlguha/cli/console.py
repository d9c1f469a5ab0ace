"""Results to standard output; progress and errors to standard error."""

import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain, compress, islice
from typing import TYPE_CHECKING

from sqlguha.cli.signals import exit_if_stopping
from sqlguha.errors import InputError, SqlguhaError
from sqlguha.progress import Progress
from sqlguha.render import formats

if TYPE_CHECKING:
    from sqlguha.engines.local import Relation

# Exit statuses
DONE = 0
FAILED = 1
BAD_INPUT = 2
STOPPED = 3
BROKEN = 4

_QUIET_SECONDS = 0.7

Row = Sequence[object]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


_RENDERERS = {
    Format.table: formats.table_lines,
    Format.csv: formats.csv_lines,
    Format.json: formats.json_array_lines,
}


def harmless(text: str) -> str:
    """Its lines, with the characters that could steer a terminal spelt out."""
    return "\n".join(map(formats.printable, text.split("\n")))


def say(message: str) -> None:
    sys.stderr.write(harmless(message) + "\n")


def complain(error: SqlguhaError) -> int:
    """Report an error, and return its exit status."""
    exit_if_stopping()
    say(f"Error: {error}")
    return BAD_INPUT if isinstance(error, InputError) else FAILED


def show(relation: "Relation", form: Format, optional: Collection[str] = ()) -> int:
    """Print a query's rows, and return their number. `optional` columns go if they are empty."""
    from sqlguha.engines.relations import rows_of  # `--help` does without DuckDB

    columns = relation.columns
    rows: Iterable[Row] = rows_of(relation)
    if optional:
        columns, rows = _without_empty_columns(columns, list(rows), optional)
    remaining = iter(rows)
    first = list(islice(remaining, 1))  # before the header, so a query that fails prints nothing
    count = 0

    def counted() -> Iterator[Row]:
        nonlocal count
        for row in chain(first, remaining):
            count += 1
            yield row

    # CSV cannot escape control characters, so they are spelt out only where they could do harm.
    spells_out = form is Format.csv and sys.stdout.isatty()
    for line in _RENDERERS[form](columns, counted()):
        sys.stdout.write((formats.printable(line) if spells_out else line) + "\n")
    return count


def _without_empty_columns(
    columns: list[str], rows: list[Row], optional: Collection[str]
) -> tuple[list[str], list[Row]]:
    is_kept = [
        column not in optional or any(row[place] is not None for row in rows)
        for place, column in enumerate(columns)
    ]
    return list(compress(columns, is_kept)), [tuple(compress(row, is_kept)) for row in rows]


class Bar:
    """A bar that appears on a terminal once the work has lasted a moment."""

    _state: tuple[str, float | None] = "", None
    """The stage and the share of it that is done: one value, since another thread reads it."""

    def __call__(self, stage: str, share: float | None) -> None:
        self._state = stage, share

    def _draw(self, finished: threading.Event) -> None:
        if finished.wait(_QUIET_SECONDS):
            return
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
        )
        with progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task("", total=None)
            while True:
                stage, share = self._state
                bar.tasks[0].total = None if share is None else 1
                bar.update(task, description=stage, completed=min(share or 0, 0.999))
                if finished.wait(0.1):
                    return

    @contextmanager
    def showing(self) -> Iterator[Progress]:
        if not sys.stderr.isatty():
            yield self
            return
        finished = threading.Event()
        drawer = threading.Thread(target=self._draw, args=[finished], daemon=True)
        drawer.start()
        try:
            yield self
        finally:
            finished.set()
            drawer.join()
