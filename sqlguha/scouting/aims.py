"""What a procedure asks the scout to look for."""

from typing import NamedTuple

from sqlguha.arrays import Array
from sqlguha.logic.literals import Literal


class Aim(NamedTuple):
    """Groups of rows in which a value is higher than among the other rows, or lower."""

    values: Array
    """(rows of the sketch,). No single one should be able to outweigh a group."""
    counted: Array
    """(rows of the sketch,), Boolean: the rows that rules are about, such as those with a value."""
    higher: tuple[Literal, ...] | None = ()
    """The succedent of a group with high values; empty if rules have none. None if not wanted."""
    lower: tuple[Literal, ...] | None = None
    """The same for low values."""
    name: str = ""
    """The column that the values come from, if another column could give that away."""
    are_hits: bool = False
    """The values are 1 where `higher` is true and 0 where `lower` is, and `base` counts those."""
