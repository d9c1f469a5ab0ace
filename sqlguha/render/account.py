"""All that is known of one stored rule: what `show` and the report tell their readers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlguha.render.pictures import Count
from sqlguha.render.words import Cedents

CASES = {"secured": "worst case", "optimistic": "best case"}
"""What a stored table is, in the modes that fill blanks in."""


class Fourfold(NamedTuple):
    a: int
    b: int
    c: int
    d: int

    @property
    def group(self) -> int:
        return self.a + self.b

    @property
    def support(self) -> float | None:
        return _ratio(self.a, sum(self))

    @property
    def confidence(self) -> float | None:
        return _ratio(self.a, self.group)

    @property
    def base_rate(self) -> float | None:
        return _ratio(self.a + self.c, sum(self))

    @property
    def lift(self) -> float | None:
        return _ratio(self.a * sum(self), self.group * (self.a + self.c))


def _ratio(top: int, bottom: int) -> float | None:
    return top / bottom if bottom else None


class RunFacts(NamedTuple):
    """What a rule's words must know of its run."""

    unit: str
    """What a row is called."""
    rows: int
    """Those that the search saw."""
    holdout_rows: int
    candidates: int
    missing: str
    subjects: Sequence[str]
    """The attributes of its histograms or tables."""
    with_blanks: Collection[str]
    """The attributes whose unknown values bear on its figures."""


@dataclass(frozen=True)
class Account:
    run: RunFacts
    cedents: Cedents
    measured: Sequence[str]
    """The columns whose values it speaks of."""
    row: dict[str, Any]
    """Its row in the procedure's view."""
    size: int
    """The rows of the group that it is about, or of the two groups that it compares."""
    tables: list[Fourfold]
    """Its four-fold tables as they were observed, with no blank filled in."""
    filled_in: Fourfold | None
    """The stored table, if that is a worst or best case that differs from the observed one."""
    counts: Sequence[Count]
    """The cells of its histograms or K×L tables."""

    @property
    def confirmed(self) -> bool | None:
        """Whether it held on the holdout; None if there was none."""
        return self.row.get("confirmed")

    @property
    def attributes(self) -> list[str]:
        """Those of its literals, and then those of its histogram or table."""
        clauses = [clause for cedent in self.cedents.values() for clause in cedent]
        names = [literal.attribute.name for clause in clauses for literal in clause]
        return list(dict.fromkeys([*names, *self.run.subjects]))
