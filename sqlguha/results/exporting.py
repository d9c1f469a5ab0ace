"""A query's rows as a CSV, JSON, Parquet or Excel file, in which users' text stays text."""

import math
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb

from sqlguha.engines.local import Relation, reason
from sqlguha.engines.relations import rows_of
from sqlguha.engines.spelling import constant, name
from sqlguha.errors import InputError
from sqlguha.render.files import File, output_path, replacing
from sqlguha.render.formats import FORMULA, NUMBER

SHEET_ROWS = 1_048_575
_LONGEST_CELL = 32_767
_EXCEL_DIGITS = 15
_FIRST_EXCEL_YEAR = 1900


def export(rows: Relation, file: File) -> None:
    writers = {".csv": _csv, ".json": _json, ".jsonl": _json, ".parquet": _parquet, ".xlsx": _xlsx}
    if not (writer := writers.get(output_path(file).suffix.lower())):
        raise InputError(f"Cannot export to {file}. End its name in one of {', '.join(writers)}.")
    try:
        with replacing(file) as draft:
            writer(rows, draft)
    except duckdb.Error as error:
        raise InputError(f"Cannot write {file}: {reason(error)}") from None


def _changed(rows: Relation, kind: str, change: Callable[[str], str]) -> Relation:
    """`change` gives SQL for each column of one type."""
    selected = []
    for column, its_type in zip(map(name, rows.columns), rows.types, strict=True):
        selected.append(f"{change(column)} as {column}" if its_type.id == kind else column)
    return rows.project(", ".join(selected))


def _copy(rows: Relation, file: Path, options: str) -> None:
    rows.query("exported", f"copy exported to {constant(str(file))} ({options})")


def _csv(rows: Relation, file: Path) -> None:
    """The byte-order mark makes Excel read UTF-8."""

    def as_text(column: str) -> str:
        is_formula = f"regexp_matches({column}, {constant('^' + FORMULA)})"
        is_number = f"regexp_full_match({column}, {constant(NUMBER)})"
        return f"case when {is_formula} and not {is_number} then '''' || {column} else {column} end"

    header = constant("\ufeff" + ",".join(map(name, rows.columns)) + "\n")
    line_end = constant("\n")
    options = f"format csv, header false, prefix {header}, suffix {line_end}"
    _copy(_changed(rows, "varchar", as_text), file, options)


def _json(rows: Relation, file: Path) -> None:
    """JSON has no infinity, so that is written as text."""

    def as_json(column: str) -> str:
        infinity = f"if({column} > 0, 'Infinity', '-Infinity')"
        return f"case when isinf({column}) then to_json({infinity}) else to_json({column}) end"

    is_array = file.suffix.lower() == ".json"
    _copy(_changed(rows, "double", as_json), file, f"format json, array {is_array}")


def _parquet(rows: Relation, file: Path) -> None:
    _copy(rows, file, "format parquet")


def _xlsx(rows: Relation, file: Path) -> None:
    """What does not fit on a sheet goes on the next."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        bold = book.add_format({"bold": True})
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

        def new_sheet() -> "xlsxwriter.worksheet.Worksheet":
            sheet = book.add_worksheet(f"rules {len(book.worksheets()) + 1}")
            sheet.freeze_panes(1, 0)
            for column, title in enumerate(rows.columns):
                sheet.write_string(0, column, title, bold)
            return sheet

        sheet = new_sheet()
        place = 0
        for row in rows_of(rows):
            if place == SHEET_ROWS:
                sheet = new_sheet()
                place = 0
            place += 1
            for column, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(place, column, value)
                elif _is_excel_number(value):
                    sheet.write_number(place, column, value)
                elif isinstance(value, date) and value.year >= _FIRST_EXCEL_YEAR:
                    style = moment if isinstance(value, datetime) else day
                    sheet.write_datetime(place, column, value, style)
                elif value is not None and sheet.write_string(place, column, str(value)):
                    raise InputError(
                        f"Excel takes at most {_LONGEST_CELL:,} characters in a cell. Use CSV."
                    )


def _is_excel_number(value: object) -> bool:
    """Excel would round a long id, so that stays text.

    >>> [_is_excel_number(x) for x in (0.1, Decimal("2.50"), 1234567890123456789, math.inf, "1")]
    [True, True, False, False, False]
    """
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return len(Decimal(value).normalize().as_tuple().digits) <= _EXCEL_DIGITS
    return False
