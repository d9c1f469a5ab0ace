"""Workbooks and JSON give what the same rows give as CSV."""

import gzip
import json
from datetime import date, time

import pytest
import xlsxwriter

import sqlguha
from tests.support.helpers import categories_of, problems, simple_task, tables

NAMES = ["code", "price", "day", "at", "paid", "town"]
ROWS = [
    ["007", 1.5, date(2024, 1, 2), time(8, 30), True, "Plzeň"],
    ["7", 0.1 + 0.2, date(2024, 2, 1), time(18), False, "a\tb"],
    ["007", 3, date(2024, 1, 2), time(18), True, None],
]
CSV = """code;price;day;at;paid;town
007;1,5;2024-01-02;08.30.00;TRUE;Plzeň
7;0,3;2024-02-01;18.00.00;FALSE;a\tb
007;3;2024-01-02;18.00.00;TRUE;
"""


def workbook(path, *sheets, last_hidden=False):
    with xlsxwriter.Workbook(path) as book:
        formats = {date: "d.m.yyyy", time: "h:mm"}
        formats = {kind: book.add_format({"num_format": text}) for kind, text in formats.items()}
        for name, rows in sheets:
            sheet = book.add_worksheet(name)
            for r, row in enumerate(rows):
                for c, value in enumerate(row):
                    sheet.write(r, c, value, formats.get(type(value)))
        if last_hidden:
            sheet.hide()
    return path


@pytest.fixture
def expected(tmp_path):
    (tmp_path / "a.csv").write_text(CSV, "utf-8")
    return tables(sqlguha.mine(simple_task("*", "*"), source=tmp_path / "a.csv"))


def test_a_sheet_with_a_title_and_empty_rows_and_columns(tmp_path, expected):
    rows = [["Sales"], [], *([None, *row] for row in (NAMES, *ROWS[:2], [], ROWS[2]))]
    file = workbook(
        tmp_path / "a.xlsx", ("Empty", []), ("Data", rows), ("Aux", [[1]]), last_hidden=True
    )
    assert tables(sqlguha.mine(simple_task("*", "*"), source=file)) == expected


def test_one_of_several_sheets_must_be_named(tmp_path, expected):
    file = workbook(tmp_path / "a.xlsx", ("Notes", [["hello"]]), ("Data", [NAMES, *ROWS]))
    task = simple_task("*", "*")
    assert "'Notes', 'Data'. Name one" in problems(task, file)["source.sheet"]
    assert "Did you mean 'Data'" in problems(task, {"path": file, "sheet": "Dta"})["source.sheet"]
    assert tables(sqlguha.mine(task, source={"path": file, "sheet": "data"})) == expected


@pytest.mark.parametrize("name", ["a.jsonl", "a.ndjson.gz", "a.json"])
def test_json(tmp_path, expected, name):
    records = [{k: v for k, v in zip(NAMES, row, strict=True) if v is not None} for row in ROWS]
    records[1]["price"] = 0.3
    lines = "\r\n\r\n".join(json.dumps(record, default=str) for record in records)
    text = json.dumps(records, default=str) if name == "a.json" else lines
    content = text.encode("utf-8-sig")
    if name.endswith(".gz"):
        content = gzip.compress(content)
    (tmp_path / name).write_bytes(content)
    assert tables(sqlguha.mine(simple_task("*", "*"), source=tmp_path / name)) == expected


def test_a_late_value_or_key_in_json_is_not_lost(tmp_path):
    file = tmp_path / "a.jsonl"
    lines = [f'{{"x": {n % 30}}}\n' for n in range(30_000)]
    file.write_text("".join(lines) + '{"x": "oops", "y": "late"}\n')
    assert "holds numbers, but also 'oops'" in str(problems(simple_task(), file))
    assert categories_of(file, column="y") == [("late", 1), (None, 30_000)]


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("a.xlsx", "x,y\n1,2\n", "save it again"),
        ("a.jsonl", '{"x": 1, "y": 2}\n{"x": \n', "one object a line"),
        ("a.jsonl", "[1, 2]\n", "one object a line"),
    ],
)
def test_a_damaged_file(tmp_path, name, content, remedy):
    (tmp_path / name).write_text(content)
    assert remedy in problems(simple_task(), tmp_path / name)["source.path"]


def test_merging_letter_case(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("x\nBrno\nBRNO\nBrno\nmost\nbrno\n")
    assert categories_of(file, merge_case=True) == [("Brno", 4), ("most", 1), (None, 0)]
    groups = {"groups": {"south": ["brnO"], "north": ["Most"]}}
    assert categories_of(file, groups, merge_case=True) == [("south", 4), ("north", 1), (None, 0)]
