"""The four-fold tables that arise when unknown values are filled in.

A row whose antecedent, succedent or condition is unknown may land in several places: a cell, or
outside the table (written `-`). It does so independently of other rows. Each function takes raw
cells, which `logic.tables` describes, and returns tables that some filling really gives.

Say that 8 rows meet both sides of a rule, and 2 meet its antecedent and have a blank succedent.
Those 2 land in a or in b:

>>> cells = np.zeros((3, 3, 2, 1), int)
>>> cells[TRUE, TRUE, TRUE] = 8
>>> cells[TRUE, UNKNOWN, TRUE] = 2
>>> np.ravel(corner(cells, WORST)).tolist(), np.ravel(corner(cells, BEST)).tolist()
([8, 2, 0, 0], [10, 0, 0, 0])
>>> sorted(every_filling(cells[..., 0], most=100).a.tolist())
[8, 9, 10]
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product
from math import prod

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table

Critical = Callable[[Array], list[Table]]
"""Picks the fillings on which a measure is at its lowest, or at its highest."""

TRUE, UNKNOWN, FALSE = range(3)
"""The positions along each of the first three axes of raw cells."""
_PLACES = "abcd-"
WORST = "bc-da"
BEST = "ad-bc"
"""These two are preferences: the places, in the order in which a row is sent to them."""

_LANDINGS = [
    (set(by_antecedent) & set(by_succedent)) | set(by_condition)
    for by_antecedent, by_succedent, by_condition in product(
        ("ab", "abcd", "cd"), ("ac", "abcd", "bd"), ("", "-")
    )
]
"""For each of the 18 raw cells, the places where its rows may land."""


@cache
def _routing(preference: str) -> Array:
    """Of shape (4, 18): 1 where a raw cell's rows go to a cell of the table."""
    targets = [min(landing, key=preference.index) for landing in _LANDINGS]
    return np.array([[target == cell for target in targets] for cell in "abcd"], float)


def corner(cells: Array, preference: str) -> Table:
    """Send each row to the first place in `preference` that it can reach."""
    return Table(*(_routing(preference) @ cells.reshape(18, -1)).astype(np.int64))


def corners(*preferences: str) -> Critical:
    return lambda cells: [corner(cells, preference) for preference in preferences]


emptiest = corners("-dcba", "-abcd", "-dbca", "-acbd")
"""Each margin at its smallest: if any filling leaves a measure undefined, one of these does."""


def without_unknowns(cells: Array) -> Table:
    """The table of the rows on which all three cedents are known. It is not a filling."""
    true_or_false = slice(TRUE, None, FALSE)
    return Table(*cells[true_or_false, true_or_false, TRUE].reshape(4, -1))


def with_negated_succedent(cells: Array) -> Array:
    return cells[:, ::-1]


def negated(critical: Critical) -> Critical:
    """The same choice, made for the rule whose succedent is negated."""

    def of_negation(cells: Array) -> list[Table]:
        tables = critical(with_negated_succedent(cells))
        return [Table(b, a, d, c) for a, b, c, d in tables]

    return of_negation


def _free_rows(cells: Array) -> Array:
    """Those with both sides unknown, which can land in any cell."""
    return np.asarray(cells[UNKNOWN, UNKNOWN].sum(axis=0))


