"""The evidence of four-fold tables, alone or in pairs."""

from collections.abc import Mapping, Sequence

import numpy as np

from sqlguha.arrays import Array
from sqlguha.evidence.base import TableJudge
from sqlguha.evidence.counts import CountEvidence, independent
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import catalogue, drift
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.drift import Allowance, Rates

_WITH_NEGATED_SUCCEDENT = [1, 0, 3, 2]
_A_OF_BOTH = [0, 4]
_B_OF_BOTH = [1, 5]
_A_AND_B_OF_BOTH = [0, 1, 4, 5]


class FourfoldEvidence(CountEvidence):
    """A row holds a, b, c and d."""

    def __init__(self, judge: TableJudge) -> None:
        super().__init__(judge)
        self._quantifiers, _ = catalogue.build(self.task.quantifiers)

    def sizes(self, tables: Array) -> Array:
        return Table(*tables.T).r

    def effects(self, tables: Array) -> Array:
        """Confidence less the base rate."""
        table = Table(*tables.T)
        with np.errstate(all="ignore"):
            return np.asarray(table.a / table.r - table.k / table.m)

    def _seeks_low(self, old: Array) -> Array:
        """Whether each rule was kept for a succedent that is rare under its antecedent."""
        may_seek_low = any(not (one.rising or one.sizing) for one in self._quantifiers)
        return np.asarray(may_seek_low & (self.effects(old) < 0))

    def advantages(self, old: Array, new: Array) -> tuple[Array, Array]:
        sign = np.where(self._seeks_low(old), -1, 1)
        return self.effects(old) * sign, self.effects(new) * sign

    def rates(self, tables: Array) -> Rates:
        return Rates(tables[:, :1], tables[:, :2].sum(axis=1, keepdims=True))

    def worsened(self, old: Array, new: Array, allowance: Allowance) -> Array:
        """Its confidence fell, or the succedent became commoner among the other rows.

        A group that has merely shrunk is no worse, unless it has lost the `support` it needs.
        """
        seeks_low = self._seeks_low(old)[:, None]
        support = max(quantifier.least_support for quantifier in self._quantifiers)
        lacks_support = new[:, :1] < support * new.sum(axis=1, keepdims=True)

        def watched(tables: Array) -> Rates:
            a, b, c, d = np.where(seeks_low, tables[:, _WITH_NEGATED_SUCCEDENT], tables).T
            rates = Rates(np.column_stack([a, d]), np.column_stack([a + b, c + d]))
            if not support:
                return rates
            hits = np.where(lacks_support, tables[:, :1], 0)
            trials = np.where(lacks_support, tables.sum(axis=1, keepdims=True), 0)
            return Rates.joined(rates, Rates(hits, trials))

        return drift.fell(watched(old), watched(new), allowance)

    def refuted(self, tables: Array) -> Array:
        return _refuted(self.task.quantifiers, tables)

    def without_effect(self, tables: Array) -> Array:
        return independent(tables, (2, 2))


class FourfoldPairEvidence(CountEvidence):
    """A row holds a, b, c and d of the first table, and then of the second."""

    def __init__(self, judge: TableJudge, sides: Sequence[Mapping[str, Setting]]) -> None:
        """`sides` has each table's quantifiers."""
        super().__init__(judge)
        self._sides = sides

    def sizes(self, tables: Array) -> Array:
        return np.asarray(self.rates(tables).trials.min(axis=1))

    def rates(self, tables: Array) -> Rates:
        a = tables[:, _A_OF_BOTH]
        return Rates(a, a + tables[:, _B_OF_BOTH])

    def effects(self, tables: Array) -> Array:
        """The first confidence less the second."""
        rates = self.rates(tables)
        with np.errstate(all="ignore"):
            first, second = (rates.hits / rates.trials).T
        return np.asarray(first - second)

    def refuted(self, tables: Array) -> Array:
        first, second = map(_refuted, self._sides, np.hsplit(tables, 2))
        return np.asarray(first | second)

    def without_effect(self, tables: Array) -> Array:
        pooled = tables.astype(float)
        pooled[:, _A_AND_B_OF_BOTH] = independent(tables[:, _A_AND_B_OF_BOTH], (2, 2))
        return pooled


def _refuted(settings: Mapping[str, Setting], tables: Array) -> Array:
    """One row in b refutes a rule if even a billion in a cannot make up for it.

    Two sizes of d keep a threshold that happens to equal a table's measure from counting so.
    """
    many = 10**9
    perfect = np.array([[many, 0, 0, many], [many, 0, 0, many // 3]])
    flawed = perfect + np.array([0, 1, 0, 0])
    quantifiers, _ = catalogue.build(settings)
    for quantifier in quantifiers:
        if quantifier.costly:
            continue
        takes_perfect = quantifier.holds(Table(*perfect.T)).all()
        if takes_perfect and not quantifier.holds(Table(*flawed.T)).any():
            return Table(*tables.T).b > 0
    return np.zeros(len(tables), bool)
