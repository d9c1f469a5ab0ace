"""Four-fold tables, many at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sqlguha.arrays import Array

CELL_NAMES = [f"f{i}{j}{h}" for i in "1x0" for j in "1x0" for h in "1x"]
"""Raw cells are arrays of shape (3, 3, 2, rules): antecedent and succedent are 1, X or 0, and the
condition is 1 or X. These are their names, in that order."""


class Table(NamedTuple):
    """One array for each cell, with one entry for each rule."""

    a: Array
    b: Array
    c: Array
    d: Array

    @classmethod
    def of_margins(cls, a: Array, r: Array, k: Array, m: Array) -> "Table":
        return cls(a, r - a, k - a, m - r - k + a)

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        return cls(*np.concatenate([np.zeros((4, 0), np.int64), *tables], axis=1))

    @property
    def r(self) -> Array:
        return np.asarray(self.a + self.b)

    @property
    def s(self) -> Array:
        return np.asarray(self.c + self.d)

    @property
    def k(self) -> Array:
        return np.asarray(self.a + self.c)

    @property
    def l(self) -> Array:
        return np.asarray(self.b + self.d)

    @property
    def m(self) -> Array:
        return np.asarray(self.a + self.b + self.c + self.d)

    @property
    def determinant(self) -> Array:
        return np.asarray(self.a * self.d - self.b * self.c)

    def named(self) -> dict[str, Array]:
        """The cells and the margins."""
        return {name: getattr(self, name) for name in "abcdrsklm"}

    def take(self, rules: Array) -> "Table":
        return Table(*(cell[rules] for cell in self))

    def astype(self, kind: Any) -> "Table":
        """`float` for speed, or `object` for Python's unbounded integers."""
        return Table(*(cell.astype(kind, copy=False) for cell in self))

    def put(self, rules: Array, values: "Table") -> None:
        for cell, new in zip(self, values, strict=True):
            cell[rules] = new


class Points(NamedTuple):
    """The pairs of values of two columns in several samples of rows."""

    keys: Array
    """Ascending. From the highest bits down: the sample, the rank of x, and the rank of y."""
    weights: Array | None
    """How many rows each key stands for, unless that is always 1. Keys may repeat."""
    x_bits: int
    y_bits: int
