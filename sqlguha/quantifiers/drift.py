"""Whether a rule's figures differ between two samples by more than sampling error.

The old figures flatter the rule, since it was picked for them. So a test allows for every
candidate that the search could have picked, and not just for the rules that it kept.
"""

from fractions import Fraction
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import tails

FALSE_ALARMS = Fraction(1, 100)
"""The chance that any rule seems to change, between two samples of one population."""


class Rates(NamedTuple):
    """Some shares of each rule, as two arrays of shape (rules, shares)."""

    hits: Array
    trials: Array

    def complements(self) -> "Rates":
        return Rates(self.trials - self.hits, self.trials)

    def either_way(self) -> "Rates":
        """Shares of which one falls if any of these falls or rises."""
        return Rates.joined(self, self.complements())

    @staticmethod
    def joined(*parts: "Rates") -> "Rates":
        hits = np.hstack([part.hits for part in parts])
        trials = np.hstack([part.trials for part in parts])
        return Rates(hits, trials)


class Allowance(NamedTuple):
    """What the chance of a false alarm is shared among."""

    candidates: int
    rules: int | None = None
    """How many rules are tried on the new sample; None if it had a part in picking them."""

    def deviations(self) -> float:
        """How many standard errors are beyond chance."""
        on_each_side = FALSE_ALARMS / (2 * max(1, self.candidates))
        return -NormalDist().inv_cdf(float(on_each_side))


def fell(old: Rates, new: Rates, allowance: Allowance) -> Array:
    """For each rule, whether one of its shares fell by more than chance explains.

    Half of the allowance goes to Fisher's test of the two samples. The other half serves a small
    new sample better: it is tested against the least share that the old one leaves plausible.

    >>> old = Rates(np.array([[660], [660]]), np.array([[1000], [1000]]))
    >>> new = Rates(np.array([[290], [600]]), np.array([[1000], [1000]]))
    >>> fell(old, new, Allowance(200_000, 2_000)).tolist()
    [True, False]
    """
    level = FALSE_ALARMS / (2 * max(1, old.hits.shape[1]))
    per_candidate = level / max(1, allowance.candidates)
    tables = Table(old.hits, old.trials - old.hits, new.hits, new.trials - new.hits)
    rules, shares = np.nonzero(tables.astype(float).determinant > 0)
    fallen = Table(*(cell[rules, shares] for cell in tables))
    beyond_chance = tails.fisher_at_most(fallen, per_candidate)
    if allowance.rules is not None:
        per_rule = float(level / max(1, allowance.rules))
        doubtful = np.flatnonzero(~beyond_chance)
        beyond_chance[doubtful] = _below_bound(
            fallen.take(doubtful), float(per_candidate), per_rule
        )
    verdicts = np.zeros(len(old.hits), bool)
    verdicts[rules[beyond_chance]] = True
    return verdicts


def _below_bound(tables: Table, per_candidate: float, per_rule: float) -> Array:
    """Whether c of c + d is too few for Clopper and Pearson's lower bound of a / (a + b)."""
    from scipy.special import betainc, betaincinv  # slow to import, and most tasks do without

    def too_few(tested: Table, share: Array) -> Array:
        chance_of_so_few = betainc(tested.d, tested.c + 1, 1 - share)
        return np.asarray(chance_of_so_few <= per_rule / 2)

    # The bound is costly, and can only tell less than the share itself does.
    verdicts = too_few(tables, tables.a / tables.r)
    suspects = tables.take(verdicts)
    bounds = betaincinv(suspects.a, suspects.b + 1, per_candidate / 2)
    verdicts[verdicts] = too_few(suspects, bounds)
    return verdicts


def correlation_errors(method: str, ends: tuple[Array, Array], rows: tuple[Array, Array]) -> Array:
    """The standard error of the difference of two rank correlations, at most.

    Whatever the distribution, a variance is at most 3(1 − ρ²)/n for Spearman's coefficient, and
    2(1 − τ²)/n for Kendall's. The value nearest to 0 between the two `ends` stands for the truth.
    `rows` allow for ties.
    """
    first, second = ends
    nearest = np.where(first * second > 0, np.minimum(abs(first), abs(second)), 0)
    factor = 2 if method == "kendall" else 3
    with np.errstate(all="ignore"):
        return np.asarray(np.sqrt(factor * (1 - nearest**2) * (1 / rows[0] + 1 / rows[1])))
