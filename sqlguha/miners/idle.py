"""`drop_idle_categories`: finding antecedents that name a category which none of their rows has."""

import numpy as np

from sqlguha.arrays import Array, group_rows, pick, spread
from sqlguha.logic.literals import Literal, View
from sqlguha.search.tally import Tally
from sqlguha.search.terms import Terms


class IdleCategories:
    """A probe is one category of a positive literal. Put in the place of the literal's term, it
    counts the rows that satisfy the antecedent and have that category."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        numbers: dict[Literal, int] = {}
        of_literal: list[list[int]] = [[]]
        for literal in terms.literal_list:
            codes = () if literal.negated else literal.coefficient
            singles = [Literal(literal.attribute, (code,), False) for code in codes]
            of_literal.append([numbers.setdefault(single, len(numbers)) for single in singles])
        self.probes = list(numbers)
        self._sizes = np.array([len(probes) for probes in of_literal])
        """How many probes each literal has."""
        self._flat = np.array([probe for probes in of_literal for probe in probes], np.int32)
        """Their numbers, literal after literal."""

    def absent(self, tally: Tally, antecedents: Array, view: View) -> Array:
        """Whether each antecedent is free of idle categories."""
        numbers, distinct = group_rows(antecedents)
        starts = np.cumsum(self._sizes) - self._sizes
        free = np.ones(len(distinct), bool)
        for place, column in enumerate(distinct.T):
            for literals in self._terms.literals[column].T:
                still_to_probe = np.where(free, self._sizes[literals], 0)
                owners, probes = spread(starts[literals], still_to_probe)
                formulas = tally.formulas(pick(distinct, owners), view)
                formulas[:, place] = tally.probe(self._flat[probes])
                free[owners[tally.count(formulas) == 0]] = False
        return np.asarray(free[numbers])
