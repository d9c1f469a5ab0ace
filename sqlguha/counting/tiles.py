"""Packing the rows on which each atom is true into bits, in a table of DuckDB's.

A *word* has a bit for each of 64 rows. A *tile* is a run of words of one atom, and is one row of
the table `<name>_tiles`. With two words to a tile, two atoms, and 200 rows:

    key        w0              w1
    1          rows 0–63       rows 64–127        of the atom of rank 1
    2          rows 0–63       rows 64–127        of the atom of rank 2
    3 + 1      rows 128–191    rows 192–199       of the atom of rank 1
    3 + 2      rows 128–191    rows 192–199       of the atom of rank 2

The tiles of the same rows make a *span*. The table `<name>_spans` has the key from which each span
starts, here 0 and 3, so an atom's tile is found at a span's key plus the atom's rank. A tile whose
atom lists none of the slots in its span is left out.

A span also has a weight, the number of source rows that each of its bits stands for. It is a power
of two: a stored row of weight 5 has one bit in a span of weight 1, and one in a span of weight 4.
"""

from collections.abc import Sequence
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
"""Conjunctions in one query. Ids of 16 bits let DuckDB group without hashing."""
_MOST_COPIED = 2_000_000
"""Up to so many rows, a copy of them that saves time is worth its memory."""
_MOST_UNPACKED = 1 << 18
"""Bits that are unpacked at a time to select addends: few enough to stay in cache."""
_WORD_AND_BIT = (
    "(place >> 6)::integer as word, case when place & 63 = 63"
    " then -9223372036854775807 - 1 else 1::bigint << (place & 63) end as bit"
)
"""From a row's place. DuckDB refuses to shift a bit into the sign, so that one is spelt out."""


def words_in_tile(rows: int) -> int:
    """Wide tiles count faster, narrow ones are planned faster."""
    if rows < 10_000:
        return min(max(1, ceil(rows / 64)), 8)
    return 16 if rows < 250_000 else 32


def shared_bits(length: int, words: int) -> list[str]:
    """For each word, SQL for the rows on which all of the tiles `t0`, `t1`, … are true.

    >>> shared_bits(2, 2)
    ['t0.w0 & t1.w0', 't0.w1 & t1.w1']
    """
    return [" & ".join(f"t{tile}.w{word}" for tile in range(length)) for word in range(words)]


def popcounts(length: int, words: int) -> str:
    """SQL for the number of those rows."""
    return balanced("+", [f"bit_count({bits})::smallint" for bits in shared_bits(length, words)])


