"""Limits, batches, and a store that survives whatever happens to the process."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import time

import duckdb
import numpy as np
import pandas as pd
import pytest

import sqlguha
from sqlguha.engines.local import Engine
from sqlguha.sources.delimited import DelimitedSource
from tests.procedures.test_family import PROCEDURES, example
from tests.support.helpers import ROOT, cli, problems, simple_task, tables

pytestmark = pytest.mark.slow

LOANS = ROOT / "examples/loans.csv"
LOAN_RULES = 98
MANY = """
source = { path = "b.txt", basket = "lines" }
antecedent = { literals = ["*"], length = [1, 20] }
succedent.literals = ["*"]
"""


@pytest.fixture
def folder(tmp_path):
    """The example, and a task of 245,745 rules that spends its time storing them."""
    cli(tmp_path, "example")
    (tmp_path / "b.txt").write_text(",".join("abcdefghijklmno"))
    (tmp_path / "many.toml").write_text(MANY)
    (tmp_path / "scratch").mkdir()
    return tmp_path


def start(folder, *arguments, **options):
    command = [sys.executable, "-m", "sqlguha", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder / "scratch")},
        **pipes,
        **options,
    )


def whole_runs(folder):
    """Each stored run's number of rules, which must be the number that it claims."""
    with duckdb.connect(folder / "rules.duckdb", read_only=True) as connection:
        found = connection.sql(
            "select rule_count, count(rule_id) from runs left join rules using (run_id)"
            " where rule <> ' ⇒ true' group by run_id, rule_count order by run_id"
        ).fetchall()
    assert all(claimed == stored for claimed, stored in found)
    return [stored for _, stored in found]


KILLER = """
import os, sys, threading, sqlguha
def progress(stage, share):
    if stage == "storing":
        threading.Timer(float(sys.argv[1]), os.kill, [os.getpid(), 9]).start()
sqlguha.mine("many.toml", store="rules.duckdb", progress=progress)
"""


@pytest.mark.parametrize("delay", [0, 0.01, 0.08, 0.15, 0.22])
def test_a_kill_while_storing_leaves_whole_runs_and_the_next_run_tidies_up(folder, delay):
    if delay > 0.01:
        cli(folder, "mine", "loans.toml")
    environment = os.environ | {"TMPDIR": str(folder / "scratch")}
    done = subprocess.run(
        [sys.executable, "-c", KILLER, str(delay)], cwd=folder, env=environment, check=False
    )
    assert done.returncode == -signal.SIGKILL
    process = start(folder, "mine", "loans.toml")
    assert process.communicate()[1] == ""
    assert [n for n in whole_runs(folder) if n != 245_745] == [LOAN_RULES] * (1 + (delay > 0.01))
    assert list((folder / "scratch").iterdir()) == []


def test_runs_at_once_on_a_new_store_all_land(folder):
    processes = [start(folder, "mine", task) for task in ("loans.toml", "many.toml", "loans.toml")]
    complaints = [line for process in processes for line in process.communicate()[1].splitlines()]
    assert [line for line in complaints if not line.startswith("Waiting for the store")] == []
    assert sorted(whole_runs(folder)) == [LOAN_RULES, LOAN_RULES, 245_745]


@pytest.mark.parametrize("spare", [0, 1_500_000])
def test_a_full_disk_leaves_the_earlier_runs(folder, spare):
    cli(folder, "mine", "loans.toml")
    size = (folder / "rules.duckdb").stat().st_size + spare
    process = start(
        folder,
        "mine",
        "many.toml",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )
    error = process.communicate()[1]
    assert (process.returncode, "Cannot write the store" in error, "Traceback" in error) == (
        1,
        True,
        False,
    )
    assert cli(folder, "mine", "loans.toml")[0] == 0
    assert whole_runs(folder) == [LOAN_RULES, LOAN_RULES]


