"""An engine from outside the package, which `toy:///FILE` reaches.

SQLite does its work, but it speaks a dialect of its own, and refuses the usual spelling of each
thing that it spells otherwise. So any such spelling that sqlguha does not take from the dialect
makes a query fail.
"""

import re
import sqlite3

from sqlguha.engines.database import Abilities, Database, no_table
from sqlguha.engines.dialect import Dialect, Typed
from sqlguha.engines.registry import Connector

FOREIGN = re.compile(r'\blimit\b|::|\||%|"|\bcast\(')
TYPES = {int: ("integer", "BIGINT"), float: ("float", "DOUBLE"), str: ("text", "VARCHAR")}


class ToyDialect(Dialect):
    quotes = ("[", "]")

    def constant(self, value):
        return repr(value) if isinstance(value, float) else super().constant(value)

    def limited(self, query, rows):
        return f"{query} keep {rows} rows"

    def widened(self, sql):
        return f"({sql})"

    def as_text(self, sql):
        return f"spell({sql})"

    def bitwise_or(self, operands):
        return f"any_bits({', '.join(operands)})"

    def remainder(self, dividend, divisor):
        return f"left_over({dividend}, {divisor})"


def any_bits(*numbers):
    bits = 0
    for number in numbers:
        bits |= number
    return bits


class Toy(Database):
    dialect = ToyDialect()
    abilities = Abilities()
    faults = (sqlite3.Error,)

    def __init__(self, address):
        file = address.text.removeprefix("toy:///")
        self.description = "the toy database"
        self._connection = sqlite3.connect(f"file:{file}?mode=ro", uri=True)
        self._connection.create_function("any_bits", -1, any_bits)
        self._connection.create_function("left_over", 2, lambda number, by: number % by)
        self._connection.create_function("spell", 1, lambda x: None if x is None else str(x))

    def _run(self, sql):
        without_comments = re.sub("--.*", "", sql)
        if foreign := FOREIGN.search(without_comments):
            raise sqlite3.Error(f"{foreign[0]} is no word of this language")
        return self._connection.execute(re.sub(r"keep (\d+) rows", r"limit \1", sql))

    def _fetch(self, sql):
        return self._run(sql).fetchall()

    def _stream(self, sql):
        yield self._fetch(sql)

    def table(self, name):
        tables = [table for (table,) in self.rows("select name from sqlite_master")]
        if name not in tables:
            raise no_table(name, name or "", tables)
        return self.dialect.name(name)

    def names(self, relation):
        with self.guarded():
            return [column for column, *_ in self._run(f"select * from {relation}").description]

    def types(self, relation, expressions, unknown):
        return [self._typed(relation, sql) for sql in expressions]

    def _typed(self, relation, sql):
        [(value,)] = self.first_rows(f"select {sql} from {relation} where {sql} is not null", 1)
        return Typed(sql, *TYPES[type(value)])

    def close(self):
        self._connection.close()


CONNECTOR = Connector(name="toy", dialect=Toy.dialect, connect=Toy, schemes=("toy",))
