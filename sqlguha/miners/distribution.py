"""The conditions under which a histogram, or a K×L table, is notable.

The attributes of the histogram or table are its subjects. A row that lacks one is in no cell.

In the view `KNOWN`, each rule has a whole of its own: the rows where its attributes are known.
Until it is stored, its table then ends with their number and, for a histogram, their histogram.
So the histogram (3, 1) among 10 known rows that are spread evenly is (3, 1, 10, 5, 5).
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from math import prod

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.logic.findings import Distributions
from sqlguha.logic.literals import Literal, View
from sqlguha.logic.rules import Hypotheses
from sqlguha.logic.tables import Table
from sqlguha.miners.base import no_terms
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.miners.tabulating import Tabulating
from sqlguha.progress import Watch
from sqlguha.quantifiers import bounds, cellwise, distributions, gains
from sqlguha.quantifiers.bounds import TableGate
from sqlguha.quantifiers.distributions import Gauges

_CELLS_AT_ONCE = 1 << 21


class DistributionMiner(Tabulating[Distributions]):
    histograms_in_table = 1
    generalised_roles: tuple[str, ...] = ("condition",)
    prunes_idle_terms = True
    strength: str
    """The measure by which a rule is compared with its generalisations."""

    def __init__(
        self,
        pattern: Pattern,
        sample: Sample,
        gauges: Gauges,
        level: Fraction | None,
        watch: Watch,
    ) -> None:
        """`level` replaces the α of the test `significance`."""
        quantifiers = pattern.task.quantifiers
        self.subjects = pattern.subjects
        self.shape = [len(attribute.categories) for attribute in self.subjects]
        self.width = self.histograms_in_table * prod(self.shape)
        self.label = " × ".join(attribute.name for attribute in self.subjects)
        self.gauges = gauges
        if sample.search_view(pattern.task.missing) is View.KNOWN:
            self.gauges = distributions.on_known_rows(gauges, self.width)
        self._test = cellwise.CellTest(self._fourfolds)
        significance = bounds.significance(quantifiers, level, self._test)
        self._gate = TableGate(quantifiers, self.gauges, self.named_cells, significance)
        self.thresholds = [test.name for test in self._gate.tests]
        super().__init__(pattern, sample, self._gate.floor, watch)

    @abstractmethod
    def _fourfolds(self, tables: Array) -> Table:
        """Those that `significance` tests, with cells of shape (rules, tests)."""

    @abstractmethod
    def _gain(self, own: Array, rest: Array) -> Array:
        """The p-values of what a literal adds, from the cells where it is true and where false."""

    @property
    def blocker(self) -> str:
        return self._gate.blocker

    def probes(self) -> list[Literal]:
        """Each category of each subject."""
        return [
            Literal(attribute, (code,), False)
            for attribute in self.subjects
            for code in range(len(attribute.categories))
        ]

    def pieces(self) -> Iterator[Distributions]:
        yield self._true({"condition": no_terms()})
        if not self.width:
            return
        for conditions, _ in self.conditions(_CELLS_AT_ONCE // self.width):
            yield self._true({"condition": conditions.terms})
            self.reached("conditions", np.count_nonzero(conditions.terms[-1]))

    def retried(self, rules: Hypotheses) -> tuple[Array, Distributions]:
        counted = self._counted(rules.cedents)
        true = np.zeros(len(rules), bool)
        true[self.passes(counted.cells)] = True
        return true, self.completed(counted)

    def completed(self, rules: Distributions) -> Distributions:
        if cellwise.KEY in self.task.quantifiers:
            rules = replace(rules, p_value=self._test.p_values(rules.cells))
        if not len(rules):
            return rules
        measures = {name: self.measure(rules.cells, name) for name in self.gauges}
        return replace(rules, measures=measures)

    def for_storing(self, rules: Distributions) -> Distributions:
        return replace(rules, cells=rules.cells[:, : self.width])

    def tables_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        terms = side_by_side(*cedents.values())
        formulas = side_by_side(self.tally.formulas(terms, self.view), within)
        return self._with_wholes(self._cells(formulas, self.cedents_repeat), terms, within)

    def improves(self, rules: Distributions, general: Mapping[str, Array], within: Array) -> Array:
        with self.repeating():
            others = self.tables_of(general, within)
        return bounds.exceeds(self.gauges[self.strength].of, rules.cells, others)

    def improvement_p_values(
        self, rules: Distributions, general: Mapping[str, Array], within: Array
    ) -> Array:
        rows = self.tally.formulas(side_by_side(*general.values()), self.view)
        own = rules.cells[:, : prod(self.shape)]
        if (narrowing := self.narrowing(rules, general)) is not None:
            own = self._cells(side_by_side(rows, narrowing), repeats=False)
        return self._gain(own, self._cells(side_by_side(rows, within), repeats=True) - own)

    def passes(self, tables: Array) -> Array:
        return self._gate.passes(tables)

    def misses(self, tables: Array) -> Array:
        floats = tables.astype(float)
        return self._gate.misses(len(floats), lambda places: [floats[places]])

    def sizes(self, tables: Array) -> Array:
        return self.gauges["n"].of(tables)

    def named_cells(self, tables: Array) -> dict[str, Array]:
        cells = tables[:, : prod(self.shape)]
        return {"counts": cells.reshape(len(cells), *self.shape), "n": cells.sum(axis=1)}

    def differences(self, first: Array, second: Array) -> Table:
        return cellwise.between(first[:, : self.width], second[:, : self.width], self.shape)

    def gap(self, first: Array, second: Array) -> Array:
        return distributions.distance(first[:, : self.width], second[:, : self.width])

    def _cells(self, formulas: Array, repeats: bool) -> Array:
        """Of the rows on which each row of formulas is true."""
        if not len(formulas):
            return np.zeros((0, prod(self.shape)), np.int64)
        codes = np.indices(self.shape).reshape(len(self.shape), -1).T
        first_probes = np.cumsum([0, *self.shape[:-1]])
        return self.tally.tabulate(formulas, codes + first_probes, repeats)

    def _with_wholes(self, tables: Array, terms: Array, within: Array) -> Array:
        if self.view is not View.KNOWN:
            return tables
        wholes = self._cells(side_by_side(self.tally.known(terms), within), repeats=True)
        columns = [tables, wholes.sum(axis=1, keepdims=True)]
        if "distance" in self.gauges:
            columns.append(wholes)
        return np.hstack(columns)

    def _counted(self, cedents: dict[str, Array]) -> Distributions:
        """Rules with their tables, true or not."""
        return Distributions(
            self.terms.literal_list,
            self.terms.literals,
            cedents,
            kind=self.task.procedure,
            subjects=self.subjects,
            label=self.label,
            cells=self.tables_of(cedents, no_terms(len(cedents["condition"]))),
        )

    def _true(self, cedents: dict[str, Array]) -> Distributions:
        counted = self._counted(cedents)
        return counted.take(self.passes(counted.cells))


class HistogramMiner(DistributionMiner):
    """A histogram is compared with that of all rows."""

    strength = "distance"

    def __init__(
        self, pattern: Pattern, sample: Sample, step: int, level: Fraction | None, watch: Watch
    ) -> None:
        """`step` is the least difference between neighbouring categories that counts."""
        [subject] = pattern.subjects
        self._overall = sample.histogram(subject)
        gauges = distributions.of_histograms(self._overall, step, sample.rows)
        super().__init__(pattern, sample, gauges, level, watch)

    def _fourfolds(self, tables: Array) -> Table:
        """Does a category's share differ from that in all other rows?"""
        histograms = tables[:, : self.width]
        if self.view is View.KNOWN:
            wholes = tables[:, self.width + 1 :]
        else:
            wholes = np.broadcast_to(self._overall, tables.shape)
        return cellwise.between(histograms, wholes - histograms, self.shape)

    def _gain(self, own: Array, rest: Array) -> Array:
        return gains.of_shares(cellwise.between(own, rest, self.shape))


