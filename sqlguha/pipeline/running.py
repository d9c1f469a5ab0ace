"""A run from end to end."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlguha.engines.local import Engine
from sqlguha.pipeline import recording, steps
from sqlguha.pipeline.advising import advice
from sqlguha.pipeline.commands import rerun
from sqlguha.pipeline.preparing import Preparation
from sqlguha.progress import LimitReached
from sqlguha.store.backend import Backend
from sqlguha.store.record import Record
from sqlguha.task.request import Request


class Finished(NamedTuple):
    record: Record
    run_id: int
    """1 if there is no store."""


def run(
    preparation: Preparation, request: Request, later: Sequence[Request], store: Backend | None
) -> Finished:
    """`later` are the requests that follow in a batch, and may share this one's source."""
    try:
        with preparation.prepared(request, later) as prepared:
            bound = steps.bind(prepared)
            job = steps.scout(steps.plan(bound))
            found = steps.search(job)
            kept = steps.sift(job, found)
            record = recording.record(job, kept)

            notes, hints = advice(job, kept)
            label = store.label if store else None
            commands = [
                f"{one.purpose}: {rerun(bound.request, label, one.settings)}" for one in hints
            ]
            record = replace(record, notes=[*record.notes, *notes], hints=commands)

            prepared.data.source.close()  # the store may be in the same database
            return _stored(record, store, prepared.engine, preparation)
    except LimitReached as limit:
        request.check()
        record = recording.unstarted(request, preparation.watch, str(limit))
        with Engine() as engine:
            return _stored(record, store, engine, preparation)


def _stored(
    record: Record, store: Backend | None, engine: Engine, preparation: Preparation
) -> Finished:
    if store is None:
        return Finished(record, 1)
    preparation.watch.stage("storing")
    return Finished(record, store.save(engine, record))
