"""From the columns of `vals` to attributes, and to the table of their codes.

Each column gets a categorisation. One table then takes the slots of them all, and the rows in each
slot show which categories are in use, and what the user should be told.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.attributes.categorisation import UNKNOWN, Slotted, Unusable
from sqlguha.attributes.choosing import categorise, extents
from sqlguha.attributes.data import Data
from sqlguha.attributes.metrics import metric_values, restates_a_metric
from sqlguha.attributes.needs import Needs
from sqlguha.attributes.novelties import new_values
from sqlguha.attributes.survey import Extent
from sqlguha.attributes.tabling import KeptValues, code_table
from sqlguha.engines.dialect import Values
from sqlguha.engines.local import Engine
from sqlguha.errors import Problem, changed, listing, plural
from sqlguha.logic.literals import Attribute
from sqlguha.logic.scales import label
from sqlguha.sources.base import Source
from sqlguha.sources.values import Wanted
from sqlguha.task.request import Request

_Remarks = defaultdict[str, list[str]]
"""For each remark, the names of the attributes that it is about."""


class _Column(NamedTuple):
    """An attribute, with all that went into making it."""

    wanted: Wanted
    categorisation: Slotted
    histogram: Array
    """(slots,): the rows in each."""
    attribute: Attribute
    code_of_slot: Array
    """Up to the last slot that has any row."""

    @property
    def is_worth_using(self) -> bool:
        """An attribute with the same value on every row is of use only if it was declared."""
        categories_in_use = np.count_nonzero(self.attribute.rows[:-1])
        return bool(categories_in_use > 1) or self.wanted.declared


def encode_columns(
    engine: Engine, source: Source, request: Request, values: Values, needs: Needs, key: str | None
) -> Data:
    """The data without its items. With a column `key`, the rows stay apart."""
    wanted = [one for one in needs.attributes if one.sql]
    measured = [one for one in needs.measured if one.sql]
    metrics = measured if request.task.metrics() else []
    ranked = [] if metrics else measured
    _check_orderable(values, request, ranked)
    kept = KeptValues(ranked, metric_values(values, request, metrics))
    rows, wanted_extents = extents(values, wanted)
    remarks: _Remarks = defaultdict(list)
    outcomes = _attempt_all(engine, values, wanted, wanted_extents)
    categorisations = _usable(request, wanted, outcomes, remarks)

    table = code_table(engine, values, request.task, categorisations, kept, rows, key)
    histograms = table.histograms(engine)
    columns: list[_Column] = []
    for categorisation, histogram in zip(categorisations, histograms, strict=True):
        # Categories that were taken from the data cover all of it, unless it has changed since.
        unlisted_rows = histogram[-2]
        if histogram.sum() != rows or (unlisted_rows and not categorisation.is_fixed):
            raise changed(source.description)
        columns.append(_column(len(columns), categorisation, histogram))
    for column in columns:
        for remark in _remarks_on(values, column, rows):
            remarks[remark].append(column.attribute.name)

    made = {id(column.wanted): column.attribute for column in columns}
    notes = [f"{', '.join(names)} — {remark}" for remark, names in remarks.items()]
    return Data(
        source=source,
        table=replace(table, codes=[column.code_of_slot for column in columns]),
        attributes=[column.attribute for column in columns],
        named={name: made[id(one)] for name, one in needs.by_name.items() if id(one) in made},
        every=[
            column.attribute
            for column in columns
            if column.is_worth_using and not restates_a_metric(column.wanted, metrics)
        ],
        ordered=frozenset(one.attribute for one in columns if one.categorisation.is_ordered),
        measured={one.name: _restating(columns, one) for one in measured},
        notes=source.notes + notes,
        novelties={
            column.wanted.name: new_values(values, column.categorisation, column.histogram)
            for column in columns
            if column.wanted.stored and not column.categorisation.covers_every_value
        },
    )


def _check_orderable(values: Values, request: Request, measured: Sequence[Wanted]) -> None:
    """A column with no value at all passes, whatever its type."""
    for one in measured:
        if one.kind not in ("text", "nested"):
            continue
        [known] = values.row(f"select count({one.sql}) from {values.vals}")
        if known:
            cause = one.doubt or "it holds no numbers or dates. Declare it with sql to convert it."
            request.problems.append(Problem(one.key, f"{one.name}: {cause}"))


def _attempt_all(
    engine: Engine, values: Values, wanted: Sequence[Wanted], wanted_extents: Sequence[Extent]
) -> Iterable[Slotted | Unusable]:
    """Side by side, if the values are in the scratch database."""

    def attempt(session: Values, place: int) -> Slotted | Unusable:
        try:
            return categorise(session, wanted[place], wanted_extents[place])
        except Unusable as cause:
            return cause

    places = range(len(wanted))
    if values is engine:
        return engine.each(attempt, places)
    return [attempt(values, place) for place in places]


def _usable(
    request: Request,
    wanted: Sequence[Wanted],
    outcomes: Iterable[Slotted | Unusable],
    remarks: _Remarks,
) -> list[Slotted]:
    """Those that some literal can use. A failure is a problem, or a remark if nothing names it."""
    has_wildcard = request.task.has_wildcard()
    usable = []
    for one, outcome in zip(wanted, outcomes, strict=True):
        if isinstance(outcome, Slotted):
            if one.named or one.is_item or has_wildcard:
                usable.append(outcome)
        elif one.declared:
            request.problems.append(Problem(one.key, str(outcome)))
        elif one.named:
            request.problems.append(Problem(one.key, f"{one.name}: {outcome}"))
        else:
            remarks[f"left out: {outcome}"].append(one.name)
    return usable


def _column(number: int, categorisation: Slotted, histogram: Array) -> _Column:
    attribute, code_of_slot = categorisation.attribute(number, histogram)
    # The last slots, for unlisted values and NULL, are often empty, and would swell cubes.
    last_in_use = int(np.flatnonzero(histogram).max(initial=0))
    return _Column(
        categorisation.wanted, categorisation, histogram, attribute, code_of_slot[: last_in_use + 1]
    )


def _remarks_on(values: Values, column: _Column, rows: int) -> list[str]:
    if column.is_worth_using or column.wanted.named:
        return column.categorisation.notes + _on_unlisted_values(values, column)
    if rows:
        return ["left out: the same value on every row."]
    return []


def _on_unlisted_values(values: Values, column: _Column) -> list[str]:
    """A remark on values that are unknown only because no group or order lists them."""
    slots = column.categorisation.slots_in_use(UNKNOWN, column.histogram)
    if not slots:
        return []
    examples = values.first_rows(
        f"select distinct {column.wanted.sql} from {values.vals}"
        f" where {column.categorisation.slot(values.dialect)} in ({', '.join(map(str, slots))})"
        " order by 1",
        3,
    )
    rows = plural(int(column.histogram[slots].sum()), "row")
    some = listing(label(column.wanted.value_of(value)) for (value,) in examples)
    return [
        f"unknown in {rows} with unlisted values, such as {some}. "
        'To collect them, add other = "name" to the attribute in the task.'
    ]


def _restating(columns: Sequence[_Column], measured: Wanted) -> frozenset[Attribute]:
    return frozenset(column.attribute for column in columns if _restates(column.wanted, measured))


def _restates(attribute: Wanted, measured: Wanted) -> bool:
    if attribute.name == measured.name:
        return True
    if attribute.declared and attribute.named:  # with a name of its own, it is taken to be meant
        return False
    return len(measured.columns) == 1 and attribute.columns == measured.columns
