"""The store's format: recognising it, creating it and bringing it up to date.

Format n is what the first n scripts of `sql/migrations` make. The views hold no rows, and are made
anew from `sql/views` after the last script. Only DuckDB runs any of this, for files and servers.
"""

import re
from collections.abc import Mapping
from contextlib import closing
from functools import cache

from duckdb.sqltypes import DuckDBPyType

from sqlguha.engines.local import Session, connect
from sqlguha.errors import InputError
from sqlguha.resources import bundled
from sqlguha.store import views

Columns = dict[str, DuckDBPyType]
FORMAT_TABLE = "guha_format"


@cache
def scripts(folder: str) -> dict[str, str]:
    """The text of each file in a folder of `sql`, by its name, in order."""
    files = sorted((bundled("sql") / folder).glob("*.sql"))
    return {file.stem: file.read_text("utf-8") for file in files}


def _migrations(after: int, up_to: int | None = None) -> str:
    return "\n".join(list(scripts("migrations").values())[after:up_to])


def current_format() -> int:
    return len(scripts("migrations"))


def format_of(session: Session, label: str) -> int:
    """The format of the session's default database; 0 if it is empty. Refuses anything else."""
    tables = session.rows(
        "select table_name from duckdb_tables() where database_name = current_database()"
        " union all select view_name from duckdb_views()"
        " where database_name = current_database() and not internal"
    )
    if not tables:
        return 0
    if (FORMAT_TABLE,) not in tables:
        raise InputError(f"{label} is a database, but not a sqlguha store. Choose another store.")
    version: int = session.row(f"select max(version) from {FORMAT_TABLE}")[0]
    check_format(version, label)
    return version


def check_format(version: int, label: str) -> None:
    if version > current_format():
        raise InputError(
            f"{label} has store format {version}, and this sqlguha knows formats up to "
            f"{current_format()}. Upgrade sqlguha, or choose another store."
        )


def public_views(session: Session) -> list[str]:
    """The names of the views that users rely on."""
    query = "select view_name from duckdb_views() where not internal and view_name not like 'guha%'"
    return sorted({view for (view,) in session.rows(query)})


def _tables_of_runs(session: Session) -> list[str]:
    found = session.rows(
        "select table_name from duckdb_tables() where database_name = current_database()"
        f" and starts_with(table_name, 'guha_') and table_name <> '{FORMAT_TABLE}' order by 1"
    )
    return [table for (table,) in found]


@cache
def table_columns(version: int) -> dict[str, Columns]:
    """The tables that hold runs in a format. Each has a column `run_id`."""
    with closing(connect()) as connection:
        session = Session(connection)
        create_tables(session, version)
        return {table: session.types(f"from {table}") for table in _tables_of_runs(session)}


@cache
def view_columns() -> dict[str, Columns]:
    """The views that users rely on, in the current format."""
    with closing(connect()) as connection:
        session = Session(connection)
        migrate(session, 0)
        return {view: session.types(f"from {view}") for view in public_views(session)}


def words_in(sql: str) -> set[str]:
    """Among them is the name of every table, view and column that the SQL spells out."""
    return set(re.findall(r"\w+", sql.lower()))


def names_behind(query: str) -> set[str]:
    """The words of a query and of every view that it rests on, and so all the tables it reads."""
    names = words_in(query)
    for view, body in reversed(views.queries().items()):
        if view in names:
            names |= words_in(body)
    return names


def names_migrated(version: int) -> set[str]:
    """The words of the migrations after a format, and so all the tables they read or change."""
    return words_in(re.sub("(?m)^ *--.*", "", _migrations(version)))


def with_views(query: str, tables: Mapping[str, str] | None = None, keyed: bool = False) -> str:
    """A query that needs no stored view. `tables` are queries that stand in for some tables.

    If `keyed`, a `rule_id` is the rule's key, which is much quicker than its text.
    """
    queries = {**(tables or {}), **views.queries(keyed)}
    named = ", ".join(f"{relation} as ({body})" for relation, body in queries.items())
    return f"with {named} {query}"


def create_tables(session: Session, version: int) -> None:
    """Make a format's tables, empty, in the session's default database."""
    session.run(_migrations(0, version))


def create_views(session: Session) -> None:
    for view, query in views.queries().items():
        session.run(f"create or replace view {view} as {query}")


def migrate(session: Session, version: int, with_views: bool = True) -> None:
    """Apply the migrations after `version`, then make the views anew."""
    if version == current_format():
        return
    session.run(f"{_migrations(version)}\ninsert into {FORMAT_TABLE} values ({current_format()})")
    if with_views:
        create_views(session)


def migrate_in_memory(session: Session, version: int) -> None:
    """For a file that is only read: migrate copies of the tables concerned, which hide its own."""
    if version == current_format():
        return
    [store] = session.row("select current_database()")
    concerned = names_migrated(version).intersection(_tables_of_runs(session))
    for table in (FORMAT_TABLE, *concerned):
        session.run(f"create table memory.{table} as from {table}")
    session.run(f"set search_path = 'memory.main,{store}.main'")
    migrate(session, version)


def ready_made_queries() -> dict[str, str]:
    return scripts("queries")
