"""How the true rules that are not prime follow from those that are."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.rules import PER_RULE, Hypotheses


class Law(IntEnum):
    """The deduction rules. The store keeps their numbers."""

    EQUIVALENCE = 1
    """A cedent is replaced by one that has the same value on every row."""
    MODIFICATION = 2
    """The succedent is made weaker, or a literal moves into it, negated, from the antecedent."""
    SYMMETRY = 3
    """Antecedent and succedent change places."""
    CONSERVATIVE = 4
    """A literal is added that takes no row away from its cedent."""
    STRICT = 5
    """A literal is added that takes rows away, but none from the cell a."""
    MODIFIED_EQUIVALENCE = 6
    """Two steps, by way of a rule that the search had no need to count."""


@dataclass(frozen=True, kw_only=True)
class LeftOut(Hypotheses):
    """True rules that are not prime."""

    law: Array = field(metadata=PER_RULE)
    premise_key: Array = field(metadata=PER_RULE)
    """Each follows from that rule in one step, by its `law`."""
    prime_key: Array = field(metadata=PER_RULE)
    """The prime rule at the end of its chain of premises."""


@dataclass(frozen=True)
class Deductions:
    laws: frozenset[Law]
    """Those that hold for the task."""
    left_out: LeftOut
    improving: dict[str, Array]
    """A prime's `rule_key`, and an improving literal's `role_no`, `literal_no` and `law`."""
    uncounted: int = 0
    """True rules that were deduced without being counted, and are not among `left_out`."""

    def of_primes(self, keys: Array) -> "Deductions":
        """Only what follows from the given prime rules."""
        rules = np.flatnonzero(np.isin(self.left_out.prime_key, keys))
        kept = np.isin(self.improving["rule_key"], keys)
        improving = {name: column[kept] for name, column in self.improving.items()}
        return replace(self, left_out=self.left_out.take(rules), improving=improving)
