"""Contrast rules as a user meets them: the metric's faults, the words, and every command."""

import csv
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from sqlguha.codes import table as code_tables
from tests.support.helpers import cli, problems

pytestmark = pytest.mark.quick_cases(2)
SHOP = pa.table(
    {
        "town": ["Brno"] * 4 + ["Zlín"] * 5 + [None],
        "card": ["yes", "no"] * 5,
        "spent": [10, 20, 30, 40, 1, 2, 3, 4, None, 100],
        "earlier": [9, 18, 27, 36, 1, 2, 3, 4, 5, 6],
    }
)


def task_of(metric=None, literals=("town",), **keys):
    return {
        "procedure": "contrast",
        "metric": {"column": "spent"} if metric is None else metric,
        "antecedent": {"literals": list(literals)},
        **keys,
    }


def figures(run, columns="n, total"):
    rows = run.sql(f"select rule, {columns} from contrast_rules").fetchall()
    return {rule: tuple(values) for rule, *values in rows}


def sentence(run, antecedent):
    query = f"select rule_id from contrast_rules where antecedent = '{antecedent}'"
    [(rule_id,)] = run.sql(query).fetchall()
    return str(run.show(rule_id)).splitlines()[2]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["a", "b", "c"], "holds text, not numbers"),
        ([7, 7, None], "is 7 on every row"),
        (pa.nulls(3, pa.float64()), "is blank on every row"),
        ([float("nan")] * 3, "is blank on every row"),
        ([1.0, 2.0, float("-inf")], "has the value -inf"),
        ([1.0, 2.0, 1e200], "has the value 1e+200"),
        ([date(2024, 1, day) for day in (1, 2, 3)], "holds dates"),
        ([True, False, True], "holds true and false"),
    ],
)
def test_a_useless_metric_is_refused_with_its_cause(values, cause):
    source = pa.table({"town": ["a", "b", "a"], "spent": values})
    assert problems(task_of(), source)["metric.column"].startswith(f"spent {cause}")
    with pytest.raises(sqlguha.TaskError) as caught:
        sqlguha.mine(source, metric="spent")
    assert cause in dict(caught.value.problems)["metric"]


def test_one_stray_text_in_a_file_is_named(tmp_path):
    lines = [f"{'ab'[row % 2]},{row}" for row in range(200)]
    (tmp_path / "shop.csv").write_text("\n".join(["town,spent", *lines, "a,twelve"]))
    assert "twelve" in problems(task_of(), tmp_path / "shop.csv")["metric.column"]


@pytest.mark.parametrize(
    ("keys", "key", "message"),
    [
        ({"metric": {}}, "metric.column", "is missing"),
        ({"metric": {"column": "spent", "sql": "1"}}, "metric", "Keep one"),
        ({"metric": {"column": "spend"}}, "metric.column", "Did you mean 'spent'"),
        ({"metric": {"column": " "}}, "metric.column", ""),
        ({"metric": {"sql": "sum(spent)"}}, "metric.sql", "SQL"),
        ({"metric": {"column": "spent", "per": "earlier"}}, "metric.per", "does not go with"),
        ({"metric": {"column": "spent", "minus": "spent"}}, "metric.minus", "own column"),
        ({"metric": {"column": "spent", "minus": "town"}}, "metric.minus", "holds text"),
        ({"metric": {"column": "spent", "against": "12"}}, "metric.against", "without quotes"),
        ({"metric": {"column": "spent", "against": 1e99}}, "metric.against", "a number"),
        ({"metric": {"column": "spent", "direction": "up"}}, "metric.direction", "higher"),
        ({"quantifiers": {"fisher": 0.05}}, "quantifiers.fisher", "no quantifier of contrast"),
        ({"quantifiers": {"welch": 5}}, "quantifiers.welch", "a level up to 0.5"),
        ({"quantifiers": {"mean": {"min": 3, "max": 1}}}, "quantifiers.mean", "Swap"),
        ({"correction": "holm"}, "correction", "Add welch = 0.05"),
        ({"missing": "secured"}, "missing", 'no "secured" form'),
        ({"succedent": {"literals": ["card"]}}, "succedent", "no place in contrast"),
        (
            {"metric": {"column": "spent", "against": 1}, "quantifiers": {"normal_scores": 0.1}},
            "quantifiers.normal_scores",
            "only with the rest",
        ),
    ],
)
def test_a_faulty_task_is_refused(keys, key, message):
    assert message in problems(task_of() | keys, SHOP)[key]


