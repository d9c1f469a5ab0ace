"""Targets, exclusions and settings: small changes that need no task file."""

import json
import sqlite3
import tomllib

import pandas as pd
import pytest

import sqlguha
from tests.support.helpers import ROOT, cli, problems, simple_task, tables

LOANS = ROOT / "examples/loans.csv"


@pytest.fixture(scope="module")
def loans():
    return pd.read_csv(LOANS, parse_dates=["granted"])


def used(run, role):
    query = f"select distinct attribute from rule_literals where role = '{role}'"
    return {name for (name,) in run.sql(query).fetchall()}


def succedents(run):
    return {text for (text,) in run.sql("select distinct succedent from rules").fetchall()}


def stored_task(folder):
    with sqlguha.Store(folder / "rules.duckdb") as store:
        return json.loads(store.runs().project("task").fetchall()[-1][0])


@pytest.mark.slow
def test_the_first_argument_may_be_any_source(loans):
    expected = tables(sqlguha.mine(source=LOANS, target="status"))
    assert expected
    for source in loans, LOANS, str(LOANS), [LOANS], {"path": LOANS}:
        assert tables(sqlguha.mine(source, target="status")) == expected
    assert "tea ⇒ jam" in tables(sqlguha.mine([["tea", "jam"]] * 30 + [["bun"]] * 30))


@pytest.mark.slow
def test_one_category_of_the_target(loans, tmp_path):
    assert succedents(sqlguha.mine(loans, target={"status": "B"})) == {"status(B)"}
    assert succedents(sqlguha.mine(loans, target={"status": ["B", "D"]})) == {"status(B, D)"}
    assert cli(tmp_path, "mine", LOANS, "--target", "Status=B")[0] == 0
    assert stored_task(tmp_path)["succedent"]["literals"][0]["categories"] == ["B"]
    status, _, err = cli(tmp_path, "mine", LOANS, "--target", "status=E")
    assert status == 2
    assert "target: status has no 'E'" in err


def test_a_name_with_an_equals_sign_stays_a_name():
    rows = pd.DataFrame(
        {"x": [0, 1] * 40, "a=b": ["<=5", ">5"] * 40, "a": ["b", "b", "c", "c"] * 20}
    )
    assert used(sqlguha.mine(rows, target="a=b"), "succedent") == {"a=b"}
    assert succedents(sqlguha.mine(rows, target="a=b=<=5")) == {"a=b(<=5)"}
    baskets = [["tea", "size=L"]] * 30 + [["bun"]] * 30
    assert used(sqlguha.mine(baskets, target="size=L"), "succedent") == {"size=L"}


def test_a_frequent_category_can_be_the_target():
    rows = pd.DataFrame({"x": [0] * 500 + [1] * 500, "y": ["no"] * 900 + ["yes"] * 100})
    assert tables(sqlguha.mine(rows, target={"y": "no"})) == {"x(0) ⇒ y(no)": (500, 0, 400, 100)}


def test_no_target_is_dropped(tmp_path):
    assert cli(tmp_path, "mine", LOANS, "--target", "status", "--target", "months")[0] == 0
    literals = stored_task(tmp_path)["succedent"]["literals"]
    assert [literal["attribute"] for literal in literals] == ["status", "months"]


