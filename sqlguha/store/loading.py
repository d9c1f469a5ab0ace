"""A stored run, back in the form in which it was mined."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sqlguha.arrays import Array, changes, group_rows, pick, renumber
from sqlguha.engines.local import Session
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.rules import Hypotheses
from sqlguha.logic.scales import Scale, read_cut


class StoredAttribute(NamedTuple):
    name: str
    categories: list[str]
    unknown: int
    definition: dict[str, Any] | None
    """None for an item."""


@dataclass(frozen=True)
class StoredRun:
    run_id: int
    task: dict[str, Any]
    procedure: str
    missing: str
    rows: int
    """Those that the search saw."""
    folder: Path | None
    """None in a run of the first format, which has no definitions either."""
    subjects: list[str]
    attributes: dict[str, StoredAttribute]
    """Those that the rules use."""
    keys: Array
    rules: Hypotheses
    """Its literals have only the names and categories of their attributes."""
    pairs: list[tuple[str, str]]
    reading: dict[str, Any]
    """How its source was read. Empty in a run that was stored before format 4."""
    candidates: int
    holdout_rows: int

    def rebound(self, attributes: Mapping[str, Attribute]) -> Hypotheses:
        """The rules over the same attributes as found in other rows. Others stay as they are."""

        codes = {name: {c: n for n, c in enumerate(a.categories)} for name, a in attributes.items()}

        def moved(literal: Literal) -> Literal:
            if (name := literal.attribute.name) not in attributes:
                return literal
            coefficient = tuple(sorted(codes[name][c] for c in literal.categories))
            return Literal(attributes[name], coefficient, literal.negated)

        rules = self.rules
        return Hypotheses(
            [*map(moved, rules.literals)], rules.terms, rules.cedents, figures=rules.figures
        )

    def names_in(self, roles: tuple[str, ...] | None = None) -> list[str]:
        """The attributes of some cedents, or of the whole rules."""
        rules = self.rules
        own = {role: t for role, t in rules.cedents.items() if roles is None or role in roles}
        used = Hypotheses(rules.literals, rules.terms, own).used_literals.values()
        names = [literal.attribute.name for literal in used]
        return list(dict.fromkeys([*names, *(self.subjects if roles is None else ())]))


def load_run(session: Session, run: int, table: str, keys: Array | None = None) -> StoredRun:
    """`table` holds the run's rules, of which all are loaded, or those with some `keys`."""
    of_run = f"where run_id = {run}"
    task, procedure, missing, rows, candidates, holdout_rows = session.row(
        "select task, procedure, missing, row_count - holdout_rows, candidate_count, holdout_rows"
        f" from runs {of_run}"
    )
    readings = session.rows(f"select reading from guha_readings {of_run}")
    origin = session.rows(f"select folder from guha_origins {of_run}")
    roles = [name[:-3] for name in session.types(f"from {table}") if name.endswith("_no")]
    chosen = "" if keys is None else " and rule_key in (select key from wanted)"
    with session.lend("wanted", {"key": np.zeros(0, np.int64) if keys is None else keys}):
        stored = f"(from {table} {of_run}{chosen})"
        columns = ", ".join(f"coalesce({role}_no, -1)" for role in roles)
        extra = ", x, y" * (procedure == "correl")
        found, *numbers = session.arrays(f"select rule_key, {columns}{extra} from {stored}")
        needed = f"select unnest([{columns}]) from {stored}"
        cedents = session.arrays(
            f"select cedent_no, place, clause, literal_no from guha_cedents {of_run}"
            + f" and cedent_no in ({needed})" * bool(chosen)
        )
    last = max(own.max(initial=0) for own in numbers[: len(roles)])
    literal_numbers, terms, table_of_cedents = _terms(last, *cedents)
    matrices = {}
    for role, own in zip(roles, numbers, strict=False):
        if own.min(initial=0) >= 0:
            matrix = pick(table_of_cedents, own)
            matrices[role] = matrix[:, : np.count_nonzero(matrix.any(axis=0))]
    listed = [*zip(*numbers[len(roles) :], strict=True)]
    pairs = {pair: place for place, pair in enumerate(dict.fromkeys(listed))}
    figures = {"pair": np.array([pairs[pair] for pair in listed], np.int32)} if extra else {}
    subjects = session.rows(f"select attribute_no from guha_subjects {of_run} order by axis")
    attributes, literals = _literals(
        session, run, literal_numbers, [n for (n,) in subjects], bool(origin)
    )
    return StoredRun(
        run,
        json.loads(task),
        procedure,
        missing,
        rows,
        Path(origin[0][0]) if origin else None,
        [attributes[number].name for (number,) in subjects],
        {attribute.name: attribute for attribute in attributes.values()},
        found,
        Hypotheses(literals, terms, matrices, figures=figures),
        list(pairs),
        json.loads(readings[0][0]) if readings else {},
        int(candidates),
        holdout_rows,
    )


