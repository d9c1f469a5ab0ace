"""A workbook's sheet as lines of cells that are separated by tabs."""

import csv
import zipfile
from datetime import date, time, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TextIO
from xml.etree import ElementTree

from sqlguha.errors import listing, refusal, suggest
from sqlguha.logic.scales import label
from sqlguha.sources.text import HEAD_ROWS, plain_text

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

Place = tuple[int, int]
"""A row and a column, counted from 0."""
Range = tuple[Place, Place]
"""Its top left and its bottom right."""
Cell = int | float | str | bool | time | date | timedelta
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def copy_sheet(file: Path, sheet_name: str | None, out: TextIO) -> set[int]:
    """Returns the places of the columns in which the sheet holds fractions as numbers."""
    import python_calamine as calamine

    is_ods = file.suffix.lower() == ".ods"
    try:
        with calamine.CalamineWorkbook.from_path(file) as book:
            sheet = _chosen(book, file, sheet_name, is_ods)
            if sheet is None:
                return set()
            rows = sheet.to_python(skip_empty_area=False)
            merged = _merged_in_ods(file, sheet.name) if is_ods else sheet.merged_cell_ranges
    except calamine.CalamineError as error:
        remedy = "Remove any password, and save it again as .xlsx or CSV."
        raise refusal("source.path", f"cannot read {file}: {error}. {remedy}") from None
    _fill_merged(rows, merged)
    writer = csv.writer(out, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_cell, row) for row in rows)
    return {
        place
        for place, cells in enumerate(zip(*rows, strict=True))
        if any(isinstance(cell, float) and not _is_whole(cell) for cell in cells)
    }


def _chosen(
    book: "CalamineWorkbook", file: Path, wanted: str | None, is_ods: bool
) -> "CalamineSheet | None":
    """The sheet of that name, or else the only visible one that has cells."""
    import python_calamine as calamine

    read = partial(book.get_sheet_by_name, load_merged_cells=not is_ods)
    if wanted is not None:
        names = {name.casefold(): name for name in book.sheet_names}
        if wanted.casefold() not in names:
            remedy = suggest(wanted, book.sheet_names)
            raise refusal("source.sheet", f"{file} has no sheet {wanted!r}. {remedy}")
        return read(names[wanted.casefold()])
    sheets = (
        read(entry.name)
        for entry in book.sheets_metadata
        if entry.typ == calamine.SheetTypeEnum.WorkSheet
        and entry.visible == calamine.SheetVisibleEnum.Visible
    )
    filled = [sheet for sheet in sheets if sheet.height]
    if len(filled) > 1:
        choices = listing(sheet.name for sheet in filled)
        raise refusal(
            "source.sheet", f"{file} has the sheets {choices}. Name one with --set sheet=NAME."
        )
    return filled[0] if filled else None


def _merged_in_ods(file: Path, sheet_name: str) -> list[Range]:
    """Calamine does not give the merged cells of this format."""
    ranges = []
    top = 0
    in_sheet = False
    with zipfile.ZipFile(file) as archive, archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if element.tag == f"{_ODS}table":
                in_sheet = element.get(f"{_ODS}name") == sheet_name
            elif element.tag == f"{_ODS}table-row" and event == "end":
                if in_sheet:
                    ranges += _merged_in_row(element, top)
                    top += _number_of(element, "rows-repeated")
                element.clear()
    return ranges


def _merged_in_row(row: ElementTree.Element, top: int) -> list[Range]:
    ranges = []
    left = 0
    for cell in row:
        bottom = top + _number_of(cell, "rows-spanned") - 1
        right = left + _number_of(cell, "columns-spanned") - 1
        if (bottom, right) != (top, left):
            ranges.append(((top, left), (bottom, right)))
        left += _number_of(cell, "columns-repeated")
    return ranges


def _number_of(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_ODS}number-{what}", 1))


def _fill_merged(rows: list[list[Cell]], merged: list[Range]) -> None:
    """Give each cell of a merged range its value.

    Headings are not spread sideways, nor is a range that is alone in its row, such as a title.
    """
    if not merged or not rows:
        return
    filled = [sum(cell != "" for cell in row) for row in rows]
    fullest = max(filled[:HEAD_ROWS])
    header = next(number for number, count in enumerate(filled) if 2 * count >= fullest)
    for (top, left), (bottom, right) in merged:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value = rows[top][left]
        is_data = top > header and filled[top] > 1
        last = min(right, len(rows[top]) - 1) if is_data else left
        for row in rows[top : bottom + 1]:
            row[left : last + 1] = [value] * (last + 1 - left)


def _is_whole(number: float) -> bool:
    return number.is_integer() and abs(number) < 1e18


def _cell(value: Cell) -> str:
    """A spreadsheet shows 15 digits, and the further ones are noise from its arithmetic."""
    if isinstance(value, float):
        return str(int(value)) if _is_whole(value) else f"{value:.15g}"
    if isinstance(value, timedelta):
        return _duration(value)
    if isinstance(value, time):
        return str(value)
    return plain_text(label(value).replace("\r\n", "\n").replace("\r", "\n"))


def _duration(value: timedelta) -> str:
    """
    >>> _duration(timedelta(hours=26.5)), _duration(timedelta(seconds=-1.5))
    ('26:30:00', '-0:00:01.500000')
    """
    hours, under_an_hour = divmod(abs(value), timedelta(hours=1))
    sign = "-" if value < timedelta() else ""
    return f"{sign}{hours}{str(under_an_hour).removeprefix('0')}"
