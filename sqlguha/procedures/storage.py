"""How each shape of rule lies in the store's tables.

Every table has a `run_id`, which the store fills in. The store itself keeps the cedents, the
p-values and what a holdout found.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from sqlguha.logic.findings import Comparisons, Correlations, Distributions, Findings
from sqlguha.logic.rules import FILLING_MODES, ROLES, Columns, Hypotheses, Rules, RuleSet
from sqlguha.logic.tables import CELL_NAMES, Table
from sqlguha.procedures.viewing import KEY_OF_ID

Tables = dict[str, Columns]
"""New rows for some tables, by their names. A matrix becomes a column of lists."""


class Storage(ABC):
    table: str
    """It has a row for each rule, with its `rule_key`, and `ROLE_no` for each of the `roles`."""
    roles: tuple[str, ...]
    details: tuple[str, ...] = ()
    """Further tables that have a `rule_key`."""
    added_tables: Mapping[str, str] = {}
    """The columns, as in CREATE TABLE, of tables that no migration makes. Names begin `guha_`."""
    has_cells = True
    """If its run has subjects, the matrix has a cell for each of their categories."""
    claims: tuple[str, ...] = ()
    """The columns of `table` that, beside the cedents, say what a rule claims."""

    @abstractmethod
    def rows(self, rules: RuleSet, identities: Columns) -> Tables:
        """`identities` has `rule_key`, and `ROLE_no` for each role that the rules have."""

    @abstractmethod
    def matrix_query(self, run_id: int) -> str:
        """SQL for `RuleSet.matrix`: a rule's key, and then its row of the matrix.

        That row may come in parts, if they follow each other in order.
        """

    def observed_query(self, run_id: int, missing: str) -> str:
        """The same for `RuleSet.observed_matrix`."""
        return self.matrix_query(run_id)

    @abstractmethod
    def width(self, cells: int) -> int:
        """Of the matrix, if the run's histogram or K×L table has so many cells."""

    def restored(self, rules: Hypotheses, claims: Columns) -> Hypotheses:
        """Stored rules in the form in which their miner can try them again."""
        return rules


class FourfoldStorage(Storage):
    table = "guha_rules"
    roles = ROLES
    details = ("guha_cells",)

    def rows(self, rules: RuleSet, identities: Columns) -> Tables:
        assert isinstance(rules, Rules)
        cells = dict(zip(CELL_NAMES, rules.cells.reshape(len(CELL_NAMES), -1), strict=True))
        return {
            self.table: identities | rules.tables._asdict(),
            "guha_cells": {"rule_key": rules.keys[rules.blurred], **cells},
        }

    def matrix_query(self, run_id: int) -> str:
        return f"select rule_key, a, b, c, d from guha_rules where run_id = {run_id}"

    def observed_query(self, run_id: int, missing: str) -> str:
        if missing not in FILLING_MODES:
            return self.matrix_query(run_id)
        return f"select {KEY_OF_ID}, f111, f101, f011, f001 from rule_cells where run_id = {run_id}"

    def width(self, cells: int) -> int:
        return 4


class CorrelationStorage(Storage):
    table = "guha_correlations"
    roles = ("condition",)
    claims = ("x", "y", "n", "method", "coefficient")

    def rows(self, rules: RuleSet, identities: Columns) -> Tables:
        assert isinstance(rules, Correlations)
        x, y = np.array(rules.pairs, object).reshape(-1, 2)[rules.pair].T.copy()
        method = np.full(len(rules), rules.method, object)
        claims = {"x": x, "y": y, "n": rules.n, "method": method, "coefficient": rules.coefficient}
        tables = {self.table: identities | claims}
        if rules.effective_rows is not None:
            tables["guha_ties"] = {"rule_key": rules.keys, "effective_rows": rules.effective_rows}
        return tables

    def matrix_query(self, run_id: int) -> str:
        return (
            "select rule_key, n, coefficient, coalesce(effective_rows, n) from guha_correlations"
            f" left join guha_ties using (run_id, rule_key) where run_id = {run_id}"
        )

    def width(self, cells: int) -> int:
        return 3

    def restored(self, rules: Hypotheses, claims: Columns) -> Hypotheses:
        of_rules = list(zip(claims["x"], claims["y"], strict=True))
        places = {pair: place for place, pair in enumerate(dict.fromkeys(of_rules))}
        return Correlations(
            rules.literals,
            rules.terms,
            rules.cedents,
            pairs=list(places),
            method=next(iter(claims["method"]), ""),
            pair=np.array([places[pair] for pair in of_rules], np.int32),
            n=claims["n"],
            coefficient=claims["coefficient"],
        )


