"""Counting conjunctions of terms, in any view, with a counter that knows only atoms."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Protocol, TypeVar

import numpy as np

from sqlguha.arrays import (
    Array,
    any_in_row,
    distinct_sets,
    mix,
    pick,
    side_by_side,
    translate,
    values_in,
)
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.literals import Atom, Attribute, Literal, View
from sqlguha.logic.tables import Points
from sqlguha.search.partners import Partners
from sqlguha.search.terms import Terms

Result = TypeVar("Result")


class Sampler(Protocol):
    def each(
        self, x: int, y: int, rows: Array, digest: Callable[[Points], Result]
    ) -> Iterator[tuple[Array, list[Result]]]:
        """Digest the values of two columns under the conditions that have `rows`, in groups."""


class Counter(Protocol):
    def count(self, conjunctions: Array) -> Array:
        """For each row of atoms of different attributes, the source rows on which all are true."""

    def tabulate(self, conjunctions: Array, cells: Array) -> Array:
        """Each conjunction's count with each row of `cells`, all of the same attributes."""

    def narrow(self, live: Array) -> None:
        """Promise that only these atoms will be asked for from now on."""

    def fingerprints(self, groups: Sequence[Array], rough: bool) -> list[Array]:
        """For each conjunction of disjunctions of atoms, a hash of the rows on which it is true."""

    def sampler(self, conjunctions: Array) -> Sampler: ...

    def rare_items(self) -> Array:
        """Whether each atom is the presence of an item that few baskets have."""

    def pairs(self, least: int) -> Array:
        """Two rows of attributes: the rare items that are together in `least` baskets or more."""


