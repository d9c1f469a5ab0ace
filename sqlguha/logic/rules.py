"""Sets of rules, held as arrays: no rule has a Python object of its own.

A cedent is a conjunction of terms, and a term is one literal or a disjunction of several. Literals
and terms are numbered from 1, and matrices of their numbers are filled up with 0. So the
antecedents `A` and `A ∧ (B ∨ C)` are

    literals = [A, B, C]
    terms = [[0, 0], [1, 0], [2, 3]]
    cedents["antecedent"] = [[1, 0], [1, 2]]
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np

from sqlguha.arrays import Array, distinct_sets, mix, pick, stack_padded, values_in
from sqlguha.logic.literals import Atom, Literal, View
from sqlguha.logic.tables import Table

ROLES = ("antecedent", "succedent", "condition")
PER_RULE = {"per_rule": True}
"""The metadata of a field that has an entry for each rule, and so follows the rules about."""

Columns = dict[str, Array]
"""Named arrays of one length."""
_PerRule = Array | Columns | None


@dataclass(frozen=True)
class Hypotheses:
    """What some rules say, apart from any counts."""

    literals: Sequence[Literal]
    terms: Array
    """Each term's literals, of shape (terms + 1, longest term)."""
    cedents: dict[str, Array]
    """For each role, each rule's terms, of shape (rules, longest cedent)."""

    def __len__(self) -> int:
        return len(self.cedents["condition"])

    def _per_rule(self) -> dict[str, _PerRule]:
        names = [one.name for one in fields(self) if one.metadata.get("per_rule")]
        return {name: getattr(self, name) for name in names}

    def _with(self, columns: dict[str, _PerRule], cedents: dict[str, Array]) -> Self:
        return replace(self, cedents=cedents, **columns)  # type: ignore[arg-type]  # by field name

    @property
    def size(self) -> int:
        """In bytes."""
        arrays = list(self.cedents.values())
        for value in self._per_rule().values():
            if isinstance(value, dict):
                arrays += value.values()
            elif value is not None:
                arrays.append(value)
        return sum(array.nbytes for array in arrays) + 32 * len(self)

    def take(self, rules: Array) -> Self:
        """The rules at the given positions."""
        cedents = {role: pick(terms, rules) for role, terms in self.cedents.items()}
        taken = {name: _taken(value, rules) for name, value in self._per_rule().items()}
        return self._with(taken, cedents)

    def followed_by(self, others: Sequence[Self]) -> Self:
        pieces = [self, *others]
        cedents = {}
        for role in self.cedents:
            cedents[role] = stack_padded([piece.cedents[role] for piece in pieces])
        joined: dict[str, _PerRule] = {}
        for name, value in self._per_rule().items():
            values = [getattr(piece, name) for piece in pieces]
            if isinstance(value, dict):
                joined[name] = {key: np.concatenate([x[key] for x in values]) for key in value}
            elif value is not None:
                joined[name] = np.concatenate(values)
        return self._with(joined, cedents)

    def literals_of(self, term: int) -> list[Literal]:
        return [self.literals[number - 1] for number in self.terms[term].tolist() if number]

    def rows_of_term(self, term: int, view: View, rows_of_atom: Callable[[Atom], Array]) -> Array:
        """Boolean: where a literal or a disjunction is true. The term must not be 0."""
        literals = self.literals_of(term)
        rows = np.any([rows_of_atom(literal.atom(view)) for literal in literals], axis=0)
        if view is View.KNOWN and len(literals) > 1:
            for literal in literals:
                if literal.attribute.unknown:
                    rows &= rows_of_atom(literal.known_atom())
        return np.asarray(rows)

    def lengths(self, role: str) -> Array:
        """For each rule, the number of literals in one cedent."""
        is_literal = np.arange(len(self.literals) + 1).clip(max=1)
        return self.summed(is_literal, role)

    def summed(self, of_literal: Array, role: str) -> Array:
        """For each rule, the total over one cedent of a number for each literal."""
        of_term = of_literal[self.terms].sum(axis=1)
        totals = np.zeros(len(self), of_term.dtype)
        for terms in self.cedents[role].T:
            totals += of_term[terms]
        return totals

    @cached_property
    def distinct(self) -> dict[str, tuple[Array, Array]]:
        """For each role, the number of each rule's cedent, and the terms of each numbered one."""
        return {role: distinct_sets(terms) for role, terms in self.cedents.items()}

    @cached_property
    def used_literals(self) -> dict[int, Literal]:
        """By their numbers."""
        terms = [values_in(cedents, len(self.terms)) for _, cedents in self.distinct.values()]
        numbers = values_in(self.terms[np.concatenate(terms)], len(self.literals) + 1).tolist()
        return {number: self.literals[number - 1] for number in numbers if number}

    def measured_by(self, rule: int) -> Sequence[str]:
        """The columns whose values one rule speaks of, beside its literals."""
        return ()

    def measured_columns(self) -> list[str]:
        """The same, of all the rules."""
        return []

    @cached_property
    def keys(self) -> Array:
        """63-bit hashes of what each rule says, blind to the order of literals and categories."""
        of_literal = np.zeros(len(self.literals) + 1, np.uint64)
        for number, literal in self.used_literals.items():
            meaning = [literal.attribute.name, literal.negated, sorted(literal.categories)]
            of_literal[number] = digest(meaning)
        of_term = of_literal[self.terms].sum(axis=1)
        total = self.subject_hashes()
        for role, (numbers, terms) in self.distinct.items():
            total += cedent_hashes(role, of_term, terms)[numbers]
        return (mix(total) >> np.uint64(1)).astype(np.int64)

    def subject_hashes(self) -> Array:
        """A hash of what each rule says beside its cedents."""
        return np.zeros(len(self), np.uint64)


