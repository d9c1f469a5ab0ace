"""The verdict on 4ft rules, under the task's treatment of unknown values."""

from collections.abc import Mapping

import numpy as np

from sqlguha.arrays import Array, any_in_row, pick, side_by_side
from sqlguha.logic.literals import View
from sqlguha.logic.rules import ROLES, Rules
from sqlguha.logic.tables import Table
from sqlguha.procedures.base import Sample
from sqlguha.procedures.cells import raw_cells
from sqlguha.quantifiers.judge import Judge, Missing
from sqlguha.search.tally import Tally
from sqlguha.search.terms import Terms


def search_view(missing: Missing) -> View:
    """The view whose a no allowed filling can exceed."""
    return {"false": View.ABSENT, "optimistic": View.POSSIBLE}.get(missing, View.SURE)


def is_settled(missing: Missing, sample: Sample) -> bool:
    """Whether a true rule's table in the search's view is sure to pass.

    In `secured` mode it is, since that view is itself one of the fillings.
    """
    return missing in ("secured", "false") or not sample.has_unknowns


class Trial:
    def __init__(self, terms: Terms, tally: Tally, sample: Sample, judge: Judge) -> None:
        self._terms, self._judge, self._view = terms, judge, search_view(judge.missing)
        self._settled, self.tally = is_settled(judge.missing, sample), tally

    def count(self, *cedents: Array) -> Array:
        """The rows on which all are true in the search's view. Repeats are counted once."""
        return self.tally.count(self.tally.formulas(side_by_side(*cedents), self._view), True)

    def tables(self, cedents: Mapping[str, Array], within: Array) -> Table:
        """In the search's view, on the rows where further formulas are true."""
        ante, succ, condition = (self.tally.formulas(cedents[role], self._view) for role in ROLES)
        sides = [[ante, succ], [ante], [succ], []]
        counts = (self.tally.count(side_by_side(*side, condition, within), True) for side in sides)
        return Table.of_margins(*counts)

    def hopeful(self, tables: Table) -> Array:
        """The positions of the tables, counted in the search's view, that may be of true rules."""
        return self._judge.passing(tables) if self._settled else np.arange(len(tables.a))

    def verdicts(self, cedents: dict[str, Array], tables: Table) -> tuple[Rules, Array]:
        """Hopeful rules with their raw cells, and whether each is true."""
        touched = any_in_row(self.tally.blurred[side_by_side(*cedents.values())])
        blurred = np.flatnonzero(touched)
        cells = np.zeros((3, 3, 2, 0), np.int64)
        true = np.ones(len(touched), bool)
        if len(blurred):
            sure = tables.take(blurred) if self._view is View.SURE else None
            cells = raw_cells(self.tally, {r: pick(t, blurred) for r, t in cedents.items()}, sure)
        if len(blurred) and self._judge.missing != "false":
            passed, filled = self._judge.with_unknowns(cells)
            true[blurred] = False
            true[blurred[passed]] = True
            tables.put(blurred[passed], filled)
        if not self._settled:
            clear = np.flatnonzero(~touched)
            true[clear] = False
            true[clear[self._judge.passing(tables.take(clear))]] = True
        terms = self._terms
        return Rules(terms.literal_list, terms.literals, cedents, tables, blurred, cells), true
