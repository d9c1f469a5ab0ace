"""Rules with two tables to compare.

Each table is found by a plain miner, under quantifiers of its own. Tables that share the rest of
their rule are then paired, so counting follows the tables and not their pairs. For

    Age(young) ⇒ Loan(good) in District(Praha) vs District(Brno)

each side's miner takes its set as a part of the condition, and finds `Age(young) ⇒ Loan(good) /
District(Praha)` or `… / District(Brno)`. The two agree once the sets are taken out.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import ClassVar, Generic, NamedTuple

import numpy as np

from sqlguha.arrays import Array, chunks, mix, pick, side_by_side, spread
from sqlguha.logic.findings import Comparisons
from sqlguha.logic.literals import Literal
from sqlguha.logic.rules import Columns, Hypotheses, cedent_hashes
from sqlguha.logic.tables import Table
from sqlguha.miners.base import Found, Miner, no_terms
from sqlguha.miners.inputs import Pattern
from sqlguha.miners.tabulating import Tabulating
from sqlguha.progress import LimitReached
from sqlguha.quantifiers import bounds, cellwise, custom, gains
from sqlguha.quantifiers.bounds import COMPARISONS, Compared, comparison
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.thresholds import Gate, Test

_PAIRS_AT_ONCE = 1 << 19
_BYTES_OF_RULE = 400
_BYTES_OF_CELL = 32

Cedents = dict[str, Array]
"""For each role, each rule's terms."""


class Halves(NamedTuple):
    """Candidates for one of a rule's two tables."""

    cedents: Cedents
    compared: Compared


def side_quantifiers(
    quantifiers: Mapping[str, Setting], side_names: Sequence[str], side: str
) -> dict[str, Setting]:
    """Those of one of the two sides: its own, and those that name no table."""
    of_both = (*side_names, *COMPARISONS, custom.KEY, cellwise.KEY)
    shared = {name: setting for name, setting in quantifiers.items() if name not in of_both}
    return shared | dict(_nested(quantifiers, side))


def _nested(quantifiers: Mapping[str, Setting], key: str) -> Mapping[str, Setting]:
    table = quantifiers.get(key, {})
    assert isinstance(table, Mapping)
    return table


