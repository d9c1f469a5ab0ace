"""Saying what sqlguha waits for, once the wait is long enough to look like a hang."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer

QUIET_SECONDS = 3.0
_log = logging.getLogger("sqlguha")


class Notice:
    """A warning, logged at most once. Unless logging is set up, it goes to standard error."""

    def __init__(self, message: str) -> None:
        self._message = message
        self._is_given = False

    def _give(self) -> None:
        if not self._is_given:
            self._is_given = True
            _log.warning(self._message)

    @contextmanager
    def if_slow(self) -> Iterator[None]:
        """Give the notice if the block is still running after `QUIET_SECONDS`."""
        timer = Timer(QUIET_SECONDS, self._give)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def for_store(label: str, patience: float) -> Notice:
    return Notice(
        f"Waiting for the store {label}, which another run or program seems to hold. "
        f"sqlguha waits up to {patience:g} s for a lock; Ctrl-C stops it."
    )
