"""A drawn-up task says nothing on noise, and still finds what is well known."""

import re
import shlex
import tomllib
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import sqlguha
from sqlguha.procedures import registry
from tests.support import noise
from tests.support.helpers import ROOT, SEEDS, SHARED, cli, needs_shared, problems, tables

RUNS = 40 * SEEDS
LOANS = ROOT / "examples/loans.csv"
ON_A_TARGET = [name for name in registry.names() if name not in ("contrast", "change")]
WEAKER = {"correction": "none", "keep": "productive"}


def drafted(source, procedure, target):
    task = tomllib.loads(sqlguha.init(source, target=target, procedure=procedure))
    return task | {"source": {}}


def uncorrected(task):
    """The same effect sizes with no allowance for chance, as a broken draft would have them."""
    quantifiers = {k: x for k, x in task["quantifiers"].items() if k != "significance"}
    if task["procedure"] == "impl":
        quantifiers = {"base": quantifiers["base"], "founded_implication": 0.9}
    return task | {"correction": "none", "keep": "all", "quantifiers": quantifiers}


@pytest.mark.slow
@pytest.mark.parametrize("procedure", ON_A_TARGET)
def test_a_draft_is_silent_on_noise(procedure, record_property):
    false = 0
    unguarded = 0
    for seed in range(RUNS):
        rows = noise.table(seed)
        task = drafted(rows, procedure, "y")
        false += len(sqlguha.mine(task, source=rows)) > 0
        if seed < 8:
            unguarded += len(sqlguha.mine(uncorrected(task), source=rows)) > 0
    record_property("runs with a rule", f"{false} of {RUNS}")
    assert false <= 0.05 * RUNS
    assert unguarded >= 3


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["table", "baskets", "an item"])
def test_mining_with_no_task_is_silent_on_noise(kind, record_property):
    make, target = {
        "table": (noise.table, "y"),
        "baskets": (noise.baskets, None),
        "an item": (noise.baskets, "item2"),
    }[kind]
    runs = [sqlguha.mine(make(1000 + seed), target=target) for seed in range(RUNS)]
    false = sum(len(run) > 0 for run in runs)
    record_property("runs with a rule", f"{false} of {RUNS}")
    assert false <= 0.05 * RUNS
    assert all("No rules" in run.summary() for run in runs if not len(run))


@pytest.mark.parametrize("procedure", ON_A_TARGET)
def test_a_draft_finds_what_is_planted(procedure):
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 4000)
    level = rng.integers(0, 3, 4000)
    chance = np.where(group == 1, np.array([0.02, 0.5, 0.98])[level], 0.15)
    size = rng.normal(size=4000)
    rows = {
        "group": np.array(["g", "h"])[group],
        "level": np.array(["lo", "mid", "hi"])[level],
        "size": size,
        "weight": size + rng.normal(size=4000),
        "y": np.where(rng.random(4000) < chance, "yes", "no"),
    }
    run = sqlguha.mine(drafted(pa.table(rows), procedure, "y"), source=pa.table(rows))
    [(least, most)] = (
        run.rules().aggregate("min(adjusted_p_value), max(adjusted_p_value)").fetchall()
    )
    assert least < 1e-9
    assert most <= 0.05
    drawn = sqlguha.mine(pa.table(rows), target="y", settings={"procedure": procedure})
    assert drawn.rules().project("rule_id").fetchall() == run.rules().project("rule_id").fetchall()


def hinted_command(output):
    [line] = [line for line in output.splitlines() if ": sqlguha mine" in line]
    return shlex.split(line.partition(": sqlguha ")[2])


def test_silence_comes_with_a_command_for_weaker_rules(tmp_path):
    noise.table(1).to_pandas().to_csv(tmp_path / "my noise.csv", index=False)
    options = "--target", "y", "--exclude", "fines", "--store", "s.duckdb", "--set", "delimiter=,"
    status, out, _ = cli(tmp_path, "mine", "my noise.csv", *options)
    assert status == 0
    assert out.startswith("0 rules")
    assert "none stands out from chance" in out
    status, weaker, _ = cli(tmp_path, *hinted_command(out))
    assert status == 0
    assert "Stored as run 2 in s.duckdb" in weaker
    assert "Unconfirmed findings" in weaker
    assert "fines" not in weaker


def test_a_drafted_file_gives_such_a_command_too(tmp_path):
    noise.table(1).to_pandas().to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "t.toml").write_text(cli(tmp_path, "init", "d.csv", "--target", "y")[1], "utf-8")
    command = hinted_command(cli(tmp_path, "mine", "t.toml")[1])
    assert command == ["mine", "t.toml", "--with", "correction=none", "--with", "keep=productive"]
    assert "unconfirmed" in cli(tmp_path, *command)[1]


