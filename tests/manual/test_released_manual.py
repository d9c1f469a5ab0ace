"""Every example in the released manual still runs, on the released example files."""

import doctest
import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path
from unittest import mock

import pytest

import sqlguha
from tests.manual import test_docs
from tests.support import engines, released
from tests.support.helpers import ROOT, cli

pytestmark = pytest.mark.slow

FILES = released.read_git("ls-tree", "-r", "--name-only", released.COMMIT).decode().splitlines()
PAGES = {
    ROOT / file: released.read_git("show", f"{released.COMMIT}:{file}").decode()
    for file in FILES
    if re.fullmatch(r"README\.md|docs/.*\.md", file)
}
EXAMPLES = [Path(file).name for file in FILES if re.fullmatch(r"examples/.*\.toml", file)]
MINING = """
import json, sys
runs = {task: sqlguha.mine(task) for task in sys.argv[1:]}
found = {task: run.rules().project("rule_id, rule").fetchall() for task, run in runs.items()}
with open("released.json", "w") as file:
    json.dump(found, file)
"""


def blocks(language):
    with mock.patch.object(test_docs, "PAGES", PAGES):
        return test_docs.blocks(language)


def with_old_default(task):
    """The upgrade step that gives the released results. The other procedures need none."""
    if task.get("procedure", "4ft") in ("4ft", "assoc", "impl"):
        return {"missing": "secured"} | task
    return task


def texts(language):
    return [block.values[0] for block in blocks(language)]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return released.unpack(tmp_path_factory.mktemp("release"), "sqlguha", "sql", "examples")


@pytest.fixture(scope="module")
def released_rules(release):
    released.run_python(release, MINING, *EXAMPLES)
    return json.loads((release / "examples/released.json").read_text("utf-8"))


@pytest.fixture
def folder(release, tmp_path, monkeypatch):
    shutil.copytree(release / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("file", EXAMPLES)
def test_example_task(folder, released_rules, file):
    status, out, err = cli(folder, "mine", file, "--format", "json")
    assert (status, err) == (0, "")
    assert json.loads(out)[0]["rule_count"] > 0
    task = with_old_default(tomllib.loads(Path(file).read_text("utf-8")))
    rules = sqlguha.mine(task).rules().project("rule_id, rule").fetchall()
    assert [list(rule) for rule in rules] == released_rules[file]


@pytest.mark.parametrize("code", blocks("toml"))
def test_task(folder, code):
    test_docs.test_task(folder, code)


def test_the_task_on_a_till(folder):
    [task] = [text for text in texts("text") if "till.csv" in text]
    lines = [f"{n},{product},2024-01-01\n" for n in range(30) for product in ("tea", "jam")]
    lines += [f"{n},bun,2024-01-02\n" for n in range(30, 60)]
    Path("till.csv").write_text("receipt,product,date\n" + "".join(lines))
    assert ("tea ⇒ jam",) in sqlguha.mine(tomllib.loads(task)).rules().project("rule").fetchall()


@pytest.mark.parametrize("code", blocks("python"))
def test_python(folder, code, capsys):
    test_docs.test_python(folder, code, capsys)


@pytest.mark.parametrize("code", blocks("sql"))
def test_query(folder, code):
    test_docs.test_query(folder, code)


@pytest.mark.parametrize("code", [b for b in blocks("sh") if "pip install" not in b.values[0]])
def test_commands(folder, code):
    test_docs.test_commands(folder, code)


def test_the_concepts_page_runs_and_with_the_old_default_shows_the_same(folder, monkeypatch):
    Path("plants.csv").write_text(*texts("csv"))
    page = PAGES[ROOT / "docs/concepts.md"]
    exec(doctest.script_from_examples(page), {})
    mine = sqlguha.mine
    monkeypatch.setattr(sqlguha, "mine", lambda task, **rest: mine(with_old_default(task), **rest))
    session = doctest.DocTestParser().get_doctest(page, {}, "concepts", None, None)
    outcome = doctest.DocTestRunner().run(session)
    assert outcome.failed == 0
    assert outcome.attempted > 10


def test_the_tutorial(tmp_path):
    command = ["sh", "-ec", test_docs.ALIAS + "".join(texts("shell"))]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Counterexamples" in done.stdout
    assert "next.csv" in done.stdout
    assert not re.search("exit status [^4]", done.stdout)
    assert "purpose is debts" in (tmp_path / "demo/loans.html").read_text("utf-8")


@pytest.mark.server
def test_the_postgresql_how_to(folder, monkeypatch):
    monkeypatch.setattr(test_docs, "PAGES", PAGES)
    with engines.server("postgresql") as empty_database:
        test_docs.test_the_postgresql_how_to(folder, empty_database)
