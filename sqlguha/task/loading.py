"""Reading a task and listing what is wrong with it, without stopping at the first fault."""

import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sqlguha.errors import InputError, Problem, TaskError, suggest
from sqlguha.quantifiers import catalogue
from sqlguha.task import fitting
from sqlguha.task.model import Spec, Task
from sqlguha.task.request import Request
from sqlguha.task.settings import Settings, lay_over, path_of
from sqlguha.task.values import spelt

TaskLike = str | PathLike[str] | Mapping[str, object] | Task
_Keys = dict[str, object]
_Location = tuple[int | str, ...]
"""The keys and list positions that lead to a value."""
_AT_THE_TOP = "It belongs at the top of the task, above the first [table]."
_TOP_LINES = ("procedure", "missing", "keep", "correction", "drop_idle_categories", "counting")
_OPEN_TABLES = ("quantifiers", "attributes")
"""They take keys of any name, so a line that strays into them shows only by its value."""
_PLACES = {"path", "url"}
_CHOICES = {"table", "query"}


def load(
    model: type[Task],
    task: TaskLike,
    source_keys: Mapping[str, object] | None = None,
    settings: Settings | None = None,
) -> Request:
    """`model` has the sections of every registered procedure.

    `source_keys` are laid over the task's `[source]`, and then `settings` over all of it.
    """
    source_keys = source_keys or {}
    settings = settings or {}
    keys, name, folder = _opened(task)
    source = keys.get("source", {})
    if source_keys and isinstance(source, dict):
        keys["source"] = _with_callers_keys(source, source_keys)
        if source_keys.keys() & _PLACES:
            folder = Path()  # the caller's path is not relative to the task
    was_corrected = keys.get("correction", "none") != "none"
    lay_over(keys, _plain_keys(settings))

    request = _validated(model, keys)
    request.name = name
    request.folder = folder
    set_in_source = {path[-1] for path in map(path_of, settings) if path[:-1] == ["source"]}
    request.caller_keys = frozenset(source_keys) | set_in_source
    request.settings = settings
    request.weakened = was_corrected and not (request.task.is_corrected or request.task.holdout)
    request.task = request.task.outline.with_defaults(request.task)
    request.problems += _misfits(request)
    return request


def _opened(task: TaskLike) -> tuple[_Keys, str, Path]:
    """A task's keys, its name, and the folder to which its paths are relative."""
    if isinstance(task, Task):
        return _plain_keys(task.model_dump(exclude_unset=True)), "the task", Path()
    if isinstance(task, Mapping):
        return _plain_keys(task), "the task", Path()
    if isinstance(task, str | PathLike):
        return _read(Path(task)), str(task), Path(task).parent
    raise InputError(
        f"A task is a path, a dict or a Task, not a {type(task).__name__}. Give data as source=…"
    )


def _with_callers_keys(source: _Keys, callers_keys: Mapping[str, object]) -> _Keys:
    """A caller's path replaces the task's URL, a table its query, and the other way round."""
    for rivals in _PLACES, _CHOICES:
        if rivals & callers_keys.keys():
            source = {key: value for key, value in source.items() if key not in rivals}
    return source | _plain_keys(callers_keys)


def _misfits(request: Request) -> list[Problem]:
    """A key that was set aside may be all that a task seems to lack, so that goes unreported."""
    if request.failed("procedure"):
        return []
    unsure: tuple[str, ...] = ()
    if request.failed("quantifiers"):
        unsure = ("quantifiers", "correction", "holdout")
    return [
        problem
        for problem in fitting.problems(request.task)
        if problem.key not in unsure and not request.failed(problem.key)
    ]


def _read(path: Path) -> _Keys:
    if ":/" in str(path)[2:]:
        raise InputError("A task is a TOML file, not a URL. Give the URL as the source.")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"), parse_float=Decimal)
    except OSError as error:
        raise InputError(
            f"Cannot read the task {path}: {error.strerror}. Check the path."
        ) from None
    except UnicodeError:
        raise InputError(f"The task {path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"The task {path} is not valid TOML: {error}. Put text in straight quotes, and "
            "Windows paths in single ones; `sqlguha init DATA` prints a valid task."
        ) from None


