"""Which rows rules cover, as packed bits. It serves a few rules at a time, not a search."""

from collections.abc import Collection

import numpy as np

from sqlguha.arrays import Array, packed_words, side_by_side
from sqlguha.codes.table import CodeTable
from sqlguha.engines.local import Engine
from sqlguha.logic.literals import Atom, View
from sqlguha.logic.rules import Hypotheses


class Coverage:
    def __init__(
        self,
        engine: Engine,
        table: CodeTable,
        rules: Hypotheses,
        roles: Collection[str],
        view: View,
    ) -> None:
        self._engine = engine
        self._table = table
        self._rules = rules
        self._view = view
        cedents = [terms for role, terms in rules.cedents.items() if role in roles]
        self._terms = side_by_side(*cedents)
        """(rules, terms)"""
        self._bits_of_term = {0: packed_words(np.ones(table.stored, bool))}
        self._columns: dict[int, Array] = {}

    def rows_of(self, rule: int) -> Array:
        """Words with a bit for each stored row: whether the rule's cedents are all true on it."""
        bits = self._bits_of_term[0]
        for term in self._terms[rule].tolist():
            if term not in self._bits_of_term:
                rows = self._rules.rows_of_term(term, self._view, self._rows_of_atom)
                self._bits_of_term[term] = packed_words(rows)
            bits = bits & self._bits_of_term[term]
        return bits

    def _rows_of_atom(self, atom: Atom) -> Array:
        """(stored rows,), Boolean."""
        attribute = atom.attribute
        if attribute >= len(self._table.codes):  # an item, whose slot is 1 where it is absent
            true_slot = 1 if atom.inverted else 0
            return np.asarray(self._table.column(self._engine, attribute) == true_slot)
        if attribute not in self._columns:
            self._columns[attribute] = self._table.column(self._engine, attribute)
        true_slots = np.isin(self._table.codes[attribute], atom.codes, invert=atom.inverted)
        return true_slots.take(self._columns[attribute])
