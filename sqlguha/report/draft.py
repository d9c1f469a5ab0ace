"""A commented task file, drafted from the data."""

import json
from collections.abc import Mapping
from typing import Any

from sqlguha.logic.literals import Attribute
from sqlguha.mining import Job
from sqlguha.report.formats import printable

_QUANTIFIERS = {
    "base": "at least this many rows meet both sides",
    "above_average": "the succedent is at least 20% more frequent than overall",
    "fisher": "Fisher's test, strict enough for this many candidates",
}


def _toml(value: Any) -> str:
    """JSON's strings, numbers and arrays are valid TOML, apart from a raw DEL."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _entry(literal: Mapping[str, Any], attribute: Attribute | None) -> str:
    line = f"  {_toml(literal if len(literal) > 1 else literal['attribute'])},"
    if attribute is None or attribute.is_item:
        return line
    categories = ", ".join(attribute.categories[:6]) + ", …" * (len(attribute.categories) > 6)
    gaps = f"; {attribute.unknown:,} unknown" if attribute.unknown else ""
    return f"{line}  # {printable(categories)}{gaps}"


def draft(opening: Job, target: str | None) -> str:
    """With no target, the last attribute of few categories is taken for one."""
    data = opening.data
    few = [a for a in data.every if len(a.categories) <= 10] or data.every
    if target is None and few and not data.items:
        target = few[-1].name
        data.named[target] = few[-1]
    job = next(opening.drawn_up(target))
    task = json.loads(job.request.task.to_json())
    source = task["source"] or {"path": ["data.csv"]}
    if len(source.get("path", ())) == 1:
        source["path"] = source["path"][0]
    lines = [
        "# A sqlguha task. Check it with `sqlguha explain`, and run it with `sqlguha mine`.",
        *(f"# {printable(note)}" for note in data.notes),
        "",
        '# missing = "secured"  # or optimistic, delete, false',
        "",
        "[source]  # a path is relative to this file",
        *(f"{key} = {_toml(value)}" for key, value in source.items()),
        "",
        "[attributes]  # optional: any column can be named below as it is",
        '# Age = { column = "age", cuts = [30, 40, 50] }  # or quantiles = 4, or bins = 4',
        '# Quality = { column = "status", groups = { good = ["A", "C"], bad = ["B", "D"] } }',
    ]
    for role, remark in (("antecedent", "the if side"), ("succedent", "the then side")):
        lines += ["", f"[{role}]  # {remark}"]
        lines += [f"length = {task[role]['length']}"] if "length" in task[role] else []
        entries = (_entry(x, data.named.get(x["attribute"])) for x in task[role]["literals"])
        lines += ["literals = [", *entries, "]"]
    lines += ["", "[quantifiers]  # a rule must meet them all"]
    lines += [f"{k} = {_toml(v)}  # {_QUANTIFIERS[k]}" for k, v in task["quantifiers"].items()]
    lines += ["# founded_implication = 0.9  # the succedent holds in 90% of the antecedent's rows"]
    return "\n".join(lines) + "\n"
