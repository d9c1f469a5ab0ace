"""Counting conjunctions of terms, in any view, with a counter that knows only atoms.

The search speaks of terms, which may be disjunctions and may be unknown on a row. A counter knows
only conjunctions of atoms, which are true or false. A *formula* is a term read in one view, and the
tally turns a conjunction of formulas into conjunctions of atoms:

- A literal is one atom. `Age(<30)` is "code 0" in the view `SURE`, and "code 0 or unknown" in the
  view `POSSIBLE`.
- A disjunction is a difference: N(φ ∧ (A ∨ B)) = N(φ) − N(φ ∧ ¬A ∧ ¬B). This holds for any sum N,
  not just for a count.

Formulas are numbered: all terms in the first view, all terms in the second, and so on. Then come
the *probes*, further literals that a procedure wants counted, and last the *guards*, each of which
says that one attribute is known. Formula 0 is true.
"""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import NamedTuple, Protocol, TypeVar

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
from sqlguha.logic.sums import Summed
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
    """All that a search knows of the data.

    `conjunctions` is a matrix with a row for each: atoms of different attributes, and zeros.
    """

    def sums(self, conjunctions: Array, summed: Sequence[Summed]) -> list[Array]:
        """For each column, its sum over the rows on which each conjunction is true.

        `ROWS` can always be asked for, and any other column that the table states.
        """

    def count(self, conjunctions: Array) -> Array:
        """The sums of `ROWS`: the source rows on which each conjunction is true."""

    def tabulate(self, conjunctions: Array, cells: Array) -> Array:
        """(conjunctions, cells): the count of each with each row of `cells`.

        Those are further conjunctions, all of the same attributes.
        """

    def narrow(self, live: Array) -> None:
        """Promise that only these atoms will be asked for from now on."""

    def fingerprints(self, groups: Sequence[Array], rough: bool) -> list[Array]:
        """For each conjunction of disjunctions of atoms, a hash of the rows on which it is true.

        Each group has the shape (conjunctions, clauses, atoms). `rough` ones may skip rows.
        """

    def sampler(self, conjunctions: Array) -> Sampler:
        """A way to the values of ranked columns on the rows of each conjunction."""

    def rare_items(self) -> Array:
        """(atoms,): whether each is the presence of an item that few baskets have."""

    def pairs(self, least: int) -> Array:
        """(2, pairs): the attributes of rare items that are together in `least` baskets or more."""


class _LiteralAtoms(NamedTuple):
    """The atoms of the literals. Each has the shape (views, literals + 1), with 0 for none."""

    direct: Array
    """True where the literal is."""
    complements: Array
    """For a literal of a disjunction: true where it is false."""
    guards: Array
    """In the view `KNOWN`, if the literal's attribute has blanks: true where it is known."""


def _literal_atoms(
    terms: Terms, views: Sequence[View], number: Callable[[Atom], int]
) -> _LiteralAtoms:
    literals = terms.literal_list
    shape = len(View), len(literals) + 1
    direct = np.zeros(shape, np.int32)
    complements = np.zeros(shape, np.int32)
    guards = np.zeros(shape, np.int32)
    disjuncts = set(values_in(terms.literals[terms.length > 1], len(literals) + 1).tolist())
    for view in views:
        for place, literal in enumerate(literals, 1):
            atom = literal.atom(view)
            direct[view, place] = number(atom)
            if place in disjuncts:
                not_false = literal.atom(View.POSSIBLE) if view is View.KNOWN else atom
                complements[view, place] = number(not_false.complement())
    if View.KNOWN in views:
        for place, literal in enumerate(literals, 1):
            if literal.attribute.unknown:
                guards[View.KNOWN, place] = number(literal.known_atom())
    return _LiteralAtoms(direct, complements, guards)


