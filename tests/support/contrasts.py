"""A naive miner of contrast rules, whose tests are SciPy's, and seeded metrics to try it on."""

import math
import warnings
from itertools import combinations, product

import numpy as np
import pyarrow as pa
from scipy import stats

from tests.support import oracle
from tests.support.helpers import stored_clauses

ALTERNATIVES = {"higher": "greater", "lower": "less", "either": "two-sided"}
FIGURES = ("n", "total", "mean", "rest_mean", "shift", "score", "p_value")


def _mean(values):
    return sum(values) / len(values) if values else None


def value_of(task, row):
    metric = task["metric"]
    value = row[metric["column"]]
    if "minus" not in metric or value is None:
        return value
    return None if row[metric["minus"]] is None else value - row[metric["minus"]]


def baseline_of(task):
    against = task["metric"].get("against", 0 if "minus" in task["metric"] else "rest")
    return None if against == "rest" else against


def p_value(test, group, rest, baseline, alternative):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if baseline is None and test == "welch":
            result = stats.ttest_ind(group, rest, equal_var=False, alternative=alternative)
        elif baseline is None:
            result = stats.mannwhitneyu(group, rest, alternative=alternative)
        elif test == "welch":
            result = stats.ttest_1samp(group, baseline, alternative=alternative)
        elif set(group) == {baseline}:
            return 1.0
        else:
            result = stats.wilcoxon(np.array(group) - baseline, alternative=alternative)
    too_few = test == "welch" and baseline is None and min(len(group), len(rest)) < 2
    return 1.0 if too_few or math.isnan(result.pvalue) else float(result.pvalue)


def _where(task, rows, cedent, truth):
    missing = task.get("missing", "known")
    return [row for row in rows if oracle.value(cedent, row, missing) == truth]


def _values(task, rows):
    return [value_of(task, row) for row in rows]


def figures_of(task, group, rest):
    """Without a p-value."""
    direction = task["metric"].get("direction", "higher")
    baseline = baseline_of(task)
    shift = _mean(group) - _mean(group + rest)
    signed = {"higher": shift, "lower": -shift, "either": abs(shift)}[direction]
    other = _mean(rest) if baseline is None else baseline
    return {
        "n": len(group),
        "total": sum(group),
        "mean": _mean(group),
        "rest_mean": _mean(rest),
        "shift": shift,
        "score": math.sqrt(len(group)) * signed,
        "difference": None if other is None else _mean(group) - other,
        "p_value": None,
    }


def _meets(value, setting):
    ends = setting if isinstance(setting, dict) else {"min": setting}
    low = ends.get("min", -math.inf) - 1e-9
    return value is not None and low <= value <= ends.get("max", math.inf) + 1e-9


def _adds_something(task, rows, antecedent, figures):
    """`rows` are those of the condition."""
    direction = task["metric"].get("direction", "higher")
    side = {"higher": 1, "lower": -1}.get(direction) or np.sign(
        round(figures["difference"] or 0, 9)
    )
    for count in range(1, len(antecedent) + 1):
        for dropped in combinations(antecedent, count):
            general = _where(task, rows, antecedent - set(dropped), 1)
            if task.get("missing") != "false":
                names = oracle.attributes_of(dropped)
                general = [row for row in general if all(row[name] is not None for name in names)]
            if not general or side * (figures["mean"] - _mean(_values(task, general))) < 1e-9:
                return False
            if task["keep"] == "significant" and count == 1:
                group, rest = (_values(task, _where(task, general, dropped, x)) for x in (1, 0))
                tests = [test for test in ("welch", "wilcoxon") if test in task["quantifiers"]]
                alternative = "greater" if side > 0 else "less"
                for test in tests or ["welch"]:
                    if not (group and rest) or p_value(test, group, rest, None, alternative) > 0.05:
                        return False
    return True


def candidates(task, categories):
    roles = ("antecedent", "condition")
    for rule in product(*(list(oracle.cedents(task, role, categories)) for role in roles)):
        attributes = [attribute for cedent in rule for attribute in oracle.attributes_of(cedent)]
        if len(attributes) == len(set(attributes)):
            yield rule


def mine(task, rows, categories):
    """{(antecedent, condition): figures} of every true rule, whatever `top` says."""
    rows = [row for row in rows if value_of(task, row) is not None]
    bounds = {"base": 1, **task["quantifiers"]}
    levels = {test: bounds.pop(test) for test in ("welch", "wilcoxon") if test in bounds}
    base = bounds.pop("base")
    baseline = baseline_of(task)
    alternative = ALTERNATIVES[task["metric"].get("direction", "higher")]
    found = {}
    for antecedent, condition in candidates(task, categories):
        whole = _where(task, rows, condition, 1)
        group, rest = (_values(task, _where(task, whole, antecedent, truth)) for truth in (1, 0))
        if len(group) < base or (levels and baseline is None and not rest):
            continue
        figures = figures_of(task, group, rest)
        if not all(_meets(figures[name], setting) for name, setting in bounds.items()):
            continue
        p_values = {test: p_value(test, group, rest, baseline, alternative) for test in levels}
        if any(p_values[test] > level for test, level in levels.items()):
            continue
        if "keep" not in task or _adds_something(task, whole, antecedent, figures):
            figures["p_value"] = max(p_values.values(), default=None)
            found[antecedent, condition] = {name: figures[name] for name in FIGURES}
    return found


def stored(run):
    """The same from a run's views."""
    clauses = stored_clauses(run)
    found = {}
    query = f"select rule_id, {', '.join(FIGURES)} from contrast_rules"
    for rule_id, *figures in run.sql(query).fetchall():
        cedents = (clauses[rule_id][role].values() for role in ("antecedent", "condition"))
        key = tuple(frozenset(map(frozenset, cedent)) for cedent in cedents)
        found[key] = dict(zip(FIGURES, figures, strict=True))
    assert len(found) == len(run)
    return found


def _with_an_outlier(rng, rows):
    values = rng.normal(100, 15, rows)
    values[rng.integers(rows)] = 1e9
    return values


NOISES = {
    "log-normal": lambda rng, rows: rng.lognormal(0, 2, rows),
    "mostly zeros": lambda rng, rows: (rng.random(rows) < 0.03) * rng.lognormal(0, 1, rows),
    "heavy ties": lambda rng, rows: rng.choice([1.0, 2, 5], rows, p=[0.05, 0.85, 0.1]),
    "one outlier": _with_an_outlier,
    "blanks": lambda rng, rows: np.where(rng.random(rows) < 0.3, np.nan, rng.exponential(1, rows)),
}


def predictors(rng, rows):
    """Columns that depend on nothing. One has rare categories, and one blanks."""
    return {
        "kind": rng.choice(list("pqr"), rows),
        "place": rng.choice(list("abcdefgh"), rows, p=[0.4, 0.3, 0.1, 0.1, 0.05, 0.03, 0.01, 0.01]),
        "age": rng.integers(18, 80, rows),
        "visits": pa.array(rng.poisson(0.7, rows), mask=rng.random(rows) < 0.1),
    }
