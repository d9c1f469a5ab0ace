"""The functions that users call. Each command of the command line is one of them, or of `Store`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlguha.db.engine import Engine
from sqlguha.errors import InputError, SqlguhaError, suggest
from sqlguha.mining import unstarted
from sqlguha.preparing import Preparation, request_of
from sqlguha.progress import LimitReached, Progress
from sqlguha.report.draft import draft
from sqlguha.report.explanation import Explanation, explanation
from sqlguha.run import Run
from sqlguha.store import files, targets
from sqlguha.store.reader import Reader
from sqlguha.store.record import Record
from sqlguha.task.kinds import KINDS
from sqlguha.task.loading import Request, TaskLike

if TYPE_CHECKING:
    from sqlguha.store.server import Server

StoreName = str | os.PathLike[str]
_NO_TASK = 'Give a task, or a source and a target: mine(source=frame, target="y").'


def mine(
    task: TaskLike | None = None,
    *,
    source: Any = None,
    target: str | None = None,
    store: StoreName | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Run:
    """Find every true rule of a task.

    Args:
        task: The path of a task file, a dict of the same shape, or a `Task`.
        source: Replaces the task's source: a path, a list of paths, a URL, a pandas, Polars or
            Arrow frame, a DuckDB relation or connection, an SQLAlchemy Engine, a Spark
            DataFrame or session, a list of baskets, or a dict of `[source]` keys.
        target: In place of a task, the column or item to find rules for; thresholds follow from
            the data. Baskets need none.
        store: The DuckDB file or the URL to add the run to. Without one, it lives in memory.
        threads: Replaces the task's `limits.threads`.
        progress: Called now and then with the stage and the share of it done, or None.
    """
    if task is None and source is None:
        raise InputError(_NO_TASK)
    place = None if store is None else targets.locate(store)
    request = request_of(task, source, target, threads)
    return _run(Preparation(progress, place, mining=True), request, (), place, target)


def mine_all(
    tasks: Iterable[TaskLike],
    *,
    source: Any = None,
    store: StoreName | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Run | SqlguhaError]:
    """Mine tasks in turn, yielding each one's run or else its error. The options are `mine`'s.

    Tasks that follow each other on the same source share the work of reading it.
    """
    place = None if store is None else targets.locate(store)
    requests: list[Request | SqlguhaError] = []
    for task in tasks:
        try:
            requests.append(request_of(task, source, None, threads))
        except SqlguhaError as error:
            requests.append(error)
    with closing(Preparation(progress, place, mining=True)) as preparation:
        for number, request in enumerate(requests, 1):
            outcome: Run | SqlguhaError
            try:
                if isinstance(request, SqlguhaError):
                    raise request
                later = [other for other in requests[number:] if isinstance(other, Request)]
                outcome = _run(preparation, request, later, place, None)
            except SqlguhaError as error:
                outcome = error
            yield outcome


def _run(
    preparation: Preparation,
    request: Request,
    later: Sequence[Request],
    place: "Path | Server | None",
    target: str | None,
) -> Run:
    def stored(engine: Engine, record: Record) -> Run:
        if place is None:
            return Run(record, 1, None, request.given)
        preparation.watch.stage("storing")
        return Run(record, targets.save(engine, place, record), targets.label(place), request.given)

    try:
        with preparation.job(request, later) as job:
            if request.drawn and target is None and job.data.group is None:
                raise InputError(_NO_TASK)
            record = job.mine_for(target) if request.drawn else job.mine()
            job.data.source.close()  # the store may be in the same database
            return stored(job.engine, record)
    except LimitReached as limit:
        request.check()
        with Engine() as engine:
            return stored(engine, unstarted(request, preparation.watch, str(limit)))


def explain(task: TaskLike, *, source: Any = None, progress: Progress | None = None) -> Explanation:
    """Check a task against its data, and estimate its cost, without mining."""
    with Preparation(progress).job(request_of(task, source, None)) as job:
        return explanation(job)


def init(
    source: Any,
    *,
    target: str | None = None,
    procedure: str = "4ft",
    progress: Progress | None = None,
) -> str:
    """The text of a commented task file, drafted from the data."""
    if procedure not in KINDS:
        raise InputError(f"There is no procedure {procedure!r}. {suggest(procedure, KINDS)}")
    with Preparation(progress).job(request_of(None, source, target)) as job:
        return draft(job, target, procedure)


def delete(*runs: int, store: StoreName = "rules.duckdb") -> None:
    """Remove runs from a store: all of them, or, if one is not there, none."""
    with Reader(store) as opened:
        found = [opened.resolve(run)[0] for run in runs]
    if found:
        place = targets.locate(store)
        files.delete(place, found) if isinstance(place, Path) else place.delete(found)
