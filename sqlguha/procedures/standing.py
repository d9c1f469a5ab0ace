"""What the short list weighs when it picks a few rules."""

from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array


class Standing(NamedTuple):
    """One entry for each rule."""

    strength: Array
    """An effect for each row, times the root of the rows. So a group of a quarter of the size must
    be twice as far from the usual. Its sign is the effect's direction."""
    subject: Array
    """Rules with the same number speak of the same value, such as one succedent."""
    share: Array | None = None
    """Set if a rule compares its group with a whole, of whose rows it has this share. The strength
    is then a z-score: the group's distance from the other rows, in standard errors."""

    @classmethod
    def of_measure(cls, values: Array, reach: Array, subject: Array | None = None) -> "Standing":
        """`reach` has the rows that each rule is about."""
        strength = (np.nan_to_num(values) + 1e-9) * np.sqrt(reach)
        if subject is None:
            subject = np.zeros(len(strength), np.intp)
        return cls(strength, subject)

    def take(self, rules: Array) -> "Standing":
        share = None if self.share is None else self.share[rules]
        return Standing(self.strength[rules], self.subject[rules], share)
