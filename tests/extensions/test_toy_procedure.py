"""A procedure that is registered from outside is served by every command."""

from collections import Counter
from itertools import combinations

import duckdb
import numpy as np
import pandas as pd
import pytest

import sqlguha
from sqlguha.procedures import registry
from tests.extensions.toy_procedure import Common
from tests.support.helpers import cli, problems, simple_task

TASK = {
    "procedure": "common",
    "condition": {"literals": ["*"], "length": [1, 2]},
    "common": {"share": 0.25},
}


@pytest.fixture
def registered():
    registry.register(Common())
    yield
    if "common" in registry.names():
        registry.unregister("common")


def people(seed, share_of_cats=0.7):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "pet": rng.choice(["cat", "dog"], 2000, p=[share_of_cats, 1 - share_of_cats]),
            "town": rng.choice(["Brno", "Zlín", "Most"], 2000, p=[0.6, 0.3, 0.1]),
            "car": rng.choice(["yes", "no"], 2000),
        }
    )


def common_by_hand(rows):
    counts = Counter()
    for row in rows.to_dict("records"):
        literals = [f"{column}({value})" for column, value in row.items()]
        for length in 1, 2:
            counts.update("common: " + " ∧ ".join(some) for some in combinations(literals, length))
    return {rule: n for rule, n in counts.items() if n >= 0.25 * len(rows)}


def id_of(run, rule):
    [(rule_id,)] = run.rules(where=f"rule = '{rule}'").project("rule_id").fetchall()
    return rule_id


def test_it_mines_with_a_section_of_its_own(registered):
    run = sqlguha.mine(sqlguha.Task(**TASK), source=people(0))
    assert dict(run.rules().project("rule, n").fetchall()) == common_by_hand(people(0))
    assert "common: pet(cat)" in run.summary()
    assert sqlguha.explain(TASK, source=people(0)).candidate_count == 7 + 16
    assert "Did you mean 'share'" in problems(TASK | {"common": {"shar": 1}})["common.shar"]
    assert "set procedure to 'common'" in problems(simple_task(common={}), people(0))["common"]


def test_the_sieves_serve_it(registered):
    run = sqlguha.mine(TASK | {"top": {"k": 2}, "holdout": {}}, source=people(0))
    found = run.rules().project("rule, confirmed").fetchall()
    assert found == [("common: pet(cat)", True), ("common: town(Brno)", True)]


@pytest.mark.parametrize("store", ["rules.duckdb", "sqlite:///rules.sqlite"])
def test_its_runs_are_stored_shown_checked_and_reported(store, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    people(0).to_csv("people.csv", index=False)
    sqlguha.mine(simple_task("pet", "car"), source="people.csv", store=store)
    request.getfixturevalue("registered")
    cats = id_of(sqlguha.mine(TASK, source="people.csv", store=store), "common: pet(cat)")
    sqlguha.mine(TASK, source=people(1, share_of_cats=0.1), store=store)
    rows = int((people(0).pet == "cat").sum())

    with sqlguha.Store(store) as opened:
        shown = opened.show(cats)
        assert shown.words == f"The {rows:,} rows where pet is cat are {rows / 2000:.1%} of all."
        assert duckdb.sql(opened.query(cats)).fetchall() == [(rows,)]
        literals = opened.sql(f"select role, category from rule_literals where rule_id = '{cats}'")
        assert literals.fetchall() == [("condition", "cat")]
        assert opened.check(people(1), 2)
        verdicts = opened.check(people(1, share_of_cats=0.1), 2).rules.project("rule_id, verdict")
        assert dict(verdicts.fetchall())[cats] == "fails"
        assert (cats, "gone") in opened.diff(2, 3).project("rule_id, change").fetchall()
        assert len(opened.apply(people(0), 2, where=f"rule_id = '{cats}'")) == rows
        opened.report("report.html", 2)
    assert shown.words in (tmp_path / "report.html").read_text("utf-8")
    assert "common: pet(cat)" in cli(tmp_path, "rules", "--run", 2, "--store", store)[1]


def test_its_store_opens_where_it_is_not_registered(registered, tmp_path):
    store = tmp_path / "rules.duckdb"
    first = sqlguha.mine(simple_task("pet", "car"), source=people(0), store=store)
    groups = len(sqlguha.mine(TASK, source=people(0), store=store))
    registry.unregister("common")
    with sqlguha.Store(store) as opened:
        assert len(opened.sql("from common_groups")) == groups
        assert opened.show(id_of(first, "pet(cat) ⇒ car(no)"), rows=0).words
        with pytest.raises(sqlguha.InputError, match="'common', which is not registered"):
            opened.rules()


def test_a_name_is_taken_only_once(registered):
    with pytest.raises(ValueError, match="already"):
        registry.register(Common())
