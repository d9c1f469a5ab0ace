"""`correction = "layered"`: for how many tests each rule is charged.

Bonferroni's correction holds for any division of α that does not depend on the tests' outcomes.
Two ideas make a better division than an equal one:

- Each length of rule is a *layer* with an equal share of α, so that a million long candidates do
  not drown a hundred short ones (Webb, 2008).
- A candidate that could not pass whatever the outcome gets nothing (Tarone, 1990): one with fewer
  rows than `base`, or with too few for its p-value to reach its level.

With 40 such candidates of one literal and 700 of two, a rule of one is charged for 2 · 40 tests,
and a rule of two for 2 · 700. A guided search adds the charges of its literals.
"""

from dataclasses import replace

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.cedents import Cedent, Choice, Part, count_rules
from sqlguha.logic.layers import Layers
from sqlguha.logic.rules import ROLES
from sqlguha.miners.base import no_terms
from sqlguha.miners.inputs import Pattern
from sqlguha.pipeline.stages import Job
from sqlguha.procedures.guided import Guided
from sqlguha.search.levels import Growth, Search
from sqlguha.search.terms import Terms

_MOST_COUNTED = 1_000_000
"""So many cedents are counted, to leave out the rare ones. Pairs of items always are."""


def layers_of(job: Job) -> Layers:
    """The job's miner only tells which literals are too rare, and does not search."""
    bound = job.bound
    pattern = _without_rare_literals(job)
    role = "antecedent" if "antecedent" in pattern.cedents else "condition"
    cedent = pattern.cedents[role]

    def candidates(changed: Cedent) -> int:
        cedents = {**pattern.cedents, role: changed}
        return bound.procedure.candidates(replace(pattern, cedents=cedents))

    tests = {}
    for length in range(cedent.shortest, cedent.longest + 1):
        if described := candidates(replace(cedent, shortest=length, longest=length)):
            tests[length] = described
    if not bound.task.is_guided and tests:
        sizes = _sizes(job, role, _without_taken(pattern, role))
        for length in [length for length in sizes if length in tests and not len(sizes[length])]:
            del tests[length]
        alpha = min(bound.procedure.levels(bound.task).values())
        for_each_cedent = candidates(Cedent())
        for length in tests.keys() & sizes.keys():
            share = float(alpha) / len(tests)
            tests[length] = _testable(job, sizes[length], for_each_cedent, tests[length], share)
    families = {choice.attribute: choice.family for choice in cedent.choices if choice.family}
    return Layers(role, tests, families)


def _without_rare_literals(job: Job) -> Pattern:
    """And with each family counted by its mass."""

    def frequent(choice: Choice) -> Choice:
        literals = {one: basic for one, basic in choice.literals.items() if job.miner.viable(one)}
        mass = choice.family.mass if choice.family else 0
        return choice._replace(literals=literals, unlisted=mass)

    def of_part(part: Part) -> Part:
        if part.disjunctive:  # a rare literal can be in a frequent disjunction
            return part
        return replace(part, choices=tuple(map(frequent, part.choices)))

    pattern = job.bound.pattern
    cedents = {
        role: replace(cedent, parts=tuple(map(of_part, cedent.parts)))
        for role, cedent in pattern.cedents.items()
    }
    return replace(pattern, cedents=cedents)


def _without_taken(pattern: Pattern, role: str) -> Cedent:
    """A role's cedent without the attributes that every rule has elsewhere, such as the target."""
    taken = {
        cedent.choices[0].attribute
        for other, cedent in pattern.cedents.items()
        if other in ROLES and other != role and cedent.shortest and len(cedent.choices) == 1
    }
    cedent = pattern.cedents[role]
    parts = [
        replace(part, choices=tuple(one for one in part.choices if one.attribute not in taken))
        for part in cedent.parts
    ]
    return replace(cedent, parts=tuple(parts))


def _sizes(job: Job, role: str, cedent: Cedent) -> dict[int, Array]:
    """For each length that is quick to count, the rows of its frequent cedents, in order."""
    has_items = any(choice.attribute.is_item for choice in cedent.choices)
    longest = min(cedent.longest, 2 if has_items else 1)
    while longest < cedent.longest:
        if count_rules([replace(cedent, longest=longest + 1)]) > _MOST_COUNTED:
            break
        longest += 1
    miner = job.miner
    if longest < cedent.shortest or not miner.sample.rows:
        return {}
    terms = Terms({role: replace(cedent, longest=longest)}, miner.viable)
    tally = miner.sample.tally(terms, miner.view)

    def count(conjunctions: Array) -> Array:
        return tally.count(tally.formulas(conjunctions, miner.view))

    search = Search(terms, count, tally.partners, miner.watch, miner.search.memory)
    all_rows = np.array([miner.sample.rows])
    pieces = {length: [all_rows[:0]] for length in range(longest + 1)}
    for nodes in Growth(search, role, no_terms(1), all_rows, np.array([miner.floor])).levels():
        lengths = terms.length[nodes.terms].sum(axis=1)
        for length in np.unique(lengths).tolist():
            pieces[length].append(nodes.count[lengths == length])
    return {length: np.sort(np.concatenate(counts)) for length, counts in pieces.items()}


def _testable(job: Job, sizes: Array, for_each_cedent: int, most: int, share: float) -> int:
    """How many of a layer's candidates could pass. Its smallest cedents are left out in turn."""
    procedure = job.bound.procedure
    tests = min(most, len(sizes) * for_each_cedent)
    if not isinstance(procedure, Guided):
        return tests
    for size in np.unique(sizes).tolist():
        larger = len(sizes) - int(np.searchsorted(sizes, size, side="right"))
        fewer = max(1, min(most, larger * for_each_cedent))
        # It goes only if it would not pass even at the level that the others then get.
        if procedure.least_p_value(job.bound.pattern, job.miner, size) <= share / fewer:
            break
        tests = fewer
    return tests
