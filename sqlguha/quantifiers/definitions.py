"""The 4ft quantifiers. Each states once when it holds, and which fillings decide that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from fractions import Fraction
from statistics import NormalDist

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import fillings, tails
from sqlguha.quantifiers.custom import Formula
from sqlguha.quantifiers.fillings import BEST, WORST, Critical, corners
from sqlguha.quantifiers.measures import ACCURACY, MEASURES, MUTUAL, Doubt, Kind, Measure

Hopeful = Callable[[Array, int], list[Table]]
"""Given raw cells and Base, picks fillings of which one passes if any filling does."""


@dataclass(frozen=True)
class Significant:
    """What makes a quantifier a statistical test."""

    alpha: Fraction
    p_values: Callable[[Table], Array]
    exact: bool = True


@dataclass(frozen=True)
class Quantifier:
    holds: Callable[[Table], Array]
    worst: Critical
    """It holds on every filling if it holds on these, except for rules in `doubt`."""
    best: Hopeful | None = None
    rising: bool = True
    """With k and m fixed, it stays true when a grows or b shrinks, so it can prune."""
    doubt: Doubt | None = None
    strength: Callable[[Table], Array] | None = None
    """Higher is further from failing."""
    costly: bool = False
    kind: Kind = Kind.NONE
    sizing: bool = False
    """It only bounds a, or its share of m."""
    test: Significant | None = None
    least_a: int = 0
    least_support: float = 0.0
    name: str = ""
    """As the task spells it, with its parameters."""


def at_least(measure: Measure, threshold: Decimal) -> Quantifier:
    """measure ≥ threshold"""
    return Quantifier(
        holds=lambda t: measure.excess(t, Fraction(threshold)) >= 0,
        worst=lambda cells: measure.lowest(cells) + fillings.emptiest(cells),
        rising=measure.rising,
        doubt=measure.doubt_lowest if threshold > measure.limits[0] else None,
        strength=measure.values,
        kind=measure.kind,
    )


def at_most(measure: Measure, threshold: Decimal) -> Quantifier:
    """measure ≤ threshold"""
    return Quantifier(
        holds=lambda t: measure.excess(t, Fraction(threshold)) <= 0,
        worst=lambda cells: measure.highest(cells) + fillings.emptiest(cells),
        rising=False,
        doubt=measure.doubt_highest if threshold < measure.limits[1] else None,
        strength=lambda t: -measure.values(t),
        kind=measure.kind & Kind.SYMMETRICAL,
    )


def _fullest(cells: Array, base: int) -> list[Table]:
    return [fillings.corner(cells, BEST)]


def _down_to(threshold: Decimal, best: Hopeful) -> Hopeful:
    """A threshold of 0 asks only for a defined measure, which with a = 0 takes rows in b and c."""
    return (
        best if threshold > 0 else lambda cells, base: best(cells, base) + fillings.weakest(cells)
    )


def _balanced(cells: Array, base: int) -> list[Table]:
    return [fillings.favourable(cells, np.maximum(fillings.strongest(cells)[0].a, base))]


def base(count: Decimal) -> Quantifier:
    """a ≥ count"""
    least = int(count)
    return Quantifier(
        lambda t: t.a >= least,
        corners(WORST),
        _fullest,
        least_a=least,
        kind=~Kind.NONE,
        sizing=True,
    )


def ceiling(count: Decimal) -> Quantifier:
    """a ≤ count"""
    return Quantifier(
        lambda t: t.a <= int(count), corners(BEST), rising=False, kind=Kind.SYMMETRICAL, sizing=True
    )


def support(p: Decimal) -> Quantifier:
    """a ≥ p·m"""
    measure = MEASURES["support"]
    return replace(
        at_least(measure, p),
        best=_down_to(p, lambda cells, _: measure.highest(cells)),
        least_support=float(p),
        sizing=True,
    )


def founded(measure: Measure, p: Decimal) -> Quantifier:
    """x ≥ p·n, where the measure is x / n.

    >>> nine_of_ten = Table(*np.array([[9], [1], [5], [5]]))
    >>> founded(MEASURES["confidence"], Decimal("0.9")).holds(nine_of_ten)
    array([ True])
    """
    return replace(at_least(measure, p), best=_down_to(p, _fullest))


def lower_critical(measure: Measure, p: Decimal, alpha: Decimal | Fraction) -> Quantifier:
    """P(X ≥ x) ≤ α for X ~ Binomial(n, p), where the measure is x / n."""

    def holds(t: Table) -> Array:
        x, n = measure.ratio(t)
        return tails.binomial_tail_at_most(x, n, Fraction(p), Fraction(alpha))

    def p_values(t: Table) -> Array:
        return tails.binomial_tail(*measure.ratio(t), Fraction(p))

    test = Significant(Fraction(alpha), p_values)
    return Quantifier(holds, corners(WORST), _fullest, costly=True, kind=measure.kind, test=test)


def upper_critical(measure: Measure, p: Decimal, alpha: Decimal) -> Quantifier:
    """P(X ≤ x) > α for X ~ Binomial(n, p), where the measure is x / n."""

    def holds(t: Table) -> Array:
        x, n = measure.ratio(t)
        return ~tails.binomial_tail_at_most(n - x, n, 1 - Fraction(p), Fraction(alpha))

    return Quantifier(holds, corners(WORST), _fullest, costly=True, kind=measure.kind)


def _positive(t: Table) -> Array:
    return MEASURES["odds_ratio"].excess(t, Fraction(1)) > 0


def simple_deviation(delta: Decimal) -> Quantifier:
    """ad > e^δ·bc"""
    factor = Fraction(Context(prec=60).exp(delta))
    return Quantifier(
        lambda t: MEASURES["odds_ratio"].excess(t, factor) > 0,
        fillings.weakest,
        _balanced,
        kind=MUTUAL,
    )


def fisher(alpha: Decimal | Fraction) -> Quantifier:
    """ad > bc, and Fisher's one-sided exact test is significant at α."""

    def holds(t: Table) -> Array:
        verdicts = _positive(t)
        verdicts[verdicts] = tails.fisher_at_most(t.take(verdicts), Fraction(alpha))
        return verdicts

    test = Significant(Fraction(alpha), tails.fisher_tail)
    return Quantifier(holds, fillings.weakest, _balanced, costly=True, kind=MUTUAL, test=test)