def test_the_hint_of_a_run_with_a_holdout_holds_for_the_searched_rows():
    settings = {"holdout.share": 0.3}
    run = sqlguha.mine(noise.table(1), target="y", settings=settings)
    assert len(run) == 0
    assert "'correction': 'none'" in run.notes[-1]
    weaker = sqlguha.mine(noise.table(1), target="y", settings=settings | WEAKER)
    assert len(weaker) > 0


def test_a_frame_gets_the_argument_in_place_of_a_command():
    run = sqlguha.mine(noise.table(1), target="y")
    assert run.notes[-1].endswith(f"add settings={WEAKER} to the call")


def test_too_few_baskets_for_any_test(tmp_path):
    (tmp_path / "b.txt").write_text("tea,jam\ntea,jam\ntea,jam\nbun\nbun,egg\n")
    out = cli(tmp_path, "mine", "b.txt", "--basket", "lines")[1]
    assert out.startswith("0 rules")
    assert '--with "quantifiers={base=3, founded_implication=0.9}"' in out
    assert re.search("tea ⇒ jam|jam ⇒ tea", cli(tmp_path, *hinted_command(out))[1])
    with sqlguha.Store(tmp_path / "rules.duckdb") as store:
        found = store.rules(where="rule = 'tea ⇒ jam'").project("a, b, c, d")
        assert found.fetchall() == [(3, 0, 0, 2)]


def test_a_small_but_sure_effect_is_not_called_chance():
    rows = pa.table({"x": [1] * 5000 + [0] * 5000, "y": [1] * 2750 + [0] * 5000 + [1] * 2250})
    run = sqlguha.mine(rows, target="y")
    assert len(run) == 0
    assert "still unlikely to be chance" in run.notes[-1]
    assert len(sqlguha.mine(rows, target="y", settings={"quantifiers.odds_ratio": 1})) == 2


def test_a_rare_target_is_blamed_for_the_silence():
    baskets = [["milk", "bun"]] * 50 + [["tea"]] * 50 + [["tea", "baby food"]]
    assert "baby food is in only 1 basket" in sqlguha.mine(baskets, target="baby food").summary()


@needs_shared
@pytest.mark.parametrize(
    ("file", "keys", "target", "expected"),
    [
        ("bank-marketing/bank-full.csv", {}, "y", ["poutcome(success) ⇒ y(yes)"]),
        (
            "titanic/titanic.csv",
            {},
            "Survived",
            ["Sex(female) ⇒ Survived(1)", "Pclass(3) ⇒ Survived(0)"],
        ),
        (
            "groceries/groceries.csv",
            {"basket": "lines"},
            None,
            ["root vegetables ⇒ other vegetables", "sugar ⇒ flour"],
        ),
    ],
)
def test_the_well_known_rules_are_found(file, keys, target, expected):
    run = sqlguha.mine({"path": SHARED / "data" / file, **keys}, target=target)
    assert set(expected) <= tables(run).keys()
    assert expected[0] in run.summary()


def mostly_zeros(rng, rows):
    return np.where(rng.random(rows) < 0.97, 0, rng.lognormal(0, 1, rows))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["spearman", "kendall"])
def test_a_corrected_correlation_holds_its_level_under_heavy_ties(method, record_property):
    task = {
        "procedure": "correl",
        "correction": "holm",
        "correlation": {"x": "x", "y": "y"},
        "condition": {"length": [0, 2], "literals": ["a", "b", "c"]},
        "quantifiers": {"base": 30, method: 0.05},
    }
    false = 0
    by_normal_tail = 0
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        groups = {name: rng.integers(0, 6, 3000) for name in "abc"}
        rows = pa.table({"x": mostly_zeros(rng, 3000), "y": mostly_zeros(rng, 3000), **groups})
        run = sqlguha.mine(task, source=rows)
        false += len(run) > 0
        if seed < 8:
            by_hand = {"correction": "none", f"quantifiers.{method}": 0.05 / run.candidate_count}
            by_normal_tail += len(sqlguha.mine(task, source=rows, settings=by_hand)) > 0
    record_property("runs with a rule", f"{false} of {RUNS}")
    assert false <= 0.05 * RUNS
    assert by_normal_tail >= 4


