"""A beam search for conjunctions in which a value is high, or low.

Level by level, each attribute's best literal is added to each of the best conjunctions so far. Then
each literal is picked anew within the rows of the others, since a cut that is best alone is seldom
best beside another literal. So `Age(≥55)` may lead to `Age(≥55) ∧ Job(retired)`, and that to
`Age(≥60) ∧ Job(retired)`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sqlguha.logic.cedents import Choice
from sqlguha.logic.literals import Attribute, Literal
from sqlguha.scouting.picking import Histograms, Pick, picker_for
from sqlguha.scouting.rows import Box, Rows

_PEAKS = 3
"""One attribute may have so many separate groups of high values."""
_SWEEPS = 2
_ROWS_FOR_A_PICK = 6000
"""Picking a literal from a histogram takes as long as adding so many rows to one."""
_FEWEST_PARENTS = 6
_MOST_ALIKE = 3
"""A level keeps at most so many conjunctions of the same attributes."""
_ROOT: Box = frozenset()


class Lead(NamedTuple):
    """A conjunction that may be worth counting."""

    box: Box
    sign: int
    """1 if its values are high, and -1 if they are low."""
    rows: float
    score: float
    """√rows times the distance of their mean from that of all."""
    weakest: float
    """The least gain that any of its literals was seen to add to the others."""


class Breadth(NamedTuple):
    longest: int
    width: int
    """How many conjunctions of each length and sign are kept."""
    work: float
    """In one level, the rows of the parents times the attributes. No further parent is tried."""
    least_rows: float
    bar: Callable[[int], float]
    """For a length, about the gain that a literal must add to be more than chance."""


class Beam:
    def __init__(
        self,
        rows: Rows,
        choices: Sequence[Choice],
        signs: Sequence[int],
        breadth: Breadth,
        check: Callable[[], None],
    ) -> None:
        """`check` is called now and then, and may stop the search."""
        self._rows = rows
        self._signs = signs
        self._breadth = breadth
        self._bars = {length: breadth.bar(length) for length in range(1, breadth.longest + 1)}
        self._check = check
        self._pickers = {one.attribute: picker_for(one, breadth.least_rows) for one in choices}
        self._picks: dict[tuple[Box, Attribute, int], Pick | None] = {}
        """The best literal of an attribute to add to a parent, for a sign."""

    def leads(self) -> list[Lead]:
        if not self._rows.varies or not self._pickers or not self._breadth.longest:
            return []
        singles, seeds = self._first_level()
        found = self._narrowed(singles)
        parents = [lead.box for lead in self._in_order(singles)] + seeds
        for _ in range(2, self._breadth.longest + 1):
            level = self._narrowed(self._extended(parents), times=1.5)
            for _ in range(_SWEEPS):
                level = self._refined(level)
            level = self._narrowed(level)
            found += level
            parents = [lead.box for lead in level]
        return found

    def _first_level(self) -> tuple[list[Lead], list[Box]]:
        """The single literals that stand out, and others that are only to be extended."""
        singles: list[Lead] = []
        seeds: list[list[Literal]] = []
        of_all_rows = self._rows.of_all_rows
        for attribute, (_, histograms) in of_all_rows.items():
            seeds.append(self._pickers[attribute].seeds(histograms.rows[0]))
            for sign in self._signs:
                singles += self._peaks(attribute, self._rows.signed(histograms, sign), sign)
        turns = range(max(map(len, seeds)))
        in_turn = [of_one[turn] for turn in turns for of_one in seeds if turn < len(of_one)]
        return singles, [frozenset([literal]) for literal in in_turn]

    def _peaks(self, attribute: Attribute, histograms: Histograms, sign: int) -> list[Lead]:
        """The best literal, and then the best among the categories that are left, and so on."""
        rows = histograms.rows[0]
        sums = histograms.sums[0]
        taken = np.zeros(len(rows), bool)
        leads: list[Lead] = []
        for _ in range(_PEAKS):
            # Categories that are taken get a value below the others', so none is taken twice.
            rest_mean = sums[~taken].sum() / max(1, rows[~taken].sum())
            left = np.where(taken, rows * min(rest_mean, 0), sums)
            lowered = histograms._replace(sums=left[None])
            [pick] = self._pickers[attribute].best(lowered)
            if pick is None or (leads and pick.gain < self._bars[1]):
                break
            inside = np.isin(np.arange(len(rows)), pick.literal.coefficient) != pick.literal.negated
            if (inside & taken).any():
                break
            leads.append(self._lead(_ROOT, pick, sign, pick.gain))
            taken |= inside
        return leads

    def _lead(self, parent: Box, pick: Pick, sign: int, weakest: float) -> Lead:
        score = pick.total / pick.rows**0.5
        return Lead(parent | {pick.literal}, sign, pick.rows, score, weakest)

    def _pick(self, wanted: Iterable[tuple[Box, Sequence[Attribute]]]) -> None:
        """Find the best literal of some attributes within each of some parents."""
        missing: dict[Box, dict[Attribute, None]] = {}
        for parent, attributes in wanted:
            for attribute in attributes:
                if (parent, attribute, self._signs[0]) not in self._picks:
                    missing.setdefault(parent, {})[attribute] = None
        asked = [(parent, list(attributes)) for parent, attributes in missing.items()]
        for attribute, (parents, histograms) in self._rows.histograms(asked).items():
            self._check()
            for sign in self._signs:
                picks = self._pickers[attribute].best(self._rows.signed(histograms, sign))
                for parent, pick in zip(parents, picks, strict=True):
                    self._picks[parent, attribute, sign] = pick

    def _extended(self, parents: Sequence[Box]) -> list[Lead]:
        """Each parent with one more literal, as far as the work allows."""
        wanted: list[tuple[Box, list[Attribute]]] = []
        work = 0
        for parent in dict.fromkeys(parents):
            if work > self._breadth.work and len(wanted) >= _FEWEST_PARENTS:
                break
            used = {literal.attribute for literal in parent}
            wanted.append((parent, [one for one in self._pickers if one not in used]))
            work += (self._rows.size(parent) + _ROWS_FOR_A_PICK) * len(self._pickers)
        self._pick(wanted)
        leads = []
        for parent, attributes in wanted:
            for attribute in attributes:
                for sign in self._signs:
                    if pick := self._picks[parent, attribute, sign]:
                        weakest = min(pick.gain, self._gain_of_parent(pick, sign))
                        leads.append(self._lead(parent, pick, sign, weakest))
        return leads

    def _gain_of_parent(self, pick: Pick, sign: int) -> float:
        """What the parent adds to the picked literal. A strong literal flatters any parent."""
        rows, total = self._rows.alone(pick.literal)
        excess = pick.total - sign * total * pick.rows / rows
        if excess <= 0 or pick.rows >= rows:
            return 0.0
        return excess * excess / (pick.rows * (1 - pick.rows / rows))

    def _refined(self, leads: list[Lead]) -> list[Lead]:
        """Each with every literal picked anew, one after the other."""
        leads = [lead._replace(weakest=np.inf) for lead in leads]
        for place in range(max((len(lead.box) for lead in leads), default=0)):
            dropped = [in_order(lead.box)[place] for lead in leads]
            parents = [lead.box - {one} for lead, one in zip(leads, dropped, strict=True)]
            self._pick((box, [one.attribute]) for box, one in zip(parents, dropped, strict=True))
            refined = []
            for lead, parent, literal in zip(leads, parents, dropped, strict=True):
                if pick := self._picks[parent, literal.attribute, lead.sign]:
                    weakest = min(lead.weakest, pick.gain)
                    refined.append(self._lead(parent, pick, lead.sign, weakest))
            leads = refined
        return leads

    def _in_order(self, leads: Iterable[Lead]) -> list[Lead]:
        """Without repeats. First come those whose every literal seems more than chance."""

        def rank(lead: Lead) -> tuple[bool, float]:
            is_sound = lead.weakest >= self._bars[len(lead.box)]
            return not is_sound, -(lead.score if is_sound else lead.weakest)

        unique: dict[tuple[Box, int], Lead] = {}
        for lead in sorted((lead for lead in leads if lead.score > 0), key=rank):
            unique.setdefault((lead.box, lead.sign), lead)
        return list(unique.values())

    def _narrowed(self, leads: Iterable[Lead], times: float = 1) -> list[Lead]:
        """The best of each sign, `times` the width."""
        kept = []
        of_sign: Counter[int] = Counter()
        alike: Counter[tuple[int, frozenset[Attribute]]] = Counter()
        for lead in self._in_order(leads):
            kind = lead.sign, frozenset(literal.attribute for literal in lead.box)
            if of_sign[lead.sign] < times * self._breadth.width and alike[kind] < _MOST_ALIKE:
                of_sign[lead.sign] += 1
                alike[kind] += 1
                kept.append(lead)
        return kept


def in_order(literals: Iterable[Literal]) -> list[Literal]:
    """As their attributes are."""
    return sorted(literals, key=lambda one: (one.attribute.number, one.coefficient, one.negated))
