"""`coefficient = "best"`: a scout proposes candidates, which are counted as any others are."""

import tomllib
from datetime import date, timedelta
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import sqlguha
from tests.support import noise, planting
from tests.support.helpers import problems, tables

BEST = {"attribute": "*", "coefficient": "best"}
TASK = {
    "antecedent": [BEST],
    "succedent": [{"attribute": "y", "categories": ["yes"]}],
    "quantifiers": {"base": 20, "fisher": 0.05},
    "correction": "layered",
    "keep": "significant",
}


def shop(seed=0, rows=4000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "town": rng.choice(list("abcdefgh"), rows),
            "member": rng.choice(["no", "yes"], rows),
            "day": [date(2024, 1, 1) + timedelta(int(n)) for n in rng.integers(0, 700, rows)],
        }
    )
    group = (frame["age"] >= 60) & frame["town"].isin(["b", "e"])
    frame["y"] = np.where(rng.random(rows) < 0.1 + 0.7 * group, "yes", "no")
    return frame


def test_every_figure_is_that_of_the_rows():
    rows = shop()
    rows.loc[::7, "age"] = np.nan
    run = sqlguha.mine(TASK, source=rows)
    known = rows.dropna()
    group = (known["age"] >= 60) & known["town"].isin(["b", "e"])
    table = pd.crosstab(~group, known["y"] != "yes").to_numpy()
    rule = "age(≥60) ∧ town(b, e) ⇒ y(yes)"
    assert tables(run)[rule] == tuple(table.ravel())
    [(p_value,)] = run.rules(where=f"rule = '{rule}'").project("p_value").fetchall()
    assert p_value == pytest.approx(fisher_exact(table, alternative="greater").pvalue, rel=1e-6)
    assert run.check(shop(1)).failed == 0


def test_the_draft_gives_what_no_task_gives():
    rows = shop()
    draft = tomllib.loads(sqlguha.init(rows, target="y")) | {"source": {}}
    assert {"attribute": "age", "coefficient": "best"} in draft["antecedent"]["literals"]
    assert tables(sqlguha.mine(draft, source=rows)) == tables(sqlguha.mine(rows, target="y"))


def test_dates_are_cut_at_round_ones():
    rows = shop()
    late = rows["day"] >= date(2025, 7, 1)
    rows["y"] = np.where(np.random.default_rng(1).random(len(rows)) < 0.1 + 0.6 * late, "yes", "no")
    assert sqlguha.mine(TASK, source=rows).best(1).df()["rule"][0] == "day(≥2025-07-01) ⇒ y(yes)"


def test_a_subset_is_written_in_its_shortest_form():
    rows = shop()
    rows.loc[rows["town"] != "c", "y"] = "yes"
    assert sqlguha.mine(TASK, source=rows).best(1).df()["rule"][0] == "¬town(c) ⇒ y(yes)"


def test_listed_literals_and_a_condition_go_with_it():
    literals = [{"attribute": "age", "coefficient": "best"}, "town"]
    task = TASK | {"antecedent": literals, "condition": {"literals": ["member"], "length": [1, 1]}}
    found = tables(sqlguha.mine(task, source=shop(rows=12_000)))
    for member in "no", "yes":
        rules = {f"age(≥60) ∧ town({town}) ⇒ y(yes) / member({member})" for town in "be"}
        assert rules & found.keys()


def test_a_high_base_gets_a_wider_group():
    task = TASK | {"antecedent": [{"attribute": "age", "coefficient": "best"}]}
    [(a, *_)] = tables(sqlguha.mine(task, source=shop())).values()
    wider = sqlguha.mine(task, source=shop(), settings={"quantifiers.base": a + 30})
    assert [table[0] >= a + 30 for table in tables(wider).values()] == [True]


def test_a_holdout_confirms_its_rules():
    run = sqlguha.mine(shop(), target="y", settings={"holdout.share": 0.5})
    [(rule, confirmed)] = run.best(1).project("rule, confirmed").fetchall()
    assert "town(b, e)" in rule
    assert confirmed


@pytest.mark.parametrize(
    "settings", [{"keep": "all"}, {"quantifiers": {"base": 5}}, {"antecedent": ["age", "town"]}]
)
@pytest.mark.quick_cases(3)
def test_a_user_who_describes_the_rules_gets_every_one(settings):
    run = sqlguha.mine(shop(), target="y", settings=settings)
    assert {"town(b) ⇒ y(yes)", "town(e) ⇒ y(yes)"} <= tables(run).keys()


