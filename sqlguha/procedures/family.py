"""What the procedures beyond 4ft and CORREL share.

Their quantifiers bound measures of tables of counts, and their one statistical test is
`significance`.
"""

from abc import abstractmethod
from fractions import Fraction

from sqlguha.procedures import viewing
from sqlguha.procedures.base import Procedure
from sqlguha.quantifiers import bounds, cellwise
from sqlguha.task.automatic import ALPHA, Keys, Material, undraftable
from sqlguha.task.model import Task

SIGNIFICANCE_REMARK = {
    cellwise.KEY: "a test of the counts; with the correction, the chance of any false rule"
}


class FamilyProcedure(Procedure):
    usual_test = cellwise.KEY

    def levels(self, task: Task) -> dict[str, Fraction]:
        alpha = bounds.significance_level(task.quantifiers)
        return {} if alpha is None else {cellwise.KEY: alpha}

    def drafted(self, material: Material) -> Keys:
        if not material.has_target_and_predictors:
            raise undraftable(self.name, "a target and other columns")
        quantifiers = {"base": material.base, **self.drafted_effect(), cellwise.KEY: ALPHA}
        return self.drafted_pattern(material) | {"quantifiers": quantifiers}

    @abstractmethod
    def drafted_pattern(self, material: Material) -> Keys:
        """A draft's cedents and sections."""

    @abstractmethod
    def drafted_effect(self) -> Keys:
        """The quantifier that asks for an effect worth telling."""

    def view_sql(self, columns: list[str], joins: str, roles: tuple[str, ...], text: str) -> str:
        """`joins` add further tables to the rules; `text` is SQL for a rule's text."""
        every_column = [
            "stored.run_id",
            "rule_id",
            *columns,
            f"{text} as rule",
            *viewing.P_VALUES,
            "confirmed",
        ]
        where = f"procedure = '{self.name}'"
        return viewing.query(every_column, f"guha_found stored\n{joins}", roles, where)