def weakest(cells: Array) -> list[Table]:
    """The weakest association: a and d at their smallest, b and c as even as they can be."""
    a, b, c, d = corner(cells, WORST)
    moved = np.clip((b - c) // 2, 0, _free_rows(cells))
    return [Table(a, b - moved, c + moved, d)]


strongest = negated(weakest)


def diluted(cells: Array) -> list[Table]:
    """`weakest`, with and without the rows of a and of d whose condition is unknown."""
    [(a, b, c, d)] = weakest(cells)
    more_a = a + cells[TRUE, TRUE, UNKNOWN]
    more_d = d + cells[FALSE, FALSE, UNKNOWN]
    return [
        Table(a, b, c, d),
        Table(more_a, b, c, d),
        Table(a, b, c, more_d),
        Table(more_a, b, c, more_d),
    ]


def lowest_lift(cells: Array) -> list[Table]:
    """More rows in d only raise the lift."""
    return diluted(cells)[:2]


def favourable(cells: Array, a: Array) -> Table:
    """The table with the smallest b and c and the largest d, and with a as near `a` as it goes."""
    best = corner(cells, BEST)
    least_a = corner(cells, "-dabc").a
    a = np.clip(a, least_a, best.a).astype(np.int64)
    moved_to_d = np.minimum(_free_rows(cells), best.a - a)
    return Table(a, best.b, best.c, best.d + moved_to_d)


def highest_lift(cells: Array, base: int = 0) -> list[Table]:
    """Among the favourable tables with a ≥ base, those on either side of each peak of lift.

    Lift has one peak while a grows at no cost to d, and one, at a = √(bc), while a + d is fixed.
    """
    a, b, c, d = corner(cells, "da-bc").astype(float)
    bc = b * c
    with np.errstate(all="ignore"):
        free_peak = np.where(d > 0, (bc + np.sqrt(bc * bc + bc * d * (b + c + d))) / d, a)
    peaks = [np.minimum(free_peak, a), np.maximum(np.sqrt(bc), a)]
    return [
        favourable(cells, np.maximum(np.floor(peak) + step, base))
        for peak in peaks
        for step in (0, 1)
    ]


def either_sign(cells: Array) -> Array:
    """Whether the fillings reach from ad ≤ bc to ad ≥ bc."""
    lowest = weakest(cells)[0].astype(float).determinant
    highest = strongest(cells)[0].astype(float).determinant
    return np.asarray((lowest <= 0) & (highest >= 0))


def nearest_independence(cells: Array) -> list[Table]:
    """Change rows one by one from the worst filling to the best, and stop where ad passes bc."""
    counts = cells.reshape(18, -1)
    rows_before = np.cumsum(counts, axis=0) - counts

    def after(changes: Array) -> Table:
        changed = np.clip(changes - rows_before, 0, counts)
        return Table(*np.add(corner(changed, BEST), corner(counts - changed, WORST)))

    low = np.zeros(counts.shape[1], np.int64)
    high = counts.sum(axis=0)
    while (high - low > 1).any():
        middle = (low + high) // 2
        is_positive = after(middle).astype(float).determinant > 0
        low = np.where(is_positive, low, middle)
        high = np.where(is_positive, middle, high)
    return [after(low), after(high)]


_PLACE_SETS = [set(places) for size in range(1, 5) for places in combinations(_PLACES, size)]
"""The five single places come first."""
_CONFINED = np.array([[landing <= places for landing in _LANDINGS] for places in _PLACE_SETS], int)
"""Of shape (sets, 18): 1 where a raw cell's rows cannot leave a set of places."""
_MEMBERS = np.array([[place in places for place in _PLACES] for places in _PLACE_SETS], int)
"""Of shape (sets, 5)."""
_REACHES = np.array([[place in landing for landing in _LANDINGS] for place in _PLACES], int)
"""Of shape (5, 18): 1 where a raw cell's rows can land in a place."""


def every_filling(cells: Array, most: int) -> Table | None:
    """All the tables of one rule, or None if more than `most` would have to be tried.

    By Hall's theorem a table can be reached when each set of places holds at least the rows that
    can land nowhere else.
    """
    counts = cells.reshape(18)
    least_in_set = _CONFINED @ counts
    most_in_place = _REACHES @ counts
    ranges = [range(least_in_set[place], most_in_place[place] + 1) for place in range(5)]
    # The rows add up, so the place with the widest range follows from the other four.
    implied = max(range(5), key=lambda place: len(ranges[place]))
    ranges[implied] = range(1)
    if prod(map(len, ranges)) > most:
        return None
    candidates = np.array(np.meshgrid(*ranges)).reshape(5, -1)
    candidates[implied] = counts.sum() - candidates.sum(axis=0)
    reachable = (_MEMBERS @ candidates >= least_in_set[:, None]).all(axis=0)
    return Table(*candidates[:4, reachable])
