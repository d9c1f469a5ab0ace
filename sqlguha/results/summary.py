"""What a user reads after a run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Relation
from sqlguha.errors import plural
from sqlguha.logic.deductions import Deductions
from sqlguha.logic.literals import Attribute
from sqlguha.logic.short_lists import ShortList
from sqlguha.pipeline.commands import quoted
from sqlguha.procedures import registry
from sqlguha.procedures.base import Overview
from sqlguha.render.formats import printable, shown, table_lines
from sqlguha.render.phrases import JOINING_THE_REST
from sqlguha.results.findings import TOLD, Finding, told, warning
from sqlguha.store.reader import Reader
from sqlguha.store.record import Record

_MODES = {
    "known": "each rule is counted on the rows where all its attributes are known",
    "secured": "a rule is kept only if it holds however they are filled in",
    "optimistic": "a rule is kept if it holds for some way to fill them in",
    "delete": "each rule is judged on the rows that decide it",
    "false": "an unknown value is in no category",
}
_LIMITS = {"limits.rules": "NUMBER", "limits.seconds": "NUMBER", "limits.memory": "8GB"}
_BLANK_ATTRIBUTES_SHOWN = 5


class Item(NamedTuple):
    """A finding, as it is printed."""

    sentence: str
    details: str


class Summary(NamedTuple):
    lines: list[str]
    """On the run."""
    overview: Overview
    heading: str
    findings: list[Item]

    def __str__(self) -> str:
        lines = list(self.lines)
        if self.overview.sentences:
            lines += ["", *map(printable, self.overview.sentences)]
        if self.overview.rows:
            lines += table_lines(self.overview.columns, self.overview.rows)
        if self.findings:
            lines += ["", self.heading]
        for number, (sentence, details) in enumerate(self.findings, 1):
            lines += [f"{number:2}. {printable(sentence)}", f"    {printable(details)}"]
        return "\n".join(lines)


def best_rules(record: Record, run_id: int, count: int) -> Relation:
    """The first findings, as rows of the procedure's view."""
    if record.ranked_by:
        places = np.arange(min(count, len(record.rules)))
    else:
        places = _findings_of(record)[:count]
    return Reader.rules_of(_with_only(record, places), run_id)


def _findings_of(record: Record) -> Array:
    return record.short_list.findings if record.short_list else np.zeros(0, np.intp)


def _with_only(record: Record, findings: Array) -> Record:
    """The record of just some rules, which are its short list. It is quick to write."""
    places = np.arange(len(findings))
    return replace(
        record,
        rules=record.rules.take(findings),
        deductions=None,
        short_list=ShortList(places, places + 1, np.zeros_like(places)),
    )


def unknowns(attributes: Sequence[Attribute], missing: str, procedure: str) -> list[str]:
    """A note on the blanks, if there are any."""
    with_blanks = [attribute for attribute in attributes if attribute.unknown]
    if not with_blanks:
        return []
    with_blanks.sort(key=lambda attribute: -attribute.unknown)
    where = [f"{one.name} {one.unknown:,}" for one in with_blanks[:_BLANK_ATTRIBUTES_SHOWN]]
    if len(with_blanks) > _BLANK_ATTRIBUTES_SHOWN:
        where.append("…")
    total = plural(sum(attribute.unknown for attribute in with_blanks), "unknown value")
    if missing != "false" and registry.named(procedure).blanks_join_the_rest:
        return [f"{total} ({', '.join(where)}). {JOINING_THE_REST.format(unit='row')}"]
    return [f'{total} ({", ".join(where)}). With missing = "{missing}", {_MODES[missing]}.']


def _deduced(deductions: Deductions) -> str:
    others = plural(len(deductions.left_out) + deductions.uncounted, "more true rule")
    if deductions.uncounted:
        others += f", {deductions.uncounted:,} without being counted"
    return f"Only prime rules are kept. From them follow {others}; see `sqlguha why`."


def notes_of(record: Record) -> list[str]:
    """All that a reader must know beside the rules."""
    notes = [_deduced(record.deductions)] if record.deductions else []
    notes += record.notes
    notes += [f"{warning(one)[:-1]}: --exclude {quoted(one.attribute)}" for one in record.giveaways]
    for note in unknowns(record.attributes, record.missing, record.procedure):
        touched = record.rules.count_with_blanks()
        notes.append(f"{note} They touch {touched:,} of the rules." if touched else note)
    return [*notes, *record.hints]


def _heading(record: Record) -> str:
    which = "Findings"
    if record.holdout_rows and not record.ranked_by:
        which = "Confirmed findings"
    elif record.unconfirmed:
        which = "Unconfirmed findings"
    heading = f"{which}, each of which adds to those before it"
    if record.ranked_by:
        heading = f"{which}, by {record.ranked_by}"
    if record.holdout_rows:
        searched = plural(record.row_count - record.holdout_rows, record.unit)
        heading += f", counted on the {searched} that the search saw"
    return f"{heading}:"


def _item(record: Record, finding: Finding, copies: int) -> Item:
    row = finding.rule.row
    details = [row["rule"], row["rule_id"]]
    if record.ranked_by:
        details.append(f"{record.ranked_by} {shown(row[record.ranked_by], record.ranked_by)}")
    if finding.rule.confirmed is False:
        details.append("failed its holdout")
    if copies:
        details.append(plural(copies, "near-copy", "near-copies"))
    return Item(finding.sentence, " · ".join(details))


def summary(record: Record, run_id: int, store: str | None) -> Summary:
    lines = [
        f"{plural(len(record.rules), 'rule')} among {plural(record.candidate_count, 'candidate')}, "
        f"from {plural(record.row_count, record.unit)} of {record.source}, "
        f"in {record.seconds:.2f} s."
    ]
    if store:
        lines.append(f"Stored as run {run_id} in {store}.")
    if record.stopped_at:
        lines.append(f"INCOMPLETE: stopped at {record.stopped_at}. {_to_finish(record.stopped_at)}")
    lines += [f"- {note}" for note in notes_of(record)]
    lines = list(map(printable, lines))
    no_overview = Overview([])
    if not record.attributes and not len(record.rules):
        return Summary(lines, no_overview, "", [])
    with Reader.without_views(_with_only(record, _findings_of(record)[:TOLD]), run_id) as reader:
        overview, _, findings = told(reader, run_id)
    assert record.short_list
    folded = np.bincount(record.short_list.finding_no)[1:] - 1
    items = [_item(record, one, copies) for one, copies in zip(findings, folded, strict=False)]
    return Summary(lines, overview or no_overview, _heading(record), items)


def _to_finish(stopped_at: str) -> str:
    for key, example in _LIMITS.items():
        if key in stopped_at:
            return f"Tighten the task, or raise the limit: --with {key}={example}"
    return "Tighten the task, or raise the limit."
