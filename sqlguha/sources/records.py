"""JSON Lines, and JSON arrays of objects."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import duckdb
from duckdb.sqltypes import DuckDBPyType

from sqlguha.engines.local import Engine, reason
from sqlguha.engines.spelling import constant, name
from sqlguha.errors import refusal
from sqlguha.sources.cells import Style, publish_typed
from sqlguha.sources.local import Loaded, LocalSource, list_columns
from sqlguha.sources.text import as_it_is, normalised, refuse_unlike, remark_on, transcribe
from sqlguha.task.model import SourceSpec

_NUMBERS = ("double", "bigint", "ubigint", "hugeint")


class JsonSource(LocalSource):
    """Plain values are read as text, and then typed by all of them, as those of a CSV file are."""

    def __init__(self, engine: Engine, spec: SourceSpec, files: Sequence[Path]) -> None:
        super().__init__(engine, spec)
        self.files = files
        self.description = ", ".join(map(str, files))
        self._copies = [transcribe(engine, spec, file).path for file in files]
        copies = zip(files, self._copies, strict=True)
        filled = {file: copy for file, copy in copies if not _is_empty(copy)}
        self._types = self._types_in(list(filled.values()) if filled else self._copies)
        self.columns = list(self._types)
        self.lists = list_columns(self._types)
        if len(filled) > 1:
            refuse_unlike({file: [*self._types_in([copy])] for file, copy in filled.items()})

    def _types_in(self, copies: Sequence[Path]) -> dict[str, DuckDBPyType]:
        options = (
            "sample_size = -1, maximum_sample_files = -1, map_inference_threshold = -1,"
            " field_appearance_threshold = 0"
        )
        try:
            return self.engine.types(_reader(copies, options))
        except duckdb.Error as error:
            cause = re.sub(r' in file ".*?"', "", reason(error).partition(" Try ")[0])
            remedy = 'Give one object a line, such as {"age": 30}.'
            raise refusal(
                "source.path", f"cannot read {self.description}: {cause} {remedy}"
            ) from None

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        declared = []
        selected = []
        for number, column in enumerate(columns):
            sql_type, sql = self._cell(column)
            declared.append(f"{name(column)}: {constant(sql_type)}")
            selected.append(f"{sql} as t{number}")
        cells = ", ".join(selected)
        options = f"columns = {{{', '.join(declared)}}}"
        self.engine.run(f"create table cells as select {cells} {_reader(self._copies, options)}")
        with_numbers = [key for key in columns if str(self._types[key]) in ("DOUBLE", "JSON")]
        with_strings = [key for key in columns if self._types[key].id not in _NUMBERS]
        style = Style(with_numbers=with_numbers, with_strings=with_strings)
        origin = f"select {cells} {_reader(self.files, options)}"
        doubts, recipe = publish_typed(self, columns, verbatim, style, origin)
        return Loaded(doubts=doubts, recipe=recipe, remark=remark_on(self.spec, self.files))

    def _cell(self, column: str) -> tuple[str, str]:
        """The type as which to read a column, and SQL for its cells."""
        sql_type = self._types[column]
        cell = name(column)
        if column in self.lists:
            return "varchar[]", cell
        if sql_type.id in ("list", "struct", "map"):
            return str(sql_type), cell
        # Escapes hide accents from the copy's normalisation.
        if str(sql_type) != "JSON":
            return "varchar", normalised(cell)
        # Among strings and numbers, the numbers 1 and 1.0 must not look like two strings.
        text = f"({cell} ->> '$')"
        number = f"regexp_replace({text}, '\\.0$', '')"
        return "json", normalised(f"if(json_type({cell}) = 'DOUBLE', {number}, {text})")


def _reader(files: Sequence[Path], options: str) -> str:
    paths = ", ".join(map(as_it_is, files))
    return f"from read_json([{paths}], records = true, hive_partitioning = false, {options})"


def _is_empty(copy: Path) -> bool:
    return copy.stat().st_size < 1024 and not copy.read_text("utf-8").strip("[] \t\n")
