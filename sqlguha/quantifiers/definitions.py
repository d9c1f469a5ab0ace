"""The quantifiers of a four-fold table. Each states when it holds, and which fillings decide that.

`logic.tables` names a table's cells and margins, and `fillings` explains what a filling is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from fractions import Fraction
from statistics import NormalDist

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import fillings, tails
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


def _every_rule(cells: Array) -> Array:
    return np.ones(cells.shape[-1], bool)


@dataclass(frozen=True)
class Quantifier:
    holds: Callable[[Table], Array]
    worst: Critical
    """It holds on every filling if it holds on these, except for rules in `doubt`."""
    best: Hopeful | None = None
    """Without it, a search for a filling that passes may have to try them all."""
    rising: bool = True
    """With k and m fixed, it stays true when a grows or b shrinks, so it can prune."""
    doubt: Doubt | None = None
    strength: Callable[[Table], Array] | None = None
    """Higher is further from failing."""
    costly: bool = False
    """It is tried last, on the tables that pass the others."""
    kind: Kind = Kind.NONE
    sizing: bool = False
    """It only bounds a, or its share of m."""
    test: Significant | None = None
    least_a: int = 0
    """No table with a smaller a passes."""
    least_support: float = 0.0
    """No table with a smaller a / m passes."""
    name: str = ""
    """As the task spells it, with its parameters."""


def at_least(measure: Measure, threshold: Decimal) -> Quantifier:
    """measure ≥ threshold"""
    quantifier = Quantifier(
        holds=lambda table: measure.excess(table, Fraction(threshold)) >= 0,
        worst=corners(WORST, BEST),
        doubt=_every_rule,
        rising=measure.rising,
        strength=measure.values,
        kind=measure.kind,
    )
    if measure.extremes is None:
        return quantifier
    doubt = measure.extremes.doubt_lowest if threshold > measure.limits[0] else None
    return replace(quantifier, worst=_or_undefined(measure.extremes.lowest), doubt=doubt)


def at_most(measure: Measure, threshold: Decimal) -> Quantifier:
    """measure ≤ threshold"""
    quantifier = Quantifier(
        holds=lambda table: measure.excess(table, Fraction(threshold)) <= 0,
        worst=corners(BEST, WORST),
        doubt=_every_rule,
        rising=False,
        strength=lambda table: -measure.values(table),
        kind=measure.kind & Kind.SYMMETRICAL,
    )
    if measure.extremes is None:
        return quantifier
    doubt = measure.extremes.doubt_highest if threshold < measure.limits[1] else None
    return replace(quantifier, worst=_or_undefined(measure.extremes.highest), doubt=doubt)


def _or_undefined(critical: Critical) -> Critical:
    """A bound also fails on a filling that leaves its measure undefined."""
    return lambda cells: critical(cells) + fillings.emptiest(cells)


def _fullest(cells: Array, base: int) -> list[Table]:
    return [fillings.corner(cells, BEST)]


def _balanced(cells: Array, base: int) -> list[Table]:
    """The strongest association among the fillings whose a reaches Base."""
    [strongest] = fillings.strongest(cells)
    return [fillings.favourable(cells, np.maximum(strongest.a, base))]


def _down_to(threshold: Decimal, best: Hopeful) -> Hopeful:
    """A threshold of 0 asks only for a defined measure, which with a = 0 takes rows in b and c."""
    if threshold > 0:
        return best
    return lambda cells, base: best(cells, base) + fillings.weakest(cells)


def base(count: Decimal) -> Quantifier:
    """a ≥ count"""
    least = int(count)
    return Quantifier(
        holds=lambda table: table.a >= least,
        worst=corners(WORST),
        best=_fullest,
        least_a=least,
        kind=~Kind.NONE,
        sizing=True,
    )


def ceiling(count: Decimal) -> Quantifier:
    """a ≤ count"""
    return Quantifier(
        holds=lambda table: table.a <= int(count),
        worst=corners(BEST),
        rising=False,
        kind=Kind.SYMMETRICAL,
        sizing=True,
    )


def support(p: Decimal) -> Quantifier:
    """a ≥ p·m"""
    measure = MEASURES["support"]
    assert measure.extremes
    highest = measure.extremes.highest
    return replace(
        at_least(measure, p),
        best=_down_to(p, lambda cells, _: highest(cells)),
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


def _hits_and_trials(measure: Measure, table: Table) -> tuple[Array, Array]:
    hits, trials = measure.ratio(table)
    return hits, np.asarray(trials)


def lower_critical(measure: Measure, p: Decimal, alpha: Decimal | Fraction) -> Quantifier:
    """P(X ≥ x) ≤ α for X ~ Binomial(n, p), where the measure is x / n."""

    def holds(table: Table) -> Array:
        hits, trials = _hits_and_trials(measure, table)
        return tails.binomial_tail_at_most(hits, trials, Fraction(p), Fraction(alpha))

    def p_values(table: Table) -> Array:
        hits, trials = _hits_and_trials(measure, table)
        return tails.binomial_tail(hits, trials, Fraction(p))

    return Quantifier(
        holds=holds,
        worst=corners(WORST),
        best=_fullest,
        costly=True,
        kind=measure.kind,
        test=Significant(Fraction(alpha), p_values),
    )


def upper_critical(measure: Measure, p: Decimal, alpha: Decimal) -> Quantifier:
    """P(X ≤ x) > α for X ~ Binomial(n, p), where the measure is x / n."""

    def holds(table: Table) -> Array:
        hits, trials = _hits_and_trials(measure, table)
        misses = trials - hits
        return ~tails.binomial_tail_at_most(misses, trials, 1 - Fraction(p), Fraction(alpha))

    return Quantifier(
        holds=holds, worst=corners(WORST), best=_fullest, costly=True, kind=measure.kind
    )


def _is_positive(table: Table) -> Array:
    """ad > bc"""
    return MEASURES["odds_ratio"].excess(table, Fraction(1)) > 0


def simple_deviation(delta: Decimal) -> Quantifier:
    """ad > e^δ·bc"""
    factor = Fraction(Context(prec=60).exp(delta))
    return Quantifier(
        holds=lambda table: MEASURES["odds_ratio"].excess(table, factor) > 0,
        worst=fillings.weakest,
        best=_balanced,
        kind=MUTUAL,
    )


def fisher(alpha: Decimal | Fraction) -> Quantifier:
    """ad > bc, and Fisher's one-sided exact test is significant at α."""

    def holds(table: Table) -> Array:
        verdicts = _is_positive(table)
        verdicts[verdicts] = tails.fisher_at_most(table.take(verdicts), Fraction(alpha))
        return verdicts

    return Quantifier(
        holds=holds,
        worst=fillings.weakest,
        best=_balanced,
        costly=True,
        kind=MUTUAL,
        test=Significant(Fraction(alpha), tails.fisher_tail),
    )


