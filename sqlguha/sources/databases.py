"""A table or query in another database, counted there or copied out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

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
from sqlguha.sources.placement import place
from sqlguha.sources.values import Wanted, take_date_part
from sqlguha.task.model import SourceSpec
from sqlguha.task.request import Request


class DatabaseSource(Source):
    """Values are always worked out by the database, so both ways of counting see the same ones."""

    def __init__(self, engine: Engine, spec: SourceSpec, database: Database) -> None:
        super().__init__(engine, spec)
        self._database, self._vals, self._pushing = database, "", False
        self._remarks = [f"For {database.description}."]
        self.reading["zones"] = {}  # every moment is read in UTC
        self.description = ", ".join(filter(None, [database.description, spec.table]))
        try:
            self._relation, self.columns = self._opened()
            self.files = database.files(self._relation)
        except BaseException:
            self.close()
            raise

    def _opened(self) -> tuple[str, list[str]]:
        database, query = self._database, self.spec.query
        key = "source.table" if query is None else "source.query"
        if self.spec.count_in == "source" and not database.can_count:
            message = 'sqlguha does not know this engine\'s SQL well enough. Use "local".'
            raise refusal("source.count_in", message)
        if query is not None and not _is_one_statement(query := query.strip().rstrip(";")):
            raise refusal(key, "is not a single SELECT. Sources are only ever read.")
        try:
            relation = database.table(self.spec.table) if query is None else f"({query}\n) source"
            columns = database.names(relation)
        except InputError as error:
            raise refusal(key, str(error)) from None
        except DatabaseError as error:
            raise refusal(key, f"cannot be read: {error.cause} Check it, and the rights.") from None
        if twice := {column for column in columns if columns.count(column) > 1}:
            raise refusal(key, f"gives {listing(twice)} twice. Rename one with AS.")
        return relation, columns

    def prefer_pushing(self) -> None:
        self._pushing = self._database.can_count

    def recipe(self) -> tuple[list[str], Dialect, str]:
        return self._remarks, self._database, self._vals

    def close(self) -> None:
        self._database.close()

    def values(self, request: Request, wanted: list[Wanted]) -> Values:
        database = self._database
        source, columns = self._cleaned(wanted)
        selected = ["1 as present"]
        for number, one in enumerate(wanted):
            try:
                if one.spec.sql is None:
                    typed = columns[one.columns[0], one.verbatim]
                else:
                    typed = self._expression(source, one.spec.sql)
                one.doubt = typed.doubt
                if one.spec.date_part:
                    typed = take_date_part(RemoteValues(database, source), typed, one)
            except ValueError as error:
                request.problems.append(Problem(one.key, str(error)))
                continue
            one.become(typed, f"v{number}")
            selected.append(f"{'null' if typed.kind == 'nested' else typed.sql} as {one.sql}")
        if any(one.sql_type == "TIMESTAMPTZ" for one in wanted):
            self._remarks.append("Set the session's time zone to UTC first.")
        self._vals = f"select {', '.join(selected)}\nfrom {source}"
        values = RemoteValues(database, f"({self._vals}) vals")
        if self._pushing:
            return values
        made = [one for one in wanted if one.sql]
        self.placement = place(
            values,
            made,
            "local" if request.problems else self.spec.count_in,
            bool(self.spec.basket),
        )
        if self.placement.count_in == "source":
            return values
        self._copy(values, made)
        return self.engine

    def _cleaned(self, wanted: Sequence[Wanted]) -> tuple[str, dict[tuple[str, bool], Typed]]:
        """A relation whose unknown values are NULL, and each column in it: typed, or verbatim."""
        database = self._database
        missing = self.spec.missing_values
        read = [c for c in self.columns if any(c in one.columns for one in wanted)]
        names = [database.name(column) for column in read]
        types = database.types(self._relation, names, missing) if read else []
        selected = []
        columns: dict[tuple[str, bool], Typed] = {}
        for column, name, found in zip(read, names, types, strict=True):
            is_text = self.stays_text(column)
            typed = self._as_written(found, name) if is_text else found
            users = [one for one in wanted if column in one.columns]
            # A plain column is read in its comparable form, and an expression sees its own type.
            for verbatim in sorted({one.verbatim for one in users}):
                is_name = verbatim and (typed.written or typed.doubt or typed.kind == "time")
                form = self._as_written(found, name) if is_name else typed
                alias = f"sqlguha_{len(columns)}"
                selected.append(f"{self._known(form, missing)} as {alias}")
                columns[column, verbatim] = replace(form, sql=alias)
            if any(one.spec.sql for one in users):
                native = typed.sql if is_text else name
                selected.append(f"{self._known(typed, missing, native)} as {name}")
        listed = ", ".join(selected) or "1 as one"
        return f"(select {listed} from {self._relation}) cleaned", columns

    def _expression(self, source: str, sql: str) -> Typed:
        if not _is_one_statement(sql):
            raise ValueError('sql must be one expression, such as "2027 - birth_year".')
        try:
            [typed] = self._database.types(source, [f"({sql}\n)"], ())
        except DatabaseError as error:
            raise ValueError(f"the database refuses the SQL: {error.cause}") from None
        if typed.written and typed.kind != "time":  # what the user made text stays text
            typed = Typed(typed.written, "text", "VARCHAR")
        return replace(typed, sql=self._known(typed, ()), doubt=None)

    def _as_written(self, typed: Typed, sql: str) -> Typed:
        """A column as text."""
        if typed.sql_type == "VARCHAR" or typed.kind == "nested":
            return replace(typed, doubt=None)
        text = typed.sql if typed.sql_type == "BOOLEAN" else self._database.as_text(sql)
        if self._database.not_a_number(typed):
            text = where_known(self._database, typed, (), text)
        return Typed(text, "text", "VARCHAR")

    def _known(self, typed: Typed, missing: Sequence[str], then: str = "") -> str:
        """As `where_known`, for times too, and for the texts of an engine that we do not know."""
        database = self._database
        if typed.kind == "time":
            amounts = (as_time(text) for text in missing)
            missing = [str(amount // MICROSECOND) for amount in amounts if amount is not None]
        if typed.kind != "text" or database.can_count:
            return where_known(database, typed, missing, then)
        # No comparison with '' is safe: Oracle takes it for NULL, and ClickHouse for a bad UUID.
        value = then or typed.sql
        if typed.sql_type == "VARCHAR":
            value = f"nullif({value}, '')"
        if listed := ", ".join(database.constant(text) for text in missing if text):
            text = database.as_text(typed.sql) if typed.sql_type == NO_TEXT else typed.sql
            value = f"case when {text} not in ({listed}) then {value} end"
        return value

    def _copy(self, values: RemoteValues, wanted: Sequence[Wanted]) -> None:
        """Through files, so that memory stays bounded however many rows there are."""
        database, file = self._database, constant(str(Path(self.engine.folder, "vals.parquet")))
        columns: dict[str, Typed] = {one.sql: one for one in wanted}
        # With one column, a NULL would make an empty line.
        if len(columns) < 2:
            columns |= {name: Typed("1", "integer", "TINYINT") for name in ("one", "two")}
        query = f"select {', '.join(map(database.readable, columns.values()))} from {values.vals}"
        huge = [name for name, column in columns.items() if column.sql_type == "HUGEINT"]

        def all_with(sql_type: str) -> str:  # Parquet has no integer of 128 bits
            return ", ".join(f"{n}::{sql_type} as {n}" if n in huge else n for n in columns)

        with copy_columns(self.engine, database, query, columns) as copied:
            self.engine.run(f"copy (select {all_with('decimal(38, 0)')} from {copied}) to {file}")
        self.close()
        self.engine.run(
            f"create view vals as select {all_with('hugeint')} from read_parquet({file})"
        )


def _is_one_statement(sql: str) -> bool:
    text = sql.encode()
    return not any(text[start : start + 1] == b";" for start, _ in duckdb.tokenize(sql))
