"""The items of baskets. Each is an attribute whose two categories are present and absent."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.attributes.baskets import TRUE, Baskets, truth_sql
from sqlguha.attributes.categorisation import Categorisation
from sqlguha.attributes.spellings import case_folder, item_name, merged_by_case, remarks
from sqlguha.codes.occurrences import Occurrences
from sqlguha.engines.dialect import DUCKDB, Dialect, Values
from sqlguha.errors import Problem, suggest
from sqlguha.logic.literals import PRESENCE, Attribute
from sqlguha.logic.scales import Value
from sqlguha.sources.values import Wanted, column_finder
from sqlguha.task.model import EVERY
from sqlguha.task.request import Request


@dataclass
class Item(Categorisation):
    """In a query, an item is a column of flags: 1 where a basket has it, and 0 where not.

    Mining has too many items for a column each. It counts their `Occurrences` instead.
    """

    labels = PRESENCE
    flag: str
    """The name of that column."""
    can_be_unknown: bool

    @classmethod
    def attribute(cls, name: str, number: int, present: int, baskets: int) -> Attribute:
        """For an item that is `present` in so many of all the `baskets`."""
        rows = (present, baskets - present, 0)
        return Attribute(name, number, cls.labels, rows, is_item=True)

    @abstractmethod
    def flag_of_row(self, dialect: Dialect) -> str:
        """SQL for the flag of one row of `vals`. A basket has the greatest of its rows' flags."""

    def among(self, dialect: Dialect, chosen: Sequence[str]) -> str:
        present, _ = self.labels
        return f"{self.flag} = 1" if present in chosen else f"{self.flag} = 0"

    def known(self, dialect: Dialect) -> str | None:
        return f"{self.flag} is not null" if self.can_be_unknown else None

    def definition(self, kept: Sequence[str]) -> None:
        """An item is found again by its name alone."""


@dataclass
class ColumnItem(Item):
    """An item that has a column of its own, which says true or false."""

    column: Wanted

    def flag_of_row(self, dialect: Dialect) -> str:
        cases = f"when {truth_sql(dialect, self.column, TRUE)} then 1 else 0"
        if self.can_be_unknown:
            cases = f"when {self.column.sql} is null then null {cases}"
        return f"case {cases} end"


@dataclass
class ValueItem(Item):
    """An item that is a value in a column of items."""

    cell: "ItemCell"
    spellings: list[Value]
    """The values that stand for it."""

    def flag_of_row(self, dialect: Dialect) -> str:
        constants = [dialect.constant(value) for value in self.spellings]
        if not constants:
            test = "1 = 0"
        elif self.cell.is_list:
            test = DUCKDB.has_any(self.cell.sql, constants)
        else:
            test = f"{self.cell.sql} in ({', '.join(constants)})"
        return f"case when {test} then 1 else 0 end"


class ItemCell(NamedTuple):
    """SQL for the item that a row has, or for its list of items. Only DuckDB has such lists."""

    sql: str
    is_list: bool

    def spellings_of(
        self, values: Values, names: Sequence[str], merge_case: bool
    ) -> dict[str, list[Value]]:
        """For each of some items, the values in the source that stand for it."""
        fold = case_folder(merge_case)
        name_of = {fold(name): name for name in names}
        spellings: dict[str, list[Value]] = {name: [] for name in names}
        each_item = DUCKDB.each_of(self.sql) if self.is_list else self.sql
        for (value,) in values.rows(f"select distinct {each_item} from {values.vals}"):
            if value is None:
                continue
            name = name_of.get(fold(item_name(value)))
            if name is not None:
                spellings[name].append(value)
        return spellings


class Items(NamedTuple):
    """One family of items, ready to be counted."""

    occurrences: Occurrences
    attributes: list[Attribute]
    """Those that can be in a true rule, or that the task names."""
    too_rare: list[Attribute]
    """One stand-in for all the others, if there are any."""
    named: dict[str, Attribute]
    notes: list[str]


