"""Measures of a four-fold table, each a ratio of integers so that it can be compared exactly."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from fractions import Fraction
from typing import Any

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import fillings
from sqlguha.quantifiers.fillings import BEST, WORST, Critical, corners, negated

Doubt = Callable[[Array], Array]
"""Marks the rules whose critical tables may miss the extreme that matters."""


class Kind(Flag):
    """The classes of quantifiers, by the changes that leave a true table true."""

    NONE = 0
    IMPLICATIONAL = auto()
    """a grows or b shrinks, whatever c and d do."""
    ASSOCIATIONAL = auto()
    """a or d grows, b or c shrinks."""
    SYMMETRICAL = auto()
    """b and c swap."""


MUTUAL = Kind.ASSOCIATIONAL | Kind.SYMMETRICAL


@dataclass(frozen=True)
class Measure:
    """x/0 is infinite, and 0/0 is undefined: it meets no threshold."""

    ratio: Callable[[Table], tuple[Any, Any]]
    lowest: Critical
    highest: Critical
    limits: tuple[float, float] = (0, np.inf)
    """The values it can take."""
    rising: bool = True
    """With k and m fixed, it never falls when a grows or b shrinks."""
    squared: bool = False
    """The ratio is the measure times its absolute value."""
    doubt_lowest: Doubt | None = None
    doubt_highest: Doubt | None = None
    kind: Kind = Kind.SYMMETRICAL
    """The class of a lower bound on it."""

    def values(self, table: Table) -> Array:
        values = self._quotients(table)
        return np.sign(values) * np.sqrt(np.abs(values)) if self.squared else values

    def excess(self, table: Table, threshold: Fraction) -> Array:
        """Numbers with exactly the sign of measure − threshold; NaN where it is undefined.

        >>> seven_of_100 = Table(*np.array([[7], [0], [0], [93]]))
        >>> MEASURES["support"].excess(seven_of_100, Fraction("0.07")).tolist()
        [0.0]
        """
        if self.squared:
            threshold *= abs(threshold)
        excess: Array = self._quotients(table) - float(threshold)
        close = np.flatnonzero(np.abs(excess) <= 1e-9 * max(1, abs(float(threshold))))
        if len(close):
            top, bottom = self.ratio(table.take(close).astype(object))
            excess[close] = np.sign(top * threshold.denominator - bottom * threshold.numerator)
        return excess

    def _quotients(self, table: Table) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(np.divide(*self.ratio(table.astype(float))))


def _both_extremes(cells: Array) -> list[Table]:
    return fillings.weakest(cells) + fillings.strongest(cells)


def _leverage_may_dip(cells: Array) -> Array:
    """Rows of unknown condition change m, and then only a positive minimum has a formula."""
    weakest = fillings.weakest(cells)[0].astype(float)
    return np.asarray(cells[:, :, 1].any(axis=(0, 1)) & (weakest.determinant < 0))


def _cell(name: str, rising: bool = False) -> Measure:
    others = WORST.replace(name, "")
    lowest, highest = corners(others + name), corners(name + BEST.replace(name, ""))
    kind = Kind.SYMMETRICAL if name in "ad" else Kind.NONE
    return Measure(lambda t: (getattr(t, name), 1), lowest, highest, rising=rising, kind=kind)


MEASURES: dict[str, Measure] = {
    "confidence": Measure(
        lambda t: (t.a, t.r),
        corners(WORST),
        corners(BEST),
        (0, 1),
        kind=Kind.IMPLICATIONAL | Kind.ASSOCIATIONAL,
    ),
    "jaccard": Measure(
        lambda t: (t.a, t.r + t.c), corners(WORST), corners(BEST), (0, 1), kind=MUTUAL
    ),
    "odds_ratio": Measure(
        lambda t: (t.a * t.d, t.b * t.c), fillings.weakest, fillings.strongest, kind=MUTUAL
    ),
    "phi": Measure(
        lambda t: (t.determinant * abs(t.determinant), t.r * t.s * t.k * t.l),
        fillings.weakest,
        fillings.strongest,
        (-1, 1),
        squared=True,
        kind=MUTUAL,
    ),
    "chi_square": Measure(
        lambda t: (t.m * t.determinant**2, t.r * t.s * t.k * t.l),
        _both_extremes,
        _both_extremes,
        rising=False,
        doubt_lowest=fillings.either_sign,
    ),
    "lift": Measure(lambda t: (t.a * t.m, t.r * t.k), fillings.lowest_lift, fillings.highest_lift),
    "leverage": Measure(
        lambda t: (t.determinant, t.m**2),
        fillings.diluted,
        negated(fillings.diluted),
        (-0.25, 0.25),
        doubt_lowest=_leverage_may_dip,
        doubt_highest=lambda cells: _leverage_may_dip(cells[:, ::-1]),
    ),
    # Conviction is the reciprocal of the lift towards the negated succedent.
    "conviction": Measure(
        lambda t: (t.r * t.l, t.m * t.b),
        negated(fillings.highest_lift),
        negated(fillings.lowest_lift),
        kind=Kind.NONE,
    ),
    "coverage": Measure(
        lambda t: (t.r, t.m),
        corners("cd-ba"),
        corners("ab-dc"),
        (0, 1),
        rising=False,
        kind=Kind.NONE,
    ),
    "support": Measure(lambda t: (t.a, t.m), corners("bcd-a"), corners("a-dbc"), (0, 1)),
    "a": _cell("a", rising=True),
    "b": _cell("b"),
    "c": _cell("c"),
    "d": _cell("d"),
}
"""The measures of the `rules` view, all of which a task may bound."""

ACCURACY = Measure(lambda t: (t.a + t.d, t.m), corners(WORST), corners(BEST), (0, 1), kind=MUTUAL)


def sql_columns(a: str, b: str, c: str, d: str) -> dict[str, str]:
    """DuckDB's SQL for each measure but the cells, given SQL for those, in the views' order."""
    r, s, k, l = (f"({x} + {y})::double" for x, y in [(a, b), (c, d), (a, c), (b, d)])
    m = f"({a} + {b} + {c} + {d})::double"
    ad, bc = f"({a}::double * {d})", f"({b}::double * {c})"
    det = f"({ad} - {bc})"
    return {
        "support": f"{a} / nullif({m}, 0)",
        "confidence": f"{a} / nullif({r}, 0)",
        "lift": f"{a} * {m} / nullif({r} * {k}, 0)",
        "coverage": f"{r} / nullif({m}, 0)",
        "leverage": f"{det} / nullif({m} * {m}, 0)",
        "conviction": f"case when {b} > 0 then {r} * {l} / ({m} * {b})"
        f" when {r} * {l} > 0 then 'inf'::double end",
        "odds_ratio": f"case when {bc} > 0 then {ad} / {bc} when {ad} > 0 then 'inf'::double end",
        "phi": f"{det} / nullif(sqrt({r} * {s} * {k} * {l}), 0)",
        "jaccard": f"{a} / nullif({r} + {c}, 0)",
        "chi_square": f"{m} * {det} * {det} / nullif({r} * {s} * {k} * {l}, 0)",
    }
