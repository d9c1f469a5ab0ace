"""Attributes, literals, and the two-valued atoms in which literals are counted.

A literal has three values: 1 for true, 0 for false, and X on a row whose attribute is unknown. A
view says how to read X, and so turns the literal into an atom, a plain set of codes. Here code 2
stands for unknown:

>>> sex = Attribute("Sex", number=0, categories=("F", "M"), rows=(5, 4, 1))
>>> female = Literal(sex, coefficient=(0,), negated=False)
>>> female.atom(View.SURE).codes, female.atom(View.POSSIBLE).codes
((0,), (0, 2))
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from sqlguha.logic.scales import Scale

_NEEDS_QUOTES = re.compile(r'[,()"∧∨¬⇒\x00-\x1f]| / |^\s|\s$|^$')
_NOT_AN_ITEM = re.compile(r"[&|/]|=>|^!|^true$")
"""An item is written without brackets, so these would be read as part of the rule."""
PRESENCE = ("present", "absent")
CodeRows = Sequence[int] | Mapping[int, int]
"""How many rows have each code."""


@dataclass(eq=False, slots=True)
class Attribute:
    """Ordered categories. A row's code is its category's number, or their count if unknown."""

    name: str
    number: int
    """Its place among the task's attributes."""
    categories: tuple[str, ...]
    rows: tuple[int, ...]
    """How many rows have each code; the last entry counts the unknowns."""
    scale: Scale | None = None
    """Set if the categories are ranges that carry the scale's own labels."""
    apart: bool = False
    """The last category holds the values that were unknown, and has no place in the order."""
    is_item: bool = False
    """An item of baskets: its categories are `PRESENCE`, and only the first makes a literal."""
    copies: int = 1
    """One attribute stands for all the items that are too rare to be in a true rule."""
    definition: dict[str, Any] | None = None
    """What it takes to find the same categories in other rows."""
    total: int = field(init=False)
    """All the rows."""

    @property
    def unknown(self) -> int:
        """On how many rows it is unknown."""
        return self.rows[-1]

    @property
    def unknown_code(self) -> int:
        return len(self.categories)

    def __post_init__(self) -> None:
        self.total = sum(self.rows)


class View(IntEnum):
    """A way to read a three-valued formula as true or false."""

    SURE = 0
    """True only where it is 1."""
    POSSIBLE = 1
    """True where it is 1 or X."""
    ABSENT = 2
    """True where it is 1 once an unknown value counts as being in no category."""
    KNOWN = 3
    """True where it is 1 and none of its attributes is unknown. On one literal, as `SURE`."""


class Atom(NamedTuple):
    """A Boolean column: the attribute's code is among `codes`, or, if `inverted`, is not."""

    attribute: int
    codes: tuple[int, ...]
    inverted: bool

    def complement(self) -> "Atom":
        return Atom(self.attribute, self.codes, not self.inverted)

    def rows(self, code_rows: CodeRows, total: int) -> int:
        """On how many rows it is true, given how many have each code."""
        listed = sum(map(code_rows.__getitem__, self.codes))
        return total - listed if self.inverted else listed


class Literal(NamedTuple):
    """`A(α)` or `¬A(α)`."""

    attribute: Attribute
    coefficient: tuple[int, ...]
    negated: bool

    def atom(self, view: View) -> Atom:
        """Where it is true in a view."""
        true_on_unknown = self.negated if view is View.ABSENT else view is View.POSSIBLE
        # A negated literal's atom is inverted, so it lists the codes on which it is false.
        lists_unknown = true_on_unknown != self.negated
        codes = self.coefficient
        if lists_unknown and self.attribute.unknown:
            codes += (self.attribute.unknown_code,)
        return Atom(self.attribute.number, codes, self.negated)

    def known_atom(self) -> Atom:
        """True where the attribute is not unknown."""
        return Atom(self.attribute.number, (self.attribute.unknown_code,), inverted=True)

    @property
    def categories(self) -> list[str]:
        return [self.attribute.categories[code] for code in self.coefficient]

    @property
    def labels(self) -> list[str]:
        """Its categories, with neighbouring ranges written as one."""
        scale = self.attribute.scale
        if scale is None:
            return self.categories
        ranges = [code for code in self.coefficient if code <= len(scale.cuts)]
        spans = [scale.span(run[0], run[-1]) for run in _runs(ranges)]
        return spans + self.categories[len(ranges) :]

    def __str__(self) -> str:
        """
        >>> print(Literal(Attribute("Town", 0, ("a,b", "c", "d"), (1, 1, 1, 0)), (0, 1), True))
        ¬Town("a,b", c)
        """
        sign = "¬" if self.negated else ""
        name = self.attribute.name
        if self.attribute.is_item:
            return sign + _quoted(name, always=bool(_NOT_AN_ITEM.search(name)))
        return f"{sign}{_quoted(name)}({', '.join(map(_quoted, self.labels))})"


def _runs(codes: Sequence[int]) -> list[list[int]]:
    """
    >>> _runs([0, 1, 3])
    [[0, 1], [3]]
    """
    runs: list[list[int]] = []
    for code in codes:
        if runs and runs[-1][-1] == code - 1:
            runs[-1].append(code)
        else:
            runs.append([code])
    return runs


def _quoted(text: str, always: bool = False) -> str:
    if always or _NEEDS_QUOTES.search(text):
        return json.dumps(text, ensure_ascii=False)
    return text


def covering_view(missing: str) -> View:
    """The view in which a cedent is true on just the rows that surely count for it."""
    return {"false": View.ABSENT, "known": View.KNOWN}.get(missing, View.SURE)
