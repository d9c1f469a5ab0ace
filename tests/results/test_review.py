"""show, check, diff, apply, export and delete."""

import csv
import json
import random
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
import python_calamine

import sqlguha
from sqlguha.results import exporting
from tests.attributes.test_baskets import BASKETS, FILES
from tests.procedures.test_against_brute_force import random_case
from tests.procedures.test_family import PROCEDURES, example
from tests.support import generators
from tests.support.helpers import ROOT, SEEDS, cli, frame, simple_task, tables

LOANS = ROOT / "examples/loans.csv"
ENGINES = ["duckdb", "sqlite", "postgresql", "mysql", "spark"]
CORREL = {
    "procedure": "correl",
    "source": {"path": LOANS},
    "correlation": {"x": "age", "y": ["salary", "amount"], "direction": "either"},
    "condition": {"literals": ["district"]},
    "quantifiers": {"spearman": 0.01},
}


def task_of(procedure):
    return {"4ft": ROOT / "examples/loans.toml", "correl": CORREL}.get(procedure) or example(
        procedure
    )


def answer(query, source=None):
    with duckdb.connect() as connection:
        if source is not None:
            connection.register("source", source)
        return connection.execute(query).fetchall()


def sampled(run, count):
    rules = run.sql("select rule_id, a, b, c, d from rules order by hash(rule_id)").fetchall()
    return [(rule_id, [tuple(table)]) for rule_id, *table in rules[:count]]


@pytest.mark.parametrize("seed", range(25 * SEEDS))
def test_random_rules_are_reproduced_by_their_query_and_by_a_check(seed):
    rows, task, *_ = random_case(7000 + seed)
    run = sqlguha.mine(task, source=frame(rows))
    for rule_id, table in sampled(run, 2):
        assert answer(run.query(rule_id), frame(rows)) == table
    checked = run.check(frame(rows[::-1]))
    assert (checked.held, checked.failed) == (len(run), 0)
    columns = "rule_id, a, b, c, d"
    assert sorted(checked.rules.project(columns).fetchall()) == sorted(
        run.rules().project(columns).fetchall()
    )


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES, indirect=True)
def test_the_query_reproduces_the_counts_on_every_engine(engine):
    rng = random.Random(1)
    values = {"t": ["O'Neil", "a", "A", None], "n": [*range(40), None, None], "y": ["u", "v", "?"]}
    data = pa.table({name: rng.choices(own, k=200) for name, own in values.items()})
    engine.load("shown", data)
    keys, source = engine.keys(table="shown", missing_values=["?"])
    either = [
        {"attribute": "t", "sign": "negative"},
        {"attribute": "n", "coefficient": "cyclic", "size": [2, 2]},
    ]
    for missing, connective in (
        ("secured", "and"),
        ("optimistic", "or"),
        ("delete", "or"),
        ("known", "or"),
        ("false", "and"),
    ):
        task = simple_task(
            source=keys,
            missing=missing,
            quantifiers={"simple_deviation": 0} if missing == "optimistic" else {},
        )
        task["antecedent"] = {"literals": either, "length": [2, 2], "connective": connective}
        run = sqlguha.mine(task, source=source)
        [(rule_id, table)] = sampled(run, 1)
        assert [
            tuple(row) for row in engine.query(run.query(rule_id, source=run_source(keys, source)))
        ] == table
    shown = run.show(rule_id, source=run_source(keys, source), rows=500)
    assert (shown.examples.columns, len(shown.examples.rows)) == (["t", "n", "y"], table[0][0])


