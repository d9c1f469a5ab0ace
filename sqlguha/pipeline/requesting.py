"""From a caller's arguments to a request."""

from collections.abc import Mapping
from numbers import Integral

from sqlguha.errors import InputError
from sqlguha.procedures import registry
from sqlguha.procedures.guided import Guided
from sqlguha.sources.opening import split_source
from sqlguha.task.loading import TaskLike, load
from sqlguha.task.question import Question
from sqlguha.task.request import Request
from sqlguha.task.settings import Settings

NO_TASK = (
    "Give a task, or say what to find rules for: --target COLUMN, or in Python "
    'mine(frame, target="y"). For a number, give --metric COLUMN. Baskets need no target.'
)


def load_task(
    task: TaskLike,
    source_keys: Mapping[str, object] | None = None,
    settings: Settings | None = None,
) -> Request:
    """A task of any registered procedure."""
    return load(registry.task_model(), task, source_keys, settings)


def request_of(
    task: TaskLike | None, source: object, question: Question, threads: int | None = None
) -> Request:
    """With no task, one that has every usable column made an attribute."""
    source_keys, given = split_source(source)
    if task is None:
        opening = question.opening_task(is_guided(question))
        request = load_task(opening, source_keys, question.reading_settings)
        request.question = question
        targets = ", ".join(target.name for target in question.targets)
        request.name = f"the task for target {targets}" if targets else "the source"
        if question.metric is not None:
            request.name = f"the task for metric {question.metric}"
        elif question.between:
            request.name = f"the task for the change by {question.between.attribute}"
    else:
        _refuse_beside_a_task(question)
        request = load_task(task, source_keys, question.settings)
        request.replaced = bool({"path", "url"} & source_keys.keys())
    if given is not None:
        request.given = given
        request.replaced = True
    if threads is not None:
        if not isinstance(threads, Integral):
            raise InputError("threads takes a whole number, as in threads=2.")
        limits = request.task.limits.model_copy(update={"threads": max(1, int(threads))})
        request.task = request.task.model_copy(update={"limits": limits})
    return request


def is_guided(question: Question) -> bool:
    """Whether its task is to leave the coefficients to a guided search, unless there are items."""
    if question.procedure not in registry.names() or question.wants_every_rule:
        return False
    procedure = registry.named(question.procedure)
    return isinstance(procedure, Guided) and procedure.drafts_guided


def _refuse_beside_a_task(question: Question) -> None:
    if question.is_of_numbers:
        raise InputError(
            "Give a task or a metric, not both. To change a task's metric or periods, use "
            "--with metric.column=NAME, or the keys of [between]."
        )
    if question.targets:
        raise InputError(
            "Give a task or a target, not both. To change a task's target, use "
            """--with 'succedent=["y"]'."""
        )
    if question.excluded:
        raise InputError(
            "A task lists its own attributes, so it takes no columns to exclude. Remove them from "
            'its literals, or write { attribute = "*", without = ["duration"] } there.'
        )
