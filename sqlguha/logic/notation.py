"""Reading a rule as sqlguha prints it, or as one types it without ∧, ∨, ¬ and ⇒."""

import json
import re
from typing import NamedTuple

from sqlguha.errors import InputError
from sqlguha.logic.literals import PRESENCE

_NAME = r'\s*(?:"(?:[^"\\]|\\.)*"\s*|[^,()"∧∨¬⇒]+)'
"""An attribute or a category: in quotes, or else free of the rule's own signs."""
# Both kinds of literal take in a bracket that opens a disjunction before them, or closes it after.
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
"""What follows a literal. At the end of the text it is empty."""
_EMPTY_CEDENT = re.compile(r"\s*(true\s*(?=/|$)|(?=⇒|=>))")
_SPELLINGS = {"&": "∧", "|": "∨", "=>": "⇒"}
_END = ""


class Written(NamedTuple):
    """A literal, not yet looked up among the attributes."""

    attribute: str
    negated: bool
    labels: frozenset[str]


Clauses = list[list[Written]]
"""A cedent: a conjunction of disjunctions."""


def read_literal(text: str) -> Written:
    literal = _literal_at(text, 0)
    assert literal, text
    return _written(literal)


def read_rule(text: str) -> list[Clauses]:
    """Antecedent, succedent and condition.

    >>> [[len(clause) for clause in c] for c in read_rule('(A(1) | !B("x,y")) & C(2) => D(3, 4)')]
    [[2, 1], [1], []]
    """
    reader = _Reader(text)
    antecedent = reader.cedent(ended_by=["⇒"])
    succedent = reader.cedent(ended_by=["/", _END])
    condition = reader.cedent(ended_by=[_END]) if reader.joint == "/" else []
    return [antecedent, succedent, condition]


class _Reader:
    """Goes through a rule, taking a literal and the joint after it at each step."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._place = 0
        self.joint = _END
        """The last one that was read."""

    def cedent(self, ended_by: list[str]) -> Clauses:
        clauses: Clauses = []
        in_brackets = False
        has_bare_disjunction = False
        self.joint = "∧"
        while self.joint in ("∧", "∨"):
            starts_clause = self.joint == "∧"
            literal = self._step(may_be_empty=not clauses)
            if literal:
                if starts_clause:
                    clauses.append([])
                clauses[-1].append(_written(literal))
                if literal["opens"]:
                    in_brackets = True
                if literal["closes"]:
                    in_brackets = False
            if self.joint == "∨" and not in_brackets:
                has_bare_disjunction = True
            is_ambiguous = has_bare_disjunction and len(clauses) > 1
            if is_ambiguous or (in_brackets and self.joint != "∨"):
                raise InputError("Put brackets round each disjunction of a rule, and nothing else.")
        if self.joint not in ended_by:
            raise _unreadable(self._text, self._place - len(self.joint))
        return clauses

    def _step(self, may_be_empty: bool) -> re.Match[str] | None:
        """Read a literal and its joint. For an empty cedent there is no literal to return."""
        empty = _EMPTY_CEDENT.match(self._text, self._place) if may_be_empty else None
        read = empty if empty else _literal_at(self._text, self._place)
        if not read:
            raise _unreadable(self._text, self._place)
        joint = _JOINT.match(self._text, read.end())
        if not joint:
            raise _unreadable(self._text, read.end())
        self.joint = _SPELLINGS.get(joint[1], joint[1])
        self._place = joint.end()
        return None if empty else read


def _literal_at(text: str, place: int) -> re.Match[str] | None:
    if item := _ITEM.match(text, place):
        return item
    return _LITERAL.match(text, place)


def _written(literal: re.Match[str]) -> Written:
    labels = re.findall(_NAME, literal["labels"])
    if not labels:  # an item
        labels = [PRESENCE[0]]
    unquoted = frozenset(map(_unquoted, labels))
    return Written(_unquoted(literal["name"]), bool(literal["sign"]), unquoted)


def _unquoted(name: str) -> str:
    if not name.lstrip().startswith('"'):
        return name.strip()
    try:
        return str(json.loads(name))
    except ValueError:
        raise _unreadable(name, 0) from None


def _unreadable(text: str, place: int) -> InputError:
    unread = text[place:].strip()
    where = repr(unread[:40]) if unread else "its end"
    return InputError(
        f"Cannot read the rule at {where}. Give a rule_id, or a rule such as "
        "'Town(Brno) & !Age(31–40) => Loan(good) | Paid(true)'."
    )
