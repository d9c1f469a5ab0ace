"""Sorting true rules into prime ones and those that follow, in one step, from a simpler one.

If `A ⇒ C` is true and B holds on all of A's rows, then `A ∧ B ⇒ C` is true too, and says nothing
new. The first rule is the *premise* of the second. A rule with no premise is *prime*.

Each deduction is run backwards: from a rule's hash it works out the hash of the premise that would
give it, and looks that up among the true rules. A rule's hash is a sum with a *share* for each
term, so here the premise's hash is hash(A ∧ B ⇒ C) − share(B).
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array, Index, group_rows, mix, pick
from sqlguha.deduction.meanings import Meanings
from sqlguha.logic.deductions import Deductions, Law, LeftOut
from sqlguha.logic.rules import ROLES, Hypotheses, Rules, cedent_hashes, term_hashes
from sqlguha.logic.tables import Table
from sqlguha.quantifiers.judge import Missing

Fingerprints = Callable[[Sequence[Array]], list[Array]]
"""Gives cedents the same number if they have the same value on every row."""
_ANTECEDENT, _SUCCEDENT, _CONDITION = ROLES
_NO_LAW = 0
# Raw cells list a cedent's values in the order 1, X, 0. These say how many of them to take.
_TRUE = 1
_NOT_FALSE = 2
_WHATEVER = 3


class _Improvements(NamedTuple):
    """Literals that can be added to true rules, which stay true. Each array has one for each."""

    roles: Array
    """Places in `ROLES`."""
    premises: Array
    literals: Array
    laws: Array


class _Invariants(NamedTuple):
    """Counts, each of shape (rules,), that a further conjunct must leave alone for each law."""

    conservative: list[Array]
    strict: list[Array]


class _Lookalikes(NamedTuple):
    """Rules that agree with another in their table and in all their cedents but one."""

    rules: Array
    groups: Array
    """For each, a hash of what it agrees in."""
    cedent_of: Array
    """For each, the place of that one cedent in `cedents`."""
    cedents: Array
    """(distinct cedents, terms)"""


def simplest_first(rules: Hypotheses, meanings: Meanings) -> Array:
    """Fewer literals; then a shorter succedent, fewer categories, fewer negations, found first."""

    def total(of_literal: Array) -> Array:
        return np.asarray(sum(rules.summed(of_literal, role) for role in rules.cedents))

    one_each = np.minimum(meanings.sizes, 1)
    marks = [
        total(one_each),
        rules.summed(one_each, _SUCCEDENT),
        total(meanings.sizes),
        total(meanings.negations),
    ]
    ranks, distinct = group_rows(np.array(marks).T)
    # A narrow type lets NumPy sort by radix.
    return np.argsort(ranks.astype(np.min_scalar_type(len(distinct))), kind="stable")


def primes(
    found: Rules,
    laws: frozenset[Law],
    meanings: Meanings,
    missing: Missing,
    fingerprints: Fingerprints,
) -> tuple[Rules, Deductions]:
    """The prime rules, simplest first, and how the others follow from them."""
    rules = found.take(simplest_first(found, meanings))

    steps = _Steps(rules, meanings, missing)
    steps.respelling()
    is_strict = Law.STRICT in laws
    improvements = [
        *steps.improvement(_ANTECEDENT, is_strict),
        *steps.improvement(_SUCCEDENT, is_strict and Law.SYMMETRY in laws),
    ]
    if Law.MODIFICATION in laws:
        steps.modification()
    if Law.SYMMETRY in laws:
        steps.symmetry()
    steps.equivalence(fingerprints)
    if rules.shadow is not None:
        steps.shadowing(rules.shadow)

    is_prime = steps.law == _NO_LAW
    with_premises = LeftOut(
        rules.literals,
        rules.terms,
        rules.cedents,
        law=steps.law,
        premise_key=rules.keys[steps.premise],
        prime_key=rules.keys[_chain_ends(steps.premise)],
    )
    left_out = with_premises.take(np.flatnonzero(~is_prime))
    improving = _improving_columns(improvements, is_prime, rules.keys)
    return rules.take(np.flatnonzero(is_prime)), Deductions(laws, left_out, improving)


def _chain_ends(premise: Array) -> Array:
    """Follow each rule's premises to a prime rule, which is its own premise.

    >>> _chain_ends(np.array([0, 0, 1, 3])).tolist()
    [0, 0, 0, 3]
    """
    ends = premise
    while (ends[ends] != ends).any():
        ends = ends[ends]
    return ends


def _improving_columns(
    improvements: list[_Improvements], is_prime: Array, keys: Array
) -> dict[str, Array]:
    """The distinct improvements of prime rules, as `Deductions.improving`."""
    joined = np.hstack([np.zeros((len(_Improvements._fields), 0), np.int64), *improvements])
    of_primes = joined[:, is_prime[_Improvements(*joined).premises]]
    _, rows = group_rows(of_primes.T)
    distinct = _Improvements(*rows.T.copy())
    return {
        "rule_key": keys[distinct.premises],
        "role_no": distinct.roles,
        "literal_no": distinct.literals,
        "law": distinct.laws,
    }


class _Steps:
    """One method for each way in which a rule can follow. A rule keeps the first that applies.

    The rules are in order of simplicity, so a premise must come before its conclusion.
    """

    def __init__(self, rules: Rules, meanings: Meanings, missing: Missing) -> None:
        self._rules = rules
        self._meanings = meanings
        self._missing = missing
        self._shares = {
            role: cedent_hashes(role, meanings.sums, terms) for role, terms in rules.cedents.items()
        }
        """For each role, (rules,): its cedent's share in each hash."""
        self._hashes: Array = np.sum(list(self._shares.values()), axis=0)
        self._index = Index(self._hashes)
        self._term_lengths = np.count_nonzero(rules.terms, axis=1)
        self.premise = np.arange(len(rules))
        """(rules,): the place of each one's premise, or else its own."""
        self.law = np.full(len(rules), _NO_LAW, np.int8)
        """(rules,): the law by which each follows."""

    def _unsettled(self) -> Array:
        return np.flatnonzero(self.law == _NO_LAW)

    def _settle(self, law: Law, rules: Array, premises: Array) -> None:
        """Record that the rules follow from these premises. -1 stands for one that is not true."""
        follows = (premises >= 0) & (premises < rules) & (self.law[rules] == _NO_LAW)
        self.premise[rules[follows]] = premises[follows]
        self.law[rules[follows]] = law

    def _with_succedent(self, rules: Array, shares: Array) -> Array:
        """The places of the rules that have these shares instead of their succedents', or -1."""
        return self._index.find(self._hashes[rules] - self._shares[_SUCCEDENT][rules] + shares)

    def respelling(self) -> None:
        """`Sex(F) ⇒ ψ` gives `¬Sex(M) ⇒ ψ`. It must come first, while no rule is settled."""
        self._settle(Law.EQUIVALENCE, self._unsettled(), self._index.firsts)

    def improvement(self, role: str, strict: bool) -> Iterator[_Improvements]:
        """φ ⇒ ψ gives φ ∧ L ⇒ ψ, if L takes away no row; or, if `strict`, none from the cell a."""
        invariants = self._invariants(role)
        shares = term_hashes(role, self._meanings.sums)
        for terms in self._rules.cedents[role].T:
            rules = np.flatnonzero(self._term_lengths[terms] == 1)
            premises = self._index.find(self._hashes[rules] - shares[terms[rules]])
            is_true = premises >= 0
            rules = rules[is_true]
            premises = premises[is_true]
            is_conservative = _agree(invariants.conservative, rules, premises)
            improves = is_conservative
            if strict:
                improves = is_conservative | _agree(invariants.strict, rules, premises)
            self._settle(Law.CONSERVATIVE, rules[is_conservative], premises[is_conservative])
            self._settle(Law.STRICT, rules[improves], premises[improves])
            literals = self._rules.terms[terms[rules[improves]], 0]
            yield _Improvements(
                roles=np.full(len(literals), ROLES.index(role)),
                premises=premises[improves],
                literals=literals,
                laws=np.where(is_conservative, Law.CONSERVATIVE, Law.STRICT)[improves],
            )

    def _invariants(self, role: str) -> _Invariants:
        """A conjunct can only take rows away, so equal counts mean equal rows."""
        rules = self._rules
        # Seen from the succedent, the table and the raw cells are transposed.
        a, b, c, d = rules.tables
        table = rules.tables if role == _ANTECEDENT else Table(a, c, b, d)
        if self._missing == "known":  # an equal m means that the conjunct has no blank in the rows
            return _Invariants([table.r, table.m], [table.a, table.m])
        if self._missing == "false" or not len(rules.blurred):
            return _Invariants([table.r], [table.a])
        cells = rules.cells.sum(axis=2)  # (this cedent's values, the other's, blurred rules)
        if role != _ANTECEDENT:
            cells = cells.swapaxes(0, 1)

        def rows(this: int, other: int) -> Array:
            """The rows on which each of the two cedents has one of so many of its values."""
            counts = (table.r if other == _WHATEVER else table.a).copy()
            counts[rules.blurred] = cells[:this, :other].sum(axis=(0, 1))
            return counts

        conservative = [rows(_TRUE, _WHATEVER), rows(_NOT_FALSE, _WHATEVER)]
        if self._missing == "secured":
            return _Invariants(conservative, [rows(_TRUE, _NOT_FALSE)])
        if self._missing == "optimistic":
            return _Invariants(conservative, [rows(_NOT_FALSE, _NOT_FALSE)])
        return _Invariants(conservative, [table.a, table.c, table.m])

    def modification(self) -> None:
        self._weaker_succedent()
        self._moved_literal()

    def _weaker_succedent(self) -> None:
        """φ ⇒ ψ gives φ ⇒ ψ ∨ L, and φ ⇒ A(1) gives φ ⇒ A(1, 2)."""
        shares = term_hashes(_SUCCEDENT, self._meanings.sums)
        for terms in self._rules.cedents[_SUCCEDENT].T:
            rules = self._unsettled()
            without_term = self._shares[_SUCCEDENT][rules] - shares[terms[rules]]
            for places, sums in self._meanings.stronger(terms[rules]):
                stronger = without_term[places] + term_hashes(_SUCCEDENT, sums)
                premises = self._with_succedent(rules[places], stronger)
                if self._missing == "known":  # a disjunct with blanks takes rows away
                    m = self._rules.tables.m
                    premises[m[premises] != m[rules[places]]] = -1
                self._settle(Law.MODIFICATION, rules[places], premises)

    def _moved_literal(self) -> None:
        """φ ∧ L ⇒ ψ gives φ ⇒ ψ ∨ ¬L."""
        meanings = self._meanings
        succedents = self._rules.cedents[_SUCCEDENT]
        has_one_term = np.count_nonzero(succedents, axis=1) == 1
        term = np.where(has_one_term, succedents.sum(axis=1), 0)
        is_disjunction = self._term_lengths[term] > 1
        for literal_of_term in self._rules.terms.T:
            has_literal = literal_of_term[term] > 0
            rules = np.flatnonzero((self.law == _NO_LAW) & is_disjunction & has_literal)
            literals = literal_of_term[term[rules]]
            other_disjuncts = meanings.sums[term[rules]] - meanings.hashes[literals]
            shares = term_hashes(_ANTECEDENT, meanings.opposites[literals])
            shares += term_hashes(_SUCCEDENT, other_disjuncts)
            self._settle(Law.MODIFICATION, rules, self._with_succedent(rules, shares))

    def symmetry(self) -> None:
        """φ ⇒ ψ gives ψ ⇒ φ."""
        rules = self._unsettled()
        mirrored = self._shares[_CONDITION][rules]
        for role, other in (_ANTECEDENT, _SUCCEDENT), (_SUCCEDENT, _ANTECEDENT):
            terms = pick(self._rules.cedents[other], rules)
            mirrored += cedent_hashes(role, self._meanings.sums, terms)
        self._settle(Law.SYMMETRY, rules, self._index.find(mirrored))

    def equivalence(self, fingerprints: Fingerprints) -> None:
        """A cedent may be replaced by one that has the same value on every row.

        Only the data can tell that, so it is asked only about lookalikes.
        """
        table_hashes = np.zeros(len(self.law), np.uint64)
        for cell in self._rules.tables:
            table_hashes = mix(table_hashes + cell.astype(np.uint64))
        asked = []
        for role, terms in self._rules.cedents.items():
            if terms.shape[1]:
                groups = table_hashes + self._hashes - self._shares[role]
                rules = self._in_open_groups(groups)
                if len(rules):
                    cedent_of, cedents = group_rows(pick(terms, rules))
                    asked.append(_Lookalikes(rules, groups[rules], cedent_of, cedents))
        if not asked:
            return
        all_prints = fingerprints([alike.cedents for alike in asked])
        for alike, prints in zip(asked, all_prints, strict=True):
            firsts = Index(alike.groups + prints[alike.cedent_of]).firsts
            self._settle(Law.EQUIVALENCE, alike.rules, alike.rules[firsts])

    def _in_open_groups(self, groups: Array) -> Array:
        """The rules of each group in which some rule after the first is not settled yet."""
        firsts = Index(groups).firsts
        could_follow = (self.law == _NO_LAW) & (firsts < np.arange(len(groups)))
        starts_open_group = np.zeros(len(groups), bool)
        starts_open_group[firsts[could_follow]] = True
        return np.flatnonzero(starts_open_group[firsts])

    def shadowing(self, shadow: Array) -> None:
        """`shadow` has, for each rule, the succedent term of its premise, or 0."""
        rules = np.flatnonzero(shadow)
        shares = term_hashes(_SUCCEDENT, self._meanings.sums[shadow[rules]])
        self._settle(Law.MODIFIED_EQUIVALENCE, rules, self._with_succedent(rules, shares))


def _agree(counts: list[Array], rules: Array, premises: Array) -> Array:
    """Whether each rule has all the same counts as its premise."""
    return np.asarray(np.all([count[rules] == count[premises] for count in counts], axis=0))
