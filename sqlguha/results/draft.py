"""A commented task file, drafted from the data."""

import json
from collections.abc import Mapping
from typing import Any

from sqlguha.attributes.encoding import Data
from sqlguha.logic.literals import Attribute
from sqlguha.render.formats import printable
from sqlguha.task.model import Task
from sqlguha.task.settings import toml, toml_key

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
    "correction": "allows for every candidate, so that chance is unlikely to give even one rule",
    "above_average": "the succedent is this much more frequent than overall",
    "fisher": "Fisher's test; with the correction, the chance of any false rule",
    "spearman": "Spearman's test; with the correction, the chance of any false rule",
    "significance": "a test of the counts; with the correction, the chance of any false rule",
    "lower_critical_implication": "the succedent's share is above p by more than chance",
    "difference": "the first table's value less the second's; in ac4ft, after less before",
    "distance": "this share of the rows lies otherwise than in the whole table",
    "score": "the weighted categories are this much above their usual share",
    "cramers_v": "dependence, from 0 to 1",
}


def _remark(key: str) -> str:
    return f"  # {_REMARKS[key]}" if key in _REMARKS else ""


def _entry(literal: Mapping[str, Any], attribute: Attribute | None) -> str:
    line = f"  {toml(literal if len(literal) > 1 else literal['attribute'])},"
    if attribute is None or attribute.is_item:
        return line
    categories = list(attribute.categories[:6])
    if len(attribute.categories) > 6:
        categories.append("…")
    gaps = f"; {attribute.unknown:,} unknown" if attribute.unknown else ""
    return f"{line}  # {printable(', '.join(categories))}{gaps}"


def draft(task: Task, data: Data) -> str:
    keys = json.loads(task.to_json())
    source = keys.pop("source", None) or {}
    if not source.keys() & {"path", "url", "query"}:  # a Python object
        source["path"] = ["data.csv"]
    if len(source.get("path", ())) == 1:
        source["path"] = source["path"][0]
    attributes = keys.pop("attributes", {})
    tables = {key: value for key, value in keys.items() if isinstance(value, dict)}
    lines = [
        "# A sqlguha task. Check it with `sqlguha explain`, and run it with `sqlguha mine`.",
        *(f"# {printable(note)}" for note in data.notes),
        "",
        *(f"{k} = {toml(value)}{_remark(k)}" for k, value in keys.items() if k not in tables),
    ]
    if "missing" not in keys:
        others = "delete, secured, optimistic, false" if task.kind.classical else "delete, false"
        lines.append(f'# missing = "known"  # or {others}')
    lines += [
        "",
        "[source]  # a path is relative to this file",
        *(f"{key} = {toml(value)}" for key, value in source.items()),
        "",
        "[attributes]  # optional: any column can be named below as it is",
        '# Age = { column = "age", cuts = [30, 40, 50] }  # or quantiles = 4, or bins = 4',
        '# Quality = { column = "status", groups = { good = ["A", "C"], bad = ["B", "D"] } }',
        *(f"{toml_key(name)} = {toml(spec)}" for name, spec in attributes.items()),
    ]
    for table, values in tables.items():
        lines += ["", f"[{table}]{_remark(table)}"]
        for key, value in values.items():
            if key == "literals":
                entries = (_entry(x, data.named.get(x["attribute"])) for x in value)
                lines += ["literals = [", *entries, "]"]
            else:
                remark = _remark(key) if table == "quantifiers" else ""
                lines.append(f"{key} = {toml(value)}{remark}")
    return "\n".join(lines) + "\n"