class Tally:
    """Counts formulas. A formula is a term read in a view, and 0 is true."""

    def __init__(
        self,
        terms: Terms,
        attributes: Sequence[Attribute],
        views: Sequence[View],
        make_counter: Callable[[Atoms], Counter],
        probes: Sequence[Literal] = (),
    ) -> None:
        """`probes` are further literals to count, each under the formula that `probe` gives."""
        self._terms, self._view = terms, views[0]
        self._partners: dict[int, Partners] = {}
        literals = terms.literal_list
        disjunctive = terms.length > 1
        in_disjunctions = set(values_in(terms.literals[disjunctive], len(literals) + 1).tolist())
        numbers: dict[Atom, int] = {}

        def number(atom: Atom) -> int:
            return numbers.setdefault(atom, len(numbers) + 1)

        self._complements = np.zeros((len(View), len(literals) + 1), np.int32)
        self._direct = direct = np.zeros((len(View), len(literals) + 1), np.int32)
        for view in views:
            for place, literal in enumerate(literals, 1):
                atom = literal.atom(view)
                direct[view, place] = number(atom)
                if place in in_disjunctions:
                    not_false = literal.atom(View.POSSIBLE) if view is View.KNOWN else atom
                    self._complements[view, place] = number(not_false.complement())
        self._guards = np.zeros((len(View), len(literals) + 1), np.int32)
        """In the view `KNOWN`, the atom "is known" of each literal whose attribute has blanks."""
        if View.KNOWN in views:
            for place, literal in enumerate(literals, 1):
                if literal.attribute.unknown:
                    self._guards[View.KNOWN, place] = number(literal.known_atom())
        guards, guard_of = np.unique(self._guards[View.KNOWN], return_inverse=True)
        self._probes = np.array([number(probe.atom(View.SURE)) for probe in probes], np.int32)
        of_term = np.where(disjunctive, 0, direct[:, terms.literals[:, 0]])
        self._atom = np.concatenate([of_term.ravel(), self._probes, guards])
        self._disjunctive = np.zeros(len(self._atom), bool)
        self._disjunctive[: of_term.size] = np.tile(disjunctive, len(View))
        first_guard = len(self._atom) - len(guards)
        self._known = np.where(guard_of, first_guard + guard_of, 0).astype(np.int32)
        """The formula of each literal's guard, or 0."""
        _, firsts, same = np.unique(self._atom, return_index=True, return_inverse=True)
        every = np.arange(len(self._atom), dtype=np.int32)
        self._canonical = np.where(self._disjunctive, every, every[firsts][same])
        """For each formula, the first with the same atom."""
        self._any_disjunction = bool(disjunctive.any())
        unknown = np.array([False, *(literal.attribute.unknown > 0 for literal in literals)])
        self.blurred = any_in_row(unknown[terms.literals])
        """Whether each term is unknown on any row."""
        rows = attributes[0].total if attributes else 0
        self.atoms = Atoms(list(numbers), [attribute.rows for attribute in attributes], rows)
        self.counter = make_counter(self.atoms)

    def formulas(self, terms: Array, view: View) -> Array:
        return terms + np.int32(view * len(self._terms)) if view else terms

    def known(self, terms: Array, besides: Array | None = None) -> Array:
        """For each row of terms, formulas that are all true where its attributes are all known.

        The attributes of the terms `besides` are left out: a conjunction names each just once.
        """
        formulas = self._guard_formulas(terms)
        if besides is not None:
            for column in self._guard_formulas(besides).T:
                formulas[formulas == column[:, None]] = 0
        formulas.sort(axis=1)
        return np.asarray(formulas[:, formulas.any(axis=0)])

    def _guard_formulas(self, terms: Array) -> Array:
        literals = self._terms.literals[terms]
        return np.asarray(self._known[literals.reshape(len(terms), prod(literals.shape[1:]))])

    def probe(self, places: Array) -> Array:
        return places + len(View) * len(self._terms)

    def narrow(self, terms: Array) -> None:
        """Promise that only these terms will be asked for from now on."""
        direct = self._atom[: len(View) * len(self._terms)].reshape(len(View), -1)[:, terms]
        complements = self._complements[:, self._terms.literals[terms[self._disjunctive[terms]]]]
        guards = self._guards[View.KNOWN, self._terms.literals[terms]]
        atoms = np.concatenate(
            [[0], direct.ravel(), complements.ravel(), guards.ravel(), self._probes]
        )
        self.counter.narrow(values_in(atoms, len(self.atoms))[1:])

    def partners(self, least: int) -> Partners | None:
        """An item of baskets is never unknown, so any view will do."""
        atoms = self._atom[self.formulas(np.arange(len(self._terms)), self._view)]
        if (
            least
            and least not in self._partners
            and (rare := self.counter.rare_items()[atoms]).any()
        ):
            item_of = np.where(rare, self.atoms.attribute[atoms], -1)
            self._partners[least] = Partners.of_items(item_of, self.counter.pairs(least))
        return self._partners.get(least)

    def sampler(self, terms: Array, view: View) -> Sampler:
        """For conjunctions of single literals."""
        return self.counter.sampler(translate(self._atom, self.formulas(terms, view)))

    def fingerprints(self, groups: Sequence[Array], view: View, rough: bool = False) -> list[Array]:
        """For rows of terms, numbers that are equal if the cedents agree on every row.

        They must agree in all three values, unless `view` leaves no unknown. In the view `KNOWN`
        a cedent is unknown wherever one of its attributes is. `rough` ones look only at a few rows.
        """
        groups_of_readings = [self._readings(terms, view) for terms in groups]
        step = len(groups_of_readings[0])
        readings = [reading for group in groups_of_readings for reading in group]
        found = self.counter.fingerprints(readings, rough)
        firsts, lasts = found[::step], found[step - 1 :: step]
        return [mix(first) + last for first, last in zip(firsts, lasts, strict=True)]

    def _readings(self, terms: Array, view: View) -> list[Array]:
        """Two-valued formulas that together fix each cedent's value on every row.

        Each has the shape (cedents, clauses, atoms of a disjunction).
        """
        literals = self._terms.literals[terms][..., : self._terms.length[terms].max(initial=1)]
        literals = np.where(literals, literals, literals[..., :1])
        if view is View.ABSENT or not self.blurred.any():
            return [self._direct[view, literals]]
        sure = self._direct[View.SURE, literals]
        if view is not View.KNOWN:
            return [sure, self._direct[View.POSSIBLE, literals]]
        guards = self._guards[view, literals].reshape(len(terms), prod(literals.shape[1:]), 1)
        widened = np.repeat(guards, sure.shape[2], axis=2)
        return [np.concatenate([sure, widened], axis=1), guards]

    def count(self, formulas: Array, repeats: bool = False) -> Array:
        """For each row of formulas, the source rows on which all are true.

        If many are likely to be `repeats` of each other, those are merged first.
        """
        return self._counted(formulas, repeats, self.counter.count)

    def tabulate(self, formulas: Array, cells: Array, repeats: bool) -> Array:
        """For each row of formulas, its count with each row of `cells`, which are probes."""
        atoms = self._probes[cells]
        return self._counted(formulas, repeats, lambda rows: self.counter.tabulate(rows, atoms))

    def _counted(self, formulas: Array, repeats: bool, count: Callable[[Array], Array]) -> Array:
        if repeats:
            numbers, distinct = distinct_sets(translate(self._canonical, formulas))
            return np.asarray(self._counted(distinct, False, count)[numbers])
        atoms = translate(self._atom, formulas)
        if not self._any_disjunction:
            return count(atoms)
        # N(φ ∧ (A ∨ B)) = N(φ) − N(φ ∧ ¬A ∧ ¬B), once for each disjunction. In the view `KNOWN`,
        # the first count keeps to the rows where A and B are known.
        owners, signs = np.arange(len(formulas)), np.ones(len(formulas), np.int8)
        for column in formulas.T:
            again = np.flatnonzero(self._disjunctive[column[owners]])
            if len(again):
                view, term = np.divmod(column[owners[again]], len(self._terms))
                negations = self._complements[view[:, None], self._terms.literals[term]]
                guards = np.zeros((len(atoms), negations.shape[1]), np.int32)
                guards[again] = self._guards[view[:, None], self._terms.literals[term]]
                atoms = np.concatenate(
                    [side_by_side(atoms, guards), side_by_side(pick(atoms, again), negations)]
                )
                owners = np.concatenate([owners, owners[again]])
                signs = np.concatenate([signs, -signs[again]])
        counts = count(atoms)
        totals = counts[: len(formulas)]
        np.add.at(totals, owners[len(totals) :], (counts.T * signs).T[len(totals) :])
        return totals
