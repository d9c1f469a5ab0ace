"""What every way to make categories gives: its labels, its SQL in any dialect, its stored form.

Mining sorts a column's values in two steps. SQL turns each value into a small number, its *slot*.
An array then turns slots into *codes*, the numbers of categories. With the groups
good = [A, C] and bad = [B]:

    value   A     B     C     any other   NULL
    slot    0     1     2     3           4
    code    0     1     0     UNKNOWN     UNKNOWN

A query for one rule needs no slots, and tests the value itself: `v0 in ('A', 'C')`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.attributes.definitions import Definition
from sqlguha.engines.dialect import Dialect
from sqlguha.logic.literals import Attribute
from sqlguha.logic.scales import Scale
from sqlguha.sources.values import Wanted

UNKNOWN = -1
"""The code of a slot that is in no category."""


class Unusable(Exception):
    """An attribute cannot be made. The message gives the cause and the remedy."""


class Categorisation(ABC):
    """How the rows of a source fall into the categories of one attribute."""

    labels: Sequence[str]
    """The names of the categories, in their order."""

    @abstractmethod
    def among(self, dialect: Dialect, chosen: Sequence[str]) -> str:
        """SQL for whether a row is in one of the `chosen` categories. NULL stands for unknown."""

    @abstractmethod
    def known(self, dialect: Dialect) -> str | None:
        """SQL for whether a row is in any category, or None if every row is."""

    @abstractmethod
    def definition(self, kept: Sequence[str]) -> Definition | None:
        """The stored form of the categories that were `kept`. None if the name says it all."""


class Made(NamedTuple):
    attribute: Attribute
    code_of_slot: Array
    """(slots,): an unknown value has the code after the last category's."""


class Slotted(Categorisation):
    """A categorisation of the values of one column, each of which falls into a slot."""

    covers_every_value = False
    """No value is unlisted, whatever the data."""

    def __init__(
        self, wanted: Wanted, labels: Sequence[str], codes: list[int], other: int, is_fixed: bool
    ) -> None:
        """`codes` has the category of each ordinary slot, and `other` that of unlisted values."""
        self.wanted = wanted
        self.labels = labels
        self.codes = [*codes, other, UNKNOWN]
        """Each slot's category. The last two slots are for unlisted values and for NULL."""
        self.is_fixed = is_fixed
        """Its categories do not come from the data, and keep their place if no row has them."""
        self.notes: list[str] = []

    # What each way of making categories provides, beside its `definition`

    @abstractmethod
    def _slot_of_value(self, dialect: Dialect) -> str:
        """SQL for the slot of a value that is not NULL."""

    @abstractmethod
    def _in_slots(self, dialect: Dialect, slots: Sequence[int]) -> str:
        """SQL for whether the value is in one of some ordinary slots, which ascend."""

    @property
    @abstractmethod
    def is_ordered(self) -> bool:
        """Whether the order of its categories means something."""

    @property
    def scale(self) -> Scale | None:
        """What writes the label for neighbouring categories taken together, if anything does."""
        return None

    def adopt_labels(self, stored: Sequence[str]) -> None:
        """Take the labels that a stored run had, where other data could give other ones."""

    # SQL

    def slot(self, dialect: Dialect) -> str:
        """SQL for each row's slot."""
        null_slot = len(self.codes) - 1
        slot = self._slot_of_value(dialect)
        sql = f"case when {self.wanted.sql} is null then {null_slot} else {slot} end"
        return dialect.narrowed(sql, len(self.codes))

    def among(self, dialect: Dialect, chosen: Sequence[str]) -> str:
        value = self.wanted.sql
        *listed, unlisted, null = (self._verdict(code, chosen) for code in self.codes)
        true_slots = [slot for slot, verdict in enumerate(listed) if verdict == 1]
        false_slots = [slot for slot, verdict in enumerate(listed) if verdict == 0]

        # A plain test is false for every other value and NULL for NULL, which is often just right.
        others_are_false = self.covers_every_value or (unlisted == 0 and None not in listed)
        if null is None and others_are_false:
            return self._in_slots(dialect, true_slots) if true_slots else f"{value} <> {value}"

        cases = [f"when {value} is null then {'null' if null is None else null}"]
        if true_slots:
            cases.append(f"when {self._in_slots(dialect, true_slots)} then 1")
        if false_slots:
            cases.append(f"when {self._in_slots(dialect, false_slots)} then 0")
        if unlisted is not None:
            cases.append(f"else {unlisted}")
        return f"case {' '.join(cases)} end = 1"

    def _verdict(self, code: int, chosen: Sequence[str]) -> int | None:
        """1 or 0, as a code's category is chosen or not; None if it is unknown."""
        category = self.wanted.spec.unknown if code == UNKNOWN else self.labels[code]
        if category is None:
            return None
        return int(category in chosen)

    def known(self, dialect: Dialect) -> str | None:
        if self.wanted.spec.unknown is not None:
            return None
        if self.covers_every_value or UNKNOWN not in self.codes[:-1]:
            return f"{self.wanted.sql} is not null"
        return f"({self.among(dialect, self.labels)})"

    # Once the rows in each slot have been counted

    def slots_in_use(self, code: int, histogram: Array) -> list[int]:
        """Those with a given code that some value has. `histogram` has the rows in each slot."""
        of_values = enumerate(self.codes[:-1])
        return [slot for slot, its_code in of_values if its_code == code and histogram[slot]]

    def attribute(self, number: int, histogram: Array) -> Made:
        """The attribute, without those categories that no row has and that nothing fixes."""
        wanted = self.wanted
        labels = list(self.labels)
        stand_in = wanted.spec.unknown
        if stand_in:
            labels = list(dict.fromkeys([*labels, stand_in]))
        codes = np.array(self.codes)
        codes[codes == UNKNOWN] = labels.index(stand_in) if stand_in else len(labels)
        rows = np.bincount(codes, histogram, len(labels) + 1).astype(np.int64)

        is_kept = rows[:-1] > 0
        if wanted.stored:
            is_kept[:] = True
        elif self.is_fixed:
            is_kept[: len(self.labels)] = True
        kept = np.flatnonzero(is_kept)
        new_code = np.full(len(labels) + 1, len(kept))
        new_code[kept] = np.arange(len(kept))

        attribute = Attribute(
            wanted.name,
            number,
            categories=tuple(labels[code] for code in kept),
            rows=(*rows[kept].tolist(), int(rows[-1])),
            scale=self.scale,
            apart=len(self.labels) in kept,  # only a new stand-in has that code
            is_item=wanted.is_item,
        )
        definition = self.definition(attribute.categories)
        if definition is not None:
            attribute.definition = dict(definition)
        return Made(attribute, new_code[codes])
