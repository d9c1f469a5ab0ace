"""Every kind of source gives the same rules, and is left as it was."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, categories_of, cli, problems, simple_task

import sqlguha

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


@pytest.mark.parametrize("source", [42, pd.Series([1]), object()])
def test_what_is_no_table_is_refused(source):
    assert problems(simple_task(), source).keys() == {"source"}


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
