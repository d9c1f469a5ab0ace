"""Opening a task's source in a scratch database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlguha.engines.local import Engine
from sqlguha.errors import TaskError
from sqlguha.sources.base import Source
from sqlguha.sources.opening import open_source
from sqlguha.task.request import Request


@contextmanager
def reading(request: Request) -> Iterator[tuple[Engine, Source]]:
    """A fault in the task, here or in the block, is raised together with those found before."""
    try:
        with Engine(request.task.limits.memory, request.task.limits.threads) as engine:
            is_named = request.task.source.given("path", "url", "query")
            can_be_found = is_named or request.given is not None
            # Most faults leave the source readable, and reading it may show further ones.
            if request.failed("source.basket" if can_be_found else "source"):
                request.check()
            with closing(open_source(engine, request)) as source:
                yield engine, source
    except TaskError as error:
        raise TaskError([*request.problems, *error.problems], request.name) from None
