"""Writing a run into a store, in bulk and in one transaction."""

import json
import platform
from collections.abc import Mapping, Sequence
from typing import Any

import duckdb
import numpy as np

from sqlguha.arrays import Array, group_rows, stack_padded
from sqlguha.db.engine import Session
from sqlguha.db.spelling import constant
from sqlguha.logic.rules import ROLES, Rules
from sqlguha.logic.tables import CELL_NAMES
from sqlguha.store import schema
from sqlguha.store.record import Record
from sqlguha.version import VERSION

_AND, _OR, _OPENS, _CLOSES = 1, 2, 4, 8
_MOST_CANDIDATES = 10**38 - 1


def write(session: Session, record: Record, label: str, run_id: int | None = None) -> int:
    """Add a run to the session's default database. Returns its id."""
    session.run("begin")
    try:
        schema.migrate(session, schema.format_of(session, label))
        if run_id is None:
            run_id = session.row("select coalesce(max(run_id), 0) + 1 from guha_runs")[0]
        _insert_run(session, run_id, record)
        for table, columns in _tables(record).items():
            if len(next(iter(columns.values()), ())):
                with session.lend("lent", columns):
                    session.run(
                        f"insert into {table} by name select {run_id} as run_id, * from lent"
                    )
    except BaseException:
        session.run("rollback")
        raise
    session.run("commit")
    return run_id


def _insert_run(session: Session, run_id: int, record: Record) -> None:
    versions = {
        "sqlguha": VERSION,
        "duckdb": duckdb.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
    }
    copied = "name status stopped_at started_at seconds task source missing counting row_count"
    values: dict[str, Any] = {field: getattr(record, field) for field in copied.split()} | {
        "run_id": run_id,
        "candidate_count": min(record.candidate_count, _MOST_CANDIDATES),
        "rule_count": len(record.rules),
        "notes": "\n".join(record.notes),
        "versions": json.dumps(versions),
    }
    spelt = ", ".join("null" if value is None else constant(value) for value in values.values())
    session.run(f"insert into guha_runs ({', '.join(values)}) values ({spelt})")


def _tables(record: Record) -> dict[str, Mapping[str, Array]]:
    rules = record.rules
    categories = [
        (attribute.number, attribute.name, code, category, attribute.rows[code])
        for attribute in record.attributes
        for code, category in enumerate([*attribute.categories, None])
    ]
    literals = [
        (number, literal.attribute.number, code, literal.negated, None if place else str(literal))
        for number, literal in rules.used_literals.items()
        for place, code in enumerate(literal.coefficient)
    ]
    numbers, cedents = _distinct_cedents(rules)
    cells = dict(zip(CELL_NAMES, rules.cells.reshape(18, -1), strict=True))
    return {
        "guha_categories": _columns(
            categories, "attribute_no attribute category_no category row_count"
        ),
        "guha_literals": _columns(literals, "literal_no attribute_no category_no negated text"),
        "guha_cedents": _cedent_literals(cedents, rules.terms),
        "guha_rules": {"rule_key": rules.keys, **numbers, **rules.tables._asdict()},
        "guha_cells": {"rule_key": rules.keys[rules.blurred], **cells},
    }


def _columns(rows: Sequence[tuple[Any, ...]], names: str) -> dict[str, Array]:
    return {
        name: np.array(values, np.int64 if isinstance(values[0], int) else object)
        for name, values in zip(names.split(), zip(*rows, strict=True), strict=False)
    }


def _distinct_cedents(rules: Rules) -> tuple[dict[str, Array], Array]:
    """Each rule's cedent numbers, and the terms of each numbered cedent in the task's order."""
    numbers, matrices, start = {}, [], 0
    for role in ROLES:
        found, distinct = group_rows(rules.cedents[role])
        numbers[f"{role}_no"] = (found + start).astype(np.int32)
        matrices.append(distinct)
        start += len(distinct)
    return numbers, np.sort(stack_padded(matrices), axis=1)


def _cedent_literals(cedents: Array, terms: Array) -> dict[str, Array]:
    cedent, column = np.nonzero(cedents)
    term = cedents[cedent, column]
    clauses = np.count_nonzero(cedents, axis=1)[cedent]
    clause = column - (cedents.shape[1] - clauses)  # sorting put the filling first
    owner, within = np.nonzero(terms[term])
    term, clause = term[owner], clause[owner]
    length = np.count_nonzero(terms, axis=1)[term]
    bracketed = (length > 1) & (clauses[owner] > 1)
    joint = np.where(within, _OR, _AND * (clause > 0))
    joint += bracketed * (_OPENS * (within == 0) + _CLOSES * (within == length - 1))
    return {
        "cedent_no": cedent[owner].astype(np.int32),
        "place": (clause * terms.shape[1] + within).astype(np.int16),
        "clause": (clause + 1).astype(np.int16),
        "literal_no": terms[term, within],
        "joint": joint.astype(np.int8),
    }
