"""Telling which formulas are true on the same rows, by a 64-bit hash of those rows.

If every pensioner is over 60 and everyone over 60 is a pensioner, `Job(pensioner)` and `Age(>60)`
have the same bits, and so the same *fingerprint*. Equal counts alone would not show that.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, values_in
from sqlguha.codes.table import CodeTable
from sqlguha.counting.tiles import BATCH, words_in_tile, write_tiles
from sqlguha.engines.local import Engine, Session
from sqlguha.logic.atoms import Atoms


class _Batch(NamedTuple):
    group: int
    places: Array


def fingerprints(
    engine: Engine, table: CodeTable, atoms: Atoms, groups: Sequence[Array]
) -> list[Array]:
    """Each group has the shape (formulas, clauses, atoms): conjunctions of disjunctions."""
    used = values_in(np.concatenate([[0], *(group.ravel() for group in groups)]), len(atoms))
    ranks = np.zeros(len(atoms), np.int32)
    ranks[used] = np.arange(1, len(used) + 1)
    words = words_in_tile(table.stored)
    write_tiles(engine, table, atoms, used, words, leading=None, name="prints")
    prints = [np.zeros(len(group), np.uint64) for group in groups]

    def work(session: Session, batch: _Batch) -> None:
        formulas = ranks[groups[batch.group][batch.places]]
        _, clauses, width = formulas.shape
        columns: dict[str, Array] = {"id": np.arange(len(formulas), dtype=np.uint16)}
        for clause, disjunct in product(range(clauses), range(width)):
            columns[f"x{clause}_{disjunct}"] = formulas[:, clause, disjunct].copy()
        with session.lend("batch", columns):
            ids, hashes = session.arrays(_query(clauses, width, words))
        prints[batch.group][batch.places[ids]] = hashes

    batches = []
    for number, group in enumerate(groups):
        parts = np.array_split(np.arange(len(group)), engine.threads + len(group) // BATCH)
        batches += [_Batch(number, places) for places in parts if len(places)]
    list(engine.each(work, batches))
    return prints


def _query(clauses: int, width: int, words: int) -> str:
    """The hash of each formula in `batch`, all of so many clauses of `width` atoms."""
    # A tile in which an atom is never true has no row, which a disjunction must survive.
    has_disjunctions = width > 1
    join = "left join" if has_disjunctions else "join"
    names = [[f"{clause}_{disjunct}" for disjunct in range(width)] for clause in range(clauses)]
    joins = " ".join(
        f"{join} prints_tiles t{name} on t{name}.key = s.key + x{name}"
        for clause in names
        for name in clause
    )

    def atom_bits(name: str, word: int) -> str:
        bits = f"t{name}.w{word}"
        return f"coalesce({bits}, 0)" if has_disjunctions else bits

    def formula_bits(word: int) -> str:
        disjunctions = [" | ".join(atom_bits(name, word) for name in clause) for clause in names]
        return " & ".join(f"({disjunction})" for disjunction in disjunctions)

    columns = [f"w{word}" for word in range(words)]
    selected = ", ".join(f"{formula_bits(word)} as w{word}" for word in range(words))
    # DuckDB folds its last argument in by XOR, so without the outer hash tiles could cancel out.
    return (
        f"select id, bit_xor(hash(hash(key, {', '.join(columns)})))"
        f" from (select id, s.key, {selected} from batch cross join prints_spans s {joins})"
        f" where ({' | '.join(columns)}) <> 0 group by id"
    )
