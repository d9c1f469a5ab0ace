"""Mine GUHA association rules with SQL, and query them with SQL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sqlguha.errors import DatabaseError, InputError, SqlguhaError, StoreError, TaskError
from sqlguha.version import VERSION as __version__

if TYPE_CHECKING:
    from sqlguha.api.functions import delete, explain, init, mine, mine_all
    from sqlguha.api.run import Run
    from sqlguha.api.store import Store
    from sqlguha.results.checking import Check
    from sqlguha.results.explanation import Explanation
    from sqlguha.results.showing import Shown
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
        TopSpec,
    )

__all__ = [
    "AttributeSpec",
    "CedentSpec",
    "Check",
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
    "Shown",
    "SourceSpec",
    "SqlguhaError",
    "Store",
    "StoreError",
    "TableSpec",
    "Task",
    "TaskError",
    "TopSpec",
    "Why",
    "__version__",
    "delete",
    "explain",
    "init",
    "mine",
    "mine_all",
]

_HOMES = {
    **dict.fromkeys(("delete", "explain", "init", "mine", "mine_all"), "api.functions"),
    "Explanation": "results.explanation",
    "Run": "api.run",
    "Store": "api.store",
    "Check": "results.checking",
    "Shown": "results.showing",
    "Why": "store.why",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `sqlguha --help` need not wait for DuckDB and NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'sqlguha' has no attribute {name!r}")
    return getattr(import_module(f"sqlguha.{_HOMES.get(name, 'task.model')}"), name)


def __dir__() -> list[str]:
    return __all__
