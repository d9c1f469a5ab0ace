"""Which rows rules cover, as packed bits."""

from collections.abc import Collection

import numpy as np

from sqlguha.arrays import Array, side_by_side
from sqlguha.codes.table import CodeTable
from sqlguha.engines.local import Engine
from sqlguha.logic.literals import Atom, View
from sqlguha.logic.rules import Hypotheses

SUBJECT = ("antecedent", "condition", "first_set", "antecedent_before")
"""The cedents that say which rows a rule is about."""


class Coverage:
    def __init__(
        self,
        engine: Engine,
        table: CodeTable,
        rules: Hypotheses,
        roles: Collection[str],
        view: View,
    ) -> None:
        self._engine, self._table, self._rules, self._view = engine, table, rules, view
        self._terms = side_by_side(*(t for role, t in rules.cedents.items() if role in roles))
        self._bits = {0: _packed(np.ones(table.stored, bool))}
        self._slots: dict[int, Array] = {}

    def rows_of(self, rule: int) -> Array:
        """The stored rows on which all the rule's cedents in those roles are true."""
        bits = self._bits[0]
        for term in self._terms[rule].tolist():
            if term not in self._bits:
                self._bits[term] = _packed(self._rows_of_term(term))
            bits = bits & self._bits[term]
        return bits

    def _rows_of_term(self, term: int) -> Array:
        literals = [self._rules.literals[n - 1] for n in self._rules.terms[term].tolist() if n]
        rows = np.any([self._true(literal.atom(self._view)) for literal in literals], axis=0)
        if self._view is View.KNOWN and len(literals) > 1:
            for literal in literals:
                if literal.attribute.unknown:
                    rows &= self._true(literal.known_atom())
        return np.asarray(rows)

    def _true(self, atom: Atom) -> Array:
        attribute, codes, inverted = atom
        if attribute >= len(self._table.codes):  # an item
            return np.asarray(self._table.column(self._engine, attribute) == inverted)
        if attribute not in self._slots:
            self._slots[attribute] = self._table.column(self._engine, attribute)
        true = np.isin(self._table.codes[attribute], codes, invert=inverted)
        return true.take(self._slots[attribute])


def _packed(flags: Array) -> Array:
    return np.packbits(np.append(flags, np.zeros(-len(flags) % 64, bool))).view(np.uint64)
