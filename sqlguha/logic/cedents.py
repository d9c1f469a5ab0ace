"""The shape of the cedents that a task describes, and how many rules that makes.

A *cedent* is one side of a rule, or its condition. A task describes it as *parts*, each a
conjunction or a disjunction with bounds on its length. A part offers a *choice* of literals for
each of its attributes. Each part that a rule uses needs a *basic* literal; *remaining* ones may
only stand beside it. No rule has two attributes from one *class* of equivalence.

With two literals of A and three of B, there are 2 + 3 + 2 · 3 cedents of one or two literals:

>>> def choice(name, size):
...     attribute = Attribute(name, 0, tuple("xyz"), (1, 1, 1, 0))
...     return Choice(attribute, {Literal(attribute, (n,), False): True for n in range(size)})
>>> part = Part((choice("A", 2), choice("B", 3)), shortest=0, longest=2)
>>> count_rules([Cedent((part,), shortest=1, longest=2)])
11
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, product
from math import comb
from typing import NamedTuple

from sqlguha.logic.families import Family
from sqlguha.logic.literals import Attribute, Literal


class Choice(NamedTuple):
    """The literals of one attribute in one partial cedent. A rule takes one of them at most."""

    attribute: Attribute
    literals: dict[Literal, bool]
    """Each literal, and whether it is basic."""
    required: bool = False
    classes: frozenset[int] = frozenset()
    """Its classes of equivalence, numbered across the task."""
    family: Family | None = None
    """Set if a guided search chooses its literals, which are then not listed."""
    unlisted: int = 0
    """For how many further basic literals it counts."""

    def ways(self, basic: bool) -> int:
        """How many basic, or remaining, literals it has."""
        listed = list(self.literals.values()).count(basic)
        return listed + self.unlisted if basic else listed


@dataclass(frozen=True)
class Part:
    """A partial cedent."""

    choices: tuple[Choice, ...]
    shortest: int
    longest: int
    disjunctive: bool = False


@dataclass(frozen=True)
class Cedent:
    """A conjunction of partial cedents, with bounds on its whole length."""

    parts: tuple[Part, ...] = ()
    shortest: int = 0
    longest: int = 0

    @property
    def choices(self) -> list[Choice]:
        return [choice for part in self.parts for choice in part.choices]


def count_rules(
    cedents: Sequence[Cedent],
    weight: Callable[[Choice, bool], int] = Choice.ways,
    twins: Sequence[int] = (),
    same: bool = False,
) -> int:
    """How many rules the cedents describe, found without listing them.

    `weight` counts a choice's basic or remaining literals. Two cedents, whose places are the
    `twins`, may share attributes; with `same`, they must be the same formula.
    """
    return _RuleCount(cedents, twins, same).total(weight)


class _Option(NamedTuple):
    """An attribute's literals in one part. The parts of all cedents are numbered on end."""

    part: int
    basic: int
    """How many basic literals it has."""
    remaining: int
    required: bool
    classes: frozenset[int]


class _Placing(NamedTuple):
    part: int
    basic: bool


class _Move(NamedTuple):
    """Putting an attribute in one part, or in a part of each twin."""

    placings: tuple[_Placing, ...]
    classes: frozenset[int]
    ways: int

    def is_in(self, parts: range) -> bool:
        return self.placings[0].part in parts


class _Kind(NamedTuple):
    """All that matters of an attribute. Those of one kind, such as items, are placed together."""

    options: tuple[_Option, ...]
    equal_moves: tuple[_Move, ...]
    """The moves that put the same literal in both twins."""

    @property
    def classes(self) -> list[int]:
        return [number for option in self.options for number in option.classes]


class _Fill(NamedTuple):
    """What one part holds so far."""

    length: int
    has_basic: bool


class _State(NamedTuple):
    """All that the attributes placed so far mean for those to come."""

    fills: tuple[_Fill, ...]
    """For each part."""
    classes: frozenset[int]
    """Those in use."""


_Ways = dict[_State, int]
"""In how many ways each state can be reached."""


