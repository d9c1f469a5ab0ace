"""The shape of the cedents that a task describes, and how many rules that makes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlguha.logic.literals import Attribute, Literal


@dataclass(frozen=True)
class Choice:
    """The literals of one attribute in one partial cedent. A rule takes one of them at most."""

    attribute: Attribute
    literals: dict[Literal, bool]
    """Each literal, and whether it is basic."""
    required: bool = False
    classes: frozenset[int] = frozenset()
    """Its classes of equivalence, numbered across the task."""

    def count(self, basic: bool) -> int:
        """How many basic, or remaining, literals it has."""
        return sum(flag == basic for flag in self.literals.values())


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


def count_rules(
    cedents: Sequence[Cedent], weight: Callable[[Choice, bool], int] = Choice.count
) -> int:
    """How many rules the cedents describe, found without listing them.

    Goes through the attributes, each of which is left out or placed in one part, and keeps the
    number of ways to reach each state. `weight` counts a choice's basic or remaining literals.
    """
    parts = [(role, part) for role, cedent in enumerate(cedents) for part in cedent.parts]
    places: dict[Attribute, list[tuple[int, Choice]]] = defaultdict(list)
    for place, (_, part) in enumerate(parts):
        for choice in part.choices:
            places[choice.attribute].append((place, choice))
    members = Counter(c for _, part in parts for choice in part.choices for c in choice.classes)
    states: dict[_State, int] = {(((0, False),) * len(parts), frozenset()): 1}

    def length(lengths: tuple[tuple[int, bool], ...], role: int) -> int:
        return sum(n for (n, _), (r, _) in zip(lengths, parts, strict=True) if r == role)

    for options in places.values():
        required = [option for option in options if option[1].required]
        if len(required) > 1:
            return 0
        members.subtract(c for _, choice in options for c in choice.classes)
        open_classes = frozenset(+members)
        moves = [
            (place, choice.classes, basic, ways)
            for place, choice in required or options
            for basic in (True, False)
            if (ways := weight(choice, basic))
        ]
        reached: dict[_State, int] = defaultdict(int)
        for (lengths, used), count in states.items():
            if not required:
                reached[lengths, used & open_classes] += count
            for place, classes, basic, ways in moves:
                role, part = parts[place]
                size, had_basic = lengths[place]
                full = size == part.longest or length(lengths, role) == cedents[role].longest
                if not full and not used & classes:
                    grown = (
                        *lengths[:place],
                        (size + 1, had_basic or basic),
                        *lengths[place + 1 :],
                    )
                    reached[grown, (used | classes) & open_classes] += count * ways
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
