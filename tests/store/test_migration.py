"""Stores that the released sqlguha wrote open whole, and every back end follows later formats."""

import json
import pickle
import subprocess
import sys
from collections import Counter

import duckdb
import pytest
import sqlalchemy as sa

import sqlguha
from sqlguha.procedures.fourft import FourFt
from sqlguha.store import schema, upgrading, views
from sqlguha.store.link import Link
from tests.store.scratch import ScratchStore, everywhere, on_servers
from tests.support import released
from tests.support.helpers import ROOT, cli, simple_task

pytestmark = pytest.mark.slow


def on_loans(**keys):
    return {"source": {"path": "loans.csv"}} | simple_task("purpose", "status") | keys


TWO_LITERALS = {"length": [1, 2], "literals": ["purpose", "months"]}
TASKS = {
    "blanks": on_loans(
        attributes={"Salary": {"column": "salary", "cuts": [32_000, 50_000]}},
        antecedent={"literals": ["Salary"]},
    ),
    "sd4ft": "loans-sd4ft.toml",
    "cf": "loans-cf.toml",
    "4ft": "loans.toml",
    "holdout": on_loans(quantifiers={"fisher": 0.4}, correction="fdr", holdout={}),
    "assoc": on_loans(procedure="assoc", antecedent=TWO_LITERALS, quantifiers={"fisher": 0.01}),
    "impl": on_loans(
        procedure="impl",
        succedent={"length": [1, 2], "literals": ["status", "months"]},
        quantifiers={"founded_implication": 0.5},
    ),
    "correl": {
        "source": {"path": "loans.csv"},
        "procedure": "correl",
        "correlation": {"x": "age", "y": "salary"},
        "condition": {"literals": ["purpose"]},
        "quantifiers": {"spearman": 0.05},
        "holdout": {},
    },
    "prime": {
        "source": {"path": "odd.csv"},
        "keep": "prime",
        "antecedent": {"literals": ["x", "z"]},
        "succedent": {"literals": ["y"]},
    },
    "baskets": simple_task("*", "*", source={"path": "baskets.txt", "basket": "lines"}),
    **{name: f"loans-{name}.toml" for name in ("ac4ft", "uic", "kl", "sdcf", "sdkl")},
    "none": on_loans(quantifiers={"lift": 99}),
}
RUNS = {name: run_id for run_id, name in enumerate(TASKS, 1)}
FEW = ["blanks", "sd4ft", "cf"]
NEW = simple_task("purpose", "status", source={"path": ROOT / "examples/loans.csv"})
WRITING = """
import json, pickle, sys
from sqlguha.store import schema
store, tasks, seen = sys.argv[1:]
for task in json.loads(tasks):
    run = sqlguha.mine(task, store=store)
names = schema.views(run._views.session)
with sqlguha.Store(store) as opened, open(seen, "wb") as file:
    views = {view: opened.sql(f"from {view}") for view in names}
    pickle.dump({view: (rows.columns, rows.fetchall()) for view, rows in views.items()}, file)
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = released.unpack(tmp_path_factory.mktemp("release"), "sqlguha", "sql", "examples")
    odd = "a,p,u\nA,q,u\né,p,v\n😀'%s\\,q,v\n" * 9
    (folder / "examples/odd.csv").write_text("x,z,y\n" + odd, "utf-8")
    (folder / "examples/baskets.txt").write_text("whole milk,jam\nwhole milk,bun,jam\ntea,bun\n")
    return folder


class OldStore(ScratchStore):
    """Written by the release. `seen` has each view's columns and rows as the release read them."""

    def __init__(self, release, engine, folder, tasks):
        super().__init__(engine, folder)
        chosen = json.dumps([TASKS[name] for name in tasks])
        released.run_python(release, WRITING, self.url, chosen, folder / "seen")
        self.seen = pickle.loads((folder / "seen").read_bytes())
        assert len(self.seen) == 17

    def format(self):
        return self.client("guha_format", "max(version)")[0][0]

    def released_columns(self, view):
        return ", ".join(f'"{column}"' for column in self.seen[view][0])

    def rows_in_client(self, runs):
        return {
            view: of_runs(self.client(view, self.released_columns(view)), runs)
            for view in self.seen
        }

    def assert_whole(self, runs):
        with sqlguha.Store(self.read_only_url) as opened:
            for view, (_, rows) in self.seen.items():
                found = opened.sql(f"select {self.released_columns(view)} from {view}").fetchall()
                assert of_runs(found, runs) == of_runs(rows, runs), view


def of_runs(rows, runs):
    return Counter(row for row in rows if row[0] in runs)


