"""The sets of categories that each type of coefficient generates."""

from collections.abc import Iterable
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
    return {"interval": categories - size + 1, "cyclic": categories, "cut": 2}.get(kind, 1)


def coefficients(kind: CoefficientType, size: int, categories: int) -> Iterable[tuple[int, ...]]:
    """Every set of `size` category numbers of the given type, each in ascending order.

    >>> list(coefficients("cyclic", 2, 3)), list(coefficients("cut", 2, 4))
    ([(0, 1), (1, 2), (0, 2)], [(0, 1), (2, 3)])
    """
    if kind == "subset":
        return combinations(range(categories), size)
    last = categories - size
    starts: dict[str, Iterable[int]] = {
        "interval": range(last + 1),
        "cyclic": range(categories),
        "left_cut": [0],
        "right_cut": [last],
        "cut": [0, last],
    }
    return (tuple(sorted((s + i) % categories for i in range(size))) for s in starts[kind])
