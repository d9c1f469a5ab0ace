"""Implications with a disjunctive succedent, leaving uncounted those that follow from others.

A matrix has a row for each succedent and a column for each antecedent. Rows are settled from the
strongest succedent to the weakest: a cell follows if that of a stronger succedent is true.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sqlguha.arrays import Array, Index, group_rows, mix, pick, side_by_side, values_in
from sqlguha.deduction.meanings import Meanings
from sqlguha.deduction.primes import simplest_first
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import View
from sqlguha.logic.rules import Hypotheses, Rules
from sqlguha.logic.tables import Table
from sqlguha.miners.trial import Trial
from sqlguha.progress import Watch
from sqlguha.search.levels import Nodes
from sqlguha.search.terms import Terms

_CELLS = 1 << 23


def can_sweep(succedent: Cedent) -> bool:
    if len(succedent.parts) != 1 or succedent.longest < 2:
        return False
    return succedent.parts[0].disjunctive and succedent.parts[0].shortest > 0


class Sweep:
    def __init__(
        self, terms: Terms, meanings: Meanings, trial: Trial, view: View, watch: Watch
    ) -> None:
        self._terms, self._trial, self._view, self._watch = terms, trial, view, watch
        menu = terms.menus["succedent"]
        [own] = menu.required
        own = own[terms.length[own] >= menu.cedent.shortest]
        cedents = {"succedent": own[:, None], "condition": np.zeros((len(own), 0), np.int32)}
        own = own[simplest_first(Hypotheses(terms.literal_list, terms.literals, cedents), meanings)]
        self._succedents, index = own, Index(meanings.sums[own])
        marks = np.column_stack(
            [terms.length[own], meanings.sizes[terms.literals[own]].sum(axis=1)]
        )
        self._waves = np.flatnonzero(np.diff(group_rows(marks)[0], prepend=-1, append=-1)).tolist()
        stronger = meanings.stronger(own, same_rows=True)
        edges = [(rows, index.find(sums)) for rows, sums in stronger]
        self._stronger = _layers(edges, len(own))
        self._halves = [
            (index.find(meanings.sums[own] - hashes), index.find(hashes))
            for hashes in meanings.hashes[terms.literals[own]].T
        ]
        """For each disjunct, the rows of the rest and of the disjunct alone, or else -1."""
        self._k = trial.count(own[:, None])
        self._twins = self._equivalent_rows()
        self.uncounted = 0

    def _equivalent_rows(self) -> tuple[Array, Array]:
        """The rows that have an equivalent one, class by class, and each one's class.

        A row that equals a stronger one is left out: that one serves wherever it would.
        """
        tally, succedents = self._trial.tally, self._succedents[:, None]
        marks = self._k.astype(np.uint64)
        if self._view is not View.ABSENT and tally.blurred.any():
            other = View.POSSIBLE if self._view is View.SURE else View.SURE
            marks = mix(marks) + tally.count(tally.formulas(succedents, other)).astype(np.uint64)
        idle = ((marks[self._stronger] == marks) & (self._stronger >= 0)).any(axis=0)
        rows = np.flatnonzero(~idle)
        marks = marks[rows]
        for rough in True, False:  # a look at a few rows tells most of them apart
            twins = _shared(Index(marks).firsts)
            rows, marks = rows[twins], marks[twins]
            if len(rows):
                marks += tally.fingerprints([succedents[rows]], self._view, rough)[0]
        classes = Index(marks).firsts
        twins = _shared(classes)
        twins = twins[np.argsort(classes[twins], kind="stable")]
        return rows[twins], classes[twins]

    def rules(self, antecedents: Nodes, conditions: Nodes, needs: Array) -> Iterator[Rules]:
        """`needs` is a value that a reaches in every true rule of each antecedent."""
        places = np.flatnonzero((antecedents.count >= needs) & (len(self._succedents) > 0))
        step = max(1, _CELLS // max(1, len(self._succedents)))
        self._watch.stage("succedents")
        for start in range(0, len(places), step):
            self._watch.portion(start / len(places), min(1, (start + step) / len(places)))
            some = places[start : start + step]
            yield self._swept(antecedents.take(some), conditions.take(some), needs[some])

    def _swept(self, antecedents: Nodes, conditions: Nodes, needs: Array) -> Rules:
        fixed, r = side_by_side(antecedents.terms, conditions.terms), antecedents.count
        allowed = self._allowed(fixed)
        # For each true cell, the counted succedent that it follows from. The spare last row
        # serves the row number -1.
        cause = np.zeros((len(allowed) + 1, len(r)), np.int32)
        kind = np.min_scalar_type(2 * max(r.max(), needs.max(), self._k.max()))
        most = np.minimum(r.astype(kind), np.append(self._k, r.max()).astype(kind)[:, None])
        pieces, cells = [], []
        for start, stop in pairwise(self._waves):
            wave = slice(start, stop)
            for stronger in self._stronger:
                np.maximum(cause[wave], cause[stronger[wave]], out=cause[wave])
            cause[wave] *= allowed[wave]
            for rest, single in self._halves:  # a(ψ ∨ L) ≤ a(ψ) + a(L)
                np.minimum(most[wave], most[rest[wave]] + most[single[wave]], out=most[wave])
            self.uncounted += int(np.count_nonzero(cause[wave]))
            hopeful = allowed[wave] & (cause[wave] == 0)
            # A disjunct on its own is counted in any case, for the bounds that it gives.
            if self._terms.length[self._succedents[start]] > 1:
                hopeful &= most[wave] >= needs.astype(kind)
            rows, columns = np.nonzero(hopeful)
            rows += start
            formulas = pick(fixed, columns, self._succedents[rows])
            a = self._trial.tally.count(self._trial.tally.formulas(formulas, self._view))
            most[rows, columns] = a
            kept = a >= needs[columns]
            rows, columns = rows[kept], columns[kept]
            rules, true = self._judged(
                antecedents.take(columns), conditions.take(columns), rows, a[kept]
            )
            cause[rows[true], columns[true]] = self._succedents[rows[true]]
            pieces.append(rules)
            cells.append([rows[true], columns[true]])
        shadow = self._shadows(cause, *np.hstack(cells))
        return pieces[0].followed_by(pieces[1:]).with_figures(shadow=shadow)

    def _allowed(self, fixed: Array) -> Array:
        """Whether each succedent shares no attribute or class with each row of terms."""
        keys = self._terms.keys
        free = np.ones((keys.max() + 1, len(fixed)), bool)
        free[keys[fixed].reshape(len(fixed), -1).T, np.arange(len(fixed))] = False
        free[0] = True
        return np.asarray(np.all([free[column] for column in keys[self._succedents].T], axis=0))

    def _judged(
        self, antecedents: Nodes, conditions: Nodes, rows: Array, a: Array
    ) -> tuple[Rules, Array]:
        """The true rules, and their positions."""
        succedents, trial = self._succedents[rows, None], self._trial
        k = trial.count(succedents, conditions.terms) if conditions.terms.any() else self._k[rows]
        tables = Table.of_margins(a, antecedents.count, k, conditions.count)
        some = trial.hopeful(tables)
        cedents = {
            "antecedent": pick(antecedents.terms, some),
            "succedent": pick(succedents, some),
            "condition": pick(conditions.terms, some),
        }
        rules, true = trial.verdicts(cedents, tables.take(some))
        return rules.take(np.flatnonzero(true)), some[true]

    def _shadows(self, cause: Array, rows: Array, columns: Array) -> Array:
        """For each cell, the cause of a true cell with a simpler, equivalent succedent, or 0."""
        twins, classes = self._twins
        place = np.zeros(len(cause), np.intp)
        place[twins] = np.arange(len(twins))
        shadow, asked = np.zeros(len(rows), np.int32), np.flatnonzero(place[rows])
        needed = values_in(columns[asked], cause.shape[1])
        # Lifting each class above the one before keeps a running maximum within its class.
        lift = classes.astype(np.int64) << 32
        running = np.maximum.accumulate(cause[np.ix_(twins, needed)] + lift[:, None], axis=0)
        own = place[rows[asked]]
        before = running[own - 1, np.searchsorted(needed, columns[asked])]
        shadow[asked] = np.maximum(before - lift[own], 0)
        return shadow


def _shared(firsts: Array) -> Array:
    """The places whose group has other members."""
    return np.flatnonzero(np.bincount(firsts)[firsts] > 1)


def _layers(edges: list[tuple[Array, Array]], total: int) -> Array:
    """From pairs of a row and a stronger one: each row's first, its second, and so on, or -1."""
    rows, others = np.hstack(edges)
    order = np.flatnonzero(others >= 0)
    order = order[np.argsort(rows[order], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    layers = np.full((turn.max(initial=-1) + 1, total), -1, np.int32)
    layers[turn, rows[order]] = others[order]
    return layers
