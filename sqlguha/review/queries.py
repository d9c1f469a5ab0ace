"""The query that counts a stored rule's table in its source."""

from collections.abc import Mapping, Sequence
from itertools import permutations, product

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.literals import Literal
from sqlguha.quantifiers import fillings
from sqlguha.review.predicates import Predicates

Cedents = Mapping[str, Sequence[Sequence[Literal]]]
_REACHES = {
    "a": "coalesce(x, 1) = 1 and coalesce(y, 1) = 1",
    "b": "coalesce(x, 1) = 1 and coalesce(y, 0) = 0",
    "c": "coalesce(x, 0) = 0 and coalesce(y, 1) = 1",
    "d": "coalesce(x, 0) = 0 and coalesce(y, 0) = 0",
    "-": "z is null",
}


def sides(predicates: Predicates, cedents: Cedents) -> list[dict[str, str]]:
    """The antecedent, succedent and condition of each of a rule's tables."""
    sql = {role: predicates.cedent(clauses) for role, clauses in cedents.items()}
    plain = {role: sql.get(role, "1 = 1") for role in ("antecedent", "succedent", "condition")}
    if "first_set" in sql:
        sets = sql["first_set"], sql.get("second_set", f"not ({sql['first_set']})")
        return [plain | {"condition": f"{plain['condition']} and {own}"} for own in sets]
    if "antecedent_before" in sql:
        return [
            plain | {r: f"{plain[r]} and {sql[f'{r}_{when}']}" for r in ("antecedent", "succedent")}
            for when in ("before", "after")
        ]
    if predicates.run.procedure == "uic":
        return [plain | {"condition": f"{plain['condition']} and {plain['antecedent']}"}, plain]
    return [plain]


def counting_query(
    predicates: Predicates, cedents: Cedents, stored: tuple[Array, Array] | None
) -> str:
    """One row for each table. `stored` has a 4ft rule's raw cells and its filled-in table."""
    run, relation, tables = predicates.run, predicates.relation(), sides(predicates, cedents)
    if (
        stored
        and run.missing in ("secured", "optimistic")
        and any(a.unknown for a in run.attributes.values())
    ):
        return _filled_in(relation, tables[0], run.missing, *stored)
    queries = []
    for number, table in enumerate(tables, 1):
        rows = f"{relation}\nwhere {table['condition']}"
        if not (run.pairs or run.subjects):
            values = _truth(table, x="antecedent", y="succedent")
            rows = f"(select\n{values}\nfrom {rows}) truth"
        counts = [
            f"count(case when {test} then 1 end) as {name}"
            for name, test in _cells(predicates).items()
        ]
        columns = ",\n    ".join([f"{number} as side"] * (len(tables) > 1) + counts)
        queries.append(f"select\n    {columns}\nfrom {rows}")
    return "\nunion all\n".join(queries) + "\norder by side" * (len(tables) > 1)


def _truth(table: Mapping[str, str], **roles: str) -> str:
    """Columns that are 1, 0 or NULL, as some cedents are true, false or unknown."""
    return ",\n".join(
        f"    case when {table[role]} then 1\n        when not ({table[role]}) then 0 end as {name}"
        for name, role in roles.items()
    )


def _cells(predicates: Predicates) -> dict[str, str]:
    run = predicates.run
    if run.pairs:
        return {
            "n": " and ".join(f"{predicates.measured[c].sql} is not null" for c in run.pairs[0])
        }
    if not run.subjects:
        return {
            cell: f"x = {i} and y = {j}"
            for cell, (i, j) in zip("abcd", product("10", "10"), strict=True)
        }
    axes = (
        enumerate(
            [f"({predicates.categories(name, [c])})" for c in run.attributes[name].categories], 1
        )
        for name in run.subjects
    )
    return {
        "n" + "_".join(str(n) for n, _ in cell): " and ".join(test for _, test in cell)
        for cell in product(*axes)
    }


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
    order = min(orders, key=lambda own: np.abs(shortfall(own)).sum())
    values = _truth(rule, x="antecedent", y="succedent", z="condition")
    routes = "".join(f"\n        when {_REACHES[cell]} then '{cell}'" for cell in order)
    counts = ",\n    ".join(
        f"count(case when cell = '{cell}' then 1 end){f' {moved:+}' if moved else ''} as {cell}"
        for cell, moved in zip("abcd", shortfall(order).tolist(), strict=True)
    )
    shared = "\n-- The added numbers share out such rows as they were when mined." * bool(
        shortfall(order).any()
    )
    return (
        f"-- A row with unknown values goes where the {missing} verdict puts it.{shared}\n"
        f"select\n    {counts}\nfrom (\n    select case{routes}\n    end as cell\n"
        f"from (select\n{values}\nfrom {relation}) truth\nwhere coalesce(z, 1) = 1) cells"
    )