def test_the_wildcard_leaves_out_what_restates_the_metric():
    def used(task):
        run = sqlguha.mine(task, source=SHOP)
        return {name for (name,) in run.sql("select attribute from rule_literals").fetchall()}

    declared = {"Big": {"sql": "spent > 5"}}
    assert used(task_of(literals=["*"], attributes=declared)) == {"town", "card", "earlier"}
    assert used(task_of({"sql": "spent - earlier"}, ["*"])) == {"town", "card"}
    assert used(task_of({"column": "spent", "minus": "earlier"}, ["*"])) == {"town", "card"}
    assert used(task_of(literals=["Big"], attributes=declared)) == {"Big"}


def test_a_declared_attribute_gives_its_values_also_to_new_rows():
    declared = {"Twice": {"sql": "2 * spent", "cuts": [30]}}
    run = sqlguha.mine(task_of({"column": "Twice"}, attributes=declared), source=SHOP)
    assert figures(run) == {"town(Brno) ⇒ high Twice": (4, 200), "town(Zlín) ⇒ low Twice": (4, 20)}
    assert run.check(SHOP).held == 2
    none = task_of({"column": "Twice"}, attributes=declared, quantifiers={"base": 99})
    assert sqlguha.mine(none, source=SHOP).check(SHOP).held == 0


def test_the_sentence_says_which_rows_it_counts():
    def told(antecedent="town(Brno)", **keys):
        return sentence(sqlguha.mine(task_of(**keys), source=SHOP), antecedent)

    assert told(metric={"column": "earlier"}, literals=["card"], antecedent="card(no)") == (
        "earlier averages 13.2 in the 5 rows where card is no, against 9 in the other 5."
    )
    assert told() == (
        "Among the 8 rows where town is known and where spent is known, spent averages 25 in the "
        "4 where town is Brno, against 2.5 in the other 4."
    )
    assert told(metric={"column": "spent", "minus": "earlier"}, missing="false") == (
        "Among the 9 rows where spent and earlier are known, spent − earlier averages 2.5 in the "
        "4 where town is Brno, against the fixed value 0. A blank in town counts as being in no "
        "category."
    )


@pytest.mark.parametrize("missing", ["known", "delete", "false"])
def test_a_rules_query_gives_its_stored_figures(missing, tmp_path):
    import duckdb
    import pyarrow.parquet as pq

    pq.write_table(SHOP, tmp_path / "shop.parquet")
    task = task_of({"sql": "spent / 3", "direction": "lower"}, ["town", "card"], missing=missing)
    run = sqlguha.mine(task, source=tmp_path / "shop.parquet")
    rules = run.rules().project("rule_id, n, total, mean, rest_mean, shift, score").fetchall()
    assert len(rules) == 8
    for rule_id, *stored in rules:
        [counted] = duckdb.sql(run.query(rule_id)).fetchall()
        assert counted == pytest.approx(stored)


def test_a_large_offset_costs_no_precision():
    noise = np.random.default_rng(0).integers(100, size=400) + 9 * (np.arange(400) % 2)
    task = task_of(quantifiers={"welch": 0.5})
    p_values = []
    for offset in 0, 10**10:
        source = pa.table({"town": ["a", "b"] * 200, "spent": noise + offset})
        [(p_value,)] = figures(sqlguha.mine(task, source=source), "p_value").values()
        p_values.append(p_value)
    assert p_values[1] == pytest.approx(p_values[0], rel=1e-9)


def receipts(rows):
    rng = np.random.default_rng(0)
    has = rng.random((rows, 3)) < [0.5, 0.3, 0.04]
    items = [
        [name for name, is_in in zip(("milk", "wine", "caviar"), row, strict=True) if is_in]
        for row in has
    ]
    spent = rng.integers(20, size=rows) + has @ [0, 30, 90]
    return pa.table({"items": items, "day": rng.choice(["Sat", "Sun"], rows), "spent": spent}), has


@pytest.mark.parametrize("test", ["welch", "wilcoxon", "normal_scores"])
def test_baskets_have_a_metric_and_a_holdout(test):
    source, has = receipts(900)
    spent = source["spent"].to_numpy()
    task = task_of(literals=["*"], quantifiers={test: 0.001})
    found = figures(sqlguha.mine(task, source=source))
    for text, rows in ("caviar", has[:, 2]), ("milk ∧ wine", has[:, 0] & has[:, 1]):
        assert found[f"{text} ⇒ high spent"] == (rows.sum(), spent[rows].sum())
    run = sqlguha.mine(task | {"holdout": {"share": 0.5}}, source=source)
    query = (
        "select r.n + h.n, r.confirmed from contrast_rules r join rule_holdouts h using (rule_id)"
    )
    assert run.sql(f"{query} where antecedent = 'wine'").fetchall() == [(has[:, 1].sum(), True)]


