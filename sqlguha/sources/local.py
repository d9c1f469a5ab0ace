"""Sources that DuckDB reads itself: files, frames and its own databases."""

import re
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import duckdb

from sqlguha.engines.dialect import DUCKDB, Dialect, Kind, Typed, Values
from sqlguha.engines.local import Session, is_one_query, reason
from sqlguha.engines.spelling import name
from sqlguha.errors import Problem, suggest
from sqlguha.sources.base import Source, where_known
from sqlguha.sources.cells import Style, Typist
from sqlguha.sources.readings import ColumnType
from sqlguha.sources.values import Wanted, find_measured, find_wanted, take_date_part
from sqlguha.task.request import Request

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("float", "double"), "float"),
    **dict.fromkeys(("list", "array", "struct", "map", "union", "variant"), "nested"),
    "decimal": "decimal",
    "date": "date",
}


def _typed(sql: str, sql_type: Any) -> Typed:
    """Booleans, enums, times and the like count as text."""
    kind = _KINDS.get(sql_type.id, "text")
    if sql_type.id.endswith(("int", "integer")):
        kind = "integer"
    elif sql_type.id.startswith("timestamp"):
        kind = "timestamp"
    cast = {"text": "::varchar", "timestamp": "::timestamp"}.get(kind, "")
    return Typed(sql + cast, kind, str(sql_type))


def _serves_as(sql_type: Any, stored: ColumnType) -> bool:
    kind = _typed("", sql_type).kind
    if kind == "nested":
        return True
    if stored == "number":
        return kind in ("integer", "decimal", "float")
    if stored == "date":
        return kind in ("date", "timestamp")
    if stored == "truth":
        return bool(sql_type.id == "boolean")
    if stored == "text":
        return sql_type.id in ("varchar", "enum", "boolean")
    return sql_type.id not in ("varchar", "enum")


def list_columns(types: Mapping[str, Any]) -> list[str]:
    return [column for column, kind in types.items() if _typed("", kind).is_list]


@dataclass
class Loaded:
    """What became known while `source` was made."""

    orders: dict[str, list[str]] = field(default_factory=dict)
    """Columns whose type orders their values: enums and ordered categoricals."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Columns left as text that may not be meant as text: the cause and the remedy."""
    recipe: str = ""
    """A query for `source` that reads the user's own files or tables."""
    remark: str = "For DuckDB."


