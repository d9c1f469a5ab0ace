"""The literal of one attribute that best sets apart the high values among some rows.

The rows are those of a *parent*, a conjunction to which the literal would be added. All that
matters of them is a histogram: for each category, the rows and the sum of their values. A literal's
*gain* is the square of the z-score between its rows and the parent's others. From that comes twice
the logarithm of its charge, so a rich literal must beat a plain one by more than chance would.

Many parents are handled at once. Arrays have the shape (parents, categories) or (parents, options).
"""

from abc import ABC, abstractmethod
from math import log
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.cedents import Choice
from sqlguha.logic.families import MOST_NAMED, Intervals, Subsets
from sqlguha.logic.literals import Literal, View
from sqlguha.logic.rounding import digits

_COARSE_EDGES = 28
_ROUNDING = 1e-4
_LOSS_FOR_A_DIGIT = 0.006
"""A cut with one more digit must gain this much more."""


class Histograms(NamedTuple):
    rows: Array
    sums: Array
    variance: Array
    """(parents,): of the values in each."""
    size: "Size"


class Size(NamedTuple):
    """What must reach the least size, as a multiple of a group's rows plus one of its sum.

    That is its rows; or, if the values were 0 and 1 before they were scaled, its rows with a 1.
    """

    of_rows: float = 1.0
    of_sum: float = 0.0


class Pick(NamedTuple):
    literal: Literal
    gain: float
    rows: float
    total: float
    """Of the values, on the rows of the parent that meet the literal."""


class _Options(NamedTuple):
    """Literals to choose among."""

    rows: Array
    sums: Array
    charge: Array | float
    """Twice the logarithm."""
    handicap: Array | float = 1.0


class Picker(ABC):
    def __init__(self, choice: Choice, least: float) -> None:
        """A literal must leave a group of at `least` that `Size`, which is 1 or more."""
        self.attribute = choice.attribute
        self._least = least

    @abstractmethod
    def best(self, histograms: Histograms) -> list[Pick | None]:
        """For each parent. None if no literal raises its mean."""

    def seeds(self, rows: Array) -> list[Literal]:
        """Parents to try whatever their values, since two attributes may matter only together.

        `rows` has those of each category.
        """
        return []

    def _gains(self, histograms: Histograms, options: _Options) -> Array:
        whole = histograms.rows.sum(axis=1, keepdims=True)
        mean = histograms.sums.sum(axis=1, keepdims=True) / np.maximum(whole, 1)
        excess = options.sums - options.rows * mean
        spread = options.rows * (whole - options.rows)
        spread *= histograms.variance[:, None] / np.maximum(whole, 1)
        sizes = options.rows * histograms.size.of_rows + options.sums * histograms.size.of_sum
        is_possible = (sizes > self._least - 0.5) & (spread > 0) & (excess > _ROUNDING)
        gains = np.full(excess.shape, -np.inf)
        np.divide(excess * excess, spread, out=gains, where=is_possible)
        return np.asarray(gains * options.handicap - options.charge)

    def _winners(self, histograms: Histograms, options: _Options) -> list[tuple[int, Array] | None]:
        """For each parent, the place of its best option, with that one's gain, rows and total."""
        if not options.rows.shape[1]:
            return [None] * len(histograms.rows)
        gains = self._gains(histograms, options)
        best = gains.argmax(axis=1)
        parents = np.arange(len(best))
        figures = np.column_stack([one[parents, best] for one in (gains, *options[:2])])
        return [
            (place, row) if row[0] > -np.inf else None
            for place, row in zip(best.tolist(), figures, strict=True)
        ]


def picker_for(choice: Choice, least: float) -> Picker:
    if isinstance(choice.family, Intervals):
        return _IntervalPicker(choice, choice.family, least)
    if isinstance(choice.family, Subsets):
        return _SubsetPicker(choice, choice.family, least)
    return _ListPicker(choice, least)


class _ListPicker(Picker):
    """Among literals that the task lists."""

    def __init__(self, choice: Choice, least: float) -> None:
        super().__init__(choice, least)
        self._literals = list(choice.literals)

    def best(self, histograms: Histograms) -> list[Pick | None]:
        def of_literals(by_category: Array) -> Array:
            sums = np.zeros((len(by_category), len(self._literals)))
            for place, literal in enumerate(self._literals):
                named = by_category[:, literal.coefficient].sum(axis=1)
                sums[:, place] = by_category.sum(axis=1) - named if literal.negated else named
            return sums

        options = _Options(of_literals(histograms.rows), of_literals(histograms.sums), charge=0.0)
        return [
            Pick(self._literals[winner[0]], *winner[1]) if winner else None
            for winner in self._winners(histograms, options)
        ]

    def seeds(self, rows: Array) -> list[Literal]:
        def size(literal: Literal) -> int:
            return literal.atom(View.SURE).rows(self.attribute.rows, self.attribute.total)

        return sorted(self._literals, key=size, reverse=True)[:MOST_NAMED]


