"""Pairs of four-fold tables, before and after some literals change their categories."""

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.rules import Rules
from sqlguha.logic.tables import Table
from sqlguha.miners.pairs import Cedents, PairMiner
from sqlguha.quantifiers.bounds import Compared
from sqlguha.quantifiers.thresholds import Test


class ChangesMiner(PairMiner[Rules]):
    names = ("before", "after")
    extensions = (
        {"antecedent": "antecedent_before", "succedent": "succedent_before"},
        {"antecedent": "antecedent_after", "succedent": "succedent_after"},
    )
    succedent_changes = False

    def _shared_hashes(self, cedents: Cedents, side: int) -> list[Array]:
        """What changes has the same attributes before and after."""
        hashes = super()._shared_hashes(cedents, side)
        attributes = [literal.attribute.number + 1 for literal in self.terms.literal_list]
        for role, added in self.extensions[side].items():
            hashes.append(self._hashes(f"attributes of {role}", cedents[added], attributes))
        return hashes

    def _marks(self, cedents: Cedents, side: int) -> Array:
        """Each changing literal must become another."""
        terms = np.hstack([cedents[role] for role in self.extensions[side].values()])
        return np.asarray(self.terms.literals[terms, 0])

    def _oriented(self, test: Test) -> Test:
        """A difference is the value after less the value before."""

        def holds(before: Compared, after: Compared, ones: Array, others: Array) -> Array:
            return test.holds(after, before, others, ones)

        return Test(test.name, holds)

    def _differences(self, first: Array, second: Array) -> Table:
        """Where the succedent changes, the same rows may push one confidence up and the other down.

        That at most doubles the variance, so the counts are halved.
        """
        if self.succedent_changes:
            return super()._differences(first // 2, second // 2)
        return super()._differences(first, second)
