"""How far some rules are about the same rows, as a sketch shows it.

Rows are held as bits, in arrays of the shape (rules, words).
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, packed_words, side_by_side
from sqlguha.logic.literals import View
from sqlguha.logic.rules import Hypotheses
from sqlguha.logic.sketch import Sketch

_RULES_AT_ONCE = 16


class Overlap(NamedTuple):
    """Of one rule with each rule."""

    groups: Array
    """The Jaccard index of their groups."""
    hits: Array
    """That of the rows which also meet their succedents; 0 if those are not compared."""
    correlation: Array
    """Between being in the one group and in the other, each as against its whole."""


class Overlaps:
    def __init__(
        self,
        sketch: Sketch,
        rules: Hypotheses,
        roles: Collection[str],
        view: View,
        centred: bool,
        with_hits: bool,
    ) -> None:
        """A rule's group meets its cedents of the `roles`.

        If `centred`, it is set against its whole: the rows that meet its condition, and have no
        blank in its attributes, unless the view takes a blank for false.
        """
        self.has_every_row = sketch.share == 1
        self._sketch = sketch
        self._rules = rules
        self._view = view
        terms = side_by_side(*(rules.cedents[role] for role in roles))
        self._groups = self._meeting(terms)
        self._hits = None
        if with_hits and "succedent" in rules.cedents:
            self._hits = self._groups & self._meeting(rules.cedents["succedent"])
        self.sizes = _counts(self._groups)
        """(rules,): the rows of the sketch in each group."""
        self._hit_counts = self.sizes if self._hits is None else _counts(self._hits)

        self._whole_of, self._wholes = self._different_wholes(terms, centred)
        self._shares = self.sizes / np.maximum(_counts(self._wholes), 1)[self._whole_of] * centred
        self._lengths = np.sqrt(self.sizes * np.maximum(1 - self._shares, 0))

    def _different_wholes(self, terms: Array, centred: bool) -> tuple[Array, Array]:
        """The number of each rule's whole, and the rows of each numbered one."""
        conditions = self._rules.cedents["condition"]
        literals = self._rules.used_literals.values()
        has_blanks = self._view is not View.ABSENT and any(
            one.attribute.unknown for one in literals
        )
        if not centred:
            return np.zeros(len(terms), np.intp), np.zeros_like(self._groups[:1])
        if not (has_blanks or conditions.any()):
            return np.zeros(len(terms), np.intp), self._meeting(conditions[:1])
        wholes = self._meeting(conditions)
        if has_blanks:
            wholes &= self._known(terms) | self._groups
        numbers: dict[bytes, int] = {}
        whole_of = np.array([numbers.setdefault(one.tobytes(), len(numbers)) for one in wholes])
        _, firsts = np.unique(whole_of, return_index=True)
        return whole_of, wholes[firsts]

    def _meeting(self, terms: Array) -> Array:
        used, places = np.unique(terms, return_inverse=True)
        rows = [self._sketch.rows_of_term(self._rules, term, self._view) for term in used.tolist()]
        return self._all_of(rows, places.reshape(terms.shape))

    def _known(self, terms: Array) -> Array:
        used, places = np.unique(terms, return_inverse=True)
        rows = []
        for term in used.tolist():
            known = np.ones(self._sketch.rows, bool)
            for literal in self._rules.literals_of(term):
                if literal.attribute.unknown:
                    known &= self._sketch.known(literal.attribute)
            rows.append(known)
        return self._all_of(rows, places.reshape(terms.shape))

    def _all_of(self, rows: list[Array], places: Array) -> Array:
        """For each rule, the rows that are true in all of those at its places."""
        bits = np.tile(packed_words(np.ones(self._sketch.rows, bool)), (len(places), 1))
        packed = np.array([packed_words(one) for one in rows])
        for column in places.T:
            bits &= packed[column]
        return bits

    def of(self, rule: int, wanted: Array) -> Overlap:
        """It is worked out for the rules that are true in `wanted`, and is 0 for the others."""
        group = self._groups[rule]
        shared = _shared(self._groups, wanted, group)
        hits = np.zeros(len(wanted))
        if self._hits is not None:
            shared_hits = _shared(self._hits, wanted, self._hits[rule])
            hits = _jaccard(shared_hits, self._hit_counts, self._hit_counts[rule])

        # The product of (group − share · whole) for the one rule and for each other.
        whole = self._wholes[self._whole_of[rule]]
        share = self._shares[rule]
        in_its_whole = (
            self.sizes if len(self._wholes) == 1 else _shared(self._groups, wanted, whole)
        )
        of_wholes = _counts(self._wholes & group) - share * _counts(self._wholes & whole)
        product = shared - share * in_its_whole - self._shares * of_wholes[self._whole_of]
        lengths = self._lengths * self._lengths[rule]
        correlation = np.zeros(len(wanted))
        np.divide(product, lengths, out=correlation, where=wanted & (lengths > 0))
        return Overlap(_jaccard(shared, self.sizes, self.sizes[rule]), hits, correlation)


def _shared(bits: Array, wanted: Array, rows: Array) -> Array:
    """(rules,): how many of some rows each wanted one has. A few at a time stay in the cache."""
    counts = np.zeros(len(bits), np.int64)
    places = np.flatnonzero(wanted)
    for start in range(0, len(places), _RULES_AT_ONCE):
        some = places[start : start + _RULES_AT_ONCE]
        counts[some] = _counts(bits[some] & rows)
    return counts


def _jaccard(shared: Array, sizes: Array, size: int) -> Array:
    return np.asarray(shared / np.maximum(sizes + size - shared, 1))


def _counts(bits: Array) -> Array:
    return np.asarray(np.bitwise_count(bits).sum(axis=-1, dtype=np.int32))
