"""Frames, arrays and Parquet files give their values as they are."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlguha
from tests.support.helpers import categories_of, problems, simple_task, tables

PRAGUE = ZoneInfo("Europe/Prague")
NEW_YEAR = datetime(2024, 1, 1, tzinfo=PRAGUE)
SIZES = ["S", "M", "L"]


def counts(source, spec=None, column="x", **keys):
    """The categories in their order, and the unknown rows if there are any."""
    return [
        (name, rows) for name, rows in categories_of(source, spec, column, **keys) if name or rows
    ]


def objects(values):
    return pd.DataFrame({"x": pd.Series(values, dtype=object)})


@pytest.mark.parametrize(
    ("common", "rare", "expected"),
    [
        (1, [2.5, 0.4], [("0.4", 1), ("1", 4000), ("2.5", 1)]),
        (1, ["one"], [("1", 4000), ("one", 1)]),
        (10, [9, "NA", pd.NA], [("9", 1), ("10", 4000), (None, 2)]),
        (True, [2], [("2", 1), ("true", 4000)]),
        (0.5, [2**53 + 1], [("0.5", 4000), (str(2**53 + 1), 1)]),
        (1, [2**70], [("1", 4000), (str(2**70), 1)]),
        (np.int64(1), [np.float32(0.1)], [("0.1", 1), ("1", 4000)]),
        (Decimal("1.5"), [Decimal("1.2345")], [("1.2345", 1), ("1.5", 4000)]),
        (None, ["a"], [("a", 1), (None, 4000)]),
        ("a", [1.0, float("nan")], [("1", 1), ("a", 4000), (None, 1)]),
        (
            date(2024, 1, 2),
            [datetime(2024, 1, 2, 8), pd.NaT],
            [("2024-01-02", 4000), ("2024-01-02 08:00:00", 1), (None, 1)],
        ),
    ],
)
def test_every_object_has_a_say_in_the_type(common, rare, expected):
    assert counts(objects([common] * 2001 + rare + [common] * 1999)) == expected


@pytest.mark.slow
def test_a_column_of_objects_leaves_the_others_as_they_are():
    frame = pd.DataFrame(
        {
            "word": pd.Series(["a", np.nan], dtype=object),
            "size": pd.Categorical([2, None]),
            "sparse": pd.arrays.SparseArray([0.5, np.nan]),
            "month": pd.PeriodIndex(["2024-01", None], freq="M"),
            "seen": [NEW_YEAR, None],
            "half": np.array([0.1, np.nan], np.float16),
        }
    )
    odd = frame.assign(odd=[[1], 2], odder=[object(), 1j])
    for column, category in zip(
        frame, ["a", "2", "0.5", "2024-01", "2024-01-01", "0.1"], strict=True
    ):
        assert counts(frame, column=column) == [(category, 1), (None, 1)]
        assert counts(odd, column=column) == [(category, 1), (None, 1)]


def test_integer_column_names():
    frame = pd.DataFrame(np.arange(200).reshape(2, 100).T % 2)
    for source in (frame, frame.to_numpy()):
        assert tables(sqlguha.mine(source=source, target=1))["0(1) ⇒ 1(1)"] == (50, 0, 0, 50)


def parquet(frame, file):
    frame.to_parquet(file)
    return file


FORMS = {
    "pandas": lambda frame, file: frame,
    "pandas on Arrow": lambda frame, file: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "Arrow": lambda frame, file: pa.table(frame),
    "Arrow stream": lambda frame, file: pa.table(frame).to_reader(),
    "Parquet": parquet,
}
OTHER_FORMS = {
    "objects": lambda frame, file: frame.astype(object),
    "categorical": lambda frame, file: frame.astype("category"),
    "Polars": lambda frame, file: pl.from_pandas(frame),
}


@pytest.mark.parametrize("form", FORMS | OTHER_FORMS)
def test_a_zoned_column_keeps_its_own_clock(tmp_path, form):
    source = (FORMS | OTHER_FORMS)[form](pd.DataFrame({"x": [NEW_YEAR]}), tmp_path / "p.parquet")
    assert counts(source, {"date_part": "year"}) == [("2024", 1)]


def test_offsets_and_mixed_zones():
    west = datetime(2023, 12, 31, 23, tzinfo=timezone(-timedelta(hours=3, minutes=30)))
    assert counts(pd.DataFrame({"x": [west]})) == [("2023-12-31 23:00:00", 1)]
    in_utc = [("2023-12-31 23:00:00", 1), ("2024-01-01 02:30:00", 1)]
    assert counts(objects([west, NEW_YEAR])) == in_utc
    for instant in "2023-12-31T23:00:00Z", datetime(2023, 12, 31, 23, tzinfo=UTC), NEW_YEAR:
        found = counts(pd.DataFrame({"x": [NEW_YEAR]}), {"cuts": [instant]})
        assert found == [("<2024-01-01", 0), ("≥2024-01-01", 1)]


def test_new_data_is_read_on_the_clock_of_the_run():
    frame = pd.DataFrame({"x": [NEW_YEAR, NEW_YEAR - timedelta(1)], "y": ["u", "v"]})
    run = sqlguha.mine(simple_task(attributes={"x": {"date_part": "year"}}), source=frame)
    fired = run.apply(frame.assign(x=frame.x.dt.tz_convert(UTC))).project("row, rule").fetchall()
    assert fired == [(1, "x(2024) ⇒ y(u)"), (2, "x(2023) ⇒ y(v)")]
    with duckdb.connect() as connection:
        connection.register("source", frame)
        for (rule_id,) in run.sql("select rule_id from rules").fetchall():
            assert connection.sql(run.query(rule_id)).fetchall() == [(1, 0, 0, 1)]


def test_a_run_that_stored_no_reading_stays_in_utc(tmp_path):
    frame = pd.DataFrame({"x": [NEW_YEAR, NEW_YEAR + timedelta(1)], "y": ["u", "v"]})
    task = simple_task(attributes={"x": {"date_part": "year"}})
    file = tmp_path / "rules.duckdb"
    sqlguha.mine(task, source=frame.assign(x=frame.x.dt.tz_convert(UTC)), store=file)
    with duckdb.connect(file) as connection:
        connection.execute("delete from guha_readings")
    with sqlguha.Store(file) as store:
        assert store.apply(frame).project("succedent").fetchall() == [("y(u)",), ("y(v)",)]


@pytest.mark.parametrize("form", FORMS)
def test_an_ordered_categorical_keeps_its_order(tmp_path, form):
    frame = pd.DataFrame({"x": pd.Categorical(list("LSM"), SIZES, ordered=True)})
    assert counts(FORMS[form](frame, tmp_path / "p.parquet")) == [("S", 1), ("M", 1), ("L", 1)]


def test_the_orders_of_several_parquet_files(tmp_path):
    pl.DataFrame({"x": list("LM")}, {"x": pl.Enum(["M", "L"])}).write_parquet(
        tmp_path / "1.parquet"
    )
    pl.DataFrame({"x": list("MS")}, {"x": pl.Enum(["S", "M"])}).write_parquet(
        tmp_path / "2.parquet"
    )
    assert counts(tmp_path / "*.parquet") == [("S", 1), ("M", 2), ("L", 1)]
    pl.DataFrame({"x": list("SL")}, {"x": pl.Enum(["L", "S"])}).write_parquet(
        tmp_path / "3.parquet"
    )
    assert "differently" in problems(simple_task("x", "x"), tmp_path / "*.parquet")["source.path"]


def test_a_folder_does_not_replace_a_column(tmp_path):
    (tmp_path / "x=final").mkdir()
    pq.write_table(pa.table({"x": list("ab")}), tmp_path / "x=final/has.parquet")
    pq.write_table(pa.table({"y": list("ab")}), tmp_path / "x=final/lacks.parquet")
    assert counts(tmp_path / "x=final/has.parquet") == [("a", 1), ("b", 1)]
    assert counts(tmp_path / "x=final/lacks.parquet") == [("final", 2)]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_file_listed_twice_counts_once(tmp_path, suffix):
    for name in ("p1", "p2"):
        duckdb.execute(f"copy (select '{name}' as x, 1 as y) to '{tmp_path}/{name}.{suffix}'")
    (tmp_path / f"p3.{suffix}").symlink_to(f"p1.{suffix}")
    assert counts([tmp_path / f"p1.{suffix}", tmp_path / f"p*.{suffix}"]) == [("p1", 1), ("p2", 1)]


def test_parquet_files_need_the_same_columns_in_any_order(tmp_path):
    pq.write_table(pa.table({"x": ["a"], "y": [{"z": 1}]}), tmp_path / "1.parquet")
    pd.DataFrame({"y": [{"z": 1}], "x": ["b"]}, ["unnamed"]).to_parquet(tmp_path / "2.parquet")
    assert counts(tmp_path / "*.parquet") == [("a", 1), ("b", 1)]
    pq.write_table(pa.table({"x": ["c"]}), tmp_path / "3.parquet")
    assert "3.parquet has 'y'" in problems(simple_task(), tmp_path / "*.parquet")["source.path"]


@pytest.mark.parametrize(
    ("array", "column", "expected"),
    [
        (np.array([[1, 5], [1, 6], [2, 6]]), "1", [("5", 1), ("6", 2)]),
        (np.array([["a", "u"], ["b", "u"], ["b", "v"]]), "0", [("a", 1), ("b", 2)]),
        (np.array([[1, "u"], [2.5, None]], object), "0", [("1", 1), ("2.5", 1)]),
        (np.ma.masked_equal([[1, 5], [9, 6]], 9), "0", [("1", 1), (None, 1)]),
        (np.array([(1, "u"), (1, "v")], [("x", ">i4"), ("y", "U1")]), "x", [("1", 2)]),
        (np.zeros((50_000, 2)), "0", [("0", 50_000)]),
    ],
)
def test_an_arrays_rows_are_rows(array, column, expected):
    assert counts(array, column=column) == expected


def test_named_index_levels_are_columns():
    frame = pd.DataFrame({"id": [7, 9], "x": list("ab"), "y": list("uv")})
    indexed = frame.set_index(["id", "x"])
    run = sqlguha.mine(simple_task(), source=indexed)
    assert tables(run) == tables(sqlguha.mine(simple_task(), source=frame))
    assert run.apply(indexed, key="id").project("id").fetchall() == [(7,), (9,)]
    assert counts(frame.set_index("x", drop=False)) == [("a", 1), ("b", 1)]


def with_both_cases(form, file):
    table = pa.table({"x": ["a"], "X": ["b"], "y": ["u"]})
    pq.write_table(table, file)
    forms = {"pandas": table.to_pandas(), "Polars": pl.from_arrow(table), "Arrow": table}
    relation = duckdb.connect().sql("select 'a' as x, 'b' as X, 'u' as y")
    return (forms | {"Parquet": file, "DuckDB": relation})[form]


@pytest.mark.parametrize("form", ["pandas", "Polars", "Arrow", "Parquet", "DuckDB"])
def test_columns_that_differ_only_in_case(tmp_path, form):
    source = with_both_cases(form, tmp_path / "p.parquet")
    assert counts(source, column="x") == [("a", 1)]
    assert counts(source, column="X") == [("b", 1)]
    assert "'x', 'X' differ only in letter case" in problems(simple_task("*"), source)["source"]


@pytest.mark.parametrize("form", FORMS)
def test_a_column_can_be_declared_text(tmp_path, form):
    frame = pd.DataFrame({"x": [*range(1, 31), None]})
    found = counts(FORMS[form](frame, tmp_path / "p.parquet"), {}, text=["X"], missing_values=[2])
    codes = sorted(str(code) for code in range(1, 31) if code != 2)
    assert found == [*((code, 1) for code in codes), (None, 2)]
    task = simple_task(source={"text": ["xx"]})
    assert "Did you mean 'x'?" in problems(task, frame)["source.text"]


def test_infinite_dates_are_unknown():
    relation = duckdb.connect().sql("select unnest(['2024-01-02', 'infinity'])::date as x")
    assert counts(relation) == [("2024-01-02", 1), (None, 1)]


BASKETS = [["jam", pd.NA, "bun"], ["jam", "bun", None, float("nan"), pd.NaT], None, ["tea"]]


@pytest.mark.parametrize(
    "source",
    [
        BASKETS,
        [None, *BASKETS[:2], {"tea"}],
        pd.Series(BASKETS),
        np.array(BASKETS, object),
        pd.DataFrame({"item": BASKETS}),
        pl.Series([["jam", "bun"], ["jam", None, "bun"], None, ["tea"]]),
    ],
)
def test_baskets_with_blanks(source):
    assert tables(sqlguha.mine(simple_task("*", "bun"), source=source)) == {
        "jam ⇒ bun": (2, 0, 0, 2)
    }


def test_items_of_several_types_in_a_frame():
    frame = pd.DataFrame({"item": [[1]] * 2001 + [[2.5, "jam"]] + [(1,)] * 1999})
    assert tables(sqlguha.mine(simple_task("*", "jam"), source=frame)) == {
        "2.5 ⇒ jam": (1, 0, 0, 4000)
    }


@pytest.mark.parametrize(
    "source",
    [
        42,
        b"d.csv",
        object(),
        {"a", "b"},
        iter([["a"]]),
        [1, 2],
        [{"x": 1, "y": 2}],
        [["a"], "b"],
        np.arange(3),
        np.zeros((2, 2, 2)),
        pd.DataFrame,
        pd.DataFrame(),
        pd.Series([1]),
        pd.DataFrame({"x": [1]}).groupby("x"),
        pl.Series([1]),
        pl.LazyFrame({"x": [1]}).select("y"),
        pa.array([1]),
        pa.chunked_array([[1]]),
        pa.table([[1], [2]], names=["x", "x"]),
    ],
    ids=lambda source: type(source).__name__,
)
def test_what_is_no_table_is_refused(source):
    assert problems(simple_task(), source).keys() == {"source"}
