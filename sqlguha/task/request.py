"""A task on its way to a run, with what the caller gave beside it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from sqlguha.errors import Problem, TaskError
from sqlguha.task.model import Task
from sqlguha.task.question import Question
from sqlguha.task.settings import Settings


@dataclass
class Request:
    """A task on its way to a run. Its faulty keys are set aside, so the rest can be checked too."""

    task: Task
    name: str = "the task"
    folder: Path = Path()
    """What the task's paths are relative to."""
    problems: list[Problem] = field(default_factory=list)
    given: object = None
    """The source, if it is a Python object."""
    replaced: bool = False
    """The caller gave a source in place of the task's, so keys for another kind of source lapse."""
    caller_keys: frozenset[str] = frozenset()
    """The keys of `[source]` that the caller gave beside the task. These never lapse."""
    settings: Settings = field(default_factory=dict)
    """What the caller laid over the task."""
    question: Question | None = None
    """Set if the user gave no task, and one is drawn up from the data."""
    weakened: bool = False
    """The task came with a correction for many tests, and the caller's settings took it away."""
    stored_texts: set[str] | None = None
    """Set if the attributes are a stored run's: those that were text then, and so stay text."""
    reading: dict[str, object] = field(default_factory=dict)
    """How a stored run's source was read, if this is to be read in the same way."""

    def failed(self, key: str) -> bool:
        """Whether something at or under the key was set aside."""
        at_or_under = re.compile(rf"{re.escape(key)}($|[.[])")
        return any(at_or_under.match(problem.key) for problem in self.problems)

    def check(self) -> None:
        if self.problems:
            raise TaskError(self.problems, self.name)
