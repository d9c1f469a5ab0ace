"""Random tasks give exactly the naive miner's rules, under every counting plan."""

import random

import pytest

import sqlguha
from tests.support import generators, oracle
from tests.support.helpers import SEEDS, frame, stored_rules


def random_case(seed):
    """Draws until the task is valid, small enough for the oracle, and has some true rule."""
    rng = random.Random(seed)
    while True:
        rows, categories = generators.table(rng, rng.choice([0, 0.1, 0.2]))
        task = generators.task(rng, categories)
        try:
            if sqlguha.explain(task, source=frame(rows)).candidate_count > 2500:
                continue
        except sqlguha.TaskError as error:
            assert all(key.endswith(".length") for key, _ in error.problems)
            continue
        candidates, expected = oracle.mine(task, rows, categories)
        if expected or rng.random() < 0.1:
            return rows, task, candidates, expected


@pytest.mark.quick_cases(6)
@pytest.mark.parametrize("seed", range(80 * SEEDS))
def test_random_task(seed):
    rows, task, candidates, expected = random_case(seed)
    results = []
    for counting in ("batches", "cubes"):
        run = sqlguha.mine(task | {"counting": counting}, source=frame(rows))
        found = stored_rules(run)
        assert found.keys() == expected.keys()
        assert all(table in expected[rule] for rule, table in found.items())
        assert run.candidate_count == candidates
        results.append(
            run.sql("from rules join rule_cells using (rule_id) order by rule_id").fetchall()
        )
    assert results[0] == results[1]
