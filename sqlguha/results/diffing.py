"""How the rules of two runs differ, by more than chance explains."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sqlguha.arrays import Array
from sqlguha.engines.local import Relation, Session, connect
from sqlguha.engines.spelling import constants
from sqlguha.errors import InputError, listing, plural, suggest
from sqlguha.logic.literals import Attribute
from sqlguha.pipeline.mining import with_sql
from sqlguha.quantifiers.drift import Allowance
from sqlguha.results import figures, matching
from sqlguha.results.checking import has_function, task_of
from sqlguha.results.evidence import Evidence, evidence_for
from sqlguha.results.matching import Matches
from sqlguha.store.listings import LISTINGS
from sqlguha.store.reader import Reader
from sqlguha.task import fitting

CHANGES = ["new", "gone", "reversed", "stronger", "weaker"]
_AT_ONCE = 1 << 16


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
        self.tables = figures.stored_tables(store, self.run)
        self.attributes = matching.profiles(store, self.run)

    def evidence(self) -> Evidence:
        """Under its own thresholds; any correction is taken at its strictest."""
        task = with_sql(task_of(self.run), Session(connect()))
        level = None
        if task.is_corrected:
            level = min(fitting.levels(task).values()) / Fraction(max(1, self.run.candidates))
        subjects = [self._attribute(name) for name in self.run.subjects]
        return evidence_for(task, subjects, self.run.rows, level)

    def _attribute(self, name: str) -> Attribute:
        profile = self.attributes[name]
        return Attribute(name, 0, tuple(profile.categories), tuple(profile.rows))

    def observed(self) -> Array:
        if self.run.missing in figures.FILLING_MODES:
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
        if not sizes:
            return tables
        grid = tables.reshape(len(tables), tables.shape[1] // max(1, np.prod(sizes)), *sizes)
        for axis, name in enumerate(self.run.subjects, 2):
            own, theirs = self.attributes[name], other.attributes[name]
            if len(own.cuts) != len(theirs.cuts):
                return None
            if not own.cuts:
                places = {category: place for place, category in enumerate(own.categories)}
                padded = np.concatenate([grid, np.zeros_like(grid.take([0], axis))], axis)
                grid = padded.take([places.get(c, -1) for c in theirs.categories], axis)
        return grid.reshape(len(tables), np.prod(grid.shape[1:]))


@dataclass(frozen=True)
class _Found:
    """The places of the rules with each kind of change."""

    new: Array
    gone: Array
    pairs: Array
    """Places among the matched rules."""
    turned: Array
    """For each of those, whether it now points the other way."""


def diff(
    store: Reader, old: int, new: int, by: str | None, limit: int | None, strict: bool
) -> Relation:
    return differences(store, old, new, by, limit, strict).changes


def differences(
    store: Reader, old_id: int, new_id: int, by: str | None, limit: int | None, strict: bool
) -> Differences:
    (old_id, first), (new_id, second) = store.resolve(old_id), store.resolve(new_id)
    view, compared = LISTINGS[second].view, LISTINGS[second].compared
    if LISTINGS[first].view != view:
        raise InputError(
            f"Run {old_id} is {first} and run {new_id} {second}. Compare runs of one kind."
        )
    by = by or compared
    if by not in (numeric := store.numeric_columns(view)):
        raise InputError(f"Rules have no measure {by!r}. {suggest(by, numeric)}")
    old, new = _Side(store, old_id, by), _Side(store, new_id, by)
    matches = matching.by_id(old.run, new.run)
    notes: list[str] = []
    if strict or _have_same_rows(old, new, matches):
        found = _all_differences(old, new, matches, by)
    else:
        matches = matching.by_meaning((old.run, new.run), (old.attributes, new.attributes))
        every = _all_differences(old, new, matches, by)
        found = _beyond_chance(old, new, matches, every, in_any_way=by != compared)
        notes = _left_out(matches, every, found)
    return Differences(_listed(store, old, new, matches, found, by, limit), notes)


def _have_same_rows(old: _Side, new: _Side, matches: Matches) -> bool:
    """Two tasks on the same rows differ by no chance, so all their differences are real."""
    tasks = [task_of(side.run).model_dump_json(fallback=str) for side in (old, new)]
    if tasks[0] == tasks[1] or old.run.rows != new.run.rows:
        return False
    shared = [(own, new.attributes.get(name)) for name, own in old.attributes.items()]
    alike = [(x.rows, y.rows) for x, y in shared if y and x.categories == y.categories]
    if any(first != second for first, second in alike):
        return False
    if old.run.missing != new.run.missing or not len(matches.old):
        return bool(alike)
    return np.array_equal(old.tables[matches.old], new.tables[matches.new], equal_nan=True)


def _all_differences(old: _Side, new: _Side, matches: Matches, by: str) -> _Found:
    before, after = old.values[matches.old], new.values[matches.new]
    pairs = np.flatnonzero((before < after) | (before > after))
    turned = np.zeros(len(pairs), bool)
    if by == "coefficient":
        turned = before[pairs] * after[pairs] < 0
    return _Found(matches.only_new, matches.only_old, pairs, turned)


def _beyond_chance(
    old: _Side, new: _Side, matches: Matches, every: _Found, in_any_way: bool
) -> _Found:
    allowance = Allowance(max(old.run.candidates, new.run.candidates))
    evidence = new.evidence()
    pairs, turned = every.pairs[:0], every.turned[:0]
    before = old.in_cells_of(new, old.observed()[matches.old[every.pairs]])
    if before is not None and len(before):
        after = new.observed()[matches.new[every.pairs]]
        changed = evidence.changed(before, after, allowance, in_any_way)
        effects = evidence.effects(before), evidence.effects(after)
        # An effect that has faded to a trace of the other sign is weaker, not reversed.
        opposite = (effects[0] * effects[1] < 0) & (abs(effects[1]) > abs(effects[0]) / 2)
        pairs, turned = every.pairs[changed], opposite[changed]
    return _Found(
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
    if has_function(lacking.run.task.get("quantifiers", {})):
        return places[:0]
    evidence = lacking.evidence()
    top = evidence.task.top
    if top and top.diverse:  # it leaves out rules for their overlap, however strong they are
        return places[:0]
    places = places[~np.isin(having.run.keys[places], lacking.deduced())]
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


def _would_keep(evidence: Evidence, side: _Side, tables: Array) -> Array:
    kept = evidence.misses(tables) == ""
    top = evidence.task.top
    if top and len(side.tables) == top.k:
        by = top.by or evidence.task.kind.strength
        last = np.nan_to_num(evidence.measure(side.tables, by), nan=-np.inf).min()
        kept &= evidence.measure(tables, by) > last
    return np.asarray(kept)


def _left_out(matches: Matches, every: _Found, found: _Found) -> list[str]:
    notes = []
    if wobbling := len(every.pairs) - len(found.pairs):
        notes.append(f"{plural(wobbling, 'rule')} of both runs moved by no more than chance.")
    if crossing := len(every.new) + len(every.gone) - len(found.new) - len(found.gone):
        notes.append(
            f"{plural(crossing, 'rule')} of one run alone may have crossed a threshold by chance. "
            "To judge a run's rules on the other's data, use sqlguha check --run RUN --source FILE."
        )
    if matches.untried:
        notes.append(
            f"{plural(matches.untried, 'rule')} cannot be compared, as the ranges of "
            f"{listing(matches.moved)} differ. To keep ranges fixed, declare them in both tasks: "
            "NAME = { cuts = […] } under [attributes]."
        )
    if notes:
        notes.append("--strict lists every difference.")
    return notes


def _listed(
    store: Reader,
    old: _Side,
    new: _Side,
    matches: Matches,
    found: _Found,
    by: str,
    limit: int | None,
) -> Relation:
    """A rule that both runs have goes by its id and text in the later one."""
    in_old, in_new = matches.old[found.pairs], matches.new[found.pairs]
    unknown = np.full(len(found.new) + len(found.gone), np.nan)
    keys = np.concatenate([new.run.keys[found.new], old.run.keys[found.gone], new.run.keys[in_new]])
    before = np.concatenate([unknown[: len(found.new)], old.values[found.gone], old.values[in_old]])
    after = np.concatenate([new.values[found.new], unknown[: len(found.gone)], new.values[in_new]])
    strength = np.abs if by == "coefficient" else np.asarray
    rose = strength(new.values[in_new]) > strength(old.values[in_old])
    moves = np.where(rose, CHANGES.index("stronger"), CHANGES.index("weaker"))
    moves[found.turned] = CHANGES.index("reversed")
    kinds = np.concatenate([np.repeat([0, 1], [len(found.new), len(found.gone)]), moves])
    with np.errstate(all="ignore"):
        size = abs(np.nan_to_num(after, posinf=np.inf) - np.nan_to_num(before, posinf=np.inf))
    order = np.lexsort((keys, -size, kinds))
    totals = np.bincount(kinds, minlength=len(CHANGES))
    if limit is not None:
        rank_in_kind = np.arange(len(order)) - (np.cumsum(totals) - totals)[kinds[order]]
        order = order[rank_in_kind < max(1, limit)]
    columns = {"kind": kinds, "total": totals[kinds], "key": keys, "before": before, "after": after}
    shown = {name: column[order] for name, column in columns.items()}
    with store.session.lend("lent", shown | {"place": np.arange(len(order))}):
        table = store.keep("from lent")
    view = LISTINGS[new.run.procedure].view
    is_gone = shown["kind"] == CHANGES.index("gone")
    texts = " union all ".join(
        f"select rule_id, rule from ({store.narrowed(view, side.run.run_id, shown['key'][own])})"
        for side, own in ((old, is_gone), (new, ~is_gone))
    )
    return store.session.connection.sql(
        f"select [{constants(CHANGES)}][kind + 1] as change, total, rule_id,"
        f" nullif(before, 'nan') as {by}_before, nullif(after, 'nan') as {by}_after, rule"
        f" from ({texts}) join {table} on rule_id = printf('r%016x', key) order by place"
    )