class _RuleCount:
    """Goes through the attributes, each of which is left out or makes one move, and keeps the
    number of ways to reach each state."""

    def __init__(self, cedents: Sequence[Cedent], twins: Sequence[int], same: bool) -> None:
        self._cedents = cedents
        self._same = same
        self._parts = [part for cedent in cedents for part in cedent.parts]
        self._cedent_of = [place for place, cedent in enumerate(cedents) for _ in cedent.parts]
        bounds = [0, *accumulate(len(cedent.parts) for cedent in cedents)]
        self._parts_of = [range(start, stop) for start, stop in pairwise(bounds)]
        """For each cedent, the numbers of its parts."""
        self._twins = [self._parts_of[place] for place in twins]
        self._matched = list(zip(*self._twins, strict=False)) if same else []
        """Pairs of parts, one of each twin, that must be the same."""
        self._longest = [part.longest for part in self._parts]
        for one, other in self._matched:
            # Parts with different connectives are the same only while they have one literal.
            if self._parts[one].disjunctive != self._parts[other].disjunctive:
                self._longest[one] = min(self._longest[one], 1)

    def total(self, weight: Callable[[Choice, bool], int]) -> int:
        kinds = self._kinds(weight)
        uses_to_come = Counter(number for kind in kinds for number in kind.classes)
        empty = _State((_Fill(0, False),) * len(self._parts), frozenset())
        states = {empty: 1}
        for kind, copies in kinds.items():
            uses_to_come.subtract(kind.classes)
            open_classes = frozenset(number for number, uses in uses_to_come.items() if uses > 0)
            states = self._with_kind(states, kind, copies, open_classes)
        return sum(ways for state, ways in states.items() if self._is_complete(state))

    def _kinds(self, weight: Callable[[Choice, bool], int]) -> dict[_Kind, int]:
        """How many attributes there are of each kind."""
        options_of: dict[Attribute, list[_Option]] = defaultdict(list)
        for number, part in enumerate(self._parts):
            for choice in part.choices:
                basic = weight(choice, True)
                remaining = weight(choice, False)
                option = _Option(number, basic, remaining, choice.required, choice.classes)
                options_of[choice.attribute].append(option)
        equal_moves = self._equal_moves()
        kinds: dict[_Kind, int] = defaultdict(int)
        for attribute, options in options_of.items():
            kind = _Kind(tuple(options), tuple(equal_moves.get(attribute, ())))
            kinds[kind] += attribute.copies
        return kinds

    def _equal_moves(self) -> dict[Attribute, list[_Move]]:
        """For each attribute, the moves that put the same literal in two matched parts."""
        moves: dict[Attribute, list[_Move]] = defaultdict(list)
        for one, other in self._matched:
            twin_choices = {choice.attribute: choice for choice in self._parts[other].choices}
            for choice in self._parts[one].choices:
                twin = twin_choices.get(choice.attribute)
                if twin is None:
                    continue
                shared = Counter(
                    (is_basic, twin.literals[literal])
                    for literal, is_basic in choice.literals.items()
                    if literal in twin.literals
                )
                for (basic_in_one, basic_in_other), ways in shared.items():
                    placings = _Placing(one, basic_in_one), _Placing(other, basic_in_other)
                    move = _Move(placings, choice.classes | twin.classes, ways)
                    moves[choice.attribute].append(move)
        return moves

    def _moves(self, kind: _Kind) -> list[_Move]:
        moves = []
        for option in kind.options:
            for is_basic, ways in (True, option.basic), (False, option.remaining):
                if ways:
                    moves.append(_Move((_Placing(option.part, is_basic),), option.classes, ways))
        if self._twins:
            in_first = [move for move in moves if move.is_in(self._twins[0])]
            in_second = [move for move in moves if move.is_in(self._twins[1])]
            if self._same:
                moves = [move for move in moves if move not in in_first + in_second]
                moves += kind.equal_moves
            else:
                for one, other in product(in_first, in_second):
                    placings = one.placings + other.placings
                    classes = one.classes | other.classes
                    moves.append(_Move(placings, classes, one.ways * other.ways))
        required = {option.part for option in kind.options if option.required}
        return [move for move in moves if required <= {placing.part for placing in move.placings}]

    def _with_kind(
        self, states: _Ways, kind: _Kind, copies: int, open_classes: frozenset[int]
    ) -> _Ways:
        """The states after placing any number of the attributes of one kind.

        Classes that no later attribute has are forgotten, which lets more states merge.
        """
        is_required = any(option.required for option in kind.options)
        moves = self._moves(kind)
        reached: _Ways = defaultdict(int)
        for placed in range(copies + 1):
            if placed:
                states = self._moved(states, moves)
            if not states:
                break
            if is_required and placed < copies:
                continue
            selections = comb(copies, placed)
            for state, ways in states.items():
                reached[_State(state.fills, state.classes & open_classes)] += ways * selections
        return reached

    def _moved(self, states: _Ways, moves: list[_Move]) -> _Ways:
        """The states after one more attribute has made one of the moves."""
        reached: _Ways = defaultdict(int)
        for state, ways in states.items():
            for move in moves:
                if state.classes & move.classes:
                    continue
                fills = self._filled(state.fills, move)
                if fills is not None:
                    reached[_State(fills, state.classes | move.classes)] += ways * move.ways
        return reached

    def _filled(self, fills: tuple[_Fill, ...], move: _Move) -> tuple[_Fill, ...] | None:
        """The parts after a move, unless it makes one of them or a cedent too long."""
        grown = list(fills)
        for part, is_basic in move.placings:
            length, has_basic = fills[part]
            cedent = self._cedent_of[part]
            if length == self._longest[part]:
                return None
            if self._length(fills, cedent) == self._cedents[cedent].longest:
                return None
            grown[part] = _Fill(length + 1, has_basic or is_basic)
        return tuple(grown)

    def _length(self, fills: tuple[_Fill, ...], cedent: int) -> int:
        return sum(fills[part].length for part in self._parts_of[cedent])

    def _is_complete(self, state: _State) -> bool:
        for place, cedent in enumerate(self._cedents):
            if self._length(state.fills, place) < cedent.shortest:
                return False
        for fill, part in zip(state.fills, self._parts, strict=True):
            lacks_basic = fill.length > 0 and not fill.has_basic
            if lacks_basic or fill.length < part.shortest:
                return False
        return True
