"""Every figure in `show`, its picture and the report says what it is."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import sqlguha
from tests.support.helpers import SHARED, cli, needs_shared, simple_task

# The Titanic's passengers, as far as one rule sees them: Sex, Age, the dead and the survivors.
_PASSENGERS = [
    ("female", 30, 35, 117),
    ("female", 50, 29, 80),
    ("female", None, 17, 36),
    ("male", 30, 360, 93),
    ("male", None, 108, 16),
]
BLANKS = pd.DataFrame(
    [
        (sex, age, survived)
        for sex, age, *counts in _PASSENGERS
        for survived, count in enumerate(counts)
        for _ in range(count)
    ],
    columns=["Sex", "Age", "Survived"],
)
AGES = {"Age": {"cuts": [18, 40]}}


def women_aged_18_to_40(missing):
    literals = [
        {"attribute": "Sex", "categories": ["female"]},
        {"attribute": "Age", "categories": ["18–<40"]},
    ]
    return {
        "missing": missing,
        "attributes": {"Age": {"sql": "Age + 0.5", "cuts": [18, 40]}},
        "antecedent": {"literals": literals, "length": [2, 2]},
        "succedent": {"literals": [{"attribute": "Survived", "categories": [1]}]},
        "quantifiers": {"confidence": 0.6},
    }


def first(run, where=None, **options):
    [(rule_id,)] = run.rules(where=where, limit=1).project("rule_id").fetchall()
    return run.show(rule_id, **options)


def page_of(run, folder, **options):
    """The text of a run's report without its scripts, and the data that they are given."""
    run.report(folder / "report.html", **options)
    page = (folder / "report.html").read_text("utf-8")
    text, _, rest = page.partition('<script type="application/json" id="data">')
    return text, json.loads(rest.partition("</script>")[0])


@pytest.mark.parametrize(
    ("missing", "case", "share", "table"),
    [
        ("secured", "worst case", "69.2% (117 of 169)", [117, 52, 225, 497]),
        ("optimistic", "best case", "81.4% (153 of 188)", [153, 35, 189, 514]),
    ],
)
def test_a_filled_in_table_is_named_beside_the_observed_one(missing, case, share, table, tmp_path):
    run = sqlguha.mine(women_aged_18_to_40(missing), source=BLANKS)
    shown = first(run)
    observed, filled_in = shown.words.split(". In the ")
    assert observed.startswith("Among the 838 rows where no blank in Age leaves the rule undecided")
    assert "77% (117 of 152)" in observed
    assert filled_in.startswith(f"{case}, with the blanks in Age filled in, that is {share}")
    _, rows = shown.picture.table()
    assert [name.partition(":")[0] for name, *_ in rows] == ["observed", "observed", case, case]
    assert [count for _, *counts in rows for count in counts] == [117, 35, 189, 497, *table]
    assert shown.intervals == [pytest.approx((0.697, 0.830), abs=0.001)]
    assert "Observed: rows 152, support 0.14, confidence 0.77, lift 2.11" in str(shown)
    assert f"{case.capitalize()}, as stored: rows {table[0] + table[1]}" in str(shown)
    text, data = page_of(run, tmp_path)
    figures = dict(zip(data["measures"], data["rules"][0]["values"], strict=True))
    assert figures["rows"] == 152
    assert figures["confidence"] == 117 / 152
    assert figures[f"{case.replace(' ', '-')} confidence"] == table[0] / (table[0] + table[1])
    assert data["rules"][0]["words"] == shown.words
    assert f"the order go by the {case}" in text


def test_the_mode_is_the_stored_one_and_not_the_default():
    run = sqlguha.mine(women_aged_18_to_40("secured"), source=BLANKS)
    task = json.loads(run.sql("select task from runs").fetchall()[0][0])
    del task["missing"]  # as when it was the default
    run._views.session.connection.execute("update guha_runs set task = ?", [json.dumps(task)])
    assert "In the worst case" in first(run).words


