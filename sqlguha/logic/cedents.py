"""The shape of the cedents that a task describes, and how many rules that makes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, product
from math import comb
from typing import NamedTuple

from sqlguha.logic.literals import Attribute, Literal


class Choice(NamedTuple):
    """The literals of one attribute in one partial cedent. A rule takes one of them at most."""

    attribute: Attribute
    literals: dict[Literal, bool]
    """Each literal, and whether it is basic."""
    required: bool = False
    classes: frozenset[int] = frozenset()
    """Its classes of equivalence, numbered across the task."""

    def ways(self, basic: bool) -> int:
        """How many basic, or remaining, literals it has."""
        return list(self.literals.values()).count(basic)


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


# For each part its length and whether it has a basic literal; then the classes in use.
_State = tuple[tuple[tuple[int, bool], ...], frozenset[int]]


class _Option(NamedTuple):
    """An attribute's literals in one part."""

    place: int
    basic: int
    remaining: int
    required: bool
    classes: frozenset[int]


class _Move(NamedTuple):
    """Placing an attribute in a part, or in two, each time as a basic literal or not."""

    places: tuple[tuple[int, bool], ...]
    classes: frozenset[int]
    ways: int


def _moves(
    options: Sequence[_Option], twins: Sequence[range], equal: Sequence[_Move] | None
) -> list[_Move]:
    singles = [
        _Move(((option.place, basic),), option.classes, ways)
        for option in options
        for basic, ways in ((True, option.basic), (False, option.remaining))
        if ways
    ]
    own = [[move for move in singles if move.places[0][0] in places] for places in twins]
    if equal is not None:
        singles = [*(move for move in singles if move not in own[0] + own[1]), *equal]
    elif twins:
        singles += [
            _Move(x.places + y.places, x.classes | y.classes, x.ways * y.ways)
            for x, y in product(*own)
        ]
    required = {option.place for option in options if option.required}
    return [move for move in singles if required <= {place for place, _ in move.places}]


def _equal_moves(
    first: Cedent, second: Cedent, places: Sequence[range]
) -> dict[Attribute, list[_Move]]:
    """Putting the same literal in the same part of both."""
    moves: dict[Attribute, list[_Move]] = defaultdict(list)
    for one, other, i, j in zip(first.parts, second.parts, *places, strict=False):
        theirs = {choice.attribute: choice for choice in other.choices}
        for choice in one.choices:
            if twin := theirs.get(choice.attribute):
                both = (x for x in choice.literals if x in twin.literals)
                for (x, y), ways in Counter(
                    (choice.literals[x], twin.literals[x]) for x in both
                ).items():
                    moves[choice.attribute].append(
                        _Move(((i, x), (j, y)), choice.classes | twin.classes, ways)
                    )
    return moves


def count_rules(
    cedents: Sequence[Cedent],
    weight: Callable[[Choice, bool], int] = Choice.ways,
    twins: Sequence[int] = (),
    same: bool = False,
) -> int:
    """How many rules the cedents describe, found without listing them.

    Goes through the attributes, each of which is left out or placed in one part, and keeps the
    number of ways to reach each state. Attributes with the same moves, such as items, are taken
    together. `weight` counts a choice's basic or remaining literals. Two cedents, the `twins`, may
    share attributes; with `same`, they must be the same formula.
    """
    parts = [(role, part) for role, cedent in enumerate(cedents) for part in cedent.parts]
    starts = [0, *accumulate(len(cedent.parts) for cedent in cedents)]
    spans = [range(starts[role], starts[role + 1]) for role in twins]
    equal = _equal_moves(cedents[twins[0]], cedents[twins[1]], spans) if same else {}
    # Parts with different connectives are the same only while they have one literal.
    pairs = zip(*spans, strict=False) if same else ()
    short = [i for i, j in pairs if parts[i][1].disjunctive != parts[j][1].disjunctive]
    places: dict[Attribute, list[_Option]] = defaultdict(list)
    for place, (_, part) in enumerate(parts):
        for c in part.choices:
            places[c.attribute].append(
                _Option(place, weight(c, True), weight(c, False), c.required, c.classes)
            )
    alike: dict[tuple[tuple[_Option, ...], tuple[_Move, ...]], int] = defaultdict(int)
    for attribute, own in places.items():
        alike[tuple(own), tuple(equal.get(attribute, ()))] += attribute.copies
    members = Counter(c for options, _ in alike for option in options for c in option.classes)

    def length(lengths: tuple[tuple[int, bool], ...], role: int) -> int:
        return sum(n for (n, _), (r, _) in zip(lengths, parts, strict=True) if r == role)

    def moved(states: dict[_State, int], moves: list[_Move]) -> dict[_State, int]:
        reached: dict[_State, int] = defaultdict(int)
        for (lengths, used), count in states.items():
            for targets, classes, ways in moves:
                grown = list(lengths)
                for place, basic in targets:
                    (role, part), (size, had_basic) = parts[place], lengths[place]
                    longest = min(part.longest, 1) if place in short else part.longest
                    if size == longest or length(lengths, role) == cedents[role].longest:
                        break
                    grown[place] = size + 1, had_basic or basic
                else:
                    if not used & classes:
                        reached[tuple(grown), used | classes] += count * ways
        return reached

    states: dict[_State, int] = {(((0, False),) * len(parts), frozenset()): 1}
    for (options, equal_moves), copies in alike.items():
        required = any(option.required for option in options)
        members.subtract(c for option in options for c in option.classes)
        open_classes = frozenset(+members)
        moves = _moves(options, spans, equal_moves if same else None)
        reached: dict[_State, int] = defaultdict(int)
        for placed in range(copies + 1):
            ways = comb(copies, placed) if placed == copies or not required else 0
            for (lengths, used), count in states.items() if ways else ():
                reached[lengths, used & open_classes] += count * ways
            if placed == copies or not (states := moved(states, moves)):
                break
        states = reached
    return sum(
        count
        for (lengths, _), count in states.items()
        if all(length(lengths, role) >= cedent.shortest for role, cedent in enumerate(cedents))
        and all(
            size >= part.shortest and (basic or not size)
            for (size, basic), (_, part) in zip(lengths, parts, strict=True)
        )
    )
