"""SQL that turns a value into a small number, its slot, and what each slot means."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlguha.db.spelling import balanced, constant, constants, unsigned
from sqlguha.logic.scales import Scale
from sqlguha.sources.values import Wanted

UNKNOWN = -1
_DENSE = 250
"""Integers this close together are their own slots."""


@dataclass
class Encoding:
    """How an attribute's values become categories."""

    wanted: Wanted
    sql: str
    """Gives each row's slot."""
    slots: list[int]
    """Each slot's category. The last two slots are for unlisted values and for NULL."""
    categories: list[str]
    declared: bool = False
    """Categories keep their place even when no row has them."""
    scale: Scale | None = None
    notes: list[str] = field(default_factory=list)


def _spelt(wanted: Wanted, value: Any) -> str:
    """A constant that compares with the column as the user means: 0.1 is the column's own 0.1."""
    return f"'{value}'::{wanted.sql_type}" if wanted.kind == "float" else constant(value)


def _cuts_passed(value: str, cuts: Sequence[str], operator: str, before: int = 0) -> str:
    """Counts the cuts that the value passes: by halving, and near the end without branches."""
    if len(cuts) <= 16:
        passed = [f"({value} {operator} {cut})::utinyint" for cut in cuts] or ["0"]
        return balanced("+", passed) + (f"::integer + {before}" if before else "")
    half = len(cuts) // 2
    above = _cuts_passed(value, cuts[half + 1 :], operator, before + half + 1)
    below = _cuts_passed(value, cuts[:half], operator, before)
    return f"case when {value} {operator} {cuts[half]} then {above} else {below} end"


def of_ranges(wanted: Wanted, scale: Scale) -> Encoding:
    ranges = len(scale.cuts) + 1
    cuts = [_spelt(wanted, cut) for cut in scale.cuts]
    passed = _cuts_passed(wanted.sql, cuts, ">=" if scale.closed_left else ">")
    sql = f"case when {wanted.sql} is null then {ranges + 1} else {passed} end"
    labels = wanted.spec.labels or [scale.span(number, number) for number in range(ranges)]
    slots = [*range(ranges), UNKNOWN, UNKNOWN]
    own_labels = None if wanted.spec.labels else scale
    return Encoding(wanted, f"({sql})::{unsigned(len(slots))}", slots, labels, True, own_labels)


def of_values(
    wanted: Wanted, category_of: dict[Any, int], categories: list[str], other: int = UNKNOWN
) -> Encoding:
    """Each listed value goes to its category, and any other to `other`."""
    value, values = wanted.sql, sorted(category_of)
    if not values:
        found = "0"
    elif wanted.kind == "text":
        # An enum cannot spell NUL.
        odd = "".join(f" when {constant(v)} then {i}" for i, v in enumerate(values) if "\0" in v)
        plain = constants(f"\x01{i}" if "\0" in v else v for i, v in enumerate(values))
        found = f"coalesce(enum_code(try_cast({value} as enum({plain}))), {len(values)})"
        found = f"case {value}{odd} else {found} end" if odd else found
    elif wanted.kind == "integer" and values[-1] - values[0] < _DENSE:
        low, high = int(values[0]), int(values[-1])
        values = list(range(low, high + 1))
        wide = f"{value}::smallint" if wanted.sql_type == "TINYINT" and low < 0 else value
        found = (
            f"case when {value} between {low} and {high} then ({wide} - ({low}))::utinyint"
            f" else {len(values)} end"
        )
    else:
        spelt = [_spelt(wanted, v) for v in values]
        place = _cuts_passed(value, spelt[1:], ">=")
        found = f"case when {value} in ({', '.join(spelt)}) then {place} else {len(values)} end"
    slots = [*(category_of.get(v, other) for v in values), other, UNKNOWN]
    sql = f"case when {value} is null then {len(values) + 1} else {found} end"
    return Encoding(wanted, f"({sql})::{unsigned(len(slots))}", slots, categories)
