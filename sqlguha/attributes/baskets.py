"""From the forms in which people hold baskets to one row for each, and the items that it has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from sqlguha.arrays import Array
from sqlguha.codes.occurrences import Occurrences
from sqlguha.engines.local import Engine, Session
from sqlguha.engines.spelling import constant, constants
from sqlguha.errors import Problem, listing, plural, refusal
from sqlguha.logic.literals import PRESENCE
from sqlguha.logic.scales import Value
from sqlguha.sources.values import Wanted
from sqlguha.task.model import AttributeSpec
from sqlguha.task.request import Request

MOST_ITEMS = 5_000_000
_SLAB = 122_880
"""DuckDB keeps a table in groups of so many rows."""
_NUMBERED = "create or replace view vals as select *, rowid as basket from baskets"
TRUE, _FALSE = ("true", "t", "yes", "y", "x", "1"), ("false", "f", "no", "n", "0")


class Baskets(ABC):
    """Makes `vals` a view with one row for each basket, numbered in the column `basket`."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.rows = engine, 0
        self.notes: list[str] = []

    @abstractmethod
    def spellings(self) -> tuple[Sequence[Value], Array]:
        """The different values that stand for items, and how often each occurs."""

    @abstractmethod
    def slabs(self, ranks: Array) -> Iterator[tuple[Array, Array]]:
        """As `Occurrences.slab`, given each spelling's rank, or -1 to pass over it."""


def number_rows(engine: Engine, query: str = "from vals") -> int:
    """Keep a query's rows in the table `baskets`, and show them as `vals` with their numbers."""
    rows: int = engine.row(f"create table baskets as {query}")[0]
    engine.run(_NUMBERED)
    return rows


def _rank_type(ranks: Array) -> np.dtype:
    return np.min_scalar_type(max(ranks.max(initial=0), 0))


class _Spelt(Baskets):
    """Baskets whose items are values."""

    def _spellings_in(self, occurrences: str) -> tuple[Sequence[Value], Array]:
        [count] = self._engine.row(
            f"create table spellings as select item, count(*) as n from {occurrences}"
            " where item is not null group by item"
        )
        if count > MOST_ITEMS:
            message = f"gives {count:,} different items, above the limit of {MOST_ITEMS:,}."
            raise refusal("source.basket", f"{message} Check the item column and its separator.")
        found = self._engine.rows("select item, n from spellings order by rowid")
        return [item for item, _ in found], np.array([n for _, n in found], np.int64)

    def _rank(self, ranks: Array) -> None:
        kept = np.flatnonzero(ranks >= 0)
        with self._engine.lend(
            "lent", {"row": kept, "rank": ranks[kept].astype(_rank_type(ranks))}
        ):
            self._engine.run(
                "create table ranked as select item, rank from spellings s join lent"
                " on s.rowid = row; drop table spellings"
            )


def item_lists(session: Session, relation: str, item: Wanted, separator: str | None) -> str:
    """SQL for each row's list of items."""
    if item.is_list:
        return item.sql
    text = f"{item.sql}::varchar"
    if separator is None:
        listed = f"starts_with({text}, '[') and try_cast({text} as varchar[]) is not null"
        if session.row(f"select bool_and({listed}) from {relation}")[0] is False:
            raise refusal(
                "source.basket",
                f'{item.name!r} holds no lists. Add id = "…", the column that tells the '
                'baskets apart, or separator = "," if one cell has several items.',
            )
        return f"{text}::varchar[]"
    plain = f"string_split({text}, {constant(separator)})"
    if not session.rows(f"from {relation} where contains({text}, '\"') limit 1"):
        return plain
    mark = "".join(f"\\x{{{ord(character):x}}}" for character in separator)
    unclosed = constant(f'(^|{mark}) *"([^"]|"")*$')
    quoted = constant(f'(^|{mark}) *"([^"]|"")*"')
    closed = f"regexp_replace({text}, {quoted}, '\\1x', 'g')"
    query = f"select {text} from {relation} where regexp_matches({closed}, {unclosed}) limit 1"
    for (line,) in session.rows(query):
        raise refusal(
            "source.path",
            f"the basket {line[:80]!r} has an unclosed quote. Keep each basket on one line.",
        )
    cells = f'(?s) *"(?:[^"]|"")*" *(?:{mark}|$)|.*?(?:{mark}|$)'
    bare = f"regexp_replace(cell, {constant(f'{mark}$')}, '')"
    inner = f"replace(trim({bare})[2:-2], '\"\"', '\"')"
    return (
        f"list_transform(regexp_extract_all({text}, {constant(cells)}), lambda cell:"
        f" case when trim({bare}) like '\"%\"' then {inner} else {bare} end)"
    )


