"""A query's rows as a CSV, JSON, Parquet or Excel file, in which users' text stays text."""

import math
from os import PathLike
from pathlib import Path
from typing import Any

import duckdb

from sqlguha.db.engine import Relation, reason
from sqlguha.db.spelling import constant, name
from sqlguha.errors import InputError
from sqlguha.report.files import replacing
from sqlguha.report.formats import FORMULA, NUMBER

SHEET_ROWS = 1_048_575
_LONGEST_CELL = 32_767


def export(rows: Relation, file: str | PathLike[str]) -> None:
    writers = {".csv": _csv, ".json": _json, ".jsonl": _json, ".parquet": _parquet, ".xlsx": _xlsx}
    if not (writer := writers.get(Path(file).suffix.lower())):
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

        def new_sheet() -> Any:
            sheet = book.add_worksheet(f"rules {len(book.worksheets()) + 1}")
            sheet.freeze_panes(1, 0)
            for column, title in enumerate(rows.columns):
                sheet.write_string(0, column, title, bold)
            return sheet

        sheet, place = new_sheet(), 0
        for row in rows.iter_rows():
            sheet, place = (new_sheet(), 1) if place == SHEET_ROWS else (sheet, place + 1)
            for column, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(place, column, value)
                elif isinstance(value, int | float) and math.isfinite(value):
                    sheet.write_number(place, column, value)
                elif value is not None and sheet.write_string(place, column, str(value)):
                    raise InputError(
                        f"Excel takes at most {_LONGEST_CELL:,} characters in a cell. Use CSV."
                    )
