"""Which rules fire for each row."""

import logging
import sys
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.attributes.data import Data
from sqlguha.attributes.encoding import ROW_NUMBER
from sqlguha.counting.coverage import Coverage
from sqlguha.engines.local import Engine, Relation, Session, connect
from sqlguha.engines.spelling import name
from sqlguha.errors import InputError
from sqlguha.logic.literals import covering_view
from sqlguha.render.formats import printable
from sqlguha.results.reopening import encoded, reopened
from sqlguha.store.loading import StoredRun

if TYPE_CHECKING:
    import pandas as pd

MOST_FIRINGS = 100_000_000
_log = logging.getLogger("sqlguha")


class Firings(NamedTuple):
    names: Array
    """Of all the rows."""
    places: Array
    keys: Array
    """Pairs of a row and a rule that is surely about it."""
    labels: "pd.DataFrame | None" = None
    """A pandas frame's index, with a column for each level."""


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
    selected = [f"row as {name(column)}", *rules.columns]
    names = "names"
    if fired.labels is not None:
        session.connection.register("lent", fired.labels.assign(place=range(len(fired.labels))))
        session.run("create table labels as from lent")
        selected += map(name, fired.labels.columns)
        names = "(from names join labels using (place))"
    return session.connection.sql(
        f"select {', '.join(selected)} from fired"
        " join (from ranks join rules on rule_id = printf('r%016x', key)) using (key)"
        f" join {names} using (place) order by place, rank"
    )


def firings(run: StoredRun, source: object, key: str | None) -> Firings:
    """Notes on the data are logged as warnings, since a table of rows has no place for them."""
    used = run.names_in(run.procedure.group_roles)
    # Rules with no literal at all would leave nothing to read the rows by.
    with reopened(run, used, source, measuring=not used, count_in="local") as opening:
        engine, opened, request = opening
        engine.run("set preserve_insertion_order = true")
        data = encoded(run, engine, opened, request, numbered=key or "")
        for note in data.notes:
            _log.warning("- %s", printable(note))
        is_numbered = data.row_name == ROW_NUMBER
        labels = _index_of(request.given) if is_numbered else None
        if not data.table.rows:
            nothing = np.zeros(0, np.int64)
            return Firings(nothing, nothing, nothing, labels)
        rows = _rows_of_rules(run, engine, data)
        names = opened.row_numbers(data.table.rows) if is_numbered else _names(engine, data, key)
    keys = np.repeat(run.keys, [len(places) for places in rows])
    return Firings(names, np.concatenate([np.zeros(0, np.int32), *rows]), keys, labels)


def _rows_of_rules(run: StoredRun, engine: Engine, data: Data) -> list[Array]:
    view = covering_view(run.missing)
    rules = run.rebound(data.named)
    coverage = Coverage(engine, data.table, rules, run.procedure.group_roles, view)
    rows = []
    total = 0
    for rule in range(len(run.keys)):
        bits = coverage.rows_of(rule).view(np.uint8)
        rows.append(np.flatnonzero(np.unpackbits(bits).view(bool)).astype(np.int32))
        total += len(rows[-1])
        if total > MOST_FIRINGS:
            raise InputError(
                f"The rules fire over {MOST_FIRINGS:,} times, which is the limit. "
                "Choose fewer with --where or --limit."
            )
    return rows


def _names(engine: Engine, data: Data, key: str | None) -> Array:
    if engine.rows(f"from vals where {data.row_name} is null limit 1"):
        raise InputError(f"The column {key!r} is empty in some rows. Choose another key.")
    [names] = engine.arrays(f"select {data.row_name} from vals order by basket")
    return names


def _index_of(given: object) -> "pd.DataFrame | None":
    """As the column `index`, or as `index1`, `index2` and so on if it has several levels."""
    if "pandas" not in sys.modules:  # then it is no pandas frame, and importing pandas is slow
        return None
    import pandas as pd

    if not isinstance(given, pd.DataFrame | pd.Series):
        return None
    levels = {}
    for number in range(given.index.nlevels):
        level = given.index.get_level_values(number)
        # DuckDB guesses the type of Python objects, and has none for periods and intervals.
        is_plain = level.dtype.kind in "biufmM"
        title = f"index{number + 1}" if given.index.nlevels > 1 else "index"
        levels[title] = level if is_plain else level.map(str).astype(object)
    return pd.DataFrame(levels)
