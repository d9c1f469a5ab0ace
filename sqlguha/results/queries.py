"""The query that counts a stored rule's table in its source."""

from dataclasses import replace
from itertools import permutations, product
from math import prod
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import InputError
from sqlguha.logic.rules import ROLES
from sqlguha.procedures.base import TableSql
from sqlguha.procedures.figuring import FiguresSql, RuleSql
from sqlguha.quantifiers import fillings
from sqlguha.render.formats import printable
from sqlguha.render.words import Cedents, cedents_of
from sqlguha.results.judging import task_of
from sqlguha.results.predicates import Predicates
from sqlguha.results.reopening import reopened
from sqlguha.store.loading import StoredRun

_ALWAYS = "1 = 1"
_MOST_COLUMNS = 1_600
"""PostgreSQL selects at most 1,664, and SQLite 2,000."""
_REACHES = {
    "a": "coalesce(x, 1) = 1 and coalesce(y, 1) = 1",
    "b": "coalesce(x, 1) = 1 and coalesce(y, 0) = 0",
    "c": "coalesce(x, 0) = 0 and coalesce(y, 1) = 1",
    "d": "coalesce(x, 0) = 0 and coalesce(y, 0) = 0",
    "-": "z is null",
}
"""The rows that some filling puts in each cell, or in none. x, y and z are the three cedents."""


class FilledIn(NamedTuple):
    """A rule whose stored table is a worst or best case."""

    cells: Array
    """Its raw cells, of shape (3, 3, 2, 1)."""
    table: Array


def query_of(run: StoredRun, source: object, filled_in: FilledIn | None) -> str:
    """The `run` has one rule."""
    with reopened(run, run.names_in(), source) as (engine, opened, request):
        predicates = Predicates.of(run, engine, opened, request, rows=False)
        remarks, dialect, values = opened.recipe()
        if predicates.needs_lists and not dialect.has_lists:
            raise InputError(
                "No query can be given for a database whose baskets are listed in one cell, as "
                "its SQL cannot split them. Mine a table with a row for each id and item, with "
                "--basket ID,ITEM."
            )
        name = "vals"
        while name in values.casefold():  # SQLite would take a table of that name for the query
            name += "_"
        relation = name if name == "vals" else f"{name} vals"
        predicates = replace(predicates, dialect=dialect, vals=relation)
        remarks = [*remarks, "; ".join(predicates.legend())]
        if run.holdout_rows:
            remarks.append("It counts the holdout too, which the stored figures leave out.")
        comments = "".join(f"-- {printable(line)}\n" for line in remarks)
        query = _counting_query(predicates, cedents_of(run.rules, 0), filled_in)
        return f"{comments}with {name} as (\n{values}\n)\n{query}"


def sides(predicates: Predicates, cedents: Cedents) -> list[TableSql]:
    """The tests of each of a rule's tables.

    The condition also keeps out the rows that the run's whole rule does not count, even if
    `cedents` lack some of its literals.
    """
    tests = {role: predicates.cedent(clauses) for role, clauses in cedents.items()}
    antecedent, succedent, condition = (tests.get(role, _ALWAYS) for role in ROLES)
    limits = predicates.counted()
    if cedents["condition"] or not limits:
        limits = [condition, *limits]
    plain = TableSql(antecedent, succedent, " and ".join(limits))
    return predicates.run.procedure.tables_sql(plain, tests)


def figures_of(predicates: Predicates, cedents: Cedents) -> FiguresSql | None:
    """None if the rule's figures are only counts."""
    run = predicates.run
    table = sides(predicates, cedents)[0]
    rule = RuleSql(
        task=task_of(run),
        dialect=predicates.dialect,
        antecedent=table.antecedent,
        condition=table.condition,
        measured={name: one.sql for name, one in predicates.measured.items()},
        subjects={name: run.attributes[name].categories for name in run.subjects},
        among=predicates.categories,
    )
    return run.procedure.figures_sql(rule)


