"""What sqlguha needs of a database that holds the rows: a connection that only reads."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sqlguha.engines.addresses import without
from sqlguha.engines.dialect import Dialect, Kind, Typed
from sqlguha.engines.local import Engine
from sqlguha.engines.registry import Driver
from sqlguha.engines.spelling import constant
from sqlguha.errors import DatabaseError, InputError, listing, suggest

Rows = Iterable[Sequence[object]]
"""A result as a driver gives it."""
NO_TEXT = "printed"
"""The type of values, such as UUIDs, that become text only once they are copied out."""
_LONGEST_MESSAGE = 400


class TypeReading(NamedTuple):
    """How to read the columns that have one of an engine's types."""

    template: str
    """SQL in which {} stands for the column."""
    kind: Kind
    sql_type: str
    """DuckDB's name for the type that the SQL gives."""

    def of(self, column: str) -> Typed:
        return Typed(self.template.format(column), self.kind, self.sql_type)


class Costs(NamedTuple):
    """Microseconds that some work takes. Only their ratios matter."""

    copy_row: float
    copy_value: float
    group_row: float
    group_value: float
    scan_row: float
    """In one pass that groups one column."""


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """What the rest of sqlguha asks about an engine, in place of its name."""

    can_count: bool = True
    """Its spelling is known well enough to find categories and counts in it."""
    has_snapshot: bool = False
    """All queries on one connection are sure to see the same rows."""
    costs: Costs | None = None
    """None if copying the rows out is never the better way."""


class Database(ABC):
    """Runs queries in an engine. Its `dialect` spells them."""

    dialect: Dialect
    abilities: Abilities
    description: str
    """How messages name it. It holds no secret."""
    secrets: Sequence[str] = ()
    """Texts to blank out of the driver's messages."""
    faults: tuple[type[BaseException], ...]
    """What the driver raises when a query fails."""

    # What every engine provides

    @abstractmethod
    def table(self, name: str | None) -> str:
        """The SQL for a table or view. Raises an InputError that lists the choices."""

    @abstractmethod
    def names(self, relation: str) -> list[str]:
        """Those of the relation's columns."""

    @abstractmethod
    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        """`unknown` lists texts that are no reason to take a column for text."""

    @abstractmethod
    def _fetch(self, sql: str) -> Rows:
        """Run a statement, and give all its rows."""

    @abstractmethod
    def _stream(self, sql: str) -> Iterator[Rows]:
        """Run a query, and give its rows a portion at a time."""

    @abstractmethod
    def close(self) -> None:
        """It may be called twice."""

    # What an engine may provide

    def files(self, relation: str) -> list[Path]:
        """Those on this machine from which the relation is read."""
        return []

    def _cancel(self) -> None:  # noqa: B027
        """Stop the running query, where the driver does not do that on Ctrl-C."""

    def _recover(self, error: BaseException) -> None:  # noqa: B027
        """Make the connection usable after a failed query."""

    def _spool(self, sql: str, file: Path) -> None:
        """Write a query's result to a CSV file."""
        with file.open("w", encoding="utf-8", newline="") as out:
            writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
            for portion in self._stream(sql):
                writer.writerows(portion)

    # What is built on those

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.guarded():
            return [tuple(row) for row in self._fetch(sql)]

    def first_rows(self, query: str, count: int) -> list[tuple[object, ...]]:
        return self.rows(self.dialect.limited(query, count))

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
        """In this block, Ctrl-C cancels the query, and a driver's fault is a DatabaseError."""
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
    cause = getattr(error, "orig", None) or error  # SQLAlchemy wraps the driver's own error
    lines = without(secrets, str(cause)).strip().splitlines()
    first_line = " ".join(lines[0].split()) if lines else ""
    return first_line[:_LONGEST_MESSAGE].rstrip(".;") + "."


def no_table(name: str | None, near: str, names: Sequence[str]) -> InputError:
    """`near` is the part of the name to compare with the `names` that there are."""
    if name is None:
        return InputError(f"is missing. Give a query, or a table: {listing(names) or 'none'}.")
    return InputError(f"no table or view {name!r}. {suggest(near, names)}")


def missing_driver(driver: Driver) -> InputError:
    remedy = f'pip install "{driver.package}"'
    if driver.extra:
        remedy += f', or the extra: pip install ".[{driver.extra}]" in a clone of sqlguha'
    return InputError(f"This database needs a driver. Run: {remedy}.")
