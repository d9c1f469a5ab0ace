"""A task drawn up from the data, for a user who has named no more than a target."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlguha.errors import InputError
from sqlguha.logic.literals import Attribute
from sqlguha.task.model import EVERY, LiteralSpec
from sqlguha.task.question import Target

ALPHA = 0.05
"""The chance that a drawn-up task gives any false rule."""
_MOST_CANDIDATES = 3_000_000
_GAIN = 0.2
_ALL = {"attribute": EVERY}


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


def _literal(attribute: Attribute, ordered: bool) -> tuple[dict[str, Any], int]:
    """An entry for `literals`, and how many literals it makes."""
    total = len(attribute.categories)
    if not ordered or total < 3:
        return {"attribute": attribute.name}, total
    widest = 2 if total < 8 else 3
    entry = {"attribute": attribute.name, "coefficient": "interval", "size": [1, widest]}
    return entry, sum(total - width for width in range(widest))


def drawn_up(
    attributes: Sequence[Attribute],
    ordered: Collection[Attribute],
    goals: Sequence[Goal],
    items_entry: dict[str, Any] | None,
) -> dict[str, Any]:
    """One task, whose correction counts every rule that it describes.

    Nothing in it depends on how the goals go with other attributes, so it hides no further test.
    `items_entry` is the entry of `literals` that stands for the items of baskets.
    """
    items = [attribute for attribute in attributes if attribute.is_item]
    targets = {goal.attribute for goal in goals}
    others = [a for a in attributes if a not in targets and not a.is_item]
    entries = [_literal(attribute, attribute in ordered) for attribute in others]
    if items and items_entry:
        entries.append((items_entry, len(items)))
    succedents: list[Any] = [goal.target.literal() for goal in goals] or [items_entry or _ALL]
    outcomes = sum(len(goal.sizes()) for goal in goals) or len(items)
    longest = _longest([count for _, count in entries], outcomes, bool(items))
    rows = attributes[0].total if attributes else 0
    return {
        "correction": "bonferroni",
        "antecedent": {"length": [1, longest], "literals": [e for e, _ in entries] or [_ALL]},
        "succedent": {"literals": succedents},
        "quantifiers": {
            "base": _base(rows, goals, bool(items)),
            "above_average": _gain(goals),
            "fisher": ALPHA,
        },
    }


def _longest(literals: Sequence[int], outcomes: int, has_items: bool) -> int:
    """Antecedents are as long as keeps the search quick, given each entry's literals.

    Only those items that occur together cost any time, so baskets always get two.
    """
    ways = [outcomes, 0, 0, 0]
    for count in literals:
        for length in (3, 2, 1):
            ways[length] += ways[length - 1] * count
    if has_items:
        ways = [outcomes * math.comb(sum(literals), length) for length in range(4)]
    affordable = [n for n in (2, 3) if sum(ways[1 : n + 1]) <= _MOST_CANDIDATES]
    return max([2 if has_items else 1, *affordable])


def _base(rows: int, goals: Sequence[Goal], has_items: bool) -> int:
    """1% of the rows or 0.2% of the baskets, or less for a rare goal; to two digits."""
    rarest = min((size for goal in goals for size in goal.sizes()), default=rows)
    usual = rows // (500 if has_items else 100)
    for_rarest = max(rarest // 10, rows // 2000)
    least = min(5, max(3, rows // 10))
    base = max(least, min(usual, for_rarest))
    return round(base, 2 - len(str(base)))


def _gain(goals: Sequence[Goal]) -> float:
    """20%, unless all the goals are too frequent to gain twice that."""
    rarest = min((share for goal in goals for share in goal.shares()), default=0)
    if not rarest:
        return _GAIN
    return min(_GAIN, float(f"{(1 / rarest - 1) / 2:.1g}"))


def _implication(goals: Sequence[Goal], attributes: Iterable[Attribute]) -> dict[str, float]:
    """A confidence of 0.9 says nothing of a succedent that is so frequent anyway."""
    shares = [share for goal in goals for share in goal.shares()]
    if not goals:
        shares = [item.rows[0] / item.total for item in attributes if item.is_item]
    halfway = (1 + max(shares, default=0)) / 2
    return {"p": max(0.9, math.ceil(halfway * 1000) / 1000), "alpha": ALPHA}


def recast(
    task: dict[str, Any],
    procedure: str,
    goals: Sequence[Goal],
    numbers: Sequence[str],
    named: Mapping[str, Attribute],
) -> dict[str, Any]:
    """A drawn-up 4ft task, as one of another procedure. `numbers` can be ranked."""
    base = task["quantifiers"]["base"]
    if procedure == "4ft":
        return task
    if procedure == "assoc":
        return task | {"quantifiers": {"base": base, "fisher": ALPHA}}
    if procedure == "impl":
        test = _implication(goals, named.values())
        return task | {"quantifiers": {"base": base, "lower_critical_implication": test}}
    target = goals[0].attribute if goals else None
    entries = task["antecedent"]["literals"]
    plain = [named[e["attribute"]] for e in entries if e["attribute"] in named]
    if not (target and target.categories and plain) or (procedure == "correl" and len(numbers) < 2):
        needed = "two numeric columns" if procedure == "correl" else "a target and other columns"
        raise InputError(f"A draft for {procedure} needs {needed}. Write this task by hand.")
    group, *more = sorted(plain, key=lambda a: (bool(a.scale), len(a.categories)))
    crossed = (more or [group])[0]

    def others(shortest: int, longest: int, *taken: Attribute) -> dict[str, Any]:
        names = [attribute.name for attribute in taken]
        own = [entry for entry in entries if entry["attribute"] not in names]
        return {"length": [shortest * bool(own), longest], "literals": own}

    sets = {"first_set": {"literals": [{"attribute": group.name}]}, "second_set": {"rest": True}}
    histogram = {"attribute": target.name}
    table = {"rows": crossed.name, "columns": target.name}
    rarest = target.categories[target.rows.index(min(target.rows[:-1]))]
    raised = goals[0].target.categories or [rarest]
    tasks: dict[str, dict[str, Any]] = {
        "correl": {
            "correlation": {"x": numbers[:-1], "y": numbers[1:], "direction": "either"},
            "condition": others(0, 1),
            "quantifiers": {"spearman": ALPHA},
        },
        "sd4ft": {
            "antecedent": others(1, 2, group),
            "succedent": task["succedent"],
            **sets,
            "quantifiers": {"difference": {"confidence": 0.1}},
        },
        "ac4ft": {
            "antecedent": others(0, 1, group),
            "flexible_antecedent": sets["first_set"],
            "succedent": task["succedent"],
            "quantifiers": {"difference": {"confidence": 0.1}},
        },
        "cf": {"histogram": histogram, "condition": others(1, 2), "quantifiers": {"distance": 0.2}},
        "uic": {
            "histogram": histogram | {"weights": dict.fromkeys(raised, 1)},
            "antecedent": others(1, 2),
            "quantifiers": {"score": 0.5},
        },
        "kl": {
            "table": table,
            "condition": others(0, 2, crossed),
            "quantifiers": {"cramers_v": 0.2},
        },
        "sdcf": {
            "histogram": histogram,
            "condition": others(0, 1, group),
            **sets,
            "quantifiers": {"difference": {"distance": 0.1}},
        },
        "sdkl": {
            "table": table,
            "condition": others(0, 1, group, crossed),
            **sets,
            "quantifiers": {"difference": {"cramers_v": 0.1}},
        },
    }
    chosen = tasks[procedure]
    quantifiers = {"base": base, **chosen["quantifiers"]}
    if procedure != "correl":
        quantifiers["significance"] = ALPHA
    return {"correction": task["correction"], **chosen, "quantifiers": quantifiers}
