"""Every engine, counting in the source or here, gives what the same rows give as a frame."""

import random
import tomllib
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache

import duckdb
import pyarrow as pa
import pytest

import sqlguha
from tests.support.helpers import SHARED, needs_shared

pytestmark = [
    pytest.mark.parametrize(
        "engine", ["duckdb", "sqlite", "postgresql", "mysql", "spark"], indirect=True
    ),
    pytest.mark.parametrize("count_in", ["source", "local"]),
]
TEXTS = [
    "a",
    "A",
    "a ",
    "e",
    "é",
    "ß",
    "ss",
    "O'Neil",
    'q"',
    "a\\b",
    "50%",
    "${x}",
    "x\ny",
    "😀",
    "NULL",
]
ODD = 'a"b `c` %s {d}'


@cache
def awkward():
    rng = random.Random(4)
    rows = 300

    def column(values, kind=None):
        return pa.array(rng.choices([*values, *values, None], k=rows), kind)

    midnight = datetime(2024, 3, 9)
    hours = [timedelta(hours=5 * n, microseconds=n % 2) for n in range(40)]
    sizes = pa.array([rng.choice([0, 1, 2, None]) for _ in range(rows)], pa.int8())
    return pa.table(
        {
            "words": column([*TEXTS, "", "?"]),
            "order": column([-3, 0, 1, 2, 7, -200]),
            ODD: column([2**53, 2**53 + 1, -(2**63), 2**63 - 1]),
            "many": column(range(-40, 300, 3)),
            "ratio": column([*(n / 10 for n in range(30)), 0.1 + 0.2, 1e-7, -200.0, float("nan")]),
            "single": column([0.1, 0.7, 16777216.0, 16777218.0], pa.float32()),
            "price": column([Decimal(n) / 100 for n in range(5, 900, 35)], pa.decimal128(8, 2)),
            "paid": column([True, False]),
            "size": pa.DictionaryArray.from_arrays(sizes, ["S", "M", "L"]),
            "born": column([date(2023, 12, 25) + timedelta(11 * n) for n in range(30)]),
            "seen": column([midnight + hour for hour in hours]),
            "zoned": column([midnight.replace(tzinfo=UTC) + hour for hour in hours]),
            "blank": pa.nulls(rows, pa.int64()),
            "y": column("uv"),
        }
    )


@cache
def load(engine, name, make):
    engine.load(name, make())


def outcome(run):
    view = "correl_rules" if "coefficient" in run.rules(limit=0).columns else "rules"
    queries = [
        "select attribute, category, row_count from categories order by attribute, position",
        f"from {view} order by rule_id",
        "from rule_cells order by rule_id",
        "from rule_holdouts order by rule_id",
        "from findings order by rule_id",
        "select row_count, candidate_count, notes from runs",
    ]
    return [run.sql(query).fetchall() for query in queries]


def mine_on(engine, task, **keys):
    keys, source = engine.keys(**task.get("source", {}), **keys)
    return sqlguha.mine(task | {"source": keys}, source=source)


def each_with_y(attributes, **keys):
    antecedent = {"length": [1, 1], "literals": list(attributes)}
    declared = {name: spec for name, spec in attributes.items() if spec}
    return {
        "attributes": declared,
        "antecedent": antecedent,
        "succedent": {"literals": ["y"]},
        **keys,
    }


