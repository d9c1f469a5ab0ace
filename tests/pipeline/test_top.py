"""The best k rules are the first k of all, and diverse ones cover new rows."""

import random

import pandas as pd
import pytest

import sqlguha
from sqlguha.search.tally import Tally
from tests.procedures.test_against_brute_force import random_case
from tests.procedures.test_family import PROCEDURES, example
from tests.support import generators
from tests.support.helpers import ROOT, SEEDS, frame, problems, simple_task

LOANS = ROOT / "examples/loans.csv"


@pytest.mark.parametrize("seed", range(30 * SEEDS))
def test_the_top_is_the_start_of_the_sorted_whole(seed):
    rng = random.Random(seed)
    rows, task, *_ = random_case(5000 + seed)
    task["quantifiers"] = rng.choice([task["quantifiers"], {}])
    task["missing"] = rng.choice([task["missing"], "false"])
    by = rng.choice(list(generators.BOUNDS))
    k = rng.choice([1, 3, 10])
    whole = sqlguha.mine(task, source=frame(rows))
    top = sqlguha.mine(task | {"top": {"k": k, "by": by}}, source=frame(rows))
    query = f"select rule_id, a, b, c, d from rules order by round({by}, 11) desc, a desc, rule_id"
    assert top.sql(query).fetchall() == whole.sql(f"{query} limit {k}").fetchall()


@pytest.mark.parametrize("procedure", PROCEDURES)
def test_every_procedure_has_a_top(procedure):
    task = example(procedure) | {"quantifiers": {"base": 5}}
    by = {"sd4ft": "lift1", "cf": "steps_up", "sdkl": "kendall2"}.get(procedure)
    top = sqlguha.mine(task | {"top": {"k": 3, **({"by": by} if by else {})}})
    assert top.rules().fetchall() == sqlguha.mine(task).rules(by=by, limit=3).fetchall()
    assert "Only the best 3 rules" in top.summary()


@pytest.mark.parametrize("extra", [{"keep": "prime"}, {"correction": "holm"}])
def test_the_top_is_taken_after_sifting(extra):
    task = simple_task("*", "status", quantifiers={"base": 40, "fisher": 0.01}, **extra)
    top = sqlguha.mine(task | {"top": {"k": 5}}, source=LOANS)
    assert top.rules().fetchall() == sqlguha.mine(task, source=LOANS).rules(limit=5).fetchall()


@pytest.mark.parametrize(
    ("succedent", "by"), [("status", "phi"), ("status", "a"), ("*", "support")]
)
def test_the_measures_bound_prunes(succedent, by, monkeypatch):
    counted = []
    count = Tally.count
    monkeypatch.setattr(Tally, "count", lambda *own: counted.append(len(own[1])) or count(*own))
    task = simple_task("*", succedent, missing="false")
    sqlguha.mine(task, source=LOANS)
    whole = sum(counted)
    sqlguha.mine(task | {"top": {"k": 5, "by": by}}, source=LOANS)
    assert sum(counted) - whole < 0.7 * whole


@pytest.mark.parametrize("copies", [1, 60])
def test_each_diverse_rule_is_the_best_with_half_its_rows_new(copies):
    data = pd.concat([pd.read_csv(LOANS)[["district", "purpose", "months", "status"]]] * copies)
    task = simple_task("*", "status", quantifiers={"base": 20 * copies})
    covered = set()
    expected = []
    for rule_id, text in (
        sqlguha.mine(task, source=data).rules().project("rule_id, rule").fetchall()
    ):
        literals = (x.strip(" )").split("(") for x in text.replace("⇒", "∧").split("∧"))
        rows = set.intersection(*(set(data.index[data[n].astype(str) == c]) for n, c in literals))
        if 2 * len(rows - covered) >= len(rows):
            covered |= rows
            expected.append((rule_id,))
        if len(expected) == 6:
            break
    run = sqlguha.mine(task | {"top": {"k": 6, "diverse": True}}, source=data)
    assert run.rules().project("rule_id").fetchall() == expected


def test_an_unknown_measure():
    assert "'lift'" in problems(simple_task("*", "status", top={"by": "lfit"}), LOANS)["top.by"]
