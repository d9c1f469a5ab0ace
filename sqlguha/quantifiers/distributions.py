"""Measures of histograms and of K×L tables, many at a time.

An array of `tables` has one table in each row. Each measure is written once, for arrays of floats
or of Decimals; the latter settle borderline cases. Where a measure is undefined it is NaN.
"""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.tables import Table
from sqlguha.quantifiers.measures import MEASURES, Measure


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
_UP = 1
_DOWN = -1


def _over(top: Array, bottom: Array | int) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(top / bottom)


def _total(tables: Array) -> Array:
    return np.asarray(tables.sum(axis=1))


def _shares(tables: Array) -> Array:
    return _over(tables, tables.sum(axis=1, keepdims=True))


def _zero_unless(wanted: Array, values: Array) -> Array:
    return np.where(wanted, values, np.zeros_like(values))


def _longest_run(steps: Array) -> Array:
    """The most Trues that follow each other in each row."""
    run = np.zeros(len(steps), np.int16)
    longest = np.zeros(len(steps), np.int16)
    for is_step in steps.T:
        run = (run + 1) * is_step
        np.maximum(longest, run, out=longest)
    return longest


def distance(first: Array, second: Array) -> Array:
    """The share of one table's rows that must move to give it the other's proportions.

    >>> distance(np.array([[3.0, 1]]), np.array([[5.0, 5]]))
    array([0.25])
    """
    return np.asarray(np.abs(_shares(first) - _shares(second)).sum(axis=1) / 2)


def _sizes(rows: int, count: Callable[[Array], Array] = _total) -> dict[str, Gauge]:
    """The rows of a table, which `count` gives, and their share of all the `rows`."""
    return {
        "n": Gauge(count, whole=True, rows=1),
        "support": Gauge(lambda tables: _over(count(tables), rows), _SHARE, rows=rows),
    }


def of_histograms(overall: Sequence[int] = (1, 1), step: int = 1, rows: int = 1) -> Gauges:
    """`overall` is the histogram of all the `rows`, and `step` the least that counts.

    >>> zigzag = np.array([[1.0, 2, 1, 2]])
    >>> [of_histograms()[name].of(zigzag).tolist() for name in ("steps_up", "total_steps_up")]
    [[1], [2]]
    """
    categories = len(overall)

    def smallest_share(tables: Array) -> Array:
        return _over(tables.min(axis=1), _total(tables))

    def largest_share(tables: Array) -> Array:
        return _over(tables.max(axis=1), _total(tables))

    def steps(tables: Array, direction: int) -> Array:
        return np.asarray(np.diff(tables, axis=1) * direction >= step)

    def spread(shares: Array, factor: int) -> Array:
        return _over(_total(shares * (1 - shares)) * factor, categories - 1)

    def nominal_variation(tables: Array) -> Array:
        return spread(_shares(tables), categories)

    def ordinal_variation(tables: Array) -> Array:
        return spread(_shares(tables).cumsum(axis=1), 4)

    def from_overall(tables: Array) -> Array:
        zeros = tables[:1] * 0  # adding these makes Decimals of the counts, if the tables are such
        return distance(tables, zeros + np.array(overall, tables.dtype))

    return _sizes(rows) | {
        "smallest": Gauge(lambda tables: tables.min(axis=1), whole=True, rows=categories),
        "largest": Gauge(lambda tables: tables.max(axis=1), whole=True, rows=1),
        "smallest_share": Gauge(smallest_share, _SHARE),
        "largest_share": Gauge(largest_share, _SHARE),
        "steps_up": Gauge(lambda tables: _longest_run(steps(tables, _UP)), whole=True),
        "steps_down": Gauge(lambda tables: _longest_run(steps(tables, _DOWN)), whole=True),
        "total_steps_up": Gauge(lambda tables: _total(steps(tables, _UP)), whole=True),
        "total_steps_down": Gauge(lambda tables: _total(steps(tables, _DOWN)), whole=True),
        "variation_ratio": Gauge(lambda tables: 1 - largest_share(tables), _SHARE),
        "nominal_variation": Gauge(nominal_variation, _SHARE),
        "ordinal_variation": Gauge(ordinal_variation, _SHARE),
        "distance": Gauge(from_overall, _SHARE),
    }


def of_raised(weights: Sequence[Decimal] = (Decimal(1),), rows: int = 1) -> Gauges:
    """A table is the histogram under the antecedent, followed by its baseline without it.

    >>> of_raised([Decimal(1), Decimal(0)])["score"].of(np.array([[4.0, 0, 4, 4]]))
    array([1.])
    """
    categories = len(weights)
    weighted = np.flatnonzero([weight > 0 for weight in weights])

    def halves(tables: Array) -> tuple[Array, Array]:
        return tables[:, :categories], tables[:, categories:]

    def size(tables: Array) -> Array:
        return _total(tables[:, :categories])

    def score(tables: Array) -> Array:
        histogram, baseline = halves(tables)
        shares = _shares(histogram)
        gains = _over(shares, _shares(baseline)) - 1
        total = _total(_zero_unless(gains > 0, gains) * np.array(weights, tables.dtype))
        nan_if_empty = shares[:, 0] * 0
        return np.asarray(total + nan_if_empty)

    def hits(tables: Array) -> Array:
        return _total(tables[:, weighted])

    def lift(tables: Array) -> Array:
        histogram, baseline = halves(tables)
        return _over(hits(histogram) * _total(baseline), _total(histogram) * hits(baseline))

    return _sizes(rows, size) | {
        "score": Gauge(score),
        "hits": Gauge(hits, whole=True, rows=1),
        "lift": Gauge(lift),
    }


