"""The quantifiers that say whether two columns rise and fall together in a sample of rows."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import Problem, suggest
from sqlguha.quantifiers import catalogue
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.ranks import Ranks, Statistic
from sqlguha.quantifiers.thresholds import Gate, Test, excess

Direction = Literal["positive", "negative", "either"]

_STATISTICAL = ("spearman", "kendall")
METHODS = (*_STATISTICAL, "rank_equivalence")
"""Each is the name of a method of `Ranks`."""
_PARAMETERS = {
    "spearman": catalogue.ONE_SIDED,
    "kendall": catalogue.ONE_SIDED,
    "coefficient": catalogue.SHARE._replace(name="it", wanted="from 0 to 1, whatever its sign"),
    "base": catalogue.BASE,
}
NAMES = [*_PARAMETERS, "rank_equivalence"]
_ROUNDING = 1e-12
"""A coefficient is known only as a float. If it falls short by no more than this, it passes."""


def problems(settings: Mapping[str, Setting], procedure: str) -> list[Problem]:
    faults = []
    for name, setting in settings.items():
        try:
            if name not in NAMES:
                raise ValueError(f"is no quantifier of {procedure}. {suggest(name, NAMES)}")
            if name in _PARAMETERS:
                _number(settings, name)
            elif setting is not True:
                raise ValueError("takes no number. Set it to true, or remove it.")
        except ValueError as error:
            faults.append(Problem(f"quantifiers.{name}", str(error)))
    if not faults and settings.keys().isdisjoint(METHODS):
        remedy = "Add spearman = 0.05, kendall = 0.05 or rank_equivalence = true."
        faults.append(Problem("quantifiers", f"has no test of correlation. {remedy}"))
    return faults


def levels(settings: Mapping[str, Setting]) -> dict[str, Fraction]:
    """The α of each statistical test."""
    return {name: Fraction(_number(settings, name)) for name in _STATISTICAL if name in settings}


def _number(settings: Mapping[str, Setting], name: str) -> Decimal:
    """0 if it is not given. Raises a ValueError that gives the remedy."""
    [number] = catalogue.arguments(name, settings.get(name, Decimal(0)), (_PARAMETERS[name],))
    return number


class _Samples(NamedTuple):
    """What the thresholds ask about, with one entry for each sample."""

    rows: Array
    coefficient: Array
    """By the task's first method."""
    significant: Mapping[str, Array]
    """For each method, whether the sample leans the right way, with a p-value within α."""

    def at(self, places: Array) -> list["_Samples"]:
        significant = {method: holds[places] for method, holds in self.significant.items()}
        return [_Samples(self.rows[places], self.coefficient[places], significant)]


def _is_significant(method: str, samples: _Samples) -> Array:
    return samples.significant[method]


def _is_as_strong_as(least: float, samples: _Samples) -> Array:
    strength = np.abs(samples.coefficient)
    return excess(strength, least, lambda close: strength[close] - (least - _ROUNDING)) >= 0


class RankJudge:
    """Decides samples, and remembers what blocked them."""

    def __init__(
        self,
        settings: Mapping[str, Setting],
        direction: Direction,
        level: Fraction | None,
        dependable: bool,
    ) -> None:
        """`level` replaces each test's α.

        Under heavy ties the normal tail can be many times too small. To be `dependable` there, as
        a correction needs, a p-value is raised to the saddlepoint's.
        """
        self.methods = [name for name in METHODS if name in settings]
        self.base = max(2, int(_number(settings, "base")))
        self.direction = direction
        self._dependable = dependable
        self._levels = {name: float(level or alpha) for name, alpha in levels(settings).items()}
        self._gate = Gate(self._tests({"base": Decimal(self.base), **settings}))
        self.thresholds = [test.name for test in self._gate.tests]

    def _tests(self, settings: Mapping[str, Setting]) -> list[Test]:
        def spelt(name: str) -> str:
            return f"{name} = {catalogue.spelt(settings[name])}"

        tests = [Test(spelt("base"), lambda samples: samples.rows >= self.base)]
        for method in self.methods:
            tests.append(Test(spelt(method), partial(_is_significant, method)))
        if "coefficient" in settings:
            least = float(_number(settings, "coefficient"))
            tests.append(Test(spelt("coefficient"), partial(_is_as_strong_as, least)))
        return tests

    @property
    def blocker(self) -> str:
        return self._gate.blocker

    def verdicts(self, ranks: Ranks) -> tuple[Array, dict[str, Array]]:
        """Whether each sample passes, and its figures."""
        coefficients = []
        p_values = []
        significant = {}
        for method in self.methods:
            statistic: Statistic = getattr(ranks, method)()
            leans_right, p = self._tested(statistic)
            level = self._levels.get(method, 1)
            if self._dependable:
                hopeful = np.flatnonzero((ranks.m >= self.base) & leans_right & (p <= level))
                p[hopeful] = np.maximum(p[hopeful], self._far_tail(ranks, statistic, hopeful))
            significant[method] = leans_right & (p <= level)
            coefficients.append(statistic.coefficient)
            p_values.append(np.nan_to_num(p, nan=1.0))
        samples = _Samples(ranks.m, coefficients[0], significant)
        passed = np.zeros(len(ranks.m), bool)
        passed[self._gate.passing(len(passed), samples.at)] = True
        return passed, {
            "n": ranks.m,
            "coefficient": coefficients[0],
            "p_value": np.max(p_values, axis=0),
            "effective_rows": ranks.effective_rows(),
        }

    def _far_tail(self, ranks: Ranks, statistic: Statistic, samples: Array) -> Array:
        sides = 2 if self.direction == "either" else 1
        return np.asarray(np.minimum(sides * ranks.far_tail(statistic, samples), 1))

    def misses(self, n: Array, coefficient: Array) -> Array:
        """The first threshold that each sample misses, or else empty, as far as these two tell.

        Only the first test is looked at, by the normal tail.
        """
        from scipy.special import ndtr  # slow to import, and most tasks do without

        method = self.methods[0]
        z = coefficient * np.sqrt(np.maximum(n - 1, 0))
        if method == "kendall":
            z *= 1.5  # τ varies two thirds as much as ρ
        leans_right, p = self._tested(Statistic(coefficient, ndtr(-z), ndtr(z), z))
        significant = dict.fromkeys(self.methods, np.ones(len(n), bool))
        significant[method] = leans_right & (p <= self._levels.get(method, 1))
        return self._gate.misses(len(n), _Samples(n, coefficient, significant).at)

    def _tested(self, statistic: Statistic) -> tuple[Array, Array]:
        """Whether each sample leans in the task's direction, and its p-value."""
        if self.direction == "positive":
            return statistic.coefficient > 0, statistic.upper
        if self.direction == "negative":
            return statistic.coefficient < 0, statistic.lower
        two_sided = np.minimum(2 * np.minimum(statistic.upper, statistic.lower), 1)
        return abs(statistic.coefficient) > 0, two_sided
