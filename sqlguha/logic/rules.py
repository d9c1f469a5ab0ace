"""Sets of rules, held as arrays: no rule has a Python object of its own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np

from sqlguha.arrays import Array, distinct_sets, mix, pick, stack_padded, values_in
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.tables import Table

ROLES = ("antecedent", "succedent", "condition")


@dataclass(frozen=True)
class Hypotheses:
    """A cedent is a conjunction of terms, and a term is one literal or a disjunction of several.

    Literals and terms are numbered from 1; matrices of them are filled up with 0.
    """

    literals: Sequence[Literal]
    terms: Array
    """Each term's literals."""
    cedents: dict[str, Array]
    """For each role, each rule's terms."""
    figures: dict[str, Array] = field(default_factory=dict, kw_only=True)
    """Further columns, such as p-values."""

    def __len__(self) -> int:
        return len(self.cedents["condition"])

    @property
    def size(self) -> int:
        """In bytes."""
        arrays = (*self.cedents.values(), *self.figures.values())
        return sum(array.nbytes for array in arrays) + 32 * len(self)

    def take(self, rules: Array) -> Self:
        """The rules at the given positions."""
        cedents = {role: pick(terms, rules) for role, terms in self.cedents.items()}
        figures = {name: column[rules] for name, column in self.figures.items()}
        return replace(self, cedents=cedents, figures=figures)

    def followed_by(self, others: Sequence[Self]) -> Self:
        pieces = [self, *others]
        cedents = {r: stack_padded([p.cedents[r] for p in pieces]) for r in self.cedents}
        figures = {n: np.concatenate([p.figures[n] for p in pieces]) for n in self.figures}
        return replace(self, cedents=cedents, figures=figures)

    def with_figures(self, **figures: Array) -> Self:
        return replace(self, figures=self.figures | figures)

    def summed(self, of_literal: Array, role: str) -> Array:
        """For each rule, the total over one cedent of a number for each literal."""
        of_term = of_literal[self.terms].sum(axis=1)
        return sum((of_term[c] for c in self.cedents[role].T), np.zeros(len(self), of_term.dtype))

    @cached_property
    def distinct(self) -> dict[str, tuple[Array, Array]]:
        """For each role, the number of each rule's cedent, and the terms of each numbered one."""
        return {role: distinct_sets(terms) for role, terms in self.cedents.items()}

    @cached_property
    def used_literals(self) -> dict[int, Literal]:
        terms = np.concatenate([values_in(t, len(self.terms)) for _, t in self.distinct.values()])
        numbers = values_in(self.terms[terms], len(self.literals) + 1).tolist()
        return {number: self.literals[number - 1] for number in numbers if number}

    @cached_property
    def keys(self) -> Array:
        """63-bit hashes of what each rule says, blind to the order of literals and categories."""
        of_literal = np.zeros(len(self.literals) + 1, np.uint64)
        for number, literal in self.used_literals.items():
            of_literal[number] = digest(
                [literal.attribute.name, literal.negated, sorted(literal.categories)]
            )
        of_term, total = of_literal[self.terms].sum(axis=1), self._subjects()
        for role, (numbers, terms) in self.distinct.items():
            total += cedent_hashes(role, of_term, terms)[numbers]
        return (mix(total) >> np.uint64(1)).astype(np.int64)

    def _subjects(self) -> Array:
        """A hash of what each rule says beside its cedents."""
        return np.zeros(len(self), np.uint64)


@dataclass(frozen=True)
class Rules(Hypotheses):
    """4ft rules."""

    tables: Table
    blurred: Array
    """The positions of the rules that unknown values touch, in ascending order."""
    cells: Array
    """The raw cells of those rules, of shape (3, 3, 2, len(blurred))."""

    def take(self, rules: Array) -> Self:
        place = np.full(len(self), -1)
        place[self.blurred] = np.arange(len(self.blurred))
        blurred = np.flatnonzero(place[rules] >= 0)
        cells = self.cells[..., place[rules[blurred]]]
        taken = super().take(rules)
        return replace(taken, tables=self.tables.take(rules), blurred=blurred, cells=cells)

    def followed_by(self, others: Sequence[Self]) -> Self:
        pieces = [self, *others]
        starts = np.cumsum([0, *map(len, pieces)])
        return replace(
            super().followed_by(others),
            tables=Table.joined([piece.tables for piece in pieces]),
            blurred=np.concatenate([p.blurred + s for p, s in zip(pieces, starts, strict=False)]),
            cells=np.concatenate([piece.cells for piece in pieces], axis=-1),
        )


@dataclass(frozen=True)
class Correlations(Hypotheses):
    """`(x corr y) / condition`. The figure `pair` says which pair of columns each one has."""

    pairs: Sequence[tuple[str, str]]
    method: str
    """The quantifier whose coefficient is reported."""

    def _subjects(self) -> Array:
        hashes = np.array([digest(sorted(pair)) for pair in self.pairs], np.uint64)
        return np.asarray(hashes[self.figures["pair"]])


@dataclass(frozen=True)
class Findings(Hypotheses):
    """Rules of the other procedures. The figure `cells`, or `cells1` and `cells2`, has a table in
    each row; the measures are named likewise."""

    kind: str
    subjects: Sequence[Attribute]
    """The attributes of the histogram or the table."""
    label: str
    """What a rule's text calls those."""

    def _subjects(self) -> Array:
        return np.full(len(self), digest([self.kind, self.label]), np.uint64)


def digest(content: object) -> int:
    return int.from_bytes(blake2b(json.dumps(content).encode(), digest_size=8).digest())


def term_hashes(role: str, sums: Array) -> Array:
    """From the sum of the hashes of a term's literals to its share in a rule's hash."""
    return mix(mix(sums) * np.uint64(digest(role) | 1))


def cedent_hashes(role: str, sums: Array, terms: Array) -> Array:
    """The share of each row of terms in a rule's hash."""
    shares = term_hashes(role, sums)
    return sum((shares[column] for column in terms.T), np.zeros(len(terms), np.uint64))
