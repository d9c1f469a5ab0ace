"""Measures of a four-fold table. Each is one formula: a ratio of two whole numbers.

That formula is worked out on floats for speed, on Python's integers where a value is too close to
a threshold for floats to tell, and on `Expression`s to give the SQL of the store's views.

>>> confidence = Measure(lambda table: (table.a, table.a + table.b), limits=(0, 1))
>>> nine_of_ten = Table(*np.array([[9], [1], [5], [5]]))
>>> confidence.values(nine_of_ten).tolist()
[0.9]
>>> confidence.excess(nine_of_ten, Fraction("0.9")).tolist()
[0.0]
>>> confidence.sql()
'a / nullif((a + b), 0)'

`catalogue.register_measure` adds a measure from outside the package.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import fillings, thresholds
from sqlguha.quantifiers.expressions import Expression
from sqlguha.quantifiers.fillings import BEST, WORST, Critical, corners, negated

Ratio = tuple[Array, Array | int]
"""A numerator and a denominator for each table."""
Doubt = Callable[[Array], Array]
"""Given raw cells, marks the rules whose critical tables may miss the extreme that matters."""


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


class Extremes(NamedTuple):
    """The fillings of a rule's blanks on which a measure is at its lowest, and at its highest."""

    lowest: Critical
    highest: Critical
    doubt_lowest: Doubt | None = None
    doubt_highest: Doubt | None = None


SQL_MARGINS = (
    "(a + b)::double as r, (c + d)::double as s, (a + c)::double as k, (b + d)::double as l,"
    " (a + b + c + d)::double as m, a::double * d - b::double * c as determinant"
)
"""Columns that the measures' SQL reads. They keep it short, and so a new store quick to make."""


def _column(name: str, is_whole: bool = False) -> Array:
    return np.array([Expression(name, is_whole)])


class _SqlTable(Table):
    r = _column("r")
    s = _column("s")
    k = _column("k")
    l = _column("l")
    m = _column("m")
    determinant = _column("determinant")


@dataclass(frozen=True)
class Measure:
    """x/0 is infinite, and 0/0 is undefined: it meets no threshold.

    Only `ratio` is needed. Each other field is a promise, which makes mining quicker or allows
    more; the defaults promise nothing.
    """

    ratio: Callable[[Table], Ratio]
    """It may use +, −, ×, `abs`, whole powers and whole numbers."""
    limits: tuple[float, float] = (-np.inf, np.inf)
    """The values it can take."""
    rising: bool = False
    """With k and m fixed, it never falls when a grows or b shrinks. So a bound on it prunes."""
    kind: Kind = Kind.NONE
    """The class of a lower bound on it."""
    extremes: Extremes | None = None
    """Without them, a worst or best case is found by trying every filling of a rule's blanks."""
    over_root: bool = False
    """The measure is the numerator over the square root of the denominator."""

    def values(self, table: Table) -> Array:
        quotients = self.quotients(table.astype(float))
        if self.over_root:
            return np.asarray(np.sign(quotients) * np.sqrt(np.abs(quotients)))
        return quotients

    def quotients(self, table: Table) -> Array:
        """In the type of the cells: the measure or, if `over_root`, its square with its sign."""
        with np.errstate(all="ignore"):
            return np.asarray(np.divide(*self._rational(table)))

    def _rational(self, table: Table) -> Ratio:
        top, bottom = self.ratio(table)
        if self.over_root:
            return top * abs(top), bottom
        return top, bottom

    def excess(self, table: Table, threshold: Fraction) -> Array:
        """Numbers with exactly the sign of measure − threshold; NaN where it is undefined."""
        if self.over_root:
            threshold *= abs(threshold)

        def on_integers(close: Array) -> Array:
            top, bottom = self._rational(table.take(close).astype(object))
            cross = top * threshold.denominator - bottom * threshold.numerator
            return np.asarray(np.sign(cross) * np.sign(bottom))

        return thresholds.excess(self.quotients(table.astype(float)), float(threshold), on_integers)

    def sql(self) -> str:
        """DuckDB's SQL for it, over the cells and `SQL_MARGINS`. It is NULL where undefined."""
        table = _SqlTable(*(_column(cell, is_whole=True) for cell in Table._fields))
        top, bottom = (Expression.of(np.asarray(part).item()).sql for part in self.ratio(table))
        if self.over_root:
            bottom = f"sqrt({bottom})"
        low, high = self.limits
        infinities = []
        if high == np.inf:
            infinities.append(f"when {top} > 0 then 'inf'::double")
        if low == -np.inf:
            infinities.append(f"when {top} < 0 then '-inf'::double")
        if not infinities:
            return f"{top} / nullif({bottom}, 0)"
        return f"case when {bottom} <> 0 then {top} / {bottom} {' '.join(infinities)} end"


_SHARE = (0, 1)
_NOT_NEGATIVE = (0, np.inf)
_AT_CORNERS = Extremes(corners(WORST), corners(BEST))
_BY_ASSOCIATION = Extremes(fillings.weakest, fillings.strongest)


