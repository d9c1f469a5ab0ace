"""A set of rules, held as arrays: no rule has a Python object of its own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np

from sqlguha.arrays import Array, pick, values_in
from sqlguha.logic.literals import Literal
from sqlguha.logic.tables import Table

ROLES = ("antecedent", "succedent", "condition")


@dataclass(frozen=True)
class Rules:
    """A cedent is a conjunction of terms, and a term is one literal or a disjunction of several.

    Literals and terms are numbered from 1; matrices of them are filled up with 0.
    """

    literals: Sequence[Literal]
    terms: Array
    """Each term's literals."""
    cedents: dict[str, Array]
    """For each role, each rule's terms."""
    tables: Table
    blurred: Array
    """The positions of the rules that unknown values touch, in ascending order."""
    cells: Array
    """The raw cells of those rules, of shape (3, 3, 2, len(blurred))."""

    def __len__(self) -> int:
        return len(self.tables.a)

    def take(self, rules: Array) -> "Rules":
        """The rules at the given positions."""
        blurred = np.flatnonzero(np.isin(rules, self.blurred))
        cells = self.cells[..., np.searchsorted(self.blurred, rules[blurred])]
        cedents = {role: pick(terms, rules) for role, terms in self.cedents.items()}
        return Rules(self.literals, self.terms, cedents, self.tables.take(rules), blurred, cells)

    @cached_property
    def used_literals(self) -> dict[int, Literal]:
        terms = np.concatenate([values_in(t, len(self.terms)) for t in self.cedents.values()])
        numbers = values_in(self.terms[terms], len(self.literals) + 1).tolist()
        return {number: self.literals[number - 1] for number in numbers if number}

    @cached_property
    def keys(self) -> Array:
        """63-bit hashes of what each rule says, blind to the order of literals and categories."""
        of_literal = np.zeros(len(self.literals) + 1, np.uint64)
        for number, literal in self.used_literals.items():
            of_literal[number] = _hash(
                [literal.attribute.name, literal.negated, sorted(literal.categories)]
            )
        of_term = _mix(of_literal[self.terms].sum(axis=1, dtype=np.uint64))
        total = np.zeros(len(self), np.uint64)
        for role, terms in self.cedents.items():
            in_role = _mix(of_term * np.uint64(_hash(role) | 1))
            for column in terms.T:
                total += in_role[column]
        return (_mix(total) >> np.uint64(1)).astype(np.int64)


def _hash(content: object) -> int:
    return int.from_bytes(blake2b(json.dumps(content).encode(), digest_size=8).digest())


def _mix(x: Array) -> Array:
    """SplitMix64's finaliser. It keeps 0 at 0, so filling leaves a sum unchanged."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> np.uint64(31)))
