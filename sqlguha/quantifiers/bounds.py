"""Quantifiers that bound a measure of one table, or its difference or ratio between two."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sqlguha.arrays import Array, pick
from sqlguha.errors import Problem, suggest
from sqlguha.quantifiers import catalogue, cellwise, custom
from sqlguha.quantifiers.catalogue import Setting
from sqlguha.quantifiers.cellwise import CellTest
from sqlguha.quantifiers.distributions import Gauge, Gauges

COMPARISONS = ("difference", "ratio")
_PRECISE, _EQUAL = Context(prec=70, traps=[]), Decimal("1e-45")
_IN_CACHE = 1 << 17
_decimals = np.frompyfunc(Decimal, 1, 1)


class Test(NamedTuple):
    name: str
    """As the task spells it."""
    holds: Callable[..., Array]


def within(
    values: Array, ends: Mapping[str, Decimal], again: Callable[[Array], Array] | None
) -> Array:
    """`again` works out the values at some places as Decimals, unless floats are exact."""
    verdicts = np.ones(len(values), bool)
    for side, end in ends.items():
        sign = 1 if side == "min" else -1
        excess = (values - float(end)) * sign
        close = np.flatnonzero(np.abs(excess) <= 1e-9 * max(1, abs(float(end))))
        if again and len(close):
            with localcontext(_PRECISE):
                excess[close] = np.where((again(close) - end) * sign > -_EQUAL, 1, -1)
        verdicts &= excess >= 0
    return verdicts


def measured(gauge: Gauge, tables: Array) -> Array:
    return np.asarray(gauge.of(tables.astype(float, order="F", copy=False)), float)


def _precisely(gauge: Gauge, tables: Array) -> Array:
    return gauge.of(_decimals(tables.astype(object)))


def bound(name: str, setting: Setting, gauge: Gauge) -> Test:
    ends = catalogue.ends(name, setting, gauge.limits)

    def holds(tables: Array) -> Array:
        again = None if gauge.whole else lambda places: _precisely(gauge, tables[places])
        return within(measured(gauge, tables), ends, again)

    return Test(f"{name} = {catalogue.spelt(setting)}", holds)


class Compared:
    """The tables of one side, each measure of which is worked out once for all their pairs."""

    def __init__(self, tables: Array) -> None:
        self.tables, self._values = tables, dict[str, Array]()

    def values(self, name: str, gauge: Gauge) -> Array:
        if name not in self._values:
            self._values[name] = measured(gauge, self.tables)
        return self._values[name]


def comparison(kind: str, name: str, setting: Setting, gauge: Gauge) -> Test:
    """Holds for pairs of places in two sides. A ratio to 0 meets no bound."""
    low, high = gauge.limits
    limits = (
        (low - high, high - low) if kind == "difference" else (-math.inf if low else 0, math.inf)
    )
    ends = catalogue.ends(name, setting, limits)

    def combined(one: Array, other: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(one - other if kind == "difference" else one / other)

    def holds(first: Compared, second: Compared, ones: Array, others: Array) -> Array:
        def again(places: Array) -> Array:
            pair = (first.tables[ones[places]], second.tables[others[places]])
            return combined(*(_precisely(gauge, tables) + Decimal(0) for tables in pair))

        one, other = first.values(name, gauge)[ones], second.values(name, gauge)[others]
        exact = gauge.whole and kind == "difference"
        verdicts = within(combined(one, other), ends, None if exact else again)
        return verdicts & (np.abs(other) > 1e-14) if kind == "ratio" else verdicts

    return Test(f"{kind} = {{ {name} = {catalogue.spelt(setting)} }}", holds)


def significance_level(settings: Mapping[str, Setting]) -> Fraction | None:
    """The α of the test `significance`, if there is one. Raises a ValueError with the remedy."""
    if cellwise.KEY not in settings:
        return None
    [alpha] = catalogue.arguments(cellwise.KEY, settings[cellwise.KEY], (catalogue.ONE_SIDED,))
    return Fraction(alpha)


def significance(
    settings: Mapping[str, Setting], level: Fraction | None, test: CellTest
) -> list[Test]:
    """That test of some tables, or none. `level` replaces its α."""
    alpha = significance_level(settings)
    if alpha is None:
        return []
    name = f"{cellwise.KEY} = {catalogue.spelt(settings[cellwise.KEY])}"
    return [Test(name, partial(test.holds, level or alpha))]


def problems(settings: Mapping[str, Setting], gauges: Gauges, kind: str = "") -> Iterator[Problem]:
    """Of bounds on one table, or else of a `kind` of comparison."""
    names = [*gauges, *([] if kind else ["base", custom.KEY, cellwise.KEY])]
    for name, setting in settings.items():
        try:
            if name not in names:
                raise ValueError(f"no such quantifier or measure here. {suggest(name, names)}")
            if kind:
                comparison(kind, name, setting, gauges[name])
            elif name == "base":
                catalogue.arguments(name, setting, (catalogue.BASE,))
            elif name == cellwise.KEY:
                significance_level(settings)
            elif name != custom.KEY:
                bound(name, setting, gauges[name])
        except ValueError as error:
            yield Problem(f"quantifiers.{name}", str(error))


class Gate:
    """Applies tests in turn, and remembers which stopped the candidates that came furthest."""

    def __init__(self, tests: Sequence[Test]) -> None:
        self.tests, self._furthest = tests, 0

    @property
    def blocker(self) -> str:
        return self.tests[self._furthest].name

    def passing(self, size: int, arguments: Callable[[Array], Sequence[Any]]) -> Array:
        """The places that pass. `arguments` gives what a test needs of those that are left."""
        places = np.arange(size)
        for turn, test in enumerate(self.tests):
            if len(places):
                self._furthest = max(self._furthest, turn)
                places = places[test.holds(*arguments(places))]
        return places

    def misses(self, size: int, arguments: Callable[[Array], Sequence[Any]]) -> Array:
        """The name of the first test that each place misses; empty if it passes them all."""
        names = np.full(size, "", object)
        places = np.arange(size)
        for test in self.tests:
            if len(places):
                holds = test.holds(*arguments(places))
                names[places[~holds]] = test.name
                places = places[holds]
        return names


class TableGate(Gate):
    def __init__(
        self,
        settings: Mapping[str, Any],
        gauges: Gauges,
        cells: Callable[[Array], Mapping[str, Array]],
        significant: Sequence[Test] = (),
    ) -> None:
        """`cells` names the cells of tables for a custom quantifier. `significant` come last."""
        bounds = {"base": Decimal(1), **settings}
        bounds.pop(cellwise.KEY, None)
        formula, gauges = bounds.pop(custom.KEY, None), {**gauges, "base": gauges["n"]}
        tests = [bound(name, setting, gauges[name]) for name, setting in bounds.items()]
        if formula:
            tests.append(
                Test(
                    f"custom = {str(formula)!r}", lambda t: formula.holds(cells(t.astype(np.int64)))
                )
            )
        super().__init__([*tests, *significant])
        least = (
            float(catalogue.ends(name, x, gauges[name].limits).get("min", 0)) * gauges[name].rows
            for name, x in bounds.items()
        )
        self.floor = math.ceil(max(least) * (1 - 1e-12))
        """A number of rows that every table reaches if it passes."""

    def passes(self, tables: Array) -> Array:
        found, step = [np.zeros(0, np.intp)], max(1, _IN_CACHE // max(1, tables.shape[1]))
        for start in range(0, len(tables), step):
            floats = tables[start : start + step].astype(float, order="F")
            found.append(start + self.passing(len(floats), partial(_rows, floats)))
        return np.concatenate(found)


def _rows(tables: Array, places: Array) -> list[Array]:
    return [tables if len(places) == len(tables) else pick(tables, places)]
