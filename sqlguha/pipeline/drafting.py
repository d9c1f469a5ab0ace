"""From a question and its data to the task that answers it."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from sqlguha.attributes.data import Data
from sqlguha.errors import InputError
from sqlguha.logic.literals import Attribute
from sqlguha.logic.scales import label
from sqlguha.pipeline.requesting import is_guided, load_task
from sqlguha.procedures import registry
from sqlguha.procedures.metrics import metric_of
from sqlguha.sources.base import Source, as_number
from sqlguha.sources.values import column_finder
from sqlguha.task.automatic import CORRECTION, KEEP, Goal, Keys, Material
from sqlguha.task.model import CedentSpec, Spec, Task
from sqlguha.task.question import Question, Target
from sqlguha.task.request import Request
from sqlguha.task.settings import Settings, path_of

_FEW_CATEGORIES = 10


def find_targets(opening: Request, source: Source) -> None:
    """Only the source's columns can tell the target `y=yes` from a column of that name."""
    assert opening.question
    find = column_finder([*source.columns, *opening.task.attributes])
    if opening.question.is_of_numbers:
        _respell(opening, find)
        return
    opening.question = opening.question.with_categories(lambda name: bool(find(name)))
    succedent = CedentSpec.model_validate(opening.question.opening_task()["succedent"])
    opening.task = opening.task.model_copy(update={"succedent": succedent})


def _respell(opening: Request, find: Callable[[str], str | None]) -> None:
    """Give the metric and the periods' attribute their own spelling, which rule ids depend on."""
    question = opening.question
    assert question
    task = opening.task
    if question.metric is not None and (column := find(question.metric)):
        if metric_of(task).column == question.metric:
            metric = metric_of(task).model_copy(update={"column": column})
            task = task.model_copy(update={"metric": metric})
        question = replace(question, metric=column)
    if question.between and (column := find(question.between.attribute)):
        between = task.section("between", Spec).model_copy(update={"attribute": column})
        task = task.model_copy(update={"between": between})
        question = replace(question, between=question.between._replace(attribute=column))
    opening.question = question
    opening.task = task


def with_last_column(question: Question, data: Data) -> Question:
    """With no target, the last attribute of few categories is taken for one."""
    usable = _usable(question, data)
    few = [
        attribute for attribute in usable if len(attribute.categories) <= _FEW_CATEGORIES
    ] or usable
    if question.targets or question.is_of_numbers or data.items or not few:
        return question
    return replace(question, targets=(Target(few[-1].name),))


def drawn_request(opening: Request, data: Data, more: Settings | None = None) -> Request:
    """The task for a request's question, with the user's settings, and then `more`, laid over it.

    Afterwards `data` knows each attribute by the name that the task gives it.
    """
    question = opening.question
    assert question
    data.named.update((attribute.name, attribute) for attribute in data.every)
    settings = {**question.settings, **(more or {})}
    procedure = registry.named(question.procedure)
    keys = procedure.drafted(_material(question, data, opening.task)) | {
        "source": opening.task.source
    }
    if question.is_of_numbers:
        keys = {"procedure": procedure.name} | keys
    if "quantifiers" not in settings:  # these two belong to the quantifiers that they came with
        keys |= {"correction": CORRECTION, "keep": KEEP}
    beyond_source = {key: value for key, value in settings.items() if path_of(key)[0] != "source"}
    drawn = load_task(keys, settings=beyond_source)
    drawn.task = drawn.task.model_copy(update={"limits": opening.task.limits})
    return replace(
        opening,
        task=drawn.task,
        problems=drawn.problems,
        settings=settings,
        weakened=not (drawn.task.is_corrected or drawn.task.holdout),
    )


def _material(question: Question, data: Data, opening: Task) -> Material:
    usable = _usable(question, data)
    items_entry: Keys | None = None
    if data.group:
        items_entry = {"attribute": data.group}
        if question.excluded:
            items_entry["without"] = list(question.excluded)
    paths = [path_of(key) for key in question.settings]
    return Material(
        attributes=usable,
        ordered=data.ordered,
        numeric=[attribute.name for attribute in usable if _is_numeric(attribute)],
        goals=[Goal(data.named[target.name], target) for target in question.targets],
        items_entry=items_entry,
        metric=question.metric,
        between=question.between,
        opening=opening,
        given_quantifiers=[path[1] for path in paths if path[0] == "quantifiers" and len(path) > 1],
        is_guided=is_guided(question) and data.group is None,
    )


def _usable(question: Question, data: Data) -> list[Attribute]:
    is_excluded = column_finder(question.excluded)
    for target in question.targets:
        if is_excluded(target.name):
            raise InputError(f"{target.name!r} is both the target and excluded. Choose one.")
    asked = {"metric": question.metric, "between": question.between and question.between.attribute}
    for role, name in asked.items():
        if name and is_excluded(name):
            raise InputError(f"{name!r} is both given as {role} and excluded. Choose one.")
    attributes = data.every or data.attributes
    return [one for one in attributes if one.is_item or not is_excluded(one.name)]


def _is_numeric(attribute: Attribute) -> bool:
    def is_number(text: str) -> bool:
        return as_number(text) is not None and label(Decimal(text)) == text

    return bool(attribute.scale) or all(map(is_number, attribute.categories))
