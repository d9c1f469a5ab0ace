"""The quantifiers of contrast rules: a base, tests, and bounds on any measure."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import Problem, suggest
from sqlguha.logic.contrasts import ROUNDING, Comparison, Figures
from sqlguha.quantifiers import catalogue
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.thresholds import Gate, Test, within_rounding

WELCH = "welch"
WILCOXON = "wilcoxon"
NORMAL_SCORES = "normal_scores"
RANK_TESTS = (WILCOXON, NORMAL_SCORES)
TESTS = (WELCH, *RANK_TESTS)
MEASURES = ("n", "total", "mean", "rest_mean", "shift", "score", "difference", "effect_size")
ON_THE_SCALE = "effect_size"
"""The one measure that may need ranks, and so is worked out with the tests."""
_NAMES = ["base", *TESTS, *MEASURES]

Quantifiers = Mapping[str, Setting]


def problems(settings: Quantifiers, procedure: str) -> list[Problem]:
    faults = []
    for name, setting in settings.items():
        try:
            if name not in _NAMES:
                raise ValueError(f"is no quantifier of {procedure}. {suggest(name, _NAMES)}")
            if name in MEASURES:
                _ends(name, setting)
            else:
                _number(name, setting)
        except ValueError as error:
            faults.append(Problem(f"quantifiers.{name}", str(error)))
    if settings.keys() >= set(RANK_TESTS):
        message = f"tests the order of the values, as {WILCOXON} does. Keep one of them."
        faults.append(Problem(f"quantifiers.{NORMAL_SCORES}", message))
    return faults


def levels(settings: Quantifiers) -> dict[str, Fraction]:
    """The α of each statistical test."""
    return {name: Fraction(_number(name, settings[name])) for name in TESTS if name in settings}


def rank_test(settings: Quantifiers) -> str | None:
    return next((name for name in RANK_TESTS if name in settings), None)


def least(settings: Quantifiers, measure: str) -> float:
    """The lower end of a measure's bound."""
    if measure not in settings:
        return -math.inf
    return float(_ends(measure, settings[measure]).get("min", -math.inf))


def rescaled_sums(settings: Quantifiers, ratio: Fraction) -> dict[str, Setting]:
    """The bounds on the measures that grow with the rows, for `ratio` times as many."""
    rescaled: dict[str, Setting] = {}
    for name, factor in ("total", float(ratio)), ("score", math.sqrt(ratio)):
        if name in settings and ratio != 1:
            ends = _ends(name, settings[name]).items()
            rescaled[name] = {end: Decimal(f"{float(at) * factor:.6g}") for end, at in ends}
    return rescaled


def _number(name: str, setting: Setting) -> Decimal:
    """Raises a ValueError that gives the remedy."""
    base = catalogue.BASE._replace(wanted="a whole number of rows, 1 or more")
    [number] = catalogue.arguments(
        name, setting, (base if name == "base" else catalogue.ONE_SIDED,)
    )
    return number


def _ends(name: str, setting: Setting) -> Mapping[str, Decimal]:
    return catalogue.ends(name, setting, (0 if name == "n" else -math.inf, math.inf))


class ContrastJudge:
    """Decides tables of `Figures`, and remembers what blocked them."""

    def __init__(
        self, settings: Quantifiers, comparison: Comparison, level: Fraction | None, strict: bool
    ) -> None:
        """`level` replaces each test's α. If it is `strict`, ranks and mean must lean one way."""
        self._comparison = comparison
        self._strict = strict
        self.levels = {name: float(level or alpha) for name, alpha in levels(settings).items()}
        settings = {"base": Decimal(1), **settings}
        base = int(_number("base", settings["base"]))
        self.floor = math.ceil(max(1, base, least(settings, "n")))
        """A number of rows that every true rule has."""

        def test(name: str) -> Test:
            spelt = f"{name} = {catalogue.spelt(settings[name])}"
            if name == "base":
                return Test(spelt, lambda figures: figures.n >= base)
            if name in TESTS:
                return Test(spelt, partial(self._is_significant, name))
            return Test(spelt, partial(self._is_within, name, _ends(name, settings[name])))

        late = [name for name in (ON_THE_SCALE, *TESTS) if name in settings]
        early = [test(name) for name in settings if name not in late]
        self._early = Gate(early)
        self._gate = Gate([*early, *map(test, late)])
        self.thresholds = [test.name for test in self._gate.tests]

    @property
    def blocker(self) -> str:
        return self._gate.blocker if self._gate.furthest >= 0 else self._early.blocker

    def worth_testing(self, tables: Array) -> Array:
        """The places that meet every threshold which needs no test."""
        return self._early.passing(len(tables), partial(_figures_at, tables))

    def passing(self, tables: Array) -> Array:
        return self._gate.passing(len(tables), partial(_figures_at, tables))

    def misses(self, tables: Array) -> Array:
        return self._gate.misses(len(tables), partial(_figures_at, tables))

    def p_values(self, figures: Figures) -> Array | None:
        """Of the weaker test, if there are two."""
        if not self.levels:
            return None
        return np.asarray(np.max([_p_of(name, figures) for name in self.levels], axis=0))

    def _is_significant(self, test: str, figures: Figures) -> Array:
        passes = _p_of(test, figures) <= self.levels[test]
        if self._strict and test != WELCH:
            passes &= figures.side * self._comparison.capped_difference(figures) > 0
        return np.asarray(passes)

    def _is_within(self, measure: str, ends: Mapping[str, Decimal], figures: Figures) -> Array:
        values = self._comparison.measures(figures)[measure]
        return within_rounding(values, ends, ROUNDING)


def _p_of(test: str, figures: Figures) -> Array:
    return figures.welch_p if test == WELCH else figures.rank_p


def _figures_at(tables: Array, places: Array) -> list[Figures]:
    return [Figures.of(tables if len(places) == len(tables) else tables[places])]
