"""Change rules and their summary, against their definitions."""

import random
from datetime import date, datetime, time, timedelta
from itertools import combinations

import pyarrow as pa
import pytest
from scipy import stats

import sqlguha
from tests.support import naive_changes as naive
from tests.support.helpers import SEEDS, problems

FIGURES = "n1 n2 value1 value2 change unexpected effect excess mix rate score".split()  # noqa: SIM905
CASES = [(metric, seed) for seed in range(4 * SEEDS) for metric in reversed(naive.METRICS)]


def close(figures, names=FIGURES):
    return {name: naive.close(figures[name]) for name in names}


def case(metric, seed):
    rng = random.Random(f"{metric} {seed}")
    rows = naive.random_rows(rng, rng.choice([60, 150]))
    return rng, rows, naive.random_task(rng, metric)


def only_literal(antecedent):
    literals = [literal for clause in antecedent for literal in clause]
    return literals[0] if len(literals) == 1 else None


def complements_of(key, rules):
    """The true rules on the same one attribute that have all the other rows of the whole."""
    antecedent, condition = key
    literal = only_literal(antecedent)
    others = set(map(id, rules[key]["whole"])) - set(map(id, rules[key]["rows"]))
    return [
        other
        for other, figures in rules.items()
        if literal
        and other[1] == condition
        and (only_literal(other[0]) or [None])[0] == literal[0]
        and set(map(id, figures["rows"])) == others
    ]


@pytest.mark.parametrize(("metric", "seed"), CASES)
def test_random_tasks_equal_brute_force(metric, seed):
    rng, rows, task = case(metric, seed)
    bounds = [{}, {}, {"n2": 3}, {"effect": {"max": 0}}, {"score": 0.7, "value1": {"max": 90}}]
    task["quantifiers"] |= rng.choice(bounds)
    expected = naive.mine(rows, task)
    found = naive.stored(sqlguha.mine(task, source=naive.table(rows)), FIGURES)

    assert found
    for key, figures in found.items():
        assert {name: figures[name] for name in FIGURES} == close(expected[key])
    for key in expected.keys() - found.keys():
        smaller = [other for other in complements_of(key, expected) if other in found]
        assert smaller
        assert len(expected[smaller[0]]["rows"]) <= len(expected[key]["rows"])


@pytest.mark.parametrize(("metric", "seed"), CASES[:10])
def test_the_best_are_those_of_all_rules(metric, seed):
    rng, rows, task = case(metric, seed)
    task["quantifiers"] = {}
    by = rng.choice(["score", "effect", "value2", "departure"])
    ranked = f"abs({by})" if by != "value2" else by
    query = f"select {ranked} from change_rules order by 1 desc nulls last limit 7"
    every = sqlguha.mine(task, source=naive.table(rows))
    best = sqlguha.mine(task | {"top": {"k": 7, "by": by}}, source=naive.table(rows))
    assert len(best) == 7
    assert best.sql(query).fetchall() == [(naive.close(x),) for (x,) in every.sql(query).fetchall()]


@pytest.mark.parametrize(("metric", "seed"), CASES[:10])
def test_productive_rules_score_above_their_generalisations(metric, seed):
    _, rows, task = case(metric, seed)
    task |= {"missing": "false", "quantifiers": {}}
    task["antecedent"]["connective"] = "and"
    every = naive.stored(sqlguha.mine(task, source=naive.table(rows)), ["score"])
    kept = naive.stored(
        sqlguha.mine(task | {"keep": "productive"}, source=naive.table(rows)), ["n"]
    )
    rules = naive.mine(rows, task)

    def is_productive(antecedent, condition):
        own = rules[antecedent, condition]
        wider = [rules.get((antecedent - {clause}, condition)) for clause in antecedent]
        alike = [one["score"] for one in wider if one and one["excess"] * own["excess"] > 0]
        return own["score"] > max(alike, default=0) * (1 + 1e-9)

    assert kept.keys() == {key for key in every if is_productive(*key)}
    assert 0 < len(kept) < len(every)