def _plain_keys(table: Mapping[str, object]) -> _Keys:
    """A copy whose containers are ours to change."""
    return {key: _plain(value) for key, value in table.items()}


def _plain(value: object) -> object:
    if isinstance(value, Spec):
        return _plain_keys(value.model_dump(exclude_unset=True))
    if isinstance(value, Mapping):
        return _plain_keys(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def _validated(model: type[Task], keys: _Keys) -> Request:
    """Faulty keys are set aside until the rest is valid."""
    problems: list[Problem] = []
    set_aside: list[_Location] = []
    while True:
        try:
            return Request(model.model_validate(keys), problems=problems)
        except ValidationError as failure:
            errors = failure.errors()
        for error in errors:
            location = error["loc"]
            # A fault that appears only once a key is gone is no news to the user.
            if not any(gone[: len(location)] == location for gone in set_aside):
                problems.append(Problem(_key(location), _message(model, error)))
        # Find every place before changing any, or a second fault in one value would cost more.
        places = {_removable(keys, error["loc"]) for error in errors} - {()}
        if not places:
            raise TaskError(problems)
        for place in sorted(places, key=len, reverse=True):
            _set_aside(keys, place)
        set_aside += places


def _removable(keys: _Keys, location: _Location) -> _Location:
    """The innermost key or literal that exists along a location."""
    place: _Location = ()
    value: object = keys
    for depth, step in enumerate(location):
        if isinstance(value, dict) and step in value:
            place = location[: depth + 1]
            value = value[step]
        elif isinstance(value, list) and isinstance(step, int):
            if location[depth - 1] == "literals":
                place = location[: depth + 1]
            value = value[step]
        else:
            break
    return place


def _set_aside(holder: object, place: _Location) -> None:
    step, *inner = place
    if isinstance(holder, list) and inner:
        _set_aside(holder[int(step)], tuple(inner))
    elif isinstance(holder, list):
        holder[int(step)] = ""  # holds the place, so later literals keep their numbers
    elif isinstance(holder, dict) and inner:
        _set_aside(holder[step], tuple(inner))
    elif isinstance(holder, dict):
        del holder[step]


def _key(location: _Location) -> str:
    """
    >>> _key(("antecedent", "literals", 0, "size"))
    'antecedent.literals[0].size'
    """
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in location]
    return "".join(steps).lstrip(".")


def _message(model: type[Task], error: ErrorDetails) -> str:
    kind = error["type"]
    location = error["loc"]
    if len(location) == 2 and location[0] in _OPEN_TABLES and location[1] in _TOP_LINES:
        return f"no such key here. {_AT_THE_TOP}"
    if kind == "extra_forbidden":
        return f"no such key. {_key_remedy(model, location)}"
    if kind == "missing":
        return "is missing. Add it."
    if kind == "value_error":
        return str(error["ctx"]["error"])
    got = spelt(error["input"])
    if kind == "literal_error":
        choices = re.findall(r"'(.*?)'", error["ctx"]["expected"])
        return f"got {got}. {suggest(str(error['input']), choices)}"
    if kind in ("model_type", "dict_type"):
        return f"got {got}. Give a table of keys and values."
    return f"got {got}. {error['msg'].replace('Input', 'It').replace(' after validation', '')}."


def _key_remedy(model: type[Task], location: _Location) -> str:
    """For a key that its table does not have."""
    table: type[Spec] = model
    for step in location[:-1]:
        if step in table.model_fields:
            table = _spec_in(table.model_fields[str(step)].annotation) or table
    key = str(location[-1])
    # Far more often than a section, a stray `table` means that of a database.
    if table is not model and key in model.model_fields and key != "table":
        return _AT_THE_TOP
    if key in catalogue.NAMES:
        return "It belongs under [quantifiers]."
    return suggest(key, table.model_fields)


def _spec_in(annotation: object) -> type[Spec] | None:
    """The class of a table, within a type such as `list[PartSpec] | None`."""
    for inner in get_args(annotation):
        if spec := _spec_in(inner):
            return spec
    if get_args(annotation) or not isinstance(annotation, type):
        return None
    return annotation if issubclass(annotation, Spec) else None
