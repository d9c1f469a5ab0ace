"""Spark SQL, through a classic session or Spark Connect."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from sqlguha.engines.addresses import Address
from sqlguha.engines.database import Database, Reading, missing_driver, no_table, reason
from sqlguha.engines.dialect import Typed
from sqlguha.errors import InputError
from sqlguha.logic.scales import Value

_TEXT = "collate(cast({} as string), 'UTF8_BINARY')"
_IN_UTC = (
    "(timestamp_ntz '1970-01-01 00:00:00'"
    " + make_dt_interval(0, 0, 0, cast(unix_micros({}) as decimal(18, 0)) / 1000000))"
)
_MICROSECONDS = "cast(cast(cast({} as interval day to second) as decimal(25, 6)) * 1000000 as long)"
_TYPES: dict[str, Reading] = {
    **dict.fromkeys(("byte", "short", "integer", "long"), ("{}", "integer", "BIGINT")),
    "float": ("cast({} as double)", "float", "FLOAT"),
    "double": ("{}", "float", "DOUBLE"),
    "decimal": ("{}", "decimal", "DECIMAL"),
    "boolean": (_TEXT, "text", "BOOLEAN"),
    "date": ("{}", "date", "DATE"),
    "timestamp_ntz": ("{}", "timestamp", "TIMESTAMP"),
    "timestamp": (_IN_UTC, "timestamp", "TIMESTAMP"),
    "daytimeinterval": (_MICROSECONDS, "time", "INTERVAL"),
    "time": (_MICROSECONDS.format("({} - time '00:00:00')"), "time", "TIME"),
    **{name: ("null", "nested", name) for name in ("array", "map", "struct", "binary", "variant")},
}


class Spark(Database):
    def __init__(self, origin: Any) -> None:
        """`origin` is a session, a DataFrame, or the address of Spark Connect."""
        try:
            from pyspark.errors import PySparkException
        except ImportError:
            raise missing_driver("pyspark[connect]", "spark") from None
        self.faults = (PySparkException, OSError)
        self._tag, self._owned = f"sqlguha_{uuid4().hex}", isinstance(origin, Address)
        self._is_frame = hasattr(type(origin), "createOrReplaceTempView")
        self.description = str(origin) if self._owned else f"Spark {type(origin).__name__}"
        self.secrets = origin.secrets if self._owned else ()
        if self._owned:
            self._session = self._connected(origin)
        else:
            self._session = origin.sparkSession if self._is_frame else origin
            with suppress(ImportError):
                from py4j.protocol import Py4JError

                self.faults += (Py4JError,)
        with self.guarded():
            self._session.addTag(self._tag)
            if self._is_frame:
                origin.createOrReplaceTempView(self._tag)

    def _connected(self, address: Address) -> Any:
        try:
            from pyspark.sql.connect.session import SparkSession
        except ImportError:
            raise missing_driver("pyspark[connect]", "spark") from None
        from pyspark.sql.connect.client.retries import DefaultPolicy

        try:
            session = SparkSession(address.text)
            # By default a dead address is tried again for ten minutes.
            session.client.set_retry_policies([DefaultPolicy(max_retries=3)])
            _ = session.version
        except self.faults as error:
            raise InputError(
                f"Cannot connect to {address}: {reason(error, self.secrets)} Check the address."
            ) from None
        return session

    def close(self) -> None:
        session, self._session = self._session, None
        with suppress(*self.faults):
            if session and self._owned:
                session.stop()
            elif session:
                session.removeTag(self._tag)
                session.catalog.dropTempView(self._tag)

    def _cancel(self) -> None:
        self._session.interruptTag(self._tag)

    def name(self, identifier: str) -> str:
        return "`" + identifier.replace("`", "``") + "`"

    def constant(self, value: Value) -> str:
        if isinstance(value, str):  # even between quotes, Spark would expand \ and ${…}
            return f"cast(x'{value.encode().hex()}' as string)"
        if isinstance(value, datetime):
            return f"timestamp_ntz '{value}'"
        return (
            f"cast('{value!r}' as double)" if isinstance(value, float) else super().constant(value)
        )

    def as_text(self, sql: str) -> str:
        return _TEXT.format(sql)

    def files(self, relation: str) -> list[Path]:
        with self.guarded():
            urls = map(urlsplit, self._session.sql(f"select * from {relation}").inputFiles())
        return [Path(unquote(url.path)) for url in urls if url.scheme == "file"]

    def not_a_number(self, column: Typed) -> list[str]:
        return ["cast('NaN' as double)"] * (column.kind == "float")

    def date_part(self, value: str, part: str) -> str:
        return f"(weekday({value}) + 1)" if part == "weekday" else f"{part}({value})"

    def table(self, name: str | None) -> str:
        if self._is_frame:
            return self._tag
        with self.guarded():
            for sql in (".".join(map(self.name, name.split("."))), self.name(name)) if name else ():
                with suppress(*self.faults):
                    if self._session.catalog.tableExists(sql):
                        return sql
            names = [table.name for table in self._session.catalog.listTables()]
        raise no_table(name, name or "", names)

    def names(self, relation: str) -> list[str]:
        with self.guarded():
            return list(self._session.sql(f"select * from {relation}").columns)

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        with self.guarded():
            fields = self._session.sql(f"select {', '.join(expressions)} from {relation}").schema
        found = (_TYPES.get(f.dataType.typeName(), (_TEXT, "text", "VARCHAR")) for f in fields)
        return [
            Typed(template.format(sql), kind, sql_type)
            for sql, (template, kind, sql_type) in zip(expressions, found, strict=True)
        ]

    def _rows(self, sql: str) -> Iterable[Sequence[Any]]:
        return list(self._session.sql(sql).collect())

    def _stream(self, sql: str) -> Iterator[Iterable[Sequence[Any]]]:
        yield self._session.sql(sql).toLocalIterator(prefetchPartitions=True)
