"""How a source was read: what a run stores, so that new data is read in the same way."""

from typing import Literal

from pydantic import BaseModel

ColumnType = Literal["number", "date", "time", "duration", "truth", "text"]


class ColumnReading(BaseModel):
    type: ColumnType
    decimal: str | None = None
    """Set if its numbers were spelt with a decimal mark or a thousands separator."""
    date_format: str | None = None
    years: tuple[int, int] | None = None
    """Its first and last year, which settle the century of years that have two digits."""


class Vocabulary(BaseModel):
    """The commonest items of a source of baskets."""

    names: list[str]
    share: float
    """How much of all that the baskets held is one of these."""


class Reading(BaseModel):
    delimiter: str | None = None
    decimal: str | None = None
    """As the task gave it, or else as the file showed it."""
    shown_decimal: str | None = None
    """That of the columns whose numbers can be read in only one way."""
    date_format: str | None = None
    """As the task gave it."""
    columns: dict[str, ColumnReading] = {}
    items: Vocabulary | None = None
