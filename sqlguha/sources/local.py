"""Sources that DuckDB reads itself: files, frames and its own databases.

A source is read in two steps. `load` makes the relation `source`, with just the columns that the
task reads. `values` then makes the view `vals`, with a column v0, v1, ... for each attribute.
"""

import re
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import duckdb
from duckdb.sqltypes import DuckDBPyType

from sqlguha.engines.dialect import DUCKDB, Dialect, Kind, Typed, Values
from sqlguha.engines.local import Session, is_one_query, reason
from sqlguha.engines.spelling import name
from sqlguha.errors import Problem, suggest
from sqlguha.sources.base import Source, where_known
from sqlguha.sources.cells import Style, Typist, doubts_of
from sqlguha.sources.readings import ColumnType
from sqlguha.sources.values import Wanted, find_measured, find_wanted, take_date_part
from sqlguha.task.request import Request

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("float", "double"), "float"),
    **dict.fromkeys(("list", "array", "struct", "map", "union", "variant"), "nested"),
    "decimal": "decimal",
    "date": "date",
}


def _typed(sql: str, sql_type: DuckDBPyType) -> Typed:
    """Booleans, enums, times and the like count as text."""
    kind = _KINDS.get(sql_type.id, "text")
    if sql_type.id.endswith(("int", "integer")):
        kind = "integer"
    elif sql_type.id.startswith("timestamp"):
        kind = "timestamp"
    cast = {"text": "::varchar", "timestamp": "::timestamp"}.get(kind, "")
    return Typed(sql + cast, kind, str(sql_type))


def _serves_as(sql_type: DuckDBPyType, stored: ColumnType) -> bool:
    """Whether a column of this type can stand, as it is, for one that a stored run had."""
    kind = _typed("", sql_type).kind
    if kind == "nested":
        return True
    if stored == "number":
        return kind in ("integer", "decimal", "float")
    if stored == "date":
        return kind in ("date", "timestamp")
    if stored == "truth":
        return sql_type.id == "boolean"
    if stored == "text":
        return sql_type.id in ("varchar", "enum", "boolean")
    return sql_type.id not in ("varchar", "enum")


def list_columns(types: Mapping[str, DuckDBPyType]) -> list[str]:
    """The columns that hold lists of plain values."""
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


class _Shared(NamedTuple):
    """What the tasks of a batch share."""

    loaded: Loaded
    relations: set[tuple[str, str]]
    """The kind and name of each table and view that there was once the source was loaded."""


