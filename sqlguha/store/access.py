"""Opening a store for reading."""

import os
from pathlib import Path
from typing import Self

from sqlguha.engines.local import Session, connect
from sqlguha.errors import InputError
from sqlguha.store import targets
from sqlguha.store.backend import Backend, Supply


class Access:
    """A DuckDB session that sees a store's tables and views, until it is closed."""

    def __init__(self, path: str | os.PathLike[str] | None = "rules.duckdb") -> None:
        """Without a path, the session is empty, for a run that is written into memory."""
        self.session = Session(connect())
        self.file: Path | str | None = None
        self._supply: Supply | None = None
        if path is None:
            return
        try:
            self._open(targets.locate(path))
        except BaseException:
            self.close()
            raise

    def _open(self, store: Backend) -> None:
        self.file = store.file
        if store.file and not Path(store.file).is_file():
            raise InputError(f"There is no store {store.file}. Mine first, or name another store.")
        self._supply = store.open(self.session)
        if not self._supply.has_runs:
            raise InputError(f"The store {store.label} holds no run. Mine first.")

    def _fetch_for(self, query: str | None, run: int | None = None) -> None:
        """A server's rows are fetched only when they are needed. A file has them all at hand.

        This fetches the tables and views that any piece of SQL names, or all if it is None; and of
        those the rows of one run, or of all.
        """
        if self._supply:
            self._supply.need(query, run)

    def close(self) -> None:
        self.session.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
