"""The store: many runs, its views, its ready-made queries, and its safety."""

import json
import subprocess
import sys

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import sqlguha
from sqlguha.engines.local import Session
from sqlguha.logic.tables import Table
from sqlguha.quantifiers.measures import MEASURES
from sqlguha.store import files, schema, writer
from tests.support.helpers import ROOT, simple_task

LOANS = ROOT / "examples/loans.toml"
TINY = {"task": simple_task(), "source": pa.table({"x": list("aab"), "y": list("uvv")})}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Two runs, the later one on the loans."""
    path = tmp_path_factory.mktemp("store") / "rules.duckdb"
    assert sqlguha.mine(**TINY, store=path).run_id == 1
    assert sqlguha.mine(LOANS, store=path).run_id == 2
    return path


def test_a_plain_client_reads_every_run_with_its_task_and_versions(store):
    with duckdb.connect(store, read_only=True) as client:
        runs = client.sql("from runs order by run_id").df().to_dict("records")
        counts = client.sql("select count(*) from rules group by run_id order by run_id").fetchall()
        assert not client.sql("from duckdb_functions() where not internal").fetchall()
    assert [(run["rule_count"],) for run in runs] == counts
    assert [(run["status"], run["row_count"]) for run in runs] == [
        ("complete", 3),
        ("complete", 5000),
    ]
    assert json.loads(runs[1]["versions"])["sqlguha"] == sqlguha.__version__
    again = sqlguha.mine(json.loads(runs[1]["task"]), source=runs[1]["source"])
    assert (len(again),) == counts[1]


def test_the_views_measures_are_those_that_tasks_bound(store):
    with sqlguha.Store(store) as opened:
        rules = opened.sql("from rules").df()
    table = Table(*(rules[cell].to_numpy() for cell in "abcd"))
    assert np.isinf(rules["conviction"]).any()
    for name, measure in MEASURES.items():
        np.testing.assert_allclose(rules[name], measure.values(table), err_msg=name)


def best_per_succedent(found, rules):
    expected = rules.groupby("succedent")["lift"].nlargest(5)
    assert sorted(found["lift"]) == sorted(expected)


def attribute_use(found, rules):
    uses = found.set_index(["role", "attribute"])["rules"]
    assert uses["succedent", "Loan"] == len(rules)
    assert uses["antecedent", "Age"] == rules["antecedent"].str.contains("Age").sum()


def distinct_tables(found, rules):
    assert found["stands_for"].sum() == len(rules)
    assert len(found) == len(rules.drop_duplicates(["succedent", *"abcd"]))


def frontier(found, rules):
    def beaten(rule):
        rivals = rules[rules["succedent"] == rule.succedent]
        as_good = rivals[(rivals["a"] >= rule.a) & (rivals["confidence"] >= rule.confidence)]
        return ((as_good["a"] > rule.a) | (as_good["confidence"] > rule.confidence)).any()

    assert set(found["rule_id"]) == {r.rule_id for r in rules.itertuples() if not beaten(r)}


def unknown_values(found, rules):
    blanks = LOANS.with_suffix(".csv").read_text("utf-8").count(",,")
    assert found.to_numpy().tolist() == [["Salary", blanks, blanks / 5000]]


@pytest.mark.parametrize("name", schema.ready_made_queries())
def test_ready_made_query(store, name):
    assert_right = globals()[name]  # each query has a function of its name above
    with sqlguha.Store(store) as opened:
        assert_right(opened.named(name).df(), opened.rules().df())


@pytest.mark.parametrize("query", ["drop view rules", "select 1; select 2", "select nothing"])
def test_only_a_valid_select_is_run(store, query):
    with sqlguha.Store(store) as opened, pytest.raises(sqlguha.InputError):
        opened.sql(query)


def test_a_run_sees_only_itself_and_does_not_hold_the_store(tmp_path):
    first, second = (sqlguha.mine(**TINY, store=tmp_path / "s.duckdb") for _ in range(2))
    assert first.sql("select distinct run_id from rules").fetchall() == [(1,)]
    assert second.to_pandas()["run_id"].tolist() == [2, 2, 2]
    assert sqlguha.mine(**TINY, store=tmp_path / "s.duckdb").run_id == 3


def test_a_write_that_fails_halfway_leaves_no_trace(tmp_path, monkeypatch):
    path = tmp_path / "s.duckdb"
    sqlguha.mine(**TINY, store=path)
    whole = writer._rules
    monkeypatch.setattr(writer, "_rules", lambda record: whole(record) | {"no": {"x": np.ones(1)}})
    with pytest.raises(sqlguha.StoreError):
        sqlguha.mine(**TINY, store=path)
    with sqlguha.Store(path) as opened:
        run_ids = opened.sql("select run_id from runs union select run_id from rules").fetchall()
    assert run_ids == [(1,)]


def not_a_database(path):
    path.write_text("my notes")


def someone_elses(path):
    duckdb.connect(path).execute("create table rules as select 1 as x, 2 as y").close()


def from_the_future(path):
    sqlguha.mine(**TINY, store=path)
    duckdb.connect(path).execute("insert into guha_format values (999)").close()


@pytest.mark.parametrize("make", [not_a_database, someone_elses, from_the_future])
def test_a_file_that_is_not_ours_is_refused_untouched(tmp_path, make):
    make(path := tmp_path / "s.duckdb")
    before = path.read_bytes()
    with pytest.raises(sqlguha.InputError, match="another store"):
        sqlguha.mine(**TINY, store=path)
    assert path.read_bytes() == before


def test_the_source_is_never_the_store(tmp_path):
    someone_elses(path := tmp_path / "s.duckdb")
    with pytest.raises(sqlguha.InputError, match="is the source"):
        sqlguha.mine(simple_task(), source=path, store=path)


def hold_in_another_process(path):
    script = f"import duckdb; c = duckdb.connect({str(path)!r}); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    holder = subprocess.Popen([sys.executable, "-c", script], **pipes)
    holder.stdout.readline()
    return lambda: holder.communicate(b"\n")


@pytest.mark.parametrize(
    "hold",
    [
        hold_in_another_process,
        lambda path: duckdb.connect(path).close,
        lambda path: sqlguha.Store(path).close,
    ],
)
def test_a_run_is_kept_when_the_store_is_held(tmp_path, monkeypatch, hold):
    monkeypatch.setattr(files, "PATIENCE", 0.1)
    path = tmp_path / "s.duckdb"
    releases = []
    sqlguha.mine(**TINY, store=path)

    def progress(stage, share):
        if stage == "storing":
            releases.append(hold(path))

    with pytest.raises(sqlguha.StoreError, match="was saved in"):
        sqlguha.mine(**TINY, store=path, progress=progress)
    [release] = releases
    release()
    for file in (path, *tmp_path.glob("s-*.duckdb")):
        with sqlguha.Store(file) as opened:
            assert opened.sql("select count(*) from rules").fetchall() == [(3,)]
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.slow
def test_a_file_does_without_sqlalchemy(tmp_path):
    script = (
        "import sys, sqlguha\n"
        "sqlguha.mine(sys.argv[1], store='s.duckdb')\n"
        "sqlguha.delete(1, store='s.duckdb')\n"
        "assert 'sqlalchemy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, LOANS], cwd=tmp_path, check=True)


def test_a_run_is_not_disturbed_while_its_store_is_being_made(tmp_path, monkeypatch):
    """The tables of the new store appear between the two reads of a drawn-up task, and stay."""
    relations = Session.relations
    calls = []

    def with_a_store_in_the_making(session):
        calls.append(session)
        if len(calls) == 2:
            session.run("attach ':memory:' as making; create table making.guha_origins (n int)")
        return relations(session)

    monkeypatch.setattr(Session, "relations", with_a_store_in_the_making)
    loans = ROOT / "examples/loans.csv"
    settings = {"keep": "prime"}
    run = sqlguha.mine(
        source=loans, target="status", settings=settings, store=tmp_path / "s.duckdb"
    )
    assert len(calls) >= 2
    assert len(run) > 0
