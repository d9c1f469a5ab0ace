"""SD4ft, SDCF, SDKL and Ac4ft: one hypothesis, with two tables to compare.

Each table is found by the plain procedure, under its own quantifiers. Those that share the rest of
their rule are then paired, so counting follows the tables and not their pairs.

Under `known` there is one exception: a set's table loses the rows on which the other set has a
blank. Such tables are found by their size alone, and are counted anew and judged in each pair.
"""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from sqlguha.arrays import Array, chunks, mix, pick, side_by_side, spread
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import Literal, View
from sqlguha.logic.rules import Findings, Hypotheses, cedent_hashes
from sqlguha.miners.base import Procedure, Tabulating
from sqlguha.progress import LimitReached
from sqlguha.quantifiers import bounds, cellwise, custom
from sqlguha.quantifiers.bounds import COMPARISONS, Compared, Gate, Test, comparison, measured
from sqlguha.task import fitting
from sqlguha.task.model import Task

_PAIRS = 1 << 19
_SETS = ({"condition": "first_set"}, {"condition": "second_set"})
_CHANGES = tuple(
    {role: f"{role}_{when}" for role in ("antecedent", "succedent")} for when in ("before", "after")
)


class Twofold(Procedure[Findings]):
    def __init__(
        self,
        task: Task,
        cedents: Mapping[str, Cedent],
        make: Callable[[Task], Tabulating[Any]],
        level: Fraction | None,
    ) -> None:
        """`make` gives the plain procedure for a task with one table's quantifiers.

        `level` replaces the α of the test `significance`.
        """
        self._changes = task.procedure == "ac4ft"
        self._own = _CHANGES if self._changes else _SETS
        """For each table, the cedent that it adds to each of the plain procedure's."""
        self._names = task.kind.sides
        settings = [fitting.side_settings(task, name) for name in self._names]
        self._sides = [make(task.model_copy(update={"quantifiers": own})) for own in settings]
        self._alike = settings[0] == settings[1] and all(
            cedents.get(one) == cedents.get(other)
            for one, other in zip(*(own.values() for own in self._own), strict=True)
        )
        first, second = self._sides
        self._entangled = first.view is View.KNOWN and _sets_have_other_blanks(cedents)
        self._finders = self._sides
        if self._entangled:
            sizes = [{"base": Decimal(side.floor)} for side in self._sides]
            self._finders = [make(task.model_copy(update={"quantifiers": q})) for q in sizes]
        for side, finder, own in zip(self._sides, self._finders, self._own, strict=True):
            side.serve(self, own)
            finder.serve(self, own)
        floor = first.floor if task.second_set.rest else min(first.floor, second.floor)
        super().__init__(task, cedents, first.sample, first.view, floor, first.watch)
        self.gauges = first.gauges
        self._test = cellwise.CellTest(first.differences)
        self._gate = Gate(list(self._tests(level)))
        self._paired = False
        self.thresholds = [
            f"{name} = {{ {', '.join(side.thresholds)} }}"
            for name, side in zip(self._names, self._sides, strict=True)
        ] + [test.name for test in self._gate.tests]
        self._blocked = 0

    def _tests(self, level: Fraction | None) -> Iterator[Test]:
        settings, side = self.task.quantifiers, self._sides[0]
        for kind in COMPARISONS:
            for name, setting in settings.get(kind, {}).items():
                test = comparison(kind, name, setting, side.gauges[name])
                if self._changes:  # after against before
                    test = Test(test.name, lambda x, y, i, j, holds=test.holds: holds(y, x, j, i))
                yield test

        def holds(first: Compared, second: Compared, ones: Array, others: Array) -> Array:
            tables = enumerate((first.tables[ones], second.tables[others]), 1)
            cells = {f"{n}{i}": x for i, t in tables for n, x in side.named_cells(t).items()}
            return np.asarray(settings[custom.KEY].holds(cells))

        if custom.KEY in settings:
            yield Test(f"custom = {str(settings[custom.KEY])!r}", holds)
        for name, differ in bounds.significance(settings, level, self._test):
            yield Test(name, lambda x, y, i, j, differ=differ: differ(x.tables[i], y.tables[j]))

    def probes(self) -> list[Literal]:
        return self._sides[0].probes()

    @property
    def blocker(self) -> str:
        if self._paired and self._gate.tests:
            return self._gate.blocker
        return f"{self._names[self._blocked]} = {{ {self._sides[self._blocked].blocker} }}"

    def pieces(self) -> Iterator[Findings]:
        pieces = self._finders[0].pieces()
        empty = next(pieces)
        none, cells = np.zeros(0, np.intp), self._sides[0].cells_of(empty)
        yield self._rules(
            self._parted(empty, 0), self._parted(empty, 1), (cells, cells), none, none
        )
        if self.task.second_set.rest:
            for piece in pieces:
                yield self._with_the_rest(piece)
            return
        first = self._gathered(empty, pieces)
        if len(first):
            self._blocked = 1
            second = first if self._alike else self._gathered(empty, self._finders[1].pieces())
            yield from self._pairs(first, second)

    def _gathered(self, empty: Hypotheses, pieces: Iterator[Hypotheses]) -> Hypotheses:
        held, size = [], 0
        for piece in pieces:
            held.append(piece)
            size += len(piece) * (400 + 32 * self._sides[0].cells_of(piece).shape[1])
            if size > self.search.memory:
                raise LimitReached(self.search.memory_limit)
        return empty.followed_by(held)

    def _parted(self, found: Hypotheses, side: int) -> dict[str, Array]:
        """The task's own cedents, from the plain procedure's."""
        parted = dict(found.cedents)
        for role, added in self._own[side].items():
            terms = found.cedents[role]
            shared = self.terms.role[terms] == list(self.terms.menus).index(role)
            parted[role], parted[added] = _compact(terms * shared), _compact(terms * ~shared)
        return parted

    def _pairs(self, first: Hypotheses, second: Hypotheses) -> Iterator[Findings]:
        self.watch.stage("comparing")
        ones, others = self._parted(first, 0), self._parted(second, 1)
        tables = self._sides[0].cells_of(first), self._sides[0].cells_of(second)
        compared = Compared(tables[0]), Compared(tables[1])
        keys, wanted = self._shared(others, 1), self._shared(ones, 0)
        order = np.argsort(keys)
        starts, stops = (np.searchsorted(keys[order], wanted, end) for end in ("left", "right"))
        marks = self._marks(ones, 0), self._marks(others, 1)
        for span in chunks(stops - starts, _PAIRS):
            self.watch.portion(span.start / len(starts), span.stop / len(starts))
            i, j = spread(starts[span], (stops - starts)[span])
            i, j = i + span.start, order[j]
            differ = np.ones(len(i), bool)
            for one in marks[0].T:
                for other in marks[1].T:
                    differ &= (one[i] != other[j]) | (self._changes & (one[i] == 0))
            i, j = i[differ], j[differ]
            if self._entangled:
                cedents = {role: pick(terms, i) for role, terms in ones.items()}
                cedents["second_set"] = pick(others["second_set"], j)
                true, rules = self._counted_anew(cedents)
                yield rules.take(np.flatnonzero(true))
            else:
                yield self._judged(ones, others, compared, i, j)

    def _judged(
        self,
        ones: dict[str, Array],
        others: dict[str, Array],
        sides: tuple[Compared, Compared],
        i: Array,
        j: Array,
    ) -> Findings:
        self._paired |= len(i) > 0
        kept = self._gate.passing(len(i), lambda places: (*sides, i[places], j[places]))
        return self._rules(ones, others, (sides[0].tables, sides[1].tables), i[kept], j[kept])

    def _hashes(self, role: str, terms: Array, of_attributes: bool = False) -> Array:
        literals = self.terms.literal_list
        numbers = [
            x.attribute.number + 1 if of_attributes else n for n, x in enumerate(literals, 1)
        ]
        sums = mix(np.array([0, *numbers], np.uint64))[self.terms.literals].sum(axis=1)
        return cedent_hashes(role, sums, terms)

    def _shared(self, cedents: dict[str, Array], side: int) -> Array:
        """A hash of what the two tables of a rule have in common."""
        own = self._own[side]
        hashes = [self._hashes(r, t) for r, t in cedents.items() if r not in own.values()]
        if self._changes:
            hashes += [self._hashes(f"{r}s", cedents[added], True) for r, added in own.items()]
        return np.asarray(np.sum(hashes, axis=0))

    def _marks(self, cedents: dict[str, Array], side: int) -> Array:
        """What must differ: each changing literal, or the set as a whole."""
        added = [cedents[role] for role in self._own[side].values()]
        if self._changes:
            return np.asarray(self.terms.literals[np.hstack(added), 0])
        return self._hashes("set", added[0])[:, None]

    def _rest(self, shared: dict[str, Array], sets: Array, own: Array) -> Array:
        """The tables outside the first sets. A row whose first set is unknown is in neither."""
        side = self._sides[0]
        if self.view is View.KNOWN:
            rest = side.tables_of(shared, self.tally.known(sets))
            rest[:, : side.width] -= own[:, : side.width]
            return rest
        if self.view is not View.ABSENT and self.tally.blurred[sets].any():
            own = side.tables_of(shared, self.tally.formulas(sets, View.POSSIBLE))
        return np.asarray(side.tables_of(shared, sets[:, :0]) - own)

    def _with_the_rest(self, found: Hypotheses) -> Findings:
        (first, second), ones = self._sides, self._parted(found, 0)
        own = first.cells_of(found)
        rest = self._rest({role: ones[role] for role in found.cedents}, ones["first_set"], own)
        self._blocked |= len(found) > 0
        kept, others = second.passes(rest), {"second_set": ones["first_set"][:, :0]}
        return self._judged(ones, others, (Compared(own), Compared(rest)), kept, kept)

    def _rules(
        self,
        ones: dict[str, Array],
        others: dict[str, Array],
        tables: tuple[Array, Array],
        i: Array,
        j: Array,
    ) -> Findings:
        cedents = {role: pick(terms, i) for role, terms in ones.items()}
        cedents |= {role: pick(others[role], j) for role in self._own[1].values()}
        name = self.task.procedure + " against the rest" * self.task.second_set.rest
        literals, side = self.terms.literal_list, self._sides[0]
        found = Findings(literals, self.terms.literals, cedents, name, side.subjects, side.label)
        return found.with_figures(cells1=tables[0][i], cells2=tables[1][j])

    def retried(self, rules: Hypotheses) -> tuple[Array, Findings]:
        cedents = dict(rules.cedents)
        if self.task.second_set.rest:
            cedents["second_set"] = cedents["condition"][:, :0]
        true, found = self._counted_anew(cedents)
        return true, self.completed(found)

    def _counted_anew(self, cedents: dict[str, Array]) -> tuple[Array, Findings]:
        """Whether each of some rules is true, and the rules with their tables."""
        added = {role for own in self._own for role in own.values()}
        shared = {role: terms for role, terms in cedents.items() if role not in added}
        first = self._table(0, shared, cedents)
        if self.task.second_set.rest:
            second = self._rest(shared, cedents["first_set"], first)
        else:
            second = self._table(1, shared, cedents)
        every = np.arange(len(first))
        return self.meets(first, second), self._rules(
            cedents, cedents, (first, second), every, every
        )

    def _table(self, side: int, shared: dict[str, Array], cedents: dict[str, Array]) -> Array:
        joined = {r: side_by_side(shared[r], cedents[a]) for r, a in self._own[side].items()}
        within = cedents["condition"][:, :0]
        if self.view is View.KNOWN and not self._changes:
            sets = [cedents["first_set"], cedents["second_set"]]
            within = self.tally.known(sets[1 - side], besides=sets[side])
        return self._sides[side].tables_of(shared | joined, within)

    def meets(self, first: Array, second: Array) -> Array:
        """Whether each pair of tables meets all the quantifiers."""
        both = np.intersect1d(self._sides[0].passes(first), self._sides[1].passes(second))
        self._paired |= len(both) > 0
        compared = Compared(first), Compared(second)
        kept = self._gate.passing(len(both), lambda places: (*compared, both[places], both[places]))
        true = np.zeros(len(first), bool)
        true[both[kept]] = True
        return true

    def misses(self, tables: Array) -> Array:
        """A row holds the first table, and then the second."""
        halves = np.hsplit(tables, 2)
        compared = Compared(halves[0]), Compared(halves[1])
        names = self._gate.misses(len(tables), lambda places: (*compared, places, places))
        for side in 1, 0:
            of_side = self._sides[side].misses(halves[side])
            for threshold in set(of_side) - {""}:
                names[of_side == threshold] = f"{self._names[side]} = {{ {threshold} }}"
        return names

    def ranking(self, found: Findings, by: str) -> tuple[Array, Array]:
        side, tables = self._sides[0], [found.figures[f"cells{number}"] for number in "12"]
        size = side.gauges["n" if side.subjects else "a"].of
        values = (
            side.gap(*tables)
            if by == "gap"
            else measured(side.gauges[by[:-1]], tables[int(by[-1]) - 1])
        )
        return values, size(tables[0]) + size(tables[1])

    def completed(self, found: Findings) -> Findings:
        side = self._sides[0]
        tables = found.figures["cells1"], found.figures["cells2"]
        if cellwise.KEY in self.task.quantifiers:
            found = found.with_figures(p_value=self._test.p_values(*tables))
        if not len(found):
            return found
        measures = {
            f"{name}{number}": measured(gauge, own)
            for number, own in enumerate(tables, 1)
            for name, gauge in side.gauges.items()
        }
        return found.with_figures(gap=side.gap(*tables), **measures)

    def for_storing(self, found: Findings) -> Findings:
        width = self._sides[0].width
        return found.with_figures(**{n: found.figures[n][:, :width] for n in ("cells1", "cells2")})


def _sets_have_other_blanks(cedents: Mapping[str, Cedent]) -> bool:
    """Whether one of two generated sets can have an attribute with blanks that the other lacks."""
    if "second_set" not in cedents:
        return False
    sets = cedents["first_set"], cedents["second_set"]
    attributes = {choice.attribute for cedent in sets for choice in cedent.choices}
    always_shared = len(attributes) == 1 and all(cedent.shortest for cedent in sets)
    return not always_shared and any(attribute.unknown for attribute in attributes)


def _compact(terms: Array) -> Array:
    terms = np.sort(terms, axis=1)
    return np.asarray(terms[:, terms.any(axis=0)])
