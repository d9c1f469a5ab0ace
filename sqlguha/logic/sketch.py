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

    def _rows_of_atom(self, atom: Atom) -> Array:
        """(rows,), Boolean. The last entry of the look-up serves all higher codes."""
        is_true = np.full(max(atom.codes, default=0) + 2, atom.inverted)
        is_true[list(atom.codes)] = not atom.inverted
        return is_true.take(self.codes[atom.attribute], mode="clip")

    def rows_of(self, literal: Literal, view: View = View.SURE) -> Array:
        """(rows,): where a literal is true."""
        return self._rows_of_atom(literal.atom(view))

    def known(self, attribute: Attribute) -> Array:
        """(rows,): where an attribute has a value."""
        return np.asarray(self.codes[attribute.number] != attribute.unknown_code)

    def rows_of_term(self, rules: Hypotheses, term: int, view: View) -> Array:
        """(rows,): where a literal or a disjunction is true. Term 0 is true everywhere."""
        if not term:
            return np.ones(self.rows, bool)
        return rules.rows_of_term(term, view, self._rows_of_atom)
