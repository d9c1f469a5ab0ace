"""With no settings, a planted change comes first, and noise gives nothing."""

import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from tests.support import moving
from tests.support.helpers import SEEDS

BETWEEN = {"month": ["may", "jun"]}
SETTINGS = {"mean": {"metric.aggregate": "mean"}, "ratio": {"metric.per": "d"}}


def mined(table, aggregate, **settings):
    """A column that is not the metric would be a true finding, as it grows."""
    unused = {"count": ["x", "d"], "ratio": []}.get(aggregate, ["d"])
    return sqlguha.mine(
        table.drop_columns(unused),
        metric=None if aggregate == "count" else "x",
        between=BETWEEN,
        settings=SETTINGS.get(aggregate, {}) | settings,
    )


@pytest.mark.slow
def test_noise_seldom_gives_a_rule():
    runs = 40 * SEEDS
    with_rules = 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        aggregate = ["sum", "mean", "sum", "ratio", "count"][seed % 5]
        kind = moving.KINDS[seed % len(moving.KINDS)]
        rows = moving.noise(rng, kind, rng.choice([1000, 5000]), aggregate)
        if not rows.x[~rows.later].any():
            rows.x[~rows.later] = 1
        with_rules += len(mined(moving.table(rng, rows, rng.choice([0, 0.1])), aggregate)) > 0
    assert with_rules <= 0.05 * runs


def planted(rng, how, aggregate, size=20_000):
    """In region b of channel a or b: an eighth of the rows. The money is log-normal with σ = 2."""
    rows = moving.noise(rng, "lognormal", size, aggregate)
    inside = (rows.groups["region"] == 1) & (rows.groups["channel"] < 2)
    later = rng.random(size) < np.where(inside & (how == "size"), 0.7, 0.5)
    if how == "new":
        later |= inside
    x = rng.lognormal(3, 2, size) * np.where(later, 1.2, 1)
    if how == "size":
        x[inside] *= 3
    if how in ("values", "values beside an outlier"):
        x[inside & later] *= 3
    if how == "values beside an outlier":
        x[np.flatnonzero(~inside & later)[0]] = 1e12
    return rows._replace(later=later, x=x * rows.d if aggregate == "ratio" else x)


@pytest.mark.parametrize(
    ("how", "aggregate"),
    [
        ("values", "sum"),
        ("values", "mean"),
        ("values", "ratio"),
        ("values beside an outlier", "sum"),
        ("size", "count"),
        ("size", "sum"),
        ("size", "mean"),
        ("new", "sum"),
    ],
)
@pytest.mark.parametrize("seed", range(2 * SEEDS))
def test_a_planted_change_comes_first(seed, how, aggregate):
    rng = np.random.default_rng(seed)
    run = mined(moving.table(rng, planted(rng, how, aggregate)), aggregate)
    [(antecedent,)] = run.best(1).project("antecedent").fetchall()
    assert antecedent == "region(b) ∧ channel(a, b)"
    assert len(run.sql("select distinct rule_id from change_rules")) == len(run)
    segments = run.sql("select segment from change_summary where part = 'segment'").fetchall()
    assert segments == [(antecedent,)]


@pytest.mark.slow
def test_a_modest_change_in_skewed_money_is_found():
    """By two fifths, in a quarter of 60,000 rows. That is 2.5 standard errors of the sum."""
    for seed in range(3 * SEEDS):
        rng = np.random.default_rng(seed)
        rows = moving.noise(rng, "lognormal", 60_000)
        later = rng.random(60_000) < 0.5
        x = rng.lognormal(3, 2, 60_000) * np.where(later & (rows.groups["region"] == 1), 1.4, 1)
        run = mined(moving.table(rng, rows._replace(later=later, x=x)), "sum")
        assert run.best(1).project("antecedent").fetchall() == [("region(b)",)]


@pytest.mark.slow
def test_columns_that_restate_the_periods_are_left_out():
    rng = np.random.default_rng(0)
    rows = planted(rng, "size", "count", 8000)
    days = np.datetime64("2024-05-01") + rng.integers(30, size=8000) + 31 * rows.later
    table = moving.table(rng, rows).append_column("day", pa.array(days))
    run = mined(table.append_column("book", pa.array(np.where(rows.later, "B", "A"))), "count")
    assert run.best(1).project("antecedent").fetchall() == [("region(b) ∧ channel(a, b)",)]
    for name in "day", "book":
        assert f"{name} — left out: it only tells which month a row is in." in run.summary()


@pytest.mark.slow
def test_a_holdout_confirms_a_planted_change():
    rng = np.random.default_rng(0)
    run = mined(moving.table(rng, planted(rng, "size", "sum")), "sum", **{"holdout.share": 0.3})
    assert run.best(1).project("confirmed").fetchall() == [(True,)]
    assert "Outside the holdout, the sum of x" in run.summary()
