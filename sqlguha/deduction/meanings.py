"""What literals and terms say, whatever their spelling, and which say more than others.

A literal's hash rests on the categories in which it is true, so `¬Sex(M)` and `Sex(F)` share one. A
term's sum adds up those of its literals, so a literal is taken out or swapped by arithmetic:

    sum(A(1) ∨ B(1, 2)) − hash(B(1, 2)) + hash(B(1)) = sum(A(1) ∨ B(1))
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, mix, spread
from sqlguha.errors import refusal
from sqlguha.logic.cedents import Cedent, Choice
from sqlguha.logic.literals import Attribute, View
from sqlguha.search.terms import Terms

MOST_NESTED = 5_000


class _CodeHashes(NamedTuple):
    """Of one attribute."""

    each: list[int]
    total: int


class _Narrower(NamedTuple):
    """For each literal, a run of the next narrower ones."""

    starts: Array
    """(literals + 1,)"""
    counts: Array
    """(literals + 1,)"""
    literals: Array
    """The runs."""


class Meanings:
    def __init__(self, terms: Terms, succedent: Cedent, view: View) -> None:
        """In the view `ABSENT`, unknown is one more category, which no positive literal names."""
        self._terms = terms
        self._succedent = succedent
        self._unknown_is_category = view is View.ABSENT
        literals = terms.literal_list
        self._numbers = {literal: number for number, literal in enumerate(literals, 1)}
        costs_rows = [view is View.KNOWN and literal.attribute.unknown > 0 for literal in literals]
        self._costs_rows = np.array([False, *costs_rows])
        """(literals + 1,): whether a rule loses rows when each joins it."""

        true_and_false = [(0, 0)]
        sizes = [0]
        code_hashes: dict[Attribute, _CodeHashes] = {}
        for attribute, coefficient, negated in literals:
            if attribute not in code_hashes:
                code_hashes[attribute] = self._code_hashes(attribute)
            each, total = code_hashes[attribute]
            listed = sum(each[code] for code in coefficient)
            inside = listed % 2**64
            outside = (total - listed) % 2**64
            if negated:
                true_and_false.append((outside, inside))
                sizes.append(len(each) - len(coefficient))
            else:
                true_and_false.append((inside, outside))
                sizes.append(len(coefficient))
        mixed = mix(np.array(true_and_false, np.uint64))
        self.hashes = mixed[:, 0]
        """(literals + 1,)"""
        self.opposites = mixed[:, 1]
        """(literals + 1,): the hash of each one's negation."""
        self.sizes = np.array(sizes)
        """(literals + 1,): in how many categories each is true."""
        self.negations = np.array([0, *(literal.negated for literal in literals)])
        """(literals + 1,): 1 for those that are written with ¬."""
        self.sums = self.hashes[terms.literals].sum(axis=1)
        """(terms,)"""

    def _codes(self, attribute: Attribute) -> int:
        """In how many codes an attribute's literals can be true."""
        if self._unknown_is_category and attribute.unknown:
            return len(attribute.categories) + 1
        return len(attribute.categories)

    def _code_hashes(self, attribute: Attribute) -> _CodeHashes:
        codes = np.arange(1, self._codes(attribute) + 1, dtype=np.uint64)
        each = mix(codes + np.uint64(attribute.number << 32)).tolist()
        return _CodeHashes(each, sum(each))

    def stronger(self, terms: Array, same_rows: bool = False) -> Iterator[tuple[Array, Array]]:
        """Succedent terms made one step stronger: a disjunct dropped, or a coefficient narrowed.

        Yields places among `terms`, and the sums of their stronger forms. With `same_rows`, only
        forms that are sure to be counted on the same rows.
        """
        narrower = self._narrower
        for literals in self._terms.literals[terms].T:
            without_literal = self.sums[terms] - self.hashes[literals]
            droppable = (literals > 0) & (self._terms.length[terms] > 1)
            if same_rows:
                droppable &= ~self._costs_rows[literals]
            places = np.flatnonzero(droppable)
            yield places, without_literal[places]

            places, in_runs = spread(narrower.starts[literals], narrower.counts[literals])
            yield places, without_literal[places] + self.hashes[narrower.literals[in_runs]]

    @cached_property
    def _narrower(self) -> _Narrower:
        nested = map(self._nested, self._succedent.choices)
        wider, narrower = np.hstack([np.zeros((2, 0), np.intp), *nested])
        counts = np.bincount(wider, minlength=len(self.hashes))
        runs = narrower[np.argsort(wider, kind="stable")]
        return _Narrower(np.cumsum(counts) - counts, counts, runs)

    def _nested(self, choice: Choice) -> Array:
        """(2, pairs): a wider and a narrower literal, with no basic one between them."""
        literals = [literal for literal in choice.literals if literal in self._numbers]
        numbers = np.array([self._numbers[literal] for literal in literals], np.intp)
        sizes = self.sizes[numbers]
        if len(set(sizes.tolist())) < 2:
            return np.zeros((2, 0), np.intp)
        if len(literals) > MOST_NESTED:
            raise refusal(
                "keep",
                f'"prime" compares at most {MOST_NESTED:,} succedent literals an attribute, and '
                f"{choice.attribute.name} has {len(literals):,}. Lower their size.",
            )
        # These matrices hold 0 and 1 as floats, so that BLAS can multiply them.
        truth = np.zeros((len(literals), self._codes(choice.attribute)), np.float32)
        for row, literal in zip(truth, literals, strict=True):
            row[:] = literal.negated
            row[list(literal.coefficient)] = not literal.negated
        shared_codes = truth @ truth.T
        # In row i and column j: literal i is true in all the codes of literal j, and in more.
        contains = ((shared_codes == sizes) & (sizes[:, None] > sizes)).astype(np.float32)
        # A remaining literal may not be allowed where the narrower one is.
        is_basic = np.array([choice.literals[literal] for literal in literals], np.float32)
        basic_between = (contains * is_basic) @ contains
        places = np.array(np.nonzero((contains > 0) & (basic_between == 0)))
        return np.asarray(numbers[places])
