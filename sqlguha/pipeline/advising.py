"""What to tell a user whose run found no rule."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlguha.errors import plural
from sqlguha.pipeline.drawing import drawn_request
from sqlguha.pipeline.mining import Job
from sqlguha.progress import LimitReached
from sqlguha.store.record import Record
from sqlguha.task.automatic import Goal
from sqlguha.task.model import TopSpec
from sqlguha.task.settings import Settings

_UNCONFIRMED = "To see weaker rules, which are unconfirmed and may be chance"


class Hint(NamedTuple):
    purpose: str
    settings: Settings


def advised(job: Job, record: Record) -> tuple[Record, list[Hint]]:
    """The record, with a note on why it has no rules if it has none; and what to try next."""
    if record.stopped_at or len(record.rules):
        return record, []
    task = job.request.task
    cause = _lack_of_data(job)
    hints: list[Hint] = []
    if cause is None and job.request.question and task.is_corrected:
        cause, hints = _silence(job)
    elif cause is None:
        cause = f"the nearest candidates were stopped by {job.blocker}. Relax that."
        if "correction" in job.blocker:
            hints = [Hint(_UNCONFIRMED, {"correction": "none"})]
    return replace(record, notes=[*record.notes, f"No rules: {cause}"]), hints


def _lack_of_data(job: Job) -> str | None:
    data, question = job.data, job.request.question
    if not data.table.rows:
        return f"the source has no rows, so nothing meets {job.procedure.blocker}."
    if not job.candidates:
        return (
            "the task describes none. A rule needs different attributes in its parts, each with "
            "two categories or more."
        )
    if question and question.targets and "succedent" in job.cedents:
        literals = [x for choice in job.cedents["succedent"].choices for x in choice.literals]
        goals = [Goal(data.named[t.name], t) for t in question.targets if t.name in data.named]
        largest = max((size for goal in goals for size in goal.sizes()), default=0)
        if goals and largest < min(job.procedure.floor, 5):
            where = plural(largest, data.unit)
            if len(literals) == 1:
                return f"{literals[0]} is in only {where}, too few to learn from."
            return f"no category of the target is in more than {where}, too few to learn from."
    return None


def _silence(job: Job) -> tuple[str, list[Hint]]:
    """Only a hint that does show rules is given. Those rules are never stored or printed."""
    tried = plural(job.candidates, "candidate")
    for hint in _weaker_tasks(job):
        if not _gives_rules(job, hint.settings):
            continue
        if hint.purpose == _UNCONFIRMED:
            return f"of the {tried}, none stands out from chance.", [hint]
        return f"of the {tried}, none is both strong and more than chance.", [hint]
    return f"of the {tried}, none is both frequent enough and more than chance.", []


def _weaker_tasks(job: Job) -> Iterator[Hint]:
    quantifiers = job.request.task.quantifiers
    if quantifiers.get("above_average"):
        purpose = "To see smaller effects, which are still unlikely to be chance"
        yield Hint(purpose, {"quantifiers.above_average": 0})
    yield Hint(_UNCONFIRMED, {"correction": "none"})
    if job.request.task.procedure == "4ft":
        base = int(quantifiers.get("base", 1))
        yield Hint(_UNCONFIRMED, {"quantifiers": {"base": base, "founded_implication": 0.9}})
        yield Hint(_UNCONFIRMED, {"quantifiers": {"base": base, "above_average": 0.2}})
        yield Hint(_UNCONFIRMED, {"quantifiers": {"base": 1, "above_average": 0.2}})


def _gives_rules(job: Job, settings: Settings) -> bool:
    asked = drawn_request(job.request, job.data, settings).task
    changes = {
        "quantifiers": asked.quantifiers,
        "correction": asked.correction,
        "keep": "all",
        "holdout": None,
        "top": TopSpec(k=1),  # has each level judged as soon as it is counted
    }
    request = replace(job.request, task=job.request.task.model_copy(update=changes))
    try:
        return any(len(piece) for piece in job.again(request).procedure.pieces())
    except LimitReached:
        return False
