"""Categories that are lists of values: declared groups, or one for each value in the data."""

from collections.abc import Mapping, Sequence

from sqlguha.attributes import survey
from sqlguha.attributes.categorisation import UNKNOWN, Slotted, Unusable
from sqlguha.attributes.declared import as_integer, in_type_of, is_whole_value
from sqlguha.attributes.definitions import Declaration, Definition, definition_of
from sqlguha.attributes.spellings import merged_by_case, remarks
from sqlguha.attributes.survey import Extent
from sqlguha.engines.dialect import Dialect, Values
from sqlguha.logic.scales import Value, label
from sqlguha.sources.values import Wanted
from sqlguha.task.values import spelt

_DENSE = 250
"""Integers this close together find their slots by a subtraction."""


class Listed(Slotted):
    """A value's slot is its place among the listed values, in their sorted order."""

    def __init__(
        self,
        wanted: Wanted,
        labels: Sequence[str],
        code_of: Mapping[Value, int],
        *,
        other: int = UNKNOWN,
        is_fixed: bool = False,
    ) -> None:
        """Each value in `code_of` goes to its category, and any other value to `other`."""
        self._values: Sequence[Value] = sorted(code_of)
        """The value in each ordinary slot. A range, if they are close integers."""
        if wanted.kind == "integer" and self._values:
            low = as_integer(self._values[0])
            high = as_integer(self._values[-1])
            if high - low < _DENSE:
                self._values = range(low, high + 1)
        codes = [code_of.get(value, other) for value in self._values]
        super().__init__(wanted, labels, codes, other, is_fixed)

    @property
    def is_ordered(self) -> bool:
        wanted = self.wanted
        if wanted.kind != "text":
            return True
        return bool(wanted.order or wanted.spec.order or wanted.spec.date_part)

    def _slot_of_value(self, dialect: Dialect) -> str:
        value = self.wanted.sql
        unlisted = len(self._values)
        if not self._values:
            return str(unlisted)
        if self.wanted.kind == "text":
            return dialect.place_of_text(value, [str(text) for text in self._values])
        if isinstance(self._values, range):
            low = self._values[0]
            is_listed = f"{value} between {low} and {self._values[-1]}"
            place = dialect.narrowed(_minus(dialect, value, low), _DENSE)
        else:
            constants = dialect.constants_for(self.wanted, self._values)
            is_listed = f"{value} in ({', '.join(constants)})"
            place = dialect.cuts_passed(value, constants[1:], ">=")
        return f"case when {is_listed} then {place} else {unlisted} end"

    def _in_slots(self, dialect: Dialect, slots: Sequence[int]) -> str:
        constants = dialect.constants_for(self.wanted, [self._values[slot] for slot in slots])
        return f"{self.wanted.sql} in ({', '.join(constants)})"

    def definition(self, kept: Sequence[str]) -> Definition | None:
        if self.wanted.is_item:  # an item's column with blanks is counted as a list of 1 and 0
            return None
        groups: dict[str, list[str]] = {category: [] for category in kept}
        for value, code in zip(self._values, self.codes[:-2], strict=True):
            if code != UNKNOWN and self.labels[code] in groups:
                groups[self.labels[code]].append(label(value))
        spec = self.wanted.spec
        is_open = not (spec.groups or spec.order)
        return definition_of(self.wanted, Declaration(groups=groups), is_open=is_open)


def _minus(dialect: Dialect, value: str, low: int) -> str:
    if low == 0:
        return value
    if -128 <= low < 0:  # in a column of single bytes, the difference could overflow
        value = dialect.widened(value)
    return f"{value} - ({low})"


def one_for_each(wanted: Wanted, fetched: Sequence[Value], is_fixed: bool = False) -> Listed:
    """A category for each of some values of the column, in the given order."""
    values = [wanted.value_of(value) for value in fetched]
    code_of = {value: code for code, value in enumerate(values)}
    return Listed(wanted, [label(value) for value in values], code_of, is_fixed=is_fixed)


def one_for_each_text(values: Values, wanted: Wanted, texts: Sequence[str]) -> Listed:
    """`texts` are all that the column has. An enum keeps its order, and cases may be merged."""
    if wanted.order:
        places = {text: place for place, text in enumerate(wanted.order)}
        texts = sorted(texts, key=lambda text: places.get(text, len(places)))
    if wanted.merge_case:
        label_of = merged_by_case(_rows_of_texts(values, wanted))
    else:
        label_of = {text: text for text in texts}
    labels = [text for text in texts if label_of[text] == text]
    code_of_label = {text: code for code, text in enumerate(labels)}
    listed = Listed(wanted, labels, {text: code_of_label[label_of[text]] for text in texts})
    listed.notes += remarks(labels, "categories")
    return listed


def _rows_of_texts(values: Values, wanted: Wanted) -> dict[str, int]:
    value = wanted.sql
    query = f"select {value}, count(*) from {values.vals} where {value} is not null"
    return dict(values.rows(f"{query} group by {value}"))


def declared_groups(values: Values, wanted: Wanted, extent: Extent) -> Listed:
    """From `groups`, or from an `order`, in which each value is a group of its own."""
    spec = wanted.spec
    if spec.groups:
        key = "groups"
        groups = spec.groups
    else:
        key = "order"
        groups = {label(value): [value] for value in spec.order or ()}
    code_of: dict[Value, int] = {}
    for code, group in enumerate(groups.values()):
        for value in group:
            typed = in_type_of(wanted, value, key) if extent.known else label(value)
            if code_of.setdefault(typed, code) != code:
                raise Unusable(f"{key} has {spelt(value)} more than once. List each just once.")
    code_of = _as_the_column_has(values, wanted, code_of) if extent.known else {}

    labels = list(groups)
    other = UNKNOWN
    if spec.other:
        if spec.other not in labels:
            labels.append(spec.other)
        other = labels.index(spec.other)
    return Listed(wanted, labels, code_of, other=other, is_fixed=True)


def _as_the_column_has(
    values: Values, wanted: Wanted, code_of: dict[Value, int]
) -> dict[Value, int]:
    """Without the fractions in a column of integers, and with all the spellings that are merged."""
    if wanted.kind == "integer":
        return {as_integer(value): code for value, code in code_of.items() if is_whole_value(value)}
    if wanted.kind == "text" and wanted.merge_case:
        folded = {str(text).casefold(): code for text, code in code_of.items()}
        texts = survey.distinct_texts(values, wanted)
        return {text: folded[text.casefold()] for text in texts if text.casefold() in folded}
    return code_of
