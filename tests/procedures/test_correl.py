"""CORREL against SciPy, and against trying every permutation."""

import random
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sqlguha
from tests.support import generators, oracle
from tests.support.helpers import SEEDS, SHARED, cli, needs_shared, problems

SIDES = {"positive": "greater", "negative": "less", "either": "two-sided"}


def by_scipy(method, x, y, direction):
    """The coefficient and the large-sample p-value."""
    if method == "kendall":
        return tuple(stats.kendalltau(x, y, method="asymptotic", alternative=SIDES[direction]))
    rho = stats.spearmanr(x, y).statistic
    upper, lower = stats.norm.sf(np.array([1, -1]) * rho * np.sqrt(len(x) - 1))
    return rho, {"positive": upper, "negative": lower, "either": 2 * min(upper, lower)}[direction]


def by_permutation(method, x, y, direction):
    x = stats.rankdata(x)
    y = stats.rankdata(y)
    every = np.array(list(permutations(y)))
    if method == "spearman":
        values = every @ x
    else:
        values = (np.sign(every[:, None] - every[..., None]) * np.sign(x - x[:, None])).sum((1, 2))
    upper = (values >= values[0]).mean()
    lower = (values <= values[0]).mean()
    return {"positive": upper, "negative": lower, "either": min(1, 2 * min(upper, lower))}[
        direction
    ]


def task_for(method, direction="positive", x="x", y="y", alpha=0.5, **keys):
    setting = True if method == "rank_equivalence" else alpha
    correlation = {"x": x, "y": y, "direction": direction}
    return {
        "procedure": "correl",
        "correlation": correlation,
        "quantifiers": {method: setting},
    } | keys


def with_conditions(run):
    """{(x, y, condition in the oracle's form): (n, coefficient, p)}"""
    rows = run.sql(
        "select x, y, list((attribute, negated, categories)) filter (attribute is not null),"
        " n, coefficient, p_value from correl_rules left join (select rule_id, attribute, negated,"
        " list(category) as categories from rule_literals group by all) using (rule_id)"
        " group by rule_id, x, y, n, coefficient, p_value"
    ).fetchall()
    assert len(rows) == len(run)
    return {
        (x, y, frozenset(frozenset([(a, s, frozenset(c))]) for a, s, c in literals or ())): figures
        for x, y, literals, *figures in rows
    }


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize("seed", range(30 * SEEDS))
def test_random_task(seed):
    rng = random.Random(seed)
    rows, categories = generators.table(rng, rng.choice([0, 0.15]))
    rows = [dict(row) for row in rows * rng.choice([1, 1, 4])]
    spread = rng.choice([3, 6, 1000])
    slope = rng.choice([1, -1])
    for row in rows:
        x = rng.randrange(spread)
        row |= {"x": x / 2, "y": rng.choice([slope * x] * 4 + [rng.randrange(spread)] * 2 + [None])}
    method = ["spearman", "kendall", "rank_equivalence"][seed % 3]
    direction = rng.choice(["either", "positive" if slope > 0 else "negative"])
    literals = [generators.literal(rng, name, categories[name]) for name in "ABC"]
    task = task_for(method, direction, alpha=0.25, missing=rng.choice(["delete", "false"]))
    task["attributes"] = {name: {"order": categories[name]} for name in "ABC"}
    task["condition"] = {"length": [0, 3], "literals": literals}
    task["quantifiers"]["base"] = base = rng.choice([1, 3])
    expected = {}
    conditions = list(oracle.cedents(task, "condition", categories))
    for condition in conditions:
        met = [r for r in rows if oracle.value(condition, r, task["missing"]) == 1]
        x, y = ([row[name] for row in met if row["y"] is not None] for name in "xy")
        if len(x) < base or len(set(x)) < 2 or len(set(y)) < 2:
            continue
        coefficient, p = by_scipy(method if len(x) > 2 else "spearman", x, y, direction)
        if method == "rank_equivalence":
            p = None
            true = abs(coefficient) > 1 - 1e-9
        else:
            p = by_permutation(method, x, y, direction) if len(x) <= 8 else p
            true = p <= 0.25 and abs(coefficient) > 1e-12
        if true and (direction == "either" or coefficient * slope > 0):
            expected["x", "y", condition] = pytest.approx([len(x), coefficient, p])
    run = sqlguha.mine(task, source=pd.DataFrame(rows))
    assert with_conditions(run) == expected
    assert run.candidate_count == len(conditions)


