"""PostgreSQL. Text is compared in the collation "C", since others may merge values."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sqlguha.engines.alchemy import Alchemy
from sqlguha.engines.database import Abilities, Costs, TypeReading
from sqlguha.engines.dialect import Dialect, Typed
from sqlguha.engines.registry import Connector, Driver, register
from sqlguha.logic.scales import Value

_TEXT = '({}::text collate "C")'
_MICROSECONDS = "(extract(epoch from {}) * 1000000)::bigint"
# Python has no infinite date.
_IF_FINITE = "case when isfinite({0}) then {0} end"
_IN_UTC_IF_FINITE = "case when isfinite({0}) then {0} at time zone 'UTC' end"
_OTHER = TypeReading(_TEXT, "text", "VARCHAR")
_TYPES = {
    "int2": TypeReading("{}", "integer", "INTEGER"),
    "int4": TypeReading("{}", "integer", "INTEGER"),
    "int8": TypeReading("{}", "integer", "BIGINT"),
    "float4": TypeReading("{}::float8", "float", "FLOAT"),
    "float8": TypeReading("{}", "float", "DOUBLE"),
    "numeric": TypeReading("{}", "decimal", "DECIMAL"),
    "money": TypeReading("{}::numeric", "decimal", "DECIMAL"),
    "bool": TypeReading(_TEXT, "text", "BOOLEAN"),
    "time": TypeReading(_MICROSECONDS, "time", "TIME"),
    "timetz": TypeReading(_MICROSECONDS.format("{}::time"), "time", "TIME"),
    "interval": TypeReading(_MICROSECONDS, "time", "INTERVAL"),
    "date": TypeReading(_IF_FINITE, "date", "DATE"),
    "timestamp": TypeReading(_IF_FINITE, "timestamp", "TIMESTAMP"),
    "timestamptz": TypeReading(_IN_UTC_IF_FINITE, "timestamp", "TIMESTAMP"),
}


class PostgresDialect(Dialect):
    def constant(self, value: Value) -> str:
        if isinstance(value, str):  # E'…' means the same whatever the server's settings
            return "E" + super().constant(value.replace("\\", "\\\\"))
        return super().constant(value)

    def not_a_number(self, column: Typed) -> list[str]:
        return ["'NaN'"] if column.kind in ("float", "decimal") else []

    def as_text(self, sql: str) -> str:
        return _TEXT.format(sql)


class _CatalogueType(NamedTuple):
    name: str
    is_array_or_record: bool
    enum_labels: list[str]

    def of(self, column: str) -> Typed:
        if self.is_array_or_record or self.name in ("json", "jsonb", "bytea"):
            return Typed(_TEXT.format(column), "nested", self.name)
        typed = _TYPES.get(self.name, _OTHER).of(column)
        if self.enum_labels:
            typed.order = self.enum_labels
        return typed


class Postgres(Alchemy):
    dialect = PostgresDialect()
    abilities = Abilities(
        has_snapshot=True,
        costs=Costs(copy_row=0.7, copy_value=0.07, group_row=0.25, group_value=0.03, scan_row=0.12),
    )

    def _begin(self) -> None:
        self._connection.execution_options(
            isolation_level="REPEATABLE READ", postgresql_readonly=True
        )
        self._fetch(
            "select set_config('datestyle', 'ISO', true),"
            " set_config('extra_float_digits', '3', true),"
            " set_config('client_encoding', 'UTF8', true)"
        )
        self._fetch("savepoint started")

    def _recover(self, error: BaseException) -> None:
        self._fetch("rollback to savepoint started")

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        oids = [column.type_code for column in self._described(relation, expressions)]
        entries = self.rows(
            "select t.oid::bigint, typname::text, typcategory in ('A', 'C'), array(select"
            " enumlabel::text from pg_enum where enumtypid = t.oid order by enumsortorder)"
            f" from pg_type t where t.oid in ({', '.join(map(str, oids))})"
        )
        catalogue = {oid: _CatalogueType(*fields) for oid, *fields in entries}
        return [catalogue[oid].of(sql) for sql, oid in zip(expressions, oids, strict=True)]

    def _spool(self, sql: str, file: Path) -> None:
        """COPY is quicker than a cursor, and unlike one it lets the server work in parallel."""
        if self._engine.driver != "psycopg":
            super()._spool(sql, file)
            return
        driver = self._connection.connection.driver_connection
        assert driver is not None
        statement = f"copy ({sql}) to stdout (format csv, force_quote *)"
        try:
            with file.open("wb") as out, driver.cursor() as cursor, cursor.copy(statement) as copy:
                out.writelines(copy)
        except BaseException:
            # It may be in the middle of the copy, which SQLAlchemy knows nothing of.
            with suppress(*self.faults):
                driver.cancel_safe()
            self._connection.invalidate()
            raise


register(
    Connector(
        name="postgresql",
        dialect=Postgres.dialect,
        connect=Postgres,
        schemes=("postgresql",),
        scheme_aliases={"postgres": "postgresql"},
        driver=Driver("psycopg", package="psycopg[binary]", extra="postgresql"),
    )
)
