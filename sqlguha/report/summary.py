"""What a user reads after a run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sqlguha.db.engine import Relation
from sqlguha.errors import plural
from sqlguha.logic.literals import Attribute
from sqlguha.report.formats import printable, table_lines
from sqlguha.report.highlights import highlights
from sqlguha.store.reader import Store
from sqlguha.store.record import Record

_MODES = {
    "secured": "a rule is kept only if it holds however they are filled in",
    "optimistic": "a rule is kept if it holds for some way to fill them in",
    "delete": "each rule is judged on the rows that decide it",
    "false": "an unknown value is in no category",
}
_SHOWN = 8


def best_rules(record: Record, run_id: int, count: int) -> Relation:
    """The highlights, as rows of the `rules` view."""
    rules = record.rules.take(highlights(record.rules, count))
    store = Store.in_memory(replace(record, rules=rules), run_id)
    ids = [f"r{key:016x}" for key in rules.keys.tolist()]
    return store.sql(f"from rules order by list_position({ids}::varchar[], rule_id)")


def unknowns(attributes: Sequence[Attribute], missing: str) -> list[str]:
    gaps = sorted((a for a in attributes if a.unknown), key=lambda a: -a.unknown)
    if not gaps:
        return []
    where = ", ".join(f"{a.name} {a.unknown:,}" for a in gaps[:5]) + ", …" * (len(gaps) > 5)
    total = plural(sum(a.unknown for a in gaps), "unknown value")
    return [f'{total} ({where}). With missing = "{missing}", {_MODES[missing]}.']


def summary(record: Record, run_id: int, store: Path | None) -> str:
    lines = [
        f"{plural(len(record.rules), 'rule')} among {plural(record.candidate_count, 'candidate')}, "
        f"from {plural(record.row_count, 'row')} of {record.source}, in {record.seconds:.2f} s."
    ]
    if store:
        lines.append(f"Stored as run {run_id} in {store}.")
    if record.stopped_at:
        lines.append(
            f"INCOMPLETE: stopped at {record.stopped_at}. Tighten the task, or raise the limit."
        )
    lines += [f"- {note}" for note in (*record.notes, *unknowns(record.attributes, record.missing))]
    lines = [printable(line) for line in lines]
    if len(record.rules):
        best = best_rules(record, run_id, _SHOWN).project("a, confidence, lift, rule")
        lines += ["", "The strongest rules, without near-copies:"]
        lines += table_lines(["rows", "confidence", "lift", "rule"], best.fetchall())
    return "\n".join(lines)
