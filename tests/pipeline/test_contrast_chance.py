"""Contrast rules stay silent on noise, find what was planted, and get fair verdicts on new rows."""

import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from tests.support.contrasts import NOISES, predictors
from tests.support.helpers import SEEDS, SHARED, needs_shared


def table(noise, seed, rows, planted=0.0):
    """The planted group is kind q with an age of 60 or more. It has the best of so many draws."""
    rng = np.random.default_rng([seed, rows])
    columns = predictors(rng, rows)
    values = NOISES[noise](rng, rows)
    is_planted = (columns["kind"] == "q") & (columns["age"] >= 60)
    for _ in range(int(planted) - 1):
        other = NOISES[noise](rng, rows)
        values = np.where(is_planted & (other > values) & (other < 1e9), other, values)
    return pa.table(columns | {"x": values})


def many_groups(noise, seed):
    """Small groups, of which the luckiest is tested at a level of about 5e-6."""
    rng = np.random.default_rng(seed)
    rows = 4_000
    columns = {f"g{number}": rng.integers(12, size=rows).astype(str) for number in range(12)}
    return pa.table(columns | {"x": NOISES[noise](rng, rows)})


def task_of(test, **keys):
    return {
        "procedure": "contrast",
        "metric": {"column": "x", "direction": "either"},
        "antecedent": {"literals": ["*"], "length": [1, 2]},
        "quantifiers": {"base": 5, test: 0.05},
        "correction": "bonferroni",
        **keys,
    }


@pytest.mark.slow
def test_a_drawn_up_task_is_silent_on_noise():
    runs = [
        len(sqlguha.mine(table(noise, seed, rows=[150, 400, 1_500][seed % 3]), metric="x"))
        for noise in NOISES
        for seed in range(8 * SEEDS)
    ]
    assert np.count_nonzero(runs) <= 0.05 * len(runs)


@pytest.mark.slow
@pytest.mark.parametrize("test", ["welch", "wilcoxon", "normal_scores"])
def test_a_corrected_task_is_silent_where_the_usual_formula_is_not(test):
    noises = ["log-normal", "mostly zeros", "heavy ties", "one outlier"]
    tables = [many_groups(noise, seed) for noise in noises for seed in range(2 * SEEDS)]
    runs = [sqlguha.mine(task_of(test), source=one) for one in tables]
    assert sum(len(run) > 0 for run in runs) <= 1 + 0.05 * len(runs)
    if test != "normal_scores":
        [(candidates,)] = runs[0].sql("select candidate_count from runs").fetchall()
        quantifiers = {"base": 5, test: 0.05 / int(candidates)}
        by_hand = task_of(test, correction="none", quantifiers=quantifiers)
        assert len(sqlguha.mine(by_hand, source=many_groups("mostly zeros", 0))) > 0


@pytest.mark.slow
def test_a_skewed_metric_is_not_taken_to_differ_from_its_true_mean():
    metric = {"column": "x", "direction": "either", "against": float(np.exp(2))}
    tables = [many_groups("log-normal", seed) for seed in range(5 * SEEDS)]
    runs = [len(sqlguha.mine(task_of("welch", metric=metric), source=one)) for one in tables]
    assert np.count_nonzero(runs) <= 1 + 0.05 * len(runs)


@pytest.mark.parametrize("noise", NOISES)
def test_a_planted_contrast_comes_first(noise):
    source = table(noise, 0, rows=12_000, planted=5)
    run = sqlguha.mine(source, metric="x")
    [first] = run.best(1).project("rule_id, antecedent, side").fetchall()
    assert first[1].startswith("kind(q) ∧ age(≥")
    assert abs(int(first[1][-3:-1]) - 60) <= 2
    assert first[2] == "higher"
    disagreeing = "(side = 'higher') <> (coalesce(capped_mean - capped_rest_mean, shift) > 0)"
    assert not run.sql(f"from contrast_rules where {disagreeing}").fetchall()
    if noise == "one outlier":
        assert "with those capped" in str(run.show(first[0]))


