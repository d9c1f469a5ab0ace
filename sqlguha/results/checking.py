"""Judging a stored run's rules on other rows."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Relation
from sqlguha.engines.spelling import constants
from sqlguha.errors import InputError, plural
from sqlguha.logic.cedents import Cedent
from sqlguha.pipeline.mining import pairs_of, record_of, with_sql
from sqlguha.pipeline.samples import sample_of
from sqlguha.pipeline.significance import rescaled
from sqlguha.procedures.choosing import Pattern
from sqlguha.progress import Watch
from sqlguha.render.formats import printable, table_lines
from sqlguha.results import figures
from sqlguha.results.evidence import evidence_for
from sqlguha.results.reopening import encoded, reopened
from sqlguha.results.summary import group_size, unknowns
from sqlguha.results.verdicts import (
    FAILS,
    HOLDS,
    UNCLEAR,
    VERDICTS,
    Verdicts,
    strict_verdicts,
    verdicts,
)
from sqlguha.store.listings import LISTINGS
from sqlguha.store.loading import StoredRun
from sqlguha.store.reader import Reader
from sqlguha.store.record import Record
from sqlguha.task.loading import load
from sqlguha.task.model import Task

_SHOWN = 20
_REASONS_SHOWN = 4


@dataclass(frozen=True, repr=False)
class Check:
    """A run's rules, with their verdicts and figures on new rows. It is true if none fails."""

    run_id: int
    notes: list[str]
    _record: Record
    _verdicts: Verdicts
    _before: Array

    @property
    def held(self) -> int:
        return int(self._verdicts.are(HOLDS).sum())

    @property
    def failed(self) -> int:
        return int(self._verdicts.are(FAILS).sum())

    @property
    def unclear(self) -> int:
        return int(self._verdicts.are(UNCLEAR).sum())

    def __bool__(self) -> bool:
        return not self.failed

    @cached_property
    def rules(self) -> Relation:
        """The procedure's view on the new rows, with `verdict` and `reason`; failures first."""
        return self._relation(np.arange(len(self._before)))

    def _relation(self, places: Array) -> Relation:
        rules = self._record.rules.take(places)
        listing = LISTINGS[self._record.procedure]
        reader = Reader.in_memory(replace(self._record, rules=rules), self.run_id)
        columns = {
            "key": rules.keys,
            "verdict_no": self._verdicts.verdict[places],
            "reason_no": self._verdicts.reason[places],
            "was": self._before[places],
        }
        with reader.session.lend("lent", columns):
            reader.session.run("create table verdicts as from lent")
        return reader.sql(
            f"select rule_id, verdict_no = {VERDICTS.index(HOLDS)} as holds,"
            f" was as {listing.compared}_before, r.* exclude (run_id, rule_id),"
            f" [{constants(VERDICTS)}][verdict_no + 1] as verdict,"
            f" [{constants(self._verdicts.reasons)}][reason_no + 1] as reason"
            f" from {listing.view} r join verdicts on rule_id = printf('r%016x', key)"
            f" order by verdict_no, abs(was - {listing.compared}) desc nulls first, rule_id"
        )

    def __repr__(self) -> str:
        counts = f"{self.held:,} held, {self.failed:,} failed, {self.unclear:,} unclear"
        return f"<Check of run {self.run_id}: {counts}>"

    def __str__(self) -> str:
        lines = [self._headline(), *(f"- {note}" for note in self.notes)]
        lines = list(map(printable, lines))
        if self.unclear:
            lines += ["", *map(printable, self._why_unclear())]
        if self.failed:
            lines += ["", *self._failures()]
        return "\n".join(lines)

    def _headline(self) -> str:
        record, total = self._record, len(self._before)
        if not total:
            return f"Run {self.run_id} has no rules, so nothing was checked."
        counts = f"{self.held:,} of {plural(total, 'rule')} held"
        if self.held < total:
            counts += f", {self.failed:,} failed"
        if self.unclear:
            counts += f", {self.unclear:,} unclear"
        rows = plural(record.row_count, record.unit)
        return f"Run {self.run_id} on {rows} of {record.source}: {counts}."

    def _why_unclear(self) -> list[str]:
        counts = np.bincount(self._verdicts.reason[self._verdicts.are(UNCLEAR)])
        commonest = [n for n in np.argsort(-counts, kind="stable")[:_REASONS_SHOWN] if counts[n]]
        return [
            "An unclear rule is no failure; --format csv lists them. The commonest reasons:",
            *(f"{counts[n]:>7,}  {self._verdicts.reasons[n]}" for n in commonest),
        ]

    def _failures(self) -> list[str]:
        listing = LISTINGS[self._record.procedure]
        failed = np.flatnonzero(self._verdicts.are(FAILS))
        strength = np.abs(np.nan_to_num(self._before[failed]))
        strongest = failed[np.argsort(-strength, kind="stable")[:_SHOWN]]
        measures = [f"{listing.compared}_before", listing.compared, *listing.shown.split(", ")]
        shown = self._relation(strongest).project(
            f"rule_id, {group_size(listing)} as rows, {', '.join(dict.fromkeys(measures))},"
            " reason, rule"
        )
        heading = f"{self.failed:,} no longer hold"
        if self.failed == 1:
            heading += "s"
        elif self.failed > _SHOWN:
            heading += f"; these {_SHOWN} were the strongest"
        return [f"{heading}:", *table_lines(shown.columns, shown.fetchall())]


