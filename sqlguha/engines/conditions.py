"""A user's SQL condition on arrays of counts."""

from collections.abc import Mapping

import duckdb
import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Session, is_one_query, reason
from sqlguha.engines.spelling import lists


def evaluate(session: Session, condition: str, columns: Mapping[str, Array]) -> Array:
    """An array of several dimensions is a list. A division by zero meets no comparison."""
    size = len(next(iter(columns.values())))
    lent, spelt = {"place": np.arange(size)}, []
    for name, column in columns.items():
        cells, sql = lists(f"{name}_", column, "::hugeint")
        lent |= cells
        spelt.append(f"{sql} as {name}")
    query = f"select place from (select place, {', '.join(spelt)} from cells) where ({condition}\n)"
    verdicts = np.zeros(size, bool)
    session.run("set ieee_floating_point_ops = false; set error_on_division_by_zero = false")
    try:
        with session.lend("cells", lent):
            typed = query.replace("select place from", f"select ({condition}\n) from", 1)
            if not is_one_query(session.connection, query) or [*session.types(typed).values()] != [
                "BOOLEAN"
            ]:
                raise ValueError('must be one SQL condition, such as "a > 2 * b".')
            verdicts[session.arrays(query)[0]] = True
    except duckdb.Error as error:
        raise ValueError(f"the SQL fails: {reason(error).partition(' Candidate')[0]}") from None
    finally:
        session.run("reset ieee_floating_point_ops; reset error_on_division_by_zero")
    return verdicts
