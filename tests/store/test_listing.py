"""The order in which rules are listed, and the arguments that choose them."""

import json

import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from tests.support.helpers import ROOT, cli, of_table, simple_task

LOANS = ROOT / "examples/loans.csv"
TESTED = simple_task("purpose", "status", quantifiers={"fisher": 0.4}, correction="fdr")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listing")
    sqlguha.mine(TESTED, source=LOANS, store=folder / "rules.duckdb")
    return folder


@pytest.fixture
def store(folder):
    with sqlguha.Store(folder / "rules.duckdb") as opened:
        yield opened


@pytest.mark.parametrize(
    ("by", "words"),
    [
        (None, "from the highest lift down"),
        ("confidence", "from the highest confidence down"),
        ("lift asc", "from the lowest lift up"),
        ("p_value", "from the lowest p_value up"),
        ("adjusted_p_value", "from the lowest adjusted_p_value up"),
        (" p_value  DESC", "from the highest p_value down"),
    ],
)
def test_rules_come_in_the_order_that_the_words_say(store, by, words):
    assert str(store.order(None, by)) == words
    column = words.split()[3]
    values = store.rules(by=by).df()[column].tolist()
    assert len(set(values)) > 3
    assert values == sorted(values, reverse="highest" in words)
    assert store.rules(by=by, limit=2).df()[column].tolist() == values[:2]


def test_every_command_takes_the_strongest_p_value_first(folder, store):
    [(strongest,)] = store.sql("select arg_min(rule_id, p_value) from rules").fetchall()
    first = ("--by", "p_value", "--limit", 1)
    assert strongest in cli(folder, "rules", *first)[1]
    assert strongest in cli(folder, "apply", *first)[1]
    cli(folder, "export", "first.json", *first)
    assert json.loads((folder / "first.json").read_text("utf-8"))[0]["rule_id"] == strongest
    status, out, _ = cli(folder, "rules", "--by", "phi asc", "--limit", 1)
    assert (status, "phi" in out, strongest in out) == (0, True, False)


def test_sorting_by_a_figure_that_the_run_lacks_is_not_silent(folder):
    assert cli(folder, "rules", "--by", "p_value")[2] == ""
    assert "have no confirmed" in cli(folder, "rules", "--by", "confirmed")[2]


def test_less_conditional_entropy_is_stronger():
    values = sqlguha.mine(ROOT / "examples/loans-kl.toml").rules(by="conditional_entropy").df()
    assert values["conditional_entropy"].nunique() > 1
    assert values["conditional_entropy"].is_monotonic_increasing


def test_p_values_that_underflow_are_ordered_by_strength():
    data = pa.table({"x": ["a"] * 9000 + ["b"] * 3000, "y": ["u"] * 9000 + ["v"] * 3000})
    run = sqlguha.mine(simple_task(quantifiers={"fisher": 0.01}), source=data)
    found = run.rules(by="p_value").project("p_value, rule").fetchall()
    assert found == [(0, "x(b) ⇒ y(v)"), (0, "x(a) ⇒ y(u)")]


@pytest.mark.parametrize(("rows", "printed"), [(20, "7.25e-12"), (3000, "<1e-300")])
def test_a_tiny_p_value_is_never_printed_as_zero(tmp_path, rows, printed):
    data, task = of_table(rows, 0, 0, rows)
    task["quantifiers"] = {"fisher": 0.01}
    sqlguha.mine(task, source=data, store=tmp_path / "rules.duckdb")
    assert printed in cli(tmp_path, "rules")[1].split()
    assert cli(tmp_path, "sql", "select p_value from rules")[1].split() == ["p_value", printed]


@pytest.mark.parametrize(
    ("by", "remedy"), [("lfit asc", "Did you mean 'lift'"), ("lift up", '"lift asc" or')]
)
def test_a_wrong_order_is_refused_with_its_remedy(store, by, remedy):
    with pytest.raises(sqlguha.InputError, match=remedy):
        store.rules(by=by)


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("rule_id", lambda store: store.show(0)),
        ("rule_id", lambda store: store.query(None)),
        ("rule", lambda store: store.why(3)),
        ("run", lambda store: store.rules("x")),
        ("run", lambda store: store.rules([1])),
        ("run", lambda store: store.check(LOANS, run=True)),
        ("old", lambda store: store.diff("1", 1)),
        ("limit", lambda store: store.rules(limit="3")),
        ("limit", lambda store: store.rules(limit=-1)),
        ("limit", lambda store: store.apply(LOANS, limit=2.5)),
        ("where", lambda store: store.rules(where=1)),
        ("where", lambda store: store.rules(where=np.array([True, False]))),
        ("by", lambda store: store.rules(by=["lift"])),
        ("query", lambda store: store.sql(None)),
        ("query", lambda store: store.named(["frontier"])),
        ("store", lambda store: sqlguha.Store(1)),
        ("store", lambda store: sqlguha.mine(TESTED, source=LOANS, store=store)),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(store, argument, call):
    with pytest.raises(sqlguha.InputError, match=f"`{argument}` takes"):
        call(store)


def test_numbers_from_a_frame_pass(store):
    assert len(store.rules(np.int32(1), limit=np.float64(2)).fetchall()) == 2
    assert store.rules(limit=10**30).fetchall() == store.rules().fetchall()
