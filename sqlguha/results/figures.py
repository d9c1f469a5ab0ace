"""A stored run's counts and measures as arrays, in the order of its keys."""

from math import prod

import numpy as np

from sqlguha.arrays import Array
from sqlguha.store.loading import StoredRun
from sqlguha.store.reader import Reader


def stored_tables(store: Reader, run: StoredRun) -> Array:
    """As `RuleSet.matrix` gave them."""
    return _matrix(store, run, run.procedure.storage.matrix_query(run.run_id))


def stored_observed(store: Reader, run: StoredRun) -> Array:
    """The same, with no unknown value filled in."""
    return _matrix(store, run, run.procedure.storage.observed_query(run.run_id, run.missing))


def stored_measure(store: Reader, run: StoredRun, measure: str) -> Array:
    """NaN where it is undefined."""
    measured = store.query_for_measure(run.run_id, measure)
    query = f"select key, coalesce(value, 'nan') from ({measured}) measured (key, value)"
    keys, values = store.session.arrays(query)
    return _in_order(run, keys, values)


def _matrix(store: Reader, run: StoredRun, query: str) -> Array:
    store.sql(query)  # fetches from a server the relations that it names
    keys, *columns = store.session.arrays(query)
    cells = prod(len(run.attributes[name].categories) for name in run.subjects)
    width = run.procedure.storage.width(cells)
    parts_of_a_rule = max(1, width // len(columns))
    rows = np.column_stack(columns).reshape(len(run.keys), width)
    return _in_order(run, keys[::parts_of_a_rule], rows)


def _in_order(run: StoredRun, keys: Array, rows: Array) -> Array:
    if np.array_equal(keys, run.keys):
        return rows
    ordered = np.empty_like(rows)
    ordered[np.argsort(run.keys)] = rows[np.argsort(keys)]
    return ordered
