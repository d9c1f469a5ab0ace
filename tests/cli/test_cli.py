"""The commands, as a user meets them."""

import csv
import io
import json
import os
import random
import signal
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT, cli

BAD_TASK = 'source.path = "loans.csv"\nantecedent.literals = ["agee"]\nquantifiers.bse = 5'


@pytest.fixture
def folder(tmp_path):
    assert cli(tmp_path, "example")[0] == 0
    return tmp_path


def test_mining_the_example_finds_what_was_planted(folder):
    status, out, err = cli(folder, "mine", "loans.toml")
    assert (status, err) == (0, "")
    assert "District(Brno, Praha) ∧ Age(31–40) ⇒ Loan(good)" in out
    assert "Months(48, 60) ∧ Purpose(debts) ⇒ Loan(bad)" in out
    listed = [line for line in out.splitlines() if "⇒" in line]
    assert sum("Purpose(debts)" in line for line in listed) <= 2 < len(listed)


def test_the_example_data_is_what_its_script_makes(tmp_path):
    subprocess.run(
        [sys.executable, ROOT / "examples/make_loans.py", tmp_path / "d.csv"], check=True
    )
    assert (tmp_path / "d.csv").read_bytes() == (ROOT / "examples/loans.csv").read_bytes()


def test_the_example_overwrites_nothing(folder):
    (folder / "loans.csv").write_text("mine")
    assert cli(folder, "example")[0] == 2
    assert (folder / "loans.csv").read_text() == "mine"


def test_the_formats_hold_the_same_rules(folder):
    cli(folder, "mine", "loans.toml")
    options = ["rules", "--where", "lift > 2", "--by", "a", "--limit", "5", "--format"]
    as_json = json.loads(cli(folder, *options, "json")[1])
    as_csv = list(csv.DictReader(io.StringIO(cli(folder, *options, "csv")[1])))
    as_table = cli(folder, *options, "table")[1].splitlines()[1:]
    assert len(as_json) == 5
    assert [rule["a"] for rule in as_json] == sorted((r["a"] for r in as_json), reverse=True)
    assert all(rule["lift"] > 2 for rule in as_json)
    assert [rule["rule"] for rule in as_csv] == [rule["rule"] for rule in as_json]
    assert [line.split()[0] for line in as_table] == [rule["rule_id"] for rule in as_json]


def test_a_bad_task_stops_neither_the_others_nor_touches_the_store(folder):
    (folder / "bad.toml").write_text(BAD_TASK)
    status, out, err = cli(folder, "mine", "bad.toml")
    assert (status, out) == (2, "")
    assert "bad.toml has 3 problems" in err
    assert not (folder / "rules.duckdb").exists()
    assert cli(folder, "mine", "loans.toml", "bad.toml", "loans.toml")[0] == 2
    runs = json.loads(cli(folder, "runs", "--format", "json")[1])
    assert [(run["run_id"], run["name"]) for run in runs] == [(1, "loans.toml"), (2, "loans.toml")]


def test_a_limit_gives_status_3(folder):
    with (folder / "loans.toml").open("a") as task:
        task.write("[limits]\nrules = 10")
    assert cli(folder, "mine", "loans.toml")[0] == 3
    query = "select status, rule_count from runs"
    assert cli(folder, "sql", query, "--format", "csv")[1].splitlines()[1] == "incomplete,10"


@pytest.mark.slow
def test_a_drafted_task_mines_what_the_target_does(folder):
    (folder / "draft.toml").write_text(
        cli(folder, "init", "loans.csv", "--target", "status")[1], "utf-8"
    )
    assert cli(folder, "mine", "draft.toml")[0] == 0
    assert "Chose base" in cli(folder, "mine", "loans.csv", "--target", "status")[1]
    query = "select distinct count(*) as runs from rules group by rule_id"
    assert json.loads(cli(folder, "sql", query, "--format", "json")[1]) == [{"runs": 2}]


def test_explain_stores_nothing(folder):
    status, out, _ = cli(folder, "explain", "loans.toml")
    assert status == 0
    assert all(part in out for part in ("candidates", "Plan:", "Estimated cost", "select"))
    assert not (folder / "rules.duckdb").exists()


def test_source_keys_can_be_set_without_a_task(tmp_path):
    (tmp_path / "d.csv").write_bytes(("Plzeň;ano\nBrno;ne\n?;ne\n" * 20).encode("cp1250"))
    settings = ["encoding=cp1250", "columns=town,paid", "missing_values=?"]
    out = cli(tmp_path, "mine", "d.csv", "--target", "paid", *(f"--set={s}" for s in settings))[1]
    assert "20 unknown values" in out
    assert "town(Brno) ⇒ paid(ne)" in out


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["mine", "loans.csv"], "--target"),
        (["mine", "loans.csv", "--target", "statu"], "Did you mean 'status'?"),
        (["mine", "none.toml"], "Check the path"),
        (["mine", "loans.toml", "--store", "no/s.duckdb"], "no writable folder"),
        (["rules", "--store", "none.duckdb"], "Mine first"),
        (["rules", "--run", "7"], "no run 7"),
        (["rules", "--by", "lft"], "Did you mean 'lift'?"),
        (["rules", "--where", "rule::integer > 1"], "The query failed"),
        (["sql", "delete from guha_rules"], "reading only"),
        (["sql", "--named", "frontir"], "Did you mean 'frontier'?"),
    ],
)
def test_bad_input_gives_status_2_and_a_remedy(folder, arguments, remedy):
    cli(folder, "mine", "loans.toml")
    status, out, err = cli(folder, *arguments)
    assert (status, out) == (2, "")
    assert remedy in err


def test_escape_codes_in_the_data_never_reach_the_terminal(tmp_path):
    (tmp_path / "d.csv").write_text("x\x1b[1m,y\n" + "\x1b[2J,v\nb,u\n" * 20)
    commands = [["mine", "d.csv", "--target", "y"], ["rules"], ["rules", "--format", "json"]]
    for command in [*commands, ["init", "d.csv"]]:
        out = cli(tmp_path, *command)[1]
        assert "[2J" in out
        assert "\x1b" not in out


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "sqlguha", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert not {"duckdb", "numpy", "pydantic", "scipy"} & set(imports.split())


def test_the_help_of_init_lists_the_procedures(tmp_path):
    words = " ".join(cli(tmp_path, "init", "--help")[1].split())
    assert "--procedure NAME 4ft, assoc, impl, correl," in words
    assert "For a target, 4ft." in words


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_long_work_shows_a_bar_and_ctrl_c_leaves_nothing_behind(tmp_path):
    rng = random.Random(0)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    rows = [[f"x{n}" for n in range(60)], *(rng.choices("ab", k=60) for _ in range(20_000))]
    (tmp_path / "d.csv").write_text("\n".join(map(",".join, rows)))
    (tmp_path / "t.toml").write_text(
        'source.path = "d.csv"\nantecedent = { length = [1, 5], literals = ["*"] }\n'
        'succedent.literals = ["x0"]\nquantifiers.lift = 1.9'
    )
    ours, theirs = os.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "sqlguha", "mine", "t.toml"],
        cwd=tmp_path,
        stderr=theirs,
        env=os.environ | {"TMPDIR": str(scratch), "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        os.close(theirs)
        seen = b""
        while b"antecedents, level" not in seen:
            seen += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130, os.read(ours, 1 << 16)
    assert b"Traceback" not in os.read(ours, 1 << 16)
    os.close(ours)
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["d.csv", "scratch", "t.toml"]