class Tally:
    """Counts and sums over conjunctions of formulas, given as a matrix with a row for each."""

    def __init__(
        self,
        terms: Terms,
        attributes: Sequence[Attribute],
        views: Sequence[View],
        make_counter: Callable[[Atoms], Counter],
        probes: Sequence[Literal] = (),
    ) -> None:
        """`probes` are further literals to count, each under the formula that `probe` gives."""
        self._terms = terms
        self._first_view = views[0]
        self._partners: dict[int, Partners] = {}
        numbers: dict[Atom, int] = {}

        def number(atom: Atom) -> int:
            return numbers.setdefault(atom, len(numbers) + 1)

        self._of_literals = _literal_atoms(terms, views, number)
        self._probes = np.array([number(probe.atom(View.SURE)) for probe in probes], np.int32)
        """(probes,): the atom of each."""
        guard_atoms, guard_of = np.unique(self._of_literals.guards[View.KNOWN], return_inverse=True)
        is_disjunction = terms.length > 1
        term_atoms = np.where(is_disjunction, 0, self._of_literals.direct[:, terms.literals[:, 0]])

        self._atom = np.concatenate([term_atoms.ravel(), self._probes, guard_atoms])
        """(formulas,): the atom of each, or 0 for a disjunction."""
        self._is_disjunction = np.zeros(len(self._atom), bool)
        """(formulas,)"""
        self._is_disjunction[: term_atoms.size] = np.tile(is_disjunction, len(View))
        self._any_disjunction = bool(is_disjunction.any())

        first_guard = len(self._atom) - len(guard_atoms)
        self._guard = np.where(guard_of, first_guard + guard_of, 0).astype(np.int32)
        """(literals + 1,): the formula of each one's guard, or 0."""

        _, first_with_atom, atom_of = np.unique(self._atom, return_index=True, return_inverse=True)
        formulas = np.arange(len(self._atom), dtype=np.int32)
        first_alike = formulas[first_with_atom][atom_of]
        self._canonical = np.where(self._is_disjunction, formulas, first_alike)
        """(formulas,): the first with the same atom."""

        has_blanks = [literal.attribute.unknown > 0 for literal in terms.literal_list]
        self.blurred = any_in_row(np.array([False, *has_blanks])[terms.literals])
        """(terms,): whether each is unknown on any row."""
        rows = attributes[0].total if attributes else 0
        self.atoms = Atoms(list(numbers), [attribute.rows for attribute in attributes], rows)
        self.counter = make_counter(self.atoms)

    def formulas(self, terms: Array, view: View) -> Array:
        """The terms, read in a view."""
        if view == 0:
            return terms  # spares a copy
        return terms + np.int32(view * len(self._terms))

    def probe(self, places: Array) -> Array:
        """The formulas of the probes at these places."""
        return places + len(View) * len(self._terms)

    def known(self, terms: Array, besides: Array | None = None) -> Array:
        """For each row of terms, formulas that are all true where its attributes are all known.

        The attributes of the terms `besides` are left out: a conjunction names each just once.
        """
        guards = self._guards_of(terms)
        if besides is not None:
            for column in self._guards_of(besides).T:
                guards[guards == column[:, None]] = 0
        guards.sort(axis=1)
        return np.asarray(guards[:, guards.any(axis=0)])

    def _guards_of(self, terms: Array) -> Array:
        """For each row of terms, a row with the guard of each of their literals."""
        literals = self._terms.literals[terms]
        return np.asarray(self._guard[literals.reshape(len(terms), prod(literals.shape[1:]))])

    def narrow(self, terms: Array) -> None:
        """Promise that only these terms will be asked for from now on."""
        term_atoms = self._atom[: len(View) * len(self._terms)].reshape(len(View), -1)
        direct = term_atoms[:, terms]
        disjuncts = self._terms.literals[terms[self._is_disjunction[terms]]]
        complements = self._of_literals.complements[:, disjuncts]
        guards = self._of_literals.guards[View.KNOWN, self._terms.literals[terms]]
        atoms = np.concatenate(
            [[0], direct.ravel(), complements.ravel(), guards.ravel(), self._probes]
        )
        self.counter.narrow(values_in(atoms, len(self.atoms))[1:])

    def partners(self, least: int) -> Partners | None:
        """Which rare items are together in `least` baskets, if there are rare items."""
        if least and least not in self._partners:
            # An item of baskets is never unknown, so any view will do.
            atoms = self._atom[self.formulas(np.arange(len(self._terms)), self._first_view)]
            is_rare = self.counter.rare_items()[atoms]
            if is_rare.any():
                item_of = np.where(is_rare, self.atoms.attribute[atoms], -1)
                self._partners[least] = Partners.of_items(item_of, self.counter.pairs(least))
        return self._partners.get(least)

    def is_always_true(self, formulas: Array) -> Array:
        """Whether each is the empty term, in any view."""
        return np.asarray((self._atom[formulas] == 0) & ~self._is_disjunction[formulas])

    def truth(self, formula: int, codes: Callable[[int], Array]) -> Array:
        """Whether any other formula is true on some rows, given each attribute's codes."""

        def of_atom(atom: int) -> Array:
            column = codes(int(self.atoms.attribute[atom]))
            return self.atoms.truth_of_one(atom, np.arange(int(column.max()) + 1))[column]

        if not self._is_disjunction[formula]:
            return of_atom(int(self._atom[formula]))
        view, term = divmod(formula, len(self._terms))
        disjuncts = self._terms.literals[term]
        negations = self._of_literals.complements[view, disjuncts]
        guards = self._of_literals.guards[view, disjuncts]
        is_false = np.all([of_atom(atom) for atom in negations.tolist() if atom], axis=0)
        return np.asarray(np.all([~is_false, *(of_atom(a) for a in guards.tolist() if a)], axis=0))

    def sampler(self, terms: Array, view: View) -> Sampler:
        """For conjunctions of single literals."""
        return self.counter.sampler(translate(self._atom, self.formulas(terms, view)))

    def fingerprints(self, groups: Sequence[Array], view: View, rough: bool = False) -> list[Array]:
        """For rows of terms, numbers that are equal if the cedents agree on every row.

        They must agree in all three values, unless `view` leaves no unknown. In the view `KNOWN`
        a cedent is unknown wherever one of its attributes is. `rough` ones look only at a few rows.
        """
        readings = []
        for terms in groups:
            readings += self._readings(terms, view)
        prints = self.counter.fingerprints(readings, rough)
        per_group = len(readings) // len(groups)  # one or two
        firsts = prints[::per_group]
        lasts = prints[per_group - 1 :: per_group]
        return [mix(first) + last for first, last in zip(firsts, lasts, strict=True)]

    def _readings(self, terms: Array, view: View) -> list[Array]:
        """Two-valued formulas that together fix each cedent's value on every row.

        Each has the shape (cedents, clauses, atoms of a disjunction).
        """
        widest = self._terms.length[terms].max(initial=1)
        literals = self._terms.literals[terms][..., :widest]
        # Atom 0 is true, so a shorter disjunction repeats its first literal instead.
        literals = np.where(literals, literals, literals[..., :1])
        direct = self._of_literals.direct
        if view is View.ABSENT or not self.blurred.any():
            return [direct[view, literals]]
        sure = direct[View.SURE, literals]
        if view is not View.KNOWN:
            return [sure, direct[View.POSSIBLE, literals]]
        guards = self._of_literals.guards[view, literals]
        guards = guards.reshape(len(terms), prod(literals.shape[1:]), 1)
        widened = np.repeat(guards, sure.shape[2], axis=2)
        return [np.concatenate([sure, widened], axis=1), guards]

    def sums(self, formulas: Array, summed: Sequence[Summed], repeats: bool = False) -> list[Array]:
        """For each column, its sum over the rows on which all of each row of formulas are true.

        If many are likely to be `repeats` of each other, those are merged first. A disjunction is
        a difference, so its sum of fractions is rounded as the sum without it is.
        """
        return self._answers(formulas, repeats, lambda atoms: self.counter.sums(atoms, summed))

    def count(self, formulas: Array, repeats: bool = False) -> Array:
        """The sums of `ROWS`: the source rows on which all of each row of formulas are true."""
        [counts] = self._answers(formulas, repeats, lambda atoms: [self.counter.count(atoms)])
        return counts

    def tabulate(self, formulas: Array, cells: Array, repeats: bool) -> Array:
        """For each row of formulas, its count with each row of `cells`, which are probes."""
        cell_atoms = self._probes[cells]

        def ask(atoms: Array) -> list[Array]:
            return [self.counter.tabulate(atoms, cell_atoms)]

        [tables] = self._answers(formulas, repeats, ask)
        return tables

    def _answers(
        self, formulas: Array, repeats: bool, ask: Callable[[Array], list[Array]]
    ) -> list[Array]:
        """`ask` takes conjunctions of atoms, and gives arrays whose first axis follows them."""
        if repeats:
            numbers, distinct = distinct_sets(translate(self._canonical, formulas))
            return [answers[numbers] for answers in self._answers(distinct, False, ask)]
        if not self._any_disjunction:
            return ask(translate(self._atom, formulas))
        expansion = self._expanded(formulas)
        return [expansion.collected(answers, len(formulas)) for answers in ask(expansion.atoms)]

    def _expanded(self, formulas: Array) -> "_Expansion":
        """N(φ ∧ (A ∨ B)) = N(φ) − N(φ ∧ ¬A ∧ ¬B), once for each disjunction.

        In the view `KNOWN`, the first sum keeps to the rows where A and B are known.
        """
        atoms = translate(self._atom, formulas)
        owners = np.arange(len(formulas))
        signs = np.ones(len(formulas), np.int8)
        for column in formulas.T:
            doubled = np.flatnonzero(self._is_disjunction[column[owners]])
            if not len(doubled):
                continue
            view, term = np.divmod(column[owners[doubled]], len(self._terms))
            disjuncts = self._terms.literals[term]
            negations = self._of_literals.complements[view[:, None], disjuncts]
            guards = np.zeros((len(atoms), negations.shape[1]), np.int32)
            guards[doubled] = self._of_literals.guards[view[:, None], disjuncts]
            atoms = np.concatenate(
                [side_by_side(atoms, guards), side_by_side(pick(atoms, doubled), negations)]
            )
            owners = np.concatenate([owners, owners[doubled]])
            signs = np.concatenate([signs, -signs[doubled]])
        return _Expansion(atoms, owners, signs)


class _Expansion(NamedTuple):
    """Conjunctions of atoms whose sums, added or subtracted, are those of rows of formulas.

    First comes one for each row of formulas, which is added. The corrections follow.
    """

    atoms: Array
    """(conjunctions, width)"""
    owners: Array
    """(conjunctions,): the row of formulas to which each belongs."""
    signs: Array
    """(conjunctions,): 1 or -1."""

    def collected(self, answers: Array, rows: int) -> Array:
        """From an answer for each conjunction to one for each of so many rows of formulas."""
        signed = (answers.T * self.signs).T
        totals = answers[:rows]
        np.add.at(totals, self.owners[rows:], signed[rows:])
        return totals
