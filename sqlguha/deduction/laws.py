"""The deduction rules, and which of them hold for a task."""

from sqlguha.logic.deductions import Law
from sqlguha.quantifiers.judge import Judge
from sqlguha.quantifiers.measures import Kind


def sound_laws(judge: Judge, unknowns: bool) -> frozenset[Law]:
    """A law holds for a task if it holds for all of its quantifiers."""
    quantifiers = judge.quantifiers
    # Support survives a weaker succedent as long as m stays; deleting unknowns lets m grow.
    steady = not (unknowns and judge.missing == "delete")
    holds = {
        Law.EQUIVALENCE: True,
        Law.MODIFICATION: all(
            Kind.IMPLICATIONAL in q.kind or (steady and q.sizing and q.rising) for q in quantifiers
        ),
        Law.SYMMETRY: all(Kind.SYMMETRICAL in q.kind for q in quantifiers),
        Law.CONSERVATIVE: True,
        # With a = 0, emptying b would leave most measures undefined.
        Law.STRICT: judge.base > 0 and all(q.rising or q.sizing for q in quantifiers),
    }
    return frozenset(law for law, sound in holds.items() if sound)
