"""The functions that users call. Each command of the command line is one of them, or of `Store`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import cast

from sqlguha.api.run import Run
from sqlguha.errors import InputError, SqlguhaError
from sqlguha.pipeline import running, steps
from sqlguha.pipeline.drafting import drawn_request, with_last_column
from sqlguha.pipeline.preparing import Preparation
from sqlguha.pipeline.requesting import NO_TASK, request_of
from sqlguha.procedures import registry
from sqlguha.progress import Progress
from sqlguha.results.draft import draft
from sqlguha.results.explanation import Explanation, explanation
from sqlguha.store import targets
from sqlguha.store.backend import Backend
from sqlguha.store.reader import Reader
from sqlguha.task.loading import TaskLike
from sqlguha.task.model import Task
from sqlguha.task.question import BetweenLike, Name, Question, TargetLike
from sqlguha.task.request import Request
from sqlguha.task.settings import Settings

StoreName = str | os.PathLike[str]
_DATA_SUFFIXES = {".csv", ".tsv", ".gz", ".parquet", ".json", ".jsonl", ".xlsx", ".xls", ".ods"}

# Whoever imports this is about to load a task, so the first run need not wait for the procedures.
registry.task_model().model_rebuild()


def mine(
    task: TaskLike | object | None = None,
    *,
    source: object = None,
    target: TargetLike | None = None,
    metric: Name | None = None,
    between: BetweenLike | None = None,
    exclude: Name | Sequence[Name] | None = None,
    settings: Settings | None = None,
    store: StoreName | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Run:
    """Find every true rule of a task.

    Args:
        task: The path of a task file, a dict of the same shape, or a `Task`. Or else a source,
            for which a task is drawn up.
        source: Replaces the task's source: a path, a list of paths, a URL, a pandas, Polars or
            Arrow frame, a DuckDB relation or connection, an SQLAlchemy Engine, a Spark
            DataFrame or session, a list of baskets, or a dict of `[source]` keys.
        target: In place of a task, the column or item to find rules for, or several, or
            `{"y": "yes"}` for one category. Thresholds follow from the data. Baskets need none.
        metric: In place of a task, a column of numbers: where is it high or low?
        between: Two periods, as in `{"month": ["may", "jun"]}`: why did the metric's total move?
            With no metric, that is the number of rows.
        exclude: With no task, the columns or items to leave out.
        settings: Changes to the task, such as `{"quantifiers.base": 20}`.
        store: The DuckDB file or the URL to add the run to. Without one, it lives in memory.
        threads: Replaces the task's `limits.threads`.
        progress: Called now and then with the stage and the share of it done, or None.
    """
    question = Question.of(target, exclude, settings, metric, between)
    if source is None and _is_source(task, question):
        source = task
        task = None
    if task is None and source is None:
        raise InputError(NO_TASK)
    backend = None if store is None else targets.locate(store)
    request = request_of(cast("TaskLike | None", task), source, question, threads)
    return _run(Preparation(progress, backend, mining=True), request, (), backend)


def _is_source(first: object, question: Question) -> bool:
    """Whether the first argument of `mine` is data, and not a task."""
    if isinstance(first, Mapping):
        return bool(first.keys() & {"path", "url", "query"})
    if isinstance(first, str | os.PathLike):
        suffix = Path(first).suffix.lower()
        asks = bool(question.targets or question.excluded or question.is_of_numbers)
        return suffix in _DATA_SUFFIXES or (asks and suffix != ".toml")
    return first is not None and not isinstance(first, Task)


def mine_all(
    tasks: Iterable[TaskLike],
    *,
    source: object = None,
    settings: Settings | None = None,
    store: StoreName | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Run | SqlguhaError]:
    """Mine tasks in turn, yielding each one's run or else its error. The options are `mine`'s.

    Tasks that follow each other on the same source share the work of reading it.
    """
    backend = None if store is None else targets.locate(store)
    if isinstance(tasks, str | os.PathLike | Mapping | Task):
        raise InputError('mine_all takes a list of tasks, as in mine_all(["a.toml", "b.toml"]).')
    question = Question.of(None, None, settings)
    requests: list[Request | SqlguhaError] = []
    for task in tasks:
        try:
            requests.append(request_of(task, source, question, threads))
        except SqlguhaError as error:
            requests.append(error)
    with closing(Preparation(progress, backend, mining=True)) as preparation:
        for number, request in enumerate(requests, 1):
            if isinstance(request, SqlguhaError):
                yield request
                continue
            later = [other for other in requests[number:] if isinstance(other, Request)]
            outcome: Run | SqlguhaError
            try:
                outcome = _run(preparation, request, later, backend)
            except SqlguhaError as error:
                outcome = error
            yield outcome


def _run(
    preparation: Preparation, request: Request, later: Sequence[Request], store: Backend | None
) -> Run:
    record, run_id = running.run(preparation, request, later, store)
    return Run(record, run_id, store.label if store else None, request.given)


def explain(
    task: TaskLike,
    *,
    source: object = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Explanation:
    """Check a task against its data, and estimate its cost, without mining."""
    request = request_of(task, source, Question.of(None, None, settings))
    with Preparation(progress).prepared(request) as prepared:
        return explanation(steps.plan(steps.bind(prepared)))


def init(
    source: object,
    *,
    target: TargetLike | None = None,
    metric: Name | None = None,
    between: BetweenLike | None = None,
    exclude: Name | Sequence[Name] | None = None,
    settings: Settings | None = None,
    procedure: str | None = None,
    progress: Progress | None = None,
) -> str:
    """The text of a commented task file, drafted from the data. The options are `mine`'s."""
    question = Question.of(target, exclude, settings, metric, between)
    procedure = question.procedure if procedure is None else procedure
    registry.named(procedure)  # refuses a wrong name before the source is read
    question = replace(question, settings={"procedure": procedure, **question.settings})
    opening = request_of(None, source, question)
    with Preparation(progress).read(opening) as prepared:
        opening.question = with_last_column(opening.question or question, prepared.data)
        request = drawn_request(opening, prepared.data)
        request.check()
        return draft(request.task, prepared.data)


def delete(*runs: int, store: StoreName = "rules.duckdb") -> None:
    """Remove runs from a store: all of them, or, if one is not there, none."""
    with Reader(store) as opened:
        run_ids = [opened.run_id(run) for run in runs]
    if run_ids:
        targets.locate(store).delete(run_ids)
