"""A user's SQL condition on arrays of counts."""

from collections.abc import Mapping

import duckdb
import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Session, is_one_query, reason
from sqlguha.engines.spelling import lists


def evaluate(session: Session, condition: str, columns: Mapping[str, Array]) -> Array:
    """Whether each row of the equally long `columns` meets the condition.

    An array of several dimensions is a column of lists. A division by zero meets no comparison.
    Raises a ValueError if the condition is faulty.
    """
    size = len(next(iter(columns.values())))
    cells = {"place": np.arange(size)}
    selected = []
    for name, column in columns.items():
        flattened = lists(f"{name}_", column, "::hugeint")
        cells.update(flattened.columns)
        selected.append(f"{flattened.sql} as {name}")
    relation = f"(select place, {', '.join(selected)} from cells)"
    session.run("set ieee_floating_point_ops = false; set error_on_division_by_zero = false")
    try:
        with session.lend("cells", cells):
            places = _places_that_meet(session, condition, relation)
    except duckdb.Error as error:
        cause, _, _ = reason(error).partition(" Candidate")
        raise ValueError(f"the SQL fails: {cause}") from None
    finally:
        session.run("reset ieee_floating_point_ops; reset error_on_division_by_zero")
    verdicts = np.zeros(size, bool)
    verdicts[places] = True
    return verdicts


def _places_that_meet(session: Session, condition: str, relation: str) -> Array:
    enclosed = f"({condition}\n)"  # the line break ends any comment
    query = f"select place from {relation} where {enclosed}"
    if is_one_query(session.connection, query):
        types = session.types(f"select {enclosed} from {relation} where {enclosed}")
        if [str(sql_type) for sql_type in types.values()] == ["BOOLEAN"]:
            [places] = session.arrays(query)
            return places
    raise ValueError('must be one SQL condition, such as "a > 2 * b".')
