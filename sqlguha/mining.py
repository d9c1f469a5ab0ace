"""A task and a source, taken through every step up to a record of true rules."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlguha.counting.counter import SqlCounter
from sqlguha.db.engine import Engine
from sqlguha.errors import InputError, Problem, TaskError, plural
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.cedents import count_rules
from sqlguha.procedures.fourft import FourFt
from sqlguha.progress import Progress, Watch
from sqlguha.quantifiers import catalogue
from sqlguha.quantifiers.judge import Judge
from sqlguha.sources.encoding import Data, encode
from sqlguha.sources.opening import open_source, split_source
from sqlguha.store import files
from sqlguha.store.record import Record
from sqlguha.task import automatic
from sqlguha.task.binding import Binder
from sqlguha.task.loading import Request, TaskLike, load
from sqlguha.task.model import Task


class Job:
    """A valid task, bound to its data and ready to mine."""

    def __init__(self, engine: Engine, request: Request, data: Data, watch: Watch) -> None:
        self.engine, self.request, self.data, self._watch = engine, request, data, watch
        task = request.task
        binder = Binder(request, data.named, data.every)
        self.cedents = binder.cedents()
        request.check()
        self.notes = data.notes + binder.notes
        self.candidates = count_rules(list(self.cedents.values()))
        self.judge = Judge(catalogue.build(task.quantifiers)[0], task.missing)
        self.procedure = FourFt(
            task, self.judge, self.cedents, data.attributes, data.table.rows, self._counter, watch
        )

    def _counter(self, atoms: Atoms) -> SqlCounter:
        data, counting = self.data, self.request.task.counting
        self.counter = SqlCounter(
            self.engine, data.table, data.attributes, atoms, counting, self._watch
        )
        return self.counter

    def mine(self) -> Record:
        rules, task = self.procedure.mine(), self.request.task
        if not len(rules) and not self.procedure.stopped_at:
            self.notes.append(self._why_no_rules())
        return Record(
            name=self.request.name,
            task=task.to_json(),
            source=self.data.description,
            missing=task.missing,
            counting=", ".join(sorted(self.counter.used)) or "none",
            started_at=datetime.fromtimestamp(int(self._watch.started), UTC).replace(tzinfo=None),
            seconds=self._watch.elapsed,
            row_count=self.data.table.rows,
            candidate_count=self.candidates,
            stopped_at=self.procedure.stopped_at,
            notes=self.notes,
            attributes=self.data.attributes,
            rules=rules,
        )

    def _why_no_rules(self) -> str:
        if not self.data.table.rows:
            return f"No rules: the source has no rows, so nothing meets {self.judge.blocker}."
        if not self.candidates:
            return (
                "No rules: the task describes none. A rule needs different attributes on its two "
                "sides, each with two categories or more."
            )
        return f"No rules: the nearest candidates were stopped by {self.judge.blocker}. Relax that."

    def drawn_up(self, target: str | None) -> Iterator["Job"]:
        """Jobs on the same data whose tasks are drawn up from it, from strict to lenient."""
        data, source = self.data, self.request.task.source
        goal = None if target is None else data.named[target]
        data.named.update((attribute.name, attribute) for attribute in data.every)
        for keys in automatic.drawn_up(data.every or data.attributes, data.ordered, goal):
            request = Request(Task(source=source, **keys), self.request.name)
            yield Job(self.engine, request, data, self._watch)

    def mine_for(self, target: str) -> Record:
        """Mine drawn-up tasks until one gives rules."""
        for job in self.drawn_up(target):
            quantifiers, longest = job.request.task.quantifiers, job.cedents["antecedent"].longest
            chosen = ", ".join(q.name for q in reversed(job.judge.quantifiers))
            job.notes.insert(0, f"Chose {chosen}, and up to {plural(longest, 'literal')}.")
            expected = float(quantifiers["fisher"]) * job.candidates
            if expected > 0.1:
                job.notes.insert(
                    1,
                    "No rule met a stricter test. At this level chance alone could give up to "
                    f"about {plural(max(1, round(expected)), 'rule')}.",
                )
            record = job.mine()
            if len(record.rules):
                break
        return record


@contextmanager
def prepared(
    task: TaskLike | None,
    source: Any,
    target: str | None = None,
    store: Path | None = None,
    progress: Progress | None = None,
) -> Iterator[Job]:
    """Check a task, and the store if one is given, and read the source."""
    if task is not None and target is not None:
        raise InputError("Give a task or a target, not both. A task names its own succedent.")
    keys, given = split_source(source)
    request = load(automatic.opening_task(target) if task is None else task, keys)
    if task is None:
        request.name = "the source" if target is None else f"the task for target {target}"
    limits = request.task.limits
    watch = Watch(progress, limits.seconds)
    try:
        with Engine(limits.memory) as engine:
            watch.stage("reading")
            if not request.task.source.given("path", "url", "query") and request.failed("source"):
                request.check()
            replaced = given is not None or (task is not None and bool({"path", "url"} & set(keys)))
            with closing(open_source(engine, request, given, replaced)) as opened:
                if store:
                    files.check_writable(engine, store, opened.files)
                data = encode(engine, opened, request)
            yield Job(engine, request, data, watch)
    except TaskError as error:
        problems = [*request.problems, *error.problems]
        if task is None:
            problems = [
                Problem("target" if key.startswith("succedent") else key, message)
                for key, message in problems
            ]
        raise TaskError(problems, request.name) from None
