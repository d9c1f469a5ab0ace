"""The store's views, and the tables that registered procedures add to it."""

import re

from sqlguha.resources import bundled


def queries(keyed: bool = False) -> dict[str, str]:
    """The query of each view, in the order in which they rest on each other.

    If `keyed`, a `rule_id` is the rule's key, which is much quicker than its text.
    """
    files = sorted((bundled("sql") / "views").glob("*.sql"))
    text = "\n".join(file.read_text("utf-8") for file in files)
    if keyed:
        text = text.replace("printf('r%016x', rule_key)", "rule_key")
    return dict(re.findall(r"(?ms)^create or replace view (\w+) as\s(.*?);$", text))


def added_tables() -> dict[str, str]:
    """The columns, as in CREATE TABLE, of each table that no migration makes."""
    return {}
