"""Terms: the conjuncts from which the search builds cedents.

A term is a literal of a conjunctive part, or a whole disjunctive part. Adding a term to a rule can
only lower its count, which is what lets one search prune every kind of cedent.

A cedent with a conjunctive part on Sex, and a disjunctive part on Car and Bike, has these terms:

    term   literals               block
    1      Sex(F)                 1
    2      Sex(M)                 1
    3      Car(yes)               2
    4      Bike(yes)              2
    5      Car(yes) ∨ Bike(yes)   2

A cedent takes at most one term from each *block*. Terms of different blocks, or of different
cedents, may still exclude each other, by sharing an attribute or a class of equivalence.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sqlguha.arrays import Array, pick, spread, stack_padded
from sqlguha.errors import large, refusal
from sqlguha.logic.cedents import Cedent, Choice, Part, count_rules
from sqlguha.logic.literals import Literal

MOST_DISJUNCTIONS = 5_000_000


@dataclass
class Menu:
    """The terms of one cedent."""

    cedent: Cedent
    required: list[Array] = field(default_factory=list)
    """Groups of terms; a cedent has exactly one from each."""
    free: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    """All its other terms."""


@dataclass(frozen=True)
class _PartTerms:
    """The terms of one part, block after block. The arrays are as in `Terms`."""

    literals: Array
    keys: Array
    basic: Array
    block_sizes: list[int]
    required: list[bool]
    """For each block, whether a cedent must have one of its terms."""

    def __len__(self) -> int:
        return len(self.basic)

    def add_to(self, menu: Menu, first_term: int) -> None:
        numbers = np.arange(first_term, first_term + len(self), dtype=np.int32)
        block_of = np.repeat(np.arange(len(self.block_sizes)), self.block_sizes)
        is_required = np.array(self.required, bool)
        menu.required += [numbers[block_of == block] for block in np.flatnonzero(is_required)]
        menu.free = np.append(menu.free, numbers[~is_required[block_of]])


class Terms:
    """All the terms of a task, as arrays indexed by term. Term 0 is empty, and true."""

    def __init__(self, cedents: Mapping[str, Cedent], viable: Callable[[Literal], bool]) -> None:
        """`viable` says whether a literal is frequent enough to be a conjunct of a true rule."""
        self._numbers: dict[Literal, int] = {}
        self.menus = {role: Menu(cedent) for role, cedent in cedents.items()}
        zero = np.zeros((1, 1), np.int32)
        of_parts = [_PartTerms(zero, zero, np.zeros(1, bool), block_sizes=[1], required=[False])]
        part_places = [-1]
        menu_places = [-1]
        for menu_place, (role, menu) in enumerate(self.menus.items()):
            for part_place, part in enumerate(menu.cedent.parts):
                longest = min(part.longest, menu.cedent.longest)
                if part.disjunctive and part.choices:
                    of_part = self._disjunctions(role, part, longest)
                else:
                    of_part = self._singles(part.choices, longest, viable)
                of_part.add_to(menu, first_term=sum(map(len, of_parts)))
                of_parts.append(of_part)
                part_places.append(part_place)
                menu_places.append(menu_place)

        part_sizes = [len(of_part) for of_part in of_parts]
        block_sizes = [size for of_part in of_parts for size in of_part.block_sizes]
        self.literals = stack_padded([of_part.literals for of_part in of_parts])
        """(terms, width): the numbers of each term's literals."""
        self.keys = stack_padded([of_part.keys for of_part in of_parts])
        """(terms, width): its attributes and classes. No rule has two terms that share one."""
        self.basic = np.concatenate([of_part.basic for of_part in of_parts])
        """(terms,): whether it has a basic literal, of which each part of a cedent needs one."""
        self.length = np.count_nonzero(self.literals, axis=1).astype(np.int16)
        """(terms,): how many literals it has."""
        self.part = np.repeat(part_places, part_sizes)
        """(terms,): the place of its part in its cedent."""
        self.role = np.repeat(menu_places, part_sizes)
        """(terms,): the place of its menu."""
        self.block = np.repeat(np.arange(len(block_sizes)), block_sizes)
        """(terms,), ascending."""
        self.literal_list = list(self._numbers)
        """The literals by their numbers, which start at 1."""

    @classmethod
    def given(cls, literals: Sequence[Literal], terms: Array) -> "Terms":
        """The terms of rules that were found before. They can be counted, but not grown."""
        made = cls({}, viable=lambda _: True)
        made.literal_list = list(literals)
        made.literals = terms
        made.length = np.count_nonzero(terms, axis=1).astype(np.int16)
        return made

    def __len__(self) -> int:
        return len(self.length)

    def compatible(self, terms: Array, others: Array) -> Array:
        """Whether each term can join the terms in the same row of `others`."""
        fits = np.ones(len(terms), bool)
        for key_of_term in self.keys.T:
            # Two terms do not clash over the zeros that fill up their keys.
            keys = np.where(key_of_term, key_of_term, -1)[terms]
            for key_of_other in self.keys.T:
                for column in others.T:
                    fits &= key_of_other[column] != keys
        return fits

    def _singles(
        self, choices: Sequence[Choice], longest: int, wanted: Callable[[Literal], bool]
    ) -> _PartTerms:
        """A term for each wanted literal, and a block for each attribute."""
        numbers = []
        basic = []
        block_sizes = []
        for choice in choices:
            literals = list(filter(wanted, choice.literals)) if longest else []
            for literal in literals:
                numbers.append(self._numbers.setdefault(literal, len(self._numbers) + 1))
                basic.append(choice.literals[literal])
            block_sizes.append(len(literals))
        return _PartTerms(
            literals=np.array(numbers, np.int32).reshape(-1, 1),
            keys=np.repeat(_keys_of(choices), block_sizes, axis=0),
            basic=np.array(basic, bool),
            block_sizes=block_sizes,
            required=[choice.required for choice in choices],
        )

    def _disjunctions(self, role: str, part: Part, longest: int) -> _PartTerms:
        """One block, with every disjunction that the part describes."""
        described = count_rules([Cedent((part,), 1, longest)])
        if described > MOST_DISJUNCTIONS:
            raise refusal(
                f"{role}.length",
                f"describes {large(described)} disjunctions, above the limit of "
                f"{MOST_DISJUNCTIONS:,}. No threshold can prune them: shorten them, or use fewer "
                "literals.",
            )
        required_first = sorted(part.choices, key=lambda choice: not choice.required)
        # A rare literal may still be part of a frequent disjunction.
        singles = self._singles(required_first, longest, wanted=lambda _: True)
        by_length = _combinations(singles, part.shortest, longest)
        numbers = singles.literals[:, 0]
        total = sum(map(len, by_length))
        return _PartTerms(
            literals=stack_padded([np.sort(numbers[chosen], axis=1) for chosen in by_length]),
            keys=stack_padded([_joined_keys(singles, chosen) for chosen in by_length]),
            basic=np.ones(total, bool),
            block_sizes=[total],
            required=[any(singles.required) or part.shortest > 0],
        )


