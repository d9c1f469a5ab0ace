"""The columns that can be summed over the rows on which a formula is true.

A count is one such sum: that of `ROWS`. The mean and variance of a number in a subgroup take three
more: of the number, of its square, and of a 1 for each row in which it is known.
"""

from typing import NamedTuple

import numpy as np


class Summed(NamedTuple):
    """A column in which each stored row holds the total of the source rows that it stands for."""

    column: str
    """Its name in a table of codes."""
    whole: bool
    """Sums of whole numbers are exact. Others are rounded as double precision is."""

    @property
    def dtype(self) -> type[np.int64] | type[np.float64]:
        """The type in which its sums are returned."""
        return np.int64 if self.whole else np.float64


ROWS = Summed("w", whole=True)
"""A stored row's weight: how many source rows it stands for, at least 1."""
