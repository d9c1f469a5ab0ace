"""The query that counts a stored rule's table in its source."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations, product
from math import prod
from typing import Any

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.dialect import DUCKDB
from sqlguha.errors import InputError
from sqlguha.quantifiers import fillings
from sqlguha.render.formats import printable
from sqlguha.render.words import Cedents, cedents_of
from sqlguha.results.predicates import Predicates
from sqlguha.results.reopening import reopened
from sqlguha.store.loading import StoredRun

_MOST_COLUMNS = 1_600
"""PostgreSQL selects at most 1,664, and SQLite 2,000."""
_REACHES = {
    "a": "coalesce(x, 1) = 1 and coalesce(y, 1) = 1",
    "b": "coalesce(x, 1) = 1 and coalesce(y, 0) = 0",
    "c": "coalesce(x, 0) = 0 and coalesce(y, 1) = 1",
    "d": "coalesce(x, 0) = 0 and coalesce(y, 0) = 0",
    "-": "z is null",
}


def query_of(run: StoredRun, source: Any, stored: tuple[Array, Array] | None) -> str:
    """The `run` has one rule. `stored` has a 4ft rule's raw cells and its filled-in table."""
    with reopened(run, run.names_in(), source) as (engine, opened, request):
        predicates = Predicates.of(run, engine, opened, request, rows=False)
        remarks, dialect, values = opened.recipe()
        if predicates.lists and dialect is not DUCKDB:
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
        legend = [f"{e.wanted.sql} is {attribute}" for attribute, e in predicates.encodings.items()]
        legend += [f"{flag} is {item}" for item, (flag, _) in predicates.items.items()]
        legend += [f"{one.sql} is {column}" for column, one in predicates.measured.items()]
        remarks = [*remarks, "; ".join(legend)]
        if run.holdout_rows:
            remarks.append("It counts the holdout too, which the stored figures leave out.")
        comments = "".join(f"-- {printable(line)}\n" for line in remarks)
        query = _counting_query(predicates, cedents_of(run.rules, 0), stored)
        return f"{comments}with {name} as (\n{values}\n)\n{query}"


def sides(predicates: Predicates, cedents: Cedents) -> list[dict[str, str]]:
    """The antecedent, succedent and condition of each of a rule's tables.

    The condition also keeps out the rows that the run's whole rule does not count, even if
    `cedents` lack some of its literals.
    """
    sql = {role: predicates.cedent(clauses) for role, clauses in cedents.items()}
    plain = {role: sql.get(role, "1 = 1") for role in ("antecedent", "succedent", "condition")}
    tests = predicates.counted()
    if cedents["condition"] or not tests:
        tests = [plain["condition"], *tests]
    condition = plain["condition"] = " and ".join(tests)
    if "first_set" in sql:
        sets = sql["first_set"], sql.get("second_set", f"not ({sql['first_set']})")
        return [plain | {"condition": f"{condition} and {member}"} for member in sets]
    if "antecedent_before" in sql:
        return [
            plain | {r: f"{plain[r]} and {sql[f'{r}_{when}']}" for r in ("antecedent", "succedent")}
            for when in ("before", "after")
        ]
    if predicates.run.procedure == "uic":
        return [plain | {"condition": f"{condition} and {plain['antecedent']}"}, plain]
    return [plain]


def _counting_query(
    predicates: Predicates, cedents: Cedents, stored: tuple[Array, Array] | None
) -> str:
    """One row for each table, or for each cell if a row could not hold them."""
    run = predicates.run
    relation = predicates.relation()
    tables = sides(predicates, cedents)
    has_blanks = any(attribute.unknown for attribute in run.attributes.values())
    if stored and has_blanks and run.missing in ("secured", "optimistic"):
        return _filled_in(relation, tables[0], run.missing, *stored)
    if prod(len(run.attributes[name].categories) for name in run.subjects) > _MOST_COLUMNS:
        return _cell_by_cell(predicates, [table["condition"] for table in tables])
    counts = [f"{count} as {name}" for name, count in _cells(predicates).items()]
    queries = []
    for number, table in enumerate(tables, 1):
        rows = f"{relation}\nwhere {table['condition']}"
        if not (run.pairs or run.subjects):
            values = _truth(table, x="antecedent", y="succedent")
            rows = f"(select\n{values}\nfrom {rows}) truth"
        columns = ",\n    ".join([f"{number} as side", *counts] if len(tables) > 1 else counts)
        queries.append(f"select\n    {columns}\nfrom {rows}")
    if len(queries) == 1:
        return queries[0]
    return "\nunion all\n".join(queries) + "\norder by side"


def _truth(table: Mapping[str, str], **roles: str) -> str:
    """Columns that are 1, 0 or NULL, as some cedents are true, false or unknown."""
    return ",\n".join(
        f"    case when {table[role]} then 1\n        when not ({table[role]}) then 0 end as {name}"
        for name, role in roles.items()
    )


def _axes(predicates: Predicates) -> list[list[str]]:
    """For each attribute of a histogram or table, the test for each of its categories."""
    run = predicates.run
    return [
        [f"({predicates.categories(name, [c])})" for c in run.attributes[name].categories]
        for name in run.subjects
    ]


def _cells(predicates: Predicates) -> dict[str, str]:
    """The name of each cell of a table, and the aggregate that counts it."""
    if predicates.run.pairs:
        return {"n": "count(*)"}
    tests = {}
    if predicates.run.subjects:
        for cell in product(*(enumerate(axis, 1) for axis in _axes(predicates))):
            name = "n" + "_".join(str(position) for position, _ in cell)
            tests[name] = " and ".join(test for _, test in cell)
    else:
        for name, (x, y) in zip("abcd", product("10", "10"), strict=True):
            tests[name] = f"x = {x} and y = {y}"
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


def _filled_in(
    relation: str, rule: Mapping[str, str], missing: str, cells: Array, table: Array
) -> str:
    """Each row goes to the first cell that it can reach, in the order that gives the stored table.

    Where the verdict rests on sharing some rows among cells, their number is a constant.
    """

    def shortfall(order: str) -> Array:
        return np.asarray(table - np.ravel(fillings.corner(cells, order)))

    usual = fillings.WORST if missing == "secured" else fillings.BEST
    orders = [usual, *map("".join, permutations("abcd-"))]
    order = min(orders, key=lambda tried: np.abs(shortfall(tried)).sum())
    values = _truth(rule, x="antecedent", y="succedent", z="condition")
    routes = "".join(f"\n        when {_REACHES[cell]} then '{cell}'" for cell in order)
    counts = ",\n    ".join(
        f"count(case when cell = '{cell}' then 1 end){f' {moved:+}' if moved else ''} as {cell}"
        for cell, moved in zip("abcd", shortfall(order).tolist(), strict=True)
    )
    shared = ""
    if shortfall(order).any():
        shared = "\n-- The added numbers share out such rows as they were when mined."
    return (
        f"-- A row with unknown values goes where the {missing} verdict puts it.{shared}\n"
        f"select\n    {counts}\nfrom (\n    select case{routes}\n    end as cell\n"
        f"from (select\n{values}\nfrom {relation}) truth\nwhere coalesce(z, 1) = 1) cells"
    )
