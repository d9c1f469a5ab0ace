"""What a procedure says about itself, beyond the `Outline` of its tasks."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from sqlguha.evidence.base import Evidence, TableJudge
from sqlguha.logic.cedents import count_rules
from sqlguha.logic.rules import RuleSet
from sqlguha.miners.base import Miner
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.procedures.figuring import FiguresSql, RuleSql
from sqlguha.procedures.listing import Listing
from sqlguha.procedures.standing import Standing
from sqlguha.procedures.storage import Storage
from sqlguha.progress import Watch
from sqlguha.quantifiers.custom import Setting
from sqlguha.render.account import Account
from sqlguha.render.pictures import Picture
from sqlguha.task.automatic import Keys, Material, undraftable
from sqlguha.task.model import Task
from sqlguha.task.outline import Outline
from sqlguha.task.rescaling import rescaled

SomeMiner = Miner[Any]
"""Of whatever kind of rules its procedure has."""


class Overview(NamedTuple):
    """What is said of a run as a whole, before its findings."""

    sentences: Sequence[str]
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    """A small table, already in words and figures."""


Select = Callable[[str], list[tuple[Any, ...]]]
"""Gives the rows of a query on the store."""


class TableSql(NamedTuple):
    """SQL predicates on a source's row, for one of a rule's tables. A missing cedent is true."""

    antecedent: str
    succedent: str
    condition: str

    def within(self, test: str) -> "TableSql":
        return self._replace(condition=f"{self.condition} and {test}")


class Procedure(Outline):
    """One kind of rule: how it is mined, stored, told and checked."""

    listing: Listing
    storage: Storage
    group_roles: tuple[str, ...] = ("antecedent", "condition")
    """The cedents that say which rows a rule is about."""
    second_roles: tuple[str, ...] = ()
    """Those that only its second table has."""
    blanks_join_the_rest = False
    """A row on which the antecedent is unknown counts as one on which it is false."""
    contributed: tuple[str, ...] = ()
    """Those of `figures_sql` that show what a literal contributes. It is judged by the last."""
    remarks: Mapping[str, str] = {}
    """What a draft says beside each of its sections and quantifiers."""
    cost_remark = ""
    """What `explain` should add to its estimates, which are those of growing the cedents."""

    # Mining.

    def candidates(self, pattern: Pattern) -> int:
        """How many rules the pattern describes. A correction allows for them all."""
        return count_rules(list(pattern.cedents.values()))

    @abstractmethod
    def miner(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> SomeMiner:
        """`level` replaces the α of each statistical test."""

    def rescaled(self, task: Task, ratio: Fraction) -> dict[str, Setting]:
        """The task's quantifiers for `ratio` times the rows."""
        return rescaled(task.quantifiers, ratio)

    # With no task.

    def drafted(self, material: Material) -> Keys:
        """Cedents, sections, and quantifiers that include a statistical test at `ALPHA`."""
        raise undraftable(self.name, "more than the data can tell")

    def weaker_quantifiers(self, base: int) -> list[Keys]:
        """To offer, in turn, if a draft finds nothing even without its correction."""
        return []

    # With stored rules.

    @abstractmethod
    def view_query(self) -> str:
        """Of `listing.view`. It has `run_id`, `rule_id`, `rule`, and what the listing names."""

    @abstractmethod
    def standing(self, rules: RuleSet) -> Standing:
        """Of a set that has at least one rule."""

    @abstractmethod
    def sentence(self, rule: Account) -> str:
        """What the rule says, with its figures as they were observed."""

    def overview(self, select: Select, run_id: int) -> Overview | None:
        """For the summary and the report, even of a run with no rules."""
        return None

    @abstractmethod
    def picture(self, rule: Account) -> Picture: ...

    def tables_sql(self, plain: TableSql, cedents: Mapping[str, str]) -> list[TableSql]:
        """One for each of a rule's tables. `cedents` has the SQL predicate of each role."""
        return [plain]

    def figures_sql(self, rule: RuleSql) -> FiguresSql | None:
        """In place of `tables_sql`, if a rule's figures are more than counts of rows."""
        return None

    @abstractmethod
    def evidence(self, pattern: Pattern, judge: TableJudge) -> Evidence:
        """What `check` and `diff` compare a rule's counts by.

        The pattern's cedents are empty. `judge` is its miner, which judges tables and cannot count.
        """
