"""The errors that sqlguha raises, and the phrases from which their messages are made."""

from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches
from typing import NamedTuple


class SqlguhaError(Exception):
    """The base of every error that sqlguha raises on purpose."""


class StoreError(SqlguhaError):
    """The store could not be read or written."""


class DatabaseError(SqlguhaError):
    """A database failed a query, timed out or dropped the connection."""

    def __init__(self, database: str, cause: str) -> None:
        super().__init__(database, cause)
        self.database = database
        self.cause = cause

    def __str__(self) -> str:
        return (
            f"{self.database} failed: {self.cause} Nothing was stored. If the connection was lost, "
            "run the task again; if a time limit was met, raise it or mine fewer rows."
        )


class InputError(SqlguhaError):
    """The user must change something that they gave: a task, a source, a query or a path."""


class Problem(NamedTuple):
    """One thing wrong with a task: its key, and the cause with its remedy."""

    key: str
    message: str


class TaskError(InputError):
    """Everything that is wrong with a task, in one message."""

    def __init__(self, problems: Iterable[Problem], name: str = "the task") -> None:
        self.problems = tuple(dict.fromkeys(problems))
        self.name = name
        super().__init__(self.problems, name)

    def __str__(self) -> str:
        lines = (f"  {key}: {message}" for key, message in self.problems)
        return "\n".join([f"{self.name} has {plural(len(self.problems), 'problem')}:", *lines])


def refusal(key: str, message: str) -> TaskError:
    """An error with a single problem."""
    return TaskError([Problem(key, message)])


def changed(source: str) -> SqlguhaError:
    """The error for a source that gave different rows to two queries."""
    return SqlguhaError(
        f"{source} changed while it was read, or gives other rows each time. Run the task again, "
        'or read it just once with count_in = "local".'
    )


def large(count: int) -> str:
    """
    >>> large(1200), large(3**99)
    ('1,200', '1.7e+47')
    """
    return f"{count:,}" if count < 10**12 else f"{Decimal(count):.1e}"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """
    >>> plural(1, "rule"), plural(1200, "category", "categories")
    ('1 rule', '1,200 categories')
    """
    if count == 1:
        return f"{large(count)} {noun}"
    if nouns is None:
        nouns = noun + "s"
    return f"{large(count)} {nouns}"


def listing(names: Iterable[str], most: int = 8) -> str:
    """
    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    names = list(names)
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def suggest(given: str, valid: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest valid one, or else the choices.

    >>> suggest("LFT", ["lift", "phi"])
    "Did you mean 'lift'?"
    """
    by_folded = {name.casefold(): name for name in valid}
    if close := get_close_matches(given.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    if not by_folded:
        return "There are none."
    return f"Choose from {listing(by_folded.values(), 30)}."