class LocalSource(Source):
    _recipe: tuple[list[str], Dialect, str]
    _later: Sequence[Request] = ()
    _loaded: tuple[Loaded, set[tuple[str, str]]] | None = None
    """With the tables and views that there were once it was loaded."""

    def expect(self, later: Sequence[Request]) -> None:
        """These will ask for values too, so their columns are loaded along."""
        self._later = later

    def _load_once(self, wanted: list[Wanted]) -> Loaded:
        if self._loaded:
            for kind, relation in self.engine.relations() - self._loaded[1]:
                self.engine.run(f"drop {kind} {name(relation)}")
            return self._loaded[0]
        wanted = list(wanted)
        for request in (replace(other, problems=[]) for other in self._later):
            own, by_name, _ = find_wanted(request, self.columns, self.columns, "item")
            own += find_measured(request, self.columns, by_name)
            wanted += [
                x
                for x in own
                if x.declared or not any(y.verbatim and x.columns == y.columns for y in wanted)
            ]
        read = {column for one in wanted for column in one.columns} | set(
            self.lists if self._later else ()
        )
        verbatim = read - {column for one in wanted if not one.verbatim for column in one.columns}
        loaded = self.load([c for c in self.columns if c in read] or self.columns[:1], verbatim)
        self._loaded = loaded, self.engine.relations() if self._later else set()
        return loaded

    @abstractmethod
    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        """Make the table or view `source` of these columns, with every unknown value NULL.

        A text file's `verbatim` columns hold names, and so stay text.
        """

    def publish(self, relation: str, columns: Mapping[str, Any], origin: str) -> Loaded:
        """Make `source` from typed columns of a relation, which users know as `origin`."""
        selected = ", ".join(
            f"{where_known(DUCKDB, _typed(name(c), kind), self.spec.missing_values, name(c))}"
            f" as {name(c)}"
            for c, kind in columns.items()
        )
        self.unmet = self._unmet(relation, columns)
        query = f"select {selected} from {relation}"
        recipe = f"select {selected} from {origin}"
        replaced, doubts = self._as_earlier(f"({query})", columns)
        if replaced:
            query = f"select * replace ({replaced}) from ({query})"
            recipe = f"select * replace ({replaced}) from ({recipe})"
        self.engine.run(f"create view source as {query}")
        return Loaded(doubts=doubts, recipe=recipe)

    def _unmet(self, relation: str, columns: Mapping[str, Any]) -> set[str]:
        """Those of the missing values that no column has."""
        unmet = set(self.spec.missing_values)
        typed = [_typed(name(column), kind) for column, kind in columns.items()]
        for value in self.spec.missing_values:
            tests = (
                f"{where_known(DUCKDB, one, ())} is not null"
                f" and {where_known(DUCKDB, one, [value])} is null"
                for one in typed
            )
            if self.engine.rows(f"select 1 from {relation} where {' or '.join(tests)} limit 1"):
                unmet.discard(value)
        return unmet

    def _as_earlier(self, relation: str, columns: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
        """SQL for the columns whose type is not the one that a stored run had, and doubts.

        They are read as a text file's are: pandas, for one, leaves a CSV file's dates as text.
        """
        texts = {}
        for column, sql_type in columns.items():
            earlier = self.earlier_reading(column)
            if earlier and not _serves_as(sql_type, earlier.type):
                texts[column] = f"{name(column)}::varchar"
                if sql_type.id in ("float", "double"):
                    texts[column] = rf"regexp_replace({texts[column]}, '\.0$', '')"
        untyped = {column: sql for column, sql in texts.items() if not self.stays_text(column)}
        outcomes = Typist(self, Style()).outcomes(relation, untyped) if untyped else {}
        texts |= {column: outcome.value(outcome.cell) for column, outcome in outcomes.items()}
        doubts = {column: outcome.doubt for column, outcome in outcomes.items() if outcome.doubt}
        return ", ".join(f"{sql} as {name(column)}" for column, sql in texts.items()), doubts

    def recipe(self) -> tuple[list[str], Dialect, str]:
        return self._recipe

    def values(self, request: Request, wanted: list[Wanted]) -> Values:
        engine, loaded = self.engine, self._load_once(wanted)
        types, source = engine.types("from source"), Session(engine.connection, "source")
        selected, computed = ["true as present"], []
        for number, one in enumerate(wanted):
            doubts = [
                f"{c!r} is read as text: {loaded.doubts[c]}"
                for c in one.columns
                if c in loaded.doubts
            ]
            try:
                if one.spec.sql is None:
                    [column] = one.columns
                    typed = replace(
                        _typed(name(column), types[column]), order=loaded.orders.get(column)
                    )
                    if one.maybe_item and typed.sql_type == "BOOLEAN":  # quicker than as text
                        typed = Typed(f"{name(column)}::utinyint", "integer", "UTINYINT")
                    one.doubt = next(iter(doubts), None)
                else:
                    typed = self._expression(one.spec.sql, doubts)
                    computed.append(one.key)
                if one.spec.date_part:
                    typed = take_date_part(source, typed, one)
                elif not one.verbatim:
                    typed = DUCKDB.as_amount(typed)
            except ValueError as error:
                request.problems.append(Problem(one.key, str(error)))
                continue
            one.become(typed, f"v{number}")
            selected.append(f"{typed.sql} as {one.sql}")
        # An expression is worked out once, since it may be slow or not repeatable.
        query = f"select {', '.join(selected)} from source"
        whole = f"{query.removesuffix(' from source')}\nfrom ({loaded.recipe}) source"
        self._recipe = [loaded.remark], DUCKDB, whole
        try:
            if computed:
                engine.run(f"create table computed as {query}")
            engine.run(f"create view vals as {'from computed' if computed else query}")
        except (duckdb.DataError, duckdb.InvalidInputException) as error:
            problem = f"the SQL fails on the data: {reason(error)} try_cast gives NULL instead."
            request.problems.append(Problem(", ".join(computed), problem))
            request.check()
        return engine

    def _expression(self, text: str, doubts: list[str]) -> Typed:
        engine, sql = self.engine, f"({text}\n)"
        try:
            query = f"select {sql} as v, rowid from (select *, 0 as rowid from source)"
            if not is_one_query(engine.connection, query) or len(found := engine.types(query)) != 2:
                raise ValueError('sql must be one expression, such as "2027 - birth_year".')
        except duckdb.Error as error:
            if absent := re.search(r'column "(.*?)" (?:was )?not found', str(error)):
                remedy = suggest(absent[1], self.columns)
                raise ValueError(f"the source has no column {absent[1]!r}. {remedy}") from None
            raise ValueError(
                " ".join([f"the SQL is not valid: {reason(error)}", *doubts])
            ) from None
        typed = _typed(sql, found["v"])
        return replace(typed, sql=where_known(DUCKDB, typed, ()))
