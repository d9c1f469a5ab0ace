"""Packing atoms into tiles: a row for each atom and each run of rows, with words as its columns."""

from contextlib import ExitStack
from math import ceil

import numpy as np

from sqlguha.arrays import Array, values_in
from sqlguha.codes.baskets import BasketTable
from sqlguha.codes.table import CodeTable
from sqlguha.engines.local import Engine
from sqlguha.engines.spelling import balanced
from sqlguha.logic.atoms import Atoms

KEYS = 1 << 15
"""Tiles in reach of one query: few enough to stay in cache, in DuckDB's perfect hash join."""
BATCH = 1 << 16
"""Ids of 16 bits let DuckDB group without hashing."""
_MOST_COPIED = 2_000_000
_WORD_AND_BIT = (
    "(place >> 6)::integer as word, case when place & 63 = 63"
    " then -9223372036854775807 - 1 else 1::bigint << (place & 63) end as bit"
)


def words_in_tile(rows: int) -> int:
    """Wide tiles count faster, narrow ones are planned faster."""
    return min(ceil(rows / 64) or 1, 8 if rows < 10_000 else 16 if rows < 250_000 else 32)


def popcounts(length: int, words: int) -> str:
    """SQL for the rows on which all of the tiles `t0`, `t1`, … are true."""
    conjunctions = (" & ".join(f"t{i}.w{word}" for i in range(length)) for word in range(words))
    return balanced("+", [f"bit_count({bits})::smallint" for bits in conjunctions])


def write_tiles(
    engine: Engine,
    table: CodeTable,
    atoms: Atoms,
    ranked: Array,
    words: int,
    leading: int | None,
    name: str,
) -> int:
    """Write `<name>_tiles` and `<name>_spans`, and return the number of tiles.

    The nth atom of `ranked` has rank n, and tile t of it has the key t · (atoms + 1) + n. Spans
    hold each tile's key for rank 0, and how many source rows each of its bits stands for.
    """
    stride = len(ranked) + 1
    owners, first_item = atoms.attribute[ranked], len(table.codes)
    attributes = values_in(owners[(owners >= 0) & (owners < first_item)], first_item).tolist()
    offsets = np.cumsum([1, *table.sizes])
    lent = {"members": _members(table, atoms, ranked, offsets)}
    if isinstance(table, BasketTable):
        lent["occurrences"], arranged = table.items.of(owners), table.name
    else:
        arranged = _arrange(engine, table, attributes, leading)
    # The gap after each weight keeps two of them from sharing a tile.
    numbered = f"select *, {_WORD_AND_BIT} from" + (
        f" (select *, rowid + power * {64 * words} as place from {arranged})"
        if table.weighted
        else f" (select *, 0 as power, {table.key} as place from {arranged})"
    )
    slots = ["0 as slot", *(f"c{a}::integer + {offsets[a]}" for a in attributes)]
    packed = " union all ".join(
        f"select {slot}, word, bit_or(bit) as bits from {name}_bits group by all" for slot in slots
    )
    if "occurrences" in lent:
        packed += (
            f" union all select item + {offsets[-1]}, word, bit_or(bit) from (select item,"
            f" {_WORD_AND_BIT} from (select item, basket as place from occurrences)) group by all"
        )
    # Slots never overlap, so XOR unites them; with slot 0, all rows, it complements them.
    pivoted = ", ".join(
        f"bit_xor(case when word % {words} = {w} then bits else 0 end) as w{w}"
        for w in range(words)
    )
    holder = "table" if table.stored <= _MOST_COPIED else "view"  # quicker, or leaner
    first_key = f"word // {words} * {stride}"
    with ExitStack() as loans:
        for relation, columns in lent.items():
            loans.enter_context(engine.lend(relation, columns))
        engine.run(
            f"create or replace {holder} {name}_bits as {numbered};"
            f"create or replace table {name}_tiles as select {first_key} + rank as key, {pivoted}"
            f" from ({packed}) join members using (slot) group by key order by key;"
            f"create or replace table {name}_spans as select distinct {first_key} as key,"
            f" 1::bigint << power as weight from {name}_bits order by key;"
            f"drop {holder} {name}_bits; drop table if exists {table.name}_rows"
        )
    return int(engine.row(f"select max(key) // {stride} + 1 from {name}_spans")[0])


def _arrange(engine: Engine, table: CodeTable, attributes: list[int], leading: int | None) -> str:
    """The name of a table that has the rows in the order in which they are to be packed."""
    name, columns = f"{table.name}_rows", ", ".join(f"c{a}" for a in attributes) or "0"
    order = f"order by c{leading}" if leading is not None and table.stored <= _MOST_COPIED else ""
    if not table.weighted:
        if not order:
            return table.name
        engine.run(f"create or replace table {name} as select {columns} from {table.name} {order}")
        return name
    # A row of weight 5 goes once among those of weight 1, and once among those of weight 4.
    [heaviest] = engine.row(f"select max(w) from {table.name}")
    for power in range(heaviest.bit_length()):
        rows = f"select {columns}, {power} as power from {table.name} where (w >> {power}) & 1"
        into = f"insert into {name}" if power else f"create or replace table {name} as"
        engine.run(f"{into} {rows} {order}")
    return name


def _members(table: CodeTable, atoms: Atoms, ranked: Array, offsets: Array) -> dict[str, Array]:
    """Pairs of an atom's rank and a slot whose rows the atom lists. An item has one slot."""
    slots_of: dict[tuple[int, int], list[int]] = {}
    for attribute, codes in enumerate(table.codes):
        for slot, code in enumerate(codes.tolist(), int(offsets[attribute])):
            slots_of.setdefault((attribute, code), []).append(slot)
    pairs = []
    for rank, number in enumerate(ranked.tolist(), 1):
        attribute, listed, inverted = atoms[number]
        slots = [slot for code in listed for slot in slots_of.get((attribute, code), ())]
        slots += [int(offsets[-1]) + attribute] * (attribute >= len(table.codes))
        pairs += [(rank, slot) for slot in slots + [0] * inverted]
    ranks, members = np.array(pairs, np.int32).reshape(-1, 2).T.copy()
    return {"rank": ranks, "slot": members}
