"""A division of α among candidates, by their length and by how rich their literals are."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.families import Family
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import Hypotheses

_BEYOND_ANY_CHARGE = 10**200


@dataclass(frozen=True)
class Layers:
    role: str
    """The cedent whose length is the rule's."""
    tests: Mapping[int, int]
    """For each length that has any, the candidates that could pass."""
    families: Mapping[Attribute, Family]

    @property
    def least_charge(self) -> int:
        return max(1, len(self.tests) * min(self.tests.values(), default=1))

    def charges(self, rules: Hypotheses) -> Array:
        """(rules,): each one's level is α divided by this."""
        lengths = rules.lengths(self.role)
        of_length = np.full(int(lengths.max(initial=0)) + 1, float(_BEYOND_ANY_CHARGE))
        for length, tests in self.tests.items():
            if length < len(of_length):
                of_length[length] = min(tests * len(self.tests), _BEYOND_ANY_CHARGE)
        if not self.families:
            return np.asarray(of_length[lengths])
        logarithms = np.zeros(len(rules.literals) + 1)
        used = np.unique(rules.terms[np.unique(rules.cedents[self.role])])
        for number in used[used > 0].tolist():
            literal = rules.literals[number - 1]
            if family := self.families.get(literal.attribute):
                logarithms[number] = np.log(family.charge(literal))
        return np.asarray(of_length[lengths] * np.exp(rules.summed(logarithms, self.role)))