def test_a_full_temporary_folder_is_named(folder):
    process = start(
        folder,
        "mine",
        "loans.toml",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert "set TMPDIR" in process.communicate()[1]
    assert not (folder / "rules.duckdb").exists()


def test_sigterm_stops_a_batch_and_leaves_no_scratch(folder):
    (folder / "b.txt").write_text(",".join(map(str, range(40))))
    process = start(folder, "mine", "many.toml", "loans.toml")
    while not list((folder / "scratch").glob("*/blank.duckdb")):
        time.sleep(0.01)
    process.terminate()
    assert (process.communicate()[0], process.returncode) == ("", 130)
    assert list((folder / "scratch").iterdir()) == []
    assert not (folder / "rules.duckdb").exists()


def test_a_stopped_run_has_every_rule_of_its_last_finished_level():
    task = simple_task("*", "*", limits={"rules": 400})
    task["antecedent"]["length"] = [1, 9]
    run = sqlguha.mine(task, source=[list("abcdefgh")])
    assert run.stopped_at.endswith("with level 3 (rules of up to 3 literals) finished")
    lengths = dict(run.sql("select antecedent_length, count(*) from rules group by 1").fetchall())
    assert lengths == {1: 56, 2: 168, 3: 176}


def test_the_time_limit_interrupts_a_slow_source(tmp_path):
    slow = "select range % 2 as x, range % 3 as y from range(20) "
    task = simple_task(
        attributes={"x": {"sql": "x + (select sum(hash(range)) % 2 from range(100000000000))"}}
    )
    task |= {"source": {"query": slow}, "limits": {"seconds": 0.3}}
    run = sqlguha.mine(task, store=tmp_path / "r.duckdb")
    assert (run.status, len(run.to_pandas())) == ("incomplete", 0)
    assert "limits.seconds), while reading the source" in run.summary()


def test_the_memory_limit_keeps_what_was_found():
    task = simple_task("*", "*", limits={"memory": "200MB"})
    task["antecedent"]["length"] = [1, 30]
    run = sqlguha.mine(task, source=[list(map(str, range(30)))])
    assert (run.status, "limits.memory" in run.stopped_at, len(run) > 10_000) == (
        "incomplete",
        True,
        True,
    )


def test_hopeless_tasks_are_refused_with_advice():
    data = pd.DataFrame({"x": np.arange(1_000_000) % 200, "y": np.arange(1_000_000).astype(str)})
    subsets = simple_task(
        {"attribute": "x", "size": [1, 10]}, "x", attributes={"x": {"each_value": True}}
    )
    limits = {"limits": {"memory": "300MB"}}
    assert "Lower size" in str(problems(subsets | limits, data))
    assert "Merge them with groups" in str(problems(simple_task() | limits, data))


def test_a_batch_reads_its_file_once_and_gives_what_single_runs_give(monkeypatch):
    tasks = [example(procedure) for procedure in PROCEDURES]
    plain = simple_task("purpose", "status", source={"path": LOANS})
    tasks += [
        plain,
        plain | {"quantifiers": {"lift": 2}},
        plain | {"holdout": {}},
        plain | {"holdout": {}},
        plain,
    ]
    alone = [sqlguha.mine(task).rules().fetchall() for task in tasks]
    loads = []
    load = DelimitedSource.load
    monkeypatch.setattr(DelimitedSource, "load", lambda *own: loads.append(1) or load(*own))
    assert [run.rules().fetchall() for run in sqlguha.mine_all(tasks)] == alone
    assert len(loads) == 1


@pytest.mark.parametrize("source", [[["a", "b"], ["a", "b"], ["a", "c"]], "sqlite"])
def test_a_batch_on_baskets_or_a_database(source, tmp_path):
    if source == "sqlite":
        source = f"sqlite:///{tmp_path}/a.db"
        pd.read_csv(LOANS)[["purpose", "months", "status"]].to_sql("t", source, index=False)
    tasks = [simple_task("*", "*", quantifiers={"base": base}) for base in (2, 1, 1)]
    alone = [tables(sqlguha.mine(task, source=source)) for task in tasks]
    assert [*map(tables, sqlguha.mine_all(tasks, source=source))] == alone


def test_a_failed_task_does_not_stop_the_rest_and_json_says_what_happened(folder):
    text = (folder / "loans.toml").read_text("utf-8")
    (folder / "bad.toml").write_text(text.replace('"salary"', '"salry"'), "utf-8")
    (folder / "cut.toml").write_text(text + "\n[limits]\nrules = 5", "utf-8")
    tasks = "loans.toml", "bad.toml", "none.toml", "cut.toml", "loans.toml"
    status, out, _ = cli(folder, "mine", *tasks, "--format", "json", "--threads", 1)
    found = [(x["status"], x["run_id"], x["rule_count"]) for x in json.loads(out)]
    assert found == [
        ("complete", 1, LOAN_RULES),
        *[("failed", None, None)] * 2,
        ("incomplete", 2, 5),
        ("complete", 3, LOAN_RULES),
    ]
    assert (status, "Did you mean 'salary'" in json.loads(out)[1]["error"]) == (2, True)


def test_the_thread_limit_reaches_duckdb():
    with Engine(threads=1) as engine:
        assert engine.row("select current_setting('threads')") == (engine.threads,) == (1,)


JUNK = [
    None,
    True,
    -1,
    0,
    2.5,
    10**30,
    "",
    "*",
    "x",
    "Loan",
    [],
    [0, 0],
    [3, 1],
    ["*"],
    [{}],
    {},
    {"min": "a"},
    {"base": {}},
]
KEYS = [
    "top",
    "first_set",
    "second_set",
    "histogram",
    "table",
    "custom",
    "first",
    "difference",
    "to",
    "without",
    "rest",
    "weights",
    "basket",
    "by",
    "k",
]


def spoil(rng, value):
    if isinstance(value, dict) and value and rng.random() < 0.9:
        key = rng.choice([*value, *value, rng.choice(KEYS)])
        return {k: v for k, v in value.items() if k != key} | (
            {key: spoil(rng, value.get(key))} if rng.random() < 0.85 else {}
        )
    if isinstance(value, list) and value and rng.random() < 0.7:
        return [spoil(rng, value[0]), *value[1:]]
    return rng.choice(JUNK)


@pytest.mark.parametrize("procedure", PROCEDURES)
def test_a_spoilt_task_of_any_procedure_gives_only_our_errors(procedure):
    rng = random.Random(procedure)
    data = pd.read_csv(LOANS, nrows=200)
    refused = 0
    for _ in range(30 * int(os.environ.get("SQLGUHA_TEST_SEEDS", "1"))):
        task = spoil(rng, example(procedure) | {"source": {"missing_values": []}, "top": {"k": 3}})
        try:
            sqlguha.mine(task, source=data)
        except sqlguha.InputError:
            refused += 1
    assert refused > 10


def test_a_table_larger_than_the_memory_limit_spills_to_disk(tmp_path):
    columns = ", ".join(f"(hash(hash(range, {n})) % 4)::tinyint as x{n}" for n in range(40))
    duckdb.execute(f"copy (select {columns} from range(3000000)) to '{tmp_path}/a.parquet'")
    task = simple_task("*", "x0", limits={"memory": "200MB"})  # DuckDB's half is under 120 MB
    task["antecedent"]["length"] = [1, 1]
    run = sqlguha.mine(task, source=tmp_path / "a.parquet")
    [(total,)] = run.sql("select sum(a) from rules").fetchall()
    assert (run.status, total) == ("complete", 39 * 3_000_000)
