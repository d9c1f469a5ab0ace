"""Cedents as rows of `guha_cedents`, and back.

Each distinct cedent has a number, and a row for each of its literals. `A ∧ (B ∨ C)` is

    place  clause  literal_no  joint
    0      1       A           0
    2      2       B           ∧ (
    3      2       C           ∨ )
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, changes, group_rows, renumber, stack_padded
from sqlguha.logic.rules import Columns, Hypotheses

_AND, _OR, _OPENS, _CLOSES = 1, 2, 4, 8
"""What stands round a literal in its cedent's text. They add up to its `joint`."""


class NumberedCedents(NamedTuple):
    numbers: list[Columns]
    """For each set of rules, the columns `ROLE_no`."""
    rows: Columns


def numbered_cedents(sets: Sequence[Hypotheses]) -> NumberedCedents:
    """Of some sets of rules that have the same terms."""
    numbers = []
    cedents = []
    first_free = 0
    for rules in sets:
        columns = {}
        for role, (of_rules, distinct) in rules.distinct.items():
            columns[f"{role}_no"] = (of_rules + first_free).astype(np.int32)
            cedents.append(distinct)
            first_free += len(distinct)
        numbers.append(columns)
    in_the_tasks_order = np.sort(stack_padded(cedents), axis=1)
    return NumberedCedents(numbers, _rows(in_the_tasks_order, sets[0].terms))


def _rows(cedents: Array, terms: Array) -> Columns:
    """`cedents` has each one's terms, with the filling first."""
    is_term = cedents != 0
    clauses = is_term.sum(axis=1, dtype=np.int16)
    cedent = np.repeat(np.arange(len(cedents), dtype=np.int32), clauses)
    from_the_end = np.arange(-cedents.shape[1], 0, dtype=np.int16)
    clause = (from_the_end + clauses[:, None])[is_term]
    term = cedents[is_term]
    in_term = np.zeros_like(clause)
    joint = np.where(clause > 0, np.int8(_AND), np.int8(0))
    longest_term = terms.shape[1]
    if longest_term > 1:  # a row for each term becomes one for each of its literals
        row, in_term = np.nonzero(terms[term])
        cedent = cedent[row]
        term = term[row]
        clause = clause[row]
        joint = np.where(in_term > 0, _OR, joint[row])
        length = np.count_nonzero(terms, axis=1)[term]
        is_bracketed = (length > 1) & (clauses[cedent] > 1)
        joint[is_bracketed & (in_term == 0)] += _OPENS
        joint[is_bracketed & (in_term == length - 1)] += _CLOSES
    return {
        "cedent_no": cedent,
        "place": (clause * longest_term + in_term).astype(np.int16),
        "clause": clause + 1,
        "literal_no": terms.ravel().take(term * longest_term + in_term),
        "joint": joint.astype(np.int8),
    }


class ReadCedents(NamedTuple):
    literal_numbers: Array
    """The stored numbers of the literals in use. `terms` numbers them anew, from 1."""
    terms: Array
    """Each term's literals."""
    cedents: Array
    """The terms of each cedent, by its stored number."""


def read_cedents(
    last: int, cedent: Array, place: Array, clause: Array, literal: Array
) -> ReadCedents:
    """From the columns of some rows. `last` is the highest number that a rule refers to."""
    order = np.argsort(cedent.astype(np.int64) << 16 | place, kind="stable")
    cedent = cedent[order]
    clause = clause[order]
    literal = literal[order]
    literal_numbers = np.unique(literal)
    renumbered, _ = renumber(literal.astype(np.int64), int(literal_numbers.max(initial=0)) + 1)

    starts_clause = changes(cedent.astype(np.int64) << 16 | clause)
    clause_no = np.cumsum(starts_clause)
    in_clause = np.arange(len(clause_no)) - np.flatnonzero(starts_clause)[clause_no - 1]
    shape = starts_clause.sum() + 1, in_clause.max(initial=0) + 1
    literals_of_clause = np.zeros(shape, np.int32, order="F")
    literals_of_clause[clause_no, in_clause] = renumbered + 1
    term_of_clause, terms = group_rows(literals_of_clause)

    last = max(last, cedent.max(initial=0))  # rules that were left out have cedents, too
    cedents = np.zeros((last + 1, clause.max(initial=0)), np.int32, order="F")
    cedents[cedent[starts_clause], clause[starts_clause] - 1] = term_of_clause[1:]
    return ReadCedents(literal_numbers, terms, cedents)