@pytest.mark.parametrize("engine", ENGINES, indirect=True)
def test_the_query_of_a_table_with_more_cells_than_a_select_list_takes(engine):
    rng = random.Random(2)
    values = {"x": [*range(48), None], "y": range(48), "set": ["p", "q"]}
    data = pa.table({name: rng.choices(options, k=600) for name, options in values.items()})
    engine.load("vals", data)  # which the query's own name must not hide
    keys, source = engine.keys(table="vals")
    task = {
        "procedure": "sdkl",
        "source": keys,
        "attributes": {name: {"order": list(range(48))} for name in "xy"},
        "table": {"rows": "x", "columns": "y"},
        "first_set": {"literals": [{"attribute": "set", "categories": ["p"]}]},
        "second_set": {"rest": True},
    }
    run = sqlguha.mine(task, source=source)
    [(rule_id,)] = run.rules().project("rule_id").fetchall()
    found = engine.query(run.query(rule_id, source=run_source(keys, source)))
    stored = run.sql(
        "select side, position, column_position, row_count from rule_counts"
        " where row_count > 0 order by all"
    )
    assert [tuple(row) for row in found] == stored.fetchall()


@pytest.mark.parametrize("engine", ENGINES, indirect=True)
def test_a_value_that_no_group_lists_is_not_known(engine):
    rng = random.Random(3)
    values = {"town": ["a", "b", "c", None], "n": [1, 2, 4, 5], "y": ["u", "v", None]}
    data = pa.table({name: rng.choices(options, k=100) for name, options in values.items()})
    engine.load("unlisted", data)
    keys, source = engine.keys(table="unlisted")
    task = {
        "procedure": "uic",
        "source": keys,
        "attributes": {"town": {"groups": {"A": ["a"], "B": ["b"]}}, "n": {"order": [1, 4, 5]}},
        "histogram": {"attribute": "y", "weights": {"u": 1}},
        "antecedent": {"literals": ["town", "n"], "length": [2, 2], "connective": "or"},
    }
    run = sqlguha.mine(task, source=source)
    [(rule_id,)] = run.rules(limit=1).project("rule_id").fetchall()
    found = engine.query(run.query(rule_id, source=run_source(keys, source)))
    known = data.to_pandas().query("town in ('a', 'b') and n != 2")
    assert tuple(found[1]) == (2, *known.y.value_counts()[["u", "v"]])
    drawn = [cell[3] for cell in run.show(rule_id, rows=0).picture.cells]
    assert [count for _, *counts in found for count in counts] == drawn


def test_a_blank_in_a_column_of_flags_is_not_known():
    data = pa.table({"milk": [1, 1, 1, 0, 0, None], "jam": [1, 0, None, 0, None, 0]})
    run = sqlguha.mine(simple_task("milk", "jam", source={"basket": "columns"}), source=data)
    [(rule_id, table)] = sampled(run, 1)
    assert answer(run.query(rule_id), data) == table == [(1, 1, 0, 1)]
    assert run.show(rule_id).words.startswith("Among the 3 baskets where milk and jam are known")


def test_the_query_of_a_histogram_of_an_item():
    task = {"procedure": "cf", "histogram": {"attribute": "milk"}}
    data = pa.table({"items": BASKETS})
    run = sqlguha.mine(task, source=data)
    [(rule_id,)] = run.rules().project("rule_id").fetchall()
    assert answer(run.query(rule_id), data) == [(3, 2)]


def test_baskets_in_one_cell_of_a_database_are_shown_but_have_no_query(sqlite_engine):
    sqlite_engine.load("cells", pa.table({"items": ["milk|jam", "milk", "tea"]}))
    keys, _ = sqlite_engine.keys(table="cells", basket={"item": "items", "separator": "|"})
    run = sqlguha.mine(simple_task("milk", "jam", source=keys))
    [(rule_id, _)] = sampled(run, 1)
    assert run.show(rule_id).counterexamples.rows == [("milk",)]
    with pytest.raises(sqlguha.InputError, match="listed in one cell"):
        run.query(rule_id)


def run_source(keys, source):
    """A stored URL has no password."""
    return source if source is not None else {k: v for k, v in keys.items() if k in ("url", "path")}


