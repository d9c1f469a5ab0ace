"""Verdicts of all of a task's quantifiers together, under each treatment of unknown values."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import refusal
from sqlguha.logic.rules import Rules
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import fillings, tails
from sqlguha.quantifiers.definitions import Quantifier
from sqlguha.quantifiers.measures import Kind

Missing = Literal["known", "secured", "optimistic", "delete", "false"]

MOST_FILLINGS = 1_000_000
"""Where no formula decides a rule, its fillings are tried one by one, up to this many."""


class Judge:
    """Decides tables, gives the search its pruning bounds, and remembers what blocked rules."""

    def __init__(self, quantifiers: Sequence[Quantifier], missing: Missing) -> None:
        self.quantifiers = quantifiers
        self.missing = missing
        self.base = max(q.least_a for q in quantifiers)
        self.tests = [q for q in quantifiers if q.test]
        self._in_turn = [*reversed(quantifiers)]  # Base first, and tails last
        self._in_turn.sort(key=lambda q: q.costly)
        self._furthest = -1
        self._pruned_by: Quantifier | None = None

    @property
    def blocker(self) -> str:
        """The threshold that stopped the candidates that came closest to being rules."""
        if self._furthest == len(self._in_turn):
            return f'missing = "{self.missing}"'
        if self._furthest >= 0:
            return self._in_turn[self._furthest].name
        if self._pruned_by:
            return self._pruned_by.name
        sizing = [q for q in self.quantifiers if q.least_a > 1 or q.least_support]
        return " with ".join(q.name for q in sizing) or self.quantifiers[-1].name

    def raise_bar(self, bar: Quantifier) -> None:
        """From now on a table must pass this too, in place of any earlier bar."""
        self._in_turn = [bar, *(q for q in self._in_turn if q in self.quantifiers)]
        self.base = max(self.base, bar.least_a)

    def passing(self, table: Table) -> Array:
        """The positions of the tables on which every quantifier holds."""
        positions = np.arange(len(table.a))
        for turn, quantifier in enumerate(self._in_turn):
            if not len(positions):
                return positions
            self._furthest = max(self._furthest, turn)
            holds = quantifier.holds(table)
            if not holds.all():
                kept = np.flatnonzero(holds)
                positions, table = positions[kept], table.take(kept)
        if len(positions):
            self._furthest = len(self._in_turn)
        return positions

    def misses(self, table: Table) -> Array:
        """The name of the first quantifier that each table misses; empty if it meets them all."""
        names = np.full(len(table.a), "", object)
        left = np.arange(len(table.a))
        for quantifier in self._in_turn:
            holds = quantifier.holds(table.take(left))
            names[left[~holds]] = quantifier.name
            left = left[holds]
        return names

    def implying(self, table: Table) -> Array:
        """The positions of the tables that may still pass with the same a and a larger b."""
        implications = (q for q in self._in_turn if Kind.IMPLICATIONAL in q.kind)
        return np.flatnonzero(np.all([q.holds(table) for q in implications], axis=0))

    def floor(self, m: Array) -> Array:
        """A value that a reaches in every true rule on at least m rows."""
        share = max(q.least_support for q in self._in_turn)
        return np.maximum(np.ceil(m * share * (1 - 1e-12)).astype(np.int64), self.base)

    def least_a(self, k: Array, m: Array) -> Array:
        """A value that a reaches in every true rule with these margins; above k if there is none.

        A longer antecedent can at best keep a and empty b. So bisection finds the smallest a for
        which the rising quantifiers hold on (a, 0, k − a, m − k).
        """
        floor = self.floor(m)
        # With an empty margin a measure can be undefined on that best table, yet not on worse ones.
        searched = (floor > 0) & (k < m)
        return self._least(floor, k, searched, lambda a, i: Table.of_margins(a, a, k[i], m[i]))

    def least_a_within(self, r: Array, m: Array) -> Array:
        """The least a of a true implication with these margins; above r if there is none."""
        return self._least(self.floor(m), r, r > 0, lambda a, i: Table.of_margins(a, r[i], a, m[i]))

    def _least(
        self, floor: Array, most: Array, searched: Array, tables: Callable[[Array, Array], Table]
    ) -> Array:
        """`tables` is given values of a, and the places that they are for."""
        rising = [q for q in self._in_turn if q.rising and not q.sizing]
        low = floor.copy()
        high = np.where(searched, np.maximum(most + 1, floor), floor)
        a = low.copy()  # the floor itself is the usual answer, so it is tried first
        while rising and len(open_ := np.flatnonzero(low < high)):
            best = tables(a[open_], open_)
            holds = np.ones(len(open_), bool)
            for quantifier in rising:
                verdicts = quantifier.holds(best)
                if (holds & ~verdicts).any():
                    self._pruned_by = quantifier
                holds &= verdicts
            high[open_[holds]] = best.a[holds]
            low[open_[~holds]] = best.a[~holds] + 1
            # Next try the most, which rules out a hopeless margin at once.
            a = np.where(high > most, most, (low + high) // 2)
        return low

    def p_values(self, rules: Rules, dependable: bool) -> Array:
        """The largest among the task's tests, each on its own worst filling if secured.

        Far out in the tail χ² can be many times too small. To be `dependable` there, as a
        correction needs, it is raised to Fisher's exact value.
        """
        largest = np.zeros(len(rules))
        for quantifier in self.tests:
            tables = Table(*np.array(rules.tables))
            if self.missing == "secured":
                tables.put(rules.blurred, quantifier.worst(rules.cells)[0])
            assert quantifier.test
            largest = np.maximum(largest, quantifier.test.p_values(tables))
            if dependable and not quantifier.test.exact:
                largest = np.maximum(largest, tails.fisher_tail(tables))
        return largest

    def filled(self, cells: Array) -> Table:
        """The table that the mode shows for a rule that is not true."""
        if self.missing == "delete":
            return Table(*cells[::2, ::2, 0].reshape(4, -1))
        if self.missing == "optimistic":
            return fillings.corner(cells, fillings.BEST)
        return self.quantifiers[0].worst(cells)[0]

    def with_unknowns(self, cells: Array) -> tuple[Array, Table]:
        """The positions of the true rules among raw cells, and the table each verdict rests on."""
        if self.missing == "secured":
            return self._secured(cells)
        if self.missing == "optimistic":
            return self._optimistic(cells)
        known = self.filled(cells)
        true = self.passing(known)
        return true, known.take(true)

    def _secured(self, cells: Array) -> tuple[Array, Table]:
        alive = np.arange(cells.shape[-1])
        for quantifier in self._in_turn:
            worst = quantifier.worst(cells[..., alive])
            alive = alive[np.all([quantifier.holds(table) for table in worst], axis=0)]
        for quantifier in self._in_turn:
            if quantifier.doubt and len(alive):
                doubtful = alive[quantifier.doubt(cells[..., alive])]
                alive = np.setdiff1d(alive, self._refuted(quantifier, cells, doubtful))
        leading = self.quantifiers[0]
        tables = leading.worst(cells[..., alive])
        if leading.strength is None:
            return alive, tables[0]
        return alive, _chosen(tables, np.argmin([leading.strength(t) for t in tables], axis=0))

    def _refuted(self, quantifier: Quantifier, cells: Array, rules: Array) -> Array:
        probes = fillings.nearest_independence(cells[..., rules])
        refuted = ~np.all([quantifier.holds(probe) for probe in probes], axis=0)
        for place in np.flatnonzero(~refuted):
            tables = self._every_filling(cells[..., rules[place]], [quantifier])
            refuted[place] = not quantifier.holds(tables).all()
        return np.asarray(rules[refuted])

    def _optimistic(self, cells: Array) -> tuple[Array, Table]:
        rules = cells.shape[-1]
        possible = np.ones(rules, bool)
        tables: list[Table] = []
        for quantifier in self.quantifiers:
            if quantifier.best:
                best = quantifier.best(cells, self.base)
                possible &= np.any([quantifier.holds(table) for table in best], axis=0)
                tables += best
        passes = np.zeros(len(tables) * rules, bool)
        passes[self.passing(Table.joined(tables))] = True
        passes = passes.reshape(len(tables), rules)
        true, shown = np.asarray(passes.any(axis=0)), _chosen(tables, passes.argmax(axis=0))
        for rule in np.flatnonzero(possible & ~true):
            every = self._every_filling(cells[..., rule], self.quantifiers)
            if len(found := self.passing(every)):
                true[rule] = True
                shown.put(np.array([rule]), every.take(found[:1]))
        return np.flatnonzero(true), shown.take(true)

    def _every_filling(self, cells: Array, undecided: Sequence[Quantifier]) -> Table:
        tables = fillings.every_filling(cells, MOST_FILLINGS)
        if tables is None:
            raise refusal(
                "missing",
                f'"{self.missing}" has no formula for {" with ".join(q.name for q in undecided)}, '
                f"and a rule has over {MOST_FILLINGS:,} fillings to try. "
                'Change that quantifier, or set missing = "known".',
            )
        return tables


def _chosen(tables: list[Table], choice: Array) -> Table:
    return Table(*np.array(tables)[choice, :, np.arange(len(choice))].T)
