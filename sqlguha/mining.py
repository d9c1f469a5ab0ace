"""A task and a source, taken through every step up to a record of true rules."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sqlguha.counting.baskets import BasketCounter
from sqlguha.counting.counter import SqlCounter
from sqlguha.counting.pushed import PushedCounter
from sqlguha.counting.workload import Workload
from sqlguha.db import conditions
from sqlguha.db.baskets import BasketTable
from sqlguha.db.codes import CodeTable
from sqlguha.db.engine import Engine
from sqlguha.errors import InputError, Problem, TaskError, plural
from sqlguha.forecast import forecast
from sqlguha.logic.atoms import Atoms
from sqlguha.procedures.base import Sample, rule_limit
from sqlguha.procedures.choosing import Pattern
from sqlguha.procedures.correl import Pair
from sqlguha.procedures.fourft import FourFt
from sqlguha.procedures.significance import Significance
from sqlguha.progress import Progress, Watch
from sqlguha.quantifiers import custom
from sqlguha.remote.codes import RemoteCodes
from sqlguha.sources.encoding import Data, encode
from sqlguha.sources.opening import open_source, split_source
from sqlguha.store import targets
from sqlguha.store.record import Record
from sqlguha.task import automatic, fitting
from sqlguha.task.binding import Binder
from sqlguha.task.loading import Request, TaskLike, load
from sqlguha.task.model import Task

if TYPE_CHECKING:
    from sqlguha.store.server import Server


class Job:
    """A valid task, bound to its data and ready to mine."""

    def __init__(self, engine: Engine, request: Request, data: Data, watch: Watch) -> None:
        self.engine, self.request, self.data, self._watch = engine, request, data, watch
        task = request.task
        binder = Binder(request, data.named, data.wildcards)
        self.cedents, subjects = binder.cedents(), binder.subjects()
        request.check()
        self.notes = data.notes + binder.notes
        searched, self._held_out = self._samples()
        settings = custom.with_evaluator(task.quantifiers, partial(conditions.evaluate, engine))
        bound = task.model_copy(update={"quantifiers": settings})
        pattern = Pattern(bound, self.cedents, subjects, list(_pairs(task, data)))
        self.candidates = pattern.candidates()
        self._significance = Significance(task, fitting.levels(task), self.candidates)
        self.procedure = pattern.procedure(searched, self._significance.level, watch)
        counter = self.procedure.tally.counter
        assert isinstance(counter, SqlCounter)
        self.counter = counter

    def forecast(self) -> tuple[Workload, list[int]]:
        return forecast(
            [
                c
                for role, c in self.cedents.items()
                if role != "second_set" and "_after" not in role
            ],
            self.procedure.viable,
        )

    def _samples(self) -> tuple[Sample, Sample | None]:
        table, holdout = self.data.table, self.request.task.holdout
        if not holdout or not (self.data.attributes or table.ranked):
            return self._sample(table), None
        searched, held_out = table.split(self.engine, holdout.share, holdout.seed)
        return self._sample(searched), self._sample(held_out)

    def _sample(self, table: CodeTable) -> Sample:
        attributes, counting = self.data.attributes, self.request.task.counting

        def counter(atoms: Atoms) -> SqlCounter:
            if table is not self.data.table or not attributes:
                atoms = atoms.recounted(table.code_rows(self.engine, len(attributes)), table.rows)
            rest = attributes, atoms, counting, self._watch
            if isinstance(table, RemoteCodes):
                return PushedCounter(self.engine, table, *rest, lambda: self.forecast()[0])
            if isinstance(table, BasketTable):
                return BasketCounter(self.engine, table, *rest)
            return SqlCounter(self.engine, table, *rest)

        return Sample(attributes, table.rows, counter)

    def mine(self) -> Record:
        task, procedure, significance = self.request.task, self.procedure, self._significance
        found = procedure.mine(significance.most)
        self._watch.lift_limit()
        if isinstance(self.data.table, RemoteCodes):
            self.data.table.check_unchanged()
        rules, stopped_at, deductions = significance.corrected(found), procedure.stopped_at, None
        if not len(rules) and not stopped_at:
            self.notes.append(self._why_no_rules(len(found)))
        if task.keep == "prime" and isinstance(procedure, FourFt):
            rules, deductions = procedure.primes(rules)
        if len(rules) > task.limits.rules:
            rules, stopped_at = (
                rules.take(np.arange(task.limits.rules)),
                rule_limit(task.limits.rules),
            )
            deductions = deductions and deductions.of_primes(rules.keys)
        if self._held_out and len(rules):
            self._watch.stage("confirming")
            retried = procedure.retried(rules, self._held_out)
            rules = significance.confirmed(rules, self._held_out.rows, *retried)
        return Record(
            name=self.request.name,
            task=task.to_json(),
            source=self.data.source.description,
            procedure=task.procedure,
            missing=task.missing,
            count_in=placement.count_in if (placement := self.data.source.placement) else "local",
            counting=", ".join(sorted(self.counter.used)) or "none",
            started_at=datetime.fromtimestamp(int(self._watch.started), UTC).replace(tzinfo=None),
            seconds=self._watch.elapsed,
            row_count=self.data.table.rows,
            holdout_rows=self._held_out.rows if self._held_out else 0,
            candidate_count=self.candidates,
            stopped_at=stopped_at,
            notes=self.notes + significance.notes + procedure.advice(rules),
            attributes=self.data.attributes,
            unit=self.data.unit,
            rules=rules,
            deductions=deductions,
        )

    def _why_no_rules(self, uncorrected: int) -> str:
        task, blocker = self.request.task, self.procedure.blocker
        if not self.data.table.rows:
            return f"No rules: the source has no rows, so nothing meets {blocker}."
        if not self.candidates:
            return (
                "No rules: the task describes none. A rule needs different attributes in its "
                "parts, each with two categories or more."
            )
        corrected = f'correction = "{task.correction}"'
        if uncorrected or any(
            test in blocker for test in fitting.levels(task) if task.is_corrected
        ):
            blocker = corrected if uncorrected else f"{blocker} with {corrected}"
        return f"No rules: the nearest candidates were stopped by {blocker}. Relax that."

    def drawn_up(self, target: str | None) -> Iterator["Job"]:
        """Jobs on the same data whose tasks are drawn up from it, from strict to lenient."""
        data, source = self.data, self.request.task.source
        goal = None if target is None else data.named[target]
        data.named.update((attribute.name, attribute) for attribute in data.every)
        for keys in automatic.drawn_up(
            data.every or data.attributes, data.ordered, goal, data.group
        ):
            request = Request(Task(source=source, **keys), self.request.name)
            yield Job(self.engine, request, data, self._watch)

    def mine_for(self, target: str | None) -> Record:
        """Mine drawn-up tasks until one gives rules."""
        for job in self.drawn_up(target):
            chosen = ", ".join(reversed(job.procedure.thresholds))
            longest = plural(job.cedents["antecedent"].longest, "literal")
            job.notes.insert(0, f"Chose {chosen}, and up to {longest}.")
            record = job.mine()
            if len(record.rules):
                break
        return record


def _pairs(task: Task, data: Data) -> Iterator[Pair]:
    """Each pair of different columns once, whichever comes first."""
    names, seen = list(data.measured), set()
    for x, y in product(task.correlation.x, task.correlation.y):
        if x != y and frozenset((x, y)) not in seen:
            seen.add(frozenset((x, y)))
            yield Pair(
                (x, y), (names.index(x), names.index(y)), data.measured[x] | data.measured[y]
            )


@contextmanager
def prepared(
    task: TaskLike | None,
    source: Any,
    target: str | None = None,
    store: "Path | Server | None" = None,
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
            lost = not request.task.source.given("path", "url", "query") and given is None
            if request.failed("source" if lost else "source.basket"):
                request.check()
            replaced = given is not None or (task is not None and bool({"path", "url"} & set(keys)))
            with closing(open_source(engine, request, given, replaced)) as opened:
                if store:
                    targets.check(engine, store, opened.files)
                yield Job(engine, request, encode(engine, opened, request), watch)
    except TaskError as error:
        problems = [*request.problems, *error.problems]
        if task is None:
            problems = [
                Problem("target" if key.startswith("succedent") else key, message)
                for key, message in problems
            ]
        raise TaskError(problems, request.name) from None
