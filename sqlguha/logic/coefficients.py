"""The sets of categories that each type of coefficient generates.

A literal's *coefficient* is the set of categories that it names: {2, 3} in `Children(2, 3)`.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations
from math import comb
from typing import Literal

CoefficientType = Literal["subset", "interval", "cyclic", "left_cut", "right_cut", "cut"]


def sizes(size: tuple[int, int], categories: int) -> range:
    """The sizes asked for that give a proper subset."""
    return range(size[0], min(size[1], categories - 1) + 1)


def coefficient_count(kind: CoefficientType, size: int, categories: int) -> int:
    """How many sets `coefficients` gives."""
    if kind == "subset":
        return comb(categories, size)
    return len(_starts(kind, size, categories))


def coefficients(kind: CoefficientType, size: int, categories: int) -> Iterable[tuple[int, ...]]:
    """Every set of `size` category numbers of the given type, each in ascending order.

    >>> list(coefficients("cyclic", 2, 3)), list(coefficients("cut", 2, 4))
    ([(0, 1), (1, 2), (0, 2)], [(0, 1), (2, 3)])
    """
    if kind == "subset":
        return combinations(range(categories), size)
    runs = (range(start, start + size) for start in _starts(kind, size, categories))
    return (tuple(sorted(number % categories for number in run)) for run in runs)


def _starts(kind: CoefficientType, size: int, categories: int) -> Sequence[int]:
    """Every type but a subset is a run of neighbours. These are the categories where one starts."""
    last = categories - size
    starts: dict[str, Sequence[int]] = {
        "interval": range(last + 1),
        "cyclic": range(categories),
        "left_cut": [0],
        "right_cut": [last],
        "cut": [0, last],
    }
    return starts[kind]
