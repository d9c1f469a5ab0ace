"""From what a search has left to the record of a run."""

import json
from dataclasses import replace
from decimal import Decimal

import numpy as np

from sqlguha.attributes.data import Data
from sqlguha.counting.counter import SqlCounter
from sqlguha.errors import plural
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import ROLES, Rules, RuleSet
from sqlguha.logic.tables import Table
from sqlguha.miners.base import no_terms
from sqlguha.pipeline.commands import quoted
from sqlguha.pipeline.shortlisting import short_list
from sqlguha.pipeline.stages import Job, Outcome
from sqlguha.procedures import registry
from sqlguha.progress import Watch
from sqlguha.store.record import Record
from sqlguha.task.request import Request

_GUIDED = "The search is guided: it counts the most promising cuts and subsets, and not all."


def record(job: Job, outcome: Outcome) -> Record:
    bound = job.bound
    held_out = job.plan.held_out
    return replace(
        bare_record(bound.request, bound.watch, outcome.rules, bound.data),
        counting=", ".join(sorted(counter_of(job).used)) or "none",
        holdout_rows=held_out.rows if held_out else 0,
        candidate_count=bound.candidates,
        stopped_at=outcome.stopped_at,
        notes=[*notes_of(job), *outcome.notes, *job.miner.advice(outcome.rules)],
        deductions=outcome.deductions,
        short_list=short_list(job, outcome.rules),
        giveaways=job.scouted.giveaways if job.scouted else (),
        unconfirmed=bound.request.weakened,
    )


def counter_of(job: Job) -> SqlCounter:
    counter = job.miner.tally.counter
    assert isinstance(counter, SqlCounter)
    return counter


def notes_of(job: Job) -> list[str]:
    """On the data and the task. For one that was drawn up, what it asks of a rule comes first."""
    notes = list(job.bound.notes)
    if job.bound.task.is_guided:
        notes.append(_GUIDED)
    question = job.bound.request.question
    if question is None:
        return notes
    chosen = f"Chose {', '.join(reversed(job.miner.thresholds))}"
    if antecedent := job.bound.pattern.cedents.get("antecedent"):
        chosen += f", and up to {plural(antecedent.longest, 'literal')}"
    for target in question.targets:
        attribute = job.bound.data.named.get(target.name)
        if attribute and _has_numbers(attribute) and not target.categories:
            notes.append(
                f"To see where {target.name} is high or low, and not in which of its ranges it is, "
                f"ask with --metric {quoted(target.name)}"
            )
    return [f"{chosen}.", *notes]


def _has_numbers(attribute: Attribute) -> bool:
    """Whether it was made by cutting numbers into ranges."""
    cuts = attribute.scale.cuts if attribute.scale else ()
    return any(isinstance(cut, int | float | Decimal) for cut in cuts)


def bare_record(request: Request, watch: Watch, rules: RuleSet, data: Data) -> Record:
    """Of some rules that were counted on the data, with nothing about a search."""
    source = data.source
    return replace(
        _without_data(request, watch, rules),
        source=source.description,
        count_in=source.placement.count_in if source.placement else "local",
        row_count=data.table.rows,
        attributes=data.attributes,
        unit=data.unit,
        reading=json.dumps(source.reading),
        inputs=[str(file.absolute()) for file in source.files],
    )


def unstarted(request: Request, watch: Watch, limit: str) -> Record:
    """Of a run that met a limit while it was still reading its source."""
    no_rules = Rules(
        literals=[],
        terms=np.zeros((1, 1), np.int32),
        cedents=dict.fromkeys(ROLES, no_terms()),
        tables=Table.joined([]),
        blurred=np.zeros(0, np.intp),
        cells=np.zeros((3, 3, 2, 0), np.int64),
    )
    stopped_at = f"{limit}, while reading the source"
    return replace(_without_data(request, watch, no_rules), stopped_at=stopped_at)


def _without_data(request: Request, watch: Watch, rules: RuleSet) -> Record:
    task = request.task
    ranked_by = None
    if task.top:
        ranked_by = task.top.by or registry.named(task.procedure).listing.strength
    return Record(
        name=request.name,
        task=task.to_json(),
        folder=str(request.folder.absolute()),
        source="the source",
        procedure=task.procedure,
        missing=task.missing,
        count_in="local",
        started_at=watch.started,
        seconds=watch.elapsed,
        row_count=0,
        attributes=[],
        unit="row",
        rules=rules,
        ranked_by=ranked_by,
    )
