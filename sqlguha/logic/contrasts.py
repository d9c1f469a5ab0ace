"""Contrast rules: the mean of a metric in a group of rows, and what it is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.rules import PER_RULE, Columns, RuleSet, digest

Direction = Literal["higher", "lower", "either"]
ROUNDING = 1e-12
"""Sums of fractions that differ by less than this share of their size are taken to be equal."""


def over(top: Array, bottom: Array) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def gap(one: Array, other: Array | float) -> Array:
    """A difference, which is 0 where only rounding made it otherwise.

    >>> gap(np.array([0.1 + 0.2, 0.5]), 0.3).tolist()
    [0.0, 0.2]
    """
    difference = one - other
    is_rounding = np.abs(difference) <= ROUNDING / 100 * np.abs(one)
    return np.where(is_rounding, 0, difference)


class Figures(NamedTuple):
    """What is known of some groups, each beside the rest of its condition's rows.

    A task's *scale* is what its test looks at: ranks, normal scores, or else the values.
    """

    n: Array
    total: Array
    group_variance: Array
    rest_n: Array
    rest_total: Array
    rest_variance: Array
    capped_mean: Array
    capped_rest_mean: Array
    """The means with any wild value capped, if the task looks for those. Otherwise the means."""
    distance: Array
    """On the scale, from the rest or the fixed number to the group, in standard deviations."""
    scaled_variance: Array
    scaled_rest_variance: Array
    """On a scale of ranks or normal scores, in the same unit. NaN on that of the values."""
    side: Array
    """1 if the group is higher on the scale, −1 if it is lower, and otherwise 0."""
    welch_p: Array
    rank_p: Array
    """1 where the test was not made."""

    @classmethod
    def of(cls, tables: Array) -> "Figures":
        """Views of the columns of a matrix."""
        return cls(*tables.T)

    def matrix(self) -> Array:
        return np.column_stack(self).astype(float, copy=False)

    @property
    def mean(self) -> Array:
        return over(self.total, self.n)

    @property
    def rest_mean(self) -> Array:
        return over(self.rest_total, self.rest_n)

    @property
    def shift(self) -> Array:
        """The mean, less that of the group and the rest together."""
        return gap(self.mean, over(self.total + self.rest_total, self.n + self.rest_n))


class Comparison(NamedTuple):
    """What a task's rules say of their groups."""

    columns: tuple[str, ...]
    """The metric's; and if it is paired, the one that is subtracted."""
    baseline: float | None
    """The fixed number that a group is compared with; None for the rest."""
    direction: Direction

    @property
    def name(self) -> str:
        return " − ".join(self.columns)

    def oriented(self, values: Array) -> Array:
        """Signed values, turned so that the task looks for high ones."""
        if self.direction == "either":
            return np.abs(values)
        return values if self.direction == "higher" else 0 - values

    def difference(self, figures: Figures) -> Array:
        """The mean, less what it is compared with."""
        return gap(figures.mean, figures.rest_mean if self.baseline is None else self.baseline)

    def capped_difference(self, figures: Figures) -> Array:
        other = figures.capped_rest_mean if self.baseline is None else self.baseline
        return gap(figures.capped_mean, other)

    def measures(self, figures: Figures) -> Columns:
        """All that a task can bound or rank by."""
        shift = figures.shift
        return {
            "n": figures.n,
            "total": figures.total,
            "mean": figures.mean,
            "rest_mean": figures.rest_mean,
            "shift": shift,
            "score": self.oriented(np.sqrt(figures.n) * shift),
            "difference": self.difference(figures),
            "effect_size": self.oriented(figures.distance),
        }


@dataclass(frozen=True, kw_only=True)
class Contrasts(RuleSet):
    """Rules `antecedent ⇒ high metric / condition`, or `low`."""

    comparison: Comparison
    has_blanks: bool
    """The metric is unknown on some row."""
    tables: Array = field(metadata=PER_RULE)
    """A row of `Figures` for each rule."""

    @property
    def figures(self) -> Figures:
        return Figures.of(self.tables)

    def measured_by(self, rule: int) -> Sequence[str]:
        return self.comparison.columns

    def measured_columns(self) -> list[str]:
        return list(self.comparison.columns)

    def subject_hashes(self) -> Array:
        """A rule that turns from high to low keeps its id, so that `diff` can tell of it."""
        subject = digest(["contrast", self.comparison.columns, self.comparison.baseline])
        return np.full(len(self), subject, np.uint64)

    def matrix(self) -> Array:
        return self.tables

    def key_figures(self) -> Columns:
        return {"n": self.figures.n.astype(np.int64)}
