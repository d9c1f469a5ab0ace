"""A file that is made to be passed on holds no more than its rules, for no more readers."""

import os
import sqlite3
import stat
import sys
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import pytest
import python_calamine

import sqlguha
from sqlguha.render.files import replacing
from tests.results.test_words import first, page_of
from tests.support.helpers import cli, simple_task

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
COLUMNS = "x, y, town, email"
ROWS = [
    ("a", "u", "secret-town", "ann@secret.org"),
    ("a", "u", "secret-town", "Ann@secret.org"),
    ("a", "u", "secret-city", "bob@secret.org"),
    ("secret-x", "secret-y", "secret-unlisted", "secret-blank"),
]
TASK = {
    "attributes": {
        "X": {"sql": "case when x = 'secret-sql' then 'b' else x end"},
        "Town": {"column": "town", "groups": {"big": ["secret-town", "secret-city"]}},
    },
    "antecedent": {"literals": ["*"], "length": [1, 1]},
    "succedent": {"literals": ["y"]},
    "quantifiers": {"base": 3, "custom": "a > 0 or 'secret-formula' = ''"},
}


@pytest.fixture
def sources(tmp_path):
    folder = tmp_path / "secret-folder"
    folder.mkdir()
    lines = [COLUMNS.replace(" ", ""), *map(",".join, ROWS)]
    (folder / "people.csv").write_text("\n".join(["secret title", "", *lines]))
    with closing(sqlite3.connect(folder / "secret.sqlite")) as connection, connection:
        connection.execute(f"create table people ({COLUMNS})")
        connection.executemany("insert into people values (?, ?, ?, ?)", ROWS)
    url = f"sqlite:///{folder}/secret.sqlite"
    return {
        "people.csv": {"path": folder / "people.csv"},
        "people": {"url": url, "table": "people"},
        "a query&#39;s result": {"url": url, "query": "select * from people where x <> 'secret'"},
    }


@pytest.mark.parametrize("name", ["people.csv", "people", "a query&#39;s result"])
def test_a_report_holds_only_what_its_rules_use(name, sources, tmp_path):
    source = sources[name] | {"missing_values": ["secret-blank"]}
    run = sqlguha.mine(TASK | {"source": source})
    text, data = page_of(run, tmp_path, where="antecedent = 'X(a)' and rule <> 'secret-filter'")
    assert f"<h1>Patterns in {name}</h1>" in text
    assert [rule["text"] for rule in data["rules"]] == ["X(a) ⇒ y(u)"]
    assert "<td>X</td><td>a (3)</td>" in text
    whole = (tmp_path / "report.html").read_text("utf-8")
    for private in "secret", str(tmp_path):
        assert private not in whole
    for unused in "email", "Town":
        assert unused not in text + str(data)


def test_neither_the_task_file_nor_the_source_is_named_beyond_need(sources, tmp_path):
    task = tmp_path / "secret-task.toml"
    task.write_text(
        'source.path = "secret-folder/people.csv"\nantecedent.literals = ["x"]\n'
        'succedent.literals = ["y"]\nquantifiers.base = 3'
    )
    assert cli(tmp_path, "mine", task)[0] == 0
    assert cli(tmp_path, "report")[0] == 0
    assert "secret" not in (tmp_path / "report.html").read_text("utf-8")
    rule_id = cli(tmp_path, "rules", "--format", "csv")[1].splitlines()[1].split(",")[1]
    assert cli(tmp_path, "show", rule_id, "--plot", "rule.svg")[0] == 0
    drawing = (tmp_path / "rule.svg").read_text("utf-8")
    assert "x(a) ⇒ y(u)" in drawing
    assert "secret" not in drawing


@pytest.fixture(scope="module")
def run():
    return sqlguha.mine(simple_task("milk", "jam"), source=[["milk", "jam"], ["tea"]])


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("suffix", ["html", "csv", "json", "parquet", "xlsx", "svg"])
def test_a_file_keeps_its_mode(run, suffix, mode, tmp_path):
    file = tmp_path / f"out.{suffix}"
    file.write_text("old")
    file.chmod(mode)
    os.utime(file, (0, 0))
    write = {"html": run.report, "svg": first(run, rows=0).plot}.get(suffix, run.export)
    write(file)
    assert file.read_bytes() != b"old"
    assert stat.S_IMODE(file.stat().st_mode) == mode
    assert file.stat().st_mtime > 0
    assert list(tmp_path.iterdir()) == [file]


@posix
def test_nobody_else_can_reach_a_draft(tmp_path):
    with replacing(tmp_path / "out.csv") as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.parent.stat().st_mode) == 0o700


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="needs root")
def test_a_file_keeps_its_owner_and_group(run, tmp_path):
    file = tmp_path / "out.csv"
    file.write_text("old")
    os.chown(file, 1234, 5678)
    run.export(file)
    assert (file.stat().st_uid, file.stat().st_gid) == (1234, 5678)


def test_a_workbook_gets_numbers_and_dates_as_such(run, tmp_path):
    rows = run.sql(
        "select 2.50::decimal(9, 2), date '2024-03-01', timestamp '2024-03-01 08:30:00',"
        " date '1800-01-01', 1234567890123456789"
    )
    run._views.write(rows, tmp_path / "out.xlsx")
    with python_calamine.CalamineWorkbook.from_path(tmp_path / "out.xlsx") as book:
        _, cells = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    moment = datetime(2024, 3, 1, 8, 30)
    assert cells == [Decimal("2.5"), moment.date(), moment, "1800-01-01", "1234567890123456789"]
    assert type(cells[1]) is date
