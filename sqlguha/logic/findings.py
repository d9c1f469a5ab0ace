"""Sets of rules whose counts are not one four-fold table."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import PER_RULE, Columns, RuleSet, digest


@dataclass(frozen=True, kw_only=True)
class Correlations(RuleSet):
    """Rules `(x corr y) / condition`."""

    pairs: Sequence[tuple[str, str]]
    """The names of x and y."""
    method: str
    """The quantifier whose coefficient is reported."""
    pair: Array = field(metadata=PER_RULE)
    """Each rule's place in `pairs`."""
    n: Array = field(metadata=PER_RULE)
    coefficient: Array = field(metadata=PER_RULE)
    effective_rows: Array | None = field(default=None, metadata=PER_RULE)
    """How many rows without ties would tell as much."""

    def measured_by(self, rule: int) -> Sequence[str]:
        return self.pairs[int(self.pair[rule])]

    def measured_columns(self) -> list[str]:
        return list(dict.fromkeys(name for pair in self.pairs for name in pair))

    def subject_hashes(self) -> Array:
        of_pair = np.array([digest(sorted(pair)) for pair in self.pairs], np.uint64)
        return np.asarray(of_pair[self.pair])

    def matrix(self) -> Array:
        """A row holds n, the coefficient and the effective rows."""
        effective_rows = self.n if self.effective_rows is None else self.effective_rows
        return np.column_stack([self.n, self.coefficient, effective_rows])

    def key_figures(self) -> Columns:
        return {"n": self.n, "coefficient": self.coefficient}


@dataclass(frozen=True, kw_only=True)
class Findings(RuleSet):
    """Rules with a histogram, a K×L table, or two tables to compare."""

    kind: str
    """Tells them from other procedures' rules on the same cedents. It feeds their ids."""
    subjects: Sequence[Attribute]
    """The attributes of the histogram or the K×L table; none for four-fold tables."""
    label: str
    """What a rule's text calls those. It feeds the ids too."""

    def subject_hashes(self) -> Array:
        return np.full(len(self), digest([self.kind, self.label]), np.uint64)


@dataclass(frozen=True, kw_only=True)
class Distributions(Findings):
    cells: Array = field(metadata=PER_RULE)
    """Of shape (rules, cells). A K×L table comes row by row."""
    measures: Columns = field(default_factory=dict, metadata=PER_RULE)
    """Worked out only for the rules that the search keeps."""

    def matrix(self) -> Array:
        return self.cells

    def key_figures(self) -> Columns:
        return {"n": self.measures["n"]}


@dataclass(frozen=True, kw_only=True)
class Comparisons(Findings):
    first: Array = field(metadata=PER_RULE)
    second: Array = field(metadata=PER_RULE)
    """The cells of the two tables, each of shape (rules, cells)."""
    gap: Array | None = field(default=None, metadata=PER_RULE)
    """How far they are apart. It and the measures are only for the rules that the search keeps."""
    first_measures: Columns = field(default_factory=dict, metadata=PER_RULE)
    second_measures: Columns = field(default_factory=dict, metadata=PER_RULE)

    def matrix(self) -> Array:
        """A row holds the first table, and then the second."""
        return np.hstack([self.first, self.second])
