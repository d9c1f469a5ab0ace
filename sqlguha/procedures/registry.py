"""The procedures that tasks can name."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from sqlguha.errors import InputError, suggest

if TYPE_CHECKING:
    from sqlguha.procedures.base import Procedure
    from sqlguha.task.model import Task

_BUILT_IN = {
    "4ft": "fourft",
    "assoc": "assoc",
    "impl": "impl",
    "correl": "correl",
    "sd4ft": "sd4ft",
    "ac4ft": "ac4ft",
    "cf": "cf",
    "uic": "uic",
    "kl": "kl",
    "sdcf": "sdcf",
    "sdkl": "sdkl",
    "contrast": "contrast",
    "change": "change",
}
"""The module that has each as its `PROCEDURE`. They load on first use, so `--help` stays quick."""
_added: dict[str, "Procedure"] = {}


def register(procedure: "Procedure") -> None:
    if procedure.name in names():
        raise ValueError(f"There is a procedure {procedure.name!r} already. Choose another name.")
    _added[procedure.name] = procedure
    task_model.cache_clear()


def unregister(name: str) -> None:
    del _added[name]
    task_model.cache_clear()


def names() -> list[str]:
    return [*_BUILT_IN, *_added]


def named(name: object) -> "Procedure":
    if not isinstance(name, str) or name not in names():
        raise InputError(f"There is no procedure {name!r}. {suggest(str(name), names())}")
    if name in _added:
        return _added[name]
    procedure: Procedure = import_module(f"sqlguha.procedures.{_BUILT_IN[name]}").PROCEDURE
    return procedure


def every() -> list["Procedure"]:
    return [named(name) for name in names()]


def added() -> list["Procedure"]:
    """Those that were registered from outside."""
    return list(_added.values())


@cache
def task_model() -> type["Task"]:
    """The class of tasks, with the common keys and every procedure's sections."""
    from pydantic import Field

    from sqlguha.task.model import Task

    sections = {key: kind for procedure in every() for key, kind in procedure.sections.items()}
    members = {
        "__module__": "sqlguha",
        "__doc__": Task.__doc__,
        "__annotations__": sections,
        "outlines": {procedure.name: procedure for procedure in every()},
        **{key: Field(default_factory=kind) for key, kind in sections.items()},
    }
    return type("Task", (Task,), members)
