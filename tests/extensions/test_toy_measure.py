"""A measure that is registered from outside serves every command, and leaves no trace after."""

import json
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction

import duckdb
import pyarrow as pa
import pytest

import sqlguha
from tests.extensions import toy_measure
from tests.store.scratch import ScratchStore, everywhere
from tests.support.helpers import ROOT, cli, of_table, simple_task

LOANS = {
    "source": {"path": str(ROOT / "examples/loans.csv")},
    "antecedent": {"length": [1, 2], "literals": ["purpose", "months"]},
    "succedent": {"literals": ["status"]},
}
BOUNDED = LOANS | {"quantifiers": {"added_value": 0.03}}
BEST_FIVE = LOANS | {"top": {"k": 5, "by": "added_value"}}
TWO_SETS = ROOT / "examples/loans-sd4ft.toml"


@contextmanager
def registered():
    toy_measure.register()
    try:
        yield
    finally:
        toy_measure.unregister()


@pytest.fixture
def toy():
    with registered():
        yield


def by_definition(a, b, c, d):
    return Fraction(a, a + b) - Fraction(a + c, a + b + c + d)


def values_of(rules):
    """Each rule's added value, worked out from its cells."""
    rows = rules.project("rule_id, a, b, c, d").fetchall()
    return {rule_id: by_definition(*cells) for rule_id, *cells in rows}


@pytest.fixture(scope="module")
def all_values():
    return values_of(sqlguha.mine(LOANS).rules())


def test_a_task_can_bound_it_only_while_it_is_registered(all_values):
    expected = {rule: value for rule, value in all_values.items() if value >= Fraction("0.03")}
    assert 5 < len(expected) < len(all_values)
    with registered():
        column = sqlguha.mine(BOUNDED).rules().project("rule_id, added_value").fetchall()
        assert dict(column) == pytest.approx(expected)
        with pytest.raises(sqlguha.TaskError, match="added_value lies from -1 to 1"):
            sqlguha.mine(LOANS | {"quantifiers": {"added_value": 5}})
    with pytest.raises(sqlguha.TaskError, match="no such quantifier or measure"):
        sqlguha.mine(BOUNDED)
    assert "added_value" not in sqlguha.mine(LOANS).rules().columns


@pytest.mark.parametrize(("least", "rules"), [("0.1", 1), ("0.10000000000000000001", 0)])
def test_a_bound_on_it_is_exact(toy, least, rules):
    data, task = of_table(3, 7, 1, 9)  # in floats, 0.3 − 0.2 falls short of 0.1
    task["quantifiers"] = {"added_value": Decimal(least)}
    assert len(sqlguha.mine(task, source=data)) == rules


def test_top_ranks_by_it(toy, all_values):
    best = values_of(sqlguha.mine(BEST_FIVE).rules())
    assert list(best.values()) == sorted(all_values.values(), reverse=True)[:5]


def test_two_tables_can_be_compared_by_it(toy):
    def differences(settings):
        rules = sqlguha.mine(TWO_SETS, settings=settings).rules()
        return dict(rules.project("rule_id, added_value1 - added_value2").fetchall())

    every = differences({})
    expected = {rule: value for rule, value in every.items() if value >= 0.02}
    assert 0 < len(expected) < len(every)
    assert differences({"quantifiers.difference": {"added_value": 0.02}}) == expected


@pytest.mark.parametrize(
    ("missing", "least", "is_true"),
    [
        ("secured", 0.2, True),
        ("secured", 0.21, False),
        ("optimistic", 0.3, True),
        ("optimistic", 0.31, False),
    ],
)
def test_blanks_are_judged_by_every_filling(toy, missing, least, is_true):
    """The worst filling is (7, 3, 3, 7), and the best is (8, 2, 2, 8)."""
    rows = [("p", "u")] * 7 + [("p", "v")] * 2 + [("p", None)]
    rows += [("q", "u")] * 2 + [("q", "v")] * 7 + [("q", None)]
    data = pa.table(list(zip(*rows, strict=True)), names=["x", "y"])
    task = simple_task(missing=missing, quantifiers={"added_value": least})
    rules = sqlguha.mine(task, source=data).rules().project("rule").fetchall()
    assert (("x(p) ⇒ y(u)",) in rules) == is_true


