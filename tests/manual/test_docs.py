"""The manual's examples run, and its reference misses no name."""

import doctest
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import sqlguha
from sqlguha.cli.app import app
from sqlguha.quantifiers.catalogue import NAMES
from sqlguha.store import schema
from sqlguha.task.model import Spec
from tests.support.helpers import ROOT, cli

PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
ALIAS = f'sqlguha() {{ "{sys.executable}" -m sqlguha "$@"; }}\n'
MANUAL = "\n".join(PAGES.values())


def blocks(language):
    """The manual's blocks of code, as parameters. A block's language decides which test runs it."""
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page, text in PAGES.items()
        for number, code in enumerate(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))
    ]


def texts(language):
    return [block.values[0] for block in blocks(language)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    cli(tmp_path, "example")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("code", blocks("toml"))
def test_task(folder, code):
    task = tomllib.loads(code)
    if "source" not in task:  # a fragment, to be laid over the example
        task = tomllib.loads(Path("loans.toml").read_text("utf-8")) | task
    assert len(sqlguha.mine(task)) > 0


@pytest.mark.parametrize("code", blocks("python"))
def test_python(folder, code, capsys):
    exec(code, {})
    assert "⇒" in capsys.readouterr().out


def test_the_concepts_page_shows_what_it_computes(folder):
    [plants] = texts("csv")
    Path("plants.csv").write_text(plants)
    page = str(ROOT / "docs/concepts.md")
    outcome = doctest.testfile(page, module_relative=False, encoding="utf-8")
    assert outcome.failed == 0
    assert outcome.attempted > 10


@pytest.mark.parametrize("code", blocks("sql"))
def test_query(folder, code):
    assert sqlguha.mine("loans.toml").sql(code).fetchall()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("code", [b for b in blocks("sh") if b.values[0].startswith("sqlguha")])
def test_commands(folder, code):
    cli(folder, "mine", "loans.toml")
    done = subprocess.run(["sh", "-ec", ALIAS + code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    page = PAGES[ROOT / "docs/tutorial.md"]
    steps = ""
    for language, code in re.findall(r"```(shell|console)\n(.*?)```", page, re.DOTALL):
        steps += code if language == "shell" else code.splitlines()[0].removeprefix("$ ") + "\n"
    options = {"capture_output": True, "text": True, "cwd": tmp_path}
    done = subprocess.run(["sh", "-ec", ALIAS + steps], check=False, **options)
    assert done.returncode == 0, done.stderr
    for sign in "Counterexamples:", "Run 4 on 3,727 rows of june.csv":
        assert sign in done.stdout
    assert "product is shoes" in (tmp_path / "demo/returns.html").read_text("utf-8")


def test_the_postgresql_how_to(folder, postgresql_engine):
    steps = re.findall(r"```(psql|bash)\n(.*?)```", PAGES[ROOT / "docs/postgresql.md"], re.DOTALL)
    url = postgresql_engine.admin_url.replace("+psycopg", "")
    programs = {"psql": ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", url], "bash": ["sh", "-e"]}
    for language, code in steps:
        code = ALIAS + code if language == "bash" else code
        options = {"capture_output": True, "text": True, "env": os.environ | {"BANK": url}}
        done = subprocess.run(programs[language], input=code, check=False, **options)
        assert done.returncode == 0, done.stderr
    ids = [line.split("|")[0] for line in done.stdout.splitlines()]
    query = f"select distinct purpose, status from loans where loan_id in ({', '.join(ids)})"
    assert len(ids) == 5
    assert postgresql_engine.run(query) == [("debts", "C")]


@pytest.mark.parametrize("session", blocks("console"))
@pytest.mark.quick_cases(3)
def test_output_is_shown_as_it_is_printed(folder, session):
    command, *shown = session.splitlines()
    printed = cli(folder, *shlex.split(command.removeprefix("$ sqlguha ")))[1].splitlines()
    assert shown
    assert [line for line in printed if line in shown] == shown


def subclasses(kind):
    for child in kind.__subclasses__():
        yield child
        yield from subclasses(child)


def test_every_name_is_documented(folder):
    specs = [spec for spec in subclasses(Spec) if spec.__module__.startswith("sqlguha.")]
    keys = [*sqlguha.Task.model_fields, *(key for spec in specs for key in spec.model_fields)]
    commands = [f"sqlguha {command.callback.__name__}" for command in app.registered_commands]
    views = sqlguha.mine("loans.toml").sql(
        "select view_name from duckdb_views() where not internal and view_name not like 'guha%'"
    )
    names = [*keys, *NAMES, *commands, *schema.ready_made_queries(), *views.df()["view_name"]]
    assert [name for name in names if not re.search(rf"`\[*{name}\b", MANUAL)] == []


def anchors_in(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page, file)
            if anchor:
                assert anchor in anchors_in(PAGES[target]), (page, anchor)
