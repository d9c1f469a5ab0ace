"""Drawing a sketch from a table of codes.

A row's *lot* is a hash of its slots, worked out alike in every engine. So the sample depends
neither on the order of the rows nor on chance, and a run can be repeated.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, spread
from sqlguha.codes.baskets import BasketTable
from sqlguha.codes.remote import RemoteCodes
from sqlguha.codes.table import CodeTable
from sqlguha.engines.dialect import DUCKDB, Dialect
from sqlguha.engines.local import Engine
from sqlguha.logic.literals import Atom
from sqlguha.logic.sketch import Sketch

# Two primes and a multiplier, small enough that no step of a lot overflows 64 bits.
_ROW_PRIME = 2_147_483_647
_LOTS = 1_000_003
_MULTIPLIER = 48_271
_FEW_EQUAL_ROWS = 3
_REMOTE_PART = 10
"""One in so many rows of a table that is counted in its source, unless those are too few."""
_FEWEST_REMOTE = 2_000


class Wish(NamedTuple):
    """What a sketch is to hold."""

    attributes: Sequence[int]
    most: int
    """About so many rows, if the table has more."""
    with_values: bool = False
    """The values of the metric columns, too."""
    among: Atom | None = None
    """Only the rows on which this is true."""


def sketch_of(engine: Engine, table: CodeTable, wish: Wish) -> Sketch:
    if isinstance(table, BasketTable):
        return _of_baskets(engine, table, wish)
    if isinstance(table, RemoteCodes):
        return _of_remote(table, wish)
    return _of_local(engine, table, wish)


def _lot(slots: Sequence[str], dialect: Dialect) -> str:
    """SQL for a number below `_LOTS`. Its two remainders together are no linear function."""
    terms = [
        f"{dialect.widened(slot)} * {pow(_MULTIPLIER, place, _ROW_PRIME)}"
        for place, slot in enumerate(slots, 2)
    ]
    row_number = dialect.remainder(f"({' + '.join([*terms, str(_MULTIPLIER)])})", _ROW_PRIME)
    return dialect.remainder(f"({row_number} * {_MULTIPLIER})", _LOTS)


def _of_local(engine: Engine, table: CodeTable, wish: Wish) -> Sketch:
    relation = table.name
    weight = "w" if table.weighted else "1"
    rows = table.rows
    if wish.among:
        attribute, codes, inverted = wish.among
        slots = np.flatnonzero(np.isin(table.codes[attribute], codes, invert=inverted))
        relation = f"(from {relation} where list_contains({slots.tolist()}, c{attribute}))"
        [rows] = engine.row(f"select coalesce(sum({weight}), 0) from {relation}")
    share = min(1, wish.most / max(1, rows))
    selected = [f"c{attribute}" for attribute in wish.attributes]
    if wish.with_values:
        selected += [f"coalesce({value}, 'nan')" for value in table.value_columns]
    query = f"select {', '.join([weight, *selected])} from {relation}"
    if share < 1:
        query = _sampling(table, relation, selected, share)
    copies, *columns = engine.arrays(query)
    if (copies != 1).any():
        columns = [np.repeat(column, copies) for column in columns]
    codes_of = _codes(table, wish.attributes, columns)
    values = columns[len(wish.attributes) :]
    return Sketch(int(copies.sum()), share, codes_of, values)


def _sampling(table: CodeTable, relation: str, selected: list[str], share: float) -> str:
    """A query for some stored rows, each after its number of copies.

    A stored row gets its share of copies, rounded up or down by its lot. Where equal rows were not
    merged, they would all have the same luck. So lots that many rows have are merged here.
    """
    slots = [f"c{attribute}" for attribute in range(len(table.codes))]
    slots += [f"hash({value}) % {_LOTS}" for value in table.value_columns]
    lotted = f"(select *, {_lot(slots, DUCKDB)} as lot from {relation})"
    luck = f"lot / {_LOTS}"
    columns = "".join(f", {column}" for column in selected)
    if table.weighted:
        copies = f"floor(w * {share}::double + {luck})::integer"
        return f"select {copies} as copies{columns} from {lotted} where copies > 0"
    crowd = _FEW_EQUAL_ROWS + 2 * table.rows // _LOTS
    crowded = f"select lot from lotted group by lot having count(*) > {crowd}"
    copies = f"floor(count(*) * {share}::double + any_value({luck}))::integer"
    return (
        f"with lotted as not materialized {lotted}, crowded as materialized ({crowded})"
        f" select 1{columns} from lotted where {luck} >= {1 - share} and lot not in (from crowded)"
        f" union all select {copies}{columns} from lotted semi join crowded using (lot)"
        f" group by {', '.join(['lot', *selected])}"
    )


def _of_remote(table: RemoteCodes, wish: Wish) -> Sketch:
    """One GROUP BY in the source. Its rows stay there only if few of them are equal."""
    assert not (wish.with_values or wish.among), "a guided search has fetched the rows"
    values = table.values
    most = min(wish.most, max(_FEWEST_REMOTE, table.rows // _REMOTE_PART))
    share = min(1, most / max(1, table.rows))
    names = [f"s{place}" for place in range(len(wish.attributes))]
    selected = [
        f"{table.slots[attribute]} as {name}"
        for attribute, name in zip(wish.attributes, names, strict=True)
    ]
    drawn = f"select {', '.join(selected)} from {values.vals}"
    if share < 1:
        drawn += f" where {_lot(table.slots, values.dialect)} >= {round((1 - share) * _LOTS)}"
    groups = ", ".join(names)
    found = values.rows(f"select count(*), {groups} from ({drawn}) t group by {groups}")
    copies, *slots = np.array(found, np.int64).reshape(-1, len(names) + 1).T
    if copies.sum() > 2 * most:  # by the luck of a few large groups
        copies = np.ceil(copies * most / copies.sum()).astype(np.int64)
    columns = [np.repeat(column, copies) for column in slots]
    return Sketch(int(copies.sum()), share, _codes(table, wish.attributes, columns))


def _of_baskets(engine: Engine, table: BasketTable, wish: Wish) -> Sketch:
    """Baskets at even steps."""
    assert not (wish.with_values or wish.among), "a guided search takes no baskets"
    rows = min(table.rows, wish.most)
    baskets = np.arange(rows) * table.rows // max(1, rows)
    weights = table.weights(engine)
    if weights is not None:
        baskets = np.searchsorted(np.cumsum(weights), baskets, side="right")
    ordinary = [attribute for attribute in wish.attributes if attribute < len(table.codes)]
    codes = _codes(table, ordinary, [table.column(engine, one)[baskets] for one in ordinary])

    items = table.items
    wanted = [attribute for attribute in wish.attributes if attribute >= len(table.codes)]
    place_of_item = np.full(int(items.attributes.max(initial=0)) + 1, -1)
    place_of_item[wanted] = np.arange(len(wanted))
    lengths = items.lengths[baskets]
    owners, occurrences = spread(items.ends[baskets] - lengths, lengths)
    places = place_of_item[items.attributes][items.ranks[occurrences]]
    absent = np.ones((len(wanted), rows), np.uint8)  # an item's code is 0 where it is present
    absent[places[places >= 0], owners[places >= 0]] = 0
    codes.update(zip(wanted, absent, strict=True))
    return Sketch(rows, rows / max(1, table.rows), codes)


def _codes(table: CodeTable, attributes: Sequence[int], slots: Sequence[Array]) -> dict[int, Array]:
    """From the slots of some attributes, which further columns may follow."""
    codes = {}
    for attribute, column in zip(attributes, slots, strict=False):
        code_of_slot = table.codes[attribute]
        narrow = code_of_slot.astype(np.min_scalar_type(int(code_of_slot.max(initial=0))))
        codes[attribute] = narrow.take(column)
    return codes
