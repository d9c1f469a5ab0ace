"""Sources whose columns have types already: Parquet files, frames and DuckDB relations."""

import glob
import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from sqlguha.db.engine import Connection, Engine, Relation, is_one_query
from sqlguha.db.spelling import constants, name
from sqlguha.errors import listing, refusal
from sqlguha.logic.scales import label
from sqlguha.remote.database import no_table
from sqlguha.sources.lines import ITEM
from sqlguha.sources.local import Loaded, LocalSource, list_columns
from sqlguha.task.model import SourceSpec

_REGISTERED = "For DuckDB, with the data registered as `source`."
BASKET_TYPES = (list, tuple, set, frozenset, np.ndarray)


def _enum_orders(types: dict[str, Any]) -> dict[str, list[str]]:
    return {column: kind.children[0][1] for column, kind in types.items() if kind.id == "enum"}


class ParquetSource(LocalSource):
    """Read in place, as often as needed: that is quicker than a copy."""

    def __init__(self, engine: Engine, spec: SourceSpec, files: Sequence[Path]) -> None:
        super().__init__(engine, spec)
        self.files, self.description = files, ", ".join(map(str, files))
        patterns = constants(glob.escape(str(file.absolute())) for file in files)
        self._reader = f"read_parquet([{patterns}], union_by_name = {len(files) > 1})"
        self._types = engine.types(f"from {self._reader}")
        self.columns, self.lists = list(self._types), list_columns(self._types)

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        return self.publish(self._reader, {c: self._types[c] for c in columns}, self._reader)


class FrameSource(LocalSource):
    """A pandas, Polars or Arrow frame, or anything else that exports an Arrow stream."""

    def __init__(self, engine: Engine, spec: SourceSpec, frame: Any) -> None:
        super().__init__(engine, spec)
        libraries = [kind.__module__.partition(".")[0] for kind in type(frame).__mro__]
        self.description = f"{libraries[0]} {type(frame).__name__}"
        self._orders: dict[str, list[str]] = {}
        if "pandas" in libraries:
            frame = self._from_pandas(frame)
        elif "polars" in libraries:
            self._note_polars_orders(frame)
        elif "pyarrow" in libraries:
            self._note_arrow_orders(frame)
        engine.connection.register("frame", frame)
        self._types = engine.types("from frame")
        self.columns, self.lists = list(self._types), list_columns(self._types)

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        # Some frames can be read only once, and all are read faster from DuckDB's own storage.
        self.engine.run(f"create table copied as select {', '.join(map(name, columns))} from frame")
        loaded = self.publish("copied", {c: self._types[c] for c in columns}, "source")
        return replace(loaded, orders=self._orders, remark=_REGISTERED)

    def _from_pandas(self, frame: Any) -> Any:
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise refusal("source", f"got a pandas {type(frame).__name__}. Give a DataFrame.")
        frame = frame.copy(deep=False)
        frame.columns = [str(column) for column in frame.columns]
        if len(twice := frame.columns[frame.columns.duplicated()]):
            raise refusal("source", f"two columns are named {listing(twice)}. Rename one.")
        for column, dtype in frame.dtypes.items():
            values = frame[column]
            if isinstance(dtype, pd.SparseDtype):
                frame[column] = values = values.sparse.to_dense()
            first = values.dropna().head(1).tolist() if dtype == np.object_ else []
            if first and isinstance(first[0], set | frozenset):
                frame[column] = values.map(list, na_action="ignore")
            if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
                values = values.astype(pd.CategoricalDtype(ordered=True))
            if not isinstance(values.dtype, pd.CategoricalDtype):
                continue
            levels = values.cat.categories
            if values.cat.ordered or isinstance(levels, pd.IntervalIndex | pd.PeriodIndex):
                self._orders[column] = [label(level) for level in levels.tolist()]
                frame[column] = values.cat.rename_categories(self._orders[column])
        return frame

    def _note_polars_orders(self, frame: Any) -> None:
        import polars as pl

        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            raise refusal("source", f"got a Polars {type(frame).__name__}. Give a DataFrame.")
        for column, dtype in frame.collect_schema().items():
            if isinstance(dtype, pl.Enum):
                self._orders[column] = dtype.categories.to_list()

    def _note_arrow_orders(self, frame: Any) -> None:
        import pyarrow as pa

        if isinstance(frame, pa.Table | pa.RecordBatch):
            for field, values in zip(frame.schema, pa.table(frame).columns, strict=True):
                if pa.types.is_dictionary(field.type) and field.type.ordered:
                    levels = values.combine_chunks().dictionary.cast(pa.string())
                    self._orders[field.name] = levels.to_pylist()