def test_the_query_reads_a_file_as_it_was_saved(tmp_path):
    lines = [
        f" {n % 3 * 1.5:.1f};{n % 30} €;{'0' + str(n % 2)};2.{n % 2 + 1}.2024".replace(".", ",", 1)
        for n in range(90)
    ]
    (tmp_path / "a.csv").write_text(
        "\ufeffSales\r\n\r\nx;p;y;day\r\n" + "\r\n".join(lines) + "\r\n;;;\r\n", "utf-8", newline=""
    )
    task = simple_task("*", "y", attributes={"m": {"column": "day", "date_part": "month"}})
    task["antecedent"]["length"] = [3, 3]
    run = sqlguha.mine(task, source=tmp_path / "a.csv")
    [(rule_id, table)] = sampled(run, 1)
    assert answer(run.query(rule_id)) == table


@pytest.mark.parametrize(
    "name", ["padded.csv", "long.csv", "cells.csv", "flags.csv", "lists.jsonl"]
)
def test_baskets_are_shown_checked_and_applied(name, tmp_path):
    text, keys = FILES[name]
    (tmp_path / name).write_text(text, "utf-8", newline="")
    task = simple_task("milk", {"attribute": "007", "sign": "negative"}, source=keys)
    run = sqlguha.mine(task, source=tmp_path / name)
    [(rule_id, table)] = sampled(run, 1)
    assert answer(run.query(rule_id)) == table == [(2, 1, 1, 1)]
    shown = run.show(rule_id)
    assert (len(shown.examples.rows), len(shown.counterexamples.rows)) == (2, 1)
    assert shown.words.startswith(
        "007 is absent in 66.7% (2 of 3) of the baskets where milk is present"
    )
    assert run.check(None).held == 1
    assert len(run.apply(None).fetchall()) == 3


def test_an_item_that_is_gone_fails_its_rules():
    run = sqlguha.mine(simple_task("milk", "*"), source=BASKETS)
    verdicts = run.check([["milk", "007"]]).rules.project("rule, holds").fetchall()
    assert sorted(verdicts) == [("milk ⇒ 007", True), ("milk ⇒ rye bread", False)]


@pytest.mark.slow
@pytest.mark.parametrize("procedure", ["4ft", "correl", *PROCEDURES])
def test_every_procedure_is_shown_checked_applied_and_reported(procedure, tmp_path):
    run = sqlguha.mine(task_of(procedure))
    row = run.rules(limit=1).to_arrow_table().to_pylist()[0]
    shown = run.show(row["rule_id"])
    counts = answer(run.query(row["rule_id"]))
    found = [count for side in counts for count in side[len(counts) > 1 :]]
    assert found == (
        [row["n"]] if procedure == "correl" else [cell[3] for cell in shown.picture.cells]
    )
    assert len(shown.examples.rows) == 5
    assert row["rule"] in str(shown)
    shown.plot(tmp_path / "rule.svg")
    assert "<svg" in (tmp_path / "rule.svg").read_text("utf-8")
    again = run.check(LOANS)
    assert (again.failed, sorted(again.rules.project("rule_id, rule").fetchall())) == (
        0,
        sorted(run.rules().project("rule_id, rule").fetchall()),
    )
    shuffled = pd.read_csv(LOANS).apply(
        lambda c: c.sample(frac=1, random_state=sum(c.name.encode())).to_numpy()
    )
    assert "no longer hold" in str(run.check(shuffled, strict=True))
    assert run.apply(LOANS, limit=1).fetchall()
    run.report(tmp_path / "r.html")
    assert row["rule_id"] in (tmp_path / "r.html").read_text("utf-8")


def test_a_check_keeps_the_stored_categories():
    old = pd.DataFrame({"x": range(100), "y": ["lo"] * 50 + ["hi"] * 50})
    task = simple_task(
        attributes={"x": {"quantiles": 2}}, quantifiers={"base": 40, "confidence": 0.9}
    )
    run = sqlguha.mine(task, source=old)
    new = pd.DataFrame({"x": [10.5, 60, 70, 80, 90], "y": ["lo", "hi", "hi", "hi", "other"]})
    found = run.check(new).rules.project("rule, holds, a, b, c, d, confidence_before").fetchall()
    assert sorted(found) == [
        ("x(<50) ⇒ y(lo)", False, 1, 0, 0, 4, 1),
        ("x(≥50) ⇒ y(hi)", False, 3, 1, 0, 1, 1),
    ]
    assert run.check(old[::2]).failed == 0  # Base is halved with the rows
    with pytest.raises(sqlguha.TaskError, match="no column 'x'"):
        run.check(old[["y"]])


