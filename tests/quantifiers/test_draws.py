"""The far tail of a random group's sum is never much under the exact one."""

import numpy as np
import pytest
from scipy import stats

from sqlguha.miners.contrast.addends import normal_scores
from sqlguha.quantifiers import draws, locations
from tests.support.contrasts import NOISES

ROWS = 500


def exact_tails(values, size):
    """For each total, the chance that so many of the whole numbers add up to at least that."""
    ways = np.zeros((size + 1, np.sort(values)[-size:].sum() + 1))
    ways[0, 0] = 1
    for value in values:
        ways[1:, value:] += ways[:-1, : ways.shape[1] - value].copy()
    return np.cumsum(ways[size, ::-1])[::-1] / ways[size].sum()


def far_tails(values, size):
    """Ours, the exact ones and the normal curve's, where the exact are from 1e-12 to 1e-6."""
    exact = exact_tails(values, size)
    is_reached = exact > np.append(exact[1:], 0)
    totals = np.flatnonzero(is_reached & (exact >= 1e-12) & (exact <= 1e-6))
    ones = np.ones(len(totals))
    error = locations.standard_error(size * ones, len(values) * ones, values.var() * ones)
    z = (totals - size * values.mean()) / error
    powers = [np.sum(values.astype(float) ** power) for power in range(5)]
    shapes = draws.Shapes.of(np.outer(ones, powers), values.min(), values.max())
    return draws.tail_in_a_group(z, size * ones, shapes), exact[totals], stats.norm.sf(z)


def whole_numbers(values, steps):
    return np.rint((values - values.min()) / np.ptp(values) * steps).astype(int)


SCALES = {
    "values": lambda values: whole_numbers(values, 400),
    "ranks": lambda values: whole_numbers(stats.rankdata(values), 60),
    "normal scores": lambda values: whole_numbers(normal_scores(values), 60),
}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("noise", ["log-normal", "mostly zeros", "heavy ties", "blanks"])
def test_the_tail_errs_on_the_safe_side(noise, scale):
    drawn = NOISES[noise](np.random.default_rng(1), ROWS)
    values = SCALES[scale](drawn[~np.isnan(drawn)])
    compared = 0
    for size in 6, 25, 90:
        for signed in values, values.max() - values:
            ours, exact, _ = far_tails(signed, size)
            assert (ours >= 0.95 * exact).all()
            compared += len(exact)
    assert compared >= 5


def test_the_normal_curve_would_not_do():
    values = (np.arange(ROWS) < 15).astype(int)
    ours, exact, normal = far_tails(values, 25)
    assert (normal < exact / 1000).all()
    assert (ours >= exact).all()


def test_little_power_is_lost_on_normal_scores():
    values = SCALES["normal scores"](np.arange(4 * ROWS, dtype=float))
    ours, exact, _ = far_tails(values, 60)
    assert (ours < 30 * exact).all()


@pytest.mark.parametrize(
    ("hits", "size"), [(3_000, 200), (100, 2_000), (50_000, 40), (900, 80_000)]
)
def test_two_values_give_the_hypergeometric_tail(hits, size):
    rows = 100_000
    totals = np.arange(min(hits, size) + 1)
    exact = stats.hypergeom.sf(totals - 1, rows, hits, size)
    far = (exact >= 1e-12) & (exact <= 1e-6)
    share = hits / rows
    ones = np.ones(far.sum())
    error = locations.standard_error(size * ones, rows * ones, share * (1 - share) * ones)
    shapes = draws.Shapes.of(np.outer(ones, [rows, *[hits] * 4]), 0, 1)
    ours = draws.tail_in_a_group((totals[far] - size * share) / error, size * ones, shapes)
    assert far.any()
    assert (ours >= 0.95 * exact[far]).all()
    assert (ours <= 30 * exact[far]).all()
