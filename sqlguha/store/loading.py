"""A stored run, back in the form in which it was mined."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sqlguha.arrays import Array, pick
from sqlguha.engines.local import Session
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.rules import Columns, Hypotheses
from sqlguha.logic.scales import Scale, read_cut
from sqlguha.store.cedents import ReadCedents, read_cedents

if TYPE_CHECKING:
    from sqlguha.procedures.base import Procedure
    from sqlguha.procedures.storage import Storage

StoredJson = dict[str, Any]
"""Written by this or an earlier version, and so of no fixed shape."""
_NO_CEDENT = -1


class StoredAttribute(NamedTuple):
    name: str
    categories: list[str]
    unknown: int
    definition: StoredJson | None
    """None for an item."""


@dataclass(frozen=True)
class StoredRun:
    run_id: int
    task: StoredJson
    procedure: "Procedure"
    missing: str
    rows: int
    """Those that the search saw."""
    holdout_rows: int
    candidates: int
    folder: Path | None
    """None in a run of the first format, which has no definitions either."""
    reading: StoredJson
    """How its source was read. Empty in a run that was stored before format 4."""
    subjects: list[str]
    """The attributes of its histograms or tables."""
    label: str
    """What its rules call those."""
    attributes: dict[str, StoredAttribute]
    """Those that the rules use."""
    keys: Array
    rules: Hypotheses
    """Its literals have only the names and categories of their attributes."""

    def rebound(self, attributes: Mapping[str, Attribute]) -> Hypotheses:
        """The rules over the same attributes as found in other rows. Others stay as they are."""
        codes = {
            name: {category: code for code, category in enumerate(attribute.categories)}
            for name, attribute in attributes.items()
        }

        def moved(literal: Literal) -> Literal:
            name = literal.attribute.name
            if name not in attributes:
                return literal
            coefficient = tuple(sorted(codes[name][category] for category in literal.categories))
            return Literal(attributes[name], coefficient, literal.negated)

        return replace(self.rules, literals=[moved(literal) for literal in self.rules.literals])

    def names_in(self, roles: Collection[str] | None = None) -> list[str]:
        """The attributes of some cedents, or of the whole rules."""
        rules = self.rules
        if roles is not None:
            cedents = {role: terms for role, terms in rules.cedents.items() if role in roles}
            rules = Hypotheses(rules.literals, rules.terms, cedents)
        names = [literal.attribute.name for literal in rules.used_literals.values()]
        if roles is None:
            names += self.subjects
        return list(dict.fromkeys(names))


class _StoredRules(NamedTuple):
    keys: Array
    cedent_numbers: Columns
    """By role. Only for the roles that the rules have."""
    claims: Columns
    cedents: ReadCedents


def load_run(
    session: Session, run: int, procedure: "Procedure", keys: Array | None = None
) -> StoredRun:
    """With all its rules, or those that have some `keys`."""
    of_run = f"where run_id = {run}"
    task, missing, rows, holdout_rows, candidates = session.row(
        f"select task, missing, row_count, holdout_rows, candidate_count from runs {of_run}"
    )
    readings = session.rows(f"select reading from guha_readings {of_run}")
    origins = session.rows(f"select folder from guha_origins {of_run}")
    subjects = session.rows(f"select attribute_no, label from guha_subjects {of_run} order by axis")
    subject_numbers = [number for number, _ in subjects]

    stored = _stored_rules(session, run, procedure.storage, keys)
    literal_rows = _literal_rows(session, run, stored.cedents.literal_numbers)
    used = [*subject_numbers, *(row.attribute_no for row in literal_rows)]
    attributes = _attributes(session, run, used)
    literals = _literals(literal_rows, attributes, has_definitions=bool(origins))
    cedents = {}
    for role, numbers in stored.cedent_numbers.items():
        terms = pick(stored.cedents.cedents, numbers)
        cedents[role] = terms[:, : np.count_nonzero(terms.any(axis=0))]
    rules = Hypotheses(literals, stored.cedents.terms, cedents)
    return StoredRun(
        run_id=run,
        task=json.loads(task),
        procedure=procedure,
        missing=missing,
        rows=rows - holdout_rows,
        holdout_rows=holdout_rows,
        candidates=int(candidates),
        folder=Path(origins[0][0]) if origins else None,
        reading=json.loads(readings[0][0]) if readings else {},
        subjects=[attributes[number].name for number in subject_numbers],
        label=subjects[0][1] if subjects else "",
        attributes={attribute.name: attribute for attribute in attributes.values()},
        keys=stored.keys,
        rules=procedure.storage.restored(rules, stored.claims),
    )


def _stored_rules(
    session: Session, run: int, storage: "Storage", keys: Array | None
) -> _StoredRules:
    number_columns = [f"coalesce({role}_no, {_NO_CEDENT})" for role in storage.roles]
    rules = f"from {storage.table} where run_id = {run}"
    cedents = f"from guha_cedents where run_id = {run}"
    if keys is not None:
        rules += " and rule_key in (select key from wanted)"
        cedents += f" and cedent_no in (select unnest([{', '.join(number_columns)}]) {rules})"
    selected = ", ".join(["rule_key", *number_columns, *storage.claims])
    with session.lend("wanted", {"key": np.zeros(0, np.int64) if keys is None else keys}):
        found_keys, *columns = session.arrays(f"select {selected} {rules}")
        cedent_rows = session.arrays(f"select cedent_no, place, clause, literal_no {cedents}")
    by_name = dict(zip((*storage.roles, *storage.claims), columns, strict=True))
    numbers = {
        role: by_name[role] for role in storage.roles if by_name[role].min(initial=0) != _NO_CEDENT
    }
    last = max(column.max(initial=0) for column in numbers.values())
    claims = {name: by_name[name] for name in storage.claims}
    return _StoredRules(found_keys, numbers, claims, read_cedents(last, *cedent_rows))


class _LiteralRow(NamedTuple):
    attribute_no: int
    codes: list[int]
    negated: bool


def _literal_rows(session: Session, run: int, numbers: Array) -> list[_LiteralRow]:
    with session.lend("wanted", {"literal_no": numbers}):
        rows = session.rows(
            "select attribute_no, list(category_no order by category_no), negated"
            f" from guha_literals join wanted using (literal_no) where run_id = {run}"
            " group by literal_no, attribute_no, negated order by literal_no"
        )
    return [_LiteralRow(*row) for row in rows]


def _attributes(session: Session, run: int, numbers: list[int]) -> dict[int, StoredAttribute]:
    """By their numbers."""
    with session.lend("wanted", {"attribute_no": np.unique(np.array(numbers, np.int64))}):
        rows = session.rows(
            "select attribute_no, attribute, category, row_count from guha_categories join wanted"
            f" using (attribute_no) where run_id = {run} order by attribute_no, category_no"
        )
    query = f"select attribute_no, definition from guha_definitions where run_id = {run}"
    definitions = {number: _definition(text) for number, text in session.rows(query)}
    categories: dict[int, list[str]] = defaultdict(list)
    attributes = {}
    for number, name, category, row_count in rows:
        if category is not None:
            categories[number].append(category)
        else:  # the last row of an attribute counts its unknown values
            definition = definitions.get(number)
            attributes[number] = StoredAttribute(name, categories[number], row_count, definition)
    return attributes


def _literals(
    rows: list[_LiteralRow], stored: Mapping[int, StoredAttribute], has_definitions: bool
) -> list[Literal]:
    attributes = {}
    for number, (name, categories, _, definition) in stored.items():
        scale = _scale(definition) if definition else None
        is_item = has_definitions and definition is None
        attributes[number] = Attribute(name, number, tuple(categories), (), scale, is_item=is_item)
    return [Literal(attributes[row.attribute_no], tuple(row.codes), row.negated) for row in rows]


def _definition(text: str) -> StoredJson:
    """A task cannot declare a single range with no cut, so that becomes a group of all values."""
    definition: StoredJson = json.loads(text)
    spec = definition["spec"]
    if spec.get("cuts") == []:
        del spec["cuts"], spec["closed"]
        only = spec.pop("labels", [Scale(()).span(0, 0)])[0]
        spec.update(groups={only: []}, other=only)
    return definition


def _scale(definition: StoredJson) -> Scale | None:
    spec = definition["spec"]
    if "cuts" not in spec or "labels" in spec:
        return None
    cuts = tuple(map(read_cut, spec["cuts"]))
    return Scale(cuts, spec["closed"] == "left", definition["whole"])
