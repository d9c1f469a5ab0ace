"""Writing a run into a store, in bulk and in one transaction."""

import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import duckdb
import numpy as np

from sqlguha.arrays import Array, stack_padded
from sqlguha.engines.local import Session
from sqlguha.engines.spelling import constant, lists
from sqlguha.logic.rules import Findings, Hypotheses, Rules
from sqlguha.logic.tables import CELL_NAMES
from sqlguha.store import schema
from sqlguha.store.record import Record
from sqlguha.version import VERSION

_AND, _OR, _OPENS, _CLOSES = 1, 2, 4, 8
_MOST_CANDIDATES = 10**38 - 1
_TESTED = ("p_value", "adjusted_p_value")


def write(session: Session, record: Record, label: str, run_id: int | None = None) -> int:
    """Add a run to the session's default database. Returns its id."""
    session.run("begin")
    try:
        schema.migrate(session, schema.format_of(session, label))
        if run_id is None:
            run_id = session.row("select coalesce(max(run_id), 0) + 1 from guha_runs")[0]
        _insert_run(session, run_id, record)
        for table, columns in _tables(record):
            if len(next(iter(columns.values()), ())):
                _insert(session, run_id, table, columns)
    except BaseException:
        with suppress(duckdb.Error):  # a failed write may have ended the transaction already
            session.run("rollback")
        raise
    session.run("commit")
    return run_id


def _insert(session: Session, run_id: int, table: str, columns: Mapping[str, Array]) -> None:
    """A matrix becomes a column of lists."""
    lent, selected = dict[str, Array](), [f"{run_id} as run_id"]
    for name, column in columns.items():
        own, sql = lists(name, column) if column.ndim > 1 else ({name: column}, name)
        lent |= own
        selected.append(f"{sql} as {name}")
    with session.lend("lent", lent):
        session.run(f"insert into {table} by name select {', '.join(selected)} from lent")


def _insert_run(session: Session, run_id: int, record: Record) -> None:
    deductions = record.deductions
    versions = {
        "sqlguha": VERSION,
        "duckdb": duckdb.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
    }
    copied = (
        "name status stopped_at started_at seconds task source procedure missing counting"
        " count_in row_count holdout_rows"
    )
    values: dict[str, Any] = {field: getattr(record, field) for field in copied.split()} | {
        "run_id": run_id,
        "candidate_count": min(record.candidate_count, _MOST_CANDIDATES),
        "rule_count": len(record.rules),
        "laws": deductions and ", ".join(law.name.lower() for law in sorted(deductions.laws)),
        "notes": "\n".join(record.notes),
        "versions": json.dumps(versions),
    }
    spelt = ", ".join("null" if value is None else constant(value) for value in values.values())
    session.run(f"insert into guha_runs ({', '.join(values)}) values ({spelt})")
    session.run(f"insert into guha_origins values ({run_id}, {constant(record.folder)})")
    session.run(f"insert into guha_readings values ({run_id}, {constant(record.reading)})")


def _tables(record: Record) -> list[tuple[str, Mapping[str, Array]]]:
    rules, deductions = record.rules, record.deductions
    # Any literal of the task can be in a rule that follows from the prime ones.
    needed = dict(enumerate(rules.literals, 1)) if deductions else rules.used_literals
    categories = [
        (attribute.number, attribute.name, code, category, attribute.rows[code])
        for attribute in record.attributes
        for code, category in enumerate([*attribute.categories, None])
    ]
    literals = [
        (number, literal.attribute.number, code, literal.negated, None if place else str(literal))
        for number, literal in needed.items()
        for place, code in enumerate(literal.coefficient)
    ]
    definitions = [(a.number, json.dumps(a.definition)) for a in record.attributes if a.definition]
    [numbers, *others], cedents = _distinct_cedents(
        [rules, deductions.left_out] if deductions else [rules]
    )
    tables: dict[str, Mapping[str, Array]] = {
        "guha_categories": _columns(
            categories, "attribute_no attribute category_no category row_count"
        ),
        "guha_literals": _columns(literals, "literal_no attribute_no category_no negated text"),
        "guha_definitions": _columns(definitions, "attribute_no definition"),
        "guha_cedents": _cedent_literals(cedents, rules.terms),
        "guha_inputs": _columns([(path,) for path in record.inputs], "path"),
    }
    figures, keys = dict(rules.figures), {"rule_key": rules.keys}
    if isinstance(rules, Findings):
        return [*tables.items(), *_findings(rules, numbers)]
    if isinstance(rules, Rules):
        cells = dict(zip(CELL_NAMES, rules.cells.reshape(18, -1), strict=True))
        tables["guha_rules"] = keys | numbers | rules.tables._asdict()
        tables["guha_cells"] = {"rule_key": rules.keys[rules.blurred], **cells}
    else:
        x, y = np.array(rules.pairs, object).reshape(-1, 2)[figures.pop("pair")].T.copy()
        own = {name: figures.pop(name) for name in ("n", "coefficient")}
        method = np.full(len(rules), rules.method, object)
        tables["guha_correlations"] = keys | numbers | own | {"x": x, "y": y, "method": method}
        if "effective_rows" in figures:
            tables["guha_ties"] = keys | {"effective_rows": figures.pop("effective_rows")}
    if figures:
        tables["guha_tests"] = keys | figures
    if deductions:
        left_out = deductions.left_out
        tables["guha_deductions"] = {"rule_key": left_out.keys} | others[0] | left_out.figures
        tables["guha_improving"] = deductions.improving
    return list(tables.items())


