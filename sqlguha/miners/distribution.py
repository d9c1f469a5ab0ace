"""CF, KL and UIC: the conditions under which a histogram, or a K×L table, is notable."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from math import prod

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.errors import plural, refusal, suggest
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import Attribute, Literal, View
from sqlguha.logic.rules import Findings, Hypotheses
from sqlguha.logic.tables import Table
from sqlguha.miners.base import Sample, Tabulating
from sqlguha.miners.trial import search_view
from sqlguha.progress import Watch
from sqlguha.quantifiers import bounds, cellwise, distributions
from sqlguha.quantifiers.bounds import TableGate, measured
from sqlguha.quantifiers.distributions import Gauges
from sqlguha.task.model import Task

MOST_CELLS = 2_500
_AT_ONCE = 1 << 21


class Distribution(Tabulating[Findings]):
    """One attribute makes a histogram, and two a table. Rows that lack either are in no cell.

    In the view `KNOWN`, each rule has a whole of its own: the rows where its attributes are known.
    Until it is stored, its table then ends with their number and, in CF, their histogram.
    """

    def __init__(
        self,
        task: Task,
        cedents: Mapping[str, Cedent],
        subjects: Sequence[Attribute],
        sample: Sample,
        level: Fraction | None,
        watch: Watch,
    ) -> None:
        """`level` replaces the α of the test `significance`."""
        self.subjects = subjects
        self.shape = [len(attribute.categories) for attribute in subjects]
        self.width = prod(self.shape)
        if self.width > MOST_CELLS or min(self.shape) < 2 <= sample.rows:
            sizes = " and ".join(
                f"{a.name} has {plural(len(a.categories), 'category', 'categories')}"
                for a in subjects
            )
            message = f"{sizes}. Each needs 2 or more, and together at most {MOST_CELLS:,} cells."
            raise refusal(task.kind.table, f"{message} Declare other categories.")
        self.label = " × ".join(attribute.name for attribute in subjects)
        view = search_view(task.missing, sample)
        self.gauges = self._gauges(task, sample.rows)
        if view is View.KNOWN:
            self.gauges = distributions.on_known_rows(self.gauges, self.width)
        self._test = cellwise.CellTest(self._fourfolds)
        significant = bounds.significance(task.quantifiers, level, self._test)
        self._gate = TableGate(task.quantifiers, self.gauges, self.named_cells, significant)
        self.thresholds = [test.name for test in self._gate.tests]
        super().__init__(task, cedents, sample, view, self._gate.floor, watch)

    def _gauges(self, task: Task, rows: int) -> Gauges:
        if len(self.subjects) > 1:
            return distributions.of_tables(self.shape, rows)
        return distributions.of_histograms(self.subjects[0].rows[:-1], task.histogram.step, rows)

    def whole_histograms(self, tables: Array) -> Array:
        """What each histogram of CF is compared with."""
        if self.view is View.KNOWN:
            return tables[:, self.width + 1 :]
        return np.broadcast_to(self.subjects[0].rows[:-1], tables.shape)

    def _fourfolds(self, tables: Array) -> Table:
        """KL tests for dependence, and CF its histogram against that of all other rows."""
        cells = tables[:, : self.width]
        if len(self.subjects) > 1:
            return cellwise.dependent(cells, self.shape)
        return cellwise.between(cells, self.whole_histograms(tables) - cells, self.shape)

    def differences(self, first: Array, second: Array) -> Table:
        return cellwise.between(first[:, : self.width], second[:, : self.width], self.shape)

    @property
    def blocker(self) -> str:
        return self._gate.blocker

    def probes(self) -> list[Literal]:
        return [Literal(a, (c,), False) for a in self.subjects for c in range(len(a.categories))]

    def named_cells(self, tables: Array) -> dict[str, Array]:
        cells = tables[:, : prod(self.shape)]
        return {"counts": cells.reshape(len(cells), *self.shape), "n": cells.sum(axis=1)}

    def _counts(self, formulas: Array, repeats: bool) -> Array:
        """The cells of the rows on which each row of formulas is true."""
        if not len(formulas):
            return np.zeros((0, prod(self.shape)), np.int64)
        first_probes = [0, self.shape[0]][: len(self.shape)]
        cells = np.indices(self.shape).reshape(len(self.shape), -1).T + first_probes
        return self.tally.tabulate(formulas, cells, repeats)

    def _with_wholes(self, tables: Array, terms: Array, within: Array) -> Array:
        if self.view is not View.KNOWN:
            return tables
        wholes = self._counts(side_by_side(self.tally.known(terms), within), repeats=True)
        rows = wholes.sum(axis=1, keepdims=True)
        return np.hstack([tables, rows, wholes] if "distance" in self.gauges else [tables, rows])

    def tables_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        terms = side_by_side(*cedents.values())
        formulas = side_by_side(self.tally.formulas(terms, self.view), within)
        return self._with_wholes(self._counts(formulas, self.task.second_set.rest), terms, within)

    def cells_of(self, found: Findings) -> Array:
        return found.figures["cells"]

    def passes(self, tables: Array) -> Array:
        return self._gate.passes(tables)

    def misses(self, tables: Array) -> Array:
        floats = tables.astype(float)
        return self._gate.misses(len(floats), lambda places: [floats[places]])

    def gap(self, first: Array, second: Array) -> Array:
        return distributions.distance(first[:, : self.width], second[:, : self.width])

    def _found(self, cedents: dict[str, Array]) -> Findings:
        """Rules with their tables, true or not."""
        literals, terms = self.terms.literal_list, self.terms.literals
        found = Findings(literals, terms, cedents, self.task.procedure, self.subjects, self.label)
        return found.with_figures(cells=self.tables_of(cedents, cedents["condition"][:, :0]))

    def _true(self, cedents: dict[str, Array]) -> Findings:
        found = self._found(cedents)
        return found.take(self.passes(self.cells_of(found)))

    def pieces(self) -> Iterator[Findings]:
        yield self._true({"condition": np.zeros((0, 0), np.int32)})
        if not self.width:
            return
        for conditions, _ in self.conditions(_AT_ONCE // self.width):
            yield self._true({"condition": conditions.terms})
            self._passed("conditions", np.count_nonzero(conditions.terms[-1]), True)

    def retried(self, rules: Hypotheses) -> tuple[Array, Findings]:
        found = self._found(rules.cedents)
        true = np.zeros(len(rules), bool)
        true[self.passes(self.cells_of(found))] = True
        return true, self.completed(found)

    def ranking(self, found: Findings, by: str) -> tuple[Array, Array]:
        tables = found.figures["cells"]
        return measured(self.gauges[by], tables), self.gauges["n"].of(tables)

    def completed(self, found: Findings) -> Findings:
        tables = found.figures["cells"]
        if cellwise.KEY in self.task.quantifiers:
            found = found.with_figures(p_value=self._test.p_values(tables))
        if not len(found):
            return found
        return found.with_figures(**{n: measured(g, tables) for n, g in self.gauges.items()})

    def for_storing(self, found: Findings) -> Findings:
        return found.with_figures(cells=found.figures["cells"][:, : self.width])


class Uic(Distribution):
    """A table is the histogram under an antecedent, followed by that of its condition alone."""

    def _gauges(self, task: Task, rows: int) -> Gauges:
        [target] = self.subjects
        weights = task.histogram.weights or {}
        for name in weights.keys() - set(target.categories) if rows else ():
            remedy = suggest(name, target.categories)
            raise refusal("histogram.weights", f"{target.name} has no {name!r}. {remedy}")
        self._weighted = [code for code, name in enumerate(target.categories) if weights.get(name)]
        self.label = str(Literal(target, tuple(self._weighted), False))
        self.width = 2 * len(target.categories)
        return distributions.of_raised(
            [weights.get(c, Decimal(0)) for c in target.categories], rows
        )

    def _fourfolds(self, tables: Array) -> Table:
        """Is a weighted category more frequent than among the condition's other rows?"""
        histogram, baseline = np.hsplit(tables[:, : self.width], 2)
        fourfolds = cellwise.raised(histogram, baseline - histogram)
        return Table(*(cell[:, self._weighted] for cell in fourfolds))

    def named_cells(self, tables: Array) -> dict[str, Array]:
        baseline = tables[:, self.width // 2 : self.width]
        return super().named_cells(tables) | {"baseline": baseline}

    def tables_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        antecedent = self.tally.formulas(cedents["antecedent"], self.view)
        condition = side_by_side(self.tally.formulas(cedents["condition"], self.view), within)
        histograms = self._counts(side_by_side(antecedent, condition), repeats=False)
        if self.view is View.KNOWN:
            condition = side_by_side(condition, self.tally.known(cedents["antecedent"]))
        tables = np.hstack([histograms, self._counts(condition, repeats=True)])
        return self._with_wholes(tables, side_by_side(*cedents.values()), within)

    def pieces(self) -> Iterator[Findings]:
        none = np.zeros((0, 0), np.int32)
        yield self._true({"antecedent": none, "condition": none})
        if not self.width:
            return
        for conditions, _ in self.conditions():
            needs = np.full(len(conditions), self.floor)
            for nodes, _ in self.grown("antecedent", conditions, needs, _AT_ONCE // self.shape[0]):
                under = pick(conditions.terms, nodes.root)
                yield self._true({"antecedent": nodes.terms, "condition": under})
