"""Creating a server store, and bringing it up to date with the format and the extensions.

Tables, columns and views are only ever added, and before any row changes. MySQL commits each such
step, but what they leave is still a whole store of its old format, and a later run does the rest.
The rows and the mark of the format then change in one transaction.
"""

from collections.abc import Collection, Mapping

import sqlalchemy as sa
from duckdb.sqltypes import INTEGER

from sqlguha.quantifiers import measures
from sqlguha.store import schema
from sqlguha.store.contents import Contents, relations
from sqlguha.store.layout import is_view
from sqlguha.store.link import Link
from sqlguha.store.waiting import Notice


def bring_up_to_date(link: Link, contents: Contents) -> None:
    """The link must hold the writers' lock."""
    contents.check_room()
    if contents.version < schema.current_format():
        _upgrade_format(link, contents)
    else:
        _add_extensions(link, contents)


def _upgrade_format(link: Link, contents: Contents) -> None:
    _add_definitions(link, contents, growing=relations())
    # Every view may have changed, so all are worked out anew, as far as that can be done here.
    views = schema.view_columns().keys()
    stale = contents.changing() | (views - contents.underivable_views(known=views))
    _rewrite(link, contents, dict.fromkeys(contents.runs(), stale))
    marks = link.layout.quoted_table(schema.FORMAT_TABLE)
    link.run(f"insert into {marks} (version) values ({schema.current_format()})")


def _add_extensions(link: Link, contents: Contents) -> None:
    """A new procedure has no earlier runs, but a new measure has a value for every rule.

    A run has no values of a measure if it was written where that was not registered.
    """
    measure_columns = _columns_of_added_measures()
    _add_definitions(link, contents, growing=measure_columns)
    stale: dict[int, set[str]] = {}
    for view, columns in measure_columns.items():
        unfilled = " or ".join(f"count({link.layout.quote(column)}) = 0" for column in columns)
        copy = link.layout.quoted_table(view)
        for run_id in link.numbers(f"select run_id from {copy} group by run_id having {unfilled}"):
            stale.setdefault(run_id, set()).add(view)
    _rewrite(link, contents, stale)


def _columns_of_added_measures() -> dict[str, list[str]]:
    """By the views that have any. For a rule with two tables, the names end in 1 and in 2."""
    names = {measure + side for measure in measures.added() for side in ("", "1", "2")}
    if not names:
        return {}
    return {
        view: sorted(names.intersection(columns))
        for view, columns in schema.view_columns().items()
        if not names.isdisjoint(columns)
    }


def _add_definitions(link: Link, contents: Contents, growing: Collection[str]) -> None:
    """Make what the store lacks. Only the `growing` relations are searched for missing columns."""
    layout = link.layout
    # The table of the format comes first, as it says that the others are sqlguha's.
    wanted = {schema.FORMAT_TABLE: {"version": INTEGER}, **relations()}
    with link.notice.if_slow():
        if layout.schema and layout.schema not in sa.inspect(link.connection).get_schema_names():
            link.connection.execute(sa.schema.CreateSchema(layout.schema))
        for relation, columns in wanted.items():
            table = layout.definition(relation, columns)
            if not contents.has(relation):
                table.create(link.connection)
            elif relation in growing:
                _add_columns(link, relation, table)
            if is_view(relation):
                exists = layout.view(relation) in contents.names
                _add_view(link, relation, exists, relation in growing)


def _add_columns(link: Link, relation: str, table: sa.Table) -> None:
    present = link.columns(relation)
    for column in table.columns:
        if column.name not in present:
            added = sa.schema.CreateColumn(column).compile(link.connection)
            link.run(f"alter table {link.layout.quoted_table(relation)} add column {added}")
    for index in table.indexes:
        index.create(link.connection, checkfirst=True)


def _add_view(link: Link, view: str, exists: bool, is_growing: bool) -> None:
    layout = link.layout
    definition = f"view {layout.quoted_view(view)} as select * from {layout.quoted_table(view)}"
    if not exists:
        link.run(f"create {definition}")
        return
    may_lag = is_growing and not layout.host.views_follow_tables
    if may_lag and link.shown_columns(view) != link.columns(view):
        link.run(f"create or replace {definition}")  # which keeps grants and dependent views


def _rewrite(link: Link, contents: Contents, stale: Mapping[int, Collection[str]]) -> None:
    """Work out anew some relations of each of some runs."""
    if not stale:
        return
    notice = Notice(
        f"Bringing the store {link.label} up to date. This is done once, and takes about as long "
        "as storing its runs took."
    )
    every_relation = relations()
    with notice.if_slow():
        for run_id, stale_relations in stale.items():
            with schema.scratch_session() as session:
                contents.load(session, [run_id], every_relation)
                schema.create_views(session)
                for relation, columns in every_relation.items():
                    if relation in stale_relations:
                        link.delete(relation, [run_id])
                        link.upload(relation, columns, session, run_id)
