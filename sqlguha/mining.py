"""A task and a source, taken through every step up to a record of true rules."""

import json
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from sqlguha.counting.counter import SqlCounter
from sqlguha.counting.coverage import Coverage
from sqlguha.counting.workload import Workload
from sqlguha.db import conditions
from sqlguha.db.codes import CodeTable
from sqlguha.db.engine import Engine, Session
from sqlguha.errors import plural
from sqlguha.forecast import forecast
from sqlguha.logic.literals import covering_view
from sqlguha.logic.rules import ROLES, Rules
from sqlguha.logic.tables import Table
from sqlguha.procedures.base import Sample, rule_limit
from sqlguha.procedures.choosing import Pattern
from sqlguha.procedures.correl import Pair
from sqlguha.procedures.fourft import FourFt
from sqlguha.procedures.significance import Significance
from sqlguha.procedures.top import DIVERSE_POOL, Best, diverse
from sqlguha.progress import Watch
from sqlguha.quantifiers import custom
from sqlguha.remote.codes import RemoteCodes
from sqlguha.samples import sample_of
from sqlguha.sources.encoding import Data
from sqlguha.store.record import Record
from sqlguha.task import fitting
from sqlguha.task.binding import Binder
from sqlguha.task.loading import Request
from sqlguha.task.model import Task, TopSpec
from sqlguha.task.settings import toml

_OF_SECOND_TABLE = {"second_set", "antecedent_after", "succedent_after"}


class Job:
    """A valid task, bound to its data and ready to mine."""

    def __init__(
        self,
        engine: Engine,
        request: Request,
        data: Data,
        watch: Watch,
        searched: CodeTable | None = None,
    ) -> None:
        """`searched` is the part of the data to search, if an earlier job has split it."""
        self.engine, self.request, self.data, self._watch = engine, request, data, watch
        task = request.task
        binder = Binder(request, data.named, data.wildcards)
        self.cedents, subjects = binder.cedents(), binder.subjects()
        request.check()
        self.notes = data.notes + binder.notes + self._unused_attributes()
        self._searched, self._held_out = searched or data.table, None
        if task.holdout and (data.attributes or data.table.ranked):
            tables = data.table.split(engine, task.holdout.share, task.holdout.seed)
            self._searched, self._held_out = tables
        pairs = list(pairs_of(task, data))
        self._pattern = pattern = Pattern(with_sql(task, engine), self.cedents, subjects, pairs)
        self.candidates = pattern.candidates()
        sample = self._sample(self._searched)
        self._significance = Significance(
            task, fitting.levels(task), self.candidates, request.weakened
        )
        self.procedure = pattern.procedure(sample, self._significance.level, watch)
        counter = self.procedure.tally.counter
        assert isinstance(counter, SqlCounter)
        self.counter = counter
        if request.question:
            self.notes.insert(0, self._chosen())
        self._uncorrected = 0
        """How many rules the search found, before any correction."""

    def forecast(self) -> tuple[Workload, list[int]]:
        first = [c for role, c in self.cedents.items() if role not in _OF_SECOND_TABLE]
        return forecast(first, self.procedure.viable)

    def _sample(self, table: CodeTable) -> Sample:
        own = self.request.task.counting, self._watch, lambda: self.forecast()[0]
        return sample_of(self.engine, self.data, table, *own)

    def mine(self) -> Record:
        task, procedure, significance = self.request.task, self.procedure, self._significance
        if task.top and not (task.is_corrected or task.keep == "prime"):
            found = procedure.mine_best(*self._wanted(task.top))
        else:
            found = procedure.mine(significance.most)
        self._watch.lift_limit()
        rules, stopped_at, deductions = significance.corrected(found), procedure.stopped_at, None
        self._uncorrected = len(found)
        if task.keep == "prime" and isinstance(procedure, FourFt):
            rules, deductions = procedure.primes(rules)
        if task.top or len(rules) > task.limits.rules:
            rules = (
                self._top(rules, task.top) if task.top else rules.take(np.arange(task.limits.rules))
            )
            stopped_at = stopped_at if task.top else rule_limit(task.limits.rules)
            deductions = deductions and deductions.of_primes(rules.keys)
        rules = procedure.for_storing(rules)
        if isinstance(self.data.table, RemoteCodes):
            self.data.table.check_unchanged()
        if self._held_out and len(rules):
            self._watch.stage("confirming")
            ratio = Fraction(self._held_out.rows, self._searched.rows)
            retried = self._pattern.retried(rules, self._sample(self._held_out), ratio, self._watch)
            rules = significance.confirmed(rules, self._held_out.rows, *retried)
        return replace(
            record_of(self.request, self._watch, rules, self.data),
            counting=", ".join(sorted(self.counter.used)) or "none",
            holdout_rows=self._held_out.rows if self._held_out else 0,
            candidate_count=self.candidates,
            stopped_at=stopped_at
            and stopped_at + self._watch.reached * (stopped_at == procedure.stopped_at),
            notes=self.notes + significance.notes + procedure.advice(rules),
            deductions=deductions,
            unconfirmed=self.request.weakened,
        )

    def _wanted(self, top: TopSpec) -> tuple[int, str]:
        return max(top.k, DIVERSE_POOL * top.diverse), top.by or self.request.task.kind.strength

    def _top(self, rules: Any, top: TopSpec) -> Any:
        k, by = self._wanted(top)
        best = Best[Any](k, lambda found: self.procedure.ranking(found, by))
        best.add(rules)
        assert best.rules is not None
        note, rules = f"Only the best {plural(top.k, 'rule')} by {by} are kept", best.rules
        if top.diverse and len(rules):
            roles = rules.cedents.keys() - _OF_SECOND_TABLE
            view = covering_view(self.request.task.missing)
            coverage = Coverage(self.engine, self._searched, rules, roles, view)
            among = f", among the best {k:,}" * (len(rules) == k)
            note += f", of those with half their rows covered by no better one{among}"
            rules = diverse(rules, coverage.rows_of, self._searched.weights(self.engine), top.k)
        self.notes += [f"{note}."] * bool(len(rules))
        return rules

    @property
    def blocker(self) -> str:
        """After a search that kept no rule, the setting that stopped the nearest candidates."""
        task, blocker = self.request.task, self.procedure.blocker
        correction = f'correction = "{task.correction}"'
        if self._uncorrected:
            return correction
        if task.is_corrected and any(test in blocker for test in fitting.levels(task)):
            return f"{blocker} with {correction}"
        return blocker

    def again(self, request: Request) -> "Job":
        """A job on the rows that this one searches, for a task that names the same attributes."""
        return Job(self.engine, request, self.data, self._watch, self._searched)

    def _chosen(self) -> str:
        """What a drawn-up task asks of a rule."""
        chosen = f"Chose {', '.join(reversed(self.procedure.thresholds))}"
        if "antecedent" not in self.cedents:
            return f"{chosen}."
        return f"{chosen}, and up to {plural(self.cedents['antecedent'].longest, 'literal')}."

    def _unused_attributes(self) -> list[str]:
        task = self.request.task
        used = {choice.attribute for cedent in self.cedents.values() for choice in cedent.choices}
        named = {*task.subjects().values(), *task.correlation.x, *task.correlation.y}
        named |= {attribute.name for attribute in used}
        named |= {name for _, literal in task.keyed_literals() for name in literal.without}
        return [
            f"{name} is declared, but no rule can use it. Add {toml(name)} to a cedent's literals."
            for name in task.attributes
            if name not in named
        ]


