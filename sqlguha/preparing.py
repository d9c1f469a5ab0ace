"""From tasks to jobs. Tasks that follow each other on one source share its preparation."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import starmap, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlguha.db.engine import Engine
from sqlguha.errors import InputError, Problem, TaskError
from sqlguha.mining import Job
from sqlguha.progress import Progress, Watch
from sqlguha.reading import reading
from sqlguha.remote.codes import RemoteCodes
from sqlguha.sources.base import Source
from sqlguha.sources.encoding import Data, encode
from sqlguha.sources.local import LocalSource
from sqlguha.sources.opening import split_source
from sqlguha.store import targets
from sqlguha.task import automatic
from sqlguha.task.loading import Request, TaskLike, load
from sqlguha.task.model import SourceSpec

if TYPE_CHECKING:
    from sqlguha.store.server import Server


def request_of(
    task: TaskLike | None, source: Any, target: str | None, threads: int | None = None
) -> Request:
    """With no task, one that has every usable column made an attribute."""
    if task is not None and target is not None:
        raise InputError("Give a task or a target, not both. A task names its own succedent.")
    keys, given = split_source(source)
    request = load(automatic.opening_task(target) if task is None else task, keys)
    if task is None:
        request.name = "the source" if target is None else f"the task for target {target}"
    if threads is not None:
        limits = request.task.limits.model_copy(update={"threads": max(1, threads)})
        request.task = request.task.model_copy(update={"limits": limits})
    request.drawn, request.given = task is None, given
    request.replaced = given is not None or (task is not None and bool({"path", "url"} & set(keys)))
    return request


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
        """Check a task, and the store if there is one, and read the source.

        The `later` requests are those that follow; the first of them must be the next to come.
        """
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
                yield Job(engine, request, self._encoded(engine, source, request), watch)
                if kin and (isinstance(source, LocalSource) or self._is_fetched_for(kin[0])):
                    self._stack = self._stack.pop_all()
        except TaskError as error:
            keyed = (
                ("target" if request.drawn and key.startswith("succedent") else key, message)
                for key, message in (*request.problems, *error.problems)
            )
            raise TaskError(starmap(Problem, keyed), request.name) from None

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
