"""The raw cells of rules that unknown values touch.

A cedent is sure on the rows where it is true, and possible where it is true or unknown. Those
readings are nested, so the cells are differences of the counts of conjunctions. With 10 rows, of
which an antecedent is sure on 3 and possible on 5, it is true on 3, unknown on 2 and false on 5.
"""

from collections.abc import Mapping
from itertools import product

import numpy as np

from sqlguha.arrays import Array, any_in_row, distinct_sets, pick, side_by_side, stack_padded
from sqlguha.logic.literals import View
from sqlguha.logic.rules import ROLES
from sqlguha.logic.tables import Table
from sqlguha.search.tally import Tally

_READINGS = _SURE, _POSSIBLE, _ANYTHING = range(3)
_FEW_SUCCEDENTS = 4

_Readings = tuple[int, int, int]
"""Of the antecedent, the succedent and the condition."""


def raw_cells(
    tally: Tally, cedents: Mapping[str, Array], sure: Table | None, within: Array | None = None
) -> Array:
    """Cells of shape (3, 3, 2, rules). `sure` is the table of the sure view, if it is known.

    Only the rows count on which the formulas `within` are true.
    """
    terms = [cedents[role] for role in ROLES]
    have_blanks = [any_in_row(tally.blurred[matrix]) for matrix in terms]
    nested = np.zeros((3, 3, 2, len(terms[0])), np.int64)
    given: dict[_Readings, Array] = {}
    if sure is not None:
        given[_SURE, _SURE, _SURE] = sure.a
        given[_SURE, _ANYTHING, _SURE] = sure.r
        given[_ANYTHING, _SURE, _SURE] = sure.k
        given[_ANYTHING, _ANYTHING, _SURE] = sure.m
    for readings, counts in given.items():
        nested[readings] = counts

    # One job for each reading of the succedent lets the counter keep to that reading's rows.
    # With many succedents, one job in all counts the conjunctions that they share just once.
    _, succedents = distinct_sets(cedents["succedent"])
    are_many = len(succedents) > _FEW_SUCCEDENTS
    jobs = [list(_READINGS)] if are_many else [[reading] for reading in _READINGS]
    for of_succedent in jobs:
        asked = {
            readings: _rules_that_need(readings, have_blanks)
            for readings in product(_READINGS, of_succedent, (_SURE, _POSSIBLE))
            if readings not in given
        }
        conjunctions = [
            _conjunctions(tally, terms, readings, rules, within)
            for readings, rules in asked.items()
        ]
        counts = tally.count(stack_padded(conjunctions), are_many)
        start = 0
        for readings, rules in asked.items():
            nested[readings][rules] = counts[start : start + len(rules)]
            start += len(rules)

    for axis, has_blanks in enumerate(have_blanks):
        by_reading = np.moveaxis(nested, axis, 0)
        by_reading[_POSSIBLE] = np.where(has_blanks, by_reading[_POSSIBLE], by_reading[_SURE])
    for axis in range(len(ROLES)):
        nested = np.diff(nested, axis=axis, prepend=0)
    return nested


def _rules_that_need(readings: _Readings, have_blanks: list[Array]) -> Array:
    """A cedent with no unknown value is possible where it is sure, and needs no second count."""
    needed = np.ones(len(have_blanks[0]), bool)
    for reading, has_blanks in zip(readings, have_blanks, strict=True):
        if reading == _POSSIBLE:
            needed &= has_blanks
    return np.flatnonzero(needed)


def _conjunctions(
    tally: Tally, terms: list[Array], readings: _Readings, rules: Array, within: Array | None
) -> Array:
    formulas = []
    for reading, matrix in zip(readings, terms, strict=True):
        if reading == _ANYTHING:
            matrix = matrix[:, :0]
        view = View.POSSIBLE if reading == _POSSIBLE else View.SURE
        formulas.append(tally.formulas(pick(matrix, rules), view))
    if within is not None:
        formulas.append(pick(within, rules))
    antecedent, succedent, *others = formulas
    return side_by_side(succedent, antecedent, *others)