def selected_sums(words: Array, addends: Sequence[Array]) -> list[Array]:
    """For each array of `addends`, the sum of those that the bits of each row of `words` select.

    >>> selected_sums(np.array([[0b101], [0b010]]), [np.array([1.5, 20, -300])])[0].tolist()
    [-298.5, 20.0]
    """
    rows = len(addends[0])
    sums = [np.empty(len(words), column.dtype) for column in addends]
    packed = np.ascontiguousarray(words).view(np.uint8)
    step = max(1, _MOST_UNPACKED // max(1, rows))
    for start in range(0, len(words), step):
        some = slice(start, start + step)
        selected = np.unpackbits(packed[some], axis=1, count=rows, bitorder="little")
        for column, totals in zip(addends, sums, strict=True):
            totals[some] = selected @ column
    return sums


def write_tiles(
    engine: Engine,
    table: CodeTable,
    atoms: Atoms,
    ranked: Array,
    words: int,
    leading: int | None,
    name: str,
) -> int:
    """Write `<name>_tiles` and `<name>_spans`, and return the number of spans.

    The atoms in `ranked` get the ranks 1, 2, …. The rows are sorted by the attribute `leading`.
    With no such attribute and no weights, a row's bit is at its number in the table.

    The rows are first packed by slot, and then each atom unites the slots that it lists. For this
    the slots of all attributes are numbered together; number 0 has every row, and items come last.
    """
    stride = len(ranked) + 1
    owners = atoms.attribute[ranked]
    first_item = len(table.codes)
    attributes = values_in(owners[(owners >= 0) & (owners < first_item)], first_item).tolist()
    first_slots = np.cumsum([1, *table.sizes])

    lent = {"members": _members(table, atoms, ranked, first_slots)}
    slots = ["0 as slot", *(f"c{a}::integer + {first_slots[a]}" for a in attributes)]
    slot_words = [
        f"select {slot}, word, bit_or(bit) as bits from {name}_bits group by all" for slot in slots
    ]
    if isinstance(table, BasketTable):
        assert not table.weighted, "an occurrence has just one bit"
        arranged = table.name
        lent["occurrences"] = table.items.of(owners)
        slot_words.append(
            f"select item + {first_slots[-1]}, word, bit_or(bit) from (select item,"
            f" {_WORD_AND_BIT} from (select item, basket as place from occurrences)) group by all"
        )
    else:
        arranged = _arrange(engine, table, attributes, leading)

    if table.weighted:
        # The gap after each power keeps two of them from sharing a span.
        placed = f"select *, rowid + power * {64 * words} as place from {arranged}"
    else:
        placed = f"select *, 0 as power, {table.key} as place from {arranged}"
    # Slots never overlap, so XOR unites them; with slot 0, all rows, it complements them.
    tile_words = ", ".join(
        f"bit_xor(case when word % {words} = {word} then bits else 0 end) as w{word}"
        for word in range(words)
    )
    holder = "table" if table.stored <= _MOST_COPIED else "view"  # quicker, or leaner
    span_key = f"word // {words} * {stride}"
    with ExitStack() as loans:
        for relation, columns in lent.items():
            loans.enter_context(engine.lend(relation, columns))
        engine.run(
            f"create or replace {holder} {name}_bits as select *, {_WORD_AND_BIT} from ({placed});"
            f"create or replace table {name}_tiles as select {span_key} + rank as key, {tile_words}"
            f" from ({' union all '.join(slot_words)}) join members using (slot)"
            " group by key order by key;"
            f"create or replace table {name}_spans as select distinct {span_key} as key,"
            f" 1::bigint << power as weight from {name}_bits order by key;"
            f"drop {holder} {name}_bits; drop table if exists {table.name}_rows"
        )
    [spans] = engine.row(f"select max(key) // {stride} + 1 from {name}_spans")
    return int(spans)


def _arrange(engine: Engine, table: CodeTable, attributes: list[int], leading: int | None) -> str:
    """The name of a table that has the rows in the order in which they are to be packed."""
    name = f"{table.name}_rows"
    columns = ", ".join(f"c{attribute}" for attribute in attributes) if attributes else "0"
    is_sorted = leading is not None and table.stored <= _MOST_COPIED
    order = f"order by c{leading}" if is_sorted else ""
    if table.weighted:
        [heaviest] = engine.row(f"select max(w) from {table.name}")
        for power in range(heaviest.bit_length()):
            rows = f"select {columns}, {power} as power from {table.name} where (w >> {power}) & 1"
            into = f"insert into {name}" if power else f"create or replace table {name} as"
            engine.run(f"{into} {rows} {order}")
        return name
    if is_sorted:
        engine.run(f"create or replace table {name} as select {columns} from {table.name} {order}")
        return name
    return table.name


def _members(table: CodeTable, atoms: Atoms, ranked: Array, first_slots: Array) -> dict[str, Array]:
    """Pairs of an atom's rank and a slot whose rows the atom lists. An item has one slot."""
    slots_of: dict[tuple[int, int], list[int]] = {}
    for attribute, codes in enumerate(table.codes):
        for slot, code in enumerate(codes.tolist(), int(first_slots[attribute])):
            slots_of.setdefault((attribute, code), []).append(slot)
    pairs = []
    for rank, number in enumerate(ranked.tolist(), 1):
        atom = atoms[number]
        slots = [slot for code in atom.codes for slot in slots_of.get((atom.attribute, code), ())]
        if atom.attribute >= len(table.codes):
            slots.append(int(first_slots[-1]) + atom.attribute)
        if atom.inverted:
            slots.append(0)
        pairs += [(rank, slot) for slot in slots]
    ranks, members = np.array(pairs, np.int32).reshape(-1, 2).T.copy()
    return {"rank": ranks, "slot": members}
