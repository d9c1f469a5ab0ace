"""Telling the caller how far a run has come, and stopping it when its time is up."""

import time
from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Called with the current stage and the share of it that is done, or None if that is unknown."""


class LimitReached(Exception):
    """Ends a search early. The rules found so far are kept, and the message says why."""


class Watch:
    """Passes progress on, and enforces the time limit wherever progress is made."""

    def __init__(self, progress: Progress | None = None, seconds: float | None = None) -> None:
        self._progress = progress
        self._seconds = seconds
        self.started = time.time()
        self._clock = time.perf_counter()
        self._stage = ""
        self._span = (0.0, 1.0)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._clock

    def lift_limit(self) -> None:
        """What the search has found must be finished, however long that takes."""
        self._seconds = None

    def stage(self, name: str) -> None:
        """Begin a stage of unknown length."""
        self._stage, self._span = name, (0.0, 0.0)
        if self._progress:
            self._progress(name, None)

    def portion(self, start: float, end: float) -> None:
        """Say which part of the stage the next piece of counting covers."""
        self._span = (start, end)
        self.advance(0.0)

    def advance(self, share: float) -> None:
        """Report that a share of the current portion is done."""
        start, end = self._span
        if self._progress and end:
            self._progress(self._stage, start + share * (end - start))
        if share == 1:
            self._span = (end, end)
        self.check()

    def check(self) -> None:
        if self._seconds is not None and self.elapsed > self._seconds:
            raise LimitReached(f"the time limit of {self._seconds:g} s (limits.seconds)")
