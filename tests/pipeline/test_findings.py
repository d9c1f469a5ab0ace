"""With no settings: a few true things, each adding to those before it."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import sqlguha
from tests.support import planting
from tests.support.helpers import SEEDS, SHARED, cli, needs_shared, simple_task, tables
from tests.support.planting import jaccard, rows_of_findings


def texts(run, count=10):
    return run.best(count).df()["rule"].tolist()


def with_target(columns, chance):
    hits = columns.rng.random(columns.rows) < chance
    return pd.DataFrame(columns.made | {"y": np.where(hits, "yes", "no")})


@pytest.mark.parametrize("seed", range(30 * SEEDS))
def test_five_planted_groups_are_among_the_first_eight_findings(seed):
    rows, groups = planting.five_groups(seed)
    found = rows_of_findings(sqlguha.mine(rows, target="y"), rows, 8)
    for group in groups:
        assert max(jaccard(group, mask) for mask in found) >= 0.7


@pytest.mark.slow
def test_they_are_found_in_a_sample_of_a_large_table_whatever_its_order():
    rows, groups = planting.five_groups(1, rows=320_000)
    run = sqlguha.mine(rows, target="y")
    found = rows_of_findings(run, rows, 8)
    for group in groups:
        assert max(jaccard(group, mask) for mask in found) >= 0.7
    # The figures are those of all the rows.
    assert found.sum(axis=1).tolist() == run.best(8).project("a + b").df().iloc[:, 0].tolist()
    in_order = sqlguha.mine(rows.sort_values(["y", "tail"]), target="y")
    assert tables(in_order) == tables(run)
    assert texts(in_order) == texts(run)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [200_000, 400_000])
def test_equal_rows_do_not_share_their_luck_in_the_sample(rows):
    """Below some size equal rows are not merged, and above it they are."""
    columns = planting.Columns(2, rows)
    group = (columns.category("a", 8) == 3) & (columns.category("b", 5) == 1)
    columns.category("c", 6)
    assert texts(sqlguha.mine(with_target(columns, 0.1 + 0.04 * group), target="y")) == [
        "a(a3) ∧ b(b1) ⇒ y(yes)"
    ]


def test_a_group_in_which_a_rare_target_is_rarer_still():
    columns = planting.Columns(0, 20_000)
    group = (columns.category("a", 4) == 0) & (columns.category("b", 3) == 2)
    columns.noise()
    rows = with_target(columns, np.where(group, 0.005, 0.1))
    assert texts(sqlguha.mine(rows, target="y"))[0] == "a(a0) ∧ b(b2) ⇒ y(no)"


def test_two_columns_that_matter_only_together():
    columns = planting.Columns(3, 6000)
    columns.made["x"] = columns.rng.integers(0, 100, 6000)
    differ = (columns.made["x"] >= 50) != (columns.category("a", 2) == 0)
    columns.noise()
    run = sqlguha.mine(with_target(columns, np.where(differ, 0.7, 0.3)), target={"y": "yes"})
    assert set(texts(run)) == {"x(<50) ∧ a(a0) ⇒ y(yes)", "x(≥50) ∧ a(a1) ⇒ y(yes)"}


def test_a_small_strong_group_comes_before_a_large_weak_one():
    columns = planting.Columns(4, 20_000)
    chance = 0.1 + 0.05 * (columns.category("large", 2) == 0)
    chance[columns.category("small", 100) == 7] = 0.7
    assert texts(sqlguha.mine(with_target(columns, chance), target="y"))[0].startswith("small(")


@pytest.mark.parametrize("blank", [0, 0.4])
@pytest.mark.quick_cases(2)
def test_a_finding_and_its_mirror_image_are_one(blank):
    columns = planting.Columns(5, 4000)
    age = columns.rng.integers(20, 80, 4000).astype(float)
    columns.made["age"] = np.where(columns.rng.random(4000) < blank, np.nan, age)
    run = sqlguha.mine(with_target(columns, np.where(age >= 60, 0.7, 0.3)), target="y")
    assert tables(run).keys() == {"age(≥60) ⇒ y(yes)", "age(<60) ⇒ y(no)"}
    assert texts(run) == ["age(≥60) ⇒ y(yes)"]
    listed = run.sql("select rule, position, is_copy from findings join rules using (rule_id)")
    assert ("age(<60) ⇒ y(no)", 1, True) in listed.fetchall()


def test_a_rule_on_two_items_is_told_in_one_direction():
    baskets = [["tea", "jam"]] * 40 + [["tea"], ["jam"]] * 5 + [["bun"], ["egg"]] * 100
    run = sqlguha.mine(baskets)
    assert len(run) == 2
    assert len(texts(run)) == 1


def test_a_column_that_restates_another_is_folded_under_it():
    columns = planting.Columns(6, 5000)
    metres = columns.number("metres")
    columns.made["feet"] = metres * 3.28
    chance = 0.1 + 0.4 * (metres > np.quantile(metres, 0.8)) + 0.2 * (columns.category("a", 6) == 0)
    first, second = texts(sqlguha.mine(with_target(columns, chance), target={"y": "yes"}))
    assert first.startswith(("metres(", "feet("))
    assert second == "a(a0) ⇒ y(yes)"


def test_tiny_groups_of_a_large_table_are_not_taken_for_different_ones():
    """The sample that shows which rules overlap has next to none of their rows."""
    filler = [[f"item{number}"] for number in range(100)] * 2000
    baskets = filler + [["nut", "bolt", "washer"]] * 6
    task = simple_task("*", "*", quantifiers={"base": 5, "confidence": 0.9})
    run = sqlguha.mine(task, source=baskets)
    assert len(run) == 9
    assert len(texts(run)) == 1


def test_best_the_summary_the_report_and_the_view_give_the_same_findings(tmp_path):
    rows, _ = planting.five_groups(0, rows=8000)
    run = sqlguha.mine(rows, target="y", store=tmp_path / "rules.duckdb")
    ids = run.best(10).df()["rule_id"].tolist()
    assert len(ids) >= 3
    assert run.best(2).df()["rule_id"].tolist() == ids[:2]
    assert re.findall(r" · (r[0-9a-f]{16})", run.summary()) == ids
    assert cli(tmp_path, "report", "--output", "r.html")[0] == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert re.findall(r'<li data-rule="(\w+)">', page) == ids
    query = "select rule_id from findings where not is_copy order by position"
    assert cli(tmp_path, "sql", query, "--format", "csv")[1].split()[1:] == ids
    first_sentence = re.search(r" 1\. (.*)", run.summary())[1]
    assert first_sentence == run.show(ids[0], rows=0).words


@pytest.mark.parametrize("leak", ["a copy", "its blanks", "a number"])
@pytest.mark.quick_cases(3)
def test_a_column_that_gives_the_target_away_is_pointed_out(leak, tmp_path):
    columns = planting.Columns(7, 2000)
    rows = with_target(columns, 0.2 + 0.5 * (columns.category("honest", 3) == 0))
    left = rows["y"] == "yes"
    rows["exit code"] = {
        "a copy": np.where(left ^ (columns.rng.random(2000) < 0.01), "closed", "open"),
        "its blanks": np.where(left, columns.rng.integers(0, 4, 2000), np.nan),
        "a number": left * 10 + columns.rng.normal(size=2000),
    }[leak]
    run = sqlguha.mine(rows, target="y")
    [note] = [note for note in run.notes if "away" in note]
    assert note.startswith("exit code gives y away")
    assert note.endswith('--exclude "exit code"')
    run.report(tmp_path / "r.html")
    assert "exit code gives y away" in (tmp_path / "r.html").read_text("utf-8")
    assert "away" not in sqlguha.mine(rows, target="y", exclude="exit code").summary()


@needs_shared
def test_the_bank_has_few_rules_and_different_findings():
    bank = SHARED / "data/bank-marketing/bank-full.csv"
    run = sqlguha.mine(bank, target="y")
    assert len(run) <= 300
    found = rows_of_findings(run, bank, 10)
    assert len(found) == 10
    assert max(jaccard(*pair) for pair in combinations(found, 2)) <= 0.5
    assert {"age(≥60) ⇒ y(yes)", "age(≥61) ⇒ y(yes)"} & set(texts(run))


@needs_shared
@pytest.mark.parametrize("file", ["titanic.csv", "titanic-clean.csv"])
def test_the_children_of_the_titanic_are_a_finding(file):
    path = SHARED / "data/titanic" / file
    run = sqlguha.mine(path, target="Survived")
    ages = pd.read_csv(path)["Age"].to_numpy()
    assert any((ages[mask] < 16).all() for mask in rows_of_findings(run, path, 10))