def assert_commands_work(old, folder, names):
    def output(*arguments, statuses=(0,)):
        status, out, err = cli(folder, *arguments, "--store", old.read_only_url)
        assert status in statuses, (arguments, err)
        return out

    for name in names:
        run = ("--run", RUNS[name])
        rules = json.loads(output("rules", *run, "--format", "json"))
        ids = sorted(rule["rule_id"] for rule in rules)
        assert "give the source" not in output("show", ids[0], *run)
        checked = json.loads(output("check", *run, "--format", "json", statuses=(0, 4)))
        assert sorted(rule["rule_id"] for rule in checked) == ids
        assert rules[0]["rule_id"] in output("apply", *run, "--limit", 1)
        output("export", "rules.json", *run)
        assert json.loads((folder / "rules.json").read_text("utf-8")) == rules
    output("report", "--run", RUNS["cf"])
    assert old.seen["cf_rules"][1][0][1] in (folder / "report.html").read_text("utf-8")
    with sqlguha.Store(old.read_only_url) as opened:
        changes = opened.diff(RUNS["blanks"], RUNS["assoc"], strict=True).df()["change"]
        assert {"new", "gone"} <= set(changes)
    _, left_out, _, _, _, prime_id = old.seen["deductions"][1][0]
    assert prime_id in output("why", left_out, "--run", RUNS["prime"])


def assert_mode_is_that_of_the_mining(old):
    """The release counted blanks against a rule, by a default that its stored task leaves out."""
    run_id = RUNS["blanks"]
    columns = "rule_id, a, b, c, d"
    with sqlguha.Store(old.read_only_url) as opened:
        stored = sorted(opened.rules(run_id).project(columns).fetchall())
        assert sorted(opened.check(None, run_id).rules.project(columns).fetchall()) == stored
        rule_id, *table = stored[0]
        shown = opened.show(rule_id, run_id).figures
        counted = duckdb.sql(opened.query(rule_id, run_id)).df().iloc[0]
        assert [shown[cell] for cell in "abcd"] == [counted[cell] for cell in "abcd"] == table
    today = sqlguha.mine(TASKS["blanks"] | {"missing": "delete"}, source=NEW["source"])
    assert dict(today.rules().project("rule_id, b").fetchall())[rule_id] < table[1]


@everywhere
def test_a_released_store_stays_whole(release, engine, tmp_path):
    old = OldStore(release, engine, tmp_path, TASKS)
    assert all(rows for _, rows in old.seen.values())
    runs = set(RUNS.values())
    in_client = old.rows_in_client(runs)

    old.assert_whole(runs)
    assert_commands_work(old, tmp_path, ["holdout", "correl", "baskets", "ac4ft", "uic"])
    assert_mode_is_that_of_the_mining(old)
    assert old.format() == 3

    added = sqlguha.mine(NEW, store=old.url)
    assert (added.run_id, old.format()) == (len(runs) + 1, schema.current_format())
    old.assert_whole(runs)
    assert old.rows_in_client(runs) == in_client
    assert old.client("rules", "run_id").count((added.run_id,)) == len(added)
    assert set(old.client("sdkl_rules", "p_value")) == {(None,)}

    sqlguha.delete(RUNS["4ft"], store=old.url)
    old.assert_whole(runs - {RUNS["4ft"]})
    for relation in (*schema.table_columns(schema.current_format()), *schema.view_columns()):
        assert (RUNS["4ft"],) not in old.client(relation, "distinct run_id"), relation
    assert_commands_work(old, tmp_path, ["impl", "sd4ft", "cf", "kl", "sdcf", "sdkl"])
    assert_mode_is_that_of_the_mining(old)


def test_the_tables_that_a_released_server_lacks_come_back_as_in_a_file(
    release, sqlite_engine, duckdb_engine, tmp_path
):
    server = OldStore(release, sqlite_engine, tmp_path, TASKS)
    file = OldStore(release, duckdb_engine, tmp_path, TASKS)
    with sqlguha.Store(server.url) as recovered, sqlguha.Store(file.url) as written:
        # A file may also keep cells that no blank touches, which `rule_cells` does without.
        for table in schema.scripts("recovery").keys() - {"guha_cells"}:
            columns = "* exclude (started_at, seconds)" if table == "guha_runs" else "*"
            query = f"select {columns} from {table} order by all"
            assert recovered.sql(query).fetchall() == written.sql(query).fetchall() != [], table


@on_servers
def test_an_upgrade_that_is_cut_short_harms_nothing_and_is_finished_later(
    release, engine, tmp_path, monkeypatch
):
    old = OldStore(release, engine, tmp_path, FEW)
    runs = {1, 2, 3}
    in_client = old.rows_in_client(runs)
    add_view = upgrading._add_view
    upload = Link.upload

    def stop_among_the_definitions(link, view, *rest):
        if view == "kl_rules":
            raise KeyboardInterrupt
        add_view(link, view, *rest)

    def stop_among_the_rows(link, relation, columns, session, run_id):
        if (relation, run_id) == ("sd4ft_rules", 2):
            raise KeyboardInterrupt
        upload(link, relation, columns, session, run_id)

    for stop in (
        (upgrading, "_add_view", stop_among_the_definitions),
        (Link, "upload", stop_among_the_rows),
    ):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(*stop)
            sqlguha.mine(NEW, store=old.url)
        assert (old.format(), old.rows_in_client(runs)) == (3, in_client)
        old.assert_whole(runs)
    sqlguha.delete(1, store=old.url)
    assert sqlguha.mine(NEW, store=old.url).run_id == 4
    old.assert_whole({2, 3})
    assert sorted(old.client("runs", "run_id")) == [(2,), (3,), (4,)]
    assert old.client("kl_rules", "count(adjusted_p_value)") == [(0,)]


