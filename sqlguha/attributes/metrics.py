"""A task's metric columns: what is wrong with them, and which attributes only restate them."""

from collections.abc import Sequence

from sqlguha.engines.dialect import Values
from sqlguha.errors import Problem
from sqlguha.logic.numbers import LARGEST
from sqlguha.logic.scales import label
from sqlguha.sources.values import Wanted
from sqlguha.task.request import Request

_NUMERIC = ("integer", "decimal", "float")
_OTHER_KINDS = {
    "date": "dates",
    "timestamp": "dates",
    "time": "times",
    "nested": "lists or records",
    "text": "text",
}


def restates_a_metric(attribute: Wanted, metrics: Sequence[Wanted]) -> bool:
    """Whether it reads a column that a metric reads, and so would "explain" that metric."""
    return any(set(attribute.columns) & set(metric.columns) for metric in metrics)


def metric_values(values: Values, request: Request, metrics: Sequence[Wanted]) -> list[str]:
    """SQL over `vals` for each in double precision. One that has a problem is unknown."""
    declared = {metric.name: metric for metric in request.task.metrics()}
    doubles = []
    for one in metrics:
        sql = values.dialect.as_double(one.sql if one.kind in _NUMERIC else "null")
        if one.kind in _NUMERIC:
            fault = _fault_in_numbers(values, request, sql, declared[one.name].must_vary)
        else:
            fault = _fault_in_others(values, request, one)
        if fault:
            request.problems.append(Problem(one.key, f"{one.name} {fault}"))
            sql = values.dialect.as_double("null")
        doubles.append(sql)
    return doubles


def _is_checking(request: Request) -> bool:
    """New rows for a stored run may be too few to have values that vary. The verdicts say so."""
    return request.stored_texts is not None


def _on_no_value(values: Values, request: Request) -> str | None:
    if _is_checking(request) or not values.first_rows(f"select 1 from {values.vals}", 1):
        return None
    return (
        "is blank on every row, so there is nothing to add up. "
        "Name another column, or see whether missing_values hides its numbers."
    )


def _fault_in_numbers(values: Values, request: Request, sql: str, must_vary: bool) -> str | None:
    low, high = values.row(f"select min({sql}), max({sql}) from {values.vals}")
    if low is None:
        return _on_no_value(values, request)
    extreme = max(low, high, key=abs)
    if not abs(extreme) <= LARGEST:
        return (
            f"has the value {extreme:g}, which would swamp every sum. Correct it, or make it "
            f'unknown with sql, as in "case when abs(amount) < {LARGEST:g} then amount end".'
        )
    if low == high and must_vary and not _is_checking(request):
        shown = int(low) if low == int(low) else low
        return (
            f"is {label(shown)} on every row that has it, so no group can differ from another. "
            "Name a column that varies."
        )
    return None


def _fault_in_others(values: Values, request: Request, metric: Wanted) -> str | None:
    if not values.first_rows(f"select 1 from {values.vals} where {metric.sql} is not null", 1):
        return _on_no_value(values, request)
    if metric.doubt:
        return f"is read as text, not as numbers: {metric.doubt}"
    holds = "true and false" if metric.sql_type == "BOOLEAN" else _OTHER_KINDS[metric.kind]
    remedy = "Name a column of numbers, or convert this one with sql."
    if metric.kind == "text":
        remedy += " To ask where a category is common, use --target."
    return f"holds {holds}, not numbers. {remedy}"
