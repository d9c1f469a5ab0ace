"""Whether candidates meet a task's thresholds. Every procedure decides that here.

`excess` compares values with one threshold. A `Gate` applies several thresholds in turn, and so
can say which of them a candidate missed, and which was to blame when a run found nothing.

>>> sizes = np.array([3, 40, 500])
>>> gate = Gate([Test("base = 10", lambda n: n >= 10), Test("ceiling = 99", lambda n: n <= 99)])
>>> gate.passing(3, lambda places: [sizes[places]]).tolist()
[1]
>>> gate.misses(3, lambda places: [sizes[places]]).tolist()
['base = 10', '', 'ceiling = 99']
"""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple, Protocol

import numpy as np

from sqlguha.arrays import Array

Settle = Callable[[Array], Array]
"""Given the places of some values, works out the true sign of value − threshold for each."""
Arguments = Callable[[Array], Sequence[object]]
"""Given the places of some candidates, gives what each test is called with."""

_TOO_CLOSE = 1e-9


def excess(values: Array, threshold: float, settle: Settle | None) -> Array:
    """Numbers with the sign of value − threshold; NaN for NaN, which so meets no bound.

    Floats decide, except where a value is so close to the threshold that rounding could mislead.
    Those few are left to `settle`, which is None if the floats are exact.

    >>> excess(np.array([0.1 + 0.2, 0.8]), 0.3, lambda close: np.zeros(len(close))).tolist()
    [0.0, 0.5]
    """
    differences: Array = values - threshold
    if settle:
        close = np.flatnonzero(np.abs(differences) <= _TOO_CLOSE * max(1, abs(threshold)))
        if len(close):
            differences[close] = settle(close)
    return differences


def within_rounding(values: Array, ends: Mapping[str, Decimal], rounding: float) -> Array:
    """Whether each lies between a `min` and a `max`, or misses one by at most this share of it.

    It is for sums of fractions, which are known only as floats and so cannot be settled.
    """
    verdicts = np.ones(len(values), bool)
    for side, end in ends.items():
        beyond = values - float(end) if side == "max" else float(end) - values
        verdicts &= beyond <= rounding * abs(float(end))
    return verdicts


class Threshold(Protocol):
    @property
    def name(self) -> str:
        """As the task spells it."""

    @property
    def holds(self) -> Callable[..., Array]:
        """Gives a Boolean for each of some candidates."""


class Test(NamedTuple):
    """A `Threshold` of which nothing more is known."""

    name: str
    holds: Callable[..., Array]


class Gate:
    """Applies tests in turn, each only to the candidates that passed those before it.

    A candidate is known by its place among the `size` that are judged together.
    """

    def __init__(self, tests: Sequence[Threshold]) -> None:
        self.tests = tests
        self.furthest = -1
        """The most tests that any candidate has passed; −1 until there has been a candidate."""

    @property
    def blocker(self) -> str:
        """The test that stopped the candidates that came furthest, or else the last."""
        turn = min(max(self.furthest, 0), len(self.tests) - 1)
        return self.tests[turn].name

    def passing(self, size: int, arguments: Arguments) -> Array:
        """The places that pass every test."""
        if not size:
            return np.arange(0)
        places, tests_passed = self._sift(size, arguments, None)
        self.furthest = max(self.furthest, tests_passed)
        return places

    def misses(self, size: int, arguments: Arguments) -> Array:
        """The name of the first test that each place misses; empty if it passes them all."""
        names = np.full(size, "", object)
        if size:
            self._sift(size, arguments, names)
        return names

    def _sift(self, size: int, arguments: Arguments, missed: Array | None) -> tuple[Array, int]:
        """The places that pass, and the most tests that any passed. Fills in `missed`, if given."""
        places = np.arange(size)
        given = None
        for turn, test in enumerate(self.tests):
            if given is None:
                given = arguments(places)
            holds = test.holds(*given)
            if holds.all():
                continue  # the next test takes the same arguments, which saves copying them
            if missed is not None:
                missed[places[~holds]] = test.name
            places = places[np.flatnonzero(holds)]
            if not len(places):
                return places, turn
            given = None
        return places, len(self.tests)
