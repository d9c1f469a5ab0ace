"""Telling new data that was recoded, on which no rule can be true, from data that has moved on.

A column is taken to be recoded when next to none of its rows has a stored category, and either
its values are the stored ones spelt otherwise, or there are too many rows for that to be chance.
A column that names a period is expected to have only new values.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlguha.attributes.encoding import Data
from sqlguha.attributes.novelties import Novelty
from sqlguha.errors import InputError, listing, plural
from sqlguha.store.loading import StoredAttribute, StoredRun

_NEXT_TO_NONE = 0.05
"""As a share of the rows that were expected to have a stored category."""
_ENOUGH_ROWS = 10
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "0"), "false"),
}
_PERIOD_NAME = re.compile(
    r"(?i)(^|[\W_])(date|day|weekday|week|month|quarter|year|period|season|batch|wave)s?($|[\W_\d])"
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_PERIOD = re.compile(
    rf"(?i)({_MONTHS})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?([-./ ]*\d+)?"
    r"|(mon|tue|wed|thu|fri|sat|sun)(s|nes|rs|ur)?(day)?"
    r"|(fy|q[1-4][-/ ]?|\d\d?[-./])?(19|20)\d\d([-./ ]?[qwmh]?\d\d?([-./ ]?\d\d?([ t].*)?)?)?"
    r"|q[1-4]"
)


class _Past(NamedTuple):
    """What a run had in a column, or in its baskets."""

    values: Sequence[str]
    share: float
    """The least share of the run's own rows, or items, that had one of those values."""


def judge_novelties(run: StoredRun, data: Data) -> list[str]:
    """Notes on values that the run never saw. Raises an InputError if some are a recoding."""
    notes, recoded = [], []
    for name, novelty in data.novelties.items():
        stored = run.attributes.get(name)
        if stored is None or stored.definition is None:
            continue
        past = _past_of(stored, run)
        if _is_recoded(novelty, past, _is_period(stored, novelty, past)):
            recoded.append(_mismatch(name, "row", novelty, past))
        elif novelty.unseen and stored.definition["open"] and name not in run.subjects:
            notes.append(
                f"{name} — {novelty.unseen:,} of {plural(novelty.known, 'row')} with values that "
                f"the run never saw, and no rule names: {_some(novelty.values)}."
            )
        elif data.table.rows and not novelty.known:
            notes.append(f"{name} — unknown in every row.")
    earlier = data.source.earlier
    if data.new_items and earlier and earlier.items:
        novelty = data.new_items
        past = _Past(earlier.items.names, earlier.items.share)
        if _is_recoded(novelty, past, is_period=False):
            recoded.append(_mismatch(str(data.group), "item", novelty, past))
        elif novelty.unseen and past.share == 1:
            notes.append(
                f"{data.group} — {novelty.unseen:,} of {plural(novelty.known, 'item')} that the "
                f"run never saw: {_some(novelty.values)}."
            )
    if recoded:
        heading = f"{data.source.description} is not coded as the data of run {run.run_id} was:"
        remedy = "Write these values as the run had them, or mine the new data afresh."
        raise InputError("\n".join([heading, *(f"  {line}" for line in recoded), remedy]))
    return notes


def _past_of(stored: StoredAttribute, run: StoredRun) -> _Past:
    """Where the task listed the values, the run's own rows may have had others too."""
    assert stored.definition
    spec = stored.definition["spec"]
    groups = {name: group for name, group in spec["groups"].items() if name != spec.get("other")}
    values = [value for group in groups.values() for value in group]
    if stored.definition["open"]:
        return _Past(values, 1)
    if "other" in spec or "unknown" in spec:
        return _Past(values, 0)
    return _Past(values, 1 - stored.unknown / max(1, run.rows + run.holdout_rows))


def _is_period(stored: StoredAttribute, novelty: Novelty, past: _Past) -> bool:
    assert stored.definition
    if "date_part" in stored.definition["spec"]:
        return True
    periods = [[bool(_PERIOD.fullmatch(x)) for x in side] for side in (past.values, novelty.values)]
    if all(periods[0]) or all(periods[1]):
        return all(periods[0]) and all(periods[1])
    return bool(_PERIOD_NAME.search(stored.name))


def _is_recoded(novelty: Novelty, past: _Past, is_period: bool) -> bool:
    expected = past.share * novelty.known
    matched = novelty.known - novelty.unseen
    if not novelty.unseen or not past.values or matched > _NEXT_TO_NONE * expected:
        return False
    gists = set(map(_gist, past.values))
    if 2 * sum(_gist(value) in gists for value in novelty.values) > len(novelty.values):
        return True
    if is_period:
        return False
    all_replaced = past.share == 1 and len(novelty.values) >= len(past.values) > 1
    return expected >= _ENOUGH_ROWS or all_replaced


def _gist(value: str) -> str:
    """
    >>> _gist(">50K.") == _gist(">50k"), _gist("Yes") == _gist("1"), _gist("007") == _gist("7")
    (True, True, True)
    """
    bare = re.sub(r"[\s_'\"]", "", value.casefold()).rstrip(".")
    bare = re.sub(r"^0+(?=\d)", "", bare)
    return _TRUTHS.get(bare, bare)


def _mismatch(name: str, unit: str, novelty: Novelty, past: _Past) -> str:
    folded = {value.casefold() for value in past.values}
    remedy = ""
    if any(value.casefold() in folded for value in novelty.values):
        remedy = " To ignore letter case, add --set merge_case=true"
    elif unit == "item" and any(re.search(r"[,;|\t ]", value) for value in novelty.values):
        remedy = " If a line of text holds several, give their separator with --set delimiter=MARK"
    return (
        f"{name!r} has {_some(novelty.values)} in {novelty.unseen:,} of "
        f"{plural(novelty.known, unit)}, where the run had {_some(past.values)}.{remedy}"
    )


def _some(values: Sequence[str]) -> str:
    """Only the commonest values are known, so the others are not counted."""
    return listing(values) if len(values) <= 4 else f"{listing(values[:4])} and others"