@pytest.mark.parametrize(("metric", "seed"), CASES)
def test_the_summary_divides_the_whole_change(metric, seed):
    _, rows, task = case(metric, seed)
    run = sqlguha.mine(task, source=naive.table(rows))
    names = ["n1", "n2", "value1", "value2", "effect", "excess", "mix", "rate"]
    *segments, remainder, whole = (
        dict(zip(["rule_id", *names], line, strict=True))
        for line in run.sql(
            f"select rule_id, {', '.join(names)} from change_summary order by position"
        ).fetchall()
    )
    assert segments
    effects = [part["effect"] for part in (*segments, remainder)]
    assert sum(effects) == pytest.approx(whole["value2"] - whole["value1"], rel=1e-12, abs=1e-12)

    cedents = {one["rule_id"]: key for key, one in naive.stored(run, ["n"]).items()}
    all_rows = left = naive.counted(rows, task["metric"])
    for part in segments:
        antecedent, condition = cedents[part["rule_id"]]
        assert not condition
        taken = [row for row in left if naive.holds(antecedent, row, task["missing"])]
        left = [row for row in left if not naive.holds(antecedent, row, task["missing"])]
        expected = naive.figures(taken, all_rows, task["metric"])
        assert {name: part[name] for name in names} == close(expected, names)
    expected = naive.figures(left, all_rows, task["metric"])
    assert {name: remainder[name] for name in names} == close(expected, names)


def test_the_p_value_of_a_count_is_fishers():
    _, rows, task = case("rows", 1)
    run = sqlguha.mine(task, source=naive.table(rows))
    lines = run.sql("select n1, n2, whole1, whole2, p_value from change_rules").fetchall()
    assert len(lines) > 20
    for n1, n2, whole1, whole2, p_value in lines:
        table = [[n1, n2], [int(whole1) - n1, int(whole2) - n2]]
        assert p_value == pytest.approx(stats.fisher_exact(table).pvalue, rel=1e-6)


def test_the_test_keeps_just_the_rules_whose_p_value_is_within_it():
    _, rows, task = case("sum", 2)
    task["antecedent"]["length"] = [2, 2]
    every = sqlguha.mine(task, source=naive.table(rows))
    task["quantifiers"]["significance"] = 0.05
    tested = sqlguha.mine(task, source=naive.table(rows))
    query = "select rule_id from change_rules where p_value <= 0.05 order by 1"
    assert every.sql(query).fetchall() == tested.sql(query).fetchall()
    assert 0 < len(tested) == len(tested.sql(query)) < len(every)


def sales(**columns):
    """Shop b doubles, c is gone and d is new."""
    shops = list("aaaaaabbcc") + list("aaaaaabbbbd")
    months = ["may"] * 10 + ["jun"] * 11
    return pa.table({"shop": shops, "month": months, "x": [10, 20] * 10 + [30], **columns})


def task_of(**keys):
    between = {"attribute": "month", "before": ["may"], "after": ["jun"]}
    return {"procedure": "change", "between": between, "antecedent": ["shop"]} | keys


def words(run):
    rules = run.sql("select antecedent, rule_id from change_rules").fetchall()
    return {antecedent: run.show(rule_id).words for antecedent, rule_id in rules}


def test_sentences_of_a_sum():
    said = words(sqlguha.mine(task_of(metric={"column": "x"}), source=sales()))
    assert said["shop(b)"] == (
        "Where shop is b, the sum of x rose from 30 in may to 60 in jun (+100%). Had it followed "
        "the whole (+20%), it would be 36. It has 2 rows before and 4 after."
    )
    assert said["shop(c)"] == (
        "The segment where shop is c is gone: it had 2 rows in may, and has none in jun. "
        "Its sum of x was 30. Had it followed the whole (+20%), it would be 36."
    )
    assert "is new: it has 1 row in jun, and had none in may" in said["shop(d)"]


def test_a_mean_can_rise_though_no_segments_does():
    data = pa.table(
        {
            "shop": list("aaab" + "abbb"),
            "month": ["may"] * 4 + ["jun"] * 4,
            "x": [1, 1, 1, 9, 1, 9, 9, 9],
        }
    )
    run = sqlguha.mine(task_of(metric={"column": "x", "aggregate": "mean"}), source=data)
    [(antecedent, sentence)] = words(run).items()  # the other half is its mirror image
    assert antecedent == "shop(a)"
    assert "stayed at 1 from may to jun" in sentence
    assert "+2 of the whole's +4: 0 by its own mean, and +2 by its share" in sentence


def test_the_whole_change_is_told_when_there_is_no_rule():
    task = task_of(metric={"column": "x"}, quantifiers={"significance": 0.001})
    run = sqlguha.mine(task, source=sales())
    assert not len(run)
    assert "The sum of x rose from 150 in may to 180 in jun (+30, +20%)." in run.summary()


