"""From a question and its data to the task that answers it."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlguha.attributes.encoding import Data
from sqlguha.errors import InputError, suggest
from sqlguha.logic.literals import Attribute
from sqlguha.logic.scales import label
from sqlguha.sources.base import Source, as_number
from sqlguha.sources.values import column_finder
from sqlguha.task import automatic
from sqlguha.task.automatic import Goal
from sqlguha.task.kinds import KINDS
from sqlguha.task.loading import load
from sqlguha.task.model import CedentSpec
from sqlguha.task.question import Question, Target
from sqlguha.task.request import Request
from sqlguha.task.settings import Settings, path_of


def find_targets(opening: Request, source: Source) -> None:
    """Only the source's columns can tell the target `y=yes` from a column of that name."""
    assert opening.question
    find = column_finder([*source.columns, *opening.task.attributes])
    opening.question = opening.question.with_categories(lambda name: bool(find(name)))
    succedent = CedentSpec.model_validate(opening.question.opening_task()["succedent"])
    opening.task = opening.task.model_copy(update={"succedent": succedent})


def with_last_column(question: Question, data: Data) -> Question:
    """With no target, the last attribute of few categories is taken for one."""
    usable = _usable(question, data)
    few = [attribute for attribute in usable if len(attribute.categories) <= 10] or usable
    if question.targets or data.items or not few:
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
    goals = [Goal(data.named[target.name], target) for target in question.targets]
    usable = _usable(question, data)
    items: dict[str, Any] | None = None
    if data.group:
        items = {"attribute": data.group}
        if question.excluded:
            items["without"] = list(question.excluded)
    task = automatic.drawn_up(usable, data.ordered, goals, items)
    procedure = str(settings.get("procedure", "4ft"))
    if procedure not in KINDS:
        raise InputError(f"There is no procedure {procedure!r}. {suggest(procedure, KINDS)}")
    numbers = [attribute.name for attribute in usable if _is_numeric(attribute)]
    task = automatic.recast(task, procedure, goals, numbers, data.named)
    if "quantifiers" in settings:  # the correction belongs to the quantifiers that it came with
        del task["correction"]
    source = opening.task.source
    others = {key: value for key, value in settings.items() if path_of(key)[0] != "source"}
    drawn = load(task | {"source": source}, settings=others)
    drawn.task = drawn.task.model_copy(update={"limits": opening.task.limits})
    return replace(
        opening,
        task=drawn.task,
        problems=drawn.problems,
        settings=settings,
        weakened=not (drawn.task.is_corrected or drawn.task.holdout),
    )


def _usable(question: Question, data: Data) -> list[Attribute]:
    is_excluded = column_finder(question.excluded)
    for target in question.targets:
        if is_excluded(target.name):
            raise InputError(f"{target.name!r} is both the target and excluded. Choose one.")
    attributes = data.every or data.attributes
    return [a for a in attributes if a.is_item or not is_excluded(a.name)]


def _is_numeric(attribute: Attribute) -> bool:
    def is_number(text: str) -> bool:
        return as_number(text) is not None and label(Decimal(text)) == text

    return bool(attribute.scale) or all(map(is_number, attribute.categories))
