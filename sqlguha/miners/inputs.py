"""What a miner is given: the rules to look for, and the rows to look in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlguha.logic.atoms import Atoms
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import Attribute, Literal, View, covering_view
from sqlguha.logic.numbers import Addends, Numbers
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.judge import Missing
from sqlguha.search.tally import Counter, Tally
from sqlguha.search.terms import Terms
from sqlguha.task.model import Task


@dataclass(frozen=True)
class Pattern:
    """A task whose names have been found in the data."""

    task: Task
    cedents: Mapping[str, Cedent]
    """By their roles."""
    subjects: Sequence[Attribute] = ()
    """The attributes whose categories are counted, as in a histogram."""
    measured: Mapping[str, frozenset[Attribute]] = field(default_factory=dict)
    """The columns whose values are kept, in order, each with the attributes that restate it."""

    def with_quantifiers(self, quantifiers: Mapping[str, Setting]) -> "Pattern":
        return replace(self, task=self.task.model_copy(update={"quantifiers": quantifiers}))


class Metrics(NamedTuple):
    numbers: Numbers
    counter_with: Callable[[Addends, Mapping[str, str]], Callable[[Atoms], Counter]]
    """Gives what makes the counters that have these sums."""


def _in_the_whole_source(attribute: Attribute) -> Sequence[int]:
    return attribute.rows[:-1]


@dataclass(frozen=True)
class Sample:
    """The rows to search or to confirm on. The attributes describe the whole source."""

    attributes: Sequence[Attribute]
    rows: int
    counter: Callable[[Atoms], Counter]
    histogram: Callable[[Attribute], Sequence[int]] = _in_the_whole_source
    """How many of these rows each category has."""
    metrics: Metrics | None = None
    """If the task has metric columns, and there are rows to count."""

    @property
    def numbers(self) -> Numbers:
        """The values of the task's metric columns on these rows."""
        assert self.metrics
        return self.metrics.numbers

    def summing(self, addends: Addends, columns: Mapping[str, str] | None = None) -> "Sample":
        """The same rows, whose tallies can give these sums as well as counts.

        The addends may name further `columns`, of 16-bit integers, each worked out only once.
        """
        assert self.metrics
        return replace(self, counter=self.metrics.counter_with(addends, columns or {}))

    @property
    def has_unknowns(self) -> bool:
        return any(attribute.unknown for attribute in self.attributes)

    def search_view(self, missing: Missing) -> View:
        """The view whose counts no allowed filling of the blanks can exceed."""
        if missing != "false" and not self.has_unknowns:
            return View.SURE
        if missing == "optimistic":
            return View.POSSIBLE
        return covering_view(missing)

    def tally(self, terms: Terms, view: View, probes: Sequence[Literal] = ()) -> Tally:
        views = [view]
        if self.has_unknowns:
            views += [other for other in (View.SURE, View.POSSIBLE) if other is not view]
        return Tally(terms, self.attributes, views, self.counter, probes)
