"""The section of a task that names two periods, and what a change rule compares between them."""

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
        [categories[code] for code in _codes(names, categories)]
        for names in _periods(task).values()
    ]


def rows_named(names: Sequence[str], attribute: Attribute) -> int:
    """How many rows are in the categories that some names stand for."""
    return sum(attribute.rows[code] for code in _codes(names, attribute.categories))


def subject_of(task: Task, attribute: Attribute) -> Subject:
    """Refuses periods that are not there, or that overlap."""
    if not attribute.total:
        raise InputError("The source has no rows, so there is nothing to compare.")
    before, after = (_period(key, names, attribute) for key, names in _periods(task).items())
    names = joined(before.categories), joined(after.categories)
    if shared := [name for name in before.categories if name in after.categories]:
        raise InputError(f"between {_overlapping(shared)}")
    aggregate = aggregate_of(task)
    columns = [column.name for column in metric_columns(task)]
    metric = _in_words(aggregate, columns, "baskets" if task.source.basket else "rows")
    return Subject(
        aggregate=aggregate,
        metric=metric,
        columns=columns,
        attribute=attribute,
        periods=(before, after),
        period_names=names,
        label=f"{metric} from {attribute.name}({names[0]}) to {attribute.name}({names[1]})",
    )


def _in_words(aggregate: str, columns: Sequence[str], rows: str) -> str:
    if not columns:
        return f"number of {rows}"
    if aggregate == "ratio":
        return f"ratio of {columns[0]} to {columns[1]}"
    return f"{aggregate} of {columns[0]}"


def _period(key: str, names: Sequence[str], attribute: Attribute) -> Literal:
    """The literal that is true in it."""
    for name in names:
        if not _codes([name], attribute.categories):
            remedy = suggest(name, attribute.categories)
            raise InputError(f"{key}: {attribute.name} has no {name!r}. {remedy}")
    period = Literal(attribute, _codes(names, attribute.categories), negated=False)
    if not rows_named(names, attribute):
        raise InputError(
            f"{key}: no row has {attribute.name} {joined(period.categories, 'or')}, so there is "
            "nothing to compare. Choose another period."
        )
    return period


def _codes(names: Sequence[str], categories: Sequence[str]) -> tuple[int, ...]:
    """Of the categories that some names stand for. Letter case counts only where it must.

    >>> _codes(["MAY", "jun", "jul"], ["jun", "may", "Jun"])
    (0, 1)
    """
    codes: set[int] = set()
    for name in names:
        alike = [code for code, one in enumerate(categories) if one.casefold() == name.casefold()]
        codes.update(code for code in alike if len(alike) == 1 or categories[code] == name)
    return tuple(sorted(codes))
