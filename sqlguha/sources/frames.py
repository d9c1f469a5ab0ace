"""Data that Python holds: pandas, Polars and Arrow frames, and NumPy arrays."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.inputs import matching
from sqlguha.engines.local import Engine
from sqlguha.errors import listing, refusal
from sqlguha.logic.scales import label
from sqlguha.sources.local import Loaded
from sqlguha.sources.objects import typed_column
from sqlguha.sources.typed import TypedSource
from sqlguha.task.model import SourceSpec

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from pyarrow.dataset import Dataset, Scanner

    ArrowFrame: TypeAlias = pa.Table | pa.RecordBatchReader | Dataset | Scanner

REGISTERED = "For DuckDB, with the data registered as `source`."
_POLARS_SCAN = re.compile(r" SCAN \[(.*?)(, \.\.\. \d+ other sources)?\]$", re.MULTILINE)


def libraries_of(thing: object) -> list[str]:
    """Those that define its class and that class's bases, found without importing any."""
    return [kind.__module__.partition(".")[0] for kind in type(thing).__mro__]


class FrameSource(TypedSource):
    """A pandas, Polars or Arrow frame, an array, or anything else that exports an Arrow stream."""

    def __init__(self, engine: Engine, spec: SourceSpec, frame: object) -> None:
        super().__init__(engine, spec)
        libraries = libraries_of(frame)
        self.description = f"{libraries[0]} {type(frame).__name__}"
        self._remark = REGISTERED
        if "pandas" in libraries:
            frame = self._from_pandas(frame)
            names = list(frame.columns)
        elif "polars" in libraries:
            names = self._note_polars_types(frame)
        else:
            if isinstance(frame, np.ndarray):
                frame = self._from_numpy(frame)
            frame, names = self._from_arrow(frame)
        if not names:
            raise refusal("source", f"the {self.description} has no columns. Give it some.")
        engine.connection.register("frame", frame)
        self.describe(names, engine.types("from frame"))

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        # Some frames can be read only once, and all are read faster from DuckDB's own storage.
        self.engine.run(f"create table copied as select {self.selected(columns)} from frame")
        return replace(self.converted("copied", columns, "source"), remark=self._remark)

    def _no_table(self) -> Exception:
        return refusal(
            "source",
            f"got {self.description.removeprefix('builtins ')}, which is no table. Give a path, "
            "a URL, a DataFrame, a 2-D array or a list of baskets.",
        )

    def _from_pandas(self, frame: object) -> "pd.DataFrame":
        """A shallow copy that DuckDB can read, with the named levels of the index as columns."""
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise self._no_table()
        table = frame.copy(deep=False)
        table.columns = [str(column) for column in frame.columns]
        twice = table.columns[table.columns.duplicated()]
        if not twice.empty:
            raise refusal("source", f"two columns are named {listing(twice)}. Rename one.")
        table.index = pd.RangeIndex(len(table))
        for level, name in reversed(list(enumerate(frame.index.names))):
            if name is not None and str(name) not in table.columns:
                table.insert(0, str(name), frame.index.get_level_values(level))
                self._remark = f"{REGISTERED} Call reset_index() on it first."
        for column in table.columns:
            values = table[column]
            readable = self._readable(column, values)
            if readable is not values:
                table[column] = readable
            if isinstance(readable.dtype, pd.DatetimeTZDtype):
                self._note_zone(column, readable.dtype.tz)
            elif isinstance(readable.dtype, pd.ArrowDtype):
                self._note_arrow_type(column, readable.dtype.pyarrow_dtype, readable)
        return table

    def _readable(self, column: str, values: "pd.Series") -> "pd.Series":
        """A column in a form from which DuckDB gets every value as it is."""
        import pandas as pd

        if isinstance(values.dtype, pd.SparseDtype):
            values = pd.Series(np.asarray(values))
        if isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype):
            values = values.astype(pd.CategoricalDtype(ordered=True))
        if isinstance(values.dtype, pd.CategoricalDtype):
            levels = values.cat.categories
            if values.cat.ordered or isinstance(levels, pd.IntervalIndex | pd.PeriodIndex):
                labels = [label(level) for level in levels.tolist()]
                if len(set(labels)) < len(labels):
                    raise refusal(
                        "source", f"two categories of {column!r} print alike. Rename one."
                    )
                self.orders[column] = labels
                return values.cat.rename_categories(labels)
            if levels.inferred_type == "string" or levels.dtype.kind in "iuf":
                return values
            values = values.astype(object)
        if values.dtype == np.float16:
            return values.astype(str).astype(float)
        if values.dtype.kind == "c":
            values = values.astype(object)
        if values.dtype != np.object_ or pd.api.types.infer_dtype(values) == "string":
            return values
        typed = typed_column(values.tolist(), self.spec.missing_values)
        return pd.Series(pd.arrays.ArrowExtensionArray(typed))

    def _note_zone(self, column: str, zone: object) -> None:
        import pyarrow as pa

        self.zones[column] = pa.timestamp("us", zone).tz

    def _note_polars_types(self, frame: object) -> list[str]:
        import polars as pl

        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            raise self._no_table()
        try:
            schema = frame.collect_schema()
            if isinstance(frame, pl.LazyFrame):
                self.files = _scanned(frame.explain(optimized=False))
        except (pl.exceptions.PolarsError, OSError) as error:
            raise refusal("source", f"cannot be read: {str(error).splitlines()[0]}") from None
        for column, dtype in schema.items():
            if isinstance(dtype, pl.Enum):
                self.orders[column] = dtype.categories.to_list()
            elif isinstance(dtype, pl.Datetime) and dtype.time_zone:
                self.zones[column] = dtype.time_zone
        return list(schema)

    def _from_numpy(self, array: Array) -> "pa.Table":
        """Columns are named by their fields, or else numbered from 0, as pandas does."""
        import pyarrow as pa

        if not isinstance(array, np.ma.MaskedArray):
            array = np.asarray(array)  # a matrix, for one, would give columns of two dimensions
        if array.dtype.names and array.ndim == 1:
            columns = {name: array[name] for name in array.dtype.names}
        elif array.ndim == 2 and not array.dtype.names:
            columns = {str(number): array[:, number] for number in range(array.shape[1])}
        else:
            self.description = f"a {array.ndim}-D array"
            raise self._no_table()
        typed = {}
        for name, values in columns.items():
            if values.dtype.kind in "biuf" and values.dtype != np.float16 and values.ndim == 1:
                typed[name] = pa.array(values.astype(values.dtype.newbyteorder("=")))
            else:
                cells = [None if cell is np.ma.masked else cell for cell in values]
                typed[name] = typed_column(cells, self.spec.missing_values)
        return pa.table(typed)

    def _from_arrow(self, given: object) -> tuple["ArrowFrame", list[str]]:
        """What DuckDB is to read, and the names of its columns."""
        import pyarrow as pa

        if isinstance(given, type):
            raise self._no_table()
        frame: ArrowFrame = given
        is_dataset = type(frame).__module__.startswith("pyarrow._dataset")
        if is_dataset:
            self.files = [Path(file) for file in getattr(frame, "files", ())]
            is_scanner = hasattr(frame, "projected_schema")
            schema = frame.projected_schema if is_scanner else frame.schema
        elif isinstance(frame, pa.Table):
            schema = frame.schema
        else:
            try:
                frame = pa.RecordBatchReader.from_stream(frame)
            except (TypeError, pa.ArrowInvalid):
                raise self._no_table() from None
            schema = frame.schema
        # The order of categories comes with the rows, and a stream gives those only once.
        if not isinstance(frame, pa.Table) and any(map(_is_ordered, schema.types)):
            frame = frame.to_table() if is_dataset else frame.read_all()
        for place, field in enumerate(schema):
            values = frame.column(place) if _is_ordered(field.type) else None
            self._note_arrow_type(field.name, field.type, values)
        return frame, schema.names

    def _note_arrow_type(self, column: str, kind: "pa.DataType", values: object) -> None:
        import pyarrow as pa

        if _is_ordered(kind):
            levels = pa.table({column: values}).column(0).combine_chunks().dictionary
            self.orders[column] = [label(level) for level in levels.to_pylist()]
        elif pa.types.is_timestamp(kind) and kind.tz:
            self.zones[column] = kind.tz


def _is_ordered(kind: "pa.DataType") -> bool:
    return bool(getattr(kind, "ordered", False))


def _scanned(plan: str) -> list[Path]:
    """The files of a Polars plan. Of many it names just the first, so its siblings are taken."""
    files: list[Path] = []
    for listed, has_more in _POLARS_SCAN.findall(plan):
        for name in {listed, *listed.split(", ")}:
            for file in matching(name, Path()):
                if has_more:
                    files.extend(file.parent.glob(f"*{file.suffix}"))
                else:
                    files.append(file)
    return files
