"""Ending the branches of a search in which no rule can be productive.

A term that takes no row from a cedent takes none from any longer one, and so never adds to a rule.
For a confidence, the same holds of a term that takes no *miss*: a row without the succedent.

    antecedent   hits   misses
    A             40      10
    A ∧ B         30      10     B only costs hits, here and in A ∧ B ∧ D: neither is a candidate
    A ∧ C         20       0     a candidate, but no longer antecedent can do better
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log

import numpy as np

from sqlguha.arrays import Array
from sqlguha.quantifiers.tails import log_factorial
from sqlguha.search.levels import Nodes

_ROUNDING = 1e-3
"""Far more than a logarithm can be off by. Keeping a node too many changes no result."""


@dataclass(frozen=True)
class IdleTerms:
    """A node's mark is how many of its terms must go, for each of the others to take some row."""

    spare: int = 0
    """So many terms of a node may yet move to another cedent."""

    def marks(self, nodes: Nodes) -> Array:
        return np.zeros(len(nodes), np.int8)

    def judged(self, nodes: Nodes, minimal: Array, of_subsets: Array) -> tuple[Array, Array]:
        marks = np.where(minimal, 0, of_subsets.min(axis=0) + 1).astype(np.int8)
        return marks, marks <= self.spare

    def may_grow(self, nodes: Nodes) -> Array:
        return np.ones(len(nodes), bool)


@dataclass(frozen=True)
class Misses:
    """For antecedents whose roots hold a succedent. A node's count is its hits, its mark misses."""

    coverage: Callable[[Nodes], Array]
    """The rows of each antecedent, with the succedent or without."""
    level: float | None
    """That of Fisher's test, if each term must pass one."""

    def marks(self, nodes: Nodes) -> Array:
        return np.asarray(self.coverage(nodes) - nodes.count)

    def judged(self, nodes: Nodes, minimal: Array, of_subsets: Array) -> tuple[Array, Array]:
        misses = self.marks(nodes)
        return misses, self._may_add(nodes.count, of_subsets.min(axis=0) - misses)

    def may_grow(self, nodes: Nodes) -> Array:
        assert nodes.mark is not None
        return self._may_add(nodes.count, nodes.mark)

    def _may_add(self, hits: Array, taken: Array) -> Array:
        """Whether a term can, in a rule with at most these hits, by taking at most so many misses.

        At best it parts the two cleanly, and Fisher's p-value is 1 / C(hits + taken, hits).
        """
        if self.level is None:
            return taken > 0
        log_ways = log_factorial(hits + taken) - log_factorial(hits) - log_factorial(taken)
        return np.asarray((taken > 0) & (log_ways >= -log(self.level) - _ROUNDING))
