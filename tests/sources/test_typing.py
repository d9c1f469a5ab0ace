"""Typing the cells of a text file, a sheet or JSON never changes a value."""

import json
import zipfile
from datetime import date, time, timedelta

import duckdb
import pyarrow as pa
import pytest
import xlsxwriter

import sqlguha
from sqlguha.sources.moments import last_year
from tests.support.helpers import categories_of, cli, problems, simple_task, tables


def saved(folder, text, name="d.csv"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def column(folder, *cells):
    return saved(folder, "x,y\n" + "".join(f'"{cell}",u\n' for cell in cells))


def sheet(folder, rows, merged=()):
    with xlsxwriter.Workbook(folder / "d.xlsx") as book:
        formats = {time: "h:mm", timedelta: "[h]:mm:ss"}
        formats = {kind: book.add_format({"num_format": text}) for kind, text in formats.items()}
        page = book.add_worksheet()
        for cells, value in merged:
            page.merge_range(cells, value)
        for r, row in enumerate(rows):
            for c, value in enumerate(row):
                if value is not None:
                    page.write(r, c, value, formats.get(type(value)))
    return folder / "d.xlsx"


def records(folder, rows):
    names, *others = rows
    lines = (json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in others)
    return saved(folder, "".join(lines), "d.jsonl")


def labels(file, **keys):
    run = sqlguha.mine(simple_task(source=keys), source=file)
    query = "select category from categories where attribute = 'x' and category is not null"
    return [category for (category,) in run.sql(f"{query} order by position").fetchall()]


def notes(file, **keys):
    return "\n".join(sqlguha.mine(simple_task(source=keys), source=file).notes)


def sql_type(file):
    return categories_of(file, {"sql": "typeof(x)"})[0][0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x,y\n1.125,"1,2"\n2.375,"3,4"\n', ["1.125", "2.375"]),
        ("x;y\n1,250;1,5\n2,500;3,5\n", ["1.25", "2.5"]),
        ("x;y;z\n1,250;u;1,5\n2,500;v;3,5\n", ["1.25", "2.5"]),
        ("x;y\n1.250;1,5\n980;3,5\n", ["980", "1250"]),
        ('x,y\n"1,250",1.5\n"2,500",3.5\n', ["1250", "2500"]),
        ("x,y\n1e-120,u\n0.5,v\n1E+005,v\n", ["1e-120", "0.5", "100000"]),
    ],
)
def test_decimal_marks(tmp_path, text, expected):
    assert labels(saved(tmp_path, text)) == expected


@pytest.mark.parametrize(
    "text", ["x;y\n1.125;1,2\n2.375;3,4\n", "x;y\n1,125;1.2\n2,375;3.4\n", "x\ty\n1,125\t1.2\n"]
)
def test_another_column_alone_never_makes_thousands(tmp_path, text):
    assert "--set decimal=" in str(problems(simple_task(), saved(tmp_path, text)))


@pytest.mark.parametrize("save", [sheet, records])
@pytest.mark.parametrize("keys", [{}, {"decimal": ","}])
def test_a_number_is_not_parsed_again(tmp_path, save, keys):
    rows = [["x", "y"], [1.125, "1,2"], [2.375, "3,4"]]
    assert labels(save(tmp_path, rows), **keys) == ["1.125", "2.375"]
    mixed = [*rows, ["1,5", "1,2"], [1.0, "1,2"], [1, "1,2"], ["NA", "1,2"]]
    assert labels(save(tmp_path, mixed), **keys) == ["1", "1.125", "1.5", "2.375"]


@pytest.mark.parametrize("save", [sheet, records])
@pytest.mark.parametrize("codes", [["3.1", "3.10"], ["2.5", "2.50"], ["1", "1.0"], [3.1, "3.10"]])
def test_strings_that_differ_stay_apart(tmp_path, save, codes):
    rows = [["x", "y"], *([code, "u"] for code in codes)]
    assert labels(save(tmp_path, rows)) == [str(code) for code in codes]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3.1", "3.10", "3.2"], ["3.1", "3.10", "3.2"]),
        (["3.9", "3.10", "3.11"], ["3.10", "3.11", "3.9"]),
        (["3.1", "3.10", "2.05"], ["2.05", "3.1"]),
        (["1.2.3", "1.2.4"], ["1.2.3", "1.2.4"]),
        (["1.2.10", "1.3.12"], ["1.2.10", "1.3.12"]),
        (["2024.1.3", "2023.2.1"], ["2023.2.1", "2024.1.3"]),
        (["1.10.10", "2.11.30"], ["1.10.10", "2.11.30"]),
        (["01.02.24", "1.3.24"], ["2024-02-01", "2024-03-01"]),
        (["1.2.2024"], ["2024-02-01"]),
        (["15/03/55", "01/01/99", "02/02/03"], ["1955-03-15", "1999-01-01", "2003-02-02"]),
        (["8:00", "10:00", "9:00"], ["08:00:00", "09:00:00", "10:00:00"]),
        (["8:00 AM", "1:30pm", "12:15 am"], ["00:15:00", "08:00:00", "13:30:00"]),
    ],
)
def test_codes_versions_dates_and_times(tmp_path, cells, expected):
    assert labels(column(tmp_path, *cells)) == expected


