"""What is done with stored change rules."""

import numpy as np
import pyarrow.compute as pc
import pytest

import sqlguha
from tests.support import moving
from tests.support.helpers import SEEDS
from tests.support.naive_changes import METRICS


def sample(seed, size=6000, values=4.0, share=0.8, kind="lognormal"):
    """The values of region b grow by a factor, and channel a has a share of its rows in jun."""
    rng = np.random.default_rng(seed)
    rows = moving.noise(rng, "lognormal", size)
    later = rng.random(size) < np.where(rows.groups["channel"] == 0, share, 0.5)
    growth = np.where(later & (rows.groups["region"] == 1), values, 1)
    x = moving.values(rng, kind, np.array([1.0, 2, 4])[rows.groups["tier"]], growth)
    return moving.table(rng, rows._replace(later=later, x=x), blanks=0.03)


def task_of(metric="sum", longest=1, **quantifiers):
    return {
        "procedure": "change",
        "metric": METRICS[metric],
        "between": {"attribute": "month", "before": "may", "after": "jun"},
        "antecedent": {"literals": ["tier", "region", "channel", "flag"], "length": [1, longest]},
        "quantifiers": quantifiers or {"significance": 1e-8},
    }


def verdicts(check):
    return dict(check.rules.project("antecedent, verdict").fetchall())


@pytest.fixture(scope="module")
def run():
    return sqlguha.mine(task_of(longest=2), source=sample(0, 12_000))


def test_check_fails_just_what_has_stopped(run):
    same = verdicts(run.check(sample(1, 12_000)))
    assert same["region(b)"] == same["channel(a)"] == "holds"
    no_growth = verdicts(run.check(sample(1, 12_000, values=1)))
    assert (no_growth["region(b)"], no_growth["channel(a)"]) == ("fails", "holds")
    turned = run.check(sample(1, 12_000, share=0.2)).rules.filter("antecedent = 'channel(a)'")
    assert turned.project("reason").fetchall() == [("it now points the other way",)]


def test_few_new_rows_fail_no_rule(run):
    check = run.check(sample(2, 60))
    assert check.unclear
    assert not check.failed


def test_new_rows_need_both_periods(run):
    with pytest.raises(sqlguha.InputError, match="no row has month may"):
        run.check(sample(1, 500).filter(pc.field("month") == "jun"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "kind"),
    [("sum", "lognormal"), ("mean", "zeros"), ("ratio", "ties"), ("rows", "ties")],
)
def test_rules_picked_from_many_seldom_fail_on_the_same_population(metric, kind):
    """The best of some 250 candidates, on weak effects, so that most are flattered by chance."""
    task = task_of(metric, 3, base=10) | {"top": {"k": 30, "by": "departure"}}
    failures = 0
    for seed in range(0, 12 * SEEDS, 4):
        run = sqlguha.mine(task, source=sample(seed, 2000, 1.5, 0.55, kind))
        for other, size in (1, 300), (2, 2000), (3, 20_000):
            failures += run.check(sample(seed + other, size, 1.5, 0.55, kind)).failed > 0
    assert failures <= SEEDS // 4


@pytest.mark.slow
def test_diff_tells_real_differences_only(tmp_path):
    path = tmp_path / "rules.duckdb"
    for data in sample(0, 20_000), sample(1, 20_000), sample(2, 20_000, values=1, share=0.97):
        sqlguha.mine(task_of(), source=data, store=path)
    with sqlguha.Store(path) as store:
        assert not store.diff(1, 2).fetchall()
        changes = store.diff(1, 3).project("split_part(rule, ':', 1), change").fetchall()
    assert {("region(b)", "gone"), ("channel(a)", "stronger")} <= set(changes)


@pytest.mark.slow
def test_show_says_what_each_literal_contributes(run):
    chosen = "select rule_id, n1, n2, excess, score from change_rules where antecedent = '{}'"
    [(rule_id, *own)] = run.sql(chosen.format("region(b) ∧ channel(a)")).fetchall()
    [(_, *wider)] = run.sql(chosen.format("channel(a)")).fetchall()
    shown = run.show(rule_id)
    lines = {lacking: figures for lacking, *figures in shown.contributions.rows}
    assert lines["(nothing)"] == pytest.approx([*own, None])
    assert lines["region is b"] == pytest.approx([*wider, own[-1] - wider[-1]])
    examples = [dict(zip(shown.examples.columns, row, strict=True)) for row in shown.examples.rows]
    assert {(row["region"], row["channel"]) for row in examples} == {("b", "a")}
    assert "had it followed the whole" in shown._repr_svg_()


def test_apply_needs_neither_the_metric_nor_the_periods(run):
    new = sample(3, 200).drop_columns(["x", "month"])
    fired = run.apply(new, where="antecedent = 'region(b)'").project("row").fetchall()
    regions = new["region"].to_pylist()
    assert [row for (row,) in fired] == [n for n, name in enumerate(regions, 1) if name == "b"]


@pytest.mark.slow
def test_the_report_and_an_export(run, tmp_path):
    run.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "their effects add up to that change" in page
    assert "counts among the other rows" in page
    run.export(tmp_path / "rules.csv")
    assert len((tmp_path / "rules.csv").read_text("utf-8").splitlines()) == len(run) + 1
