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
        for boxes, attributes in _in_passes(wanted):
            if len(boxes) > 1:
                variances, of_attributes = self._within_literals(boxes, attributes)
            else:
                variances, of_attributes = self._within_box(boxes[0], attributes)
            for attribute, of_boxes in zip(attributes, of_attributes, strict=True):
                found.setdefault(attribute, []).extend(zip(boxes, of_boxes, variances, strict=True))
        stacked = {}
        for attribute, entries in found.items():
            its_boxes, packed, its_variances = zip(*entries, strict=True)
            rows, sums = _unpacked(np.array(packed))
            histograms = Histograms(rows, sums, np.array(its_variances), Size())
            stacked[attribute] = list(its_boxes), histograms
        return stacked

    def _within_box(self, box: Box, attributes: Sequence[Attribute]) -> tuple[Array, list[Array]]:
        """(1,): its variance; and for each attribute, (1, categories): the packed sums."""
        places = self.places(box)
        values = self._values.take(places)
        variance = _variance(np.array([len(places)]), values.sum(), values @ values)
        values += _ROW
        packed = []
        for attribute in attributes:
            codes = self._sketch.codes[attribute.number].take(places)
            packed.append(np.bincount(codes, values, attribute.unknown_code + 1)[None, :-1])
        return variance, packed

    def _within_literals(
        self, boxes: Sequence[Box], attributes: Sequence[Attribute]
    ) -> tuple[Array, list[Array]]:
        """The same for boxes that are each one literal of the same attribute, in one pass.

        That attribute's codes fall into a few *kinds*, on which the same literals are true.
        """
        literals = [literal for box in boxes for literal in box]
        truth = np.array([_truth(literal) for literal in literals])
        true_on_kind, kind_of_code = np.unique(truth, axis=1, return_inverse=True)
        kind_count = true_on_kind.shape[1]
        kinds = kind_of_code.ravel().take(self._sketch.codes[literals[0].attribute.number])
        values = self._values + _ROW
        rows, sums = _unpacked(true_on_kind @ np.bincount(kinds, values, kind_count))
        squares = true_on_kind @ np.bincount(kinds, self._values**2, kind_count)
        packed = []
        for attribute in attributes:
            size = attribute.unknown_code + 1
            cells = kinds * size + self._sketch.codes[attribute.number]
            cube = np.bincount(cells, values, kind_count * size).reshape(kind_count, size)
            packed.append(true_on_kind @ cube[:, :-1])
        return _variance(rows, sums, squares), packed

    @cached_property
    def of_all_rows(self) -> dict[Attribute, tuple[list[Box], Histograms]]:
        return self.histograms([(frozenset(), self.attributes)])

    def alone(self, literal: Literal) -> tuple[float, float]:
        """The rows of one literal, and the sum of their values."""
        if literal not in self._alone:
            _, histograms = self.of_all_rows[literal.attribute]
            inside = _truth(literal)[:-1]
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


def _in_passes(
    wanted: Sequence[tuple[Box, Sequence[Attribute]]],
) -> list[tuple[list[Box], Sequence[Attribute]]]:
    """Single literals of one attribute go together, if the same histograms are wanted of them."""
    passes: dict[object, tuple[list[Box], Sequence[Attribute]]] = {}
    for box, attributes in wanted:
        key: object = box
        if len(box) == 1 and len(attributes) > 1:
            key = (next(iter(box)).attribute, *attributes)
        boxes, _ = passes.setdefault(key, ([], attributes))
        boxes.append(box)
    return list(passes.values())


def _truth(literal: Literal) -> Array:
    """(codes,): whether it is true on each category, and then on unknown values."""
    truth = np.full(literal.attribute.unknown_code + 1, literal.negated)
    truth[list(literal.coefficient)] = not literal.negated
    truth[-1] = False
    return truth


def _unpacked(packed: Array) -> tuple[Array, Array]:
    """The rows, and the sums of their values."""
    rows = np.round(packed / _ROW)
    return rows, packed - rows * _ROW


def _variance(rows: Array, sums: Array, squares: Array) -> Array:
    rows = np.maximum(rows, 1)
    return np.asarray(squares / rows - (sums / rows) ** 2)
