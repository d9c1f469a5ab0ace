"""The sieves: steps that keep some of a search's rules, whatever their procedure."""

from sqlguha.pipeline.sieves.base import Sieve
from sqlguha.pipeline.sieves.correction import Correction, WarningOfChance
from sqlguha.pipeline.sieves.holdout import Holdout
from sqlguha.pipeline.sieves.prime import Prime
from sqlguha.pipeline.sieves.productive import Productive
from sqlguha.pipeline.sieves.top import RuleLimit, Top
from sqlguha.pipeline.stages import Bound


def sieves_for(bound: Bound) -> list[Sieve]:
    """In the order in which they act, both before the search and after it."""
    task = bound.task
    sieves: list[Sieve] = []
    if task.is_corrected:
        sieves.append(Correction(bound))
    elif not task.holdout:
        sieves.append(WarningOfChance(bound))
    if task.keep == "prime":
        sieves.append(Prime(bound))
    elif task.keep != "all":
        sieves.append(Productive(bound))
    if task.top:
        sieves.append(Top(bound, task.top))
    else:
        sieves.append(RuleLimit(bound))
    if task.holdout:
        sieves.append(Holdout(bound, task.holdout))
    return sieves
