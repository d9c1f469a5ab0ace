"""Picking a few strong rules that tell different things."""

import numpy as np

from sqlguha.arrays import Array, group_rows, pick
from sqlguha.logic.literals import Literal
from sqlguha.logic.rules import Correlations, Findings, Hypotheses, Rules
from sqlguha.quantifiers.measures import MEASURES

_POOL = 20_000
_PER_LITERAL = 0.85
"""A rule has to be this much stronger to earn another literal."""
_WORTH_ANOTHER_LINE = 0.1
"""The gain in confidence for which a rule is shown beside a more general one."""


def highlights(rules: Rules | Correlations | Findings, count: int, measure: str) -> Array:
    """The positions of up to `count` rules, best first, of those that a holdout has confirmed.

    Strength is |φ|, or else the `measure` times √n, for both reach and precision. Each pick
    weakens the rules that resemble it in literals or succedent, and rules out those that merely
    restate it.
    """
    if not len(rules):
        return np.zeros(0, np.intp)
    if isinstance(rules, Rules):
        tables, effect = rules.tables, group_rows(rules.cedents["succedent"])[0]
        strength = np.nan_to_num(np.abs(MEASURES["phi"].values(tables)))
        strength += 1e-6 * tables.a / np.maximum(tables.m, 1) + 1e-12
        hits, reach, confidence = tables.a, tables.r, MEASURES["confidence"].values(tables)
    elif isinstance(rules, Findings):
        counts = [cells for name, cells in rules.figures.items() if name.startswith("cells")]
        totals = [(cells if rules.subjects else cells[:, :2]).sum(axis=1) for cells in counts]
        hits = reach = rules.figures.get("n", np.min(totals, axis=0))
        confidence = np.nan_to_num(rules.figures[measure])
        effect = rules.distinct.get("succedent", [0 * hits])[0]
        strength = (confidence + 1e-9) * np.sqrt(reach + 1e-9)
    else:
        hits = reach = rules.figures["n"]
        confidence, effect = np.abs(rules.figures["coefficient"]), rules.figures["pair"]
        strength = confidence * np.sqrt(reach)
    one_each = np.arange(len(rules.literals) + 1).clip(max=1)
    strength *= _PER_LITERAL ** sum(rules.summed(one_each, role) for role in rules.cedents)
    strength *= rules.figures.get("confirmed", 1)
    pool = np.argsort(-strength, kind="stable")[:_POOL]
    strength, hits, reach, effect = strength[pool], hits[pool], reach[pool], effect[pool]
    confidence = np.nan_to_num(confidence[pool])

    def literals_in(*roles: str) -> Array:
        each = (rules.terms[pick(rules.cedents[role], pool)] for role in roles)
        return np.hstack([a.reshape(len(pool), a.shape[1] * a.shape[2]) for a in each])

    causes = literals_in(*rules.cedents.keys() - {"succedent"})
    everything = literals_in(*rules.cedents)
    sizes = np.count_nonzero(causes, axis=1)
    chosen: list[int] = []
    while len(chosen) < count and strength.any():
        best = int(np.argmax(strength))
        chosen.append(best)
        shared, overlap = _overlap(rules, causes, best)
        gain = (confidence - confidence[best]) * np.sign(sizes - sizes[best])
        nested = shared == np.minimum(sizes, sizes[best])
        drift = np.maximum(abs(hits - hits[best]), abs(reach - reach[best]))
        same_rows = drift <= reach[best] * np.where(overlap >= 0.5, 0.15, 0.01 * (overlap > 0))
        same_effect = effect == effect[best]
        restated = same_effect & (same_rows | nested & (gain < _WORTH_ANOTHER_LINE))
        mirrored = (
            (_overlap(rules, everything, best)[1] == 1)
            & ~same_effect
            & ("succedent" in rules.cedents)
        )
        strength *= np.where(same_effect, 0.85 * (1 - 0.7 * overlap), 1 - 0.3 * overlap)
        strength[restated | mirrored] = strength[best] = 0
    return np.asarray(pool[chosen])


def _overlap(rules: Hypotheses, literals: Array, rule: int) -> tuple[Array, Array]:
    """How many of each rule's literals resemble one of a given rule, and their share of all."""
    own = [rules.literals[number - 1] for number in literals[rule].tolist() if number]
    alike = np.zeros(len(rules.literals) + 1, bool)
    for number, literal in rules.used_literals.items():
        alike[number] = any(_can_meet(literal, other) for other in own)
    shared = alike[literals].sum(axis=1)
    union = np.count_nonzero(literals, axis=1) + len(own) - shared
    return shared, np.where(union, shared / np.maximum(union, 1), 1)


def _can_meet(one: Literal, other: Literal) -> bool:
    """Whether two literals of one attribute are both true for some category."""
    if one.attribute is not other.attribute:
        return False
    first, second = set(one.coefficient), set(other.coefficient)
    if one.negated and other.negated:
        return len(first | second) < len(one.attribute.categories)
    return bool(
        second - first if one.negated else first - second if other.negated else first & second
    )
