"""A task drawn up from the data, for a user who has named no more than a target."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from sqlguha.errors import InputError
from sqlguha.logic.literals import Attribute
from sqlguha.task.model import EVERY

_MOST_CANDIDATES = 3_000_000
_LEAST_BASE = 5
_GAIN = 0.2


def opening_task(target: str | None) -> dict[str, Any]:
    """Just enough of a task to have every usable column made an attribute."""
    return {
        "antecedent": {"literals": [EVERY]},
        "succedent": {"literals": [EVERY if target is None else target]},
    }


def _literal(attribute: Attribute, ordered: bool) -> tuple[str | dict[str, Any], int]:
    """An entry for `literals`, and how many literals it makes."""
    total = len(attribute.categories)
    if not ordered or total < 3:
        return attribute.name, total
    widest = 2 if total < 8 else 3
    entry = {"attribute": attribute.name, "coefficient": "interval", "size": [1, widest]}
    return entry, sum(total - width for width in range(widest))


def drawn_up(
    attributes: Sequence[Attribute],
    ordered: Collection[Attribute],
    target: Attribute | None,
    group: str | None,
) -> Iterator[dict[str, Any]]:
    """Tasks from strict to lenient; the first that gives any rule is meant to be kept.

    Antecedents are as long as keeps the search quick. α starts so low that chance alone is
    unlikely to give even one rule among all the candidates. `group` names all the items of
    baskets; their rules are rarer, and only those items that occur together cost any time.
    """
    items = [a for a in attributes if a.is_item]
    entries = [_literal(a, a in ordered) for a in attributes if a is not target and not a.is_item]
    entries += [(group, len(items))] if group and items else []
    goals = [target] if target else items or attributes
    ways = [sum(len(goal.categories) for goal in goals), 0, 0, 0]
    for _, literals in entries:
        for length in (3, 2, 1):
            ways[length] += ways[length - 1] * literals
    if items:
        literals = sum(literals for _, literals in entries)
        ways = [len(goals) * math.comb(literals, length) for length in range(4)]
    affordable = [n for n in (2, 3) if sum(ways[1 : n + 1]) <= _MOST_CANDIDATES]
    longest = max([2 if items else 1, *affordable])
    candidates = max(1, sum(ways[1 : longest + 1]))
    rows = attributes[0].total if attributes else 0
    rarest = min(filter(None, target.rows[:-1]), default=rows) if target else rows
    base = max(
        min(_LEAST_BASE, max(2, rows // 10)),
        min(rows // (500 if items else 100), max(rarest // 10, rows // 2000)),
    )
    base = round(base, 2 - len(str(base)))
    names = [group] if items and not target else [goal.name for goal in goals]
    cedents = {
        "antecedent": {"length": [1, longest], "literals": [e for e, _ in entries] or [EVERY]},
        "succedent": {"literals": names or [EVERY]},
    }
    strict = float(f"1e{math.floor(math.log10(0.05 / candidates))}")
    yield cedents | {"quantifiers": {"base": base, "above_average": _GAIN, "fisher": strict}}
    yield cedents | {"quantifiers": {"base": base, "fisher": strict}}
    for alpha in (0.001, 0.05):
        if alpha > strict:
            yield cedents | {"quantifiers": {"base": base, "above_average": _GAIN, "fisher": alpha}}


def recast(
    task: dict[str, Any],
    procedure: str,
    target: Attribute | None,
    numbers: Sequence[str],
    named: Mapping[str, Attribute],
) -> dict[str, Any]:
    """A drawn-up 4ft task, as one of another procedure. `numbers` can be ranked."""
    base, test = task["quantifiers"]["base"], task["quantifiers"]["fisher"]
    if procedure in ("4ft", "assoc", "impl"):
        own = {"assoc": {"fisher": test}, "impl": {"founded_implication": 0.9}}.get(procedure)
        return task | ({"quantifiers": {"base": base, **own}} if own else {})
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
    histogram, table = {"attribute": target.name}, {"rows": crossed.name, "columns": target.name}
    rarest = target.categories[target.rows.index(min(target.rows[:-1]))]
    tasks: dict[str, dict[str, Any]] = {
        "correl": {
            "correlation": {"x": numbers[:-1], "y": numbers[1:], "direction": "either"},
            "condition": others(0, 1),
            "quantifiers": {"spearman": test},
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
            "histogram": histogram | {"weights": {rarest: 1}},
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
    return chosen | {"quantifiers": {"base": base, **chosen["quantifiers"]}}