class _SubsetPicker(Picker):
    """The best subset of any size is a run at one end, once the categories are in order."""

    def __init__(self, choice: Choice, family: Subsets, least: float) -> None:
        super().__init__(choice, least)
        self._family = family

    def best(self, histograms: Histograms) -> list[Pick | None]:
        rows, sums = histograms[:2]
        size = rows.shape[1]
        named = min(MOST_NAMED, size // 2)
        if not named:
            return [None] * len(rows)
        whole = rows.sum(axis=1, keepdims=True)
        total = sums.sum(axis=1, keepdims=True)
        excess = sums - rows * total / np.maximum(whole, 1)
        # By their means, but with those of a few rows drawn in, as chance may have put them there.
        order = np.argsort(-excess / (rows + self._least), axis=1, kind="stable")
        highest = order[:, :named]
        lowest = order[:, : -named - 1 : -1]

        def of_runs(by_category: Array, of_all: Array) -> Array:
            taken = np.take_along_axis(by_category, highest, 1).cumsum(axis=1)
            left_out = np.take_along_axis(by_category, lowest, 1).cumsum(axis=1)
            return np.hstack([taken, of_all - left_out])

        charges = [2 * log(self._family.charges[count]) for count in range(1, named + 1)]
        options = _Options(of_runs(rows, whole), of_runs(sums, total), np.array(charges * 2))
        picks: list[Pick | None] = []
        for parent, winner in enumerate(self._winners(histograms, options)):
            if winner is None:
                picks.append(None)
                continue
            place, figures = winner
            taken = place + 1 if place < named else size - (place - named + 1)
            codes = tuple(sorted(order[parent, :taken].tolist()))
            picks.append(Pick(self._family.literal(codes), *figures))
        return picks

    def seeds(self, rows: Array) -> list[Literal]:
        largest = np.argsort(-rows, kind="stable")[:MOST_NAMED] if len(rows) > 1 else rows[:0]
        return [self._family.literal((code,)) for code in largest.tolist()]


class _IntervalPicker(Picker):
    """Tries every one-sided cut. Inner intervals are tried coarsely, and then around the best.

    An interval runs from one *edge* to a later one. Edge i comes before category i.
    """

    def __init__(self, choice: Choice, family: Intervals, least: float) -> None:
        super().__init__(choice, least)
        self._family = family
        size = family.size
        self._stride = -(-size // _COARSE_EDGES) or 1
        coarse = np.arange(1, size, self._stride)
        lower, upper = np.triu_indices(len(coarse), 1)
        self._coarse = coarse[lower], coarse[upper]
        cuts = np.arange(1, size)
        starts = [np.zeros_like(cuts), cuts]
        stops = [cuts, np.full_like(cuts, size)]
        if self.attribute.apart:
            starts.append(np.array([size]))
            stops.append(np.array([size + 1]))
        self._plain = np.concatenate(starts), np.concatenate(stops)
        self._digits = np.zeros(size + 2)
        if scale := self.attribute.scale:
            self._digits[1:size] = [digits(cut) for cut in scale.cuts]

    def best(self, histograms: Histograms) -> list[Pick | None]:
        parents = len(histograms.rows)
        rows_before, sums_before = (
            np.hstack([np.zeros((parents, 1)), by_category.cumsum(axis=1)])
            for by_category in histograms[:2]
        )
        size = self._family.size
        plain_charge = 2 * log(self._family.plain_charge)
        inner_charge = 2 * log(self._family.inner_charge)

        def options(starts: Array, stops: Array) -> _Options:
            def between(before: Array) -> Array:
                if starts.ndim == 1:
                    return np.asarray(before[:, stops] - before[:, starts])
                up_to_stop = np.take_along_axis(before, stops, 1)
                return np.asarray(up_to_stop - np.take_along_axis(before, starts, 1))

            is_inner = (starts > 0) & (stops < size)
            charge = np.where(is_inner, inner_charge, plain_charge)
            handicap = 1 - _LOSS_FOR_A_DIGIT * (self._digits[starts] + self._digits[stops])
            return _Options(between(rows_before), between(sums_before), charge, handicap)

        starts, stops = (np.tile(edges, (parents, 1)) for edges in self._plain)
        if len(self._coarse[0]):
            best = self._gains(histograms, options(*self._coarse)).argmax(axis=1)
            near = np.arange(1 - self._stride, self._stride)
            near_starts = self._coarse[0][best, None] + np.repeat(near, len(near))
            near_stops = self._coarse[1][best, None] + np.tile(near, len(near))
            starts = np.hstack([starts, near_starts.clip(0, size)])
            stops = np.hstack([stops, near_stops.clip(0, size)])
        picks: list[Pick | None] = []
        for parent, winner in enumerate(self._winners(histograms, options(starts, stops))):
            if winner is None:
                picks.append(None)
                continue
            place, figures = winner
            picks.append(Pick(self._run(starts[parent, place], stops[parent, place]), *figures))
        return picks

    def _run(self, start: int, stop: int) -> Literal:
        return Literal(self.attribute, tuple(range(start, stop)), False)

    def seeds(self, rows: Array) -> list[Literal]:
        """The two halves."""
        size = self._family.size
        if size < 2:
            return []
        before = rows[: size - 1].cumsum()
        middle = int(np.abs(before - rows.sum() / 2).argmin()) + 1
        return [self._run(0, middle), self._run(middle, size)]
