"""The raw cells of rules that unknown values touch."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from sqlguha.arrays import Array, any_in_row, distinct_sets, pick, side_by_side, stack_padded
from sqlguha.logic.literals import View
from sqlguha.logic.rules import ROLES
from sqlguha.logic.tables import Table
from sqlguha.search.tally import Tally

_SURE, _POSSIBLE, _ANY = range(3)
_FEW = 4


def raw_cells(
    tally: Tally, cedents: Mapping[str, Array], sure: Table | None, within: Array | None = None
) -> Array:
    """Cells of shape (3, 3, 2, rules). `sure` is the table of the sure view, if it is known.

    The rows on which a cedent is sure, possible or anything are nested, so the cells are
    differences of conjunctions' counts. A cedent with no unknown value needs no second count.
    Only the rows count on which the formulas `within` are true.
    """
    terms = [cedents[role] for role in ROLES]
    blurred = [any_in_row(tally.blurred[matrix]) for matrix in terms]
    nested = np.zeros((3, 3, 2, len(terms[0])), np.int64)
    known = {}
    if sure is not None:
        known = {(0, 0, 0): sure.a, (0, 2, 0): sure.r, (2, 0, 0): sure.k, (2, 2, 0): sure.m}
    # One job for each reading of the succedent lets the counter keep to that reading's rows.
    # With many succedents, one job in all counts the conjunctions that they share just once.
    varied = len(distinct_sets(cedents["succedent"])[1]) > _FEW
    for succedent in [range(3)] if varied else [[0], [1], [2]]:
        asked: dict[tuple[int, int, int], Array] = {}
        conjunctions = []
        for readings in product(range(3), succedent, range(2)):
            if readings in known:
                nested[readings] = known[readings]
                continue
            needed = np.ones(len(terms[0]), bool)
            for reading, has_unknown in zip(readings, blurred, strict=True):
                needed &= has_unknown | (reading != _POSSIBLE)
            asked[readings] = rules = np.flatnonzero(needed)
            columns = [
                tally.formulas(
                    pick(matrix if reading != _ANY else matrix[:, :0], rules), View(reading % _ANY)
                )
                for reading, matrix in zip(readings, terms, strict=True)
            ]
            columns += [] if within is None else [pick(within, rules)]
            conjunctions.append(side_by_side(columns[1], columns[0], *columns[2:]))
        ends = np.cumsum([len(rules) for rules in asked.values()])
        counts = np.split(tally.count(stack_padded(conjunctions), varied), ends[:-1])
        for (readings, rules), found in zip(asked.items(), counts, strict=True):
            nested[readings][rules] = found
    for axis, has_unknown in enumerate(blurred):
        view = np.moveaxis(nested, axis, 0)
        view[_POSSIBLE] = np.where(has_unknown, view[_POSSIBLE], view[_SURE])
    for axis in range(3):
        nested = np.diff(nested, axis=axis, prepend=0)
    return nested
