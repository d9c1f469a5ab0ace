"""What each row adds to the sums of a contrast search. A survey of the metric decides that.

| Sums | Wanted for |
|---|---|
| the values less a centre, and their squares | every rule's figures |
| their third and fourth powers | Welch's test under a correction |
| the values with wild ones capped | comparing means that no single row can turn round |
| normal scores, and their powers | the test `normal_scores` |
| the squares above and below the mean | the optimistic estimate |
"""

from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.contrasts import Comparison
from sqlguha.logic.numbers import Numbers, is_known
from sqlguha.logic.sums import ROWS, Summed

KNOWN = Summed("known_rows", whole=True)
POWERS = tuple(Summed(f"power{power}", whole=False) for power in (1, 2, 3, 4))
SCORE_POWERS = tuple(Summed(f"score{power}", whole=False) for power in (1, 2, 3, 4))
CAPPED = Summed("capped", whole=False)
ABOVE = Summed("squares_above", whole=False)
BELOW = Summed("squares_below", whole=False)
GRADE = "grade"
"""The column that holds a row's normal score, in whole steps."""

_STEPS_IN_A_DEVIATION = 64
_GRADE_SHARES = [NormalDist().cdf(quarters / 4) for quarters in range(-13, 14)]
_EXTREME_SHARE = 0.001
_FEWEST_EXTREME = 2
_FEWEST_TO_CAP = 20
_RANGES_TO_A_CAP = 3


def extreme_share(rows: int) -> float:
    """The share of the values at each end among which wild ones are looked for."""
    return max(_EXTREME_SHARE, (_FEWEST_EXTREME + 0.5) / rows) if rows >= _FEWEST_TO_CAP else 0


def caps(low: float, high: float) -> tuple[float, float]:
    """Beyond these a value is wild, if all but the extreme ones lie from `low` to `high`."""
    if not low < high:
        return -np.inf, np.inf
    margin = _RANGES_TO_A_CAP * (high - low)
    return low - margin, high + margin


def capped_values(values: Array) -> Array:
    """Some known values, with the wild ones capped."""
    if not len(values):
        return values
    share = extreme_share(len(values))
    low, high = np.quantile(values, [share, 1 - share], method="inverted_cdf")
    return np.asarray(np.clip(values, *caps(low, high)))


def normal_scores(values: Array) -> Array:
    """Those of some known values, graded as a search grades them."""
    if not len(values):
        return values
    cuts = _cuts(np.quantile(values, _GRADE_SHARES, method="inverted_cdf").tolist())
    grades = np.searchsorted(cuts, values, side="right")
    return np.asarray(_steps(np.bincount(grades))[grades] / _STEPS_IN_A_DEVIATION)


def _cuts(quantiles: Sequence[float]) -> list[float]:
    """A value that fills more than one quantile gets a grade to itself."""
    cuts, repeats = np.unique(quantiles, return_counts=True)
    heavy = cuts[repeats > 1]
    just_above = heavy + np.maximum(np.abs(heavy) * 1e-14, 1e-100)
    return [float(cut) for cut in np.union1d(cuts, just_above)]


def _steps(rows: Array) -> Array:
    """For grades with so many rows, the mean of the part of the normal curve that each takes.

    >>> (_steps(np.array([50, 0, 50])) / _STEPS_IN_A_DEVIATION).round(1).tolist()
    [-0.8, 0.0, 0.8]
    """
    curve = NormalDist()
    total = int(rows.sum())
    reaches = np.cumsum([0, *rows]).tolist()
    heights = [curve.pdf(curve.inv_cdf(r / total)) if 0 < r < total else 0 for r in reaches]
    means = -np.diff(heights) * total / np.maximum(rows, 1)
    return np.asarray(np.rint(means * _STEPS_IN_A_DEVIATION).astype(int))


class Range(NamedTuple):
    low: float
    high: float


class _Order(NamedTuple):
    """What one sort of the values tells."""

    all: Range
    usual: Range
    """Without the extreme ones."""
    quantiles: list[float]
    """At the shares that part the grades."""


