"""Judging a stored run's rules on other rows."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Relation
from sqlguha.engines.spelling import constants
from sqlguha.errors import InputError, plural
from sqlguha.pipeline.recording import bare_record
from sqlguha.pipeline.retrying import retried
from sqlguha.pipeline.samples import sample_of
from sqlguha.pipeline.stages import Prepared
from sqlguha.pipeline.steps import with_sql
from sqlguha.procedures import registry
from sqlguha.progress import Watch
from sqlguha.render.formats import printable, table_lines
from sqlguha.results import figures
from sqlguha.results.judging import bare_pattern, evidence_for, has_function, task_of
from sqlguha.results.reopening import encoded, reopened
from sqlguha.results.summary import unknowns
from sqlguha.results.verdicts import (
    FAILS,
    HOLDS,
    UNCLEAR,
    VERDICTS,
    Verdicts,
    strict_verdicts,
    verdicts,
)
from sqlguha.store.loading import StoredRun
from sqlguha.store.reader import Reader
from sqlguha.store.record import Record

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
    """Each rule's compared measure, as it was mined."""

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
        listing = registry.named(self._record.procedure).listing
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
        record = self._record
        total = len(self._before)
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
        lines = ["An unclear rule is no failure; --format csv lists them. The commonest reasons:"]
        for reason in np.argsort(-counts, kind="stable")[:_REASONS_SHOWN]:
            if counts[reason]:
                lines.append(f"{counts[reason]:>7,}  {self._verdicts.reasons[reason]}")
        return lines

    def _failures(self) -> list[str]:
        listing = registry.named(self._record.procedure).listing
        failed = np.flatnonzero(self._verdicts.are(FAILS))
        strength = np.abs(np.nan_to_num(self._before[failed]))
        strongest = failed[np.argsort(-strength, kind="stable")[:_SHOWN]]
        measures = [f"{listing.compared}_before", listing.compared, *listing.shown]
        shown = self._relation(strongest).project(
            f"rule_id, {listing.group} as rows, {', '.join(dict.fromkeys(measures))}, reason, rule"
        )
        heading = f"{self.failed:,} no longer hold"
        if self.failed == 1:
            heading += "s"
        elif self.failed > _SHOWN:
            heading += f"; these {_SHOWN} were the strongest"
        return [f"{heading}:", *table_lines(shown.columns, shown.fetchall())]


def check(store: Reader, run_id: int | None, source: object, strict: bool) -> Check:
    run = store.load(store.run_id(run_id))
    if has_function(run):
        raise InputError(
            f"Run {run.run_id} was judged by a Python function, which is not stored. "
            "Mine it with an SQL quantifier to check it."
        )
    watch = Watch()
    with reopened(run, run.names_in(), source) as (engine, opened, request):
        data = encoded(run, engine, opened, request)
        rows = data.table.rows
        if not rows and len(run.keys):
            raise InputError(f"{opened.description} has no rows to check the rules on.")
        task = with_sql(task_of(run), engine)
        subjects = [data.named[name] for name in run.subjects]
        pattern = replace(bare_pattern(run, task, subjects), measured=data.measured)
        sample = sample_of(Prepared(request, data, engine, watch), data.table)
        ratio = Fraction(rows, max(1, run.rows))
        meets, counted = retried(pattern, run.rebound(data.named), sample, ratio, watch)

        rescaled = pattern.with_quantifiers(run.procedure.rescaled(task, ratio))
        evidence = evidence_for(run, rescaled, rows)
        if strict:
            judged = strict_verdicts(meets, evidence, counted.matrix())
        else:
            observed = figures.stored_observed(store, run), counted.observed_matrix(run.missing)
            judged = verdicts(meets, evidence, counted.matrix(), observed, run.candidates)
        if run.holdout_rows:
            confirmed = figures.stored_measure(store, run, "confirmed") == 1
            counted = replace(counted, confirmed=confirmed)
        record = bare_record(replace(request, task=task), watch, counted, data)
    notes = []
    if len(run.keys):
        blanks = unknowns(data.attributes, run.missing, run.procedure.name)
        notes = [*_remarks(run, source, rows), *data.notes, *blanks]
    before = figures.stored_measure(store, run, run.procedure.listing.compared)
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
