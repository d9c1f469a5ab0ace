"""Creating a server store, and bringing it up to date.

Tables, columns and views are only ever added, and before any row changes. MySQL commits each such
step, but what they leave is still a whole store of its old format, and a later run does the rest.
The rows and the mark of the format then change in one transaction.
"""

from contextlib import closing

import sqlalchemy as sa
from duckdb.sqltypes import INTEGER

from sqlguha.engines.local import Session, connect
from sqlguha.store import schema
from sqlguha.store.contents import Contents, relations
from sqlguha.store.layout import is_view
from sqlguha.store.link import Link
from sqlguha.store.waiting import Notice


def bring_up_to_date(link: Link, contents: Contents) -> None:
    """The link must hold the writers' lock."""
    contents.check_room()
    is_old = contents.version < schema.current_format()
    with link.notice.if_slow():
        _add_definitions(link, contents, is_old)
    if not is_old:
        return
    notice = Notice(
        f"Bringing the store {link.label} up to date. This is done once, and takes about as long "
        "as storing its runs took."
    )
    with notice.if_slow():
        for run_id in contents.runs():
            _rewrite(link, contents, run_id)
    marks = link.layout.quoted_table(schema.FORMAT_TABLE)
    link.run(f"insert into {marks} (version) values ({schema.current_format()})")


def _add_definitions(link: Link, contents: Contents, is_old: bool) -> None:
    layout = link.layout
    if layout.schema and layout.schema not in sa.inspect(link.connection).get_schema_names():
        link.connection.execute(sa.schema.CreateSchema(layout.schema))
    # The table of the format comes first, as it says that the others are sqlguha's.
    for relation, columns in {schema.FORMAT_TABLE: {"version": INTEGER}, **relations()}.items():
        table = layout.definition(relation, columns)
        if not contents.has(relation):
            table.create(link.connection)
        elif is_old:
            _complete(link, relation, table)
        if is_view(relation):
            _add_view(link, relation, layout.view(relation) in contents.names, is_old)


def _complete(link: Link, relation: str, table: sa.Table) -> None:
    present = link.columns(relation)
    for column in table.columns:
        if column.name not in present:
            added = sa.schema.CreateColumn(column).compile(link.connection)
            link.run(f"alter table {link.layout.quoted_table(relation)} add column {added}")
    for index in table.indexes:
        index.create(link.connection, checkfirst=True)


def _add_view(link: Link, view: str, exists: bool, is_old: bool) -> None:
    layout = link.layout
    definition = f"view {layout.quoted_view(view)} as select * from {layout.quoted_table(view)}"
    if not exists:
        link.run(f"create {definition}")
    elif is_old and layout.engine != "sqlite":
        # Only SQLite expands the star at each query. Replacing keeps grants and dependent views.
        link.run(f"create or replace {definition}")


def _rewrite(link: Link, contents: Contents, run_id: int) -> None:
    """Any view may have changed, so all are worked out anew."""
    with closing(connect()) as connection:
        session = Session(connection)
        contents.load(session, [run_id], relations())
        schema.create_views(session)
        changing = contents.changing()
        for relation, columns in relations().items():
            if is_view(relation) or relation in changing:
                link.delete(relation, [run_id])
                link.upload(relation, columns, session, run_id)
