"""Segments that overlap, or share out the whole: mirror images, and the summary of a change.

The summary takes the strongest rule, and sets its rows aside. Every other rule then loses the rows
that it shares with it, and is judged anew, in the whole and in the rows that are left. That goes
on while any still stands out in both. So a segment that only seemed to lag, because another pulled
the whole ahead, is not taken.

No row is looked at. With A and B taken, the sums of C without them are those of C, less those of
C ∧ A and C ∧ B, plus those of C ∧ A ∧ B.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, padded_matrix
from sqlguha.logic.literals import Literal, View
from sqlguha.logic.moves import SEGMENT, WHOLE, Breakdown, Changes, Part, Sums, paired, side_of
from sqlguha.miners.periods import PeriodSums
from sqlguha.quantifiers.departures import Departures
from sqlguha.quantifiers.effects import Effects, less
from sqlguha.quantifiers.segments import SegmentJudge
from sqlguha.search.terms import Terms

MOST_PARTS = 5
_POOL = 60
"""The parts are chosen among so many of the strongest rules of each length."""
_PER_LITERAL = 0.85
"""A rule's strength counts so many times less for each literal."""
_LEAST_SCORE = 0.25
"""In a task with no test, a later part needs this share of the first one's score."""

Box = tuple[tuple[Literal, ...], ...]
"""A conjunction of disjunctions, in which no attribute occurs twice."""


class _Unspeakable(Exception):
    """Two disjunctions have an attribute in common, so no box is true where both are."""


class _Signed(NamedTuple):
    sign: int
    box: Box


def both(first: Literal, second: Literal) -> Literal | None:
    """Of one attribute: the literal that is true where both are, or None if they never are."""
    if first.negated and second.negated:
        codes = {*first.coefficient, *second.coefficient}
        return Literal(first.attribute, tuple(sorted(codes)), negated=True)
    if first.negated:
        first, second = second, first
    shared = [code for code in first.coefficient if (code in second.coefficient) != second.negated]
    return Literal(first.attribute, tuple(shared), negated=False) if shared else None


def are_mirrors(rules: Changes) -> Array:
    """Whether each is the larger of two rules whose literals share out the rows of the whole.

    Of two halves, the one with the later literal counts as the larger.
    """
    singles = np.flatnonzero(rules.lengths("antecedent") == 1)
    numbers = rules.summed(np.arange(len(rules.literals) + 1), "antecedent")[singles].tolist()
    conditions = rules.cedents["condition"][singles].tolist()
    rows = Sums.of(rules.tables[singles]).rows.sum(axis=2).tolist()
    alike = defaultdict(list)
    for number, condition, (own, _) in zip(numbers, conditions, rows, strict=True):
        alike[rules.literals[number - 1].attribute, own, *condition].append(number)

    mirrors = np.zeros(len(rules), bool)
    for rule, number, condition, (own, whole) in zip(
        singles, numbers, conditions, rows, strict=True
    ):
        literal = rules.literals[number - 1]
        for other in alike.get((literal.attribute, whole - own, *condition), ()):
            is_larger = (own, number) > (whole - own, other)
            if is_larger and _never_meet(literal, rules.literals[other - 1]):
                mirrors[rule] = True
    return mirrors


def _never_meet(first: Literal, second: Literal) -> bool:
    shared = both(first, second)
    if shared is None:
        return True
    return shared.negated and len(shared.coefficient) == len(first.attribute.categories)


def _overlap(first: Box, second: Box) -> Box | None:
    """None if they exclude each other."""
    clauses = list(first)
    for clause in second:
        attributes = {literal.attribute for literal in clause}
        met = [one for one in clauses if any(literal.attribute in attributes for literal in one)]
        if not met:
            clauses.append(clause)
        elif met != [clause]:
            if len(clause) > 1 or len(met[0]) > 1:
                raise _Unspeakable
            shared = both(met[0][0], clause[0])
            if shared is None:
                return None
            clauses[clauses.index(met[0])] = (shared,)
    return tuple(clauses)


def _overlaps(box: Box, others: Sequence[_Signed]) -> list[_Signed]:
    """The rows of a box among some that are a signed sum of boxes."""
    met = [(sign, _overlap(box, other)) for sign, other in others]
    return [_Signed(sign, shared) for sign, shared in met if shared is not None]


class _Candidate:
    def __init__(self, key: int, box: Box, sums: Array, sign: float) -> None:
        self.key = key
        self.box = box
        self.sums = sums
        """Of its rows outside the parts so far."""
        self.sign = sign
        self.carved_from: list[int] = []


