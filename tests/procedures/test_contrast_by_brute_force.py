"""Random contrast tasks give the rules, the figures and the p-values of a naive miner."""

import random

import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from sqlguha.miners.contrast.optimism import Optimism
from tests.support import contrasts, generators
from tests.support.helpers import SEEDS, SHARED, frame, needs_shared

DRAWS = [
    lambda rng: rng.randint(0, 4),
    lambda rng: round(rng.lognormvariate(0, 2), 3),
    lambda rng: rng.gauss(2, 3),
]
BOUNDS = [
    {"mean": 2},
    {"mean": {"max": 2}},
    {"shift": 0},
    {"score": 0.7},
    {"total": {"min": 5, "max": 40}},
    {"rest_mean": 1.5},
    {"difference": {"max": 1}},
    {"n": {"max": 6}},
]


def random_case(seed):
    rng = random.Random(seed)
    rows, categories = generators.table(rng, unknown=0.15)
    rows = [dict(row) for row in rows * rng.choice([1, 2, 4])]
    draw = rng.choice(DRAWS)
    blanks = rng.choice([0, 0.15])
    for place, row in enumerate(rows):
        row["x"] = draw(rng) + 3 * (row["A"] == "p")
        row["before"] = draw(rng)
        if place > 3 and rng.random() < blanks:
            row[rng.choice(["x", "before"])] = None
    names = rng.sample(list(categories), len(categories))
    metric = {"column": "x", "direction": rng.choice(["higher", "lower", "either"])}
    metric |= rng.choice(
        [{}, {}, {}, {"against": 3}, {"minus": "before"}, {"minus": "before", "against": "rest"}]
    )
    quantifiers = {"base": rng.choice([1, 2, 4])}
    for test in rng.choice([[], [], ["welch"], ["welch"], ["wilcoxon"], ["welch", "wilcoxon"]]):
        quantifiers[test] = rng.choice([0.107, 0.413])
    if rng.random() < 0.4:
        quantifiers |= rng.choice(BOUNDS)
    task = {
        "procedure": "contrast",
        "attributes": {name: {"order": order} for name, order in categories.items()},
        "metric": metric,
        "antecedent": generators.cedent(rng, names[: rng.randint(2, 3)], categories, 3),
        "quantifiers": quantifiers,
        "missing": rng.choice(["known", "delete", "false"]),
        "counting": rng.choice(["auto", "batches", "cubes"]),
    }
    if rng.random() < 0.35:
        task["condition"] = generators.cedent(rng, names[-1:], categories, 1)
    if rng.random() < 0.3 and ("wilcoxon" not in quantifiers or metric["direction"] != "either"):
        task["keep"] = rng.choice(["productive", "significant"])
    return task, rows, categories


def as_table(rows, categories):
    table = frame([{name: row[name] for name in categories} for row in rows])
    for name in "x", "before":
        table = table.append_column(name, pa.array([row[name] for row in rows], pa.float64()))
    return table


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for key, figures in expected.items():
        these, those = (np.array(list(one.values()), float) for one in (found[key], figures))
        np.testing.assert_allclose(these, those, rtol=1e-7, atol=1e-11, err_msg=str(key))


def is_slow_in_scipy(task):
    """It permutes the signs of each small group with ties."""
    return "wilcoxon" in task["quantifiers"] and contrasts.baseline_of(task) is not None


@pytest.mark.quick_cases(6)
@pytest.mark.parametrize("seed", range(50 * SEEDS))
def test_random_task(seed):
    task, rows, categories = random_case(seed)
    if is_slow_in_scipy(task):
        task["antecedent"] = {"literals": ["A", "B"]}
        task.pop("condition", None)
        rows = rows[:9] if seed % 2 else rows * 8
    run = sqlguha.mine(task, source=as_table(rows, categories))
    assert_same(contrasts.stored(run), contrasts.mine(task, rows, categories))


@pytest.mark.parametrize("against", ["rest", 0.25])
@pytest.mark.parametrize("direction", ["higher", "lower", "either"])
@pytest.mark.parametrize("decimals", [9, 0], ids=["no ties", "ties"])
def test_p_values_equal_scipys_on_either_side_of_its_exact_methods(against, direction, decimals):
    rng = np.random.default_rng(decimals)
    sizes = [2, 5, 8, 9, 14, 50, 51, 300]
    groups = np.repeat([f"g{size}" for size in sizes], sizes)
    sign = -1 if direction == "lower" else 1
    values = (rng.normal(size=len(groups)) + sign * 1.5 * (groups != "g300")).round(decimals)
    for test in "welch", "wilcoxon":
        task = {
            "procedure": "contrast",
            "metric": {"column": "x", "direction": direction, "against": against},
            "antecedent": {"literals": ["g"]},
            "quantifiers": {test: 0.5},
        }
        run = sqlguha.mine(task, source=pa.table({"g": groups, "x": values}))
        found = dict(run.sql("select antecedent, p_value from contrast_rules").fetchall())
        expected = {}
        for name in set(groups):
            sides = values[groups == name].tolist(), values[groups != name].tolist()
            alternative = contrasts.ALTERNATIVES[direction]
            p_value = contrasts.p_value(test, *sides, contrasts.baseline_of(task), alternative)
            if p_value <= 0.5:
                expected[f"g({name})"] = p_value
        assert len(expected) > 5
        assert found == pytest.approx(expected, rel=1e-8, abs=0)