@on_servers
def test_runs_at_once_upgrade_a_store_once(release, engine, tmp_path):
    old = OldStore(release, engine, tmp_path, FEW)
    command = [sys.executable, "-m", "sqlguha", "mine", ROOT / "examples/loans.toml"]
    command += ["--store", old.url]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert sorted(old.client("guha_format")) == [(3,), (schema.current_format(),)]
    assert sorted(old.client("runs", "run_id")) == [(run_id,) for run_id in range(1, 6)]
    old.assert_whole({1, 2, 3})


def test_an_upgrade_keeps_the_users_views_and_grants(release, postgresql_engine, tmp_path):
    old = OldStore(release, postgresql_engine, tmp_path, FEW)
    view = f"{old.prefix}cf_rules"
    postgresql_engine.run(
        f"create view {old.prefix}mine as select rule from {view}",
        f"grant select on {view} to public",
    )
    sqlguha.mine(NEW, store=old.url)
    assert len(old.client("mine")) == len(old.seen["cf_rules"][1])
    assert postgresql_engine.run(f"select has_table_privilege('public', '{view}', 'select')")[0][0]


LATER_MIGRATION = """
alter table guha_rules add column weight double default 0.5;
update guha_rules set weight = a + b;
create table guha_sizes (run_id integer not null, sizes bigint[]);
insert into guha_sizes
select run_id, list(n order by n) from guha_distributions group by run_id;
"""


@pytest.fixture
def later_format(monkeypatch):
    """A function that moves sqlguha on to a format with every kind of change."""
    todays_queries = views.queries
    todays_rules = FourFt.view_query

    def later_rules(procedure):
        return f"""
            select *, -a * 'inf'::double as floor
            from ({todays_rules(procedure)})
            join (select run_id, printf('r%016x', rule_key) as rule_id, weight from guha_rules)
            using (run_id, rule_id)
        """

    def later_queries():
        sizes = "select run_id, list_sum(sizes) as total from guha_sizes"
        return todays_queries() | {"sizes": sizes}

    def move_on():
        monkeypatch.setitem(schema.scripts("migrations"), "999_later", LATER_MIGRATION)
        monkeypatch.setattr(views, "queries", later_queries)
        monkeypatch.setattr(FourFt, "view_query", later_rules)

    return move_on


@everywhere
@pytest.mark.parametrize("upgraded_before", [False, True])
def test_a_later_format_is_right_for_old_runs(
    release, engine, tmp_path, later_format, upgraded_before
):
    old = OldStore(release, engine, tmp_path, FEW)
    if upgraded_before:
        sqlguha.delete(sqlguha.mine(NEW, store=old.url).run_id, store=old.url)
    weights = sorted(old.client("rules", "rule_id, a + b"))
    sizes = old.client("cf_rules", "min(run_id), sum(n)")
    later_format()

    def assert_right():
        old.assert_whole({1, 2, 3})
        with sqlguha.Store(old.read_only_url) as opened:
            rules = opened.rules(1, limit=99)
            assert sorted(rules.project("rule_id, weight").fetchall()) == weights
            assert opened.sql("from sizes").fetchall() == sizes

    assert_right()
    sqlguha.mine(ROOT / "examples/loans-sd4ft.toml", store=old.url)
    assert_right()
    assert sorted(old.client("rules", "rule_id, weight")) == weights
    assert old.client("sizes") == sizes
    assert old.client("rules", 'max("floor")')[0][0] < -1e308


@on_servers
@pytest.mark.parametrize("name", ["guha_tests", "sizes"])
def test_an_upgrade_never_takes_a_users_table(
    release, engine, tmp_path, later_format, monkeypatch, name
):
    old = OldStore(release, engine, tmp_path, ["blanks"])
    engine.run(f"create table {old.prefix}{name} as select 1 as run_id")
    before = sa.inspect(engine.admin).get_table_names()
    later_format()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sqlguha.StoreError, match=f"{name}' already.*Rename yours.*was saved in"):
        sqlguha.mine(NEW, store=old.url)
    old.assert_whole({1})
    sqlguha.delete(1, store=old.url)
    assert old.client(name) == [(1,)]
    assert sorted(sa.inspect(engine.admin).get_table_names()) == sorted(before)


def test_every_table_and_view_is_made_of_runs():
    relations = schema.table_columns(schema.current_format()) | schema.view_columns()
    assert [name for name, columns in relations.items() if "run_id" not in columns] == []
