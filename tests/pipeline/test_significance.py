"""p-values, corrections for many tests, and the holdout."""

import random

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sqlguha
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import tails
from tests.support import oracle
from tests.support.helpers import SEEDS, frame, of_table, problems, simple_task, stored_rules

METHODS = ["bonferroni", "holm", "fdr", "fdr_by"]


def noise(seed, rows=400, planted=0.0):
    """Independent, skewed columns; `planted` makes y(1) likelier under A(0) ∧ B(0)."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.choice(3, rows, p=[0.6, 0.33, 0.07]) for name in "ABCD"})
    cause = (data["A"] == 0) & (data["B"] == 0)
    data["y"] = (rng.random(rows) < 0.1 + planted * cause).astype(int)
    data["u"] = rng.random(rows)
    return data.assign(v=rng.random(rows) + planted * cause * data["u"] * 3)


def task_with(quantifier, alpha=0.05, **keys):
    cedent = {"length": [1, 2], "literals": list("ABCD")}
    if quantifier == "spearman":
        shape = {"procedure": "correl", "correlation": {"x": "u", "y": "v"}, "condition": cedent}
    else:
        shape = {"antecedent": cedent, "succedent": {"literals": ["y"]}}
    return shape | {"quantifiers": {quantifier: alpha}} | keys


def accepted(run):
    return {
        rule for (rule,) in run.rules(where="confirmed is not false").project("rule").fetchall()
    }


@pytest.mark.parametrize(
    ("setting", "p_value"),
    [
        ({"fisher": 0.5}, stats.fisher_exact([[9, 3], [4, 7]], alternative="greater").pvalue),
        ({"chi_square": 0.5}, stats.chi2_contingency([[9, 3], [4, 7]], False).pvalue / 2),
        ({"lower_critical_implication": {"p": 0.5, "alpha": 0.5}}, stats.binom.sf(8, 12, 0.5)),
        ({"lower_critical_equivalence": {"p": 0.6, "alpha": 0.5}}, stats.binom.sf(15, 23, 0.6)),
        ({"founded_implication": 0.5}, None),
    ],
)
def test_p_values_agree_with_scipy(setting, p_value):
    data, task = of_table(9, 3, 4, 7)
    run = sqlguha.mine(task | {"quantifiers": setting}, source=data)
    found = run.sql("select p_value, adjusted_p_value from rules").fetchall()
    assert found == [(pytest.approx(p_value), None)]


def test_fisher_p_values_on_both_tails_and_large_tables():
    rng = np.random.default_rng(1)
    m = 10 ** rng.integers(1, 7, 300)
    r, k = (rng.integers(1, m) for _ in "rk")
    a = np.clip(
        rng.hypergeometric(k, m - k, r) + rng.integers(-9, 9, 300),
        np.maximum(0, r + k - m),
        np.minimum(r, k),
    )
    found = tails.fisher_tail(Table.of_margins(a, r, k, m))
    np.testing.assert_allclose(found, stats.hypergeom.sf(a - 1, m, k, r), rtol=1e-7)


def test_a_secured_p_value_is_that_of_the_worst_filling():
    rng = random.Random(3)
    rows = [{"x": x, "y": y} for x, y in ["au"] * 12 + ["bv"] * 12 + ["av"]]
    rows += [{"x": rng.choice(["a", None]), "y": None} for _ in range(6)]
    task = simple_task(
        {"attribute": "x", "categories": ["a"]}, {"attribute": "y", "categories": ["u"]}
    )
    task |= {"missing": "secured", "quantifiers": {"founded_implication": 0.5, "fisher": 0.05}}
    run = sqlguha.mine(task, source=frame(rows))
    [rule] = stored_rules(run)
    every = oracle.fillings([[oracle.value(c, row, "secured") for c in rule] for row in rows])
    worst = max(stats.fisher_exact([t[:2], t[2:]], alternative="greater").pvalue for t in every)
    assert run.to_pandas()["p_value"].tolist() == [pytest.approx(worst)]


@pytest.mark.parametrize("quantifier", ["fisher", "spearman"])
@pytest.mark.parametrize("method", METHODS)
def test_corrections_count_every_candidate(method, quantifier):
    data = noise(5, planted=0.25)
    plain = sqlguha.mine(task_with(quantifier, 0.5), source=data)
    raw = plain.to_pandas().sort_values("p_value")
    total = plain.candidate_count
    p = np.append(raw["p_value"], np.ones(total - len(raw)))
    expected = {
        "bonferroni": p * total,
        "holm": [max(p[j] * (total - j) for j in range(i + 1)) for i in range(total)],
        "fdr": stats.false_discovery_control(p),
        "fdr_by": stats.false_discovery_control(p, method="by"),
    }[method]
    expected = {
        r: pytest.approx(q) for r, q in zip(raw["rule_id"], expected, strict=False) if q <= 0.05
    }
    run = sqlguha.mine(task_with(quantifier, correction=method), source=data)
    assert dict(run.rules().project("rule_id, adjusted_p_value").fetchall()) == expected
    assert 0 < len(run) < (p <= 0.05).sum()
    assert f"for {total} tests" in run.summary()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("quantifier", "keys"),
    [
        ("fisher", {"correction": "holm"}),
        ("fisher", {"correction": "fdr"}),
        ("chi_square", {"correction": "bonferroni"}),
        ("spearman", {"correction": "fdr"}),
        ("fisher", {"holdout": {}}),
        ("spearman", {"holdout": {}}),
    ],
)
def test_the_error_rate_is_kept_and_a_planted_rule_found(quantifier, keys):
    task = task_with(quantifier, **keys)
    runs = 20 * SEEDS
    fooled = sum(bool(accepted(sqlguha.mine(task, source=noise(seed)))) for seed in range(runs))
    assert fooled <= stats.binom.isf(0.005, runs, 0.05)
    planted = "u corr v / A(0) ∧ B(0)" if quantifier == "spearman" else "A(0) ∧ B(0) ⇒ y(1)"
    assert planted in accepted(sqlguha.mine(task, source=noise(0, planted=0.5)))


def test_without_a_correction_noise_gives_rules_and_the_summary_warns():
    runs = [sqlguha.mine(task_with("fisher"), source=noise(seed)) for seed in range(10)]
    assert sum(map(bool, runs)) > 5
    assert "chance alone could give up to about 7 rules" in max(runs, key=len).summary()


def test_a_correction_and_prime_rules_together():
    data = noise(5, planted=0.25).assign(D=lambda d: d["A"])
    task = task_with("fisher", correction="holm")
    everything, prime = (sqlguha.mine(task | {"keep": k}, source=data) for k in ("all", "prime"))
    deduced = {rule for (rule,) in prime.sql("select rule from deductions").fetchall()}
    assert deduced
    assert accepted(prime) | deduced == accepted(everything)


@pytest.mark.parametrize("missing", ["false", "delete", "secured"])
def test_the_holdout_splits_each_table_and_confirms_by_the_same_quantifiers(missing):
    data = noise(2, 1000, planted=0.3)
    data["A"] = data["A"].mask(data["u"] < 0.03)
    task = task_with("lift", 1.2, missing=missing, holdout={"share": 0.25, "seed": 7})
    task["quantifiers"]["base"] = 12
    run = sqlguha.mine(task, source=data)
    [(held,)] = run.sql("select holdout_rows from runs").fetchall()
    assert 200 < held < 300
    rows = run.sql(
        "select rule_id, [r.a, r.b, r.c, r.d], [h.a, h.b, h.c, h.d], h.confirmed"
        " from rules r join rule_holdouts h using (rule_id)"
    ).fetchall()
    whole = sqlguha.mine(task_with("base", 1, missing=missing), source=data)
    totals = dict(whole.sql("select rule_id, a from rules").fetchall())
    scaled = {"lift": {"min": 1.2}, "base": 12 * held // (1000 - held)}
    for rule_id, searched, unseen, confirmed in rows:
        assert searched[0] + unseen[0] == totals[rule_id]
        assert confirmed == oracle.all_hold(scaled, unseen)
    assert {confirmed for *_, confirmed in rows} == {True, False}
    assert all(confirmed for (confirmed,) in run.best().project("confirmed").fetchall())


def test_a_holdout_that_gets_no_row_confirms_nothing():
    run = sqlguha.mine(task_with("fisher", holdout={"share": 1e-9}), source=noise(0, planted=0.5))
    assert len(run) > 0
    assert not accepted(run)


def test_the_split_follows_the_seed_and_not_the_order_of_rows():
    def split(data, seed):
        run = sqlguha.mine(task_with("lift", 1.2, holdout={"seed": seed}), source=data)
        return run.sql("from rule_holdouts order by rule_id").fetchall()

    data = noise(0, planted=0.3)
    assert split(data, 1) == split(data[::-1], 1) != split(data, 2)


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"quantifiers": {"lift": 2}}, "needs a statistical quantifier"),
        ({"quantifiers": {"fisher": 0.05, "chi_square": 0.01}}, "needs one α"),
        ({"missing": "optimistic"}, "Choose another mode"),
    ],
)
def test_a_correction_that_could_not_keep_its_promise_is_refused(keys, remedy):
    assert remedy in problems(task_with("fisher", correction="holm") | keys, noise(0))["correction"]
