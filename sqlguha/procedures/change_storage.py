"""How change rules and their summary lie in the store."""

from collections.abc import Sequence

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.moves import WIDTH, Breakdown, Changes, Subject, paired
from sqlguha.logic.rules import Columns, RuleSet
from sqlguha.procedures.storage import Storage, Tables
from sqlguha.quantifiers.departures import Departures
from sqlguha.quantifiers.effects import AMOUNTS, OF_SHARES, Effects, less
from sqlguha.render import words

FIGURES = (*AMOUNTS, *OF_SHARES, "share1", "share2", "whole1", "whole2")
_OF_PARTS = ("value1", "value2", "effect", "excess", *OF_SHARES)


class ChangeStorage(Storage):
    table = "guha_changes"
    roles = ("antecedent", "condition")
    has_cells = False

    def rows(self, rules: RuleSet, identities: Columns) -> Tables:
        assert isinstance(rules, Changes)
        subject = rules.subject
        figures = _figures(Effects(rules.tables, subject.aggregate), FIGURES)
        figures["departure"] = Departures(rules.tables, subject.aggregate).departure
        tables = {
            "guha_subjects": _period_attribute(subject),
            "guha_change_subjects": _described(subject),
            self.table: identities | figures | {"sums": rules.tables},
        }
        if rules.breakdown:
            tables["guha_change_parts"] = _parts(rules.breakdown, subject.aggregate)
        return tables

    def matrix_query(self, run_id: int) -> str:
        sums = ", ".join(f"sums[{place}] as s{place}" for place in range(1, WIDTH + 1))
        return f"select rule_key, {sums} from {self.table} where run_id = {run_id}"

    def width(self, cells: int) -> int:
        return WIDTH


def _figures(effects: Effects, names: Sequence[str]) -> Columns:
    counts = {"n1": effects.n1.astype(np.int64), "n2": effects.n2.astype(np.int64)}
    return counts | {name: effects.named(name) for name in names}


def _texts(texts: Sequence[str]) -> Array:
    return np.array(texts, object)


def _period_attribute(subject: Subject) -> Columns:
    return {
        "axis": np.array([1]),
        "attribute_no": np.array([subject.attribute.number]),
        "attribute": _texts([subject.attribute.name]),
        "size": np.array([len(subject.periods)]),
        "label": _texts([subject.label]),
    }


def _described(subject: Subject) -> Columns:
    first, second = subject.period_names
    texts = {
        "aggregate": subject.aggregate,
        "metric": subject.metric,
        "attribute": subject.attribute.name,
        "period1": first,
        "period2": second,
    }
    return {name: _texts([text]) for name, text in texts.items()}


def _notation(clauses: words.Clauses) -> str:
    def either(clause: Sequence[object]) -> str:
        text = " ∨ ".join(map(str, clause))
        return f"({text})" if len(clause) > 1 and len(clauses) > 1 else text

    return " ∧ ".join(map(either, clauses))


def _parts(breakdown: Breakdown, aggregate: str) -> Columns:
    condition, whole, parts = breakdown
    remainder = whole
    for part in parts:
        remainder = less(remainder, part.sums)
    sums = np.array([*(part.sums for part in parts), remainder, whole])
    effects = Effects(paired(sums, np.broadcast_to(whole, sums.shape)), aggregate)
    cedents = [*(part.antecedent for part in parts), (), condition]
    carved = [", ".join(str(place + 1) for place in part.carved_from) for part in parts]
    return {
        "position": np.arange(1, len(sums) + 1),
        "part": _texts(["segment"] * len(parts) + ["remainder", "whole"]),
        "rule_key": np.array([*(part.key for part in parts), 0, 0], np.int64),
        "segment": _texts([_notation(cedent) for cedent in cedents]),
        "words": _texts([words.of_cedent(cedent) for cedent in cedents]),
        "carved_from": _texts([*carved, "", ""]),
        **_figures(effects, _OF_PARTS),
    }
