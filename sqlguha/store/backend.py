"""The few operations that one kind of store does differently from another.

All else is shared: a run is written into a DuckDB database, and read from one. A back end only
moves it between that database and the place where it is kept.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from sqlguha.engines.local import Engine, Session
from sqlguha.store.record import Record


class Supply(Protocol):
    """Provides a session with the rows of a store that is open for reading."""

    @property
    def has_runs(self) -> bool: ...

    def need(self, query: str | None, run: int | None = None) -> None:
        """Have ready the tables that a query reads, or all; for one run, or all."""


class Backend(Protocol):
    """A store, which need not exist yet. Nothing is held between two calls."""

    @property
    def label(self) -> str:
        """What messages call the store. It shows no secret."""

    @property
    def file(self) -> Path | str | None:
        """The local file that holds the store, if there is one."""

    def check(self, engine: Engine, sources: Sequence[Path]) -> None:
        """Refuse an unfit store before any time is spent on mining the files `sources`."""

    def save(self, engine: Engine, record: Record) -> int:
        """Add a run, whole or not at all, and return its id.

        If the store is held, full or out of reach, the error names a new file that has the run.
        """

    def delete(self, runs: Sequence[int]) -> None:
        """Remove runs, all or none."""

    def open(self, session: Session) -> Supply:
        """Give an empty session the store's tables and views, in the current format.

        The store itself does not change.
        """
