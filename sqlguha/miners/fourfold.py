"""Every true rule `antecedent ⇒ succedent / condition`.

A rule's four-fold table has a rows with both sides true, r with the antecedent, k with the
succedent, and m in all. No longer rule has a greater a, and all pruning rests on that. There are
three ways to search:

- Usually: conditions, then succedents under each, then antecedents under each pair.
- If both sides draw on the same literals, as in baskets: their conjunctions are grown once, and
  each is split into an antecedent and a succedent in every way.
- For prime rules with a disjunctive succedent: antecedents first, and then a `Sweep`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.deduction.laws import sound_laws
from sqlguha.deduction.meanings import Meanings
from sqlguha.deduction.primes import primes
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.deductions import Deductions, Law
from sqlguha.logic.literals import Literal, View
from sqlguha.logic.rules import FILLING_MODES, ROLES, Hypotheses, Rules
from sqlguha.logic.tables import Table
from sqlguha.miners.base import no_terms
from sqlguha.miners.best import Ranking
from sqlguha.miners.cells import raw_cells
from sqlguha.miners.confidences import Confidences, Confiding
from sqlguha.miners.idle import IdleCategories
from sqlguha.miners.inputs import Pattern, Sample
from sqlguha.miners.sweep import Sweep, can_sweep
from sqlguha.miners.tabulating import Tabulating
from sqlguha.miners.trial import Trial, is_settled
from sqlguha.progress import Watch
from sqlguha.quantifiers import catalogue, cellwise, definitions, tails
from sqlguha.quantifiers.distributions import of_fourfolds
from sqlguha.quantifiers.judge import Judge
from sqlguha.quantifiers.measures import MEASURES
from sqlguha.search.levels import CHUNK, Nodes, gathered
from sqlguha.search.pruning import IdleTerms, Misses
from sqlguha.search.recall import Recall
from sqlguha.search.splits import Splitter, pooled

_JUDGED_AT_ONCE = 1 << 17
_POOL = "conjunction"
"""The role of the conjunctions that are split."""
_DENSE = 1 / 3
"""Data is dense if a frequent literal holds on this share of the rows, on average."""
_ADVISED_ROWS_IN_A_CELL = {"fisher": 1, "chi_square": 5}


@dataclass(frozen=True)
class _Contexts:
    """Pairs of a condition and a succedent; antecedents are grown under each."""

    condition: Array
    succedent: Array
    k: Array
    m: Array


class FourfoldMiner(Tabulating[Rules]):
    width = 4
    generalised_roles = ("antecedent",)

    def __init__(
        self, pattern: Pattern, sample: Sample, level: Fraction | None, watch: Watch
    ) -> None:
        """`level` replaces the α of each statistical test."""
        task = pattern.task
        cedents = pattern.cedents
        quantifiers, _ = catalogue.build(task.quantifiers, level)
        self._judge = Judge(quantifiers, task.missing)
        self.thresholds = [quantifier.name for quantifier in self._judge.quantifiers]
        self.gauges = of_fourfolds()
        self._is_settled = is_settled(task.missing, sample)
        self._losable = 0 if self._is_settled else _most_blanks(pattern, sample)
        """By how much a rule's m can fall short of its condition's count."""
        self._is_prompt = bool(task.limits.given("seconds") or task.top)
        """Whether to judge candidates as soon as they are counted."""
        self._laws = sound_laws(self._judge, sample.has_unknowns)
        self._sweep: Sweep | None = None

        is_on_subsets = cedents["condition"].longest or "first_set" in cedents
        [floor] = self._floors(np.array([0 if is_on_subsets else sample.rows]))
        menus = None
        stands_alone = cedents.keys() == set(ROLES)
        if stands_alone and (pool := pooled(cedents["antecedent"], cedents["succedent"])):
            menus = {_POOL: pool, "condition": cedents["condition"]}
        super().__init__(pattern, sample, int(floor), watch, menus)

    @cached_property
    def _trial(self) -> Trial:
        return Trial(self.terms, self.tally, self.sample, self._judge)

    @cached_property
    def _idle(self) -> IdleCategories | None:
        return IdleCategories(self.terms) if self.task.drop_idle_categories else None

    @cached_property
    def _meanings(self) -> Meanings:
        return Meanings(self.terms, self.cedents["succedent"], self.view)

    @cached_property
    def _recall(self) -> Recall:
        return Recall(self.tally, self.search.memory // 4)

    def count(self, terms: Array) -> Array:
        if self.screen is None:
            return super().count(terms)
        return self._recall.count(self.tally.formulas(terms, self.view))

    def menus(self) -> Mapping[str, Cedent]:
        """On dense data, pruning for each succedent saves more than sharing their conjunctions."""
        succedent = self.cedents["succedent"]
        if self.screen and succedent.longest == 1 and not self._fills_in:
            literals = [one for choice in succedent.choices for one in choice.literals]
            shares = [self._share(one) for one in literals if self.viable(one)]
            if sum(shares) > _DENSE * len(shares):
                return self.cedents
        return super().menus()

    def _share(self, literal: Literal) -> float:
        attribute = literal.attribute
        return literal.atom(self.view).rows(attribute.rows, attribute.total) / attribute.total

    def _floors(self, condition_rows: Array) -> Array:
        """The least a of any true rule under each condition."""
        return self._judge.floor(np.maximum(condition_rows - self._losable, 0))

    def probes(self) -> list[Literal]:
        return self._idle.probes if self._idle else []

    # Searching.

    def pieces(self) -> Iterator[Rules]:
        empty, _ = self._trial.verdicts(dict.fromkeys(ROLES, no_terms()), Table.joined([]))
        if self._may_sweep():
            yield replace(empty, shadow=np.zeros(0, np.int32))
            yield from self._swept()
            return
        yield empty
        for conditions, all_conditions in self.conditions():
            needs = self._floors(conditions.count)
            if _POOL in self.terms.menus:
                yield from self._split(conditions, needs, all_conditions)
                continue
            for succedents, all_succedents in self.grown("succedent", conditions, needs):
                under = conditions.take(succedents.root)
                contexts = _Contexts(under.terms, succedents.terms, succedents.count, under.count)
                yield from self._with_antecedents(contexts, all_conditions and all_succedents)

    def _with_antecedents(self, contexts: _Contexts, is_last: bool) -> Iterator[Rules]:
        needs = self._least_a(contexts)
        roots = side_by_side(contexts.succedent, contexts.condition)
        pruner = None
        if self.screen:
            pruner = Misses(partial(self._coverage, contexts), self.screen.level)
        levels = self.levels("antecedent", roots, contexts.k, needs, is_last, pruner)
        # Counting r for several levels at once takes fewer passes over the rows. Under a time
        # limit, though, whatever is held back when time runs out would be lost.
        held_back = 0 if self._is_prompt else CHUNK
        for antecedents in gathered(levels, held_back):
            self.reached("antecedents", np.count_nonzero(antecedents.terms[0]), is_last)
            yield from self._true(contexts, antecedents)
            self.reached("antecedents", antecedents.terms.shape[1], is_last)
            if self.task.top:
                needs[:] = self._least_a(contexts)  # the bar has risen; the search shares the array

    def _least_a(self, contexts: _Contexts) -> Array:
        if self._is_settled:
            return self._judge.least_a(contexts.k, contexts.m)
        return self._floors(contexts.m)

    def _coverage(self, contexts: _Contexts, antecedents: Nodes) -> Array:
        """The margin r."""
        if antecedents.mark is not None:  # pruning has counted their misses
            return np.asarray(antecedents.count + antecedents.mark)
        conditions = pick(contexts.condition, antecedents.root)
        return self.count(side_by_side(conditions, antecedents.terms))

    def _true(self, contexts: _Contexts, antecedents: Nodes) -> Iterator[Rules]:
        roots = antecedents.root
        r = self._coverage(contexts, antecedents)
        tables = Table.of_margins(antecedents.count, r, contexts.k[roots], contexts.m[roots])
        hopeful = self._without_idle(antecedents.terms, self._trial.hopeful(tables))
        for start in range(0, len(hopeful), _JUDGED_AT_ONCE):
            some = hopeful[start : start + _JUDGED_AT_ONCE]
            their_roots = roots[some]
            cedents = {
                "antecedent": pick(antecedents.terms, some),
                "succedent": pick(contexts.succedent, their_roots),
                "condition": pick(contexts.condition, their_roots),
            }
            rules, true = self._trial.verdicts(cedents, tables.take(some))
            yield rules if true.all() else rules.take(np.flatnonzero(true))

    def _split(self, conditions: Nodes, needs: Array, is_last: bool) -> Iterator[Rules]:
        antecedent = self.cedents["antecedent"]
        succedent = self.cedents["succedent"]

        def screen(tables: Table) -> tuple[Array, Array]:
            """The places of the splits that may be true, and of those worth a longer succedent."""
            if self._is_settled and succedent.longest > 1:
                fertile = self._judge.implying(tables)
            else:
                fertile = np.arange(len(tables.a))
            return self._trial.hopeful(tables), fertile

        pruner = IdleTerms(spare=succedent.longest)
        levels = self.levels(_POOL, conditions.terms, conditions.count, needs, is_last, pruner)
        splits = Splitter(self.terms, antecedent, succedent, screen).splits(levels)
        # Raw cells of one level are also those of the next, so judging them together saves counts.
        together = self.sample.has_unknowns and not self._is_prompt
        for split in gathered(splits, 4 * _JUDGED_AT_ONCE if together else 0):
            self.reached("rules", split.length, is_last and not together)
            cedents = {
                "antecedent": split.antecedent,
                "succedent": split.succedent,
                "condition": pick(conditions.terms, split.root),
            }
            rules, true = self._trial.verdicts(cedents, split.tables)
            kept = self._without_idle(split.antecedent, np.flatnonzero(true))
            yield rules if len(kept) == len(rules) else rules.take(kept)
            self.reached("rules", split.length, is_last)
            self.watch.check()
            needs[:] = self._floors(conditions.count)

    def _may_sweep(self) -> bool:
        """A correction needs the p-value of every true rule, so then none can go uncounted."""
        if self.task.keep != "prime" or self.task.is_corrected:
            return False
        return Law.MODIFICATION in self._laws and can_sweep(self.cedents["succedent"])

    def _swept(self) -> Iterator[Rules]:
        for conditions, _ in self.conditions():
            if self._sweep is None:
                self._sweep = Sweep(self.terms, self._meanings, self._trial, self.view, self.watch)
            floors = self._floors(conditions.count)
            for grown, _ in self.grown("antecedent", conditions, floors):
                antecedents = grown.take(self._without_idle(grown.terms, np.arange(len(grown))))
                under = conditions.take(antecedents.root)
                if self._is_settled:
                    needs = self._judge.least_a_within(antecedents.count, under.count)
                else:
                    needs = floors[antecedents.root]
                yield from self._sweep.rules(antecedents, under, needs)

    def _without_idle(self, antecedents: Array, places: Array) -> Array:
        """Those of the places that `drop_idle_categories` keeps."""
        if not self._idle:
            return places
        view = View.ABSENT if self.view is View.ABSENT else View.SURE
        return np.asarray(places[self._idle.absent(self.tally, pick(antecedents, places), view)])

    def aim_above(self, by: str, value: float, size: int) -> None:
        # With unknowns to fill in, the table that is ranked is not the one that is searched.
        if self.task.missing in ("false", "known") or not self.sample.has_unknowns:
            self._judge.raise_bar(definitions.beating(by, value, size))

    @property
    def blocker(self) -> str:
        if self.dropped.has_pruned and not self._judge.has_judged:
            return f'keep = "{self.task.keep}"'
        return self._judge.blocker

    # After the search.

    def ranking(self, rules: Rules, by: str) -> Ranking:
        return Ranking(MEASURES[by].values(rules.tables), rules.tables.a)

    def completed(self, rules: Rules) -> Rules:
        if not self._judge.tests:
            return rules
        return replace(rules, p_value=self._judge.p_values(rules, self.task.is_corrected))

    def primes(self, rules: Rules) -> tuple[Rules, Deductions]:
        self.watch.stage("deducing")
        kept, deductions = primes(
            rules,
            self._laws,
            self._meanings,
            self.task.missing,
            lambda cedents: self.tally.fingerprints(cedents, self.view),
        )
        if self._sweep:
            deductions = replace(deductions, uncounted=self._sweep.uncounted)
        return kept, deductions

    def for_storing(self, rules: Rules) -> Rules:
        return self._trial.with_raw_cells(rules) if self.view is View.KNOWN else rules

    def advice(self, rules: Rules) -> list[str]:
        """A test wants some rows for each way in which a rule's literals can be true or false."""
        if self.task.is_corrected:  # its p-values are exact, however few the rows
            return []
        longest = self.cedents["antecedent"].longest + self.cedents["succedent"].longest
        notes = []
        for name, rows_in_a_cell in _ADVISED_ROWS_IN_A_CELL.items():
            if not any(test.name.startswith(name) for test in self._judge.tests):
                continue
            advised = rows_in_a_cell * 2**longest
            small_rules = np.count_nonzero(rules.tables.m < advised)
            if self.sample.rows < advised:
                shortfall = f"there are {self.sample.rows:,}"
            elif small_rules:
                shortfall = f"{small_rules:,} of the rules rest on fewer"
            else:
                continue
            remedy = "Shorten the rules" if name == "fisher" else "Shorten the rules, or use fisher"
            notes.append(
                f"With up to {longest} literals, {name} is advised from {advised:,} rows, and "
                f"{shortfall}. {remedy}."
            )
        return notes

    # Generalising.

    def improves(self, rules: Rules, general: Mapping[str, Array], within: Array) -> Array:
        """By confidence: the lowest that a filling gives if `secured`, and else the highest."""
        confiding = Confiding(self.tally, self._recall, self.view)
        if self._fills_in:
            filled = confiding.lowest if self.task.missing == "secured" else confiding.highest
            return filled(rules.cedents).exceed(filled(general))
        own = Confidences(rules.tables.a, rules.tables.b)
        return own.exceed(confiding.observed(general, within))

    def improvement_p_values(
        self, rules: Rules, general: Mapping[str, Array], within: Array
    ) -> Array:
        """Fisher's, of the literal against the succedent. No unknown value is filled in."""
        confiding = Confiding(self.tally, self._recall, self.view)
        own = Confidences(rules.tables.a, rules.tables.b)
        if (narrowing := self.narrowing(rules, general)) is not None:
            own = confiding.observed(general, narrowing)
        elif self._fills_in:
            own = confiding.observed(rules.cedents, no_terms(len(rules)))
        whole = confiding.observed(general, within)
        return tails.fisher_tail(Table(own.a, own.b, whole.a - own.a, whole.b - own.b))

    @property
    def _fills_in(self) -> bool:
        return self.task.missing in FILLING_MODES and self.sample.has_unknowns

    # Given rules and tables.

    def retried(self, rules: Hypotheses) -> tuple[Array, Rules]:
        tables = self._trial.tables(rules.cedents, no_terms(len(rules)))
        hopeful = np.zeros(len(rules), bool)
        hopeful[self._trial.hopeful(tables)] = True
        counted, true = self._trial.verdicts(rules.cedents, tables)
        if self.task.missing not in ("false", "known"):
            # The verdicts have filled in only the tables that pass.
            failed = np.flatnonzero(~true[counted.blurred])
            tables.put(counted.blurred[failed], self._judge.filled(counted.cells[..., failed]))
        if self._judge.tests:
            counted = replace(counted, p_value=self._judge.p_values(counted, True))
        return true & hopeful, counted

    def tables_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        if self._is_settled:
            tables = self._trial.tables(cedents, within)
        elif self.view is View.KNOWN:
            tables = self._trial.on_known_rows(cedents, self._trial.tables(cedents, within), within)
        else:
            tables = self._judge.filled(raw_cells(self.tally, cedents, None, within))
        return np.array(tables).T

    def passes(self, tables: Array) -> Array:
        return self._judge.passing(Table(*tables.T))

    def misses(self, tables: Array) -> Array:
        return self._judge.misses(Table(*tables.T))

    def sizes(self, tables: Array) -> Array:
        return Table(*tables.T).a

    def named_cells(self, tables: Array) -> dict[str, Array]:
        return Table(*tables.T).named()

    def differences(self, first: Array, second: Array) -> Table:
        """Of the two confidences."""
        return cellwise.between(first[:, :2], second[:, :2], [2])

    def gap(self, first: Array, second: Array) -> Array:
        confidence = self.gauges["confidence"].of
        return np.asarray(np.abs(confidence(first) - confidence(second)))


def _most_blanks(pattern: Pattern, sample: Sample) -> int:
    """The most rows on which one rule can have a blank."""
    longest = sum(cedent.longest for cedent in pattern.cedents.values())
    blanks = sorted((attribute.unknown for attribute in sample.attributes), reverse=True)
    return sum(blanks[:longest])