def task_of(run: StoredRun) -> Task:
    """A stored task omits its defaults, which may have changed since."""
    return load(run.task | {"source": {}, "missing": run.missing}).task


def check(store: Reader, run_id: int | None, source: Any, strict: bool) -> Check:
    run = store.load(store.resolve(run_id)[0])
    if has_function(run.task.get("quantifiers", {})):
        raise InputError(
            f"Run {run.run_id} was judged by a Python function, which is not stored. "
            "Mine it with an SQL quantifier to check it."
        )
    before = figures.stored_measure(store, run, LISTINGS[run.procedure].compared)
    watch = Watch()
    with reopened(run, run.names_in(), source) as (engine, opened, request):
        data = encoded(run, engine, opened, request)
        if not data.table.rows and len(run.keys):
            raise InputError(f"{opened.description} has no rows to check the rules on.")
        task = with_sql(task_of(run), engine)
        rules = run.rebound(data.named).with_figures(coefficient=before)
        pairs = {pair.names: pair for pair in pairs_of(task, data)}
        subjects = [data.named[name] for name in run.subjects]
        cedents = dict.fromkeys(rules.cedents, Cedent())
        pattern = Pattern(task, cedents, subjects, [pairs[names] for names in run.pairs])
        sample = sample_of(engine, data, data.table, "auto", watch)
        ratio = Fraction(sample.rows, max(1, run.rows))
        meets, found = pattern.retried(rules, sample, ratio, watch)
        scaled = task.model_copy(update={"quantifiers": rescaled(task.quantifiers, ratio)})
        evidence = evidence_for(scaled, subjects, sample.rows)
        tables = figures.counted_tables(found)
        if strict:
            judged = strict_verdicts(meets, evidence, tables)
        else:
            old = figures.stored_observed(store, run)
            new = figures.counted_observed(found, run.missing)
            judged = verdicts(meets, evidence, tables, (old, new), run.candidates)
        if run.holdout_rows:
            confirmed = figures.stored_measure(store, run, "confirmed") == 1
            found = found.with_figures(confirmed=confirmed)
        record = record_of(replace(request, task=task), watch, found, data)
    notes = []
    if len(run.keys):
        notes = [*_remarks(run, source, sample.rows), *data.notes]
        notes += unknowns(data.attributes, run.missing)
    return Check(run.run_id, notes, record, judged, before)


def _remarks(run: StoredRun, source: object, rows: int) -> list[str]:
    remarks = []
    if source is None:
        remarks.append(
            "No new data was given, so this is the run's own source, as it is now. If that has not "
            "changed, nothing new was checked: give other data with --source FILE."
        )
    if rows < run.rows:
        remarks.append(
            f"The run had {run.rows:,}, so thresholds that count rows, such as base, were "
            "lowered in proportion."
        )
    return remarks


def has_function(settings: dict[str, Any]) -> bool:
    nested = (own for own in settings.values() if isinstance(own, dict))
    return str(settings.get("custom")).startswith("python:") or any(map(has_function, nested))
