"""A holdout serves the procedures whose rules are not one four-fold table."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import sqlguha
from tests.support import noise
from tests.support.helpers import ROOT, SEEDS

FAMILY = ["sd4ft", "ac4ft", "cf", "uic", "kl", "sdcf", "sdkl"]
RUNS = 40 * SEEDS


@pytest.fixture(scope="module")
def loans():
    return pd.read_csv(ROOT / "examples/loans.csv")


def uncorrected_draft(rows, procedure):
    task = tomllib.loads(sqlguha.init(rows, target="y", procedure=procedure))
    return task | {"source": {}, "correction": "none", "keep": "all"}


@pytest.mark.slow
@pytest.mark.parametrize("procedure", FAMILY)
def test_what_is_planted_is_confirmed_and_served(procedure):
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 4000)
    level = rng.integers(0, 3, 4000)
    chance = np.where(group == 1, np.array([0.02, 0.5, 0.98])[level], 0.15)
    rows = pd.DataFrame({"group": group, "level": level, "y": rng.random(4000) < chance})
    task = uncorrected_draft(rows, procedure) | {"holdout": {"share": 0.4}}
    run = sqlguha.mine(task, source=rows)
    [(strongest, confirmed)] = run.rules(limit=1).project("rule_id, confirmed").fetchall()
    assert confirmed
    assert "Confirmed findings" in run.summary()
    assert run.show(strongest).chance.startswith("Confirmed on a holdout")
    assert run.check(rows)
    assert {held for (held,) in run.apply(rows).project("confirmed").fetchall()} == {True}


@pytest.mark.parametrize("missing", ["known", "delete"])
def test_a_histogram_is_compared_with_the_searched_rows_alone(missing, loans):
    task = {
        "procedure": "cf",
        "missing": missing,
        "histogram": {"attribute": "status"},
        "condition": {"literals": ["salary"], "length": [0, 1]},
    }
    whole = dict(sqlguha.mine(task, source=loans).rules().project("rule_id, n").fetchall())
    run = sqlguha.mine(task | {"holdout": {"share": 0.3}}, source=loans)
    parts = run.sql(
        "select rule_id, r.n + h.n from cf_rules r join rule_holdouts h using (rule_id)"
    )
    assert dict(parts.fetchall()) == whole
    assert run.rules(where="condition = ''").project("distance").fetchall() == [(0,)]


@pytest.mark.slow
@pytest.mark.parametrize("procedure", FAMILY)
def test_noise_is_not_confirmed(procedure, record_property):
    # At 0.05, SDKL finds too few rules in noise for the holdout to be put to the test.
    level = 0.5 if procedure == "sdkl" else 0.05
    with_rules = 0
    with_confirmed = 0
    for seed in range(RUNS):
        rows = noise.table(seed)
        task = uncorrected_draft(rows, procedure) | {"holdout": {"seed": seed}}
        task["quantifiers"] = {"significance": level}
        run = sqlguha.mine(task, source=rows)
        with_rules += len(run) > 0
        with_confirmed += len(run.rules(where="confirmed")) > 0
    record_property("runs with a rule, and a confirmed one", f"{with_rules}, {with_confirmed}")
    assert with_rules > 0.05 * RUNS
    assert with_confirmed <= 0.05 * RUNS
