"""Tests of whether a group's values lie higher or lower, each for many groups at once.

Welch's, Student's and Wilcoxon's two tests give the p-values of SciPy's defaults. So small samples
take Wilcoxon's exact distributions, where SciPy does.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.contrasts import gap, over
from sqlguha.quantifiers.saddlepoint import normal_tail

_FEW_FOR_RANK_SUMS = 8
MOST_FOR_EXACT_SIGNS = 50
_MOST_FOR_TIED_SIGNS = 13
_SIGNS_OVER_NORMAL = 3.18
"""No sum with random signs has a tail above so many times the normal (Bentkus and Dzindzalieva)."""


class Tails(NamedTuple):
    """The chances of a result as high, and as low. NaN where the test is undefined."""

    upper: Array
    lower: Array

    def towards(self, sides: Array | None) -> Array:
        """The p-values for a side each, 1 or −1; or for both sides."""
        if sides is None:
            p_values = np.minimum(2 * np.minimum(self.upper, self.lower), 1)
        else:
            p_values = np.where(sides > 0, self.upper, self.lower)
        return np.asarray(np.nan_to_num(p_values, nan=1.0))

    def raised(self, places: Array, signs: Array, least: Array) -> "Tails":
        """At some places, with the tail on the side of each sign at `least` so large."""
        upper = self.upper.copy()
        lower = self.lower.copy()
        upper[places] = np.maximum(upper[places], np.where(signs > 0, least, 0))
        lower[places] = np.maximum(lower[places], np.where(signs < 0, least, 0))
        return Tails(upper, lower)


class Moments(NamedTuple):
    n: Array
    mean: Array
    variance: Array
    """Divided by n − 1."""


def normal(z: Array, correction: Array | float = 0) -> Tails:
    with np.errstate(invalid="ignore"):
        return Tails(normal_tail(z - correction), normal_tail(-z - correction))


def _student(difference: Array, squared_error: Array, freedom: Array) -> Tails:
    from scipy.special import stdtr  # slow to import, and most tasks do without

    with np.errstate(all="ignore"):
        t = difference / np.sqrt(squared_error)
    return Tails(stdtr(freedom, -t), stdtr(freedom, t))


def welch(group: Moments, rest: Moments) -> Tails:
    """
    >>> group, rest = Moments(*np.array([[10], [5], [4.0]])), Moments(*np.array([[20], [3], [9.0]]))
    >>> welch(group, rest).upper.round(4).tolist()
    [0.0198]
    """
    of_group = over(group.variance, group.n)
    of_rest = over(rest.variance, rest.n)
    squared_error = of_group + of_rest
    share = over(of_group, squared_error)
    freedom = 1 / (over(share**2, group.n - 1) + over((1 - share) ** 2, rest.n - 1))
    freedom = np.where(squared_error == 0, 1, freedom)
    return _student(gap(group.mean, rest.mean), squared_error, freedom)


def one_sample(group: Moments, baseline: float) -> Tails:
    return _student(gap(group.mean, baseline), over(group.variance, group.n), group.n - 1)


def standard_error(group_rows: Array, whole_rows: Array, variance: Array) -> Array:
    """Of the sum of a random group of the whole's rows. `variance` is divided by those rows."""
    rest_rows = whole_rows - group_rows
    return np.asarray(np.sqrt(over(variance * group_rows * rest_rows, whole_rows - 1)))


def rank_sum(excess: Array, group_rows: Array, whole_rows: Array, variance: Array) -> Tails:
    """`excess` is the group's sum of ranks less its expectation, and `variance` that of a rank."""
    error = standard_error(group_rows, whole_rows, variance)
    tails = normal(over(excess, error), over(np.array(0.5), error))
    rest_rows = whole_rows - group_rows
    fewer = np.minimum(group_rows, rest_rows)
    # Two equal values take at least 1/2 from the sum of the squares.
    has_no_ties = whole_rows * variance > (whole_rows**3 - whole_rows) / 12 - 0.25
    for place in np.flatnonzero(has_no_ties & (fewer > 0) & (fewer <= _FEW_FOR_RANK_SUMS)).tolist():
        at_most = _rank_sum_chances(int(fewer[place]), int(whole_rows[place] - fewer[place]))
        middle = (len(at_most) - 1) / 2
        tails.upper[place] = at_most[round(middle - excess[place])]
        tails.lower[place] = at_most[round(middle + excess[place])]
    return tails


@lru_cache(maxsize=8)
def _rank_sum_chances(fewer: int, more: int) -> Array:
    """For each u, the chance that U ≤ u. Its generating function is Π (1 − qᵐ⁺ⁱ)/(1 − qⁱ).

    >>> (_rank_sum_chances(2, 2) * 6).round().tolist()
    [1.0, 2.0, 4.0, 5.0, 6.0]
    """
    highest = fewer * more
    ways = np.zeros(highest // 2 + 1)  # the lower half, in which little cancels
    ways[0] = 1
    for step in range(1, fewer + 1):
        ways[more + step :] -= ways[: max(0, len(ways) - more - step)].copy()
        for start in range(step):
            ways[start::step] = np.cumsum(ways[start::step])
    ways = np.concatenate([ways, ways[: highest + 1 - len(ways)][::-1]])
    return np.asarray(np.cumsum(ways) / ways.sum())


def signed_rank(total: Array, squares: Array) -> Tails:
    """By the normal curve, from the sums of the signed ranks and of their squares."""
    return normal(over(total, np.sqrt(squares)))


def safe_signed_rank(total: Array, squares: Array) -> Array:
    """A tail that holds however the ranks are tied."""
    return np.minimum(_SIGNS_OVER_NORMAL * signed_rank(np.abs(total), squares).upper, 1)


def exact_signed_rank(signed_ranks: Array, zeros: int) -> tuple[float, float] | None:
    """The upper and the lower tail of one small group; None if the normal curve is to be used.

    >>> exact_signed_rank(np.array([1.0, 2, 3]), zeros=0)
    (0.125, 1.0)
    """
    doubled = np.rint(2 * np.abs(signed_ranks)).astype(int)
    is_tied = zeros > 0 or len(set(doubled.tolist())) < len(doubled)
    if len(doubled) + zeros > (_MOST_FOR_TIED_SIGNS if is_tied else MOST_FOR_EXACT_SIGNS):
        return None
    chances = np.zeros(doubled.sum() + 1)
    chances[0] = 1
    for rank in doubled.tolist():
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    observed = int(doubled[signed_ranks > 0].sum())
    return float(chances[observed:].sum()), float(chances[: observed + 1].sum())