def _counting_query(predicates: Predicates, cedents: Cedents, filled_in: FilledIn | None) -> str:
    """One row for each table, or for each cell if a row could not hold them."""
    run = predicates.run
    relation = predicates.relation()
    if figures := figures_of(predicates, cedents):
        return figures.query(relation)
    tables = sides(predicates, cedents)
    if filled_in and any(attribute.unknown for attribute in run.attributes.values()):
        return _filling_query(relation, tables[0], run.missing, filled_in)
    if prod(len(run.attributes[name].categories) for name in run.subjects) > _MOST_COLUMNS:
        return _cell_by_cell(predicates, [table.condition for table in tables])
    is_fourfold = "succedent" in cedents
    counts = [f"{count} as {name}" for name, count in _cells(predicates, is_fourfold).items()]
    queries = []
    for number, table in enumerate(tables, 1):
        rows = f"{relation}\nwhere {table.condition}"
        if is_fourfold:
            values = _truth(x=table.antecedent, y=table.succedent)
            rows = f"(select\n{values}\nfrom {rows}) truth"
        columns = ",\n    ".join([f"{number} as side", *counts] if len(tables) > 1 else counts)
        queries.append(f"select\n    {columns}\nfrom {rows}")
    if len(queries) == 1:
        return queries[0]
    return "\nunion all\n".join(queries) + "\norder by side"


def _truth(**tests: str) -> str:
    """Columns that are 1, 0 or NULL, as some tests are true, false or unknown."""
    return ",\n".join(
        f"    case when {test} then 1\n        when not ({test}) then 0 end as {name}"
        for name, test in tests.items()
    )


def _axes(predicates: Predicates) -> list[list[str]]:
    """For each attribute of a histogram or table, the test for each of its categories."""
    run = predicates.run
    axes = []
    for name in run.subjects:
        categories = run.attributes[name].categories
        axes.append([f"({predicates.categories(name, [category])})" for category in categories])
    return axes


def _cells(predicates: Predicates, is_fourfold: bool) -> dict[str, str]:
    """The name of each cell of a table, and the aggregate that counts it."""
    tests = {}
    if is_fourfold:
        for name, (x, y) in zip("abcd", product("10", "10"), strict=True):
            tests[name] = f"x = {x} and y = {y}"
    elif predicates.run.subjects:
        for cell in product(*(enumerate(axis, 1) for axis in _axes(predicates))):
            name = "n" + "_".join(str(position) for position, _ in cell)
            tests[name] = " and ".join(test for _, test in cell)
    else:
        return {"n": "count(*)"}
    return {name: f"count(case when {test} then 1 end)" for name, test in tests.items()}


def _cell_by_cell(predicates: Predicates, conditions: list[str]) -> str:
    """`conditions` has the rows of each side."""
    axes = _axes(predicates)
    names = ["category_no", "column_no"][: len(axes)]
    positions = []
    for name, axis in zip(names, axes, strict=True):
        cases = "".join(f"\n        when {test} then {n}" for n, test in enumerate(axis, 1))
        positions.append(f"    case{cases}\n    end as {name}")
    selected = ",\n".join(positions)
    rows = "\nunion all\n".join(
        f"select {side} as side,\n{selected}\nfrom {predicates.relation()}\nwhere {condition}"
        for side, condition in enumerate(conditions, 1)
    )
    keys = ", ".join(["side", *names])
    in_a_cell = " and ".join(f"{name} is not null" for name in names)
    return (
        "-- A row for each cell that is not empty. Categories go by their position, from 1.\n"
        f"select {keys}, count(*) as n\nfrom (\n{rows}\n) cells\n"
        f"where {in_a_cell}\ngroup by {keys}\norder by {keys}"
    )


def _filling_query(relation: str, rule: TableSql, missing: str, stored: FilledIn) -> str:
    """Each row goes to the first cell that it can reach, in the order that gives the stored table.

    Where the verdict rests on sharing some rows among cells, their number is a constant.
    """

    def shortfall(order: str) -> Array:
        return np.asarray(stored.table - np.ravel(fillings.corner(stored.cells, order)))

    usual = fillings.WORST if missing == "secured" else fillings.BEST
    orders = [usual, *map("".join, permutations("abcd-"))]
    order = min(orders, key=lambda tried: np.abs(shortfall(tried)).sum())
    values = _truth(x=rule.antecedent, y=rule.succedent, z=rule.condition)
    routes = "".join(f"\n        when {_REACHES[cell]} then '{cell}'" for cell in order)
    aggregates = []
    for cell, moved in zip("abcd", shortfall(order).tolist(), strict=True):
        added = f" {moved:+}" if moved else ""
        aggregates.append(f"count(case when cell = '{cell}' then 1 end){added} as {cell}")
    counts = ",\n    ".join(aggregates)
    shared = ""
    if shortfall(order).any():
        shared = "\n-- The added numbers share out such rows as they were when mined."
    return (
        f"-- A row with unknown values goes where the {missing} verdict puts it.{shared}\n"
        f"select\n    {counts}\nfrom (\n    select case{routes}\n    end as cell\n"
        f"from (select\n{values}\nfrom {relation}) truth\nwhere coalesce(z, 1) = 1) cells"
    )
