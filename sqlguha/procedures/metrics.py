"""The section of a task that names the number which contrast and change rules are about."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from numbers import Real
from typing import Annotated, Literal

from pydantic import PlainValidator

from sqlguha.errors import Problem
from sqlguha.logic.numbers import LARGEST
from sqlguha.task.model import Spec, Task
from sqlguha.task.outline import MetricColumn
from sqlguha.task.values import spelt

REST = "rest"


def _rest_or_number(value: object) -> object:
    if value == REST:
        return value
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise ValueError(f'got {spelt(value)}. Give "{REST}", or a number without quotes.')
    if not abs(float(value)) <= LARGEST:
        raise ValueError(f"got {spelt(value)}. Give a number within ±{LARGEST:g}.")
    return float(value)


class MetricSpec(Spec):
    """A column of numbers, or an expression that gives them."""

    column: str | None = None
    sql: str | None = None
    direction: Literal["higher", "lower", "either"] = "higher"
    against: Annotated[Literal["rest"] | float, PlainValidator(_rest_or_number)] = "rest"
    minus: str | None = None
    aggregate: Literal["sum", "mean", "count"] = "sum"
    per: str | None = None


def metric_of(task: Task) -> MetricSpec:
    return task.section("metric", MetricSpec)


def metric_columns(task: Task) -> list[MetricColumn]:
    """For `Outline.metrics`: the column or `sql`, if there is one, and then `minus` or `per`."""
    metric = metric_of(task)
    others = [
        MetricColumn(f"metric.{key}", name, must_vary=False)
        for key, name in (("minus", metric.minus), ("per", metric.per))
        if name
    ]
    # A difference or a ratio can vary though one of its two columns does not.
    if metric.column:
        return [MetricColumn("metric.column", metric.column, must_vary=not others), *others]
    if metric.sql:
        name = " ".join(metric.sql.split())
        return [MetricColumn("metric.sql", name, metric.sql, must_vary=not others), *others]
    return others


def metric_problems(task: Task, keys: Collection[str], is_needed: bool = True) -> Iterator[Problem]:
    """For `Outline.layout_problems`. The procedure reads `column`, `sql` and these other `keys`."""
    metric = metric_of(task)
    for key in sorted(metric.model_fields_set - {"column", "sql", *keys}):
        yield Problem(f"metric.{key}", f"does not go with {task.procedure}. Remove it.")
    for key in metric.given("column", "sql", "minus", "per"):
        if not getattr(metric, key).strip():
            yield Problem(f"metric.{key}", "is empty. Fill it in, or remove it.")
    if metric.column is not None and metric.sql is not None:
        yield Problem("metric", "has both column and sql. Keep one.")
    if is_needed and metric.column is None and metric.sql is None:
        yield Problem("metric.column", "is missing. Name a column of numbers, or give sql.")
    for key in metric.given("minus", "per"):
        if getattr(metric, key) == metric.column:
            yield Problem(f"metric.{key}", "is the metric's own column. Name another.")
