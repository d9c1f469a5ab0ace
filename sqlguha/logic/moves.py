"""Rules that say how a total or a mean moved, between two periods, in one segment of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.rules import PER_RULE, Columns, RuleSet, digest

SEGMENT = 0
WHOLE = 1
"""The places on the second axis of `Sums`. The whole is all the rows under a rule's condition."""


class Sums(NamedTuple):
    """Each has the shape (rules, 2, 2): for the segment and the whole, in the two periods.

    x is a row's metric, and d its denominator. Each is 1 where the task names none.
    """

    rows: Array
    """Those on which x and d are known. No other row is in any sum."""
    total: Array
    """Σx"""
    denominator: Array
    """Σd"""
    squares: Array
    products: Array
    denominator_squares: Array
    """Σx², Σxd and Σd²"""
    ranked: Array
    """The rows that have a rank: all, but for those that add 0 to a sum, or whose d is 0."""
    ranks: Array
    """Of x/d among the ranked rows of its own period, as a share of them less ½."""
    rank_squares: Array
    denominator_ranks: Array
    """The same, of d."""
    denominator_rank_squares: Array

    @classmethod
    def of(cls, tables: Array) -> "Sums":
        """Views of the rows of `Changes.matrix`."""
        return cls(*tables.reshape(len(tables), len(cls._fields), 2, 2).swapaxes(0, 1))


WIDTH = 4 * len(Sums._fields)


def paired(segments: Array, wholes: Array) -> Array:
    """(rules, WIDTH), from two arrays of shape (rules, sums, periods)."""
    return np.stack([segments, wholes], axis=2).reshape(len(segments), WIDTH)


def side_of(tables: Array, side: int) -> Array:
    """(rules, sums, periods): those of the `SEGMENT`, or of the `WHOLE`."""
    return tables.reshape(len(tables), len(Sums._fields), 2, 2)[:, :, side]


class Subject(NamedTuple):
    """What moved, and between which periods."""

    aggregate: str
    """One of count, sum, mean and ratio."""
    metric: str
    """In words, as in "sum of revenue"."""
    columns: Sequence[str]
    """The names of x and d, as far as there are any."""
    attribute: Attribute
    periods: Sequence[Literal]
    period_names: Sequence[str]
    label: str
    """What a rule's text calls all this. It feeds the ids."""


class Part(NamedTuple):
    """A segment of the summary, without the rows of those before it."""

    key: int
    """Of its rule."""
    antecedent: Sequence[Sequence[Literal]]
    carved_from: Sequence[int]
    """The places of the earlier parts that have taken some of its rows."""
    sums: Array
    """(sums, periods)"""


class Breakdown(NamedTuple):
    """A whole, and some parts of it that do not overlap."""

    condition: Sequence[Sequence[Literal]]
    whole: Array
    """(sums, periods)"""
    parts: Sequence[Part]


@dataclass(frozen=True, kw_only=True)
class Changes(RuleSet):
    """Rules `antecedent: what moved / condition`."""

    subject: Subject
    tables: Array = field(metadata=PER_RULE)
    """(rules, WIDTH). Until they have p-values, only the rows, totals and denominators are set."""
    breakdown: Breakdown | None = None
    """Set once the sieves have chosen the rules."""

    def measured_by(self, rule: int) -> Sequence[str]:
        return self.subject.columns

    def measured_columns(self) -> list[str]:
        return list(self.subject.columns)

    def subject_hashes(self) -> Array:
        return np.full(len(self), digest(["change", self.subject.label]), np.uint64)

    def matrix(self) -> Array:
        return self.tables

    def key_figures(self) -> Columns:
        return {"n": Sums.of(self.tables).rows[:, SEGMENT].sum(axis=1).astype(np.int64)}
