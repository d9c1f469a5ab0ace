"""The order in which rules are listed."""

from collections.abc import Collection
from typing import NamedTuple

from sqlguha import arguments
from sqlguha.engines.spelling import name
from sqlguha.errors import InputError, suggest
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.viewing import P_VALUES


class Order(NamedTuple):
    """As text, it says in words how a listing is ordered.

    >>> str(Order("lift")), str(Order("p_value", ascending=True))
    ('from the highest lift down', 'from the lowest p_value up')
    """

    column: str
    ascending: bool = False
    absolute: bool = False
    """Whether the column's sign is ignored."""

    def __str__(self) -> str:
        measure = f"absolute {self.column}" if self.absolute else self.column
        if self.ascending:
            return f"from the lowest {measure} up"
        return f"from the highest {measure} down"

    def sql(self, listing: Listing) -> str:
        """The terms of an ORDER BY, with those that settle ties."""
        first = f"abs({name(self.column)})" if self.absolute else name(self.column)
        direction = "asc" if self.ascending else "desc"
        terms = [f"{first} {direction} nulls last"]
        if self.column in P_VALUES:
            # Corrections make p-values equal, and so does an underflow to 0.
            opposite = "desc" if self.ascending else "asc"
            terms += [f"p_value {direction}", f"{listing.strength_sql} {opposite}"]
        return ", ".join([*terms, f"{listing.size} desc", "rule_id"])


def asked_for(listing: Listing, by: str, columns: Collection[str]) -> Order:
    """The strongest first, unless `asc` or `desc` follows the column's name."""
    words = arguments.text("by", by, example="lift").split()
    column = words[0] if words else by
    if column not in columns:
        raise InputError(f"Rules have no column {column!r} to sort by. {suggest(column, columns)}")
    direction = " ".join(words[1:]).lower()
    if not direction:
        return Order(column, ascending=column in (*P_VALUES, *listing.lower_is_stronger))
    if direction not in ("asc", "desc"):
        raise InputError(
            f'Cannot sort by {by!r}. Give one column, as in "{column}", "{column} asc" or '
            f'"{column} desc".'
        )
    return Order(column, ascending=direction == "asc")


def as_mined(listing: Listing, ranked_by: str | None) -> Order:
    """The order in which a run ranked its own rules. `ranked_by` is its task's `top.by`."""
    measure = ranked_by or listing.strength
    return Order(measure, absolute=measure in listing.signed)
