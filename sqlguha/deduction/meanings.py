"""What literals and terms say, whatever their spelling, and which say more than others.

A literal's hash rests on the categories in which it is true, so `¬Sex(M)` and `Sex(F)` share one. A
term's sum adds up those of its literals, so a literal is taken out or swapped by arithmetic.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sqlguha.arrays import Array, mix, spread
from sqlguha.errors import refusal
from sqlguha.logic.cedents import Cedent, Choice
from sqlguha.logic.literals import Attribute, View
from sqlguha.search.terms import Terms

MOST_NESTED = 5_000


class Meanings:
    def __init__(self, terms: Terms, succedent: Cedent, view: View) -> None:
        """In the view `ABSENT`, unknown is one more category, which no positive literal names."""
        self._terms = terms
        self._succedent = succedent
        self._absent = view is View.ABSENT
        blanks = [view is View.KNOWN and x.attribute.unknown > 0 for x in terms.literal_list]
        self._costs_rows = np.array([False, *blanks])
        """Whether a rule loses rows when a literal joins it."""
        self._numbers = {literal: n for n, literal in enumerate(terms.literal_list, 1)}
        hashes, sizes, of_code = [(0, 0)], [0], {}
        for attribute, coefficient, negated in self._numbers:
            if attribute not in of_code:
                codes = np.arange(1, self._codes(attribute) + 1, dtype=np.uint64)
                each = mix(codes + np.uint64(attribute.number << 32)).tolist()
                of_code[attribute] = each, sum(each)
            each, whole = of_code[attribute]
            listed = sum(each[code] for code in coefficient)
            both = listed % 2**64, (whole - listed) % 2**64
            hashes.append((both[negated], both[not negated]))
            sizes.append(len(each) - len(coefficient) if negated else len(coefficient))
        self.hashes, self.opposites = mix(np.array(hashes, np.uint64)).T
        self.sizes = np.array(sizes)
        """In how many categories each literal is true."""
        self.negations = np.array([0, *(literal.negated for literal in self._numbers)])
        self.sums = self.hashes[terms.literals].sum(axis=1)

    def _codes(self, attribute: Attribute) -> int:
        return len(attribute.categories) + bool(self._absent and attribute.unknown)

    def stronger(self, terms: Array, same_rows: bool = False) -> Iterator[tuple[Array, Array]]:
        """Succedent terms made one step stronger: a disjunct dropped, or a coefficient narrowed.

        Yields places among `terms`, and the sums of their stronger forms. With `same_rows`, only
        forms that are sure to be counted on the same rows.
        """
        starts, counts, narrower = self._narrower
        for literals in self._terms.literals[terms].T:
            rest = self.sums[terms] - self.hashes[literals]
            droppable = (literals > 0) & (self._terms.length[terms] > 1)
            if same_rows:
                droppable &= ~self._costs_rows[literals]
            places = np.flatnonzero(droppable)
            yield places, rest[places]
            places, others = spread(starts[literals], counts[literals])
            yield places, rest[places] + self.hashes[narrower[others]]

    @cached_property
    def _narrower(self) -> tuple[Array, Array, Array]:
        """For each literal a run of the next narrower ones: its start and length, and the runs."""
        choices = self._succedent.choices
        pairs = np.hstack([np.zeros((2, 0), np.intp), *map(self._nested, choices)])
        counts = np.bincount(pairs[0], minlength=len(self.hashes))
        return np.cumsum(counts) - counts, counts, pairs[1, np.argsort(pairs[0], kind="stable")]

    def _nested(self, choice: Choice) -> Array:
        """Pairs of a wider and a narrower literal, with no basic one between them."""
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
        true = np.zeros((len(literals), self._codes(choice.attribute)), np.float32)
        for row, literal in zip(true, literals, strict=True):
            row[:] = literal.negated
            row[list(literal.coefficient)] = not literal.negated
        covers = ((true @ true.T == sizes) & (sizes[:, None] > sizes)).astype(np.float32)
        # A remaining literal may not be allowed where the narrower one is.
        between = (covers * np.array([choice.literals[x] for x in literals], np.float32)) @ covers
        return np.asarray(numbers[np.array(np.nonzero((covers > 0) & (between == 0)))])
