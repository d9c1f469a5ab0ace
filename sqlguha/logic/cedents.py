"""The shape of the cedents that a task describes, and how many rules that makes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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


class _Move(NamedTuple):
    """Placing an attribute in a part, as a basic literal or a remaining one."""

    place: int
    classes: frozenset[int]
    basic: bool
    ways: int


def count_rules(
    cedents: Sequence[Cedent], weight: Callable[[Choice, bool], int] = Choice.ways
) -> int:
    """How many rules the cedents describe, found without listing them.

    Goes through the attributes, each of which is left out or placed in one part, and keeps the
    number of ways to reach each state. Attributes with the same moves, such as items, are taken
    together. `weight` counts a choice's basic or remaining literals.
    """
    parts = [(role, part) for role, cedent in enumerate(cedents) for part in cedent.parts]
    places: dict[Attribute, list[tuple[int, int, int, bool, frozenset[int]]]] = defaultdict(list)
    for place, (_, part) in enumerate(parts):
        for c in part.choices:
            places[c.attribute].append(
                (place, weight(c, True), weight(c, False), c.required, c.classes)
            )
    alike: dict[tuple[tuple[int, int, int, bool, frozenset[int]], ...], int] = defaultdict(int)
    for attribute, own in places.items():
        alike[tuple(own)] += attribute.copies
    members = Counter(c for options in alike for *_, classes in options for c in classes)

    def length(lengths: tuple[tuple[int, bool], ...], role: int) -> int:
        return sum(n for (n, _), (r, _) in zip(lengths, parts, strict=True) if r == role)

    def moved(states: dict[_State, int], moves: list[_Move]) -> dict[_State, int]:
        reached: dict[_State, int] = defaultdict(int)
        for (lengths, used), count in states.items():
            for place, classes, basic, ways in moves:
                role, part = parts[place]
                size, had_basic = lengths[place]
                full = size == part.longest or length(lengths, role) == cedents[role].longest
                if not full and not used & classes:
                    grown = *lengths[:place], (size + 1, had_basic or basic), *lengths[place + 1 :]
                    reached[grown, used | classes] += count * ways
        return reached

    states: dict[_State, int] = {(((0, False),) * len(parts), frozenset()): 1}
    for options, copies in alike.items():
        required = [option for option in options if option[3]]
        if len(required) > 1:
            return 0
        members.subtract(c for *_, classes in options for c in classes)
        open_classes = frozenset(+members)
        moves = [
            _Move(place, classes, basic, ways)
            for place, basics, remaining, _, classes in required or options
            for basic, ways in ((True, basics), (False, remaining))
            if ways
        ]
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
