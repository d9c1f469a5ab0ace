"""What several test modules share."""

import contextlib
import io
import os
import sys
from collections import defaultdict
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pytest

import sqlguha
from sqlguha.cli.app import main

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.data
SEEDS = int(os.environ.get("SQLGUHA_TEST_SEEDS", "1"))
"""Multiplies the number of random cases."""


def frame(rows):
    return pa.table({name: pa.array([row[name] for row in rows], pa.string()) for name in rows[0]})


def stored_clauses(run):
    """{rule id: {role: {clause: literals}}} from the views."""
    clauses = defaultdict(lambda: defaultdict(lambda: defaultdict(set)))
    for rule_id, role, clause, attribute, negated, categories in run.sql(
        "select rule_id, role, clause, attribute, negated, list(category)"
        " from rule_literals group by all"
    ).fetchall():
        clauses[rule_id][role][clause].add((attribute, negated, frozenset(categories)))
    return clauses


def stored_rules(run):
    """{(antecedent, succedent, condition): table} from the views, in the oracle's form."""
    clauses = stored_clauses(run)
    found = {
        tuple(
            frozenset(map(frozenset, clauses[rule_id][role].values()))
            for role in ("antecedent", "succedent", "condition")
        ): tuple(table)
        for rule_id, *table in run.sql("select rule_id, a, b, c, d from rules").fetchall()
    }
    assert len(found) == len(run)
    return found


def tables(run):
    """{rule text: table}"""
    return {rule: tuple(t) for rule, *t in run.sql("select rule, a, b, c, d from rules").fetchall()}


def simple_task(antecedent="x", succedent="y", **keys):
    return {
        "antecedent": {"literals": [antecedent]},
        "succedent": {"literals": [succedent]},
        **keys,
    }


def of_table(a, b, c, d):
    """Rows on which x(1) ⇒ y(1) has the given table, and a task for that one rule."""
    data = pa.table(
        {"x": [1] * (a + b) + [0] * (c + d), "y": [1] * a + [0] * b + [1] * c + [0] * d}
    )
    task = simple_task(
        {"attribute": "x", "categories": [1]},
        {"attribute": "y", "categories": [1]},
        attributes={"x": {"order": [0, 1]}, "y": {"order": [0, 1]}},
    )
    return data, task


def categories_of(source, spec=None, column="x", **source_keys):
    """[(category, rows)] of one attribute; the last entry counts its unknowns."""
    task = simple_task(column, column, source=source_keys)
    if spec is not None:
        task["attributes"] = {column: spec}
    run = sqlguha.mine(task, source=source)
    return run.sql("select category, row_count from categories order by position").fetchall()


def problems(task, source=None):
    """{key: message} of a task that must be refused."""
    with pytest.raises(sqlguha.TaskError) as caught:
        sqlguha.mine(task, source=source)
    return dict(caught.value.problems)


def cli(folder, *arguments):
    """The exit status, standard output and standard error of a command run in a folder."""
    out = io.StringIO()
    err = io.StringIO()
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch.object(sys, "argv", ["sqlguha", *map(str, arguments)]),
        mock.patch("signal.signal"),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return stop.value.code, out.getvalue(), err.getvalue()
