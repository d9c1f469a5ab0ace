"""Literals, cedents and shares in plain words, for a reader who knows nothing of GUHA."""

import math
import re
from collections.abc import Mapping, Sequence
from statistics import NormalDist

from sqlguha.logic.literals import Literal
from sqlguha.logic.rules import Hypotheses

Clauses = Sequence[Sequence[Literal]]
Cedents = Mapping[str, Clauses]


def cedents_of(rules: Hypotheses, rule: int) -> dict[str, Clauses]:
    """Those of one rule, each as a conjunction of disjunctions."""

    def clause(term: int) -> list[Literal]:
        return [rules.literals[number - 1] for number in rules.terms[term] if number]

    return {
        role: [clause(term) for term in terms[rule] if term]
        for role, terms in rules.cedents.items()
    }


def _spoken(span: str) -> str:
    """
    >>> [_spoken(span) for span in ("≥5", "1–4", ">1–3")]
    ['at least 5', '1–4', '>1–3']
    """
    if "–" in span or " to " in span:
        return span
    ends = {"<": "under ", "≤": "at most ", ">": "over ", "≥": "at least "}
    if re.match(r".\d{4}-\d\d-", span):
        ends = {"<": "before ", "≤": "no later than ", ">": "after ", "≥": "no earlier than "}
    sign, value = span[0], span[1:]
    return ends.get(sign, sign) + value


def of_literal(literal: Literal) -> str:
    name = literal.attribute.name
    if literal.attribute.is_item:
        return f"{name} is {'absent' if literal.negated else 'present'}"
    ranged = literal.attribute.scale is not None
    *others, last = (_spoken(text) if ranged else text for text in literal.labels)
    if not others:
        return f"{name} is not {last}" if literal.negated else f"{name} is {last}"
    if literal.negated and len(others) > 1:
        return f"{name} is none of {', '.join(others)} or {last}"
    if literal.negated:
        return f"{name} is neither {' nor '.join([*others, last])}"
    return f"{name} is {', '.join(others)} or {last}"


def of_cedent(clauses: Clauses) -> str:
    def either(clause: Sequence[Literal]) -> str:
        text = ", or ".join(map(of_literal, clause))
        return f"({text})" if len(clause) > 1 and len(clauses) > 1 else text

    # In "job is a or b and age is 30", a reader cannot tell how far the "or" reaches.
    has_lists = any(len(literal.labels) > 1 for clause in clauses[:-1] for literal in clause)
    return (", and " if has_lists else " and ").join(map(either, clauses))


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


def joined(names: Sequence[str], conjunction: str = "and") -> str:
    """
    >>> joined(["a"]), joined(["a", "b", "c"], "or")
    ('a', 'a, b or c')
    """
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last
