"""The literals among which a guided search chooses. They are too many to list.

Each has a *charge*: for how many tests a correction counts it. A one-sided cut or a single category
counts once. Richer literals are far more numerous, and each is charged more, so that all of them
together take about a third of the attribute's share of α, and do not drown the plain ones.

>>> cuts = Intervals(Attribute("Age", 0, tuple("abcdefghij"), (1,) * 10 + (0,)))
>>> cuts.count, cuts.mass
(54, 27)
>>> cuts.charge(Literal(cuts.attribute, (7, 8, 9), False)), cuts.inner_charge
(1.0, 4.0)
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import ceil, comb

from sqlguha.logic.literals import Attribute, Literal

MOST_NAMED = 6
"""A subset names at most so many categories, or leaves out at most so many."""


@dataclass(frozen=True)
class Family(ABC):
    attribute: Attribute

    @property
    @abstractmethod
    def count(self) -> int:
        """How many literals it has."""

    @property
    @abstractmethod
    def mass(self) -> int:
        """The sum of 1 / charge over its literals, rounded up."""

    @abstractmethod
    def charge(self, literal: Literal) -> float: ...


class Intervals(Family):
    """Every run of neighbouring categories. One that holds the unknown values stands alone."""

    @property
    def size(self) -> int:
        """The categories that have a place in the order."""
        return len(self.attribute.categories) - self.attribute.apart

    @property
    def _plain(self) -> int:
        return 2 * max(0, self.size - 1) + self.attribute.apart

    @property
    def _inner(self) -> int:
        return comb(max(0, self.size - 1), 2)

    @property
    def inner_charge(self) -> float:
        """Of an interval that is bounded on both sides."""
        return max(1.0, self._inner / max(1, self.size - 1))

    @property
    def count(self) -> int:
        return self._plain + self._inner

    @property
    def mass(self) -> int:
        return self._plain + ceil(self._inner / self.inner_charge - 1e-9)

    def charge(self, literal: Literal) -> float:
        codes = literal.coefficient
        is_inner = codes[0] > 0 and codes[-1] < self.size - 1
        return self.inner_charge if is_inner else 1.0


class Subsets(Family):
    """Every set of a few categories, and the complement of each."""

    @cached_property
    def _counts(self) -> dict[int, int]:
        """By how many categories a literal names or leaves out, whichever is fewer."""
        size = len(self.attribute.categories)
        counts = {}
        for named in range(1, min(MOST_NAMED, size // 2) + 1):
            counts[named] = comb(size, named) * (1 if 2 * named == size else 2)
        return counts

    @cached_property
    def charges(self) -> dict[int, float]:
        """By the same number. Each size has half the mass of the one before."""
        size = len(self.attribute.categories)
        charges = {1: 1.0}
        for named, count in self._counts.items():
            if named > 1:
                charges[named] = max(1.0, count * 2 ** (named - 1) / size)
        return charges

    @property
    def count(self) -> int:
        return sum(self._counts.values())

    @property
    def mass(self) -> int:
        by_size = [count / self.charges[named] for named, count in self._counts.items()]
        return ceil(sum(by_size) - 1e-9)

    def charge(self, literal: Literal) -> float:
        named = len(literal.coefficient)
        return self.charges.get(min(named, len(self.attribute.categories) - named), 1.0)

    def literal(self, codes: tuple[int, ...]) -> Literal:
        """For some ascending codes, in its shortest form."""
        size = len(self.attribute.categories)
        if len(codes) <= max(2, size // 2):
            return Literal(self.attribute, codes, False)
        others = sorted(set(range(size)).difference(codes))
        return Literal(self.attribute, tuple(others), True)