class SequenceSource(LocalSource):
    """A Python list of baskets, each a list, tuple or set of items."""

    def __init__(self, engine: Engine, spec: SourceSpec, baskets: Sequence[Any]) -> None:
        super().__init__(engine, spec)
        if not all(isinstance(basket, BASKET_TYPES) for basket in baskets):
            raise refusal("source", "mixes baskets with other values. Give each basket as a list.")
        self._baskets, self.description = baskets, "a list of baskets"
        self.columns = self.lists = [ITEM]

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        lines = (
            json.dumps(
                [x if isinstance(x, str) else label(x) for x in basket if x == x is not None]
            )
            for basket in self._baskets
        )
        with self.engine.lend("lent", {"line": np.array(["[]", *lines], object)[1:]}):
            self.engine.run(f"create table source as select line::json::varchar[] {ITEM} from lent")
        return Loaded(recipe="from source", remark=f"{_REGISTERED} Its lists are in `{ITEM}`.")


class DuckDbSource(LocalSource):
    """A relation of another DuckDB database. Its rows are streamed over, once."""

    def __init__(
        self,
        engine: Engine,
        spec: SourceSpec,
        origin: Connection | Relation,
        description: str,
        owned: bool = False,
    ) -> None:
        super().__init__(engine, spec)
        self._origin = f"({spec.query.strip().rstrip(';')}\n)" if spec.query else "source"
        self._owned = origin if owned and isinstance(origin, Connection) else None
        try:
            self._relation = origin if isinstance(origin, Relation) else self._select(origin)
        except BaseException:
            self.close()
            raise
        self.description = f"{description}, {spec.table}" if spec.table else description
        self.columns = list(self._relation.columns)
        self._types = dict(zip(self.columns, self._relation.types, strict=True))
        self.lists = list_columns(self._types)
        if twice := {column for column in self.columns if self.columns.count(column) > 1}:
            raise refusal("source.query", f"gives {listing(twice)} twice. Rename one with AS.")

    def _select(self, connection: Connection) -> Relation:
        table, query = self.spec.table, self.spec.query
        if query is not None:
            if not is_one_query(connection, query):
                raise refusal("source.query", "is not a single SELECT. Sources are only ever read.")
            return connection.sql(query)
        found = connection.execute(
            "select table_catalog, table_schema, table_name from information_schema.tables"
        ).fetchall()
        if table is None and len(found) != 1:
            raise refusal("source.table", str(no_table(None, "", [parts[2] for parts in found])))
        wanted = found[0][2] if table is None else table
        for parts in found:
            for start in range(3):
                if ".".join(parts[start:]).casefold() == wanted.casefold():
                    try:
                        self._origin = ".".join(map(name, parts[start:]))
                        return connection.sql(f"from {self._origin}")
                    except duckdb.CatalogException:  # it is in a schema off the search path
                        continue
        names = [parts[2] if parts[1] == "main" else ".".join(parts[1:]) for parts in found]
        raise refusal("source.table", str(no_table(wanted, wanted, names)))

    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        rows = self._relation.project(", ".join(map(name, columns)))
        self.engine.connection.register("stream", rows.__arrow_c_stream__())
        self.engine.run("create table copied as from stream")
        self.close()
        loaded = self.publish("copied", self.engine.types("from copied"), self._origin)
        remark = _REGISTERED if self._origin == "source" else f"For DuckDB: {self.description}."
        return replace(loaded, orders=_enum_orders(self._types), remark=remark)

    def close(self) -> None:
        if self._owned:
            self._owned.close()
