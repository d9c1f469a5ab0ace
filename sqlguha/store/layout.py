"""What the tables and views of a store are called on a server, and their types there.

    in a file                         on a server, after the store's prefix
    table guha_rules                  table guha_rules
    view rules                        table guha_all_rules, and the view rules on top
    table guha_toy, of an extension   table guha_added_toy

So the name alone tells that a table is an extension's, even where that is not registered.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from duckdb.sqltypes import DuckDBPyType

from sqlguha.store import views
from sqlguha.store.hosts import Host
from sqlguha.store.schema import INTERNAL_PREFIX, Columns

COPY_PREFIX = "guha_all_"
ADDED_PREFIX = "guha_added_"
ServerType = sa.types.TypeEngine[Any]
_TEXT = sa.Text().with_variant(sa.Text(1 << 24), "mysql", "mariadb")
_PLAIN_TYPES: dict[str, ServerType] = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), sa.BigInteger()),
    **dict.fromkeys(("float", "double"), sa.Double()),
    "boolean": sa.Boolean(),
    "varchar": _TEXT,
}
"""Those of DuckDB's types whose values every driver takes as they are."""
_RULE_IDS = ("rule_id", "premise_id", "prime_id")


def is_sent_as_text(kind: DuckDBPyType) -> bool:
    return kind.id not in _PLAIN_TYPES


def is_view(relation: str) -> bool:
    return not relation.startswith(INTERNAL_PREFIX)


@dataclass(frozen=True)
class Layout:
    """A `relation` is a table or a view, by the name that it has in a file."""

    host: Host
    dialect: sa.Dialect
    schema: str | None
    prefix: str

    def quote(self, identifier: str) -> str:
        return self.dialect.identifier_preparer.quote_identifier(identifier)

    def _qualified(self, identifier: str) -> str:
        if self.schema:
            return f"{self.quote(self.schema)}.{self.quote(identifier)}"
        return self.quote(identifier)

    def table(self, relation: str) -> str:
        """The table that holds a relation's rows."""
        if is_view(relation):
            return self.prefix + COPY_PREFIX + relation
        if relation in views.added_tables():
            return self.prefix + ADDED_PREFIX + relation.removeprefix(INTERNAL_PREFIX)
        return self.prefix + relation

    def view(self, relation: str) -> str:
        return self.prefix + relation

    def quoted_table(self, relation: str) -> str:
        return self._qualified(self.table(relation))

    def quoted_view(self, relation: str) -> str:
        return self._qualified(self.view(relation))

    def definition(self, relation: str, columns: Columns) -> sa.Table:
        """With its index. Every column may be NULL, so any can be added to a filled table."""
        typed = [
            sa.Column(column, _server_type(relation, column, kind))
            for column, kind in columns.items()
        ]
        table = sa.Table(self.table(relation), sa.MetaData(schema=self.schema), *typed)
        table.dialect_kwargs.update(self.host.table_options(self.dialect))
        keys = [table.c[key] for key in ("run_id", "rule_id") if key in columns]
        if keys:
            sa.Index(f"{table.name}_key", *keys)  # the index joins the table of its columns
        return table


def _server_type(relation: str, column: str, kind: DuckDBPyType) -> ServerType:
    if column in _RULE_IDS:
        return sa.String(17)
    if kind.id in _PLAIN_TYPES:
        return _PLAIN_TYPES[kind.id]
    if not is_view(relation):
        return _TEXT  # only DuckDB reads it, and text comes back unchanged from every engine
    if kind.id == "decimal":
        sizes = {name: size for name, size in kind.children if isinstance(size, int)}
        return sa.Numeric(sizes["precision"], sizes["scale"])
    if kind.id == "hugeint":
        return sa.Numeric(39, 0)
    if kind.id == "timestamp":
        return sa.DateTime()
    return _TEXT


def duckdb_type(kind: ServerType) -> str:
    """The way back, for the copy of a view whose query is not known here."""
    if isinstance(kind, sa.BigInteger):
        return "bigint"
    if isinstance(kind, sa.Boolean | sa.Integer):  # MySQL keeps a Boolean as a small integer
        return "boolean"
    if isinstance(kind, sa.Float | sa.Numeric):
        return "double"
    if isinstance(kind, sa.DateTime):
        return "timestamp"
    return "varchar"