class LocalSource(Source):
    """A source whose rows are brought into the run's own DuckDB."""

    _recipe: tuple[list[str], Dialect, str]
    _later: Sequence[Request] = ()
    _shared: _Shared | None = None

    def expect(self, later: Sequence[Request]) -> None:
        """These will ask for values too, so their columns are loaded along."""
        self._later = later

    def _load_once(self, wanted: list[Wanted]) -> Loaded:
        """A later task of a batch finds the source loaded, and drops what the last one made."""
        if self._shared:
            for kind, relation in self.engine.relations() - self._shared.relations:
                self.engine.run(f"drop {kind} {name(relation)}")
            return self._shared.loaded
        wanted = self._with_later_tasks(wanted)
        read = {column for attribute in wanted for column in attribute.columns}
        if self._later:
            read.update(self.lists)
        verbatim = set(read)
        for attribute in wanted:
            if not attribute.verbatim:
                verbatim.difference_update(attribute.columns)
        columns = [column for column in self.columns if column in read]
        if not columns:
            columns = self.columns[:1]  # the rows are still counted
        loaded = self.load(columns, verbatim)
        self._shared = _Shared(loaded, self.engine.relations() if self._later else set())
        return loaded

    def _with_later_tasks(self, wanted: list[Wanted]) -> list[Wanted]:
        """These attributes, and those of the tasks that are expected."""
        wanted = list(wanted)
        for later in self._later:
            request = replace(later, problems=[])  # they are reported when its turn comes
            attributes, by_name, _ = find_wanted(request, self.columns, self.columns, "item")
            attributes += find_measured(request, self.columns, by_name)
            # A column of basket ids or items stays text, though a later "*" reaches it too.
            keys = [attribute.columns for attribute in wanted if attribute.verbatim]
            wanted += [new for new in attributes if new.declared or new.columns not in keys]
        return wanted

    @abstractmethod
    def load(self, columns: Sequence[str], verbatim: Collection[str]) -> Loaded:
        """Make the table or view `source` of these columns, with every unknown value NULL.

        A text file's `verbatim` columns hold names, and so stay text.
        """

    def publish(self, relation: str, columns: Mapping[str, DuckDBPyType], origin: str) -> Loaded:
        """Make `source` from typed columns of a relation, which users know as `origin`."""
        known_values = []
        for column, sql_type in columns.items():
            quoted = name(column)
            known = where_known(DUCKDB, _typed(quoted, sql_type), self.spec.missing_values, quoted)
            known_values.append(f"{known} as {quoted}")
        self.unmet = self._unmet(relation, columns)
        query = f"select {', '.join(known_values)} from {relation}"
        recipe = f"select {', '.join(known_values)} from {origin}"
        replaced, doubts = self._as_earlier(f"({query})", columns)
        if replaced:
            query = f"select * replace ({replaced}) from ({query})"
            recipe = f"select * replace ({replaced}) from ({recipe})"
        self.engine.run(f"create view source as {query}")
        return Loaded(doubts=doubts, recipe=recipe)

    def _unmet(self, relation: str, columns: Mapping[str, DuckDBPyType]) -> set[str]:
        """Those of the missing values that no column has."""
        unmet = set(self.spec.missing_values)
        typed_columns = [_typed(name(column), sql_type) for column, sql_type in columns.items()]
        for value in self.spec.missing_values:
            tests = (
                f"{where_known(DUCKDB, column, ())} is not null"
                f" and {where_known(DUCKDB, column, [value])} is null"
                for column in typed_columns
            )
            if self.engine.rows(f"select 1 from {relation} where {' or '.join(tests)} limit 1"):
                unmet.discard(value)
        return unmet

    def _as_earlier(
        self, relation: str, columns: Mapping[str, DuckDBPyType]
    ) -> tuple[str, dict[str, str]]:
        """SQL for the columns whose type is not the one that a stored run had, and doubts.

        They are read as a text file's are: pandas, for one, leaves a CSV file's dates as text.
        """
        sql_of = {}
        for column, sql_type in columns.items():
            earlier = self.earlier_reading(column)
            if earlier and not _serves_as(sql_type, earlier.type):
                sql_of[column] = f"{name(column)}::varchar"
                if sql_type.id in ("float", "double"):
                    sql_of[column] = rf"regexp_replace({sql_of[column]}, '\.0$', '')"
        untyped = {column: sql for column, sql in sql_of.items() if not self.stays_text(column)}
        outcomes = Typist(self, Style()).outcomes(relation, untyped) if untyped else {}
        for column, outcome in outcomes.items():
            sql_of[column] = outcome.value(outcome.cell)
        replaced = ", ".join(f"{sql} as {name(column)}" for column, sql in sql_of.items())
        return replaced, doubts_of(outcomes)

    def recipe(self) -> tuple[list[str], Dialect, str]:
        return self._recipe

    def values(self, request: Request, wanted: list[Wanted]) -> Values:
        loaded = self._load_once(wanted)
        types = self.engine.types("from source")
        source = Session(self.engine.connection, "source")
        selected = ["true as present"]
        computed_keys = []
        for number, attribute in enumerate(wanted):
            try:
                if attribute.spec.sql is None:
                    typed = _column_of(attribute, types, loaded)
                    attribute.doubt = next(iter(_doubts_about(attribute, loaded)), None)
                else:
                    typed = self._expression(attribute.spec.sql, _doubts_about(attribute, loaded))
                    computed_keys.append(attribute.key)
                if attribute.spec.date_part:
                    typed = take_date_part(source, typed, attribute)
                elif not attribute.verbatim:
                    typed = DUCKDB.as_amount(typed)
            except ValueError as error:
                request.problems.append(Problem(attribute.key, str(error)))
                continue
            attribute.become(typed, f"v{number}")
            selected.append(f"{typed.sql} as {attribute.sql}")
        select = f"select {', '.join(selected)}"
        self._recipe = [loaded.remark], DUCKDB, f"{select}\nfrom ({loaded.recipe}) source"
        self._create_vals(f"{select} from source", computed_keys, request)
        return self.engine

    def _create_vals(self, query: str, computed_keys: list[str], request: Request) -> None:
        """`computed_keys` are the task's keys of the attributes that are given as SQL."""
        try:
            if computed_keys:
                # An expression is worked out once, since it may be slow or not repeatable.
                self.engine.run(f"create table computed as {query}")
                query = "from computed"
            self.engine.run(f"create view vals as {query}")
        except (duckdb.DataError, duckdb.InvalidInputException) as error:
            problem = f"the SQL fails on the data: {reason(error)} try_cast gives NULL instead."
            request.problems.append(Problem(", ".join(computed_keys), problem))
            request.check()

    def _expression(self, text: str, doubts: list[str]) -> Typed:
        """A user's SQL for an attribute. Raises a ValueError that gives the remedy."""
        sql = f"({text}\n)"  # it may end in a comment
        # The second column makes an aggregate fail.
        query = f"select {sql} as v, rowid from (select *, 0 as rowid from source)"
        try:
            types = self.engine.types(query) if is_one_query(self.engine.connection, query) else {}
        except duckdb.Error as error:
            if absent := re.search(r'column "(.*?)" (?:was )?not found', str(error)):
                remedy = suggest(absent[1], self.columns)
                raise ValueError(f"the source has no column {absent[1]!r}. {remedy}") from None
            cause = f"the SQL is not valid: {reason(error)}"
            raise ValueError(" ".join([cause, *doubts])) from None
        if len(types) != 2:
            raise ValueError('sql must be one expression, such as "2027 - birth_year".')
        typed = _typed(sql, types["v"])
        return replace(typed, sql=where_known(DUCKDB, typed, ()))


def _column_of(attribute: Wanted, types: Mapping[str, DuckDBPyType], loaded: Loaded) -> Typed:
    """The column of `source` on which an attribute without SQL rests."""
    [column] = attribute.columns
    typed = _typed(name(column), types[column])
    if attribute.maybe_item and typed.sql_type == "BOOLEAN":  # quicker than as text
        return Typed(f"{name(column)}::utinyint", "integer", "UTINYINT")
    return replace(typed, order=loaded.orders.get(column))


def _doubts_about(attribute: Wanted, loaded: Loaded) -> list[str]:
    return [
        f"{column!r} is read as text: {loaded.doubts[column]}"
        for column in attribute.columns
        if column in loaded.doubts
    ]
