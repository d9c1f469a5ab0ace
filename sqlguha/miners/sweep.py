"""Implications with a disjunctive succedent, leaving uncounted those that follow from others.

If `A ⇒ B` is true, so is `A ⇒ B ∨ C`, and it needs no count. A grid has a row for each succedent
and a column for each antecedent. Its rows are settled in waves, from the strongest succedents to
the weakest. A true cell records its cause: the counted succedent that it follows from.

            A    D
    B       B    .      counted: A ⇒ B is true
    C       .    .      counted
    B ∨ C   B    B ∨ C  A's follows from B; D's is counted, and true
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, Index, group_rows, mix, pick, side_by_side, values_in
from sqlguha.deduction.meanings import Meanings
from sqlguha.deduction.primes import simplest_first
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import View
from sqlguha.logic.rules import Hypotheses, Rules
from sqlguha.logic.tables import Table
from sqlguha.miners.base import no_terms
from sqlguha.miners.trial import Trial
from sqlguha.progress import Watch
from sqlguha.search.levels import Nodes
from sqlguha.search.terms import Terms

_CELLS_AT_ONCE = 1 << 23


class _Halves(NamedTuple):
    """For one disjunct of each succedent, two rows of the grid, or -1 where there is none."""

    without_it: Array
    it_alone: Array


class _Twins(NamedTuple):
    """The rows whose succedent holds on just the same data rows as another, class by class."""

    rows: Array
    classes: Array


def can_sweep(succedent: Cedent) -> bool:
    if len(succedent.parts) != 1 or succedent.longest < 2:
        return False
    return succedent.parts[0].disjunctive and succedent.parts[0].shortest > 0


class Sweep:
    def __init__(
        self, terms: Terms, meanings: Meanings, trial: Trial, view: View, watch: Watch
    ) -> None:
        self._terms = terms
        self._trial = trial
        self._view = view
        self._watch = watch
        succedents = _succedents(terms, meanings)
        self._succedents = succedents
        """Each row's term."""
        self._k = trial.count(succedents[:, None])

        literals = terms.literals[succedents]
        sizes = np.column_stack([terms.length[succedents], meanings.sizes[literals].sum(axis=1)])
        waves, _ = group_rows(sizes)
        self._wave_starts = np.flatnonzero(np.diff(waves, prepend=-1, append=-1)).tolist()

        hashes = meanings.sums[succedents]
        row_of = Index(hashes)
        stronger = meanings.stronger(succedents, same_rows=True)
        edges = [(rows, row_of.find(their_hashes)) for rows, their_hashes in stronger]
        self._stronger = _layers(edges, len(succedents))
        self._halves = [
            _Halves(row_of.find(hashes - disjunct), row_of.find(disjunct))
            for disjunct in meanings.hashes[literals].T
        ]
        self._twins = self._equivalent_rows()
        self.uncounted = 0
        """How many true rules have followed from others."""

    def _equivalent_rows(self) -> _Twins:
        """A row that equals a stronger one is left out: that one serves wherever it would."""
        tally = self._trial.tally
        succedents = self._succedents[:, None]
        marks = self._k.astype(np.uint64)
        if self._view is not View.ABSENT and tally.blurred.any():
            other_view = View.POSSIBLE if self._view is View.SURE else View.SURE
            other_counts = tally.count(tally.formulas(succedents, other_view))
            marks = mix(marks) + other_counts.astype(np.uint64)
        equals_stronger = ((marks[self._stronger] == marks) & (self._stronger >= 0)).any(axis=0)
        rows = np.flatnonzero(~equals_stronger)
        marks = marks[rows]
        for rough in True, False:  # a look at a few data rows tells most of them apart
            undecided = _in_company(Index(marks).firsts)
            rows = rows[undecided]
            marks = marks[undecided]
            if len(rows):
                marks += tally.fingerprints([succedents[rows]], self._view, rough)[0]
        classes = Index(marks).firsts
        twins = _in_company(classes)
        twins = twins[np.argsort(classes[twins], kind="stable")]
        return _Twins(rows[twins], classes[twins])

    def rules(self, antecedents: Nodes, conditions: Nodes, needs: Array) -> Iterator[Rules]:
        """`needs` is a value that a reaches in every true rule of each antecedent."""
        self._watch.stage("succedents")
        if not len(self._succedents):
            return
        places = np.flatnonzero(antecedents.count >= needs)
        step = max(1, _CELLS_AT_ONCE // len(self._succedents))
        for start in range(0, len(places), step):
            self._watch.portion(start / len(places), min(1, (start + step) / len(places)))
            some = places[start : start + step]
            yield self._swept(antecedents.take(some), conditions.take(some), needs[some])

    def _swept(self, antecedents: Nodes, conditions: Nodes, needs: Array) -> Rules:
        """Both grids have a spare last row, which serves the row number -1."""
        tally = self._trial.tally
        column_terms = side_by_side(antecedents.terms, conditions.terms)
        allowed = self._allowed(column_terms)
        r = antecedents.count
        causes = np.zeros((len(allowed) + 1, len(r)), np.int32)
        small = np.min_scalar_type(2 * max(r.max(), needs.max(), self._k.max()))
        k = np.append(self._k, r.max())
        most_a = np.minimum(r.astype(small), k.astype(small)[:, None])

        pieces = []
        true_cells = []
        for start, stop in pairwise(self._wave_starts):
            wave = slice(start, stop)
            for stronger in self._stronger:
                np.maximum(causes[wave], causes[stronger[wave]], out=causes[wave])
            causes[wave] *= allowed[wave]
            self.uncounted += int(np.count_nonzero(causes[wave]))
            for without_it, it_alone in self._halves:  # a(ψ ∨ L) ≤ a(ψ) + a(L)
                bound = most_a[without_it[wave]] + most_a[it_alone[wave]]
                np.minimum(most_a[wave], bound, out=most_a[wave])

            hopeful = allowed[wave] & (causes[wave] == 0)
            # A disjunct on its own is counted in any case, for the bounds that it gives.
            if self._terms.length[self._succedents[start]] > 1:
                hopeful &= most_a[wave] >= needs.astype(small)
            rows, columns = np.nonzero(hopeful)
            rows += start
            both_sides = pick(column_terms, columns, self._succedents[rows])
            a = tally.count(tally.formulas(both_sides, self._view))
            most_a[rows, columns] = a

            enough = a >= needs[columns]
            rows = rows[enough]
            columns = columns[enough]
            rules, true = self._judged(
                antecedents.take(columns), conditions.take(columns), rows, a[enough]
            )
            causes[rows[true], columns[true]] = self._succedents[rows[true]]
            pieces.append(rules)
            true_cells.append([rows[true], columns[true]])
        shadow = self._shadows(causes, *np.hstack(true_cells))
        return replace(pieces[0].followed_by(pieces[1:]), shadow=shadow)

    def _allowed(self, column_terms: Array) -> Array:
        """The grid of whether a succedent shares no attribute or class with a column's terms."""
        keys = self._terms.keys
        columns = len(column_terms)
        is_free = np.ones((keys.max() + 1, columns), bool)
        is_free[keys[column_terms].reshape(columns, -1).T, np.arange(columns)] = False
        is_free[0] = True
        return np.asarray(np.all([is_free[key] for key in keys[self._succedents].T], axis=0))

    def _judged(
        self, antecedents: Nodes, conditions: Nodes, rows: Array, a: Array
    ) -> tuple[Rules, Array]:
        """Of some cells of the grid: the true rules, and their positions."""
        trial = self._trial
        succedents = self._succedents[rows, None]
        k = trial.count(succedents, conditions.terms) if conditions.terms.any() else self._k[rows]
        tables = Table.of_margins(a, antecedents.count, k, conditions.count)
        hopeful = trial.hopeful(tables)
        cedents = {
            "antecedent": pick(antecedents.terms, hopeful),
            "succedent": pick(succedents, hopeful),
            "condition": pick(conditions.terms, hopeful),
        }
        rules, true = trial.verdicts(cedents, tables.take(hopeful))
        return rules.take(np.flatnonzero(true)), hopeful[true]

    def _shadows(self, causes: Array, rows: Array, columns: Array) -> Array:
        """For each cell, the cause of a true cell with a simpler, equivalent succedent, or 0."""
        twins, classes = self._twins
        place_of_row = np.zeros(len(causes), np.intp)
        place_of_row[twins] = np.arange(len(twins))
        asked = np.flatnonzero(place_of_row[rows])
        places = place_of_row[rows[asked]]
        needed = values_in(columns[asked], causes.shape[1])
        # Raising each class above the one before keeps a running maximum within its class.
        offsets = classes.astype(np.int64) << 32
        running = np.maximum.accumulate(causes[np.ix_(twins, needed)] + offsets[:, None], axis=0)
        earlier = running[places - 1, np.searchsorted(needed, columns[asked])]
        shadow = np.zeros(len(rows), np.int32)
        shadow[asked] = np.maximum(earlier - offsets[places], 0)
        return shadow


def _succedents(terms: Terms, meanings: Meanings) -> Array:
    """Their terms, the simplest first."""
    menu = terms.menus["succedent"]
    [every] = menu.required
    succedents = every[terms.length[every] >= menu.cedent.shortest]
    cedents = {"succedent": succedents[:, None], "condition": no_terms(len(succedents))}
    order = simplest_first(Hypotheses(terms.literal_list, terms.literals, cedents), meanings)
    return np.asarray(succedents[order])


def _in_company(firsts: Array) -> Array:
    """The places whose group has other members, given the first place of each one's group."""
    return np.flatnonzero(np.bincount(firsts)[firsts] > 1)


def _layers(edges: list[tuple[Array, Array]], total: int) -> Array:
    """From pairs of a row and a stronger one: each row's first, its second, and so on, or -1."""
    rows, stronger = np.hstack(edges)
    order = np.flatnonzero(stronger >= 0)
    order = order[np.argsort(rows[order], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    layers = np.full((turn.max(initial=-1) + 1, total), -1, np.int32)
    layers[turn, rows[order]] = stronger[order]
    return layers
