"""Rules beside the data: stores in PostgreSQL, MySQL and SQLite."""

import math
import subprocess
import sys
from uuid import uuid4

import pyarrow as pa
import pytest
import sqlalchemy as sa

import sqlguha
from sqlguha.store import schema
from sqlguha.store.link import Link
from tests.support.helpers import ROOT, cli, simple_task

pytestmark = pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mysql"], indirect=True)
LOANS = ROOT / "examples/loans.toml"
ODD = pa.table(
    {"x": ["a", "A", "a ", "é", "😀'%s\\"] * 9, "z": list("pqpqp") * 9, "y": list("uuvvu") * 9}
)
PRIME = simple_task(keep="prime", holdout={}) | {"antecedent": {"literals": ["x", "z"]}}
CORREL = {
    "procedure": "correl",
    "correlation": {"x": "age", "y": "salary"},
    "condition": {"literals": ["purpose"]},
    "quantifiers": {"spearman": 0.05},
}


@pytest.fixture
def prefix():
    return f"p{uuid4().hex[:8]}_"


@pytest.mark.slow
def test_a_server_store_holds_what_a_file_does(engine, prefix, tmp_path):
    url = f"{engine.admin_url}?prefix={prefix}"
    file = tmp_path / "rules.duckdb"
    for store in (url, file):
        assert sqlguha.mine(LOANS, store=store).run_id == 1
        assert sqlguha.mine(CORREL, source=LOANS.with_suffix(".csv"), store=store).run_id == 2
        assert sqlguha.mine(PRIME, source=ODD, store=store).run_id == 3
        list(sqlguha.mine_all(sorted(LOANS.parent.glob("loans-*.toml")), store=store))
    with sqlguha.Store(url) as server, sqlguha.Store(file) as local:
        rule = local.sql("select rule from deductions").fetchall()[0][0]
        assert server.why(rule, 3) == local.why(rule, 3)
        assert server.rules(1).fetchall() == local.rules(1).fetchall()
        assert math.inf in server.rules(1).df()["conviction"].tolist()
        for view in schema.public_views(local.session):
            columns = "* exclude (started_at, seconds)" if view == "runs" else "*"
            query = f"select {columns} from {view} order by all"
            rows = local.sql(query).fetchall()
            assert server.sql(query).fetchall() == rows
            assert engine.run(f"select count(*) from {prefix}{view}") == [(len(rows),)]
            assert rows
    distinct = f"select count(distinct category) from {prefix}categories where attribute = 'x'"
    assert engine.run(distinct) == [(5,)]
    assert "Loan(bad)" in cli(tmp_path, "rules", "--run", "1", "--store", url)[1]


def test_rules_join_back_to_the_table_that_they_came_from(engine, prefix):
    engine.load(f"{prefix}data", ODD)
    source = {"url": engine.admin_url, "table": f"{prefix}data"}
    run = sqlguha.mine(simple_task("z"), source=source, store=f"{engine.admin_url}?prefix={prefix}")
    found = engine.run(
        f"select r.a + r.b, count(*) from {prefix}rules r"
        f" join {prefix}rule_literals l using (run_id, rule_id)"
        f" join {prefix}data d on l.role = 'antecedent' and d.z = l.category"
        " group by rule_id, r.a, r.b"
    )
    assert len(found) == len(run)
    assert all(stored == counted for stored, counted in found)
    password = sa.make_url(engine.admin_url).password or "no password"
    assert password not in run.summary() + str(engine.run(f"select * from {prefix}runs"))


def test_a_users_table_is_never_touched(engine, prefix):
    engine.load(f"{prefix}rules", ODD)
    with pytest.raises(sqlguha.InputError, match="did not make"):
        sqlguha.mine(LOANS, store=f"{engine.admin_url}?prefix={prefix}")
    tables = sa.inspect(engine.admin).get_table_names()
    assert [table for table in tables if prefix in table] == [f"{prefix}rules"]
    assert engine.run(f"select count(*) from {prefix}rules") == [(len(ODD),)]
    if engine.name != "sqlite":
        run = sqlguha.mine(LOANS, store=f"{engine.admin_url}?schema={prefix}&prefix={prefix}")
        assert engine.run(f"select count(*) from {prefix}.{prefix}rules") == [(len(run),)]
        cascade = "cascade" if engine.name == "postgresql" else ""
        engine.run(f"drop schema {prefix} {cascade}")


@pytest.mark.slow
def test_runs_at_once_all_arrive(engine, prefix):
    command = [sys.executable, "-m", "sqlguha", "mine", LOANS, LOANS]
    command += ["--store", f"{engine.admin_url}?prefix={prefix}"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in processes] == [0] * 3
    counts = engine.run(
        f"select run_id, count(*) from {prefix}rules group by run_id order by run_id"
    )
    assert counts == [(run_id, len(sqlguha.mine(LOANS))) for run_id in range(1, 7)]


@pytest.mark.slow
def test_a_write_that_fails_leaves_no_part_and_keeps_the_run(engine, prefix, tmp_path, monkeypatch):
    url = f"{engine.admin_url}?prefix={prefix}"
    insert = Link._insert
    rules = len(sqlguha.mine(LOANS, store=url))

    def failing(self, table, rows):
        insert(self, "nowhere" if "all_runs" in table else table, rows)

    monkeypatch.setattr(Link, "_insert", failing)
    status, _, err = cli(tmp_path, "mine", LOANS, "--store", url)
    assert (status, engine.run(f"select count(*) from {prefix}rules")) == (1, [(rules,)])
    [spare] = tmp_path.iterdir()
    assert spare.name in err
    with sqlguha.Store(spare) as opened:
        assert len(opened.rules().fetchall()) == rules
