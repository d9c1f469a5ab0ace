"""Mine GUHA association rules with SQL, and query them with SQL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sqlguha.errors import DatabaseError, InputError, SqlguhaError, StoreError, TaskError
from sqlguha.version import VERSION as __version__

if TYPE_CHECKING:
    from sqlguha.api import explain, init, mine
    from sqlguha.report.explanation import Explanation
    from sqlguha.run import Run
    from sqlguha.store.reader import Store
    from sqlguha.store.why import Why
    from sqlguha.task.model import (
        AttributeSpec,
        CedentSpec,
        CorrelationSpec,
        HistogramSpec,
        HoldoutSpec,
        Limits,
        LiteralSpec,
        PartSpec,
        SecondSetSpec,
        SourceSpec,
        TableSpec,
        Task,
    )

__all__ = [
    "AttributeSpec",
    "CedentSpec",
    "CorrelationSpec",
    "DatabaseError",
    "Explanation",
    "HistogramSpec",
    "HoldoutSpec",
    "InputError",
    "Limits",
    "LiteralSpec",
    "PartSpec",
    "Run",
    "SecondSetSpec",
    "SourceSpec",
    "SqlguhaError",
    "Store",
    "StoreError",
    "TableSpec",
    "Task",
    "TaskError",
    "Why",
    "__version__",
    "explain",
    "init",
    "mine",
]

_HOMES = {
    **dict.fromkeys(("explain", "init", "mine"), "api"),
    "Explanation": "report.explanation",
    "Run": "run",
    "Store": "store.reader",
    "Why": "store.why",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `sqlguha --help` need not wait for DuckDB and NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'sqlguha' has no attribute {name!r}")
    return getattr(import_module(f"sqlguha.{_HOMES.get(name, 'task.model')}"), name)


def __dir__() -> list[str]:
    return __all__
