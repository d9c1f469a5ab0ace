"""A table or query in another database, counted there or copied out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from sqlguha.db.dialect import Dialect, Typed, Values
from sqlguha.db.engine import Engine
from sqlguha.db.spelling import constant
from sqlguha.errors import DatabaseError, InputError, Problem, listing, refusal
from sqlguha.remote.codes import RemoteValues
from sqlguha.remote.copying import copy_columns
from sqlguha.remote.database import Database
from sqlguha.sources.base import Source, where_known
from sqlguha.sources.placement import place
from sqlguha.sources.values import Wanted, take_date_part
from sqlguha.task.loading import Request
from sqlguha.task.model import SourceSpec


class DatabaseSource(Source):
    """Values are always worked out by the database, so both ways of counting see the same ones."""

    def __init__(self, engine: Engine, spec: SourceSpec, database: Database) -> None:
        super().__init__(engine, spec)
        self._database, self._vals, self._pushing = database, "", False
        self.description = ", ".join(filter(None, [database.description, spec.table]))
        try:
            self._relation, self.columns = self._opened()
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
        return [f"For {self._database.description}."], self._database, self._vals

    def close(self) -> None:
        self._database.close()

    def values(self, request: Request, wanted: list[Wanted]) -> Values:
        database, missing = self._database, self.spec.missing_values
        read = [c for c in self.columns if any(c in one.columns for one in wanted)]
        raw = [database.name(column) for column in read]
        types = database.types(self._relation, raw, missing) if read else []
        columns = dict(zip(read, types, strict=True))
        # A plain column is read in its comparable form, and an expression sees its own type.
        plain = [f"{where_known(database, c, missing)} as sqlguha_{n}" for n, c in enumerate(types)]
        native = [
            f"{where_known(database, typed, missing, name)} as {name}"
            for (column, typed), name in zip(columns.items(), raw, strict=True)
            if any(one.spec.sql and column in one.columns for one in wanted)
        ]
        source = (
            f"(select {', '.join([*plain, *native]) or '1 as one'} from {self._relation}) cleaned"
        )
        selected = ["1 as present"]
        for number, one in enumerate(wanted):
            try:
                if one.spec.sql is None:
                    typed = replace(
                        columns[one.columns[0]], sql=f"sqlguha_{read.index(one.columns[0])}"
                    )
                else:
                    typed = self._expression(source, one.spec.sql)
                if one.spec.date_part:
                    typed = take_date_part(RemoteValues(database, source), typed, one)
            except ValueError as error:
                request.problems.append(Problem(one.key, str(error)))
                continue
            one.become(typed, f"v{number}")
            selected.append(f"{'null' if typed.kind == 'nested' else typed.sql} as {one.sql}")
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

    def _expression(self, source: str, sql: str) -> Typed:
        if not _is_one_statement(sql):
            raise ValueError('sql must be one expression, such as "2027 - birth_year".')
        try:
            [typed] = self._database.types(source, [f"({sql}\n)"], ())
        except DatabaseError as error:
            raise ValueError(f"the database refuses the SQL: {error.cause}") from None
        return replace(typed, sql=where_known(self._database, typed, ()))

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
