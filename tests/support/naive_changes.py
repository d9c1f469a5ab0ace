"""Change rules by their definitions, row by row and in fractions. It shares no code with sqlguha.

A literal is (attribute, negated, categories), a clause is a set of literals of which one must hold,
and a cedent is a set of clauses.
"""

import math
from fractions import Fraction
from itertools import combinations, product

import pyarrow as pa
import pytest

from tests.support.helpers import stored_clauses

CATEGORIES = {"a": "pq", "b": "pqr", "c": "pqrs", "k": "pq"}
PERIODS = (["apr", "may"], ["jun"])
METRICS = {
    "rows": {},
    "count": {"column": "x", "aggregate": "count"},
    "sum": {"column": "x"},
    "mean": {"column": "x", "aggregate": "mean"},
    "ratio": {"column": "x", "per": "d"},
}


def random_rows(rng, size):
    """One category is new in jun, and one is gone."""
    blanks = {name: rng.choice([0, 0, 0.1]) for name in [*CATEGORIES, "month", "x", "d"]}
    rows = []
    for _ in range(size):
        row = {name: rng.choice(categories) for name, categories in CATEGORIES.items()}
        row["month"] = rng.choice(["mar", "apr", "may", "jun", "jun"])
        is_later = row["month"] == "jun"
        if row["c"] in "rs":
            row["c"] = "r" if is_later else "s"
        row["x"] = rng.choice([0, 1, 1, 2.5, 7, -3, 120.25]) * (
            3 if is_later and row["a"] == "p" else 1
        )
        row["d"] = rng.choice([0, 1, 2, 2, 9])
        rows.append({key: None if rng.random() < blanks[key] else row[key] for key in row})
    return rows


def table(rows):
    return pa.Table.from_pylist(rows).cast(
        pa.schema([(name, pa.float64() if name in "xd" else pa.string()) for name in rows[0]])
    )


def random_task(rng, metric):
    negated = rng.random() < 0.4
    task = {
        "procedure": "change",
        "missing": rng.choice(["known", "delete", "false"]),
        "counting": rng.choice(["auto", "batches", "cubes"]),
        "metric": METRICS[metric],
        "between": {"attribute": "month", "before": PERIODS[0], "after": PERIODS[1]},
        "antecedent": {
            "length": [1, 2],
            "connective": rng.choice(["and", "and", "or"]),
            "literals": [
                {"attribute": "a"},
                {"attribute": "b", "sign": "both" if negated else "positive"},
                {"attribute": "c", "size": [1, rng.choice([1, 2])]},
            ],
        },
        "quantifiers": {"base": rng.choice([1, 4, 12])},
    }
    if rng.random() < 0.5:
        task["condition"] = {"literals": ["k"], "length": [0, 1]}
    return task


def _literals(entry):
    name = entry["attribute"]
    least, most = entry.get("size", (1, 1))
    signs = [False, True] if entry.get("sign") == "both" else [False]
    return [
        (name, negated, frozenset(chosen))
        for size in range(least, most + 1)
        for chosen in combinations(CATEGORIES[name], size)
        for negated in signs
    ]


def _antecedents(spec):
    menus = [_literals(entry) for entry in spec["literals"]]
    for length in range(spec["length"][0], spec["length"][1] + 1):
        for chosen in combinations(menus, length):
            for literals in product(*chosen):
                if spec["connective"] == "or":
                    yield frozenset([frozenset(literals)])
                else:
                    yield frozenset(frozenset([literal]) for literal in literals)


def holds(cedent, row, missing):
    """Whether it is surely true."""

    def is_true(name, negated, categories):
        if row[name] is None:
            return negated and missing == "false"
        return (row[name] in categories) != negated

    if missing == "known" and any(row[one[0]] is None for clause in cedent for one in clause):
        return False
    return all(any(is_true(*literal) for literal in clause) for clause in cedent)


def counted(rows, metric):
    """Those that are in a period, and have what the metric needs."""
    needed = [metric[key] for key in ("column", "per") if key in metric]
    return [
        row
        for row in rows
        if row["month"] in PERIODS[0] + PERIODS[1] and all(row[name] is not None for name in needed)
    ]


def _over(top, bottom):
    return None if top is None or not bottom else Fraction(top) / bottom


