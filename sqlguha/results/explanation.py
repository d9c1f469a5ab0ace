"""What a task would do, worked out without mining."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

from sqlguha.codes.remote import RemoteCodes
from sqlguha.errors import plural
from sqlguha.pipeline.mining import Job
from sqlguha.render.formats import printable, table_lines
from sqlguha.results.summary import unknowns

_RANKING = (
    "That finds the conditions. Ranking adds a pass for each pair and each set of attributes."
)


@dataclass(frozen=True)
class Explanation:
    candidate_count: int
    """How many rules the task describes."""
    plan: str
    seconds: float | None
    """The plan's estimated time if only rare literals were pruned; None for baskets."""
    sql: str
    text: str

    def __str__(self) -> str:
        return self.text


def explanation(job: Job) -> Explanation:
    task, data = job.request.task, job.data
    outlooks, placement = job.counter.outlook(*job.forecast()), data.source.placement
    cheapest = min(outlooks, key=lambda name: outlooks[name].seconds or 0)
    plan = task.counting if task.counting in outlooks else cheapest
    plan = "cubes" if isinstance(data.table, RemoteCodes) else plan
    seconds, sql = outlooks[plan].seconds, data.table.sent or outlooks[plan].sql
    lines = [
        f"{plural(job.candidates, 'candidate')}, on {plural(data.table.rows, data.unit)} of "
        f"{data.source.description}.",
        "Quantifiers: " + ", ".join(job.procedure.thresholds),
        *(f"- {note}" for note in (*job.notes, *unknowns(data.attributes, task.missing))),
    ]
    listed = [
        (role, choice.attribute.name, len(choice.literals), _some(choice.attribute.categories))
        for role, cedent in job.cedents.items()
        for choice in cedent.choices
        if not choice.attribute.is_item
    ]
    for role, cedent in job.cedents.items():
        if items := [choice for choice in cedent.choices if choice.attribute.is_item]:
            literals = sum(len(choice.literals) * choice.attribute.copies for choice in items)
            names = [choice.attribute.name for choice in items if choice.attribute.number >= 0]
            listed.append((role, f"({data.group})", literals, _some(names)))
    why = (
        "by its lower cost; a run decides anew at each level"
        if task.counting == "auto"
        else "as set"
    )
    lines = [
        *map(printable, lines),
        "",
        *table_lines(["role", "attribute", "literals", "categories"], listed),
        "",
        *([f'Counting: "{placement[0]}", {placement[1]}.'] if placement else []),
        f"Plan: {plan}, {why}.",
        "Estimated cost on two cores if only rare literals are pruned; most runs take less:",
        *(f"  {name:8} {_duration(outlook.seconds)}" for name, outlook in outlooks.items()),
        *[_RANKING] * (task.procedure == "correl"),
        "",
        "Sample SQL:",
        re.sub(r"\(+(bit_count\(.*?\)::smallint).*smallint\)+", r"(\1 + …)", sql),
    ]
    return Explanation(job.candidates, plan, seconds, sql, "\n".join(lines))


def _some(categories: Sequence[str]) -> str:
    return ", ".join(categories[:6]) + (f", … ({len(categories):,})" if len(categories) > 6 else "")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown: on baskets it follows the sets of items that occur together"
    if not isfinite(seconds):
        return "would not fit in memory"
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"
