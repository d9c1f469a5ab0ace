"""Parquet files, with what pandas, Polars and Arrow note in them beside the columns."""

import base64
import glob
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import constants
from sqlguha.errors import listing, refusal
from sqlguha.sources.local import Loaded
from sqlguha.sources.typed import TypedSource
from sqlguha.task.model import SourceSpec

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


class ParquetSource(TypedSource):
    """Read in place, as often as needed: that is quicker than a copy."""

    def __init__(self, engine: Engine, spec: SourceSpec, files: Sequence[Path]) -> None:
        super().__init__(engine, spec)
        self.files = files
        self.description = ", ".join(map(str, files))
        self._patterns = f"[{constants(glob.escape(str(file.absolute())) for file in files)}]"
        names = self._common_columns()
        options = f"union_by_name = {len(files) > 1}"
        if self._folders_repeat(names):
            options += ", hive_partitioning = false"
        self._reader = f"read_parquet({self._patterns}, {options})"
        types = engine.types(f"from {self._reader}")
        # DuckDB renames the second of two names that differ only in letter case.
        spelt = {f"{name}_1": name for name in names if name not in types}
        self.describe([spelt.get(column, column) for column in types], types)
        self.columns = [name for name in self.columns if not _UNNAMED_INDEX.fullmatch(name)]
        self._ordered_in: dict[str, list[str]] = defaultdict(list)
        """The files in which each column is an ordered categorical."""
        self._note_arrow_types()

    def _common_columns(self) -> list[str]:
        """The first file's columns, once it is clear that the others have the same."""
        fields = self.engine.rows(
            "select file_name, list((name, coalesce(num_children, 0)) order by column_id)"
            f" from parquet_schema({self._patterns}) group by file_name order by file_name"
        )
        columns = {file: _top_level(tree) for file, tree in fields}
        first, names = next(iter(columns.items()))
        expected = _comparable(names)
        for file, others in columns.items():
            if odd := expected ^ _comparable(others):
                raise refusal(
                    "source.path",
                    f"only one of {first} and {file} has {listing(sorted(odd))}. "
                    "Give files with the same columns.",
                )
        return names

    def _folders_repeat(self, names: Sequence[str]) -> bool:
        """Whether a folder such as `status=final` is named for a column, and would replace it."""
        folders = {part for file in self.files for part in file.absolute().parent.parts}
        keys = {folder.partition("=")[0].lower() for folder in folders if "=" in folder}
        repeated = keys & _comparable(names)
        if repeated and keys - repeated:
            self.notes.append(
                f"The folders' names give no column {listing(sorted(keys - repeated))}, since "
                f"they would also replace the files' own {listing(sorted(repeated))}."
            )
        return bool(repeated)

    def _note_arrow_types(self) -> None:
        """Orders, time zones and units are only in the Arrow schema that a writer may add."""
        schemas = self.engine.rows(
            f"select value, list(file_name) from parquet_kv_metadata({self._patterns})"
            " where key = 'ARROW:schema' group by value"
        )
        if not schemas:
            return
        import pyarrow as pa

        zones = defaultdict(set)
        for encoded, files in schemas:
            for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded))):
                kind = field.type
                if pa.types.is_dictionary(kind) and kind.ordered:
                    self._ordered_in[field.name] += files
                elif pa.types.is_timestamp(kind) and kind.tz:
                    zones[field.name].add(kind.tz)
                elif pa.types.is_duration(kind):
                    self._note_unit(field.name, kind.unit)
        for column, in_files in zones.items():
            if len(in_files) == 1:
                self.zones[column] = in_files.pop()

    def _note_unit(self, column: str, unit: str) -> None:
        if self.units.setdefault(column, unit) != unit:
            raise refusal(
                "source.path",
                f"the files count {column!r} in different units of time. Save them with one.",
            )

    def _order(self, column: str) -> list[str]:
        """Each file's dictionary lists its categories in order, and comes with its first row."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        sorter: TopologicalSorter[str] = TopologicalSorter()
        for file in self._ordered_in[column]:
            with pq.ParquetFile(file) as opened:
                batch = next(opened.iter_batches(batch_size=1, columns=[column]), None)
            if batch is None or not pa.types.is_dictionary(batch.column(0).type):
                continue  # only a dictionary of texts is given back
            for earlier, later in pairwise(batch.column(0).dictionary.to_pylist()):
                sorter.add(later, earlier)
        try:
            return list(sorter.static_order())
        except CycleError:
            raise refusal(
                "source.path",
                f"the files order the categories of {column!r} differently. Save them alike.",
            ) from None

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        for column in columns:
            if column in self._ordered_in and (order := self._order(column)):
                self.orders[column] = order
        return self.converted(self._reader, columns, self._reader)


def _top_level(tree: Sequence[tuple[str, int]]) -> list[str]:
    """A schema lists its root, and then each field before its children.

    >>> _top_level([("schema", 2), ("a", 1), ("element", 0), ("b", 0)])
    ['a', 'b']
    """
    names = []
    descendants = 0
    for name, children in tree[1:]:
        if descendants:
            descendants -= 1
        else:
            names.append(name)
        descendants += children
    return names


def _comparable(names: Sequence[str]) -> set[str]:
    return {name.lower() for name in names if not _UNNAMED_INDEX.fullmatch(name)}
