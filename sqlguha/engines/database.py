"""What sqlguha needs of a database that holds the rows."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sqlguha.engines.addresses import without
from sqlguha.engines.dialect import Dialect, Kind, Typed
from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import constant
from sqlguha.errors import DatabaseError, InputError, listing, suggest

Reading = tuple[str, Kind, str]
"""How to read a type: a template for its SQL, its kind, and DuckDB's name for it."""
NO_TEXT = "printed"
"""The type of values, such as UUIDs, that become text only once they are copied out."""
_LONGEST_MESSAGE = 400


class Costs(NamedTuple):
    """Microseconds for each row, and for each value of a row. Only their ratios matter."""

    copied: tuple[float, float]
    grouped: tuple[float, float]
    scanned: float
    """One pass that groups one column."""


class Database(Dialect, ABC):
    """A connection that only reads, and the engine's spelling."""

    description: str
    secrets: Sequence[str] = ()
    has_snapshot = False
    """All queries are sure to see the same rows."""
    can_count = True
    """Its spelling is known well enough to find categories and counts in it."""
    costs: Costs | None = None
    """None if copying the rows out is never the better way."""
    faults: tuple[type[BaseException], ...]

    @abstractmethod
    def table(self, name: str | None) -> str:
        """The SQL for a table or view. Raises an InputError that lists the choices."""

    @abstractmethod
    def names(self, relation: str) -> list[str]: ...

    @abstractmethod
    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        """`unknown` lists texts that are no reason to take a column for text."""

    @abstractmethod
    def _rows(self, sql: str) -> Iterable[Sequence[Any]]: ...

    @abstractmethod
    def _stream(self, sql: str) -> Iterator[Iterable[Sequence[Any]]]:
        """The rows, a portion at a time."""

    @abstractmethod
    def close(self) -> None: ...

    def _cancel(self) -> None:
        """Stop the running query, where the driver does not do that on Ctrl-C."""

    def _recover(self, error: BaseException) -> None:
        """Make the connection usable after a failed query."""

    def files(self, relation: str) -> list[Path]:
        """Those on this machine from which the relation is read."""
        return []

    def as_text(self, sql: str) -> str:
        """Values of any type as text that is compared byte by byte."""
        return f"cast({sql} as varchar(4000))"

    def readable(self, column: Typed) -> str:
        """The column in a form that prints as DuckDB reads it."""
        return column.sql

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.guarded():
            return [tuple(row) for row in self._rows(sql)]

    def _spool(self, sql: str, file: Path) -> None:
        with file.open("w", encoding="utf-8", newline="") as out:
            for rows in self._stream(sql):
                csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(rows)

    @contextmanager
    def spooled(self, engine: Engine, sql: str, types: Mapping[str, str]) -> Iterator[str]:
        """A query's result in a temporary file, as a DuckDB relation. Empty text becomes NULL."""
        file = Path(engine.folder, "spool.csv")
        with self.guarded():
            self._spool(sql, file)
        yield (
            f"read_csv({constant(str(file))}, auto_detect = false, header = false, delim = ',',"
            f" quote = '\"', escape = '\"', new_line = '\\n', buffer_size = {1 << 23},"
            f" hive_partitioning = false, columns = {dict(types)})"
        )
        file.unlink()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with suppress(*self.faults):
                self._cancel()
            raise
        except self.faults as error:
            with suppress(*self.faults):
                self._recover(error)
            raise DatabaseError(self.description, reason(error, self.secrets)) from None


def reason(error: BaseException, secrets: Sequence[str]) -> str:
    """A driver's message on one line, without its echo of the statement, and without secrets."""
    lines = without(secrets, str(getattr(error, "orig", None) or error)).strip().splitlines()
    return " ".join("".join(lines[:1]).split())[:_LONGEST_MESSAGE].rstrip(".;") + "."


def no_table(name: str | None, near: str, names: Sequence[str]) -> InputError:
    """`near` is the part of the name to compare with the `names` that there are."""
    if name is None:
        return InputError(f"is missing. Give a query, or a table: {listing(names) or 'none'}.")
    return InputError(f"no table or view {name!r}. {suggest(near, names)}")


def missing_driver(package: str, extra: str | None) -> InputError:
    also = f', or the extra: pip install ".[{extra}]" in a clone of sqlguha' * bool(extra)
    return InputError(f'This database needs a driver. Run: pip install "{package}"{also}.')
