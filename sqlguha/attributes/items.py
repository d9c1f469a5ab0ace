"""The items of baskets, as attributes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sqlguha.attributes.baskets import Baskets, Lists, LongTable, OneHot
from sqlguha.attributes.spellings import merged_by_case, remarks
from sqlguha.codes.occurrences import Occurrences
from sqlguha.engines.local import Engine
from sqlguha.errors import Problem, refusal, suggest
from sqlguha.logic.literals import PRESENCE, Attribute
from sqlguha.logic.scales import label
from sqlguha.sources.base import Source
from sqlguha.sources.lines import ITEM, LinesSource
from sqlguha.sources.values import Wanted, column_finder, plain
from sqlguha.task.model import EVERY
from sqlguha.task.request import Request


@dataclass(frozen=True)
class Form:
    """How a source holds its baskets."""

    name: str
    """What the task calls all the items together."""
    keys: list[Wanted]
    """The ids, if any, and then the item column; nothing for one-hot columns."""
    separator: str | None = None

    def other_columns(self, source: Source) -> list[str]:
        """A column that is only part of an id, such as the store, still describes the basket."""
        used = self.keys[-1:] if len(self.keys) > 2 else self.keys
        return [c for c in source.columns if not any(c in key.columns for key in used)]

    def gather(self, engine: Engine, request: Request, wanted: list[Wanted]) -> Baskets:
        if not self.keys:
            return OneHot(engine, [one for one in wanted if one.maybe_item])
        *ids, item = self.keys
        if item.kind == "nested" and not item.is_list:
            raise refusal(
                "source.basket",
                f"{item.name!r} holds {item.sql_type} values. Give a query that has one row for "
                "each id and item.",
            )
        if ids:
            return LongTable(engine, request, ids, item, wanted)
        return Lists(engine, item, self.separator)


def form_of(request: Request, source: Source) -> Form | None:
    form = _form(request, source)
    if form is None or not form.keys:
        return form
    column_for = column_finder(source.columns)
    for name, spec in request.task.attributes.items():
        if spec.sql is None and column_for(spec.column or name) == form.keys[-1].columns[0]:
            raise refusal(
                f"attributes.{name}",
                f"{form.name!r} holds the items, of which a basket has several, so it cannot be "
                "grouped or cut. Remove the attribute, and rename the items in the data; or list "
                'them in a part with connective = "or".',
            )
    return form


def _form(request: Request, source: Source) -> Form | None:
    """A source's only column of lists needs no `basket` key."""
    basket = request.task.source.basket
    if isinstance(source, LinesSource):
        return Form(ITEM, [key_column(source, ITEM)], source.separator)
    if basket == "columns":
        return Form(ITEM, [])
    if basket in (None, "lines") and len(source.lists) == 1:
        read = {(a.column or name).casefold() for name, a in request.task.attributes.items()}
        named = source.lists[0].casefold() in read
        return None if named else Form(source.lists[0], [key_column(source, source.lists[0])])
    if basket is None:
        return None
    if basket == "lines":
        remedy = 'Use { id = "…", item = "…" }, { item = "…" } or "columns".'
        raise refusal(
            "source.basket", f'"lines" applies only to text files and workbooks. {remedy}'
        )
    keys = [key_column(source, text) for text in (*basket.get("id", ()), basket["item"])]
    return Form(keys[-1].name, keys, basket.get("separator"))


def key_column(source: Source, text: str, key: str = "source.basket") -> Wanted:
    """A column of names: those of rows, baskets or items."""
    if not (column := column_finder(source.columns)(text)):
        raise refusal(key, f"the source has no column {text!r}. {suggest(text, source.columns)}")
    return replace(plain(column, key, column), verbatim=True, named=True)


class Items(NamedTuple):
    occurrences: Occurrences
    attributes: list[Attribute]
    rest: list[Attribute]
    """The stand-in for all those that are too rare to matter, if there are any."""
    named: dict[str, Attribute]
    notes: list[str]


def make_items(
    baskets: Baskets,
    request: Request,
    form: Form,
    asked: dict[str, str],
    others: Sequence[Attribute],
) -> Items:
    """`asked` has each name that may be an item, with its key. Items come after `others`."""
    values, counts = baskets.spellings()
    spec, rows = request.task.source, baskets.rows
    texts = [value.strip() if isinstance(value, str) else label(value) for value in values]
    if spec.merge_case:
        weights: Counter[str] = Counter()
        for text, count in zip(texts, counts.tolist(), strict=True):
            weights[text] += count
        texts = list(map(merged_by_case(weights).__getitem__, texts))
    unknown = {"", "nan", *spec.missing_values} - ({"nan"} if _are_texts(values) else set())
    if request.stored_texts is not None:  # a stored rule's item may be in no basket here
        fold = str.casefold if spec.merge_case else str
        stored = {fold(name): name for name in asked}
        texts = [stored.get(fold(text), text) for text in texts]
    names = sorted({*texts, *(() if request.stored_texts is None else asked)} - unknown)
    places = {name: place for place, name in enumerate(names)}
    item_of = np.array([places.get(text, len(names)) for text in texts], np.intp)
    totals = np.bincount(item_of, counts, len(names) + 1)[:-1]
    found = _looked_up(request, asked, places, [a.name for a in others]) if rows else {}
    blanks = any(attribute.unknown for attribute in others)
    kept = totals >= request.task.least_item_count(rows, {EVERY, form.name.casefold()}, blanks)
    kept[list(found.values())] = True
    chosen = np.flatnonzero(kept)
    order = np.argsort(totals[chosen], kind="stable")
    ranks = np.full(len(names) + 1, -1)
    ranks[chosen[order]] = np.arange(len(chosen))
    slabs = baskets.slabs(ranks[item_of])
    numbers = (order + len(others)).astype(np.int32)
    occurrences = Occurrences.of_slabs(slabs, numbers, totals[chosen[order]])
    present = np.empty(len(chosen), np.int64)
    present[order] = occurrences.counts
    made = {
        place: Attribute(names[place], number, PRESENCE, (n, rows - n, 0), is_item=True)
        for number, (place, n) in enumerate(
            zip(chosen.tolist(), present.tolist(), strict=True), len(others)
        )
    }
    rest = Attribute(
        form.name, -1, PRESENCE, (0, rows, 0), is_item=True, copies=len(names) - len(chosen)
    )
    named = {text: made[place] for text, place in found.items()}
    notes = [f"{form.name} — {remark}" for remark in remarks(names, "items")]
    return Items(occurrences, list(made.values()), [rest] * bool(rest.copies), named, notes)


def _are_texts(values: Sequence[object]) -> bool:
    return not values or isinstance(values[0], str)


def _looked_up(
    request: Request, asked: dict[str, str], places: dict[str, int], others: Sequence[str]
) -> dict[str, int]:
    find, found = column_finder(places if asked else ()), {}
    for text, key in asked.items():
        if name := find(text):
            found[text] = places[name]
        else:
            remedy = suggest(text, [*others, *places])
            request.problems.append(
                Problem(key, f"no item, attribute or column {text!r}. {remedy}")
            )
    return found
