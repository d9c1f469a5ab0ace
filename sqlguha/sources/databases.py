"""A table or query in another database, counted there or copied out.

Its values are worked out by two nested queries, which the database runs whenever it is asked:

    select 1 as present, sqlguha_0 as v0, … from       -- `vals`: a column for each attribute
    (select nullif(…) as sqlguha_0, … from loans)      -- `cleaned`: unknown values are NULL
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import duckdb

from sqlguha.codes.remote import RemoteValues
from sqlguha.engines.copying import copy_columns
from sqlguha.engines.database import NO_TEXT, Database
from sqlguha.engines.dialect import Dialect, Typed, Values
from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import constant
from sqlguha.errors import DatabaseError, InputError, Problem, listing, refusal
from sqlguha.logic.times import MICROSECOND, as_time
from sqlguha.sources.base import Source, where_known
from sqlguha.sources.placement import Previewer, place
from sqlguha.sources.values import Wanted, take_date_part
from sqlguha.task.model import SourceSpec
from sqlguha.task.request import Request


class _Cleaned(NamedTuple):
    """The columns that are read, with NULL for every unknown value."""

    relation: str
    columns: dict[tuple[str, bool], Typed]
    """By the column's name in the source, and by whether it is wanted verbatim."""


class DatabaseSource(Source):
    """Values are always worked out by the database, so both ways of counting see the same ones."""

    def __init__(self, engine: Engine, spec: SourceSpec, database: Database) -> None:
        super().__init__(engine, spec)
        self._database = database
        self._dialect = database.dialect
        self._vals_query = ""
        self._is_pushing = False
        self._remarks = [f"For {database.description}."]
        self.reading["zones"] = {}  # every moment is read in UTC
        self.description = database.description
        if spec.table:
            self.description += f", {spec.table}"
        try:
            self._open()
            self.files = database.files(self._relation)
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        """Find the relation and its columns."""
        if self.spec.count_in == "source" and not self._database.abilities.can_count:
            message = 'sqlguha does not know this engine\'s SQL well enough. Use "local".'
            raise refusal("source.count_in", message)
        key = "source.table" if self.spec.query is None else "source.query"
        try:
            self._relation = self._table_or_query()
            self.columns = self._database.names(self._relation)
        except InputError as error:
            raise refusal(key, str(error)) from None
        except DatabaseError as error:
            raise refusal(key, f"cannot be read: {error.cause} Check it, and the rights.") from None
        repeated = {column for column in self.columns if self.columns.count(column) > 1}
        if repeated:
            raise refusal(key, f"gives {listing(repeated)} twice. Rename one with AS.")

    def _table_or_query(self) -> str:
        if self.spec.query is None:
            return self._database.table(self.spec.table)
        query = self.spec.query.strip().rstrip(";")
        if not _is_one_statement(query):
            raise InputError("is not a single SELECT. Sources are only ever read.")
        return f"({query}\n) source"  # the line break ends any comment

    def prefer_pushing(self) -> None:
        self._is_pushing = self._database.abilities.can_count

    def recipe(self) -> tuple[list[str], Dialect, str]:
        return self._remarks, self._dialect, self._vals_query

    def close(self) -> None:
        self._database.close()

    def values(self, request: Request, wanted: list[Wanted]) -> Values:
        """They are still in the database. `placed` says where they are to be counted."""
        cleaned = self._cleaned(wanted)
        selected = ["1 as present"]
        for number, one in enumerate(wanted):
            try:
                typed = self._value_for(one, cleaned)
            except ValueError as error:
                request.problems.append(Problem(one.key, str(error)))
                continue
            one.become(typed, f"v{number}")
            sql = "null" if typed.kind == "nested" else typed.sql
            selected.append(f"{sql} as {one.sql}")
        if any(one.sql_type == "TIMESTAMPTZ" for one in wanted):
            self._remarks.append("Set the session's time zone to UTC first.")
        self._vals_query = f"select {', '.join(selected)}\nfrom {cleaned.relation}"
        return self._in_database()

    def placed(self, request: Request, wanted: list[Wanted], preview: Previewer) -> Values:
        """What `values` made, where it is best counted: in the database, or in a copy here."""
        values = self._in_database()
        if self._is_pushing:
            return values
        made = [one for one in wanted if one.sql]
        count_in = "local" if request.problems else self.spec.count_in
        self.placement = place(values, made, count_in, bool(self.spec.basket), preview)
        if self.placement.count_in == "source":
            return values
        self._copy(values, made)
        return self.engine

    def _in_database(self) -> RemoteValues:
        return RemoteValues(self._database, f"({self._vals_query}) vals")

    def _value_for(self, wanted: Wanted, cleaned: _Cleaned) -> Typed:
        """Raises a ValueError that gives the remedy."""
        if wanted.spec.sql is None:
            typed = cleaned.columns[wanted.columns[0], wanted.verbatim]
        else:
            typed = self._expression(cleaned.relation, wanted.spec.sql)
        wanted.doubt = typed.doubt
        if wanted.spec.date_part:
            return take_date_part(RemoteValues(self._database, cleaned.relation), typed, wanted)
        return typed

    def _cleaned(self, wanted: Sequence[Wanted]) -> _Cleaned:
        missing = self.spec.missing_values
        used = {column for one in wanted for column in one.columns}
        read = [column for column in self.columns if column in used]
        names = [self._dialect.name(column) for column in read]
        types = self._database.types(self._relation, names, missing) if read else []
        selected = []
        columns: dict[tuple[str, bool], Typed] = {}
        for column, name, detected in zip(read, names, types, strict=True):
            stays_text = self.stays_text(column)
            typed = self._as_written(detected, name) if stays_text else detected
            readers = [one for one in wanted if column in one.columns]
            # A plain attribute reads the column in its comparable form, under an alias.
            for verbatim in sorted({one.verbatim for one in readers}):
                form = typed
                if verbatim and (typed.written or typed.doubt or typed.kind == "time"):
                    form = self._as_written(detected, name)
                alias = f"sqlguha_{len(columns)}"
                selected.append(f"{self._known(form, missing)} as {alias}")
                columns[column, verbatim] = replace(form, sql=alias)
            # An expression sees it with its own name and type.
            if any(one.spec.sql for one in readers):
                native = typed.sql if stays_text else name
                selected.append(f"{self._known(typed, missing, native)} as {name}")
        if not selected:
            selected.append("1 as one")
        return _Cleaned(f"(select {', '.join(selected)} from {self._relation}) cleaned", columns)

    def _expression(self, relation: str, sql: str) -> Typed:
        if not _is_one_statement(sql):
            raise ValueError('sql must be one expression, such as "2027 - birth_year".')
        try:
            [typed] = self._database.types(relation, [f"({sql}\n)"], ())
        except DatabaseError as error:
            raise ValueError(f"the database refuses the SQL: {error.cause}") from None
        if typed.written and typed.kind != "time":  # what the user made text stays text
            typed = Typed(typed.written, "text", "VARCHAR")
        return replace(typed, sql=self._known(typed, ()), doubt=None)

    def _as_written(self, typed: Typed, name: str) -> Typed:
        """A column as text."""
        if typed.sql_type == "VARCHAR" or typed.kind == "nested":
            return replace(typed, doubt=None)
        text = typed.sql if typed.sql_type == "BOOLEAN" else self._dialect.as_text(name)
        if self._dialect.not_a_number(typed):
            text = where_known(self._dialect, typed, (), text)
        return Typed(text, "text", "VARCHAR")

    def _known(self, typed: Typed, missing: Sequence[str], then: str = "") -> str:
        """As `where_known`, for times too, and for the texts of an engine that we do not know."""
        if typed.kind == "time":
            amounts = [as_time(text) for text in missing]
            missing = [str(amount // MICROSECOND) for amount in amounts if amount is not None]
        if typed.kind != "text" or self._database.abilities.can_count:
            return where_known(self._dialect, typed, missing, then)
        # No comparison with '' is safe: Oracle takes it for NULL, and ClickHouse for a bad UUID.
        value = then or typed.sql
        if typed.sql_type == "VARCHAR":
            value = f"nullif({value}, '')"
        markers = [self._dialect.constant(text) for text in missing if text]
        if not markers:
            return value
        text = self._dialect.as_text(typed.sql) if typed.sql_type == NO_TEXT else typed.sql
        return f"case when {text} not in ({', '.join(markers)}) then {value} end"

    def _copy(self, values: RemoteValues, wanted: Sequence[Wanted]) -> None:
        """Make the local view `vals`. Rows go through files, so that memory stays bounded."""
        file = constant(str(Path(self.engine.folder, "vals.parquet")))
        columns: dict[str, Typed] = {one.sql: one for one in wanted}
        if len(columns) < 2:  # with one column, a NULL would make an empty line
            columns["one"] = columns["two"] = Typed("1", "integer", "TINYINT")
        selected = ", ".join(map(self._dialect.readable, columns.values()))
        query = f"select {selected} from {values.vals}"
        # Parquet has no integer of 128 bits.
        to_parquet = _with_huge_integers_as("decimal(38, 0)", columns)
        from_parquet = _with_huge_integers_as("hugeint", columns)
        with copy_columns(self.engine, self._database, query, columns) as copied:
            self.engine.run(f"copy (select {to_parquet} from {copied}) to {file}")
        self.close()
        self.engine.run(f"create view vals as select {from_parquet} from read_parquet({file})")


def _with_huge_integers_as(sql_type: str, columns: Mapping[str, Typed]) -> str:
    """DuckDB's select list for the columns."""
    return ", ".join(
        f"{name}::{sql_type} as {name}" if column.sql_type == "HUGEINT" else name
        for name, column in columns.items()
    )


def _is_one_statement(sql: str) -> bool:
    """Whether it has no semicolon, other than in texts, names and comments."""
    text = sql.encode()  # the tokens' places count bytes
    return not any(text[start : start + 1] == b";" for start, _ in duckdb.tokenize(sql))
