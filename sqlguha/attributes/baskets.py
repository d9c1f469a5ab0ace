"""From the forms in which people hold baskets to one row for each, and the items that it has.

All of this runs in the scratch database. It takes two steps, because most items are too rare to
matter: first every spelling is counted, and then only the chosen ones are read from each basket.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.codes.occurrences import Occurrences
from sqlguha.engines.dialect import DUCKDB, Dialect
from sqlguha.engines.local import Engine, Session
from sqlguha.engines.spelling import constant
from sqlguha.errors import Problem, listing, plural, refusal
from sqlguha.logic.literals import PRESENCE
from sqlguha.logic.scales import Value
from sqlguha.sources.values import Wanted
from sqlguha.task.model import AttributeSpec
from sqlguha.task.request import Request

MOST_ITEMS = 5_000_000
_ROW_GROUP = 122_880
"""DuckDB keeps a table in groups of so many rows."""
_SHOW_NUMBERED = "create or replace view vals as select *, rowid as basket from baskets"
_MOST_NAMED = 8


class Truth(NamedTuple):
    """The ways in which a column of its own says that an item is there, or is not."""

    words: tuple[str, ...]
    number: int


TRUE = Truth(("true", "t", "yes", "y", "x", "1"), 1)
_FALSE = Truth(("false", "f", "no", "n", "0"), 0)


def truth_sql(dialect: Dialect, column: Wanted, truth: Truth) -> str:
    """SQL for whether the column says so."""
    if column.kind == "text":
        return f"lower({column.sql}) in ({', '.join(map(dialect.constant, truth.words))})"
    return f"{column.sql} = {truth.number}"


class Spellings(NamedTuple):
    """The different values that stand for items."""

    values: Sequence[Value]
    counts: Array
    """(values,): how often each occurs."""


Slab = tuple[Array, Array]
"""The items of some baskets that follow each other, as `Occurrences.slab` gives them."""


class Baskets(ABC):
    """Makes `vals` a view with one row for each basket, numbered in the column `basket`."""

    def __init__(self, engine: Engine, rows: int) -> None:
        self._engine = engine
        self.rows = rows
        self.notes: list[str] = []

    @cached_property
    def spellings(self) -> Spellings:
        return self._count_spellings()

    @abstractmethod
    def _count_spellings(self) -> Spellings: ...

    @abstractmethod
    def slabs(self, ranks: Array) -> Iterator[Slab]:
        """The baskets' items, in the baskets' order. Call it once, after reading `spellings`.

        `ranks` is (spellings,): the number of each one's item, or -1 to pass over it.
        """


def number_rows(engine: Engine, query: str = "from vals") -> int:
    """Keep a query's rows in the table `baskets`, and show them as `vals` with their numbers.

    Returns how many there are.
    """
    [rows] = engine.row(f"create table baskets as {query}")
    engine.run(_SHOW_NUMBERED)
    return int(rows)


def _rank_type(ranks: Array) -> np.dtype:
    return np.min_scalar_type(ranks.max(initial=0))


def _tabulate_spellings(engine: Engine, occurrences: str) -> Spellings:
    """Make the table `spellings`, from a relation with a column `item`."""
    [different] = engine.row(
        f"create table spellings as select item, count(*) as n from {occurrences}"
        " where item is not null group by item"
    )
    if different > MOST_ITEMS:
        message = f"gives {different:,} different items, above the limit of {MOST_ITEMS:,}."
        raise refusal("source.basket", f"{message} Check the item column and its separator.")
    rows = engine.rows("select item, n from spellings order by rowid")
    return Spellings([item for item, _ in rows], np.array([count for _, count in rows], np.int64))


def _tabulate_ranks(engine: Engine, ranks: Array) -> None:
    """Replace `spellings` by the table `ranked`, which has the kept ones, each with its rank."""
    kept = np.flatnonzero(ranks >= 0)
    with engine.lend("lent", {"row": kept, "rank": ranks[kept].astype(_rank_type(ranks))}):
        engine.run(
            "create table ranked as select item, rank from spellings s join lent"
            " on s.rowid = row; drop table spellings"
        )


def item_list_sql(session: Session, relation: str, item: Wanted, separator: str | None) -> str:
    """DuckDB's SQL for each row's list of items."""
    if item.is_list:
        return item.sql
    text = f"{item.sql}::varchar"
    if separator is None:
        is_printed_list = f"starts_with({text}, '[') and try_cast({text} as varchar[]) is not null"
        filled = f"{relation} where {text} is not null"
        [are_all_lists] = session.row(f"select bool_and({is_printed_list}) from {filled}")
        if are_all_lists is False:  # it is NULL if there are no rows
            raise refusal(
                "source.basket",
                f'{item.name!r} holds no lists. Add id = "…", the column that tells the '
                'baskets apart, or separator = "," if one cell has several items.',
            )
        return f"{text}::varchar[]"
    if not session.first_rows(f"from {relation} where contains({text}, '\"')", 1):
        return f"string_split({text}, {constant(separator)})"
    mark = "".join(f"\\x{{{ord(character):x}}}" for character in separator)
    _refuse_unclosed_quotes(session, relation, text, mark)
    return _splitting_sql(text, mark)


def _refuse_unclosed_quotes(session: Session, relation: str, text: str, mark: str) -> None:
    """`mark` is a regular expression for the separator."""
    quoted_item = constant(f'(^|{mark}) *"([^"]|"")*"')
    open_to_the_end = constant(f'(^|{mark}) *"([^"]|"")*$')
    without_quoted_items = f"regexp_replace({text}, {quoted_item}, '\\1x', 'g')"
    is_unclosed = f"regexp_matches({without_quoted_items}, {open_to_the_end})"
    for (line,) in session.first_rows(f"select {text} from {relation} where {is_unclosed}", 1):
        raise refusal(
            "source.path",
            f"the basket {line[:80]!r} has an unclosed quote. Keep each basket on one line.",
        )


def _splitting_sql(text: str, mark: str) -> str:
    """As a line of CSV is split: `a,"b,c"` has two items."""
    cell_with_mark = constant(f'(?s) *"(?:[^"]|"")*" *(?:{mark}|$)|.*?(?:{mark}|$)')
    bare = f"regexp_replace(cell, {constant(f'{mark}$')}, '')"
    unquoted = f"replace(trim({bare})[2:-2], '\"\"', '\"')"
    return (
        f"list_transform(regexp_extract_all({text}, {cell_with_mark}), lambda cell:"
        f" case when trim({bare}) like '\"%\"' then {unquoted} else {bare} end)"
    )


class Lists(Baskets):
    """A row for each basket, with a list of items, or with text that lists them."""

    def __init__(self, engine: Engine, item: Wanted, separator: str | None) -> None:
        super().__init__(engine, number_rows(engine))
        self._column = item.sql
        self._list = item_list_sql(engine, "baskets", item, separator)

    def _count_spellings(self) -> Spellings:
        occurrences = f"(select unnest({self._list}) as item from baskets)"
        return _tabulate_spellings(self._engine, occurrences)

    def slabs(self, ranks: Array) -> Iterator[Slab]:
        _tabulate_ranks(self._engine, ranks)
        share_of_a_thread = self.rows // self._engine.threads + 1
        step = min(_ROW_GROUP, max(1024, share_of_a_thread))

        def slab_from(session: Session, start: int) -> Slab:
            baskets, item_ranks = session.arrays(
                f"select basket, rank from (select (rowid - {start})::uinteger as basket,"
                f" unnest({self._list}) as item from baskets"
                f" where rowid >= {start} and rowid < {start + step}) join ranked using (item)"
            )
            size = min(step, self.rows - start)
            return Occurrences.slab(baskets, item_ranks, size, _rank_type(ranks))

        yield from self._engine.each(slab_from, range(0, max(1, self.rows), step))
        self._engine.run(f"alter table baskets drop column {self._column}; {_SHOW_NUMBERED}")


class LongTable(Baskets):
    """A row for each item of each basket. Further columns may describe the basket."""

    def __init__(
        self,
        engine: Engine,
        request: Request,
        ids: list[Wanted],
        item: Wanted,
        columns: list[Wanted],
    ) -> None:
        self._ids = ", ".join(one.sql for one in ids)
        self._item = f"unnest({item.sql})" if item.is_list else item.sql
        engine.run("alter view vals rename to long")
        lacks_id = " or ".join(f"{one.sql} is null" for one in ids)
        orphans, example = engine.row(
            f"select count({item.sql}), min({item.sql})::varchar from long where {lacks_id}"
        )
        if orphans:
            raise refusal(
                "source.basket",
                f"{listing(one.name for one in ids)} is empty in {plural(orphans, 'row')}, such "
                f"as one with {example!r}. Give each row its basket's id, or remove those rows.",
            )
        # A column describes the basket if its least and its greatest value there are the same.
        # Each `sql` is a bare name by now.
        selected = [self._ids]
        for one in columns:
            selected += [f"min({one.sql}) as {one.sql}", f"max({one.sql}) as {one.sql}_max"]
        query = f"select {', '.join(selected)} from long where not ({lacks_id}) group by all"
        super().__init__(engine, number_rows(engine, query))
        if columns:
            self._drop_varying(request, ids[0], columns)

    def _drop_varying(self, request: Request, first_id: Wanted, columns: list[Wanted]) -> None:
        """Drop each column that varies within a basket, by emptying its `sql`.

        That is a problem if the task names the column, and otherwise a note.
        """
        basket_name = f"concat_ws(', ', {self._ids})"
        selected = [f"min({basket_name}) filter ({one.sql} <> {one.sql}_max)" for one in columns]
        examples = self._engine.row(f"select {', '.join(selected)} from baskets")
        left_out = []
        for one, example in zip(columns, examples, strict=True):
            if example is None:
                continue
            one.sql = ""
            if one.is_optional and not one.measured:
                left_out.append(one.name)
                continue
            column = one.columns[0] if one.columns else one.name
            message = (
                f"{one.name} has several values in basket {example!r}, so it does not describe "
                f'the basket. Leave it out, or add it to the id: id = ["{first_id.name}", '
                f'"{column}"].'
            )
            request.problems.append(Problem(one.key, message))
        if left_out:
            self.notes.append(f"{', '.join(left_out)} — left out: it varies within a basket.")

    def _count_spellings(self) -> Spellings:
        return _tabulate_spellings(self._engine, f"(select {self._item} as item from long)")

    def slabs(self, ranks: Array) -> Iterator[Slab]:
        _tabulate_ranks(self._engine, ranks)
        baskets, item_ranks = self._engine.arrays(
            f"select basket::uinteger, rank from (select {self._ids}, {self._item} as item"
            f" from long) join ranked using (item)"
            f" join (select basket, {self._ids} from vals) using ({self._ids})"
        )
        yield Occurrences.slab(baskets, item_ranks, self.rows, _rank_type(ranks))


class _Census(NamedTuple):
    """How many rows of a column say true, say false, and have any value."""

    true: int
    false: int
    known: int


class _ItemColumn(NamedTuple):
    name: str
    is_present: str
    """SQL."""
    baskets: int


class OneHot(Baskets):
    """A column for each item. The columns that hold anything else are ordinary attributes."""

    def __init__(self, engine: Engine, columns: list[Wanted]) -> None:
        super().__init__(engine, number_rows(engine))
        self._items: list[_ItemColumn] = []
        flat = [one for one in columns if one.kind in ("text", "integer", "float", "decimal")]
        no_items = [one.name for one in columns if one not in flat]
        for column, census in zip(flat, engine.each(_census, flat), strict=True):
            if census.true + census.false < census.known:
                no_items.append(column.name)
                continue
            column.is_item = True
            is_present = truth_sql(DUCKDB, column, TRUE)
            if census.false and census.known < self.rows:
                # It says false where the item is absent, so its blanks must mean unknown.
                _keep_as_column(column, is_present)
            else:
                self._items.append(_ItemColumn(column.name, is_present, census.true))
                column.sql = ""
        if no_items:
            named = no_items[:_MOST_NAMED]
            if len(no_items) > _MOST_NAMED:
                named.append("…")
            self.notes.append(
                f"{', '.join(named)} — no items, as they hold other values than true and false, "
                "or 1 and 0."
            )

    def _count_spellings(self) -> Spellings:
        names = [item.name for item in self._items]
        return Spellings(names, np.array([item.baskets for item in self._items], int))

    def slabs(self, ranks: Array) -> Iterator[Slab]:
        def baskets_with(session: Session, item: _ItemColumn) -> Array:
            query = f"select rowid::uinteger from baskets where {item.is_present}"
            [baskets] = session.arrays(query)
            return baskets

        kept = np.flatnonzero(ranks >= 0)
        of_items = list(self._engine.each(baskets_with, [self._items[place] for place in kept]))
        rank_type = _rank_type(ranks)
        item_ranks = np.repeat(ranks[kept].astype(rank_type), list(map(len, of_items)))
        baskets = np.concatenate([np.zeros(0, np.uint32), *of_items])
        yield Occurrences.slab(baskets, item_ranks, self.rows, rank_type)


def _census(session: Session, column: Wanted) -> _Census:
    counts = session.row(
        f"select count(*) filter ({truth_sql(DUCKDB, column, TRUE)}),"
        f" count(*) filter ({truth_sql(DUCKDB, column, _FALSE)}), count({column.sql}) from baskets"
    )
    return _Census(*counts)


def _keep_as_column(column: Wanted, is_present: str) -> None:
    """Occurrences cannot say unknown, so such an item is counted as an ordinary attribute."""
    present, absent = PRESENCE
    column.sql = f"({is_present})::utinyint"
    column.kind = "integer"
    column.sql_type = "UTINYINT"
    column.order = None
    column.spec = AttributeSpec(groups={present: [1], absent: [0]})
