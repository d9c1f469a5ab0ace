"""Categories that are ranges of numbers, dates or times: by cuts, quantiles or bins."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlguha.attributes import survey
from sqlguha.attributes.categorisation import UNKNOWN, Slotted, Unusable
from sqlguha.attributes.cuts import equal_widths, quantiles
from sqlguha.attributes.declared import as_any_number, in_type_of, is_whole_value
from sqlguha.attributes.definitions import Declaration, Definition, definition_of
from sqlguha.attributes.grid import grid
from sqlguha.attributes.survey import Extent
from sqlguha.engines.dialect import Dialect, Typed, Values
from sqlguha.logic.scales import Scale, Value, label
from sqlguha.logic.times import as_time
from sqlguha.sources.base import as_number
from sqlguha.sources.values import Wanted
from sqlguha.task.values import spelt

AUTOMATIC_QUANTILES = 5


class Ranges(Slotted):
    """A value's slot is the number of cuts that it has passed, and each slot is a category."""

    covers_every_value = True

    def __init__(self, wanted: Wanted, scale: Scale) -> None:
        numbers = list(range(len(scale.cuts) + 1))
        labels = wanted.spec.labels or [scale.span(number, number) for number in numbers]
        super().__init__(wanted, labels, numbers, other=UNKNOWN, is_fixed=True)
        self._scale = scale
        self._above = ">=" if scale.closed_left else ">"
        self._below = "<" if scale.closed_left else "<="

    @property
    def is_ordered(self) -> bool:
        return True

    @property
    def scale(self) -> Scale | None:
        return None if self.wanted.spec.labels else self._scale

    def adopt_labels(self, stored: Sequence[str]) -> None:
        """The label of a range depends on whether the values were all whole."""
        self.labels = stored

    def _slot_of_value(self, dialect: Dialect) -> str:
        cuts = dialect.constants_for(self.wanted, self._scale.cuts)
        return dialect.cuts_passed(self.wanted.sql, cuts, self._above)

    def _in_slots(self, dialect: Dialect, slots: Sequence[int]) -> str:
        value = self.wanted.sql
        cuts = dialect.constants_for(self.wanted, self._scale.cuts)
        spans = []
        for first, last in _runs(slots):
            bounds = []
            if first > 0:
                bounds.append(f"{value} {self._above} {cuts[first - 1]}")
            if last < len(cuts):
                bounds.append(f"{value} {self._below} {cuts[last]}")
            spans.append(" and ".join(bounds) if bounds else f"{value} = {value}")
        return " or ".join(spans)

    def definition(self, kept: Sequence[str]) -> Definition:
        cuts = [label(cut) for cut in self._scale.cuts]
        declaration = Declaration(cuts=cuts, closed=self.wanted.spec.closed)
        return definition_of(self.wanted, declaration, whole=self._scale.whole)


def _runs(numbers: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each run of neighbours among ascending numbers.

    >>> list(_runs([0, 1, 2, 5]))
    [(0, 2), (5, 5)]
    """
    present = set(numbers)
    firsts = [number for number in numbers if number - 1 not in present]
    lasts = [number for number in numbers if number + 1 not in present]
    return zip(firsts, lasts, strict=True)


def ranges_of(values: Values, wanted: Wanted, extent: Extent) -> Ranges:
    """As the attribute declares them, or else as quantiles or a fine grid."""
    spec = wanted.spec
    if wanted.kind == "text":
        if extent.known:
            raise _text_has_no_ranges(values, wanted)
        _give_a_type(values.dialect, wanted)
    closed_left = spec.closed == "left"
    has_whole_values = survey.is_whole(values, wanted)
    cuts: Sequence[Value]
    if spec.cuts:
        cuts = _declared_cuts(wanted, spec.cuts)
    elif spec.bins:
        cuts = equal_widths(values, wanted, spec.bins, closed_left, has_whole_values)
    elif wanted.fine and not spec.quantiles:
        cuts = grid(values, wanted, extent)
    else:
        parts = spec.quantiles or AUTOMATIC_QUANTILES
        cuts = quantiles(values, wanted, extent.known, parts, closed_left)

    notes = []
    asked = spec.quantiles or spec.bins
    if asked and len(cuts) + 1 < asked and extent.known:
        shortfall = f"its values allow {len(cuts) + 1} ranges, not {asked}."
        if spec.labels:
            remedy = "Ask for fewer, or give cuts in place of quantiles or bins."
            raise Unusable(f"{shortfall} {remedy}")
        notes.append(shortfall)
    whole = has_whole_values and all(map(is_whole_value, cuts))
    ranges = Ranges(wanted, Scale(tuple(cuts), closed_left, whole))
    ranges.notes += notes
    return ranges


def _declared_cuts(wanted: Wanted, declared: list[Value]) -> list[Value]:
    cuts = [in_type_of(wanted, cut, "cuts") for cut in declared]
    if cuts != sorted(set(cuts)):
        raise Unusable(f"cuts {spelt(declared)} do not ascend. Sort them, each once.")
    return cuts


def _text_has_no_ranges(values: Values, wanted: Wanted) -> Unusable:
    texts = survey.distinct_texts(values, wanted, head=survey.MOST_CATEGORIES)
    example = next((text for text in texts if as_number(text) is None), texts[0])
    return Unusable(
        f"ranges need numbers, dates or times, but it holds text such as {example[:40]!r}. "
        "If that means unknown, add --set missing_values=VALUE. "
        'Or convert it, with sql = "…" in its attribute.'
    )


def _give_a_type(dialect: Dialect, wanted: Wanted) -> None:
    """A column without a single value has no type of its own, so it takes that of its cuts."""
    first_cut = label(wanted.spec.cuts[0]) if wanted.spec.cuts else "0"
    if as_any_number(first_cut) is not None:
        example = Typed(dialect.constant(0.0), "float", "DOUBLE")
    elif as_time(first_cut) is not None:
        example = Typed(dialect.constant(0), "time", "INTERVAL")
    else:
        example = Typed(dialect.constant(datetime(2000, 1, 1)), "timestamp", "TIMESTAMP")
    wanted.sql = f"nullif({example.sql}, {example.sql})"
    wanted.kind = example.kind
    wanted.sql_type = example.sql_type
