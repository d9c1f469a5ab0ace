"""The store's format: recognising it, creating it and bringing it up to date."""

import re
from collections.abc import Mapping
from functools import cache

from sqlguha.db.engine import Session
from sqlguha.errors import InputError
from sqlguha.resources import bundled

_RULE_ID = "printf('r%016x', rule_key)"


@cache
def _scripts(folder: str) -> list[str]:
    return [file.read_text("utf-8") for file in sorted((bundled("sql") / folder).glob("*.sql"))]


def current_format() -> int:
    return len(_scripts("migrations"))


def format_of(session: Session, label: str) -> int:
    """The format of the session's default database; 0 if it is empty. Refuses anything else."""
    tables = session.rows(
        "select table_name from duckdb_tables() where database_name = current_database()"
        " union all select view_name from duckdb_views()"
        " where database_name = current_database() and not internal"
    )
    if not tables:
        return 0
    if ("guha_format",) not in tables:
        raise InputError(f"{label} is a database, but not a sqlguha store. Choose another store.")
    version: int = session.row("select max(version) from guha_format")[0]
    check_format(version, label)
    return version


def check_format(version: int, label: str) -> None:
    if version > current_format():
        raise InputError(
            f"{label} has store format {version}, and this sqlguha knows formats up to "
            f"{current_format()}. Upgrade sqlguha, or choose another store."
        )


def views(session: Session) -> list[str]:
    """The names of the views that users rely on."""
    query = "select view_name from duckdb_views() where not internal and view_name not like 'guha%'"
    return sorted(view for (view,) in session.rows(query))


@cache
def _bodies() -> dict[str, str]:
    """The query of each view, in the order in which they rest on each other."""
    return dict(
        re.findall(r"(?ms)^create or replace view (\w+) as\s(.*?);$", "".join(_scripts("views")))
    )


def with_views(query: str, tables: Mapping[str, str] | None = None, keyed: bool = False) -> str:
    """A query that needs no stored view. `tables` are queries that stand in for some tables.

    If `keyed`, a `rule_id` is the rule's key, which is much quicker than its text.
    """
    named = ", ".join(f"{own} as ({body})" for own, body in {**(tables or {}), **_bodies()}.items())
    return f"with {named.replace(_RULE_ID, 'rule_key') if keyed else named} {query}"


def pretend_migrated(session: Session, version: int) -> None:
    """For a store that is only read: later tables, empty, and today's views, all temporary."""
    if version < current_format():
        scripts = "\n".join([*_scripts("migrations")[version:], *_scripts("views")])
        session.run(re.sub(r"(?m)^create (or replace )?", r"\g<0>temp ", scripts))


def migrate(session: Session, version: int, views: bool = True) -> None:
    """Apply the migrations after `version`, then make the views anew."""
    if version < current_format():
        stamp = f"insert into guha_format values ({current_format()})"
        session.run(
            "\n".join([*_scripts("migrations")[version:], *_scripts("views") * views, stamp])
        )


def ready_made_queries() -> dict[str, str]:
    files = sorted((bundled("sql") / "queries").glob("*.sql"))
    return {file.stem: file.read_text("utf-8") for file in files}