SHAPE = {
    "antecedent": {"literals": [{"attribute": "order", "size": [1, 2], "sign": "both"}, "paid"]},
    "succedent": {"length": [1, 2], "connective": "or", "literals": ["y", "single"]},
    "quantifiers": {"base": 10, "founded_implication": 0.4},
}
TASKS = {
    "automatic": each_with_y(
        dict.fromkeys(name for name in awkward().column_names if name not in ("size", "y"))
    ),
    "guided": each_with_y({})
    | {"antecedent": [{"attribute": "*", "coefficient": "best", "without": ["size"]}]},
    "declared": each_with_y(
        {
            "words": {"groups": {"one": ["a", "é", "ss", "a\\b"], "two": ["A", "${x}", "O'Neil"]}},
            "order": {"order": [7, 2, -3], "other": "rest"},
            "many": {"quantiles": 7, "closed": "right"},
            "ratio": {"cuts": [0.1, 0.3, 2]},
            "single": {"cuts": [0.7, 16777218]},
            "price": {"bins": 3},
            "paid": {"order": [True, False], "unknown": "open"},
            "born": {"cuts": ["2024-02-07"]},
            "seen": {"bins": 4},
            "zoned": {"cuts": ["2024-03-10 06:00:00"]},
            "blank": {"cuts": [1]},
            "Each": {"column": "price", "each_value": True},
            "Half": {"sql": "case when ratio < 0 then 0 else many * 2 end", "cuts": [0, 100]},
            "Word": {"sql": "case when many > 99 then 'big' else '' end"},
        },
        source={"missing_values": ["?", -200, "2023-12-25"]},
    ),
    "date parts": each_with_y(
        {
            f"{part} {column}": {"column": column, "date_part": part}
            for part in ("year", "quarter", "month", "day", "weekday", "hour")
            for column in ("born", "zoned")
        }
    ),
    "cubes": SHAPE | {"counting": "cubes", "condition": {"literals": ["born"]}},
    "batches": SHAPE | {"counting": "batches", "missing": "optimistic"},
    "prime": SHAPE | {"procedure": "impl", "keep": "prime"},
    "holdout": SHAPE | {"holdout": {"seed": 3}, "missing": "delete"},
    "correl": {
        "procedure": "correl",
        "correlation": {"x": ["ratio", "price"], "y": ["zoned", "many"], "direction": "either"},
        "condition": {"literals": ["words", "paid"]},
        "quantifiers": {"kendall": 0.3},
    },
}


@cache
def expected(name):
    found = outcome(sqlguha.mine(TASKS[name], source=awkward()))
    assert len(found[1]) > 10
    return found


@pytest.mark.parametrize("task", TASKS)
def test_awkward_values(engine, count_in, task):
    load(engine, "awkward", awkward)
    found = outcome(mine_on(engine, TASKS[task], table="awkward", count_in=count_in))
    for own, wanted in zip(found, expected(task), strict=True):
        assert own == wanted


def test_an_enum_keeps_its_order(engine, count_in):
    if engine.name not in ("postgresql", "mysql"):
        pytest.skip("the loader makes no enum here")
    load(engine, "awkward", awkward)
    run = mine_on(
        engine, each_with_y({"size": None}), query="select * from awkward", count_in=count_in
    )
    assert [row[1] for row in outcome(run)[0][:3]] == ["S", "M", "L"]


def test_no_rows(engine, count_in):
    load(engine, "awkward", awkward)
    query = "select * from awkward where 1 = 0"
    assert "no rows" in mine_on(engine, TASKS["declared"], query=query, count_in=count_in).summary()


@cache
def shared(file, columns="*"):
    query = f"select {columns} from read_csv('{SHARED}/data/{file}', delim = ';')"
    return lambda: duckdb.sql(query).to_arrow_table()


@needs_shared
def test_barbora(engine, count_in):
    load(engine, "barbora", shared("barbora/loans.csv"))
    file = SHARED / "cases/barbora-quality.toml"
    task = tomllib.loads(file.read_text("utf-8")) | {"source": {}}
    run = mine_on(engine, task, table="barbora", count_in=count_in)
    assert len(run) == 258
    assert outcome(run) == outcome(sqlguha.mine(file))


BERKA = """
    select loan.amount, loan.duration, loan.status, account.frequency, region
    from loan join account on loan.account_id = account.account_id
    join district on account.district_id = district.district_id -- with no ; here
"""


@needs_shared
def test_a_join_of_the_berka_tables(engine, count_in):
    makers = {name: shared(f"berka/{name}.asc") for name in ("loan", "account")}
    makers["district"] = shared("berka/district.asc", "A1 as district_id, A3 as region")
    connection = duckdb.connect()
    for name, make in makers.items():
        load(engine, name, make)
        connection.register(name, make())
    task = {"antecedent": {"literals": ["*"]}, "succedent": {"literals": ["status"]}}
    task["quantifiers"] = {"base": 10, "above_average": 0.3}
    run = mine_on(engine, task, query=BERKA, count_in=count_in)
    assert run.row_count == 682
    assert len(run) > 20
    assert outcome(run) == outcome(sqlguha.mine(task, source=connection.sql(BERKA)))
