"""The sections of a task that name the attributes of a histogram or of a K×L table."""

from collections.abc import Iterator
from decimal import Decimal
from math import prod
from typing import Annotated

from pydantic import Field, field_validator

from sqlguha.errors import Problem, plural, refusal
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.task.model import Spec, Task
from sqlguha.task.values import Weights

MOST_CELLS = 2_500
HISTOGRAM_REMARK = {"histogram": "whose categories are counted"}
TABLE_REMARK = {"table": "the two attributes to cross"}


class HistogramSpec(Spec):
    """The attribute whose categories CF, UIC and SDCF count."""

    attribute: str | None = None
    step: Annotated[int, Field(ge=1)] = 1
    weights: Weights | None = None

    @field_validator("weights")
    @classmethod
    def _some_weight(cls, weights: dict[str, Decimal] | None) -> dict[str, Decimal] | None:
        if weights is None:
            return None
        values = weights.values()
        if not any(weight > 0 for weight in values) or any(weight < 0 for weight in values):
            raise ValueError("needs a weight above 0, and none below it.")
        return weights


class TableSpec(Spec):
    """The two attributes that KL and SDKL cross."""

    rows: str | None = None
    columns: str | None = None


def histogram_of(task: Task) -> HistogramSpec:
    return task.section("histogram", HistogramSpec)


def table_of(task: Task) -> TableSpec:
    return task.section("table", TableSpec)


def table_problems(task: Task) -> Iterator[Problem]:
    table = table_of(task)
    if table.rows is not None and table.rows == table.columns:
        yield Problem("table.columns", "is the same as table.rows. Name another attribute.")


def check_size(key: str, pattern: Pattern, sample: Sample) -> None:
    """Refuses the section `key` if its attributes have too few categories, or too many."""
    shape = [len(attribute.categories) for attribute in pattern.subjects]
    is_too_small = min(shape) < 2 and sample.rows >= 2
    if not is_too_small and prod(shape) <= MOST_CELLS:
        return
    sizes = " and ".join(
        f"{attribute.name} has {plural(size, 'category', 'categories')}"
        for attribute, size in zip(pattern.subjects, shape, strict=True)
    )
    limits = f"Each needs 2 or more, and together at most {MOST_CELLS:,} cells."
    raise refusal(key, f"{sizes}. {limits} Declare other categories.")
