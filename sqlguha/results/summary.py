"""What a user reads after a run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sqlguha.engines.local import Relation
from sqlguha.errors import plural
from sqlguha.logic.deductions import Deductions
from sqlguha.logic.literals import Attribute
from sqlguha.procedures import registry
from sqlguha.render.account import CASES
from sqlguha.render.formats import printable
from sqlguha.results.highlights import highlights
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
_SHOWN = 8
_BLANK_ATTRIBUTES_SHOWN = 5


class Summary(NamedTuple):
    lines: list[str]
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    """The best rules."""


def best_rules(record: Record, run_id: int, count: int) -> Relation:
    """The highlights, as rows of the procedure's view."""
    if record.ranked_by:
        places = np.arange(min(count, len(record.rules)))
    else:
        places = highlights(registry.named(record.procedure), record.rules, count)
    best = replace(record, rules=record.rules.take(places), deductions=None)
    return Reader.rules_of(best, run_id)


def unknowns(attributes: Sequence[Attribute], missing: str) -> list[str]:
    """A note on the blanks, if there are any."""
    with_blanks = [attribute for attribute in attributes if attribute.unknown]
    if not with_blanks:
        return []
    with_blanks.sort(key=lambda attribute: -attribute.unknown)
    where = [f"{one.name} {one.unknown:,}" for one in with_blanks[:_BLANK_ATTRIBUTES_SHOWN]]
    if len(with_blanks) > _BLANK_ATTRIBUTES_SHOWN:
        where.append("…")
    total = plural(sum(attribute.unknown for attribute in with_blanks), "unknown value")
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
    for note in unknowns(record.attributes, record.missing):
        touched = record.rules.count_with_blanks()
        notes.append(f"{note} They touch {touched:,} of the rules." if touched else note)
    return [*notes, *record.hints]


def _heading(record: Record) -> str:
    which = "rules"
    if record.holdout_rows:
        which = "confirmed rules"
    elif record.unconfirmed:
        which = "of these unconfirmed rules"
    heading = "The first" if record.ranked_by else f"The strongest {which}, without near-copies"
    if record.holdout_rows:
        searched = plural(record.row_count - record.holdout_rows, record.unit)
        heading += f", counted on the {searched} that the search saw"
    if record.missing in CASES and record.rules.count_with_blanks():
        heading += (
            f". Where values are unknown, these figures are the {CASES[record.missing]}; "
            "`sqlguha show` has the observed ones"
        )
    return f"{heading}:"


def _columns(record: Record) -> str:
    listing = registry.named(record.procedure).listing
    shown = list(listing.shown)
    if listing.is_if_then:
        shown.insert(1, "(a + c) / nullif(a + b + c + d, 0) as base_rate")
    if record.ranked_by:
        shown.append(record.ranked_by)
        if record.holdout_rows:
            shown.append("confirmed")
    return f"{listing.group} as rows, {', '.join(dict.fromkeys(shown))}, rule"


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
    if not len(record.rules):
        return Summary(lines, [], [])
    best = best_rules(record, run_id, _SHOWN).project(_columns(record))
    if rows := best.fetchall():
        lines += ["", _heading(record)]
    return Summary(lines, best.columns, rows)


def _to_finish(stopped_at: str) -> str:
    for key, example in _LIMITS.items():
        if key in stopped_at:
            return f"Tighten the task, or raise the limit: --with {key}={example}"
    return "Tighten the task, or raise the limit."
