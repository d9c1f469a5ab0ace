"""The section of a task that names the number which contrast and change rules are about."""

from typing import Literal

from sqlguha.task.model import Spec, Task


class MetricSpec(Spec):
    """A column of numbers, or an expression that gives them."""

    column: str | None = None
    sql: str | None = None
    direction: Literal["higher", "lower", "either"] = "higher"
    against: Literal["rest"] | float = "rest"
    minus: str | None = None
    aggregate: Literal["sum", "mean", "count"] = "sum"
    per: str | None = None


def metric_of(task: Task) -> MetricSpec:
    return task.section("metric", MetricSpec)