def test_codes_stay_text_in_a_month_that_has_only_digits(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n7,u\nA,v\n")
    (tmp_path / "b.csv").write_text("x,y\n7,u\n7,u\n")
    assert (
        sqlguha.mine(simple_task(), source=tmp_path / "a.csv").check(tmp_path / "b.csv").held == 1
    )


def test_new_data_is_read_as_the_old_was_or_refused(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n01/02/2024,u\n13/02/2024,v\n")
    (tmp_path / "b.csv").write_text("x,y\n01/02/2024,u\n")
    checked = sqlguha.mine(simple_task(), source=tmp_path / "a.csv").check(tmp_path / "b.csv")
    assert checked.rules.filter("holds").project("rule").fetchall() == [("x(2024-02-01) ⇒ y(u)",)]
    with pytest.raises(sqlguha.InputError, match="has the name of a column"):
        sqlguha.mine(simple_task("*", "*"), source=[["item", "b"]]).check([["item", "b"]])


def test_a_python_quantifier_cannot_be_checked():
    run = sqlguha.mine(
        simple_task("purpose", "status", quantifiers={"custom": lambda a: a > 9}), source=LOANS
    )
    with pytest.raises(sqlguha.InputError, match="Python function"):
        run.check(LOANS)


def test_rules_fire_for_the_rows_that_meet_their_antecedent():
    rows, categories = generators.table(random.Random(4), 0.2)
    task = simple_task(
        {"attribute": "A", "sign": "both"}, "B", attributes={"A": {"order": categories["A"]}}
    )
    run = sqlguha.mine(task, source=frame(rows))
    expected = {
        (number, rule)
        for rule in tables(run)
        for number, row in enumerate(rows, 1)
        if row["A"] and (f"A({row['A']})" in rule) != rule.startswith("¬")
    }
    assert set(run.apply(frame(rows).drop(["B"])).project("row, rule").fetchall()) == expected


@pytest.fixture(params=["rules.duckdb", "sqlite:///rules.db"])
def two_runs(tmp_path, request):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/t.toml").write_text(
        'source.path = "../a.csv"\nantecedent.literals = ["x"]\nsuccedent.literals = ["y"]'
    )
    (tmp_path / "a.csv").write_text("id,x,y\n1,a,u\n2,a,v\n3,b,u\n4,=1+1,u\n5,d,u\n6,d,v\n")
    (tmp_path / "b.csv").write_text("id,x,y\n1,a,u\n2,a,u\n3,a,v\n4,c,u\n5,d,u\n6,d,v\n")

    def command(*arguments):
        return cli(tmp_path, *arguments, "--store", request.param)

    command("mine", "tasks/t.toml")
    command("mine", "tasks/t.toml", "--source", "b.csv")
    return command


def test_diff(two_runs):
    changes = json.loads(two_runs("diff", 1, 2, "--strict", "--format", "json")[1])
    assert {row["rule"]: row["change"] for row in changes} == {
        "x(c) ⇒ y(u)": "new",
        "x(b) ⇒ y(u)": "gone",
        "x(=1+1) ⇒ y(u)": "gone",
        "x(a) ⇒ y(u)": "stronger",
        "x(a) ⇒ y(v)": "weaker",
    }
    out = two_runs("diff", 1, 2, "--strict", "--limit", 1)[1]
    assert out.startswith("From run 1 to run 2: 1 new, 2 gone, 1 stronger, 1 weaker.")
    assert out.count("\ngone") == 1


@pytest.mark.slow
def test_the_commands(two_runs, tmp_path):
    assert two_runs("check", "--run", 1)[0] == 0
    status, out, _ = two_runs("check", "--run", 1, "--source", "b.csv", "--strict")
    assert (status, "4 of 6 rules held" in out, "x(b) ⇒ y(u)" in out) == (4, True, True)
    [rule] = json.loads(
        two_runs("rules", "--run", 1, "--where", "antecedent = 'x(b)'", "--format", "json")[1]
    )
    assert (
        "y is u in 100% (1 of 1) of the rows where x is b" in two_runs("show", rule["rule_id"])[1]
    )
    fired = two_runs(
        "apply", "--run", 1, "--key", "id", "--where", "antecedent = 'x(b)'", "--format", "csv"
    )[1]
    assert fired.splitlines()[1].startswith(f"3,{rule['rule_id']},y(u)")
    assert two_runs("report")[0] == 0
    (tmp_path / "a.csv").unlink()
    assert "give the source with --source" in two_runs("show", rule["rule_id"])[1]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["show", "r0000000000000001"], "no rule r0000000000000001"),
        (["show", "x'"], "is no rule_id"),
        (["diff", 1, 9], "no run 9"),
        (["diff", 1, 2, "--by", "lfit"], "Did you mean 'lift'"),
        (["export", "a.csv"], "never written over"),
        (["export", "x.txt"], "End its name in"),
        (["export", "no/x.csv"], "Cannot write"),
        (["report", "--output", "b.csv"], "never written over"),
        (["report", "--output", "page.txt"], "End the name"),
        (["delete", 1, 9], "no run 9"),
        (["apply", "--key", "idd"], "Did you mean 'id'"),
    ],
)
def test_faults(two_runs, arguments, remedy):
    status, _, err = two_runs(*arguments)
    assert (status, remedy in err) == (2, True), err


