"""CF, KL and UIC: the conditions under which a histogram, or a K×L table, is notable."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from math import prod

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.errors import plural, refusal, suggest
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.logic.rules import Findings, Hypotheses
from sqlguha.procedures.base import Sample, Tabulating
from sqlguha.procedures.trial import search_view
from sqlguha.progress import Watch
from sqlguha.quantifiers import distributions
from sqlguha.quantifiers.bounds import TableGate, measured
from sqlguha.quantifiers.distributions import Gauges
from sqlguha.task.model import Task

MOST_CELLS = 2_500
_AT_ONCE = 1 << 21


class Distribution(Tabulating[Findings]):
    """One attribute makes a histogram, and two a table. Rows that lack either are in no cell."""

    def __init__(
        self,
        task: Task,
        cedents: Mapping[str, Cedent],
        subjects: Sequence[Attribute],
        sample: Sample,
        watch: Watch,
    ) -> None:
        self.subjects, self._shape = subjects, [len(a.categories) for a in subjects]
        if prod(self._shape) > MOST_CELLS or min(self._shape) < 2 <= sample.rows:
            sizes = " and ".join(
                f"{a.name} has {plural(len(a.categories), 'category', 'categories')}"
                for a in subjects
            )
            message = f"{sizes}. Each needs 2 or more, and together at most {MOST_CELLS:,} cells."
            raise refusal(task.kind.table, f"{message} Declare other categories.")
        self.label = " × ".join(attribute.name for attribute in subjects)
        self.gauges = self._gauges(task, sample.rows)
        self._gate = TableGate(task.quantifiers, self.gauges, self.named_cells)
        self.thresholds = [test.name for test in self._gate.tests]
        super().__init__(task, cedents, sample, search_view(task.missing), self._gate.floor, watch)

    def _gauges(self, task: Task, rows: int) -> Gauges:
        if len(self.subjects) > 1:
            return distributions.of_tables(self._shape, rows)
        return distributions.of_histograms(self.subjects[0].rows[:-1], task.histogram.step, rows)

    @property
    def blocker(self) -> str:
        return self._gate.blocker

    def probes(self) -> list[Literal]:
        return [Literal(a, (c,), False) for a in self.subjects for c in range(len(a.categories))]

    def named_cells(self, tables: Array) -> dict[str, Array]:
        return {"counts": tables.reshape(len(tables), *self._shape), "n": tables.sum(axis=1)}

    def tables_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        cells = (
            np.indices(self._shape).reshape(len(self._shape), -1).T
            + [0, self._shape[0]][: len(self._shape)]
        )
        formulas = self.tally.formulas(side_by_side(*cedents.values()), self.view)
        return self.tally.tabulate(side_by_side(formulas, within), cells, self.task.second_set.rest)

    def cells_of(self, found: Findings) -> Array:
        return found.figures["cells"]

    def passes(self, tables: Array) -> Array:
        return self._gate.passes(tables)

    def gap(self, first: Array, second: Array) -> Array:
        return distributions.distance(first, second)

    def _found(self, cedents: dict[str, Array], tables: Array, sift: bool = True) -> Findings:
        literals, terms = self.terms.literal_list, self.terms.literals
        found = Findings(literals, terms, cedents, self.task.procedure, self.subjects, self.label)
        found = found.with_figures(cells=tables)
        return found.take(self.passes(tables)) if sift else found

    def pieces(self) -> Iterator[Findings]:
        cells, none = prod(self._shape), np.zeros((0, 0), np.int32)
        yield self._found({"condition": none}, np.zeros((0, cells), np.int64))
        for conditions, _ in self.conditions(_AT_ONCE // max(1, cells)) if cells else ():
            cedents = {"condition": conditions.terms}
            yield self._found(cedents, self._whole(cedents))
            self._passed("conditions", np.count_nonzero(conditions.terms[-1]), True)

    def retried(self, rules: Hypotheses) -> tuple[Array, Findings]:
        tables, true = self._whole(rules.cedents), np.zeros(len(rules), bool)
        true[self.passes(tables)] = True
        return true, self.completed(self._found(rules.cedents, tables, sift=False))

    def _whole(self, cedents: dict[str, Array]) -> Array:
        return self.tables_of(cedents, cedents["condition"][:, :0])

    def ranking(self, found: Findings, by: str) -> tuple[Array, Array]:
        tables = found.figures["cells"]
        return measured(self.gauges[by], tables), self.gauges["n"].of(tables)

    def completed(self, found: Findings) -> Findings:
        tables = found.figures["cells"]
        return found.with_figures(
            **{n: measured(g, tables) for n, g in self.gauges.items() if len(found)}
        )


class Uic(Distribution):
    """A table is the histogram under an antecedent, followed by that of its condition alone."""

    def _gauges(self, task: Task, rows: int) -> Gauges:
        [target], weights = self.subjects, task.histogram.weights or {}
        for name in weights.keys() - set(target.categories) if rows else ():
            remedy = suggest(name, target.categories)
            raise refusal("histogram.weights", f"{target.name} has no {name!r}. {remedy}")
        chosen = [code for code, name in enumerate(target.categories) if weights.get(name)]
        self.label = str(Literal(target, tuple(chosen), False))
        return distributions.of_raised(
            [weights.get(c, Decimal(0)) for c in target.categories], rows
        )

    def named_cells(self, tables: Array) -> dict[str, Array]:
        own, baseline = np.hsplit(tables, 2)
        return super().named_cells(own) | {"baseline": baseline}

    def _whole(self, cedents: dict[str, Array]) -> Array:
        baselines = super()._whole({"condition": cedents["condition"]})
        return np.hstack([super()._whole(cedents), baselines])

    def pieces(self) -> Iterator[Findings]:
        [k], none = self._shape, np.zeros((0, 0), np.int32)
        yield self._found({"antecedent": none, "condition": none}, np.zeros((0, 2 * k), np.int64))
        for conditions, _ in self.conditions() if k else ():
            baselines = self.tables_of({"condition": conditions.terms}, conditions.terms[:, :0])
            needs = np.full(len(conditions), self.floor)
            for nodes, _ in self.grown("antecedent", conditions, needs, _AT_ONCE // k):
                under = pick(conditions.terms, nodes.root)
                cedents = {"antecedent": nodes.terms, "condition": under}
                own = self.tables_of(cedents, under[:, :0])
                yield self._found(cedents, np.hstack([own, baselines[nodes.root]]))