def top_case(seed):
    rng = random.Random(seed)
    blanks = rng.choice([0, 0.02, 0.2])
    categories = {name: list("pqrs") for name in "ABCDE"}
    rows = []
    for _ in range(400):
        row = {name: rng.choice(values) for name, values in categories.items()}
        row["x"] = rng.gauss(0, 0.3) + 9 * (row["A"] == row["B"] == "p") - 9 * (row["C"] == "s")
        row["x"] += 4 * (row["E"] == "q")
        row["before"] = 0
        # Blanks go with the metric, so that they move the mean of a rule's whole.
        if rng.random() < blanks * (1 + (row["x"] > 3)):
            row[rng.choice("BD")] = None
        rows.append(row)
    task = {
        "procedure": "contrast",
        "metric": {"column": "x", "direction": rng.choice(["higher", "lower", "either"])},
        "antecedent": {"literals": list("ABCD")},
        "condition": {"literals": ["E"], "length": [0, seed % 2]},
        "quantifiers": {"base": 2},
        "missing": rng.choice(["known", "delete", "false"]),
    }
    return task, rows, categories


@pytest.mark.parametrize("seed", range(5 * SEEDS))
def test_the_best_are_those_of_a_full_search(seed):
    task, rows, categories = top_case(seed)
    table = as_table(rows, categories)
    every = sqlguha.mine(task, source=table)
    query = "select score from contrast_rules order by score desc limit {}"
    for k in 1, 7:
        best = sqlguha.mine(task | {"top": {"k": k, "by": "score"}}, source=table)
        expected = every.sql(query.format(k)).fetchall()
        assert np.allclose(best.sql(query.format(99)).fetchall(), expected, rtol=1e-9)


@pytest.mark.parametrize("seed", range(5 * SEEDS))
def test_no_group_is_given_up_that_a_further_literal_would_lift_over_a_bound(seed):
    task, rows, categories = top_case(seed)
    table = as_table(rows, categories)
    scores = dict(sqlguha.mine(task, source=table).rules().project("rule_id, score").fetchall())
    least = round(float(np.quantile(list(scores.values()), 0.9)), 3)
    task["quantifiers"]["score"] = least
    found = sqlguha.mine(task, source=table).rules().project("rule_id").fetchall()
    assert {one for (one,) in found} == {one for one, score in scores.items() if score >= least}


def test_the_optimistic_estimate_ends_most_branches(monkeypatch):
    task, rows, categories = top_case(2)
    task |= {"missing": "false", "metric": {"column": "x"}, "top": {"k": 1}}
    verdicts = []
    may_grow = Optimism.may_grow

    def watched(self, nodes):
        verdicts.append(may_grow(self, nodes))
        return verdicts[-1]

    monkeypatch.setattr(Optimism, "may_grow", watched)
    run = sqlguha.mine(task, source=as_table(rows, categories))
    assert run.rules().project("antecedent").fetchall() == [("A(p) ∧ B(p)",)]
    assert verdicts[-1].mean() < 0.5


@needs_shared
def test_the_reference_list_of_the_bank():
    cuts = {
        "age": [30, 40, 50, 60],
        "day": [11, 21],
        "duration": [120, 300, 600],
        "campaign": [2, 4],
        "pdays": [0, 100, 200],
        "previous": [1, 3],
    }
    task = {
        "procedure": "contrast",
        "attributes": {name: {"cuts": points, "closed": "right"} for name, points in cuts.items()},
        "metric": {"column": "balance"},
        "antecedent": {"literals": [{"attribute": "*", "without": ["y"]}]},
        "quantifiers": {"base": 30},
        "top": {"k": 10, "by": "score"},
    }
    run = sqlguha.mine(task, source=SHARED / "data/bank-marketing/bank-full.csv")
    first, *_, tenth = run.rules().project("antecedent, n, total, score").fetchall()
    assert first[:3] == ("default(no) ∧ loan(no) ∧ month(nov)", 3_192, 8_979_446)
    assert first[3] == pytest.approx(81_969.114, abs=1e-3)
    assert tenth[:2] == ("month(nov)", 3_970)
    assert tenth[3] == pytest.approx(72_500.77, abs=1e-2)
