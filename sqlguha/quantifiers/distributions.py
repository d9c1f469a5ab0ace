"""Measures of histograms and of K×L tables, many at a time.

Each is written once, for arrays of floats or of Decimals; the latter settle borderline cases.
Where a measure is undefined it is NaN.
"""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers.measures import MEASURES


class Gauge(NamedTuple):
    """A measure of an array that has one table in each row."""

    of: Callable[[Array], Array]
    limits: tuple[float, float] = (0, np.inf)
    whole: bool = False
    """Its values are counts, which floats hold exactly."""
    rows: float = 0
    """A table has at least so many rows for each unit of the measure."""


Gauges = Mapping[str, Gauge]
_SHARE = (0, 1)


def _over(top: Any, bottom: Any) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(top / bottom)


def _shares(counts: Array) -> Array:
    return _over(counts, counts.sum(axis=1, keepdims=True))


def _zero_unless(wanted: Array, values: Array) -> Array:
    return np.where(wanted, values, np.zeros_like(values))


def _longest_run(steps: Array) -> Array:
    run, longest = np.zeros((2, len(steps)), np.int16)
    for step in steps.T:
        run = (run + 1) * step
        np.maximum(longest, run, out=longest)
    return longest


def distance(first: Array, second: Array) -> Array:
    """The share of one table's rows that must move to give it the other's proportions.

    >>> distance(np.array([[3.0, 1]]), np.array([[5.0, 5]]))
    array([0.25])
    """
    return np.asarray(np.abs(_shares(first) - _shares(second)).sum(axis=1) / 2)


def _size(rows: int) -> dict[str, Gauge]:
    return {
        "n": Gauge(lambda t: t.sum(axis=1), whole=True, rows=1),
        "support": Gauge(lambda t: _over(t.sum(axis=1), rows), _SHARE, rows=rows),
    }


def of_histograms(overall: Sequence[int] = (1, 1), step: int = 1, rows: int = 1) -> Gauges:
    """CF. `overall` is the histogram of all the `rows`, and `step` the least that counts.

    >>> zigzag = np.array([[1.0, 2, 1, 2]])
    >>> [of_histograms()[name].of(zigzag).tolist() for name in ("steps_up", "total_steps_up")]
    [[1], [2]]
    """
    k = len(overall)

    def steps(t: Array, sign: int) -> Array:
        return np.asarray(np.diff(t, axis=1) * sign >= step)

    def spread(shares: Array, factor: int) -> Array:
        return _over((shares * (1 - shares)).sum(axis=1) * factor, k - 1)

    return _size(rows) | {
        "smallest": Gauge(lambda t: t.min(axis=1), whole=True, rows=k),
        "largest": Gauge(lambda t: t.max(axis=1), whole=True, rows=1),
        "smallest_share": Gauge(lambda t: _over(t.min(axis=1), t.sum(axis=1)), _SHARE),
        "largest_share": Gauge(lambda t: _over(t.max(axis=1), t.sum(axis=1)), _SHARE),
        "steps_up": Gauge(lambda t: _longest_run(steps(t, 1)), whole=True),
        "steps_down": Gauge(lambda t: _longest_run(steps(t, -1)), whole=True),
        "total_steps_up": Gauge(lambda t: steps(t, 1).sum(axis=1), whole=True),
        "total_steps_down": Gauge(lambda t: steps(t, -1).sum(axis=1), whole=True),
        "variation_ratio": Gauge(lambda t: 1 - _over(t.max(axis=1), t.sum(axis=1)), _SHARE),
        "nominal_variation": Gauge(lambda t: spread(_shares(t), k), _SHARE),
        "ordinal_variation": Gauge(lambda t: spread(_shares(t).cumsum(axis=1), 4), _SHARE),
        "distance": Gauge(lambda t: distance(t, t[:1] * 0 + np.array(overall, t.dtype)), _SHARE),
    }


def of_raised(weights: Sequence[Decimal] = (Decimal(1),), rows: int = 1) -> Gauges:
    """UIC. A table is the histogram under the antecedent, followed by that without it.

    >>> of_raised([Decimal(1), Decimal(0)])["score"].of(np.array([[4.0, 0, 4, 4]]))
    array([1.])
    """
    k, chosen = len(weights), np.flatnonzero([weight > 0 for weight in weights])

    def score(t: Array) -> Array:
        gains = _over(_shares(t[:, :k]), _shares(t[:, k:])) - 1
        total = (_zero_unless(gains > 0, gains) * np.array(weights, t.dtype)).sum(axis=1)
        return np.asarray(total + _shares(t[:, :k])[:, 0] * 0)  # undefined with no rows

    def hits(t: Array) -> Array:
        return np.asarray(t[:, chosen].sum(axis=1))

    def lift(t: Array) -> Array:
        return _over(hits(t) * t[:, k:].sum(axis=1), t[:, :k].sum(axis=1) * hits(t[:, k:]))

    size = _size(rows)
    return {
        "n": size["n"]._replace(of=lambda t: size["n"].of(t[:, :k])),
        "support": size["support"]._replace(of=lambda t: size["support"].of(t[:, :k])),
        "score": Gauge(score),
        "hits": Gauge(hits, whole=True, rows=1),
        "lift": Gauge(lift),
    }


