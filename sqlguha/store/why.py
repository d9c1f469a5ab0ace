"""Tracing a true rule that a run left out back to the prime rule from which it follows."""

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
            reasons = "; ".join(_REASONS[name] for name in deduction.split(", then "))
            lines += [f"By {deduction} ({reasons}):", f"  {rule}"]
        return "\n".join(lines)


class _Literal(NamedTuple):
    number: int
    """0 if the task does not have it."""
    attribute: str
    true: frozenset[str | None]
    """The categories in which it holds."""


def why(session: Session, run: int, rule: str) -> Why:
    [laws] = session.row(f"select laws from runs where run_id = {run}")
    if laws is None:
        raise InputError(f'Run {run} left out no true rule. Only keep = "prime" does.')
    if not RULE_ID.fullmatch(rule := rule.strip()):
        return _of_text(session, run, rule, Law.MODIFICATION.name.lower() in laws)
    if (answer := _traced(session, run, rule)).prime:
        return answer
    known = session.rows(f"select rule from rules where rule_id = {constant(rule)} limit 1")
    if not known:
        raise InputError(f"No run of this store has a rule {rule}. Give the rule's text instead.")
    return _of_text(session, run, known[0][0], Law.MODIFICATION.name.lower() in laws)


def _traced(session: Session, run: int, rule_id: str) -> Why:
    keys = [int(rule_id[1:], 16)]
    premise = f"select premise_key from guha_deductions where run_id = {run} and rule_key ="
    while found := session.rows(f"{premise} {keys[0]}"):
        keys.insert(0, found[0][0])
    ids = [f"r{key:016x}" for key in keys]
    rows = session.rows(
        "select rule, deduction from (select run_id, rule_id, rule, deduction from deductions"
        " union all select run_id, rule_id, rule, null from rules)"
        f" where run_id = {run} and rule_id in ({constants(ids)})"
        f" order by list_position([{constants(ids)}], rule_id)"
    )
    return (
        Why(ids[0], rows[0][0], [Step(*row) for row in rows[1:]]) if rows else Why(None, None, [])
    )


def _of_text(session: Session, run: int, text: str, modifiable: bool) -> Why:
    vocabulary = _Vocabulary(session, run)
    cedents = [[[*map(vocabulary.find, clause)] for clause in c] for c in read_rule(text)]
    antecedent, succedent, condition = (
        sorted(sorted(literal.number for literal in clause) for clause in cedent)
        for cedent in cedents
    )
    columns = "run_id, rule_key, antecedent_no, succedent_no, condition_no"
    siblings = session.rows(
        "with cedents as (select cedent_no, list_sort(list(literals)) as clauses from"
        " (select cedent_no, list_sort(list(literal_no)) as literals from guha_cedents"
        f" where run_id = {run} group by cedent_no, clause) group by cedent_no)"
        " select printf('r%016x', rule_key), coalesce(s.clauses, [])"
        f" from (select {columns}, 0 as left_out from guha_rules"
        f" union all select {columns}, 1 from guha_deductions)"
        " left join cedents a on a.cedent_no = antecedent_no"
        " left join cedents s on s.cedent_no = succedent_no"
        " left join cedents c on c.cedent_no = condition_no"
        f" where run_id = {run} and coalesce(a.clauses, []) = {antecedent}"
        f" and coalesce(c.clauses, []) = {condition} order by left_out, rule_key"
    )
    for rule_id, clauses in siblings:
        if clauses == succedent:
            return _traced(session, run, rule_id)
    # The search does not count a rule whose succedent is a weaker form of a true one.
    if modifiable and len(cedents[1]) == 1:
        allowed = {n for n, own in vocabulary.literals.items() if _implies(own, cedents[1][0])}
        at_stake = vocabulary.costing_rows(cedents[1]) - vocabulary.costing_rows(cedents[0])
        at_stake -= vocabulary.costing_rows(cedents[2])
        for rule_id, clauses in siblings:
            if len(clauses) != 1 or not allowed.issuperset(clauses[0]):
                continue
            if at_stake <= {vocabulary.literals[number].attribute for number in clauses[0]}:
                premise = _traced(session, run, rule_id)
                steps = [*premise.steps, Step(text, "modified implication")]
                return Why(premise.prime_id, premise.prime, steps)
    return Why(None, None, [])


def _implies(literal: _Literal, clause: list[_Literal]) -> bool:
    return any(literal.attribute == x.attribute and literal.true <= x.true for x in clause)


class _Vocabulary:
    """A run's literals, by their printed labels and by their categories."""

    def __init__(self, session: Session, run: int) -> None:
        self._categories = dict(
            session.rows(
                "select attribute, list(category order by position) from categories join runs"
                f" using (run_id) where run_id = {run} and (category is not null"
                " or missing = 'false' and categories.row_count > 0) group by attribute"
            )
        )
        self._costly = {
            attribute
            for (attribute,) in session.rows(
                f"select attribute from categories join runs using (run_id) where run_id = {run}"
                " and missing = 'known' and category is null and categories.row_count > 0"
            )
        }
        self.literals: dict[int, _Literal] = {}
        self._spellings: dict[Written, _Literal] = {}
        for number, attribute, negated, text, categories in session.rows(
            "select literal_no, attribute, negated, max(text), list(category) from guha_literals"
            f" join guha_categories using (run_id, attribute_no, category_no) where run_id = {run}"
            " group by all"
        ):
            written = Written(attribute, negated, frozenset(categories))
            self.literals[number] = literal = self._meaning(written)._replace(number=number)
            self._spellings |= {written: literal, read_literal(text): literal}

    def costing_rows(self, cedent: list[list[_Literal]]) -> set[str]:
        """Its attributes whose blanks take rows away from a rule."""
        return {literal.attribute for clause in cedent for literal in clause} & self._costly

    def _meaning(self, written: Written) -> _Literal:
        categories = self._categories[written.attribute]
        true = (c for c in categories if (c in written.labels) != written.negated)
        return _Literal(0, written.attribute, frozenset(true))

    def find(self, written: Written) -> _Literal:
        if written in self._spellings:
            return self._spellings[written]
        if written.attribute not in self._categories:
            remedy = suggest(written.attribute, self._categories)
            raise InputError(f"The run has no attribute {written.attribute!r}. {remedy}")
        categories = [c for c in self._categories[written.attribute] if c is not None]
        for label in written.labels.difference(categories):
            if label == PRESENCE[0]:
                name = written.attribute
                raise InputError(f"Give {name} a category, as in {name}({categories[0]}).")
            raise InputError(f"{written.attribute} has no {label!r}. {suggest(label, categories)}")
        return self._meaning(written)
