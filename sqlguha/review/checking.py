"""Judging a stored run's rules on other rows."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from sqlguha.arrays import Array
from sqlguha.db.engine import Relation
from sqlguha.errors import InputError, plural
from sqlguha.logic.cedents import Cedent
from sqlguha.mining import pairs_of, record_of, with_sql
from sqlguha.procedures.choosing import Pattern
from sqlguha.progress import Watch
from sqlguha.report.formats import printable, table_lines
from sqlguha.review.reopening import encoded, reopened
from sqlguha.samples import sample_of
from sqlguha.store.listings import LISTINGS
from sqlguha.store.reader import Reader
from sqlguha.store.record import Record
from sqlguha.task.loading import load

_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Check:
    """A run's rules, with their verdicts and figures on new rows."""

    run_id: int
    held: int
    failed: int
    notes: list[str]
    _record: Record
    _holds: Array
    _before: Array

    def _relation(self, places: Array) -> Relation:
        rules, listing = self._record.rules.take(places), LISTINGS[self._record.procedure]
        reader = Reader.in_memory(replace(self._record, rules=rules), self.run_id)
        columns = {"key": rules.keys, "holds": self._holds[places], "was": self._before[places]}
        with reader.session.lend("lent", columns):
            reader.session.run("create table verdicts as from lent")
        return reader.sql(
            f"select rule_id, holds, was as {listing.compared}_before,"
            " r.* exclude (run_id, rule_id)"
            f" from {listing.view} r join verdicts on rule_id = printf('r%016x', key)"
            f" order by holds, abs(was - {listing.compared}) desc nulls first, rule_id"
        )

    @cached_property
    def rules(self) -> Relation:
        """The procedure's view on the new rows, with `holds`; the failed rules come first."""
        return self._relation(np.arange(len(self._holds)))

    def __repr__(self) -> str:
        return f"<Check of run {self.run_id}: {self.held:,} held, {self.failed:,} failed>"

    def __str__(self) -> str:
        record, listing = self._record, LISTINGS[self._record.procedure]
        lines = [
            f"Run {self.run_id} on {plural(record.row_count, record.unit)} of {record.source}: "
            f"{self.held:,} of {plural(self.held + self.failed, 'rule')} held.",
            *(f"- {note}" for note in self.notes),
        ]
        lines = list(map(printable, lines))
        if self.failed:
            failed = np.flatnonzero(~self._holds)
            worst = failed[np.argsort(-np.nan_to_num(self._before[failed]), kind="stable")[:_SHOWN]]
            columns = dict.fromkeys(
                [f"{listing.compared}_before", listing.compared, *listing.shown.split(", ")]
            )
            shown = self._relation(worst).project(
                f"rule_id, {listing.size} as rows, {', '.join(columns)}, rule"
            )
            some = f"; these {_SHOWN} were the strongest" * (self.failed > _SHOWN)
            lines += [
                "",
                f"{self.failed:,} no longer hold{some}:",
                *table_lines(shown.columns, shown.fetchall()),
            ]
        return "\n".join(lines)


def check(store: Reader, run_id: int | None, source: Any, strict: bool) -> Check:
    run_id, procedure = store.resolve(run_id)
    run = store.load(run_id)
    query = store.measured(run_id, LISTINGS[procedure].compared)
    keys, values = store.session.arrays(f"select k, coalesce(v, 'nan') from ({query}) t (k, v)")
    before = np.empty(len(keys))
    before[np.argsort(run.keys)] = values[np.argsort(keys)]
    if _has_function(run.task.get("quantifiers", {})):
        raise InputError(
            f"Run {run.run_id} was judged by a Python function, which is not stored. "
            "Mine it with an SQL quantifier to check it."
        )
    watch = Watch()
    with reopened(run, run.names_in(), source) as (engine, opened, request):
        data = encoded(run, engine, opened, request)
        if not data.table.rows:
            raise InputError(f"{opened.description} has no rows to check the rules on.")
        task = load(run.task | {"source": {}, "missing": run.missing}).task
        rules = run.rebound(data.named).with_figures(coefficient=before)
        cedents = dict.fromkeys(rules.cedents, Cedent())
        pairs = {pair.names: pair for pair in pairs_of(task, data)}
        subjects = [data.named[name] for name in run.subjects]
        pattern = Pattern(with_sql(task, engine), cedents, subjects, [pairs[p] for p in run.pairs])
        sample = sample_of(engine, data, data.table, "auto", watch)
        holds, found = pattern.retried(
            rules, sample, Fraction(sample.rows, max(1, run.rows)), watch
        )
        notes = list(data.notes)
        if sample.rows < run.rows:
            notes.append(
                f"The run had {run.rows:,}, so thresholds that count rows, such as base, were "
                "lowered in proportion."
            )
        record = record_of(replace(request, task=task), watch, found, data)
    return Check(run.run_id, int(holds.sum()), int((~holds).sum()), notes, record, holds, before)


def _has_function(settings: dict[str, Any]) -> bool:
    nested = (own for own in settings.values() if isinstance(own, dict))
    return str(settings.get("custom")).startswith("python:") or any(map(_has_function, nested))
