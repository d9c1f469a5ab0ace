"""From the `[quantifiers]` table of a task to the quantifiers of a four-fold table.

A key is the name of a quantifier, with its parameters, or of a measure, with its bounds.

>>> quantifiers, problems = build({"fisher": Decimal("0.05"), "lift": {"max": Decimal(3)}})
>>> [quantifier.name for quantifier in quantifiers]
['fisher = 0.05', 'lift = { max = 3 }', 'base = 1']
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import NamedTuple, NoReturn

from sqlguha.errors import Problem, refusal, suggest
from sqlguha.logic.scales import label
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import cellwise, custom, measures
from sqlguha.quantifiers import definitions as define
from sqlguha.quantifiers.custom import Formula, Setting
from sqlguha.quantifiers.definitions import Quantifier
from sqlguha.quantifiers.measures import MEASURES, Measure


class _Parameter(NamedTuple):
    name: str
    accepts: Callable[[Decimal], bool]
    wanted: str
    """Ends the sentence "It must be …"."""


def _is_count(value: Decimal) -> bool:
    return value >= 0 and value == int(value)


_ROWS = "a whole number of rows, such as 50"
BASE = _Parameter("count", _is_count, f"{_ROWS}. For a share of the rows use `support`")
_CEILING = BASE._replace(wanted=f"{_ROWS}. For a share use `support = {{ max = 0.1 }}`")
SHARE = _Parameter("p", lambda p: 0 <= p <= 1, "a share from 0 to 1, such as 0.9 for 90%")
_SUPPORT = SHARE._replace(wanted="a share from 0 to 1. For a number of rows use `base`")
_GAIN = _Parameter("p", lambda p: p >= 0, "0 or more, such as 0.5 for 50% off the average")
_ALPHA = _Parameter("alpha", lambda alpha: 0 < alpha < 1, "a level between 0 and 1, such as 0.05")
ONE_SIDED = _Parameter("alpha", lambda alpha: 0 < alpha <= 0.5, "a level up to 0.5, such as 0.05")
_EXPONENT = _Parameter(
    "delta", lambda delta: 0 <= delta <= 100, "from 0 to 100: the test is ad > e^δ·bc"
)


class _Entry(NamedTuple):
    make: Callable[..., Quantifier]
    """Takes the value of each parameter. The α of a statistical test is the last."""
    parameters: tuple[_Parameter, ...]


def _family(name: str, founded_name: str) -> dict[str, _Entry]:
    measure = define.FAMILIES[name]
    return {
        founded_name: _Entry(partial(define.founded, measure), (SHARE,)),
        f"lower_critical_{name}": _Entry(partial(define.lower_critical, measure), (SHARE, _ALPHA)),
        f"upper_critical_{name}": _Entry(partial(define.upper_critical, measure), (SHARE, _ALPHA)),
    }


_SHAPING = {
    **_family("implication", "founded_implication"),
    **_family("double_implication", "double_implication"),
    **_family("equivalence", "equivalence"),
    "simple_deviation": _Entry(define.simple_deviation, (_EXPONENT,)),
    "fisher": _Entry(define.fisher, (ONE_SIDED,)),
    "chi_square": _Entry(define.chi_square, (ONE_SIDED,)),
    "e_quantifier": _Entry(define.e_quantifier, (SHARE._replace(name="delta"),)),
    "above_average": _Entry(define.above_average, (_GAIN,)),
    "below_average": _Entry(define.below_average, (SHARE,)),
    "outside_average": _Entry(define.outside_average, (_GAIN,)),
}
"""The quantifiers that ask about a table's proportions."""
_SIZING = {
    "support": _Entry(define.support, (_SUPPORT,)),
    "ceiling": _Entry(define.ceiling, (_CEILING,)),
    "base": _Entry(define.base, (BASE,)),
}
"""The quantifiers that only ask how many rows a rule rests on."""
QUANTIFIERS = _SHAPING | _SIZING
NAMES = [*_SHAPING, *(name for name in MEASURES if name not in QUANTIFIERS), custom.KEY, *_SIZING]
"""Everything that `[quantifiers]` accepts. The first that a task uses picks the stored table."""

_MEASURE_NAME = re.compile(r"[a-z]([a-z0-9_]*[a-z])?")
"""It ends in no digit, since a rule with two tables has the measure with 1 and with 2 after it."""
_OTHER_KEYS = {cellwise.KEY, "first", "second", "before", "after", "difference", "ratio"}
_OTHER_COLUMNS = {"rule", "gap", "confirmed", "text", "length", "side", "procedure", "label"}
_COLUMN_ENDINGS = ("_id", "_key", "_no", "_length", "_set", "_before", "_after", "p_value")
_MARGINS = {"r", "s", "k", "l", "m", "determinant"}
_ROLES = {"antecedent", "succedent", "condition"}


def register_measure(name: str, measure: Measure) -> None:
    """From now on a task can bound the measure and rank by it, and the views have it as a column.

    >>> register_measure("recall", Measure(lambda table: (table.a, table.k), limits=(0, 1)))
    >>> build({"recall": Decimal("0.5")})[0][0].name
    'recall = { min = 0.5 }'
    >>> unregister_measure("recall")
    """
    if not _MEASURE_NAME.fullmatch(name):
        raise ValueError(
            f"Cannot call a measure {name!r}. Use a-z, 0-9 and _, with a letter at each end."
        )
    taken = {*NAMES, *_OTHER_KEYS, *_OTHER_COLUMNS, *_MARGINS, *_ROLES}
    if name in taken or name.endswith(_COLUMN_ENDINGS):
        raise ValueError(f"Cannot call a measure {name!r}: tasks or views use such a name already.")
    try:
        measure.sql()
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The measure {name} must return a numerator and a denominator, made with +, -, *, "
            f"abs, whole powers and whole numbers: {error}."
        ) from error
    MEASURES[name] = measure
    NAMES.insert(NAMES.index(custom.KEY), name)


