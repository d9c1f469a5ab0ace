"""The store's views: those of `sql/views`, and those that procedures bring."""

import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from sqlguha.procedures import registry, viewing
from sqlguha.quantifiers.measures import SQL_MARGINS, sql_columns
from sqlguha.resources import bundled

if TYPE_CHECKING:
    from sqlguha.procedures.base import Procedure

_STORED_IN_FORMAT_3 = ("phi", "chi_square")
"""For pairs of tables it kept every measure. These differ in the last digit if worked out anew."""


def queries() -> dict[str, str]:
    """The query of each view, in the order in which they rest on each other."""
    views = common() | {"rule_literals": _rule_literals()}
    for procedure in registry.every():
        if procedure.listing.view not in views:
            views[procedure.listing.view] = procedure.view_query()
    return views


def inlined(
    query: str, procedure: "Procedure", tables: Mapping[str, str] | None = None, keyed: bool = False
) -> str:
    """A query on one procedure's rules, rewritten to need no stored view.

    `tables` are queries that stand in for some tables. If `keyed`, a `rule_id` is the rule's key,
    which is much quicker than its text.
    """
    views = common() | {procedure.listing.view: procedure.view_query()}
    needed = []
    text = query
    for view, body in reversed(views.items()):
        if re.search(rf"\b{view}\b", text):
            needed.append((view, body.replace(viewing.RULE_ID, "rule_key") if keyed else body))
            text += f"\n{body}"
    relations = [*(tables or {}).items(), *reversed(needed)]
    named = ", ".join(f"{relation} as ({body})" for relation, body in relations)
    return f"with {named} {query}"


def added_tables() -> dict[str, str]:
    """The columns, as in CREATE TABLE, of each table that no migration makes."""
    tables: dict[str, str] = {}
    for procedure in registry.added():
        tables.update(procedure.storage.added_tables)
    return tables


def common() -> dict[str, str]:
    """Those that procedures may build on."""
    return _from_files() | {"guha_measured": _measured_fourfolds()}


def _measured_fourfolds() -> str:
    columns = ["run_id, rule_key, side, a, b, c, d"]
    for name, sql in sql_columns().items():
        if name in _STORED_IN_FORMAT_3:
            sql = f"coalesce({name}, {sql})"
        columns.append(f"{sql} as {name}")
    return f"select {', '.join(columns)} from (select *, {SQL_MARGINS} from guha_fourfolds)"


@cache
def _from_files() -> dict[str, str]:
    files = sorted((bundled("sql") / "views").glob("*.sql"))
    text = "\n".join(file.read_text("utf-8") for file in files)
    return dict(re.findall(r"(?ms)^create or replace view (\w+) as\s(.*?);$", text))


def _rule_literals() -> str:
    roles_by_table = {one.storage.table: one.storage.roles for one in registry.every()}
    cedents = []
    for table, roles in roles_by_table.items():
        names = ", ".join(f"'{role}'" for role in roles)
        numbers = ", ".join(f"{role}_no" for role in roles)
        cedents.append(
            f"select run_id, rule_key, unnest([{names}]) as role, unnest([{numbers}]) as cedent_no"
            f" from {table}"
        )
    of_every_table = "\n    union all ".join(cedents)
    return f"""select
    run_id, {viewing.RULE_ID} as rule_id, role, attribute, negated, category, clause
from (
    {of_every_table}
) roles
join guha_cedents using (run_id, cedent_no)
join guha_literals using (run_id, literal_no)
join guha_categories using (run_id, attribute_no, category_no)"""
