"""The 4ft procedure: every true rule `antecedent ≈ succedent / condition`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sqlguha.arrays import Array, any_in_row, pick, side_by_side, stack_padded
from sqlguha.logic.atoms import Atoms
from sqlguha.logic.cedents import Cedent
from sqlguha.logic.literals import Attribute, Literal, View
from sqlguha.logic.rules import ROLES, Rules
from sqlguha.logic.tables import Table
from sqlguha.procedures.cells import raw_cells
from sqlguha.procedures.idle import IdleCategories
from sqlguha.progress import LimitReached, Watch
from sqlguha.quantifiers.judge import Judge
from sqlguha.search.levels import CHUNK, Growth, Nodes, Search, gathered
from sqlguha.search.tally import Counter, Tally
from sqlguha.search.terms import Terms
from sqlguha.task.model import Task

_CANDIDATE_BYTES = 2_000_000_000
_JUDGED_AT_ONCE = 1 << 17
_CONTEXTS = 1 << 14
"""So many conditions or succedents are taken on to rules before more are grown."""
_SEARCH_VIEWS = {"false": View.ABSENT, "optimistic": View.POSSIBLE}


@dataclass(frozen=True)
class _Contexts:
    """Pairs of a condition and a succedent; antecedents are grown under each."""

    condition: Array
    succedent: Array
    k: Array
    m: Array


class FourFt:
    """Grows conditions, then succedents under each, then antecedents under each pair.

    All pruning rests on a, counted in the view that no allowed filling can exceed. In `secured`
    mode that view is itself one of the fillings, so its whole table must pass too.
    """

    def __init__(
        self,
        task: Task,
        judge: Judge,
        cedents: Mapping[str, Cedent],
        attributes: Sequence[Attribute],
        rows: int,
        make_counter: Callable[[Atoms], Counter],
        watch: Watch,
    ) -> None:
        self._task, self._judge, self._cedents, self._rows = task, judge, cedents, rows
        self._view = _SEARCH_VIEWS.get(task.missing, View.SURE)
        self._sure = View.ABSENT if task.missing == "false" else View.SURE
        unknowns = sorted((attribute.unknown for attribute in attributes), reverse=True)
        longest = sum(cedent.longest for cedent in cedents.values())
        self._settled = task.missing in ("secured", "false") or not any(unknowns)
        """Whether a true rule's table in the search's view is sure to pass."""
        self._losable = 0 if self._settled else sum(unknowns[:longest])
        """By how much a rule's m can fall short of its condition's count."""
        whole = np.array([0 if cedents["condition"].longest else rows])
        self._floor = int(judge.floor(np.maximum(whole - self._losable, 0))[0])
        self.terms = Terms(cedents, self.viable)
        self._idle = IdleCategories(self.terms) if task.drop_idle_categories else None
        views = dict.fromkeys([self._view, *([View.SURE, View.POSSIBLE] if any(unknowns) else [])])
        probes = self._idle.probes if self._idle else ()
        self.tally = Tally(self.terms, attributes, rows, list(views), make_counter, probes)
        memory = task.limits.memory // 2 if task.limits.memory else _CANDIDATE_BYTES
        self._search = Search(self.terms, self._count, watch, memory)
        self.stopped_at: str | None = None
        """The limit that ended the search early."""

    def viable(self, literal: Literal) -> bool:
        return literal.atom(self._view).rows(literal.attribute.rows, self._rows) >= self._floor

    def mine(self) -> Rules:
        pieces: list[Rules] = []
        most, found = self._task.limits.rules, 0
        try:
            for piece in self._pieces():
                pieces.append(piece)
                found += len(piece)
                if found > most and self._may_repeat():
                    pieces = [self._joined(pieces)]
                    found = len(pieces[0])
                if found > most:
                    pieces[-1] = pieces[-1].take(np.arange(len(pieces[-1]) - found + most))
                    raise LimitReached(f"the limit of {most:,} rules (limits.rules)")
        except LimitReached as limit:
            self.stopped_at = str(limit)
        return self._joined(pieces)

    def _count(self, terms: Array) -> Array:
        return self.tally.count(self.tally.formulas(terms, self._view))

    def _pieces(self) -> Iterator[Rules]:
        if not self._rows:
            return
        nothing, rows = np.zeros((1, 0), np.int32), np.array([self._rows])
        for conditions, alone in self._grown("condition", nothing, rows, np.array([self._floor])):
            needs = self._judge.floor(np.maximum(conditions.count - self._losable, 0))
            for succedents, only in self._grown(
                "succedent", conditions.terms, conditions.count, needs
            ):
                under = conditions.take(succedents.root)
                contexts = _Contexts(under.terms, succedents.terms, succedents.count, under.count)
                yield from self._under(contexts, alone and only)

    def _grown(
        self, role: str, roots: Array, counts: Array, needs: Array
    ) -> Iterator[tuple[Nodes, bool]]:
        """Cedents in portions, each with whether it is the only one."""
        levels = Growth(self._search, role, roots, counts, needs).levels()
        for number, nodes in enumerate(gathered(levels, _CONTEXTS)):
            for places in np.array_split(np.arange(len(nodes)), max(1, len(nodes) // _CONTEXTS)):
                yield nodes.take(places), not number and len(nodes) < _CONTEXTS

    def _under(self, contexts: _Contexts, last: bool) -> Iterator[Rules]:
        if self._settled:
            needs = self._judge.least_a(contexts.k, contexts.m)
        else:
            needs = self._judge.floor(np.maximum(contexts.m - self._losable, 0))
        roots = side_by_side(contexts.succedent, contexts.condition)
        growth = Growth(self._search, "antecedent", roots, contexts.k, needs)
        # Counting r for several levels at once takes fewer passes over the rows. Under a time
        # limit, though, whatever is held back when time runs out would be lost.
        held = 0 if self._task.limits.seconds else CHUNK
        for nodes in gathered(growth.levels(self.tally.narrow if last else None), held):
            yield from self._true(contexts, nodes)

    def _true(self, contexts: _Contexts, nodes: Nodes) -> Iterator[Rules]:
        r = self._count(side_by_side(pick(contexts.condition, nodes.root), nodes.terms))
        tables = Table.of_margins(nodes.count, r, contexts.k[nodes.root], contexts.m[nodes.root])
        hopeful = self._judge.passing(tables) if self._settled else np.arange(len(nodes))
        if self._idle:
            hopeful = hopeful[self._idle.absent(self.tally, pick(nodes.terms, hopeful), self._sure)]
        for start in range(0, len(hopeful), _JUDGED_AT_ONCE):
            some = hopeful[start : start + _JUDGED_AT_ONCE]
            root = nodes.root[some]
            cedents = {
                "antecedent": pick(nodes.terms, some),
                "succedent": pick(contexts.succedent, root),
                "condition": pick(contexts.condition, root),
            }
            yield self._with_unknowns(cedents, tables.take(some))

    def _with_unknowns(self, cedents: dict[str, Array], tables: Table) -> Rules:
        """Count the raw cells of the rules that unknowns touch, and give the mode's verdict."""
        missing, literals = self._task.missing, self.terms.literal_list
        touched = any_in_row(self.tally.blurred[side_by_side(*cedents.values())])
        blurred = np.flatnonzero(touched)
        cells = np.zeros((3, 3, 2, 0), np.int64)
        true = np.ones(len(touched), bool)
        if len(blurred):
            sure = tables.take(blurred) if self._view is View.SURE else None
            cells = raw_cells(self.tally, {r: pick(t, blurred) for r, t in cedents.items()}, sure)
        if len(blurred) and missing != "false":
            passed, filled = self._judge.with_unknowns(cells)
            true[blurred] = False
            true[blurred[passed]] = True
            tables.put(blurred[passed], filled)
        if not self._settled:
            clear = np.flatnonzero(~touched)
            true[clear] = False
            true[clear[self._judge.passing(tables.take(clear))]] = True
        rules = Rules(literals, self.terms.literals, cedents, tables, blurred, cells)
        return rules if true.all() else rules.take(np.flatnonzero(true))

    def _may_repeat(self) -> bool:
        """An attribute listed in two parts of one cedent lets the search reach a rule twice."""
        listed = ([choice.attribute for choice in c.choices] for c in self._cedents.values())
        return any(len(set(attributes)) < len(attributes) for attributes in listed)

    def _joined(self, pieces: list[Rules]) -> Rules:
        starts = np.cumsum([0, *map(len, pieces)])
        rules = Rules(
            self.terms.literal_list,
            self.terms.literals,
            {role: stack_padded([piece.cedents[role] for piece in pieces]) for role in ROLES},
            Table.joined([piece.tables for piece in pieces]),
            np.concatenate(
                [starts[:0], *(p.blurred + s for p, s in zip(pieces, starts, strict=False))]
            ),
            np.concatenate([np.zeros((3, 3, 2, 0), np.int64), *(p.cells for p in pieces)], axis=-1),
        )
        if self._may_repeat():
            return rules.take(np.sort(np.unique(rules.keys, return_index=True)[1]))
        return rules