def with_sql(task: Task, engine: Session) -> Task:
    """The task, with the means to work out its custom quantifiers."""
    settings = custom.with_evaluator(task.quantifiers, partial(conditions.evaluate, engine))
    return task.model_copy(update={"quantifiers": settings})


def record_of(request: Request, watch: Watch, rules: Any, data: Data | None) -> Record:
    task, placement = request.task, data.source.placement if data else None
    return Record(
        name=request.name,
        task=task.to_json(),
        folder=str(request.folder.absolute()),
        source=data.source.description if data else "the source",
        procedure=task.procedure,
        missing=task.missing,
        count_in=placement.count_in if placement else "local",
        started_at=watch.started,
        seconds=watch.elapsed,
        row_count=data.table.rows if data else 0,
        attributes=data.attributes if data else [],
        unit=data.unit if data else "row",
        rules=rules,
        ranked_by=(task.top.by or task.kind.strength) if task.top else None,
        reading=json.dumps(data.source.reading if data else {}),
        inputs=[str(file.absolute()) for file in data.source.files] if data else [],
    )


def pairs_of(task: Task, data: Data) -> Iterator[Pair]:
    """Each pair of different columns once, whichever comes first."""
    names, seen = list(data.measured), set()
    for x, y in product(task.correlation.x, task.correlation.y):
        if x != y and frozenset((x, y)) not in seen:
            seen.add(frozenset((x, y)))
            yield Pair(
                (x, y), (names.index(x), names.index(y)), data.measured[x] | data.measured[y]
            )


def unstarted(request: Request, watch: Watch, limit: str) -> Record:
    """The record of a run that met a limit while it was still reading its source."""
    none, cells = np.zeros((0, 0), np.int32), np.zeros((3, 3, 2, 0), np.int64)
    cedents, terms = dict.fromkeys(ROLES, none), np.zeros((1, 1), np.int32)
    rules = Rules([], terms, cedents, Table.joined([]), none.ravel(), cells)
    stopped_at = f"{limit}, while reading the source"
    return replace(record_of(request, watch, rules, None), stopped_at=stopped_at)