class Lists(_Spelt):
    """A row for each basket, with a list of items, or with text that lists them."""

    def __init__(self, engine: Engine, item: Wanted, separator: str | None) -> None:
        super().__init__(engine)
        self.rows, self._column = number_rows(engine), item.sql
        self._list = item_lists(engine, "baskets", item, separator)

    def spellings(self) -> tuple[Sequence[Value], Array]:
        return self._spellings_in(f"(select unnest({self._list}) as item from baskets)")

    def slabs(self, ranks: Array) -> Iterator[tuple[Array, Array]]:
        self._rank(ranks)
        step = min(_SLAB, max(1024, self.rows // self._engine.threads + 1))

        def work(session: Session, start: int) -> tuple[Array, Array]:
            baskets, found = session.arrays(
                f"select basket, rank from (select (rowid - {start})::uinteger as basket,"
                f" unnest({self._list}) as item from baskets"
                f" where rowid >= {start} and rowid < {start + step}) join ranked using (item)"
            )
            return Occurrences.slab(baskets, found, min(step, self.rows - start), _rank_type(ranks))

        yield from self._engine.each(work, range(0, max(1, self.rows), step))
        self._engine.run(f"alter table baskets drop column {self._column}; {_NUMBERED}")


class LongTable(_Spelt):
    """A row for each item of each basket. Further columns may describe the basket."""

    def __init__(
        self, engine: Engine, request: Request, ids: list[Wanted], item: Wanted, more: list[Wanted]
    ) -> None:
        super().__init__(engine)
        self._keys = ", ".join(one.sql for one in ids)
        self._item = f"unnest({item.sql})" if item.is_list else item.sql
        engine.run("alter view vals rename to long")
        lacking = " or ".join(f"{one.sql} is null" for one in ids)
        orphans = engine.row(
            f"select count({item.sql}), min({item.sql})::varchar from long where {lacking}"
        )
        if orphans[0]:
            raise refusal(
                "source.basket",
                f"{listing(one.name for one in ids)} is empty in {plural(orphans[0], 'row')}, such "
                f"as one with {orphans[1]!r}. Give each row its basket's id, or remove those rows.",
            )
        ends = "".join(f", min({x.sql}) as {x.sql}, max({x.sql}) as {x.sql}_max" for x in more)
        query = f"select {self._keys}{ends} from long where not ({lacking}) group by all"
        self.rows = number_rows(engine, query)
        self._drop_varying(request, ids, more)

    def _drop_varying(self, request: Request, ids: list[Wanted], more: list[Wanted]) -> None:
        names = f"concat_ws(', ', {self._keys})"
        examples = (f"min({names}) filter ({one.sql} <> {one.sql}_max)" for one in more)
        found = self._engine.row(f"select {', '.join(examples)} from baskets") if more else ()
        left_out = []
        for one, example in zip(more, found, strict=True):
            if example is not None and (one.named or one.declared or one.measured):
                request.problems.append(
                    Problem(
                        one.key,
                        f"{one.name} has several values in basket {example!r}, so it does not "
                        f'describe the basket. Leave it out, or add it to the id: id = ["'
                        f'{ids[0].name}", "{(one.columns or [one.name])[0]}"].',
                    )
                )
            elif example is not None:
                left_out.append(one.name)
            one.sql = one.sql if example is None else ""
        if left_out:
            self.notes.append(f"{', '.join(left_out)} — left out: it varies within a basket.")

    def spellings(self) -> tuple[Sequence[Value], Array]:
        return self._spellings_in(f"(select {self._item} as item from long)")

    def slabs(self, ranks: Array) -> Iterator[tuple[Array, Array]]:
        self._rank(ranks)
        baskets, found = self._engine.arrays(
            f"select basket::uinteger, rank from (select {self._keys}, {self._item} as item"
            f" from long) join ranked using (item)"
            f" join (select basket, {self._keys} from vals) using ({self._keys})"
        )
        yield Occurrences.slab(baskets, found, self.rows, _rank_type(ranks))


class OneHot(Baskets):
    """A column for each item. The columns that hold anything else are ordinary attributes."""

    def __init__(self, engine: Engine, columns: list[Wanted]) -> None:
        super().__init__(engine)
        self.rows = number_rows(engine)
        self._items: list[tuple[str, str, int]] = []
        flat = [one for one in columns if one.kind in ("text", "integer", "float", "decimal")]
        others = [one.name for one in columns if one not in flat]
        for one, (true, false, known) in zip(flat, engine.each(self._census, flat), strict=True):
            if true + false < known:
                others.append(one.name)
            elif false and known < self.rows:  # unknown is not absent
                one.sql = f"({holds(one, TRUE)})::utinyint"
                one.kind, one.sql_type, one.order = "integer", "UTINYINT", None
                one.spec = AttributeSpec(groups=dict(zip(PRESENCE, ([1], [0]), strict=True)))
                one.is_item = True
            else:
                self._items.append((one.name, holds(one, TRUE), true))
                one.sql, one.is_item = "", True
        if others:
            self.notes.append(
                f"{', '.join(others[:8])}{', …' * (len(others) > 8)} — no items, as they hold "
                "other values than true and false, or 1 and 0."
            )

    def _census(self, session: Session, column: Wanted) -> tuple[int, ...]:
        counts = (f"count(*) filter ({holds(column, values)})" for values in (TRUE, _FALSE))
        return session.row(f"select {', '.join(counts)}, count({column.sql}) from baskets")

    def spellings(self) -> tuple[Sequence[Value], Array]:
        return [name for name, *_ in self._items], np.array([n for *_, n in self._items], int)

    def slabs(self, ranks: Array) -> Iterator[tuple[Array, Array]]:
        def work(session: Session, item: int) -> Array:
            query = f"select rowid::uinteger from baskets where {self._items[item][1]}"
            return session.arrays(query)[0]

        kept = np.flatnonzero(ranks >= 0)
        baskets = [np.zeros(0, np.uint32), *self._engine.each(work, kept.tolist())]
        found = np.repeat(ranks[kept].astype(_rank_type(ranks)), [len(b) for b in baskets[1:]])
        yield Occurrences.slab(np.concatenate(baskets), found, self.rows, found.dtype)


def holds(column: Wanted, values: Sequence[str]) -> str:
    if column.kind == "text":
        return f"lower({column.sql}) in ({constants(values)})"
    return f"{column.sql} = {values[-1]}"
