"""What a server store holds, and how its runs come into DuckDB in the current format."""

from collections.abc import Collection

from sqlguha.engines.local import Session
from sqlguha.engines.spelling import name
from sqlguha.errors import InputError, listing
from sqlguha.store import schema
from sqlguha.store.layout import ADDED_PREFIX, COPY_PREFIX
from sqlguha.store.link import Link

_FIRST_FORMAT = 3
"""Of server stores. It lacks the tables that the queries of `sql/recovery` give back."""
_OF_ALL_PROCEDURES = "rule_literals"
"""The view to which every procedure adds rows."""


def tables() -> dict[str, schema.Columns]:
    """Those of the current format, and of the registered extensions."""
    return schema.table_columns(schema.current_format()) | schema.added_table_columns()


def relations() -> dict[str, schema.Columns]:
    """All that an up-to-date server store holds of a run."""
    return tables() | schema.view_columns()


class Contents:
    """A server store as it was found. Refuses one that is of a newer format, or someone else's."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.names = link.names()
        """Of all tables and views in the store's schema, as the server spells them."""
        self.version = self._format()
        self._recoveries: dict[str, str] = {}
        if self.version == _FIRST_FORMAT:
            self._recoveries = schema.scripts("recovery")
        self.tables = schema.table_columns(self.version).keys() - self._recoveries.keys()
        """Those that a server holds in the store's format."""

    def _format(self) -> int:
        """A store that has no mark yet may have been begun in any format."""
        if not self.has(schema.FORMAT_TABLE):
            self._refuse_if_taken(relations())
            return _FIRST_FORMAT
        marks = self._link.layout.quoted_table(schema.FORMAT_TABLE)
        version = max(self._link.numbers(f"select version from {marks}"), default=_FIRST_FORMAT)
        schema.check_format(version, self._link.label)
        return version

    def has(self, relation: str) -> bool:
        return self._link.layout.table(relation) in self.names

    def runs(self) -> list[int]:
        if not self.has("runs"):
            return []
        runs = self._link.layout.quoted_table("runs")
        return self._link.numbers(f"select run_id from {runs} order by run_id")

    def views(self) -> set[str]:
        """The public views, with those of procedures that are not registered here."""
        layout = self._link.layout
        copied = self._named_after(COPY_PREFIX)
        return {view for view in copied if layout.view(view) in self.names}

    def _named_after(self, start: str) -> set[str]:
        """The rest of each name that begins with the store's prefix and `start`."""
        start = self._link.layout.prefix + start
        return {taken.removeprefix(start) for taken in self.names if taken.startswith(start)}

    def underivable_views(self, known: Collection[str]) -> set[str]:
        """The views that only their copies can give, since a procedure is not registered here.

        `known` are the views whose queries are at hand.
        """
        unknown = self.views().difference(known)
        if not unknown:
            return set()
        return unknown | {_OF_ALL_PROCEDURES}

    def holding_runs(self) -> list[str]:
        """Every relation that may have rows of a run, whatever is registered here."""
        added = {ADDED_PREFIX + table for table in self._named_after(ADDED_PREFIX)}
        candidates = self.tables | added | self.views() | schema.view_columns().keys()
        return sorted(relation for relation in candidates if self.has(relation))

    def changing(self) -> set[str]:
        """The tables of the current format that the server lacks, or that a migration names."""
        current = schema.table_columns(schema.current_format()).keys()
        return (current - self.tables) | (current & schema.names_migrated(self.version))

    def check_room(self) -> None:
        """Refuse if something of the user's has a name that the store is about to take.

        An upgrade that was cut short leaves empty tables, and no view without its table.
        """
        wanted = [view for view in schema.view_columns() if not self.has(view)]
        for table, columns in schema.table_columns(schema.current_format()).items():
            if table not in self.tables and not self._is_left_over(table, columns):
                wanted.append(table)
        self._refuse_if_taken(wanted)

    def _is_left_over(self, table: str, columns: schema.Columns) -> bool:
        if not self.has(table) or not set(self._link.columns(table)) <= columns.keys():
            return False
        any_row = f"select 1 from {self._link.layout.quoted_table(table)} limit 1"
        return not self._link.numbers(any_row)

    def _refuse_if_taken(self, wanted: Collection[str]) -> None:
        layout = self._link.layout
        needed = {*map(layout.table, wanted), *map(layout.view, wanted)}
        taken = sorted(present for present in self.names if present.lower() in needed)
        if not taken:
            return
        if self.has(schema.FORMAT_TABLE):
            remedy = "The store now needs that name. Rename yours, or choose another store."
        else:
            remedy = "Add ?schema=guha or ?prefix=guha_ to the store's URL."
        raise InputError(
            f"{self._link.label} has {listing(taken)} already, which sqlguha did not make. {remedy}"
        )

    def load(self, session: Session, runs: Collection[int], tables: Collection[str]) -> None:
        """Make an empty database a store of the current format, and fill at least `tables`.

        The rows go into tables of the server's format, and then through a file's migrations.
        """
        wanted = set(tables)
        migrated = schema.names_migrated(self.version)
        if wanted & migrated:  # a migration may fill one table from another
            wanted |= migrated
        recoveries = {table: query for table, query in self._recoveries.items() if table in wanted}
        for query in recoveries.values():
            wanted |= schema.words_in(query)

        schema.create_tables(session, self.version)
        of_format = schema.table_columns(self.version)
        for table in sorted(wanted & self.tables):
            self._link.download(table, list(of_format[table]), runs, session, table)
        for table, query in recoveries.items():
            self._recover(session, runs, table, query)
        schema.migrate(session, self.version, with_views=False)
        for table, columns in schema.added_table_columns().items():
            if table in wanted and self.has(table):
                self._link.download(table, list(columns), runs, session, table)

    def _recover(self, session: Session, runs: Collection[int], table: str, query: str) -> None:
        """Fill a table that the server lacks, by a query on its copies of the views."""
        words = schema.words_in(query)
        copies = sorted(word for word in words if word.startswith(COPY_PREFIX))
        for copy in copies:
            view = copy.removeprefix(COPY_PREFIX)
            columns = [column for column in self._link.columns(view) if column in words]
            texts = ", ".join(f"{name(column)} varchar" for column in columns)
            session.run(f"create table {copy} ({texts})")
            self._link.download(view, columns, runs, session, copy)
        session.run(f"insert into {table} by name from ({query})")
        for copy in copies:
            session.run(f"drop table {copy}")

    def load_copy(self, session: Session, runs: Collection[int], view: str) -> None:
        """Make a table of a view's name, and fill it from the server's copy of that view."""
        types = self._link.types(view)
        columns = ", ".join(f"{name(column)} {kind}" for column, kind in types.items())
        session.run(f"create table {name(view)} ({columns})")
        if runs:
            self._link.download(view, list(types), runs, session, view)
