"""What a task would do, worked out without mining."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isfinite

from sqlguha.codes.remote import RemoteCodes
from sqlguha.errors import plural
from sqlguha.pipeline.forecast import forecast
from sqlguha.pipeline.recording import counter_of, notes_of
from sqlguha.pipeline.scouting import SCOUTED_ROWS
from sqlguha.pipeline.stages import Bound, Job
from sqlguha.render.formats import printable, table_lines
from sqlguha.results.summary import unknowns

_CATEGORIES_SHOWN = 6
_SUM_OF_BIT_COUNTS = re.compile(r"\(+(bit_count\(.*?\)::smallint).*smallint\)+")


@dataclass(frozen=True)
class Explanation:
    candidate_count: int
    """How many rules the task describes."""
    plan: str
    seconds: float | None
    """The plan's estimated time if only rare literals were pruned, where that is known."""
    sql: str
    text: str

    def __str__(self) -> str:
        return self.text


def explanation(job: Job) -> Explanation:
    bound = job.bound
    data = bound.data
    counting = bound.task.counting
    outlooks = counter_of(job).outlook(*forecast(job))
    if bound.task.is_guided:
        return _of_guided(job, outlooks["batches"].sql)
    if isinstance(data.table, RemoteCodes):
        plan = "cubes"
    elif counting in outlooks:
        plan = counting
    else:
        plan = min(outlooks, key=lambda name: outlooks[name].seconds or 0)
    sql = data.table.sent or outlooks[plan].sql

    lines = _description(job)
    if counting == "auto":
        lines.append(f"Plan: {plan}, by its lower cost; a run decides anew at each level.")
    else:
        lines.append(f"Plan: {plan}, as set.")
    lines.append(
        "Estimated cost on two cores if only rare literals are pruned; most runs take less:"
    )
    lines += [f"  {name:8} {_duration(outlook.seconds)}" for name, outlook in outlooks.items()]
    if bound.procedure.cost_remark:
        lines.append(bound.procedure.cost_remark)
    lines += ["", "Sample SQL:", _SUM_OF_BIT_COUNTS.sub(r"(\1 + …)", sql)]
    return Explanation(bound.candidates, plan, outlooks[plan].seconds, sql, "\n".join(lines))


def _of_guided(job: Job, local_sql: str) -> Explanation:
    sql = job.bound.data.table.sent or local_sql
    lines = [
        *_description(job),
        f"Plan: a scout looks at up to {SCOUTED_ROWS:,} rows, and proposes a few hundred "
        "candidates. Only those are counted, on all rows.",
        "",
        "Sample SQL:",
        _SUM_OF_BIT_COUNTS.sub(r"(\1 + …)", sql),
    ]
    return Explanation(job.bound.candidates, "guided", None, sql, "\n".join(lines))


def _description(job: Job) -> list[str]:
    lines = [*map(printable, _opening(job)), ""]
    lines += table_lines(["role", "attribute", "literals", "categories"], _attributes(job.bound))
    lines.append("")
    if placement := job.bound.data.source.placement:
        count_in, reason = placement
        lines.append(f'Counting: "{count_in}", {reason}.')
    return lines


def _opening(job: Job) -> Iterator[str]:
    data = job.bound.data
    candidates = plural(job.bound.candidates, "candidate")
    yield f"{candidates}, on {plural(data.table.rows, data.unit)} of {data.source.description}."
    yield f"Quantifiers: {', '.join(job.miner.thresholds)}"
    task = job.bound.task
    for note in *notes_of(job), *unknowns(data.attributes, task.missing, task.procedure):
        yield f"- {note}"


def _attributes(bound: Bound) -> list[tuple[str, str, int, str]]:
    """A row for each attribute of each cedent, and then one for each cedent's items."""
    attribute_rows = []
    item_rows = []
    for role, cedent in bound.pattern.cedents.items():
        items = []
        for choice in cedent.choices:
            attribute = choice.attribute
            if attribute.is_item:
                items.append(choice)
            else:
                categories = _some(attribute.categories)
                literals = len(choice.literals) + choice.unlisted
                attribute_rows.append((role, attribute.name, literals, categories))
        if items:
            literals = sum(len(choice.literals) * choice.attribute.copies for choice in items)
            # The stand-in for all the items that are too rare has no number, and no real name.
            names = [choice.attribute.name for choice in items if choice.attribute.number >= 0]
            item_rows.append((role, f"({bound.data.group})", literals, _some(names)))
    return attribute_rows + item_rows


def _some(categories: Sequence[str]) -> str:
    shown = list(categories[:_CATEGORIES_SHOWN])
    if len(categories) > _CATEGORIES_SHOWN:
        shown.append(f"… ({len(categories):,})")
    return ", ".join(shown)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown: on baskets it follows the sets of items that occur together"
    if not isfinite(seconds):
        return "would not fit in memory"
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"
