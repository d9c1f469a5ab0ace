"""From a request to its data. Tasks that follow each other on one source share that work."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from sqlguha.attributes.data import Data
from sqlguha.attributes.encoding import encode
from sqlguha.codes.remote import RemoteCodes
from sqlguha.engines.local import Engine
from sqlguha.errors import InputError, Problem, TaskError
from sqlguha.pipeline.drafting import drawn_request, find_targets
from sqlguha.pipeline.reading import reading
from sqlguha.pipeline.requesting import NO_TASK
from sqlguha.pipeline.stages import Prepared
from sqlguha.progress import Progress, Watch
from sqlguha.sources.base import Source
from sqlguha.sources.local import LocalSource
from sqlguha.store.backend import Backend
from sqlguha.task.model import DEFINING_THE_DATA, SourceSpec
from sqlguha.task.question import Question
from sqlguha.task.request import Request
from sqlguha.task.settings import path_of


class _OpenSource(NamedTuple):
    engine: Engine
    source: Source
    spec: SourceSpec
    """The task's `[source]`, as opening it left it."""


class _HeldData(NamedTuple):
    data: Data
    needs: object
    """Those of the task that it was made for."""


class Preparation:
    """Holds a source open, with its scratch database, for as long as later tasks can use it."""

    def __init__(
        self, progress: Progress | None, store: Backend | None = None, mining: bool = False
    ) -> None:
        """Only `mining` stops at a task's limits."""
        self._progress = progress
        self._store = store
        self._is_mining = mining
        self._stack = ExitStack()
        self._open: _OpenSource | None = None
        self._held: _HeldData | None = None
        self.watch = Watch()

    def close(self) -> None:
        self._stack.close()

    def _forget(self) -> None:
        self._open = None
        self._held = None

    @contextmanager
    def prepared(self, request: Request, later: Sequence[Request] = ()) -> Iterator[Prepared]:
        """A task and its data. For a question, the task is drawn up from the data.

        The `later` requests are those that follow; the first of them must be the next to come.
        """
        with self.read(request, later) as prepared:
            yield self._with_drawn_task(prepared) if request.question else prepared

    @contextmanager
    def read(self, request: Request, later: Sequence[Request] = ()) -> Iterator[Prepared]:
        """Check the store if there is one, and read the source."""
        self.watch = Watch(self._progress, request.task.limits.seconds)
        self.watch.stage("reading")
        sharers = list(takewhile(lambda other: _source_of(other) == _source_of(request), later))
        try:
            with self._stack:
                self._stack.callback(self._forget)
                engine, source = self._opened(request, sharers)
                if self._is_mining:
                    engine.keep_to(self.watch)
                if self._store:
                    self._store.check(engine, source.files)
                if request.question:
                    find_targets(request, source)
                    if request.question.needs_other_attributes and isinstance(source, LocalSource):
                        source.expect([request])
                data = self._encoded(engine, source, request)
                if request.question:
                    request.check()
                yield Prepared(request, data, engine, self.watch)
                if sharers and self._can_keep(source, sharers[0]):
                    self._stack = self._stack.pop_all()
        except TaskError as error:
            problems = [*request.problems, *error.problems]
            if request.question:
                problems = [Problem(_as_asked(key, request.question), why) for key, why in problems]
            raise TaskError(problems, request.name) from None

    def _with_drawn_task(self, opening: Prepared) -> Prepared:
        """The data is made anew if the user's settings may need that."""
        question = opening.request.question
        assert question
        if not (question.targets or question.is_of_numbers or opening.data.group):
            raise InputError(NO_TASK)
        request = drawn_request(opening.request, opening.data)
        if not question.needs_other_attributes:
            return replace(opening, request=request)
        engine = opening.engine
        source = opening.data.source
        if not isinstance(source, LocalSource):
            source.close()
            engine, source = self._stack.enter_context(reading(request))
            if self._is_mining:
                engine.keep_to(self.watch)
        data = encode(engine, source, request)
        notes = list(dict.fromkeys([*opening.data.notes, *data.notes]))
        return Prepared(request, replace(data, notes=notes), engine, self.watch)

    def _opened(self, request: Request, sharers: Sequence[Request]) -> tuple[Engine, Source]:
        if self._open:
            request.task = request.task.model_copy(update={"source": self._open.spec})
            return self._open.engine, self._open.source
        engine, source = self._stack.enter_context(reading(request))
        if sharers and isinstance(source, LocalSource):
            source.expect(sharers)
        self._open = _OpenSource(engine, source, request.task.source)
        return engine, source

    def _encoded(self, engine: Engine, source: Source, request: Request) -> Data:
        data = self._data_for(request)
        if data is None:
            data = encode(engine, source, request)
            self._held = _HeldData(data, _needs(request, bool(data.group)))
        return replace(data, named=dict(data.named))

    def _data_for(self, request: Request) -> Data | None:
        """The data that is held, if it serves the request. A holdout uses up its table."""
        if self._held is None or request.task.holdout:
            return None
        data, needs = self._held
        return data if needs == _needs(request, bool(data.group)) else None

    def _can_keep(self, source: Source, following: Request) -> bool:
        """A database is let go of after each task, so only what was fetched from it can be kept."""
        if isinstance(source, LocalSource):
            return True
        data = self._data_for(following)
        return data is not None and not isinstance(data.table, RemoteCodes)


def _as_asked(key: str, question: Question) -> str:
    """The option that a key of a drawn-up task came from."""
    table = re.split(r"[.[]", key)[0]
    if any(path_of(setting)[0] == table for setting in question.settings):
        return key
    if table in question.sections():
        return table
    if table == "succedent" and question.targets:
        return "target"
    if table in ("antecedent", "succedent") and question.excluded:
        return "exclude"
    return key


def _source_of(request: Request) -> object:
    """Tasks share an open source if this is equal."""
    limits = request.task.limits
    return request.task.source, request.folder.resolve(), limits.memory, limits.threads


def _needs(request: Request, has_baskets: bool) -> object:
    """Tasks on one source share a table of codes if this is equal."""
    task = request.task
    if has_baskets or task.holdout:  # which items matter depends on the thresholds
        return task
    # Opening a source fills in its keys, so they are compared only by `_source_of`.
    definition = [getattr(task, key) for key in DEFINING_THE_DATA if key != "source"]
    names = [(one.attribute, one.without, one.is_best) for _, one in task.keyed_literals()]
    values = task.measured(), task.metrics()
    return definition, names, values, task.counting, task.keep, task.top
