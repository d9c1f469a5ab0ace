"""A task drawn up from the data, for a user who has named no more than a target.

Nothing in it depends on how the targets go with other attributes, so it hides no further test, and
its correction counts every rule that was tried. Each procedure makes its own draft from `Material`.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlguha.errors import InputError
from sqlguha.logic.literals import Attribute
from sqlguha.task.model import EVERY, LiteralSpec, Task
from sqlguha.task.question import Between, Target

ALPHA = 0.05
"""The chance that a drawn-up task gives any false rule."""
CORRECTION = "layered"
KEEP = "significant"
_MOST_CANDIDATES = 3_000_000

Keys = dict[str, object]
"""A task, or one of its tables."""


class Goal(NamedTuple):
    """A target, found in the data."""

    attribute: Attribute
    target: Target

    def sizes(self) -> list[int]:
        """The rows of each succedent that it gives."""
        attribute = self.attribute
        if attribute.is_item:
            return [attribute.rows[0]]
        if not self.target.categories:
            return [rows for rows in attribute.rows[:-1] if rows]
        chosen = LiteralSpec.model_validate(self.target.literal()).categories or []
        rows = dict(zip(attribute.categories, attribute.rows, strict=False))
        return [sum(rows.get(category, 0) for category in chosen)]

    def shares(self) -> list[float]:
        known = self.attribute.total - self.attribute.unknown
        return [size / max(1, known) for size in self.sizes()]


class _Entry(NamedTuple):
    """An entry of a cedent's `literals`."""

    keys: Keys
    literal_count: int


@dataclass(frozen=True)
class Material:
    """What the data offers for a draft."""

    attributes: Sequence[Attribute]
    """Those that the user did not exclude."""
    ordered: Collection[Attribute]
    numeric: Sequence[str]
    """The names of those that can be ranked."""
    goals: Sequence[Goal]
    items_entry: Keys | None
    """The entry of `literals` that stands for the items, if the source has baskets."""
    metric: str | None = None
    """The column that the user asks about, in place of a target. It is no predictor."""
    between: Between | None = None
    """The two periods that the user compares. Their attribute is no predictor."""
    is_guided: bool = False
    """The antecedent's coefficients are left to a guided search."""
    opening: Task | None = None
    """The task for which the data was read. Its `[metric]` has the user's settings."""
    given_quantifiers: Collection[str] = ()
    """The names of those that the user adds to the draft's."""

    @cached_property
    def items(self) -> list[Attribute]:
        return [attribute for attribute in self.attributes if attribute.is_item]

    @cached_property
    def predictors(self) -> list[Attribute]:
        """The attributes that are neither targets nor items."""
        targets = {goal.attribute for goal in self.goals}
        asked = {self.metric, self.between.attribute if self.between else None}
        others = [one for one in self.attributes if one not in targets and one.name not in asked]
        return [one for one in others if not one.is_item]

    @cached_property
    def _entries(self) -> list[_Entry]:
        entries = [_entry(attribute, attribute in self.ordered) for attribute in self.predictors]
        if self.items and self.items_entry:
            entries.append(_Entry(self.items_entry, len(self.items)))
        return entries

    @property
    def base(self) -> int:
        """1% of the rows, or less for a rare goal; to two digits.

        For baskets it is 0.2%. So it is for a guided search, whose work does not grow with that.
        """
        rows = self.attributes[0].total if self.attributes else 0
        rarest = min((size for goal in self.goals for size in goal.sizes()), default=rows)
        usual = rows // (500 if self.items or self.is_guided else 100)
        for_rarest = max(rarest // 10, rows // 2000)
        least = min(5, max(3, rows // 10))
        return to_two_digits(max(least, min(usual, for_rarest)))

    def goal_shares(self) -> list[float]:
        return [share for goal in self.goals for share in goal.shares()]

    def succedent(self) -> Keys:
        if self.goals:
            return {"literals": [goal.target.literal() for goal in self.goals]}
        return {"literals": [self.items_entry or {"attribute": EVERY}]}

    def widest_antecedent(self) -> Keys:
        """Of everything but the targets, and as long as keeps the search quick."""
        if self.is_guided and self.predictors:
            best = [{"attribute": one.name, "coefficient": "best"} for one in self.predictors]
            return {"length": [1, 3], "literals": best}
        literals = [entry.keys for entry in self._entries] or [{"attribute": EVERY}]
        return {"length": [1, self._affordable_length()], "literals": literals}

    def _affordable_length(self) -> int:
        """Only those items that occur together cost any time, so baskets always get two."""
        outcomes = sum(len(goal.sizes()) for goal in self.goals) or len(self.items)
        counts = [entry.literal_count for entry in self._entries]
        if self.items:
            by_length = [outcomes * math.comb(sum(counts), length) for length in range(4)]
        else:
            by_length = [outcomes, 0, 0, 0]
            for count in counts:
                for length in 3, 2, 1:
                    by_length[length] += by_length[length - 1] * count
        for length in 3, 2:
            if sum(by_length[1 : length + 1]) <= _MOST_CANDIDATES:
                return length
        return 2 if self.items else 1

    def cedent(self, shortest: int, longest: int, *taken: Attribute) -> Keys:
        """Of everything but the targets and what is `taken` for another part of the rule."""
        names = [attribute.name for attribute in taken]
        literals = [entry.keys for entry in self._entries if entry.keys["attribute"] not in names]
        return {"length": [shortest if literals else 0, longest], "literals": literals}

    @property
    def has_target_and_predictors(self) -> bool:
        return bool(self.goals and self.goals[0].attribute.categories and self.predictors)

    @property
    def target(self) -> Attribute:
        """The first."""
        return self.goals[0].attribute

    def groupings(self) -> list[Attribute]:
        """The predictors, from the one that makes the plainest groups on."""
        return sorted(self.predictors, key=lambda one: (bool(one.scale), len(one.categories)))


def undraftable(procedure: str, needed: str) -> InputError:
    return InputError(f"A draft for {procedure} needs {needed}. Write this task by hand.")


def _entry(attribute: Attribute, is_ordered: bool) -> _Entry:
    categories = len(attribute.categories)
    if not is_ordered or categories < 3:
        return _Entry({"attribute": attribute.name}, categories)
    widest = 2 if categories < 8 else 3
    keys: Keys = {"attribute": attribute.name, "coefficient": "interval", "size": [1, widest]}
    return _Entry(keys, sum(categories - width for width in range(widest)))


def to_two_digits(rows: int) -> int:
    """
    >>> to_two_digits(452)
    450
    """
    return round(rows, 2 - len(str(rows)))
