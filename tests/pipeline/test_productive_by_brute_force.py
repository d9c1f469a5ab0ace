"""`keep = "productive"` and `"significant"` give exactly the naive miner's rules."""

import random
from fractions import Fraction

import pandas as pd
import pytest

import sqlguha
from tests.procedures import test_correl, test_family
from tests.support import family, generalising, generators, oracle
from tests.support.helpers import SEEDS, frame, stored_rules

LEVELS = {"productive": None, "significant": Fraction(1, 20)}
PLANS = ["batches", "cubes"]


def is_small(task, source, most):
    try:
        return sqlguha.explain(task, source=source).candidate_count <= most
    except sqlguha.TaskError as error:
        assert all(key.endswith(".length") for key, _ in error.problems)
        return False


def kept_by_hand(task, rows, categories, true):
    """`true` maps each true rule, in the form that is compared, to its cedents."""
    sieve = generalising.Sieve(task, rows, categories)
    return {
        keep: {rule for rule, cedents in true.items() if sieve.keeps(cedents, level)}
        for keep, level in LEVELS.items()
    }


def tells_apart(true, kept):
    return len(true) > len(kept["productive"]) > 0


def repeated(rng, rows, most):
    """Enough rows for a test to pass."""
    return [row for row in rows for _ in range(rng.randint(1, most))]


def longer_cedent(rng, task, categories):
    taken = [*task.get("table", {}).values(), task.get("histogram", {}).get("attribute")]
    names = rng.sample([name for name in categories if name not in taken], 3)
    return generators.cedent(rng, names, categories, 3)


@pytest.mark.parametrize("seed", range(20 * SEEDS))
def test_fourfold_rules(seed):
    rng = random.Random(seed)
    missing = ["known", "delete", "secured", "false", "optimistic"][seed % 5]
    while True:
        rows, categories = generators.table(rng, rng.choice([0, 0.1, 0.2]))
        rows = repeated(rng, rows, 2 if missing in ("secured", "optimistic") else 6)
        task = generators.task(rng, categories) | {"missing": missing}
        if not is_small(task, frame(rows), 500):
            continue
        _, tables = oracle.mine(task, rows, categories)
        true = {rule: dict(zip(oracle.DEFAULT_LENGTHS, rule, strict=True)) for rule in tables}
        kept = kept_by_hand(task, rows, categories, true)
        if tells_apart(true, kept):
            break
    for keep, expected in kept.items():
        run = sqlguha.mine(task | {"keep": keep, "counting": rng.choice(PLANS)}, source=frame(rows))
        found = stored_rules(run)
        assert found.keys() == expected
        assert all(table in tables[rule] for rule, table in found.items())


@pytest.mark.parametrize("seed", range(3 * SEEDS))
@pytest.mark.parametrize(
    ("procedure", "quantifier"),
    [("assoc", {"fisher": 0.3}), ("impl", {"founded_implication": 0.6})],
)
def test_classical_rules(procedure, quantifier, seed):
    rng = random.Random(f"{procedure} {seed}")
    rows, categories = generators.table(rng, 0.1)
    rows = repeated(rng, rows, 6)
    connective = "or" if procedure == "impl" else "and"
    task = {
        "procedure": procedure,
        "attributes": {name: {"order": order} for name, order in categories.items()},
        "antecedent": {"literals": list("ABC")},
        "succedent": {"literals": list("DE"), "length": [1, 2], "connective": connective},
        "quantifiers": quantifier,
        "missing": ["known", "delete", "false"][seed % 3],
    }
    _, tables = oracle.mine(task, rows, categories)
    true = {rule: dict(zip(oracle.DEFAULT_LENGTHS, rule, strict=True)) for rule in tables}
    kept = kept_by_hand(task, rows, categories, true)
    assert tells_apart(true, kept)
    for keep, expected in kept.items():
        run = sqlguha.mine(task | {"keep": keep}, source=frame(rows))
        assert stored_rules(run).keys() == expected


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3 * SEEDS))
@pytest.mark.parametrize("procedure", test_family.PROCEDURES)
def test_rules_of_the_family(procedure, seed):
    rng = random.Random(f"{procedure} {seed}")
    role = "antecedent" if procedure in ("sd4ft", "ac4ft", "uic") else "condition"
    while True:
        rows, categories = generators.table(rng, rng.choice([0, 0.15, 0.15]))
        rows = repeated(rng, rows, 12)
        task = test_family.random_task(rng, procedure, categories)
        task[role] = longer_cedent(rng, task, categories)
        task["missing"] = ["known", "delete", "false"][seed % 3]
        task["quantifiers"] = rng.choice([task["quantifiers"], {"base": 2}])
        if not is_small(task, frame(rows), 120):
            continue
        true = {rule: dict(rule) for rule in family.mine(task, rows, categories)[1]}
        kept = kept_by_hand(task, rows, categories, true)
        if tells_apart(true, kept) and (seed % 2 or kept["significant"]):
            break
    for keep, expected in kept.items():
        run = sqlguha.mine(task | {"keep": keep, "counting": rng.choice(PLANS)}, source=frame(rows))
        assert test_family.stored(run, procedure).keys() == expected


@pytest.mark.parametrize("seed", range(9 * SEEDS))
def test_correlations(seed):
    """The true rules are sqlguha's own, which `test_correl` sets against SciPy."""
    rng = random.Random(seed)
    method = ["spearman", "kendall", "rank_equivalence"][seed % 3]
    while True:
        rows, categories = generators.table(rng, rng.choice([0, 0.15]))
        rows = [dict(row) for row in repeated(rng, rows, 8)]
        spread = rng.choice([2, 4, 1000])
        slope = rng.choice([1, -1])
        for row in rows:
            row["x"] = rng.randrange(spread)
            follows = row["A"] == "p" or rng.random() < 0.2
            row["y"] = slope * row["x"] if follows else slope * rng.randrange(spread)
        rows[0]["y"] = None
        direction = rng.choice(["either", "positive" if slope > 0 else "negative"])
        task = test_correl.task_for(method, direction, alpha=0.25)
        task["missing"] = rng.choice(["known", "delete", "false"])
        task["attributes"] = {name: {"order": categories[name]} for name in "ABC"}
        literals = ["A", *(generators.literal(rng, name, categories[name]) for name in "BC")]
        task["condition"] = {"length": [0, 3], "literals": literals}
        source = pd.DataFrame(rows)
        found = test_correl.with_conditions(sqlguha.mine(task, source=source))
        true = {rule: {"condition": rule[2]} for rule in found}
        kept = kept_by_hand(task, rows, categories, true)
        if tells_apart(true, kept):
            break
    for keep, expected in kept.items():
        run = sqlguha.mine(task | {"keep": keep}, source=source)
        assert test_correl.with_conditions(run).keys() == expected
