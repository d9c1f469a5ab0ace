"""How contrast rules lie in the store."""

import numpy as np

from sqlguha.logic.contrasts import Comparison, Contrasts, Figures
from sqlguha.logic.rules import Columns, Hypotheses, RuleSet
from sqlguha.logic.scales import label
from sqlguha.procedures.storage import Storage, Tables

_OF_THE_RUN = ("metric_column", "minus_column", "has_baseline", "baseline", "direction")
_WHOLE_NUMBERS = {"n": np.int64, "rest_n": np.int64, "side": np.int8}


def _number_text(number: float) -> str:
    return label(int(number) if number.is_integer() and abs(number) < 1e15 else number)


def _claims(comparison: Comparison) -> list[str]:
    """What a rule says of a group that is lower, neither, and higher."""
    name = comparison.name
    if comparison.baseline is None:
        return [f"low {name}", f"usual {name}", f"high {name}"]
    baseline = _number_text(comparison.baseline)
    return [f"{name} {word} {baseline}" for word in ("below", "at", "above")]


class ContrastStorage(Storage):
    table = "guha_contrasts"
    roles = ("antecedent", "condition")
    claims = (*_OF_THE_RUN, "side")

    def rows(self, rules: RuleSet, identities: Columns) -> Tables:
        assert isinstance(rules, Contrasts)
        comparison = rules.comparison
        column, *minus = comparison.columns
        size = len(rules)
        columns = rules.figures._asdict() | comparison.measures(rules.figures)
        for name, values in columns.items():
            columns[name] = np.ascontiguousarray(values, _WHOLE_NUMBERS.get(name, float))
        columns |= {
            "metric_column": np.full(size, column, object),
            "minus_column": np.full(size, "".join(minus), object),
            "has_baseline": np.full(size, comparison.baseline is not None),
            "baseline": np.full(size, comparison.baseline or 0.0),
            "direction": np.full(size, comparison.direction, object),
            "has_blanks": np.full(size, rules.has_blanks),
            "claim": np.array(_claims(comparison), object)[columns["side"] + 1],
        }
        return {self.table: identities | columns}

    def matrix_query(self, run_id: int) -> str:
        figures = ", ".join(
            f"coalesce({name}::double, 'nan') as {name}" for name in Figures._fields
        )
        return f"select rule_key, {figures} from {self.table} where run_id = {run_id}"

    def width(self, cells: int) -> int:
        return len(Figures._fields)

    def restored(self, rules: Hypotheses, claims: Columns) -> Hypotheses:
        """Of their figures, only the sides are filled in."""
        comparison = Comparison((), None, "higher")
        if len(rules):
            column, minus, has_baseline, baseline, direction = (
                claims[key][0] for key in _OF_THE_RUN
            )
            columns = (column, minus) if minus else (column,)
            comparison = Comparison(columns, float(baseline) if has_baseline else None, direction)
        tables = np.full((len(rules), len(Figures._fields)), np.nan)
        Figures.of(tables).side[:] = claims["side"]
        return Contrasts(
            rules.literals,
            rules.terms,
            rules.cedents,
            comparison=comparison,
            has_blanks=False,
            tables=tables,
        )
