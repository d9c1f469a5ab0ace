"""The few rules of a run that a reader is told first."""

from typing import NamedTuple

from sqlguha.arrays import Array


class ShortList(NamedTuple):
    """One entry for each finding, and for each near-copy that is folded under one."""

    rules: Array
    """Places among the run's rules."""
    finding_no: Array
    """From 1."""
    copy_no: Array
    """0 for the finding itself; its near-copies follow from the strongest on."""

    @property
    def findings(self) -> Array:
        """Their places among the run's rules, in order."""
        return self.rules.compress(self.copy_no == 0)


class Giveaway(NamedTuple):
    """A column from which the target can nearly be read."""

    attribute: str
    target: str
    explained: float
    """The share of the target's variance that it accounts for."""
