"""How a stored run's source was read: as it recorded, or else as its categories show."""

import re
from collections.abc import Collection

from sqlguha.logic.scales import label
from sqlguha.logic.times import as_time
from sqlguha.sources.base import as_number
from sqlguha.sources.readings import ColumnReading, Reading, Vocabulary
from sqlguha.sources.values import column_finder
from sqlguha.store.loading import StoredJson, StoredRun

_RECALLED_KEYS = ("delimiter", "decimal", "date_format")
"""These keys of a run's `[source]` settle what new data leaves open, and overrule nothing."""
_GUESSED_SHARE = 0.02
"""The least that the items in a run's rules are taken to be of all that its baskets held."""


def source_keys(run: StoredRun, attributes: Collection[StoredJson]) -> StoredJson:
    """The run's `[source]` for new data, which need have only the columns of the `attributes`."""
    source = run.task.get("source", {})
    keys = {key: value for key, value in source.items() if key not in _RECALLED_KEYS}
    if "text" in keys:
        keys["text"] = [
            column for column in keys["text"] if any(_reads(spec, column) for spec in attributes)
        ]
    return keys


def _reads(spec: StoredJson, column: str) -> bool:
    if "sql" in spec:
        return bool(re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", spec["sql"]))
    return column_finder([column])(spec.get("column", "")) is not None


def recalled(run: StoredRun) -> Reading:
    """A run has no record of its columns if they came with types, or if it is of format 3."""
    source = run.task.get("source", {})
    given = {key: source[key] for key in _RECALLED_KEYS if key in source}
    reading = Reading.model_validate(given | run.reading)
    items = []
    for name, attribute in run.attributes.items():
        if attribute.definition is None:
            items.append(name)
        elif found := _shown_by(attribute.definition, reading):
            reading.columns.setdefault(attribute.definition["spec"]["column"], found)
    if reading.items:
        reading.items.names += items
    elif items:
        reading.items = Vocabulary(names=items, share=_GUESSED_SHARE)
    return reading


def _shown_by(definition: StoredJson, reading: Reading) -> ColumnReading | None:
    spec = definition["spec"]
    if "column" not in spec:
        return None
    if definition["text"]:
        return ColumnReading(type="text")
    grouped = [value for group in spec.get("groups", {}).values() for value in group]
    values = spec.get("cuts") or grouped
    date_part = spec.get("date_part")
    if date_part == "hour":  # it may also be that of a time of day
        return None
    if date_part == "year":
        return _dates([int(value) for value in values if value.isdigit()], reading)
    if date_part:
        return _dates([], reading)
    if not values:
        return None
    if {value.lower() for value in values} <= {"true", "false"}:
        return ColumnReading(type="truth")
    if all(map(_is_number, values)):
        return ColumnReading(type="number")
    if all(re.fullmatch(r"\d{4}-\d\d-\d\d( \d\d:.*)?", value) for value in values):
        return _dates([int(value[:4]) for value in values], reading)
    if all(re.fullmatch(r"\d\d:\d\d:\d\d(\.\d+)?", value) for value in values):
        return ColumnReading(type="time")
    if all(_is_duration(value) for value in values):
        return ColumnReading(type="duration")
    return None


def _dates(years: list[int], reading: Reading) -> ColumnReading:
    span = (min(years), max(years)) if years else None
    return ColumnReading(type="date", date_format=reading.date_format, years=span)


def _is_duration(text: str) -> bool:
    amount = as_time(text)
    return amount is not None and label(amount) == text


def _is_number(text: str) -> bool:
    """An enum's 007 is no number."""
    number = as_number(text)
    return number is not None and label(number) == text
