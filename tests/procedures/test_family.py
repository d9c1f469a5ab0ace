"""SD4ft, Ac4ft, CF, UIC, KL, SDCF and SDKL, against brute force and other programs."""

import contextlib
import io
import random
import tomllib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import sqlguha
from tests.support import family, generators
from tests.support.helpers import (
    ROOT,
    SEEDS,
    cli,
    frame,
    problems,
    simple_task,
    stored_clauses,
    tables,
)

PROCEDURES = ["sd4ft", "ac4ft", "cf", "uic", "kl", "sdcf", "sdkl"]
LOANS = ROOT / "examples/loans.csv"
SHARES = generators.SHARES
COUNTS = [0, 1, 2, 3]
BOUNDS = {
    "cf": {
        **dict.fromkeys(
            ["n", "smallest", "largest", "steps_up", "steps_down", "total_steps_up"], COUNTS
        ),
        **dict.fromkeys(
            ["support", "largest_share", "variation_ratio", "nominal_variation", "distance"], SHARES
        ),
        "ordinal_variation": SHARES,
    },
    "uic": {"score": [0, 0.25, 0.5, 1], "hits": COUNTS, "lift": [1, 1.5, 2], "support": SHARES},
    "kl": {
        "chi_square": COUNTS,
        **dict.fromkeys(["cramers_v", "kendall", "absolute_kendall", "mutual_information"], SHARES),
        **dict.fromkeys(["conditional_entropy", "functional_dependence"], SHARES),
    },
    "4ft": generators.BOUNDS,
}


def bounds(rng, kind, values=None):
    name = rng.choice(list(BOUNDS[kind]))
    return {name: {rng.choice(["min", "max"]): rng.choice(values or BOUNDS[kind][name])}}


def flexible(rng, names, categories):
    literals = [generators.literal(rng, name, categories[name]) for name in names]
    literals = [{k: v for k, v in x.items() if k not in ("role", "required")} for x in literals]
    for literal in literals:
        if rng.random() < 0.3:
            literal["to"] = [rng.choice(categories[literal["attribute"]])]
    return {"literals": literals, "length": [rng.choice([0, 1, 1]), len(names)]}


def random_task(rng, procedure, categories):
    names = rng.sample(list(categories), len(categories))
    kind = procedure.removeprefix("sd")
    kind = "4ft" if procedure == "ac4ft" else kind

    def cedent(most):
        return generators.cedent(rng, rng.sample(names, rng.randint(1, most)), categories, 2)

    def one_table():
        if kind == "4ft":
            return generators.quantifiers(rng)
        return {"base": rng.choice([0, 1, 2])} | (bounds(rng, kind) if rng.random() < 0.7 else {})

    task = {
        "procedure": procedure,
        "attributes": {name: {"order": order} for name, order in categories.items()},
        "missing": rng.choice(["known", "known", "delete", "false"]),
        "quantifiers": one_table(),
    }
    if kind == "4ft":
        task |= {"antecedent": cedent(1), "succedent": cedent(1)}
    elif kind == "kl":
        task["table"] = {"rows": names[0], "columns": names[1]}
    else:
        task["histogram"] = {"attribute": names[0], "step": rng.choice([1, 1, 2])}
    if kind == "uic":
        weights = {"p": rng.choice([1, 0.5]), "q": rng.choice([0, 2])}
        task |= {"histogram": {"attribute": names[0], "weights": weights}, "antecedent": cedent(3)}
    if procedure in ("cf", "kl") or rng.random() < 0.3:
        task["condition"] = cedent(3 if procedure in ("cf", "kl") else 1)
    if procedure.startswith("sd"):
        first = generators.part(rng, names[-2:], categories, 2)
        other = generators.part(rng, names[-3:-1], categories, 2)
        task |= {"first_set": first, "second_set": rng.choice([first, other, {"rest": True}])}
    if procedure == "ac4ft":
        task["flexible_antecedent"] = flexible(rng, names[: rng.randint(1, 2)], categories)
        if rng.random() < 0.5:
            task["flexible_succedent"] = flexible(rng, names[2:3], categories)
    if sides := family.TWO.get(procedure):
        if rng.random() < 0.5:
            task["quantifiers"] = {side: one_table() for side in sides}
        if rng.random() < 0.7:
            comparison, values = rng.choice([("difference", [0, 0.2, -0.25]), ("ratio", [1, 1.5])])
            task["quantifiers"][comparison] = bounds(rng, kind, values)
    return task


