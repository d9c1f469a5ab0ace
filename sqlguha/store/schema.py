"""The store's format: recognising it, creating it and bringing it up to date.

Format n is the tables that the first n scripts of `sql/migrations` make. The views hold no rows,
and are made anew after the last script. Only DuckDB runs any of this, for files and servers.

An extension, which is a procedure or a measure registered from outside, has no format number. Its
tables are made wherever they are missing, and while it is registered the views are always made
anew. Where it is not registered, they are left as they are.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import cache, lru_cache
from typing import NamedTuple

from duckdb.sqltypes import DuckDBPyType

from sqlguha.engines.local import Session, connect
from sqlguha.errors import InputError
from sqlguha.procedures import registry
from sqlguha.quantifiers import measures
from sqlguha.resources import bundled
from sqlguha.store import views

Columns = dict[str, DuckDBPyType]
INTERNAL_PREFIX = "guha_"
"""Starts the name of every table, and of the views that are not for users."""
FORMAT_TABLE = "guha_format"


@cache
def scripts(folder: str) -> dict[str, str]:
    """The text of each file in a folder of `sql`, by its name, in order."""
    files = sorted((bundled("sql") / folder).glob("*.sql"))
    return {file.stem: file.read_text("utf-8") for file in files}


def ready_made_queries() -> dict[str, str]:
    return scripts("queries")


def current_format() -> int:
    return len(scripts("migrations"))


def _migrations(after: int, up_to: int | None = None) -> str:
    return "\n".join(list(scripts("migrations").values())[after:up_to])


def _has_extensions() -> bool:
    return bool(views.added_tables() or registry.added() or measures.added())


# Recognising a store


class Catalog(NamedTuple):
    """What a DuckDB database holds."""

    version: int
    """Its format, or 0 if it is empty."""
    tables: set[str]

    @property
    def is_empty(self) -> bool:
        return self.version == 0

    def is_up_to_date(self) -> bool:
        return self.version == current_format() and not _has_extensions()


def catalog_of(session: Session, label: str) -> Catalog:
    """Of the session's default database. Refuses one that is neither empty nor a store."""
    relations = session.rows(
        "select table_name, false from duckdb_tables() where database_name = current_database()"
        " union all select view_name, true from duckdb_views()"
        " where database_name = current_database() and not internal"
    )
    if not relations:
        return Catalog(0, set())
    table_names = {relation for relation, is_view in relations if not is_view}
    if FORMAT_TABLE not in table_names:
        raise InputError(f"{label} is a database, but not a sqlguha store. Choose another store.")
    [version] = session.row(f"select max(version) from {FORMAT_TABLE}")
    check_format(version, label)
    return Catalog(version, table_names)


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


# Creating a store, and bringing it up to date


def create_tables(session: Session, version: int) -> None:
    """Make a format's tables, empty, in the session's default database."""
    session.run(_migrations(0, version))


def create_views(session: Session) -> None:
    for view, query in views.queries().items():
        session.run(f"create or replace view {view} as {query}")


def _create_added_tables(session: Session, except_for: Collection[str] = ()) -> None:
    for table, columns in views.added_tables().items():
        # By this prefix a run is deleted from the table even where its procedure is unknown.
        if not table.startswith(INTERNAL_PREFIX):
            raise ValueError(f"The name of the table {table} must start with {INTERNAL_PREFIX}.")
        if table not in except_for:
            session.run(f"create table if not exists {table} ({columns})")


def _run_migrations(session: Session, version: int) -> None:
    if version < current_format():
        mark = f"insert into {FORMAT_TABLE} values ({current_format()})"
        session.run(f"{_migrations(version)}\n{mark}")


def migrate(session: Session, version: int, with_views: bool = True) -> None:
    """Apply the migrations after `version`, add the extensions' tables, and make the views."""
    if version == current_format() and not _has_extensions():
        return
    _run_migrations(session, version)
    _create_added_tables(session)
    if with_views:
        create_views(session)


def bring_up_to_date(session: Session, label: str) -> None:
    """Make the session's default database, a store or empty, ready to take a run."""
    catalog = catalog_of(session, label)
    if not catalog.is_up_to_date():
        migrate(session, catalog.version, with_views=False)
        create_views(session)


def bring_up_to_date_in_memory(session: Session, catalog: Catalog) -> None:
    """For a file that is only read: what it lacks is made in memory, and hides what it has."""
    if catalog.is_up_to_date():
        return
    [store] = session.row("select current_database()")
    migrated = names_migrated(catalog.version) & set(_tables_of_runs(catalog.tables))
    for table in (FORMAT_TABLE, *migrated):
        session.run(f"create table memory.{table} as from {table}")
    session.run(f"set search_path = 'memory.main,{store}.main'")
    _run_migrations(session, catalog.version)
    _create_added_tables(session, except_for=catalog.tables)
    create_views(session)


# The columns of the tables and views, as DuckDB finds them in an empty store


def table_columns(version: int) -> dict[str, Columns]:
    """The tables that hold runs in a format. Each has a column `run_id`."""
    return _columns_made_by(_migrations(0, version))


def added_table_columns() -> dict[str, Columns]:
    """The tables that the registered extensions add to any format."""
    added = views.added_tables()
    if not added:
        return {}
    statements = [f"create table {table} ({columns});" for table, columns in added.items()]
    return _columns_made_by("\n".join(statements))


def view_columns() -> dict[str, Columns]:
    """The views that users rely on, in the current format and with the registered extensions."""
    definitions = [_migrations(0), *views.added_tables().items(), *views.queries().items()]
    return _view_columns(tuple(definitions))


@cache
def _columns_made_by(script: str) -> dict[str, Columns]:
    with scratch_session() as session:
        session.run(script)
        tables = [table for (table,) in session.rows("select table_name from duckdb_tables()")]
        return {table: session.types(f"from {table}") for table in _tables_of_runs(tables)}


@lru_cache(maxsize=1)
def _view_columns(definitions: tuple[object, ...]) -> dict[str, Columns]:
    """`definitions` are only the key of the cache, by which it notices a registration."""
    with scratch_session() as session:
        migrate(session, 0)
        return {view: session.types(f"from {view}") for view in public_views(session)}


def _tables_of_runs(tables: Collection[str]) -> list[str]:
    internal = {table for table in tables if table.startswith(INTERNAL_PREFIX)}
    return sorted(internal - {FORMAT_TABLE})


@contextmanager
def scratch_session() -> Iterator[Session]:
    """An empty database in memory."""
    with closing(connect()) as connection:
        yield Session(connection)


# What a query rests on


def words_in(sql: str) -> set[str]:
    """Among them is the name of every table, view and column that the SQL spells out.

    >>> sorted(words_in("select lift from Rules"))
    ['from', 'lift', 'rules', 'select']
    """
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
    names: set[str] = set()
    for line in _migrations(version).splitlines():
        if not line.lstrip().startswith("--"):
            names |= words_in(line)
    return names
