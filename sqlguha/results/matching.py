"""Which rules of two runs say the same, though their quantiles moved.

Two samples of one population may cut `duration` at 369 and at 366. Such cuts are taken for one,
so `duration(≥369)` of one run is `duration(≥366)` of the other. A cut that has no such partner
makes a rule that the other run never tried, and of which it can tell nothing.
"""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, Index
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.rules import digest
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
    by_name = {}
    for name, categories, rows, definition in store.sql(
        "select attribute, list(category order by category_no), list(row_count order by"
        " category_no), any_value(definition) from guha_categories left join guha_definitions"
        f" using (run_id, attribute_no) where run_id = {run.run_id} group by attribute"
    ).fetchall():
        cuts = json.loads(definition)["spec"].get("cuts", []) if definition else []
        if "cuts" in declared.get(name, {}):
            cuts = []
        by_name[name] = Profile(categories[:-1], rows, cuts)
    return by_name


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


class _Restated(NamedTuple):
    """One run's rules, in words that both runs share."""

    keys: Array
    untried: Array
    """The places of those that the other run had no words for."""


def by_id(old: StoredRun, new: StoredRun) -> Matches:
    none = np.zeros(0, np.intp)
    return _matched(_Restated(old.keys, none), _Restated(new.keys, none), [])


def by_meaning(
    runs: tuple[StoredRun, StoredRun],
    attributes: tuple[dict[str, Profile], dict[str, Profile]],
    are_fine: bool,
) -> Matches:
    """The first two arguments have the old run's first, and then the new one's."""
    old, new = attributes
    differing = [
        name for name in old if name in new and old[name].categories != new[name].categories
    ]
    if not differing:
        return by_id(*runs)
    moved = [name for name in differing if old[name].cuts != new[name].cuts]
    partners = {name: _partners(old[name], new[name]) for name in moved}
    sides = []
    without_partner: set[str] = set()
    for side, run in enumerate(runs):
        rules = run.rules
        literals = []
        is_lost = np.zeros(len(rules.literals) + 1, np.int64)
        for number, literal in enumerate(rules.literals, 1):
            restated = _restated(literal, attributes[side], partners, side, are_fine)
            if restated is None or _is_regrouped(restated, attributes[side], attributes[1 - side]):
                is_lost[number] = 1
                without_partner.add(literal.attribute.name)
            literals.append(restated or literal)
        untried = np.flatnonzero(sum(rules.summed(is_lost, role) for role in rules.cedents))
        keys = replace(rules, literals=literals).keys ^ (digest(run.label) >> 1)
        sides.append(_Restated(keys, untried))
    return _matched(sides[0], sides[1], sorted(without_partner))


def _matched(old: _Restated, new: _Restated, moved: list[str]) -> Matches:
    place_in_new = Index(new.keys.astype(np.uint64)).find(old.keys.astype(np.uint64))
    paired_old = np.flatnonzero(place_in_new >= 0)
    paired_new = place_in_new[paired_old]
    only_old, untried_old = _unpaired(old, paired_old)
    only_new, untried_new = _unpaired(new, paired_new)
    return Matches(paired_old, paired_new, only_old, only_new, untried_old + untried_new, moved)


def _unpaired(rules: _Restated, paired: Array) -> tuple[Array, int]:
    """The places of those that the other run tried, and how many others there are."""
    is_alone = np.ones(len(rules.keys), bool)
    is_alone[paired] = False
    untried = int(is_alone[rules.untried].sum())
    is_alone[rules.untried] = False
    return np.flatnonzero(is_alone), untried


def _is_regrouped(literal: Literal, here: dict[str, Profile], there: dict[str, Profile]) -> bool:
    """Whether it joins values in a way that only one run could, for a value that the other lacks.

    If no row has 2 children, the interval `children(1, 3)` takes the place of `children(1, 2)`.
    """
    name = literal.attribute.name
    if name not in there or here[name].cuts or here[name].categories == there[name].categories:
        return False
    joined = set(literal.categories)
    if len(joined) == 1 and not literal.negated:
        return False
    if not joined <= set(there[name].categories):
        return True
    neighbours = [
        {pair for pair in pairwise([*categories, *categories[:1]]) if joined.issuperset(pair)}
        for categories in (here[name].categories, there[name].categories)
    ]
    return not neighbours[0] <= neighbours[1]


def _partners(old: Profile, new: Profile) -> list[tuple[int, int]]:
    """The places of the cuts that are one, with the two open ends: -1 and the number of cuts."""
    if not (old.cuts and new.cuts):
        return []
    pairs = {(place, new.cuts.index(cut)) for place, cut in enumerate(old.cuts) if cut in new.cuts}
    old_values = _numbers(old.cuts)
    old_shares = _shares_below(old)
    new_shares = _shares_below(new)
    distances = abs(old_values[:, None] - _numbers(new.cuts))
    for place, nearest in enumerate(distances.argmin(axis=1).tolist()):
        is_mutual = distances[:, nearest].argmin() == place
        to_neighbours = abs(np.delete(old_values, place) - old_values[place])
        is_near = distances[place, nearest] <= to_neighbours.min(initial=np.inf)
        moved_rows = abs(old_shares[place] - new_shares[nearest])
        if is_mutual and is_near and moved_rows <= _MOST_MOVED_ROWS:
            pairs.add((place, nearest))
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
    are_fine: bool,
) -> Literal | None:
    """The literal, in words that both runs share; None if the other run has no such one.

    If the ranges `are_fine`, a literal may have any number of them.
    """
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
        low = partner_of.get(codes[0] - 1)
        high = partner_of.get(codes[-1])
        if low is None or high is None:
            return None
        is_wider_in_one = high[0] - low[0] != high[1] - low[1]
        if is_wider_in_one and not are_fine:
            return None
        words.append(f"{low} to {high}")
    shared = Attribute(name, literal.attribute.number, tuple(words), ())
    return Literal(shared, tuple(range(len(words))), literal.negated)