def _entropy(counts: Array) -> Array:
    """In bits."""
    shares = _shares(counts)
    safe = np.where(counts > 0, shares, counts + 1)
    if counts.dtype != object:
        return np.asarray(0.0 - (shares * np.log2(safe)).sum(axis=1))
    return np.asarray(-(shares * np.frompyfunc(Decimal.ln, 1, 1)(safe)).sum(1) / Decimal(2).ln())


def of_tables(shape: Sequence[int] = (2, 2), rows: int = 1) -> Gauges:
    """KL. A table's cells come row by row.

    >>> [round(g.of(np.array([[3.0, 1, 1, 3]])).item(), 3) for g in of_tables().values()][2:]
    [2.0, 0.5, 0.5, 0.5, 0.811, 0.189, 0.75]
    """

    def grid(t: Array) -> Array:
        return t.reshape(len(t), *shape)

    def margins(t: Array) -> tuple[Array, Array]:
        return grid(t).sum(axis=2), grid(t).sum(axis=1)

    def chi_square(t: Array) -> Array:
        """Empty rows and columns are left out."""
        (across, down), n = margins(t), t.sum(axis=1, keepdims=True)
        products = (across[:, :, None] * down[:, None, :]).reshape(t.shape)
        terms = _zero_unless(products > 0, _over((t * n - products) ** 2, products))
        return _over(terms.sum(axis=1), n[:, 0])

    def cramers_v(t: Array) -> Array:
        filled = np.minimum(*((margin > 0).sum(axis=1) for margin in margins(t))).astype(t.dtype)
        return np.sqrt(_over(chi_square(t), t.sum(axis=1) * (filled - 1)))

    def kendall(t: Array) -> Array:
        cells, n = grid(t), t.sum(axis=1)
        above = cells.cumsum(axis=1) - cells
        left = above.cumsum(axis=2)
        s = (cells * (2 * left - above - left[:, :, -1:])).sum(axis=(1, 2))
        across, down = (n * n - (margin * margin).sum(axis=1) for margin in margins(t))
        return _over(2 * s, np.sqrt(across * down))

    def information(t: Array) -> Array:
        across, down = map(_entropy, margins(t))
        least = np.minimum(across, down)
        return _over(_zero_unless(least > 0, across + down - _entropy(t)), least)

    return _size(rows) | {
        "chi_square": Gauge(chi_square),
        "cramers_v": Gauge(cramers_v, _SHARE),
        "kendall": Gauge(kendall, (-1, 1)),
        "absolute_kendall": Gauge(lambda t: np.abs(kendall(t)), _SHARE),
        "conditional_entropy": Gauge(lambda t: _entropy(t) - _entropy(margins(t)[0])),
        "mutual_information": Gauge(information, _SHARE),
        "functional_dependence": Gauge(
            lambda t: _over(grid(t).max(axis=2).sum(axis=1), t.sum(axis=1)), _SHARE
        ),
    }


def on_known_rows(gauges: Gauges, width: int) -> Gauges:
    """The same measures, for tables that end with a description of the rows where the rule's
    attributes are known: how many there are and then, if `distance` needs it, their histogram.

    >>> gauges = on_known_rows(of_histograms(), 2)
    >>> [gauges[name].of(np.array([[3.0, 1, 10, 5, 5]])).item() for name in ("support", "distance")]
    [0.4, 0.25]
    """

    def of_own_cells(gauge: Gauge) -> Gauge:
        return gauge._replace(of=lambda t: gauge.of(t[:, :width]))

    known = {name: of_own_cells(gauge) for name, gauge in gauges.items()}
    known["support"] = Gauge(lambda t: _over(known["n"].of(t), t[:, width]), _SHARE)
    if "distance" in known:
        known["distance"] = Gauge(lambda t: distance(t[:, :width], t[:, width + 1 :]), _SHARE)
    return known


def of_fourfolds() -> Gauges:
    def gauge(name: str) -> Gauge:
        measure = MEASURES[name]

        def of(t: Array) -> Array:
            values = _over(*measure.ratio(Table(*t.T)))
            return (
                _over(values, np.sqrt(np.abs(values) + (values == 0)))
                if measure.squared
                else values
            )

        return Gauge(of, measure.limits, name in "abcd")

    return {name: gauge(name) for name in MEASURES}