class CrossTableMiner(DistributionMiner):
    strength = "cramers_v"
    empty_rule_has_strength = True

    def __init__(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> None:
        shape = [len(attribute.categories) for attribute in pattern.subjects]
        super().__init__(pattern, sample, distributions.of_tables(shape, sample.rows), level, watch)

    def _fourfolds(self, tables: Array) -> Table:
        """Does a cell hold more rows than its margins give?"""
        return cellwise.dependent(tables[:, : self.width], self.shape)

    def _gain(self, own: Array, rest: Array) -> Array:
        return gains.of_dependence(own, rest, self.shape)


class RaisingMiner(DistributionMiner):
    """A table is the histogram under an antecedent, followed by that of its condition alone."""

    histograms_in_table = 2
    generalised_roles = ("antecedent",)
    strength = "score"

    def __init__(
        self,
        pattern: Pattern,
        sample: Sample,
        weights: Mapping[str, Decimal],
        level: Fraction | None,
        watch: Watch,
    ) -> None:
        """`weights` are those of the categories that an antecedent should raise."""
        [target] = pattern.subjects
        by_code = [weights.get(category, Decimal(0)) for category in target.categories]
        gauges = distributions.of_raised(by_code, sample.rows)
        super().__init__(pattern, sample, gauges, level, watch)
        self._weighted = [code for code, weight in enumerate(by_code) if weight]
        self.label = str(Literal(target, tuple(self._weighted), False))

    def _fourfolds(self, tables: Array) -> Table:
        """Is a weighted category more frequent than among the condition's other rows?"""
        histogram, baseline = np.hsplit(tables[:, : self.width], 2)
        return self._raised(histogram, baseline - histogram)

    def _gain(self, own: Array, rest: Array) -> Array:
        return gains.of_shares(self._raised(own, rest))

    def _raised(self, first: Array, second: Array) -> Table:
        return Table(*(cell[:, self._weighted] for cell in cellwise.raised(first, second)))

    def named_cells(self, tables: Array) -> dict[str, Array]:
        baseline = tables[:, self.width // 2 : self.width]
        return super().named_cells(tables) | {"baseline": baseline}

    def tables_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        antecedent = self.tally.formulas(cedents["antecedent"], self.view)
        condition = side_by_side(self.tally.formulas(cedents["condition"], self.view), within)
        histograms = self._cells(side_by_side(antecedent, condition), self.cedents_repeat)
        if self.view is View.KNOWN:
            condition = side_by_side(condition, self.tally.known(cedents["antecedent"]))
        baselines = self._cells(condition, repeats=True)
        tables = np.hstack([histograms, baselines])
        return self._with_wholes(tables, side_by_side(*cedents.values()), within)

    def pieces(self) -> Iterator[Distributions]:
        yield self._true({"antecedent": no_terms(), "condition": no_terms()})
        if not self.width:
            return
        size = _CELLS_AT_ONCE // self.shape[0]
        for conditions, _ in self.conditions():
            needs = np.full(len(conditions), self.floor)
            for antecedents, _ in self.grown("antecedent", conditions, needs, size):
                under = pick(conditions.terms, antecedents.root)
                yield self._true({"antecedent": antecedents.terms, "condition": under})
