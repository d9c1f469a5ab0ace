"""Counting the rows on which two columns agree: both are high, or both low.

A value is high if its rank is above the middle of a reference sample. Whether a row agrees then
depends on nothing else, so two parts of that sample can be compared by Fisher's exact test.
"""

import numpy as np

from sqlguha.arrays import Array, changes, run_bounds
from sqlguha.logic.tables import Points


class Quadrants:
    """Of the samples that have any point.

    >>> keys = np.array([0b00_00, 0b01_10, 0b10_01, 0b11_11])
    >>> quadrants = Quadrants(Points(keys, weights=None, x_bits=2, y_bits=2))
    >>> quadrants.middles().tolist(), quadrants.counts(quadrants.middles()).tolist()
    ([[2, 2]], [[2, 2]])
    """

    def __init__(self, points: Points) -> None:
        keys = points.keys
        sample_numbers = keys >> (points.x_bits + points.y_bits)
        self._bounds = run_bounds(sample_numbers)
        self.samples = sample_numbers[self._bounds[:-1]]
        """The number that each sample has in the keys."""
        self._sample_of = np.cumsum(changes(sample_numbers)) - 1
        self._x = (keys >> points.y_bits) & ((1 << points.x_bits) - 1)
        self._y = keys & ((1 << points.y_bits) - 1)
        self._weights = np.ones(len(keys), np.int64) if points.weights is None else points.weights

    def middles(self) -> Array:
        """(samples, 2): the least high value of x, and of y."""
        return np.column_stack([self._least_high(self._x), self._least_high(self._y)])

    def counts(self, middles: Array) -> Array:
        """(samples, 2): the rows that agree, and those that do not."""
        least_high_x, least_high_y = middles[self._sample_of].T
        agrees = (self._x >= least_high_x) == (self._y >= least_high_y)
        agreeing = self._total(self._weights * agrees)
        return np.column_stack([agreeing, self._total(self._weights) - agreeing])

    def _total(self, of_points: Array) -> Array:
        return np.asarray(np.add.reduceat(of_points, self._bounds[:-1]))

    def _least_high(self, values: Array) -> Array:
        """The median, if more rows are below it than above it. Otherwise the next value."""
        order = np.lexsort((values, self._sample_of))
        rows = self._total(self._weights)
        halfway = np.cumsum(rows) - rows + (rows + 1) // 2
        medians = values[order[np.searchsorted(np.cumsum(self._weights[order]), halfway)]]
        sides = np.sign(values - medians[self._sample_of])
        return np.asarray(medians + (self._total(self._weights * sides) >= 0))