def test_the_whole_is_that_of_a_required_condition():
    literal = {"attribute": "kind", "categories": ["u"], "required": True}
    task = task_of(condition=[literal], quantifiers={"significance": 1e-6})
    run = sqlguha.mine(task, source=sales(kind=list("uuv") * 7))
    assert "Where kind is u, the number of rows stayed at 7 from may to jun." in run.summary()


@pytest.mark.slow
def test_periods_of_dates_numbers_and_date_parts():
    days = [date(2024, 4, 20) + timedelta(day) for day in range(60)]
    data = pa.table({"day": days, "week": range(60), "shop": list("abc") * 20})

    def rows_in(between, **keys):
        run = sqlguha.mine(task_of(between=between, **keys), source=data)
        [whole] = run.sql("select n1, n2 from change_summary where part = 'whole'").fetchall()
        return whole

    assert rows_in({"attribute": "day", "before": days[:2], "after": days[5]}) == (2, 1)
    assert rows_in({"attribute": "day", "before": "2024-05", "after": "2024-06"}) == (31, 18)
    assert rows_in({"attribute": "week", "before": [7, 8, 9], "after": [44]}) == (3, 1)
    moments = pa.array([datetime.combine(day, time(23, 59)) for day in days])
    data = data.append_column("at", moments)
    assert rows_in({"attribute": "at", "before": "2024-04", "after": ["2024-05-01"]}) == (11, 1)
    for after, cause in ("2024", "overlap"), ("jun", "no year, month or day"), ("2025", "no row"):
        with pytest.raises(sqlguha.InputError, match=cause):
            rows_in({"attribute": "at", "before": "2024-04", "after": after})
    months = {"month": {"column": "day", "date_part": "month"}}
    assert rows_in({"attribute": "month", "before": "apr", "after": "May"}, attributes=months) == (
        11,
        31,
    )


@pytest.mark.slow
def test_rules_of_other_periods_or_metrics_have_other_ids():
    tasks = [
        task_of(),
        task_of(metric={"column": "x"}),
        task_of(metric={"column": "x", "aggregate": "mean"}),
        task_of(between={"attribute": "month", "before": "jun", "after": "may"}),
    ]
    ids = [set(sqlguha.mine(task, source=sales()).to_pandas().rule_id) for task in tasks]
    assert all(first and first.isdisjoint(second) for first, second in combinations(ids, 2))


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize(
    ("keys", "key", "cause"),
    [
        ({"between": {"attribute": "month", "before": "may"}}, "between.after", "is missing"),
        ({"between": {"before": "may", "after": "jun"}}, "between.attribute", "is missing"),
        ({"between": {"attribute": "month", "before": "may", "after": "may"}}, "between", "both"),
        ({"between": {"attribute": "mnth", "before": 1, "after": 2}}, "between.attribute", "month"),
        ({"metric": {"aggregate": "mean"}}, "metric.column", "is missing"),
        ({"metric": {"column": "x", "direction": "lower"}}, "metric.direction", "Remove it"),
        ({"metric": {"column": "x", "per": "d", "aggregate": "mean"}}, "metric.per", "of sums"),
        ({"metric": {"column": "month"}}, "metric.column", "holds text"),
        ({"quantifiers": {"mix": 1}}, "quantifiers.mix", "only means and ratios"),
        ({"quantifiers": {"efect": 1}}, "quantifiers.efect", "effect"),
        ({"top": {"k": 3, "by": "rate"}}, "top.by", "only means and ratios"),
    ],
)
def test_faults_in_a_task(keys, key, cause):
    assert cause in problems(task_of(**keys), sales(d=range(21)))[key]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"between": {"attribute": "month", "before": "may", "after": "june"}}, "no 'june'.*'jun'"),
        ({"between": {"attribute": "month", "before": "may", "after": "MAY"}}, "in both periods"),
        (
            {
                "attributes": {"month": {"order": ["may", "jun", "jul"]}},
                "between": {"attribute": "month", "before": "may", "after": "jul"},
            },
            "no row has month jul",
        ),
        ({"metric": {"column": "late"}}, "No row where month is may has a value for late"),
        ({"metric": {"column": "even"}}, "sum of even is 0 where month is may.*mean"),
        ({"metric": {"column": "x", "per": "even"}}, "even adds up to 0 where month is may"),
    ],
)
def test_periods_that_cannot_be_compared(keys, message):
    data = sales(late=[None] * 10 + list(range(11)), even=[1, -1] * 5 + list(range(11)))
    with pytest.raises(sqlguha.InputError, match=message):
        sqlguha.mine(task_of(**keys), source=data)