def unregister_measure(name: str) -> None:
    if name not in measures.added():
        raise ValueError(f"No measure {name!r} was registered.")
    del MEASURES[name]
    NAMES.remove(name)


def build(
    settings: Mapping[str, Setting], level: Fraction | None = None
) -> tuple[list[Quantifier], list[Problem]]:
    """The task's quantifiers in the order of `NAMES`, with Base last, and what is wrong.

    `level` replaces the α of each statistical test.
    """
    settings = {"base": Decimal(1), **settings}
    unknown = [name for name in settings if name not in NAMES]
    problems = [
        Problem(f"quantifiers.{name}", f"no such quantifier or measure. {suggest(name, NAMES)}")
        for name in unknown
    ]
    quantifiers = [_unregistered(name, settings[name]) for name in unknown]
    for name in NAMES:
        if name not in settings:
            continue
        try:
            quantifiers += _quantifiers(name, settings[name], level)
        except ValueError as error:
            problems.append(Problem(f"quantifiers.{name}", str(error)))
    return quantifiers, problems


def _unregistered(name: str, setting: Setting) -> Quantifier:
    """A stored task may bound a measure that is not registered here, and its run can be read.

    Only a verdict is refused, since without the bound it would be wrong.
    """

    def refuse(table: Table) -> NoReturn:
        raise refusal(f"quantifiers.{name}", "is a measure that is not registered. Register it.")

    return replace(define.opaque(refuse), name=f"{name} = {spelt(setting)}")


def _quantifiers(name: str, setting: Setting, level: Fraction | None) -> list[Quantifier]:
    """Those of one key. `chi_square` and `support` are measures only if they are given bounds."""
    has_ends = isinstance(setting, Mapping) and ("min" in setting or "max" in setting)
    if isinstance(setting, Formula):
        quantifier = define.opaque(lambda table: setting.holds(table.named()))
    elif name in MEASURES and (has_ends or name not in QUANTIFIERS):
        return _bounds(name, setting)
    else:
        make, parameters = QUANTIFIERS[name]
        values = arguments(name, setting, parameters)
        quantifier = make(*values)
        if level and quantifier.test:
            quantifier = make(*values[:-1], level)
    return [replace(quantifier, name=f"{name} = {spelt(setting)}")]


def _bounds(name: str, setting: Setting) -> list[Quantifier]:
    given = ends(name, setting, MEASURES[name].limits)
    quantifiers = {}
    if "min" in given:
        quantifiers["min"] = _at_least(name, given["min"])
    if "max" in given:
        quantifiers["max"] = define.at_most(MEASURES[name], given["max"])
    return [
        replace(quantifier, name=f"{name} = {spelt({side: given[side]})}")
        for side, quantifier in quantifiers.items()
    ]


def _at_least(name: str, value: Decimal) -> Quantifier:
    """Some lower bounds are classical quantifiers, of which more is known."""
    if name in ("confidence", "jaccard"):
        return define.founded(MEASURES[name], value)
    if name == "lift":
        return define.above_average(value - 1)
    if name == "support":
        return define.support(value)
    if name == "a":
        return define.base(Decimal(math.ceil(value)))
    return define.at_least(MEASURES[name], value)


def _numbers(setting: Setting, key: str) -> dict[str, Decimal]:
    """The numbers of a setting, by their keys. A bare number has the given `key`."""
    given = setting if isinstance(setting, Mapping) else {key: setting}
    numbers = {name: value for name, value in given.items() if isinstance(value, Decimal)}
    if len(numbers) < len(given):
        raise ValueError(f"got {spelt(setting)}. Give a number.")
    return numbers


def arguments(name: str, setting: Setting, parameters: tuple[_Parameter, ...]) -> list[Decimal]:
    """The value of each parameter. Raises a ValueError that gives the remedy."""
    given = _numbers(setting, parameters[0].name)
    if given.keys() != {parameter.name for parameter in parameters}:
        form = "{ p = 0.9, alpha = 0.05 }" if len(parameters) > 1 else "NUMBER"
        raise ValueError(f"got {spelt(setting)}. Write it as {name} = {form}.")
    for key, accepts, wanted in parameters:
        if not accepts(given[key]):
            raise ValueError(f"got {label(given[key])}, but {key} must be {wanted}.")
    return [given[parameter.name] for parameter in parameters]


def ends(name: str, setting: Setting, limits: tuple[float, float]) -> Mapping[str, Decimal]:
    """The `min` and `max` of a bound on a measure. Raises a ValueError that gives the remedy."""
    given = _numbers(setting, "min")
    if not given or given.keys() - {"min", "max"}:
        raise ValueError(f"got {spelt(setting)}. Write it as {name} = {{ min = …, max = … }}.")
    low, high = limits
    if not all(low <= value <= high for value in given.values()):
        reach = f"is never below {low}" if high == math.inf else f"lies from {low} to {high}"
        message = f"got {spelt(setting)}, but {name} {reach}. Give bounds there."
        if name == "support":
            message += " For a number of rows use `base`."
        raise ValueError(message)
    if len(given) == 2 and given["min"] > given["max"]:
        raise ValueError(f"got {spelt(setting)}, which nothing meets. Swap min and max.")
    return given


def spelt(setting: Setting) -> str:
    """As it stands in a task file."""
    if isinstance(setting, Mapping):
        pairs = ", ".join(f"{key} = {spelt(value)}" for key, value in setting.items())
        return f"{{ {pairs} }}"
    if isinstance(setting, Formula):
        return repr(str(setting))
    return label(setting)