def test_many_versions_are_no_faulty_dates(tmp_path):
    versions = [f"{a}.{b}.{c}" for a in (1, 2) for b in range(5) for c in range(8, 16)]
    assert labels(column(tmp_path, *versions)) == sorted(versions)


def test_the_century_of_two_digit_years(tmp_path):
    assert "two-digit years are read as 1955" in notes(column(tmp_path, "15/03/55"))
    assert labels(column(tmp_path, "550315"), date_format="%y%m%d") == ["1955-03-15"]
    assert last_year([2029, 2031], (1930, 1999), 2027) < 2029  # births, as they were last time
    assert last_year([2029, 2031], (), 2027) >= 2031


def test_durations(tmp_path):
    file = column(tmp_path, "26:30:00", "1 days 02:30:00", "9:00", "-0:30", "2 days")
    assert sql_type(file) == "INTERVAL"
    hours = categories_of(file, {"sql": "epoch(x) / 3600"})
    assert hours == [("-0.5", 1), ("9", 1), ("26.5", 2), ("48", 1), (None, 0)]
    rows = [["x", "y"], [timedelta(hours=26.5), time(8)], [timedelta(hours=9), time(10)]]
    file = sheet(tmp_path, rows)
    assert categories_of(file, {"sql": "epoch(x) / 3600"}) == [("9", 1), ("26.5", 1), (None, 0)]
    assert categories_of(file, {"sql": "typeof(y)"})[0][0] == "TIME"


def test_times_and_durations_are_in_order(tmp_path):
    assert labels(column(tmp_path, "100:00", "26:30:00", "9:00")) == [
        "09:00:00",
        "1 day 02:30:00",
        "4 days 04:00:00",
    ]
    rows = [["x", "y"], *([timedelta(hours=hours), "u"] for hours in range(1, 41))]
    assert len(labels(sheet(tmp_path, rows))) == 5


@pytest.mark.slow
def test_any_column_can_be_declared_text(tmp_path):
    rows = [["x", "y"], ["2.50", "u"], ["4.20", "v"]]
    for file in column(tmp_path, "2.50", "4.20"), sheet(tmp_path, rows), records(tmp_path, rows):
        assert labels(file) == ["2.5", "4.2"]
        assert labels(file, text=["X"]) == ["2.50", "4.20"]
    file = saved(tmp_path, "code,x,y\n1,a,u\n")
    task = simple_task(source={"text": ["cod"]})
    assert "Did you mean 'code'?" in problems(task, file)["source.text"]


def test_merged_cells_have_their_value(tmp_path):
    rows = [[], ["x", "y", "z"], *([None, "u", "p"] for _ in range(10)), ["b"]]
    file = sheet(tmp_path, rows, [("A1:C1", "Sales"), ("A3:A12", "a"), ("B13:C13", "n/k")])
    assert categories_of(file) == [("a", 10), ("b", 1), (None, 0)]
    assert categories_of(file, column="z") == [("n/k", 1), ("p", 10), (None, 0)]