class Survey:
    """The metric on one sample. Each question is asked of its rows at most once."""

    def __init__(self, numbers: Numbers, comparison: Comparison, rows: int) -> None:
        self._numbers = numbers
        self.value = "x0" if len(comparison.columns) == 1 else "(x0 - x1)"
        """Its SQL."""
        baseline = comparison.baseline
        self.centre = numbers.centre(self.value) if baseline is None else baseline
        self._centred = f"({self.value} - {numbers.constant(self.centre)})"
        known, total = numbers.totals([is_known(self.value), self._centred])
        self.known = int(known)
        self.mean = total / max(1, known)
        """Less the centre, as all the sums are."""
        self.has_blanks = self.known < rows
        self.counted = KNOWN if self.has_blanks else ROWS
        """The column that counts the rows which have a value."""

    @cached_property
    def _order(self) -> _Order:
        share = extreme_share(self.known)
        shares = [0, 1, share, 1 - share, *_GRADE_SHARES]
        found = np.nan_to_num(self._numbers.quantiles(self.value, shares)).tolist()
        return _Order(Range(*found[:2]), Range(*found[2:4]), found[4:])

    @property
    def centred_range(self) -> Range:
        return Range(*(end - self.centre for end in self._order.all))

    def powers(self, highest: int) -> dict[Summed, str]:
        addends = _powers(POWERS[:highest], self._centred)
        if self.has_blanks:
            addends[KNOWN] = is_known(self.value)
        return addends

    def capped(self) -> dict[Summed, str]:
        """Nothing, if no value is wild."""
        low, high = caps(*self._order.usual)
        if low <= self._order.all.low and self._order.all.high <= high:
            return {}
        floor, ceiling = (self._numbers.constant(cap - self.centre) for cap in (low, high))
        away = self._centred
        cases = f"when {away} < {floor} then {floor} when {away} > {ceiling} then {ceiling}"
        return {CAPPED: f"case {cases} else {away} end"}

    def one_sided_squares(self) -> dict[Summed, str]:
        away = f"({self._centred} - {self._numbers.constant(self.mean)})"
        return {
            ABOVE: f"case when {away} > 0 then {away} * {away} end",
            BELOW: f"case when {away} < 0 then {away} * {away} end",
        }

    def score_powers(self) -> dict[Summed, str]:
        """They read the column `GRADE`."""
        step = self._numbers.constant(1 / _STEPS_IN_A_DEVIATION)
        return _powers(SCORE_POWERS, f"({GRADE} * {step})")

    @cached_property
    def _grading(self) -> tuple[list[float], Array]:
        """The cuts, and the steps of each grade."""
        cuts = _cuts(self._order.quantiles)
        grades, rows = self._numbers.distribution(self._by_grade(cuts, range(len(cuts) + 1)))
        return cuts, _steps(np.bincount(grades.astype(int), rows, len(cuts) + 1).astype(int))

    def grade(self) -> str:
        """The SQL of the column `GRADE`."""
        cuts, steps = self._grading
        return self._by_grade(cuts, steps.tolist())

    @property
    def score_range(self) -> Range:
        _, steps = self._grading
        return Range(steps.min() / _STEPS_IN_A_DEVIATION, steps.max() / _STEPS_IN_A_DEVIATION)

    def _by_grade(self, cuts: Sequence[float], results: Sequence[int]) -> str:
        return f"case when {self.value} is not null then {self._by_halving(cuts, results)} end"

    def _by_halving(self, cuts: Sequence[float], results: Sequence[int]) -> str:
        if not cuts:
            return str(results[0])
        half = len(cuts) // 2
        above = self._by_halving(cuts[half + 1 :], results[half + 1 :])
        below = self._by_halving(cuts[:half], results[: half + 1])
        cut = self._numbers.constant(cuts[half])
        return f"case when {self.value} >= {cut} then {above} else {below} end"


def _powers(columns: Sequence[Summed], sql: str) -> dict[Summed, str]:
    return {summed: " * ".join([sql] * power) for power, summed in enumerate(columns, 1)}
