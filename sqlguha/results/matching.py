"""Which rules of two runs say the same, though their quantiles moved.

Two samples of one population may cut `duration` at 369 and at 366. Such cuts are taken for one,
so `duration(≥369)` of one run is `duration(≥366)` of the other. A cut that has no such partner
makes a rule that the other run never tried, and of which it can tell nothing.
"""

import json
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, Index
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.rules import Hypotheses, digest
from sqlguha.logic.scales import read_cut
from sqlguha.store.loading import StoredRun
from sqlguha.store.reader import Reader

_FAR = 1e300
_MOST_MOVED_ROWS = 0.08
"""Two cuts are one only if the shares of rows below them differ by no more than this."""


class Profile(NamedTuple):
    """An attribute as one run found it."""

    categories: list[str]
    rows: list[int]
    """In each category, and then unknown."""
    cuts: list[str]
    """Empty unless they were found in the data, as quantiles are."""


def profiles(store: Reader, run: StoredRun) -> dict[str, Profile]:
    declared = run.task.get("attributes", {})
    found = {}
    for name, categories, rows, definition in store.sql(
        "select attribute, list(category order by category_no), list(row_count order by"
        " category_no), any_value(definition) from guha_categories left join guha_definitions"
        f" using (run_id, attribute_no) where run_id = {run.run_id} group by attribute"
    ).fetchall():
        cuts = json.loads(definition)["spec"].get("cuts", []) if definition else []
        found[name] = Profile(
            categories[:-1], rows, [] if "cuts" in declared.get(name, {}) else cuts
        )
    return found


class Matches(NamedTuple):
    old: Array
    new: Array
    """The places of the rules that are in both runs, in pairs."""
    only_old: Array
    only_new: Array
    """The places of the rules that the other run tried, too, and did not keep."""
    untried: int
    """How many rules rest on a cut or an interval that the other run lacks."""
    moved: list[str]
    """The attributes of such cuts."""


def by_id(old: StoredRun, new: StoredRun) -> Matches:
    return _matched((old.keys, new.keys), ([], []), [])


def by_meaning(
    runs: tuple[StoredRun, StoredRun], attributes: tuple[dict[str, Profile], dict[str, Profile]]
) -> Matches:
    old, new = attributes
    differing = [
        name for name in old if name in new and old[name].categories != new[name].categories
    ]
    if not differing:
        return by_id(*runs)
    moved = [name for name in differing if old[name].cuts != new[name].cuts]
    partners = {name: _partners(old[name], new[name]) for name in moved}
    keys, untried, lacking = [], [], set[str]()
    for side, run in enumerate(runs):
        rules = run.rules
        restated = [
            _restated(literal, attributes[side], partners, side) for literal in rules.literals
        ]
        lost = [
            literal is None or _is_regrouped(literal, attributes[side], attributes[1 - side])
            for literal in restated
        ]
        lacking |= {x.attribute.name for x, gone in zip(rules.literals, lost, strict=True) if gone}
        of_literal = np.array([0, *lost], np.int64)
        untried.append(np.flatnonzero(sum(rules.summed(of_literal, r) for r in rules.cedents)))
        literals = [new or same for new, same in zip(restated, rules.literals, strict=True)]
        keys.append(Hypotheses(literals, rules.terms, rules.cedents).keys ^ _subject_hashes(run))
    return _matched((keys[0], keys[1]), (untried[0], untried[1]), sorted(lacking))


def _matched(
    keys: tuple[Array, Array],
    untried: tuple[Array | list[int], Array | list[int]],
    moved: list[str],
) -> Matches:
    old_keys, new_keys = (side.astype(np.uint64) for side in keys)
    in_new = Index(new_keys).find(old_keys)
    old = np.flatnonzero(in_new >= 0)
    new = in_new[old]
    alone = [np.ones(len(side), bool) for side in keys]
    alone[0][old] = alone[1][new] = False
    total = alone[0].sum() + alone[1].sum()
    alone[0][untried[0]] = alone[1][untried[1]] = False
    only_old, only_new = map(np.flatnonzero, alone)
    return Matches(old, new, only_old, only_new, int(total) - len(only_old) - len(only_new), moved)