def chi_square(alpha: Decimal | Fraction) -> Quantifier:
    """ad > bc, and χ² reaches the (1 − 2α) quantile of χ²₁, with no continuity correction.

    >>> chi_square(Decimal("0.05")).holds(Table(*np.array([[1], [0], [0], [2]])))
    array([ True])
    """
    critical = Fraction(NormalDist().inv_cdf(float(alpha)) ** 2)
    return Quantifier(
        lambda t: _positive(t) & (MEASURES["chi_square"].excess(t, critical) >= 0),
        fillings.weakest,
        _balanced,
        kind=MUTUAL,
        test=Significant(Fraction(alpha), tails.chi_square_tail, exact=False),
    )


def e_quantifier(delta: Decimal) -> Quantifier:
    """b ≤ δ·r and c ≤ δ·s"""
    confident = at_least(MEASURES["confidence"], 1 - delta).holds
    return Quantifier(
        lambda t: confident(t) & confident(Table(t.d, t.c, t.b, t.a)),
        lambda cells: corners(WORST, "cb-da")(cells) + fillings.emptiest(cells),
        kind=Kind.ASSOCIATIONAL,
    )


def above_average(p: Decimal) -> Quantifier:
    """lift ≥ 1 + p

    >>> above_average(Decimal("0.2")).holds(Table(*np.array([[3], [2], [2], [3]])))
    array([ True])
    """
    return replace(
        at_least(MEASURES["lift"], 1 + p),
        best=_down_to(1 + p, lambda cells, base: fillings.highest_lift(cells, max(base, 1))),
    )


def below_average(p: Decimal) -> Quantifier:
    """lift ≤ 1 − p"""
    return at_most(MEASURES["lift"], 1 - p)


def outside_average(p: Decimal) -> Quantifier:
    """lift ≥ 1 + p or lift ≤ 1 − p"""
    above, below = above_average(p), below_average(p)
    return Quantifier(
        lambda t: above.holds(t) | below.holds(t),
        lambda cells: above.worst(cells) + fillings.highest_lift(cells),
        rising=False,
        doubt=fillings.either_sign if p else None,
        strength=lambda t: np.abs(MEASURES["lift"].values(t) - 1),
        kind=Kind.SYMMETRICAL,
    )


def beating(name: str, value: float, a: int) -> Quantifier:
    """The measure is above the value, or equal to it with at least this a."""
    measure = MEASURES[name]
    nearly = value - 1e-12 * abs(value) if np.isfinite(value) else value

    def holds(t: Table) -> Array:
        values = measure.values(t)
        return np.asarray((values > value) | (values >= nearly) & (t.a >= a))

    return Quantifier(
        holds,
        corners(WORST),
        rising=measure.rising,
        kind=measure.kind,
        least_a=a * (name == "a" or value == measure.limits[1]),
        least_support=max(0, nearly) if name in ("support", "leverage") else 0,
    )


def custom(formula: Formula) -> Quantifier:
    """Nothing is known of it, so it prunes nothing, and every filling must be tried."""
    return Quantifier(
        lambda t: formula.holds(t.named()),
        corners(WORST),
        rising=False,
        doubt=lambda cells: np.ones(cells.shape[-1], bool),
        costly=True,
    )


FAMILIES = {
    "implication": MEASURES["confidence"],
    "double_implication": MEASURES["jaccard"],
    "equivalence": ACCURACY,
}
"""The measure on which each family's founded, lower critical and upper critical form rests."""
