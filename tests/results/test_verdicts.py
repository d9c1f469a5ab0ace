"""check and diff: a real change raises an alarm, and chance does not."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest

import sqlguha
from sqlguha.quantifiers import drift
from tests.support import noise
from tests.support.helpers import ROOT, SEEDS, SHARED, cli, needs_shared, of_table, simple_task

LOANS = ROOT / "examples/loans.csv"
PROCEDURES = ["4ft", "correl", "sd4ft", "ac4ft", "cf", "uic", "kl", "sdcf", "sdkl"]


def judged(old, new, strict=False, **quantifiers):
    """The verdict and the reason of the one rule x(1) ⇒ y(1), given its two tables."""
    rows, task = of_table(*old)
    run = sqlguha.mine(task | {"quantifiers": quantifiers}, source=rows)
    checked = run.check(of_table(*new)[0], strict=strict)
    [(verdict, reason, holds)] = checked.rules.project("verdict, reason, holds").fetchall()
    assert holds == (verdict == "holds")
    assert bool(checked) == (verdict != "fails")
    counts = {"holds": checked.held, "fails": checked.failed, "unclear": checked.unclear}
    assert counts == dict.fromkeys(counts, 0) | {verdict: 1}
    return verdict, reason


@pytest.mark.parametrize(
    ("new", "quantifiers", "verdict", "reason"),
    [
        ((650, 350, 1000, 8000), {"confidence": 0.6}, "holds", "every threshold"),
        ((640, 360, 1000, 8000), {"confidence": 0.65}, "unclear", "not clearly worse"),
        ((550, 450, 1000, 8000), {"confidence": 0.65}, "fails", "misses confidence"),
        ((550, 450, 1000, 8000), {"confidence": 0.5}, "holds", "every threshold"),
        ((290, 710, 1000, 8000), {"lift": 1.2}, "fails", "half of its advantage"),
        ((660, 340, 5500, 3500), {"confidence": 0.6}, "fails", "half of its advantage"),
        ((0, 1000, 6000, 3000), {"confidence": 0.6}, "fails", "the other way"),
        ((2, 2, 1000, 8996), {"base": 100}, "unclear", "too few rows"),
        ((0, 0, 1000, 9000), {"confidence": 0.6}, "unclear", "no new row"),
        ((660, 340, 0, 0), {"lift": 2}, "unclear", "not clearly worse"),
        ((66, 34, 1100, 8800), {"support": 0.05}, "fails", "misses support"),
        ((0, 12, 10, 80), {"confidence": 0.6}, "fails", ""),
    ],
)
def test_a_verdict(new, quantifiers, verdict, reason):
    found = judged((660, 340, 1000, 8000), new, **quantifiers)
    assert found[0] == verdict
    assert reason in found[1]


def test_strict_fails_a_near_miss_and_passes_a_fall():
    old = 660, 340, 1000, 8000
    assert judged(old, (640, 360, 1000, 8000), True, confidence=0.65)[0] == "fails"
    assert judged(old, (290, 710, 1000, 8000), True, lift=1.2)[0] == "holds"


@pytest.mark.slow
@pytest.mark.parametrize(
    "quantifiers", [{"founded_implication": 1}, {"confidence": 1}, {"b": {"max": 0}}]
)
def test_one_counterexample_fails_a_rule_that_admits_none(quantifiers):
    assert judged((9, 0, 5, 5), (9, 1, 5, 5), **quantifiers)[0] == "fails"
    assert judged((9, 0, 5, 5), (0, 0, 5, 5), **quantifiers)[0] == "unclear"
    assert judged((9, 0, 5, 5), (9, 1, 5, 5), confidence=0.99)[0] == "unclear"


def test_a_rule_for_a_rare_succedent_is_worse_when_its_confidence_rises():
    old = 50, 950, 4000, 5000
    assert judged(old, (5, 995, 4000, 5000), below_average=0.3)[0] == "holds"
    assert judged(old, (290, 710, 4000, 5000), below_average=0.2)[0] == "fails"


@pytest.mark.slow
def test_a_check_says_when_there_is_nothing_to_check(tmp_path):
    cli(tmp_path, "mine", ROOT / "examples/loans.toml")
    assert "nothing new was checked" in cli(tmp_path, "check")[1]
    assert "nothing new was checked" in cli(tmp_path, "check", "--format", "csv")[2]
    assert "nothing new" not in cli(tmp_path, "check", "--source", LOANS)[1]
    cli(tmp_path, "mine", ROOT / "examples/loans.toml", "--with", "quantifiers.base=9999")
    assert cli(tmp_path, "check", "--source", LOANS)[:2] == (
        0,
        "Run 2 has no rules, so nothing was checked.\n",
    )


def test_a_correlation_that_is_undefined_or_absent():
    task = {"procedure": "correl", "correlation": {"x": "x", "y": "y"}}
    rising = pd.DataFrame({"x": range(50), "y": range(50)})
    run = sqlguha.mine(task | {"quantifiers": {"spearman": 0.05}}, source=rising)
    constant = run.check(rising.assign(y=1))
    assert (constant.unclear, "undefined" in str(constant)) == (1, True)
    assert run.check(rising.assign(y=1), strict=True).failed == 1
    assert "the other way" in str(run.check(rising.assign(y=-rising.y)))
    empty = sqlguha.mine(task | {"quantifiers": {"spearman": 0.05, "base": 99}}, source=rising)
    assert "nothing was checked" in str(empty.check(rising))
    assert empty.check(rising).rules.fetchall() == []
    exact = sqlguha.mine(task | {"quantifiers": {"rank_equivalence": True}}, source=rising)
    assert exact.check(rising.assign(y=[1, 0, *range(2, 50)])).failed == 1


@needs_shared
def test_prime_rules_are_checked():
    columns = ["class", *(f"x{number}" for number in range(22))]
    file = {"path": SHARED / "data/mushroom/agaricus-lepiota.data", "columns": columns}
    run = sqlguha.mine(
        file, target="class", settings={"keep": "prime", "antecedent.length": [1, 2]}
    )
    assert run.check(file).held == len(run) > 100


def population(seed, rows, strength=1.0):
    """Skewed, tied and blank-ridden, with effects of every size down to none."""
    rng = np.random.default_rng(seed)
    group = rng.choice(["g", "h"], rows, p=[0.3, 0.7])
    level = rng.choice(5, rows, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    money = rng.lognormal(0, 2, rows).round(1)
    effect = np.where(group == "g", np.array([-0.2, 0.6, 0.7, 0.3, 0])[level], 0.02 * level)
    claims = np.where(rng.random(rows) < 0.95, 0, rng.integers(1, 9, rows))
    table = pd.DataFrame(
        {
            "group": group,
            "level": np.array(list("pqrst"))[level],
            "place": rng.choice(list("abcdefgh"), rows, p=np.arange(1, 9) / 36),
            "money": money,
            "spent": (money * strength + rng.lognormal(0, 1, rows)).round(1),
            "claims": claims,
            "fines": np.where(rng.random(rows) < 0.6 * strength, claims, rng.permutation(claims)),
            "y": np.where(rng.random(rows) < 0.22 + strength * effect, "yes", "no"),
        }
    )
    for column, share in ("place", 0.2), ("money", 0.1), ("y", 0.02):
        table[column] = table[column].mask(rng.random(rows) < share)
    return table


def lenient_task(procedure):
    """With no test, so that many rules owe their place to chance."""
    settings = {"keep": "all"}
    text = sqlguha.init(population(0, 3000), target="y", procedure=procedure, settings=settings)
    task = tomllib.loads(text) | {"source": {}, "correction": "none"}
    dropped = ("significance", "fisher")
    task["quantifiers"] = {k: x for k, x in task["quantifiers"].items() if k not in dropped}
    task["quantifiers"]["base"] = 10
    return task


def changes(store, old, new, **options):
    with sqlguha.Store(store) as opened:
        return opened.diff(old, new, **options).project("change, rule").fetchall()


@pytest.mark.slow
@pytest.mark.parametrize("procedure", PROCEDURES)
def test_one_population_raises_no_alarm(procedure, tmp_path, record_property):
    task = lenient_task(procedure)
    store = tmp_path / "s.duckdb"
    alarms = strict_alarms = news = 0
    runs = 8 * SEEDS
    for seed in range(runs):
        old = population(2 * seed, 3000)
        new = population(2 * seed + 1, [300, 3000][seed % 2])
        run = sqlguha.mine(task, source=old, store=store)
        alarms += not run.check(new)
        if seed < 2:
            strict_alarms += not run.check(new, strict=True)
        later = sqlguha.mine(task, source=new, store=store)
        news += bool(changes(store, run.run_id, later.run_id))
    record_property("alarms, news", f"{alarms}, {news} of {runs}")
    assert max(alarms, news) <= 0.01 * runs
    assert strict_alarms
    assert changes(store, 1, 2, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("procedure", PROCEDURES)
def test_a_lost_effect_raises_one(procedure, tmp_path):
    task = lenient_task(procedure)
    store = tmp_path / "s.duckdb"
    faded = population(1, 20_000, strength=0)
    assert sqlguha.mine(task, source=population(0, 20_000), store=store).check(faded).failed
    sqlguha.mine(task, source=faded, store=store)
    assert {change for change, _ in changes(store, 1, 2)} & {"gone", "weaker"}
    assert {change for change, _ in changes(store, 2, 1)} & {"new", "stronger"}


@pytest.mark.slow
def test_the_level_holds_for_rules_that_were_picked_for_their_luck():
    """Each run keeps the best 5 of 2,000 equal candidates; many runs are cheap without a table."""
    rng = np.random.default_rng(0)
    allowed = ignored = 0
    for _ in range(1000):
        trials = rng.choice([20, 200, 2000], (2000, 1))
        share = rng.choice([0.02, 0.3, 0.9])
        hits = rng.binomial(trials, share)
        best = np.argsort((share * trials - hits).ravel() / np.sqrt(trials.ravel()))[:5]
        again = trials[best] * rng.choice([1, 10]) // 2
        samples = (
            drift.Rates(hits[best], trials[best]),
            drift.Rates(rng.binomial(again, share), again),
        )
        allowed += drift.fell(*samples, drift.Allowance(2000, 5)).any()
        ignored += drift.fell(*samples, drift.Allowance(5, 5)).any()
    assert allowed <= 10 < 100 < ignored


@pytest.mark.parametrize("missing", ["secured", "optimistic", "delete", "false"])
def test_other_modes_raise_no_alarm_either(missing):
    task = lenient_task("4ft") | {"missing": missing}
    task["antecedent"]["length"] = [1, 2]
    run = sqlguha.mine(task, source=population(0, 3000))
    assert run.check(population(0, 3000)).held == len(run) > 0
    assert run.check(population(1, 3000))
    assert not run.check(population(1, 3000, strength=0))


@pytest.fixture(scope="module")
def bank():
    return pd.read_csv(SHARED / "data/bank-marketing/bank-full.csv", sep=";")


def halves(bank, seed):
    shuffled = bank.sample(frac=1, random_state=seed)
    return shuffled[: len(bank) // 2], shuffled[len(bank) // 2 :]


@needs_shared
def test_the_other_half_of_the_bank_passes(bank, record_property):
    passed = 0
    for seed in range(20):
        first, second = halves(bank, seed)
        passed += bool(sqlguha.mine(first, target="y").check(second))
    record_property("passed", f"{passed} of 20")
    assert passed >= 19


@needs_shared
def test_the_bank_unattended(bank, tmp_path):
    first, second = halves(bank, 0)
    spared = (second.poutcome != "success") | (np.arange(len(second)) % 3 == 0)
    files = {
        "old": first,
        "new": second,
        "shuffled": second.assign(y=second.y.sample(frac=1, random_state=0).to_numpy()),
        "faded": second.assign(y=second.y.where(spared, "no")),
    }
    for name, rows in files.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    cli(tmp_path, "mine", "old.csv", "--target", "y")
    assert cli(tmp_path, "check", "--source", "new.csv")[0] == 0
    assert cli(tmp_path, "check", "--source", "new.csv", "--strict")[0] == 4
    assert cli(tmp_path, "check", "--source", "shuffled.csv")[0] == 4
    status, out, _ = cli(tmp_path, "check", "--source", "faded.csv", "--format", "json")
    verdicts = {row["rule"]: row["verdict"] for row in json.loads(out)}
    assert (status, verdicts["poutcome(success) ⇒ y(yes)"]) == (4, "fails")
    cli(tmp_path, "mine", "new.csv", "--target", "y")
    out = cli(tmp_path, "diff", 1, 2)[1]
    assert out.startswith("From run 1 to run 2: 0 new, 0 gone, 0 stronger, 0 weaker.")


def diff_of(tmp_path, first, second, *sources):
    for task, source in zip((first, second), sources, strict=True):
        sqlguha.mine(task, source=source, store=tmp_path / "rules.duckdb")
    return changes(tmp_path / "rules.duckdb", 1, 2)


def test_a_reversed_correlation(tmp_path):
    task = {
        "procedure": "correl",
        "correlation": {"x": "x", "y": "y", "direction": "either"},
        "quantifiers": {"spearman": 0.05},
    }
    rising = pd.DataFrame({"x": range(20), "y": range(20)})
    found = diff_of(tmp_path, task, task, rising, rising.assign(y=-rising.y))
    assert (
        found == changes(tmp_path / "rules.duckdb", 1, 2, strict=True) == [("reversed", "x corr y")]
    )


def test_rules_are_matched_though_their_quantiles_moved(tmp_path):
    def rows(shift, hits):
        x = np.arange(4000) + shift
        return pd.DataFrame({"x": x, "y": (x >= 2000 + shift) & (np.arange(4000) % 10 < hits)})

    target = {"attribute": "y", "categories": [True]}
    task = simple_task("x", target, attributes={"x": {"quantiles": 2}})
    found = diff_of(tmp_path, task, task, rows(0, 9), rows(7, 5))
    assert found == [("weaker", "x(≥2007) ⇒ y(true)")]
    strictly = changes(tmp_path / "rules.duckdb", 1, 2, strict=True)
    assert [change for change, _ in strictly] == ["new", "gone"]


def test_ranges_that_moved_far_are_not_compared(tmp_path):
    task = simple_task(attributes={"x": {"quantiles": 4}})
    rows = pd.DataFrame({"x": range(4000), "y": np.arange(4000) // 1000})
    assert diff_of(tmp_path, task, task, rows, rows.assign(x=rows.x + 9000)) == []
    assert (
        "8 rules cannot be compared, as the ranges of 'x' differ" in cli(tmp_path, "diff", 1, 2)[1]
    )


def test_an_interval_that_skips_an_absent_value_is_no_news(tmp_path):
    task = simple_task({"attribute": "x", "coefficient": "interval", "size": [2, 2]})
    rows = pd.DataFrame({"x": [0, 1, 3] * 999 + [2], "y": [1, 1, 0] * 999 + [1]})
    assert diff_of(tmp_path, task, task, rows, rows[:-1]) == []


def test_two_tasks_on_the_same_rows_differ_by_no_chance(tmp_path):
    rows = noise.table(0)
    tasks = [simple_task("kind", "y", quantifiers={"lift": lift}) for lift in (0, 1)]
    found = diff_of(tmp_path, *tasks, rows, rows)
    assert {change for change, _ in found} == {"gone"}


@pytest.mark.slow
def test_a_rule_that_slips_out_of_the_best_is_no_news(tmp_path):
    task = lenient_task("4ft") | {"top": {"k": 20, "by": "phi"}}
    assert diff_of(tmp_path, task, task, population(0, 20_000), population(1, 20_000)) == []
    assert changes(tmp_path / "rules.duckdb", 1, 2, strict=True)
