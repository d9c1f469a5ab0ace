"""Results to standard output; progress and errors to standard error."""

import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import compress
from typing import TYPE_CHECKING, Any

from sqlguha.errors import InputError, SqlguhaError
from sqlguha.progress import Progress
from sqlguha.report import formats

if TYPE_CHECKING:
    from sqlguha.db.engine import Relation

DONE, FAILED, BAD_INPUT, STOPPED, BROKEN = 0, 1, 2, 3, 4
_QUIET_SECONDS = 0.7


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def harmless(text: str) -> str:
    return "\n".join(map(formats.printable, text.split("\n")))


def say(message: str) -> None:
    sys.stderr.write(harmless(message) + "\n")


def complain(error: SqlguhaError) -> int:
    """Report an error, and return its exit status."""
    say(f"Error: {error}")
    return BAD_INPUT if isinstance(error, InputError) else FAILED


def show(relation: "Relation", form: Format, optional: Collection[str] = ()) -> int:
    """Print a query's rows, and return their number. `optional` columns go if they are empty."""
    from sqlguha.store.reader import rows_of  # loads DuckDB, which `--help` does without

    render = {"table": formats.table_lines, "csv": formats.csv_lines, "json": formats.json_lines}
    # CSV cannot escape control characters, so they are spelt out only where they could do harm.
    clean = formats.printable if form is Format.csv and sys.stdout.isatty() else str
    rows, columns = rows_of(relation), relation.columns
    if optional:
        kept = [
            c not in optional or any(r[i] is not None for r in rows) for i, c in enumerate(columns)
        ]
        columns, rows = [*compress(columns, kept)], [(*compress(row, kept),) for row in rows]
    for line in render[form](columns, rows):
        sys.stdout.write(clean(line) + "\n")
    return len(rows)


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """A bar that appears on a terminal once the work has lasted a moment."""
    if not sys.stderr.isatty():
        yield None
        return
    state: list[Any] = ["", None]
    finished = threading.Event()

    def draw() -> None:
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
                stage, share = state
                bar.tasks[0].total = None if share is None else 1
                bar.update(task, description=stage, completed=min(share or 0, 0.999))
                if finished.wait(0.1):
                    return

    def note(stage: str, share: float | None) -> None:
        state[:] = stage, share

    drawer = threading.Thread(target=draw, daemon=True)
    drawer.start()
    try:
        yield note
    finally:
        finished.set()
        drawer.join()
