"""An engine that is registered from outside is served by every command."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pandas as pd
import pytest

import sqlguha
from sqlguha.engines import registry
from tests.extensions.toy_engine import CONNECTOR, Toy
from tests.support.helpers import ROOT, tables

TASK = {
    "attributes": {
        "Age": {"column": "age", "cuts": [30, 50]},
        "Salary": {"column": "salary", "quantiles": 3},
        "Loan": {"column": "status", "groups": {"good": ["A", "C"], "bad": ["B", "D"]}},
    },
    "antecedent": {"length": [1, 2], "literals": ["Age", "Salary", "district", "months"]},
    "succedent": ["Loan"],
    "quantifiers": {"base": 30, "above_average": 0.1},
}


@pytest.fixture(scope="module")
def loans():
    return pd.read_csv(ROOT / "examples/loans.csv", nrows=2000)


@pytest.fixture
def source(loans, tmp_path):
    file = tmp_path / "loans.toy"
    with closing(sqlite3.connect(file)) as connection:
        loans.to_sql("loans", connection, index=False)
    registry.register(CONNECTOR)
    yield {"url": f"toy:///{file}", "table": "loans"}
    registry.unregister("toy")


def run_in_toy(source, sql):
    with closing(Toy(SimpleNamespace(text=source["url"]))) as database:
        return database.rows(sql)


def test_it_refuses_the_usual_spelling(source):
    with pytest.raises(sqlguha.DatabaseError, match="limit is no word"):
        run_in_toy(source, "select 1 limit 1")


@pytest.mark.parametrize(
    ("count_in", "counting"), [("source", "cubes"), ("source", "batches"), ("local", "auto")]
)
def test_it_gives_the_rules_that_duckdb_does(source, loans, count_in, counting):
    run = sqlguha.mine(TASK | {"counting": counting}, source=source | {"count_in": count_in})
    assert run.sql("select count_in from runs").fetchall() == [(count_in,)]
    assert tables(run) == tables(sqlguha.mine(TASK, source=loans)) != {}


def test_its_runs_are_stored_shown_checked_and_reported(source, tmp_path):
    store = tmp_path / "rules.duckdb"
    sqlguha.mine(TASK, source=source | {"count_in": "source"}, store=store)
    with sqlguha.Store(store) as opened:
        with_salary = opened.rules(where="antecedent like 'Salary%∧%'", limit=1)
        [(rule_id, *table)] = with_salary.project("rule_id, a, b, c, d").fetchall()
        shown = opened.show(rule_id, rows=3)
        assert len(shown.examples.rows) == 3
        assert run_in_toy(source, opened.query(rule_id)) == [tuple(table)]
        assert opened.check(source).held == len(opened.rules())
        opened.report(tmp_path / "report.html")
    assert rule_id in (tmp_path / "report.html").read_text("utf-8")