@needs_shared
@pytest.mark.parametrize("method", ["spearman", "kendall"])
def test_wine_agrees_with_scipy(method):
    file = SHARED / "data/wine-quality/winequality-white.csv"
    wine = pd.read_csv(file, sep=";")
    names = ["alcohol", "density", "pH", "quality"]
    task = task_for(method, "either", names, names, condition={"literals": ["quality"]})
    task["quantifiers"]["base"] = 9
    expected = {}
    for place, x in enumerate(names):
        for y in names[place + 1 :]:
            groups = [] if y == "quality" else wine.groupby("quality")
            for condition, rows in [("", wine), *((f"quality({q})", g) for q, g in groups)]:
                coefficient, p = by_scipy(method, rows[x], rows[y], "either")
                if len(rows) >= 9 and p <= 0.5:
                    expected[x, y, condition] = pytest.approx(
                        [len(rows), coefficient, p], rel=1e-9, abs=0
                    )
    found = sqlguha.mine(task, source=file).sql(
        "select x, y, condition, n, coefficient, p_value from correl_rules"
    )
    assert len(expected) > 15
    assert {tuple(row[:3]): list(row[3:]) for row in found.fetchall()} == expected


@pytest.mark.parametrize("values", [7, 10**9])
@pytest.mark.parametrize("method", ["spearman", "kendall"])
def test_tall_tables_agree_with_scipy(method, values):
    rng = np.random.default_rng(values)
    x, noise, g, h = rng.integers([[values], [values], [3], [4]], size=(4, 300_000))
    data = pd.DataFrame({"x": x, "y": x * (g - 1.1) // 9 + noise, "g": g, "h": h})
    condition = {"length": [2, 2], "literals": ["g", "h"]}
    run = sqlguha.mine(task_for(method, "either", condition=condition), source=data)
    found = dict(run.sql("select condition, coefficient from correl_rules").fetchall())
    assert len(found) >= 8
    for (g, h), rows in data.groupby(["g", "h"]):
        coefficient, p = by_scipy(method, rows["x"], rows["y"], "either")
        assert found.get(f"g({g}) ∧ h({h})") == (pytest.approx(coefficient) if p <= 0.5 else None)


def test_ties_do_not_reverse_the_sign():
    data = pd.DataFrame({"x": [0, 0, 0, 1, 2] * 9, "y": [0, 1, 1, 2, 0] * 9})
    rho = stats.spearmanr(data["x"], data["y"]).statistic
    run = sqlguha.mine(task_for("spearman", "positive" if rho > 0 else "negative"), source=data)
    assert run.to_pandas()["coefficient"].tolist() == [pytest.approx(rho)]


def test_the_commands_show_correlations(tmp_path):
    cli(tmp_path, "example")
    (tmp_path / "t.toml").write_text(
        'procedure = "correl"\nsource.path = "loans.csv"\ncondition.literals = ["*"]\n'
        'correlation = { x = ["age", "granted"], y = "salary" }\n'
        "quantifiers = { base = 30, kendall = 0.001, coefficient = 0.1 }"
    )
    assert "age corr salary" in cli(tmp_path, "mine", "t.toml")[1]
    listed = cli(tmp_path, "rules", "--limit", "999")[1]
    assert listed.split()[:4] == ["rule_id", "n", "coefficient", "p_value"]
    assert "age corr salary / district(" in listed
    assert "age corr salary / age(" not in listed
    assert "salary(" not in listed
    assert "candidates" in cli(tmp_path, "explain", "t.toml")[1]


@pytest.mark.parametrize("rows", [0, 1, 20])
def test_too_few_rows_or_a_constant_column_give_no_rule(rows):
    data = pd.DataFrame({"x": range(rows), "y": np.ones(rows)})
    assert "No rules" in sqlguha.mine(task_for("spearman"), source=data).summary()


@pytest.mark.parametrize(
    ("keys", "key", "remedy"),
    [
        ({"missing": "secured"}, "missing", '"delete"'),
        ({"keep": "prime"}, "keep", '"all"'),
        ({"succedent": {"literals": ["t"]}}, "succedent", "Remove"),
        ({"condition": {"literals": ["t"], "connective": "or"}}, "condition.connective", '"and"'),
        ({"correlation": {"x": "x"}}, "correlation.y", "Name a numeric column"),
        ({"correlation": {"x": "xx", "y": "y"}}, "correlation.x", "Did you mean 'x'?"),
        ({"correlation": {"x": "t", "y": "y"}}, "correlation.x", "no numbers"),
        ({"quantifiers": {"base": 5}}, "quantifiers", "Add spearman"),
        ({"quantifiers": {"kendal": 0.1}}, "quantifiers.kendal", "'kendall'"),
        ({"quantifiers": {"rank_equivalence": 1}}, "quantifiers.rank_equivalence", "true"),
        ({"quantifiers": {"spearman": 0.9}}, "quantifiers.spearman", "such as 0.05"),
    ],
)
def test_faults(keys, key, remedy):
    found = problems(task_for("spearman") | keys, pd.DataFrame({"x": [1], "y": [2], "t": ["a"]}))
    assert list(found) == [key]
    assert remedy in found[key]