def stored(run, procedure):
    """{rule: (cells, row of the view)}, with rules in the naive miner's form."""
    clauses = stored_clauses(run)
    query = "select rule_id, list(row_count order by side, position, column_position)"
    cells = dict(run.sql(f"{query} from rule_counts group by 1").fetchall())
    found = {}
    for row in run.sql(f"from {procedure}_rules").to_arrow_table().to_pylist():
        roles = clauses[row["rule_id"]].items()
        rule = frozenset((role, frozenset(map(frozenset, own.values()))) for role, own in roles)
        own = cells.get(row["rule_id"]) or [row[cell + side] for side in "12" for cell in "abcd"]
        found[rule] = tuple(own), row
    assert len(found) == len(run)
    return found


@pytest.mark.quick_cases(7)
@pytest.mark.parametrize("seed", range(10 * SEEDS))
@pytest.mark.parametrize("procedure", PROCEDURES)
def test_random_task(procedure, seed):
    rng = random.Random(f"{procedure} {seed}")
    while True:
        rows, categories = generators.table(rng, rng.choice([0, 0.15]))
        task = random_task(rng, procedure, categories)
        try:
            if sqlguha.explain(task, source=frame(rows)).candidate_count > 1200:
                continue
        except sqlguha.TaskError as error:
            assert all(key.endswith(".length") for key, _ in error.problems)
            continue
        candidates, expected = family.mine(task, rows, categories)
        if expected or rng.random() < 0.05:
            break
    counting = ["batches", "cubes"][seed % 2]
    run = sqlguha.mine(task | {"counting": counting}, source=frame(rows))
    found = stored(run, procedure)
    assert found.keys() == expected.keys()
    assert run.candidate_count == candidates
    for rule, sides in expected.items():
        cells, row = found[rule]
        assert cells == sum((own for own, _ in sides), ())
        for suffix, (_, measures) in zip("12" if len(sides) > 1 else [""], sides, strict=True):
            wanted = {n: None if x is None else float(x) for n, x in measures.items()}
            assert {n: row[n + suffix] for n in measures} == pytest.approx(wanted, abs=1e-9)
    assert run.summary()


def example(procedure):
    task = tomllib.loads((ROOT / f"examples/loans-{procedure}.toml").read_text("utf-8"))
    return task | {"source": {"path": LOANS}}


@pytest.mark.slow
@pytest.mark.parametrize("procedure", PROCEDURES)
def test_the_example_and_the_draft_run_from_the_command_line(procedure, tmp_path):
    cli(tmp_path, "example")
    status, out, _ = cli(tmp_path, "mine", f"loans-{procedure}.toml")
    assert status == 0
    assert "Findings" in out
    assert 'missing = "known"' in out or "unknown" not in out
    assert cli(tmp_path, "rules")[1].startswith("rule_id")
    (tmp_path / "t.toml").write_text(
        cli(tmp_path, "init", "loans.csv", "--procedure", procedure)[1], "utf-8"
    )
    assert "candidates, on 5,000 rows" in cli(tmp_path, "explain", "t.toml")[1]
    assert cli(tmp_path, "mine", "t.toml")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mysql", "spark"], indirect=True)
