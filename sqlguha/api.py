"""The functions that users call. Each command of the command line is one of them."""

import os
from pathlib import Path
from typing import Any

from sqlguha.errors import InputError, suggest
from sqlguha.mining import prepared
from sqlguha.progress import Progress
from sqlguha.report.draft import draft
from sqlguha.report.explanation import Explanation, explanation
from sqlguha.run import Run
from sqlguha.sources.opening import split_source
from sqlguha.store import files, targets
from sqlguha.store.reader import Reader
from sqlguha.task.kinds import KINDS
from sqlguha.task.loading import TaskLike

_NO_TASK = 'Give a task, or a source and a target: mine(source=frame, target="y").'


def mine(
    task: TaskLike | None = None,
    *,
    source: Any = None,
    target: str | None = None,
    store: str | os.PathLike[str] | None = None,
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
        progress: Called now and then with the stage and the share of it done, or None.
    """
    if task is None and source is None:
        raise InputError(_NO_TASK)
    place = None if store is None else targets.locate(store)
    with prepared(task, source, target, place, progress) as job:
        if task is None and target is None and job.data.group is None:
            raise InputError(_NO_TASK)
        record = job.mine_for(target) if task is None else job.mine()
        data = split_source(source)[1]
        if place is None:
            return Run(record, 1, None, data)
        job.data.source.close()  # the store may be in the same database
        if progress:
            progress("storing", None)
        return Run(record, targets.save(job.engine, place, record), targets.label(place), data)


def explain(task: TaskLike, *, source: Any = None, progress: Progress | None = None) -> Explanation:
    """Check a task against its data, and estimate its cost, without mining."""
    with prepared(task, source, progress=progress) as job:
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
    with prepared(None, source, target, progress=progress) as job:
        return draft(job, target, procedure)


def delete(*runs: int, store: str | os.PathLike[str] = "rules.duckdb") -> None:
    """Remove runs from a store: all of them, or, if one is not there, none."""
    with Reader(store) as opened:
        found = [opened.resolve(run)[0] for run in runs]
    if found:
        place = targets.locate(store)
        files.delete(place, found) if isinstance(place, Path) else place.delete(found)
