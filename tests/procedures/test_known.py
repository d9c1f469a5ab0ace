"""The default for blanks: a rule is counted on the rows where all its attributes are known."""

import random

import pandas as pd
import pytest

import sqlguha
from tests.support import generators, oracle
from tests.support.helpers import (
    SEEDS,
    SHARED,
    frame,
    needs_shared,
    simple_task,
    stored_rules,
    tables,
)


@needs_shared
@pytest.mark.parametrize("counting", ["batches", "cubes"])
def test_the_women_of_the_titanic(counting):
    task = {
        "counting": counting,
        "attributes": {"Age": {"cuts": [18, 40]}},
        "antecedent": ["Sex", "Age"],
        "succedent": ["Survived"],
    }
    rule = "Sex(female) ∧ Age(18–<40) ⇒ Survived(1)"
    file = SHARED / "data/titanic/titanic.csv"
    assert tables(sqlguha.mine(task, source=file))[rule] == (117, 35, 173, 389)
    deleted = sqlguha.mine(task | {"missing": "delete"}, source=file)
    assert tables(deleted)[rule] == (117, 35, 189, 497)


def known_case(seed):
    rng = random.Random(f"known {seed}")
    while True:
        rows, categories = generators.table(rng, 0.25)
        task = generators.task(rng, categories)
        del task["missing"]
        try:
            if sqlguha.explain(task, source=frame(rows)).candidate_count > 1500:
                continue
        except sqlguha.TaskError:
            continue
        expected = oracle.mine(task, rows, categories)[1]
        if len(expected) > 3:
            return rows, task, expected


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize("seed", range(25 * SEEDS))
def test_random_task(seed):
    rows, task, expected = known_case(seed)
    for counting in "batches", "cubes":
        run = sqlguha.mine(task | {"counting": counting}, source=frame(rows))
        assert {rule: {table} for rule, table in stored_rules(run).items()} == expected
    by = ["lift", "confidence", "support", "phi", "a"][seed % 5]
    best = sqlguha.mine(task | {"top": {"k": 3, "by": by}}, source=frame(rows))
    first = run.rules(by=by, limit=3).project(f"round({by}, 9), a")
    assert best.rules().project(f"round({by}, 9), a").fetchall() == first.fetchall()


@pytest.mark.parametrize("seed", range(5))
def test_raw_cells_are_the_same_in_every_mode(seed):
    rows, task, _ = known_case(seed)
    known = sqlguha.mine(task, source=frame(rows))
    every = sqlguha.mine(
        task | {"missing": "delete", "quantifiers": {"base": 0}}, source=frame(rows)
    )
    cells = [set(run.sql("from rule_cells").fetchall()) for run in (known, every)]
    assert cells[0] <= cells[1]


ROWS = pd.DataFrame(
    {
        "x": ["a", "a", "a", "a", "b", "b"],
        "y": ["u", "u", "u", "u", "v", "v"],
        "z": ["p", None, None, "q", "p", "q"],
    }
)


def test_a_disjunct_with_blanks_does_not_follow_from_a_prime_rule():
    task = {
        "procedure": "impl",
        "keep": "prime",
        "antecedent": ["x"],
        "succedent": {"length": [1, 2], "literals": ["y", "z"]},
        "quantifiers": {"base": 3, "founded_implication": 1},
    }
    run = sqlguha.mine(task, source=ROWS)
    assert tables(run) == {"x(a) ⇒ y(u)": (4, 0, 0, 2)}
    assert run.why("x(a) => y(u) | z(p)").prime is None  # it has 2 rows
    assert sqlguha.mine(task | {"missing": "delete"}, source=ROWS).why("x(a) => y(u) | z(p)").prime


def test_a_disjunction_fires_only_where_all_its_attributes_are_known():
    literals = [{"attribute": "x", "categories": ["a"]}, {"attribute": "z", "categories": ["p"]}]
    task = simple_task(succedent={"attribute": "y", "categories": ["u"]})
    task["antecedent"] = {"connective": "or", "length": [2, 2], "literals": literals}
    run = sqlguha.mine(task, source=ROWS)
    assert list(tables(run).values()) == [(2, 1, 0, 1)]
    assert run.apply(ROWS).project("row").fetchall() == [(1,), (4,), (5,)]


def test_the_summary_names_a_worst_case():
    task = simple_task("z", "y", missing="secured")
    assert "In the worst case, with the blanks in z" in sqlguha.mine(task, source=ROWS).summary()
    assert "worst" not in sqlguha.mine(simple_task("z", "y"), source=ROWS).summary()
