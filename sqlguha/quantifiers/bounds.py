"""Quantifiers that bound a measure of one table, or its difference or ratio between two.

An array of tables has one table in each row.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import partial

import numpy as np

from sqlguha.arrays import Array, pick
from sqlguha.errors import Problem, suggest
from sqlguha.quantifiers import catalogue, cellwise, custom
from sqlguha.quantifiers.cellwise import CellTest
from sqlguha.quantifiers.custom import Formula, Setting
from sqlguha.quantifiers.distributions import Gauge, Gauges
from sqlguha.quantifiers.thresholds import Gate, Test, excess

COMPARISONS = ("difference", "ratio")
Precisely = Callable[[Array], Array]
"""Works out the values at some places again, as Decimals."""

_PRECISE = Context(prec=70, traps=[])
_EQUAL = 1e-45
"""Roots and logarithms are not exact even in 70 digits, so Decimals this close count as equal."""
_ZERO = 1e-14
_CELLS_IN_CACHE = 1 << 17
_as_decimals = np.frompyfunc(Decimal, 1, 1)


def measured(gauge: Gauge, tables: Array) -> Array:
    return np.asarray(gauge.of(tables.astype(float, order="F", copy=False)), float)


def _measured_precisely(gauge: Gauge, tables: Array) -> Array:
    return gauge.of(_as_decimals(tables.astype(object)))


def exceeds(measure: Callable[[Array], Array], tables: Array, others: Array) -> Array:
    """Whether a measure is strictly higher in each table than in the other, and defined in both."""
    gauge = Gauge(measure)

    def precisely(places: Array) -> Array:
        one = _measured_precisely(gauge, tables[places])
        return np.asarray(one - _measured_precisely(gauge, others[places]))

    def settle(places: Array) -> Array:
        # Equal tables are the usual tie, and need no slow arithmetic.
        differ = (tables[places] != others[places]).any(axis=1)
        differences = np.zeros(len(places))
        if differ.any():
            differences[differ] = _precise_excess(precisely, Decimal(0), places[differ])
        return differences

    values = measured(gauge, tables)
    relative = (values - measured(gauge, others)) / np.maximum(np.abs(values), 1)
    return excess(relative, 0, settle) > 0


def _within(values: Array, ends: Mapping[str, Decimal], precisely: Precisely | None) -> Array:
    """Whether each value lies between a `min` and a `max`. Exact floats need no `precisely`."""
    verdicts = np.ones(len(values), bool)
    for side, end in ends.items():
        settle = partial(_precise_excess, precisely, end) if precisely else None
        over = excess(values, float(end), settle)
        verdicts &= over >= 0 if side == "min" else over <= 0
    return verdicts


def _precise_excess(precisely: Precisely, end: Decimal, places: Array) -> Array:
    with localcontext(_PRECISE):
        differences = (precisely(places) - end).astype(float)
    return np.where(np.abs(differences) < _EQUAL, 0, differences)


def _bound(name: str, setting: Setting, gauge: Gauge) -> Test:
    """A test of an array of tables."""
    ends = catalogue.ends(name, setting, gauge.limits)

    def holds(tables: Array) -> Array:
        def precisely(places: Array) -> Array:
            return _measured_precisely(gauge, tables[places])

        return _within(measured(gauge, tables), ends, None if gauge.whole else precisely)

    return Test(f"{name} = {catalogue.spelt(setting)}", holds)


class Compared:
    """The tables of one side, each measure of which is worked out once for all their pairs."""

    def __init__(self, tables: Array) -> None:
        self.tables = tables
        self._values: dict[str, Array] = {}

    def values(self, name: str, gauge: Gauge) -> Array:
        if name not in self._values:
            self._values[name] = measured(gauge, self.tables)
        return self._values[name]


def comparison(kind: str, name: str, setting: Setting, gauge: Gauge) -> Test:
    """A test of two sides, and of pairs of places in them. A ratio to 0 meets no bound."""
    is_ratio = kind == "ratio"
    ends = catalogue.ends(name, setting, _limits_of_comparison(gauge, is_ratio))
    floats_are_exact = gauge.whole and not is_ratio

    def combined(one: Array, other: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(one / other if is_ratio else one - other)

    def holds(first: Compared, second: Compared, ones: Array, others: Array) -> Array:
        def precisely(places: Array) -> Array:
            one = _measured_precisely(gauge, first.tables[ones[places]])
            other = _measured_precisely(gauge, second.tables[others[places]])
            return combined(one + Decimal(0), other + Decimal(0))  # a count may be NumPy's integer

        one = first.values(name, gauge)[ones]
        other = second.values(name, gauge)[others]
        verdicts = _within(combined(one, other), ends, None if floats_are_exact else precisely)
        if is_ratio:
            verdicts &= np.abs(other) > _ZERO
        return verdicts

    return Test(f"{kind} = {{ {name} = {catalogue.spelt(setting)} }}", holds)


def _limits_of_comparison(gauge: Gauge, is_ratio: bool) -> tuple[float, float]:
    low, high = gauge.limits
    if not is_ratio:
        return low - high, high - low
    if low < 0:
        return -math.inf, math.inf
    return 0, math.inf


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
    names = list(gauges)
    if not kind:
        names += ["base", custom.KEY, cellwise.KEY]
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
                _bound(name, setting, gauges[name])
        except ValueError as error:
            yield Problem(f"quantifiers.{name}", str(error))


class TableGate(Gate):
    """All the quantifiers of one histogram or K×L table."""

    def __init__(
        self,
        settings: Mapping[str, Setting],
        gauges: Gauges,
        cells: Callable[[Array], Mapping[str, Array]],
        significant: Sequence[Test] = (),
    ) -> None:
        """`cells` names the cells of tables for a custom quantifier. `significant` come last."""
        gauges = {**gauges, "base": gauges["n"]}
        bounds: dict[str, Setting] = {"base": Decimal(1), **settings}
        bounds.pop(cellwise.KEY, None)
        formula = bounds.pop(custom.KEY, None)
        tests = [_bound(name, setting, gauges[name]) for name, setting in bounds.items()]
        if isinstance(formula, Formula):
            tests.append(_custom(formula, cells))
        super().__init__([*tests, *significant])
        rows = max(_rows_needed(name, setting, gauges[name]) for name, setting in bounds.items())
        self.floor = math.ceil(rows * (1 - 1e-12))
        """A number of rows that every table reaches if it passes."""

    def passes(self, tables: Array) -> Array:
        """The places of the tables that pass. They are judged in portions that fit the cache."""
        step = max(1, _CELLS_IN_CACHE // max(1, tables.shape[1]))
        passed = [np.zeros(0, np.intp)]
        for start in range(0, len(tables), step):
            floats = tables[start : start + step].astype(float, order="F")
            passed.append(start + self.passing(len(floats), partial(_tables_at, floats)))
        return np.concatenate(passed)


def _custom(formula: Formula, cells: Callable[[Array], Mapping[str, Array]]) -> Test:
    def holds(tables: Array) -> Array:
        return formula.holds(cells(tables.astype(np.int64)))

    return Test(f"{custom.KEY} = {catalogue.spelt(formula)}", holds)


def _rows_needed(name: str, setting: Setting, gauge: Gauge) -> float:
    least = catalogue.ends(name, setting, gauge.limits).get("min", 0)
    return float(least) * gauge.rows


def _tables_at(tables: Array, places: Array) -> list[Array]:
    if len(places) == len(tables):
        return [tables]
    return [pick(tables, places)]
