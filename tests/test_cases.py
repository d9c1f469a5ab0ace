"""Whole tasks on public data, against the results of other programs."""

import contextlib
import csv
import tomllib
from collections import Counter

import pytest
from helpers import SHARED, needs_shared, stored_rules

import sqlguha

pytestmark = needs_shared
PLANS = ["batches", "cubes"]


def mine_case(name, **changes):
    task = tomllib.loads((SHARED / "cases" / f"{name}.toml").read_text("utf-8")) | changes
    with contextlib.chdir(SHARED / "cases"):
        return sqlguha.mine(task)


def lisp_miners_rules():
    def cedent(row, names):
        literals = ((name, False, frozenset(row[name].split("|"))) for name in names if row[name])
        return frozenset(frozenset([literal]) for literal in literals)

    with (SHARED / "cases/barbora-quality.csv").open(encoding="utf-8") as file:
        return {
            (
                cedent(row, ["Born", "Amount", "District", "Duration", "Salary"]),
                cedent(row, ["Quality"]),
                frozenset(),
            ): tuple(int(row[cell]) for cell in "abcd")
            for row in csv.DictReader(file)
        }


@pytest.mark.parametrize("counting", PLANS)
def test_barbora_gives_lisp_miners_rules_and_tables(counting):
    expected = lisp_miners_rules()
    assert len(expected) == 258
    assert stored_rules(mine_case("barbora-quality", counting=counting)) == expected


def test_barbora_with_idle_categories():
    assert len(mine_case("barbora-quality", drop_idle_categories=False)) == 276


@pytest.mark.parametrize(("name", "rules"), [("adult-coefficients", 59_864), ("adult-plain", 2812)])
def test_adult(name, rules):
    digest = "select count(distinct rule_id), sum(hash(rule_id, a, b, c, d)) from rules"
    batches, cubes = (mine_case(name, counting=plan).sql(digest).fetchall() for plan in PLANS)
    assert batches == cubes
    assert batches[0][0] == rules


def test_adult_deep_has_the_lengths_that_arules_finds():
    lengths = Counter(
        n for (n,) in mine_case("adult-deep").rules().project("antecedent_length").fetchall()
    )
    expected = [6, 432, 4981, 22127, 52669, 75104, 67198, 38094, 13244, 2588]
    assert lengths == dict(enumerate(expected))


@pytest.mark.parametrize(
    ("file", "target", "telling", "useless"),
    [
        ("titanic/titanic.csv", "Survived", "Sex(", ["PassengerId", "Name", "Ticket"]),
        ("penguins/penguins.csv", "species", "flipper_length_mm(", ["NA"]),
        ("bank-marketing/bank-full.csv", "y", "duration(", []),
    ],
)
def test_a_target_is_enough_for_public_files_as_they_are(file, target, telling, useless):
    run = sqlguha.mine(source=SHARED / "data" / file, target=target)
    best = [rule for (rule,) in run.best(8).project("rule").fetchall()]
    assert len(set(best)) == 8
    assert any(telling in rule for rule in best[:3])
    used = run.sql("select attribute from rule_literals union select category from rule_literals")
    assert not {name for (name,) in used.fetchall()} & set(useless)
    assert "Chose base" in run.summary()
