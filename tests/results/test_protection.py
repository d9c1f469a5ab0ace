"""No output takes the place of a file that a run read."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.dataset
import pytest
import sqlalchemy as sa

import sqlguha
from tests.support.helpers import cli, simple_task

ROWS = "x,y\na,u\na,u\nb,v\n"
TASK = '[antecedent]\nliterals = ["x"]\n[succedent]\nliterals = ["y"]\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("d.csv", "new.csv", "unread.csv"):
        Path(name).write_text(ROWS)
    with duckdb.connect("bank.duckdb") as connection:
        connection.execute(
            """create view inner_view as from 'd.csv'; create view v as from inner_view;
            create view fresh as from 'new.csv'; create view other as from 'unread.csv';
            create macro rows_of(stem) as table from read_csv(stem || '.csv')"""
        )
    with closing(sqlite3.connect("lite.db")) as connection:
        connection.executescript("create table t as select 'a' as x, 'u' as y")
    Path("lite.csv").symlink_to("lite.db")
    return tmp_path


def assert_protected(export, file):
    before = Path(file).read_bytes()
    with pytest.raises(sqlguha.InputError, match="never written over"):
        export(file)
    assert Path(file).read_bytes() == before
    export("unread.csv")
    assert "rule_id" in Path("unread.csv").read_text()


NAMED_IN_THE_TASK = {
    "query": ({"query": "select * from 'd.csv' -- it's not 'unread.csv'"}, "d.csv"),
    "bare name": ({"query": "select * from d.csv where x <> '*'"}, "d.csv"),
    "glob": ({"query": "from read_csv(['[d]*.csv'])"}, "d.csv"),
    "view of a view": ({"path": "bank.duckdb", "table": "v"}, "d.csv"),
    "view by URL": ({"url": "duckdb:///bank.duckdb", "query": "from main.v"}, "d.csv"),
    "SQLite by URL": ({"url": "sqlite:///lite.db"}, "lite.csv"),
}


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("case", NAMED_IN_THE_TASK)
def test_what_a_task_leads_to(case, recorded):
    source, file = NAMED_IN_THE_TASK[case]
    sqlguha.mine(simple_task(), source=source, store="rules.duckdb")
    if not recorded:  # as in a run of format 3
        with duckdb.connect("rules.duckdb") as connection:
            connection.execute("delete from guha_inputs")
    with sqlguha.Store("rules.duckdb") as store:
        assert_protected(store.export, file)


FOUND_WHILE_READING = {
    "computed name": lambda: {"path": "bank.duckdb", "query": "from rows_of('d')"},
    "relation": lambda: duckdb.connect().read_csv("d.csv").filter("x <> 'z'"),
    "relation on a view": lambda: duckdb.connect("bank.duckdb").view("v"),
    "variable": lambda: (
        duckdb.connect().execute("set variable f = 'd.csv'").sql("from read_csv(getvariable('f'))")
    ),
    "connection": lambda: duckdb.connect().execute("create view v as from 'd.csv'"),
    "Polars scan": lambda: pl.scan_csv("d.csv"),
    "Arrow dataset": lambda: pyarrow.dataset.dataset("d.csv", format="csv"),
}


@pytest.mark.parametrize("case", FOUND_WHILE_READING)
def test_what_only_the_source_knows(case):
    assert_protected(
        sqlguha.mine(simple_task(), source=FOUND_WHILE_READING[case]()).export, "d.csv"
    )


def test_the_file_of_an_engine():
    engine = sa.create_engine("sqlite:///lite.db", poolclass=sa.NullPool)
    assert_protected(sqlguha.mine(simple_task(), source=engine).export, "lite.csv")


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("target", ["d.csv", "tasks/t.toml", "rules.duckdb"])
def test_links_to_the_data_the_task_and_the_store(folder, link, target):
    Path("tasks").mkdir()
    Path("tasks/t.toml").write_text(f'[source]\npath = "../d.csv"\n{TASK}')
    assert cli(folder, "mine", "tasks/t.toml")[0] == 0
    with sqlguha.Store("rules.duckdb") as store:
        [(rule_id,)] = store.rules(limit=1).project("rule_id").fetchall()
    before = Path(target).read_bytes()
    for *command, name in (
        ("export", "link.csv"),
        ("report", "--output", "link.html"),
        ("show", rule_id, "--plot", "link.svg"),
        ("apply", "--output", "link.json"),
    ):
        link(Path(name), target)
        status, _, err = cli(folder, *command, name)
        assert (status, "never written over" in err) == (2, True)
    assert Path(target).read_bytes() == before


@pytest.mark.parametrize("command", ["check", "apply"])
@pytest.mark.parametrize(
    "options",
    [
        ["--source", "n*.csv"],
        ["--set", 'path=["new.csv", "d.csv"]'],
        ["--table", "fresh"],
        ["--query", "from 'new.csv'"],
        ["--source", "duckdb:///bank.duckdb", "--table", "fresh"],
    ],
)
def test_the_new_source(folder, command, options):
    sqlguha.mine(simple_task(), source={"path": "bank.duckdb", "table": "v"}, store="rules.duckdb")
    status, _, err = cli(folder, command, *options, "--output", "new.csv")
    assert (status, "never written over" in err) == (2, True)
    assert Path("new.csv").read_text() == ROWS


def test_a_store_that_the_query_reads():
    sqlguha.mine(simple_task(), source="d.csv", store="rules.duckdb")
    query = "select attribute as x, category as y from read_duckdb('rules.duckdb', table_name = "
    with pytest.raises(sqlguha.InputError, match="is the source"):
        sqlguha.mine(
            simple_task(), source={"query": f"{query}'guha_categories')"}, store="rules.duckdb"
        )


def test_a_project_that_has_moved(folder, monkeypatch):
    Path("old").mkdir()
    Path("d.csv").rename("old/d.csv")
    cli("old", "mine", "d.csv", "--target", "y")
    Path("old").rename("moved")
    assert cli("moved", "export", "d.csv")[0] == 2
    assert Path("moved/d.csv").read_text() == ROWS
