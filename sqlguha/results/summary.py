"""What a user reads after a run."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sqlguha.engines.local import Relation
from sqlguha.errors import plural
from sqlguha.logic.deductions import Deductions
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import Rules
from sqlguha.render.formats import printable
from sqlguha.results.highlights import highlights
from sqlguha.store.listings import LISTINGS, Listing
from sqlguha.store.reader import Reader
from sqlguha.store.record import Record

_MODES = {
    "known": "each rule is counted on the rows where all its attributes are known",
    "secured": "a rule is kept only if it holds however they are filled in",
    "optimistic": "a rule is kept if it holds for some way to fill them in",
    "delete": "each rule is judged on the rows that decide it",
    "false": "an unknown value is in no category",
}
_CASES = {"secured": "worst", "optimistic": "best"}
_LIMITS = {"limits.rules": "NUMBER", "limits.seconds": "NUMBER", "limits.memory": "8GB"}
_SHOWN = 8


def best_rules(record: Record, run_id: int, count: int) -> Relation:
    """The highlights, as rows of the `rules` view."""
    strength, first = LISTINGS[record.procedure].strength, np.arange(min(count, len(record.rules)))
    rules = record.rules.take(
        first if record.ranked_by else highlights(record.rules, count, strength)
    )
    return Reader.rules_of(replace(record, rules=rules, deductions=None), run_id)


def unknowns(attributes: Sequence[Attribute], missing: str) -> list[str]:
    gaps = sorted((a for a in attributes if a.unknown), key=lambda a: -a.unknown)
    if not gaps:
        return []
    where = ", ".join(f"{a.name} {a.unknown:,}" for a in gaps[:5]) + ", …" * (len(gaps) > 5)
    total = plural(sum(a.unknown for a in gaps), "unknown value")
    return [f'{total} ({where}). With missing = "{missing}", {_MODES[missing]}.']


def _deduced(deductions: Deductions) -> str:
    others = plural(len(deductions.left_out) + deductions.uncounted, "more true rule")
    if deductions.uncounted:
        others += f", {deductions.uncounted:,} without being counted"
    return f"Only prime rules are kept. From them follow {others}; see `sqlguha why`."


def _touched(record: Record) -> int:
    """How many of the rules have an attribute with blanks, if they are four-fold ones."""
    return len(record.rules.blurred) if isinstance(record.rules, Rules) else 0


def notes_of(record: Record) -> list[str]:
    """All that a reader must know beside the rules."""
    notes = [_deduced(record.deductions)] if record.deductions else []
    notes += record.notes
    for note in unknowns(record.attributes, record.missing):
        touched = _touched(record)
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
    if record.missing in _CASES and _touched(record):
        heading += (
            f". Where values are unknown, these figures are the {_CASES[record.missing]} case; "
            "`sqlguha show` has the observed ones"
        )
    return f"{heading}:"


def group_size(listing: Listing) -> str:
    """SQL for the rows that a rule is about: a + b, and not a, of each four-fold table."""
    return re.sub(r"\ba([12]?)\b", r"a\1 + b\1", listing.size)


def _columns(record: Record) -> str:
    listing = LISTINGS[record.procedure]
    shown = [*listing.shown.split(", "), *filter(None, [record.ranked_by])]
    if record.holdout_rows and record.ranked_by:
        shown.append("confirmed")
    if listing.view == "rules":
        shown.insert(1, "(a + c) / nullif(a + b + c + d, 0) as base_rate")
    return f"{group_size(listing)} as rows, {', '.join(dict.fromkeys(shown))}, rule"


def summary(
    record: Record, run_id: int, store: str | None
) -> tuple[list[str], list[str], list[tuple[Any, ...]]]:
    """Lines of text, and then the columns and rows of the best rules."""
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
        return lines, [], []
    best = best_rules(record, run_id, _SHOWN).project(_columns(record))
    if rows := best.fetchall():
        lines += ["", _heading(record)]
    return lines, best.columns, rows


def _to_finish(stopped_at: str) -> str:
    for key, example in _LIMITS.items():
        if key in stopped_at:
            return f"Tighten the task, or raise the limit: --with {key}={example}"
    return "Tighten the task, or raise the limit."
