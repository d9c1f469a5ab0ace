"""The two sides of a contrast: a group, and the whole that it is a part of."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, pick
from sqlguha.logic.contrasts import ROUNDING, over
from sqlguha.logic.sums import Summed
from sqlguha.quantifiers.locations import Moments
from sqlguha.search.tally import Tally


class Sums(NamedTuple):
    """Each is (rules, columns)."""

    group: Array
    whole: Array

    @property
    def rest(self) -> Array:
        return np.asarray(self.whole - self.group)


class Sides(NamedTuple):
    """Matrices of formulas, with a row for each rule."""

    group: Array
    whole: Array
    possible: Array | None = None
    """Under `delete`, where the group's cedent is true or unknown. Unknown rows are left out."""

    def take(self, rules: Array) -> "Sides":
        possible = None if self.possible is None else pick(self.possible, rules)
        return Sides(pick(self.group, rules), pick(self.whole, rules), possible)

    def sums(self, tally: Tally, columns: Sequence[Summed]) -> Sums:
        group = sums_of(tally, self.group, columns)
        whole = sums_of(tally, self.whole, columns, repeats=True)
        if self.possible is not None:
            whole -= sums_of(tally, self.possible, columns) - group
        return Sums(group, whole)

    def sums_of_whole(self, tally: Tally, columns: Sequence[Summed]) -> Array:
        if self.possible is None:
            return sums_of(tally, self.whole, columns, repeats=True)
        return self.sums(tally, columns).whole


def sums_of(
    tally: Tally, formulas: Array, columns: Sequence[Summed], repeats: bool = False
) -> Array:
    """(rows of formulas, columns)"""
    if not len(formulas):
        return np.zeros((0, len(columns)))
    return np.column_stack(tally.sums(formulas, columns, repeats)).astype(float, copy=False)


def moments(sums: Array, largest_squares: Array | None = None) -> Moments:
    """From columns with the rows, the sum of some values, and that of their squares.

    Sums that came from a subtraction are only as precise as the `largest_squares` in it.
    """
    n, first, second = sums[:, :3].T
    mean = over(first, n)
    squares = second - first * mean
    noise = ROUNDING / 100 * (second if largest_squares is None else largest_squares)
    return Moments(n, mean, over(np.where(squares > noise, squares, 0), n - 1))