def _chi_square(table: Table) -> Ratio:
    determinant = table.determinant
    return table.m * determinant * determinant, table.r * table.s * table.k * table.l


def _weakest_and_strongest(cells: Array) -> list[Table]:
    return fillings.weakest(cells) + fillings.strongest(cells)


def _leverage_may_dip(cells: Array) -> Array:
    """Rows of unknown condition change m, and then only a positive minimum has a formula."""
    weakest = fillings.weakest(cells)[0].astype(float)
    has_unknown_condition = cells[:, :, 1].any(axis=(0, 1))
    return np.asarray(has_unknown_condition & (weakest.determinant < 0))


def _cell(name: str, kind: Kind = Kind.NONE, rising: bool = False) -> Measure:
    """A cell is lowest if rows go there last, and highest if they go there first."""
    lowest = corners(WORST.replace(name, "") + name)
    highest = corners(name + BEST.replace(name, ""))
    return Measure(
        lambda table: (getattr(table, name), 1),
        limits=_NOT_NEGATIVE,
        rising=rising,
        kind=kind,
        extremes=Extremes(lowest, highest),
    )


MEASURES: dict[str, Measure] = {
    "confidence": Measure(
        lambda table: (table.a, table.r),
        limits=_SHARE,
        rising=True,
        kind=Kind.IMPLICATIONAL | Kind.ASSOCIATIONAL,
        extremes=_AT_CORNERS,
    ),
    "jaccard": Measure(
        lambda table: (table.a, table.r + table.c),
        limits=_SHARE,
        rising=True,
        kind=MUTUAL,
        extremes=_AT_CORNERS,
    ),
    "odds_ratio": Measure(
        lambda table: (table.a * table.d, table.b * table.c),
        limits=_NOT_NEGATIVE,
        rising=True,
        kind=MUTUAL,
        extremes=_BY_ASSOCIATION,
    ),
    "phi": Measure(
        lambda table: (table.determinant, table.r * table.s * table.k * table.l),
        over_root=True,
        limits=(-1, 1),
        rising=True,
        kind=MUTUAL,
        extremes=_BY_ASSOCIATION,
    ),
    "chi_square": Measure(
        _chi_square,
        limits=_NOT_NEGATIVE,
        kind=Kind.SYMMETRICAL,
        extremes=Extremes(
            _weakest_and_strongest, _weakest_and_strongest, doubt_lowest=fillings.either_sign
        ),
    ),
    "lift": Measure(
        lambda table: (table.a * table.m, table.r * table.k),
        limits=_NOT_NEGATIVE,
        rising=True,
        kind=Kind.SYMMETRICAL,
        extremes=Extremes(fillings.lowest_lift, fillings.highest_lift),
    ),
    "leverage": Measure(
        lambda table: (table.determinant, table.m**2),
        limits=(-0.25, 0.25),
        rising=True,
        kind=Kind.SYMMETRICAL,
        extremes=Extremes(
            fillings.diluted,
            negated(fillings.diluted),
            doubt_lowest=_leverage_may_dip,
            doubt_highest=lambda cells: _leverage_may_dip(fillings.with_negated_succedent(cells)),
        ),
    ),
    # Conviction is the reciprocal of the lift towards the negated succedent.
    "conviction": Measure(
        lambda table: (table.r * table.l, table.m * table.b),
        limits=_NOT_NEGATIVE,
        rising=True,
        extremes=Extremes(negated(fillings.highest_lift), negated(fillings.lowest_lift)),
    ),
    "coverage": Measure(
        lambda table: (table.r, table.m),
        limits=_SHARE,
        extremes=Extremes(corners("cd-ba"), corners("ab-dc")),
    ),
    "support": Measure(
        lambda table: (table.a, table.m),
        limits=_SHARE,
        rising=True,
        kind=Kind.SYMMETRICAL,
        extremes=Extremes(corners("bcd-a"), corners("a-dbc")),
    ),
    "a": _cell("a", Kind.SYMMETRICAL, rising=True),
    "b": _cell("b"),
    "c": _cell("c"),
    "d": _cell("d", Kind.SYMMETRICAL),
}
"""The measures of the `rules` view, all of which a task may bound. Registered ones come last."""

ACCURACY = Measure(
    lambda table: (table.a + table.d, table.m),
    limits=_SHARE,
    rising=True,
    kind=MUTUAL,
    extremes=_AT_CORNERS,
)

_BUILT_IN = frozenset(MEASURES)
_FIRST_IN_VIEWS = (
    "support",
    "confidence",
    "lift",
    "coverage",
    "leverage",
    "conviction",
    "odds_ratio",
    "phi",
    "jaccard",
)


def added() -> list[str]:
    """The names of the measures that are registered from outside."""
    return [name for name in MEASURES if name not in _BUILT_IN]


def sql_columns() -> dict[str, str]:
    """The `sql` of each measure but the cells, in the views' order."""
    names = dict.fromkeys([*_FIRST_IN_VIEWS, *MEASURES])
    return {name: MEASURES[name].sql() for name in names if name not in Table._fields}
