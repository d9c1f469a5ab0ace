"""Terms: the conjuncts from which the search builds cedents.

A term is a literal of a conjunctive part, or a whole disjunctive part. Adding a term to a rule can
only lower its count, which is what lets one search prune every kind of cedent.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from sqlguha.arrays import Array, pick, spread, stack_padded
from sqlguha.errors import refusal
from sqlguha.logic.cedents import Cedent, Part, count_rules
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
class _Block:
    """Terms that exclude each other: those of one attribute, or of one disjunctive part."""

    literals: Array
    keys: Array
    basic: Array
    required: bool


class Terms:
    """All the terms of a task, as arrays indexed by term. Term 0 is empty, and true."""

    def __init__(self, cedents: Mapping[str, Cedent], viable: Callable[[Literal], bool]) -> None:
        """`viable` says whether a literal is frequent enough to be a conjunct of a true rule."""
        self._numbers: dict[Literal, int] = {}
        self._viable = viable
        self.menus = {role: Menu(cedent) for role, cedent in cedents.items()}
        empty = np.zeros((1, 1), np.int32)
        blocks, parts, start = [_Block(empty, empty, np.zeros(1, bool), False)], [-1], 1
        for role, menu in self.menus.items():
            for place, part in enumerate(menu.cedent.parts):
                longest = min(part.longest, menu.cedent.longest)
                make = partial(self._disjunctions, role) if part.disjunctive else self._conjuncts
                for block in make(part, longest):
                    numbers = np.arange(start, start + len(block.basic), dtype=np.int32)
                    start += len(numbers)
                    blocks.append(block)
                    parts.append(place)
                    if block.required:
                        menu.required.append(numbers)
                    else:
                        menu.free = np.concatenate([menu.free, numbers])
        sizes = [len(block.basic) for block in blocks]
        self.literals = stack_padded([block.literals for block in blocks])
        self.keys = stack_padded([block.keys for block in blocks])
        """Each term's attributes and classes. Terms that share one cannot meet in a rule."""
        self.basic = np.concatenate([block.basic for block in blocks])
        self.length = np.count_nonzero(self.literals, axis=1).astype(np.int16)
        self.part = np.repeat(parts, sizes)
        self.block = np.repeat(np.arange(len(blocks)), sizes)

    def __len__(self) -> int:
        return len(self.length)

    @property
    def literal_list(self) -> list[Literal]:
        """The literals by their numbers, which start at 1."""
        return list(self._numbers)

    def compatible(self, terms: Array, others: Array) -> Array:
        """Whether each term can join the terms in the same row of `others`."""
        fits = np.ones(len(terms), bool)
        for own in self.keys.T:
            key = np.where(own, own, -1)[terms]
            for theirs in self.keys.T:
                for column in others.T:
                    fits &= theirs[column] != key
        return fits

    def _conjuncts(self, part: Part, longest: int, sift: bool = True) -> list[_Block]:
        blocks = []
        for choice in part.choices:
            kept = [x for x in choice.literals if longest and (not sift or self._viable(x))]
            numbers = [self._numbers.setdefault(x, len(self._numbers) + 1) for x in kept]
            # Odd keys are attributes, even ones classes.
            keys = [2 * choice.attribute.number + 1, *(2 * c + 2 for c in choice.classes)]
            blocks.append(
                _Block(
                    np.array(numbers, np.int32).reshape(-1, 1),
                    np.tile(keys, (len(kept), 1)),
                    np.array([choice.literals[literal] for literal in kept], bool),
                    choice.required,
                )
            )
        return blocks

    def _disjunctions(self, role: str, part: Part, longest: int) -> list[_Block]:
        if not part.choices:
            return []
        described = count_rules([Cedent((part,), 1, longest)])
        if described > MOST_DISJUNCTIONS:
            raise refusal(
                f"{role}.length",
                f"describes {described:,} disjunctions, above the limit of {MOST_DISJUNCTIONS:,}. "
                "No threshold can prune them: shorten them, or use fewer literals.",
            )
        singles = sorted(self._conjuncts(part, longest, sift=False), key=lambda b: not b.required)
        required = sum(block.required for block in singles)
        literals = np.concatenate([block.literals[:, 0] for block in singles])
        keys = stack_padded([block.keys for block in singles])
        basic = np.concatenate([block.basic for block in singles])
        ends = np.cumsum([len(block.basic) for block in singles])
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
        return [
            _Block(
                stack_padded([np.sort(literals[rows], axis=1) for rows in found]),
                stack_padded([keys[c].reshape(len(c), c.shape[1] * keys.shape[1]) for c in found]),
                np.ones(total, bool),
                required > 0 or part.shortest > 0,
            )
        ]
