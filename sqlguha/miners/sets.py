"""Pairs of tables on two sets of rows, the second of which may be all the other rows."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction

import numpy as np

from sqlguha.arrays import Array, side_by_side
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.findings import Comparisons
from sqlguha.logic.literals import View
from sqlguha.miners.base import Found, no_terms
from sqlguha.miners.inputs import Pattern
from sqlguha.miners.pairs import Cedents, Halves, PairMiner
from sqlguha.miners.tabulating import Tabulating
from sqlguha.quantifiers.bounds import Compared

SETS = ("first_set", "second_set")


class SetsMiner(PairMiner[Found]):
    """Searches for both the first set and the second.

    Under `known`, a set's table loses the rows on which the other set has a blank, so it depends
    on its partner. Such tables are found by their size alone, and are counted anew in each pair.
    """

    names = ("first", "second")
    extensions = ({"condition": "first_set"}, {"condition": "second_set"})

    def __init__(
        self,
        pattern: Pattern,
        plain_miner: Callable[[Pattern], Tabulating[Found]],
        level: Fraction | None,
    ) -> None:
        super().__init__(pattern, plain_miner, level)
        self._depend_on_partners = self.view is View.KNOWN and _have_other_blanks(pattern.cedents)
        if self._depend_on_partners:
            by_size = [pattern.with_quantifiers({"base": Decimal(s.floor)}) for s in self.sides]
            self.finders = self._serving([plain_miner(one) for one in by_size])

    def _marks(self, cedents: Cedents, side: int) -> Array:
        """One mark, the set's hash. It is never 0, so two empty sets make no pair either."""
        return np.asarray(self._hashes("set", cedents[SETS[side]]) | np.uint64(1))[:, None]

    def _judged(self, first: Halves, second: Halves, ones: Array, others: Array) -> Comparisons:
        if not self._depend_on_partners:
            return super()._judged(first, second, ones, others)
        true, rules = self._counted_anew(self._cedents(first.cedents, second.cedents, ones, others))
        return rules.take(np.flatnonzero(true))

    def _within(self, side: int, cedents: Cedents) -> Array:
        if self.view is not View.KNOWN:
            return super()._within(side, cedents)
        return self.tally.known(cedents[SETS[1 - side]], besides=cedents[SETS[side]])


class RestMiner(SetsMiner[Found]):
    """The second table is that of all rows outside the first set, and needs no search."""

    extensions = ({"condition": "first_set"}, {})

    def __init__(
        self,
        pattern: Pattern,
        plain_miner: Callable[[Pattern], Tabulating[Found]],
        level: Fraction | None,
    ) -> None:
        super().__init__(pattern, plain_miner, level)
        self.kind += " against the rest"
        self.floor = self.sides[0].floor
        self.sides[0].cedents_repeat = True

    def _with_second_tables(self, empty: Found, firsts: Iterator[Found]) -> Iterator[Comparisons]:
        for rules in firsts:
            if len(rules):
                self.furthest_side = 1
            first = self._halves(rules, 0)
            rest = self._rest(first.cedents, first.compared.tables, no_terms(len(rules)))
            second = Halves({}, Compared(rest))
            passing = self.sides[1].passes(rest)
            yield self._judged(first, second, passing, passing)

    def _within(self, side: int, cedents: Cedents) -> Array:
        return no_terms(len(cedents["condition"]))

    def _both_tables(self, cedents: Cedents, within: Array) -> tuple[Array, Array]:
        first = self._table(0, cedents, within)
        return first, self._rest(cedents, first, within)

    def _rest(self, cedents: Cedents, inside: Array, within: Array) -> Array:
        """The tables of the rows outside the first sets: those of all rows, less those `inside`.

        A row on which the set is unknown is in neither.
        """
        side = self.sides[0]
        shared = self._shared(cedents)
        sets = cedents["first_set"]
        if self.view is View.KNOWN:
            rest = side.tables_of(shared, side_by_side(self.tally.known(sets), within))
            rest[:, : side.width] -= inside[:, : side.width]
            return rest
        if self.view is not View.ABSENT and self.tally.blurred[sets].any():
            possible = self.tally.formulas(sets, View.POSSIBLE)
            inside = side.tables_of(shared, side_by_side(possible, within))
        return np.asarray(side.tables_of(shared, within) - inside)


def _have_other_blanks(cedents: Mapping[str, Cedent]) -> bool:
    """Whether one of two generated sets can have an attribute with blanks that the other lacks."""
    if "second_set" not in cedents:
        return False
    sets = [cedents[role] for role in SETS]
    attributes = {choice.attribute for cedent in sets for choice in cedent.choices}
    always_shared = len(attributes) == 1 and all(cedent.shortest for cedent in sets)
    return not always_shared and any(attribute.unknown for attribute in attributes)
