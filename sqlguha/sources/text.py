"""Files as plain text: UTF-8, with one kind of line end and space, and one form of each accent."""

import codecs
import csv
import glob
import gzip
import os
import tempfile
import unicodedata
import zlib
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from sqlguha.db.engine import Engine, is_disk_full
from sqlguha.db.spelling import constant
from sqlguha.errors import listing, refusal, suggest
from sqlguha.logic.scales import label
from sqlguha.task.model import SourceSpec

DELIMITERS = [",", ";", "|", "\t"]
HEAD_ROWS = 200
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def is_workbook(file: Path) -> bool:
    return file.suffix.lower() in WORKBOOKS


def transcribe(engine: Engine, spec: SourceSpec, file: Path) -> Path:
    """A temporary copy. That of a workbook has one of its sheets, separated by tabs."""
    handle, copy = tempfile.mkstemp(".txt", dir=engine.folder)
    try:
        with os.fdopen(handle, "w", encoding="utf-8", newline="") as out:
            (_copy_sheet if is_workbook(file) else _copy_text)(spec, file, out)
    except UnicodeError:
        raise refusal(
            "source.encoding",
            f"{file} is not {spec.encoding or 'UTF-8'} text. Save it as CSV UTF-8, or give "
            'its encoding, such as "cp1250", "cp1252" or "utf-16".',
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        if is_disk_full(error):
            raise
        raise refusal("source.path", f"cannot read {file}: {error}. Is it damaged?") from None
    return Path(copy)


def as_it_is(file: Path) -> str:
    """SQL for the path of a user's own file."""
    return constant(glob.escape(str(file.absolute())))


def normalised(text: str) -> str:
    """SQL for a cell of the user's file, as the copy has it."""
    return f"nfc_normalize(replace({text}, chr(160), ' '))"


def remark_on(spec: SourceSpec, files: Sequence[Path]) -> str:
    """What a query on the user's own files needs."""
    if any(map(is_workbook, files)):
        return "For DuckDB. Save the sheet as UTF-8 text with tabs, and put in that file's name."
    if codecs.lookup(spec.encoding or "utf-8").name not in ("utf-8", "utf-8-sig", "ascii"):
        return "For DuckDB. Save the file as UTF-8, and put in that copy's name."
    return "For DuckDB."


def _copy_text(spec: SourceSpec, file: Path, out: TextIO) -> None:
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    with opener(file, "rt", encoding=spec.encoding or "utf-8-sig") as text:
        while lines := text.read(1 << 18) + text.readline():
            if "\0" in lines:
                raise refusal(
                    "source.encoding",
                    f'{file} holds NUL characters. If it is UTF-16, give "utf-16-le" or '
                    '"utf-16-be"; if they pad its cells, remove them.',
                )
            out.write(_plain(lines.removeprefix("\ufeff")))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _copy_sheet(spec: SourceSpec, file: Path, out: TextIO) -> None:
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_path(file) as book:
            names = {name.casefold(): name for name in book.sheet_names}
            read = partial(book.get_sheet_by_name, load_merged_cells=False)
            if spec.sheet is None:
                sheets = (read(name) for name in _visible(book))
                filled = [sheet for sheet in sheets if sheet.height]
                if len(filled) > 1:
                    choices = listing(sheet.name for sheet in filled)
                    raise refusal("source.sheet", f"{file} has the sheets {choices}. Name one.")
            elif spec.sheet.casefold() in names:
                filled = [read(names[spec.sheet.casefold()])]
            else:
                remedy = suggest(spec.sheet, book.sheet_names)
                raise refusal("source.sheet", f"{file} has no sheet {spec.sheet!r}. {remedy}")
            rows = filled[0].to_python(skip_empty_area=False) if filled else []
    except calamine.CalamineError as error:
        remedy = "Remove any password, and save it again as .xlsx or CSV."
        raise refusal("source.path", f"cannot read {file}: {error}. {remedy}") from None
    csv.writer(out, delimiter="\t", lineterminator="\n").writerows(map(_cell, r) for r in rows)


def _visible(book: Any) -> list[str]:
    import python_calamine as calamine

    shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    return [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]


def _cell(value: Any) -> str:
    """A spreadsheet shows 15 digits, and the further ones are noise from its arithmetic."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"
    if isinstance(value, timedelta):
        return label(value.total_seconds())
    return _plain(label(value).replace("\r\n", "\n").replace("\r", "\n"))
