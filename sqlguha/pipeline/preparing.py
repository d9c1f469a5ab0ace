"""From tasks to jobs. Tasks that follow each other on one source share its preparation."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import takewhile
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlguha.attributes.encoding import Data, encode
from sqlguha.codes.remote import RemoteCodes
from sqlguha.engines.local import Engine
from sqlguha.errors import InputError, Problem, TaskError
from sqlguha.pipeline.drawing import drawn_request, find_targets
from sqlguha.pipeline.mining import Job
from sqlguha.pipeline.reading import reading
from sqlguha.progress import Progress, Watch
from sqlguha.sources.base import Source
from sqlguha.sources.local import LocalSource
from sqlguha.sources.opening import split_source
from sqlguha.store import targets
from sqlguha.task.loading import TaskLike, load
from sqlguha.task.model import SourceSpec
from sqlguha.task.question import Question
from sqlguha.task.request import Request
from sqlguha.task.settings import path_of

if TYPE_CHECKING:
    from sqlguha.store.server import Server

NO_TASK = (
    "Give a task, or say what to find rules for: --target COLUMN, or in Python "
    'mine(frame, target="y"). Baskets need no target.'
)


def request_of(
    task: TaskLike | None, source: Any, question: Question, threads: int | None = None
) -> Request:
    """With no task, one that has every usable column made an attribute."""
    keys, given = split_source(source)
    if task is None:
        request = load(question.opening_task(), keys, question.reading_settings)
        request.question = question
        targets = ", ".join(target.name for target in question.targets)
        request.name = f"the task for target {targets}" if targets else "the source"
    elif question.targets:
        raise InputError(
            "Give a task or a target, not both. To change a task's target, use "
            """--with 'succedent=["y"]'."""
        )
    elif question.excluded:
        raise InputError(
            "A task lists its own attributes, so it takes no columns to exclude. Remove them from "
            'its literals, or write { attribute = "*", without = ["duration"] } there.'
        )
    else:
        request = load(task, keys, question.settings)
    if threads is not None:
        if not isinstance(threads, Integral):
            raise InputError("threads takes a whole number, as in threads=2.")
        limits = request.task.limits.model_copy(update={"threads": max(1, int(threads))})
        request.task = request.task.model_copy(update={"limits": limits})
    request.given = given
    request.replaced = given is not None or (task is not None and bool({"path", "url"} & set(keys)))
    return request


def _as_asked(key: str, request: Request) -> str:
    """The option that a key of a drawn-up task came from."""
    assert request.question
    table = re.split(r"[.[]", key)[0]
    if any(path_of(setting)[0] == table for setting in request.question.settings):
        return key
    if table == "succedent" and request.question.targets:
        return "target"
    if table in ("antecedent", "succedent") and request.question.excluded:
        return "exclude"
    return key


def _source_of(request: Request) -> object:
    limits = request.task.limits
    return request.task.source, request.folder.resolve(), limits.memory, limits.threads


def _needs(request: Request, baskets: bool) -> object:
    """All that the table of codes depends on, beside the source."""
    task = request.task
    names = [(literal.attribute, literal.without) for _, literal in task.keyed_literals()]
    whole = task if baskets or task.holdout else None  # which items matter depends on thresholds
    return task.attributes, names, task.correlation, task.counting, task.keep, task.top, whole


class Preparation:
    """Holds a source open, with its scratch database, for as long as later tasks can use it."""

    def __init__(
        self, progress: Progress | None, store: "Path | Server | None" = None, mining: bool = False
    ) -> None:
        """Only `mining` stops at a task's limits."""
        self._mining = mining
        self._store, self._progress, self._stack = store, progress, ExitStack()
        self._open: tuple[Engine, Source, SourceSpec] | None = None
        self._data: tuple[object, Data] | None = None
        self.watch = Watch()

    def close(self) -> None:
        self._stack.close()

    def _forget(self) -> None:
        self._open = self._data = None

    @contextmanager
    def job(self, request: Request, later: Sequence[Request] = ()) -> Iterator[Job]:
        """A task that is ready to mine. For a question, the task is drawn up first.

        The `later` requests are those that follow; the first of them must be the next to come.
        """
        with self.data(request, later) as (engine, data):
            if request.question:
                if not request.question.targets and data.group is None:
                    raise InputError(NO_TASK)
                request = drawn_request(request, data)
                engine, data = self._for_settings(engine, data, request)
            yield Job(engine, request, data, self.watch)

    @contextmanager
    def data(
        self, request: Request, later: Sequence[Request] = ()
    ) -> Iterator[tuple[Engine, Data]]:
        """Check a task, and the store if there is one, and read the source."""
        self.watch = watch = Watch(self._progress, request.task.limits.seconds)
        watch.stage("reading")
        kin = list(takewhile(lambda other: _source_of(other) == _source_of(request), later))
        try:
            with self._stack:
                self._stack.callback(self._forget)
                engine, source = self._opened(request, kin)
                if self._mining:
                    engine.keep_to(watch)
                if self._store:
                    targets.check(engine, self._store, source.files)
                if request.question:
                    find_targets(request, source)
                    if request.question.needs_other_attributes and isinstance(source, LocalSource):
                        source.expect([request])
                data = self._encoded(engine, source, request)
                if request.question:
                    request.check()
                yield engine, data
                if kin and (isinstance(source, LocalSource) or self._is_fetched_for(kin[0])):
                    self._stack = self._stack.pop_all()
        except TaskError as error:
            problems = [*request.problems, *error.problems]
            if request.question:
                problems = [Problem(_as_asked(key, request), text) for key, text in problems]
            raise TaskError(problems, request.name) from None

    def _for_settings(self, engine: Engine, data: Data, drawn: Request) -> tuple[Engine, Data]:
        """The data for a drawn-up task, made anew if the user's settings may need that."""
        assert drawn.question
        if not drawn.question.needs_other_attributes:
            return engine, data
        source = data.source
        if not isinstance(source, LocalSource):
            source.close()
            engine, source = self._stack.enter_context(reading(drawn))
            if self._mining:
                engine.keep_to(self.watch)
        anew = encode(engine, source, drawn)
        return engine, replace(anew, notes=list(dict.fromkeys([*data.notes, *anew.notes])))

    def _opened(self, request: Request, kin: Sequence[Request]) -> tuple[Engine, Source]:
        if self._open:
            engine, source, spec = self._open
            request.task = request.task.model_copy(update={"source": spec})
            return engine, source
        engine, source = self._stack.enter_context(reading(request))
        if kin and isinstance(source, LocalSource):
            source.expect(kin)
        self._open = engine, source, request.task.source
        return engine, source

    def _fits(self, request: Request) -> bool:
        held = self._data
        return bool(
            held and not request.task.holdout and held[0] == _needs(request, bool(held[1].group))
        )

    def _is_fetched_for(self, request: Request) -> bool:
        """A database is let go of after each task, so only what was fetched from it can be kept."""
        fetched = self._data and not isinstance(self._data[1].table, RemoteCodes)
        return bool(fetched and self._fits(request))

    def _encoded(self, engine: Engine, source: Source, request: Request) -> Data:
        if not self._data or not self._fits(request):
            data = encode(engine, source, request)
            self._data = _needs(request, bool(data.group)), data
        return replace(self._data[1], named=dict(self._data[1].named))