def test_columns_and_items_are_left_out(loans):
    assert {"salary", "amount"} <= used(sqlguha.mine(loans, target="status"), "antecedent")
    run = sqlguha.mine(loans, target="status", exclude=["Salary", "amount"])
    assert len(run)
    stored = {name for (name,) in run.sql("select attribute from categories").fetchall()}
    assert not {"salary", "amount"} & stored
    baskets = [["tea", "jam", "bag"]] * 30 + [["bun"]] * 30
    assert tables(sqlguha.mine(baskets, exclude="bag")).keys() == {"tea ⇒ jam", "jam ⇒ tea"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--exclude", "salry"], "exclude: no attribute or column 'salry'. Did you mean 'salary'"),
        (["--exclude", "status"], "both the target and excluded"),
        (["--with", "base"], "--with takes KEY=VALUE"),
        (["--with", "base=20"], "It belongs under [quantifiers]"),
        (["--with", "quantifiers.bse=20"], "Did you mean 'base'"),
        (["--with", "quantifiers.base.min=20"], "quantifiers.base is not a table"),
        (["--with", "antecedent=[age, job]"], "not valid TOML"),
        (["--with", "antecedent.literals[0]=age"], "A list is set as a whole"),
        (["--with", 'antecedent=["aeg"]'], "Did you mean 'age'"),
        (["--with", "procedure=sd4f"], "Did you mean 'sd4ft'"),
        (["--with", "source.sheet=1"], "source.sheet"),
        (["--store", "a.duckdb", "--store", "b.duckdb"], "--store is given twice"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, arguments, message):
    status, _, err = cli(tmp_path, "mine", LOANS, "--target", "status", *arguments)
    assert status == 2
    assert message in err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_settings_change_a_drawn_up_task(tmp_path):
    changes = [
        "quantifiers.base=20",
        "missing=false",
        'antecedent=["Age", "PURPOSE"]',
        "antecedent.length=[1, 2]",
        'attributes.Age={column="age", cuts=[40]}',
        'condition=["months"]',
        "top.k=3",
    ]
    options = [word for change in changes for word in ("--with", change)]
    assert cli(tmp_path, "mine", LOANS, "--target", "status", *options)[1].startswith("3 rules")
    task = stored_task(tmp_path)
    assert task["quantifiers"] == {"base": 20, "above_average": 0.2, "fisher": 0.05}
    assert (task["missing"], task["correction"]) == ("false", "layered")
    assert task["antecedent"]["length"] == [1, 2]
    assert tables(sqlguha.mine(task | {"top": None})) == tables(
        sqlguha.mine(
            LOANS,
            target="status",
            settings=tomllib.loads("\n".join(changes[4:6]))
            | {
                "quantifiers.base": 20,
                "missing": "false",
                "antecedent": {"literals": ["Age", "PURPOSE"], "length": [1, 2]},
            },
        )
    )


@pytest.mark.slow
def test_settings_that_name_columns_serve_a_database(loans, tmp_path):
    connection = sqlite3.connect(tmp_path / "d.db")
    loans.to_sql("loans", connection, index=False)
    connection.close()
    asked = {"target": "status", "settings": {"condition": ["purpose"], "keep": "prime"}}
    assert tables(sqlguha.mine(tmp_path / "d.db", **asked)) == tables(sqlguha.mine(loans, **asked))


def test_new_quantifiers_take_the_correction_with_them(loans):
    run = sqlguha.mine(loans, target="status", settings={"quantifiers": {"base": 200, "lift": 1.1}})
    assert run.sql("select count(*), count(p_value) from rules").fetchall() == [(len(run), 0)]
    assert "These rules are unconfirmed" in " ".join(run.notes)


def test_settings_change_a_task_file(tmp_path):
    task = ROOT / "examples/loans.toml"
    cli(tmp_path, "mine", task, "--with", "quantifiers={base=400}", "--with", "keep=prime")
    assert stored_task(tmp_path)["quantifiers"] == {"base": 400}
    out = cli(tmp_path, "explain", task, "--with", "quantifiers.base=77")[1]
    assert "base = 77" in out
    with pytest.raises(sqlguha.InputError, match="without"):
        sqlguha.mine(task, exclude="age")


@pytest.mark.slow
def test_init_takes_the_same_options(tmp_path):
    options = "--target", "status=B", "--exclude", "age", "--with", "attributes.salary.bins=3"
    text = cli(tmp_path, "init", LOANS, *options)[1]
    (tmp_path / "t.toml").write_text(text, "utf-8")
    settings = {"attributes.salary.bins": 3}
    asked = sqlguha.mine(LOANS, target={"status": "B"}, exclude="age", settings=settings)
    assert tables(sqlguha.mine(tmp_path / "t.toml")) == tables(asked) != {}


def test_a_list_stands_for_a_cedent(loans):
    short = {"antecedent": ["purpose"], "succedent": ["status"]}
    assert tables(sqlguha.mine(short, source=loans)) == tables(
        sqlguha.mine(simple_task("purpose", "status"), source=loans)
    )


def test_an_integer_names_a_column():
    rows = pd.DataFrame([[0, "u"], [1, "v"]] * 30)
    assert used(sqlguha.mine(rows, target=1), "succedent") == {"1"}


def test_arguments_of_the_wrong_type(loans):
    for arguments in (
        {"target": loans.status},
        {"target": 1.5},
        {"target": "status", "exclude": loans},
        {"target": "status", "settings": ["keep=prime"]},
        {"target": "status", "threads": "2"},
    ):
        with pytest.raises(sqlguha.InputError, match=list(arguments)[-1]):
            sqlguha.mine(loans, **arguments)
    with pytest.raises(sqlguha.InputError, match='target="y"'):
        sqlguha.mine(LOANS)
    with pytest.raises(sqlguha.InputError, match="list of tasks"):
        next(sqlguha.mine_all("a.toml"))


@pytest.mark.parametrize("table", ["quantifiers", "attributes", "succedent"])
@pytest.mark.parametrize("line", [{"correction": "holm"}, {"drop_idle_categories": True}])
def test_a_line_at_the_end_of_a_task_is_sent_to_the_top(loans, table, line):
    task = simple_task("purpose", "status", quantifiers={}, attributes={})
    task[table] |= line
    assert "above the first [table]" in problems(task, loans)[f"{table}.{next(iter(line))}"]


def test_a_declared_attribute_that_no_cedent_uses_is_pointed_out(loans):
    task = simple_task("purpose", "status", attributes={"Age": {"column": "age", "cuts": [40]}})
    assert "Age is declared, but no rule can use it" in sqlguha.mine(task, source=loans).summary()
    task["antecedent"] = ["*"]
    assert "no rule can use" not in sqlguha.mine(task, source=loans).summary()


@pytest.mark.slow
def test_json_has_the_notes_of_the_text(tmp_path):
    text = cli(tmp_path, "mine", LOANS, "--target", "status")[1]
    [entry] = json.loads(cli(tmp_path, "mine", LOANS, "--target", "status", "--format", "json")[1])
    assert entry["notes"] == [line[2:] for line in text.splitlines() if line.startswith("- ")]
    assert any("unknown value" in note for note in entry["notes"])


def test_the_summary_gives_the_group_and_the_base_rate():
    rows = pd.DataFrame({"x": [1] * 100 + [0] * 300, "y": [1] * 80 + [0] * 280 + [1] * 40})
    *_, sentence, details = sqlguha.mine(rows, target={"y": 1}).summary().splitlines()
    assert sentence == (
        " 1. y is 1 in 80% (80 of 100) of the rows where x is 1, against 30% of all rows."
    )
    assert details.startswith("    x(1) ⇒ y(1) · r")
