"""The 4ft procedure: every true rule `antecedent ≈ succedent / condition`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from sqlguha.arrays import Array, pick, side_by_side
from sqlguha.deduction.laws import sound_laws
from sqlguha.deduction.meanings import Meanings
from sqlguha.deduction.primes import primes
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.deductions import Deductions, Law
from sqlguha.logic.literals import Literal, View
from sqlguha.logic.rules import ROLES, Hypotheses, Rules
from sqlguha.logic.tables import Table
from sqlguha.miners.base import Sample, Tabulating
from sqlguha.miners.cells import raw_cells
from sqlguha.miners.idle import IdleCategories
from sqlguha.miners.sweep import Sweep, can_sweep
from sqlguha.miners.trial import Trial, is_settled, search_view
from sqlguha.progress import Watch
from sqlguha.quantifiers import catalogue, cellwise, definitions
from sqlguha.quantifiers.distributions import of_fourfolds
from sqlguha.quantifiers.judge import Judge
from sqlguha.quantifiers.measures import MEASURES
from sqlguha.search.levels import CHUNK, Nodes, gathered
from sqlguha.search.splits import Splitter, pooled
from sqlguha.task.model import Task

_JUDGED_AT_ONCE = 1 << 17
_POOL = "conjunction"


@dataclass(frozen=True)
class _Contexts:
    """Pairs of a condition and a succedent; antecedents are grown under each."""

    condition: Array
    succedent: Array
    k: Array
    m: Array


class FourFt(Tabulating[Rules]):
    """Grows conditions, then succedents under each, then antecedents under each pair.

    Where both sides draw on the same literals, it grows their conjunctions and splits those.
    All pruning rests on a. ASSOC and IMPL are this procedure on the tasks that fit them.
    """

    def __init__(
        self,
        task: Task,
        cedents: Mapping[str, Cedent],
        sample: Sample,
        level: Fraction | None,
        watch: Watch,
    ) -> None:
        """`level` replaces the α of each statistical test."""
        self._judge = Judge(catalogue.build(task.quantifiers, level)[0], task.missing)
        self.thresholds = [quantifier.name for quantifier in self._judge.quantifiers]
        self._settled = is_settled(task.missing, sample)
        unknowns = sorted((attribute.unknown for attribute in sample.attributes), reverse=True)
        longest = sum(cedent.longest for cedent in cedents.values())
        self._losable = 0 if self._settled else sum(unknowns[:longest])
        """By how much a rule's m can fall short of its condition's count."""
        parted = cedents["condition"].longest or "first_set" in cedents
        [floor] = self._floors(np.array([0 if parted else sample.rows]))
        pool = pooled(cedents["antecedent"], cedents["succedent"]) if task.kind.classical else None
        menus = {_POOL: pool, "condition": cedents["condition"]} if pool else None
        view = search_view(task.missing, sample)
        super().__init__(task, cedents, sample, view, int(floor), watch, menus)
        self.width = 4
        self._prompt = bool(task.limits.given("seconds") or task.top)
        """Whether to judge candidates as soon as they are counted."""
        self.gauges = of_fourfolds()
        self._laws = sound_laws(self._judge, sample.has_unknowns)
        self._sweep: Sweep | None = None

    @property
    def blocker(self) -> str:
        return self._judge.blocker

    @cached_property
    def _idle(self) -> IdleCategories | None:
        return IdleCategories(self.terms) if self.task.drop_idle_categories else None

    def probes(self) -> list[Literal]:
        return self._idle.probes if self._idle else []

    @cached_property
    def _trial(self) -> Trial:
        return Trial(self.terms, self.tally, self.sample, self._judge)

    def cells_of(self, found: Rules) -> Array:
        return np.array(found.tables).T

    def tables_of(self, cedents: Mapping[str, Array], within: Array) -> Array:
        if self._settled:
            return np.array(self._trial.tables(cedents, within)).T
        if self.view is View.KNOWN:
            tables = self._trial.tables(cedents, within)
            return np.array(self._trial.on_known_rows(cedents, tables, within)).T
        return np.array(self._judge.filled(raw_cells(self.tally, cedents, None, within))).T

    def passes(self, tables: Array) -> Array:
        return self._judge.passing(Table(*tables.T))

    def misses(self, tables: Array) -> Array:
        return self._judge.misses(Table(*tables.T))

    def named_cells(self, tables: Array) -> dict[str, Array]:
        return Table(*tables.T).named()

    def differences(self, first: Array, second: Array) -> Table:
        """The two confidences. Where the succedent changes, the same rows may push one up and
        the other down. That at most doubles the variance, so the counts are halved."""
        if self.task.given("flexible_succedent"):
            first, second = first // 2, second // 2
        return cellwise.between(first[:, :2], second[:, :2], [2])

    def gap(self, first: Array, second: Array) -> Array:
        confidence = self.gauges["confidence"].of
        return np.asarray(np.abs(confidence(first) - confidence(second)))

    @cached_property
    def _meanings(self) -> Meanings:
        return Meanings(self.terms, self.cedents["succedent"], self.view)

    def _floors(self, m: Array) -> Array:
        return self._judge.floor(np.maximum(m - self._losable, 0))

    def ranking(self, found: Rules, by: str) -> tuple[Array, Array]:
        return MEASURES[by].values(found.tables), found.tables.a

    def aim_above(self, by: str, value: float, size: int) -> None:
        # With unknowns to fill in, the table that is ranked is not the one that is searched.
        if self.task.missing in ("false", "known") or not self.sample.has_unknowns:
            self._judge.raise_bar(definitions.beating(by, value, size))

    def completed(self, found: Rules) -> Rules:
        if not self._judge.tests:
            return found
        return found.with_figures(p_value=self._judge.p_values(found, self.task.is_corrected))

    def for_storing(self, found: Rules) -> Rules:
        return self._trial.with_raw_cells(found) if self.view is View.KNOWN else found

    def pieces(self) -> Iterator[Rules]:
        none = dict.fromkeys(ROLES, np.zeros((0, 0), np.int32))
        empty, _ = self._trial.verdicts(none, Table.joined([]))
        # A correction needs the p-value of every true rule, so then none can go uncounted.
        deducing = self.task.keep == "prime" and not self.task.is_corrected
        if deducing and Law.MODIFICATION in self._laws and can_sweep(self.cedents["succedent"]):
            yield empty.with_figures(shadow=np.zeros(0, np.int32))
            yield from self._swept()
            return
        yield empty
        for conditions, alone in self.conditions():
            needs = self._floors(conditions.count)
            if _POOL in self.terms.menus:
                yield from self._split(conditions, needs, alone)
                continue
            for succedents, only in self.grown("succedent", conditions, needs):
                under = conditions.take(succedents.root)
                contexts = _Contexts(under.terms, succedents.terms, succedents.count, under.count)
                yield from self._under(contexts, alone and only)

    def _split(self, conditions: Nodes, needs: Array, last: bool) -> Iterator[Rules]:
        def sift(tables: Table) -> tuple[Array, Array]:
            prunes = self._settled and succedent.longest > 1
            fertile = self._judge.implying(tables) if prunes else np.arange(len(tables.a))
            return self._trial.hopeful(tables), fertile

        antecedent, succedent = self.cedents["antecedent"], self.cedents["succedent"]
        levels = self.levels(_POOL, conditions.terms, conditions.count, needs, last)
        splits = Splitter(self.terms, antecedent, succedent, sift).splits(levels)
        # Raw cells of one level are also those of the next, so judging them together saves counts.
        together = self.sample.has_unknowns and not self._prompt
        for split in gathered(splits, 4 * _JUDGED_AT_ONCE * together):
            self._passed("rules", split.length, last and not together)
            sides = split.antecedent, split.succedent, pick(conditions.terms, split.root)
            cedents = dict(zip(ROLES, sides, strict=True))
            rules, true = self._trial.verdicts(cedents, split.tables)
            kept = self._busy(split.antecedent, np.flatnonzero(true))
            yield rules if len(kept) == len(rules) else rules.take(kept)
            self._passed("rules", split.length, last)
            self.watch.check()
            needs[:] = self._floors(conditions.count)

    def _under(self, contexts: _Contexts, last: bool) -> Iterator[Rules]:
        def least() -> Array:
            if self._settled:
                return self._judge.least_a(contexts.k, contexts.m)
            return self._floors(contexts.m)

        needs = least()
        roots = side_by_side(contexts.succedent, contexts.condition)
        levels = self.levels("antecedent", roots, contexts.k, needs, last)
        # Counting r for several levels at once takes fewer passes over the rows. Under a time
        # limit, though, whatever is held back when time runs out would be lost.
        held = 0 if self._prompt else CHUNK
        for nodes in gathered(levels, held):
            self._passed("antecedents", np.count_nonzero(nodes.terms[0]), last)
            yield from self._true(contexts, nodes)
            self._passed("antecedents", nodes.terms.shape[1], last)
            if self.task.top:
                needs[:] = least()

    def _true(self, contexts: _Contexts, nodes: Nodes) -> Iterator[Rules]:
        r = self.count(side_by_side(pick(contexts.condition, nodes.root), nodes.terms))
        tables = Table.of_margins(nodes.count, r, contexts.k[nodes.root], contexts.m[nodes.root])
        hopeful = self._busy(nodes.terms, self._trial.hopeful(tables))
        for start in range(0, len(hopeful), _JUDGED_AT_ONCE):
            some = hopeful[start : start + _JUDGED_AT_ONCE]
            root = nodes.root[some]
            cedents = {
                "antecedent": pick(nodes.terms, some),
                "succedent": pick(contexts.succedent, root),
                "condition": pick(contexts.condition, root),
            }
            rules, true = self._trial.verdicts(cedents, tables.take(some))
            yield rules if true.all() else rules.take(np.flatnonzero(true))

    def _busy(self, antecedents: Array, places: Array) -> Array:
        """Those of the places that `drop_idle_categories` keeps."""
        if not self._idle:
            return places
        view = View.ABSENT if self.view is View.ABSENT else View.SURE
        return np.asarray(places[self._idle.absent(self.tally, pick(antecedents, places), view)])

    def _swept(self) -> Iterator[Rules]:
        """Antecedents first, and under each the succedents that do not follow already."""
        for conditions, _ in self.conditions():
            if not self._sweep:
                self._sweep = Sweep(self.terms, self._meanings, self._trial, self.view, self.watch)
            floors = self._floors(conditions.count)
            for found, _ in self.grown("antecedent", conditions, floors):
                nodes = found.take(self._busy(found.terms, np.arange(len(found))))
                under = conditions.take(nodes.root)
                needs = floors[nodes.root]
                if self._settled:
                    needs = self._judge.least_a_within(nodes.count, under.count)
                yield from self._sweep.rules(nodes, under, needs)

    def advice(self, found: Rules) -> list[str]:
        longest = self.cedents["antecedent"].longest + self.cedents["succedent"].longest
        notes: list[str] = []
        if self.task.is_corrected:  # its p-values are exact, however few the rows
            return notes
        for name, factor in ("fisher", 1), ("chi_square", 5):
            if not any(test.name.startswith(name) for test in self._judge.tests):
                continue
            advised = factor * 2**longest
            few = int(np.count_nonzero(found.tables.m < advised))
            if few or self.sample.rows < advised:
                short = f"{few:,} of the rules rest on fewer"
                short = f"there are {self.sample.rows:,}" if self.sample.rows < advised else short
                remedy = "Shorten the rules" + ", or use fisher" * (factor > 1)
                notes.append(
                    f"With up to {longest} literals, {name} is advised from {advised:,} rows, and "
                    f"{short}. {remedy}."
                )
        return notes

    def primes(self, found: Rules) -> tuple[Rules, Deductions]:
        self.watch.stage("deducing")
        rules, deductions = primes(
            found,
            self._laws,
            self._meanings,
            self.task.missing,
            lambda cedents: self.tally.fingerprints(cedents, self.view),
        )
        return rules, replace(deductions, uncounted=self._sweep.uncounted if self._sweep else 0)

    def retried(self, rules: Hypotheses) -> tuple[Array, Rules]:
        judge, trial, hopeful = self._judge, self._trial, np.zeros(len(rules), bool)
        tables = trial.tables(rules.cedents, np.zeros((len(rules), 0), np.int32))
        hopeful[trial.hopeful(tables)] = True
        found, true = trial.verdicts(rules.cedents, tables)
        if judge.missing not in ("false", "known"):
            failed = np.flatnonzero(~true[found.blurred])
            tables.put(found.blurred[failed], judge.filled(found.cells[..., failed]))
        p_value = {"p_value": judge.p_values(found, True)} if judge.tests else {}
        return true & hopeful, found.with_figures(**p_value)