@pytest.mark.parametrize(
    ("keys", "key", "words"),
    [
        ({"antecedent": [BEST | {"size": [1, 2]}]}, "antecedent.literals[0]", "Remove size"),
        ({"antecedent": {"literals": [BEST], "connective": "or"}}, "antecedent", '"or"'),
        ({"keep": "prime"}, "antecedent", "prime"),
        ({"condition": [BEST]}, "condition.literals[0]", "belongs in the antecedent"),
        ({"succedent": {"literals": ["y", "member"], "length": [1, 2]}}, "succedent", "[1, 1]"),
        ({"antecedent": [BEST | {"attribute": "age"}, "age"]}, "antecedent.literals", "Keep one"),
        ({"condition": {"literals": ["*"], "length": [2, 2]}}, "condition", "at most 100"),
    ],
)
@pytest.mark.quick_cases(7)
def test_what_it_cannot_do_is_refused_by_name(keys, key, words):
    assert words in problems(TASK | keys | {"quantifiers": {"fisher": 0.05}}, shop(rows=400))[key]


def test_other_procedures_and_items_are_refused():
    task = {"procedure": "cf", "histogram": {"attribute": "y"}, "condition": [BEST]}
    assert "serves only '4ft'" in problems(task, shop(rows=50))["condition.literals[0]"]
    task = {"antecedent": [BEST], "succedent": ["tea"]}
    assert "items" in problems(task, [["tea", "jam"], ["bun"]])["antecedent"]


def test_a_time_limit_stops_the_scout():
    rows, _ = planting.five_groups(0, rows=5000)
    run = sqlguha.mine(rows, target="y", settings={"limits.seconds": 1e-3})
    assert run.status == "incomplete"


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.quick_cases(4)
def test_the_best_single_literal_is_that_of_brute_force(seed):
    """Effects are so large that no charge for a rich literal can change the winner."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(3, 9))
    codes = rng.integers(0, size, 30_000)
    hits = rng.random(len(codes)) < rng.permutation(np.linspace(0.05, 0.9, size) ** 2)[codes]
    names = np.array(list("abcdefgh"))
    rows = pd.DataFrame({"text": names[codes], "number": codes, "y": np.where(hits, "yes", "no")})
    subsets = [one for count in range(1, size) for one in combinations(range(size), count)]
    runs = [one for one in subsets if one[-1] - one[0] == len(one) - 1]
    for column, family in ("text", subsets), ("number", runs):
        best = max(np.corrcoef(np.isin(codes, one), hits)[0, 1] for one in family)
        task = TASK | {"antecedent": [{"attribute": column, "coefficient": "best"}]}
        [(phi,)] = sqlguha.mine(task, source=rows).rules().aggregate("max(phi)").fetchall()
        assert phi == pytest.approx(best, rel=0.003)


@pytest.mark.slow
def test_it_holds_its_error_rate_though_it_picks_the_best_cuts():
    """At α = 0.5, so that 150 runs can tell a sound correction from one that ignores the scout."""

    def runs_with_a_rule(settings, runs):
        return sum(
            len(sqlguha.mine(noise.table(seed), target="y", settings=settings)) > 0
            for seed in range(2000, 2000 + runs)
        )

    lenient = {"quantifiers.fisher": 0.5}
    assert 0 < runs_with_a_rule(lenient, 150) <= 0.5 * 150
    assert runs_with_a_rule({"correction": "none"}, 20) > 10


def differences(folder, *tables_to_mine):
    store = folder / "rules.duckdb"
    for rows in tables_to_mine:
        sqlguha.mine(rows, target="y", store=store)
    with sqlguha.Store(store) as opened:
        return opened.diff(1, 2).project("change, rule").fetchall()


@pytest.mark.parametrize("seed", range(12))
def test_two_samples_of_one_population_do_not_differ(seed, tmp_path):
    rows, _ = planting.five_groups(seed, rows=16_000)
    assert differences(tmp_path, rows[:8000], rows[8000:]) == []


def test_diff_tells_of_a_group_that_has_gone_or_weakened(tmp_path):
    rows = shop(rows=20_000)
    lot = np.random.default_rng(9).random(len(rows))
    is_member = rows["member"] == "yes"
    before = rows.assign(y=np.where(is_member & (lot < 0.6), "yes", rows["y"]))
    after = shop(1, rows=20_000)
    after.loc[(after["age"] >= 60) & after["town"].isin(["b", "e"]) & (lot < 0.6), "y"] = "no"
    found = differences(tmp_path, before, after)
    assert ("gone", "member(yes) ⇒ y(yes)") in found
    assert ("weaker", "age(≥60) ∧ town(b, e) ⇒ y(yes)") in found
