"""The quantifiers of change rules: `base`, bounds on measures, and the test `significance`."""

import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import Problem, suggest
from sqlguha.quantifiers import bounds, catalogue, cellwise
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.departures import Departures
from sqlguha.quantifiers.effects import ADDITIVE, AMOUNTS, COUNTS, OF_SHARES, Effects
from sqlguha.quantifiers.thresholds import Gate, Test, within_rounding

TEST = cellwise.KEY
DEPARTURE = "departure"
MEASURES = (*COUNTS, *AMOUNTS, *OF_SHARES, DEPARTURE)
SIGNED = ("change", "unexpected", "effect", "excess", *OF_SHARES, DEPARTURE)
"""Their sign is a direction, and they rank by their size."""
COMPARABLE = "a value for the whole in both periods, and other rows to compare with"
_ROUNDING = 1e-11
"""A sum is known only as a float. If it misses a bound by no more than this share, it passes."""


def measured(tables: Array, aggregate: str, name: str) -> Array:
    if name == DEPARTURE:
        return Departures(tables, aggregate).departure
    return Effects(tables, aggregate).named(name)


def problems(settings: Mapping[str, Setting], aggregate: str) -> Iterator[Problem]:
    names = ["base", TEST, *MEASURES]
    for name, setting in settings.items():
        try:
            if name not in names:
                raise ValueError(f"is no quantifier or measure of change. {suggest(name, names)}")
            check_defined(name, aggregate)
            if name == "base":
                catalogue.arguments(name, setting, (catalogue.BASE,))
            elif name == TEST:
                bounds.significance_level(settings)
            else:
                _ends(name, setting)
        except ValueError as error:
            yield Problem(f"quantifiers.{name}", str(error))


def check_defined(name: str | None, aggregate: str) -> None:
    """Raises a ValueError that gives the remedy."""
    if name in OF_SHARES and aggregate in ADDITIVE:
        raise ValueError(f"a {aggregate} has no {name}; only means and ratios do. Use effect.")


def _ends(name: str, setting: Setting) -> Mapping[str, Decimal]:
    low = 0 if name in (*COUNTS, "score") else -math.inf
    return catalogue.ends(name, setting, (low, math.inf))


def rescaled(
    settings: Mapping[str, Setting], aggregate: str, ratio: Fraction
) -> dict[str, Setting]:
    """The bounds that grow with the rows, but for `base` and `n`, for `ratio` times as many."""
    growing = ["n1", "n2", *(AMOUNTS if aggregate in ADDITIVE else ())]
    factor = Decimal(ratio.numerator) / ratio.denominator
    return {
        name: {side: end * factor for side, end in _ends(name, setting).items()}
        for name, setting in settings.items()
        if name in growing
    }


class SegmentJudge:
    """Decides tables in two stages, since only the second needs their ranks and squares."""

    def __init__(
        self, settings: Mapping[str, Setting], aggregate: str, level: Fraction | None
    ) -> None:
        """`level` replaces the α of the test."""
        self.aggregate = aggregate
        settings = {"base": Decimal(1), **settings}
        alpha = bounds.significance_level(settings)
        self.level = None if alpha is None else float(level or alpha)
        plain = [
            self._bound(*item) for item in settings.items() if item[0] not in (TEST, DEPARTURE)
        ]
        self._plain = Gate([*plain, Test(COMPARABLE, self._is_comparable)])
        detailed = []
        if DEPARTURE in settings:
            detailed.append(self._bound(DEPARTURE, settings[DEPARTURE]))
        if alpha is not None:
            detailed.append(
                Test(f"{TEST} = {catalogue.spelt(settings[TEST])}", self._is_significant)
            )
        self._detailed = Gate(detailed)
        self.needs_details = bool(detailed)
        self.thresholds = [test.name for test in (*plain, *detailed)]
        least = [_ends(name, settings[name]).get("min", 0) for name in COUNTS if name in settings]
        self.floor = math.ceil(max([_base(settings["base"]), *least]))
        """A number of rows that every true rule's segment has."""

    def _bound(self, name: str, setting: Setting) -> Test:
        measure = "n" if name == "base" else name
        ends = {"min": _base(setting)} if name == "base" else _ends(name, setting)
        return Test(f"{name} = {catalogue.spelt(setting)}", partial(self._is_within, measure, ends))

    def _is_within(self, name: str, ends: Mapping[str, Decimal], tables: Array) -> Array:
        values = measured(tables, self.aggregate, name)
        return within_rounding(values, ends, _ROUNDING)

    def _is_comparable(self, tables: Array) -> Array:
        return np.asarray(~np.isnan(Effects(tables, self.aggregate).score))

    def _is_significant(self, tables: Array) -> Array:
        assert self.level
        p_values = Departures(tables, self.aggregate).p_values(self.level)
        return p_values <= self.level * (1 + _ROUNDING)

    def hopeful(self, tables: Array) -> Array:
        """The places of those that meet every quantifier for which the plain sums are enough."""
        return self._plain.passing(len(tables), partial(_at, tables))

    def passing(self, tables: Array) -> Array:
        """The places of the true ones among hopeful tables, which must have all their sums."""
        return self._detailed.passing(len(tables), partial(_at, tables))

    def strengths(self, tables: Array) -> Array:
        """With a sign: those of the test if the task has it, and otherwise the scores."""
        if self.level is None:
            return np.asarray(np.nan_to_num(Effects(tables, self.aggregate).signed_score))
        return Departures(tables, self.aggregate).strength

    def misses(self, tables: Array) -> Array:
        gate = Gate([*self._plain.tests, *self._detailed.tests])
        return gate.misses(len(tables), partial(_at, tables))

    @property
    def blocker(self) -> str:
        if self.needs_details and self._detailed.furthest >= 0:
            return self._detailed.blocker
        return self._plain.blocker


def _base(setting: Setting) -> Decimal:
    [rows] = catalogue.arguments("base", setting, (catalogue.BASE,))
    return rows


def _at(tables: Array, places: Array) -> list[Array]:
    return [tables if len(places) == len(tables) else tables[places]]
