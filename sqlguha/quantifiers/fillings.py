"""The four-fold tables that arise when unknown values are filled in.

A row whose antecedent, succedent or condition is unknown may land in several cells, or outside
the table (written `-`), independently of other rows. Each function takes raw cells and returns
tables that some filling really gives.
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

WORST, BEST = "bc-da", "ad-bc"

# Where the rows of each raw cell may land.
_LANDINGS = [
    (set(antecedent) & set(succedent)) | set(condition)
    for antecedent, succedent, condition in product(
        ("ab", "abcd", "cd"), ("ac", "abcd", "bd"), ("", "-")
    )
]


@cache
def _routing(preference: str) -> Array:
    targets = [min(landing, key=preference.index) for landing in _LANDINGS]
    return np.array([[target == cell for target in targets] for cell in "abcd"], float)


def corner(cells: Array, preference: str) -> Table:
    """Send each row to the first place in `preference` that it can reach."""
    return Table(*(_routing(preference) @ cells.reshape(18, -1)).astype(np.int64))


def corners(*preferences: str) -> Critical:
    return lambda cells: [corner(cells, preference) for preference in preferences]


emptiest = corners("-dcba", "-abcd", "-dbca", "-acbd")
"""Each margin at its smallest: if any filling leaves a measure undefined, one of these does."""


def negated(critical: Critical) -> Critical:
    """The same choice, made for the rule whose succedent is negated."""
    return lambda cells: [Table(t.b, t.a, t.d, t.c) for t in critical(cells[:, ::-1])]


def weakest(cells: Array) -> list[Table]:
    """The weakest association: a and d at their smallest, b and c as even as they can be."""
    a, b, c, d = corner(cells, WORST)
    moved = np.clip((b - c) // 2, 0, cells[1, 1].sum(axis=0))
    return [Table(a, b - moved, c + moved, d)]


strongest = negated(weakest)


def diluted(cells: Array) -> list[Table]:
    """`weakest`, with and without the rows of a and of d whose condition is unknown."""
    [(a, b, c, d)] = weakest(cells)
    return [Table(x, b, c, y) for y in (d, d + cells[2, 2, 1]) for x in (a, a + cells[0, 0, 1])]


def lowest_lift(cells: Array) -> list[Table]:
    return diluted(cells)[:2]


def favourable(cells: Array, a: Array) -> Table:
    """The table with the smallest b and c and the largest d, and with a as near `a` as it goes."""
    most = corner(cells, BEST)
    shared = cells[1, 1].sum(axis=0)
    a = np.clip(a, corner(cells, "-dabc").a, most.a).astype(np.int64)
    return Table(a, most.b, most.c, most.d + np.minimum(shared, most.a - a))


def highest_lift(cells: Array, base: int = 0) -> list[Table]:
    """Among the favourable tables with a ≥ base, those on either side of each peak of lift.

    Lift has one peak while a grows at no cost to d, and one, at a = √(bc), while a + d is fixed.
    """
    a, b, c, d = corner(cells, "da-bc").astype(float)
    bc = b * c
    with np.errstate(all="ignore"):
        free_peak = np.where(d > 0, (bc + np.sqrt(bc * bc + bc * d * (b + c + d))) / d, a)
    peaks = np.minimum(free_peak, a), np.maximum(np.sqrt(bc), a)
    return [
        favourable(cells, np.maximum(np.floor(peak) + step, base))
        for peak in peaks
        for step in (0, 1)
    ]


def either_sign(cells: Array) -> Array:
    """Whether the fillings reach from ad ≤ bc to ad ≥ bc."""
    low, high = (tables[0].astype(float) for tables in (weakest(cells), strongest(cells)))
    return np.asarray((low.determinant <= 0) & (high.determinant >= 0))


def nearest_independence(cells: Array) -> list[Table]:
    """Change rows one by one from the worst filling to the best, and stop where ad passes bc."""
    flat = cells.reshape(18, -1)
    before = np.cumsum(flat, axis=0) - flat

    def after(changes: Array) -> Table:
        changed = np.clip(changes - before, 0, flat)
        return Table(*np.add(corner(changed, BEST), corner(flat - changed, WORST)))

    low, high = np.zeros(flat.shape[1], np.int64), flat.sum(axis=0)
    while (high - low > 1).any():
        middle = (low + high) // 2
        positive = after(middle).astype(float).determinant > 0
        low, high = np.where(positive, low, middle), np.where(positive, middle, high)
    return [after(low), after(high)]


_PLACES = [set(places) for size in range(1, 5) for places in combinations("abcd-", size)]
_CONFINED = np.array([[landing <= places for landing in _LANDINGS] for places in _PLACES], int)
_MEMBERS = np.array([[place in places for place in "abcd-"] for places in _PLACES], int)


def every_filling(cells: Array, most: int) -> Table | None:
    """All the tables of one rule, or None if more than `most` would have to be tried.

    By Hall's theorem a table can be reached when each set of places holds at least the rows that
    can land nowhere else.
    """
    flat = cells.reshape(18)
    least = _CONFINED @ flat
    reach = np.array([[place in landing for landing in _LANDINGS] for place in "abcd-"]) @ flat
    ranges = [range(low, high + 1) for low, high in zip(least[:5], reach, strict=True)]
    implied = max(range(5), key=lambda place: len(ranges[place]))
    ranges[implied] = range(1)
    if prod(map(len, ranges)) > most:
        return None
    points = np.array(np.meshgrid(*ranges)).reshape(5, -1)
    points[implied] = flat.sum() - points.sum(axis=0)
    return Table(*points[:4, (_MEMBERS @ points >= least[:, None]).all(axis=0)])
