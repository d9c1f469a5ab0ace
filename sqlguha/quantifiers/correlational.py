"""The quantifiers of CORREL."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Literal

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import Problem, suggest
from sqlguha.quantifiers import catalogue
from sqlguha.quantifiers.catalogue import Setting
from sqlguha.quantifiers.ranks import Ranks, Statistic

Direction = Literal["positive", "negative", "either"]

METHODS = ("spearman", "kendall", "rank_equivalence")
_PARAMETERS = {
    "spearman": catalogue.ONE_SIDED,
    "kendall": catalogue.ONE_SIDED,
    "coefficient": catalogue.SHARE._replace(name="it", wanted="from 0 to 1, whatever its sign"),
    "base": catalogue.BASE,
}
NAMES = [*_PARAMETERS, "rank_equivalence"]


def problems(settings: Mapping[str, Setting]) -> list[Problem]:
    found = []
    for name, setting in settings.items():
        try:
            if name not in NAMES:
                raise ValueError(f"is no quantifier of correl. {suggest(name, NAMES)}")
            if name in _PARAMETERS:
                catalogue.arguments(name, setting, (_PARAMETERS[name],))
            elif setting is not True:
                raise ValueError("takes no number. Set it to true, or remove it.")
        except ValueError as error:
            found.append(Problem(f"quantifiers.{name}", str(error)))
    if not found and not settings.keys() & METHODS:
        remedy = "Add spearman = 0.05, kendall = 0.05 or rank_equivalence = true."
        found.append(Problem("quantifiers", f"has no test of correlation. {remedy}"))
    return found


def levels(settings: Mapping[str, Setting]) -> dict[str, Fraction]:
    """The α of each statistical test."""
    return {name: Fraction(_number(settings, name)) for name in METHODS[:2] if name in settings}


def _number(settings: Mapping[str, Setting], name: str, default: int = 0) -> Decimal:
    setting = settings.get(name, Decimal(default))
    return catalogue.arguments(name, setting, (_PARAMETERS[name],))[0]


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
        self._dependable = dependable
        self.methods = [name for name in METHODS if name in settings]
        self.base = max(2, int(_number(settings, "base")))
        self._least = float(_number(settings, "coefficient"))
        self._levels = {name: float(level or alpha) for name, alpha in levels(settings).items()}
        self._direction = direction
        in_turn = ["base", *self.methods, *settings.keys() & {"coefficient"}]
        given = {"base": Decimal(self.base), **settings}
        self.thresholds = [f"{name} = {catalogue.spelt(given[name])}" for name in in_turn]
        self._furthest = 0

    @property
    def blocker(self) -> str:
        return self.thresholds[min(self._furthest, len(self.thresholds) - 1)]

    def verdicts(self, ranks: Ranks) -> tuple[Array, dict[str, Array]]:
        """Whether each sample passes, and its figures."""
        tests, coefficients, p_values = [ranks.m >= self.base], [], []
        for name in self.methods:
            statistic = getattr(ranks, name)()
            directed, p = self._tested(statistic)
            level = self._levels.get(name, 1)
            if self._dependable:
                passing = np.flatnonzero(tests[0] & directed & (p <= level))
                sides = 2 if self._direction == "either" else 1
                far_tail = np.minimum(sides * ranks.far_tail(statistic, passing), 1)
                p[passing] = np.maximum(p[passing], far_tail)
            tests.append(directed & (p <= level))
            coefficients.append(statistic.coefficient)
            p_values.append(np.nan_to_num(p, nan=1.0))
        tests.append(abs(coefficients[0]) >= self._least - 1e-12)
        passed = np.logical_and.accumulate(tests)
        self._furthest = max(self._furthest, int(passed.any(axis=1).sum()))
        return passed[-1], {
            "n": ranks.m,
            "coefficient": coefficients[0],
            "p_value": np.max(p_values, axis=0),
            "effective_rows": ranks.effective_rows(),
        }

    def misses(self, n: Array, coefficient: Array) -> Array:
        """The first threshold that each sample misses, or else empty, as far as these two tell.

        Only the first test is looked at, by the normal tail.
        """
        from scipy.special import ndtr  # slow to import, and most tasks do without

        method = self.methods[0]
        z = coefficient * np.sqrt(np.maximum(n - 1, 0)) * (1.5 if method == "kendall" else 1)
        directed, p = self._tested(Statistic(coefficient, ndtr(-z), ndtr(z), z))
        names = np.full(len(n), "", object)
        names[abs(coefficient) < self._least - 1e-12] = self.thresholds[-1]
        names[~(directed & (p <= self._levels.get(method, 1)))] = self.thresholds[1]
        names[n < self.base] = self.thresholds[0]
        return names

    def _tested(self, statistic: Statistic) -> tuple[Array, Array]:
        """Whether each sample leans in the task's direction, and its p-value."""
        if self._direction == "positive":
            return statistic.coefficient > 0, statistic.upper
        if self._direction == "negative":
            return statistic.coefficient < 0, statistic.lower
        either = np.minimum(2 * np.minimum(statistic.upper, statistic.lower), 1)
        return abs(statistic.coefficient) > 0, either
