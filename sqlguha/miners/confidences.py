"""The confidence of any four-fold rule, true or not, for comparing it with a longer one.

A confidence needs only the cells a and b, and so far fewer counts than a whole table does.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, side_by_side
from sqlguha.logic.literals import View
from sqlguha.search.recall import Recall
from sqlguha.search.tally import Tally


class Confidences(NamedTuple):
    """Each is a / (a + b)."""

    a: Array
    b: Array

    def exceed(self, others: "Confidences") -> Array:
        """In whole numbers. With no rows on either side, the answer is no.

        >>> Confidences(np.array([2, 3]), np.array([1, 1])).exceed(Confidences(4, 2)).tolist()
        [False, True]
        """
        return np.asarray(self.a.astype(np.int64) * others.b > self.b.astype(np.int64) * others.a)


class Confiding:
    """Counts confidences. `cedents` has the terms of each role, and `within` has formulas."""

    def __init__(self, tally: Tally, recall: Recall, view: View) -> None:
        self._tally = tally
        self._recall = recall
        self._view = View.SURE if view is View.POSSIBLE else view

    def observed(self, cedents: Mapping[str, Array], within: Array) -> Confidences:
        """With no unknown value filled in: a row whose succedent is unknown is in neither cell."""
        tally = self._tally
        succedents = cedents["succedent"]
        rows = side_by_side(self._rows(cedents, self._view), within)
        a = self._count(rows, tally.formulas(succedents, self._view))
        if self._view is View.KNOWN:
            return Confidences(a, self._count(rows, tally.known(succedents)) - a)
        not_false = a
        if self._view is View.SURE and tally.blurred[succedents].any():
            not_false = self._count(rows, tally.formulas(succedents, View.POSSIBLE))
        return Confidences(a, self._count(rows) - not_false)

    def lowest(self, cedents: Mapping[str, Array]) -> Confidences:
        """Among all fillings."""
        return self._filled(cedents, View.SURE, View.POSSIBLE)

    def highest(self, cedents: Mapping[str, Array]) -> Confidences:
        """Among all fillings."""
        return self._filled(cedents, View.POSSIBLE, View.SURE)

    def _filled(self, cedents: Mapping[str, Array], for_a: View, for_b: View) -> Confidences:
        """Each view says which rows may go to one of the two cells."""
        succedents = self._tally.formulas(cedents["succedent"], for_a)
        a = self._count(self._rows(cedents, for_a), succedents)
        rows = self._rows(cedents, for_b)
        return Confidences(a, self._count(rows) - self._count(rows, succedents))

    def _rows(self, cedents: Mapping[str, Array], view: View) -> Array:
        return self._tally.formulas(side_by_side(cedents["antecedent"], cedents["condition"]), view)

    def _count(self, *formulas: Array) -> Array:
        return self._recall.count(side_by_side(*formulas), repeats=True)
