"""No command hangs: a wait is announced, and a signal ends it or any query."""

import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from uuid import uuid4
from zlib import crc32

import duckdb
import pytest
import sqlalchemy as sa

import sqlguha
from sqlguha.store import link
from tests.support.helpers import ROOT, simple_task

pytestmark = pytest.mark.slow

LOANS = ROOT / "examples/loans.toml"
TINY = {"task": simple_task("purpose", "status"), "source": LOANS.with_suffix(".csv")}
ENDLESS = "(select sum(hash(range)) from range(10000000000000))"
COMMAND = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
from sqlguha.cli.app import main
from sqlguha.engines import local as engine
from sqlguha.store import reader, waiting
engine._SETTINGS["threads"] = int(sys.argv.pop())
waiting.QUIET_SECONDS = 0.5
opening = reader.Reader.__init__
def announced(self, *store):
    opening(self, *store)
    print("opened", file=sys.stderr, flush=True)
reader.Reader.__init__ = announced
main()
"""


@contextmanager
def started(folder, *arguments, threads=2):
    command = [sys.executable, "-c", COMMAND, *map(str, arguments), str(threads)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_stops(process, number):
    assert process.poll() is None
    process.send_signal(number)
    assert (process.communicate(timeout=20), process.returncode) == (("", ""), 130)


@pytest.mark.parametrize(
    ("number", "threads", "arguments"),
    [
        (signal.SIGINT, 1, ["sql", f"select {ENDLESS}"]),
        (signal.SIGTERM, 4, ["sql", f"select {ENDLESS}", "--format", "csv"]),
        (signal.SIGTERM, 2, ["rules", "--where", f"a < {ENDLESS}"]),
        (signal.SIGTERM, 1, ["export", "rules.csv", "--where", f"a < {ENDLESS}"]),
        (signal.SIGINT, 2, ["report", "--where", f"a < {ENDLESS}"]),
        (signal.SIGINT, 2, ["apply", "--where", f"a < {ENDLESS}"]),
    ],
)
def test_a_signal_ends_a_long_query(tmp_path, number, threads, arguments):
    """DuckDB misses a signal in one way with a single thread, and in another with several."""
    sqlguha.mine(**TINY, store=tmp_path / "rules.duckdb")
    with started(tmp_path, *arguments, threads=threads) as process:
        assert process.stderr.readline() == "opened\n"
        time.sleep(1)
        assert_stops(process, number)
    assert [file.name for file in tmp_path.iterdir()] == ["rules.duckdb"]


LOCKS = {
    "writer": ("sqlite", ["begin immediate"]),
    "reader": ("sqlite", ["begin", "select count(*) from {}runs"]),
    "exclusive": ("sqlite", ["begin exclusive"]),
    "advisory": ("postgresql", [f"select pg_advisory_lock({crc32(b'sqlguha')})"]),
    "table": ("postgresql", ["begin", "lock table {}guha_all_rules"]),
    "named": ("mysql", [f"select get_lock('{crc32(b'sqlguha')}', 60)"]),
    "tables": ("mysql", ["lock tables {}guha_all_rules write"]),
}
each_lock = pytest.mark.parametrize(
    ("engine", "locking"), LOCKS.values(), ids=LOCKS, indirect=["engine"]
)


@contextmanager
def held_store(engine, locking):
    """The URL of a store with one run, and the connection that holds it."""
    prefix = f"p{uuid4().hex[:8]}_"
    url = f"{engine.admin_url}?prefix={prefix}"
    sqlguha.mine(**TINY, store=url)
    with engine.admin.connect() as holder:
        for statement in locking:
            holder.execute(sa.text(statement.format(prefix))).close()
        yield url, holder


def run_ids(url):
    with sqlguha.Store(url) as opened:
        return opened.runs().df()["run_id"].tolist()


@each_lock
def test_a_wait_for_a_lock_is_announced_and_can_be_stopped(engine, locking, tmp_path):
    with (
        held_store(engine, locking) as (url, _),
        started(tmp_path, "mine", LOANS, "--store", url) as process,
    ):
        notice = process.stderr.readline()
        assert notice.startswith(f"Waiting for the store {engine.name}")
        assert (sa.make_url(url).password or "no password") not in notice
        assert_stops(process, signal.SIGTERM)
    assert run_ids(url) == [1]
    assert list(tmp_path.iterdir()) == []


def test_a_run_is_stored_once_the_lock_is_free(sqlite_engine, tmp_path):
    with (
        held_store(sqlite_engine, ["begin immediate"]) as (url, holder),
        started(tmp_path, "mine", LOANS, "--store", url) as process,
    ):
        assert "Waiting for the store" in process.stderr.readline()
        holder.close()
        assert process.wait(timeout=60) == 0
    assert run_ids(url) == [1, 2]


@each_lock
def test_a_wait_has_an_end_and_the_run_is_kept(engine, locking, tmp_path, monkeypatch):
    monkeypatch.setattr(link, "PATIENCE", 1)
    monkeypatch.chdir(tmp_path)
    with (
        held_store(engine, locking) as (url, _),
        pytest.raises(sqlguha.StoreError, match=r"held|[Ll]ock"),
    ):
        sqlguha.mine(**TINY, store=url)
    spares = list(tmp_path.iterdir())
    if locking == ["begin exclusive"]:  # this one is met before the mining
        assert spares == []
    else:
        assert [run_ids(spare) for spare in spares] == [[1]]


def test_a_wait_for_a_file_is_announced_too(tmp_path):
    sqlguha.mine(**TINY, store=tmp_path / "rules.duckdb")
    with closing(duckdb.connect(tmp_path / "rules.duckdb")), started(tmp_path, "rules") as process:
        assert process.stderr.readline().startswith("Waiting for the store rules.duckdb")
        assert_stops(process, signal.SIGINT)
