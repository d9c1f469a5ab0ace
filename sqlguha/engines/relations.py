"""The rows of a user's query, as Python objects."""

from collections.abc import Iterator
from typing import Any

import duckdb

from sqlguha.engines.local import Relation, pass_on_ctrl_c, reason
from sqlguha.errors import InputError


def rows_of(relation: Relation) -> Iterator[tuple[Any, ...]]:
    """The query can still fail while it runs."""
    try:
        yield from _with_zones_as_text(relation).iter_rows()
    except (duckdb.Error, RuntimeError) as error:
        pass_on_ctrl_c(error)
        raise InputError(f"The query failed: {reason(error)}") from None


def _with_zones_as_text(relation: Relation) -> Relation:
    """Python gets a moment with a time zone only through pytz, which is not a dependency."""
    are_zoned = ["TIME ZONE" in str(kind) for kind in relation.types]
    if not any(are_zoned):
        return relation
    selected = [
        f"#{place}::varchar" if is_zoned else f"#{place}"
        for place, is_zoned in enumerate(are_zoned, 1)
    ]
    return relation.project(", ".join(selected))
