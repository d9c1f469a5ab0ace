"""The fine grid of round cuts."""

import json
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from sqlguha.logic.rounding import roundest
from tests.support.helpers import simple_task


def grid_of(values):
    """The cuts as texts, and the rows of each range."""
    rows = pa.table({"x": values, "y": np.arange(len(values)) % 2})
    run = sqlguha.mine(simple_task({"attribute": "x", "coefficient": "best"}), source=rows)
    [(definition,)] = run.sql(
        "select definition from guha_definitions where attribute_no = 0"
    ).fetchall()
    query = "select row_count from categories where attribute = 'x' and category is not null"
    return json.loads(definition)["spec"]["cuts"], run.sql(query).df()["row_count"].to_numpy()


def places(number):
    """The power of ten of its last digit. The higher, the rounder."""
    return Decimal(number).normalize().as_tuple().exponent if number else 99


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.quick_cases(4)
def test_no_rounder_number_separates_the_same_rows(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([40, 700, 6000]))
    values = [
        rng.normal(0, 300, size).round(3),
        rng.lognormal(0, 3, size).round(6),
        rng.integers(-50, 5000, size),
        rng.integers(0, 30, size) * 12 + 1_000_007,
    ][seed % 4]
    cuts, rows = grid_of(values)
    assert rows.min() > 0
    for cut in map(Decimal, cuts):
        below = Decimal(str(values[values < float(cut)].max()))
        above = Decimal(str(values[values >= float(cut)].min()))
        if cut:
            step = Decimal(10) ** (places(cut) + 1)
            assert (above / step).to_integral_value("ROUND_FLOOR") * step <= below


def test_a_spike_has_a_range_of_its_own_and_leaves_the_tail_its_cuts():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(40_000) < 0.9, 0, rng.lognormal(5, 1, 40_000))
    _, rows = grid_of(values)
    zeros = (values == 0).sum()
    assert zeros <= rows.max() <= zeros + 40
    assert len(rows) > 60


def test_the_ranges_are_about_equally_full():
    _, rows = grid_of(np.random.default_rng(1).lognormal(0, 2, 30_000))
    assert len(rows) > 200
    assert rows.max() < 0.01 * 30_000


def test_moments_and_durations_are_cut_at_round_ones():
    minutes = np.random.default_rng(2).integers(0, 60 * 24 * 40, 300).tolist()
    durations = [timedelta(minutes=one, seconds=7) for one in minutes]
    moments, _ = grid_of([datetime(2024, 1, 20) + one for one in durations])
    assert "2024-02-01" in moments
    assert all(len(cut) == len("2024-02-01") for cut in moments)
    assert all(cut.endswith(("day", "days")) for cut in grid_of(durations)[0])


def test_infinite_and_extreme_values_are_in_the_outer_ranges():
    values = np.array([-np.inf, np.inf, 1e300, -1e300, 5e-324, *np.linspace(1, 2, 200)])
    cuts, rows = grid_of(values)
    assert rows.sum() == len(values)
    assert all(float(low) < float(high) for low, high in pairwise(cuts))


def test_neighbouring_floats_have_a_cut_between_them():
    assert 0.3 < float(roundest(0.3, 0.1 + 0.2)) <= 0.1 + 0.2