def _is_regrouped(literal: Literal, own: dict[str, Profile], other: dict[str, Profile]) -> bool:
    """Whether it joins values in a way that only one run could, for a value that the other lacks.

    If no row has 2 children, the interval `children(1, 3)` takes the place of `children(1, 2)`.
    """
    name = literal.attribute.name
    if name not in other or own[name].cuts or own[name].categories == other[name].categories:
        return False
    joined = set(literal.categories)
    if len(joined) == 1 and not literal.negated:
        return False
    if not joined <= set(other[name].categories):
        return True
    neighbours = [
        {pair for pair in pairwise([*categories, *categories[:1]]) if joined.issuperset(pair)}
        for categories in (own[name].categories, other[name].categories)
    ]
    return not neighbours[0] <= neighbours[1]


def _subject_hashes(run: StoredRun) -> Array:
    """What a rule says beside its cedents."""
    if run.pairs:
        of_pair = np.array([digest(sorted(pair)) >> 1 for pair in run.pairs], np.int64)
        return np.asarray(of_pair[run.rules.figures["pair"]])
    weights = run.task.get("histogram", {}).get("weights", {})
    raised = sorted(category for category, weight in weights.items() if weight)
    return np.full(len(run.keys), digest([run.subjects, raised]) >> 1, np.int64)


def _partners(old: Profile, new: Profile) -> list[tuple[int, int]]:
    """The places of the cuts that are one, with the two open ends: -1 and the number of cuts."""
    if not (old.cuts and new.cuts):
        return []
    pairs = [(i, new.cuts.index(cut)) for i, cut in enumerate(old.cuts) if cut in new.cuts]
    values = _numbers(old.cuts), _numbers(new.cuts)
    shares = _shares_below(old), _shares_below(new)
    distances = abs(values[0][:, None] - values[1])
    for i, j in enumerate(distances.argmin(axis=1).tolist()):
        mutual = distances[:, j].argmin() == i
        gaps = abs(np.delete(values[0], i) - values[0][i])
        near = distances[i, j] <= gaps.min(initial=np.inf)
        if mutual and near and abs(shares[0][i] - shares[1][j]) <= _MOST_MOVED_ROWS:
            pairs.append((i, j))
    return sorted({(-1, -1), *pairs, (len(old.cuts), len(new.cuts))})


def _numbers(cuts: list[str]) -> Array:
    """Dates and amounts of time become seconds, and an infinite cut lies very far out."""

    def number(text: str) -> float:
        cut = read_cut(text)
        if isinstance(cut, datetime):
            cut = cut - datetime.min
        return cut.total_seconds() if isinstance(cut, timedelta) else float(cut)

    return np.clip([number(cut) for cut in cuts], -_FAR, _FAR)


def _shares_below(profile: Profile) -> Array:
    running = np.cumsum(profile.rows[: len(profile.cuts) + 1])
    return np.asarray(running / max(1, running[-1]))


def _restated(
    literal: Literal,
    attributes: dict[str, Profile],
    partners: dict[str, list[tuple[int, int]]],
    side: int,
) -> Literal | None:
    """The literal, in words that both runs share; None if the other run has no such one."""
    name = literal.attribute.name
    if name not in partners:
        return literal
    if not partners[name]:  # only one of the runs made ranges
        return None
    partner_of = {pair[side]: pair for pair in partners[name]}
    ranges = [code for code in literal.coefficient if code <= len(attributes[name].cuts)]
    words = literal.categories[len(ranges) :]
    for _, neighbours in groupby(enumerate(ranges), lambda pair: pair[1] - pair[0]):
        codes = [code for _, code in neighbours]
        low, high = partner_of.get(codes[0] - 1), partner_of.get(codes[-1])
        if not low or not high or high[0] - low[0] != high[1] - low[1]:
            return None
        words.append(f"{low} to {high}")
    shared = Attribute(name, literal.attribute.number, tuple(words), ())
    return Literal(shared, tuple(range(len(words))), literal.negated)
