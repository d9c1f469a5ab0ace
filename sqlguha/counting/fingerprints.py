"""Telling which formulas are true on the same rows, by a 64-bit hash of those rows."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from sqlguha.arrays import Array, values_in
from sqlguha.codes.table import CodeTable
from sqlguha.counting.tiles import words_in_tile, write_tiles
from sqlguha.engines.local import Engine, Session
from sqlguha.logic.atoms import Atoms

_BATCH = 1 << 16


def fingerprints(
    engine: Engine, table: CodeTable, atoms: Atoms, groups: Sequence[Array]
) -> list[Array]:
    """Each group has the shape (formulas, clauses, atoms): conjunctions of disjunctions."""
    used = values_in(np.concatenate([[0], *(group.ravel() for group in groups)]), len(atoms))
    ranks, words = np.zeros(len(atoms), np.int32), words_in_tile(table.stored)
    ranks[used] = np.arange(1, len(used) + 1)
    write_tiles(engine, table, atoms, used, words, None, "prints")
    found = [np.zeros(len(group), np.uint64) for group in groups]

    def work(session: Session, job: tuple[int, Array]) -> None:
        number, places = job
        formulas = ranks[groups[number][places]]
        _, clauses, width = formulas.shape
        cells = product(range(clauses), range(width))
        columns = {f"x{i}_{j}": formulas[:, i, j].copy() for i, j in cells}
        with session.lend("batch", {"id": np.arange(len(places), dtype=np.uint16), **columns}):
            ids, hashes = session.arrays(_query(clauses, width, words))
        found[number][places[ids]] = hashes

    jobs = [
        (number, places)
        for number, group in enumerate(groups)
        for places in np.array_split(np.arange(len(group)), engine.threads + len(group) // _BATCH)
        if len(places)
    ]
    list(engine.each(work, jobs))
    return found


def _query(clauses: int, width: int, words: int) -> str:
    """A tile in which an atom is never true has no row, which a disjunction must survive."""
    join, word = ("left join", "coalesce({}, 0)") if width > 1 else ("join", "{}")
    names = [[f"{i}_{j}" for j in range(width)] for i in range(clauses)]
    joins = " ".join(
        f"{join} prints_tiles t{n} on t{n}.key = s.key + x{n}" for clause in names for n in clause
    )

    def bits(w: int) -> str:
        either = (" | ".join(word.format(f"t{n}.w{w}") for n in clause) for clause in names)
        return " & ".join(f"({clause})" for clause in either)

    columns = [f"w{w}" for w in range(words)]
    # DuckDB folds its last argument in by XOR, so without the outer hash tiles could cancel out.
    return (
        f"select id, bit_xor(hash(hash(key, {', '.join(columns)})))"
        f" from (select id, s.key, {', '.join(f'{bits(w)} as w{w}' for w in range(words))}"
        f" from batch cross join prints_spans s {joins})"
        f" where ({' | '.join(columns)}) <> 0 group by id"
    )
