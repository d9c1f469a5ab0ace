"""Histograms of a sketch's values within conjunctions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.sketch import Sketch
from sqlguha.scouting.aims import Aim
from sqlguha.scouting.picking import Histograms, Size

Box = frozenset[Literal]
"""A conjunction of literals of different attributes."""


_STEP = 2.0**-13
"""Values are multiples of this. Their sums are then exact, whatever the order of the rows."""
_ROW = 2.0**20
"""It is added to each value, so that one sum holds both a number of rows and their total.

No total comes near it, since values with a variance of 1 add up to no more than their number.
"""


class Rows:
    """Some rows of a sketch with a value for each, centred on 0 and scaled to a variance of 1."""

    def __init__(self, sketch: Sketch, attributes: Sequence[Attribute], aim: Aim) -> None:
        self.attributes = attributes
        counted = aim.counted
        chosen = aim.values[counted].astype(float)
        self._share_of_hits = float(chosen.mean()) if aim.are_hits and len(chosen) else None
        self.count = len(chosen)
        self.varies = bool(self.count and chosen.min() < chosen.max())
        if self.varies:
            chosen /= np.abs(chosen).max()  # so that no square overflows
            ordered = np.sort(chosen)
            chosen = np.round((chosen - ordered.mean()) / ordered.std() / _STEP) * _STEP
        self._values = chosen
        codes = {one.number: sketch.codes[one.number][counted] for one in attributes}
        self._sketch = Sketch(self.count, sketch.share, codes)
        self._rows_of: dict[Literal, Array] = {}
        self._alone: dict[Literal, tuple[float, float]] = {}

    def signed(self, histograms: Histograms, sign: int) -> Histograms:
        """In which high values are sought. With a sign of -1, those are the low ones."""
        size = Size()
        if self._share_of_hits is not None:
            share = self._share_of_hits if sign > 0 else 1 - self._share_of_hits
            size = Size(share, (share * (1 - share)) ** 0.5)
        return histograms._replace(sums=sign * histograms.sums, size=size)

    def _bits(self, literal: Literal) -> Array:
        if literal not in self._rows_of:
            self._rows_of[literal] = np.packbits(self._sketch.rows_of(literal))
        return self._rows_of[literal]

    def size(self, box: Box) -> int:
        """How many rows meet a box that is not empty."""
        return int(np.bitwise_count(self._bits_of(box)).sum())

    def _bits_of(self, box: Box) -> Array:
        return np.asarray(np.bitwise_and.reduce([self._bits(literal) for literal in box]))

    def places(self, box: Box) -> Array:
        """Of the rows that meet it."""
        if not box:
            return np.arange(self.count)
        return np.flatnonzero(np.unpackbits(self._bits_of(box), count=self.count).view(bool))

    def histograms(
        self, wanted: Sequence[tuple[Box, Sequence[Attribute]]]
    ) -> dict[Attribute, tuple[list[Box], Histograms]]:
        """Within each box, of some attributes. For each attribute, its boxes and their figures."""
        found: dict[Attribute, list[tuple[Box, Array, float]]] = {}
        for box, attributes in wanted:
            places = self.places(box)
            values = self._values.take(places)
            count = max(1, len(places))
            variance = values @ values / count - (values.sum() / count) ** 2
            values += _ROW
            for attribute in attributes:
                codes = self._sketch.codes[attribute.number].take(places)
                both = np.bincount(codes, values, attribute.unknown_code + 1)[:-1]
                found.setdefault(attribute, []).append((box, both, variance))
        stacked = {}
        for attribute, entries in found.items():
            boxes, of_boxes, variances = zip(*entries, strict=True)
            rows = np.round(np.array(of_boxes) / _ROW)
            sums = np.array(of_boxes) - rows * _ROW
            stacked[attribute] = list(boxes), Histograms(rows, sums, np.array(variances), Size())
        return stacked

    @cached_property
    def of_all_rows(self) -> dict[Attribute, tuple[list[Box], Histograms]]:
        return self.histograms([(frozenset(), self.attributes)])

    def alone(self, literal: Literal) -> tuple[float, float]:
        """The rows of one literal, and the sum of their values."""
        if literal not in self._alone:
            _, histograms = self.of_all_rows[literal.attribute]
            inside = np.full(literal.attribute.unknown_code, literal.negated)
            inside[list(literal.coefficient)] = not literal.negated
            self._alone[literal] = histograms.rows[0] @ inside, histograms.sums[0] @ inside
        return self._alone[literal]

    def explained(self, attribute: Attribute) -> float:
        """The share of the values' variance that an attribute's categories and blanks explain.

        It is adjusted for their number, so that it is about 0 by chance.
        """
        codes = self._sketch.codes[attribute.number]
        rows = np.bincount(codes)
        sums = np.bincount(codes, self._values)[rows > 0]
        free = self.count - len(sums)
        if not self.varies or 2 * free < self.count:
            return 0.0
        unexplained = 1 - float((sums * sums / rows[rows > 0]).sum()) / self.count
        return 1 - unexplained * (self.count - 1) / free