def _entropy(counts: Array) -> Array:
    """Of each row, in bits."""
    shares = _shares(counts)
    # An empty cell adds nothing, and 1 in its place has a logarithm.
    loggable = np.where(counts > 0, shares, counts + 1)
    if counts.dtype != object:
        return np.asarray(0.0 - _total(shares * np.log2(loggable)))  # which never gives −0
    logarithms = np.frompyfunc(Decimal.ln, 1, 1)(loggable)
    return np.asarray(-_total(shares * logarithms) / Decimal(2).ln())


def of_tables(shape: Sequence[int] = (2, 2), rows: int = 1) -> Gauges:
    """A K×L table's cells come row by row.

    >>> [round(g.of(np.array([[3.0, 1, 1, 3]])).item(), 3) for g in of_tables().values()][2:]
    [2.0, 0.5, 0.5, 0.5, 0.811, 0.189, 0.75]
    """

    def grids(tables: Array) -> Array:
        """Of shape (tables, K, L)."""
        return tables.reshape(len(tables), *shape)

    def margins(tables: Array) -> tuple[Array, Array]:
        """The totals of the K rows, and of the L columns."""
        return grids(tables).sum(axis=2), grids(tables).sum(axis=1)

    def chi_square(tables: Array) -> Array:
        """Empty rows and columns are left out."""
        across, down = margins(tables)
        n = tables.sum(axis=1, keepdims=True)
        products = (across[:, :, None] * down[:, None, :]).reshape(tables.shape)
        terms = _over((tables * n - products) ** 2, products)
        return _over(_total(_zero_unless(products > 0, terms)), n[:, 0])

    def cramers_v(tables: Array) -> Array:
        across, down = margins(tables)
        shorter_side = np.minimum(_total(across > 0), _total(down > 0)).astype(tables.dtype)
        return np.sqrt(_over(chi_square(tables), _total(tables) * (shorter_side - 1)))

    def kendall(tables: Array) -> Array:
        """τ_b. A cell's rows agree with those above and to its left, and disagree on its right."""
        cells = grids(tables)
        above = cells.cumsum(axis=1) - cells
        above_or_left = above.cumsum(axis=2)
        all_above = above_or_left[:, :, -1:]
        left_less_right = 2 * above_or_left - above - all_above
        agreement = (cells * left_less_right).sum(axis=(1, 2))
        n = _total(tables)
        across, down = margins(tables)
        untied_across = n * n - _total(across * across)
        untied_down = n * n - _total(down * down)
        return _over(2 * agreement, np.sqrt(untied_across * untied_down))

    def conditional_entropy(tables: Array) -> Array:
        across, _ = margins(tables)
        return np.asarray(_entropy(tables) - _entropy(across))

    def mutual_information(tables: Array) -> Array:
        """As a share of the most that it could be."""
        across, down = map(_entropy, margins(tables))
        most = np.minimum(across, down)
        return _over(_zero_unless(most > 0, across + down - _entropy(tables)), most)

    def functional_dependence(tables: Array) -> Array:
        return _over(_total(grids(tables).max(axis=2)), _total(tables))

    return _sizes(rows) | {
        "chi_square": Gauge(chi_square),
        "cramers_v": Gauge(cramers_v, _SHARE),
        "kendall": Gauge(kendall, (-1, 1)),
        "absolute_kendall": Gauge(lambda tables: np.abs(kendall(tables)), _SHARE),
        "conditional_entropy": Gauge(conditional_entropy),
        "mutual_information": Gauge(mutual_information, _SHARE),
        "functional_dependence": Gauge(functional_dependence, _SHARE),
    }


def on_known_rows(gauges: Gauges, width: int) -> Gauges:
    """The same measures, for tables of `width` cells that end with a description of their whole.

    The whole is the rows where the rule's attributes are known. First comes their number and
    then, if `distance` needs it, their histogram.

    >>> gauges = on_known_rows(of_histograms(), 2)
    >>> [gauges[name].of(np.array([[3.0, 1, 10, 5, 5]])).item() for name in ("support", "distance")]
    [0.4, 0.25]
    """

    def of_cells(gauge: Gauge) -> Gauge:
        return gauge._replace(of=lambda tables: gauge.of(tables[:, :width]))

    def support(tables: Array) -> Array:
        return _over(gauges["n"].of(tables[:, :width]), tables[:, width])

    def from_whole(tables: Array) -> Array:
        return distance(tables[:, :width], tables[:, width + 1 :])

    known = {name: of_cells(gauge) for name, gauge in gauges.items()}
    known["support"] = Gauge(support, _SHARE)
    if "distance" in known:
        known["distance"] = Gauge(from_whole, _SHARE)
    return known


def of_fourfolds() -> Gauges:
    """The four-fold measures, registered ones too, for rows of the cells a, b, c and d."""
    return {
        name: Gauge(partial(_of_fourfold, measure), measure.limits, whole=name in Table._fields)
        for name, measure in MEASURES.items()
    }


def _of_fourfold(measure: Measure, tables: Array) -> Array:
    quotients = measure.quotients(Table(*tables.T))
    if not measure.over_root:
        return quotients
    # A root that keeps the sign, for Decimals too. Adding 1 to a zero spares it 0/0.
    return _over(quotients, np.sqrt(np.abs(quotients) + (quotients == 0)))