def test_all_rows_are_claimed_only_where_all_are_counted():
    words = first(sqlguha.mine(women_aged_18_to_40("delete"), source=BLANKS)).words
    assert words.endswith("against 36.5% of all 838.")
    words = first(sqlguha.mine(women_aged_18_to_40("false"), source=BLANKS)).words
    assert words.endswith("38.4% of all rows. A blank in Age counts as being in no category.")
    words = first(sqlguha.mine(simple_task("Sex", "Survived"), source=BLANKS)).words
    assert words.endswith("of the rows where Sex is female, against 38.4% of all rows.")


def test_a_histogram_is_compared_with_the_rows_that_have_a_value():
    task = {"procedure": "cf", "attributes": AGES, "histogram": {"attribute": "Age"}}
    task |= {"missing": "false", "condition": {"literals": ["Sex"], "length": [1, 1]}}
    shown = first(sqlguha.mine(task, source=BLANKS), rows=1000)
    assert shown.words.startswith("Among the 261 rows where Sex is female and where Age is known")
    assert shown.words.endswith("to match all rows where Age is known.")
    assert len(shown.examples.rows) == 261


def half_failing():
    """Noise beside one real rule, so that many rules of the search fail their holdout."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({name: rng.integers(6, size=400) for name in "abcd"})
    data["y"] = np.where((data.a == 0) | (rng.random(400) < 0.4), "yes", "no")
    task = simple_task("*", "y", holdout={}, quantifiers={"base": 5, "lift": 1.25})
    return data, sqlguha.mine(task, source=data)


def test_a_holdout_is_named_and_its_failures_are_marked(tmp_path):
    _, run = half_failing()
    [(held_out,)] = run.sql("select holdout_rows from runs").fetchall()
    failed = first(run, "not confirmed")
    assert failed.words.startswith(f"Among the {400 - held_out} rows outside the holdout, y is")
    assert f"Failed its holdout: it did not hold on the {held_out} rows" in str(failed)
    assert "holdout included:" in str(failed)
    assert "Failed its holdout" in failed._repr_svg_()
    assert first(run, "confirmed").chance.startswith("Confirmed on a holdout")
    verdicts = dict(run.sql("select rule_id, confirmed from rules").fetchall())
    text, data = page_of(run, tmp_path)
    assert {rule["id"]: rule["confirmed"] for rule in data["rules"]} == verdicts
    assert f"{sum(verdicts.values())} of them also held on the {held_out} rows" in text
    assert f"tried on the {400 - held_out} rows outside the holdout" in text


def test_a_rule_that_failed_its_holdout_is_applied_only_if_asked_for():
    data, run = half_failing()
    ranked = run.rules(by="lift asc").project("rule_id, confirmed").fetchall()
    confirmed = [rule for rule in ranked if rule[1]]
    assert confirmed[:3] != ranked[:3]

    def fired(**options):
        return set(run.apply(data, **options).project("rule_id, confirmed").fetchall())

    assert fired() == fired(where="true or false -- any") == set(confirmed)
    assert fired(by="lift asc", limit=3) == set(confirmed[:3])
    assert fired(unconfirmed=True) == set(ranked)
    assert fired(by="lift asc", limit=3, unconfirmed=True) == set(ranked[:3])


@pytest.mark.slow
def test_the_command_says_which_rules_it_left_out(tmp_path):
    data, run = half_failing()
    data.to_csv(tmp_path / "d.csv", index=False)
    [(task,)] = run.sql("select task from runs").fetchall()
    run = sqlguha.mine(json.loads(task), source=tmp_path / "d.csv", store=tmp_path / "rules.duckdb")
    failed = len(run.rules(where="not confirmed").fetchall())
    _, out, err = cli(tmp_path, "apply", "--format", "json")
    assert {row["confirmed"] for row in json.loads(out)} == {True}
    assert f"Left out {failed} rules that failed the holdout; --unconfirmed" in err
    _, out, err = cli(tmp_path, "apply", "--format", "json", "--unconfirmed")
    assert {row["confirmed"] for row in json.loads(out)} == {True, False}
    assert err == ""


def test_apply_says_that_its_figures_are_a_worst_case(tmp_path):
    BLANKS.to_csv(tmp_path / "d.csv", index=False)
    task = women_aged_18_to_40("secured")
    sqlguha.mine(task, source=tmp_path / "d.csv", store=tmp_path / "rules.duckdb")
    assert "The figures are each rule's worst case" in cli(tmp_path, "apply")[2]


@pytest.mark.parametrize(
    ("correction", "said"),
    [("holm", "corrected for the 4 candidates"), ("none", "unconfirmed")],
)
def test_it_says_how_far_chance_is_ruled_out(correction, said, tmp_path):
    task = simple_task("Sex", "Survived", correction=correction, quantifiers={"fisher": 0.05})
    run = sqlguha.mine(task, source=BLANKS)
    text, data = page_of(run, tmp_path)
    assert said in str(first(run))
    assert said in text
    assert said in data["rules"][0]["chance"]


def test_baskets_are_called_baskets(tmp_path):
    run = sqlguha.mine(simple_task("milk", "jam"), source=[["milk", "jam"], ["milk"], ["tea"]])
    shown = first(run)
    assert shown.words == (
        "jam is present in 50% (1 of 2) of the baskets where milk is present, against 33.3% of "
        "all baskets."
    )
    assert "Baskets that bear it out:" in str(shown)
    assert "other baskets" in str(shown)
    assert "tried on 3 baskets" in page_of(run, tmp_path)[0]


def test_the_report_says_how_its_rules_were_chosen(tmp_path):
    task = simple_task("Sex", "Survived", quantifiers={"fisher": 0.05})
    run = sqlguha.mine(task, source=BLANKS)
    assert "from the lowest p_value up" in page_of(run, tmp_path, by="p_value", limit=1)[0]
    assert "highest p_value down" in page_of(run, tmp_path, by="p_value desc", limit=1)[0]
    run = sqlguha.mine(task | {"top": {"k": 1}}, source=BLANKS)
    assert "only the best that met the thresholds is kept: 1." in page_of(run, tmp_path)[0]


def test_under_known_all_figures_are_of_the_rows_with_no_blank(tmp_path):
    run = sqlguha.mine(women_aged_18_to_40("known"), source=BLANKS)
    shown = first(run, rows=1000)
    assert shown.words == (
        "Among the 714 rows where Age is known, Survived is 1 in 77% (117 of 152) of those where "
        "Sex is female and Age is 18–<40, against 40.6% of all 714."
    )
    assert [row[:3] for row in shown.contributions.rows] == [
        ("(nothing)", 152, 117 / 152),
        ("Sex is female", 605, 210 / 605),
        ("Age is 18–<40", 261, 197 / 261),
    ]
    assert "contributes, on the source's rows where Age is known:" in str(shown)
    assert "only the rows where all its attributes are known" in page_of(run, tmp_path)[0]


def test_under_known_a_row_with_a_blank_is_no_example_though_it_meets_the_rule():
    task = women_aged_18_to_40("known")
    task["antecedent"]["connective"] = "or"
    task["quantifiers"] = {}
    shown = first(sqlguha.mine(task, source=BLANKS), rows=1000)
    assert len(shown.examples.rows) == shown.figures["a"] == 290
    assert len(shown.counterexamples.rows) == shown.figures["b"] == 424


@needs_shared
def test_the_titanic():
    task = women_aged_18_to_40("known") | {"attributes": AGES}
    shown = first(sqlguha.mine(task, source=SHARED / "data/titanic/titanic.csv"))
    assert [cell[3] for cell in shown.picture.cells] == [117, 35, 173, 389]
    assert re.match(r"Among the 714 rows where Age is known, .* \(117 of 152\)", shown.words)
