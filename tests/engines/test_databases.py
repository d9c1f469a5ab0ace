"""Reaching a database: names, secrets, snapshots, faults, and each engine's own types."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sa

import sqlguha
from sqlguha.engines import registry
from sqlguha.engines.database import Database
from tests.support import engines
from tests.support.helpers import categories_of, cli, problems, simple_task, tables

ALCHEMY = pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mysql"], indirect=True)
SERVERS = pytest.mark.parametrize("engine", ["postgresql", "mysql"], indirect=True)
SMALL = pa.table({"x": list("aaab"), "y": list("uuvv")})
RULES = {"x(a) ⇒ y(u)": (2, 1, 0, 1), "x(a) ⇒ y(v)": (1, 2, 1, 0), "x(b) ⇒ y(v)": (1, 0, 1, 2)}


def loaded(engine, table=SMALL):
    engine.load(name := f"t{uuid4().hex[:8]}", table)
    return name


def mined(engine, task=None, progress=None, **keys):
    keys, source = engine.keys(**keys)
    return sqlguha.mine(
        (task or simple_task()) | {"source": keys}, source=source, progress=progress
    )


@ALCHEMY
def test_tables_views_schemas_and_engines(engine):
    table = loaded(engine)
    url = engine.source["url"]
    engine.run(f"create view v{table} as select * from {table}")
    schema = {"sqlite": "main", "postgresql": "public"}.get(engine.name, sa.make_url(url).database)
    for name in (table.upper(), f"v{table}", f"{schema}.{table}"):
        assert tables(mined(engine, table=name)) == RULES
    own = sa.create_engine(url)
    for _ in range(2):
        run = sqlguha.mine(simple_task(source={"table": table}), source=own)
        assert tables(run) == RULES
    assert own.pool.checkedout() == 0
    own.dispose()
    assert (
        f"'{table}'"
        in problems(simple_task(), engine.source | {"table": table + "x"})["source.table"]
    )


def test_an_sqlite_file_by_its_path_and_one_in_memory(tmp_path):
    memory = sa.create_engine("sqlite://")
    SMALL.to_pandas().to_sql("t", memory, index=False)
    assert tables(sqlguha.mine(simple_task(), source=memory)) == RULES
    with memory.connect() as connection:
        connection.exec_driver_sql("vacuum into ?", (str(path := tmp_path / "a b?%41#.db"),))
    memory.dispose()
    before = path.read_bytes()
    assert tables(sqlguha.mine(simple_task(), source=path)) == RULES
    assert "no file" in problems(simple_task(), f"sqlite:///{tmp_path}/none.db")["source.url"]
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.fixture
def servers_unknown():
    """Has sqlguha forget the engines that SQLAlchemy reaches, which then take the generic path."""
    forgotten = [registry.unregister(name) for name in ("postgresql", "mysql", "sqlite")]
    yield
    for connector in forgotten:
        registry.register(connector)


@ALCHEMY
@pytest.mark.usefixtures("servers_unknown")
def test_an_engine_that_sqlguha_does_not_know_is_copied(engine):
    table = loaded(engine)
    given = sa.create_engine(engine.source["url"], poolclass=sa.NullPool)
    assert tables(sqlguha.mine(simple_task(source={"table": table}), source=given)) == RULES
    task = simple_task(source={"table": table, "count_in": "source"})
    assert '"local"' in problems(task, given)["source.count_in"]


@ALCHEMY
@pytest.mark.parametrize(
    "query",
    ["delete from {0} returning *", "select * from {0}) t; commit; delete from {0}; select (1"],
)
def test_even_an_owner_cannot_write_through_a_query(engine, query):
    table = loaded(engine)
    assert problems(simple_task(), {"url": engine.admin_url, "query": query.format(table)})
    assert engine.run(f"select count(*) from {table}") == [(4,)]


@ALCHEMY
def test_all_faulty_expressions_are_reported(engine):
    attributes = {"A": {"sql": "nosuch + 1"}, "B": {"sql": "upper(x)"}, "C": {"sql": "x +"}}
    task = simple_task("B", attributes=attributes)
    assert list(problems(task, engine.source | {"table": loaded(engine)})) == [
        "attributes.A",
        "attributes.C",
    ]


@SERVERS
@pytest.mark.parametrize("form", ["in the URL", "a variable", "an option", "the whole URL"])
def test_a_password_reaches_only_the_driver(engine, tmp_path, monkeypatch, form):
    table = loaded(engine)
    url = engine.source["url"]
    password = sa.make_url(url).password
    monkeypatch.setenv("SECRET", url if form == "the whole URL" else password)
    url = {
        "in the URL": url,
        "a variable": url.replace(password, "${SECRET}"),
        "an option": url.replace(f":{password}", "") + f"?password={password}",
        "the whole URL": "${SECRET}",
    }[form]
    status, draft, err = cli(tmp_path, "init", url, "--table", table)
    (tmp_path / "t.toml").write_text(draft, "utf-8")
    said = [
        (status, draft, err),
        cli(tmp_path, "mine", url, "--table", table, "--target", "y"),
        cli(tmp_path, "explain", "t.toml", "--source", url),
        cli(tmp_path, "runs", "--format", "json"),
    ]
    assert [status for status, *_ in said] == [0] * 4
    assert password not in str(said)
    assert password.encode() not in (tmp_path / "rules.duckdb").read_bytes()
    assert "${" in json.loads(json.loads(said[-1][1])[0]["task"])["source"]["url"]


@SERVERS
@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2?x=1"])
def test_a_wrong_password_is_explained_and_not_shown(engine, tmp_path, password):
    url = engine.source["url"].replace(sa.make_url(engine.source["url"]).password, password)
    status, out, err = cli(tmp_path, "mine", url, "--table", "t", "--target", "y")
    assert (status, out) == (2, "")
    assert "password" in err
    assert "hun" not in err
    assert "ter2" not in err


def test_a_missing_driver_or_variable_gets_its_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    assert 'pip install "pymysql"' in problems(simple_task(), "mysql://127.0.0.1/x")["source.url"]
    assert (
        "variable NO_SUCH"
        in problems(simple_task(), "mysql://a:${NO_SUCH}@127.0.0.1/x")["source.url"]
    )


def once_searching(action):
    """A progress callback that acts after the categories were counted, and before the rules."""
    waiting = [action]
    return lambda stage, _: stage.startswith("antecedents") and waiting and waiting.pop()()


IN_SOURCE = simple_task(counting="cubes")


@ALCHEMY
def test_all_queries_see_one_snapshot(engine, tmp_path):
    if engine.name == "sqlite":
        # The mode stays with the file, and would spoil other tests' locks.
        engine = engines.sqlite(tmp_path)
        engine.run("pragma journal_mode = wal")
    table = loaded(engine)
    change = once_searching(lambda: engine.run(f"update {table} set x = 'b'"))
    assert tables(mined(engine, IN_SOURCE, change, table=table, count_in="source")) == RULES
    assert engine.run(f"select distinct x from {table}") == [("b",)]


@pytest.mark.parametrize(
    "change",
    [
        "set x = 'b'",
        "set y = case when x = 'a' and y = 'u' and n = 1 then 'v' when x = 'b' then 'u' else y end",
    ],
)
def test_without_a_snapshot_a_change_is_an_error(mysql_engine, change):
    """The second change keeps every column's own counts."""
    table = loaded(mysql_engine, SMALL.append_column("n", [[1, 2, 3, 4]]))
    mysql_engine.run(f"alter table {table} engine = MyISAM")
    progress = once_searching(lambda: mysql_engine.run(f"update {table} {change}"))
    with pytest.raises(sqlguha.SqlguhaError, match="changed while it was read"):
        mined(mysql_engine, IN_SOURCE, progress, table=table, count_in="source")


