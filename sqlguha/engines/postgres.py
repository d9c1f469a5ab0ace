"""PostgreSQL."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sqlguha.engines.alchemy import Alchemy
from sqlguha.engines.database import Costs, Reading
from sqlguha.engines.dialect import Typed
from sqlguha.logic.scales import Value

_TEXT = '({}::text collate "C")'
_MICROSECONDS = "(extract(epoch from {}) * 1000000)::bigint"
_TYPES: dict[str, Reading] = {
    **dict.fromkeys(("int2", "int4"), ("{}", "integer", "INTEGER")),
    "int8": ("{}", "integer", "BIGINT"),
    "float4": ("{}::float8", "float", "FLOAT"),
    "float8": ("{}", "float", "DOUBLE"),
    "numeric": ("{}", "decimal", "DECIMAL"),
    "money": ("{}::numeric", "decimal", "DECIMAL"),
    "bool": (_TEXT, "text", "BOOLEAN"),
    "time": (_MICROSECONDS.format("{}"), "time", "TIME"),
    "timetz": (_MICROSECONDS.format("{}::time"), "time", "TIME"),
    "interval": (_MICROSECONDS.format("{}"), "time", "INTERVAL"),
    # Python has no infinite date.
    "date": ("case when isfinite({0}) then {0} end", "date", "DATE"),
    "timestamp": ("case when isfinite({0}) then {0} end", "timestamp", "TIMESTAMP"),
    "timestamptz": (
        "case when isfinite({0}) then {0} at time zone 'UTC' end",
        "timestamp",
        "TIMESTAMP",
    ),
}


class Postgres(Alchemy):
    can_count = has_snapshot = True
    costs = Costs(copied=(0.7, 0.07), grouped=(0.25, 0.03), scanned=0.12)

    def _begin(self) -> None:
        self._connection.execution_options(
            isolation_level="REPEATABLE READ", postgresql_readonly=True
        )
        self._rows(
            "select set_config('datestyle', 'ISO', true),"
            " set_config('extra_float_digits', '3', true),"
            " set_config('client_encoding', 'UTF8', true)"
        )
        self._rows("savepoint started")

    def _recover(self, error: BaseException) -> None:
        self._rows("rollback to savepoint started")

    def constant(self, value: Value) -> str:
        if isinstance(value, str):
            return "E" + super().constant(value.replace("\\", "\\\\"))
        return super().constant(value)

    def as_text(self, sql: str) -> str:
        return _TEXT.format(sql)

    def not_a_number(self, column: Typed) -> list[str]:
        return ["'NaN'"] * (column.kind in ("float", "decimal"))

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        oids = [column[1] for column in self._described(relation, expressions)]
        described = self.rows(
            "select t.oid::bigint, typname::text, typcategory in ('A', 'C'), array(select"
            " enumlabel::text from pg_enum where enumtypid = t.oid order by enumsortorder)"
            f" from pg_type t where t.oid in ({', '.join(map(str, oids))})"
        )
        catalogue, found = {oid: rest for oid, *rest in described}, []
        for sql, oid in zip(expressions, oids, strict=True):
            name, nested, labels = catalogue[oid]
            nested = nested or name in ("json", "jsonb", "bytea")
            template, kind, sql_type = _TYPES.get(name, (_TEXT, "text", "VARCHAR"))
            kind, sql_type = ("nested", name) if nested else (kind, sql_type)
            found.append(Typed(template.format(sql), kind, sql_type, labels or None))
        return found

    def _spool(self, sql: str, file: Path) -> None:
        """COPY is quicker than a cursor, and unlike one it lets the server work in parallel."""
        if self._engine.driver != "psycopg":
            super()._spool(sql, file)
            return
        statement = f"copy ({sql}) to stdout (format csv, force_quote *)"
        try:
            with (
                file.open("wb") as out,
                self._driver.cursor() as cursor,
                cursor.copy(statement) as copy,
            ):
                out.writelines(copy)
        except BaseException:
            # It may be in the middle of the copy, which SQLAlchemy knows nothing of.
            with suppress(*self.faults):
                self._driver.cancel_safe()
            self._connection.invalidate()
            raise
