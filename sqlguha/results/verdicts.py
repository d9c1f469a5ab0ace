"""Whether each rule holds on new rows, fails there, or is unclear; and why."""

from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.evidence.base import Evidence, is_base
from sqlguha.quantifiers.drift import Allowance

VERDICTS = FAILS, UNCLEAR, HOLDS = "fails", "unclear", "holds"
_MEETS = "it meets every threshold"


class Verdicts(NamedTuple):
    verdict: Array
    """Each rule's place in `VERDICTS`."""
    reason: Array
    """Each rule's place in `reasons`."""
    reasons: list[str]

    def are(self, verdict: str) -> Array:
        return np.asarray(self.verdict == VERDICTS.index(verdict))


class _Pen:
    """Writes down verdicts. The first that a rule gets is final."""

    def __init__(self, rules: int) -> None:
        self.verdicts = Verdicts(np.zeros(rules, np.int8), np.zeros(rules, np.int32), [])
        self.open = np.ones(rules, bool)

    def give(self, rules: Array, verdict: str, reason: str) -> None:
        rules = rules & self.open
        self.verdicts.verdict[rules] = VERDICTS.index(verdict)
        self.verdicts.reason[rules] = len(self.verdicts.reasons)
        self.verdicts.reasons.append(reason)
        self.open &= ~rules


def _missing(meets: Array, evidence: Evidence, tables: Array) -> dict[str, Array]:
    """For each threshold, the rules that it is the first to stop."""
    places = np.flatnonzero(~meets)
    names = evidence.misses(tables[places])
    rules = {}
    for name in dict.fromkeys(names):
        stopped = np.zeros(len(meets), bool)
        stopped[places[names == name]] = True
        rules[name or "a threshold"] = stopped
    return rules


def strict_verdicts(meets: Array, evidence: Evidence, tables: Array) -> Verdicts:
    pen = _Pen(len(meets))
    for threshold, rules in _missing(meets, evidence, tables).items():
        pen.give(rules, FAILS, f"it misses {threshold}")
    pen.give(meets, HOLDS, _MEETS)
    return pen.verdicts


def verdicts(
    meets: Array, evidence: Evidence, tables: Array, observed: tuple[Array, Array], candidates: int
) -> Verdicts:
    """`meets` says whether the new `tables` meet the task's quantifiers.

    `observed` has the old and the new tables, with no unknown value filled in.
    """
    old, new = observed
    before, after = evidence.advantages(old, new)
    halved = (before > 0) & (after < before / 2)
    suspects = np.flatnonzero(halved | ~meets)
    worse = np.zeros(len(meets), bool)
    if len(suspects):
        allowance = Allowance(candidates, len(meets))
        worse[suspects] = evidence.worsened(old[suspects], new[suspects], allowance)
    missing = _missing(meets, evidence, tables)

    pen = _Pen(len(meets))
    refuted = ~meets & evidence.refuted(new)
    pen.give(refuted, FAILS, "it has a counterexample, and the task admits none")
    pen.give(worse & (before > 0) & (after < -before / 2), FAILS, "it now points the other way")
    pen.give(worse & halved, FAILS, "it has lost over half of its advantage")
    for threshold, rules in missing.items():
        pen.give(worse & rules, FAILS, f"it is worse than before, and misses {threshold}")
    pen.give(meets, HOLDS, _MEETS)
    pen.give(evidence.sizes(new) == 0, UNCLEAR, "no new row is one that it is about")
    for threshold, rules in missing.items():
        if is_base(threshold):
            pen.give(rules, UNCLEAR, f"too few rows bear it out for {threshold}")
        else:
            pen.give(rules & np.isnan(after), UNCLEAR, "its measure is undefined on the new rows")
            pen.give(rules, UNCLEAR, f"it misses {threshold}, but is not clearly worse than before")
    return pen.verdicts
