"""JSON Lines, and JSON arrays of objects."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from sqlguha.db.engine import Engine, reason
from sqlguha.db.spelling import constant, name
from sqlguha.errors import refusal
from sqlguha.sources.cells import publish_typed
from sqlguha.sources.local import Loaded, LocalSource, list_columns
from sqlguha.sources.text import as_it_is, normalised, remark_on, transcribe
from sqlguha.task.model import SourceSpec


class JsonSource(LocalSource):
    """Plain values are read as text, and then typed by all of them, as those of a CSV file are."""

    def __init__(self, engine: Engine, spec: SourceSpec, files: Sequence[Path]) -> None:
        super().__init__(engine, spec)
        self.files, self.description = files, ", ".join(map(str, files))
        self._copies = [transcribe(engine, spec, file) for file in files]
        options = "sample_size = -1, maximum_sample_files = -1, map_inference_threshold = -1"
        try:
            self._types = engine.types(self._reader(f"{options}, field_appearance_threshold = 0"))
        except duckdb.Error as error:
            cause = re.sub(r' in file ".*?"', "", reason(error).partition(" Try ")[0])
            remedy = 'Give one object a line, such as {"age": 30}.'
            raise refusal(
                "source.path", f"cannot read {self.description}: {cause} {remedy}"
            ) from None
        self.columns, self.lists = list(self._types), list_columns(self._types)

    def _reader(self, options: str, files: Sequence[Path] = ()) -> str:
        fixed = "records = true, hive_partitioning = false"
        paths = ", ".join(map(as_it_is, files or self._copies))
        return f"from read_json([{paths}], {fixed}, {options})"

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        nested = [c for c in columns if self._types[c].id in ("list", "struct", "map")]
        types = {c: str(self._types[c]) if c in nested else "varchar" for c in columns}
        types |= {column: "varchar[]" for column in columns if column in self.lists}
        declared = ", ".join(f"{name(column)}: {constant(kind)}" for column, kind in types.items())
        # Escapes hide accents from the copy's normalisation.
        plain = (name(c) if c in nested else normalised(name(c)) for c in columns)
        cells = ", ".join(f"{sql} as t{number}" for number, sql in enumerate(plain))
        options = f"columns = {{{declared}}}"
        self.engine.run(f"create table cells as select {cells} {self._reader(options)}")
        origin = f"select {cells} {self._reader(options, self.files)}"
        loaded = publish_typed(self.engine, self.spec, columns, {*verbatim, *nested}, ",", origin)
        return replace(loaded, remark=remark_on(self.spec, self.files))
