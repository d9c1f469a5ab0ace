"""What a plan needs to know of a counting job to estimate its cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    conjunctions: float
    length: float
    """Atoms in a conjunction, on average."""
    sets: float
    """Distinct sets of attributes."""
    attributes: list[int]
    """Those in use, apart from the common ones."""
    common: list[int]
    """The attributes that every conjunction has, such as a lone succedent."""
