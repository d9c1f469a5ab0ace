"""Sorting true rules into prime ones and those that follow, in one step, from a simpler one.

Each deduction is run backwards: from a rule's hash it works out the hash of the premise that would
give it, and looks that up among the true rules.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from sqlguha.arrays import Array, Index, group_rows, mix, pick
from sqlguha.deduction.meanings import Meanings
from sqlguha.logic.deductions import Deductions, Law
from sqlguha.logic.rules import ROLES, Hypotheses, Rules, cedent_hashes, term_hashes
from sqlguha.quantifiers.judge import Missing

Fingerprints = Callable[[Sequence[Array]], list[Array]]
"""Gives cedents the same number if they have the same value on every row."""
_ANTECEDENT, _SUCCEDENT, _ = ROLES


def simplest_first(rules: Hypotheses, meanings: Meanings) -> Array:
    """Fewer literals; then a shorter succedent, fewer categories, fewer negations, found first."""
    literals = np.minimum(meanings.sizes, 1)

    def total(of_literal: Array) -> Array:
        return np.asarray(sum(rules.summed(of_literal, role) for role in rules.cedents))

    marks = [total(literals), rules.summed(literals, _SUCCEDENT)]
    marks += [total(meanings.sizes), total(meanings.negations)]
    numbers, distinct = group_rows(np.array(marks).T)
    return np.argsort(numbers.astype(np.min_scalar_type(len(distinct))), kind="stable")


def primes(
    found: Rules,
    laws: frozenset[Law],
    meanings: Meanings,
    missing: Missing,
    fingerprints: Fingerprints,
) -> tuple[Rules, Deductions]:
    """A rule follows by `MODIFIED_EQUIVALENCE` from the succedent in its figure `shadow`."""
    figures = dict(found.figures)
    shadow = figures.pop("shadow", np.zeros(len(found), np.int32))
    order = simplest_first(found, meanings)
    rules = replace(found, figures=figures).take(order)
    steps = _Steps(rules, meanings, missing)
    steps.respelling()
    improving = [
        (np.full(len(literals), ROLES.index(role)), premises, literals, kinds)
        for role in (_ANTECEDENT, _SUCCEDENT)
        for premises, literals, kinds in steps.improvement(
            role, Law.STRICT in laws and (role == _ANTECEDENT or Law.SYMMETRY in laws)
        )
    ]
    if Law.MODIFICATION in laws:
        steps.modification()
    if Law.SYMMETRY in laws:
        steps.symmetry()
    steps.equivalence(fingerprints)
    steps.shadowing(shadow[order])
    prime = steps.premise
    while (prime[prime] != prime).any():
        prime = prime[prime]
    left_out = Hypotheses(rules.literals, rules.terms, rules.cedents).with_figures(
        law=steps.law, premise_key=rules.keys[steps.premise], prime_key=rules.keys[prime]
    )
    rows = np.hstack([np.zeros((4, 0), np.int64), *improving])
    role, premise, literal, law = group_rows(rows[:, steps.law[rows[1]] == 0].T)[1].T.copy()
    columns = {"rule_key": rules.keys[premise], "role_no": role, "literal_no": literal, "law": law}
    deductions = Deductions(laws, left_out.take(np.flatnonzero(steps.law)), columns)
    return rules.take(np.flatnonzero(steps.law == 0)), deductions


class _Steps:
    """The rules are in order of simplicity, so a premise must come before its conclusion."""

    def __init__(self, rules: Rules, meanings: Meanings, missing: Missing) -> None:
        self._rules, self._meanings, self._missing = rules, meanings, missing
        self._shares = {r: cedent_hashes(r, meanings.sums, t) for r, t in rules.cedents.items()}
        self._hashes: Array = np.sum(list(self._shares.values()), axis=0)
        self._index = Index(self._hashes)
        self._lengths = np.count_nonzero(rules.terms, axis=1)
        self.premise = np.arange(len(rules))
        self.law = np.zeros(len(rules), np.int8)

    def _open(self) -> Array:
        return np.flatnonzero(self.law == 0)

    def _settle(self, law: Law, rules: Array, premises: Array) -> None:
        new = (premises >= 0) & (premises < rules) & (self.law[rules] == 0)
        self.premise[rules[new]], self.law[rules[new]] = premises[new], law

    def _with_succedent(self, rules: Array, shares: Array) -> Array:
        return self._index.find(self._hashes[rules] - self._shares[_SUCCEDENT][rules] + shares)

    def respelling(self) -> None:
        self._settle(Law.EQUIVALENCE, self._open(), self._index.firsts)

    def improvement(self, role: str, strict: bool) -> Iterator[tuple[Array, Array, Array]]:
        """Yields premises, their improving literals, and the law of each."""
        extent, core = self._invariants(role)
        shares = term_hashes(role, self._meanings.sums)
        for terms in self._rules.cedents[role].T:
            rules = np.flatnonzero(self._lengths[terms] == 1)
            premises = self._index.find(self._hashes[rules] - shares[terms[rules]])
            rules, premises = rules[premises >= 0], premises[premises >= 0]
            conservative = np.all([x[rules] == x[premises] for x in extent], axis=0)
            improves = conservative | strict & np.all(
                [x[rules] == x[premises] for x in core], axis=0
            )
            self._settle(Law.CONSERVATIVE, rules[conservative], premises[conservative])
            self._settle(Law.STRICT, rules[improves], premises[improves])
            laws = np.where(conservative, Law.CONSERVATIVE, Law.STRICT)[improves]
            yield premises[improves], self._rules.terms[terms[rules[improves]], 0], laws

    def _invariants(self, role: str) -> tuple[list[Array], list[Array]]:
        """Counts that a further conjunct leaves alone if it is conservative, and if it is strict.

        A conjunct can only take rows away, so equal counts mean equal rows.
        """
        rules, missing = self._rules, self._missing
        a, b, c, d = rules.tables
        table = rules.tables if role == _ANTECEDENT else type(rules.tables)(a, c, b, d)
        if missing == "known":  # an equal m means that the conjunct has no blank among the rows
            return [table.r, table.m], [table.a, table.m]
        if missing == "false" or not len(rules.blurred):
            return [table.r], [table.a]
        cells = rules.cells.sum(axis=2)
        cells = cells if role == _ANTECEDENT else cells.swapaxes(0, 1)

        def rows(own: int, other: int) -> Array:
            """Rows on which each cedent has one of the first so many of the values 1, X and 0."""
            counts = (table.r if other == 3 else table.a).copy()
            counts[rules.blurred] = cells[:own, :other].sum(axis=(0, 1))
            return counts

        core = {"secured": [rows(1, 2)], "optimistic": [rows(2, 2)]}
        return [rows(1, 3), rows(2, 3)], core.get(missing, [table.a, table.c, table.m])

    def modification(self) -> None:
        meanings, succedents = self._meanings, self._rules.cedents[_SUCCEDENT]
        shares = term_hashes(_SUCCEDENT, meanings.sums)
        for column in succedents.T:
            rules = self._open()
            rest = self._shares[_SUCCEDENT][rules] - shares[column[rules]]
            for places, sums in meanings.stronger(column[rules]):
                stronger = rest[places] + term_hashes(_SUCCEDENT, sums)
                premises = self._with_succedent(rules[places], stronger)
                if self._missing == "known":  # a disjunct with blanks takes rows away
                    m = self._rules.tables.m
                    premises[m[premises] != m[rules[places]]] = -1
                self._settle(Law.MODIFICATION, rules[places], premises)
        # φ ∧ L ⇒ ψ gives φ ⇒ ψ ∨ ¬L.
        term = succedents.sum(axis=1) * (np.count_nonzero(succedents, axis=1) == 1)
        for literals in self._rules.terms.T:
            rules = np.flatnonzero(
                (self.law == 0) & (self._lengths[term] > 1) & (literals[term] > 0)
            )
            literal = literals[term[rules]]
            moved = term_hashes(_ANTECEDENT, meanings.opposites[literal])
            moved += term_hashes(_SUCCEDENT, meanings.sums[term[rules]] - meanings.hashes[literal])
            self._settle(Law.MODIFICATION, rules, self._with_succedent(rules, moved))

    def symmetry(self) -> None:
        rules, cedents = self._open(), self._rules.cedents
        mirrored = self._shares["condition"][rules]
        for role, other in (_ANTECEDENT, _SUCCEDENT), (_SUCCEDENT, _ANTECEDENT):
            mirrored += cedent_hashes(role, self._meanings.sums, pick(cedents[other], rules))
        self._settle(Law.SYMMETRY, rules, self._index.find(mirrored))

    def equivalence(self, fingerprints: Fingerprints) -> None:
        """Only rules that agree in their table and their other cedents are worth comparing."""
        tables = np.zeros(len(self.law), np.uint64)
        for cell in self._rules.tables:
            tables = mix(tables + cell.astype(np.uint64))
        asked = []
        for role, terms in self._rules.cedents.items():
            if not terms.shape[1]:
                continue
            group = tables + self._hashes - self._shares[role]
            first, wanted = Index(group).firsts, np.zeros(len(group), bool)
            wanted[first[(self.law == 0) & (first < np.arange(len(group)))]] = True
            if len(rules := np.flatnonzero(wanted[first])):
                asked.append((rules, group[rules], *group_rows(pick(terms, rules))))
        found = fingerprints([distinct for *_, distinct in asked]) if asked else []
        for (rules, group, numbers, _), prints in zip(asked, found, strict=True):
            self._settle(Law.EQUIVALENCE, rules, rules[Index(group + prints[numbers]).firsts])

    def shadowing(self, shadow: Array) -> None:
        rules = np.flatnonzero(shadow)
        shares = term_hashes(_SUCCEDENT, self._meanings.sums[shadow[rules]])
        self._settle(Law.MODIFIED_EQUIVALENCE, rules, self._with_succedent(rules, shares))
