"""Picking a few strong rules that tell different things.

The strongest rule is picked first. Each pick weakens the rules that resemble it in their literals
or in what they speak of, and rules out those that merely restate it.
"""

import numpy as np

from sqlguha.arrays import Array, pick
from sqlguha.logic.literals import Literal
from sqlguha.logic.rules import Hypotheses, RuleSet
from sqlguha.procedures.base import Procedure
from sqlguha.procedures.standing import Standing

_POOL = 20_000
_PER_LITERAL = 0.85
"""A rule has to be this much stronger to earn another literal."""
_WORTH_ANOTHER_LINE = 0.1
"""The gain in score for which a rule is shown beside a more general one."""
_DRIFT_IF_ALIKE = 0.15
"""Rules with half their literals in common are about the same rows if their counts are so near."""
_DRIFT_IF_RELATED = 0.01
"""The same for rules that have any literal in common."""


def highlights(procedure: Procedure, rules: RuleSet, count: int) -> Array:
    """The positions of up to `count` rules, best first, of those that a holdout has confirmed."""
    if not len(rules):
        return np.zeros(0, np.intp)
    standing = procedure.standing(rules)
    strength = standing.strength * _PER_LITERAL ** _lengths(rules)
    if rules.confirmed is not None:
        strength[~rules.confirmed] = 0
    pool = np.argsort(-strength, kind="stable")[:_POOL]
    strength = strength[pool]
    standing = Standing(*(column[pool] for column in standing))
    causes = _literals_in(rules, [role for role in rules.cedents if role != "succedent"], pool)
    everything = _literals_in(rules, list(rules.cedents), pool)
    lengths = np.count_nonzero(causes, axis=1)

    chosen: list[int] = []
    while len(chosen) < count and strength.any():
        best = int(np.argmax(strength))
        chosen.append(best)
        shared, overlap = _overlap(rules, causes, best)
        same_effect = standing.effect == standing.effect[best]
        strength *= np.where(same_effect, 0.85 * (1 - 0.7 * overlap), 1 - 0.3 * overlap)

        is_nested = shared == np.minimum(lengths, lengths[best])
        gain_of_longer = (standing.score - standing.score[best]) * np.sign(lengths - lengths[best])
        adds_little = is_nested & (gain_of_longer < _WORTH_ANOTHER_LINE)
        strength[same_effect & (adds_little | _has_same_rows(standing, overlap, best))] = 0
        if "succedent" in rules.cedents:  # the same literals, on other sides
            _, overall_overlap = _overlap(rules, everything, best)
            strength[(overall_overlap == 1) & ~same_effect] = 0
        strength[best] = 0
    return np.asarray(pool[chosen])


def _lengths(rules: Hypotheses) -> Array:
    is_literal = np.arange(len(rules.literals) + 1).clip(max=1)
    return np.asarray(sum(rules.summed(is_literal, role) for role in rules.cedents))


def _literals_in(rules: Hypotheses, roles: list[str], places: Array) -> Array:
    """Of shape (places, literals), filled up with 0."""
    matrices = []
    for role in roles:
        literals = rules.terms[pick(rules.cedents[role], places)]
        _, terms, disjuncts = literals.shape
        matrices.append(literals.reshape(len(places), terms * disjuncts))
    return np.hstack(matrices)


def _has_same_rows(standing: Standing, overlap: Array, rule: int) -> Array:
    hits = standing.hits
    reach = standing.reach
    drift = np.maximum(abs(hits - hits[rule]), abs(reach - reach[rule]))
    allowed = np.select([overlap >= 0.5, overlap > 0], [_DRIFT_IF_ALIKE, _DRIFT_IF_RELATED], 0)
    return np.asarray(drift <= reach[rule] * allowed)


def _overlap(rules: Hypotheses, literals: Array, rule: int) -> tuple[Array, Array]:
    """How many of each rule's literals resemble one of a given rule, and their share of all."""
    of_rule = [rules.literals[number - 1] for number in literals[rule].tolist() if number]
    resembles = np.zeros(len(rules.literals) + 1, bool)
    for number, literal in rules.used_literals.items():
        resembles[number] = any(_can_meet(literal, other) for other in of_rule)
    shared = resembles[literals].sum(axis=1)
    union = np.count_nonzero(literals, axis=1) + len(of_rule) - shared
    return shared, np.where(union, shared / np.maximum(union, 1), 1)


def _can_meet(one: Literal, other: Literal) -> bool:
    """Whether two literals of one attribute are both true for some category."""
    if one.attribute is not other.attribute:
        return False
    first = set(one.coefficient)
    second = set(other.coefficient)
    if one.negated and other.negated:
        return len(first | second) < len(one.attribute.categories)
    if one.negated:
        return bool(second - first)
    if other.negated:
        return bool(first - second)
    return bool(first & second)
