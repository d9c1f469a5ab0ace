"""Which rules fire for each row."""

from typing import Any, NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.counting.coverage import SUBJECT, Coverage
from sqlguha.db.engine import Relation, Session, connect
from sqlguha.db.spelling import name
from sqlguha.errors import InputError
from sqlguha.logic.literals import View
from sqlguha.review.reopening import encoded, reopened
from sqlguha.store.loading import StoredRun

MOST_FIRINGS = 100_000_000


class Firings(NamedTuple):
    names: Array
    """Of all the rows."""
    places: Array
    keys: Array
    """Pairs of a row and a rule that is surely about it."""


def tabled(rules: Relation, keys: Array, fired: Firings, column: str) -> Relation:
    """Row by row, with `rules` in the order of their `keys`. It outlives the store."""
    session = Session(connect())
    session.connection.register("stream", rules.__arrow_c_stream__())
    session.run("create table rules as from stream")
    for table, columns in {
        "ranks": {"key": keys, "rank": np.arange(len(keys))},
        "fired": {"place": fired.places, "key": fired.keys},
        "names": {"place": np.arange(len(fired.names)), "row": fired.names},
    }.items():
        with session.lend("lent", columns):
            session.run(f"create table {table} as from lent")
    return session.connection.sql(
        f"select row as {name(column)}, {', '.join(rules.columns)} from fired"
        " join (from ranks join rules on rule_id = printf('r%016x', key)) using (key)"
        " join names using (place) order by place, rank"
    )


def firings(run: StoredRun, source: Any, key: str | None) -> Firings:
    with reopened(run, run.names_in(SUBJECT), source, count_in="local") as (
        engine,
        opened,
        request,
    ):
        engine.run("set preserve_insertion_order = true")
        data = encoded(run, engine, opened, request, numbered=key or "")
        if not data.table.rows:
            return Firings(*np.zeros((3, 0), np.int64))
        view = View.ABSENT if run.missing == "false" else View.SURE
        coverage = Coverage(engine, data.table, run.rebound(data.named), SUBJECT, view)
        rows, total = [], 0
        for rule in range(len(run.keys)):
            bits = coverage.rows_of(rule).view(np.uint8)
            rows.append(np.flatnonzero(np.unpackbits(bits).view(bool)).astype(np.int32))
            if (total := total + len(rows[-1])) > MOST_FIRINGS:
                raise InputError(
                    f"The rules fire over {MOST_FIRINGS:,} times, which is the limit. "
                    "Choose fewer with --where or --limit."
                )
        if engine.rows(f"from vals where {data.row_name} is null limit 1"):
            raise InputError(f"The column {key!r} is empty in some rows. Choose another key.")
        [names] = engine.arrays(f"select {data.row_name} from vals order by basket")
    keys = np.repeat(run.keys, [len(own) for own in rows])
    return Firings(names, np.concatenate([np.zeros(0, np.int32), *rows]), keys)
