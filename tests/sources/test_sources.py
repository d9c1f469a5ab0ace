"""Every kind of source gives the same rules, and is left as it was."""

import re

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlguha
from tests.support.helpers import ROOT, categories_of, cli, problems, simple_task

TASK = ROOT / "examples/loans.toml"
LOANS = f"read_csv('{ROOT / 'examples/loans.csv'}')"


def rules_from(source):
    return sqlguha.mine(TASK, source=source).rules().project("rule_id, rule, a, b, c, d").fetchall()


@pytest.fixture(scope="module")
def expected():
    rules = rules_from(None)
    assert len(rules) > 50
    return rules


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    with duckdb.connect(folder / "bank.duckdb") as connection:
        connection.execute(
            f"""create table loans as from {LOANS}; create schema "odd one";
            create view "odd one"."all" as from loans; copy loans to '{folder}/loans.parquet'"""
        )
    return folder


def arrow(folder):
    return pq.read_table(folder / "loans.parquet")


SOURCES = {
    "Parquet": lambda folder: folder / "loans.parquet",
    "table": lambda folder: {"path": folder / "bank.duckdb", "table": "loans"},
    "view": lambda folder: {"path": folder / "bank.duckdb", "table": "odd one.all"},
    "URL and query": lambda folder: {
        "url": f"duckdb:///{folder}/bank.duckdb",
        "query": "from loans;",
    },
    "relation": lambda folder: duckdb.connect().sql(f"from {LOANS}"),
    "connection": lambda folder: duckdb.connect().execute(f"create table loans as from {LOANS}"),
    "Arrow": arrow,
    "Arrow stream": lambda folder: arrow(folder).to_reader(),
    "pandas": lambda folder: arrow(folder).to_pandas(),
    "pandas, nullable": lambda folder: arrow(folder).to_pandas().convert_dtypes(),
    "pandas, categorical": lambda folder: (
        arrow(folder).to_pandas().astype(dict.fromkeys(["district", "months", "age"], "category"))
    ),
    "Polars": lambda folder: pl.from_arrow(arrow(folder)),
    "Polars, lazy": lambda folder: pl.scan_parquet(folder / "loans.parquet"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_the_same_rules_as_from_csv(folder, expected, kind):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert rules_from(SOURCES[kind](folder)) == expected
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


SIZES = ["S", "M", "L"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pd.DataFrame({"x": pd.Categorical(list("LSM"), SIZES, ordered=True)}),
        lambda: pl.DataFrame({"x": list("LSM")}, {"x": pl.Enum(SIZES)}),
        lambda: pa.table({"x": pa.DictionaryArray.from_arrays([2, 0, 1], SIZES, ordered=True)}),
        lambda: duckdb.connect().sql("select unnest(['L', 'S', 'M'])::enum('S', 'M', 'L') as x"),
    ],
)
def test_ordered_types_keep_their_order(make):
    assert categories_of(make()) == [("S", 1), ("M", 1), ("L", 1), (None, 0)]


def test_nan_and_empty_text_are_unknown():
    assert categories_of(pa.table({"x": [1.0, float("nan"), None]})) == [("1", 1), (None, 2)]
    assert categories_of(pa.table({"x": ["a", "", None]})) == [("a", 1), (None, 2)]


def test_the_callers_frame_is_unchanged():
    frame = pd.DataFrame({"x": pd.cut([1, 5, 9], [0, 3, 10]), 7: list("uvv")})
    before = frame.copy(deep=True)
    assert len(sqlguha.mine(simple_task("x", "7"), source=frame)) == 2
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("query", ["delete from t returning *", "from t; drop table t"])
def test_a_query_may_only_read(query):
    connection = duckdb.connect().execute("create table t as select 1 as x, 2 as y")
    assert (
        "single SELECT"
        in problems(simple_task(source={"query": query}), connection)["source.query"]
    )
    assert connection.sql("from t").fetchall() == [(1, 2)]


def test_unknown_files_and_tables_get_the_nearest_name(folder):
    assert "'loans.parquet'" in problems(TASK, folder / "loan.parquet")["source.path"]
    source = {"path": folder / "bank.duckdb", "table": "lons"}
    assert "'loans'" in problems(TASK, source)["source.table"]


@pytest.fixture
def mined(tmp_path):
    """A folder with a CSV file, a task for a database, and a run of each."""
    (tmp_path / "q.csv").write_text("x,y\na,u\nb,v\n")
    with duckdb.connect(tmp_path / "q.duckdb") as connection:
        connection.execute(f"create table t as from '{tmp_path}/q.csv'")
    (tmp_path / "t.toml").write_text(
        '[source]\npath = "q.duckdb"\ntable = "t"\n'
        '[antecedent]\nliterals = ["x"]\n[succedent]\nliterals = ["y"]\n'
    )
    assert cli(tmp_path, "mine", "t.toml")[0] == 0
    return tmp_path


@pytest.mark.parametrize("command", [["mine", "t.toml"], ["check"], ["apply"]])
def test_only_the_tasks_own_keys_lapse_with_its_source(mined, command):
    assert cli(mined, *command, "--source", "q.csv")[0] == 0
    for key, options in {
        "query": ["--source", "q.csv", "--query", "select 1"],
        "table": ["--source", "q.csv", "--table", "t"],
        "sheet": ["--source", "q.csv", "--set", "sheet=one"],
        "delimiter": ["--set", "delimiter=;"],
    }.items():
        status, _, err = cli(mined, *command, *options)
        assert status == 2
        assert f"source.{key}: applies only to" in err


def test_a_query_that_a_relation_replaces_is_not_stored():
    relation = duckdb.connect().sql("select n as x, n as y from range(2) t(n)")
    run = sqlguha.mine(simple_task(source={"query": "from t"}), source=relation)
    assert run.sql("select task like '%from t%', rule_count from runs").fetchall() == [(False, 2)]


@pytest.mark.parametrize("data", [["q.csv"], ["q.csv", "q*.csv"], ["duckdb:///q.duckdb"]])
def test_a_task_in_another_folder_is_given_its_line(mined, data):
    (mined / "tasks").mkdir()
    task = mined / "tasks/t.toml"
    draft = cli(mined, "init", *data)[1]
    task.write_text(draft, "utf-8")
    status, _, err = cli(mined, "mine", "tasks/t.toml")
    assert status == 2
    assert "starts from the task's folder" in err
    line = err.partition("Under [source], write ")[2].strip()
    task.write_text(re.sub(r"(?m)^(path|url) = .*", line, draft), "utf-8")
    assert cli(mined, "mine", "tasks/t.toml")[0] == 0


@pytest.mark.parametrize("basket", ["lines", {"item": "item", "separator": ","}])
def test_the_column_of_items_cannot_be_grouped(tmp_path, basket):
    (tmp_path / "b.csv").write_text('item\n"jam,bun"\n"tea,bun"\njam\n')
    attributes = {"Kind": {"column": "item", "groups": {"sweet": ["jam"]}}}
    task = simple_task("Kind", "*", attributes=attributes, source={"basket": basket})
    assert "'item' holds the items" in problems(task, tmp_path / "b.csv")["attributes.Kind"]


def test_correl_on_baskets_with_a_holdout():
    rows = range(400)
    items = [["jam"] if n % 2 else ["tea"] for n in rows]
    frame = pd.DataFrame({"items": items, "p": rows, "q": [n if n % 2 else 0 for n in rows]})
    task = {
        "procedure": "correl",
        "correlation": {"x": ["p"], "y": ["q"]},
        "condition": {"literals": ["items"], "length": [1, 1]},
        "quantifiers": {"spearman": 0.01},
        "holdout": {"seed": 1},
    }
    found = sqlguha.mine(task, source=frame).rules().project("condition, coefficient, confirmed")
    assert found.fetchall() == [("jam", pytest.approx(1), True)]


@pytest.mark.parametrize(
    "arguments",
    [
        ["mine", "URL", "--target", "y"],
        ["mine", TASK, "--source", "URL"],
        ["mine", TASK, "--store", "URL"],
        ["mine", TASK, "--set", "skip=URL"],
        ["mine", TASK.with_suffix(".csv"), "URL", "--target", "y"],
        ["explain", "URL"],
        ["init", "URL"],
        ["runs", "--store", "URL"],
    ],
)
@pytest.mark.parametrize("scheme", ["duckdb://", "nosuchdb://", "sqlite://", "postgresql:/"])
def test_a_password_is_never_printed(tmp_path, arguments, scheme):
    url = f"{scheme}analyst:hunter2@/bank"
    status, out, err = cli(tmp_path, *(str(word).replace("URL", url) for word in arguments))
    assert status == 2
    assert "hunter2" not in out + err
