"""A rule in plain words, for a reader who knows nothing of GUHA."""

import math
import re
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

from sqlguha.logic.literals import Literal
from sqlguha.logic.rules import Hypotheses

Clauses = Sequence[Sequence[Literal]]


def cedents_of(rules: Hypotheses, rule: int) -> dict[str, Clauses]:
    return {
        role: [[rules.literals[n - 1] for n in rules.terms[t] if n] for t in terms[rule] if t]
        for role, terms in rules.cedents.items()
    }


def _spoken(span: str) -> str:
    """
    >>> [_spoken(span) for span in ("≥5", "1–4", ">1–3")]
    ['at least 5', '1–4', '>1–3']
    """
    ends = {"<": "under ", "≤": "at most ", ">": "over ", "≥": "at least "}
    if re.match(r".\d{4}-\d\d-", span):
        ends = {"<": "before ", "≤": "no later than ", ">": "after ", "≥": "no earlier than "}
    return span if "–" in span or " to " in span else ends.get(span[0], span[0]) + span[1:]


def of_literal(literal: Literal) -> str:
    name = literal.attribute.name
    if literal.attribute.is_item:
        return f"{name} is {'absent' if literal.negated else 'present'}"
    ranged = literal.attribute.scale is not None
    *others, last = (_spoken(text) if ranged else text for text in literal.labels)
    if not others:
        return f"{name} is {'not ' * literal.negated}{last}"
    if literal.negated:
        return f"{name} is neither {' nor '.join([*others, last])}"
    return f"{name} is {', '.join(others)} or {last}"


def of_cedent(clauses: Clauses) -> str:
    def either(clause: Sequence[Literal]) -> str:
        text = ", or ".join(map(of_literal, clause))
        return f"({text})" if len(clause) > 1 < len(clauses) else text

    return " and ".join(map(either, clauses))


def wilson(hits: int, trials: int) -> tuple[float, float]:
    """The 95% confidence interval of a share.

    >>> [round(end, 3) for end in wilson(81, 263)]
    [0.255, 0.366]
    """
    if not trials:
        return 0, 1
    z = NormalDist().inv_cdf(0.975)
    middle = (hits + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(hits * (trials - hits) / trials + z * z / 4) / (trials + z * z)
    return max(0, middle - reach), min(1, middle + reach)


def percent(share: float | None) -> str:
    """Never rounds to all or to none.

    >>> [percent(x) for x in (0.5, 0.9996, 1, 0.00004)]
    ['50%', '>99.9%', '100%', '<0.1%']
    """
    if share is None:
        return "none"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def _rows(*cedents: Clauses) -> str:
    text = of_cedent([clause for clauses in cedents for clause in clauses])
    return f"rows where {text}" if text else "rows"


def _share(row: Mapping[str, Any], side: str = "") -> str:
    a, b = row[f"a{side}"], row[f"b{side}"]
    return f"{percent(row[f'confidence{side}'])} ({a:,} of {a + b:,})"


def sentence(procedure: str, cedents: Mapping[str, Clauses], row: Mapping[str, Any]) -> str:
    """`row` is the rule's in the procedure's view."""
    condition, antecedent = cedents["condition"], cedents.get("antecedent", [])
    among = f"Among {_rows(condition)}" if condition else "Over all rows"
    within = f", among {_rows(condition)}" * bool(condition)
    outcome = of_cedent(cedents.get("succedent", [])) or "anything holds"
    first = _rows(cedents.get("first_set", []))
    second = f"the {_rows(cedents['second_set'])}" if "second_set" in cedents else "the other rows"
    if procedure == "correl":
        way = "rises" if row["coefficient"] > 0 else "falls"
        figures = f"rank correlation {row['coefficient']:.2f} on {row['n']:,} rows"
        return f"{among}, {row['y']} {way} as {row['x']} rises ({figures})."
    if procedure == "sd4ft":
        return (
            f"Take the {_rows(condition, antecedent)}. {outcome} in {_share(row, '1')} of the "
            f"{first}, and in {_share(row, '2')} of {second}."
        )
    if procedure == "ac4ft":
        before, after = (
            f"{_rows(cedents[f'antecedent_{when}'])}, "
            f"{of_cedent([*cedents['succedent'], *cedents[f'succedent_{when}']])} "
            f"in {_share(row, side)}"
            for when, side in (("before", "1"), ("after", "2"))
        )
        return f"Take the {_rows(condition, antecedent)}. In {before}; in {after}."
    if procedure == "uic":
        lift = "" if row["lift"] is None else f", {row['lift']:.2g} times their usual share{within}"
        return (
            f"Of the {row['n']:,} {_rows(antecedent, condition)}, {row['hits']:,} have "
            f"{row['target']}{lift}."
        )
    if procedure == "cf":
        return (
            f"{among}, the {row['n']:,} values of {row['attribute']} are spread as "
            f"{row['counts']}; {percent(row['distance'])} of them lie otherwise than overall."
        )
    if procedure == "kl":
        strength = "no" if row["cramers_v"] is None else f"Cramér's V = {row['cramers_v']:.2f} of"
        return (
            f"{among}, {row['row_attribute']} and {row['column_attribute']} show {strength} "
            f"dependence on {row['n']:,} rows."
        )
    if procedure in ("sdcf", "sdkl"):
        subject = (
            row.get("attribute") or f"{row['row_attribute']} against {row['column_attribute']}"
        )
        return (
            f"{among}, {subject} differs between the {first} and {second}: "
            f"{percent(row['gap'])} of the rows would have to move to make the two alike."
        )
    total = sum(row[cell] for cell in "abcd")
    usual = percent((row["a"] + row["c"]) / total if total else None)
    rule = f"{outcome} in {_share(row)} of the {_rows(antecedent, condition)}"
    return f"{rule}, against {usual} of all {_rows(condition)}."
