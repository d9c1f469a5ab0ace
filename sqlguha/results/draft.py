"""A commented task file, drafted from the data."""

import json
from collections.abc import Iterator, Mapping

from sqlguha.attributes.data import Data
from sqlguha.logic.scales import label
from sqlguha.procedures import registry
from sqlguha.render.formats import printable
from sqlguha.task.model import Task
from sqlguha.task.settings import toml, toml_key

_REMARKS = {
    "antecedent": "the if side",
    "succedent": "the then side",
    "condition": "the rows to look at",
    "quantifiers": "a rule must meet them all",
    "base": "a rule rests on at least this many rows",
    "keep": "each literal of a rule must add more than chance would",
    "correction": "allows for every candidate, so that chance is unlikely to give even one rule",
}
"""On the keys that all procedures have."""
_CATEGORIES_SHOWN = 6


def draft(task: Task, data: Data) -> str:
    procedure = registry.named(task.procedure)
    remarks = _REMARKS | dict(procedure.remarks)
    keys = json.loads(task.to_json())
    source = keys.pop("source", None) or {}
    attributes = keys.pop("attributes", {})
    tables = {key: value for key, value in keys.items() if isinstance(value, dict)}

    lines = ["# A sqlguha task. Check it with `sqlguha explain`, and run it with `sqlguha mine`."]
    lines += [f"# {printable(note)}" for note in data.notes]
    lines.append("")
    for key, value in keys.items():
        if key not in tables:
            lines.append(_remarked(f"{key} = {toml(value)}", remarks.get(key)))
    if "missing" not in keys:
        others = [mode for mode in procedure.modes if mode != task.missing]
        lines.append(f'# missing = "{task.missing}"  # or {", ".join(others)}')
    lines += ["", *_source_lines(source), "", *_attribute_lines(attributes)]
    if task.is_guided:
        remarks["antecedent"] += '; with "best", a guided search chooses the cuts and subsets'
    for name, table in tables.items():
        if name == "limits" and not table:
            continue
        lines += ["", _remarked(f"[{name}]", remarks.get(name))]
        for key, value in table.items():
            if key == "literals":
                lines += ["literals = [", *(_literal_line(one, data) for one in value), "]"]
            else:
                remark = remarks.get(key) if name == "quantifiers" else None
                lines.append(_remarked(f"{key} = {toml(value)}", remark))
    return "\n".join(lines) + "\n"


def _remarked(line: str, remark: str | None) -> str:
    return line if remark is None else f"{line}  # {remark}"


def _source_lines(source: dict[str, object]) -> Iterator[str]:
    path = source.get("path")
    if not source.keys() & {"path", "url", "query"}:  # it was a Python object
        source = source | {"path": "data.csv"}
    elif isinstance(path, list) and len(path) == 1:
        source = source | {"path": path[0]}
    yield "[source]  # a path is relative to this file"
    for key, value in source.items():
        yield f"{key} = {toml(value)}"


def _attribute_lines(attributes: Mapping[str, object]) -> Iterator[str]:
    yield "[attributes]  # optional: any column can be named below as it is"
    yield '# Age = { column = "age", cuts = [30, 40, 50] }  # or quantiles = 4, or bins = 4'
    yield '# Quality = { column = "status", groups = { good = ["A", "C"], bad = ["B", "D"] } }'
    for name, spec in attributes.items():
        yield f"{toml_key(name)} = {toml(spec)}"


def _literal_line(literal: Mapping[str, object], data: Data) -> str:
    name = str(literal["attribute"])
    line = f"  {toml(literal if len(literal) > 1 else name)},"
    attribute = data.named.get(name)
    if attribute is None or attribute.is_item:
        return line
    categories = list(attribute.categories[:_CATEGORIES_SHOWN])
    if len(attribute.categories) > _CATEGORIES_SHOWN:
        categories.append("…")
    remark = printable(", ".join(categories))
    if attribute.scale and len(attribute.scale.cuts) > _CATEGORIES_SHOWN:
        first, *_, last = map(label, attribute.scale.cuts)
        remark = f"{len(attribute.scale.cuts)} cuts, from {first} to {last}"
    if attribute.unknown:
        remark += f"; {attribute.unknown:,} unknown"
    return _remarked(line, remark)
