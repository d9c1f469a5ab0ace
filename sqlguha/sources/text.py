"""Files as plain text: UTF-8, with one kind of line end and space, and one form of each accent."""

import codecs
import csv
import glob
import gzip
import os
import tempfile
import unicodedata
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple, TextIO

from sqlguha.engines.local import Engine, is_disk_full
from sqlguha.engines.spelling import constant
from sqlguha.errors import listing, refusal
from sqlguha.task.model import SourceSpec

DELIMITERS = [",", ";", "|", "\t"]
HEAD_ROWS = 200
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PIECE = 1 << 18


def is_workbook(file: Path) -> bool:
    return file.suffix.lower() in WORKBOOKS


class Copy(NamedTuple):
    """A temporary file with the plain text of a user's file."""

    path: Path
    with_numbers: Collection[int] = ()
    """The places of a sheet's columns that hold fractions as numbers."""


def transcribe(engine: Engine, spec: SourceSpec, file: Path) -> Copy:
    """A temporary copy. That of a workbook has one of its sheets, separated by tabs."""
    handle, path = tempfile.mkstemp(".txt", dir=engine.folder)
    try:
        with os.fdopen(handle, "w", encoding="utf-8", newline="") as out:
            if is_workbook(file):
                from sqlguha.sources.sheets import copy_sheet  # other sources do without

                return Copy(Path(path), copy_sheet(file, spec.sheet, out))
            _copy_text(spec, file, out)
    except UnicodeError:
        raise refusal(
            "source.encoding",
            f"{file} is not {spec.encoding or 'UTF-8'} text. Save it as CSV UTF-8, or give "
            "its encoding, as in --set encoding=cp1250, or cp1252 or utf-16.",
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        if is_disk_full(error):
            raise
        raise refusal("source.path", f"cannot read {file}: {error}. Is it damaged?") from None
    return Copy(Path(path))


def head_of(copy: Path, skip: int | None) -> list[str]:
    """The first lines after those to skip."""
    start = skip or 0
    with copy.open(encoding="utf-8") as text:
        return list(islice(text, start, start + HEAD_ROWS))


@contextmanager
def long_cells() -> Iterator[None]:
    """Python's reader refuses a cell above 128 kB, by a setting that the whole process shares."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def refuse_unlike(columns: Mapping[Path, Sequence[str]]) -> None:
    """A column that only some of the files have would be blank in the rows of the others."""
    folded = {file: {name.casefold() for name in names} for file, names in columns.items()}
    for one, other in pairwise(folded):
        if odd := folded[one] ^ folded[other]:
            raise refusal(
                "source.path",
                f"only one of {one} and {other} has {listing(sorted(odd))}. "
                "Give files with the same columns.",
            )


def as_it_is(file: Path) -> str:
    """SQL for a file's path, in which DuckDB is to see no glob."""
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
        # Each piece ends with a line, so that no accent is parted from its letter.
        while lines := text.read(_PIECE) + text.readline():
            if "\0" in lines:
                raise refusal(
                    "source.encoding",
                    f"{file} holds NUL characters. If it is UTF-16, add --set encoding=utf-16-le, "
                    "or utf-16-be; if they pad its cells, remove them.",
                )
            out.write(plain_text(lines.removeprefix("\ufeff")))


def plain_text(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")
