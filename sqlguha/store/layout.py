"""What the tables and views of a store are called on a server, and their types there.

A table keeps its name, after the store's prefix. The rows of a view such as `rules` lie in the
table `guha_all_rules`, with a view of the public name on top.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from duckdb.sqltypes import DuckDBPyType

from sqlguha.store.schema import Columns

COPY_PREFIX = "guha_all_"
_TEXT = sa.Text().with_variant(sa.Text(1 << 24), "mysql", "mariadb")
_PLAIN_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), sa.BigInteger()),
    **dict.fromkeys(("float", "double"), sa.Double()),
    "boolean": sa.Boolean(),
    "varchar": _TEXT,
}
_RULE_IDS = ("rule_id", "premise_id", "prime_id")


def is_sent_as_text(kind: DuckDBPyType) -> bool:
    return kind.id not in _PLAIN_TYPES


def is_view(relation: str) -> bool:
    return not relation.startswith("guha_")


@dataclass(frozen=True)
class Layout:
    dialect: sa.Dialect
    schema: str | None
    prefix: str

    @property
    def engine(self) -> str:
        return self.dialect.name.replace("mariadb", "mysql")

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
        return self.prefix + relation

    def view(self, relation: str) -> str:
        return self.prefix + relation

    def quoted_table(self, relation: str) -> str:
        return self._qualified(self.table(relation))

    def quoted_view(self, relation: str) -> str:
        return self._qualified(self.view(relation))

    def definition(self, relation: str, columns: Columns) -> sa.Table:
        """With its index. Every column may be NULL, so any can be added to a filled table."""
        table = sa.Table(
            self.table(relation),
            sa.MetaData(schema=self.schema),
            *(sa.Column(name, _type(relation, name, kind)) for name, kind in columns.items()),
            **self._options(),
        )
        keys = [table.c[key] for key in ("run_id", "rule_id") if key in columns]
        if keys:
            sa.Index(f"{table.name}_key", *keys)
        return table

    def _options(self) -> dict[str, Any]:
        if self.engine != "mysql":
            return {}
        # The default collations would merge categories.
        is_mariadb = getattr(self.dialect, "is_mariadb", False)
        collation = "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"
        return {f"{self.dialect.name}_engine": "InnoDB", f"{self.dialect.name}_collate": collation}


def _type(relation: str, column: str, kind: DuckDBPyType) -> sa.types.TypeEngine[Any]:
    if column in _RULE_IDS:
        return sa.String(17)
    if kind.id in _PLAIN_TYPES:
        return _PLAIN_TYPES[kind.id]
    if not is_view(relation):
        return _TEXT  # only DuckDB reads it, and text comes back unchanged from every engine
    if kind.id == "decimal":
        sizes: dict[str, Any] = dict(kind.children)
        return sa.Numeric(sizes["precision"], sizes["scale"])
    if kind.id == "hugeint":
        return sa.Numeric(39, 0)
    if kind.id == "timestamp":
        return sa.DateTime()
    return _TEXT
