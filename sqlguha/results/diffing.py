"""How the rules of two runs differ, by more than chance explains."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Relation, Session, connect
from sqlguha.engines.spelling import constants
from sqlguha.errors import InputError, listing, plural, suggest
from sqlguha.evidence.base import Evidence
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import FILLING_MODES, Columns
from sqlguha.pipeline.steps import with_sql
from sqlguha.quantifiers.drift import Allowance
from sqlguha.results import figures, matching
from sqlguha.results.judging import bare_pattern, evidence_for, has_function, task_of
from sqlguha.results.matching import Matches
from sqlguha.store.reader import Reader

CHANGES = ["new", "gone", "reversed", "stronger", "weaker"]
_AT_ONCE = 1 << 16
_USE_CHECK = (
    "To judge a run's rules on the other's data, use sqlguha check --run RUN --source FILE."
)


class Differences(NamedTuple):
    changes: Relation
    notes: list[str]
    """On the differences that are left out."""


class _Side:
    """One of the two runs."""

    def __init__(self, store: Reader, run_id: int, by: str) -> None:
        self._store = store
        self.run = store.load(run_id)
        self.values = figures.stored_measure(store, self.run, by)
        self.is_signed = by in self.run.procedure.listing.signed
        """The sign of the values is a direction."""
        self.tables = figures.stored_tables(store, self.run)
        self.attributes = matching.profiles(store, self.run)
        self.keep = self.run.task.get("keep", "all")
        self.is_sifted = self.keep in ("productive", "significant")
        """It has left out true rules that add too little to shorter ones."""
        self.is_guided = task_of(self.run).is_guided

    def evidence(self) -> Evidence:
        """Under its own thresholds; any correction is taken at its strictest."""
        task = with_sql(task_of(self.run), Session(connect()))
        level = None
        if task.is_corrected:
            alpha = min(self.run.procedure.levels(task).values())
            level = alpha / Fraction(max(1, self.run.candidates))
        subjects = [self._attribute(name) for name in self.run.subjects]
        return evidence_for(self.run, bare_pattern(self.run, task, subjects), self.run.rows, level)

    def _attribute(self, name: str) -> Attribute:
        profile = self.attributes[name]
        return Attribute(name, 0, tuple(profile.categories), tuple(profile.rows))

    def observed(self) -> Array:
        if self.run.missing in FILLING_MODES:
            return figures.stored_observed(self._store, self.run)
        return self.tables

    def deduced(self) -> Array:
        """The keys of the rules that were true in it, but were left out as not prime."""
        query = f"select rule_key from guha_deductions where run_id = {self.run.run_id}"
        return np.array([key for (key,) in self._store.sql(query).fetchall()], np.int64)

    def in_cells_of(self, other: "_Side", tables: Array) -> Array | None:
        """Some of its tables, with the other run's categories; None if their ranges differ."""
        if self.run.subjects != other.run.subjects:
            return None
        sizes = [len(self.attributes[name].categories) for name in self.run.subjects]
        if not sizes or not self.run.procedure.storage.has_cells:
            return tables
        grid = tables.reshape(len(tables), tables.shape[1] // max(1, np.prod(sizes)), *sizes)
        for axis, name in enumerate(self.run.subjects, 2):
            here = self.attributes[name]
            there = other.attributes[name]
            if len(here.cuts) != len(there.cuts):
                return None
            if not here.cuts:
                places = {category: place for place, category in enumerate(here.categories)}
                # A category that this run lacks takes the empty cell at the end.
                padded = np.concatenate([grid, np.zeros_like(grid.take([0], axis))], axis)
                grid = padded.take([places.get(name, -1) for name in there.categories], axis)
        return grid.reshape(len(tables), np.prod(grid.shape[1:]))


@dataclass(frozen=True)
class _Changed:
    """The places of the rules with each kind of change."""

    new: Array
    gone: Array
    pairs: Array
    """Places among the matched rules."""
    turned: Array
    """For each of those, whether it now points the other way."""


def differences(
    store: Reader, old_id: int, new_id: int, by: str | None, limit: int | None, strict: bool
) -> Differences:
    old_id = store.run_id(old_id)
    new_id = store.run_id(new_id)
    first = store.procedure(old_id)
    second = store.procedure(new_id)
    if first.listing.view != second.listing.view:
        raise InputError(
            f"Run {old_id} is {first.name} and run {new_id} {second.name}. "
            "Compare runs of one kind."
        )
    compared = second.listing.compared
    by = by or compared
    numeric = store.numeric_columns(second.listing.view)
    if by not in numeric:
        raise InputError(f"Rules have no measure {by!r}. {suggest(by, numeric)}")
    old = _Side(store, old_id, by)
    new = _Side(store, new_id, by)
    matches = matching.by_id(old.run, new.run)
    notes: list[str] = []
    if strict or _have_same_rows(old, new, matches):
        found = _all_differences(old, new, matches)
    else:
        are_fine = old.is_guided and new.is_guided
        attributes = old.attributes, new.attributes
        matches = matching.by_meaning((old.run, new.run), attributes, are_fine)
        every = _all_differences(old, new, matches)
        found = _beyond_chance(old, new, matches, every, in_any_way=by != compared)
        notes = _left_out(matches, every, found, old.is_guided or new.is_guided)
    notes = [*_left_out_by_keep(old, new, matches), *notes]
    changes = _greatest_first(_table_of_changes(old, new, matches, found), limit)
    return Differences(_with_texts(store, old, new, changes, by), notes)


def _have_same_rows(old: _Side, new: _Side, matches: Matches) -> bool:
    """Two tasks on the same rows differ by no chance, so all their differences are real."""
    tasks = [task_of(side.run).model_dump_json(fallback=str) for side in (old, new)]
    if tasks[0] == tasks[1] or old.run.rows != new.run.rows:
        return False
    comparable = [
        (profile, new.attributes[name])
        for name, profile in old.attributes.items()
        if name in new.attributes and profile.categories == new.attributes[name].categories
    ]
    if any(before.rows != after.rows for before, after in comparable):
        return False
    if old.run.missing != new.run.missing or not len(matches.old):
        return bool(comparable)
    return np.array_equal(old.tables[matches.old], new.tables[matches.new], equal_nan=True)


def _all_differences(old: _Side, new: _Side, matches: Matches) -> _Changed:
    before = old.values[matches.old]
    after = new.values[matches.new]
    pairs = np.flatnonzero((before < after) | (before > after))  # an undefined value is neither
    turned = np.zeros(len(pairs), bool)
    if new.is_signed:
        turned = before[pairs] * after[pairs] < 0
    return _Changed(matches.only_new, matches.only_old, pairs, turned)


def _beyond_chance(
    old: _Side, new: _Side, matches: Matches, every: _Changed, in_any_way: bool
) -> _Changed:
    allowance = Allowance(max(old.run.candidates, new.run.candidates))
    evidence = new.evidence()
    pairs = every.pairs[:0]
    turned = every.turned[:0]
    before = old.in_cells_of(new, old.observed()[matches.old[every.pairs]])
    if before is not None and len(before):
        after = new.observed()[matches.new[every.pairs]]
        changed = evidence.changed(before, after, allowance, in_any_way)
        old_effect = evidence.effects(before)
        new_effect = evidence.effects(after)
        # An effect that has faded to a trace of the other sign is weaker, not reversed.
        opposite = (old_effect * new_effect < 0) & (abs(new_effect) > abs(old_effect) / 2)
        pairs = every.pairs[changed]
        turned = opposite[changed]
    return _Changed(
        _surely_missed(new, old, every.new, allowance),
        _surely_missed(old, new, every.gone, allowance),
        pairs,
        turned,
    )


def _surely_missed(having: _Side, lacking: _Side, places: Array, allowance: Allowance) -> Array:
    """Those of some rules that the other run would have kept, had its rows differed by chance only.

    The other run has no figures for them. But a rule that is far above its thresholds cannot have
    fallen below them by chance.
    """
    if has_function(lacking.run):
        return places[:0]
    evidence = lacking.evidence()
    top = evidence.task.top
    if top and top.diverse:  # it leaves out rules for their overlap, however strong they are
        return places[:0]
    if top and top.by not in (None, *lacking.run.procedure.ranking_measures()):
        return places[:0]  # it was ranked by a measure that is not registered now
    places = places[~np.isin(having.run.keys[places], lacking.deduced())]
    if lacking.is_guided:
        places = _on_unused_attributes(having, lacking)
    elif lacking.is_sifted:  # a strong rule may still have been close to a shorter one
        places = places[~evidence.hides_gains(having.run.rules.take(places))]
    tables = having.in_cells_of(lacking, having.tables[places])
    if tables is None:
        return places[:0]
    ratio = lacking.run.rows / max(1, having.run.rows)
    sure = np.ones(len(places), bool)
    for start in range(0, len(places), _AT_ONCE):
        portion = sure[start : start + _AT_ONCE]
        some = tables[start : start + _AT_ONCE]
        for variant in evidence.variants(some, ratio, allowance.deviations()):
            portion[portion] = _would_keep(evidence, lacking, variant[portion])
            if not portion.any():
                break
    return np.asarray(places[sure])


def _on_unused_attributes(having: _Side, lacking: _Side) -> Array:
    """The rules whose antecedents have only attributes of which the other run found nothing to say.

    A guided search may pick other cuts, or other partners for a literal. But it does not overlook
    a strong rule without keeping any on one of its attributes.
    """
    rules = having.run.rules
    unused = lacking.attributes.keys() - set(lacking.run.names_in(["antecedent"]))
    names = [literal.attribute.name for literal in rules.literals]
    is_used = np.array([0, *(name not in unused for name in names)])
    is_absent = np.array([0, *(name not in lacking.attributes for name in names)])
    absent = sum(rules.summed(is_absent, role) for role in rules.cedents)
    return np.flatnonzero(rules.summed(is_used, "antecedent") + absent == 0)


def _would_keep(evidence: Evidence, side: _Side, tables: Array) -> Array:
    kept = evidence.misses(tables) == ""
    top = evidence.task.top
    if top and len(side.tables) == top.k:
        by = top.by or side.run.procedure.listing.strength
        last = np.nan_to_num(evidence.measure(side.tables, by), nan=-np.inf).min()
        kept &= evidence.measure(tables, by) > last
    return np.asarray(kept)


def _left_out(matches: Matches, every: _Changed, found: _Changed, is_guided: bool) -> list[str]:
    notes = []
    if wobbling := len(every.pairs) - len(found.pairs):
        notes.append(f"{plural(wobbling, 'rule')} of both runs moved by no more than chance.")
    crossing = len(every.new) + len(every.gone) - len(found.new) - len(found.gone)
    if is_guided and (alone := crossing + matches.untried):
        notes.append(
            f"{plural(alone, 'rule')} of one run alone cannot be compared, as a guided search "
            f"picks its own cuts and subsets. {_USE_CHECK}"
        )
    if crossing and not is_guided:
        notes.append(
            f"{plural(crossing, 'rule')} of one run alone may have crossed a threshold by chance. "
            + _USE_CHECK
        )
    if matches.untried and not is_guided:
        notes.append(
            f"{plural(matches.untried, 'rule')} cannot be compared, as the ranges of "
            f"{listing(matches.moved)} differ. To keep ranges fixed, declare them in both tasks: "
            "NAME = { cuts = […] } under [attributes]."
        )
    if notes:
        notes.append("--strict lists every difference.")
    return notes


def _left_out_by_keep(old: _Side, new: _Side, matches: Matches) -> list[str]:
    lacking = [(old, matches.only_new), (new, matches.only_old)]
    sides = [
        side for side, lacked in lacking if side.is_sifted and not side.is_guided and len(lacked)
    ]
    if not sides:
        return []
    who = "Each run" if len(sides) == 2 else f"Run {sides[0].run.run_id}"
    kept = " or ".join(dict.fromkeys(side.keep for side in sides))
    return [
        f"{who} keeps only {kept} rules. One that it lacks may still be true there, and merely "
        "add too little to a shorter rule."
    ]


def _table_of_changes(old: _Side, new: _Side, matches: Matches, found: _Changed) -> Columns:
    """A rule that both runs have goes by its key in the later one."""
    in_old = matches.old[found.pairs]
    in_new = matches.new[found.pairs]
    before = old.values[in_old]
    after = new.values[in_new]
    rose = abs(after) > abs(before) if new.is_signed else after > before
    moves = np.where(rose, CHANGES.index("stronger"), CHANGES.index("weaker"))
    moves[found.turned] = CHANGES.index("reversed")
    pieces = [
        {
            "kind": np.full(len(found.new), CHANGES.index("new")),
            "key": new.run.keys[found.new],
            "before": np.full(len(found.new), np.nan),
            "after": new.values[found.new],
        },
        {
            "kind": np.full(len(found.gone), CHANGES.index("gone")),
            "key": old.run.keys[found.gone],
            "before": old.values[found.gone],
            "after": np.full(len(found.gone), np.nan),
        },
        {"kind": moves, "key": new.run.keys[in_new], "before": before, "after": after},
    ]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _greatest_first(changes: Columns, limit: int | None) -> Columns:
    """Kind by kind, and at most `limit` of each, with the `total` of the kind."""
    kinds = changes["kind"]
    before, after = (np.nan_to_num(changes[when], posinf=np.inf) for when in ("before", "after"))
    with np.errstate(all="ignore"):
        order = np.lexsort((changes["key"], -abs(after - before), kinds))
    totals = np.bincount(kinds, minlength=len(CHANGES))
    if limit is not None:
        first_of_kind = np.cumsum(totals) - totals
        rank_in_kind = np.arange(len(order)) - first_of_kind[kinds[order]]
        order = order[rank_in_kind < max(1, limit)]
    shown = {name: column[order] for name, column in changes.items()}
    return shown | {"total": totals[shown["kind"]], "place": np.arange(len(order))}


def _with_texts(store: Reader, old: _Side, new: _Side, changes: Columns, by: str) -> Relation:
    with store.session.lend("lent", changes):
        table = store.temporary_table("from lent")
    view = new.run.procedure.listing.view
    is_gone = changes["kind"] == CHANGES.index("gone")
    in_old = store.query_for_rules(view, old.run.run_id, changes["key"][is_gone])
    in_new = store.query_for_rules(view, new.run.run_id, changes["key"][~is_gone])
    texts = f"select rule_id, rule from ({in_old}) union all select rule_id, rule from ({in_new})"
    return store.session.connection.sql(
        f"select [{constants(CHANGES)}][kind + 1] as change, total, rule_id,"
        f" nullif(before, 'nan') as {by}_before, nullif(after, 'nan') as {by}_after, rule"
        f" from ({texts}) join {table} on rule_id = printf('r%016x', key) order by place"
    )
