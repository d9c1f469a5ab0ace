"""Terms: the conjuncts from which the search builds cedents.

A term is a literal of a conjunctive part, or a whole disjunctive part. Adding a term to a rule can
only lower its count, which is what lets one search prune every kind of cedent.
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


@dataclass(frozen=True)
class _Blocks:
    """A part's terms. Those of a block (an attribute, or a disjunction) exclude each other."""

    literals: Array
    keys: Array
    basic: Array
    sizes: list[int]
    required: list[bool]


class Terms:
    """All the terms of a task, as arrays indexed by term. Term 0 is empty, and true."""

    def __init__(self, cedents: Mapping[str, Cedent], viable: Callable[[Literal], bool]) -> None:
        """`viable` says whether a literal is frequent enough to be a conjunct of a true rule."""
        self._numbers: dict[Literal, int] = {}
        self._viable = viable
        self.menus = {role: Menu(cedent) for role, cedent in cedents.items()}
        empty = np.zeros((1, 1), np.int32)
        made, parts = [_Blocks(empty, empty, np.zeros(1, bool), [1], [False])], [-1]
        roles = [-1]
        for number, (role, menu) in enumerate(self.menus.items()):
            for place, part in enumerate(menu.cedent.parts):
                longest = min(part.longest, menu.cedent.longest)
                if part.disjunctive and part.choices:
                    own = self._disjunctions(role, part, longest)
                else:
                    own = self._conjuncts(part.choices, longest)
                start = sum(len(blocks.basic) for blocks in made)
                numbers = np.arange(start, start + len(own.basic), dtype=np.int32)
                block = np.repeat(np.arange(len(own.sizes)), own.sizes)
                menu.required += [numbers[block == b] for b in np.flatnonzero(own.required)]
                menu.free = np.append(menu.free, numbers[~np.array(own.required, bool)[block]])
                made.append(own)
                parts.append(place)
                roles.append(number)
        self.literals = stack_padded([blocks.literals for blocks in made])
        self.keys = stack_padded([blocks.keys for blocks in made])
        """Each term's attributes and classes. Terms that share one cannot meet in a rule."""
        self.basic = np.concatenate([blocks.basic for blocks in made])
        self.length = np.count_nonzero(self.literals, axis=1).astype(np.int16)
        self.part = np.repeat(parts, [len(blocks.basic) for blocks in made])
        self.role = np.repeat(roles, [len(blocks.basic) for blocks in made])
        """The place of each term's menu."""
        sizes = [size for blocks in made for size in blocks.sizes]
        self.block = np.repeat(np.arange(len(sizes)), sizes)
        self.literal_list = list(self._numbers)
        """The literals by their numbers, which start at 1."""

    @classmethod
    def given(cls, literals: Sequence[Literal], terms: Array) -> "Terms":
        """The terms of rules that were found before. They can be counted, but not grown."""
        made = cls({}, bool)
        made.literal_list, made.literals = list(literals), terms
        made.length = np.count_nonzero(terms, axis=1).astype(np.int16)
        return made

    def __len__(self) -> int:
        return len(self.length)

    def compatible(self, terms: Array, others: Array) -> Array:
        """Whether each term can join the terms in the same row of `others`."""
        fits = np.ones(len(terms), bool)
        for own in self.keys.T:
            key = np.where(own, own, -1)[terms]
            for theirs in self.keys.T:
                for column in others.T:
                    fits &= theirs[column] != key
        return fits

    def _conjuncts(self, choices: Sequence[Choice], longest: int, sift: bool = True) -> _Blocks:
        numbers, basic, sizes, known = [], [], [], self._numbers
        for choice in choices:
            kept = [x for x in choice.literals if longest and (not sift or self._viable(x))]
            for literal in kept:
                numbers.append(known.setdefault(literal, len(known) + 1))
                basic.append(choice.literals[literal])
            sizes.append(len(kept))
        # Odd keys are attributes, even ones classes.
        keys = np.zeros((len(choices), 1 + max((len(c.classes) for c in choices), default=0)), int)
        keys[:, 0] = [2 * choice.attribute.number + 1 for choice in choices]
        for row, choice in enumerate(choices if keys.shape[1] > 1 else ()):
            keys[row, 1 : 1 + len(choice.classes)] = [2 * c + 2 for c in choice.classes]
        return _Blocks(
            np.array(numbers, np.int32).reshape(-1, 1),
            np.repeat(keys, sizes, axis=0),
            np.array(basic, bool),
            sizes,
            [choice.required for choice in choices],
        )

    def _disjunctions(self, role: str, part: Part, longest: int) -> _Blocks:
        described = count_rules([Cedent((part,), 1, longest)])
        if described > MOST_DISJUNCTIONS:
            raise refusal(
                f"{role}.length",
                f"describes {large(described)} disjunctions, above the limit of "
                f"{MOST_DISJUNCTIONS:,}. No threshold can prune them: shorten them, or use fewer "
                "literals.",
            )
        ordered = sorted(part.choices, key=lambda choice: not choice.required)
        singles = self._conjuncts(ordered, longest, sift=False)
        literals, keys, basic = singles.literals[:, 0], singles.keys, singles.basic
        required, ends = sum(singles.required), np.cumsum(singles.sizes)
        following = np.repeat(ends, np.diff(ends, prepend=0))
        chosen, found = np.zeros((1, 0), np.intp), []
        for length in range(1, longest + 1):
            starts = following[chosen[:, -1]] if length > 1 else np.zeros(1, np.intp)
            # Leave enough attributes to reach the shortest length; take the required ones first.
            last = (
                length - 1 if length <= required else len(ends) - 1 - max(0, part.shortest - length)
            )
            first = ends[length - 2] if 1 < length <= required else 0
            starts = np.maximum(starts, first)
            stop = ends[last] if last >= 0 else 0
            rows, added = spread(starts, np.maximum(stop - starts, 0))
            chosen = pick(chosen, rows, added)
            held = np.sort(keys[chosen].reshape(len(chosen), length * keys.shape[1]), axis=1)
            chosen = chosen[~((held[:, 1:] == held[:, :-1]) & (held[:, 1:] > 0)).any(axis=1)]
            if length >= max(part.shortest, required):
                found.append(chosen[basic[chosen].any(axis=1)])
        total = sum(map(len, found))
        return _Blocks(
            stack_padded([np.sort(literals[rows], axis=1) for rows in found]),
            stack_padded([keys[c].reshape(len(c), c.shape[1] * keys.shape[1]) for c in found]),
            np.ones(total, bool),
            [total],
            [required > 0 or part.shortest > 0],
        )
