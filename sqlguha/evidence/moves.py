"""The evidence of change rules: the ways in which a segment departs from the other rows."""

from collections.abc import Iterator

import numpy as np

from sqlguha.arrays import Array
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.logic.moves import SEGMENT, WHOLE, Sums, paired, side_of
from sqlguha.quantifiers.departures import Departures
from sqlguha.quantifiers.drift import Allowance
from sqlguha.quantifiers.effects import AMOUNTS, OF_SHARES, Effects, over

_THICK_TAILS = 1.1
"""Errors are widened by this, since the tails of few rows are thicker than the normal curve's."""


class ChangeEvidence(Evidence):
    def __init__(self, judge: TableJudge, aggregate: str) -> None:
        super().__init__(judge)
        self._aggregate = aggregate

    def sizes(self, tables: Array) -> Array:
        return Effects(tables, self._aggregate).n

    def effects(self, tables: Array) -> Array:
        return Departures(tables, self._aggregate).departure

    def _estimates(self, tables: Array) -> Array:
        """(estimate and error, ways, rules)"""
        ways = Departures(tables, self._aggregate).ways
        return np.array([way.estimate() for way in ways]).swapaxes(0, 1)

    def _in_leading_way(self, old: Array, new: Array) -> tuple[Array, Array, Array]:
        """The two estimates in each old rule's strongest way, and the error of their difference."""
        leading = Departures(old, self._aggregate).leading, np.arange(len(old))
        before, old_error = self._estimates(old)[:, *leading]
        after, new_error = self._estimates(new)[:, *leading]
        sign = np.where(before < 0, -1, 1)
        return before * sign, after * sign, np.hypot(old_error, new_error)

    def advantages(self, old: Array, new: Array) -> tuple[Array, Array]:
        before, after, _ = self._in_leading_way(old, new)
        return before, after

    def changed(self, old: Array, new: Array, allowance: Allowance, in_any_way: bool) -> Array:
        before, old_errors = self._estimates(old)
        after, new_errors = self._estimates(new)
        margins = self._deviations(allowance, len(before)) * np.hypot(old_errors, new_errors)
        return np.asarray((np.abs(after - before) > margins).any(axis=0))

    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        before, after, error = self._in_leading_way(old, new)
        ways = len(Departures(old[:0], self._aggregate).ways)
        return np.asarray(before - after > self._deviations(allowance, ways) * error)

    @staticmethod
    def _deviations(allowance: Allowance, ways: int) -> float:
        return _THICK_TAILS * Allowance(allowance.candidates * ways).deviations()

    def variants(self, tables: Array, ratio: float, deviations: float) -> Iterator[Array]:
        """Nearer to following the whole, with fewer rows, and with other totals."""
        reach = _THICK_TAILS * deviations * np.sqrt(1 + ratio)
        tables = tables * ratio
        segments = side_of(tables, SEGMENT)
        wholes = side_of(tables, WHOLE)
        rows = Sums.of(tables).rows

        # Had it followed the whole, its sums would be shared between the periods as all rows are.
        in_periods = rows[:, WHOLE] / rows[:, WHOLE].sum(axis=1, keepdims=True)
        following = segments.sum(axis=2, keepdims=True) * in_periods[:, None]
        z = np.max([np.abs(way.z) for way in Departures(tables, self._aggregate).ways], axis=0)
        fading = np.fmin(1, over(np.full(len(z), reach), z))[:, None, None]
        yield paired(segments + fading * (following - segments), wholes)

        shrinking = np.maximum(1 - reach / 2 / np.sqrt(rows[:, SEGMENT].sum(axis=1)), 0) ** 2
        yield paired(segments * shrinking[:, None, None], wholes)

        if self.task.top or self.task.quantifiers.keys() & {*AMOUNTS, *OF_SHARES}:
            yield from _with_other_totals(tables, reach, self._aggregate)


def _with_other_totals(tables: Array, reach: float, aggregate: str) -> Iterator[Array]:
    """The segment's totals moved by so many standard errors in all, in each of four directions."""
    sums = Sums.of(tables)
    errors = np.sqrt((sums.rows if aggregate == "count" else sums.squares)[:, SEGMENT])
    for signs in (1, 1), (1, -1), (-1, 1), (-1, -1):
        variant = tables.copy()
        Sums.of(variant).total[:] += (reach * errors * signs / np.sqrt(2))[:, None]
        yield variant