def chi_square(alpha: Decimal | Fraction) -> Quantifier:
    """ad > bc, and χ² reaches the (1 − 2α) quantile of χ²₁, with no continuity correction.

    >>> chi_square(Decimal("0.05")).holds(Table(*np.array([[1], [0], [0], [2]])))
    array([ True])
    """
    critical = Fraction(NormalDist().inv_cdf(float(alpha)) ** 2)

    def holds(table: Table) -> Array:
        is_large = MEASURES["chi_square"].excess(table, critical) >= 0
        return np.asarray(_is_positive(table) & is_large)

    return Quantifier(
        holds=holds,
        worst=fillings.weakest,
        best=_balanced,
        kind=MUTUAL,
        test=Significant(Fraction(alpha), tails.chi_square_tail, exact=False),
    )


def e_quantifier(delta: Decimal) -> Quantifier:
    """b ≤ δ·r and c ≤ δ·s"""
    is_confident = at_least(MEASURES["confidence"], 1 - delta).holds

    def holds(table: Table) -> Array:
        both_negated = Table(table.d, table.c, table.b, table.a)
        return np.asarray(is_confident(table) & is_confident(both_negated))

    return Quantifier(
        holds=holds, worst=_or_undefined(corners(WORST, "cb-da")), kind=Kind.ASSOCIATIONAL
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
    above = above_average(p)
    below = below_average(p)
    return Quantifier(
        holds=lambda table: above.holds(table) | below.holds(table),
        worst=lambda cells: above.worst(cells) + fillings.highest_lift(cells),
        rising=False,
        doubt=fillings.either_sign if p > 0 else None,
        strength=lambda table: np.abs(MEASURES["lift"].values(table) - 1),
        kind=Kind.SYMMETRICAL,
    )


def beating(name: str, value: float, a: int) -> Quantifier:
    """The measure is above the value, or equal to it with at least this a.

    A search for the k best rules sets this bar at the kth best so far.
    """
    measure = MEASURES[name]
    nearly = value - 1e-12 * abs(value) if np.isfinite(value) else value

    def holds(table: Table) -> Array:
        values = measure.values(table)
        wins_tie = (values >= nearly) & (table.a >= a)
        return np.asarray((values > value) | wins_tie)

    # Where the value cannot be beaten, only a tie is left, and that takes this a.
    needs_a = name == "a" or value == measure.limits[1]
    is_at_most_support = name in ("support", "leverage")
    return Quantifier(
        holds=holds,
        worst=corners(WORST),
        rising=measure.rising,
        kind=measure.kind,
        least_a=a if needs_a else 0,
        least_support=max(0, nearly) if is_at_most_support else 0,
    )


def opaque(holds: Callable[[Table], Array]) -> Quantifier:
    """Nothing is known of it, so it prunes nothing, and every filling must be tried."""
    return Quantifier(holds, corners(WORST), rising=False, doubt=_every_rule, costly=True)


FAMILIES = {
    "implication": MEASURES["confidence"],
    "double_implication": MEASURES["jaccard"],
    "equivalence": ACCURACY,
}
"""The measure on which each family's founded, lower critical and upper critical form rests."""
