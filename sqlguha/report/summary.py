"""What a user reads after a run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sqlguha.db.engine import Relation
from sqlguha.errors import plural
from sqlguha.logic.deductions import Deductions
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import Rules
from sqlguha.report.formats import printable
from sqlguha.report.highlights import highlights
from sqlguha.store.listings import LISTINGS
from sqlguha.store.reader import Reader
from sqlguha.store.record import Record

_MODES = {
    "known": "each rule is counted on the rows where all its attributes are known",
    "secured": "a rule is kept only if it holds however they are filled in",
    "optimistic": "a rule is kept if it holds for some way to fill them in",
    "delete": "each rule is judged on the rows that decide it",
    "false": "an unknown value is in no category",
}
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
    uncounted = f", {deductions.uncounted:,} without being counted" * bool(deductions.uncounted)
    return f"Only prime rules are kept. From them follow {others}{uncounted}; see `sqlguha why`."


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
        lines.append(
            f"INCOMPLETE: stopped at {record.stopped_at}. Tighten the task, or raise the limit."
        )
    notes = [*([_deduced(record.deductions)] if record.deductions else []), *record.notes]
    notes += unknowns(record.attributes, record.missing)
    if isinstance(record.rules, Rules) and len(record.rules.blurred):
        notes[-1] += f" They touch {len(record.rules.blurred):,} of the rules."
    lines = [printable(line) for line in (*lines, *(f"- {note}" for note in notes))]
    if not len(record.rules):
        return lines, [], []
    listing = LISTINGS[record.procedure]
    shown = dict.fromkeys([*listing.shown.split(", "), *filter(None, [record.ranked_by])])
    best = best_rules(record, run_id, _SHOWN).project(
        f"{listing.size} as rows, {', '.join(shown)}, rule"
    )
    which = "confirmed rules" if record.holdout_rows else "rules"
    heading = "The first:" if record.ranked_by else f"The strongest {which}, without near-copies:"
    rows = best.fetchall()
    return [*lines, *["", heading] * bool(rows)], best.columns, rows
