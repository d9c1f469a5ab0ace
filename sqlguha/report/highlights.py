"""Picking a few strong rules that tell different things."""

import numpy as np

from sqlguha.arrays import Array, group_rows, pick
from sqlguha.logic.rules import Rules
from sqlguha.quantifiers.measures import MEASURES

_POOL = 20_000
_PER_LITERAL = 0.85
"""A rule has to be this much stronger to earn another literal."""


def highlights(rules: Rules, count: int) -> Array:
    """The positions of up to `count` rules, best first.

    Strength is |φ|, which rewards both reach and precision. Each pick weakens the rules that use
    its attributes or its succedent, and rules out those that merely restate it.
    """
    lengths = np.count_nonzero(rules.terms, axis=1)
    literals = sum(lengths[terms].sum(axis=1) for terms in rules.cedents.values())
    phi = np.nan_to_num(np.abs(MEASURES["phi"].values(rules.tables)))
    strength = (
        phi + 1e-6 * rules.tables.a / np.maximum(rules.tables.m, 1) + 1e-12
    ) * _PER_LITERAL**literals
    pool = np.argsort(-strength, kind="stable")[:_POOL]
    strength, tables = strength[pool], rules.tables.take(pool)
    attribute_of = np.array([0, *(literal.attribute.number + 1 for literal in rules.literals)])

    def attributes(*roles: str) -> Array:
        each = (attribute_of[rules.terms[pick(rules.cedents[role], pool)]] for role in roles)
        return np.hstack([a.reshape(len(pool), a.shape[1] * a.shape[2]) for a in each])

    causes, everything = attributes("antecedent", "condition"), attributes(*rules.cedents)
    effect = group_rows(pick(rules.cedents["succedent"], pool))[0]
    chosen: list[int] = []
    while len(chosen) < count and strength.any():
        best = int(np.argmax(strength))
        chosen.append(best)
        overlap, nested = _overlap(causes, best)
        same_effect = effect == effect[best]
        reach = 0.15 * tables.r[best]
        same_rows = (abs(tables.a - tables.a[best]) <= reach) & (
            abs(tables.r - tables.r[best]) <= reach
        )
        restated = same_effect & ((overlap == 1) | (same_rows & (nested | (overlap >= 0.5))))
        mirrored = (
            (_overlap(everything, best)[0] == 1) & (tables.a == tables.a[best]) & ~same_effect
        )
        mirrored &= tables.d == tables.d[best]
        strength *= np.where(same_effect, 0.85 * (1 - 0.7 * overlap), 1 - 0.3 * overlap)
        strength[restated | mirrored] = strength[best] = 0
    return np.asarray(pool[chosen])


def _overlap(attributes: Array, rule: int) -> tuple[Array, Array]:
    """Each rule's Jaccard overlap with one rule's attributes, and whether one set holds the other."""
    own = attributes[rule][attributes[rule] > 0]
    sizes, shared = np.count_nonzero(attributes, axis=1), np.isin(attributes, own).sum(axis=1)
    union = sizes + len(own) - shared
    return np.where(union, shared / np.maximum(union, 1), 1), shared == np.minimum(sizes, len(own))
