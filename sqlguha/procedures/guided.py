"""What a procedure adds if its antecedents can have `coefficient = "best"`."""

from abc import abstractmethod

from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.sketch import Sketch
from sqlguha.miners.inputs import Pattern
from sqlguha.procedures.base import Procedure, SomeMiner
from sqlguha.scouting.aims import Aim


class Guided(Procedure):
    """The scout's proposals go to its miner's `retried`, and then through the usual sieves."""

    drafts_guided = True
    """Its drawn-up tasks are guided, too."""

    @abstractmethod
    def aims(self, pattern: Pattern, sketch: Sketch) -> list[Aim]:
        """What to look for. The sketch has every attribute and metric column, under a condition."""

    def scouted_rows(self, pattern: Pattern) -> Literal | None:
        """True on the only rows that matter, so that a sample of a large table has no others."""
        return None

    def idle_attributes(self, pattern: Pattern, sketch: Sketch) -> dict[Attribute, str]:
        """Those that a drawn-up task leaves out, as their rules would be trivial; with why."""
        return {}

    def least_p_value(self, pattern: Pattern, miner: SomeMiner, group: int) -> float:
        """No rule whose antecedent holds on at most `group` rows has a smaller one."""
        return 0.0