def test_too_many_fillings_are_refused_by_name(toy):
    sure = ["p", "q"] * 3000
    data = pa.table({"x": sure + [None] * 200, "y": sure + [None] * 200})
    task = simple_task(missing="secured", quantifiers={"added_value": 0.1})
    with pytest.raises(sqlguha.TaskError, match='"secured" has no formula for added_value'):
        sqlguha.mine(task, source=data)


def output_of(folder, *arguments):
    status, out, err = cli(folder, *arguments)
    assert status == 0, (arguments, err)
    return out


def test_every_command_serves_it(toy, tmp_path):
    run = sqlguha.mine(BOUNDED, store=tmp_path / "rules.duckdb")
    values = values_of(run.rules())
    listed = json.loads(output_of(tmp_path, "rules", "--by", "added_value", "--format", "json"))
    assert [values[rule["rule_id"]] for rule in listed] == sorted(values.values(), reverse=True)
    assert "added_value" in output_of(tmp_path, "rules", "--by", "added_value")

    best = listed[0]["rule_id"]
    assert run.show(best).figures["added_value"] == pytest.approx(float(values[best]))
    assert listed[0]["rule"] in output_of(tmp_path, "show", best)

    assert len(json.loads(output_of(tmp_path, "check", "--format", "json"))) == len(values)
    loans = duckdb.read_csv(LOANS["source"]["path"]).df()
    unrelated = loans.assign(status=loans["status"].to_numpy()[::-1])
    assert "added_value = { min = 0.03 }" in str(run.check(unrelated, strict=True).rules.fetchall())

    output_of(tmp_path, "report", "--by", "added_value")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert best in page
    assert "added value: 0.03" in page


def assert_has_values(rows, runs):
    assert {run_id for run_id, *_ in rows} == runs
    for _, value, *cells in rows:
        assert value == pytest.approx(float(by_definition(*cells)))


@everywhere
def test_earlier_runs_gain_the_column(engine, tmp_path):
    store = ScratchStore(engine, tmp_path)
    columns = "run_id, added_value, a, b, c, d"
    sqlguha.mine(LOANS, store=store.url)
    sqlguha.mine(TWO_SETS, store=store.url)
    with registered():
        with sqlguha.Store(store.url) as opened:
            assert_has_values(opened.sql(f"select {columns} from rules").fetchall(), {1})
        sqlguha.mine(BOUNDED, store=store.url)
    assert_has_values(store.client("rules", columns), {1, 3})
    assert_has_values(store.client("sd4ft_rules", "run_id, added_value2, a2, b2, c2, d2"), {2})

    sqlguha.mine(LOANS, store=store.url)
    with registered():
        sqlguha.mine(BOUNDED, store=store.url)
    assert_has_values(store.client("rules", columns), {1, 3, 4, 5})


@pytest.mark.slow
@everywhere
@pytest.mark.parametrize("task", [BOUNDED, BEST_FIVE], ids=["bounded", "ranked"])
def test_its_runs_are_read_where_it_is_not_registered(engine, task, tmp_path):
    store = ScratchStore(engine, tmp_path)
    with registered():
        values = values_of(sqlguha.mine(task, store=store.url).rules())
    with sqlguha.Store(store.url) as opened:
        assert values_of(opened.sql("from rules")) == values
        assert values_of(opened.rules()) == values
        assert values_of(opened.rules(limit=len(values))) == values
        rule_id = next(iter(values))
        assert rule_id in str(opened.show(rule_id))
        opened.report(tmp_path / "report.html")
        if task is BOUNDED:
            with pytest.raises(sqlguha.SqlguhaError, match="added_value"):
                opened.check(None)
        else:
            assert opened.check(None).held == len(values)
    sqlguha.delete(1, store=store.url)
    assert store.client("rules") == []