def test_merged_cells_in_an_open_document(tmp_path):
    def cell(text, more=""):
        opening = f'<table:table-cell office:value-type="string" {more}>'
        return f"{opening}<text:p>{text}</text:p></table:table-cell>"

    rows = [
        cell("x") + cell("y"),
        cell("a", 'table:number-rows-spanned="2"') + cell("u"),
        "<table:covered-table-cell/>" + cell("v"),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "d.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{table}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert categories_of(tmp_path / "d.ods") == [("a", 2), (None, 0)]


def test_json_files_with_different_columns_are_refused(tmp_path):
    saved(tmp_path, '{"x": "a", "y": "u"}\n{"x": "b"}\n', "1.jsonl")
    saved(tmp_path, "", "2.jsonl")
    assert categories_of(tmp_path / "*.jsonl") == [("a", 1), ("b", 1), (None, 0)]
    saved(tmp_path, '{"x": "a", "z": "u"}\n', "3.jsonl")
    assert "'y', 'z'" in problems(simple_task(), tmp_path / "*.jsonl")["source.path"]


def test_a_cell_of_200_kilobytes(tmp_path):
    long = "lorem, ipsum; " * 15_000
    file = saved(tmp_path, f'x,y,z\na,u,"{long}"\nb,v,short\n')
    assert labels(file) == ["a", "b"]
    file = saved(tmp_path, f'x,y,z\na,u,"{long * 12}"\nb,v,short\n')
    assert "2 MB" in problems(simple_task(), file)["source.path"]


def test_a_date_format_reads_digits_that_are_all_there(tmp_path):
    file = saved(tmp_path, "x;y\n930705;96396\n931111;5314\n")
    run = sqlguha.mine(simple_task(source={"date_format": "%y%m%d"}), source=file)
    assert set(tables(run)) == {"x(1993-07-05) ⇒ y(96396)", "x(1993-11-11) ⇒ y(5314)"}


@pytest.mark.parametrize(
    ("keys", "note"),
    [
        ({"decimal": ","}, "decimal = ',' changed nothing"),
        ({"date_format": "%d/%m/%Y"}, "date_format = '%d/%m/%Y' changed nothing"),
        ({"missing_values": ["?", -200, "none"]}, "no column that was read has 'none'."),
    ],
)
def test_a_setting_that_matches_nothing_is_named(tmp_path, keys, note):
    assert note in notes(saved(tmp_path, "x,y\n1.5,?\n-200.0,u\n2,v\n"), **keys)


def test_idle_settings_of_frames_and_baskets_are_named(tmp_path):
    frame = pa.table({"x": [1, -200], "y": ["?", "u"]})
    assert "has 'none'." in notes(frame, missing_values=["?", -200, "none"])
    file = saved(tmp_path, "x,y,?\nx,y\n")
    assert "has 'none'." in notes(file, basket="lines", missing_values=["?", "none"])
    task = simple_task("*", "*", source={"basket": "lines", "delimiter": ";"})
    assert "';' is in no line" in str(sqlguha.mine(task, source=file).notes)


def test_a_late_comma_separates_items(tmp_path):
    file = saved(tmp_path, "whole milk\n" * 250 + "whole milk,jam\n" * 50)
    run = sqlguha.mine(simple_task("*", "*", source={"basket": "lines"}), source=file)
    assert tables(run) == {"jam ⇒ whole milk": (50, 0, 250, 0), "whole milk ⇒ jam": (50, 250, 0, 0)}
    file = saved(tmp_path, "Sales, May\n" + "1 2\n" * 30)
    run = sqlguha.mine(simple_task("1", "2", source={"basket": "lines"}), source=file)
    assert tables(run) == {"1 ⇒ 2": (30, 0, 0, 1)}


@pytest.mark.parametrize("header", ["", "day,receipt,product\n"])
def test_a_long_table_read_as_lines_gets_the_option_that_reads_it(tmp_path, header):
    lines = (f"2024-01-02,{n},{item}\n" for n in range(30) for item in ("tea", f"jam{n % 2}"))
    file = saved(tmp_path, header + "".join(lines))
    status, _, err = cli(tmp_path, "mine", "d.csv", "--basket", "lines")
    assert status == 2
    options = err.partition("long form with ")[2].partition(" in place")[0].split()
    assert "30 baskets" in cli(tmp_path, "mine", "d.csv", *options)[1]
    task = simple_task("tea", "jam0", source={"basket": "lines", "skip": 0})
    assert sqlguha.mine(task, source=file).row_count >= 60


def test_the_query_of_a_rule_reads_the_file_in_the_same_way(tmp_path):
    days = [date(1950 + n, 3, 15).strftime("%d/%m/%y") for n in range(30)]
    file = saved(tmp_path, "x,y\n" + "".join(f"{day},${n}\n" for n, day in enumerate(days)))
    run = sqlguha.mine(simple_task(), source=file)
    [(rule_id, *table)] = run.sql("select rule_id, a, b, c, d from rules limit 1").fetchall()
    assert duckdb.sql(run.query(rule_id)).fetchall() == [tuple(table)]
