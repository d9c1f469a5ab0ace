"""The sums of segments in two periods. The periods are probes, so each sum is one column."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlguha.arrays import Array, side_by_side
from sqlguha.logic.literals import View
from sqlguha.logic.moves import Subject, Sums
from sqlguha.logic.numbers import Addends, Numbers
from sqlguha.logic.sums import ROWS, Summed
from sqlguha.miners.inputs import Sample
from sqlguha.search.tally import Tally
from sqlguha.search.terms import Terms

PLAIN = ("rows", "total", "denominator")
"""The sums that are enough for every measure but the test."""
_COUNTS = ("rows", "ranked")
_STAND_INS = {
    "count": dict.fromkeys(("total", "denominator"), "rows"),
    "sum": {"denominator": "rows"},
    "mean": {
        "denominator": "rows",
        "products": "total",
        "denominator_squares": "rows",
        "ranked": "rows",
    },
    "ratio": {},
}
"""For each aggregate, the sums that equal another one."""
_COUNTED = {
    "count": ("rows",),
    "sum": ("rows", "total", "squares", "ranked", "ranks", "rank_squares"),
    "mean": ("rows", "total", "squares", "ranks", "rank_squares"),
    "ratio": Sums._fields,
}
"""Those that are counted. Any others are not needed, and stay 0."""


def centred_ranks(values: Array, weights: Array | None = None) -> Array:
    """The share of the rows below each value, with half of those that equal it, less ½.

    >>> centred_ranks(np.array([9.0, 0.0, 1e9]), np.array([1, 2, 1])).tolist()
    [0.125, -0.25, 0.375]
    """
    _, places = np.unique(values, return_inverse=True)
    rows = np.bincount(places, weights)
    return np.asarray(((np.cumsum(rows) - (rows + rows.sum()) / 2) / max(1, rows.sum()))[places])


class PeriodSums:
    """Gives arrays of shape (segments, sums, periods), with the sums in the order of `Sums`."""

    def __init__(self, sample: Sample, subject: Subject, view: View) -> None:
        self._sample = sample
        self._subject = subject
        self._view = view
        self._columns = {"rows": ROWS}
        if subject.columns:
            self._columns = {
                name: Summed(f"sum_of_{name}", whole=name in _COUNTS)
                for name in _COUNTED[subject.aggregate]
            }

    @cached_property
    def _summing(self) -> Sample:
        if not self._subject.columns:
            return self._sample
        return self._sample.summing(self._addends(self._sample.numbers))

    def tally(self, terms: Terms) -> Tally:
        """One that the other methods can be given."""
        return self._summing.tally(terms, self._view, self._subject.periods)

    def rows(self, tally: Tally, formulas: Array) -> Array:
        """(segments,): in both periods together, whether or not they have a value."""
        before, after = (tally.count(_in_period(tally, formulas, period)) for period in (0, 1))
        return np.asarray(before + after)

    def of(
        self,
        tally: Tally,
        formulas: Array,
        wanted: Sequence[str] = Sums._fields,
        repeats: bool = False,
        is_only_job: bool = False,
    ) -> Array:
        """Sums that are not `wanted` are 0.

        A counter that is asked about one period at a time may make a copy of each one's rows. That
        does not pay if this `is_only_job` of its tally.
        """
        sums = np.zeros((len(formulas), len(Sums._fields), 2))
        stand_ins = _STAND_INS[self._subject.aggregate]
        sources = {name: stand_ins.get(name, name) for name in wanted}
        counted = [name for name in self._columns if name in sources.values()]
        if not len(formulas) or not counted:
            return sums
        columns = [self._columns[name] for name in counted]
        jobs = [_in_period(tally, formulas, period) for period in (0, 1)]
        if is_only_job:
            jobs = [np.concatenate(jobs)]
        answers = np.hstack([tally.sums(job, columns, repeats) for job in jobs])
        by_period = answers.reshape(len(counted), 2, len(formulas))
        for name, source in sources.items():
            if source in counted:
                sums[:, Sums._fields.index(name)] = by_period[counted.index(source)].T
        return sums

    def _addends(self, numbers: Numbers) -> Addends:
        aggregate = self._subject.aggregate
        is_known = "x0 is not null"
        is_ranked = "x0 <> 0" if aggregate == "sum" else is_known
        ranked_value = "x0"
        if aggregate == "ratio":
            is_known += " and x1 is not null"
            is_ranked += " and x1 <> 0"
            ranked_value = "x0 / x1"
        sql = {
            "rows": f"case when {is_known} then 1 else 0 end",
            "total": f"case when {is_known} then x0 end",
            "denominator": f"case when {is_known} then x1 end",
            "squares": f"case when {is_known} then x0 * x0 end",
            "products": "x0 * x1",
            "denominator_squares": f"case when {is_known} then x1 * x1 end",
            "ranked": f"case when {is_ranked} then 1 else 0 end",
        }
        addends: dict[str, str | Array] = dict(sql)
        for prefix, value in ("", ranked_value), ("denominator_", "x1"):
            if f"{prefix}ranks" in self._columns:
                ranks = self._ranks(numbers, f"case when {is_ranked} then {value} end")
                addends[f"{prefix}ranks"] = ranks
                addends[f"{prefix}rank_squares"] = ranks * ranks
        return {column: addends[name] for name, column in self._columns.items()}

    def _ranks(self, numbers: Numbers, sql: str) -> Array:
        """Of each stored row, within its period; 0 if it has no value or no period."""
        values = numbers.array(sql)
        weights = numbers.weights()
        codes = numbers.codes(self._subject.attribute.number)
        ranks = np.zeros(len(values))
        for period in self._subject.periods:
            rows = np.flatnonzero(np.isin(codes, period.coefficient) & ~np.isnan(values))
            ranks[rows] = centred_ranks(values[rows], weights[rows])
        return ranks


def _in_period(tally: Tally, formulas: Array, period: int) -> Array:
    return side_by_side(tally.probe(np.full((len(formulas), 1), period, np.int32)), formulas)