class Carver:
    """Makes the summary. It counts with tallies of its own, since overlaps have new literals."""

    def __init__(self, sums: PeriodSums, judge: SegmentJudge, view: View) -> None:
        self._sums = sums
        self._judge = judge
        self._view = view

    def breakdown(self, rules: Changes, condition_terms: Array) -> Breakdown:
        """Of the rows under one condition, by the rules that have it."""
        condition = _box_of(rules, condition_terms)
        rules = _under(rules, condition_terms)
        if not len(rules):
            return Breakdown(condition, self._sums_of([()], condition)[0], [])
        whole = left = side_of(rules.tables, WHOLE)[0]
        candidates = self._candidates(rules)
        parts: list[Part] = []
        taken: list[_Signed] = []
        least = 0.0
        while candidates:
            in_whole = self._worths(candidates, whole)
            worths = np.minimum(in_whole, self._worths(candidates, left))
            if worths.max() <= least:
                break
            if not parts and self._judge.level is None:
                least = _LEAST_SCORE * worths.max()
            # The last digits of a sum depend on the order of the rows, and must not settle a tie.
            best = candidates[int(worths.astype(np.float32).argmax())]
            still_out = compress(candidates, in_whole > least)
            candidates = [one for one in still_out if one is not best]
            parts.append(Part(best.key, best.box, best.carved_from, best.sums))
            if len(parts) == MOST_PARTS:
                break
            left = less(left, best.sums)
            shared = _overlaps(best.box, taken)
            added = [_Signed(1, best.box), *(_Signed(-sign, box) for sign, box in shared)]
            taken += added
            candidates = self._carved(candidates, added, condition, len(parts) - 1)
        return Breakdown(condition, whole, parts)

    def _candidates(self, rules: Changes) -> list[_Candidate]:
        """In the order of their keys."""
        strengths = self._judge.strengths(rules.tables)
        antecedents = rules.cedents["antecedent"]
        lengths = np.count_nonzero(antecedents, axis=1)
        ranked = np.lexsort((rules.keys, -np.abs(strengths).astype(np.float32)))
        pool = np.concatenate([ranked[lengths[ranked] == n][:_POOL] for n in np.unique(lengths)])
        sums = side_of(rules.tables, SEGMENT)
        return [
            _Candidate(
                int(rules.keys[rule]),
                _box_of(rules, antecedents[rule]),
                sums[rule],
                float(np.sign(strengths[rule])),
            )
            for rule in pool[np.argsort(rules.keys[pool])]
        ]

    def _worths(self, candidates: Sequence[_Candidate], among: Array) -> Array:
        """0 for those that no longer stand out, as their rules do, `among` some rows."""
        sums = np.array([one.sums for one in candidates])
        tables = paired(sums, np.broadcast_to(among, sums.shape))
        effects = Effects(tables, self._judge.aggregate)
        strengths = self._judge.strengths(tables) * [one.sign for one in candidates]
        stands_out = (effects.n >= self._judge.floor) & (strengths > 0)
        if level := self._judge.level:
            stands_out &= Departures(tables, self._judge.aggregate).p_values(level) <= level
        lengths = np.array([len(one.box) + len(one.carved_from) / 2 for one in candidates])
        # A segment is as strong as all the other rows together, and the smaller is the one to name.
        worths = strengths * _PER_LITERAL**lengths * np.sqrt(1 - effects.share)
        return np.where(stands_out, worths, 0)

    def _carved(
        self, candidates: Sequence[_Candidate], added: Sequence[_Signed], condition: Box, part: int
    ) -> list[_Candidate]:
        """Without the rows of a new part. Those with too few left are dropped."""
        overlaps = {}
        for candidate in candidates:
            try:
                overlaps[candidate] = _overlaps(candidate.box, added)
            except _Unspeakable:
                continue
        boxes = list(dict.fromkeys(box for signed in overlaps.values() for _, box in signed))
        sums_of = dict(zip(boxes, self._sums_of(boxes, condition), strict=True))
        for candidate, signed in overlaps.items():
            shared = sum((sign * sums_of[box] for sign, box in signed), 0 * candidate.sums)
            if Sums(*shared).rows.any():
                candidate.sums = less(candidate.sums, shared)
                candidate.carved_from.append(part)
        return [one for one in overlaps if Sums(*one.sums).rows.sum() >= self._judge.floor]

    def _sums_of(self, boxes: Sequence[Box], condition: Box) -> Array:
        """(boxes, sums, periods)"""
        if not boxes:
            return np.zeros(0)
        numbers: dict[Literal, int] = {}
        terms: dict[tuple[int, ...], int] = {(0,): 0}

        def term(clause: Sequence[Literal]) -> int:
            literals = tuple(numbers.setdefault(one, len(numbers) + 1) for one in clause)
            return terms.setdefault(literals, len(terms))

        conjunctions = padded_matrix(
            [[term(clause) for clause in condition + box] for box in boxes]
        )
        tally = self._sums.tally(Terms.given(list(numbers), padded_matrix(list(terms))))
        return self._sums.of(tally, tally.formulas(conjunctions, self._view), is_only_job=True)


def _box_of(rules: Changes, terms: Array) -> Box:
    return tuple(tuple(rules.literals_of(term)) for term in terms.tolist() if term)


def _under(rules: Changes, condition: Array) -> Changes:
    """Those with one condition, but for any that failed a holdout."""
    conditions = rules.cedents["condition"]
    wanted = condition[condition > 0]
    is_kept = np.count_nonzero(conditions, axis=1) == len(wanted)
    is_kept &= np.isin(conditions, wanted).sum(axis=1) == len(wanted)
    if rules.confirmed is not None:
        is_kept &= rules.confirmed
    return rules.take(np.flatnonzero(is_kept))
