"""Tracing a true rule that a run left out back to the prime rule from which it follows.

A run that keeps only prime rules stores, for each true rule that it counted and left out, the rule
from which that follows. Those links lead back to a prime rule. Some true rules are never counted:
if `x ⇒ y` is true, the search skips `x ⇒ y ∨ z`. For such a rule, the first link is found here.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from sqlguha.engines.local import Session
from sqlguha.engines.spelling import constant, constants
from sqlguha.errors import InputError, suggest
from sqlguha.logic.deductions import Law
from sqlguha.logic.literals import PRESENCE
from sqlguha.logic.notation import Written, read_literal, read_rule

RULE_ID = re.compile("r[0-7][0-9a-f]{15}")
_REASONS = {
    "equivalent formula": "one cedent gives way to another with the same value on every row",
    "modified implication": "an implication stays true when its succedent gets weaker",
    "symmetry": "the quantifiers do not tell the two sides apart",
    "conservative improvement": "the added literal holds wherever the rest of its cedent does",
    "strict improvement": "the added literal holds on every row that meets both sides",
}


class Step(NamedTuple):
    rule: str
    deduction: str


@dataclass(frozen=True)
class Why:
    prime_id: str | None
    """None if the rule follows from no prime rule of the run."""
    prime: str | None
    steps: list[Step]
    """From the prime rule to the one asked about. There are none if that is prime itself."""

    def __str__(self) -> str:
        if self.prime is None:
            return (
                "It follows from no stored rule: it is false in the data, or the task does not "
                "describe it, or the run stopped at a limit before it."
            )
        if not self.steps:
            return f"It is prime, and is stored as {self.prime_id}:\n  {self.prime}"
        lines = [f"It follows from the prime rule {self.prime_id}:", f"  {self.prime}"]
        for rule, deduction in self.steps:
            reasons = "; ".join(_REASONS[law] for law in deduction.split(", then "))
            lines += [f"By {deduction} ({reasons}):", f"  {rule}"]
        return "\n".join(lines)


class _Literal(NamedTuple):
    number: int
    """0 if the task does not have it."""
    attribute: str
    true_in: frozenset[str | None]
    """The categories in which it holds. None stands for a blank."""

    def implies(self, clause: "_Clause") -> bool:
        return any(
            self.attribute == other.attribute and self.true_in <= other.true_in for other in clause
        )


_Clause = list[_Literal]
"""A disjunction. A cedent is a list of them, all of which must hold."""
_Numbered = list[list[int]]
"""A cedent by the numbers of its literals, sorted so that equal cedents are equal lists."""


class _Rule(NamedTuple):
    antecedent: list[_Clause]
    succedent: list[_Clause]
    condition: list[_Clause]


class _Sibling(NamedTuple):
    """A rule that the run counted, with the antecedent and condition of the one asked about."""

    rule_id: str
    succedent: _Numbered


def _without_deductions(session: Session, run: int) -> str:
    [keep] = session.row(f"select task::json ->> 'keep' from runs where run_id = {run}")
    if keep not in ("productive", "significant"):
        return f'Run {run} left out no true rule. Only keep = "prime" does.'
    return (
        f"Run {run} keeps only {keep} rules, and has no record of the others. To see what a rule's "
        "literals add, mine again with --with keep=all, and use sqlguha show."
    )


def why(session: Session, run: int, rule: str) -> Why:
    """`rule` is a rule's id or its text."""
    [laws] = session.row(f"select laws from runs where run_id = {run}")
    if laws is None:
        raise InputError(_without_deductions(session, run))
    is_modifiable = Law.MODIFICATION.name.lower() in laws
    rule = rule.strip()
    if not RULE_ID.fullmatch(rule):
        return _of_text(session, run, rule, is_modifiable)
    answer = _traced(session, run, rule)
    if answer.prime:
        return answer
    # The run never counted that rule, but another run may tell its text.
    texts = session.rows(f"select rule from rules where rule_id = {constant(rule)} limit 1")
    if not texts:
        raise InputError(f"No run of this store has a rule {rule}. Give the rule's text instead.")
    [(text,)] = texts
    return _of_text(session, run, text, is_modifiable)


def _traced(session: Session, run: int, rule_id: str) -> Why:
    """Follow the stored links from a rule back to a prime one."""
    keys = [int(rule_id[1:], 16)]
    premise_of = f"select premise_key from guha_deductions where run_id = {run} and rule_key ="
    while premises := session.rows(f"{premise_of} {keys[0]}"):
        keys.insert(0, premises[0][0])
    ids = [f"r{key:016x}" for key in keys]
    rows = session.rows(
        "select rule, deduction from (select run_id, rule_id, rule, deduction from deductions"
        " union all select run_id, rule_id, rule, null from rules)"
        f" where run_id = {run} and rule_id in ({constants(ids)})"
        f" order by list_position([{constants(ids)}], rule_id)"
    )
    if not rows:
        return Why(None, None, [])
    prime, *steps = (Step(*row) for row in rows)
    return Why(ids[0], prime.rule, steps)


