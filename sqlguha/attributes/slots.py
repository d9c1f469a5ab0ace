"""SQL that turns a value into a small number, its slot, and what each slot means."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlguha.engines.dialect import Dialect
from sqlguha.logic.scales import Scale, label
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
    cuts: Scale | None = None
    values: Sequence[Any] = ()
    """What the slots stand for: ranges between the `cuts`, or else these."""

    def definition(self, categories: Sequence[str]) -> dict[str, Any]:
        """A declaration of the categories that were kept, with nothing left to be found."""
        spec, wanted = self.wanted.spec, self.wanted
        fixed = spec.model_dump(
            include={"sql", "date_part", "labels", "other", "unknown"}, exclude_none=True
        )
        fixed |= {} if spec.sql else {"column": wanted.columns[0]}
        if self.cuts:
            fixed |= {"cuts": [*map(label, self.cuts.cuts)], "closed": spec.closed}
        else:
            fixed["groups"] = groups = {category: list[str]() for category in categories}
            for value, code in zip(self.values, self.slots, strict=False):
                if code != UNKNOWN and self.categories[code] in groups:
                    groups[self.categories[code]].append(label(value))
        return {
            "spec": fixed,
            "open": not (self.cuts or spec.groups or spec.order),
            "text": wanted.sql_type == "VARCHAR" and not (spec.sql or spec.date_part),
            "whole": bool(self.cuts and self.cuts.whole),
        }


def of_ranges(dialect: Dialect, wanted: Wanted, scale: Scale) -> Encoding:
    ranges, cuts = len(scale.cuts) + 1, dialect.own(wanted, scale.cuts)
    passed = dialect.cuts_passed(wanted.sql, cuts, ">=" if scale.closed_left else ">")
    sql = f"case when {wanted.sql} is null then {ranges + 1} else {passed} end"
    labels = wanted.spec.labels or [scale.span(number, number) for number in range(ranges)]
    slots = [*range(ranges), UNKNOWN, UNKNOWN]
    own_labels = None if wanted.spec.labels else scale
    return Encoding(
        wanted, dialect.narrowed(sql, len(slots)), slots, labels, True, own_labels, cuts=scale
    )


def of_values(
    dialect: Dialect,
    wanted: Wanted,
    category_of: dict[Any, int],
    categories: list[str],
    other: int = UNKNOWN,
) -> Encoding:
    """Each listed value goes to its category, and any other to `other`."""
    value, values = wanted.sql, sorted(category_of)
    if not values:
        found = "0"
    elif wanted.kind == "text":
        found = dialect.place_of_text(value, values)
    elif wanted.kind == "integer" and values[-1] - values[0] < _DENSE:
        low, high = int(values[0]), int(values[-1])
        values = list(range(low, high + 1))
        offset = (
            f"{dialect.widened(value) if -128 <= low < 0 else value} - ({low})" if low else value
        )
        place = dialect.narrowed(offset, _DENSE)
        found = f"case when {value} between {low} and {high} then {place} else {len(values)} end"
    else:
        spelt = dialect.own(wanted, values)
        place = dialect.cuts_passed(value, spelt[1:], ">=")
        found = f"case when {value} in ({', '.join(spelt)}) then {place} else {len(values)} end"
    slots = [*(category_of.get(v, other) for v in values), other, UNKNOWN]
    sql = f"case when {value} is null then {len(values) + 1} else {found} end"
    return Encoding(wanted, dialect.narrowed(sql, len(slots)), slots, categories, values=values)
