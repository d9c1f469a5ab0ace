"""Opening a store for reading."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sqlguha.engines.local import Session, connect
from sqlguha.errors import InputError
from sqlguha.store import schema, targets
from sqlguha.store.files import attach

if TYPE_CHECKING:
    from sqlguha.store.mirror import Mirror


class Access:
    """A DuckDB session that sees a store's tables and views, until it is closed."""

    def __init__(self, path: str | os.PathLike[str] | None = "rules.duckdb") -> None:
        self.session = Session(connect())
        self._mirror: Mirror | None = None
        self.file: Path | str | None = None
        if path is None:
            return
        try:
            store = targets.locate(path)
            self.file = file = store if isinstance(store, Path) else store.file
            if file and not Path(file).is_file():
                raise InputError(f"There is no store {file}. Mine first, or name another store.")
            if isinstance(store, Path):
                attach(self.session, store, read_only=True)
                if version := schema.format_of(self.session, str(store)):
                    schema.migrate_in_memory(self.session, version)
                has_runs = bool(version and self.session.rows("from runs limit 1"))
            else:
                from sqlguha.store import mirror  # loads SQLAlchemy, which files do without

                self._mirror = mirror.Mirror(self.session, store)
                has_runs = bool(self._mirror.runs)
            if not has_runs:
                raise InputError(f"The store {targets.label(store)} holds no run. Mine first.")
        except BaseException:
            self.close()
            raise

    def _need(self, query: str | None, run: int | None = None) -> None:
        if self._mirror:
            self._mirror.need(query, run)

    def close(self) -> None:
        self.session.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
