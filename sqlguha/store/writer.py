"""Writing a run into a store, in bulk and in one transaction."""

import json
import platform
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import duckdb
import numpy as np

from sqlguha.engines.local import Session
from sqlguha.engines.spelling import constant, lists
from sqlguha.logic.rules import Columns, RuleSet
from sqlguha.procedures import registry
from sqlguha.store import schema
from sqlguha.store.cedents import numbered_cedents
from sqlguha.store.record import Record
from sqlguha.version import VERSION

_MOST_CANDIDATES = 10**38 - 1


def write(session: Session, record: Record, label: str, run_id: int | None = None) -> int:
    """Add a run to the session's default database. Returns its id."""
    session.run("begin")
    try:
        schema.bring_up_to_date(session, label)
        if run_id is None:
            [run_id] = session.row("select coalesce(max(run_id), 0) + 1 from guha_runs")
        _insert_run(session, run_id, record)
        for table, columns in (_descriptions(record) | _rules(record)).items():
            if any(len(column) for column in columns.values()):
                _insert(session, run_id, table, columns)
    except BaseException:
        with suppress(duckdb.Error):  # a failed write may have ended the transaction already
            session.run("rollback")
        raise
    session.run("commit")
    return run_id


def _insert(session: Session, run_id: int, table: str, columns: Columns) -> None:
    """A matrix becomes a column of lists."""
    lent: Columns = {}
    selected = [f"{run_id} as run_id"]
    for name, column in columns.items():
        if column.ndim > 1:
            parts, as_list = lists(name, column)
            lent |= parts
            selected.append(f"{as_list} as {name}")
        else:
            lent[name] = column
            selected.append(name)
    with session.lend("lent", lent):
        session.run(f"insert into {table} by name select {', '.join(selected)} from lent")


def _insert_run(session: Session, run_id: int, record: Record) -> None:
    laws = None
    if record.deductions:
        laws = ", ".join(law.name.lower() for law in sorted(record.deductions.laws))
    versions = {
        "sqlguha": VERSION,
        "duckdb": duckdb.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
    }
    values: dict[str, str | float | datetime | None] = {
        "run_id": run_id,
        "name": record.name,
        "status": record.status,
        "stopped_at": record.stopped_at,
        "started_at": record.started_at,
        "seconds": record.seconds,
        "task": record.task,
        "source": record.source,
        "procedure": record.procedure,
        "laws": laws,
        "missing": record.missing,
        "count_in": record.count_in,
        "counting": record.counting,
        "row_count": record.row_count,
        "holdout_rows": record.holdout_rows,
        "candidate_count": min(record.candidate_count, _MOST_CANDIDATES),
        "rule_count": len(record.rules),
        "notes": "\n".join(record.notes),
        "versions": json.dumps(versions),
    }
    spelt = ", ".join("null" if value is None else constant(value) for value in values.values())
    session.run(f"insert into guha_runs ({', '.join(values)}) values ({spelt})")
    session.run(f"insert into guha_origins values ({run_id}, {constant(record.folder)})")
    session.run(f"insert into guha_readings values ({run_id}, {constant(record.reading)})")


def _descriptions(record: Record) -> dict[str, Columns]:
    """The tables that describe the data and the literals."""
    categories = [
        (attribute.number, attribute.name, code, category, attribute.rows[code])
        for attribute in record.attributes
        for code, category in enumerate([*attribute.categories, None])
    ]
    definitions = [
        (attribute.number, json.dumps(attribute.definition))
        for attribute in record.attributes
        if attribute.definition
    ]
    if record.deductions:  # any literal can be in a rule that follows from the prime ones
        needed = dict(enumerate(record.rules.literals, 1))
    else:
        needed = record.rules.used_literals
    literals = [
        (number, literal.attribute.number, code, literal.negated, None if place else str(literal))
        for number, literal in needed.items()
        for place, code in enumerate(literal.coefficient)
    ]
    return {
        "guha_categories": _columns(
            categories, "attribute_no", "attribute", "category_no", "category", "row_count"
        ),
        "guha_definitions": _columns(definitions, "attribute_no", "definition"),
        "guha_literals": _columns(
            literals, "literal_no", "attribute_no", "category_no", "negated", "text"
        ),
        "guha_inputs": _columns([(path,) for path in record.inputs], "path"),
        "guha_giveaways": _columns(record.giveaways, "attribute", "target", "explained"),
    }


def _rules(record: Record) -> dict[str, Columns]:
    """The tables that hold the rules."""
    rules = record.rules
    deductions = record.deductions
    if not len(rules) and not record.attributes:  # it may have stopped before it had a miner
        return {}
    cedents = numbered_cedents([rules, deductions.left_out] if deductions else [rules])
    identities = {"rule_key": rules.keys} | cedents.numbers[0]
    tables = {"guha_cedents": cedents.rows}
    tables |= registry.named(record.procedure).storage.rows(rules, identities)
    if tests := _tests(rules):
        tables["guha_tests"] = {"rule_key": rules.keys} | tests
    if listed := record.short_list:
        tables["guha_short_lists"] = {
            "rule_key": rules.keys[listed.rules],
            "finding_no": listed.finding_no,
            "copy_no": listed.copy_no,
        }
    if deductions:
        left_out = deductions.left_out
        tables["guha_deductions"] = {
            "rule_key": left_out.keys,
            **cedents.numbers[1],
            "law": left_out.law,
            "premise_key": left_out.premise_key,
            "prime_key": left_out.prime_key,
        }
        tables["guha_improving"] = deductions.improving
    return tables


def _tests(rules: RuleSet) -> Columns:
    columns = {
        "p_value": rules.p_value,
        "adjusted_p_value": rules.adjusted_p_value,
        "confirmed": rules.confirmed,
    }
    columns |= {f"holdout_{name}": column for name, column in rules.on_holdout.items()}
    return {name: column for name, column in columns.items() if column is not None}


def _columns(rows: Sequence[tuple[object, ...]], *names: str) -> Columns:
    """Of numbers or of texts."""
    if not rows:
        return {}
    kinds = {int: np.int64, bool: np.int64, float: np.float64}
    return {
        name: np.array(values, kinds.get(type(values[0]), object))
        for name, values in zip(names, zip(*rows, strict=True), strict=True)
    }
