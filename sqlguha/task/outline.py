"""What a procedure says about its tasks: the part of it that loading and reading need."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from sqlguha.errors import Problem
from sqlguha.task.model import CedentSpec, Spec, Task

_LENGTHS = {"antecedent": (1, 3), "condition": (0, 1)}


class CedentPlan(NamedTuple):
    """How one cedent of the rules comes from the task."""

    role: str
    """Its name in the rules."""
    key: str
    """Its name in the task."""
    spec: CedentSpec
    length: tuple[int, int]
    """The least and the most literals, unless the task says otherwise."""


class MetricColumn(NamedTuple):
    """Numbers that a procedure sums."""

    key: str
    """Where the task names them."""
    name: str
    """Of a column or a declared attribute; or what to call the `sql`."""
    sql: str | None = None
    must_vary: bool = True
    """It is a fault if all its values are equal."""


def usual_length(key: str) -> tuple[int, int]:
    return _LENGTHS.get(key, (1, 1))


class Outline(ABC):
    name: str
    """The value of `procedure` in a task."""
    cedent_keys: tuple[str, ...]
    """The cedents that its tasks may have. Every procedure has a `condition`."""
    changing_keys: tuple[str, ...] = ()
    """Those of them whose literals may change, and so take `to`."""
    sections: Mapping[str, type[Spec]] = {}
    """The tables that it adds to the common keys. Each must be valid when empty."""
    modes: Sequence[str] = ("known", "delete", "false")
    """The values of `missing` that it serves."""
    deduces = False
    """It has deduction rules, and with them `keep = "prime"` and `drop_idle_categories`."""
    usual_test: str | None = None
    """The statistical quantifier to propose to a task that needs one, if it has any."""

    def cedent_keys_of(self, task: Task) -> tuple[str, ...]:
        """Those that are searched in one task."""
        return self.cedent_keys

    def cedent_plans(self, task: Task) -> list[CedentPlan]:
        keys = self.cedent_keys_of(task)
        return [CedentPlan(key, key, task.cedent(key), usual_length(key)) for key in keys]

    def subjects(self, task: Task) -> dict[str, str | None]:
        """The keys that name attributes whose categories are counted, with those names."""
        return {}

    def periods(self, task: Task) -> list[str]:
        """The categories that it names in its subject. A plain column is made to have them."""
        return []

    def measured(self, task: Task) -> list[tuple[str, str]]:
        """The columns whose values it needs, and not their categories; each after its key."""
        return [(metric.key, metric.name) for metric in self.metrics(task)]

    def metrics(self, task: Task) -> list[MetricColumn]:
        """The columns that it sums, which `Sample.numbers` calls `x0`, `x1`, and so on.

        If it has any, they are all that is `measured`, and nothing is ranked.
        """
        return []

    def with_defaults(self, task: Task) -> Task:
        """The task, with what this procedure takes for granted."""
        return task

    def least_rows(self, task: Task, rows: int, blanks: bool) -> int:
        """A number of rows on which each conjunction of a true rule holds, of so many `rows`.

        The task may have faults. `blanks` says whether any attribute has unknown values.
        """
        return whole_base(task.quantifiers.get("base"))

    @abstractmethod
    def quantifier_problems(self, task: Task) -> list[Problem]:
        """The entries of `[quantifiers]` that are unknown, or have a wrong value."""

    def layout_problems(self, task: Task) -> Iterable[Problem]:
        """Faults in its cedents and sections."""
        return ()

    def class_problems(self, task: Task) -> Iterable[Problem]:
        """Of valid quantifiers: those that are not of the class that it needs."""
        return ()

    @abstractmethod
    def levels(self, task: Task) -> dict[str, Fraction]:
        """The α of each of a valid task's statistical tests."""

    @abstractmethod
    def ranking_measures(self) -> list[str]:
        """What `top.by` may name."""


def whole_base(setting: object) -> int:
    """The value of a `base`, or 1 if it is absent or faulty."""
    return int(setting) if isinstance(setting, Decimal | int) else 1