def test_ranks_that_lean_against_the_mean_give_no_corrected_rule():
    usual = np.arange(2_000) % 20
    mostly_higher = np.where(np.arange(2_000) % 10, 25 + usual, -400)
    source = pa.table({"g": np.repeat(["a", "b"], 2_000), "x": np.append(usual, mostly_higher)})
    assert not len(sqlguha.mine(source, metric="x"))
    assert not len(sqlguha.mine(task_of("wilcoxon"), source=source))
    run = sqlguha.mine(task_of("wilcoxon", correction="none"), source=source)
    [(rule_id,)] = run.sql(
        "select rule_id from contrast_rules where antecedent = 'g(b)'"
    ).fetchall()
    assert "By rank, though, its values are higher." in str(run.show(rule_id))


ADULT = (
    "age workclass fnlwgt education edu marital occupation relationship race sex gain loss hours"
    " country income"
)


@needs_shared
@pytest.mark.parametrize(
    ("file", "metric", "excluded", "with_single_categories"),
    [
        ("bank-marketing/bank-full.csv", "balance", ["y"], 81_969),
        ("wine-quality/winequality-white.csv", "quality", [], 20.33),
        ("adult/adult.data", "hours", [], 483.9),
    ],
)
def test_the_best_subgroups_of_public_data_pass(file, metric, excluded, with_single_categories):
    source = SHARED / "data" / file
    if metric == "hours":
        import pandas as pd

        source = pd.read_csv(source, names=ADULT.split(), skipinitialspace=True)
    run = sqlguha.mine(source, metric=metric, exclude=excluded)
    [(best,)] = run.sql("select max(score) from contrast_rules where side = 'higher'").fetchall()
    assert best > with_single_categories
    assert not run.sql("from contrast_rules where (side = 'higher') <> (shift > 0)").fetchall()


# Verdicts on new rows.


def lucky_task(test):
    """Its rules are the luckiest of many, and so are worse on any new rows."""
    quantifiers = {"base": 3} if test is None else {"base": 3, test: 0.05}
    return task_of("welch", correction="none", quantifiers=quantifiers)


@pytest.mark.slow
@pytest.mark.parametrize("test", [None, "normal_scores"])
def test_no_rule_fails_on_rows_from_the_same_population(test, tmp_path):
    alarms = []
    for noise in NOISES:
        for seed in range(2 * SEEDS):
            planted = 1 + 4 * (seed % 2)
            store = tmp_path / f"{noise}{seed}.duckdb"
            old = table(noise, seed, 2_500, planted)
            new = table(noise, seed + 1_000, [200, 2_500, 2_500, 9_000][len(alarms) % 4], planted)
            run = sqlguha.mine(lucky_task(test), source=old, store=store)
            assert len(run) > 0
            alarms.append(run.check(new).failed > 0)
    assert sum(alarms) <= 0.01 * len(alarms)


@pytest.mark.parametrize("noise", ["blanks", "log-normal", "one outlier"])
def test_a_contrast_that_is_gone_fails_and_one_that_stays_holds(noise):
    run = sqlguha.mine(table(noise, 1, 12_000, planted=5), metric="x")
    [(first,)] = run.best(1).project("rule_id").fetchall()

    def verdict(planted):
        rules = run.check(table(noise, 2, 12_000, planted)).rules
        return rules.filter(f"rule_id = '{first}'").project("verdict").fetchall()[0][0]

    assert (verdict(planted=5), verdict(planted=1)) == ("holds", "fails")


@pytest.mark.slow
@pytest.mark.parametrize("test", ["welch", "normal_scores"])
def test_two_runs_on_one_population_do_not_differ(test, tmp_path):
    wobbles = 0
    for noise in NOISES:
        store = tmp_path / f"{noise}.duckdb"
        for seed, rows in (0, 2_500), (1, 4_000):
            sqlguha.mine(lucky_task(test), source=table(noise, seed, rows, planted=5), store=store)
        with sqlguha.Store(store) as opened:
            assert not opened.diff(1, 2).fetchall()
            wobbles += len(opened.diff(1, 2, strict=True).fetchall())
    assert wobbles > 100
