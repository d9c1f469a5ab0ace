"""What to tell a user whose run found no rule."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlguha.errors import plural
from sqlguha.pipeline import steps
from sqlguha.pipeline.drafting import drawn_request
from sqlguha.pipeline.stages import Job, Outcome, Prepared
from sqlguha.progress import LimitReached
from sqlguha.task.automatic import Goal
from sqlguha.task.model import TopSpec
from sqlguha.task.outline import whole_base
from sqlguha.task.settings import Settings

_UNCONFIRMED = "To see weaker rules, which are unconfirmed and may be chance"
_SMALLER = "To see smaller effects, which are still unlikely to be chance"
_FEWEST_TO_LEARN_FROM = 5
_NO_EFFECT = {"above_average": 0, "odds_ratio": 1, "effect_size": 0}
"""The quantifiers by which drafts ask for an effect worth telling, each with its neutral value."""


class Hint(NamedTuple):
    purpose: str
    settings: Settings


class Advice(NamedTuple):
    notes: list[str]
    hints: list[Hint]
    """What to try next."""


def advice(job: Job, outcome: Outcome) -> Advice:
    if outcome.stopped_at or len(outcome.rules):
        return Advice([], [])
    if cause := _lack_of_data(job):
        return _no_rules(cause)
    if job.bound.request.question and job.bound.task.is_corrected:
        return _silence(job)
    blocker = _blocker(job, outcome)
    cause = f"the nearest candidates were stopped by {blocker}. Relax that."
    if job.bound.task.is_corrected and ("correction" in blocker or outcome.unproductive):
        return _no_rules(cause, Hint(_UNCONFIRMED, _without_tests(job)))
    return _no_rules(cause)


def _without_tests(job: Job) -> Settings:
    if job.bound.task.keep == "significant":
        return {"correction": "none", "keep": "productive"}
    return {"correction": "none"}


def _no_rules(cause: str, *hints: Hint) -> Advice:
    return Advice([f"No rules: {cause}"], list(hints))


def _blocker(job: Job, outcome: Outcome) -> str:
    """The setting that stopped the nearest candidates."""
    task = job.bound.task
    correction = f'correction = "{task.correction}"'
    if outcome.unproductive:
        return f'keep = "{task.keep}"'
    if outcome.found and task.is_corrected:
        return correction
    blocker = job.miner.blocker
    if task.is_corrected and any(test in blocker for test in job.bound.procedure.levels(task)):
        return f"{blocker} with {correction}"
    return blocker


def _lack_of_data(job: Job) -> str | None:
    if not job.bound.data.table.rows:
        return f"the source has no rows, so nothing meets {job.miner.blocker}."
    if not job.bound.candidates:
        return (
            "the task describes none. A rule needs different attributes in its parts, each with "
            "two categories or more."
        )
    return _rare_target(job)


def _rare_target(job: Job) -> str | None:
    data = job.bound.data
    question = job.bound.request.question
    succedent = job.bound.pattern.cedents.get("succedent")
    if question is None or succedent is None:
        return None
    goals = [Goal(data.named[one.name], one) for one in question.targets if one.name in data.named]
    largest = max((size for goal in goals for size in goal.sizes()), default=0)
    if not goals or largest >= min(job.miner.floor, _FEWEST_TO_LEARN_FROM):
        return None
    where = plural(largest, data.unit)
    literals = [literal for choice in succedent.choices for literal in choice.literals]
    if len(literals) == 1:
        return f"{literals[0]} is in only {where}, too few to learn from."
    return f"no category of the target is in more than {where}, too few to learn from."


def _silence(job: Job) -> Advice:
    """Only a hint that does show rules is given. Those rules are never stored or printed."""
    tried = f"of the {plural(job.bound.candidates, 'candidate')}"
    for hint in _weaker_tasks(job):
        if not _gives_rules(job, hint.settings):
            continue
        if hint.purpose == _UNCONFIRMED:
            return _no_rules(f"{tried}, none stands out from chance.", hint)
        return _no_rules(f"{tried}, none is both strong and more than chance.", hint)
    return _no_rules(f"{tried}, none is both frequent enough and more than chance.")


def _weaker_tasks(job: Job) -> Iterator[Hint]:
    quantifiers = job.bound.task.quantifiers
    for name, neutral in _NO_EFFECT.items():
        if quantifiers.get(name, neutral) != neutral:
            yield Hint(_SMALLER, {f"quantifiers.{name}": neutral})
    yield Hint(_UNCONFIRMED, _without_tests(job))
    for weaker in job.bound.procedure.weaker_quantifiers(whole_base(quantifiers.get("base"))):
        yield Hint(_UNCONFIRMED, {"quantifiers": weaker})


def _gives_rules(job: Job, settings: Settings) -> bool:
    """On the rows that the job searched."""
    bound = job.bound
    asked = drawn_request(bound.request, bound.data, settings).task
    changes = {
        "quantifiers": asked.quantifiers,
        "correction": asked.correction,
        "keep": asked.keep,
        "holdout": None,
        "top": TopSpec(k=1),  # has each level judged as soon as it is counted
    }
    request = replace(bound.request, task=bound.task.model_copy(update=changes))
    try:
        weaker = steps.bind(Prepared(request, bound.data, bound.engine, bound.watch))
        weaker_job = steps.scout(steps.plan(weaker, job.plan.table))
        if weaker_job.scouted or asked.keep != "all":
            return bool(len(steps.sift(weaker_job, steps.search(weaker_job)).rules))
        return any(len(piece) for piece in weaker_job.miner.pieces())
    except LimitReached:
        return False
