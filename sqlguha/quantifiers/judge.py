"""Verdicts of all of a task's quantifiers together, under each treatment of unknown values.

A rule that blanks touch has many possible tables, its fillings. It is true under `secured` if
every filling passes, and under `optimistic` if any does. Most quantifiers name the few fillings
that decide this. For the others, all fillings are tried.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from sqlguha.arrays import Array
from sqlguha.errors import refusal
from sqlguha.logic.rules import Rules
from sqlguha.logic.tables import Table
from sqlguha.quantifiers import fillings, tails
from sqlguha.quantifiers.definitions import Quantifier
from sqlguha.quantifiers.measures import Kind
from sqlguha.quantifiers.thresholds import Gate

Missing = Literal["known", "secured", "optimistic", "delete", "false"]

MOST_FILLINGS = 1_000_000
"""Where no formula decides a rule, its fillings are tried one by one, up to this many."""


class Judge:
    """Decides tables, gives the search its pruning bounds, and remembers what blocked rules."""

    def __init__(self, quantifiers: Sequence[Quantifier], missing: Missing) -> None:
        self.quantifiers = quantifiers
        self.missing = missing
        self.base = max(quantifier.least_a for quantifier in quantifiers)
        self.tests = [quantifier for quantifier in quantifiers if quantifier.test]
        """The statistical ones."""
        # Base, which ends the task's list, comes first, and the costly ones last.
        self._task_in_turn = list(reversed(quantifiers))
        self._task_in_turn.sort(key=lambda quantifier: quantifier.costly)
        self._in_turn = self._task_in_turn
        self._gate = Gate(self._in_turn)
        self._pruned_by: Quantifier | None = None

    @property
    def blocker(self) -> str:
        """The threshold that stopped the candidates that came closest to being rules."""
        if self._gate.furthest == len(self._in_turn):
            return f'missing = "{self.missing}"'
        if self._gate.furthest >= 0:
            return self._gate.blocker
        if self._pruned_by:
            return self._pruned_by.name
        floors = [
            quantifier.name
            for quantifier in self.quantifiers
            if quantifier.least_a > 1 or quantifier.least_support
        ]
        if floors:
            return " with ".join(floors)
        return self.quantifiers[-1].name

    @property
    def has_judged(self) -> bool:
        """Whether the search has brought any table this far."""
        return self._gate.furthest >= 0

    def raise_bar(self, bar: Quantifier) -> None:
        """From now on a table must pass this too, in place of any earlier bar."""
        self._in_turn = [bar, *self._task_in_turn]
        self._gate.tests = self._in_turn
        self.base = max(self.base, bar.least_a)

    def passing(self, table: Table) -> Array:
        """The positions of the tables on which every quantifier holds."""
        return self._gate.passing(len(table.a), partial(_tables_at, table))

    def misses(self, table: Table) -> Array:
        """The name of the first quantifier that each table misses; empty if it meets them all."""
        return self._gate.misses(len(table.a), partial(_tables_at, table))

    # Bounds for the search

    def implying(self, table: Table) -> Array:
        """The positions of the tables that may still pass with the same a and a larger b."""
        verdicts = [
            quantifier.holds(table)
            for quantifier in self._in_turn
            if Kind.IMPLICATIONAL in quantifier.kind
        ]
        return np.flatnonzero(np.all(verdicts, axis=0))

    def floor(self, m: Array) -> Array:
        """A value that a reaches in every true rule on at least m rows."""
        share = max(quantifier.least_support for quantifier in self._in_turn)
        by_support = np.ceil(m * share * (1 - 1e-12)).astype(np.int64)
        return np.maximum(by_support, self.base)

    def least_a(self, k: Array, m: Array) -> Array:
        """A value that a reaches in every true rule with these margins; above k if there is none.

        A longer antecedent can at best keep a and empty b. So bisection finds the smallest a for
        which the rising quantifiers hold on (a, 0, k − a, m − k).
        """

        def without_b(a: Array, places: Array) -> Table:
            return Table.of_margins(a, a, k[places], m[places])

        floor = self.floor(m)
        # With an empty margin a measure can be undefined on that best table, yet not on worse ones.
        searched = (floor > 0) & (k < m)
        return self._bisect(floor, k, searched, without_b)

    def least_a_within(self, r: Array, m: Array) -> Array:
        """The least a of a true implication with these margins; above r if there is none."""

        def without_c(a: Array, places: Array) -> Table:
            return Table.of_margins(a, r[places], a, m[places])

        return self._bisect(self.floor(m), r, r > 0, without_c)

    def _bisect(
        self, floor: Array, most: Array, searched: Array, tables: Callable[[Array, Array], Table]
    ) -> Array:
        """The least a from `floor` to `most` whose table passes; `floor` where not `searched`.

        `tables` is given values of a, and the places that they are for.
        """
        rising = [
            quantifier
            for quantifier in self._in_turn
            if quantifier.rising and not quantifier.sizing
        ]
        low = floor.copy()
        if not rising:
            return low
        high = np.where(searched, np.maximum(most + 1, floor), floor)
        a = low.copy()  # the floor itself is the usual answer, so it is tried first
        while len(undecided := np.flatnonzero(low < high)):
            tried = tables(a[undecided], undecided)
            holds = np.ones(len(undecided), bool)
            for quantifier in rising:
                verdicts = quantifier.holds(tried)
                if (holds & ~verdicts).any():
                    self._pruned_by = quantifier
                holds &= verdicts
            high[undecided[holds]] = tried.a[holds]
            low[undecided[~holds]] = tried.a[~holds] + 1
            # Next try the most, which rules out a hopeless margin at once.
            a = np.where(high > most, most, (low + high) // 2)
        return low

    # Rules that blanks touch

    def p_values(self, rules: Rules, dependable: bool) -> Array:
        """The largest among the task's tests, each on its own worst filling if secured.

        Far out in the tail χ² can be many times too small. To be `dependable` there, as a
        correction needs, it is raised to Fisher's exact value.
        """
        largest = np.zeros(len(rules))
        for quantifier in self.tests:
            tables = Table(*np.array(rules.tables))  # a copy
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
            return fillings.without_unknowns(cells)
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
        true = np.arange(cells.shape[-1])
        for quantifier in self._in_turn:
            worst = quantifier.worst(cells[..., true])
            true = true[_holds_on_all(quantifier, worst)]
        for quantifier in self._in_turn:
            if quantifier.doubt and len(true):
                doubtful = true[quantifier.doubt(cells[..., true])]
                true = np.setdiff1d(true, self._refuted(quantifier, cells, doubtful))
        # The table that is shown is the one on which the first quantifier comes closest to failing.
        leading = self.quantifiers[0]
        worst = leading.worst(cells[..., true])
        if leading.strength is None:
            return true, worst[0]
        weakest = np.argmin([leading.strength(table) for table in worst], axis=0)
        return true, _chosen(worst, weakest)

    def _refuted(self, quantifier: Quantifier, cells: Array, rules: Array) -> Array:
        """Those of the rules that fail on some filling. The likeliest to fail are tried first."""
        refuted = ~_holds_on_all(quantifier, fillings.nearest_independence(cells[..., rules]))
        for place in np.flatnonzero(~refuted):
            tables = self._every_filling(cells[..., rules[place]], [quantifier])
            refuted[place] = not quantifier.holds(tables).all()
        return np.asarray(rules[refuted])

    def _optimistic(self, cells: Array) -> tuple[Array, Table]:
        rule_count = cells.shape[-1]
        possible = np.ones(rule_count, bool)
        hopeful: list[Table] = []
        for quantifier in self.quantifiers:
            if quantifier.best:
                best = quantifier.best(cells, self.base)
                possible &= np.any([quantifier.holds(table) for table in best], axis=0)
                hopeful += best

        # A filling that is best for one quantifier mostly passes the others too.
        passes = np.zeros((len(hopeful), rule_count), bool)
        passes.flat[self.passing(Table.joined(hopeful))] = True
        true = np.asarray(passes.any(axis=0))
        shown = _chosen(hopeful, passes.argmax(axis=0))

        for rule in np.flatnonzero(possible & ~true):
            every = self._every_filling(cells[..., rule], self.quantifiers)
            passed = self.passing(every)
            if len(passed):
                true[rule] = True
                shown.put(np.array([rule]), every.take(passed[:1]))
        return np.flatnonzero(true), shown.take(true)

    def _every_filling(self, cells: Array, undecided: Sequence[Quantifier]) -> Table:
        tables = fillings.every_filling(cells, MOST_FILLINGS)
        if tables is None:
            names = " with ".join(quantifier.name for quantifier in undecided)
            raise refusal(
                "missing",
                f'"{self.missing}" has no formula for {names}, '
                f"and a rule has over {MOST_FILLINGS:,} fillings to try. "
                'Change that quantifier, or set missing = "known".',
            )
        return tables


def _tables_at(table: Table, places: Array) -> list[Table]:
    if len(places) == len(table.a):
        return [table]
    return [table.take(places)]


def _holds_on_all(quantifier: Quantifier, tables: list[Table]) -> Array:
    return np.asarray(np.all([quantifier.holds(table) for table in tables], axis=0))


def _chosen(tables: list[Table], choice: Array) -> Table:
    """For each rule, its table in the entry of the list that `choice` gives."""
    stacked: Array = np.array(tables)  # of shape (entries, 4, rules)
    return Table(*stacked[choice, :, np.arange(len(choice))].T)