def test_every_database_gives_the_same_rules(engine):
    rows = pa.Table.from_pandas(pd.read_csv(LOANS, nrows=2500).drop(columns="granted"))
    engine.load(
        "family",
        rows.cast(
            pa.schema(
                (f.name, pa.string() if pa.types.is_large_string(f.type) else f.type)
                for f in rows.schema
            )
        ),
    )
    for procedure in "sd4ft", "uic", "kl":
        task = example(procedure) | {"source": {}, "counting": "cubes"}
        keys, source = engine.keys(table="family", count_in="source")
        pushed = sqlguha.mine(task | {"source": keys}, source=source).rules().fetchall()
        assert pushed == sqlguha.mine(task, source=rows).rules().fetchall() != []


def cleverminer_rules(procedure, quantifiers, target=None, **cedents):
    from cleverminer import cleverminer

    def cedent(names, longest):
        attributes = [{"name": n, "type": "subset", "minlen": 1, "maxlen": 1} for n in names]
        return {"attributes": attributes, "minlen": 1, "maxlen": longest, "type": "con"}

    data = pd.read_csv(LOANS)[["district", "purpose", "months", "status"]].astype("category")
    keys = {role: cedent(*own) for role, own in cedents.items()} | (
        {"target": target} if target else {}
    )
    with contextlib.redirect_stdout(io.StringIO()):
        options = {"no_automatic_data_conversions": True}
        found = cleverminer(df=data, proc=procedure, quantifiers=quantifiers, opts=options, **keys)
    return [(rule["cedents_str"], rule["params"]) for rule in found.result["rules"]]


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore")
def test_sd4ft_agrees_with_cleverminer():
    sets = ["district"], 1
    theirs = cleverminer_rules(
        "SD4ftMiner",
        {"Base1": 5, "Base2": 8, "Deltaconf": 0.1037},
        ante=(["purpose", "months"], 2),
        succ=(["status"], 1),
        frst=sets,
        scnd=sets,
    )
    task = simple_task("purpose", "status", procedure="sd4ft")
    task["antecedent"] = {"literals": ["purpose", "months"], "length": [1, 2]}
    task |= {"first_set": {"literals": ["district"]}, "second_set": {"literals": ["district"]}}
    task["quantifiers"] = {
        "first": {"base": 5},
        "second": {"base": 8},
        "difference": {"confidence": 0.1037},
    }
    ours = sqlguha.mine(task, source=LOANS).sql(
        "select antecedent, succedent, first_set, second_set, a1, b1, c1, d1, a2, b2, c2, d2"
        " from sd4ft_rules"
    )
    assert len(theirs) > 100
    assert set(ours.fetchall()) == {
        (
            t["ante"].replace("&", "∧"),
            t["succ"],
            t["frst"],
            t["scnd"],
            *p["fourfold1"],
            *p["fourfold2"],
        )
        for t, p in theirs
    }


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore")
def test_cf_agrees_with_cleverminer():
    names = ["district", "purpose", "status"]
    theirs = cleverminer_rules("CFMiner", {"Base": 20, "Min": 3}, "months", cond=(names, 3))
    task = {
        "procedure": "cf",
        "histogram": {"attribute": "months"},
        "condition": {"literals": names, "length": [1, 3]},
        "quantifiers": {"base": 20, "smallest": 3},
    }
    ours = sqlguha.mine(task, source=LOANS).sql("select condition, counts from cf_rules")
    assert len(theirs) > 100
    assert dict(ours.fetchall()) == {
        text["cond"].replace("&", "∧"): " ".join(map(str, found["hist"])) for text, found in theirs
    }


def test_kl_agrees_with_scipy():
    task = example("kl") | {"table": {"rows": "Amount", "columns": "months"}, "quantifiers": {}}
    rules = sqlguha.mine(task).to_pandas()
    assert len(rules) > 10
    for rule in rules.itertuples():
        grid = np.array([row.split() for row in rule.counts.split("|")], int)
        x, y = (np.repeat(index.ravel(), grid.ravel()) for index in np.indices(grid.shape))
        across, down, joint = (
            stats.entropy(c, base=2) for c in (grid.sum(1), grid.sum(0), grid.ravel())
        )
        grid = grid[grid.any(axis=1)]
        assert [
            rule.chi_square,
            rule.cramers_v,
            rule.kendall,
            rule.conditional_entropy,
            rule.mutual_information,
        ] == pytest.approx(
            [
                stats.chi2_contingency(grid, correction=False).statistic,
                stats.contingency.association(grid),
                stats.kendalltau(x, y).statistic,
                joint - across,
                (across + down - joint) / min(across, down),
            ]
        )