def _taken(value: _PerRule, rules: Array) -> _PerRule:
    if value is None:
        return None
    if isinstance(value, dict):
        return {name: column[rules] for name, column in value.items()}
    return np.asarray(value[rules])


@dataclass(frozen=True, kw_only=True)
class RuleSet(Hypotheses, ABC):
    """Rules with their counts: what a miner gives, and what sieves work on."""

    p_value: Array | None = field(default=None, metadata=PER_RULE)
    """Set if the task has a statistical test."""
    adjusted_p_value: Array | None = field(default=None, metadata=PER_RULE)
    """Set by a correction."""
    confirmed: Array | None = field(default=None, metadata=PER_RULE)
    """Set by a holdout: whether each rule held there too."""
    on_holdout: Columns = field(default_factory=dict, metadata=PER_RULE)
    """The `key_figures` and the p-values there."""

    @abstractmethod
    def matrix(self) -> Array:
        """Each rule's counts as one row, in the layout that its miner and its evidence read."""

    def observed_matrix(self, missing: str) -> Array:
        """The same, with no unknown value filled in."""
        return self.matrix()

    def key_figures(self) -> Columns:
        """What the view `rule_holdouts` shows: some of a, b, c, d, n and coefficient."""
        return {}

    def count_with_blanks(self) -> int:
        """How many of the rules have an attribute with blanks, if that is recorded."""
        return 0


FILLING_MODES = ("secured", "optimistic")
"""The modes in which a four-fold table is a worst or best case, and not what was observed."""


@dataclass(frozen=True)
class Rules(RuleSet):
    """Rules `antecedent ⇒ succedent / condition`, each with one four-fold table."""

    tables: Table
    blurred: Array
    """The positions of the rules that unknown values touch, in ascending order."""
    cells: Array
    """The raw cells of those rules, of shape (3, 3, 2, len(blurred))."""
    shadow: Array | None = field(default=None, kw_only=True, metadata=PER_RULE)
    """Set by a sweep: the succedent term of a rule from which each follows in two steps, or 0."""

    def take(self, rules: Array) -> Self:
        place_in_cells = np.full(len(self), -1)
        place_in_cells[self.blurred] = np.arange(len(self.blurred))
        blurred = np.flatnonzero(place_in_cells[rules] >= 0)
        cells = self.cells[..., place_in_cells[rules[blurred]]]
        taken = super().take(rules)
        return replace(taken, tables=self.tables.take(rules), blurred=blurred, cells=cells)

    def followed_by(self, others: Sequence[Self]) -> Self:
        pieces = [self, *others]
        blurred = []
        start = 0
        for piece in pieces:
            blurred.append(piece.blurred + start)
            start += len(piece)
        return replace(
            super().followed_by(others),
            tables=Table.joined([piece.tables for piece in pieces]),
            blurred=np.concatenate(blurred),
            cells=np.concatenate([piece.cells for piece in pieces], axis=-1),
        )

    def matrix(self) -> Array:
        """A row holds a, b, c and d."""
        return np.array(self.tables).T

    def observed_matrix(self, missing: str) -> Array:
        matrix = self.matrix()
        if missing in FILLING_MODES:
            decided = self.cells[::2, ::2, 0]
            matrix[self.blurred] = decided.reshape(4, -1).T
        return matrix

    def key_figures(self) -> Columns:
        return self.tables._asdict()

    def count_with_blanks(self) -> int:
        return len(self.blurred)


def digest(content: object) -> int:
    return int.from_bytes(blake2b(json.dumps(content).encode(), digest_size=8).digest())


def term_hashes(role: str, sums: Array) -> Array:
    """From the sum of the hashes of a term's literals to its share in a rule's hash."""
    return mix(mix(sums) * np.uint64(digest(role) | 1))


def cedent_hashes(role: str, sums: Array, terms: Array) -> Array:
    """The share of each row of terms in a rule's hash."""
    shares = term_hashes(role, sums)
    totals = np.zeros(len(terms), np.uint64)
    for column in terms.T:
        totals += shares[column]
    return totals