def _findings(
    rules: Findings, numbers: dict[str, Array]
) -> Iterator[tuple[str, Mapping[str, Array]]]:
    subjects = [
        (n, a.number, a.name, len(a.categories), rules.label)
        for n, a in enumerate(rules.subjects, 1)
    ]
    yield "guha_subjects", _columns(subjects, "axis attribute_no attribute size label")
    figures, keys = dict(rules.figures), {"rule_key": rules.keys}
    tested = {name: figures.pop(name) for name in _TESTED if name in figures}
    if tested:
        yield "guha_tests", keys | tested
    if rules.kind.endswith("rest"):
        del numbers["second_set_no"]
    yield (
        "guha_findings",
        keys | numbers | ({"gap": figures.pop("gap")} if "gap" in figures else {}),
    )
    for side, suffix in enumerate([""] if "cells" in figures else "12", 1):
        own = {n.removesuffix(suffix): x for n, x in figures.items() if n.endswith(suffix)}
        if not subjects:
            del own["cells"]
        table = "guha_distributions" if subjects else "guha_fourfolds"
        yield table, keys | {"side": np.full(len(rules), side, np.int8)} | own


def _columns(rows: Sequence[tuple[Any, ...]], names: str) -> dict[str, Array]:
    return {
        name: np.array(values, np.int64 if isinstance(values[0], int) else object)
        for name, values in zip(names.split(), zip(*rows, strict=True), strict=False)
    }


def _distinct_cedents(sets: list[Hypotheses]) -> tuple[list[dict[str, Array]], Array]:
    """Each set's cedent numbers, and the terms of each numbered cedent in the task's order."""
    numbers: list[dict[str, Array]] = [{} for _ in sets]
    matrices, start = [], 0
    for own, rules in zip(numbers, sets, strict=True):
        for role, (found, distinct) in rules.distinct.items():
            own[f"{role}_no"] = (found + start).astype(np.int32)
            matrices.append(distinct)
            start += len(distinct)
    return numbers, np.sort(stack_padded(matrices), axis=1)


def _cedent_literals(cedents: Array, terms: Array) -> dict[str, Array]:
    filled, width = cedents != 0, cedents.shape[1]
    clauses = filled.sum(axis=1, dtype=np.int16)
    cedent = np.repeat(np.arange(len(cedents), dtype=np.int32), clauses)
    # Sorting put the filling first.
    clause = (np.arange(-width, 0, dtype=np.int16) + clauses[:, None])[filled]
    term, within, joint = cedents[filled], 0 * clause, (clause > 0) * np.int8(_AND)
    if terms.shape[1] > 1:
        owner, within = np.nonzero(terms[term])
        cedent, term, clause = cedent[owner], term[owner], clause[owner]
        length = np.count_nonzero(terms, axis=1)[term]
        bracketed = (length > 1) & (clauses[cedent] > 1)
        joint = np.where(within, _OR, joint[owner])
        joint += bracketed * (_OPENS * (within == 0) + _CLOSES * (within == length - 1))
    return {
        "cedent_no": cedent,
        "place": (clause * terms.shape[1] + within).astype(np.int16),
        "clause": clause + 1,
        "literal_no": terms.ravel().take(term * terms.shape[1] + within),
        "joint": joint.astype(np.int8),
    }
