"""What a server store holds, and how its runs come into DuckDB in the current format."""

from collections.abc import Collection

from sqlguha.engines.local import Session
from sqlguha.engines.spelling import name
from sqlguha.errors import InputError, listing
from sqlguha.store import schema
from sqlguha.store.layout import COPY_PREFIX
from sqlguha.store.link import Link

_FIRST_FORMAT = 3
"""Of server stores. It lacked the tables that the queries of `sql/recovery` give back."""


def relations() -> dict[str, schema.Columns]:
    """All that a server store of the current format holds of a run."""
    return schema.table_columns(schema.current_format()) | schema.view_columns()


class Contents:
    """A server store as it was found. Refuses one that is of a newer format, or someone else's."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.names = link.names()
        self.version = _FIRST_FORMAT
        """A store that has no mark yet may have been begun in any format."""
        if self.has(schema.FORMAT_TABLE):
            marks = link.layout.quoted_table(schema.FORMAT_TABLE)
            self.version = link.run(f"select max(version) from {marks}").scalar() or _FIRST_FORMAT
            schema.check_format(self.version, link.label)
        else:
            self._refuse(self._taken(relations()))
        self._recoveries = schema.scripts("recovery") if self.version == _FIRST_FORMAT else {}
        self.tables = schema.table_columns(self.version).keys() - self._recoveries.keys()
        """Those that a server holds in the store's format."""

    def has(self, relation: str) -> bool:
        return self._link.layout.table(relation) in self.names

    def _taken(self, wanted: Collection[str]) -> list[str]:
        layout = self._link.layout
        needed = {*map(layout.table, wanted), *map(layout.view, wanted)}
        return [found for found in self.names if found.lower() in needed]

    def _refuse(self, taken: list[str]) -> None:
        if not taken:
            return
        remedy = "Add ?schema=guha or ?prefix=guha_ to the store's URL."
        if self.has(schema.FORMAT_TABLE):
            remedy = "The store now needs that name. Rename yours, or choose another store."
        raise InputError(
            f"{self._link.label} has {listing(sorted(taken))} already, which sqlguha did not "
            f"make. {remedy}"
        )

    def check_room(self) -> None:
        """Refuse if something of the user's has a name that the current format adds.

        An upgrade that was cut short leaves empty tables, and no view without its table.
        """
        foreign = [view for view in schema.view_columns() if not self.has(view)]
        for table, columns in schema.table_columns(schema.current_format()).items():
            if table not in self.tables and not self._is_left_over(table, columns):
                foreign.append(table)
        self._refuse(self._taken(foreign))

    def _is_left_over(self, table: str, columns: schema.Columns) -> bool:
        if not self.has(table) or not set(self._link.columns(table)) <= columns.keys():
            return False
        any_row = f"select 1 from {self._link.layout.quoted_table(table)} limit 1"
        return self._link.run(any_row).scalar() is None

    def runs(self) -> list[int]:
        if not self.has("runs"):
            return []
        query = f"select run_id from {self._link.layout.quoted_table('runs')} order by run_id"
        return list(self._link.run(query).scalars())

    def changing(self) -> set[str]:
        """The tables of the current format that the server lacks, or that a migration names."""
        current = schema.table_columns(schema.current_format()).keys()
        return (current - self.tables) | (current & schema.names_migrated(self.version))

    def load(self, session: Session, runs: Collection[int], tables: Collection[str]) -> None:
        """Make an empty database a store of the current format, and fill at least `tables`.

        The rows go into tables of the server's format, and then through a file's migrations.
        """
        wanted = set(tables)
        migrated = schema.names_migrated(self.version)
        if wanted & migrated:
            wanted |= migrated
        recoveries = {table: query for table, query in self._recoveries.items() if table in wanted}
        wanted |= schema.words_in("\n".join(recoveries.values()))
        schema.create_tables(session, self.version)
        for table in sorted(wanted & self.tables):
            columns = list(schema.table_columns(self.version)[table])
            self._link.download(table, columns, runs, session, table)
        for table, query in recoveries.items():
            self._recover(session, runs, table, query)
        schema.migrate(session, self.version, views=False)

    def _recover(self, session: Session, runs: Collection[int], table: str, query: str) -> None:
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
