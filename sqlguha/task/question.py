"""What a user asks in place of a task: targets, columns to leave out, and settings."""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlguha.errors import InputError
from sqlguha.task.model import DEFINING_THE_DATA, EVERY
from sqlguha.task.settings import Settings, path_of

Name = str | int
TargetLike = Name | Mapping[Name, object] | Sequence[Name]

_FOR_READING = {*DEFINING_THE_DATA, "limits", "counting"}
_FOR_JUDGING = {"quantifiers", "correction", "missing", "drop_idle_categories"}


class Target(NamedTuple):
    name: str
    categories: tuple[object, ...] = ()
    """With none, each category gets rules of its own."""

    def literal(self) -> dict[str, object]:
        if self.categories:
            return {"attribute": self.name, "categories": list(self.categories)}
        return {"attribute": self.name}


class Between(NamedTuple):
    """Two periods, each of some categories of one attribute."""

    attribute: str
    before: tuple[object, ...]
    after: tuple[object, ...]


@dataclass(frozen=True)
class Question:
    targets: tuple[Target, ...] = ()
    excluded: tuple[str, ...] = ()
    settings: Settings = field(default_factory=dict)

    @classmethod
    def of(cls, target: object, exclude: object, settings: Settings | None) -> "Question":
        """From a caller's arguments, of whatever type they are."""
        if settings is not None and not (
            isinstance(settings, Mapping) and all(isinstance(key, str) for key in settings)
        ):
            raise InputError('settings takes a dict, as in settings={"quantifiers.base": 20}.')
        if isinstance(target, Mapping):
            targets = [
                Target(_name("target", name), _categories(categories))
                for name, categories in target.items()
            ]
        else:
            targets = [Target(name) for name in _names("target", target)]
        return cls(tuple(targets), tuple(_names("exclude", exclude)), dict(settings or {}))

    def with_categories(self, is_attribute: Callable[[str], bool]) -> "Question":
        """Read a target `y=yes` as one category of y, unless something has that whole name."""
        return replace(self, targets=tuple(_split(one, is_attribute) for one in self.targets))

    def opening_task(self) -> dict[str, object]:
        """Just enough of a task to have every usable column made an attribute."""
        everything: dict[str, object] = {"attribute": EVERY, "without": list(self.excluded)}
        goals = [target.literal() for target in self.targets] or [everything]
        return {"antecedent": {"literals": [everything]}, "succedent": {"literals": goals}}

    @property
    def reading_settings(self) -> Settings:
        """Those that bear on how the source is read, and so come before the task is drawn up."""
        settings = self.settings.items()
        return {key: value for key, value in settings if path_of(key)[0] in _FOR_READING}

    @property
    def needs_other_attributes(self) -> bool:
        """Whether the settings may name attributes, or need a table, that the opening lacks."""
        return any(path_of(key)[0] not in _FOR_READING | _FOR_JUDGING for key in self.settings)


def _split(target: Target, is_attribute: Callable[[str], bool]) -> Target:
    text = target.name
    if target.categories or is_attribute(text):
        return target
    for place in reversed(range(len(text))):
        if text[place] == "=" and is_attribute(text[:place].strip()):
            return Target(text[:place].strip(), (text[place + 1 :].strip(),))
    return target


def _name(argument: str, given: object) -> str:
    if isinstance(given, str | numbers.Integral):
        return str(given)
    example = f'{argument}="y"'
    raise InputError(
        f"{argument} takes the names of columns, not a {type(given).__name__}. Write {example}."
    )


def _names(argument: str, given: object) -> list[str]:
    if given is None:
        return []
    if isinstance(given, list | tuple | set):
        return [_name(argument, one) for one in given]
    return [_name(argument, given)]


def _categories(given: object) -> tuple[object, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(given)
    return (given,)
