"""Four-fold tables, many at a time. A rule's table counts its rows by which sides they meet:

                    succedent   no succedent
    antecedent          a            b          r
    no antecedent       c            d          s
                        k            l          m

>>> table = Table(*np.array([[30], [10], [20], [40]]))
>>> table.r.tolist(), table.k.tolist(), table.m.tolist()
([40], [50], [100])
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array

CELL_NAMES = [
    f"f{antecedent}{succedent}{condition}"
    for antecedent in "1x0"
    for succedent in "1x0"
    for condition in "1x"
]
"""Raw cells count the rows of rules that blanks touch, in an array of shape (3, 3, 2, rules).

The antecedent and the succedent are each true (1), unknown (x) or false (0). The condition is true
or unknown. These are the names of the 18 cells, in that order.
"""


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
        no_rules = np.zeros((4, 0), np.int64)
        return cls(*np.concatenate([no_rules, *tables], axis=1))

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
        """Positive if the two sides go together more often than independence would have it."""
        return np.asarray(self.a * self.d - self.b * self.c)

    def named(self) -> dict[str, Array]:
        """The cells and the margins."""
        return {name: getattr(self, name) for name in "abcdrsklm"}

    def take(self, rules: Array) -> "Table":
        return Table(*(cell[rules] for cell in self))

    def astype(self, kind: type) -> "Table":
        """`float` for speed, or `object` for Python's unbounded integers."""
        return Table(*(cell.astype(kind, copy=False) for cell in self))

    def put(self, rules: Array, values: "Table") -> None:
        """Replace the tables of some rules, in place."""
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
