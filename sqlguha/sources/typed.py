"""Sources that DuckDB reads with types of their own, and what it would get wrong about them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from duckdb.sqltypes import DuckDBPyType

from sqlguha.engines.dialect import Values
from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import constant, name
from sqlguha.errors import listing, refusal
from sqlguha.sources.local import Loaded, LocalSource, list_columns
from sqlguha.sources.readings import ColumnReading
from sqlguha.sources.values import Wanted
from sqlguha.task.model import SourceSpec
from sqlguha.task.request import Request

_TO_INTERVAL = {
    "s": "to_microseconds({} * 1000000)",
    "ms": "to_microseconds({} * 1000)",
    "us": "to_microseconds({})",
    "ns": "to_microseconds({} // 1000)",
}


class TypedSource(LocalSource):
    """A subclass notes what DuckDB's types leave out: orders, time zones and units of time."""

    def __init__(self, engine: Engine, spec: SourceSpec) -> None:
        super().__init__(engine, spec)
        self.orders: dict[str, list[str]] = {}
        self.zones: dict[str, str] = {}
        self.units: dict[str, str] = {}
        """Of the durations that DuckDB takes for plain integers."""

    def describe(self, names: Sequence[str], types: Mapping[str, DuckDBPyType]) -> None:
        """`names` are the source's own. In `types`, DuckDB has renamed any X beside an x."""
        self.columns = [given or renamed for given, renamed in zip(names, types, strict=True)]
        if twice := [column for column, count in Counter(self.columns).items() if count > 1]:
            raise refusal("source", f"two columns are named {listing(twice)}. Rename one.")
        self.names_in_duckdb = dict(zip(self.columns, types, strict=True))
        self._types = dict(zip(self.columns, types.values(), strict=True))
        self.lists = list_columns(self._types)

    def values(self, request: Request, wanted: list[Wanted]) -> Values:
        if request.stored_texts is not None and not request.reading:
            # A run that stored no reading took every moment in UTC, and these for integers.
            self.zones = {}
            self.units = {}
        stored_zones = request.reading.get("zones", {})
        assert isinstance(stored_zones, dict)
        for column, zone in stored_zones.items():
            if column in self._types and _is_zoned(self._types[column]):
                self.zones[column] = zone
        zoned = [column for column, kind in self._types.items() if _is_zoned(kind)]
        self.reading["zones"] = {column: self.zones.get(column, "UTC") for column in zoned}
        for attribute in wanted:
            attribute.zone = None if attribute.spec.sql else self.zones.get(attribute.columns[0])
        return super().values(request, wanted)

    def selected(self, columns: Sequence[str]) -> str:
        """The columns as DuckDB names them, which is without regard to letter case."""
        _refuse_alike(columns)
        return ", ".join(name(self.names_in_duckdb[column]) for column in columns)

    def converted(self, relation: str, columns: Sequence[str], origin: str) -> Loaded:
        """Make `source` from a relation, which users know as `origin`."""
        _refuse_alike(columns)
        conversions = {name(column): self._conversion(column) for column in columns}
        if any(sql != quoted for quoted, sql in conversions.items()):
            listed = ", ".join(f"{sql} as {quoted}" for quoted, sql in conversions.items())
            relation = f"(select {listed} from {relation})"
            origin = f"(select {listed} from {origin})"
        in_duckdb = self.engine.types(f"select {', '.join(conversions)} from {relation}")
        types = dict(zip(columns, in_duckdb.values(), strict=True))
        for column, kind in types.items():
            if kind.id == "interval":  # its labels would not show that, as those of others do
                self.found.columns[column] = ColumnReading(type="duration")
        return replace(self.publish(relation, types, origin), orders=self.orders)

    def _conversion(self, column: str) -> str:
        """SQL for a column's values as the user means them."""
        sql = name(self.names_in_duckdb[column])
        kind = self._types[column]
        if column in self.zones and _is_zoned(kind):
            sql = self._on_clock(sql, column)
        if column in self.units and kind.id == "bigint":
            sql = _TO_INTERVAL[self.units[column]].format(sql)
        if kind.id == "date" or kind.id.startswith("timestamp"):
            sql = f"case when isfinite({sql}) then {sql} end"  # Python has no infinite date
        if column in self.lists or kind.id in ("varchar", "enum"):
            return sql
        if self.stays_text(column) or column in self.orders:
            if kind.id in ("float", "double"):  # pandas holds codes so, if some are missing
                return rf"regexp_replace(nullif({sql}, 'nan')::varchar, '\.0$', '')"
            return f"({sql})::varchar"
        return sql

    def _on_clock(self, sql: str, column: str) -> str:
        """SQL for moments as the clock of the column's own time zone shows them."""
        zone = self.zones[column]
        if offset := re.fullmatch(r"([+-])(\d\d):?(\d\d)", zone):
            sign, hours, minutes = offset.groups()
            return f"(timezone('UTC', {sql}) {sign} to_minutes({int(hours) * 60 + int(minutes)}))"
        if not self.engine.rows(f"from pg_timezone_names() where name = {constant(zone)}"):
            raise refusal(
                "source",
                f"{column!r} has the unknown time zone {zone!r}. Convert it to one such as "
                "'Europe/Prague'.",
            )
        return f"timezone({constant(zone)}, {sql})"


def _refuse_alike(columns: Sequence[str]) -> None:
    spellings = Counter(column.lower() for column in columns)
    if alike := [column for column in columns if spellings[column.lower()] > 1]:
        raise refusal(
            "source", f"the columns {listing(alike)} differ only in letter case. Rename one."
        )


def _is_zoned(kind: DuckDBPyType) -> bool:
    return kind.id.startswith("timestamp") and ("zone" in kind.id or "tz" in kind.id)
