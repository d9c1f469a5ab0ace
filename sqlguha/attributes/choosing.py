"""Choosing the way to make an attribute's categories: as the task declares, or from the data.

Only this module asks which way a declaration stands for. A new way is a subclass of `Slotted`,
with a branch in `categorise` and one in `preview`.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence

from sqlguha.attributes import survey
from sqlguha.attributes.categorisation import Slotted, Unusable
from sqlguha.attributes.grid import MOST_RANGES
from sqlguha.attributes.listed import declared_groups, one_for_each, one_for_each_text
from sqlguha.attributes.periods import spec_for_periods
from sqlguha.attributes.ranges import AUTOMATIC_QUANTILES, ranges_of
from sqlguha.attributes.survey import Extent, Extents
from sqlguha.engines.dialect import Values
from sqlguha.logic.scales import Value
from sqlguha.sources.placement import Preview
from sqlguha.sources.values import DATE_PARTS, Wanted

MANY = 20
"""A column of numbers, dates or times with more values than this is cut into quantiles."""
_MANY_FOR_A_GRID = 8
"""The same for a guided search, whose rules say "at least 13" sooner than list the values."""
_HEAD_OF_TEXTS = 100_000
_HEAD_OF_NUMBERS = 2048
"""So many first values are tried before a whole column, since they often settle the question."""
_PASSES_TO_SORT = 12
"""Finding quantiles among values that all differ costs about as much as so many plain passes."""
_IDENTIFYING = "too many different values, as in an identifier. Name a column to use it anyway."
_AUTOMATIC = 'cut into quantiles. To choose ranges, add --with "attributes.NAME.cuts=[10, 20]"'
_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id|key|no|nr|number|index|row)$|[a-z]I[dD]$|^(?i:id)[\W_]")


def extents(values: Values, attributes: Sequence[Wanted]) -> Extents:
    """What `categorise` must first know of each attribute."""
    declared = [one for one in attributes if one.spec.given("cuts", "groups", "order")]
    return survey.extents(values, attributes, declared)


def categorise(values: Values, wanted: Wanted, extent: Extent) -> Slotted:
    """Raises Unusable if there is no way."""
    if wanted.periods:
        wanted.spec = spec_for_periods(wanted)
    spec = wanted.spec
    if wanted.kind == "nested":
        remedy = "Pick a plain value from it with sql."
        if wanted.is_list:
            remedy = f'If they are items, add basket = {{ item = "{wanted.name}" }} to [source].'
        raise Unusable(f"it holds {wanted.sql_type} values. {remedy}")
    # A task that lists the values itself settles a doubt about their type. A stored run does not.
    if (spec.groups or spec.order) and not (wanted.stored and wanted.doubt):
        return declared_groups(values, wanted, extent)
    if wanted.doubt and not spec.each_value:
        raise Unusable(wanted.doubt)
    if spec.cuts or spec.quantiles or spec.bins:
        return ranges_of(values, wanted, extent)
    if spec.date_part and DATE_PARTS[spec.date_part]:
        return one_for_each(wanted, DATE_PARTS[spec.date_part], is_fixed=True)
    if wanted.kind == "text":
        return _from_text(values, wanted, extent)
    if spec.each_value or spec.date_part:
        return one_for_each(wanted, survey.distinct(values, wanted))
    return _from_numbers(values, wanted, extent)


def _from_text(values: Values, wanted: Wanted, extent: Extent) -> Slotted:
    if extent.known > _HEAD_OF_TEXTS:
        survey.distinct(values, wanted, _HEAD_OF_TEXTS)  # refuses unique texts without a full pass
    texts = survey.distinct_texts(values, wanted)
    if wanted.is_optional and len(texts) > 2:
        is_unique_id = len(texts) == extent.known and _IDENTIFIER.search(wanted.name)
        if is_unique_id or _mostly_differ(len(texts), extent):
            raise Unusable(_IDENTIFYING)
    return one_for_each_text(values, wanted, texts)


def _from_numbers(values: Values, wanted: Wanted, extent: Extent) -> Slotted:
    """Or from dates or times: a category for each of a few values, and otherwise quantiles."""
    most = _MANY_FOR_A_GRID if wanted.fine else MANY
    if wanted.kind == "integer" and extent.known:
        if wanted.is_optional and _are_identifiers(values, wanted, extent):
            raise Unusable(_IDENTIFYING)
        if extent.high - extent.low < most:
            # Values that no row has are dropped later, which saves a pass over the rows.
            return one_for_each(wanted, range(extent.low, extent.high + 1))
    different = survey.some_distinct(values, wanted, most + 1, _HEAD_OF_NUMBERS)
    if len(different) <= most:
        different = survey.some_distinct(values, wanted, most + 1, head=None)
    if len(different) <= most:
        return one_for_each(wanted, different)
    ranges = ranges_of(values, wanted, extent)
    if not wanted.fine:
        ranges.notes.append(_AUTOMATIC)
    return ranges


def _are_identifiers(values: Values, wanted: Wanted, extent: Extent) -> bool:
    """Integers are counted only if they could number the rows, or if their name suggests it."""
    if extent.known <= 2:
        return False
    span = extent.high - extent.low + 1
    could_number_rows = span == extent.known and span > MANY
    if not could_number_rows and not _IDENTIFIER.search(wanted.name):
        return False
    [different] = values.row(f"select count(distinct {wanted.sql}) from {values.vals}")
    return different == extent.known or _mostly_differ(different, extent)


def _mostly_differ(different: int, extent: Extent) -> bool:
    return different > max(MANY, extent.known / 2)


def preview(wanted: Wanted, sample: Sequence[Value | None]) -> Preview:
    """Roughly what `categorise` would do, judged by a sample of the values."""
    spec = wanted.spec
    known = sorted(value for value in sample if value is not None)
    different = len(set(known))
    if spec.groups or spec.order or spec.date_part:
        return Preview(sample, passes=0)
    if wanted.kind in ("text", "nested") or spec.each_value or wanted.measured:
        return Preview(sample, passes=1 + different / MANY)
    if spec.cuts:
        return Preview(_in_equal_parts(sample, known, len(spec.cuts) + 1), passes=0)
    if spec.bins:
        return Preview(_in_equal_parts(sample, known, spec.bins), passes=1)
    if spec.quantiles or different > MANY:
        parts = spec.quantiles or (MOST_RANGES if wanted.fine else AUTOMATIC_QUANTILES)
        passes = 3 + _PASSES_TO_SORT * different / len(sample)
        return Preview(_in_equal_parts(sample, known, parts), passes)
    return Preview(sample, passes=0.3 if wanted.kind == "integer" else 1)


def _in_equal_parts(
    sample: Sequence[Value | None], known: Sequence[Value], parts: int
) -> list[int | None]:
    """Which of so many equally full ranges each value is in. `known` has them all, sorted."""
    return [
        None if value is None else bisect_left(known, value) * parts // len(known)
        for value in sample
    ]
