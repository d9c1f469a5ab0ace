"""Spark SQL, through a classic session or Spark Connect."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard, cast
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from sqlguha.engines.addresses import Address
from sqlguha.engines.database import (
    Abilities,
    Database,
    Rows,
    TypeReading,
    missing_driver,
    no_table,
    reason,
)
from sqlguha.engines.dialect import Dialect, Typed
from sqlguha.engines.registry import Connector, Driver, register
from sqlguha.errors import InputError
from sqlguha.logic.scales import Value

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.connect.session import SparkSession as ConnectSession

_DRIVER = Driver("pyspark", package="pyspark[connect]", extra="spark")
_TEXT = "collate(cast({} as string), 'UTF8_BINARY')"
_IN_UTC = (
    "(timestamp_ntz '1970-01-01 00:00:00'"
    " + make_dt_interval(0, 0, 0, cast(unix_micros({}) as decimal(18, 0)) / 1000000))"
)
_MICROSECONDS = "cast(cast(cast({} as interval day to second) as decimal(25, 6)) * 1000000 as long)"
_OTHER = TypeReading(_TEXT, "text", "VARCHAR")
_TYPES = {
    "byte": TypeReading("{}", "integer", "BIGINT"),
    "short": TypeReading("{}", "integer", "BIGINT"),
    "integer": TypeReading("{}", "integer", "BIGINT"),
    "long": TypeReading("{}", "integer", "BIGINT"),
    "float": TypeReading("cast({} as double)", "float", "FLOAT"),
    "double": TypeReading("{}", "float", "DOUBLE"),
    "decimal": TypeReading("{}", "decimal", "DECIMAL"),
    "boolean": TypeReading(_TEXT, "text", "BOOLEAN"),
    "date": TypeReading("{}", "date", "DATE"),
    "timestamp_ntz": TypeReading("{}", "timestamp", "TIMESTAMP"),
    "timestamp": TypeReading(_IN_UTC, "timestamp", "TIMESTAMP"),
    "daytimeinterval": TypeReading(_MICROSECONDS, "time", "INTERVAL"),
    "time": TypeReading(_MICROSECONDS.format("({} - time '00:00:00')"), "time", "TIME"),
    "array": TypeReading("null", "nested", "array"),
    "map": TypeReading("null", "nested", "map"),
    "struct": TypeReading("null", "nested", "struct"),
    "binary": TypeReading("null", "nested", "binary"),
    "variant": TypeReading("null", "nested", "variant"),
}


class SparkDialect(Dialect):
    quotes = ("`", "`")

    def constant(self, value: Value) -> str:
        if isinstance(value, str):  # even between quotes, Spark would expand \ and ${…}
            return f"cast(x'{value.encode().hex()}' as string)"
        if isinstance(value, datetime):
            return f"timestamp_ntz '{value}'"
        if isinstance(value, float):
            return f"cast('{value!r}' as double)"
        return super().constant(value)

    def not_a_number(self, column: Typed) -> list[str]:
        return ["cast('NaN' as double)"] if column.kind == "float" else []

    def as_double(self, sql: str) -> str:
        return f"cast({sql} as double)"

    def as_text(self, sql: str) -> str:
        return _TEXT.format(sql)

    def date_part(self, value: str, part: str) -> str:
        if part == "weekday":
            return f"(weekday({value}) + 1)"
        return f"{part}({value})"


class Spark(Database):
    dialect = SparkDialect()
    abilities = Abilities(has_snapshot=False, costs=None)
    _session: "SparkSession | ConnectSession"

    def __init__(self, origin: object) -> None:
        """`origin` is a session, a DataFrame, or the `Address` of Spark Connect."""
        try:
            from pyspark.errors import PySparkException
        except ImportError:
            raise missing_driver(_DRIVER) from None
        self.faults = (PySparkException, OSError)
        self._tag = f"sqlguha_{uuid4().hex}"
        """Marks our queries, so that they can be cancelled. It also names a frame's view."""
        self._owns_session = isinstance(origin, Address)
        self._frame = origin if _is_frame(origin) else None
        self._is_closed = False
        if isinstance(origin, Address):
            self._connect_to(origin)
        else:
            self._borrow_session_of(origin)
        with self.guarded():
            self._session.addTag(self._tag)
            if self._frame is not None:
                self._frame.createOrReplaceTempView(self._tag)

    def _connect_to(self, address: Address) -> None:
        self.description = str(address)
        self.secrets = address.secrets
        try:
            from pyspark.sql.connect.session import SparkSession
        except ImportError:
            raise missing_driver(_DRIVER) from None
        from pyspark.sql.connect.client.retries import DefaultPolicy

        try:
            session = SparkSession(address.text)
            # By default a dead address is tried again for ten minutes.
            session.client.set_retry_policies([DefaultPolicy(max_retries=3)])
            _ = session.version  # nothing is sent until something is asked
        except self.faults as error:
            raise InputError(
                f"Cannot connect to {address}: {reason(error, self.secrets)} Check the address."
            ) from None
        self._session = session

    def _borrow_session_of(self, origin: object) -> None:
        self.description = f"Spark {type(origin).__name__}"
        if self._frame is None:
            self._session = cast("SparkSession", origin)
        else:
            self._session = self._frame.sparkSession
        with suppress(ImportError):  # only a classic session talks to Java through Py4J
            from py4j.protocol import Py4JError

            self.faults += (Py4JError,)

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        with suppress(*self.faults):
            if self._owns_session:
                self._session.stop()
            else:
                self._session.removeTag(self._tag)
                self._session.catalog.dropTempView(self._tag)

    def _cancel(self) -> None:
        self._session.interruptTag(self._tag)

    def files(self, relation: str) -> list[Path]:
        with self.guarded():
            inputs = self._session.sql(f"select * from {relation}").inputFiles()
        urls = [urlsplit(text) for text in inputs]
        return [Path(unquote(url.path)) for url in urls if url.scheme == "file"]

    def table(self, name: str | None) -> str:
        if self._frame is not None:
            return self._tag
        with self.guarded():
            for sql in self._spellings_of(name):
                with suppress(*self.faults):
                    if self._session.catalog.tableExists(sql):
                        return sql
            choices = [table.name for table in self._session.catalog.listTables()]
        raise no_table(name, name or "", choices)

    def _spellings_of(self, name: str | None) -> list[str]:
        """A dot may end the name of a schema, or be part of the table's own name."""
        if not name:
            return []
        in_parts = ".".join(map(self.dialect.name, name.split(".")))
        return [in_parts, self.dialect.name(name)]

    def names(self, relation: str) -> list[str]:
        with self.guarded():
            return list(self._session.sql(f"select * from {relation}").columns)

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        with self.guarded():
            fields = self._session.sql(f"select {', '.join(expressions)} from {relation}").schema
        readings = [_TYPES.get(field.dataType.typeName(), _OTHER) for field in fields]
        return [reading.of(sql) for reading, sql in zip(readings, expressions, strict=True)]

    def _fetch(self, sql: str) -> Rows:
        return self._session.sql(sql).collect()

    def _stream(self, sql: str) -> Iterator[Rows]:
        yield self._session.sql(sql).toLocalIterator(prefetchPartitions=True)


def _is_frame(origin: object) -> "TypeGuard[DataFrame]":
    return hasattr(type(origin), "createOrReplaceTempView")


register(
    Connector(
        name="spark",
        dialect=Spark.dialect,
        connect=Spark,
        schemes=("sc",),
        driver=_DRIVER,
        takes_objects=True,
    )
)