def _of_text(session: Session, run: int, text: str, is_modifiable: bool) -> Why:
    vocabulary = _Vocabulary(session, run)
    rule = vocabulary.read(text)
    siblings = _siblings(session, run, rule)
    succedent = _numbered(rule.succedent)
    for sibling in siblings:
        if sibling.succedent == succedent:
            return _traced(session, run, sibling.rule_id)
    stronger = _with_stronger_succedent(rule, siblings, vocabulary) if is_modifiable else None
    if stronger is None:
        return Why(None, None, [])
    premise = _traced(session, run, stronger.rule_id)
    steps = [*premise.steps, Step(text, "modified implication")]
    return Why(premise.prime_id, premise.prime, steps)


def _numbered(cedent: list[_Clause]) -> _Numbered:
    return sorted(sorted(literal.number for literal in clause) for clause in cedent)


def _siblings(session: Session, run: int, rule: _Rule) -> list[_Sibling]:
    """The prime ones come first."""
    columns = "run_id, rule_key, antecedent_no, succedent_no, condition_no"
    rows = session.rows(
        "with cedents as (select cedent_no, list_sort(list(literals)) as clauses from"
        " (select cedent_no, list_sort(list(literal_no)) as literals from guha_cedents"
        f" where run_id = {run} group by cedent_no, clause) group by cedent_no)"
        " select printf('r%016x', rule_key), coalesce(succ.clauses, [])"
        f" from (select {columns}, 0 as left_out from guha_rules"
        f" union all select {columns}, 1 from guha_deductions)"
        " left join cedents ante on ante.cedent_no = antecedent_no"
        " left join cedents succ on succ.cedent_no = succedent_no"
        " left join cedents cond on cond.cedent_no = condition_no"
        f" where run_id = {run} and coalesce(ante.clauses, []) = {_numbered(rule.antecedent)}"
        f" and coalesce(cond.clauses, []) = {_numbered(rule.condition)}"
        " order by left_out, rule_key"
    )
    return [_Sibling(*row) for row in rows]


def _with_stronger_succedent(
    rule: _Rule, siblings: list[_Sibling], vocabulary: "_Vocabulary"
) -> _Sibling | None:
    """The first sibling whose succedent implies the rule's, so that the rule follows from it."""
    if len(rule.succedent) != 1:
        return None
    [weaker] = rule.succedent
    implying = {
        literal.number for literal in vocabulary.literals.values() if literal.implies(weaker)
    }
    # Blanks that take rows from the rule must take them from its premise too.
    needed_attributes = vocabulary.costing_rows(rule.succedent)
    needed_attributes -= vocabulary.costing_rows(rule.antecedent + rule.condition)
    for sibling in siblings:
        if len(sibling.succedent) != 1:
            continue
        [numbers] = sibling.succedent
        if not implying.issuperset(numbers):
            continue
        if needed_attributes <= {vocabulary.literals[number].attribute for number in numbers}:
            return sibling
    return None


class _Vocabulary:
    """A run's literals, by their printed labels and by their categories."""

    def __init__(self, session: Session, run: int) -> None:
        # Where blanks count as false, they are a category, in which a negated literal holds.
        categories_of_attributes = session.rows(
            "select attribute, list(category order by position) from categories join runs"
            f" using (run_id) where run_id = {run} and (category is not null"
            " or missing = 'false' and categories.row_count > 0) group by attribute"
        )
        self._categories: dict[str, list[str | None]] = dict(categories_of_attributes)
        losing_rows = session.rows(
            f"select attribute from categories join runs using (run_id) where run_id = {run}"
            " and missing = 'known' and category is null and categories.row_count > 0"
        )
        self._costly = {attribute for (attribute,) in losing_rows}
        self.literals: dict[int, _Literal] = {}
        self._spellings: dict[Written, _Literal] = {}
        stored_literals = session.rows(
            "select literal_no, attribute, negated, max(text), list(category) from guha_literals"
            f" join guha_categories using (run_id, attribute_no, category_no) where run_id = {run}"
            " group by all"
        )
        for number, attribute, negated, text, categories in stored_literals:
            by_categories = Written(attribute, negated, frozenset(categories))
            literal = self._literal(number, by_categories)
            self.literals[number] = literal
            self._spellings[by_categories] = literal
            self._spellings[read_literal(text)] = literal

    def read(self, text: str) -> _Rule:
        cedents = []
        for written_cedent in read_rule(text):
            cedents.append([list(map(self._find, clause)) for clause in written_cedent])
        return _Rule(*cedents)

    def costing_rows(self, cedent: list[_Clause]) -> set[str]:
        """Its attributes whose blanks take rows away from a rule."""
        return {literal.attribute for clause in cedent for literal in clause} & self._costly

    def _literal(self, number: int, written: Written) -> _Literal:
        categories = frozenset(self._categories[written.attribute])
        true_in = categories - written.labels if written.negated else categories & written.labels
        return _Literal(number, written.attribute, true_in)

    def _find(self, written: Written) -> _Literal:
        if written in self._spellings:
            return self._spellings[written]
        attribute = written.attribute
        if attribute not in self._categories:
            remedy = suggest(attribute, self._categories)
            raise InputError(f"The run has no attribute {attribute!r}. {remedy}")
        labels = [label for label in self._categories[attribute] if label is not None]
        for label in written.labels.difference(labels):
            if label == PRESENCE[0]:  # the attribute stands alone, as an item would
                raise InputError(f"Give {attribute} a category, as in {attribute}({labels[0]}).")
            raise InputError(f"{attribute} has no {label!r}. {suggest(label, labels)}")
        return self._literal(0, written)
