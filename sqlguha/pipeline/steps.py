"""From a task and its data to the rules that are kept: bind, plan, scout, search and sift."""

from dataclasses import replace
from functools import partial

import numpy as np

from sqlguha.codes.remote import RemoteCodes
from sqlguha.codes.table import CodeTable
from sqlguha.engines import conditions
from sqlguha.engines.local import Session
from sqlguha.miners.inputs import Pattern
from sqlguha.pipeline import scouting
from sqlguha.pipeline.forecast import forecast
from sqlguha.pipeline.layers import layers_of
from sqlguha.pipeline.samples import sample_of
from sqlguha.pipeline.sieves import sieves_for
from sqlguha.pipeline.stages import Bound, Job, Outcome, Prepared, SearchPlan
from sqlguha.procedures import registry
from sqlguha.quantifiers import custom
from sqlguha.search.terms import Terms
from sqlguha.task.binding import Binder
from sqlguha.task.model import Task
from sqlguha.task.settings import toml


def bind(prepared: Prepared) -> Bound:
    """Find the task's names in the data. Refuses the task with all its faults, if it has any."""
    request = prepared.request
    data = prepared.data
    binder = Binder(request, data.named, data.wildcards, data.ordered)
    cedents = binder.cedents()
    subjects = binder.subjects()
    request.check()
    procedure = registry.named(request.task.procedure)
    pattern = Pattern(with_sql(request.task, prepared.engine), cedents, subjects, data.measured)
    if request.task.is_guided:
        request.problems += scouting.problems(pattern)
        request.check()
    bound = Bound(
        request,
        data,
        prepared.engine,
        prepared.watch,
        procedure,
        pattern,
        candidates=procedure.candidates(pattern),
        notes=[*data.notes, *binder.notes, *_unused_attributes(pattern)],
    )
    if request.task.correction != "layered":
        return bound
    return replace(bound, layers=layers_of(_job(bound, SearchPlan(data.table, most=0))))


def plan(bound: Bound, table: CodeTable | None = None) -> Job:
    """Let the sieves prepare, and make the miner. It searches a `table`, or else all the data."""
    search_plan = SearchPlan(table or bound.data.table, bound.task.limits.rules)
    for sieve in sieves_for(bound):
        search_plan = sieve.before(search_plan)
    return _job(bound, search_plan)


def _job(bound: Bound, search_plan: SearchPlan) -> Job:
    # The forecast is asked for only when the first count is, and by then there is a job.
    sample = sample_of(bound, search_plan.table, lambda: forecast(job).workload)
    miner = bound.procedure.miner(bound.pattern, sample, search_plan.level, bound.watch)
    miner.screen = search_plan.screen
    job = Job(bound, search_plan, miner)
    return job


def scout(job: Job) -> Job:
    """For a guided search, choose the candidates to count. Any other job stays as it is."""
    if not job.bound.task.is_guided:
        return job
    scouted = scouting.scouted(job)
    job = replace(_job(job.bound, job.plan), scouted=scouted)
    job.miner.terms = Terms.given(scouted.proposals.literals, scouted.proposals.terms)
    return job


def search(job: Job) -> Outcome:
    miner = job.miner
    watch = job.bound.watch
    if job.scouted:
        watch.lift_limit()  # what is left is short
        watch.stage("counting")
        true, counted = miner.retried(job.scouted.proposals)
        rules = miner.completed(counted.take(np.flatnonzero(true)))
        return Outcome(rules, len(rules), job.scouted.stopped_at, notes=job.scouted.notes)
    rules = miner.mine_best(*job.plan.best) if job.plan.best else miner.mine(job.plan.most)
    watch.lift_limit()
    stopped_at = None
    if miner.stopped_at:
        stopped_at = miner.stopped_at + watch.reached
    return Outcome(rules, len(rules), stopped_at)


def sift(job: Job, outcome: Outcome) -> Outcome:
    for sieve in sieves_for(job.bound):
        outcome = sieve.after(job, outcome)
    outcome = replace(outcome, rules=job.miner.for_storing(outcome.rules))
    if isinstance(job.bound.data.table, RemoteCodes):
        job.bound.data.table.check_unchanged()
    return outcome


def with_sql(task: Task, session: Session) -> Task:
    """The task, with the means to work out its custom quantifiers."""
    quantifiers = custom.with_evaluator(task.quantifiers, partial(conditions.evaluate, session))
    return task.model_copy(update={"quantifiers": quantifiers})


def _unused_attributes(pattern: Pattern) -> list[str]:
    task = pattern.task
    used = {*task.subjects().values(), *(name for _, name in task.measured())}
    for cedent in pattern.cedents.values():
        used.update(choice.attribute.name for choice in cedent.choices)
    for _, literal in task.keyed_literals():
        used.update(literal.without)
    return [
        f"{name} is declared, but no rule can use it. Add {toml(name)} to a cedent's literals."
        for name in task.attributes
        if name not in used
    ]
