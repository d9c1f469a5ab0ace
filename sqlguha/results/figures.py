"""A run's tables as one matrix with a row for each rule, from the store or from a new count.

| Rules | A row holds |
|---|---|
| four-fold | a, b, c, d |
| CORREL | n, the coefficient, and the rows without ties that would tell as much |
| histogram or K×L table | its cells; in UIC, then those of the condition alone |
| two tables | the first, then the second |
"""

from math import prod

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.rules import Correlations, Hypotheses, Rules
from sqlguha.store.listings import LISTINGS
from sqlguha.store.loading import StoredRun
from sqlguha.store.reader import Reader

_KEY = "('0x' || rule_id[2:])::bigint"
FILLING_MODES = ("secured", "optimistic")


def counted_tables(found: Hypotheses) -> Array:
    figures = found.figures
    if isinstance(found, Rules):
        return np.array(found.tables).T
    if isinstance(found, Correlations):
        return np.column_stack([figures["n"], figures["coefficient"], figures["effective_rows"]])
    return np.hstack([figures[name] for name in ("cells", "cells1", "cells2") if name in figures])


def counted_observed(found: Hypotheses, missing: str) -> Array:
    """As `counted_tables`, but with no unknown value filled in."""
    tables = counted_tables(found)
    if isinstance(found, Rules) and missing in FILLING_MODES:
        tables[found.blurred] = found.cells[::2, ::2, 0].reshape(4, -1).T
    return tables


def stored_tables(store: Reader, run: StoredRun) -> Array:
    """In the order of the run's keys."""
    of_run = f"where run_id = {run.run_id}"
    view = LISTINGS[run.procedure].view
    if view == "rules":
        return _by_key(store, run, f"select rule_key, a, b, c, d from guha_rules {of_run}")
    if view == "correl_rules":
        query = (
            "select rule_key, n, coefficient, coalesce(effective_rows, n) from guha_correlations"
            f" left join guha_ties using (run_id, rule_key) {of_run}"
        )
        return _by_key(store, run, query)
    if not run.subjects:
        cells = ", ".join(cell + side for side in "12" for cell in "abcd")
        return _by_key(store, run, f"select {_KEY}, {cells} from {view} {of_run}")
    width = prod(len(run.attributes[name].categories) for name in run.subjects)
    width *= 1 if run.procedure in ("cf", "kl") else 2
    order = "order by 1, side, position, column_position"
    keys, counts = _columns(store, f"select {_KEY}, row_count from rule_counts {of_run} {order}")
    return _in_order(run, keys[:: max(1, width)], counts.reshape(len(run.keys), width))


def stored_observed(store: Reader, run: StoredRun) -> Array:
    """As `stored_tables`, but with no unknown value filled in."""
    if run.missing not in FILLING_MODES:
        return stored_tables(store, run)
    query = f"select {_KEY}, f111, f101, f011, f001 from rule_cells where run_id = {run.run_id}"
    return _by_key(store, run, query)


def stored_measure(store: Reader, run: StoredRun, measure: str) -> Array:
    """NaN where it is undefined."""
    query = (
        f"select key, coalesce(x, 'nan') from ({store.measured(run.run_id, measure)}) t (key, x)"
    )
    keys, values = store.session.arrays(query)
    return _in_order(run, keys, values)


def _columns(store: Reader, query: str) -> list[Array]:
    store.sql(query)  # fetches from a server the relations that it names
    return store.session.arrays(query)


def _by_key(store: Reader, run: StoredRun, query: str) -> Array:
    keys, *columns = _columns(store, query)
    return _in_order(run, keys, np.column_stack(columns))


def _in_order(run: StoredRun, keys: Array, rows: Array) -> Array:
    if np.array_equal(keys, run.keys):
        return rows
    ordered = np.empty_like(rows)
    ordered[np.argsort(run.keys)] = rows[np.argsort(keys)]
    return ordered
