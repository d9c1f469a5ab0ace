"""Times of day and durations are amounts of time, whatever holds them."""

import json
from datetime import datetime, time, timedelta

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlguha
from tests.support.helpers import categories_of, problems, simple_task, tables

HALF_HOURS = [time(n // 2, n % 2 * 30) for n in range(48)]
DURATIONS = [timedelta(hours=hours) for hours in range(-2, 46)]
LATE = ["u"] * 24 + ["v"] * 24


def saved(table, file):
    frame = table.to_pandas()
    if file.suffix == ".csv":
        frame.to_csv(file, index=False)
    else:
        frame.to_parquet(file)
    return file


FORMS = {
    "Arrow": lambda table, folder: table,
    "pandas": lambda table, folder: table.to_pandas(),
    "objects": lambda table, folder: table.to_pandas().astype(object),
    "Polars": lambda table, folder: pl.from_arrow(table),
    "DuckDB": lambda table, folder: duckdb.connect().from_arrow(table),
    "Parquet": lambda table, folder: saved(table, folder / "t.parquet"),
    "CSV": lambda table, folder: saved(table, folder / "t.csv"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("values", "middle"), [(HALF_HOURS, "12:00:00"), (DURATIONS, "22:00:00")])
def test_times_are_cut_and_found_again(tmp_path, form, values, middle):
    table = pa.table({"x": values, "y": LATE})
    source = FORMS[form](table, tmp_path)
    run = sqlguha.mine(simple_task(attributes={"x": {"quantiles": 2}}), source=source)
    assert tables(run).keys() == {f"x(<{middle}) ⇒ y(u)", f"x(≥{middle}) ⇒ y(v)"}
    assert [row for (row,) in run.apply(table).project("succedent").fetchall()] == [
        f"y({y})" for y in LATE
    ]
    assert run.check(pd.read_csv(saved(table, tmp_path / "new.csv"))).held == 2
    [(rule_id,)] = run.rules(limit=1).project("rule_id").fetchall()
    assert all(isinstance(x, str) for x, _ in run.show(rule_id).examples.rows)
    with duckdb.connect() as connection:
        connection.register("source", table)
        assert connection.sql(run.query(rule_id)).fetchall() == [(24, 0, 0, 24)]


@pytest.mark.parametrize(
    ("values", "spec", "expected"),
    [
        ([time(10), time(8, 0, 1, 500_000)], None, {"08:00:01.5": 1, "10:00:00": 1}),
        (
            [timedelta(10), timedelta(2), timedelta(hours=26), -timedelta(minutes=1)],
            None,
            {"-00:01:00": 1, "1 day 02:00:00": 1, "2 days": 1, "10 days": 1},
        ),
        (
            HALF_HOURS,
            {"cuts": ["9:00", "17:30:00"]},
            {"<09:00:00": 18, "09:00:00–<17:30:00": 17, "≥17:30:00": 13},
        ),
        (
            DURATIONS,
            {"cuts": ["90 minutes", "1 day"], "closed": "right"},
            {"≤01:30:00": 4, ">01:30:00–1 day": 23, ">1 day": 21},
        ),
        (HALF_HOURS, {"cuts": [time(9)]}, {"<09:00:00": 18, "≥09:00:00": 30}),
        (DURATIONS, {"cuts": [timedelta(1)]}, {"<1 day": 26, "≥1 day": 22}),
        (HALF_HOURS, {"bins": 2}, {"<11:45:00": 24, "≥11:45:00": 24}),
        (HALF_HOURS, {"date_part": "hour"}, {str(hour): 2 for hour in range(24)}),
        (HALF_HOURS, {"groups": {"noon": ["12:00", "12:30"]}}, {"noon": 2, None: 46}),
        ([datetime(2024, 1, 1, 8)], {"sql": "x - date '2023-12-31'"}, {"1 day 08:00:00": 1}),
        (pa.nulls(1, pa.string()), {"cuts": ["8:00"]}, {"<08:00:00": 0, "≥08:00:00": 0, None: 1}),
    ],
)
def test_categories(values, spec, expected):
    found = categories_of(pa.table({"x": values}), spec)
    assert found == list((expected | {None: expected.get(None, 0)}).items())


def test_the_wildcard_cuts_durations_and_ranges_join(tmp_path):
    literal = {"attribute": "*", "coefficient": "interval", "size": [2, 2]}
    task = simple_task(literal, quantifiers={"founded_implication": 1})
    file = tmp_path / "rules.duckdb"
    run = sqlguha.mine(task, source=pa.table({"x": DURATIONS, "y": LATE}), store=file)
    assert tables(run).keys() == {"x(<17:00:00) ⇒ y(u)", "x(≥1 day 03:00:00) ⇒ y(v)"}
    with sqlguha.Store(file) as store:
        [(rule_id,)] = store.rules(where="succedent = 'y(v)'").project("rule_id").fetchall()
        assert "at least 1 day 03:00:00" in store.show(rule_id, rows=0).words


def test_notes_and_faults_spell_times():
    table = pa.table({"x": HALF_HOURS, "y": LATE})
    run = sqlguha.mine(simple_task(attributes={"x": {"order": ["0:00"]}}), source=table)
    assert "such as '00:30:00'" in json.dumps(run.notes)
    run = sqlguha.mine(simple_task(), source=table.take([0, 47]))
    assert "'00:30:00'" in str(run.check(table.take([0, 1, 47])))
    task = simple_task(attributes={"x": {"cuts": [8]}})
    assert 'Write times as "8:30"' in problems(task, table)["attributes.x"]