class PairMiner(Miner[Comparisons], Generic[Found]):
    """A side is 0 or 1, for the first table or the second."""

    empty_rule_has_strength = True
    names: ClassVar[tuple[str, str]]
    """The keys of `[quantifiers]` for the two sides."""
    extensions: ClassVar[tuple[Mapping[str, str], Mapping[str, str]]]
    """For each side, what its plain miner is given in `Miner.serve`."""

    def __init__(
        self,
        pattern: Pattern,
        plain_miner: Callable[[Pattern], Tabulating[Found]],
        level: Fraction | None,
    ) -> None:
        """`level` replaces the α of the test `significance`."""
        quantifiers = [
            side_quantifiers(pattern.task.quantifiers, self.names, name) for name in self.names
        ]
        self.sides = self._serving([plain_miner(pattern.with_quantifiers(q)) for q in quantifiers])
        """The two miners that count and judge each side's tables."""
        self.finders = self.sides
        """The two that search for them. They are the same, unless a subclass replaces these."""
        first, second = self.sides
        super().__init__(pattern, first.sample, min(first.floor, second.floor), first.watch)
        self.kind = pattern.task.procedure
        self.generalised_roles = first.generalised_roles

        added = [[pattern.cedents.get(role) for role in one.values()] for one in self.extensions]
        self._sides_are_alike = quantifiers[0] == quantifiers[1] and added[0] == added[1]
        self._test = cellwise.CellTest(self._differences)
        self._gate = Gate(list(self._tests(level)))
        self.thresholds = [
            f"{name} = {{ {', '.join(side.thresholds)} }}"
            for name, side in zip(self.names, self.sides, strict=True)
        ]
        self.thresholds += [test.name for test in self._gate.tests]
        self.furthest_side = 0
        self._has_compared = False

    def _serving(self, miners: list[Tabulating[Found]]) -> list[Tabulating[Found]]:
        for miner, extensions in zip(miners, self.extensions, strict=True):
            miner.serve(self, extensions)
        return miners

    # What the two kinds of pair do differently.

    @abstractmethod
    def _marks(self, cedents: Cedents, side: int) -> Array:
        """(tables, marks): numbers that identify what this side adds to the shared cedents.

        Two tables make a pair only if they share no mark but 0.
        """

    def _shared_hashes(self, cedents: Cedents, side: int) -> list[Array]:
        """Of what the two tables of a rule have in common."""
        added = self.extensions[side].values()
        return [self._hashes(role, terms) for role, terms in cedents.items() if role not in added]

    def _differences(self, first: Array, second: Array) -> Table:
        return self.sides[0].differences(first, second)

    def _oriented(self, test: Test) -> Test:
        """A difference is the first table's value less the second's."""
        return test

    # Judging pairs.

    def _tests(self, level: Fraction | None) -> Iterator[Test]:
        """Each test takes `(first, second, ones, others)`.

        Pair i is `first.tables[ones[i]]` with `second.tables[others[i]]`.
        """
        quantifiers = self.task.quantifiers
        for kind in COMPARISONS:
            for name, setting in _nested(quantifiers, kind).items():
                yield self._oriented(comparison(kind, name, setting, self.sides[0].gauges[name]))
        formula = quantifiers.get(custom.KEY)
        if isinstance(formula, custom.Formula):
            yield _on_tables(
                f"custom = {str(formula)!r}",
                lambda first, second: formula.holds(self._named_cells(first, second)),
            )
        for test in bounds.significance(quantifiers, level, self._test):
            yield _on_tables(test.name, test.holds)

    def _named_cells(self, first: Array, second: Array) -> Columns:
        """`a1` is the first table's `a`, and so on."""
        cells = {}
        for number, tables in enumerate((first, second), 1):
            for name, values in self.sides[0].named_cells(tables).items():
                cells[f"{name}{number}"] = values
        return cells

    def _passing(self, first: Compared, second: Compared, ones: Array, others: Array) -> Array:
        """The indices, into `ones` and `others`, of the pairs of tables that pass every test."""
        if len(ones):
            self._has_compared = True
        return self._gate.passing(len(ones), lambda some: (first, second, ones[some], others[some]))

    def _judged(self, first: Halves, second: Halves, ones: Array, others: Array) -> Comparisons:
        kept = self._passing(first.compared, second.compared, ones, others)
        return self._rules(first, second, ones[kept], others[kept])

    def misses(self, tables: Array) -> Array:
        halves = np.hsplit(tables, 2)
        first, second = map(Compared, halves)
        names = self._gate.misses(len(tables), lambda places: (first, second, places, places))
        for side in 1, 0:
            of_side = self.sides[side].misses(halves[side])
            for threshold in set(of_side) - {""}:
                names[of_side == threshold] = f"{self.names[side]} = {{ {threshold} }}"
        return names

    @property
    def blocker(self) -> str:
        if self._has_compared and self._gate.tests:
            return self._gate.blocker
        side = self.furthest_side
        return f"{self.names[side]} = {{ {self.sides[side].blocker} }}"

    # Searching.

    def probes(self) -> list[Literal]:
        return self.sides[0].probes()

    def pieces(self) -> Iterator[Comparisons]:
        pieces = self.finders[0].pieces()
        empty = next(pieces)
        none = np.zeros(0, np.intp)
        yield self._rules(self._halves(empty, 0), self._halves(empty, 1), none, none)
        yield from self._with_second_tables(empty, pieces)

    def _with_second_tables(self, empty: Found, firsts: Iterator[Found]) -> Iterator[Comparisons]:
        first = self._gathered(empty, firsts)
        if not len(first):
            return
        self.furthest_side = 1
        second = first
        if not self._sides_are_alike:
            second = self._gathered(empty, self.finders[1].pieces())
        self.watch.stage("comparing")
        halves = self._halves(first, 0), self._halves(second, 1)
        for ones, others in self._pairs(halves[0].cedents, halves[1].cedents):
            yield self._judged(*halves, ones, others)

    def _gathered(self, empty: Found, pieces: Iterator[Found]) -> Found:
        held = []
        size = 0
        bytes_of_rule = _BYTES_OF_RULE + _BYTES_OF_CELL * empty.matrix().shape[1]
        for piece in pieces:
            held.append(piece)
            size += len(piece) * bytes_of_rule
            if size > self.search.memory:
                raise LimitReached(self.search.memory_limit)
        return empty.followed_by(held)

    def _halves(self, rules: Found, side: int) -> Halves:
        """A plain miner's rules, with what a side added taken out into roles of its own."""
        cedents = dict(rules.cedents)
        for role, added in self.extensions[side].items():
            terms = rules.cedents[role]
            is_shared = self.terms.role[terms] == list(self.terms.menus).index(role)
            cedents[role] = _compact(np.where(is_shared, terms, 0))
            cedents[added] = _compact(np.where(is_shared, 0, terms))
        return Halves(cedents, Compared(rules.matrix()))

    def _pairs(self, first: Cedents, second: Cedents) -> Iterator[tuple[Array, Array]]:
        """In portions, the places of a first and a second table that make a rule together."""
        wanted = np.sum(self._shared_hashes(first, 0), axis=0)
        offered = np.sum(self._shared_hashes(second, 1), axis=0)
        order = np.argsort(offered)
        starts = np.searchsorted(offered[order], wanted, "left")
        partners = np.searchsorted(offered[order], wanted, "right") - starts
        first_marks = self._marks(first, 0)
        second_marks = self._marks(second, 1)
        for span in chunks(partners, _PAIRS_AT_ONCE):
            self.watch.portion(span.start / len(starts), span.stop / len(starts))
            ones, sorted_others = spread(starts[span], partners[span])
            ones = ones + span.start
            others = order[sorted_others]
            differ = np.ones(len(ones), bool)
            for first_mark in first_marks.T:
                mark = first_mark[ones]
                for second_mark in second_marks.T:
                    differ &= (mark != second_mark[others]) | (mark == 0)
            yield ones[differ], others[differ]

    def _hashes(self, role: str, terms: Array, numbers: Sequence[int] | None = None) -> Array:
        """(rules,): a hash of each cedent.

        `numbers` stand in for the literals, so those of their attributes give a hash of these.
        """
        if numbers is None:
            numbers = range(1, len(self.terms.literal_list) + 1)
        of_term = mix(np.array([0, *numbers], np.uint64))[self.terms.literals].sum(axis=1)
        return cedent_hashes(role, of_term, terms)

    def _cedents(self, first: Cedents, second: Cedents, ones: Array, others: Array) -> Cedents:
        cedents = {role: pick(terms, ones) for role, terms in first.items()}
        for role in self.extensions[1].values():
            cedents[role] = pick(second[role], others)
        return cedents

    def _rules(self, first: Halves, second: Halves, ones: Array, others: Array) -> Comparisons:
        cedents = self._cedents(first.cedents, second.cedents, ones, others)
        return self._with_tables(
            cedents, first.compared.tables[ones], second.compared.tables[others]
        )

    def _with_tables(self, cedents: Cedents, first: Array, second: Array) -> Comparisons:
        return Comparisons(
            self.terms.literal_list,
            self.terms.literals,
            cedents,
            kind=self.kind,
            subjects=self.sides[0].subjects,
            label=self.sides[0].label,
            first=first,
            second=second,
        )

    # Counting given rules.

    def retried(self, rules: Hypotheses) -> tuple[Array, Comparisons]:
        true, counted = self._counted_anew(dict(rules.cedents))
        return true, self.completed(counted)

    def _counted_anew(self, cedents: Cedents) -> tuple[Array, Comparisons]:
        """Whether each of some rules is true, and the rules with their tables."""
        first, second = self._both_tables(cedents, no_terms(len(cedents["condition"])))
        both = np.intersect1d(self.sides[0].passes(first), self.sides[1].passes(second))
        kept = self._passing(Compared(first), Compared(second), both, both)
        true = np.zeros(len(first), bool)
        true[both[kept]] = True
        return true, self._with_tables(cedents, first, second)

    def _both_tables(self, cedents: Cedents, within: Array) -> tuple[Array, Array]:
        """On the rows where the formulas `within` are true."""
        return self._table(0, cedents, within), self._table(1, cedents, within)

    def _shared(self, cedents: Cedents) -> Cedents:
        added = {role for extensions in self.extensions for role in extensions.values()}
        return {role: terms for role, terms in cedents.items() if role not in added}

    def _table(self, side: int, cedents: Cedents, within: Array) -> Array:
        plain = self._shared(cedents)
        for role, added in self.extensions[side].items():
            plain[role] = side_by_side(plain[role], cedents[added])
        return self.sides[side].tables_of(plain, side_by_side(self._within(side, cedents), within))

    def _within(self, side: int, cedents: Cedents) -> Array:
        """Formulas for the rows that a side's table may count."""
        return no_terms(len(cedents["condition"]))

    # Generalising.

    def improves(self, rules: Comparisons, general: Mapping[str, Array], within: Array) -> Array:
        def gap(tables: Array) -> Array:
            return self.sides[0].gap(*np.hsplit(tables, 2))

        others = self._general_tables(general, within)
        return bounds.exceeds(gap, np.hstack([rules.first, rules.second]), np.hstack(others))

    def improvement_p_values(
        self, rules: Comparisons, general: Mapping[str, Array], within: Array
    ) -> Array:
        own = rules.first, rules.second
        if (narrowing := self.narrowing(rules, general)) is not None:
            own = self._general_tables(general, narrowing)
        first, second = self._general_tables(general, within)
        rest = first - own[0], second - own[1]
        return gains.of_gaps(self._differences(*own), self._differences(*rest))

    def _general_tables(self, general: Mapping[str, Array], within: Array) -> tuple[Array, Array]:
        with self.sides[0].repeating(), self.sides[1].repeating():
            return self._both_tables(dict(general), within)

    # Measuring.

    def measure(self, tables: Array, name: str) -> Array:
        """`name` is `gap`, or a measure of one table followed by its number."""
        halves = np.hsplit(tables, 2)
        if name == "gap":
            return self.sides[0].gap(*halves)
        return self.sides[0].measure(halves[int(name[-1]) - 1], name[:-1])

    def sizes(self, tables: Array) -> Array:
        first, second = np.hsplit(tables, 2)
        return np.asarray(self.sides[0].sizes(first) + self.sides[0].sizes(second))

    def completed(self, rules: Comparisons) -> Comparisons:
        side = self.sides[0]
        if cellwise.KEY in self.task.quantifiers:
            rules = replace(rules, p_value=self._test.p_values(rules.first, rules.second))
        if not len(rules):
            return rules
        rules = replace(rules, gap=side.gap(rules.first, rules.second))
        if not side.subjects:  # the views work out the measures of four-fold tables
            return rules
        return replace(
            rules,
            first_measures={name: side.measure(rules.first, name) for name in side.gauges},
            second_measures={name: side.measure(rules.second, name) for name in side.gauges},
        )

    def for_storing(self, rules: Comparisons) -> Comparisons:
        width = self.sides[0].width
        return replace(rules, first=rules.first[:, :width], second=rules.second[:, :width])


def _on_tables(name: str, holds: Callable[[Array, Array], Array]) -> Test:
    def holds_of_pairs(first: Compared, second: Compared, ones: Array, others: Array) -> Array:
        return holds(first.tables[ones], second.tables[others])

    return Test(name, holds_of_pairs)


def _compact(terms: Array) -> Array:
    terms = np.sort(terms, axis=1)
    return np.asarray(terms[:, terms.any(axis=0)])