class _FindingsStorage(Storage):
    """A role that the rules lack stays NULL."""

    table = "guha_findings"
    roles = (
        *ROLES,
        "first_set",
        "second_set",
        "antecedent_before",
        "antecedent_after",
        "succedent_before",
        "succedent_after",
    )


class DistributionStorage(_FindingsStorage):
    details = ("guha_distributions",)

    def __init__(self, parts: int = 1) -> None:
        """A rule has so many histograms or K×L tables."""
        self._parts = parts

    def rows(self, rules: RuleSet, identities: Columns) -> Tables:
        assert isinstance(rules, Distributions)
        return {
            "guha_subjects": _subjects(rules),
            self.table: identities,
            "guha_distributions": _of_side(rules, 1) | {"cells": rules.cells} | rules.measures,
        }

    def matrix_query(self, run_id: int) -> str:
        return (
            f"select {KEY_OF_ID}, row_count from rule_counts where run_id = {run_id}"
            " order by 1, side, position, column_position"
        )

    def width(self, cells: int) -> int:
        return self._parts * cells


class DistributionPairStorage(DistributionStorage):
    def __init__(self) -> None:
        super().__init__(parts=2)

    def rows(self, rules: RuleSet, identities: Columns) -> Tables:
        assert isinstance(rules, Comparisons)
        first = _of_side(rules, 1) | {"cells": rules.first} | rules.first_measures
        second = _of_side(rules, 2) | {"cells": rules.second} | rules.second_measures
        return {
            "guha_subjects": _subjects(rules),
            self.table: identities | _gap(rules),
            "guha_distributions": _stacked(first, second),
        }


class FourfoldPairStorage(_FindingsStorage):
    details = ("guha_fourfolds",)

    def rows(self, rules: RuleSet, identities: Columns) -> Tables:
        assert isinstance(rules, Comparisons)
        first = _of_side(rules, 1) | Table(*rules.first.T)._asdict()
        second = _of_side(rules, 2) | Table(*rules.second.T)._asdict()
        return {self.table: identities | _gap(rules), "guha_fourfolds": _stacked(first, second)}

    def matrix_query(self, run_id: int) -> str:
        return (
            f"select rule_key, a, b, c, d from guha_fourfolds where run_id = {run_id}"
            " order by rule_key, side"
        )

    def width(self, cells: int) -> int:
        return 8


def _subjects(rules: Findings) -> Columns:
    subjects = rules.subjects
    return {
        "axis": np.arange(1, len(subjects) + 1),
        "attribute_no": np.array([attribute.number for attribute in subjects]),
        "attribute": np.array([attribute.name for attribute in subjects], object),
        "size": np.array([len(attribute.categories) for attribute in subjects]),
        "label": np.full(len(subjects), rules.label, object),
    }


def _of_side(rules: Findings, side: int) -> Columns:
    return {"rule_key": rules.keys, "side": np.full(len(rules), side, np.int8)}


def _gap(rules: Comparisons) -> Columns:
    return {} if rules.gap is None else {"gap": rules.gap}


def _stacked(first: Columns, second: Columns) -> Columns:
    return {name: np.concatenate([first[name], second[name]]) for name in first}