def _terms(
    last: int, cedent: Array, place: Array, clause: Array, literal: Array
) -> tuple[Array, Array, Array]:
    """The stored numbers of the literals in use, each term's literals, and each cedent's terms."""
    order = np.argsort(cedent.astype(np.int64) << 16 | place, kind="stable")
    cedent, clause, literal = cedent[order], clause[order], literal[order]
    last = max(last, cedent.max(initial=0))  # rules that were left out have cedents, too
    used = np.unique(literal)
    starts = changes(cedent.astype(np.int64) << 16 | clause)
    owner = np.cumsum(starts) - 1
    within = np.arange(len(owner)) - np.flatnonzero(starts)[owner]
    clauses = np.zeros((starts.sum() + 1, within.max(initial=0) + 1), np.int32, order="F")
    clauses[owner + 1, within] = (
        renumber(literal.astype(np.int64), int(used.max(initial=0)) + 1)[0] + 1
    )
    numbers, terms = group_rows(clauses)
    cedents = np.zeros((last + 1, clause.max(initial=0)), np.int32, order="F")
    cedents[cedent[starts], clause[starts] - 1] = numbers[1:]
    return used, terms, cedents


def _literals(
    session: Session, run: int, numbers: Array, subjects: list[int], defined: bool
) -> tuple[dict[int, StoredAttribute], list[Literal]]:
    with session.lend("wanted", {"literal_no": numbers}):
        found = session.rows(
            "select attribute_no, list(category_no order by category_no), negated"
            f" from guha_literals join wanted using (literal_no) where run_id = {run}"
            " group by literal_no, attribute_no, negated order by literal_no"
        )
    categories: dict[int, list[Any]] = defaultdict(list)
    with session.lend(
        "wanted", {"attribute_no": np.unique([*subjects, *(r[0] for r in found), -1])}
    ):
        for number, *row in session.rows(
            "select attribute_no, attribute, category, row_count from guha_categories join wanted"
            f" using (attribute_no) where run_id = {run} order by attribute_no, category_no"
        ):
            categories[number].append(row)
    query = f"select attribute_no, definition from guha_definitions where run_id = {run}"
    definitions = {number: _definition(text) for number, text in session.rows(query)}
    stored, made = {}, {}
    for number, (*rows, (name, _, unknown)) in categories.items():
        labels = [category for _, category, _ in rows]
        stored[number] = StoredAttribute(name, labels, unknown, definitions.get(number))
        scale = _scale(definitions[number]) if number in definitions else None
        is_item = defined and number not in definitions
        made[number] = Attribute(name, number, tuple(labels), (), scale, is_item=is_item)
    return stored, [Literal(made[a], tuple(codes), negated) for a, codes, negated in found]


def _definition(text: str) -> dict[str, Any]:
    """A task cannot declare a single range with no cut, so that becomes a group of all values."""
    definition: dict[str, Any] = json.loads(text)
    spec = definition["spec"]
    if spec.get("cuts") == []:
        del spec["cuts"], spec["closed"]
        only = spec.pop("labels", [Scale(()).span(0, 0)])[0]
        spec.update(groups={only: []}, other=only)
    return definition


def _scale(definition: dict[str, Any]) -> Scale | None:
    spec = definition["spec"]
    if "cuts" not in spec or "labels" in spec:
        return None
    cuts = tuple(map(read_cut, spec["cuts"]))
    return Scale(cuts, spec["closed"] == "left", definition["whole"])
