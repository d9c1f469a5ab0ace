"""How much counting a task describes, if nothing is pruned but rare literals."""

from typing import NamedTuple

from sqlguha.counting.workload import Workload
from sqlguha.logic.cedents import Cedent, Choice, count_rules
from sqlguha.pipeline.stages import Job

_BEYOND_ANY_JOB = 10**100
"""Larger counts would overflow the floats in which costs are estimated."""


class Forecast(NamedTuple):
    workload: Workload
    largest: list[int]
    """The set of attributes whose cube is the largest."""


def forecast(job: Job) -> Forecast:
    """Of a rule's first table, if it has two."""
    second_roles = job.bound.procedure.second_roles
    cedents = [one for role, one in job.bound.pattern.cedents.items() if role not in second_roles]
    parts = [part for cedent in cedents for part in cedent.parts]
    # A rare literal can still be one disjunct of a frequent term.
    in_disjunctions = {id(choice) for part in parts if part.disjunctive for choice in part.choices}

    def frequent_literals(choice: Choice, basic: bool) -> int:
        literals = [literal for literal, is_basic in choice.literals.items() if is_basic == basic]
        if id(choice) in in_disjunctions:
            return len(literals)
        return sum(map(job.miner.viable, literals))

    def at_most_one(choice: Choice, basic: bool) -> int:
        return min(1, frequent_literals(choice, basic))

    conjunctions = min(count_rules(cedents, frequent_literals), _BEYOND_ANY_JOB)
    attribute_sets = min(count_rules(cedents, at_most_one), _BEYOND_ANY_JOB)
    in_every_rule = {
        cedent.choices[0].attribute.number
        for cedent in cedents
        if len(cedent.choices) == 1 and cedent.shortest > 0
    }
    others = {choice.attribute.number for part in parts for choice in part.choices} - in_every_rule
    largest = _largest_set(cedents)
    work = Workload(
        conjunctions, len(largest), attribute_sets, sorted(others), sorted(in_every_rule)
    )
    return Forecast(work, largest)


def _largest_set(cedents: list[Cedent]) -> list[int]:
    largest: set[int] = set()
    for cedent in reversed(cedents):
        attributes = [choice.attribute for choice in cedent.choices]
        attributes.sort(key=lambda attribute: -len(attribute.categories))
        unused = [attribute.number for attribute in attributes if attribute.number not in largest]
        largest.update(unused[: cedent.longest])
    return sorted(largest)
