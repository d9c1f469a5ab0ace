"""The verdict on four-fold rules, under the task's treatment of unknown values."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sqlguha.arrays import Array, any_in_row, pick, side_by_side
from sqlguha.logic.literals import View
from sqlguha.logic.rules import ROLES, Rules
from sqlguha.logic.tables import Table
from sqlguha.miners.cells import raw_cells
from sqlguha.miners.inputs import Sample
from sqlguha.quantifiers.judge import Judge, Missing
from sqlguha.search.tally import Tally
from sqlguha.search.terms import Terms

_NO_CELLS = np.zeros((3, 3, 2, 0), np.int64)
_AT_ONCE = 1 << 17


def is_settled(missing: Missing, sample: Sample) -> bool:
    """Whether a true rule's table in the search's view is sure to pass.

    In `secured` mode it is, since that view is itself one of the fillings.
    """
    return missing in ("secured", "false") or not sample.has_unknowns


class Trial:
    """Counts and judges candidates. The search's view only bounds what the task's mode gives."""

    def __init__(self, terms: Terms, tally: Tally, sample: Sample, judge: Judge) -> None:
        self._terms = terms
        self._judge = judge
        self._view = sample.search_view(judge.missing)
        self._settled = is_settled(judge.missing, sample)
        self.tally = tally

    def count(self, *cedents: Array) -> Array:
        """The rows on which all are true in the search's view. Repeats are counted once."""
        return self.tally.count(self.tally.formulas(side_by_side(*cedents), self._view), True)

    def tables(self, cedents: Mapping[str, Array], within: Array) -> Table:
        """In the search's view, on the rows where further formulas are true."""
        antecedent, succedent, condition = self._formulas(cedents)

        def count(*sides: Array) -> Array:
            return self.tally.count(side_by_side(*sides, condition, within), repeats=True)

        a = count(antecedent, succedent)
        return Table.of_margins(a, count(antecedent), count(succedent), count())

    def _formulas(self, cedents: Mapping[str, Array]) -> list[Array]:
        return [self.tally.formulas(cedents[role], self._view) for role in ROLES]

    def hopeful(self, tables: Table) -> Array:
        """The positions of the tables, counted in the search's view, that may be of true rules."""
        return self._judge.passing(tables) if self._settled else np.arange(len(tables.a))

    def on_known_rows(
        self, cedents: Mapping[str, Array], tables: Table, within: Array | None = None
    ) -> Table:
        """Tables of the view `KNOWN`, without the rows on which one of the two sides has a blank.

        Such rows are in no a. They leave r if the blank is the succedent's, and k if it is the
        antecedent's. What remains depends on which attributes have blanks, and not on their
        categories, so many rules share each count.
        """
        tally = self.tally
        antecedent, succedent, condition = self._formulas(cedents)
        antecedent_known = tally.known(cedents["antecedent"])
        succedent_known = tally.known(cedents["succedent"])
        shared = [condition] if within is None else [condition, within]

        def recounted(margin: Array, sides: list[Array], guards: Array) -> Array:
            rules = np.flatnonzero(any_in_row(guards))
            if len(rules):
                formulas = pick(side_by_side(*sides, guards, *shared), rules)
                margin[rules] = tally.count(formulas, repeats=True)
            return margin

        r = recounted(tables.r, [antecedent], succedent_known)
        k = recounted(tables.k, [succedent], antecedent_known)
        m = recounted(tables.m, [], side_by_side(antecedent_known, succedent_known))
        return Table.of_margins(tables.a, r, k, m)

    def verdicts(self, cedents: dict[str, Array], tables: Table) -> tuple[Rules, Array]:
        """Hopeful rules with their tables in the task's mode, and whether each is true.

        Under `known` no verdict needs raw cells, so those are left to `with_raw_cells`.
        """
        if self._view is View.KNOWN:
            tables = self.on_known_rows(cedents, tables)
            true = np.zeros(len(tables.a), bool)
            true[self._judge.passing(tables)] = True
            return self._rules(cedents, tables, np.zeros(0, np.intp), _NO_CELLS), true
        touched = self._touched(cedents)
        blurred = np.flatnonzero(touched)
        cells = _NO_CELLS
        true = np.ones(len(touched), bool)
        if len(blurred):
            sure = tables.take(blurred) if self._view is View.SURE else None
            cells = raw_cells(self.tally, _picked(cedents, blurred), sure)
        if len(blurred) and self._judge.missing != "false":
            passed, filled = self._judge.with_unknowns(cells)
            true[blurred] = False
            true[blurred[passed]] = True
            tables.put(blurred[passed], filled)
        if not self._settled:
            clear = np.flatnonzero(~touched)
            true[clear] = False
            true[clear[self._judge.passing(tables.take(clear))]] = True
        return self._rules(cedents, tables, blurred, cells), true

    def with_raw_cells(self, rules: Rules) -> Rules:
        blurred = np.flatnonzero(self._touched(rules.cedents))
        pieces = [_NO_CELLS]
        for start in range(0, len(blurred), _AT_ONCE):
            some = blurred[start : start + _AT_ONCE]
            pieces.append(raw_cells(self.tally, _picked(rules.cedents, some), None))
        return replace(rules, blurred=blurred, cells=np.concatenate(pieces, axis=-1))

    def _touched(self, cedents: Mapping[str, Array]) -> Array:
        """Whether each rule has an attribute with blanks."""
        return any_in_row(self.tally.blurred[side_by_side(*cedents.values())])

    def _rules(
        self, cedents: dict[str, Array], tables: Table, blurred: Array, cells: Array
    ) -> Rules:
        terms = self._terms
        return Rules(terms.literal_list, terms.literals, cedents, tables, blurred, cells)


def _picked(cedents: Mapping[str, Array], rules: Array) -> dict[str, Array]:
    return {role: pick(terms, rules) for role, terms in cedents.items()}
