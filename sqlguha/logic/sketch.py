"""A sample of the rows, held in memory.

A guided search looks in it for promising candidates, and the short list for rules that share rows.
No figure of a rule comes from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.literals import Atom, Attribute, Literal, View
from sqlguha.logic.rules import Hypotheses


@dataclass(frozen=True)
class Sketch:
    """Each of its rows is one row of the source."""

    rows: int
    share: float
    """Of the source's rows, how many it has: 1 if it has them all."""
    codes: Mapping[int, Array]
    """(rows,) for some attributes, by their numbers."""
    values: Sequence[Array] = ()
    """(rows,) for each of the task's metric columns, with NaN for unknown."""

    def where(self, kept: Array) -> "Sketch":
        """Only the rows that are true in `kept`."""
        codes = {number: column[kept] for number, column in self.codes.items()}
        values = [column[kept] for column in self.values]
        return Sketch(int(kept.sum()), self.share, codes, values)

    def rows_of_atom(self, atom: Atom, attribute: Attribute) -> Array:
        """(rows,), Boolean."""
        is_true = np.full(attribute.unknown_code + 1, atom.inverted)
        is_true[list(atom.codes)] = not atom.inverted
        return is_true.take(self.codes[atom.attribute])

    def rows_of(self, literal: Literal, view: View = View.SURE) -> Array:
        """(rows,): where a literal is true."""
        return self.rows_of_atom(literal.atom(view), literal.attribute)

    def known(self, attribute: Attribute) -> Array:
        """(rows,): where an attribute has a value."""
        return np.asarray(self.codes[attribute.number] != attribute.unknown_code)

    def rows_of_term(self, rules: Hypotheses, term: int, view: View) -> Array:
        """(rows,): where a literal or a disjunction is true. Term 0 is true everywhere."""
        literals = rules.literals_of(term)
        if not literals:
            return np.ones(self.rows, bool)
        rows = np.any([self.rows_of(literal, view) for literal in literals], axis=0)
        if view is View.KNOWN and len(literals) > 1:
            for literal in literals:
                rows &= self.known(literal.attribute)
        return np.asarray(rows)
