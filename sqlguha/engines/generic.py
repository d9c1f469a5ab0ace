"""Any database that SQLAlchemy reaches, and for which no engine is registered.

Nothing is known of its SQL or its types. So columns are typed by their first values, and their
rows are copied out for DuckDB to count.
"""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

from sqlguha.engines.alchemy import Alchemy
from sqlguha.engines.database import NO_TEXT, Abilities, TypeReading
from sqlguha.engines.dialect import Dialect, Typed

_NESTED = TypeReading("{}", "nested", "binary or nested")
_OTHER = TypeReading("{}", "text", NO_TEXT)
_TYPES: dict[type, TypeReading] = {
    str: TypeReading("{}", "text", "VARCHAR"),
    int: TypeReading("{}", "integer", "HUGEINT"),
    float: TypeReading("{}", "float", "DOUBLE"),
    Decimal: TypeReading("{}", "decimal", "DECIMAL"),
    date: TypeReading("{}", "date", "DATE"),
    bytes: _NESTED,
    list: _NESTED,
    dict: _NESTED,
}
"""By the Python type in which the driver gives the values."""


class QuotingDialect(Dialect):
    """The usual SQL, with another engine's marks around names."""

    def __init__(self, opening: str, closing: str) -> None:
        self.quotes = (opening, closing)


class Generic(Alchemy):
    abilities = Abilities(can_count=False)

    def __init__(self, origin: object) -> None:
        super().__init__(origin)
        preparer = self._engine.dialect.identifier_preparer
        self.dialect = QuotingDialect(preparer.initial_quote, preparer.final_quote)

    def types(
        self, relation: str, expressions: Sequence[str], unknown: Sequence[str]
    ) -> list[Typed]:
        return [self._typed(relation, sql) for sql in expressions]

    def _typed(self, relation: str, sql: str) -> Typed:
        values = self._first_values(relation, sql, f"{sql} is not null")
        python_type = self._python_type(relation, sql, values)
        if python_type is bool:
            return self._truth_as_text(sql)
        if issubclass(python_type, datetime):
            is_zoned = any(isinstance(value, datetime) and value.tzinfo for value in values)
            return Typed(sql, "timestamp", "TIMESTAMPTZ" if is_zoned else "TIMESTAMP")
        if issubclass(python_type, timedelta):
            doubt = "sqlguha cannot order this engine's durations. Make numbers of them with sql."
            return Typed(sql, "text", NO_TEXT, doubt=doubt)
        return _TYPES.get(python_type, _OTHER).of(sql)

    def _python_type(self, relation: str, sql: str, values: Sequence[object]) -> type:
        """Some drivers give an integer for each whole number, whatever the column's type."""
        python_types: set[type] = {type(value) for value in values}
        if not python_types:
            return str
        if python_types != {int}:
            return (python_types - {int}).pop()
        if self._first_values(relation, sql, f"{sql} <> floor({sql})"):
            return Decimal
        return int

    def _truth_as_text(self, sql: str) -> Typed:
        import sqlalchemy as sa

        true = sa.true().compile(dialect=self._engine.dialect)
        words = f"case when {sql} = {true} then 'true' when {sql} <> {true} then 'false' end"
        # Some engines pad the shorter word to the length of the longer.
        return Typed(f"trim({words})", "text", "BOOLEAN")

    def _first_values(self, relation: str, sql: str, condition: str) -> list[object]:
        """One portion of them, since the engine's way to limit a result is not known."""
        with self.guarded():
            portion = next(self._stream(f"select {sql} from {relation} where {condition}"), [])
        return [value for (value,) in portion]
