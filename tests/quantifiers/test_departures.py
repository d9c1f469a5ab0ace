"""The test of change rules, on sums that are worked out here from the rows."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from sqlguha.logic.moves import paired
from sqlguha.logic.tables import Table
from sqlguha.quantifiers.departures import Departures
from sqlguha.quantifiers.two_sided import fisher_two_sided
from tests.support import moving
from tests.support.helpers import SEEDS


def test_fishers_two_sided_test_equals_scipys():
    rng = np.random.default_rng(0)
    tables = [*product(range(4), repeat=4), (50, 50, 60, 40), (0, 900, 40, 30_000)]
    tables += [rng.poisson(rng.choice([3, 40, 5000], 4)).tolist() for _ in range(100)]
    tables += [rng.poisson([300, 330, 20_000, 20_000]).tolist() for _ in range(30)]
    expected = np.array([stats.fisher_exact([cells[:2], cells[2:]]).pvalue for cells in tables])
    given = Table(*np.array(tables).T)
    assert fisher_two_sided(given) == pytest.approx(expected, rel=1e-6, abs=1e-300)
    assert ((fisher_two_sided(given, 0.003) <= 0.003) == (expected <= 0.003)).all()


def addends(rows, aggregate):
    """(rows, sums, periods)"""
    ones = np.ones(len(rows.x))
    x = ones if aggregate == "count" else rows.x
    d = rows.d if aggregate == "ratio" else ones
    is_ranked = x != 0 if aggregate == "sum" else d != 0
    ranks = np.zeros((2, len(x)))
    for period in is_ranked & ~rows.later, is_ranked & rows.later:
        for place, column in enumerate((x[period] / d[period], d[period])):
            ranks[place, period] = (stats.rankdata(column) - 0.5) / period.sum() - 0.5
    u, v = ranks
    sums = np.column_stack([ones, x, d, x * x, x * d, d * d, is_ranked, u, u * u, v, v * v])
    return sums[:, :, None] * np.column_stack([~rows.later, rows.later])[:, None]


def tables_of(rows, aggregate, whole=None):
    """For every segment of one or two groups, among the rows of the `whole`."""
    added = addends(rows, aggregate)
    if whole is not None:
        added *= whole[:, None, None]
    columns = list(rows.groups.values())
    keys = columns + [first * 6 + second for first, second in combinations(columns, 2)]
    masks = np.concatenate([key == np.unique(key)[:, None] for key in keys])
    segments = (masks @ added.reshape(len(added), -1)).reshape(len(masks), *added.shape[1:])
    return paired(segments, np.broadcast_to(added.sum(axis=0), segments.shape))


@pytest.mark.parametrize(
    ("aggregate", "kind"),
    [
        *(("sum", kind) for kind in moving.KINDS),
        *(("mean", kind) for kind in ("zeros", "outlier", "prices", "flags")),
        *(("ratio", kind) for kind in ("lognormal", "ties")),
    ],
)
def test_p_values_of_noise_keep_their_level(aggregate, kind):
    """Some 5,000 tests: the usual levels are met, and none comes near those of a correction."""
    p_values = []
    for seed in range(60 * SEEDS):
        rng = np.random.default_rng(seed)
        rows = moving.noise(rng, kind, rng.choice([200, 1000, 3000]), aggregate)
        p_values.append(Departures(tables_of(rows, aggregate), aggregate).p_values())
    p_values = np.concatenate(p_values)
    assert len(p_values) > 4000
    assert np.mean(p_values <= 0.05) <= 0.05
    assert np.mean(p_values <= 0.002) <= 0.003
    assert p_values.min() > 0.02 / len(p_values)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["counts", "prices", "flags"])
def test_many_rows_do_not_turn_following_into_a_finding(kind):
    """A bias, such as that of ranks when counts grow, would show here."""
    for seed in range(2 * SEEDS):
        rows = moving.noise(np.random.default_rng(seed), kind, 100_000)
        assert Departures(tables_of(rows, "sum"), "sum").p_values().min() > 1e-6


def test_segments_may_follow_a_condition_that_moves_against_the_other_rows():
    rng = np.random.default_rng(1)
    rows = moving.noise(rng, "lognormal", 30_000)
    level = np.array([1.0, 3, 30])[rows.groups["tier"]]
    condition = rows.groups["channel"] == 0
    x = rng.lognormal(0, 0.5, len(level)) * level * np.where(condition & rows.later, 3, 1)
    tables = tables_of(rows._replace(x=x), "sum", condition)
    assert Departures(tables, "sum").p_values().min() > 1e-4


def test_a_rare_value_in_a_small_period_gets_no_normal_tail():
    """By the normal curve, 4 ones in the segment's 10 later rows, and 6 in 990, have p < 1e-30."""
    later = np.arange(20_000) % 100 == 0
    inside = np.arange(20_000) < 1000
    x = np.zeros(20_000)
    x[[0, 100, 200, 300, 1, 2, 3, 4, 5, 6, 1000, 1100]] = 1
    x[1001::100] = 1
    rows = moving.Rows(later, {"segment": inside.astype(int)}, x, np.ones(20_000))
    [_, p_value] = Departures(tables_of(rows, "mean"), "mean").p_values()
    assert stats.fisher_exact([[4, 6], [6, 984]]).pvalue < p_value < 0.01
