"""Tasks as files, dicts and classes; their faults; and their limits."""

import copy
import random
import tomllib

import pyarrow as pa
import pytest

import sqlguha
from sqlguha import AttributeSpec, CedentSpec, LiteralSpec, Task
from tests.support import generators
from tests.support.helpers import ROOT, SEEDS, frame, problems, simple_task, tables

DATA = pa.table({"x": list("aabc"), "y": list("uuvv"), "z": [1, 2, 3, 4]})


def test_a_file_a_dict_and_classes_mean_the_same():
    path = ROOT / "examples/loans.toml"
    keys = tomllib.loads(path.read_text("utf-8"))
    before = copy.deepcopy(keys)
    source = path.with_suffix(".csv")
    expected = tables(sqlguha.mine(path))
    assert tables(sqlguha.mine(keys, source=source)) == expected
    assert tables(sqlguha.mine(Task(**keys), source=source)) == expected
    assert keys == before


def test_typed_classes():
    task = Task(
        attributes={"Z": AttributeSpec(column="z", cuts=[3])},
        antecedent=CedentSpec(literals=["Z"]),
        succedent=CedentSpec(literals=[LiteralSpec(attribute="y", categories=["v"])]),
    )
    assert tables(sqlguha.mine(task, source=DATA)) == {"Z(≥3) ⇒ y(v)": (2, 0, 0, 2)}


def test_rule_text_brackets_disjunctions_and_shows_the_condition():
    def fixed(name, category, **more):
        return {"attribute": name, "categories": [category], **more}

    data = DATA.append_column("v", [[0, 0, 1, 0]]).append_column("w", [[1, 1, 1, 0]])
    either = {"connective": "or", "length": [2, 2], "literals": [fixed("x", "a"), fixed("z", 3)]}
    task = {
        "antecedent": {"parts": [either, {"literals": [fixed("v", 1, sign="negative")]}]},
        "succedent": {"literals": [fixed("y", "u")]},
        "condition": {"length": [1, 1], "literals": [fixed("w", 1)]},
    }
    expected = {"(x(a) ∨ z(3)) ∧ ¬v(1) ⇒ y(u) / w(1)": (2, 0, 0, 1)}
    assert tables(sqlguha.mine(task, source=data)) == expected


def test_a_rule_id_depends_only_on_what_the_rule_says():
    def ids(names, rows, **keys):
        task = {"antecedent": {"literals": names}, "succedent": {"literals": ["y"]}, **keys}
        return {
            i
            for (i,) in sqlguha.mine(task, source=rows).sql("select rule_id from rules").fetchall()
        }

    order = {"x": {"order": list("cba")}}
    assert ids(["x", "z"], DATA) == ids(["z", "x"], pa.concat_tables([DATA] * 2), attributes=order)
    assert ids(["x"], DATA) < ids(["x", "z"], DATA)


def test_all_problems_come_in_one_message():
    task = {
        "missing": "secure",
        "attributes": {"Z": {"column": "z", "cut": [1]}},
        "antecedent": {
            "length": [3, 1],
            "literals": [{"attribute": "x", "coefficient": "intervals"}, "xx"],
        },
        "succedent": {"literals": [{"attribute": "y", "categories": ["uu"]}], "base": 5},
        "quantifiers": {"lower_critical_implication": 0.9, "lift": {"min": 2, "max": 1}},
        "limits": {"memory": "lots"},
    }
    remedies = {
        "missing": "Did you mean 'secured'?",
        "attributes.Z.cut": "Did you mean 'cuts'?",
        "antecedent.length": "least ≤ most",
        "antecedent.literals[0].coefficient": "Did you mean 'interval'?",
        "antecedent.literals[1]": "Did you mean 'x'?",
        "succedent.literals[0].categories": "Did you mean 'u'?",
        "succedent.base": "belongs under [quantifiers]",
        "quantifiers.lower_critical_implication": "{ p = 0.9, alpha = 0.05 }",
        "quantifiers.lift": "Swap",
        "limits.memory": '"4GB"',
    }
    found = problems(task, DATA)
    assert found.keys() == remedies.keys()
    assert [key for key, remedy in remedies.items() if remedy not in found[key]] == []


JUNK = [
    None,
    True,
    -1,
    0,
    0.5,
    10**30,
    float("nan"),
    "",
    "*",
    "A",
    [],
    [0],
    [[1]],
    ["p"],
    {},
    {"a": 1},
]


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("seed", range(6 * SEEDS))
def test_a_damaged_task_gives_our_own_error_or_a_run(seed):
    rng = random.Random(seed)
    refused = 0
    rows, categories = generators.table(rng, 0.1)
    for _ in range(12):
        task = copy.deepcopy(generators.task(rng, categories))
        for _ in range(rng.randint(1, 3)):
            holder, key = rng.choice(list(places(task)))
            holder[key] = copy.deepcopy(rng.choice(JUNK))
        try:
            sqlguha.explain(task, source=frame(rows))
        except sqlguha.TaskError:
            refused += 1
    assert refused > 6


def test_a_hopeless_task_is_refused_before_any_search():
    data = pa.table({"x": [str(n) for n in range(200)], "y": [0, 1] * 100})
    task = simple_task({"attribute": "x", "size": [1, 10]})
    assert "limit of 200,000 literals" in problems(task, data)["antecedent.literals[0].size"]


def dense(attributes, **limits):
    rng = random.Random(0)
    data = pa.table({f"x{n}": rng.choices("ab", k=500) for n in range(attributes)})
    task = {"antecedent": {"length": [1, 12], "literals": ["*"]}, "succedent": {"literals": ["x0"]}}
    return sqlguha.mine(task | {"quantifiers": {"lift": 1.5}, "limits": limits}, source=data)


@pytest.mark.parametrize(("key", "value"), [("seconds", 0.5), ("memory", "100MB")])
def test_a_run_stops_at_a_limit_and_says_which(key, value):
    run = dense(100, **{key: value})
    assert run.status == "incomplete"
    assert f"limits.{key}" in run.sql("select stopped_at from runs").fetchall()[0][0]


def test_a_target_in_pure_noise_gives_no_rule():
    rng = random.Random(1)
    data = pa.table({f"x{n}": rng.choices("abc", k=600) for n in range(30)})
    run = sqlguha.mine(source=data, target="x0")
    assert len(run) == 0
    assert "none stands out from chance" in run.summary()
