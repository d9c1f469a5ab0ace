"""A change rule's figures, in the SQL of its source. `quantifiers/effects.py` explains them."""

from sqlguha.procedures.between import aggregate_of, categories_of_periods
from sqlguha.procedures.figuring import FiguresSql, RuleSql
from sqlguha.quantifiers.effects import ADDITIVE

_OF_ADDITIVE = {
    "value1": "x1",
    "value2": "x2",
    "change": "value2 - value1",
    "unexpected": "value2 - value1 * (all_x2 - x2) / nullif(all_x1 - x1, 0)",
    "effect": "value2 - value1",
    "excess": "value2 - value1 * all_x2 / nullif(all_x1, 0)",
}
_OF_RATIOS = {
    "value1": "x1 / nullif(d1, 0)",
    "value2": "x2 / nullif(d2, 0)",
    "change": "value2 - value1",
    "share1": "d1 / nullif(all_d1, 0)",
    "share2": "d2 / nullif(all_d2, 0)",
    "whole1": "all_x1 / nullif(all_d1, 0)",
    "whole2": "all_x2 / nullif(all_d2, 0)",
    "unexpected": "value2 - value1 * ((all_x2 - x2) / nullif(all_d2 - d2, 0))"
    " / nullif((all_x1 - x1) / nullif(all_d1 - d1, 0), 0)",
    "effect": "x2 / nullif(all_d2, 0) - x1 / nullif(all_d1, 0)"
    " - (share2 - share1) * (whole1 + whole2) / 2",
    "rate": "(share1 + share2) / 2 * coalesce(value2 - value1, 0)",
    "mix": "effect - rate",
    "excess": "effect - (share1 + share2) / 2 * (whole2 - whole1)",
}
_SCORE = "abs(excess) * all_n / nullif(sqrt((n1 + n2) * (all_n - n1 - n2)), 0)"


def figures_sql(rule: RuleSql) -> FiguresSql:
    dialect = rule.dialect
    aggregate = aggregate_of(rule.task)
    columns = [dialect.as_double(column) for column in rule.measured.values()]
    one = dialect.as_double("1")
    addends = {"x": one if aggregate == "count" else columns[0]}
    if aggregate not in ADDITIVE:
        addends["d"] = columns[1] if aggregate == "ratio" else one
    [(attribute, categories)] = rule.subjects.items()
    periods = [
        f"({rule.among(attribute, chosen)})"
        for chosen in categories_of_periods(rule.task, categories)
    ]

    sums = {}
    for number, period in enumerate(periods, 1):
        segment = f"{period} and {rule.antecedent}"
        sums[f"n{number}"] = f"count(case when {segment} then 1 end)"
        for name, addend in addends.items():
            sums[f"{name}{number}"] = f"sum(case when {segment} then {addend} else 0 end)"
            sums[f"all_{name}{number}"] = f"sum(case when {period} then {addend} else 0 end)"
    sums["all_n"] = dialect.as_double("count(*)")

    figures = {"n1": "n1", "n2": "n2"}
    for name, sql in (_OF_ADDITIVE if aggregate in ADDITIVE else _OF_RATIOS).items():
        figures[dialect.name(name) if name == "change" else name] = sql  # MySQL reserves that word
    figures["score"] = _SCORE
    where = [rule.condition, f"({' or '.join(periods)})"]
    where += [f"{column} is not null" for column in rule.measured.values()]
    return FiguresSql(" and ".join(where), sums, figures)
