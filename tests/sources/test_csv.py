"""A CSV file as people save it gives what a clean one gives, or a message that names the cause."""

import csv
import gzip
import io
import unicodedata
from datetime import date, timedelta

import pytest

import sqlguha
from tests.support.helpers import categories_of, problems, simple_task

HEADER = ["town", "day", "price", "paid", "count"]
ROWS = [
    [
        ["Plzeň", "Brno, centre", "Most"][n % 3],
        date(2024, 1, 13) + timedelta(3 * n),
        1000.25 + 37.5 * n,
        n % 4 > 0,
        n % 5,
    ]
    for n in range(40)
]


def text(delimiter=",", day="%Y-%m-%d", price=str, paid=str, header=HEADER, cell=str, **options):
    """The rows as CSV. `price`, `paid` and `cell` spell values, and `options` go to the writer."""
    out = io.StringIO()
    rows = [
        [town, when.strftime(day), price(amount), paid(is_paid), count]
        for town, when, amount, is_paid, count in ROWS
    ]
    csv.writer(out, delimiter=delimiter, lineterminator="\n", **options).writerows(
        [cell(value) for value in row] for row in [header, *rows]
    )
    return out.getvalue()


def comma(number):
    return str(number).replace(".", ",")


def result(folder, content, name="d.csv", **keys):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    task = {"antecedent": {"literals": HEADER[:-1]}, "succedent": {"literals": ["count"]}}
    run = sqlguha.mine(task | {"source": {"path": folder / name, **keys}})
    return run.sql("select rule, a, b, c, d from rules order by rule_id").fetchall()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    rules = result(tmp_path_factory.mktemp("clean"), text())
    assert ("town(Plzeň) ∧ price(<1300.25) ⇒ count(0)", 1, 2, 7, 30) in rules
    return rules


FORMS = {
    "semicolons and decimal commas": text(";", price=comma),
    "tabs": text("\t"),
    "pipes": text("|"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "quoted decimal commas": text(price=comma),
    "thousands": text(price="{:,}".format),
    "currency": text(price="${:,.2f}".format),
    "byte-order mark": "\ufeff" + text(),
    "CRLF": text().replace("\n", "\r\n"),
    "mixed line ends": text().replace("\n", "\r\n", 5),
    "no last line end": text().rstrip(),
    "decomposed accents": unicodedata.normalize("NFD", text()),
    "padded cells": text(";", cell=" {} ".format),
    "upper-case header": text(header=[name.upper() for name in HEADER]),
    "spreadsheet truth": text(paid=lambda paid: str(paid).upper()),
    "day first": text(day="%d/%m/%Y"),
    "month first": text(day="%m/%d/%Y"),
    "dotted dates": text(day="%d.%m.%Y"),
    "month names": text(day="%d %b %Y"),
    "midnight": text(day="%Y-%m-%d 00:00:00"),
    "title": "Sales in 2024\n\n" + text(),
    "padded title": "Sales in 2024,,,,\n,,,,\n" + text(),
    "empty rows": text().replace("\nMost", "\n\n,,,,\nMost") + ",,,,\n\n",
    "empty columns": text().replace("\n", ",,\n"),
    "total row": text() + f"Total,,{sum(row[2] for row in ROWS)},,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_rules_as_from_a_clean_file(tmp_path, clean, form):
    assert result(tmp_path, FORMS[form]) == clean


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, clean, encoding):
    with pytest.raises(sqlguha.TaskError, match=r"source\.encoding: .* is not UTF-8"):
        result(tmp_path, text().encode(encoding))
    assert result(tmp_path, text().encode(encoding), encoding=encoding) == clean


def test_gzip_and_odd_file_names(tmp_path, clean):
    assert result(tmp_path, gzip.compress(text().encode()), "it's [1].csv.gz") == clean


def test_a_file_without_a_header_needs_its_columns(tmp_path, clean):
    body = text().partition("\n")[2]
    with pytest.raises(sqlguha.TaskError, match="seems to have no header"):
        result(tmp_path, body)
    assert result(tmp_path, body, columns=HEADER) == clean


def test_several_files_are_matched_by_column_name(tmp_path):
    (tmp_path / "1.csv").write_text("x,y\na,u\nb,u\n")
    (tmp_path / "2.csv").write_text("Y;X\nv;a\n")
    assert categories_of(tmp_path / "*.csv") == [("a", 2), ("b", 1), (None, 0)]
    (tmp_path / "3.csv").write_text("x,z\na,u\n")
    assert "'y', 'z'" in problems(simple_task(), tmp_path / "*.csv")["source.path"]


def column(folder, cells):
    lines = "".join(f'"{cell}",{"uv"[n % 2]}\n' for n, cell in enumerate(cells))
    (folder / "d.csv").write_text("x,y\n" + lines, "utf-8")
    return folder / "d.csv"


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["10", "9", "NA", "n/a", "NULL", "NaN", "?", ""], {}, [("9", 1), ("10", 1), (None, 6)]),
        (["a", "NA", "?", ""], {}, [("?", 1), ("NA", 1), ("a", 1), (None, 1)]),
        (["a", "NA", "?"], {"missing_values": ["?"]}, [("NA", 1), ("a", 1), (None, 1)]),
        (["1.5", "-200.0"], {"missing_values": [-200]}, [("1.5", 1), (None, 1)]),
        (["007", "7"], {}, [("007", 1), ("7", 1), (None, 0)]),
        (["3.0", "3", "2.50"], {}, [("2.5", 1), ("3", 2), (None, 0)]),
        (["1,234", "2,500"], {"decimal": ","}, [("1.234", 1), ("2.5", 1), (None, 0)]),
        (["01/02/2024"], {"date_format": "%d/%m/%Y"}, [("2024-02-01", 1), (None, 0)]),
        (["Total", "a", "b", "c"], {}, [("Total", 1), ("a", 1), ("b", 1), ("c", 1), (None, 0)]),
    ],
)
def test_cells(tmp_path, cells, keys, expected):
    assert categories_of(column(tmp_path, cells), **keys) == expected


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "03/04/2024"], "source.date_format"),
        (["1,234", "2,500"], "source.decimal"),
        ([*range(30_000), "#DIV/0!"], "'#DIV/0!'"),
    ],
)
def test_an_ambiguous_column_is_not_guessed(tmp_path, cells, cause):
    assert cause in problems(simple_task(), column(tmp_path, cells))["antecedent.literals[0]"]


@pytest.mark.parametrize(
    ("cells", "remark"),
    [(["a", "NA"], "counts among the categories"), (["Brno", "brno"], "letter case")],
)
def test_doubtful_categories_are_pointed_out(tmp_path, cells, remark):
    assert remark in sqlguha.mine(simple_task(), source=column(tmp_path, cells)).summary()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("x,y\n" + "a,u\n" * 9 + "a,u,v\n", "line 11"),
        ("x,y\n" + "a,u\n" * 9 + "a\nb,v\n", "too few cells"),
        ("x,y\n" + "a,u\n" * 9 + '"a,u\nb,v\n', "line 11"),
        ("x,X,y\na,b,u\n", "more than one column named"),
    ],
)
def test_a_broken_file_loses_no_row_silently(tmp_path, content, cause):
    (tmp_path / "d.csv").write_text(content)
    [message] = problems(simple_task(), tmp_path / "d.csv").values()
    assert cause in message
