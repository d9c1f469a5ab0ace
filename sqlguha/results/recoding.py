"""Telling new data that was recoded, on which no rule can be true, from data that has moved on.

A column is taken to be recoded when next to none of its rows has a stored category, and either
its values are the stored ones spelt otherwise, or there are too many rows for that to be chance.
A column that names a period is expected to have only new values.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, cast

from sqlguha.attributes.data import Data
from sqlguha.attributes.definitions import Definition, listed_values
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
_A_MONTH = rf"({_MONTHS})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?([-./ ]*\d+)?"
_A_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)(s|nes|rs|ur)?(day)?"
_WITH_A_YEAR = (
    r"(fy|q[1-4][-/ ]?|\d\d?[-./])?(19|20)\d\d([-./ ]?[qwmh]?\d\d?([-./ ]?\d\d?([ t].*)?)?)?"
)
_A_QUARTER = r"q[1-4]"
_PERIOD = re.compile(f"(?i){_A_MONTH}|{_A_WEEKDAY}|{_WITH_A_YEAR}|{_A_QUARTER}")
_MOST_NAMED = 4


class _Past(NamedTuple):
    """What a run had in a column, or in its baskets."""

    values: Sequence[str]
    share: float
    """The least share of the run's own rows, or items, that had one of those values."""


def judge_novelties(run: StoredRun, data: Data) -> list[str]:
    """Notes on values that the run never saw. Raises an InputError if some are a recoding."""
    notes = []
    recoded = []
    for name, novelty in data.novelties.items():
        stored = run.attributes.get(name)
        if stored is None or stored.definition is None:
            continue
        definition = cast(Definition, stored.definition)
        past = _past_of(stored, definition, run)
        if _is_recoded(novelty, past, _is_period(name, definition, novelty, past)):
            recoded.append(_mismatch(name, "row", novelty, past))
        elif novelty.unseen and definition["open"] and name not in run.subjects:
            notes.append(
                f"{name} — {novelty.unseen:,} of {plural(novelty.known, 'row')} with values that "
                f"the run never saw, and no rule names: {_some(novelty.values)}."
            )
        elif data.table.rows and not novelty.known:
            notes.append(f"{name} — unknown in every row.")

    vocabulary = data.source.earlier.items if data.source.earlier else None
    for family in data.families:
        if family.novelty is None or vocabulary is None:
            continue
        novelty = family.novelty
        past = _Past(vocabulary.names, vocabulary.share)
        if _is_recoded(novelty, past, is_period=False):
            recoded.append(_mismatch(family.name, "item", novelty, past))
        elif novelty.unseen and past.share == 1:
            notes.append(
                f"{family.name} — {novelty.unseen:,} of {plural(novelty.known, 'item')} that the "
                f"run never saw: {_some(novelty.values)}."
            )

    if recoded:
        heading = f"{data.source.description} is not coded as the data of run {run.run_id} was:"
        remedy = "Write these values as the run had them, or mine the new data afresh."
        raise InputError("\n".join([heading, *(f"  {line}" for line in recoded), remedy]))
    return notes


def _past_of(stored: StoredAttribute, definition: Definition, run: StoredRun) -> _Past:
    """Where the task listed the values, the run's own rows may have had others too."""
    values = listed_values(definition)
    if definition["open"]:
        return _Past(values, share=1)
    if "other" in definition["spec"] or "unknown" in definition["spec"]:
        return _Past(values, share=0)  # a category took in the others, so their number is lost
    all_rows = max(1, run.rows + run.holdout_rows)
    return _Past(values, share=1 - stored.unknown / all_rows)


def _is_period(name: str, definition: Definition, novelty: Novelty, past: _Past) -> bool:
    """By the values, if the old or the new ones look like periods, and otherwise by the name."""
    if "date_part" in definition["spec"]:
        return True
    were_periods = all(_PERIOD.fullmatch(value) for value in past.values)
    are_periods = all(_PERIOD.fullmatch(value) for value in novelty.values)
    if were_periods or are_periods:
        return were_periods and are_periods
    return bool(_PERIOD_NAME.search(name))


def _is_recoded(novelty: Novelty, past: _Past, is_period: bool) -> bool:
    expected = past.share * novelty.known
    matched = novelty.known - novelty.unseen
    if not novelty.unseen or not past.values or matched > _NEXT_TO_NONE * expected:
        return False
    past_gists = set(map(_gist, past.values))
    respelt = [value for value in novelty.values if _gist(value) in past_gists]
    if len(respelt) > len(novelty.values) / 2:
        return True
    if is_period:
        return False
    all_replaced = past.share == 1 and len(novelty.values) >= len(past.values) > 1
    return expected >= _ENOUGH_ROWS or all_replaced


def _gist(value: str) -> str:
    """What is left of a value without the details of its spelling.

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
    if len(values) <= _MOST_NAMED:
        return listing(values)
    return f"{listing(values[:_MOST_NAMED])} and others"
