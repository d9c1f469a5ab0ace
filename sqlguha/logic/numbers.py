"""The values of a task's metric columns, and sums of whatever a procedure derives from them.

A table keeps each row's value of its first metric column as `x0`, of the second as `x1`, and so on,
in double precision and NULL where unknown. A procedure writes SQL over those that any engine can
run, surveys it, and says what each row adds to each of its sums. For a mean and a variance:

    away = f"(x0 - {numbers.constant(numbers.centre('x0'))})"
    sample = sample.summing({
        Summed("known", whole=True): is_known("x0"),
        Summed("first", whole=False): away,
        Summed("second", whole=False): f"{away} * {away}",
    })

A centre differs from one sample to the next, so no stored figure may depend on it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from sqlguha.arrays import Array
from sqlguha.logic.sums import Summed

LARGEST = 1e60
"""No value is larger, so that a sum of fourth powers still fits double precision."""
Addends = Mapping[Summed, str | Array]
"""What one source row adds to each sum: SQL, in which NULL adds nothing, or (stored rows,)."""


def is_known(sql: str) -> str:
    """An addend that counts the rows on which an expression has a value."""
    return f"case when {sql} is not null then 1 else 0 end"


class Distribution(NamedTuple):
    """The different known values of an expression."""

    values: Array
    """Ascending."""
    rows: Array
    """How many source rows have each."""


class Numbers(Protocol):
    """The metric columns of a sample."""

    def constant(self, number: float) -> str:
        """SQL for a number."""

    def centre(self, sql: str) -> float:
        """A typical value, which no outlier moves, to subtract before squaring. 0 if none."""

    def totals(self, addends: Sequence[str]) -> list[float]:
        """The sum of each over all the source rows."""

    def quantiles(self, sql: str, shares: Sequence[float]) -> list[float]:
        """For each share, the least value that more than so much of the known rows do not exceed.

        All are NaN if no value is known.
        """

    def distribution(self, sql: str) -> Distribution:
        """It can be as long as the table, so a database may send all its rows."""

    # As arrays, with an entry for each stored row. A database's rows are fetched for these.

    def array(self, sql: str) -> Array:
        """An expression's values, with NaN for unknown."""

    def weights(self) -> Array:
        """How many source rows each stands for."""

    def codes(self, attribute: int) -> Array:
        """The number of each one's category. Unknown comes after the last."""