def busy(engine):
    """The ids of the reader's connections that are in the middle of a slow query."""
    user = sa.make_url(engine.source["url"]).username
    return engine.run(
        f"select pid from pg_stat_activity where usename = '{user}' and wait_event = 'PgSleep'"
        if engine.name == "postgresql"
        else f"select id from information_schema.processlist"
        f" where user = '{user}' and state = 'User sleep'"
    )


def until(condition):
    deadline = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def slow_query(engine):
    pause = "pg_sleep(60)::text = ''" if engine.name == "postgresql" else "sleep(60) = 0"
    return f"select * from {loaded(engine)} where {pause}"


@SERVERS
@pytest.mark.parametrize("count_in", ["source", "local"])
def test_ctrl_c_cancels_the_query_on_the_server(engine, tmp_path, count_in):
    arguments = ["mine", engine.source["url"], "--target", "y", "--query", slow_query(engine)]
    with subprocess.Popen(
        [sys.executable, "-m", "sqlguha", *arguments, f"--set=count_in={count_in}"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        until(lambda: busy(engine))
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    time.sleep(0.2)
    assert not busy(engine)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_stops_sqlite(sqlite_engine):
    endless = (
        "with recursive n(x) as (select 1 union all select x + 1 from n) select x, x as y from n"
    )
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        mined(sqlite_engine, query=endless)
    signal.signal(signal.SIGINT, before)


@SERVERS
def test_a_dropped_connection_stores_nothing(engine, tmp_path):
    kill = "select pg_terminate_backend({})" if engine.name == "postgresql" else "kill {}"
    query = slow_query(engine)
    killer = threading.Thread(
        target=lambda: engine.run(kill.format(until(lambda: busy(engine))[0][0]))
    )
    killer.start()
    status, _, err = cli(tmp_path, "mine", engine.source["url"], "--target", "y", "--query", query)
    killer.join()
    assert status == 1
    assert "Nothing was stored" in err
    assert not list(tmp_path.iterdir())


@SERVERS
def test_a_statement_time_out_is_named(engine):
    option = {
        "postgresql": "options=-cstatement_timeout%3D300",
        "mysql": "init_command=set+max_statement_time%3D0.3",
    }[engine.name]
    source = {"url": f"{engine.source['url']}?{option}", "query": slow_query(engine)}
    with pytest.raises(sqlguha.DatabaseError, match=r"statement[ _]time"):
        sqlguha.mine(simple_task(), source=source)


@pytest.mark.slow
@ALCHEMY
@pytest.mark.parametrize("columns", [3, 24])
def test_only_counts_cross_and_auto_says_why(engine, monkeypatch, columns):
    rng = np.random.default_rng(0)
    data = pa.table({f"x{n}": rng.integers(3, size=12_000) for n in range(columns)})
    task = {"antecedent": {"length": [1, 1], "literals": ["*"]}, "succedent": {"literals": ["x0"]}}
    table = loaded(engine, data)
    returned = []
    rows = Database.rows
    told = str(sqlguha.explain(task, source=engine.source | {"table": table}))
    assert "by cost: copying 12,000 rows" in told
    pushed = sqlguha.explain(task, source=engine.source | {"table": table, "count_in": "source"})
    assert engine.run(pushed.sql)
    spool = Database.spooled

    def counted(self, sql):
        returned.extend(found := rows(self, sql))
        return found

    def spooled(self, local, sql, types):
        counted(self, sql)
        return spool(self, local, sql, types)

    monkeypatch.setattr(Database, "rows", counted)
    monkeypatch.setattr(Database, "spooled", spooled)
    run = mined(engine, task, table=table, count_in="source")
    assert tables(run) == tables(sqlguha.mine(task, source=data))
    assert 0 < len(returned) < 12_000 / 1.5


DURATIONS = {"-00:01:00": 1, "03:00:00": 1, "1 day 02:00:00": 2}
OWN_TYPES = {
    "postgresql": [
        ("time", "('10:00'), ('8:00:01.5')", {"08:00:01.5": 1, "10:00:00": 1}),
        ("timetz", "('8:00+02')", {"08:00:00": 1}),
        ("interval", "('26 hours'), ('1 day 2:00'), ('-1 minute'), ('3:00')", DURATIONS),
        ("char(4)", "('a'), ('a  '), ('A')", {"A": 1, "a": 2}),
        ("text collate folded", "('é'), ('e'), ('E')", {"E": 1, "e": 1, "é": 1}),
        ("numeric", "(1.50), (1.5), ('NaN'), (1e-9)", {"0.000000001": 1, "1.5": 2, None: 1}),
        ("date", "('2024-01-02'), ('infinity')", {"2024-01-02": 1, None: 1}),
        ("float8", "(0), ('-0'), ('Infinity')", {"0": 2, "inf": 1}),
        ("uuid", f"('{'0' * 32}')", {"00000000-0000-0000-0000-000000000000": 1}),
    ],
    "mysql": [
        ("time", "('26:00'), ('1 2:00'), ('-0:01'), ('3:00')", DURATIONS),
        ("time(6)", "('10:00'), ('8:00:01.5')", {"08:00:01.5": 1, "10:00:00": 1}),
        ("varchar(4) charset latin2", "('č'), ('c'), ('c ')", {"c": 1, "c ": 1, "č": 1}),
        ("tinyint(1)", "(0), (1), (5)", {"0": 1, "1": 1, "5": 1}),
        ("bit(1)", "(0), (1)", {"false": 1, "true": 1}),
        ("bigint unsigned", f"(0), ({2**64 - 1})", {"0": 1, str(2**64 - 1): 1}),
        ("tinyint unsigned", "(0), (3)", {"0": 1, "3": 1}),
        ("date", "('2024-01-02'), ('0000-00-00')", {"2024-01-02": 1, None: 1}),
        ("decimal(30, 12)", "(0), (0.0000001)", {"0": 1, "0.0000001": 1}),
        ("year", "(2020), (2024)", {"2020": 1, "2024": 1}),
    ],
    "sqlite": [
        ("text", "('10:00'), ('8:00:01.5'), ('NA')", {"08:00:01.5": 1, "10:00:00": 1, None: 1}),
        ("text", "('10'), (' 9'), ('-1'), ('NA'), ('')", {"-1": 1, "9": 1, "10": 1, None: 2}),
        ("text", "('10'), ('9.5'), ('1e-2')", {"0.01": 1, "9.5": 1, "10": 1}),
        ("", "(10), ('10'), ('9')", {"9": 1, "10": 2}),
        ("text", "('007'), ('10'), ('9')", {"007": 1, "10": 1, "9": 1}),
        ("text", "('3.1'), ('3.10'), ('10')", {"10": 1, "3.1": 1, "3.10": 1}),
        ("text", f"('{10**20}'), ('{10**20 + 1}')", {str(10**20): 1, str(10**20 + 1): 1}),
        ("text", "('1.2.3'), ('1e'), ('-'), ('0x10')", {"-": 1, "0x10": 1, "1.2.3": 1, "1e": 1}),
        ("date", "('2023-02-30'), ('2023-02-28')", {"2023-02-28": 1, "2023-02-30": 1}),
        ("date", "('0000-01-01'), ('2023-13-01')", {"0000-01-01": 1, "2023-13-01": 1}),
        ("", "('2023-01-01 24:00:00.000000')", {"2023-01-01 24:00:00.000000": 1}),
        ("text collate nocase", "('a'), ('A')", {"A": 1, "a": 1}),
        ("", "(10), (9.5), (''), ('NA')", {"9.5": 1, "10": 1, None: 2}),
        ("", "(10), ('ten')", {"10": 1, "ten": 1}),
        ("text", "('2024-01-02T03:00:00+02:00'), ('2024-01-02 01:00')", {"2024-01-02 01:00:00": 2}),
        ("text", "('a' || char(0) || 'b'), ('a' || char(13))", {"a\0b": 1, "a\r": 1}),
    ],
}


@pytest.mark.parametrize(
    ("engine", "sql_type", "rows", "expected"),
    [(name, *case) for name, cases in OWN_TYPES.items() for case in cases],
    indirect=["engine"],
)
def test_an_engines_own_types(engine, sql_type, rows, expected):
    if "folded" in sql_type:
        engine.run(
            "create collation folded (provider = icu, locale = 'und-u-ks-level1',"
            " deterministic = false)"
        )
    table = f"t{uuid4().hex[:8]}"
    engine.run(f"create table {table} (x {sql_type})", f"insert into {table} values {rows}")
    for count_in in ("source", "local"):
        found = categories_of(None, **engine.source, table=table, count_in=count_in)
        assert found == list((expected | {None: expected.get(None, 0)}).items())


def with_rows(engine, columns, rows):
    table = f"t{uuid4().hex[:8]}"
    engine.run(f"create table {table} ({columns})", f"insert into {table} values {', '.join(rows)}")
    return engine.source | {"table": table}


def test_numbers_in_an_sqlite_text_column_are_cut_as_in_a_file(sqlite_engine):
    source = with_rows(sqlite_engine, "x text", (f"('{n}')" for n in range(100)))
    assert categories_of(source) == categories_of(pa.table({"x": range(100)}))
    assert categories_of(source, {"sql": "substr(x, 1, 1)"})[:2] == [("0", 1), ("1", 11)]


def test_items_in_an_sqlite_text_column_keep_their_spelling(sqlite_engine):
    source = with_rows(sqlite_engine, "id text, item text", ["('1', '3.10')", "('1', '4.0')"])
    task = simple_task("3.10", "4.0", source={"basket": {"id": "id", "item": "item"}})
    assert list(tables(sqlguha.mine(task, source=source))) == ["3.10 ⇒ 4.0"]


def test_an_impossible_date_in_sqlite_is_named(sqlite_engine):
    source = with_rows(
        sqlite_engine, "x date", (f"('2023-02-{n:02}')" for n in (*range(1, 29), 30))
    )
    [problem] = problems(simple_task("x", "x"), source).values()
    assert "it holds dates, but also '2023-02-30'" in problem
    found = categories_of(source, {"cuts": ["2023-02-11"]}, missing_values=["2023-02-30"])
    assert found == [("<2023-02-11", 10), ("≥2023-02-11", 18), (None, 1)]


@ALCHEMY
@pytest.mark.parametrize("count_in", ["source", "local"])
def test_a_column_can_be_declared_text(engine, count_in):
    source = with_rows(engine, "x integer", ["(9)", "(10)", "(-1)"]) | {"count_in": count_in}
    found = categories_of(source, text=["x"], missing_values=[-1])
    assert found == [("10", 1), ("9", 1), (None, 1)]


@ALCHEMY
@pytest.mark.parametrize("count_in", ["source", "local"])
def test_times_of_day_are_cut_and_found_again(engine, count_in):
    rows = (f"('{n // 2}:{n % 2 * 3}0:00', '{'uv'[n >= 24]}')" for n in range(48))
    source = with_rows(engine, "x time, y text", rows) | {"count_in": count_in}
    assert categories_of(source, {"cuts": ["8:30"]}, missing_values=[0, "23:30"]) == [
        ("<08:30:00", 17),
        ("≥08:30:00", 30),
        (None, 1),
    ]
    assert categories_of(source, {"bins": 2})[0] == ("<11:45:00", 24)
    assert categories_of(source, {"date_part": "hour"})[:-1] == [(str(n), 2) for n in range(24)]
    run = sqlguha.mine(simple_task(attributes={"x": {"quantiles": 2}}), source=source)
    assert set(tables(run)) == {"x(<12:00:00) ⇒ y(u)", "x(≥12:00:00) ⇒ y(v)"}
    assert run.check(source).held == 2
    for (rule_id,) in run.sql("select rule_id from rules").fetchall():
        assert engine.query(run.query(rule_id, source=source)) == [(24, 0, 0, 24)]
        assert all(":" in row[0] for row in run.show(rule_id, source=source).examples.rows)


def test_columns_that_differ_only_in_case_stay_apart(postgresql_engine):
    source = with_rows(postgresql_engine, 'x text, "X" text', ["('a', 'b')", "('c', 'd')"])
    run = sqlguha.mine(simple_task("x", "X"), source=source)
    assert set(tables(run)) == {"x(a) ⇒ X(b)", "x(c) ⇒ X(d)"}
    assert run.check(source).held == 2


@pytest.mark.usefixtures("servers_unknown")
def test_the_types_of_an_engine_that_sqlguha_does_not_know(postgresql_engine):
    blank = "00000000-0000-0000-0000-000000000000"
    source = with_rows(
        postgresql_engine,
        "flag boolean, seen timestamptz, word text, code uuid, took interval",
        [
            f"(true, '2024-01-01 00:00+01', '', '{blank}', '1 hour')",
            "(false, null, '?', null, null)",
        ],
    )
    source["missing_values"] = ["?"]
    groups = {"groups": {"on": [True], "off": [False]}}
    assert categories_of(source, groups, "flag") == [("on", 1), ("off", 1), (None, 0)]
    assert categories_of(source, None, "seen") == [("2023-12-31 23:00:00", 1), (None, 1)]
    assert categories_of(source, None, "word") == [(None, 2)]
    assert categories_of(source, None, "code") == [(blank, 1), (None, 1)]
    task = simple_task("seen", "took", attributes={"seen": {"date_part": "year"}})
    refused = " ".join(problems(task, source).values())
    assert "on which clock" in refused
    assert "took: sqlguha cannot order this engine's durations" in refused


def test_sparks_durations_and_files(spark_engine):
    table = loaded(spark_engine)
    query = f"select if(x = 'a', interval '26' hour, interval '3' hour) as x from {table}"
    found = categories_of(spark_engine.session, query=query)
    assert found == [("03:00:00", 1), ("1 day 02:00:00", 3), (None, 0)]
    run = mined(spark_engine, table=table)
    [(file,)] = run.sql("select path from guha_inputs").fetchall()
    with pytest.raises(sqlguha.InputError, match="never written over"):
        run.export(file)


@pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
def test_spark_frames_and_spark_connect(spark_engine):
    table = loaded(spark_engine)
    session = spark_engine.session
    assert len(session.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3
    frame = session.table(table).selectExpr("collate(x, 'UTF8_LCASE') as x", "y")
    run = sqlguha.mine(simple_task(), source=frame)
    assert tables(run) == RULES
    assert run.sql("select count_in from runs").fetchall() == [("source",)]
    assert not [table for table in session.catalog.listTables() if table.isTemporary]
    both = frame.union(frame.selectExpr("upper(x)", "y"))
    assert categories_of(both) == [("A", 3), ("B", 1), ("a", 3), ("b", 1), (None, 0)]
    source = {"url": spark_engine.url, "table": table}
    assert tables(sqlguha.mine(IN_SOURCE, source=source)) == RULES
    assert f"'{table}'" in problems(simple_task(), source | {"table": table + "x"})["source.table"]


def test_a_change_under_spark_is_an_error(spark_engine):
    table = f"t{uuid4().hex[:8]}"
    sql = spark_engine.session.sql
    sql(f"create table {table} using parquet as select * from {loaded(spark_engine)}")
    progress = once_searching(lambda: sql(f"insert into {table} values ('a', 'u')"))
    with pytest.raises(sqlguha.SqlguhaError, match="changed while it was read"):
        mined(spark_engine, IN_SOURCE, progress, table=table, count_in="source")


def test_sqlite_takes_a_marker_with_accents_for_unknown(sqlite_engine):
    sqlite_engine.run(
        "create table accents (x)", "insert into accents values (10), (9), ('neznámé')"
    )
    source = sqlite_engine.source | {"table": "accents", "missing_values": ["neznámé"]}
    assert categories_of(source) == [("9", 1), ("10", 1), (None, 1)]
