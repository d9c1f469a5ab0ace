"""The evidence of rank correlations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.evidence.base import Evidence
from sqlguha.quantifiers import correlational, drift
from sqlguha.quantifiers.drift import Allowance


class _Figures(NamedTuple):
    """The columns of the tables."""

    n: Array
    coefficient: Array
    effective_rows: Array


class CorrelationEvidence(Evidence):
    def sizes(self, tables: Array) -> Array:
        return _Figures(*tables.T).n

    def effects(self, tables: Array) -> Array:
        return _Figures(*tables.T).coefficient

    def _errors(self, old: _Figures, new: _Figures) -> Array:
        """Both samples are taken to have the ties of the one that has more of them."""
        with np.errstate(all="ignore"):
            untied = np.minimum(old.effective_rows / old.n, new.effective_rows / new.n)
        method = next(name for name in correlational.METHODS if name in self.task.quantifiers)
        coefficients = old.coefficient, new.coefficient
        return drift.correlation_errors(method, coefficients, (old.n * untied, new.n * untied))

    def changed(self, old: Array, new: Array, allowance: Allowance, in_any_way: bool) -> Array:
        margin = allowance.deviations() * self._errors(_Figures(*old.T), _Figures(*new.T))
        return np.asarray(abs(self.effects(new) - self.effects(old)) > margin)

    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        before, after = self.advantages(old, new)
        return np.asarray((after < before) & self.changed(old, new, allowance, in_any_way=False))

    def refuted(self, tables: Array) -> Array:
        """A rule of equal ranks is refuted by any rows whose ranks differ."""
        if "rank_equivalence" not in self.task.quantifiers:
            return super().refuted(tables)
        figures = _Figures(*tables.T)
        is_perfect = abs(figures.coefficient) > 1 - 1e-12
        return np.asarray((figures.effective_rows > 0) & ~is_perfect)

    def variants(self, tables: Array, ratio: float, deviations: float) -> Iterator[Array]:
        """With the weakest coefficient, and with the fewest rows."""
        old = _Figures(*tables.T)
        scaled = _Figures(old.n * ratio, old.coefficient, old.effective_rows * ratio)
        weakest = np.maximum(abs(old.coefficient) - deviations * self._errors(old, scaled), 0)
        yield np.column_stack(scaled._replace(coefficient=np.sign(old.coefficient) * weakest))
        fewest = np.maximum(np.sqrt(scaled.n) - deviations * np.sqrt(1 + ratio) / 2, 0) ** 2
        yield np.column_stack(scaled._replace(n=fewest))
