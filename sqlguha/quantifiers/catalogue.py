"""From the `[quantifiers]` table of a task to quantifiers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from sqlguha.errors import Problem, suggest
from sqlguha.logic.scales import label
from sqlguha.quantifiers import definitions as define
from sqlguha.quantifiers.definitions import Quantifier
from sqlguha.quantifiers.measures import MEASURES

Setting = Decimal | Mapping[str, Decimal]


class _Parameter(NamedTuple):
    name: str
    accepts: Callable[[Decimal], bool]
    wanted: str


_ROWS = "a whole number of rows, such as 50"
_BASE = _Parameter(
    "count", lambda x: x >= 0 and x == int(x), f"{_ROWS}. For a share of the rows use `support`"
)
_CEILING = _BASE._replace(wanted=f"{_ROWS}. For a share use `support = {{ max = 0.1 }}`")
_SHARE = _Parameter("p", lambda x: 0 <= x <= 1, "a share from 0 to 1, such as 0.9 for 90%")
_SUPPORT = _SHARE._replace(wanted="a share from 0 to 1. For a number of rows use `base`")
_GAIN = _Parameter("p", lambda x: x >= 0, "0 or more, such as 0.5 for 50% off the average")
_ALPHA = _Parameter("alpha", lambda x: 0 < x < 1, "a level between 0 and 1, such as 0.05")
_ONE_SIDED = _Parameter("alpha", lambda x: 0 < x <= 0.5, "a level up to 0.5, such as 0.05")
_EXPONENT = _Parameter("delta", lambda x: 0 <= x <= 100, "from 0 to 100: the test is ad > e^δ·bc")

_Entry = tuple[Callable[..., Quantifier], tuple[_Parameter, ...]]


def _family(name: str, founded_name: str) -> dict[str, _Entry]:
    measure = define.FAMILIES[name]
    return {
        founded_name: (partial(define.founded, measure), (_SHARE,)),
        f"lower_critical_{name}": (partial(define.lower_critical, measure), (_SHARE, _ALPHA)),
        f"upper_critical_{name}": (partial(define.upper_critical, measure), (_SHARE, _ALPHA)),
    }


_SHAPING: dict[str, _Entry] = {
    **_family("implication", "founded_implication"),
    **_family("double_implication", "double_implication"),
    **_family("equivalence", "equivalence"),
    "simple_deviation": (define.simple_deviation, (_EXPONENT,)),
    "fisher": (define.fisher, (_ONE_SIDED,)),
    "chi_square": (define.chi_square, (_ONE_SIDED,)),
    "e_quantifier": (define.e_quantifier, (_SHARE._replace(name="delta"),)),
    "above_average": (define.above_average, (_GAIN,)),
    "below_average": (define.below_average, (_SHARE,)),
    "outside_average": (define.outside_average, (_GAIN,)),
}
_SIZING: dict[str, _Entry] = {
    "support": (define.support, (_SUPPORT,)),
    "ceiling": (define.ceiling, (_CEILING,)),
    "base": (define.base, (_BASE,)),
}
QUANTIFIERS = _SHAPING | _SIZING
NAMES = [*_SHAPING, *(name for name in MEASURES if name not in QUANTIFIERS), *_SIZING]
"""Everything that `[quantifiers]` accepts. The first that a task uses picks the stored table."""


def build(settings: Mapping[str, Setting]) -> tuple[list[Quantifier], list[Problem]]:
    """The task's quantifiers in the order of `NAMES`, with Base last, and what is wrong."""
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
        make = _bounds if name in MEASURES and (bounded or name not in QUANTIFIERS) else _named
        try:
            quantifiers += make(name, setting)
        except ValueError as error:
            problems.append(Problem(f"quantifiers.{name}", str(error)))
    return quantifiers, problems


def _named(name: str, setting: Setting) -> list[Quantifier]:
    make, parameters = QUANTIFIERS[name]
    given = setting if isinstance(setting, Mapping) else {parameters[0].name: setting}
    if given.keys() != {parameter.name for parameter in parameters}:
        form = "{ p = 0.9, alpha = 0.05 }" if len(parameters) > 1 else "NUMBER"
        raise ValueError(f"got {_spelt(setting)}. Write it as {name} = {form}.")
    for key, accepts, wanted in parameters:
        if not accepts(given[key]):
            raise ValueError(f"got {label(given[key])}, but {key} must be {wanted}.")
    quantifier = make(*(given[parameter.name] for parameter in parameters))
    return [replace(quantifier, name=f"{name} = {_spelt(setting)}")]


def _bounds(name: str, setting: Setting) -> list[Quantifier]:
    given = setting if isinstance(setting, Mapping) else {"min": setting}
    if not given or given.keys() - {"min", "max"}:
        raise ValueError(f"got {_spelt(setting)}. Write it as {name} = {{ min = …, max = … }}.")
    measure = MEASURES[name]
    low, high = measure.limits
    if not all(low <= value <= high for value in given.values()):
        reach = f"is never below {low}" if high == math.inf else f"lies from {low} to {high}"
        other = " For a number of rows use `base`." if name == "support" else ""
        raise ValueError(f"got {_spelt(setting)}, but {name} {reach}. Give bounds there.{other}")
    if len(given) == 2 and given["min"] > given["max"]:
        raise ValueError(f"got {_spelt(setting)}, which nothing meets. Swap min and max.")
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
        replace(make(given[side]), name=f"{name} = {_spelt({side: given[side]})}")
        for side, make in makers.items()
        if side in given
    ]


def _spelt(setting: Setting) -> str:
    if isinstance(setting, Mapping):
        return "{ " + ", ".join(f"{key} = {label(value)}" for key, value in setting.items()) + " }"
    return label(setting)
