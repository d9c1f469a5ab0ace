"""The optimistic estimate: a score that no part of a group can exceed.

Let y be a row's distance above the mean of the whole. A part with k rows scores Σy / √k. By
Cauchy and Schwarz, that is at most √(Σy²) over the group's rows with y > 0. So a group whose
estimate is under the k-th best score so far needs no further literal.

The squares are summed around the mean of all rows. A whole may have a lower mean, because of its
condition or because blanks keep rows out, and √k times the most that it can be lower is added.
"""

from collections.abc import Callable

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.logic.contrasts import Direction, over
from sqlguha.miners.contrast.addends import ABOVE, BELOW, POWERS, Survey
from sqlguha.miners.contrast.sides import sums_of
from sqlguha.search.levels import Nodes
from sqlguha.search.tally import Tally

_SIGNS = {"higher": (1,), "lower": (-1,), "either": (1, -1)}
_SQUARES = {1: ABOVE, -1: BELOW}
_SAFETY = 1 + 1e-6
"""For rounding. Keeping a group too many changes no result."""


class Optimism:
    """A `Pruner` for the antecedents under some conditions."""

    def __init__(
        self,
        tally: Tally,
        formulas: Callable[[Array], Array],
        survey: Survey,
        direction: Direction,
        conditions: Array,
        most_left_out: int,
        bar: Callable[[], float],
    ) -> None:
        """Blanks keep at most `most_left_out` rows out of a whole. `bar` is the score to reach."""
        self._tally = tally
        self._formulas = formulas
        self._survey = survey
        self._conditions = conditions
        self._bar = bar
        self._slack = {sign: self._slack_of(sign, most_left_out) for sign in _SIGNS[direction]}

    def _slack_of(self, sign: int, most_left_out: int) -> Array:
        """(conditions,): how far the mean of a whole can lie to the other side of that of all."""
        columns = [self._survey.counted, POWERS[0], _SQUARES[sign]]
        rows, first, squares = sums_of(self._tally, self._formulas(self._conditions), columns).T
        excess = sign * (first - rows * self._survey.mean)
        least_excess = excess - np.sqrt(most_left_out * np.maximum(squares, 0))
        slack = over(np.maximum(-least_excess, 0), rows - most_left_out)
        return np.nan_to_num(slack, nan=np.inf, posinf=np.inf)

    def marks(self, nodes: Nodes) -> Array:
        return np.zeros(len(nodes), np.int8)

    def judged(self, nodes: Nodes, minimal: Array, of_subsets: Array) -> tuple[Array, Array]:
        return self.marks(nodes), np.ones(len(nodes), bool)

    def may_grow(self, nodes: Nodes) -> Array:
        if self._bar() <= 0:
            return np.ones(len(nodes), bool)
        terms = side_by_side(pick(self._conditions, nodes.root), nodes.terms)
        columns = [_SQUARES[sign] for sign in self._slack]
        squares = sums_of(self._tally, self._formulas(terms), columns).T
        estimates = [
            np.sqrt(np.maximum(of_side, 0)) + np.sqrt(nodes.count) * slack[nodes.root]
            for of_side, slack in zip(squares, self._slack.values(), strict=True)
        ]
        return np.asarray(np.max(estimates, axis=0) * _SAFETY >= self._bar())
