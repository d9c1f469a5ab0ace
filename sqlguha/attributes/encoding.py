"""From an open source to the table `codes` and the attributes that it holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from sqlguha.arrays import Array
from sqlguha.attributes import ranges
from sqlguha.attributes.baskets import number_rows
from sqlguha.attributes.categories import Unusable, define
from sqlguha.attributes.items import form_of, key_column, make_items
from sqlguha.attributes.novelties import CountedBaskets, Novelty, novelty_of
from sqlguha.attributes.ranges import Extent
from sqlguha.attributes.slots import UNKNOWN, Encoding
from sqlguha.attributes.tabling import code_table
from sqlguha.codes.baskets import BasketTable
from sqlguha.codes.table import CodeTable
from sqlguha.engines.dialect import Values
from sqlguha.engines.local import Engine
from sqlguha.errors import Problem, changed, listing, plural
from sqlguha.logic.literals import Attribute
from sqlguha.logic.scales import label
from sqlguha.sources.base import Source
from sqlguha.sources.values import Wanted, declared_text, find_measured, find_wanted
from sqlguha.task.model import EVERY
from sqlguha.task.request import Request

ROW_NUMBER = "basket + 1"


@dataclass(frozen=True)
class Data:
    """A source, ready to be counted."""

    source: Source
    table: CodeTable
    attributes: list[Attribute]
    named: dict[str, Attribute]
    """The attribute for each name that the task's literals use."""
    every: list[Attribute]
    """What `"*"` stands for."""
    items: list[Attribute]
    group: str | None
    """What the task calls all the items together, if the source has baskets."""
    ordered: frozenset[Attribute]
    """Those whose order of categories means something."""
    notes: list[str]
    measured: dict[str, frozenset[Attribute]]
    """The ranked columns of the table, each with the attributes that merely restate it."""
    row_name: str = ""
    """SQL over `vals`, if the rows are numbered."""
    novelties: dict[str, Novelty] = field(default_factory=dict)
    """For a stored run: what is new in each attribute that has no cuts."""
    new_items: Novelty | None = None

    @property
    def unit(self) -> str:
        return "basket" if self.group else "row"

    @property
    def wildcards(self) -> dict[str, list[Attribute]]:
        return {EVERY: self.every} | ({self.group.casefold(): self.items} if self.group else {})


def encode(engine: Engine, source: Source, request: Request, numbered: str | None = None) -> Data:
    """Adds to the request's problems, and leaves out the attributes that have them.

    With `numbered`, rows stay apart and have names: from that column, unless it is empty.
    """
    declared_text(source.spec, source.columns)  # refuses a column that is not there
    data = _with_items(engine, source, request, numbered)
    source.reading |= source.found.model_dump(exclude_defaults=True)
    if source.unmet and (not source.earlier or "missing_values" in request.caller_keys):
        idle = f"missing_values: no column that was read has {listing(sorted(source.unmet))}."
        return replace(data, notes=[*data.notes, idle])
    return data


def _with_items(engine: Engine, source: Source, request: Request, numbered: str | None) -> Data:
    form = form_of(request, source)
    usable, group = (form.other_columns(source), form.name) if form else (source.columns, None)
    wanted, by_name, asked = find_wanted(request, source.columns, usable, group)
    measured = find_measured(request, source.columns, by_name)
    for one in wanted:
        one.maybe_item = bool(form and not form.keys and not one.declared)
    naming = [key_column(source, numbered, "key")] if numbered else []
    values = source.values(request, [*wanted, *measured, *naming, *(form.keys if form else ())])
    keys = [one.sql for one in naming or (form.keys[:-1] if form else [])] or [ROW_NUMBER]
    row_name = keys[0] if len(keys) == 1 else f"concat_ws(', ', {', '.join(keys)})"
    if not form:
        if numbered is not None:
            number_rows(engine)
        key = None if numbered is None else "basket"
        data = _encoded(engine, source, request, values, wanted, by_name, measured, key)
        return replace(data, row_name=row_name)
    baskets = form.gather(engine, request, [x for x in (*wanted, *measured, *naming) if x.sql])
    asked |= {name: one.key for name, one in by_name.items() if one.is_item and not one.sql}
    data = _encoded(engine, source, request, values, wanted, by_name, measured, "basket")
    counted = CountedBaskets(engine, baskets)
    items = make_items(counted, request, form, asked, data.attributes)
    new_items = None
    if not source.earlier:
        source.found.items = counted.vocabulary(source.spec)
    elif source.earlier.items and not data.items:
        new_items = counted.novelty(source.earlier.items, source.spec)
    if source.unmet:
        source.unmet -= counted.among(source.unmet)
    return replace(
        data,
        table=BasketTable(**vars(data.table), items=items.occurrences),
        attributes=data.attributes + items.attributes,
        named=data.named | items.named,
        every=[*data.every, *items.attributes, *items.rest],
        items=[*data.items, *items.attributes, *items.rest],
        group=form.name,
        row_name=row_name,
        notes=data.notes + baskets.notes + items.notes,
        new_items=new_items,
    )


