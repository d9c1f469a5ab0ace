"""What the short list weighs when it picks a few rules."""

from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array


class Standing(NamedTuple):
    """What the summary weighs when it picks a few rules. One entry for each rule."""

    strength: Array
    """Rewards both reach and precision."""
    score: Array
    """The figure that a longer rule must raise to be worth another line, such as confidence."""
    hits: Array
    """The rows that bear it out: a, in a four-fold table."""
    reach: Array
    """The rows that it is about: a + b."""
    effect: Array
    """Rules with the same number here speak of the same thing, such as one succedent."""

    @classmethod
    def of_measure(cls, values: Array, reach: Array, effect: Array | None = None) -> "Standing":
        score = np.nan_to_num(values)
        strength = (score + 1e-9) * np.sqrt(reach + 1e-9)
        if effect is None:
            effect = np.zeros(len(score), np.intp)
        return cls(strength, score, reach, reach, effect)
