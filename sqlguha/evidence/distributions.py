"""The evidence of histograms and K×L tables, alone or in pairs."""

from collections.abc import Sequence

import numpy as np

from sqlguha.arrays import Array
from sqlguha.evidence.base import TableJudge
from sqlguha.evidence.counts import CountEvidence, independent
from sqlguha.logic.literals import Attribute
from sqlguha.quantifiers.drift import Rates


class DistributionEvidence(CountEvidence):
    """A rule's cells are one histogram after another. A K×L table is K histograms."""

    def __init__(self, judge: TableJudge, subjects: Sequence[Attribute], strength: str) -> None:
        """`strength` is the measure that is 0 for a table that shows nothing."""
        super().__init__(judge)
        self.subjects = subjects
        self.shape = [len(attribute.categories) for attribute in subjects]
        self._strength = strength

    def histograms(self, tables: Array) -> Array:
        """Those that a rule compares, of shape (rules, histograms, categories)."""
        categories = self.shape[-1]
        return tables.reshape(len(tables), tables.shape[1] // categories, categories)

    def sizes(self, tables: Array) -> Array:
        return self.measure(tables, "n")

    def rates(self, tables: Array) -> Rates:
        histograms = self.histograms(tables)
        totals = np.broadcast_to(histograms.sum(axis=2, keepdims=True), histograms.shape)
        return Rates(histograms.reshape(tables.shape), totals.reshape(tables.shape))

    def effects(self, tables: Array) -> Array:
        return self.measure(tables, self._strength)


class HistogramEvidence(DistributionEvidence):
    """One histogram, which shows nothing if it has the proportions of the whole source."""

    def without_effect(self, tables: Array) -> Array:
        [subject] = self.subjects
        *of_categories, _unknown = subject.rows
        return _spread_like(np.array([of_categories]), tables)


class RaisingEvidence(DistributionEvidence):
    """An antecedent that raises the share of some categories.

    A rule's cells are the histogram under its antecedent, and then its baseline: the histogram of
    its condition alone. It shows nothing if the two have the same proportions.
    """

    def histograms(self, tables: Array) -> Array:
        """Under the antecedent, and of the condition's other rows."""
        histogram, baseline = np.hsplit(tables, 2)
        # In `variants` each cell moves by itself, so one may come to exceed its baseline.
        return np.stack([histogram, np.maximum(baseline - histogram, 0)], axis=1)

    def without_effect(self, tables: Array) -> Array:
        histogram, baseline = np.hsplit(tables, 2)
        return np.hstack([_spread_like(baseline, histogram), baseline])


class CrossTableEvidence(DistributionEvidence):
    """One K×L table, which shows nothing if its two attributes are independent."""

    def without_effect(self, tables: Array) -> Array:
        return independent(tables, self.shape)


class DistributionPairEvidence(DistributionEvidence):
    """Two histograms or K×L tables, which show nothing if they have the same proportions."""

    def sizes(self, tables: Array) -> Array:
        first, second = np.hsplit(tables, 2)
        return np.asarray(np.minimum(first.sum(axis=1), second.sum(axis=1)))

    def without_effect(self, tables: Array) -> Array:
        return independent(tables, (2, tables.shape[1] // 2))


def _spread_like(usual: Array, histograms: Array) -> Array:
    """Histograms of the same sizes, in the `usual` proportions; NaN where those have no rows."""
    with np.errstate(all="ignore"):
        scale = histograms.sum(axis=1, keepdims=True) / usual.sum(axis=1, keepdims=True)
        return np.asarray(usual * scale)
