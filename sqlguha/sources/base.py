"""What every source of rows offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Literal

from sqlguha.db.engine import Engine
from sqlguha.db.spelling import constants, name
from sqlguha.task.model import SourceSpec

Kind = Literal["integer", "decimal", "float", "date", "timestamp", "text", "nested"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("float", "double"), "float"),
    **dict.fromkeys(("list", "array", "struct", "map", "union", "variant"), "nested"),
    "decimal": "decimal",
    "date": "date",
}


def kind_of(sql_type: Any) -> Kind:
    """Booleans, enums, times and the like count as text."""
    if sql_type.id.endswith(("int", "integer")):
        return "integer"
    return "timestamp" if sql_type.id.startswith("timestamp") else _KINDS.get(sql_type.id, "text")


def as_number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 300 else None


@dataclass
class Loaded:
    """What became known while `source` was made."""

    orders: dict[str, list[str]] = field(default_factory=dict)
    """Columns whose type orders their values: enums and ordered categoricals."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Columns left as text that may not be meant as text: the cause and the remedy."""


class Source(ABC):
    """Rows, which are only ever read."""

    description: str
    columns: list[str]
    files: Sequence[Path] = ()

    def __init__(self, engine: Engine, spec: SourceSpec) -> None:
        self.engine, self.spec = engine, spec
        self.notes: list[str] = []

    @abstractmethod
    def load(self, columns: Sequence[str]) -> Loaded:
        """Make the table or view `source` of these columns, with every unknown value NULL."""

    def close(self) -> None:  # noqa: B027
        """Let go of whatever was held open."""

    def publish(self, relation: str, columns: Mapping[str, Any]) -> None:
        """Make `source` from typed columns of a relation."""
        selected = (f"{self._cleaned(name(c), kind)} as {name(c)}" for c, kind in columns.items())
        self.engine.run(f"create view source as select {', '.join(selected)} from {relation}")

    def _cleaned(self, column: str, sql_type: Any) -> str:
        texts, kind = self.spec.missing_values, kind_of(sql_type)
        numbers = [number for text in texts if (number := as_number(text)) is not None]
        if kind == "float":
            markers = ", ".join(f"'{number}'::{sql_type}" for number in ["nan", *numbers])
            return f"case when {column} not in ({markers}) then {column} end"
        if kind in ("integer", "decimal") and numbers:
            return f"case when {column} not in ({constants(numbers)}) then {column} end"
        if kind in ("text", "date", "timestamp") and (texts or sql_type.id in ("varchar", "enum")):
            return (
                f"case when {column}::varchar not in ({constants(['', *texts])}) then {column} end"
            )
        return column
