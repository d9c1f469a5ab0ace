"""Reading a task and listing what is wrong with it, without stopping at the first fault."""

import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from sqlguha.errors import InputError, Problem, TaskError, suggest
from sqlguha.quantifiers import catalogue
from sqlguha.task import fitting
from sqlguha.task.model import Spec, Task
from sqlguha.task.request import Request
from sqlguha.task.settings import Settings, lay_over, path_of
from sqlguha.task.values import spelt

TaskLike = str | PathLike[str] | Mapping[str, Any] | Task
Location = tuple[int | str, ...]
_AT_THE_TOP = "It belongs at the top of the task, above the first [table]."
_TOP_LINES = ("procedure", "missing", "keep", "correction", "drop_idle_categories", "counting")
_OPEN_TABLES = ("quantifiers", "attributes")
"""They take keys of any name, so a line that strays into them shows only by its value."""


def load(
    task: TaskLike, source_keys: Mapping[str, Any] | None = None, settings: Settings | None = None
) -> Request:
    """`source_keys` are laid over the task's `[source]`; a path among them is the caller's own."""
    name, folder = "the task", Path()
    if isinstance(task, Task | Mapping):
        raw = _plain(task)
    elif isinstance(task, str | PathLike):
        raw, name, folder = _read(Path(task)), str(task), Path(task).parent
    else:
        raise InputError(
            f"A task is a path, a dict or a Task, not a {type(task).__name__}. "
            "Give data as source=…"
        )
    if source_keys and isinstance(own := raw.get("source", {}), dict):
        for rivals in ({"path", "url"}, {"table", "query"}):
            if rivals & source_keys.keys():
                own = {key: value for key, value in own.items() if key not in rivals}
        raw["source"] = own | _plain(source_keys)
        folder = Path() if source_keys.keys() & {"path", "url"} else folder
    settings = settings or {}
    was_corrected = raw.get("correction", "none") != "none"
    lay_over(raw, _plain(settings))
    request = _validate(raw)
    request.name, request.folder = name, folder
    set_in_source = {path[-1] for path in map(path_of, settings) if path[:-1] == ["source"]}
    request.caller_keys = frozenset(source_keys or ()) | set_in_source
    request.settings = settings
    request.weakened = was_corrected and not (request.task.is_corrected or request.task.holdout)
    request.task = fitting.with_defaults(request.task)
    # A key that was set aside may be all that a task seems to lack.
    unsure = [
        key for key in ("quantifiers", "correction", "holdout") if request.failed("quantifiers")
    ]
    found = [] if request.failed("procedure") else fitting.problems(request.task)
    request.problems += [p for p in found if p.key not in unsure and not request.failed(p.key)]
    return request


def _read(path: Path) -> dict[str, Any]:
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


def _plain(value: Any) -> Any:
    """A copy whose containers are ours to change."""
    if isinstance(value, Spec):
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _validate(raw: dict[str, Any]) -> Request:
    problems: list[Problem] = []
    set_aside: list[Location] = []
    while True:
        try:
            return Request(Task.model_validate(raw), problems=problems)
        except ValidationError as failure:
            errors = failure.errors()
        # A fault that appears only once a key is gone is no news to the user.
        problems += [
            Problem(_key(error["loc"]), _message(error))
            for error in errors
            if not any(gone[: len(error["loc"])] == error["loc"] for gone in set_aside)
        ]
        # Find every place before changing any, or a second fault in one value would cost more.
        places = {place for error in errors if (place := _removable(raw, error["loc"]))}
        if not places:
            raise TaskError(problems)
        for place in sorted(places, key=len, reverse=True):
            holder: Any = raw
            for step in place[:-1]:
                holder = holder[step]
            if isinstance(holder, list):
                holder[int(place[-1])] = ""  # holds the place, so later literals keep their numbers
            else:
                del holder[place[-1]]
        set_aside += places


def _removable(raw: dict[str, Any], location: Location) -> Location:
    """The innermost key or literal that exists along a location."""
    place: Location = ()
    value: Any = raw
    for depth, step in enumerate(location):
        if isinstance(value, dict) and step in value:
            place = location[: depth + 1]
        elif not (isinstance(value, list) and isinstance(step, int)):
            break
        elif location[depth - 1] == "literals":
            place = location[: depth + 1]
        value = value[step]
    return place


def _key(location: Location) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in location).lstrip(".")


def _message(error: Mapping[str, Any]) -> str:
    kind, location = error["type"], error["loc"]
    if len(location) == 2 and location[0] in _OPEN_TABLES and location[1] in _TOP_LINES:
        return f"no such key here. {_AT_THE_TOP}"
    if kind == "extra_forbidden":
        return f"no such key. {_key_remedy(location)}"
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


def _key_remedy(location: Location) -> str:
    spec: type[Spec] = Task
    for step in location[:-1]:
        if step in spec.model_fields:
            spec = _spec_in(spec.model_fields[str(step)].annotation) or spec
    key = str(location[-1])
    if spec is not Task and key in Task.model_fields and key != "table":
        return _AT_THE_TOP
    if key in catalogue.NAMES:
        return "It belongs under [quantifiers]."
    return suggest(key, spec.model_fields)


def _spec_in(annotation: Any) -> type[Spec] | None:
    if inner := get_args(annotation):
        return next(filter(None, map(_spec_in, inner)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, Spec) else None
