"""A query's rows as a CSV, JSON, Parquet or Excel file, in which users' text stays text."""

import math
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from sqlguha.engines.local import Relation, reason
from sqlguha.engines.spelling import constant, name
from sqlguha.errors import InputError
from sqlguha.render.files import File, output_path, replacing
from sqlguha.render.formats import FORMULA, NUMBER
from sqlguha.store.reader import rows_of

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


def _changed(rows: Relation, kind: str, template: str) -> Relation:
    columns = zip(map(name, rows.columns), rows.types, strict=True)
    return rows.project(
        ", ".join(f"{template.replace('§', c)} as {c}" if t.id == kind else c for c, t in columns)
    )


def _copy(rows: Relation, file: Path, options: str) -> None:
    rows.query("exported", f"copy exported to {constant(str(file))} ({options})")


def _csv(rows: Relation, file: Path) -> None:
    """The byte-order mark makes Excel read UTF-8."""
    risky = f"regexp_matches(§, {constant('^' + FORMULA)}) and not regexp_full_match(§, '{NUMBER}')"
    header = constant("\ufeff" + ",".join(map(name, rows.columns)) + "\n")
    safe = _changed(rows, "varchar", f"case when {risky} then '''' || § else § end")
    _copy(safe, file, f"format csv, header false, prefix {header}, suffix {constant(chr(10))}")


def _json(rows: Relation, file: Path) -> None:
    spelt = "case when isinf(§) then to_json(if(§ > 0, '', '-') || 'Infinity') else to_json(§) end"
    _copy(
        _changed(rows, "double", spelt),
        file,
        f"format json, array {file.suffix.lower() == '.json'}",
    )


def _parquet(rows: Relation, file: Path) -> None:
    _copy(rows, file, "format parquet")


def _xlsx(rows: Relation, file: Path) -> None:
    """What does not fit on a sheet goes on the next."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        bold = book.add_format({"bold": True})
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

        def new_sheet() -> Any:
            sheet = book.add_worksheet(f"rules {len(book.worksheets()) + 1}")
            sheet.freeze_panes(1, 0)
            for column, title in enumerate(rows.columns):
                sheet.write_string(0, column, title, bold)
            return sheet

        sheet, place = new_sheet(), 0
        for row in rows_of(rows):
            sheet, place = (new_sheet(), 1) if place == SHEET_ROWS else (sheet, place + 1)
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
