"""Mine GUHA association rules with SQL, and query them with SQL."""

from importlib import import_module
from typing import TYPE_CHECKING

from sqlguha.errors import DatabaseError, InputError, SqlguhaError, StoreError, TaskError
from sqlguha.version import VERSION as __version__

if TYPE_CHECKING:
    from sqlguha.api.functions import delete, explain, init, mine, mine_all
    from sqlguha.api.run import Run
    from sqlguha.api.store import Store
    from sqlguha.procedures.between import BetweenSpec
    from sqlguha.procedures.correl import CorrelationSpec
    from sqlguha.procedures.differing import SecondSetSpec
    from sqlguha.procedures.metrics import MetricSpec
    from sqlguha.procedures.subjects import HistogramSpec, TableSpec
    from sqlguha.results.checking import Check
    from sqlguha.results.explanation import Explanation
    from sqlguha.results.showing import Shown
    from sqlguha.store.why import Why
    from sqlguha.task.model import (
        AttributeSpec,
        CedentSpec,
        HoldoutSpec,
        Limits,
        LiteralSpec,
        PartSpec,
        SourceSpec,
        Task,
        TopSpec,
    )

__all__ = [
    "AttributeSpec",
    "BetweenSpec",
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
    "MetricSpec",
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
    "CorrelationSpec": "procedures.correl",
    "SecondSetSpec": "procedures.differing",
    "BetweenSpec": "procedures.between",
    "MetricSpec": "procedures.metrics",
    "HistogramSpec": "procedures.subjects",
    "TableSpec": "procedures.subjects",
}
"""The module of each name that `task.model` does not have."""


def __getattr__(name: str) -> object:
    """Import on first use, so that `sqlguha --help` need not wait for DuckDB and NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'sqlguha' has no attribute {name!r}")
    if name == "Task":  # it has the sections of every procedure that is registered by now
        return import_module("sqlguha.procedures.registry").task_model()
    home = _HOMES.get(name, "task.model")
    return getattr(import_module(f"sqlguha.{home}"), name)


def __dir__() -> list[str]:
    return __all__
