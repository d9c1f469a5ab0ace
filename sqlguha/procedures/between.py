"""The section of a task that names two periods, and what a change rule compares between them."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import BeforeValidator

from sqlguha.errors import InputError, Problem, listing, suggest
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.moves import Subject
from sqlguha.procedures.metrics import metric_columns, metric_of
from sqlguha.render.words import joined
from sqlguha.task.model import Spec, Task
from sqlguha.task.values import Labels

_DAY = re.compile(r"\d{4}-\d\d-\d\d( .*)?")
_YEAR_MONTH_OR_DAY = re.compile(r"\d{4}(-\d\d){0,2}")


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


class BetweenSpec(Spec):
    """Two periods, each of some categories of one attribute."""

    attribute: str | None = None
    before: Annotated[Labels, BeforeValidator(_listed)] = []
    after: Annotated[Labels, BeforeValidator(_listed)] = []


def between_of(task: Task) -> BetweenSpec:
    return task.section("between", BetweenSpec)


def _periods(task: Task) -> dict[str, list[str]]:
    between = between_of(task)
    return {"between.before": between.before, "between.after": between.after}


def between_problems(task: Task) -> Iterator[Problem]:
    for key, names in _periods(task).items():
        if not names:
            yield Problem(key, 'is missing. List the categories of that period, as in ["may"].')
    between = between_of(task)
    if shared := [name for name in between.before if name in between.after]:
        yield Problem("between", _overlapping(shared))


def _overlapping(categories: Sequence[str]) -> str:
    return f"has {listing(categories)} in both periods. Keep each category to one of them."


def aggregate_of(task: Task) -> str:
    """One of count, sum, mean and ratio."""
    metric = metric_of(task)
    if metric.column is None and metric.sql is None:
        return "count"
    return "ratio" if metric.per else metric.aggregate


def categories_of_periods(task: Task, categories: Sequence[str]) -> list[list[str]]:
    """For each period, those of a stored attribute's categories that are in it."""
    return [
        [categories[code] for name in names for code in _codes(name, categories)]
        for names in _periods(task).values()
    ]


def rows_named(names: Sequence[str], attribute: Attribute) -> int:
    """How many rows are in the categories that some names stand for."""
    codes = {code for name in names for code in _codes(name, attribute.categories)}
    return sum(attribute.rows[code] for code in codes)


def subject_of(task: Task, attribute: Attribute) -> Subject:
    """Refuses periods that are not there, or that overlap."""
    found = [_period(key, names, attribute) for key, names in _periods(task).items()]
    (before, before_name), (after, after_name) = found
    if shared := [name for name in before.categories if name in after.categories]:
        raise InputError(f"between {_overlapping(shared)}")
    aggregate = aggregate_of(task)
    columns = [column.name for column in metric_columns(task)]
    metric = _in_words(aggregate, columns)
    return Subject(
        aggregate=aggregate,
        metric=metric,
        columns=columns,
        attribute=attribute,
        periods=(before, after),
        period_names=(before_name, after_name),
        label=f"{metric} from {attribute.name}({before_name}) to {attribute.name}({after_name})",
    )


def _in_words(aggregate: str, columns: Sequence[str]) -> str:
    if not columns:
        return "number of rows"
    if aggregate == "ratio":
        return f"ratio of {columns[0]} to {columns[1]}"
    return f"{aggregate} of {columns[0]}"


def _period(key: str, names: Sequence[str], attribute: Attribute) -> tuple[Literal, str]:
    """The literal that is true in it, and its name."""
    spelt = {}
    for name in names:
        codes = _codes(name, attribute.categories)
        if not codes:
            remedy = suggest(name, attribute.categories)
            raise InputError(f"{key}: {attribute.name} has no {name!r}. {remedy}")
        is_one = attribute.categories[codes[0]].casefold() == name.casefold()
        spelt[attribute.categories[codes[0]] if is_one else name] = codes
    codes = sorted({code for codes in spelt.values() for code in codes})
    name = joined(sorted(spelt, key=spelt.__getitem__))
    if not any(attribute.rows[code] for code in codes):
        raise InputError(
            f"{key}: no row has {attribute.name} {name}, so there is nothing to compare. "
            "Choose another period."
        )
    return Literal(attribute, tuple(codes), negated=False), name


def _codes(name: str, categories: Sequence[str]) -> list[int]:
    """The categories that a name stands for. Among dates, that may be a whole month or year.

    >>> days = ["2024-04-30", "2024-05-01", "2024-05-02"]
    >>> _codes("MAY", ["apr", "may"]), _codes("2024-05", days), _codes("2024-0", days)
    ([1], [1, 2], [])
    """
    if name in categories:
        return [categories.index(name)]
    if _YEAR_MONTH_OR_DAY.fullmatch(name):
        return [
            code
            for code, category in enumerate(categories)
            if category.startswith(name) and _DAY.fullmatch(category)
        ]
    folded = [code for code, one in enumerate(categories) if one.casefold() == name.casefold()]
    return folded if len(folded) == 1 else []