@pytest.mark.parametrize(
    "setting", [{"difference": {"confidence": 0.2}}, {"ratio": {"confidence": 3}}]
)
def test_a_difference_or_ratio_exactly_on_its_threshold(setting):
    data = pa.table({"g": list("uv" * 10), "y": [1, 1, 1, 0, 1] + [0] * 15, "x": [1] * 20})
    task = simple_task({"attribute": "x", "categories": [1]}, {"attribute": "y", "categories": [1]})
    task |= {"procedure": "sd4ft", "attributes": {"x": {"order": [0, 1]}}, "quantifiers": setting}
    task |= {"first_set": {"literals": ["g"]}, "second_set": {"literals": ["g"]}}
    found = sqlguha.mine(task, source=data).sql("select rule from sd4ft_rules").fetchall()
    assert found == [("x(1) ⇒ y(1) in g(u) vs g(v)",)]


def test_steps_are_counted_as_a_run_and_in_all():
    task = {"procedure": "cf", "histogram": {"attribute": "x"}}
    run = sqlguha.mine(task, source=pa.table({"x": [1, 2, 2, 3, 4, 4]}))
    assert run.sql("select counts, steps_up, total_steps_up from cf_rules").fetchall() == [
        ("1 2 1 2", 1, 2)
    ]


def test_a_score_does_not_depend_on_parity():
    data = pa.table({"x": list("aaaabbbb"), "y": ["hi"] * 4 + ["lo"] * 4})
    task = {
        "procedure": "uic",
        "histogram": {"attribute": "y", "weights": {"hi": 1, "lo": 0}},
        "antecedent": {"literals": ["x"]},
        "quantifiers": {"score": 1},
    }
    found = sqlguha.mine(task, source=data).sql("select rule, score, lift from uic_rules")
    assert found.fetchall() == [("x(a) raises y(hi)", 1, 2)]


def test_items_of_baskets_go_in_these_cedents_too():
    data = pa.table(
        {"items": [["a", "b"], ["a"], ["b"], ["a"]] * 9 + [["c"]], "day": [1, 2, 2, 1] * 9 + [2]}
    )
    task = {
        "procedure": "cf",
        "histogram": {"attribute": "day"},
        "condition": {"literals": ["*"], "length": [1, 2]},
    }
    found = sqlguha.mine(task, source=data).sql("select condition, counts from cf_rules").fetchall()
    assert dict(found) == {"a": "18 9", "b": "9 9", "a ∧ b": "9 0", "c": "0 1"}


@pytest.mark.parametrize("missing", ["secured", "optimistic", "delete"])
@pytest.mark.parametrize("formula", ["a / (a + b) >= 0.5 -- half", lambda a, r: a / r >= 0.5])
def test_a_custom_quantifier_of_4ft(formula, missing):
    rows, _ = generators.table(random.Random(3), 0.2)
    task = simple_task("*", "A", missing=missing)
    task["antecedent"]["length"] = [1, 2]
    ours, built_in = (
        sqlguha.mine(task | {"quantifiers": {"base": 0, **own}}, source=frame(rows))
        for own in ({"custom": formula}, {"founded_implication": 0.5})
    )
    assert tables(ours).keys() == tables(built_in).keys() != set()


