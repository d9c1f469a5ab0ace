"""Miners whose rules each have one table of counts, so that two such tables can be compared."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlguha.arrays import Array
from sqlguha.logic.literals import Attribute
from sqlguha.logic.tables import Table
from sqlguha.miners.base import Found, Miner
from sqlguha.quantifiers.bounds import measured
from sqlguha.quantifiers.distributions import Gauges


class Tabulating(Miner[Found]):
    """`tables` are of shape (rules, columns)."""

    gauges: Gauges
    """The measures of one table."""
    width: int
    """How many of a table's columns are counts of its own rows. Any others describe the source."""
    subjects: Sequence[Attribute] = ()
    label = ""
    """What a rule's text calls the subjects."""
    cedents_repeat = False
    """Many of the cedents that `tables_of` is asked for are equal, and worth counting just once."""

    @contextmanager
    def repeating(self) -> Iterator[None]:
        """Meanwhile `cedents_repeat`, as the generalisations of many rules do."""
        before = self.cedents_repeat
        self.cedents_repeat = True
        try:
            yield
        finally:
            self.cedents_repeat = before

    def measure(self, tables: Array, name: str) -> Array:
        return measured(self.gauges[name], tables)

    @abstractmethod
    def tables_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        """The tables of any rules, on the rows where the formulas `within` are true.

        Under `known`, those may only say that further attributes are known.
        """

    @abstractmethod
    def passes(self, tables: Array) -> Array:
        """The positions of the tables on which every quantifier holds."""

    @abstractmethod
    def named_cells(self, tables: Array) -> dict[str, Array]:
        """What a custom quantifier sees."""

    @abstractmethod
    def differences(self, first: Array, second: Array) -> Table:
        """The four-fold tables by which `significance` tests that two tables differ."""

    @abstractmethod
    def gap(self, first: Array, second: Array) -> Array:
        """How far two tables are apart, from 0 to 1."""
