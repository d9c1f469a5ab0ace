"""By simulation: a literal that has nothing to do with a real rule seldom passes as significant."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import sqlguha

ROWS = 2000
NOISE = [f"n{number}" for number in range(24)]
SHARES = [0.45, 0.2, 0.1, 0.1, 0.05, 0.04, 0.02, 0.02, 0.01, 0.01]
"""Of the categories of each column of noise."""
TRIES = len(NOISE) * len(SHARES)
LEVEL = 0.05
OUTCOME = {"succedent": {"literals": [{"attribute": "hit", "categories": ["1"]}]}}
SETS = {
    "first_set": {"literals": [{"attribute": "side", "categories": ["1"]}]},
    "second_set": {"rest": True},
}
HISTOGRAM = {"histogram": {"attribute": "grade"}}
TABLE = {"table": {"rows": "side", "columns": "grade"}}
TASKS = {
    "4ft": OUTCOME,
    "assoc": OUTCOME | {"quantifiers": {"simple_deviation": 0}},
    "impl": OUTCOME | {"quantifiers": {"founded_implication": 0.01}},
    "uic": {"histogram": {"attribute": "grade", "weights": {"1": 1, "2": 3}}},
    "sd4ft": OUTCOME | SETS,
    "ac4ft": OUTCOME
    | {"flexible_antecedent": {"literals": [{"attribute": "side", "categories": ["0"]}]}},
    "cf": HISTOGRAM,
    "kl": TABLE,
    "sdcf": HISTOGRAM | SETS,
    "sdkl": {"table": {"rows": "kind", "columns": "grade"}} | SETS,
    "correl": {"correlation": {"x": "x", "y": "y"}, "quantifiers": {"spearman": 0.5}},
}
ON_CONDITIONS = ("cf", "kl", "sdcf", "sdkl", "correl")


def simulated(rng, blanks_tell):
    """`real` makes the rule, and `more` makes it stronger still.

    If `blanks_tell`, the noise is mostly blank where the outcome is absent. Each of its literals
    then seems to help, unless the shorter rule is counted on the same rows.
    """
    real, more, side, kind = (rng.random(ROWS) < share for share in (0.4, 0.4, 0.5, 0.3))
    effect = real * np.where(more, 0.9, 0.4)
    hit = rng.random(ROWS) < 0.02 + effect * side
    x = np.floor(rng.lognormal(0, 1.5, ROWS))
    y = np.where(rng.random(ROWS) < effect, x, rng.permutation(x))
    grade = hit * np.where(rng.random(ROWS) < 0.1, 2, 1)
    flags = {"real": real, "more": more, "side": side, "kind": kind, "hit": hit, "grade": grade}
    columns = {name: values.astype(int).astype(str) for name, values in flags.items()}
    blank_share = np.where(hit, 0.05, 0.4) if blanks_tell else 0.3
    for name in NOISE:
        values = rng.choice(list("abcdefghij"), ROWS, p=SHARES)
        columns[name] = np.where(rng.random(ROWS) < blank_share, None, values)
    return pa.table(columns | {"x": x, "y": y})


def added_to_the_rule(data, procedure, missing, keep, names):
    """The attribute of each literal that is kept beside `real`."""
    literals = [{"attribute": "real", "categories": ["1"], "required": True}, *names]
    role = "condition" if procedure in ON_CONDITIONS else "antecedent"
    task = {"procedure": procedure, "missing": missing, "keep": keep, "quantifiers": {"base": 1}}
    task |= TASKS[procedure] | {role: {"length": [2, 2], "literals": literals}}
    run = sqlguha.mine(task, source=data)
    used = run.sql("select distinct attribute, category from rule_literals").fetchall()
    return [name for name, _ in used if name in names]


def most_by_chance(tries):
    return stats.binom.isf(0.001, tries, LEVEL)


CASES = [(procedure, "known") for procedure in TASKS]
CASES += [("4ft", missing) for missing in ("delete", "false", "secured", "optimistic")]
CASES += [("sd4ft", "delete"), ("cf", "delete"), ("kl", "false"), ("correl", "delete")]


@pytest.mark.parametrize(("procedure", "missing"), CASES)
def test_noise_survives_no_more_often_than_the_level(procedure, missing):
    rng = np.random.default_rng(CASES.index((procedure, missing)))
    data = simulated(rng, blanks_tell=missing != "false")
    kept = added_to_the_rule(data, procedure, missing, "significant", ["more", *NOISE])
    assert "more" in kept
    assert len(kept) - kept.count("more") <= most_by_chance(TRIES)


@pytest.mark.slow
def test_without_the_test_much_noise_survives():
    data = simulated(np.random.default_rng(0), blanks_tell=True)
    kept = added_to_the_rule(data, "4ft", "known", "productive", NOISE)
    assert 0.3 * TRIES < len(kept) < 0.7 * TRIES


@pytest.mark.slow
def test_a_literal_that_raises_both_sets_alike_adds_nothing_to_their_gap():
    rng = np.random.default_rng(0)
    kept = 0
    for _ in range(4):
        real, side = rng.random((2, 20_000)) < 0.5
        boosts = rng.random((20, 20_000)) < 0.05
        hit = rng.random(20_000) < 0.05 + 0.2 * real * side + 0.15 * boosts.sum(axis=0).clip(0, 5)
        flags = {"real": real, "side": side, "hit": hit} | {f"n{n}": boosts[n] for n in range(20)}
        data = pa.table({name: flag.astype(int).astype(str) for name, flag in flags.items()})
        kept += len(added_to_the_rule(data, "sd4ft", "known", "significant", list(flags)[3:]))
    assert kept <= most_by_chance(4 * 20 * 2)