def make_items(
    baskets: Baskets,
    request: Request,
    family: str,
    asked: Mapping[str, str],
    others: Sequence[Attribute],
) -> Items:
    """`asked` has each name that may be an item, with its key. Items are numbered after `others`.

    An item has three numbers on the way. Its *place* is among all the names, in their order. Its
    attribute's *number* follows that order too, but skips the rare ones. Its *rank*, by which
    `Occurrences` holds it, is among the same ones as that, from the rarest to the commonest.
    """
    spellings, counts = baskets.spellings
    name_of_spelling = _names_of(spellings, counts, request, asked)
    names = _item_names(spellings, name_of_spelling, request, asked)
    places = {name: place for place, name in enumerate(names)}
    no_item = len(names)
    place_of_spelling = np.array([places.get(name, no_item) for name in name_of_spelling], np.intp)
    totals = np.bincount(place_of_spelling, counts, no_item + 1)[:no_item]

    asked_places = _looked_up(request, asked, places, others) if baskets.rows else {}
    has_blanks = any(attribute.unknown for attribute in others)
    least = request.task.least_item_count(baskets.rows, {EVERY, family.casefold()}, has_blanks)
    is_kept = totals >= least
    is_kept[list(asked_places.values())] = True
    kept = np.flatnonzero(is_kept)

    rarest_first = np.argsort(totals[kept], kind="stable")
    rank_of_place = np.full(no_item + 1, -1)
    rank_of_place[kept[rarest_first]] = np.arange(len(kept))
    occurrences = Occurrences.of_slabs(
        baskets.slabs(rank_of_place[place_of_spelling]),
        (rarest_first + len(others)).astype(np.int32),
        totals[kept[rarest_first]],
    )
    # The totals count an item twice where a basket repeats it, and the occurrences do not.
    present = np.empty(len(kept), np.int64)
    present[rarest_first] = occurrences.counts

    by_place: dict[int, Attribute] = {}
    for place, count in zip(kept.tolist(), present.tolist(), strict=True):
        number = len(others) + len(by_place)
        by_place[place] = Item.attribute(names[place], number, count, baskets.rows)
    too_rare = []
    if len(kept) < len(names):
        stand_in = Item.attribute(family, -1, 0, baskets.rows)
        stand_in.copies = len(names) - len(kept)
        too_rare.append(stand_in)
    return Items(
        occurrences,
        list(by_place.values()),
        too_rare,
        named={text: by_place[place] for text, place in asked_places.items()},
        notes=[f"{family} — {remark}" for remark in remarks(names, "items")],
    )


def _names_of(
    spellings: Sequence[Value], counts: Array, request: Request, asked: Mapping[str, str]
) -> list[str]:
    """The name of the item that each spelling stands for."""
    merge_case = request.task.source.merge_case
    names = [item_name(value) for value in spellings]
    if merge_case:
        occurrences: Counter[str] = Counter()
        for name, count in zip(names, counts.tolist(), strict=True):
            occurrences[name] += count
        commonest = merged_by_case(occurrences)
        names = [commonest[name] for name in names]
    if request.stored_texts is not None:  # a stored run's items keep the names that they had
        fold = case_folder(merge_case)
        stored = {fold(name): name for name in asked}
        names = [stored.get(fold(name), name) for name in names]
    return names


def _item_names(
    spellings: Sequence[Value], names: Sequence[str], request: Request, asked: Mapping[str, str]
) -> list[str]:
    """The different ones among the `names` of the spellings, sorted, without any for unknown."""
    different = set(names)
    if request.stored_texts is not None:  # a stored rule's item may be in no basket here
        different.update(asked)
    unknown = {"", *request.task.source.missing_values}
    if not spellings or isinstance(spellings[0], str):
        unknown.discard("nan")
    else:
        unknown.add("nan")
    return sorted(different - unknown)


def _looked_up(
    request: Request, asked: Mapping[str, str], places: dict[str, int], others: Sequence[Attribute]
) -> dict[str, int]:
    """The place of each item that is asked for. Any other name is a problem of the request."""
    if not asked:
        return {}
    item_for = column_finder(places)
    asked_places = {}
    for text, key in asked.items():
        if name := item_for(text):
            asked_places[text] = places[name]
        else:
            remedy = suggest(text, [*(attribute.name for attribute in others), *places])
            request.problems.append(
                Problem(key, f"no item, attribute or column {text!r}. {remedy}")
            )
    return asked_places
