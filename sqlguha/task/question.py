"""What a user asks in place of a task: a target or a metric, what to leave out, and settings."""

import csv
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlguha.errors import InputError
from sqlguha.task.defaults import CHANGE_PROCEDURE, CONTRAST_PROCEDURE, DEFAULT_PROCEDURE
from sqlguha.task.model import DEFINING_THE_DATA, EVERY
from sqlguha.task.settings import Settings, path_of

Name = str | int
TargetLike = Name | Mapping[Name, object] | Sequence[Name]
BetweenLike = Mapping[str, Sequence[object]] | Mapping[int, Sequence[object]] | str

_FOR_READING = {*DEFINING_THE_DATA, "limits", "counting", "metric", "between"}
_FOR_JUDGING = {"quantifiers", "correction", "missing", "drop_idle_categories"}
_FOR_EVERY_RULE = ("quantifiers", "antecedent", "succedent", "drop_idle_categories")
"""A user who sets one of these keys, or a key of these cedents, describes the rules to find."""
_BETWEEN_EXAMPLE = '--between month=may,jun, or in Python between={"month": ["may", "jun"]}'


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
    metric: str | None = None
    between: Between | None = None

    @classmethod
    def of(
        cls,
        target: object,
        exclude: object,
        settings: Settings | None,
        metric: object = None,
        between: object = None,
    ) -> "Question":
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
        if targets and (metric is not None or between is not None):
            raise InputError(
                "Ask one thing at a time: a target for where a category is frequent, or a metric "
                "for where a number is high. To compare two periods, give the metric and between."
            )
        return cls(
            tuple(targets),
            tuple(_names("exclude", exclude)),
            dict(settings or {}),
            metric=None if metric is None else _name("metric", metric),
            between=None if between is None else _between(between),
        )

    @property
    def is_of_numbers(self) -> bool:
        """Whether it asks where a number is high, or why a total moved."""
        return self.metric is not None or self.between is not None

    @property
    def procedure(self) -> str:
        usual = DEFAULT_PROCEDURE
        if self.is_of_numbers:
            usual = CHANGE_PROCEDURE if self.between else CONTRAST_PROCEDURE
        return str(self.settings.get("procedure", usual))

    @property
    def wants_every_rule(self) -> bool:
        """Whether the settings describe rules, all of which a search must then find."""
        if self.settings.get("keep") in ("all", "prime"):
            return True
        if self.settings.get("correction") not in (None, "none", "layered"):
            return True  # it would divide α equally among all the cuts and subsets
        for key in self.settings:
            path = path_of(key)
            is_one_threshold = path[0] == "quantifiers" and len(path) > 1
            is_length = path == ["antecedent", "length"]
            if path[0] in _FOR_EVERY_RULE and not (is_one_threshold or is_length):
                return True
        return False

    def sections(self) -> dict[str, dict[str, object]]:
        """`[metric]` and `[between]`, as far as it gives them."""
        sections: dict[str, dict[str, object]] = {}
        if self.metric is not None:
            sections["metric"] = {"column": self.metric}
        if self.between:
            sections["between"] = {
                "attribute": self.between.attribute,
                "before": list(self.between.before),
                "after": list(self.between.after),
            }
        return sections

    def with_categories(self, is_attribute: Callable[[str], bool]) -> "Question":
        """Read a target `y=yes` as one category of y, unless something has that whole name."""
        return replace(self, targets=tuple(_split(one, is_attribute) for one in self.targets))

    def opening_task(self, is_guided: bool = False) -> dict[str, object]:
        """Just enough of a task to have every usable column made an attribute."""
        everything: dict[str, object] = {"attribute": EVERY, "without": list(self.excluded)}
        predictors = everything | {"coefficient": "best"} if is_guided else everything
        keys: dict[str, object] = {"antecedent": {"literals": [predictors]}}
        if self.is_of_numbers:
            return keys | {"procedure": self.procedure} | self.sections()
        goals = [target.literal() for target in self.targets] or [everything]
        return keys | {"succedent": {"literals": goals}}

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


def _between(given: object) -> Between:
    """From `{"month": ["may", "jun"]}`, or `month=may,jun`. A period may be a list."""
    if isinstance(given, str) and "=" in given:
        name, _, listed = given.partition("=")
        given = {name.strip(): [text.strip() for text in next(csv.reader([listed]), [])]}
    if not isinstance(given, Mapping) or len(given) != 1:
        raise InputError(f"between takes one column and its two periods: {_BETWEEN_EXAMPLE}.")
    [(name, periods)] = given.items()
    periods = _categories(periods)
    if len(periods) != 2:
        raise InputError(
            f"between takes two periods, and got {len(periods)}. Write {_BETWEEN_EXAMPLE}. For a "
            """period of several categories, add --with 'between.before=["apr", "may"]'."""
        )
    return Between(_name("between", name), *map(_categories, periods))
