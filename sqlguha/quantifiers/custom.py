"""A user's own quantifier: an SQL expression, or a function of arrays, over a table's cells.

>>> Formula(lambda a, b: a > 2 * b).holds({"a": np.array([5, 1]), "b": np.array([2, 2])}).tolist()
[True, False]
"""

import inspect
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import TypeAlias

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import listing, refusal

KEY = "custom"
Evaluator = Callable[[str, Mapping[str, Array]], Array]
"""Works out an SQL condition for each row of some columns. Raises a ValueError with the cause."""
Setting: TypeAlias = "bool | Decimal | Formula | Mapping[str, Setting]"
"""The value of one key under `[quantifiers]`."""


class Formula:
    def __init__(
        self, given: str | Callable[..., object], evaluator: Evaluator | None = None
    ) -> None:
        """SQL can be judged only once there is an `evaluator`."""
        self.given = given
        self._evaluator = evaluator

    def __str__(self) -> str:
        if isinstance(self.given, str):
            return self.given
        return f"python:{getattr(self.given, '__name__', '')}"

    def holds(self, cells: Mapping[str, Array]) -> Array:
        try:
            if isinstance(self.given, str):
                assert self._evaluator
                return self._evaluator(self.given, cells)
            return _called(self.given, cells)
        except ValueError as error:
            raise refusal(
                f"quantifiers.{KEY}", f"{error} It can use {listing(cells, 20)}."
            ) from error


def _called(function: Callable[..., object], cells: Mapping[str, Array]) -> Array:
    """The function gets the cells that it names, as floats: products of counts would overflow."""
    parameters = inspect.signature(function).parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    names = [name for name in cells if takes_all or name in parameters]
    try:
        with np.errstate(all="ignore"):
            verdicts = np.asarray(function(**{name: cells[name].astype(float) for name in names}))
    except Exception as error:
        raise ValueError(f"the function failed: {type(error).__name__}: {error}.") from error
    rules = len(next(iter(cells.values())))
    if verdicts.dtype != bool or verdicts.shape != (rules,):
        raise ValueError("the function must take arrays, and return one Boolean for each rule.")
    return verdicts.copy()


def with_evaluator(settings: Mapping[str, Setting], evaluator: Evaluator) -> dict[str, Setting]:
    """The same settings, in which every formula, however deep, can be judged."""
    ready: dict[str, Setting] = {}
    for name, setting in settings.items():
        if isinstance(setting, Formula):
            ready[name] = Formula(setting.given, evaluator)
        elif isinstance(setting, Mapping):
            ready[name] = with_evaluator(setting, evaluator)
        else:
            ready[name] = setting
    return ready
