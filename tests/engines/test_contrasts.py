"""A metric that is summed in a database gives the contrast rules that the same rows give here."""

from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from sqlguha.codes.remote import RemoteCodes
from tests.support.contrasts import predictors

pytestmark = pytest.mark.parametrize(
    "engine", ["sqlite", "postgresql", "mysql", "spark"], indirect=True
)
FIGURES = "n, total, mean, rest_mean, shift, score, effect_size, p_value, capped_mean, confirmed"


@cache
def shop():
    rng = np.random.default_rng(3)
    rows = 600
    columns = predictors(rng, rows)
    spent = rng.lognormal(3, 0.5, rows) * np.where(columns["kind"] == "q", 3, 1)
    spent[5] = 1e7
    return pa.table(
        columns
        | {
            "spent": pa.array(spent, mask=rng.random(rows) < 0.1),
            "price": pa.array([Decimal(int(n)) / 100 for n in spent * 90], pa.decimal128(12, 2)),
            "points": (rng.integers(9, size=rows) + 5 * (columns["kind"] == "p")) * 10**9,
            "unread": pa.nulls(rows, pa.int64()),
        }
    )


@cache
def load(engine):
    engine.load("contrast_shop", shop())


def task_of(metric, quantifiers, **keys):
    return {
        "procedure": "contrast",
        "metric": {"direction": "either", **metric},
        "antecedent": {"literals": ["kind", "visits"]},
        "quantifiers": quantifiers,
        **keys,
    }


CORRECTED = {"correction": "holm"}
TASKS = {
    "cubes": task_of({"column": "points"}, {"welch": 0.05}, counting="cubes", **CORRECTED),
    "fetched sums": task_of({"column": "spent"}, {"base": 5}, counting="batches", top={"k": 9}),
    "decimals": task_of({"column": "price", "minus": "spent"}, {"welch": 0.4}, missing="delete"),
    "sql": task_of({"sql": "points / 1000000000 + age", "against": 50}, {"wilcoxon": 0.3}),
    "ranks": task_of({"column": "spent"}, {"wilcoxon": 0.2}, condition={"literals": ["place"]}),
    "grades": task_of({"column": "spent"}, {"normal_scores": 0.05}, counting="cubes", **CORRECTED),
    "holdout": task_of({"column": "points"}, {"welch": 0.05}, holdout={"share": 0.4}),
}


def assert_same_rules(run, expected):
    assert len(expected) > 0
    found, wanted = (
        one.sql(f"select rule_id, {FIGURES} from contrast_rules order by rule_id").fetchall()
        for one in (run, expected)
    )
    assert [row[0] for row in found] == [row[0] for row in wanted]
    these, those = (np.array([row[1:] for row in rows], float) for rows in (found, wanted))
    np.testing.assert_allclose(these, those, rtol=1e-6)


@pytest.mark.parametrize("name", TASKS)
def test_a_task_gives_the_same_rules(engine, name, monkeypatch):
    load(engine)
    expected = sqlguha.mine(TASKS[name], source=shop())
    if name in ("cubes", "fetched sums", "decimals", "grades"):  # no single value may be sent
        monkeypatch.setattr(RemoteCodes, "fetch_values", None)
    if TASKS[name].get("counting") == "cubes":
        monkeypatch.setattr(RemoteCodes, "fetch", None)
    keys, source = engine.keys(table="contrast_shop", count_in="source")
    assert_same_rules(sqlguha.mine(TASKS[name] | {"source": keys}, source=source), expected)


def test_a_rules_query_gives_its_figures_and_the_rule_is_checked(engine):
    load(engine)
    keys, source = engine.keys(table="contrast_shop", count_in="source")
    run = sqlguha.mine(TASKS["decimals"] | {"source": keys}, source=source)
    rules = run.rules(limit=1).project("rule_id, n, total, mean, rest_mean, shift, score")
    [(rule_id, *figures)] = rules.fetchall()
    [counted] = engine.query(run.query(rule_id, source=source or keys))
    assert [float(figure) for figure in counted] == pytest.approx(figures)
    assert run.check(source or keys).held == len(run)


def test_a_question_is_answered_alike(engine):
    load(engine)
    keys, source = engine.keys(table="contrast_shop", count_in="source")
    settings = {f"source.{key}": value for key, value in keys.items()}
    asked = {"metric": "spent", "exclude": ["price"]}
    run = sqlguha.mine(source=source or keys, settings=settings, **asked)
    assert_same_rules(run, sqlguha.mine(shop(), **asked))


@pytest.mark.parametrize(("column", "cause"), [("kind", "holds text"), ("unread", "is blank")])
def test_a_metric_without_numbers_is_refused(engine, column, cause):
    load(engine)
    keys, source = engine.keys(table="contrast_shop", count_in="source")
    with pytest.raises(sqlguha.TaskError, match=cause):
        sqlguha.mine(task_of({"column": column}, {}, source=keys), source=source)


def test_a_metric_that_changes_during_a_run_is_noticed(engine, monkeypatch):
    if engine.name != "mysql":
        pytest.skip("it has a snapshot, or cannot be updated")
    engine.load("contrast_changing", shop())
    engine.run("alter table contrast_changing engine = MyISAM")  # which gives no snapshot
    cubes = RemoteCodes.cubes

    def with_an_update(self, *arguments):
        engine.run("update contrast_changing set points = points + 1000")
        return cubes(self, *arguments)

    monkeypatch.setattr(RemoteCodes, "cubes", with_an_update)
    keys, _ = engine.keys(table="contrast_changing", count_in="source")
    with pytest.raises(sqlguha.SqlguhaError, match="changed"):
        sqlguha.mine(TASKS["cubes"] | {"source": keys})


@pytest.mark.slow
def test_a_server_store_keeps_the_rules_and_their_undefined_figures(engine):
    if engine.name == "spark":
        pytest.skip("it holds no store")
    task = task_of({"column": "age"}, {})
    task["antecedent"] = {"literals": ["kind", "place", "visits"], "length": [0, 3]}
    url = f"{engine.admin_url}?prefix=contrast_store_"
    run = sqlguha.mine(task, source=shop(), store=url)
    assert_same_rules(run, sqlguha.mine(task, source=shop()))
    without_a_rest = "select n from contrast_store_contrast_rules where rest_mean is null"
    assert engine.run(without_a_rest) == [(len(shop()),)]
    assert run.check(shop()).held == len(run)
