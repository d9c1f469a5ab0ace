"""Stopping a command at Ctrl-C or SIGTERM, even in the middle of a query."""

import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
"""The exit status."""
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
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
def heeded() -> Iterator[None]:
    """A scheduler's SIGTERM stops a command as cleanly as Ctrl-C does, even inside a query."""
    _stopping.clear()
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    # Python writes each signal's number to this socket at once, whatever the main thread does.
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
