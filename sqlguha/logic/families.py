"""The literals among which a guided search chooses. They are too many to list.

Each has a *charge*: for how many tests a correction counts it. An attribute's *mass* is the sum of
1 / charge over its literals, and its share of α follows that. The charges serve two ends:

- Inner intervals and subsets are far more numerous than one-sided cuts and single categories. All
  of them together get about a third of the mass.
- No attribute has a mass above `MOST_MASS`, so a fine grid does not drown a column of yes and no.

>>> cuts = Intervals(Attribute("Age", 0, tuple("abcdefg"), (1,) * 7 + (0,)))
>>> cuts.count, cuts.mass
(27, 18)
>>> cuts.plain_charge, cuts.inner_charge
(1.0, 2.5)
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil, comb
from typing import NamedTuple

from sqlguha.logic.literals import Attribute, Literal

MOST_NAMED = 6
"""A subset names at most so many categories, or leaves out at most so many."""
MOST_MASS = 24
_PLAIN = 1
_INNER = 2


class _Kind(NamedTuple):
    """Literals that have the same charge."""

    literals: int
    mass: float
    """What they would get if there were no `MOST_MASS`."""


@dataclass(frozen=True)
class Family(ABC):
    attribute: Attribute

    @abstractmethod
    def _kinds(self) -> Mapping[int, _Kind]: ...

    @abstractmethod
    def _kind_of(self, literal: Literal) -> int: ...

    @property
    def count(self) -> int:
        """How many literals it has."""
        return sum(kind.literals for kind in self._kinds().values())

    @property
    def _wanted_mass(self) -> float:
        return sum(kind.mass for kind in self._kinds().values())

    @property
    def mass(self) -> int:
        """Rounded up."""
        return min(MOST_MASS, ceil(self._wanted_mass - 1e-9))

    @cached_property
    def charges(self) -> dict[int, float]:
        """Of each kind."""
        excess = max(1, self._wanted_mass / MOST_MASS)
        return {
            number: excess * kind.literals / kind.mass if kind.literals else 1.0
            for number, kind in self._kinds().items()
        }

    def charge(self, literal: Literal) -> float:
        return self.charges[self._kind_of(literal)]


class Intervals(Family):
    """Every run of neighbouring categories. One that holds the unknown values stands alone."""

    @property
    def size(self) -> int:
        """The categories that have a place in the order."""
        return len(self.attribute.categories) - self.attribute.apart

    def _kinds(self) -> dict[int, _Kind]:
        cuts = max(0, self.size - 1)
        plain = 2 * cuts + self.attribute.apart
        inner = comb(cuts, 2)
        return {_PLAIN: _Kind(plain, plain), _INNER: _Kind(inner, min(inner, cuts))}

    def _kind_of(self, literal: Literal) -> int:
        codes = literal.coefficient
        return _INNER if codes[0] > 0 and codes[-1] < self.size - 1 else _PLAIN

    @property
    def plain_charge(self) -> float:
        return self.charges[_PLAIN]

    @property
    def inner_charge(self) -> float:
        """Of an interval that is bounded on both sides."""
        return self.charges[_INNER]


class Subsets(Family):
    """Every set of a few categories, and the complement of each.

    A literal's kind is how many categories it names or leaves out, whichever is fewer.
    """

    def _kinds(self) -> dict[int, _Kind]:
        size = len(self.attribute.categories)
        kinds = {}
        for named in range(1, min(MOST_NAMED, size // 2) + 1):
            literals = comb(size, named) * (1 if 2 * named == size else 2)
            mass = literals if named == 1 else min(literals, size / 2 ** (named - 1))
            kinds[named] = _Kind(literals, mass)
        return kinds

    def _kind_of(self, literal: Literal) -> int:
        named = len(literal.coefficient)
        return min(named, len(self.attribute.categories) - named)

    def literal(self, codes: tuple[int, ...]) -> Literal:
        """For some ascending codes, in its shortest form."""
        size = len(self.attribute.categories)
        if len(codes) <= max(2, size // 2):
            return Literal(self.attribute, codes, False)
        others = sorted(set(range(size)).difference(codes))
        return Literal(self.attribute, tuple(others), True)