def figures(segment, whole, metric):
    """None if the segment has no score."""
    is_count = metric.get("aggregate") == "count" or not metric
    is_additive = metric.get("aggregate") != "mean" and "per" not in metric

    def in_periods(rows, addend):
        return [sum(addend(row) for row in rows if row["month"] in period) for period in PERIODS]

    def weights(rows):
        return in_periods(rows, lambda row: Fraction(row["d"]) if "per" in metric else 1)

    def totals(rows):
        return in_periods(rows, lambda row: 1 if is_count else Fraction(row["x"]))

    def values(rows):
        return totals(rows) if is_additive else list(map(_over, totals(rows), weights(rows)))

    inside = set(map(id, segment))
    value1, value2 = values(segment)
    rest1, rest2 = values([row for row in whole if id(row) not in inside])
    whole1, whole2 = values(whole)
    n1, n2 = in_periods(segment, lambda row: 1)
    if not 0 < len(segment) < len(whole) or None in (whole1, whole2):
        return None
    if is_additive and not whole1:
        return None
    has_both = None not in (value1, value2)
    found = {"n1": n1, "n2": n2, "value1": value1, "value2": value2, "mix": None, "rate": None}
    found["change"] = value2 - value1 if has_both else None
    trend = _over(rest2, rest1)
    found["unexpected"] = value2 - value1 * trend if has_both and trend is not None else None
    if is_additive:
        found["effect"] = found["change"]
        following = value1 * (Fraction(whole2) / whole1 - 1)
    else:
        w1, w2 = map(_over, weights(segment), weights(whole))
        own = [value for value in (value1, value2) if value is not None] or [0]
        found["mix"] = (w2 - w1) * (sum(own) / len(own) - (whole1 + whole2) / 2)
        # What a period's rows add with no denominator at all is the segment's, too.
        for sign, total, weight, of_all in zip(
            (-1, 1), totals(segment), weights(segment), weights(whole), strict=True
        ):
            found["mix"] += 0 if weight else sign * Fraction(total) / of_all
        found["rate"] = (w1 + w2) / 2 * found["change"] if has_both else 0
        found["effect"] = found["mix"] + found["rate"]
        following = (w1 + w2) / 2 * (whole2 - whole1)
    found["excess"] = found["effect"] - following
    share = len(segment) / len(whole)
    found["score"] = abs(found["excess"]) / math.sqrt(share * (1 - share))
    return found


def mine(rows, task):
    """{(antecedent, condition): figures}, mirror images included."""
    rows = counted(rows, task["metric"])
    conditions = [frozenset()]
    if "condition" in task:
        conditions += [frozenset([frozenset([one])]) for one in _literals({"attribute": "k"})]
    rules = {}
    for condition in conditions:
        whole = [row for row in rows if holds(condition, row, task["missing"])]
        for antecedent in _antecedents(task["antecedent"]):
            segment = [row for row in whole if holds(antecedent, row, task["missing"])]
            found = figures(segment, whole, task["metric"])
            if found and _passes(found, task["quantifiers"]):
                rules[antecedent, condition] = found | {"rows": segment, "whole": whole}
    return rules


def _passes(found, quantifiers):
    for name, bound in quantifiers.items():
        value = found["n1"] + found["n2"] if name == "base" else found[name]
        ends = bound if isinstance(bound, dict) else {"min": bound}
        if value is None or not ends.get("min", -math.inf) <= value <= ends.get("max", math.inf):
            return False
    return True


def close(value):
    """A number within rounding, or anything else as it is."""
    if isinstance(value, float | Fraction):
        return pytest.approx(float(value), rel=1e-9, abs=1e-9)
    return value


def stored(run, columns):
    """{(antecedent, condition): {column: value}} from the views."""
    clauses = stored_clauses(run)
    found = {}
    for rule_id, *values in run.sql(
        f"select rule_id, {', '.join(columns)} from change_rules"
    ).fetchall():
        cedents = tuple(
            frozenset(map(frozenset, clauses[rule_id][role].values()))
            for role in ("antecedent", "condition")
        )
        found[cedents] = dict(zip(columns, values, strict=True)) | {"rule_id": rule_id}
    return found