def _keys_of(choices: Sequence[Choice]) -> Array:
    """(choices, width): an odd key for each one's attribute, and even ones for its classes."""
    most_classes = max((len(choice.classes) for choice in choices), default=0)
    keys = np.zeros((len(choices), 1 + most_classes), int)
    keys[:, 0] = [2 * choice.attribute.number + 1 for choice in choices]
    if most_classes:
        for row, choice in zip(keys, choices, strict=True):
            row[1 : 1 + len(choice.classes)] = [2 * number + 2 for number in choice.classes]
    return keys


def _joined_keys(singles: _PartTerms, chosen: Array) -> Array:
    """For each row of places among the singles, a row with all of their keys."""
    width = chosen.shape[1] * singles.keys.shape[1]
    return np.asarray(singles.keys[chosen].reshape(len(chosen), width))


def _combinations(singles: _PartTerms, shortest: int, longest: int) -> list[Array]:
    """For each allowed length, a matrix of the places of singles that may form a disjunction.

    Each row takes its singles from ascending blocks, of which the required ones come first.
    """
    required = sum(singles.required)
    block_ends = np.cumsum(singles.block_sizes)
    next_block_start = np.repeat(block_ends, singles.block_sizes)  # for each single
    by_length = []
    chosen = np.zeros((1, 0), np.intp)
    for length in range(1, longest + 1):
        starts = next_block_start[chosen[:, -1]] if length > 1 else np.zeros(1, np.intp)
        if length <= required:
            # No required block may be skipped. The one before was taken at the last length.
            last_block = length - 1
        else:
            # Leave enough blocks to reach the shortest length.
            last_block = len(block_ends) - 1 - max(0, shortest - length)
        stop = block_ends[last_block] if last_block >= 0 else 0
        rows, added = spread(starts, np.maximum(stop - starts, 0))
        chosen = pick(chosen, rows, added)

        keys = np.sort(_joined_keys(singles, chosen), axis=1)
        repeats_key = (keys[:, 1:] == keys[:, :-1]) & (keys[:, 1:] > 0)
        chosen = chosen[~repeats_key.any(axis=1)]
        if length >= max(shortest, required):
            by_length.append(chosen[singles.basic[chosen].any(axis=1)])
    return by_length
