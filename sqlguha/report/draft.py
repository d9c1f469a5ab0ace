"""A commented task file, drafted from the data."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from sqlguha.logic.literals import Attribute
from sqlguha.logic.scales import label
from sqlguha.mining import Job
from sqlguha.report.formats import printable
from sqlguha.sources.base import as_number
from sqlguha.task.automatic import recast
from sqlguha.task.kinds import KINDS

_REMARKS = {
    "antecedent": "the if side",
    "succedent": "the then side",
    "condition": "the rows to look at",
    "first_set": "the group to compare",
    "second_set": "all other rows; or literals, as in the first set",
    "flexible_antecedent": "what could be changed",
    "histogram": "whose categories are counted",
    "table": "the two attributes to cross",
    "correlation": "each x is ranked against each y",
    "quantifiers": "a rule must meet them all",
    "base": "a rule rests on at least this many rows",
    "above_average": "the succedent is at least 20% more frequent than overall",
    "fisher": "Fisher's test, strict enough for this many candidates",
    "spearman": "Spearman's test, at this level",
    "founded_implication": "the succedent holds in 90% of the antecedent's rows",
    "difference": "the first table's value less the second's; in ac4ft, after less before",
    "distance": "this share of the rows lies otherwise than in the whole table",
    "score": "the weighted categories are this much above their usual share",
    "cramers_v": "dependence, from 0 to 1",
}


def _toml(value: Any) -> str:
    """JSON's strings, numbers and arrays are valid TOML, apart from a raw DEL."""
    if isinstance(value, Mapping):
        return (
            "{ "
            + ", ".join(
                f"{key if key.isidentifier() and key.isascii() else _toml(key)} = {_toml(item)}"
                for key, item in value.items()
            )
            + " }"
        )
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _is_number(text: str) -> bool:
    return as_number(text) is not None and label(Decimal(text)) == text


def _entry(literal: Mapping[str, Any], attribute: Attribute | None) -> str:
    line = f"  {_toml(literal if len(literal) > 1 else literal['attribute'])},"
    if attribute is None or attribute.is_item:
        return line
    categories = ", ".join(attribute.categories[:6]) + ", …" * (len(attribute.categories) > 6)
    gaps = f"; {attribute.unknown:,} unknown" if attribute.unknown else ""
    return f"{line}  # {printable(categories)}{gaps}"


def draft(opening: Job, target: str | None, procedure: str) -> str:
    """With no target, the last attribute of few categories is taken for one."""
    data = opening.data
    few = [a for a in data.every if len(a.categories) <= 10] or data.every
    if target is None and few and not data.items:
        target = few[-1].name
        data.named[target] = few[-1]
    job = next(opening.drawn_up(target))
    task = json.loads(job.request.task.to_json())
    source = task.pop("source") or {"path": ["data.csv"]}
    numbers = [a.name for a in data.every if a.scale or all(map(_is_number, a.categories))]
    task = recast(task, procedure, data.named.get(target or ""), numbers, data.named)
    modes = (
        '"secured"  # or optimistic, delete, false'
        if KINDS[procedure].classical
        else '"delete"  # or false'
    )
    if len(source.get("path", ())) == 1:
        source["path"] = source["path"][0]
    lines = [
        "# A sqlguha task. Check it with `sqlguha explain`, and run it with `sqlguha mine`.",
        *(f"# {printable(note)}" for note in data.notes),
        "",
        f'procedure = "{procedure}"',
        f"# missing = {modes}",
        "",
        "[source]  # a path is relative to this file",
        *(f"{key} = {_toml(value)}" for key, value in source.items()),
        "",
        "[attributes]  # optional: any column can be named below as it is",
        '# Age = { column = "age", cuts = [30, 40, 50] }  # or quantiles = 4, or bins = 4',
        '# Quality = { column = "status", groups = { good = ["A", "C"], bad = ["B", "D"] } }',
    ]
    for table, keys in task.items():
        lines += ["", f"[{table}]  # {_REMARKS[table]}"]
        for key, value in keys.items():
            if key == "literals":
                entries = (_entry(x, data.named.get(x["attribute"])) for x in value)
                lines += ["literals = [", *entries, "]"]
            else:
                remark = f"  # {_REMARKS[key]}" if table == "quantifiers" else ""
                lines.append(f"{key} = {_toml(value)}{remark}")
    return "\n".join(lines) + "\n"
