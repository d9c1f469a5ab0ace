"""The guided search: a scout proposes candidates, and only those are counted."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import padded_matrix, stack_padded
from sqlguha.codes.sampling import Wish, sketch_of
from sqlguha.errors import Problem, listing, refusal
from sqlguha.logic.literals import Literal, View, covering_view
from sqlguha.logic.rules import Hypotheses
from sqlguha.logic.short_lists import Giveaway
from sqlguha.logic.sketch import Sketch
from sqlguha.miners.inputs import Pattern
from sqlguha.pipeline.stages import Job, Scouted
from sqlguha.procedures import registry
from sqlguha.procedures.guided import Guided
from sqlguha.progress import LimitReached
from sqlguha.scouting.aims import Aim
from sqlguha.scouting.beam import Beam, Breadth, in_order
from sqlguha.scouting.rows import Rows

SCOUTED_ROWS = 150_000
MOST_CONDITIONS = 100
_WIDTH = 100
"""Of each length, about so many candidates are proposed under one condition."""
_LEAST_WIDTH = 10
_WORK = 50_000_000
_AIMS_IN_FULL = 2
"""Further aims, such as the categories of a target, share the work of so many."""
_USUAL_LEVEL = 0.05
_GIVES_AWAY = 0.85
"""A column gives the target away if it alone accounts for so much of its variance."""
_FEWEST_TO_GIVE_AWAY = 30
_BEST = 'coefficient = "best"'
_OTHER_COEFFICIENT = 'or choose another coefficient, such as "interval".'


def problems(pattern: Pattern) -> Iterator[Problem]:
    """What keeps a task with `coefficient = "best"` from being scouted."""
    task = pattern.task
    keys = [key for key, literal in task.keyed_literals() if literal.is_best]
    if not isinstance(registry.named(task.procedure), Guided):
        served = listing(one.name for one in registry.every() if isinstance(one, Guided))
        yield Problem(keys[0], f"{_BEST} serves only {served}. Choose another coefficient.")
        return
    for key in keys:
        if not key.startswith("antecedent"):
            yield Problem(key, f"{_BEST} belongs in the antecedent. Choose another coefficient.")
    antecedent = task.antecedent
    unfit = {
        "parts": bool(antecedent.parts),
        "classes": bool(antecedent.classes),
        'connective = "or"': antecedent.connective == "or",
        "required": any(literal.required for literal in antecedent.literals),
        'role = "remaining"': any(literal.role != "basic" for literal in antecedent.literals),
        "items": any(choice.attribute.is_item for choice in pattern.cedents["antecedent"].choices),
        'keep = "prime"': task.keep == "prime",
        "drop_idle_categories": task.drop_idle_categories,
    }
    for name, is_there in unfit.items():
        if is_there:
            remedy = f"Do without that, {_OTHER_COEFFICIENT}"
            yield Problem("antecedent", f"{_BEST} does not go with {name}. {remedy}")
    succedent = pattern.cedents.get("succedent")
    if succedent and (succedent.longest > 1 or not succedent.shortest):
        yield Problem("succedent", f"{_BEST} needs just one literal here. Set length = [1, 1].")


class _Proposal(NamedTuple):
    antecedent: Sequence[Literal]
    succedent: Sequence[Literal]
    condition: Sequence[int]
    """Its terms, as the job's miner numbers them."""


def scouted(job: Job) -> Scouted:
    """If time runs out, the proposals are those so far."""
    bound = job.bound
    procedure = bound.procedure
    assert isinstance(procedure, Guided)
    bound.watch.stage("scouting")
    table = job.plan.table
    among = procedure.scouted_rows(bound.pattern)
    wish = Wish(range(len(table.codes)), SCOUTED_ROWS, True, among and among.atom(View.SURE))
    sketch = sketch_of(bound.engine, table, wish)
    idle = procedure.idle_attributes(bound.pattern, sketch) if bound.request.question else {}
    notes = [f"{attribute.name} — left out: {why}" for attribute, why in idle.items()]
    terms = job.miner.terms
    given = Hypotheses(terms.literal_list, terms.literals, {})
    proposals: list[_Proposal] = []
    explained: list[Giveaway] = []
    try:
        for condition in _conditions(job):
            within = sketch
            for term in condition:
                within = within.where(
                    within.rows_of_term(given, term, covering_view(bound.task.missing))
                )
            taken = {one.attribute for term in condition for one in given.literals_of(term)}
            aims = procedure.aims(bound.pattern, within)
            for aim in aims:
                said = {one.attribute for one in (*(aim.higher or ()), *(aim.lower or ()))}
                if said & taken:
                    continue
                choices = bound.pattern.cedents["antecedent"].choices
                choices = [one for one in choices if one.attribute not in {*taken, *said, *idle}]
                rows = Rows(within, [choice.attribute for choice in choices], aim)
                if not condition:
                    explained += _explained(rows, aim)
                signs = [sign for sign, side in _sides(aim).items() if side is not None]
                breadth = _breadth(job, sketch, len(aims), len(signs))
                beam = Beam(rows, choices, signs, breadth, bound.watch.check)
                for lead in beam.leads():
                    succedent = _sides(aim)[lead.sign] or ()
                    proposals.append(_Proposal(in_order(lead.box), succedent, condition))
    except LimitReached as limit:
        return Scouted(_numbered(job, proposals), sketch, _giveaways(explained), notes, str(limit))
    return Scouted(_numbered(job, proposals), sketch, _giveaways(explained), notes)


