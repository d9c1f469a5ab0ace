"""How much counting a task describes, if nothing is pruned but rare literals."""

from collections.abc import Callable, Sequence

from sqlguha.counting.workload import Workload
from sqlguha.logic.cedents import Cedent, Choice, count_rules
from sqlguha.logic.literals import Literal


def forecast(
    cedents: Sequence[Cedent], viable: Callable[[Literal], bool]
) -> tuple[Workload, list[int]]:
    """The work, and the set of attributes whose cube is the largest."""
    in_disjunctions = {
        id(choice)
        for c in cedents
        for part in c.parts
        if part.disjunctive
        for choice in part.choices
    }

    def frequent(choice: Choice, basic: bool) -> int:
        literals = (literal for literal, flag in choice.literals.items() if flag == basic)
        return sum(id(choice) in in_disjunctions or viable(x) for x in literals)

    conjunctions = min(count_rules(cedents, frequent), 10**100)
    sets = min(count_rules(cedents, lambda choice, basic: min(1, frequent(choice, basic))), 10**100)
    common = {c.choices[0].attribute.number for c in cedents if len(c.choices) == 1 <= c.shortest}
    largest: set[int] = set()
    for cedent in reversed(cedents):
        attributes = sorted((c.attribute for c in cedent.choices), key=lambda a: -len(a.categories))
        largest.update([a.number for a in attributes if a.number not in largest][: cedent.longest])
    others = {choice.attribute.number for c in cedents for choice in c.choices} - common
    work = Workload(conjunctions, len(largest), sets, sorted(others), sorted(common))
    return work, sorted(largest)
