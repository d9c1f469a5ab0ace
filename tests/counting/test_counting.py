"""The paths that only large inputs take, against counts made with NumPy."""

from itertools import product
from math import inf

import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from sqlguha.counting import projections
from sqlguha.counting.batches import Batches
from tests.procedures.test_against_brute_force import random_case
from tests.support.helpers import frame, problems, stored_rules


def mined(columns, task, counting):
    """Each rule's a, b, c, d and literals. Negative values in the columns become blanks."""
    data = pa.table({name: pa.array(values, mask=values < 0) for name, values in columns.items()})
    run = sqlguha.mine(task | {"counting": counting}, source=data)
    return run.sql(
        "select a, b, c, d, list((role, attribute, negated, categories)) from rules join"
        " (select rule_id, role, attribute, negated, list(category::integer) as categories"
        " from rule_literals group by all) using (rule_id) group by rule_id, a, b, c, d"
        " order by rule_id"
    ).fetchall()


def recounted(columns, literals):
    """The table under missing = "false"."""
    rows = dict.fromkeys(("antecedent", "succedent", "condition"), np.True_)
    for role, attribute, negated, categories in literals:
        rows[role] = rows[role] & (np.isin(columns[attribute], categories) != negated)
    antecedent, succedent, condition = rows.values()
    cells = product((antecedent, ~antecedent), (succedent, ~succedent))
    return tuple(int((left & right & condition).sum()) for left, right in cells)


SHAPES = {
    "tall, with many equal rows": (300_000, [3, 4, 2, 5]),
    "tall, with few equal rows": (300_000, [9, 12, 30, 14, 8, 11]),
    "many categories": (20_000, [700, 300, 5]),
    "one row past a word": (65, [3, 3, 3]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_all_plans_agree_with_numpy(shape):
    rows, sizes = SHAPES[shape]
    rng = np.random.default_rng(rows)
    columns = {f"x{n}": (size * rng.random(rows) ** 2).astype(int) for n, size in enumerate(sizes)}
    columns["x1"][rng.random(rows) < 0.05] = -1
    columns["y"] = (rng.random(rows) < 0.1 + 0.2 * (columns["x0"] == 1)).astype(int)
    literals = [{"attribute": f"x{n}"} for n in range(len(sizes))]
    literals[-1] |= {"coefficient": "cut", "size": [1, 2], "sign": "both"}
    task = {
        "missing": "false",
        "attributes": {name: {"each_value": True} for name in columns},
        "antecedent": {"literals": literals},
        "succedent": {"literals": [{"attribute": "y", "categories": [1]}]},
        "quantifiers": {"base": 1 + rows // 3000},
    }
    auto, batches, cubes = (mined(columns, task, plan) for plan in ("auto", "batches", "cubes"))
    assert [rule[:4] for rule in auto] == [rule[:4] for rule in batches]
    assert [rule[:4] for rule in auto] == [rule[:4] for rule in cubes]
    assert len(auto) > 20
    for *table, literals in auto[:: len(auto) // 20]:
        assert tuple(table) == recounted(columns, literals)


def test_forced_cubes_refuse_by_name_what_batches_serve():
    # Each row has one value four times, or has one column a step ahead: 100⁴ cells, few in use.
    steps = np.vstack([np.zeros(4, int), np.eye(4, dtype=int)])
    rows = np.concatenate([(np.arange(100)[:, None] + step) % 100 for step in steps])
    data = pa.table(dict(zip("wxzy", rows.T.astype(str), strict=True)))
    task = {"antecedent": {"literals": list("wxz")}, "succedent": {"literals": ["y"]}}
    assert '"cubes" would need' in problems(task | {"counting": "cubes"}, data)["counting"]
    assert len(sqlguha.mine(task, source=data)) > 700


@pytest.mark.parametrize("projected", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_batches_agree_with_brute_force_on_all_rows_and_on_those_of_a_lead(
    seed, projected, monkeypatch
):
    monkeypatch.setattr(Batches, "_cost_projected", lambda *_: 0 if projected else inf)
    monkeypatch.setattr(projections, "_MOST_BITS", 60)
    rows, task, _, expected = random_case(1000 + seed)
    found = stored_rules(sqlguha.mine(task | {"counting": "batches"}, source=frame(rows)))
    assert found.keys() == expected.keys()
    assert all(table in expected[rule] for rule, table in found.items())
