"""From an open source to the table `codes` and the attributes that it holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlguha.arrays import Array
from sqlguha.db.codes import CodeTable, write_codes
from sqlguha.db.engine import Engine, Session
from sqlguha.db.spelling import unsigned
from sqlguha.errors import Problem, SqlguhaError, listing, plural
from sqlguha.logic.literals import Attribute
from sqlguha.sources import ranges
from sqlguha.sources.base import Source
from sqlguha.sources.categories import Unusable, define
from sqlguha.sources.ranges import Extent
from sqlguha.sources.slots import UNKNOWN, Encoding
from sqlguha.sources.values import Wanted, find_measured, find_wanted, publish_values
from sqlguha.task.loading import Request
from sqlguha.task.model import EVERY


@dataclass(frozen=True)
class Data:
    """A source, ready to be counted."""

    description: str
    table: CodeTable
    attributes: list[Attribute]
    named: dict[str, Attribute]
    """The attribute for each name that the task's literals use."""
    every: list[Attribute]
    """What `"*"` stands for."""
    ordered: frozenset[Attribute]
    """Those whose order of categories means something."""
    notes: list[str]
    measured: dict[str, frozenset[Attribute]]
    """The ranked columns of the table, each with the attributes that merely restate it."""


def encode(engine: Engine, source: Source, request: Request) -> Data:
    """Adds to the request's problems, and leaves out the attributes that have them."""
    wanted, by_name = find_wanted(request, source.columns)
    measured = find_measured(request, source.columns, by_name)
    publish_values(engine, source, request, wanted + measured)
    wanted, measured = [one for one in wanted if one.sql], _numeric(engine, request, measured)
    rows, extents = ranges.extents(engine, wanted)
    wild = any(literal.attribute == EVERY for _, literal in request.task.keyed_literals())
    remarks: dict[str, list[str]] = defaultdict(list)
    encodings = []
    outcomes = engine.each(_attempt, list(zip(wanted, extents, strict=True)))
    for one, outcome in zip(wanted, outcomes, strict=True):
        if isinstance(outcome, Encoding):
            encodings += [outcome] if one.named or wild else []
        elif one.named or one.declared:
            where = "" if one.declared else f"{one.name}: "
            request.problems.append(Problem(one.key, f"{where}{outcome}"))
        else:
            remarks[f"left out: {outcome}"].append(one.name)
    sizes = [len(encoding.slots) for encoding in encodings]
    origin, ranks, highest = _ranked(engine, measured)
    slots = [encoding.sql for encoding in encodings] + ranks
    table = write_codes(engine, "codes", origin, slots, sizes + [n + 1 for n in highest], rows)
    table = replace(table, codes=table.codes[: len(sizes)], ranked=highest)
    histograms = table.histograms(engine)
    if any(histogram.sum() != rows for histogram in histograms):
        raise SqlguhaError(f"{source.description} changed while it was read. Run the task again.")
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
            own = encoding.notes + _unlisted(engine, encoding, histogram)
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
    return Data(source.description, table, attributes, named, every, ordered, notes, restating)


def _numeric(engine: Engine, request: Request, measured: list[Wanted]) -> list[Wanted]:
    for one in measured:
        unordered = one.sql and one.kind in ("text", "nested")
        if unordered and engine.row(f"select count({one.sql}) from vals")[0]:
            cause = one.doubt or "it holds no numbers or dates. Declare it with sql to convert it."
            request.problems.append(Problem(one.key, f"{one.name}: {cause}"))
    return [one for one in measured if one.sql]


def _ranked(engine: Engine, measured: list[Wanted]) -> tuple[str, list[str], list[int]]:
    """`vals` joined with each column's dense ranks, SQL for those, and the highest of each."""
    origin, ranks = "vals", []
    highest: list[int] = []
    for one in measured:
        value = one.sql
        highest += engine.row(
            f"create table {value}_ranks as select *, row_number() over (order by {value}) as"
            f" {value}_rank from (select distinct {value} from vals where {value} is not null)"
        )
        origin += f" left join {value}_ranks using ({value})"
        ranks.append(f"coalesce({value}_rank, 0)::{unsigned(highest[-1] + 1)}")
    return origin, ranks, highest


def _restates(attribute: Wanted, measured: Wanted) -> bool:
    """An attribute that the task lists under a name of its own is taken to be meant."""
    alike = len(measured.columns) == 1 and attribute.columns == measured.columns
    return attribute.name == measured.name or (
        alike and not (attribute.declared and attribute.named)
    )


def _attempt(session: Session, job: tuple[Wanted, Extent]) -> Encoding | Unusable:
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
    slots[slots == UNKNOWN] = names.index(stand_in) if stand_in else len(names)
    rows = np.bincount(slots, histogram, len(names) + 1).astype(np.int64)
    kept = np.flatnonzero((rows[:-1] > 0) | (np.arange(len(names)) < declared))
    codes = np.full(len(names) + 1, len(kept))
    codes[kept] = np.arange(len(kept))
    categories = tuple(names[code] for code in kept)
    counts, apart = (*rows[kept].tolist(), int(rows[-1])), len(encoding.categories) in kept
    attribute = Attribute(encoding.wanted.name, number, categories, counts, encoding.scale, apart)
    return attribute, codes[slots]


def _unlisted(engine: Engine, encoding: Encoding, histogram: Sequence[int] | Array) -> list[str]:
    """A note on values that are unknown only because no group or order lists them."""
    slots = [s for s, code in enumerate(encoding.slots[:-1]) if code == UNKNOWN and histogram[s]]
    if not slots:
        return []
    value = encoding.wanted.sql
    examples = engine.rows(
        f"select distinct {value}::varchar from vals where list_contains({slots}, {encoding.sql})"
        " order by 1 limit 3"
    )
    rows = plural(int(sum(histogram[slot] for slot in slots)), "row")
    return [
        f"unknown in {rows} with unlisted values, such as {listing(v for (v,) in examples)}. "
        'other = "name" would collect them.'
    ]
