"""What the procedures that compare two tables share."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from fractions import Fraction

import numpy as np

from sqlguha.errors import Problem, suggest
from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.evidence.fourfolds import FourfoldPairEvidence
from sqlguha.logic.findings import Comparisons
from sqlguha.logic.rules import RuleSet
from sqlguha.logic.tables import Table
from sqlguha.miners.inputs import Pattern
from sqlguha.miners.pairs import side_quantifiers
from sqlguha.procedures.family import SIGNIFICANCE_REMARK, FamilyProcedure
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.standing import Standing
from sqlguha.quantifiers import bounds, catalogue, cellwise
from sqlguha.quantifiers.bounds import COMPARISONS
from sqlguha.quantifiers.custom import Setting
from sqlguha.quantifiers.distributions import Gauges
from sqlguha.quantifiers.measures import sql_columns
from sqlguha.task.model import Task
from sqlguha.task.outline import whole_base
from sqlguha.task.rescaling import rescaled

GAP_MEANING = {"gap": "how far the two tables are apart, from 0 to 1"}
PAIR_REMARKS = {
    "difference": "the first table's value less the second's; in ac4ft, after less before",
    **SIGNIFICANCE_REMARK,
}


class PairedProcedure(FamilyProcedure):
    sides: tuple[str, str]
    """The keys of `[quantifiers]` for each of the two tables."""

    @property
    @abstractmethod
    def gauges(self) -> Gauges:
        """The measures of one table, for their names and limits."""

    @abstractmethod
    def table_problems(self, quantifiers: Mapping[str, Setting]) -> list[Problem]:
        """Of the quantifiers of one table."""

    def quantifier_problems(self, task: Task) -> list[Problem]:
        problems: list[Problem] = []
        for key, setting in task.quantifiers.items():
            if key == cellwise.KEY:
                problems += bounds.problems({key: setting}, {})
            elif key in (*self.sides, *COMPARISONS):
                problems += self._nested_problems(key, setting)
            else:
                problems += self._shared_problems(key, setting)
        return problems

    def _shared_problems(self, key: str, setting: Setting) -> Iterator[Problem]:
        """Of a quantifier that names no table, and so applies to both."""
        for problem in self.table_problems({key: setting}):
            near = suggest(key, (*self.sides, *COMPARISONS))
            if near.startswith("Did"):
                problem = Problem(problem.key, f"no such key. {near}")
            yield problem

    def _nested_problems(self, key: str, setting: Setting) -> Iterator[Problem]:
        if not isinstance(setting, Mapping):
            example = "base = 50" if key in self.sides else f"{next(iter(self.gauges))} = 2"
            yield Problem(f"quantifiers.{key}", f"needs a table, as in {key} = {{ {example} }}.")
            return
        if cellwise.KEY in setting:
            remedy = "Give it a line of its own under [quantifiers]."
            yield Problem(f"quantifiers.{key}.{cellwise.KEY}", f"compares the two tables. {remedy}")
            return
        if key in COMPARISONS:
            problems = list(bounds.problems(setting, self.gauges, key))
        else:
            problems = self.table_problems(setting)
        for inner_key, message in problems:
            yield Problem(inner_key.replace(".", f".{key}.", 1), message)

    def ranking_measures(self) -> list[str]:
        return ["gap", *(f"{name}{side}" for name in self.gauges for side in (1, 2))]

    def least_rows(self, task: Task, rows: int, blanks: bool) -> int:
        shared = task.quantifiers.get("base")
        bases = []
        for side in self.sides:
            of_side = task.quantifiers.get(side)
            base = of_side.get("base", shared) if isinstance(of_side, Mapping) else shared
            bases.append(whole_base(base))
        return min(bases)

    def rescaled(self, task: Task, ratio: Fraction) -> dict[str, Setting]:
        return rescaled(task.quantifiers, ratio, nested=(*self.sides, "difference"))

    def standing(self, rules: RuleSet) -> Standing:
        """A pair reaches as far as its smaller group."""
        assert isinstance(rules, Comparisons)
        assert rules.gap is not None
        if rules.subjects:
            reach = np.minimum(rules.first.sum(axis=1), rules.second.sum(axis=1))
            return Standing.of_measure(rules.gap, reach)
        reach = np.minimum(rules.first[:, :2].sum(axis=1), rules.second[:, :2].sum(axis=1))
        succedents, _ = rules.distinct["succedent"]
        return Standing.of_measure(rules.gap, reach, succedents)


def both_tables(table: str) -> str:
    """Joins a rule's first table as `x`, and its second as `y`."""
    return "\n".join(
        f"join {table} {alias} on {alias}.run_id = stored.run_id"
        f" and {alias}.rule_key = stored.rule_key and {alias}.side = {side}"
        for alias, side in (("x", 1), ("y", 2))
    )


def in_pairs(figures: list[str]) -> list[str]:
    """The columns for some figures of `both_tables`.

    >>> in_pairs(["n"])
    ['x.n as n1', 'y.n as n2']
    """
    columns = []
    for figure in figures:
        columns += [f"x.{figure} as {figure}1", f"y.{figure} as {figure}2"]
    return columns


# For pairs of four-fold tables.


def fourfold_listing(view: str) -> Listing:
    return Listing(
        view=view,
        strength="gap",
        compared="gap",
        shown=("confidence1", "confidence2"),
        meanings={
            **GAP_MEANING,
            "confidence1": "how often “then” holds where “if” does, in the first table",
            "confidence2": "the same in the second",
        },
        size="a1 + a2",
        group="a1 + b1 + a2 + b2",
    )


def fourfold_problems(quantifiers: Mapping[str, Setting]) -> list[Problem]:
    _, problems = catalogue.build(quantifiers)
    return problems


def fourfold_columns() -> list[str]:
    """The cells and the measures of `both_tables`, and their gap."""
    figures = [*Table._fields, *sql_columns()]
    return [*in_pairs(figures), "gap"]


def fourfold_evidence(pattern: Pattern, judge: TableJudge, sides: tuple[str, str]) -> Evidence:
    quantifiers = [side_quantifiers(pattern.task.quantifiers, sides, side) for side in sides]
    return FourfoldPairEvidence(judge, quantifiers)