@pytest.fixture(scope="module")
def small_store(tmp_path_factory):
    file = tmp_path_factory.mktemp("small") / "rules.duckdb"
    sqlguha.mine(simple_task("purpose", "status", holdout={}), source=LOANS, store=file)
    with sqlguha.Store(file) as store:
        yield store


WRONG_CALLS = [
    ("rule_id", lambda store, rule: store.show(0)),
    ("rows", lambda store, rule: store.show(rule, rows="5")),
    ("rows", lambda store, rule: store.show(rule, rows=-1)),
    ("run", lambda store, rule: store.show(rule, LOANS)),
    ("rule_id", lambda store, rule: store.query(None)),
    ("file", lambda store, rule: store.show(rule, rows=0).plot(None)),
    ("strict", lambda store, rule: store.check(LOANS, strict="no")),
    ("key", lambda store, rule: store.apply(LOANS, key=["loan_id"])),
    ("where", lambda store, rule: store.apply(LOANS, where=1)),
    ("unconfirmed", lambda store, rule: store.apply(LOANS, unconfirmed="no")),
    ("old", lambda store, rule: store.diff("1", 1)),
    ("by", lambda store, rule: store.diff(1, 1, by=["lift"])),
    ("limit", lambda store, rule: store.diff(1, 1, limit="3")),
    ("file", lambda store, rule: store.export(1)),
    ("rows", lambda store, rule: store.write([(1,)], "r.csv")),
    ("file", lambda store, rule: store.report(None)),
    ("limit", lambda store, rule: store.report("r.html", limit="3")),
    ("by", lambda store, rule: store.report("r.html", by=3)),
]


@pytest.mark.parametrize(("argument", "call"), WRONG_CALLS)
def test_an_argument_of_the_wrong_type_is_named(small_store, argument, call):
    [(rule_id,)] = small_store.rules(limit=1).project("rule_id").fetchall()
    with pytest.raises(sqlguha.InputError, match=f"`{argument}` takes"):
        call(small_store, rule_id)