def _encoded(
    engine: Engine,
    source: Source,
    request: Request,
    values: Values,
    wanted: list[Wanted],
    by_name: dict[str, Wanted],
    measured: list[Wanted],
    key: str | None = None,
) -> Data:
    wanted, measured = [one for one in wanted if one.sql], _numeric(values, request, measured)
    rows, extents = ranges.extents(values, wanted)
    wild = any(literal.attribute == EVERY for _, literal in request.task.keyed_literals())
    remarks: dict[str, list[str]] = defaultdict(list)
    encodings = []
    jobs = list(zip(wanted, extents, strict=True))
    outcomes = (
        engine.each(_attempt, jobs) if values is engine else map(partial(_attempt, values), jobs)
    )
    for one, outcome in zip(wanted, outcomes, strict=True):
        if isinstance(outcome, Encoding):
            encodings += [outcome] if one.named or one.is_item or wild else []
        elif one.named or one.declared:
            where = "" if one.declared else f"{one.name}: "
            request.problems.append(Problem(one.key, f"{where}{outcome}"))
        else:
            remarks[f"left out: {outcome}"].append(one.name)
    table = code_table(engine, values, request.task, encodings, measured, rows, key)
    histograms = table.histograms(engine)
    for encoding, histogram in zip(encodings, histograms, strict=True):
        # Categories that were taken from the data cover all of it, unless it has changed since.
        if histogram.sum() != rows or (histogram[-2] and not encoding.declared):
            raise changed(source.description)
    attributes, codes, every = [], [], []
    for number, (encoding, histogram) in enumerate(zip(encodings, histograms, strict=True)):
        attribute, code_of_slot = _attribute(number, encoding, histogram)
        attributes.append(attribute)
        # The last slots, for unlisted values and NULL, are often empty, and would swell cubes.
        codes.append(code_of_slot[: int(np.flatnonzero(histogram).max(initial=0)) + 1])
        varied = sum(map(bool, attribute.rows[:-1])) > 1 or encoding.wanted.declared
        every += [attribute] if varied else []
        if not (varied or encoding.wanted.named):
            own = ["left out: the same value on every row."] if rows else []
        else:
            own = encoding.notes + _unlisted(values, encoding, histogram)
        for remark in own:
            remarks[remark].append(attribute.name)
    notes = source.notes + [f"{', '.join(names)} — {remark}" for remark, names in remarks.items()]
    made = {id(e.wanted): attribute for e, attribute in zip(encodings, attributes, strict=True)}
    named = {name: made[id(one)] for name, one in by_name.items() if id(one) in made}
    ordered = frozenset(made[id(e.wanted)] for e in encodings if _is_ordered(e))
    table = replace(table, codes=codes)
    restating = {
        one.name: frozenset(made[id(e.wanted)] for e in encodings if _restates(e.wanted, one))
        for one in measured
    }
    items = [attribute for attribute in attributes if attribute.is_item]
    novelties = {
        encoding.wanted.name: novelty_of(values, encoding, histogram)
        for encoding, histogram in zip(encodings, histograms, strict=True)
        if encoding.wanted.stored and not encoding.cuts
    }
    data = Data(source, table, attributes, named, every, items, None, ordered, notes, restating)
    return replace(data, novelties=novelties)


def _numeric(values: Values, request: Request, measured: list[Wanted]) -> list[Wanted]:
    for one in measured:
        unordered = one.sql and one.kind in ("text", "nested")
        if unordered and values.row(f"select count({one.sql}) from {values.vals}")[0]:
            cause = one.doubt or "it holds no numbers or dates. Declare it with sql to convert it."
            request.problems.append(Problem(one.key, f"{one.name}: {cause}"))
    return [one for one in measured if one.sql]


def _restates(attribute: Wanted, measured: Wanted) -> bool:
    """An attribute that the task lists under a name of its own is taken to be meant."""
    alike = len(measured.columns) == 1 and attribute.columns == measured.columns
    return attribute.name == measured.name or (
        alike and not (attribute.declared and attribute.named)
    )


def _attempt(session: Values, job: tuple[Wanted, Extent]) -> Encoding | Unusable:
    try:
        return define(session, *job)
    except Unusable as cause:
        return cause


def _is_ordered(encoding: Encoding) -> bool:
    wanted = encoding.wanted
    return wanted.kind != "text" or bool(wanted.order or wanted.spec.order or wanted.spec.date_part)


def _attribute(number: int, encoding: Encoding, histogram: Array) -> tuple[Attribute, Array]:
    """The attribute, without undeclared categories that no row has, and each slot's code."""
    names, stand_in = encoding.categories, encoding.wanted.spec.unknown
    slots, declared = np.array(encoding.slots), len(names) * encoding.declared
    if stand_in:
        names = list(dict.fromkeys([*names, stand_in]))
    declared = len(names) if encoding.wanted.stored else declared
    slots[slots == UNKNOWN] = names.index(stand_in) if stand_in else len(names)
    rows = np.bincount(slots, histogram, len(names) + 1).astype(np.int64)
    kept = np.flatnonzero((rows[:-1] > 0) | (np.arange(len(names)) < declared))
    codes = np.full(len(names) + 1, len(kept))
    codes[kept] = np.arange(len(kept))
    categories = tuple(names[code] for code in kept)
    counts, apart = (*rows[kept].tolist(), int(rows[-1])), len(encoding.categories) in kept
    name, is_item = encoding.wanted.name, encoding.wanted.is_item
    attribute = Attribute(name, number, categories, counts, encoding.scale, apart, is_item)
    attribute.definition = None if is_item else encoding.definition(categories)
    return attribute, codes[slots]


def _unlisted(values: Values, encoding: Encoding, histogram: Sequence[int] | Array) -> list[str]:
    """A note on values that are unknown only because no group or order lists them."""
    slots = [s for s, code in enumerate(encoding.slots[:-1]) if code == UNKNOWN and histogram[s]]
    if not slots:
        return []
    value = encoding.wanted.sql
    examples = values.rows(
        f"select distinct {value} from {values.vals}"
        f" where {encoding.sql} in ({', '.join(map(str, slots))}) order by 1 limit 3"
    )
    rows = plural(int(sum(histogram[slot] for slot in slots)), "row")
    some = listing(label(encoding.wanted.value_of(value)) for (value,) in examples)
    return [
        f"unknown in {rows} with unlisted values, such as {some}. "
        'To collect them, add other = "name" to the attribute in the task.'
    ]
