"""`correction = "layered"`: a share of α for each length, and none for hopeless candidates."""

import math
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import sqlguha
from sqlguha.logic.families import MOST_NAMED, Intervals, Subsets
from sqlguha.logic.literals import Attribute, Literal
from tests.support import noise
from tests.support.helpers import tables

ALPHA = 0.05


def task_of(base, longest=3, alpha=ALPHA, succedent=None):
    return {
        "antecedent": {"literals": ["*"], "length": [1, longest]},
        "succedent": [succedent or {"attribute": "y", "categories": ["yes"]}],
        "quantifiers": {"base": base, "fisher": alpha},
        "correction": "layered",
    }


def skewed(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([60, 150, 400]))
    rows = pd.DataFrame(
        {name: rng.choice(list("pqrs"), size, p=[0.6, 0.25, 0.12, 0.03]) for name in "abcd"}
    )
    chance = 0.15 + 0.7 * ((rows["a"] == "q") | (rows["b"] + rows["c"] == "pr"))
    return rows.assign(y=np.where(rng.random(size) < chance, "yes", "no"))


def naive(rows, base):
    """{rule: adjusted p-value}, by listing every candidate."""
    hits = (rows["y"] == "yes").to_numpy()
    layers = {}
    for length in 1, 2, 3:
        for names in combinations("abcd", length):
            for values in product("pqrs", repeat=length):
                group = (rows[list(names)] == list(values)).all(axis=1).to_numpy()
                text = " ∧ ".join(
                    f"{name}({value})" for name, value in zip(names, values, strict=True)
                )
                if group.sum() >= base:
                    layers.setdefault(length, {})[f"{text} ⇒ y(yes)"] = group

    def least_p_value(size):
        size = min(size, max(hits.sum(), len(rows) // 2))
        return math.comb(max(hits.sum(), size), size) / math.comb(len(rows), size)

    found = {}
    for groups in layers.values():
        sizes = [int(group.sum()) for group in groups.values()]
        tests = len(sizes)
        for size in sorted(set(sizes)):
            others = max(1, sum(other > size for other in sizes))
            if least_p_value(size) <= ALPHA / len(layers) / others:
                break
            tests = others
        for text, group in groups.items():
            table = [
                [(side & outcome).sum() for outcome in (hits, ~hits)] for side in (group, ~group)
            ]
            adjusted = fisher_exact(table, alternative="greater").pvalue * tests * len(layers)
            if table[0][0] >= base and adjusted <= ALPHA:
                found[text] = adjusted
    return found


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.quick_cases(2)
def test_rules_and_adjusted_p_values_are_those_of_brute_force(seed):
    rows = skewed(seed)
    base = [1, 5][seed % 2]
    expected = naive(rows, base)
    run = sqlguha.mine(task_of(base), source=rows)
    assert expected
    assert dict(run.rules().project("rule, adjusted_p_value").fetchall()) == pytest.approx(expected)


def test_long_candidates_do_not_drown_a_short_rule():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({f"n{number}": rng.integers(0, 4, 1000) for number in range(12)})
    rows["x"] = [1] * 500 + [0] * 500
    rows["y"] = ["yes"] * 282 + ["no"] * 500 + ["yes"] * 218
    assert "x(1) ⇒ y(yes)" in tables(sqlguha.mine(task_of(5), source=rows))
    assert not len(sqlguha.mine(task_of(5) | {"correction": "holm"}, source=rows))


def test_candidates_that_could_never_pass_cost_nothing():
    def adjusted(rare_categories):
        filler = [f"rare{number % rare_categories}" for number in range(200)]
        rows = pd.DataFrame(
            {"x": ["p"] * 40 + filler, "y": ["yes"] * 36 + ["no"] * 104 + ["yes"] * 100}
        )
        run = sqlguha.mine(task_of(1, longest=1) | {"antecedent": ["x"]}, source=rows)
        return run.rules(where="a = 36").project("adjusted_p_value / p_value").fetchall()

    assert adjusted(rare_categories=100) == [(pytest.approx(1),)]
    assert adjusted(rare_categories=4) == [(pytest.approx(5),)]


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 12, 15])
@pytest.mark.quick_cases(7)
def test_the_literals_of_a_family_take_no_more_than_its_mass(size):
    attribute = Attribute("x", 0, tuple(map(str, range(size))), (1,) * size + (0,))
    subsets = [one for count in range(1, size) for one in combinations(range(size), count)]
    few = [one for one in subsets if min(len(one), size - len(one)) <= MOST_NAMED]
    runs = [one for one in subsets if one[-1] - one[0] == len(one) - 1]
    nominal = Subsets(attribute)
    for family, literals in (
        (nominal, [nominal.literal(one) for one in few]),
        (Intervals(attribute), [Literal(attribute, one, False) for one in runs]),
    ):
        assert family.count == len(literals)
        taken = sum(1 / family.charge(literal) for literal in literals)
        assert family.mass - 1 < taken <= family.mass + 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["table", "baskets"])
def test_it_holds_its_error_rate(kind):
    """At α = 0.3, with a base of 1, where most candidates are left out of the count."""

    def has_rules(seed, correction):
        if kind == "table":
            source = noise.table(seed)
            task = task_of(1, longest=2, alpha=0.3, succedent="y")
        else:
            source = noise.baskets(seed)
            task = task_of(1, longest=2, alpha=0.3, succedent="*")
        return len(sqlguha.mine(task | {"correction": correction}, source=source)) > 0

    assert 0 < sum(has_rules(seed, "layered") for seed in range(100)) <= 30
    assert all(has_rules(seed, "none") for seed in range(5))
