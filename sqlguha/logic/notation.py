"""Reading a rule as sqlguha prints it, or as one types it without ∧, ∨, ¬ and ⇒."""

import json
import re
from typing import NamedTuple

from sqlguha.errors import InputError
from sqlguha.logic.literals import PRESENCE

_NAME = r'\s*(?:"(?:[^"\\]|\\.)*"\s*|[^,()"∧∨¬⇒]+)'
_LITERAL = re.compile(
    rf"\s*(?P<opens>\()?\s*(?P<sign>¬|!)?(?P<name>{_NAME})\((?P<labels>{_NAME}(?:,{_NAME})*)\)"
    r"\s*(?P<closes>\))?"
)
_ITEM = re.compile(
    r"\s*(?P<opens>\()?\s*(?P<sign>¬|!)?"
    r'(?P<name>\s*"(?:[^"\\]|\\.)*"\s*|(?:(?!=>)[^,()"∧∨¬⇒&|/])+)(?P<labels>)(?P<closes>\))?'
    r"(?=\s*(?:[∧&∨|⇒/]|=>|$))"
)
_JOINT = re.compile(r"\s*(∧|&|∨|\||⇒|=>|/|$)")
_NOTHING = re.compile(r"\s*(true\s*(?=/|$)|(?=⇒|=>))")
_SPELLINGS = {"&": "∧", "|": "∨", "=>": "⇒"}
_NEXT = [("⇒",), ("/", ""), ("",)]


class Written(NamedTuple):
    attribute: str
    negated: bool
    labels: frozenset[str]


def read_literal(text: str) -> Written:
    found = _ITEM.match(text) or _LITERAL.match(text)
    assert found, text
    return _written(found)


def read_rule(text: str) -> list[list[list[Written]]]:
    """Antecedent, succedent and condition, each a conjunction of disjunctions.

    >>> [[len(clause) for clause in c] for c in read_rule('(A(1) | !B("x,y")) & C(2) => D(3, 4)')]
    [[2, 1], [1], []]
    """
    cedents: list[list[list[Written]]] = []
    place = 0
    while len(cedents) < 3:
        clauses, joint, place = _cedent(text, place)
        if joint not in _NEXT[len(cedents)]:
            raise _unreadable(text, place - len(joint))
        cedents += [clauses] if joint or len(cedents) == 2 else [clauses, []]
    return cedents


def _cedent(text: str, place: int) -> tuple[list[list[Written]], str, int]:
    clauses: list[list[Written]] = []
    joint, bracketed, bare = "∧", False, False
    while joint in ("∧", "∨"):
        found = None if clauses else _NOTHING.match(text, place)
        found = found or _ITEM.match(text, place) or _LITERAL.match(text, place)
        after = _JOINT.match(text, found.end()) if found else None
        if not found or not after:
            raise _unreadable(text, found.end() if found else place)
        if found.re is not _NOTHING:
            clauses += [[]] * (joint == "∧")
            clauses[-1].append(_written(found))
            bracketed = bool(bracketed or found["opens"]) and not found["closes"]
        joint, place = _SPELLINGS.get(after[1], after[1]), after.end()
        bare |= joint == "∨" and not bracketed
        if (bare and len(clauses) > 1) or (bracketed and joint != "∨"):
            raise InputError("Put brackets round each disjunction of a rule, and nothing else.")
    return clauses, joint, place


def _written(found: re.Match[str]) -> Written:
    labels = frozenset(map(_unquoted, re.findall(_NAME, found["labels"]) or PRESENCE[:1]))
    return Written(_unquoted(found["name"]), bool(found["sign"]), labels)


def _unquoted(name: str) -> str:
    try:
        return str(json.loads(name)) if name.lstrip().startswith('"') else name.strip()
    except ValueError:
        raise _unreadable(name, 0) from None


def _unreadable(text: str, place: int) -> InputError:
    where = repr(text[place:].strip()[:40]) if text[place:].strip() else "its end"
    return InputError(
        f"Cannot read the rule at {where}. Give a rule_id, or a rule such as "
        "'Town(Brno) & !Age(31–40) => Loan(good) | Paid(true)'."
    )