def _sides(aim: Aim) -> dict[int, tuple[Literal, ...] | None]:
    return {1: aim.higher, -1: aim.lower}


def _conditions(job: Job) -> list[list[int]]:
    """The terms of each."""
    conditions = []
    for portion, _ in job.miner.conditions():
        conditions += [[term for term in terms if term] for terms in portion.terms.tolist()]
        if len(conditions) > MOST_CONDITIONS:
            raise refusal(
                "condition",
                f"{_BEST} takes at most {MOST_CONDITIONS} conditions, and there are more. "
                f"Use fewer, {_OTHER_COEFFICIENT}",
            )
    return conditions


def _breadth(job: Job, sketch: Sketch, aims: int, signs: int) -> Breadth:
    bound = job.bound

    def bar(length: int) -> float:
        """A little under the square of the z-score whose normal tail is the rule's level."""
        tests = 1
        if bound.layers:
            tests = bound.layers.tests.get(length, 1) * max(1, len(bound.layers.tests))
        elif bound.task.is_corrected:
            tests = max(1, bound.candidates)
        return 2 * (math.log(tests) - math.log(_USUAL_LEVEL)) * 0.8

    longest = bound.pattern.cedents["antecedent"].longest
    width = max(_LEAST_WIDTH, _WIDTH // (aims * signs))
    work = _WORK / max(1, aims / _AIMS_IN_FULL)
    if job.plan.best:  # only so many rules are wanted, and no sieve will drop any
        wanted, _ = job.plan.best
        width = min(width, max(_LEAST_WIDTH, wanted))
    return Breadth(longest, width, work, max(1, job.miner.floor * sketch.share), bar)


def _explained(rows: Rows, aim: Aim) -> Iterator[Giveaway]:
    """How much of an aim each attribute accounts for."""
    if aim.name and rows.varies and rows.count >= _FEWEST_TO_GIVE_AWAY:
        for attribute in rows.attributes:
            yield Giveaway(attribute.name, aim.name, rows.explained(attribute))


def _giveaways(explained: list[Giveaway]) -> list[Giveaway]:
    """A target of many categories has an aim for each, and is given away if they are on average."""
    shares = defaultdict(list)
    for attribute, target, share in explained:
        shares[attribute, target].append(share)
    means = [Giveaway(*names, round(fmean(of_aims), 6)) for names, of_aims in shares.items()]
    means.sort(key=lambda one: -one.explained)
    return [one for one in means if one.explained >= _GIVES_AWAY]


def _numbered(job: Job, proposals: list[_Proposal]) -> Hypotheses:
    """Each new literal gets a term of its own, after those that the miner had."""
    terms = job.miner.terms
    shortest = job.bound.pattern.cedents["antecedent"].shortest
    distinct = {tuple(map(tuple, one)): one for one in proposals}  # two aims may lead to one rule
    proposals = [one for one in distinct.values() if len(one.antecedent) >= shortest]
    literals = list(terms.literal_list)
    number_of = {literal: number for number, literal in enumerate(literals, 1)}
    term_of: dict[Literal, int] = {}

    def term(literal: Literal) -> int:
        if literal not in number_of:
            literals.append(literal)
            number_of[literal] = len(literals)
        return term_of.setdefault(literal, len(terms) + len(term_of))

    antecedents = {literal for one in proposals for literal in one.antecedent}
    for literal in in_order(antecedents):  # a rule's text follows the order of the numbers
        term(literal)
    by_role = {
        "antecedent": [list(map(term, one.antecedent)) for one in proposals],
        "succedent": [list(map(term, one.succedent)) for one in proposals],
        "condition": [list(one.condition) for one in proposals],
    }
    cedents = {role: padded_matrix(by_role[role]) for role in job.bound.pattern.cedents}
    singles = np.array([number_of[literal] for literal in term_of], np.int32).reshape(-1, 1)
    return Hypotheses(literals, stack_padded([terms.literals, singles]), cedents)
