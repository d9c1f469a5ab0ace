"""A stored run's task, and the evidence by which its rules are judged."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from sqlguha.errors import InputError
from sqlguha.evidence.base import Evidence
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import Attribute
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.pipeline.requesting import load_task
from sqlguha.progress import Watch
from sqlguha.search.tally import Counter
from sqlguha.store.loading import StoredRun
from sqlguha.task.model import Task


def task_of(run: StoredRun) -> Task:
    """A stored task omits its defaults, which may have changed since."""
    return load_task(run.task | {"source": {}, "missing": run.missing}).task


def has_function(run: StoredRun) -> bool:
    """Whether it was judged by a Python function, of which only the name is stored."""
    return _has_function(run.task.get("quantifiers", {}))


def _has_function(quantifiers: Mapping[str, object]) -> bool:
    if str(quantifiers.get("custom")).startswith("python:"):
        return True
    return any(_has_function(table) for table in quantifiers.values() if isinstance(table, dict))


def bare_pattern(run: StoredRun, task: Task, subjects: Sequence[Attribute]) -> Pattern:
    """With empty cedents: the rules are given, and nothing is searched."""
    if task.subjects() and not subjects:
        raise InputError(f"Run {run.run_id} stopped before it had read its source. Mine it again.")
    return Pattern(task, dict.fromkeys(run.rules.cedents, Cedent()), subjects)


def evidence_for(
    run: StoredRun, pattern: Pattern, rows: int, level: Fraction | None = None
) -> Evidence:
    """For tables on so many rows. `level` replaces the α of the task's tests."""
    judge = run.procedure.miner(pattern, Sample([], rows, _no_counter), level, Watch())
    return run.procedure.evidence(pattern, judge)


def _no_counter(atoms: Atoms) -> Counter:
    raise AssertionError("stored tables are judged without a count")
