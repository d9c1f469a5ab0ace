"""Results to standard output; progress and errors to standard error."""

import signal
import socket
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain, compress, islice
from typing import TYPE_CHECKING, Any

from sqlguha.errors import InputError, SqlguhaError
from sqlguha.progress import Progress
from sqlguha.render import formats

if TYPE_CHECKING:
    from sqlguha.engines.local import Relation

DONE, FAILED, BAD_INPUT, STOPPED, BROKEN = 0, 1, 2, 3, 4
INTERRUPTED = 130
_QUIET_SECONDS = 0.7
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def harmless(text: str) -> str:
    return "\n".join(map(formats.printable, text.split("\n")))


def say(message: str) -> None:
    sys.stderr.write(harmless(message) + "\n")


_stopping = threading.Event()


def _stop(number: int, frame: object) -> None:
    _stopping.set()
    raise KeyboardInterrupt


def _end_queries(signals: socket.socket, finished: threading.Event) -> None:
    """After a signal, interrupt DuckDB until the command ends.

    Inside a query it may never let Python see the signal, or see it and still wait for its threads.
    """
    with signals:
        while received := signals.recv(1):
            while received[0] in _STOP_SIGNALS and not finished.wait(0.2):
                from sqlguha.engines.local import interrupt_all  # `--help` does without DuckDB

                interrupt_all()


@contextmanager
def heeding_signals() -> Iterator[None]:
    """A scheduler's SIGTERM stops a command as cleanly as Ctrl-C does, even inside a query."""
    _stopping.clear()
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    earlier = signal.set_wakeup_fd(sender.fileno())
    finished = threading.Event()
    threading.Thread(target=_end_queries, args=[receiver, finished], daemon=True).start()
    try:
        yield
    finally:
        finished.set()
        signal.set_wakeup_fd(earlier)
        sender.close()


def exit_if_stopping() -> None:
    """A library that is interrupted may raise an error of its own instead."""
    if _stopping.is_set():
        sys.exit(INTERRUPTED)


def complain(error: SqlguhaError) -> int:
    """Report an error, and return its exit status."""
    exit_if_stopping()
    say(f"Error: {error}")
    return BAD_INPUT if isinstance(error, InputError) else FAILED


def show(relation: "Relation", form: Format, optional: Collection[str] = ()) -> int:
    """Print a query's rows, and return their number. `optional` columns go if they are empty."""
    from sqlguha.store.reader import rows_of  # loads DuckDB, which `--help` does without

    render = {"table": formats.table_lines, "csv": formats.csv_lines, "json": formats.json_lines}
    # CSV cannot escape control characters, so they are spelt out only where they could do harm.
    clean = formats.printable if form is Format.csv and sys.stdout.isatty() else str
    columns, count = relation.columns, 0
    rows: Iterable[tuple[Any, ...]] = rows_of(relation)
    if optional:
        rows = list(rows)
        kept = [
            c not in optional or any(r[i] is not None for r in rows) for i, c in enumerate(columns)
        ]
        columns, rows = [*compress(columns, kept)], [(*compress(row, kept),) for row in rows]
    first = list(islice(rows := iter(rows), 1))  # a query that fails prints nothing

    def counted() -> Iterator[tuple[Any, ...]]:
        nonlocal count
        for row in chain(first, rows):
            count += 1
            yield row

    for line in render[form](columns, counted()):
        sys.stdout.write(clean(line) + "\n")
    return count


class Bar:
    """A bar that appears on a terminal once the work has lasted a moment."""

    _state: tuple[str, float | None] = "", None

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
