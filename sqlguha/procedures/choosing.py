"""From a task and its cedents to the procedure that mines it, and the rules that it describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from sqlguha.arrays import Array
from sqlguha.logic.cedents import Cedent, Choice, count_rules
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import Hypotheses
from sqlguha.miners.base import Procedure, Sample, Tabulating
from sqlguha.miners.correlation import Correl, Pair
from sqlguha.miners.distribution import Distribution, Uic
from sqlguha.miners.fourfold import FourFt
from sqlguha.miners.twofold import Twofold
from sqlguha.pipeline.significance import rescaled
from sqlguha.progress import Watch
from sqlguha.search.terms import Terms
from sqlguha.task.model import Task


@dataclass(frozen=True)
class Pattern:
    """A task whose names have been found in the data."""

    task: Task
    cedents: Mapping[str, Cedent]
    subjects: Sequence[Attribute]
    pairs: Sequence[Pair]

    def candidates(self) -> int:
        cedents = self.cedents
        if self.task.procedure == "correl":
            return sum(pair.candidates(cedents["condition"]) for pair in self.pairs)
        if self.task.procedure == "ac4ft":
            return self._changes()
        listed = list(cedents.values())
        if "second_set" not in cedents:
            return count_rules(listed)
        twins = [list(cedents).index(role) for role in ("first_set", "second_set")]
        return count_rules(listed, twins=twins) - count_rules(listed, twins=twins, same=True)

    def _changes(self) -> int:
        """A flexible literal has a way for each other literal that it may become."""
        ways: dict[tuple[int, bool], int] = {}
        for side in "antecedent", "succedent":
            after = {c.attribute: c.literals for c in self.cedents[f"{side}_after"].choices}
            for choice in self.cedents[f"{side}_before"].choices:
                own = after.get(choice.attribute, {})
                for literal, basic in choice.literals.items():
                    key = id(choice), basic
                    ways[key] = ways.get(key, 0) + len(own) - (literal in own)
        flexible = {key for key, _ in ways}

        def weight(choice: Choice, basic: bool) -> int:
            return (
                ways.get((id(choice), basic), 0) if id(choice) in flexible else choice.ways(basic)
            )

        return count_rules([c for r, c in self.cedents.items() if "_after" not in r], weight)

    def procedure(self, sample: Sample, level: Fraction | None, watch: Watch) -> Procedure[Any]:
        """`level` replaces the α of each statistical test."""

        def plain(task: Task, level: Fraction | None = None) -> Tabulating[Any]:
            if task.kind.table == "fourfold":
                return FourFt(task, self.cedents, sample, level, watch)
            kind = Uic if task.procedure == "uic" else Distribution
            return kind(task, self.cedents, self.subjects, sample, level, watch)

        if self.task.procedure == "correl":
            return Correl(self.task, self.cedents, self.pairs, sample, level, watch)
        if self.task.kind.sides:
            return Twofold(self.task, self.cedents, plain, level)
        return plain(self.task, level)

    def retried(
        self, rules: Hypotheses, sample: Sample, ratio: Fraction, watch: Watch
    ) -> tuple[Array, Any]:
        """Judge rules on `ratio` times the rows that they were found on."""
        changes: dict[str, object] = {
            "quantifiers": rescaled(self.task.quantifiers, ratio),
            "drop_idle_categories": False,
        }
        if self.task.holdout:  # tests on it are always corrected, and need p-values fit for that
            changes["correction"] = "holm"
        procedure = replace(self, task=self.task.model_copy(update=changes)).procedure(
            sample, None, watch
        )
        procedure.terms = Terms.given(rules.literals, rules.terms)
        true, found = procedure.retried(rules)
        return true, procedure.for_storing(found)