@pytest.mark.parametrize("source", [5, object(), {"path": 5}, [1, 2], b"a.csv"])
def test_a_source_of_the_wrong_type_is_refused(small_store, source):
    [(rule_id,)] = small_store.rules(limit=1).project("rule_id").fetchall()
    with pytest.raises(sqlguha.InputError, match="source"):
        small_store.show(rule_id, source=source)
    with pytest.raises(sqlguha.InputError, match="source"):
        small_store.apply(source)


def test_delete(two_runs):
    assert two_runs("delete", 1)[0] == 0
    query = " union ".join(f"select run_id from {v}" for v in ("runs", "rules", "categories"))
    assert two_runs("sql", query, "--format", "csv")[1].split() == ["run_id", "2"]
    two_runs("delete", 2)
    assert "holds no run" in two_runs("runs")[2]
    assert two_runs("mine", "tasks/t.toml")[0] == 0


def test_exports_are_complete_and_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "SHEET_ROWS", 2)
    run = sqlguha.mine(
        simple_task("*", "b"), source=[["=1+1", "b"], ["@x", "b"], ["-3", "b"], ["c"]]
    )
    for suffix in "csv", "json", "jsonl", "parquet", "xlsx":
        run.export(tmp_path / f"r.{suffix}")
    expected = run.rules().to_arrow_table()
    texts = expected["antecedent"].to_pylist()
    assert pd.read_parquet(tmp_path / "r.parquet").equals(expected.to_pandas())
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        found = list(csv.DictReader(file))
    assert {row["antecedent"] for row in found} == {"'=1+1", "'@x", "-3"}
    assert list(found[0]) == expected.column_names
    objects = json.loads((tmp_path / "r.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert [(row["antecedent"], row["conviction"]) for row in objects] == [
        (text, "Infinity") for text in texts
    ]
    assert [*map(json.loads, (tmp_path / "r.jsonl").read_text("utf-8").splitlines())] == objects
    with python_calamine.CalamineWorkbook.from_path(tmp_path / "r.xlsx") as book:
        sheets = [
            book.get_sheet_by_name(n, load_merged_cells=False).to_python() for n in book.sheet_names
        ]
    assert [row[2] for sheet in sheets for row in sheet[1:]] == texts
    assert len(sheets) == 2


def test_a_run_in_a_notebook_escapes_its_text():
    run = sqlguha.mine(simple_task(), source=pa.table({"x": ["<b>", "c"], "y": ["v", "u"]}))
    assert "<b>" not in run._repr_html_()
    assert "x(&lt;b&gt;) ⇒ y(v)" in run._repr_html_()


def test_a_store_of_the_first_format_opens_whole(tmp_path):
    store = tmp_path / "rules.duckdb"
    with duckdb.connect(store) as connection:
        connection.execute((ROOT / "sql/migrations/001_first.sql").read_text("utf-8"))
        connection.execute(Path(__file__).with_name("first_format.sql").read_text("utf-8"))
    shutil.copy(LOANS, tmp_path)
    before = store.read_bytes()
    listed = cli(tmp_path, "rules", "--format", "csv")[1]
    assert "purpose(debts) ⇒ status(B)" in listed
    out = cli(tmp_path, "show", listed.splitlines()[1].split(",")[1])[1]
    assert ("where purpose is debts" in out, "Mine it again" in out) == (True, True)
    assert store.read_bytes() == before
    assert sqlguha.mine(example("cf"), store=store).run_id == 2
    assert cli(tmp_path, "rules", "--run", 1, "--format", "csv")[1] == listed


def test_a_run_that_never_read_its_source_is_refused_by_name():
    task = {"procedure": "cf", "histogram": {"attribute": "x"}, "limits": {"seconds": 1e-9}}
    rows = {"x": [1, 2, 1, 2]}
    run = sqlguha.mine(task, source=pa.table(rows))
    assert run.stopped_at.endswith("while reading the source")
    with pytest.raises(sqlguha.InputError, match="stopped before it had read its source"):
        run.check(pa.table(rows))
