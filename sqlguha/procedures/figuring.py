"""How a procedure whose figures are sums of a metric says them in the SQL of a rule's source."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sqlguha.task.model import Task

if TYPE_CHECKING:
    from sqlguha.engines.dialect import Dialect


class RuleSql(NamedTuple):
    """One stored rule, as expressions on a row of its source."""

    task: Task
    dialect: "Dialect"
    antecedent: str
    """NULL where it is unknown."""
    condition: str
    """It also keeps out the rows that are in none of the rule's figures."""
    measured: Mapping[str, str]
    """The column for each name of `Outline.measured`."""
    subjects: Mapping[str, Sequence[str]]
    """The categories of each attribute of `Outline.subjects`."""
    among: Callable[[str, Sequence[str]], str]
    """Gives the test that an attribute has one of some categories."""


class FiguresSql(NamedTuple):
    """A rule's figures, as sums over some rows and arithmetic on those."""

    where: str
    sums: Mapping[str, str]
    """Aggregates, by their names."""
    figures: Mapping[str, str]
    """The columns of the result. Each may name the sums and the figures before it."""

    def query(self, relation: str) -> str:
        """It gives one row. Few engines let a column name its neighbour, so that takes a level.

        >>> sums = {"n": "count(*)", "total": "sum(x)"}
        >>> print(FiguresSql("x > 0", sums, {"mean": "total / n", "half": "mean / 2"}).query("t"))
        select
            mean,
            mean / 2 as half
        from (
        select
            level0.*,
            total / n as mean
        from (
        select
            count(*) as n,
            sum(x) as total
        from t
        where x > 0
        ) level0
        ) level1
        """
        query = f"{_select(self.sums)}\nfrom {relation}\nwhere {self.where}"
        *inner, last = self._levels()
        for number, columns in enumerate(inner):
            listed = _select(columns, f"level{number}.*")
            query = f"{listed}\nfrom (\n{query}\n) level{number}"
        result = {name: last.get(name, name) for name in self.figures}
        return f"{_select(result)}\nfrom (\n{query}\n) level{len(inner)}"

    def _levels(self) -> list[dict[str, str]]:
        """The figures that are not sums, each in a later level than any that it names."""
        level_of: dict[str, int] = {}
        levels: list[dict[str, str]] = [{}]
        for name, sql in self.figures.items():
            if sql == name:
                continue
            named = [level_of[word] for word in re.findall(r"\w+", sql) if word in level_of]
            level_of[name] = max(named, default=-1) + 1
            if level_of[name] == len(levels):
                levels.append({})
            levels[level_of[name]][name] = sql
        return levels


def _select(columns: Mapping[str, str], *first: str) -> str:
    named = [name if sql == name else f"{sql} as {name}" for name, sql in columns.items()]
    return "select\n" + ",\n".join(f"    {column}" for column in [*first, *named])