def test_tasks_of_a_batch_that_share_a_source_keep_their_own_metrics():
    tasks = [
        task_of(),
        task_of(quantifiers={"wilcoxon": 0.4}),
        task_of(quantifiers={"normal_scores": 0.4}),
        task_of({"column": "earlier"}, quantifiers={"normal_scores": 0.4}),
        task_of({"column": "spent", "minus": "earlier"}),
        task_of({"sql": "spent + 1"}),
    ]
    together = [figures(run, "n, total, p_value") for run in sqlguha.mine_all(tasks, source=SHOP)]
    assert together == [
        figures(sqlguha.mine(one, source=SHOP), "n, total, p_value") for one in tasks
    ]
    assert all(together)


@pytest.mark.slow
@pytest.mark.parametrize("is_heavy", [False, True])
def test_a_tall_table_is_summed_alike_whether_it_is_merged_or_not(is_heavy, monkeypatch):
    if is_heavy:
        monkeypatch.setattr(code_tables, "_MOST_ADDENDS", 10)
    rng = np.random.default_rng(1)
    town, card = rng.integers(12, size=(2, 300_000))
    spent = rng.integers(1000, size=len(town))
    literals = [
        {"attribute": "town", "categories": [1, 2]},
        {"attribute": "card", "categories": [3]},
    ]
    declared = {name: {"each_value": True} for name in ("town", "card")}
    task = task_of(literals=literals, attributes=declared, counting="cubes")
    task["antecedent"]["length"] = [2, 2]
    monkeypatch.setattr("sqlguha.counting.cubes.Cubes._cost_after_merging", lambda *_: 0)
    run = sqlguha.mine(task, source=pa.table({"town": town, "card": card, "spent": spent}))
    rows = np.isin(town, [1, 2]) & (card == 3)
    assert list(figures(run).values()) == [(rows.sum(), spent[rows].sum())]


def test_new_rows_may_be_blank_constant_or_without_the_metric():
    run = sqlguha.mine(task_of(quantifiers={"welch": 0.05}), source=SHOP)
    for values in pa.nulls(10, pa.int64()), [5] * 10:
        assert run.check(SHOP.set_column(2, "spent", [values])).unclear == len(run) == 1
    assert len(run.apply(SHOP.select(["town"])).fetchall()) == 4


def test_a_question_takes_the_columns_own_spelling():
    source, _ = receipts(400)
    assert figures(sqlguha.mine(source, metric="SPENT"))["wine ⇒ high spent"]


def test_a_test_that_the_user_names_replaces_the_drawn_up_one():
    source, _ = receipts(400)
    run = sqlguha.mine(source, metric="spent", settings={"quantifiers.wilcoxon": 0.01})
    assert "Chose wilcoxon = 0.01, effect_size = 0.1" in run.summary()
    assert len(run) > 0


@pytest.mark.slow
def test_every_command_serves_contrast_rules(tmp_path):
    def printed(*arguments, status=0):
        code, out, err = cli(tmp_path, *arguments)
        assert (code or 0) == status, err
        return out

    printed("example")
    with (tmp_path / "loans.csv").open() as file:
        rows = list(csv.DictReader(file))
    with (tmp_path / "next.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in rows:
            writer.writerow(
                row | {"amount": int(row["amount"]) // (1 + 9 * (row["purpose"] == "home"))}
            )
    finding = "amount averages 235,541 in the 1,242 rows where purpose is home, against 117,259"
    (tmp_path / "drawn.toml").write_text(printed("init", "loans.csv", "--metric", "amount"))
    assert "normal_scores = 0.05" in printed("explain", "drawn.toml")
    assert finding in printed("mine", "drawn.toml")
    assert "it now points the other way" in printed("check", "--source", "next.csv", status=4)
    assert "purpose(home) ⇒ high amount" in printed("apply", "--source", "next.csv")
    printed("export", "rules.csv")
    assert "292542000" in (tmp_path / "rules.csv").read_text("utf-8-sig")
    printed("report", "--output", "rules.html")
    assert (tmp_path / "rules.html").stat().st_size > 10_000
    printed("mine", "drawn.toml", "--source", "next.csv")
    assert "reversed" in printed("diff", "1", "2")
