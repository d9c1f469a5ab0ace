"""From the `[quantifiers]` table of a task to quantifiers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from sqlguha.errors import Problem, suggest
from sqlguha.logic.scales import label
from sqlguha.quantifiers import custom
from sqlguha.quantifiers import definitions as define
from sqlguha.quantifiers.custom import Formula
from sqlguha.quantifiers.definitions import Quantifier
from sqlguha.quantifiers.measures import MEASURES

Setting = bool | Decimal | Formula | Mapping[str, Any]


class _Parameter(NamedTuple):
    name: str
    accepts: Callable[[Decimal], bool]
    wanted: str


_ROWS = "a whole number of rows, such as 50"
BASE = _Parameter(
    "count", lambda x: x >= 0 and x == int(x), f"{_ROWS}. For a share of the rows use `support`"
)
_CEILING = BASE._replace(wanted=f"{_ROWS}. For a share use `support = {{ max = 0.1 }}`")
SHARE = _Parameter("p", lambda x: 0 <= x <= 1, "a share from 0 to 1, such as 0.9 for 90%")
_SUPPORT = SHARE._replace(wanted="a share from 0 to 1. For a number of rows use `base`")
_GAIN = _Parameter("p", lambda x: x >= 0, "0 or more, such as 0.5 for 50% off the average")
_ALPHA = _Parameter("alpha", lambda x: 0 < x < 1, "a level between 0 and 1, such as 0.05")
ONE_SIDED = _Parameter("alpha", lambda x: 0 < x <= 0.5, "a level up to 0.5, such as 0.05")
_EXPONENT = _Parameter("delta", lambda x: 0 <= x <= 100, "from 0 to 100: the test is ad > e^δ·bc")

_Entry = tuple[Callable[..., Quantifier], tuple[_Parameter, ...]]


def _family(name: str, founded_name: str) -> dict[str, _Entry]:
    measure = define.FAMILIES[name]
    return {
        founded_name: (partial(define.founded, measure), (SHARE,)),
        f"lower_critical_{name}": (partial(define.lower_critical, measure), (SHARE, _ALPHA)),
        f"upper_critical_{name}": (partial(define.upper_critical, measure), (SHARE, _ALPHA)),
    }


_SHAPING: dict[str, _Entry] = {
    **_family("implication", "founded_implication"),
    **_family("double_implication", "double_implication"),
    **_family("equivalence", "equivalence"),
    "simple_deviation": (define.simple_deviation, (_EXPONENT,)),
    "fisher": (define.fisher, (ONE_SIDED,)),
    "chi_square": (define.chi_square, (ONE_SIDED,)),
    "e_quantifier": (define.e_quantifier, (SHARE._replace(name="delta"),)),
    "above_average": (define.above_average, (_GAIN,)),
    "below_average": (define.below_average, (SHARE,)),
    "outside_average": (define.outside_average, (_GAIN,)),
}
_SIZING: dict[str, _Entry] = {
    "support": (define.support, (_SUPPORT,)),
    "ceiling": (define.ceiling, (_CEILING,)),
    "base": (define.base, (BASE,)),
}
QUANTIFIERS = _SHAPING | _SIZING
NAMES = [*_SHAPING, *(name for name in MEASURES if name not in QUANTIFIERS), custom.KEY, *_SIZING]
"""Everything that `[quantifiers]` accepts. The first that a task uses picks the stored table."""


def build(
    settings: Mapping[str, Setting], level: Fraction | None = None
) -> tuple[list[Quantifier], list[Problem]]:
    """The task's quantifiers in the order of `NAMES`, with Base last, and what is wrong.

    `level` replaces the α of each statistical test.
    """
    settings = {"base": Decimal(1), **settings}
    quantifiers: list[Quantifier] = []
    problems = [
        Problem(f"quantifiers.{name}", f"no such quantifier or measure. {suggest(name, NAMES)}")
        for name in settings
        if name not in NAMES
    ]
    for name in filter(settings.__contains__, NAMES):
        setting = settings[name]
        bounded = isinstance(setting, Mapping) and setting.keys() & {"min", "max"}
        try:
            if isinstance(setting, Formula):
                quantifiers.append(
                    replace(define.custom(setting), name=f"{name} = {spelt(setting)}")
                )
            elif name in MEASURES and (bounded or name not in QUANTIFIERS):
                quantifiers += _bounds(name, setting)
            else:
                quantifiers.append(_named(name, setting, level))
        except ValueError as error:
            problems.append(Problem(f"quantifiers.{name}", str(error)))
    return quantifiers, problems


def _named(name: str, setting: Setting, level: Fraction | None) -> Quantifier:
    make, parameters = QUANTIFIERS[name]
    values = arguments(name, setting, parameters)
    quantifier = make(*values)
    if level and quantifier.test:
        quantifier = make(*values[:-1], level)
    return replace(quantifier, name=f"{name} = {spelt(setting)}")


def _keyed(setting: Setting, key: str) -> Mapping[str, Decimal]:
    given: Mapping[str, Any] = setting if isinstance(setting, Mapping) else {key: setting}
    if not all(isinstance(value, Decimal) for value in given.values()):
        raise ValueError(f"got {spelt(setting)}. Give a number.")
    return given


def arguments(name: str, setting: Setting, parameters: tuple[_Parameter, ...]) -> list[Decimal]:
    """The value of each parameter. Raises a ValueError that gives the remedy."""
    given = _keyed(setting, parameters[0].name)
    if given.keys() != {parameter.name for parameter in parameters}:
        form = "{ p = 0.9, alpha = 0.05 }" if len(parameters) > 1 else "NUMBER"
        raise ValueError(f"got {spelt(setting)}. Write it as {name} = {form}.")
    for key, accepts, wanted in parameters:
        if not accepts(given[key]):
            raise ValueError(f"got {label(given[key])}, but {key} must be {wanted}.")
    return [given[parameter.name] for parameter in parameters]


def ends(name: str, setting: Setting, limits: tuple[float, float]) -> Mapping[str, Decimal]:
    """The `min` and `max` of a bound on a measure. Raises a ValueError that gives the remedy."""
    given = _keyed(setting, "min")
    if not given or given.keys() - {"min", "max"}:
        raise ValueError(f"got {spelt(setting)}. Write it as {name} = {{ min = …, max = … }}.")
    low, high = limits
    if not all(low <= value <= high for value in given.values()):
        reach = f"is never below {low}" if high == math.inf else f"lies from {low} to {high}"
        other = " For a number of rows use `base`." if name == "support" else ""
        raise ValueError(f"got {spelt(setting)}, but {name} {reach}. Give bounds there.{other}")
    if len(given) == 2 and given["min"] > given["max"]:
        raise ValueError(f"got {spelt(setting)}, which nothing meets. Swap min and max.")
    return given


def _bounds(name: str, setting: Setting) -> list[Quantifier]:
    measure = MEASURES[name]
    given = ends(name, setting, measure.limits)
    at_least: dict[str, Callable[[Decimal], Quantifier]] = {
        "confidence": partial(define.founded, measure),
        "jaccard": partial(define.founded, measure),
        "lift": lambda value: define.above_average(value - 1),
        "support": define.support,
        "a": lambda value: define.base(Decimal(math.ceil(value))),
    }
    makers: dict[str, Callable[[Decimal], Quantifier]] = {
        "min": at_least.get(name, partial(define.at_least, measure)),
        "max": partial(define.at_most, measure),
    }
    return [
        replace(make(given[side]), name=f"{name} = {spelt({side: given[side]})}")
        for side, make in makers.items()
        if side in given
    ]


def spelt(setting: Setting) -> str:
    if isinstance(setting, Mapping):
        return "{ " + ", ".join(f"{key} = {spelt(value)}" for key, value in setting.items()) + " }"
    return repr(str(setting)) if isinstance(setting, Formula) else label(setting)
