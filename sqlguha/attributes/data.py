"""A source that is ready to be counted."""

from dataclasses import dataclass, field

from sqlguha.attributes.novelties import Novelty
from sqlguha.codes.table import CodeTable
from sqlguha.logic.literals import Attribute
from sqlguha.sources.base import Source
from sqlguha.task.model import EVERY


@dataclass(frozen=True)
class ItemFamily:
    """The items that come from one place, such as one column, and that a task can name together."""

    name: str
    items: list[Attribute]
    """The last may be a stand-in for all those that are too rare to matter."""
    novelty: Novelty | None = None
    """For a stored run: the items that it never saw."""


@dataclass(frozen=True, kw_only=True)
class Data:
    source: Source
    table: CodeTable
    attributes: list[Attribute]
    """In the order of their numbers: those with a column in the table, and then items."""
    named: dict[str, Attribute]
    """The attribute for each name that the task's literals use."""
    every: list[Attribute]
    """What `"*"` stands for."""
    ordered: frozenset[Attribute]
    """Those whose order of categories means something."""
    measured: dict[str, frozenset[Attribute]]
    """The table's ranked or summed columns, each with the attributes that merely restate it."""
    notes: list[str]
    families: list[ItemFamily] = field(default_factory=list)
    row_name: str = ""
    """SQL over `vals`, if the rows are numbered."""
    novelties: dict[str, Novelty] = field(default_factory=dict)
    """For a stored run: what is new in each attribute that lists its values."""

    @property
    def items(self) -> list[Attribute]:
        return [item for family in self.families for item in family.items]

    @property
    def group(self) -> str | None:
        """What the task calls the items of the source's own baskets, if it has baskets."""
        return self.families[0].name if self.families else None

    @property
    def unit(self) -> str:
        return "basket" if self.group else "row"

    @property
    def wildcards(self) -> dict[str, list[Attribute]]:
        """The names that stand for many attributes, in lower case."""
        families = {family.name.casefold(): family.items for family in self.families}
        return {EVERY: self.every, **families}
