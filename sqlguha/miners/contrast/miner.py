"""The groups in which a metric is high or low.

Conditions are grown first, and then antecedents, level by level. Each antecedent is a *group*, and
its *whole* is the rows of its condition, less any that blanks keep out. One pass sums the metric
for a level's groups, and the rest is the whole less the group. The thresholds that need no test
come first. Tests are made only of what is left, since they may need ranks or further sums.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.logic.contrasts import Comparison, Contrasts, Figures, gap, over
from sqlguha.logic.literals import View
from sqlguha.logic.rules import Hypotheses
from sqlguha.logic.sums import Summed
from sqlguha.miners.base import Miner, no_terms
from sqlguha.miners.contrast.addends import CAPPED, GRADE, POWERS, SCORE_POWERS, Survey
from sqlguha.miners.contrast.optimism import Optimism
from sqlguha.miners.contrast.ranks import SortedRows
from sqlguha.miners.contrast.sides import Sides, Sums, moments, sums_of
from sqlguha.miners.contrast.testing import RANK_POWERS, OnScale, Tester
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.miners.screening import Noting
from sqlguha.progress import Watch
from sqlguha.quantifiers import contrasting
from sqlguha.quantifiers.contrasting import NORMAL_SCORES, WELCH, WILCOXON, ContrastJudge
from sqlguha.search.levels import Growth, Nodes
from sqlguha.search.tally import Tally

_AT_ONCE = 1 << 18
_BITS_THAT_RANK = 36
"""The last bits of a sum depend on the order of the rows, and must not settle a tie."""
_LOOSEST_LEVEL = 0.5


class ContrastMiner(Miner[Contrasts]):
    generalised_roles = ("antecedent",)
    prunes_idle_terms = True

    def __init__(
        self,
        pattern: Pattern,
        sample: Sample,
        comparison: Comparison,
        level: Fraction | None,
        watch: Watch,
    ) -> None:
        task = pattern.task
        self._comparison = comparison
        self._judge = ContrastJudge(task.quantifiers, comparison, level, strict=task.is_corrected)
        self._rank_test = contrasting.rank_test(task.quantifiers)
        self.thresholds = self._judge.thresholds
        self._least_score = contrasting.least(task.quantifiers, "score")
        self._bar: tuple[str, float] | None = None
        """A measure, and its value in the last of the best rules so far."""
        super().__init__(pattern, sample, self._judge.floor, watch)

    # Judging tables.

    @property
    def blocker(self) -> str:
        return self._judge.blocker

    def misses(self, tables: Array) -> Array:
        return self._judge.misses(tables)

    def measure(self, tables: Array, name: str) -> Array:
        """A task that looks for low values ranks the lowest first."""
        values = self._comparison.measures(Figures.of(tables))[name]
        is_level = name in ("total", "mean") and self._comparison.direction == "lower"
        if is_level or name in ("shift", "difference"):
            values = self._comparison.oriented(values)
        fractions, exponents = np.frexp(values)
        rounded = np.rint(np.ldexp(fractions, _BITS_THAT_RANK))
        return np.asarray(np.ldexp(rounded, exponents - _BITS_THAT_RANK))

    def sizes(self, tables: Array) -> Array:
        return Figures.of(tables).n

    def aim_above(self, by: str, value: float, size: int) -> None:
        if by != contrasting.ON_THE_SCALE:
            self._bar = by, value
        if by == "score":
            self._least_score = value
        if by == "n":
            self.floor = max(self.floor, math.floor(value))

    # The sums.

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self.sample.numbers, self._comparison, self.sample.rows)

    @cached_property
    def _sorted_rows(self) -> SortedRows:
        return SortedRows(self.sample.numbers, self._survey.value, self.watch)

    @cached_property
    def _capped(self) -> dict[Summed, str]:
        """A test of ranks can hold though one wild value turns the means round."""
        is_wanted = self._rank_test and (self.task.is_corrected or self._rank_test == NORMAL_SCORES)
        return self._survey.capped() if is_wanted else {}

    @property
    def _is_optimistic(self) -> bool:
        top = self.task.top
        ranks_by_score = top is not None and top.by in (None, "score")
        return not self.task.is_guided and (ranks_by_score or self._least_score > 0)

    @cached_property
    def tally(self) -> Tally:
        survey = self._survey
        needs_shape = self.task.is_corrected and WELCH in self._judge.levels
        addends: dict[Summed, str | Array] = {**survey.powers(4 if needs_shape else 2)}
        addends |= self._capped
        columns = {}
        if self._is_optimistic:
            addends |= survey.one_sided_squares()
        if self._rank_test == NORMAL_SCORES:
            addends |= survey.score_powers()
            columns[GRADE] = survey.grade()
        tests_two_sides = self._comparison.baseline is None or self.task.keep == "significant"
        if self._rank_test == WILCOXON and tests_two_sides:
            ranks = self._sorted_rows.overall_ranks()
            addends |= zip(RANK_POWERS, (ranks, ranks * ranks), strict=True)
        self.sample = self.sample.summing(addends, columns)
        return super().tally

    @cached_property
    def _columns(self) -> list[Summed]:
        """What is summed for every group."""
        columns = [self._survey.counted, *POWERS[:2], *self._capped]
        if self._rank_test == NORMAL_SCORES:
            columns += SCORE_POWERS[:2]
        return columns

    def _formulas(self, terms: Array) -> Array:
        return self.tally.formulas(terms, self.view)

    def _sides(self, cedents: Mapping[str, Array]) -> Sides:
        antecedent = cedents["antecedent"]
        condition = self._formulas(cedents["condition"])
        group = side_by_side(condition, self._formulas(antecedent))
        if self.view is View.KNOWN:
            return Sides(group, side_by_side(condition, self.tally.known(antecedent)))
        if self.view is View.SURE and self.tally.blurred[antecedent].any():
            possible = side_by_side(condition, self.tally.formulas(antecedent, View.POSSIBLE))
            return Sides(group, condition, possible)
        return Sides(group, condition)

    def _totals(self, sums: Array, column: Summed) -> Array:
        """With the centre put back."""
        totals = gap(sums[:, self._columns.index(column)], -self._survey.centre * sums[:, 0])
        return np.where(sums[:, 0] > 0, totals, 0)

    def _capped_means(self, sums: Array) -> Array:
        return over(self._totals(sums, CAPPED if self._capped else POWERS[0]), sums[:, 0])

    def _untested(self, sums: Sums) -> Array:
        """Tables on the scale of the values."""
        rest = sums.rest
        unset = np.full(len(rest), np.nan)
        figures = Figures(
            n=sums.group[:, 0],
            total=self._totals(sums.group, POWERS[0]),
            group_variance=moments(sums.group).variance,
            rest_n=rest[:, 0],
            rest_total=self._totals(rest, POWERS[0]),
            rest_variance=moments(rest, sums.whole[:, 2]).variance,
            capped_mean=self._capped_means(sums.group),
            capped_rest_mean=self._capped_means(rest),
            distance=unset,
            scaled_variance=unset,
            scaled_rest_variance=unset,
            side=unset,
            welch_p=np.ones(len(rest)),
            rank_p=np.ones(len(rest)),
        )
        difference = self._comparison.difference(figures)
        distance = over(difference, np.sqrt(moments(sums.whole).variance))
        return figures._replace(distance=distance, side=np.nan_to_num(np.sign(difference))).matrix()

    # The tests.

    def _tester(self, level: float) -> Tester:
        return Tester(self.tally, self._survey, self.task.is_corrected, level)

    def _on_scale(
        self, tester: Tester, sides: Sides, sums: Sums, baseline: float | None
    ) -> OnScale:
        if self._rank_test == NORMAL_SCORES:
            places = [0, *map(self._columns.index, SCORE_POWERS[:2])]
            return tester.normal_scores(sides, Sums(sums.group[:, places], sums.whole[:, places]))
        if baseline is None:
            return tester.rank_sum(sides, self._sorted_rows)
        return tester.signed_rank(sides, self._sorted_rows, sums.group[:, 0], baseline)

    def _tested(self, tables: Array, sides: Sides, sums: Sums) -> Array:
        if not self._judge.levels or not len(tables):
            return tables
        figures = Figures.of(tables)
        baseline = self._comparison.baseline
        tester = self._tester(max(self._judge.levels.values()))
        wanted = self._wanted_sides(len(tables))
        if WELCH in self._judge.levels:
            figures = figures._replace(welch_p=tester.welch(sides, sums, baseline).towards(wanted))
        if self._rank_test:
            scaled = self._on_scale(tester, sides, sums, baseline)
            figures = figures._replace(
                distance=scaled.distance,
                scaled_variance=scaled.variance,
                scaled_rest_variance=scaled.rest_variance,
                side=np.nan_to_num(np.sign(scaled.distance)),
                rank_p=scaled.tails.towards(wanted),
            )
        return figures.matrix()

    def _wanted_sides(self, rules: int) -> Array | None:
        """1 or −1 for each rule; None if either will do."""
        if self._comparison.direction == "either":
            return None
        return self._comparison.oriented(np.ones(rules))

    # The search.

    def pieces(self) -> Iterator[Contrasts]:
        nothing = {"antecedent": no_terms(), "condition": no_terms()}
        yield self._rules(nothing, np.zeros((0, len(Figures._fields))), has_blanks=False)
        for conditions, is_all in self.conditions():
            for nodes in self._antecedents(conditions):
                for start in range(0, len(nodes), _AT_ONCE):
                    some = slice(start, start + _AT_ONCE)
                    under = pick(conditions.terms, nodes.root[some])
                    yield self._true({"antecedent": nodes.terms[some], "condition": under})
                self.reached("antecedents", nodes.terms.shape[1], is_all)

    def _antecedents(self, conditions: Nodes) -> Iterator[Nodes]:
        needs = np.full(len(conditions), self.floor)
        if self._is_optimistic:
            optimism = Noting(self._optimism(conditions.terms), self.dropped)
            growth = Growth(
                self.search, "antecedent", conditions.terms, conditions.count, needs, optimism
            )
            levels = growth.levels()
        else:
            levels = self.levels("antecedent", conditions.terms, conditions.count, needs)
        for nodes in levels:
            yield nodes
            needs[:] = self.floor

    def _optimism(self, conditions: Array) -> Optimism:
        most_left_out = 0
        if self.view is not View.ABSENT:
            antecedent = self.cedents["antecedent"]
            attributes = {choice.attribute for choice in antecedent.choices}
            blanks = sorted((attribute.unknown for attribute in attributes), reverse=True)
            most_left_out = sum(blanks[: antecedent.longest])
        return Optimism(
            self.tally,
            self._formulas,
            self._survey,
            self._comparison.direction,
            conditions,
            most_left_out,
            bar=lambda: self._least_score,
        )

    def _true(self, cedents: dict[str, Array]) -> Contrasts:
        sides = self._sides(cedents)
        sums = sides.sums(self.tally, self._columns)
        tables = self._untested(sums)
        places = self._judge.worth_testing(tables)
        if self._bar:
            by, least = self._bar
            places = places[self.measure(tables[places], by) >= least]
        sums = Sums(sums.group[places], sums.whole[places])
        tables = self._tested(tables[places], sides.take(places), sums)
        true = self._judge.passing(tables)
        cedents = {role: pick(terms, places[true]) for role, terms in cedents.items()}
        return self._rules(cedents, tables[true], self._survey.has_blanks)

    def retried(self, rules: Hypotheses) -> tuple[Array, Contrasts]:
        """A group that has changed from high to low, or back, does not hold."""
        sides = self._sides(rules.cedents)
        sums = sides.sums(self.tally, self._columns)
        tables = self._tested(self._untested(sums), sides, sums)
        true = np.zeros(len(rules), bool)
        true[self._judge.passing(tables)] = True
        if isinstance(rules, Contrasts) and self._comparison.direction == "either":
            true &= Figures.of(tables).side * rules.figures.side >= 0
        return true, self._rules(rules.cedents, tables, self._survey.has_blanks)

    def _rules(self, cedents: dict[str, Array], tables: Array, has_blanks: bool) -> Contrasts:
        return Contrasts(
            self.terms.literal_list,
            self.terms.literals,
            cedents,
            comparison=self._comparison,
            has_blanks=has_blanks,
            tables=tables,
            p_value=self._judge.p_values(Figures.of(tables)),
        )

    def completed(self, rules: Contrasts) -> Contrasts:
        """The first piece came before the survey."""
        return replace(rules, has_blanks=self._survey.has_blanks) if len(rules) else rules

    # Generalisations.

    def _claimed_sides(self, rules: Contrasts) -> Array:
        wanted = self._wanted_sides(len(rules))
        return rules.figures.side if wanted is None else wanted

    def _formulas_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        return side_by_side(self._formulas(side_by_side(*cedents.values())), within)

    def improves(self, rules: Contrasts, general: Mapping[str, Array], within: Array) -> Array:
        """A stronger rule has a mean that lies further to its side."""
        sums = sums_of(self.tally, self._formulas_of(general, within), self._columns, repeats=True)
        gain = gap(rules.figures.capped_mean, self._capped_means(sums))
        return np.asarray(self._claimed_sides(rules) * gain > 0)

    def improvement_p_values(
        self, rules: Contrasts, general: Mapping[str, Array], within: Array
    ) -> Array:
        """By the task's own tests, or else Welch's; one-sided, and always of two samples."""
        narrowing = self.narrowing(rules, general)
        if narrowing is None:
            group = self._formulas_of(rules.cedents, no_terms(len(rules)))
        else:
            group = self._formulas_of(general, narrowing)
        sides = Sides(group, self._formulas_of(general, within))
        sums = sides.sums(self.tally, self._columns)
        tester = self._tester(_LOOSEST_LEVEL)
        tails = []
        if self._rank_test:
            tails.append(self._on_scale(tester, sides, sums, None).tails)
        if WELCH in self._judge.levels or not self._rank_test:
            tails.append(tester.welch(sides, sums, None))
        claimed = self._claimed_sides(rules)
        return np.asarray(np.max([one.towards(claimed) for one in tails], axis=0))
