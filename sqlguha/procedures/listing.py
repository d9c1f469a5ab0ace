"""How a procedure's rules are listed."""

from collections.abc import Mapping
from typing import NamedTuple


class Listing(NamedTuple):
    """Apart from `view`, each text is a column of that view, or SQL over its columns."""

    view: str
    strength: str
    """What rules are ranked by, unless the user says otherwise."""
    compared: str
    """The measure by which a rule has become stronger or weaker."""
    shown: tuple[str, ...]
    """What a terminal shows beside the size and the rule."""
    meanings: Mapping[str, str]
    """The measures of a report, with what each means. `{unit}` stands for the name of a row."""
    size: str = "n"
    """The rows that a rule rests on."""
    group: str = "n"
    """The rows that it is about."""
    signed: tuple[str, ...] = ()
    """The measures whose sign is a direction, and whose size is the strength."""
    lower_is_stronger: tuple[str, ...] = ()
    is_if_then: bool = False
    """Its rules say "if …, then …", and their counts are one four-fold table."""

    @property
    def strength_sql(self) -> str:
        return f"abs({self.strength})" if self.strength in self.signed else self.strength