@pytest.mark.parametrize(
    ("procedure", "formulas", "where"),
    [
        ("cf", ["counts[1] * 2 < counts[4]", lambda counts: counts[:, 0] * 2 < counts[:, 3]], None),
        ("kl", ["counts[4][2] > n / 20", lambda counts, n: counts[:, 3, 1] > n / 20], None),
        (
            "sd4ft",
            ["a1 * r2 > 1.5 * a2 * r1", lambda **t: t["a1"] * t["r2"] > 1.5 * t["a2"] * t["r1"]],
            None,
        ),
        ("sdcf", ["counts[1] < n / 20", lambda counts, n: counts[:, 0] < n / 20], "first"),
    ],
)
def test_sql_and_a_function_say_the_same(procedure, formulas, where):
    settings = [{where: {"custom": f}} if where else {"custom": f} for f in formulas]
    sql, function, every = (
        sqlguha.mine(example(procedure) | {"quantifiers": own}).rules().fetchall()
        for own in (*settings, {})
    )
    assert sql == function
    assert 0 < len(sql) < len(every)


@pytest.mark.parametrize(
    ("procedure", "changes", "key", "remedy"),
    [
        ("cf", {"quantifiers": {"step_up": 2}}, "quantifiers.step_up", "Did you mean 'steps_up'"),
        ("cf", {"histogram": {}}, "histogram.attribute", "is missing"),
        (
            "cf",
            {
                "histogram": {"attribute": "loan_id"},
                "attributes": {"loan_id": {"each_value": True}},
                "condition": {},
            },
            "histogram",
            "2,500 cells",
        ),
        ("cf", {"missing": "secured"}, "missing", 'no "secured" form'),
        ("cf", {"succedent": {"literals": ["Age"]}}, "succedent", "has no place in cf"),
        (
            "cf",
            {"quantifiers": {"custom": "nn > 1"}},
            "quantifiers.custom",
            "It can use 'counts', 'n'",
        ),
        ("cf", {"quantifiers": {"custom": "n + 1"}}, "quantifiers.custom", "one SQL condition"),
        (
            "cf",
            {"quantifiers": {"custom": "true); drop table codes; select (1"}},
            "quantifiers.custom",
            "SQL",
        ),
        (
            "cf",
            {"quantifiers": {"custom": lambda n: 1 / 0}},
            "quantifiers.custom",
            "ZeroDivisionError",
        ),
        (
            "uic",
            {"histogram": {"attribute": "status", "weights": {"b": 1}}},
            "histogram.weights",
            "Did you mean 'B'",
        ),
        (
            "sd4ft",
            {"quantifiers": {"diference": {"lift": 1}}},
            "quantifiers.diference",
            "Did you mean 'difference'",
        ),
        ("sd4ft", {"quantifiers": {"first": 50}}, "quantifiers.first", "needs a table"),
        (
            "sd4ft",
            {"quantifiers": {"ratio": {"confidnce": 2}}},
            "quantifiers.ratio.confidnce",
            "'confidence'",
        ),
        ("sd4ft", {"second_set": {}}, "second_set.literals", "is missing"),
        (
            "ac4ft",
            {"antecedent": {"literals": [{"attribute": "Age", "to": ["≤30"]}]}},
            "antecedent.literals[0].to",
            "flexible",
        ),
        ("kl", {"table": {"rows": "Loan", "columns": "Loan"}}, "table.columns", "the same"),
    ],
)
def test_faults(procedure, changes, key, remedy):
    assert remedy in problems(example(procedure) | changes)[key]


@pytest.mark.parametrize("procedure", PROCEDURES)
def test_no_rules_and_limits(procedure):
    task = example(procedure) | {"quantifiers": {"base": 6000}}
    none = sqlguha.mine(task)
    assert (len(none.to_pandas()), "base = 6000" in none.summary()) == (0, True)
    cut = sqlguha.mine(task | {"quantifiers": {}, "limits": {"rules": 2}})
    assert (cut.status, len(cut.to_pandas())) == ("incomplete", 2)
    empty = sqlguha.mine(task | {"source": {}}, source=pd.read_csv(LOANS).head(0))
    assert "no rows" in empty.summary()
