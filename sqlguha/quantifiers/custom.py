"""A user's own quantifier: an SQL expression, or a function of arrays, over a table's cells."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import listing, refusal

KEY = "custom"
Evaluator = Callable[[str, Mapping[str, Array]], Array]
"""Works out an SQL condition for each row of some columns. Raises a ValueError with the cause."""


class Formula:
    def __init__(self, given: str | Callable[..., Any], evaluator: Evaluator | None = None) -> None:
        self.given, self._evaluator = given, evaluator

    def __str__(self) -> str:
        given = self.given
        return given if isinstance(given, str) else f"python:{getattr(given, '__name__', '')}"

    def holds(self, cells: Mapping[str, Array]) -> Array:
        size = len(next(iter(cells.values())))
        try:
            if isinstance(self.given, str):
                assert self._evaluator
                return self._evaluator(self.given, cells)
            return self._called(self.given, cells, size)
        except ValueError as error:
            raise refusal(
                f"quantifiers.{KEY}", f"{error} It can use {listing(cells, 20)}."
            ) from error

    @staticmethod
    def _called(function: Callable[..., Any], cells: Mapping[str, Array], size: int) -> Array:
        parameters = inspect.signature(function).parameters.values()
        everything = any(p.kind is p.VAR_KEYWORD for p in parameters)
        names = [n for n in cells if everything or n in (p.name for p in parameters)]
        try:
            with np.errstate(all="ignore"):  # floats, as products of counts overflow integers
                verdicts = np.asarray(function(**{n: cells[n].astype(float) for n in names}))
        except Exception as error:
            raise ValueError(f"the function failed: {type(error).__name__}: {error}.") from error
        if verdicts.dtype != bool or verdicts.shape != (size,):
            raise ValueError("the function must take arrays, and return one Boolean for each rule.")
        return verdicts.copy()


def with_evaluator(settings: Mapping[str, Any], evaluator: Evaluator) -> dict[str, Any]:
    def bound(setting: Any) -> Any:
        if isinstance(setting, Formula):
            return Formula(setting.given, evaluator)
        return with_evaluator(setting, evaluator) if isinstance(setting, Mapping) else setting

    return {name: bound(setting) for name, setting in settings.items()}
