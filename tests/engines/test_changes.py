"""Change rules are the same on every engine, and so are the figures that a rule's query gives."""

import random
from datetime import datetime, timedelta

import pyarrow as pa
import pytest

import sqlguha
from tests.support import naive_changes as naive

pytestmark = pytest.mark.parametrize(
    "engine", ["sqlite", "duckdb", "postgresql", "mysql", "spark"], indirect=True
)
ROWS = naive.random_rows(random.Random(3), 300)
FIGURES = "n1, n2, value1, value2, change, unexpected, effect, excess, mix, rate, score"
_loaded = set()


def lines(run, query):
    return [tuple(map(naive.close, line)) for line in run.sql(query).fetchall()]


@pytest.mark.parametrize("metric", ["ratio", "rows", "sum", "mean"])
def test_pushed_down_as_local(engine, metric):
    if engine.name not in _loaded:
        engine.load("moves", naive.table(ROWS))
        _loaded.add(engine.name)
    task = naive.random_task(random.Random(metric), metric)
    local = sqlguha.mine(task, source=naive.table(ROWS))
    keys, source = engine.keys(table="moves", count_in="source")
    pushed = sqlguha.mine(task | {"source": keys}, source=source)

    if engine.name != "duckdb":
        assert pushed.sql("select count_in from runs").fetchall() == [("source",)]
    for query in (
        f"select rule_id, {FIGURES}, departure, p_value from change_rules order by 1",
        "select * from change_summary order by position",
    ):
        assert pushed.sql(query).fetchall() == lines(local, query)

    columns = "n1, n2, value1, value2, change, unexpected, effect, excess, score"
    if metric in ("mean", "ratio"):
        columns = (
            "n1, n2, value1, value2, change, share1, share2, whole1, whole2, unexpected, effect,"
            " rate, mix, excess, score"
        )
    some = "select rule_id from change_rules order by n1 = 0 desc, rule_id limit 1"
    longest = "select rule_id from change_rules order by length(rule) desc, rule_id limit 1"
    for chosen in some, longest:
        [(rule_id,)] = local.sql(chosen).fetchall()
        stored = lines(local, f"select {columns} from change_rules where rule_id = '{rule_id}'")
        assert (
            list(map(tuple, engine.query(pushed.query(rule_id, source=source or keys)))) == stored
        )


@pytest.mark.slow
def test_months_of_a_column_of_timestamps(engine):
    moments = [datetime(2024, 4, 29) + timedelta(hours=12 * step) for step in range(100)]
    engine.load("moments", pa.table({"at": moments, "shop": list("abcd") * 25}))
    keys, source = engine.keys(table="moments", count_in="source")
    between = {"attribute": "at", "before": "2024-05", "after": "2024-06"}
    task = {"procedure": "change", "source": keys, "between": between, "antecedent": ["shop"]}
    run = sqlguha.mine(task, source=source)
    [(rule_id, *counts)] = run.sql(
        "select rule_id, n1, n2 from change_rules where antecedent = 'shop(a)'"
    ).fetchall()
    assert counts == [16, 8]
    assert list(engine.query(run.query(rule_id, source=source or keys))[0][:2]) == counts
