"""Telling the caller how far a run has come, and stopping it when its time is up.

A run goes through *stages*, such as one level of the search. A stage is counted in *portions*, and
whoever counts one reports only how much of that portion is done:

>>> watch = Watch(progress=print)
>>> watch.stage("level 2")
level 2 None
>>> watch.portion(0.5, 1.0)
level 2 0.5
>>> watch.advance(0.5)
level 2 0.75
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime

Progress = Callable[[str, float | None], None]
"""Called with the current stage and the share of it that is done, or None if that is unknown."""


class LimitReached(Exception):
    """Ends a search early. The rules found so far are kept, and the message says why."""


class Watch:
    """Passes progress on, and enforces the time limit wherever progress is made."""

    def __init__(self, progress: Progress | None = None, seconds: float | None = None) -> None:
        self._progress = progress
        self._seconds = seconds
        self.started = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
        self.is_limited = True
        """Whether running out of time or memory may still end the work early."""
        self._finished_level = "no level"
        self._start_clock = time.perf_counter()
        self._stage = ""
        self._portion = (0.0, 1.0)
        """The shares of the stage at which it starts and ends; both 0 if that is unknown."""

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start_clock

    @property
    def left(self) -> float | None:
        """The seconds until the limit."""
        return None if self._seconds is None else self._seconds - self.elapsed

    def finished(self, level: str) -> None:
        """Every true rule of a level, and of those before it, has been handed over."""
        self._finished_level = level

    @property
    def reached(self) -> str:
        """How far a search that was stopped had come."""
        return f", with {self._finished_level} finished"

    def lift_limit(self) -> None:
        """What the search has found must be finished, however long that takes."""
        self._seconds = None
        self.is_limited = False

    def stage(self, name: str) -> None:
        """Begin a stage of unknown length."""
        self._stage = name
        self._portion = (0.0, 0.0)
        if self._progress:
            self._progress(name, None)

    def portion(self, start: float, end: float) -> None:
        """Say which part of the stage the next piece of counting covers."""
        self._portion = (start, end)
        self.advance(0.0)

    def advance(self, share: float) -> None:
        """Report that a share of the current portion is done."""
        start, end = self._portion
        if self._progress and end:
            self._progress(self._stage, start + share * (end - start))
        if share == 1:
            self._portion = (end, end)
        self.check()

    def check(self) -> None:
        """Raise `LimitReached` if the time is up."""
        if self._seconds is not None and self.elapsed >= self._seconds:
            raise LimitReached(f"the time limit of {self._seconds:g} s (limits.seconds)")