@pytest.mark.parametrize(
    ("rows", "ones", "both"), [(2000, 60, 10), (2000, 60, 25), (300, 9, 4), (5000, 500, 90)]
)
@pytest.mark.parametrize(("method", "sign"), [("spearman", 1), ("kendall", -1)])
def test_the_corrected_tail_of_two_flags_is_near_fishers(rows, ones, both, method, sign):
    x = np.arange(rows) < ones
    y = np.roll(x, ones - both)
    task = {
        "procedure": "correl",
        "correction": "bonferroni",
        "correlation": {"x": "x", "y": "y", "direction": "positive" if sign > 0 else "negative"},
        "quantifiers": {method: 0.05},
    }
    run = sqlguha.mine(task, source=pa.table({"x": x * 1, "y": y * sign}))
    [(p_value,)] = run.rules().project("p_value").fetchall()
    exact = stats.hypergeom.sf(both - 1, rows, ones, ones)
    # It errs on the safe side: by a factor of 4, or very far out by a tenth of its logarithm.
    assert exact <= p_value < max(4 * exact, exact**0.9)


def least_fisher(fourfolds):
    tails = (stats.fisher_exact(table, alternative="greater").pvalue for table in fourfolds)
    return min(1, len(fourfolds) * min(tails))


def category_by_category(first, second):
    tables = [
        [[x, sum(first) - x], [y, sum(second) - y]] for x, y in zip(first, second, strict=True)
    ]
    return tables if len(first) == 2 else tables + [table[::-1] for table in tables]


def expected_p_value(procedure, row, cells, everything):
    if procedure in ("sd4ft", "ac4ft"):
        return least_fisher(category_by_category([row["a1"], row["b1"]], [row["a2"], row["b2"]]))
    if procedure == "cf":
        return least_fisher(category_by_category(cells, everything - cells))
    if procedure == "kl":
        grid = cells.reshape(-1, len(everything))
        margins = product(grid.sum(axis=1), grid.sum(axis=0))
        pairs = zip(cells, margins, strict=True)
        return least_fisher([[[a, r - a], [k - a, cells.sum() - r - k + a]] for a, (r, k) in pairs])
    first, second = np.split(cells, 2)
    if procedure == "uic":
        return least_fisher([category_by_category(first, second - first)[everything.argmin()]])
    by_row = zip(*(side.reshape(-1, len(everything)) for side in (first, second)), strict=True)
    return least_fisher([table for x, y in by_row for table in category_by_category(x, y)])


@pytest.mark.parametrize("procedure", ["sd4ft", "ac4ft", "cf", "uic", "kl", "sdcf", "sdkl"])
def test_significance_is_the_least_of_fishers_tests_times_their_number(procedure):
    loans = pd.read_csv(LOANS).dropna()[["district", "purpose", "months", "status"]]
    everything = loans.status.value_counts().sort_index().to_numpy()
    task = drafted(loans, procedure, "status") | {"correction": "none"}
    every = sqlguha.mine(task | {"quantifiers": {"base": 40}}, source=loans)
    order = "order by side, position, column_position"
    cells = dict(
        every.sql(f"select rule_id, list(row_count {order}) from rule_counts group by 1").fetchall()
    )
    expected = {
        row["rule_id"]: expected_p_value(
            procedure, row, np.array(cells.get(row["rule_id"], [])), everything
        )
        for row in every.rules(by="rule_id", limit=40).to_arrow_table().to_pylist()
    }
    tested = sqlguha.mine(task | {"quantifiers": {"base": 40, "significance": 0.3}}, source=loans)
    found = dict(tested.rules().project("rule_id, p_value").fetchall())
    passing = {rule: p for rule, p in expected.items() if p <= 0.3}
    assert len(passing) > 0
    assert {rule: p for rule, p in found.items() if rule in expected} == pytest.approx(passing)


def test_a_changed_succedent_is_tested_as_if_on_half_the_rows():
    """Its two confidences are shares of the same rows, and so move against each other."""
    task = {
        "procedure": "ac4ft",
        "antecedent": {"length": [1, 1], "literals": ["x"]},
        "flexible_succedent": [{"attribute": "y", "categories": [0], "to": [1]}],
        "quantifiers": {"significance": 0.05},
    }
    rng = np.random.default_rng(0)
    rows = pa.table({"x": np.arange(400).repeat(200), "y": rng.integers(0, 2, 80_000)})
    run = sqlguha.mine(task | {"attributes": {"x": {"each_value": True}}}, source=rows)
    assert run.candidate_count == 400
    assert 0 < len(run) <= 20


def test_a_correction_of_the_family_names_the_test_that_it_needs():
    task = {"procedure": "cf", "histogram": {"attribute": "status"}, "correction": "holm"}
    assert "significance = 0.05" in problems(task, LOANS)["correction"]
